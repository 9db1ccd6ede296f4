package deltalog

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/lake/deltaschema"
	"github.com/weir/weir/internal/rows/column"
	"github.com/weir/weir/internal/spark/textconv"
)

// A checkpoint may hold a file's statistics and partition values in the table's
// own types, in these fields of add.
const statsParsed, partitionsParsed = "stats_parsed", "partitionValues_parsed"

func (h *Head) parsedColumns() (parsed []arrow.Field, _ error) {
	schema, err := h.Schema()
	if err != nil {
		return nil, err
	}
	var partitions []arrow.Field
	for _, name := range h.Metadata.PartitionColumns {
		at := schema.Find(name)
		if at < 0 || schema.Members[at].Primitive() == nil {
			return nil, fmt.Errorf("the table's partition column %s is missing, or has a type that Weir lacks", name)
		}
		partitions = append(partitions, nullable(schema.Members[at].PhysicalName(h.Mapping()), schema.Members[at].Primitive()))
		schema.Members = slices.Delete(schema.Members, at, at+1)
	}
	count := arrow.PrimitiveTypes.Int64
	bounds := statsFields(schema, h.Mapping(), func(t arrow.DataType) arrow.DataType {
		if t == nil || t.ID() == arrow.BOOL || t.ID() == arrow.BINARY {
			return nil
		}
		return t
	})
	stats := []arrow.Field{nullable("numRecords", count)}
	stats = appendStruct(stats, "minValues", bounds)
	stats = appendStruct(stats, "maxValues", bounds)
	stats = appendStruct(stats, "nullCount", statsFields(schema, h.Mapping(), func(arrow.DataType) arrow.DataType { return count }))
	if h.Protocol.Supports("deletionVectors") {
		stats = append(stats, nullable("tightBounds", arrow.FixedWidthTypes.Boolean))
	}
	return appendStruct(appendStruct(nil, partitionsParsed, partitions), statsParsed, stats), nil
}

// appendStruct leaves out a struct without fields, which Parquet cannot store.
func appendStruct(to []arrow.Field, name string, fields []arrow.Field) []arrow.Field {
	if len(fields) == 0 {
		return to
	}
	return append(to, nullable(name, arrow.StructOf(fields...)))
}

// statsFields mirrors a struct. Leaf gives the type of the statistic, or nil for
// none, from a member's primitive type.
func statsFields(t *deltaschema.Type, m deltaschema.Mapping, leaf func(arrow.DataType) arrow.DataType) (fields []arrow.Field) {
	for _, f := range t.Members {
		if f.Kind == deltaschema.Struct {
			fields = appendStruct(fields, f.PhysicalName(m), statsFields(f.Type, m, leaf))
		} else if stat := leaf(f.Primitive()); stat != nil {
			fields = append(fields, nullable(f.PhysicalName(m), stat))
		}
	}
	return fields
}

func appendPartitions(b *column.Builder, add *Add) error {
	for _, member := range b.Children() {
		name := member.Field().Name
		text := add.PartitionValues.Get(name)
		if text == "" {
			member.AppendNull()
		} else if err := deltaschema.AppendText(member, text, time.UTC); err != nil {
			return fmt.Errorf("the value of partition column %s for %s %w", name, Unescape(add.Path), err)
		}
	}
	b.EndStruct()
	return nil
}

func appendStats(b *column.Builder, add *Add) {
	var tree any
	if add.Stats != nil {
		decoder := json.NewDecoder(strings.NewReader(*add.Stats))
		decoder.UseNumber()
		if decoder.Decode(&tree) != nil {
			tree = nil
		}
	}
	appendStatistic(b, tree)
}

// appendStatistic adds a null for what does not fit, since statistics may be missing but not wrong.
func appendStatistic(b *column.Builder, value any) {
	object, isObject := value.(map[string]any)
	switch isStruct := b.Field().Type.ID() == arrow.STRUCT; {
	case isStruct && isObject:
		for _, member := range b.Children() {
			appendStatistic(member, object[member.Field().Name])
		}
		b.EndStruct()
	case isStruct || isObject || value == nil || deltaschema.AppendText(b, fmt.Sprint(value), time.UTC) != nil:
		b.AppendNull()
	}
}

// restoreStats gives a file the JSON form of statistics that a checkpoint has only as a struct.
func restoreStats(add *Add, parsed arrow.Array, row int) {
	if add.Stats != nil || parsed.IsNull(row) {
		return
	}
	if text, err := json.Marshal(statistic(parsed, row)); err == nil {
		add.Stats = new(string(text))
	}
}

// statistic returns nil for a value that JSON statistics do not hold.
func statistic(values arrow.Array, row int) any {
	if values.IsNull(row) {
		return nil
	}
	switch v := values.(type) {
	case *array.Struct:
		object := map[string]any{}
		for i := range v.NumField() {
			if value := statistic(v.Field(i), row); value != nil {
				object[v.DataType().(*arrow.StructType).Field(i).Name] = value
			}
		}
		return object
	case *array.Boolean, *array.Int8, *array.Int16, *array.Int32, *array.Int64, *array.String, *array.Date32:
		return v.GetOneForMarshal(row)
	case *array.Float32:
		return finite(float64(v.Value(row)))
	case *array.Float64:
		return finite(v.Value(row))
	case *array.Decimal128:
		return json.Number(textconv.AppendDecimal(nil, v.Value(row), v.DataType().(*arrow.Decimal128Type).Scale))
	case *array.Timestamp:
		form := "2006-01-02T15:04:05.000"
		if v.Value(row)%1000 != 0 {
			form += "000"
		}
		if v.DataType().(*arrow.TimestampType).TimeZone != "" {
			form += "Z"
		}
		return time.UnixMicro(int64(v.Value(row))).UTC().Format(form)
	}
	return nil
}

func finite(v float64) any {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return nil
	}
	return v
}
