package rowcodec

import (
	"encoding/binary"
	"math"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// AppendOrdered adds bytes that sort as Spark sorts the values: nulls first, NaN
// last, and both zeros equal. No value's bytes start another's, the first is 0 for
// a null and else 1, and they cannot be decoded. The type must hold no map.
func AppendOrdered(to []byte, values arrow.Array, row int) []byte {
	if values.IsNull(row) {
		return append(to, 0)
	}
	to = append(to, 1)
	switch a := values.(type) {
	case *array.Boolean:
		if a.Value(row) {
			return append(to, 1)
		}
		return append(to, 0)
	case *array.Int8:
		return appendSigned(to, int64(a.Value(row)))
	case *array.Int16:
		return appendSigned(to, int64(a.Value(row)))
	case *array.Int32:
		return appendSigned(to, int64(a.Value(row)))
	case *array.Int64:
		return appendSigned(to, a.Value(row))
	case *array.Date32:
		return appendSigned(to, int64(a.Value(row)))
	case *array.Timestamp:
		return appendSigned(to, int64(a.Value(row)))
	case *array.Decimal128:
		return binary.BigEndian.AppendUint64(appendSigned(to, a.Value(row).HighBits()), a.Value(row).LowBits())
	case *array.Float32:
		return appendOrderedFloat(to, float64(a.Value(row)))
	case *array.Float64:
		return appendOrderedFloat(to, a.Value(row))
	case *array.String:
		return appendEscaped(to, a.Value(row))
	case *array.Binary:
		return appendEscaped(to, a.ValueString(row))
	case *array.Struct:
		for i := range a.NumField() {
			to = AppendOrdered(to, a.Field(i), row)
		}
	case *array.List:
		from, end := a.ValueOffsets(row)
		for i := from; i < end; i++ {
			to = AppendOrdered(append(to, 1), a.ListValues(), int(i))
		}
		return append(to, 0)
	}
	return to
}

func appendSigned(to []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(to, uint64(n)^1<<63)
}

func appendOrderedFloat(to []byte, x float64) []byte {
	bits := math.Float64bits(x)
	switch {
	case math.IsNaN(x):
		bits = math.MaxUint64
	case x < 0:
		bits = ^bits
	default:
		bits |= 1 << 63
	}
	return binary.BigEndian.AppendUint64(to, bits)
}

// appendEscaped ends a text with two zeros, and puts a 1 after each zero of its own.
func appendEscaped(to []byte, text string) []byte {
	return append(append(to, strings.ReplaceAll(text, "\x00", "\x00\x01")...), 0, 0)
}
