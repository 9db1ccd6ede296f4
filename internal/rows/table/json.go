package table

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// RowJSON gives one row as an object, with [AppendJSON]'s values and times in UTC.
func RowJSON(r arrow.Record, row int) []byte {
	return AppendObject(nil, int(r.NumCols()), r.ColumnName, func(b []byte, i int) []byte {
		return AppendJSON(b, r.Column(i), row, time.UTC)
	})
}

// AppendObject writes a JSON object of n members, whose values the caller appends.
func AppendObject(b []byte, n int, name func(i int) string, value func(b []byte, i int) []byte) []byte {
	return appendAll(b, "{}", 0, int64(n), func(b []byte, i int) []byte { return value(appendName(b, name(i)), i) })
}

// AppendJSON writes a value exactly: numbers with all their digits, times in
// ISO 8601, bytes in base64, and NaN and the infinities as strings.
func AppendJSON(b []byte, values arrow.Array, i int, zone *time.Location) []byte {
	if values.DataType().ID() == arrow.NULL || values.IsNull(i) {
		return append(b, "null"...)
	}
	switch a := values.(type) {
	case *array.Struct:
		fields := a.DataType().(*arrow.StructType)
		return appendAll(b, "{}", 0, int64(a.NumField()), func(b []byte, f int) []byte {
			return AppendJSON(appendName(b, fields.Field(f).Name), a.Field(f), i, zone)
		})
	case *array.Map:
		from, until := a.ValueOffsets(i)
		return appendAll(b, "{}", from, until, func(b []byte, j int) []byte {
			return AppendJSON(appendName(b, Style{Zone: zone}.Cell(a.Keys(), j)), a.Items(), j, zone)
		})
	case *array.List:
		from, until := a.ValueOffsets(i)
		return appendAll(b, "[]", from, until, func(b []byte, j int) []byte { return AppendJSON(b, a.ListValues(), j, zone) })
	case *array.String:
		return appendString(b, a.Value(i))
	case *array.Binary:
		return appendString(b, base64.StdEncoding.EncodeToString(a.Value(i)))
	case *array.Timestamp:
		t := a.DataType().(*arrow.TimestampType)
		at := a.Value(i).ToTime(t.Unit)
		if t.TimeZone == "" {
			return appendString(b, at.Format("2006-01-02T15:04:05.999999999"))
		}
		return appendString(b, at.In(zone).Format(time.RFC3339Nano))
	}
	text := Style{}.Cell(values, i)
	if json.Valid([]byte(text)) {
		return append(b, text...)
	}
	if sign, infinite := strings.CutSuffix(text, "Inf"); infinite {
		text = strings.TrimPrefix(sign, "+") + "Infinity"
	}
	return appendString(b, text)
}

func appendAll(b []byte, brackets string, from, until int64, member func([]byte, int) []byte) []byte {
	b = append(b, brackets[0])
	for i := from; i < until; i++ {
		if i > from {
			b = append(b, ',')
		}
		b = member(b, int(i))
	}
	return append(b, brackets[1])
}

func appendName(b []byte, name string) []byte { return append(appendString(b, name), ':') }

func appendString(b []byte, text string) []byte {
	buffer := bytes.NewBuffer(b)
	out := json.NewEncoder(buffer)
	out.SetEscapeHTML(false)
	_ = out.Encode(text) // a string always encodes, and a buffer takes every write
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}
