// Package widen converts a column to a type that holds each of its values
// exactly: the pairs of Delta Lake's type widening, and any integer to a decimal
// with room for its digits.
package widen

import (
	"errors"
	"math"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

const microsPerDay = 24 * 60 * 60 * 1_000_000

// integerDigits is 0 for any other type.
var integerDigits = map[arrow.Type]int32{arrow.INT8: 3, arrow.INT16: 5, arrow.INT32: 10, arrow.INT64: 19}

// Allowed reports whether to is another type than from, and a wider one.
func Allowed(from, to arrow.DataType) bool {
	digits := integerDigits[from.ID()]
	switch to := to.(type) {
	case *arrow.Float64Type:
		return from.ID() == arrow.FLOAT32 || (digits > 0 && from.ID() != arrow.INT64)
	case *arrow.TimestampType:
		return from.ID() == arrow.DATE32 && to.TimeZone == ""
	case *arrow.Decimal128Type:
		whole := to.Precision - to.Scale
		if from, ok := from.(*arrow.Decimal128Type); ok {
			return *from != *to && to.Scale >= from.Scale && whole >= from.Precision-from.Scale
		}
		return digits > 0 && whole >= digits
	}
	return digits > 0 && integerDigits[to.ID()] > digits
}

// Data converts values to a type that is [Allowed]. The result may share their memory.
// It fails only for a date that is some 290,000 years away.
func Data(data arrow.ArrayData, to arrow.DataType) (arrow.ArrayData, error) {
	var values []byte
	switch from := data.DataType().(type) {
	case *arrow.Int8Type:
		values = fromInteger[int8](data, to)
	case *arrow.Int16Type:
		values = fromInteger[int16](data, to)
	case *arrow.Int32Type:
		values = fromInteger[int32](data, to)
	case *arrow.Int64Type:
		values = fromInteger[int64](data, to)
	case *arrow.Float32Type:
		values = convert(data, func(v float32) float64 { return float64(v) })
	case *arrow.Decimal128Type:
		factor := decimal128.GetScaleMultiplier(int(to.(*arrow.Decimal128Type).Scale - from.Scale))
		values = convert(data, factor.Mul)
	case *arrow.Date32Type:
		if hasDistantDate(data) {
			return nil, errors.New("a date is beyond the range of TIMESTAMP_NTZ")
		}
		values = convert(data, func(v int32) int64 { return int64(v) * microsPerDay })
	}
	buffers := []*memory.Buffer{data.Buffers()[0], memory.NewBufferBytes(values)}
	return array.NewData(to, data.Len(), buffers, nil, data.NullN(), data.Offset()), nil
}

func fromInteger[T int8 | int16 | int32 | int64](data arrow.ArrayData, to arrow.DataType) []byte {
	switch to := to.(type) {
	case *arrow.Int16Type:
		return convert(data, func(v T) int16 { return int16(v) })
	case *arrow.Int32Type:
		return convert(data, func(v T) int32 { return int32(v) })
	case *arrow.Float64Type:
		return convert(data, func(v T) float64 { return float64(v) })
	case *arrow.Decimal128Type:
		factor := decimal128.GetScaleMultiplier(int(to.Scale))
		return convert(data, func(v T) decimal128.Num { return decimal128.FromI64(int64(v)).Mul(factor) })
	}
	return convert(data, func(v T) int64 { return int64(v) })
}

// convert keeps each value's place, so that the validity bitmap can be shared.
func convert[From, To arrow.FixedWidthType](data arrow.ArrayData, one func(From) To) []byte {
	out := make([]To, data.Offset()+data.Len())
	for i, v := range valuesOf[From](data) {
		out[data.Offset()+i] = one(v)
	}
	return arrow.GetBytes(out)
}

func valuesOf[T arrow.FixedWidthType](data arrow.ArrayData) []T {
	if data.Len() == 0 {
		return nil
	}
	return arrow.GetData[T](data.Buffers()[1].Bytes())[data.Offset():][:data.Len()]
}

func hasDistantDate(data arrow.ArrayData) bool {
	const limit = math.MaxInt64 / microsPerDay
	valid := data.Buffers()[0]
	for i, day := range valuesOf[int32](data) {
		if day >= -limit && day <= limit {
			continue
		}
		if valid == nil || valid.Len() == 0 || bitutil.BitIsSet(valid.Bytes(), data.Offset()+i) {
			return true
		}
	}
	return false
}
