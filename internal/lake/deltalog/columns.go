package deltalog

import (
	"reflect"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
)

// actionType has a field for each column that a checkpoint may have.
var actionType = arrowType(reflect.TypeFor[Action]()).(*arrow.StructType)

func columnName(f reflect.StructField) string {
	name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	return name
}

// fieldNamed finds the field of a Go struct that one of its columns stands for.
func fieldNamed(t reflect.Type, name string) int {
	return slices.IndexFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return columnName(f) == name })
}

func arrowType(t reflect.Type) arrow.DataType {
	switch t.Kind() {
	case reflect.Pointer:
		return arrowType(t.Elem())
	case reflect.Slice:
		return arrow.ListOf(arrowType(t.Elem()))
	case reflect.Map:
		return arrow.MapOf(arrowType(t.Key()), arrowType(t.Elem()))
	case reflect.Struct:
		var fields []arrow.Field
		for f := range t.Fields() {
			if name := columnName(f); name != "commitInfo" && name != "cdc" {
				fields = append(fields, nullable(name, arrowType(f.Type)))
			}
		}
		return arrow.StructOf(fields...)
	case reflect.Bool:
		return arrow.FixedWidthTypes.Boolean
	case reflect.Int32:
		return arrow.PrimitiveTypes.Int32
	case reflect.Int64:
		return arrow.PrimitiveTypes.Int64
	default:
		return arrow.BinaryTypes.String
	}
}

func nullable(name string, t arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: t, Nullable: true}
}

func without(fields []arrow.Field, names ...string) []arrow.Field {
	return slices.DeleteFunc(fields, func(f arrow.Field) bool { return slices.Contains(names, f.Name) })
}

// changeAdd changes the fields of the column add, if it is among the columns.
func changeAdd(columns []arrow.Field, change func([]arrow.Field) []arrow.Field) []arrow.Field {
	for i, c := range columns {
		if c.Name == "add" {
			columns[i].Type = arrow.StructOf(change(c.Type.(*arrow.StructType).Fields())...)
		}
	}
	return columns
}

// wantsV2 reports whether the table's checkpoints follow the V2 spec. Weir's keep
// the classic name and hold their files themselves, as that spec allows.
func (h *Head) wantsV2() bool {
	return h.Protocol.Supports("v2Checkpoint") && strings.EqualFold(h.Metadata.Configuration.Get("delta.checkpointPolicy"), "v2")
}

// checkpointSchema gives the columns that the table's properties ask for.
func (h *Head) checkpointSchema() (*arrow.Schema, error) {
	columns := actionType.Fields()
	if !h.wantsV2() {
		columns = without(columns, "checkpointMetadata", "sidecar")
	}
	asStruct := h.Metadata.Enabled("delta.checkpoint.writeStatsAsStruct")
	asJSON := h.Metadata == nil || !strings.EqualFold(h.Metadata.Configuration.Get("delta.checkpoint.writeStatsAsJson"), "false")
	// Deletion vectors and row ids need each file's number of rows, in one form or the other.
	needed := h.Protocol.Supports("deletionVectors") || h.Protocol.Supports("rowTracking")
	if !asJSON && (asStruct || !needed) {
		columns = changeAdd(columns, func(fields []arrow.Field) []arrow.Field { return without(fields, "stats") })
	}
	if asStruct {
		parsed, err := h.parsedColumns()
		if err != nil {
			return nil, err
		}
		columns = changeAdd(columns, func(fields []arrow.Field) []arrow.Field { return append(fields, parsed...) })
	}
	return arrow.NewSchema(columns, nil), nil
}
