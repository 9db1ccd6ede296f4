package json

import (
	"context"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/source"
)

func decoderFor(t testing.TB, schema string) *decoder {
	t.Helper()
	f, err := New(Config{Schema: schema})
	if err != nil {
		t.Fatal(err)
	}
	return f.NewDecoder().(*decoder)
}

func chunkOf(values ...string) *source.Chunk {
	c := &source.Chunk{}
	for _, v := range values {
		c.Records = append(c.Records, source.Record{Value: []byte(v)})
	}
	return c
}

func decode(t testing.TB, d source.Decoder, c *source.Chunk) (arrow.Record, []source.Reject) {
	rows, rejects, err := d.Decode(context.Background(), c)
	if err != nil {
		t.Fatal(err)
	}
	return rows, rejects
}

// showRows writes structs as {a b}, lists as [a b] and maps as <"k":v>.
func showRows(rows arrow.Record) []string {
	all := array.RecordToStructArray(rows)
	out := make([]string, all.Len())
	for i := range out {
		out[i] = show(all, i)
	}
	return out
}

func show(a arrow.Array, i int) string {
	if a.IsNull(i) {
		return "null"
	}
	var parts []string
	switch a := a.(type) {
	case *array.Struct:
		for j := range a.NumField() {
			parts = append(parts, show(a.Field(j), i))
		}
		return "{" + strings.Join(parts, " ") + "}"
	case *array.Map:
		for j, end := a.ValueOffsets(i); j < end; j++ {
			parts = append(parts, show(a.Keys(), int(j))+":"+show(a.Items(), int(j)))
		}
		return "<" + strings.Join(parts, " ") + ">"
	case *array.List:
		for j, end := a.ValueOffsets(i); j < end; j++ {
			parts = append(parts, show(a.ListValues(), int(j)))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case *array.String:
		return strconv.Quote(a.Value(i))
	case *array.Binary:
		return strconv.Quote(string(a.Value(i)))
	case *array.Date32:
		return showDate(int32(a.Value(i)))
	case *array.Timestamp:
		return showTime(int64(a.Value(i)))
	case *array.Decimal128:
		return showDecimal(a.Value(i).BigInt(), a.DataType().(*arrow.Decimal128Type).Scale)
	}
	return a.ValueStr(i)
}

func showDate(days int32) string {
	return time.Unix(int64(days)*86400, 0).UTC().Format(time.DateOnly)
}

func showTime(micros int64) string { return time.UnixMicro(micros).UTC().Format(time.RFC3339Nano) }

func showDecimal(unscaled *big.Int, scale int32) string {
	return fmt.Sprintf("%ve-%d", unscaled, scale)
}
