package avro

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow/array"
	googleuuid "github.com/google/uuid"
	reference "github.com/twmb/avro"

	"github.com/weir/weir/source"
	"github.com/weir/weir/source/decode/internal/decodetest"
)

// referenceRow shows what the reference library makes of a record, as [show] would.
func referenceRow(s *reference.Schema, reader choice, body []byte) (string, error) {
	var v any
	rest, err := s.Decode(body, &v, reference.TaggedUnions())
	if err != nil || len(rest) > 0 {
		return "", fmt.Errorf("%d bytes left, %w", len(rest), err)
	}
	return showChoice(reader, v), nil
}

func showChoice(c choice, v any) string {
	if v == nil {
		return "null"
	}
	if len(c) == 1 {
		return showValue(c[0], v)
	}
	var parts, types []string
	var taken any
	for _, m := range c {
		if m.Type == "null" {
			continue
		}
		inner := v.(map[string]any)[m.tag()]
		parts, types = append(parts, showChoice(choice{m}, inner)), append(types, m.Type+m.Logical)
		if inner != nil {
			taken = inner
		}
	}
	switch slices.Sort(types); {
	case len(parts) == 1:
		return parts[0]
	case slices.Equal(types, []string{"int", "long"}):
		return fmt.Sprint(taken)
	case slices.Equal(types, []string{"double", "float"}):
		if f, ok := taken.(float32); ok {
			taken = float64(f)
		}
		return showValue(model{}, taken)
	}
	return decodetest.Enclose("{}", parts)
}

func showValue(m model, v any) string {
	var parts []string
	switch v := v.(type) {
	case string:
		return strconv.Quote(v)
	case []byte:
		return fmt.Sprintf("0x%x", v)
	case float32:
		return strconv.FormatFloat(float64(v), 'g', -1, 32)
	case float64:
		return strconv.FormatFloat(v, 'g', -1, 64)
	case [16]byte:
		return strconv.Quote(googleuuid.UUID(v).String())
	case *big.Rat:
		return v.FloatString(m.Scale)
	case reference.Duration:
		return fmt.Sprintf("{%d %d %d}", v.Months, v.Days, v.Milliseconds)
	case time.Duration:
		if m.Type == "int" {
			return fmt.Sprint(v.Milliseconds())
		}
		return fmt.Sprint(v.Microseconds())
	case time.Time:
		if m.Logical == "date" {
			return v.Format(time.DateOnly)
		}
		return v.Truncate(time.Microsecond).Format(time.RFC3339Nano)
	case []any:
		for _, item := range v {
			parts = append(parts, showChoice(m.Items, item))
		}
		return decodetest.Enclose("[]", parts)
	case map[string]any:
		if m.Type == "map" {
			for key, item := range v {
				parts = append(parts, strconv.Quote(key)+":"+showChoice(m.Values, item))
			}
			return decodetest.Enclose("<>", slices.Sorted(slices.Values(parts)))
		}
		for _, f := range m.Fields {
			parts = append(parts, showChoice(f.Type, v[f.Name]))
		}
		return decodetest.Enclose("{}", parts)
	}
	return fmt.Sprint(v)
}

func seeded(seed uint64) *generator { return &generator{Rand: rand.New(rand.NewPCG(seed, 6))} }

func TestRandomRecordsEqualTheReferenceLibrarys(t *testing.T) {
	r := newRegistry(t)
	for seed := range uint64(600) {
		g := seeded(seed)
		writer := choice{g.record(2)}
		reader := writer
		if seed%4 > 0 {
			reader = choice{g.evolveModel(writer[0], false)}
		}
		resolved, err := reference.Resolve(reference.MustParse(writer.text()), reference.MustParse(reader.text()))
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		id := r.add(subject, writer.text())
		var values [][]byte
		var want []string
		for range 12 {
			body := g.encode(writer)
			row, err := referenceRow(resolved, reader, body)
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			// A record cut short must leave nothing in the columns.
			values, want = append(values, framed(id, body[:g.IntN(len(body))]), framed(id, body)), append(want, "bad ...", row)
		}
		if expect(t, outcomes(t, r.format(t, Config{Schema: reader.text()}), values...), want...); t.Failed() {
			t.Fatalf("seed %d\nwriter %s\nreader %s", seed, writer.text(), reader.text())
		}
	}
}

