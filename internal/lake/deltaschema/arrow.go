package deltaschema

import (
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/weir/weir/internal/lake/fieldid"
	"github.com/weir/weir/internal/rows/widen"
)

var primitives = map[string]arrow.DataType{
	"boolean": arrow.FixedWidthTypes.Boolean, "byte": arrow.PrimitiveTypes.Int8, "short": arrow.PrimitiveTypes.Int16,
	"integer": arrow.PrimitiveTypes.Int32, "long": arrow.PrimitiveTypes.Int64,
	"float": arrow.PrimitiveTypes.Float32, "double": arrow.PrimitiveTypes.Float64,
	"string": arrow.BinaryTypes.String, "binary": arrow.BinaryTypes.Binary, "date": arrow.FixedWidthTypes.Date32,
	"timestamp": arrow.FixedWidthTypes.Timestamp_us, TimestampNTZ: &arrow.TimestampType{Unit: arrow.Microsecond},
}

var kinds = map[arrow.Type]string{
	arrow.BOOL: "boolean", arrow.INT8: "byte", arrow.INT16: "short", arrow.INT32: "integer", arrow.INT64: "long",
	arrow.FLOAT32: "float", arrow.FLOAT64: "double", arrow.STRING: "string", arrow.BINARY: "binary", arrow.DATE32: "date",
	arrow.TIMESTAMP: "timestamp", arrow.STRUCT: Struct, arrow.LIST: Array, arrow.MAP: Map,
}

// KindOf takes a type that a Parquet file can hold.
func KindOf(t arrow.DataType) string {
	if d, ok := t.(*arrow.Decimal128Type); ok {
		return fmt.Sprintf("decimal(%d,%d)", d.Precision, d.Scale)
	}
	if ts, ok := t.(*arrow.TimestampType); ok && ts.TimeZone == "" {
		return TimestampNTZ
	}
	return kinds[t.ID()]
}

// ArrowMembers matches [Type.Members].
func ArrowMembers(t arrow.DataType) []arrow.Field {
	switch t := t.(type) {
	case *arrow.MapType:
		return []arrow.Field{{Name: "key", Type: t.KeyType()}, {Name: "value", Type: t.ItemType()}}
	case *arrow.ListType:
		return []arrow.Field{{Name: "element", Type: t.Elem()}}
	case *arrow.StructType:
		return t.Fields()
	}
	return nil
}

// Nest undoes [ArrowMembers] for a struct, an array or a map.
func Nest(kind string, members []arrow.Field) arrow.DataType {
	switch kind {
	case Array:
		return arrow.ListOf(members[0].Type)
	case Map:
		return arrow.MapOf(members[0].Type, members[1].Type)
	}
	return arrow.StructOf(members...)
}

// Primitive gives the type in Arrow, or nil if it has members or Weir lacks it.
func (t *Type) Primitive() arrow.DataType {
	if strings.HasPrefix(t.Kind, "char(") || strings.HasPrefix(t.Kind, "varchar(") {
		return arrow.BinaryTypes.String
	}
	var d arrow.Decimal128Type
	_, err := fmt.Sscanf(t.Kind, "decimal(%d,%d)", &d.Precision, &d.Scale)
	if err == nil && d.Precision >= 1 && d.Precision <= decimal128.MaxPrecision && d.Scale >= 0 && d.Scale <= d.Precision {
		return &d
	}
	return primitives[t.Kind]
}

// Arrow gives the field as files have it under a mapping, and so with its logical
// names under [Unmapped]. All of it is nullable, and void is a STRING.
func (f Field) Arrow(m Mapping) (arrow.Field, error) {
	t, err := f.arrowType(m)
	return f.stored(m, t), err
}

// stored gives the field the name and the id that it has in files.
func (f Field) stored(m Mapping, t arrow.DataType) arrow.Field {
	stored := arrow.Field{Name: f.PhysicalName(m), Type: t, Nullable: true}
	if id, ok := f.id(); ok && m != Unmapped {
		stored.Metadata = fieldid.Metadata(id)
	}
	return stored
}

func (t *Type) arrowType(m Mapping) (_ arrow.DataType, err error) {
	switch t.Kind {
	case Void:
		return arrow.BinaryTypes.String, nil
	case Struct, Array, Map:
		members := make([]arrow.Field, len(t.Members))
		for i, member := range t.Members {
			if members[i], err = member.Arrow(m); err != nil {
				return nil, err
			}
		}
		return Nest(t.Kind, members), nil
	}
	if primitive := t.Primitive(); primitive != nil {
		return primitive, nil
	}
	return nil, fmt.Errorf("has the type %s, which Weir does not read", t.Kind)
}

// Find returns the place of a member, in any letter case, or -1.
func (t *Type) Find(name string) int {
	for i, m := range t.Members {
		if strings.EqualFold(m.Name, name) {
			return i
		}
	}
	return -1
}

// CanWiden reports whether the protocol lets a column change from one type to the
// other. It asks more digits for an integer than its values need.
func CanWiden(from, to arrow.DataType) bool {
	if d, ok := to.(*arrow.Decimal128Type); ok && arrow.IsInteger(from.ID()) {
		whole := d.Precision - d.Scale
		return whole >= 20 || (whole >= 10 && from.ID() != arrow.INT64)
	}
	return widen.Allowed(from, to)
}
