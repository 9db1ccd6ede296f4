package avro

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/weir/weir/source"
	"github.com/weir/weir/source/decode/internal/decodetest"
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

func formatOf(t testing.TB, c Config) source.Format {
	t.Helper()
	f, err := New(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

var chunkOf = decodetest.Chunk[[]byte]

var style = decodetest.Style{SortMaps: true, Scalar: func(a arrow.Array, i int) string {
	if a, ok := a.(*array.Decimal128); ok {
		return string(appendDecimal(nil, a.Value(i).BigInt(), int(a.DataType().(*arrow.Decimal128Type).Scale)))
	}
	return ""
}}

// outcomes gives each record's row, or "bad FIELD: REASON".
func outcomes(t testing.TB, f source.Format, values ...[]byte) []string {
	t.Helper()
	return style.Outcomes(t, f.NewDecoder(), values...)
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