// Whatever the versions are, a following job stops at a change of type,
// or settles and then loses no record and no field.
func TestRandomVersionsSettleWithoutLoss(t *testing.T) {
	settled := 0
	defer func() {
		if settled < 100 {
			t.Errorf("only %d jobs settled", settled)
		}
	}()
	for seed := range uint64(300) {
		g := seeded(seed)
		first := choice{g.record(2)}
		r := newRegistry(t, first.text())
		f := r.format(t, Config{})
		values := [][]byte{framed(1, g.encode(first))}
		next := choice{g.evolveModel(first[0], false)}
		id := r.add(subject, next.text())
		for range 5 {
			values = append(values, framed(id, g.encode(next)), framed(1, g.encode(first)))
		}
		if _, _, err := f.NewDecoder().Decode(t.Context(), chunkOf(values...)); strings.Contains(fmt.Sprint(err), "changes the column") {
			continue
		}
		f, _ = settle(t, f, values...)
		settled++
		for _, row := range outcomes(t, f, values...) {
			if strings.HasPrefix(row, "bad ") || r.log.Len() > 0 {
				t.Fatalf("seed %d: %.200s %s\n%s\n%s", seed, row, &r.log, first.text(), next.text())
			}
		}
	}
}

// FuzzDecode reads any bytes with a random schema, which the reference library
// must read alike if they are taken, and with any schema text.
func FuzzDecode(f *testing.F) {
	for seed := range uint64(40) {
		g := seeded(seed)
		c := choice{g.record(2)}
		f.Add(seed, c.text(), g.encode(c))
	}
	f.Add(uint64(0), list, wire(1, 1, 2, 0))
	f.Add(uint64(0), record(`a `+logicalType("bytes", "big-decimal"), `b `+decimalType(50, 3), `c ["null", "R"], "default": {}`), wire("\x02\x01\x02", "\x01", 0))
	f.Fuzz(func(t *testing.T, seed uint64, text string, body []byte) {
		body = append([]byte{}, body...)
		c := choice{seeded(seed).record(2)}
		known := formatOf(t, Config{Schema: c.text()})
		if got := outcomes(t, known, body)[0]; !strings.HasPrefix(got, "bad ") {
			// The reference refuses some values that columns hold, such as a time of day past midnight.
			if want, err := referenceRow(reference.MustParse(c.text()), c, body); err == nil && got != want {
				t.Fatalf("%s\ngot  %s\nwant %s", c.text(), got, want)
			}
		}
		other, err := New(t.Context(), Config{Schema: text})
		if err != nil {
			return
		}
		checkWhole(t, other.NewDecoder(), body)
		for _, pair := range [][2]source.Format{{known, other}, {other, known}} {
			d := pair[1].NewDecoder().(*decoder)
			if d.plain, err = new(resolver).plan(pair[0].(*format).plain, pair[1].(*format).shape, d.table.Builder); err == nil {
				checkWhole(t, d, body)
			}
		}
	})
}

// checkWhole sees that a record is one whole row or none, each time alike.
func checkWhole(t *testing.T, d source.Decoder, body []byte) {
	rows, rejects, err := d.Decode(t.Context(), chunkOf(body, nil, body))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range rows.Columns() {
		if c.Len()+len(rejects) != 3 {
			t.Fatalf("%d values and %d rejects", c.Len(), len(rejects))
		}
		if s, ok := c.(*array.String); ok && s.Len() > 0 && !utf8.ValidString(s.Value(0)) {
			t.Fatalf("invalid text %q", s.Value(0))
		}
	}
	if got := style.Rows(rows, rejects...); got[0] != got[2] {
		t.Fatal(got)
	}
}
