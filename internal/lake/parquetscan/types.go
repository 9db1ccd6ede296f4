package parquetscan

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/apache/arrow/go/v17/arrow/float16"
	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
)

// A conversion turns Parquet's values into Arrow's. Nil says that they are the same.
type conversion func(values) (values, error)

var errRange = errors.New("a value is out of its type's range")

// each makes a conversion from that of one value, which reports whether it is in range.
func each[From, To arrow.FixedWidthType](one func(From) (To, bool)) conversion {
	return func(in values) (values, error) {
		out := make([]To, in.count)
		for i, v := range arrow.GetData[From](in.data)[:in.count] {
			var ok bool
			if out[i], ok = one(v); !ok {
				return values{}, errRange
			}
		}
		return fixed(out), nil
	}
}

// eachBytes is each for values of any length.
func eachBytes[To arrow.FixedWidthType](one func([]byte) (To, bool)) conversion {
	return func(in values) (values, error) {
		out := make([]To, in.count)
		for i := range out {
			var ok bool
			if out[i], ok = one(in.at(i)); !ok {
				return values{}, errRange
			}
		}
		return fixed(out), nil
	}
}

func narrow[To int8 | int16](v int32) (To, bool) { return To(v), int32(To(v)) == v }

// legacyTypes stand for the annotations that came before logical types.
var legacyTypes = map[deprecated.ConvertedType]format.LogicalTypeValue{
	deprecated.UTF8: &format.StringType{}, deprecated.Enum: &format.EnumType{}, deprecated.Json: &format.JsonType{},
	deprecated.Bson: &format.BsonType{}, deprecated.Date: &format.DateType{},
	deprecated.TimeMillis: &format.TimeType{}, deprecated.TimeMicros: &format.TimeType{},
	deprecated.TimestampMillis: &format.TimestampType{IsAdjustedToUTC: true, Unit: format.TimeUnit{Value: &format.MilliSeconds{}}},
	deprecated.TimestampMicros: &format.TimestampType{IsAdjustedToUTC: true, Unit: format.TimeUnit{Value: &format.MicroSeconds{}}},
	deprecated.Int8:            &format.IntType{BitWidth: 8, IsSigned: true},
	deprecated.Int16:           &format.IntType{BitWidth: 16, IsSigned: true},
	deprecated.Uint8:           &format.IntType{BitWidth: 8}, deprecated.Uint16: &format.IntType{BitWidth: 16},
	deprecated.Uint32: &format.IntType{BitWidth: 32}, deprecated.Uint64: &format.IntType{BitWidth: 64},
}

func (e *element) logicalType() format.LogicalTypeValue {
	switch {
	case e.LogicalType.Value != nil || !e.ConvertedType.Valid:
		return e.LogicalType.Value
	case e.converted(deprecated.Decimal):
		return &format.DecimalType{Precision: e.Precision.V, Scale: e.Scale.V}
	}
	return legacyTypes[e.ConvertedType.V]
}

// width is the size of a value in a page, with a byte for a boolean, or 0 if it varies.
func (e *element) width() int {
	switch e.Type.V {
	case format.Boolean:
		return 1
	case format.Int32, format.Float:
		return 4
	case format.Int64, format.Double:
		return 8
	case format.Int96:
		return 12
	case format.FixedLenByteArray:
		return int(e.TypeLength.V)
	default:
		return 0
	}
}

// leafType gives a leaf's type among Spark's.
func leafType(e *element, c calendar) (t arrow.DataType, convert conversion, err error) {
	physical, name := e.Type.V, e.Type.V.String()
	isBytes := physical == format.ByteArray || (physical == format.FixedLenByteArray && e.width() > 0)
	switch logical := e.logicalType().(type) {
	case nil, *format.NullType, *format.BsonType:
		if e.converted(deprecated.Interval) {
			name = "INTERVAL"
		} else if t, convert = physicalType(physical, c); isBytes {
			t = arrow.BinaryTypes.Binary
		}
	case *format.StringType, *format.EnumType, *format.JsonType:
		if isBytes {
			t = arrow.BinaryTypes.String
		}
	case *format.UUIDType:
		if isBytes && e.width() == len(uuid.Nil) {
			t, convert = arrow.BinaryTypes.String, uuidText
		}
	case *format.Float16Type:
		if isBytes && e.width() == 2 {
			t, convert = arrow.PrimitiveTypes.Float32, each(func(v uint16) (float32, bool) { return halfFloat(v), true })
		}
	case *format.DateType:
		if physical == format.Int32 {
			t, convert = arrow.FixedWidthTypes.Date32, c.dates()
		}
	case *format.TimestampType:
		if physical == format.Int64 && logical.Unit.Value != nil {
			t, convert = timestampType(logical, c)
		}
	case *format.IntType:
		t, convert = integerType(logical, physical)
	case *format.DecimalType:
		name = fmt.Sprintf("DECIMAL(%d,%d)", logical.Precision, logical.Scale)
		t, convert = decimalType(logical, physical, isBytes)
	case *format.TimeType:
		name = "TIME"
	default:
		name = fmt.Sprint(logical)
	}
	if t == nil {
		return nil, nil, fmt.Errorf("column %s has the type %s, which Weir does not read", e.path, name)
	}
	return t, convert, nil
}

