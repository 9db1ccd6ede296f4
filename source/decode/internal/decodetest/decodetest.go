// Package decodetest feeds decoders and writes their rows as text, for tests.
package decodetest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/source"
)

// Chunk has a record for each value.
func Chunk[V string | []byte](values ...V) *source.Chunk {
	c := &source.Chunk{}
	for _, v := range values {
		c.Records = append(c.Records, source.Record{Value: []byte(v)})
	}
	return c
}

// A Style writes structs as {a b}, lists as [a b] and maps as <"k":v>.
type Style struct {
	// Scalar writes the values that a format's tests spell their own way,
	// and gives "" for the others.
	Scalar func(a arrow.Array, i int) string
	// SortMaps is for formats whose encoders keep no order.
	SortMaps bool
}

// Outcomes decodes the values, and gives what [Style.Rows] does.
func (s Style) Outcomes(t testing.TB, d source.Decoder, values ...[]byte) []string {
	t.Helper()
	rows, rejects, err := d.Decode(t.Context(), Chunk(values...))
	if err != nil {
		t.Fatal(err)
	}
	return s.Rows(rows, rejects...)
}

// Rows gives each record's row, or "bad FIELD: REASON".
func (s Style) Rows(rows arrow.Record, rejects ...source.Reject) (out []string) {
	all := array.RecordToStructArray(rows)
	for i := range all.Len() {
		out = append(out, s.Value(all, i))
	}
	for _, r := range rejects {
		out = slices.Insert(out, r.Index, "bad "+r.Field+": "+r.Reason)
	}
	return out
}

// Value writes one value of a column.
func (s Style) Value(a arrow.Array, i int) string {
	if a.IsNull(i) {
		return "null"
	}
	if text := s.Scalar(a, i); text != "" {
		return text
	}
	var parts []string
	switch a := a.(type) {
	case *array.Struct:
		for j := range a.NumField() {
			parts = append(parts, s.Value(a.Field(j), i))
		}
		return Enclose("{}", parts)
	case *array.Map:
		for j, end := a.ValueOffsets(i); j < end; j++ {
			parts = append(parts, s.Value(a.Keys(), int(j))+":"+s.Value(a.Items(), int(j)))
		}
		if s.SortMaps {
			slices.Sort(parts)
		}
		return Enclose("<>", parts)
	case *array.List:
		for j, end := a.ValueOffsets(i); j < end; j++ {
			parts = append(parts, s.Value(a.ListValues(), int(j)))
		}
		return Enclose("[]", parts)
	case *array.String:
		return strconv.Quote(a.Value(i))
	case *array.Binary:
		return fmt.Sprintf("0x%x", a.Value(i))
	case *array.Timestamp:
		return Time(int64(a.Value(i)))
	}
	return a.ValueStr(i)
}

// Enclose puts the parts between a pair of brackets.
func Enclose(brackets string, parts []string) string {
	return brackets[:1] + strings.Join(parts, " ") + brackets[1:]
}

// Time writes a timestamp.
func Time(micros int64) string { return time.UnixMicro(micros).UTC().Format(time.RFC3339Nano) }
