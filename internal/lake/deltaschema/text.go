package deltaschema

import (
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/rows/column"
	"github.com/weir/weir/internal/spark/textconv"
)

// AppendText adds a value that the log has as text: a partition's, or a bound in
// statistics. A timestamp that names no zone is in the given one. After an error,
// whose text is a predicate such as "is out of range", nothing has been added.
func AppendText(b *column.Builder, text string, zone *time.Location) error {
	s := []byte(text)
	switch t := b.Field().Type.(type) {
	case *arrow.BooleanType:
		return then(b.AppendBool)(textconv.Bool(s))
	case *arrow.Int8Type:
		return then(func(v int64) { b.AppendInt8(int8(v)) })(textconv.Int(s, 8))
	case *arrow.Int16Type:
		return then(func(v int64) { b.AppendInt16(int16(v)) })(textconv.Int(s, 16))
	case *arrow.Int32Type:
		return then(func(v int64) { b.AppendInt32(int32(v)) })(textconv.Int(s, 32))
	case *arrow.Int64Type:
		return then(b.AppendInt64)(textconv.Int(s, 64))
	case *arrow.Float32Type:
		return then(func(v float64) { b.AppendFloat32(float32(v)) })(textconv.Float(s, 32))
	case *arrow.Float64Type:
		return then(b.AppendFloat64)(textconv.Float(s, 64))
	case *arrow.Decimal128Type:
		return then(b.AppendDecimal)(textconv.Decimal(s, t.Precision, t.Scale))
	case *arrow.Date32Type:
		return then(b.AppendInt32)(textconv.Date(s))
	case *arrow.TimestampType:
		if t.TimeZone == "" {
			return then(b.AppendInt64)(textconv.TimestampNTZ(s))
		}
		return then(b.AppendInt64)(textconv.Timestamp(s, textconv.NewZone(zone)))
	}
	b.AppendBytes(s)
	return nil
}

// then passes on a value that was parsed without an error.
func then[T any](use func(T)) func(T, error) error {
	return func(v T, err error) error {
		if err == nil {
			use(v)
		}
		return err
	}
}
