package avro

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/weir/weir/source"
	"github.com/weir/weir/source/decode/registry"
)

// record writes the schema of a record R from fields such as `a "int"` and
// `b "int", "default": 1`.
func record(fields ...string) string { return named("R", fields...) }

func named(name string, fields ...string) string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		name, rest, _ := strings.Cut(f, " ")
		parts[i] = fmt.Sprintf(`{"name": %q, "type": %s}`, name, rest)
	}
	return fmt.Sprintf(`{"type": "record", "name": %q, "fields": [%s]}`, name, strings.Join(parts, ", "))
}

func logicalType(base, name string) string {
	return fmt.Sprintf(`{"type": %q, "logicalType": %q}`, base, name)
}

func decimalType(precision, scale int) string {
	return fmt.Sprintf(`{"type": "bytes", "logicalType": "decimal", "precision": %d, "scale": %d}`, precision, scale)
}

func arrayOf(items string) string { return `{"type": "array", "items": ` + items + `}` }

// wire encodes an int as a long and a string with its length; []byte is copied.
func wire(parts ...any) []byte {
	out := []byte{}
	for _, part := range parts {
		switch v := part.(type) {
		case int:
			out = binary.AppendVarint(out, int64(v))
		case string:
			out = append(binary.AppendVarint(out, int64(len(v))), v...)
		default:
			out, _ = binary.Append(out, binary.LittleEndian, v)
		}
	}
	return out
}

func framed(id int, parts ...any) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)), wire(parts...)...)
}

func chunkOf(values ...[]byte) *source.Chunk {
	c := &source.Chunk{}
	for _, v := range values {
		c.Records = append(c.Records, source.Record{Value: v})
	}
	return c
}

func formatOf(t testing.TB, c Config) source.Format {
	t.Helper()
	f, err := New(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// outcomes gives each record's row, or "bad FIELD: REASON".
func outcomes(t testing.TB, f source.Format, values ...[]byte) []string {
	t.Helper()
	rows, rejects, err := f.NewDecoder().Decode(t.Context(), chunkOf(values...))
	if err != nil {
		t.Fatal(err)
	}
	return showAll(rows, rejects)
}

func showAll(rows arrow.Record, rejects []source.Reject) (out []string) {
	all := array.RecordToStructArray(rows)
	for i := range all.Len() {
		out = append(out, show(all, i))
	}
	for _, r := range rejects {
		out = slices.Insert(out, r.Index, "bad "+r.Field+": "+r.Reason)
	}
	return out
}

// expect takes a wanted outcome that ends in "..." as a prefix.
func expect(t testing.TB, got []string, want ...string) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(got, want string) bool {
		prefix, cut := strings.CutSuffix(want, "...")
		return got == want || cut && strings.HasPrefix(got, prefix)
	}) {
		t.Errorf("got\n\t%s\nwant\n\t%s", strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}

// show writes structs as {a b}, lists as [a b] and maps as <"k":v>, sorted.
func show(a arrow.Array, i int) string {
	if a.IsNull(i) {
		return "null"
	}
	var parts []string
	switch a := a.(type) {
	case *array.Struct:
		for member := range a.NumField() {
			parts = append(parts, show(a.Field(member), i))
		}
		return enclose("{}", parts)
	case array.ListLike:
		for at, end := a.ValueOffsets(i); at < end; at++ {
			if m, ok := a.(*array.Map); ok {
				parts = append(parts, show(m.Keys(), int(at))+":"+show(m.Items(), int(at)))
			} else {
				parts = append(parts, show(a.ListValues(), int(at)))
			}
		}
		if a.DataType().ID() == arrow.MAP {
			return enclose("<>", slices.Sorted(slices.Values(parts)))
		}
		return enclose("[]", parts)
	case *array.Binary:
		return fmt.Sprintf("0x%x", a.Value(i))
	case *array.String:
		return strconv.Quote(a.Value(i))
	case *array.Timestamp:
		return time.UnixMicro(int64(a.Value(i))).UTC().Format(time.RFC3339Nano)
	case *array.Decimal128:
		return string(appendDecimal(nil, a.Value(i).BigInt(), int(a.DataType().(*arrow.Decimal128Type).Scale)))
	}
	return a.ValueStr(i)
}

func enclose(brackets string, parts []string) string {
	return brackets[:1] + strings.Join(parts, " ") + brackets[1:]
}

// A testRegistry gives each schema the next id, from 1.
type testRegistry struct {
	*srfake.Registry
	client   *registry.Client
	log      bytes.Buffer
	ids      int
	versions map[string]int
}

const subject = "t-value"

func newRegistry(t testing.TB, versions ...string) *testRegistry {
	r := &testRegistry{Registry: srfake.New(), versions: map[string]int{}}
	t.Cleanup(r.Close)
	var err error
	r.client, err = registry.New(registry.Config{URL: r.URL(), Retries: new(1), RetryDelay: time.Millisecond, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range versions {
		r.add(subject, text)
	}
	return r
}

// add registers a schema that refers to the subjects in uses.
func (r *testRegistry) add(subject, text string, uses ...string) int {
	s := sr.Schema{Schema: text}
	for _, name := range uses {
		s.References = append(s.References, sr.SchemaReference{Name: name, Subject: name, Version: 1})
	}
	r.ids++
	r.versions[subject]++
	r.SeedSchema(subject, r.versions[subject], r.ids, s)
	return r.ids
}

func (r *testRegistry) format(t testing.TB, c Config) source.Format {
	t.Helper()
	c.Registry, c.Subject, c.Logger = r.client, subject, slog.New(slog.NewTextHandler(&r.log, nil))
	return formatOf(t, c)
}