func physicalType(physical format.Type, c calendar) (arrow.DataType, conversion) {
	switch physical {
	case format.Boolean:
		return arrow.FixedWidthTypes.Boolean, nil
	case format.Int32:
		return arrow.PrimitiveTypes.Int32, nil
	case format.Int64:
		return arrow.PrimitiveTypes.Int64, nil
	case format.Int96:
		return arrow.FixedWidthTypes.Timestamp_us, c.times(c.hybridInt96, eachBytes(julianTimestamp))
	case format.Float:
		return arrow.PrimitiveTypes.Float32, nil
	case format.Double:
		return arrow.PrimitiveTypes.Float64, nil
	default:
		return nil, nil
	}
}

func integerType(t *format.IntType, physical format.Type) (arrow.DataType, conversion) {
	switch {
	case physical == format.Int64 && t.IsSigned:
		return arrow.PrimitiveTypes.Int64, nil
	case physical == format.Int64:
		return &arrow.Decimal128Type{Precision: 20}, each(func(v uint64) (decimal128.Num, bool) { return decimal128.FromU64(v), true })
	case physical != format.Int32:
		return nil, nil
	case t.BitWidth == 8 && t.IsSigned:
		return arrow.PrimitiveTypes.Int8, each(narrow[int8])
	case t.BitWidth == 8, t.BitWidth == 16 && t.IsSigned:
		return arrow.PrimitiveTypes.Int16, each(narrow[int16])
	case t.BitWidth == 16, t.IsSigned:
		return arrow.PrimitiveTypes.Int32, nil
	}
	return arrow.PrimitiveTypes.Int64, each(func(v uint32) (int64, bool) { return int64(v), true })
}

func timestampType(t *format.TimestampType, c calendar) (arrow.DataType, conversion) {
	var convert conversion
	switch t.Unit.Value.Duration() {
	case time.Millisecond:
		convert = each(func(v int64) (int64, bool) { return v * 1000, v >= math.MinInt64/1000 && v <= math.MaxInt64/1000 })
	case time.Nanosecond:
		convert = each(func(v int64) (int64, bool) { return floorDiv(v, 1000), true })
	}
	if !t.IsAdjustedToUTC {
		return &arrow.TimestampType{Unit: arrow.Microsecond}, convert
	}
	return arrow.FixedWidthTypes.Timestamp_us, c.times(c.hybrid, convert)
}

func decimalType(t *format.DecimalType, physical format.Type, isBytes bool) (arrow.DataType, conversion) {
	decimal := &arrow.Decimal128Type{Precision: t.Precision, Scale: t.Scale}
	switch {
	case t.Precision < 1 || t.Precision > decimal128.MaxPrecision || t.Scale < 0 || t.Scale > t.Precision:
	case physical == format.Int32:
		return decimal, each(func(v int32) (decimal128.Num, bool) { return decimal128.FromI64(int64(v)), true })
	case physical == format.Int64:
		return decimal, each(func(v int64) (decimal128.Num, bool) { return decimal128.FromI64(v), true })
	case isBytes:
		return decimal, eachBytes(unscaled)
	}
	return nil, nil
}

// unscaled reads a decimal's digits, in big-endian two's complement of any length.
func unscaled(digits []byte) (decimal128.Num, bool) {
	var sign byte
	if len(digits) > 0 && digits[0] >= 0x80 {
		sign = 0xFF
	}
	var wide [16]byte
	for len(digits) > len(wide) {
		if digits[0] != sign || (digits[1]^sign) >= 0x80 {
			return decimal128.Num{}, false
		}
		digits = digits[1:]
	}
	for i := range len(wide) - len(digits) {
		wide[i] = sign
	}
	copy(wide[len(wide)-len(digits):], digits)
	return decimal128.New(int64(binary.BigEndian.Uint64(wide[:8])), binary.BigEndian.Uint64(wide[8:])), true
}

// halfFloat also reads the subnormal numbers, which Arrow's conversion does not.
func halfFloat(bits uint16) float32 {
	const exponent, fraction, sign = 0x7C00, 0x03FF, 0x8000
	if bits&exponent != 0 {
		return float16.FromBits(bits).Float32()
	}
	v := float32(bits&fraction) / (1 << 24)
	if bits&sign != 0 {
		return -v
	}
	return v
}

func uuidText(in values) (values, error) {
	out := values{count: in.count, offsets: make([]uint32, 1, in.count+1)}
	for i := range in.count {
		out.data = append(out.data, uuid.UUID(in.at(i)).String()...)
		out.offsets = append(out.offsets, uint32(len(out.data)))
	}
	return out, nil
}
