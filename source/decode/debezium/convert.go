package debezium

import (
	"fmt"
	"sort"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/column"
	"github.com/weir/weir/internal/textconv"
)

var (
	instantType = &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}
	scaledType  = arrow.StructOf(nullable("scale", arrow.PrimitiveTypes.Int32), nullable("value", arrow.BinaryTypes.Binary))
)

// resultType is that of a column which the Avro format reads as t.
func (e encoding) resultType(t arrow.DataType) arrow.DataType {
	switch list, isList := t.(*arrow.ListType); {
	case isList:
		return arrow.ListOf(e.resultType(list.Elem()))
	case e.kind == instant && t.ID() == arrow.STRING:
		return instantType
	case e.kind == timeOfDay && (t.ID() == arrow.INT32 || t.ID() == arrow.INT64), e.kind == scaled && arrow.TypeEqual(t, scaledType):
		return arrow.BinaryTypes.String
	}
	return t
}

// A converter reads the encodings of one column that Avro has no logical type for.
type converter struct {
	table *column.Table
	zone  *textconv.Zone
	digits
	text []byte
}

// convert gives a column that is valid until the next call.
func (c *converter) convert(values arrow.Array, e encoding, fail func(row int, reason string)) (_ arrow.Array, err error) {
	t := e.resultType(values.DataType())
	if arrow.TypeEqual(t, values.DataType()) {
		return values, nil
	}
	if list, ok := values.(*array.List); ok {
		items, err := c.convert(list.ListValues(), e, func(item int, reason string) {
			fail(sort.Search(list.Len(), func(row int) bool { return int(list.Offsets()[row+1]) > item }), reason)
		})
		if err != nil {
			return nil, err
		}
		return array.NewListData(array.NewData(t, list.Len(), list.Data().Buffers(), []arrow.ArrayData{items.Data()}, list.NullN(), 0)), nil
	}
	if c.table == nil {
		if c.table, err = column.NewTable(arrow.NewSchema([]arrow.Field{nullable("converted", t)}, nil)); err != nil {
			return nil, err
		}
		c.zone = textconv.NewZone(time.UTC)
	}
	c.table.Reset()
	b := c.table.Children()[0]
	for row := range values.Len() {
		if values.IsNull(row) {
			b.AppendNull()
		} else if err := c.add(b, values, row, e); err != nil {
			b.AppendNull()
			fail(row, fmt.Sprintf("%.60s %v", values.ValueStr(row), err))
		}
		c.table.EndStruct()
	}
	converted, err := c.table.Record()
	if err != nil {
		return nil, err
	}
	return converted.Column(0), nil
}

func (c *converter) add(b *column.Builder, values arrow.Array, row int, e encoding) (err error) {
	switch values := values.(type) {
	case *array.String:
		c.text = append(c.text[:0], values.Value(row)...)
		micros, err := textconv.Timestamp(c.text, c.zone)
		if err == nil {
			b.AppendInt64(micros)
		}
		return err
	case *array.Int32:
		c.text, err = e.appendTime(c.text[:0], int64(values.Value(row)))
	case *array.Int64:
		c.text, err = e.appendTime(c.text[:0], values.Value(row))
	case *array.Struct:
		c.text, err = c.append(c.text[:0], values.Field(1).(*array.Binary).Value(row), int(values.Field(0).(*array.Int32).Value(row)))
	}
	if err == nil {
		b.AppendBytes(c.text)
	}
	return err
}
