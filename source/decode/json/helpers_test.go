package json

import (
	"context"
	"fmt"
	"math/big"
	"strconv"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/source"
	"github.com/weir/weir/source/decode/internal/decodetest"
)

func decoderFor(t testing.TB, schema string) *decoder {
	t.Helper()
	f, err := New(Config{Schema: schema})
	if err != nil {
		t.Fatal(err)
	}
	return f.NewDecoder().(*decoder)
}

func decode(t testing.TB, d source.Decoder, c *source.Chunk) (arrow.Record, []source.Reject) {
	rows, rejects, err := d.Decode(context.Background(), c)
	if err != nil {
		t.Fatal(err)
	}
	return rows, rejects
}

var chunkOf, showRows, show, showTime = decodetest.Chunk[string], style.Rows, style.Value, decodetest.Time

var style = decodetest.Style{Scalar: func(a arrow.Array, i int) string {
	switch a := a.(type) {
	case *array.Binary:
		return strconv.Quote(string(a.Value(i)))
	case *array.Date32:
		return showDate(int32(a.Value(i)))
	case *array.Decimal128:
		return showDecimal(a.Value(i).BigInt(), a.DataType().(*arrow.Decimal128Type).Scale)
	}
	return ""
}}

func showDate(days int32) string {
	return time.Unix(int64(days)*86400, 0).UTC().Format(time.DateOnly)
}

func showDecimal(unscaled *big.Int, scale int32) string {
	return fmt.Sprintf("%ve-%d", unscaled, scale)
}
