package sql

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/weir/weir/internal/conn/sqldb"
	"github.com/weir/weir/internal/conn/sqldb/script"
	"github.com/weir/weir/internal/rows/column"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/internal/spark/textconv"
)

// A converter adds a value, as the database writes it, to a column. Nil is a null.
// Its error completes a sentence about the value.
type converter func(text []byte) error

func newConverter(syntax script.Dialect, c sqldb.ResultColumn, into *column.Builder) (converter, error) {
	convert, err := valueConverter(syntax, c, into)
	nullable := into.Field().Nullable
	// MySQL writes zeros for a date that is not known.
	hasZeros := syntax == script.MySQL && (into.Field().Type.ID() == arrow.DATE32 || into.Field().Type.ID() == arrow.TIMESTAMP) && c.Type != "TIME"
	return func(text []byte) error {
		switch {
		case text != nil && (!hasZeros || len(bytes.Trim(text, "0-:. ")) > 0):
			return convert(text)
		case !nullable:
			return errors.New("is null, and the schema says NOT NULL")
		}
		into.AppendNull()
		return nil
	}, err
}

// adding joins a parser to a column's method.
func adding[T any](parse func([]byte) (T, error), add func(T)) converter {
	return func(text []byte) error {
		value, err := parse(text)
		if err == nil {
			add(value)
		}
		return err
	}
}

func integers[T int8 | int16 | int32 | int64](bits int, add func(T)) converter {
	return adding(func(text []byte) (int64, error) { return textconv.Int(text, bits) }, func(v int64) { add(T(v)) })
}

func floats(bits int) func([]byte) (float64, error) {
	return func(text []byte) (float64, error) {
		switch string(text) {
		case "+Inf":
			return math.Inf(1), nil
		case "-Inf":
			return math.Inf(-1), nil
		}
		return textconv.Float(text, bits)
	}
}

func valueConverter(syntax script.Dialect, c sqldb.ResultColumn, into *column.Builder) (converter, error) {
	switch t := into.Field().Type.(type) {
	case *arrow.BooleanType:
		return adding(parseBool, into.AppendBool), nil
	case *arrow.Int8Type:
		return integers(8, into.AppendInt8), nil
	case *arrow.Int16Type:
		return integers(16, into.AppendInt16), nil
	case *arrow.Int32Type:
		return integers(32, into.AppendInt32), nil
	case *arrow.Int64Type:
		return integers(64, into.AppendInt64), nil
	case *arrow.Float32Type:
		return adding(floats(32), func(v float64) { into.AppendFloat32(float32(v)) }), nil
	case *arrow.Float64Type:
		return adding(floats(64), into.AppendFloat64), nil
	case *arrow.Decimal128Type:
		return func(text []byte) error {
			v, err := textconv.Decimal(text, t.Precision, t.Scale)
			into.AppendDecimal(v)
			return err
		}, nil
	case *arrow.StringType:
		return adding(checkUTF8, into.AppendBytes), nil
	case *arrow.BinaryType:
		return adding(bytesParser(syntax == script.Postgres && c.Type == "BYTEA"), into.AppendBytes), nil
	case *arrow.Date32Type:
		return adding(dateParser(c.Type == "YEAR"), into.AppendInt32), nil
	case *arrow.TimestampType:
		return adding(timeParser(c.Type == "TIME" || c.Type == "TIMETZ"), into.AppendInt64), nil
	case *arrow.ListType:
		if c.Array {
			c.Array = false
			item, err := newConverter(syntax, c, into.Children()[0])
			return arrays(item, into), err
		}
	}
	return nil, fmt.Errorf("%s cannot be read as %s; declare it as STRING, and use from_json or split", c.Type, ddl.FormatType(into.Field().Type))
}

// parseBool takes PostgreSQL's letters, MySQL's bits, and any number as JDBC does.
func parseBool(text []byte) (bool, error) {
	switch string(text) {
	case "t", "\x01":
		return true, nil
	case "f", "\x00":
		return false, nil
	}
	if n, err := textconv.Int(text, 64); err == nil {
		return n != 0, nil
	}
	return textconv.Bool(text)
}

func checkUTF8(text []byte) ([]byte, error) {
	if !utf8.Valid(text) {
		return nil, errors.New("is not UTF-8")
	}
	return text, nil
}

func bytesParser(inHex bool) func([]byte) ([]byte, error) {
	var decoded []byte
	return func(text []byte) (_ []byte, err error) {
		if !inHex {
			return text, nil
		}
		decoded, err = hex.AppendDecode(decoded[:0], bytes.TrimPrefix(text, []byte(`\x`)))
		return decoded, err
	}
}

// finite gives PostgreSQL's infinities the last and the first day, as Spark does.
func finite(text []byte, lastTime string) []byte {
	switch string(text) {
	case "infinity":
		return []byte("9999-12-31" + lastTime)
	case "-infinity":
		return []byte("0001-01-01")
	}
	return text
}

func dateParser(isYear bool) func([]byte) (int32, error) {
	return func(text []byte) (int32, error) {
		if isYear {
			text = append(text[:len(text):len(text)], "-01-01"...)
		}
		return textconv.Date(finite(text, ""))
	}
}

// timeParser reads a time without a zone as UTC, which is how the SQL sink writes
// one. A time of day is on the first day of 1970.
func timeParser(ofDay bool) func([]byte) (int64, error) {
	utc := textconv.NewZone(time.UTC)
	return func(text []byte) (int64, error) {
		if ofDay {
			text = append([]byte("1970-01-01 "), text...)
		}
		return textconv.Timestamp(finite(text, " 23:59:59.999"), utc)
	}
}

// arrays reads PostgreSQL's.
func arrays(item converter, into *column.Builder) converter {
	types := pgtype.NewMap()
	return func(text []byte) error {
		var items pgtype.Array[pgtype.Text]
		if err := types.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, text, &items); err != nil || len(items.Dims) > 1 {
			return errors.New("is no array of one dimension")
		}
		for _, one := range items.Elements {
			var value []byte
			if one.Valid {
				value = append([]byte{}, one.String...)
			}
			if err := item(value); err != nil {
				return fmt.Errorf("has an element that %w", err)
			}
		}
		into.EndList()
		return nil
	}
}
