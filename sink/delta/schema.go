package delta

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
)

const (
	structKind, arrayKind, mapKind, ntzKind = "struct", "array", "map", "timestamp_ntz"
	maxDepth                                = 200
)

// A dataType is a type in a table's schema, which may be one that Weir cannot write.
type dataType struct {
	// kind is struct, array, map, or the name of any other type.
	kind string
	// members are a struct's fields, an array's element, or a map's key and value.
	members []field
	// foreign is the JSON of a type that is an object of no known kind.
	foreign any
}

type field struct {
	*dataType
	name     string
	nullable bool
	metadata map[string]any
}

// join names a member of t, which is at path.
func join(path string, t *dataType, name string) string {
	if path == "" && t.kind == structKind {
		return name
	}
	return path + "." + name
}

func parseSchema(text string) (*dataType, error) {
	var tree any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber() // so that metadata is written back unchanged
	if err := decoder.Decode(&tree); err != nil {
		return nil, err
	}
	t, err := parseType(tree, 0)
	if err == nil && t.kind != structKind {
		return nil, errors.New("it is not a struct")
	}
	return t, err
}

func parseType(tree any, depth int) (t *dataType, err error) {
	if name, ok := tree.(string); ok && !slices.Contains([]string{structKind, arrayKind, mapKind}, name) {
		return &dataType{kind: strings.ReplaceAll(name, ", ", ",")}, nil
	}
	object, _ := tree.(map[string]any)
	kind, _ := object["type"].(string)
	if depth > maxDepth {
		return nil, fmt.Errorf("types nest more than %d deep", maxDepth)
	}
	t = &dataType{kind: kind}
	add := func(name string, tree, nullable any, metadata map[string]any) {
		if err == nil {
			f := field{name: name, nullable: nullable != false, metadata: metadata}
			f.dataType, err = parseType(tree, depth+1)
			t.members = append(t.members, f)
		}
	}
	switch kind {
	case "":
		return nil, errors.New("a column has no type")
	case arrayKind:
		add("element", object["elementType"], object["containsNull"], nil)
	case mapKind:
		add("key", object["keyType"], true, nil)
		add("value", object["valueType"], object["valueContainsNull"], nil)
	case structKind:
		fields, _ := object["fields"].([]any)
		for _, f := range fields {
			f, _ := f.(map[string]any)
			name, _ := f["name"].(string)
			metadata, _ := f["metadata"].(map[string]any)
			add(name, f["type"], f["nullable"], metadata)
		}
	default:
		t.foreign = tree
	}
	return t, err
}

// tree gives the type's JSON form.
func (t *dataType) tree() any {
	switch m := t.members; {
	case t.foreign != nil:
		return t.foreign
	case t.kind == arrayKind:
		return map[string]any{"type": t.kind, "elementType": m[0].tree(), "containsNull": m[0].nullable}
	case t.kind == mapKind:
		return map[string]any{"type": t.kind, "keyType": m[0].tree(), "valueType": m[1].tree(), "valueContainsNull": m[1].nullable}
	case t.kind != structKind:
		return t.kind
	}
	fields := []any{}
	for _, f := range t.members {
		if f.metadata == nil {
			f.metadata = map[string]any{}
		}
		fields = append(fields, map[string]any{"name": f.name, "type": f.tree(), "nullable": f.nullable, "metadata": f.metadata})
	}
	return map[string]any{"type": t.kind, "fields": fields}
}

var kinds = map[arrow.Type]string{
	arrow.BOOL: "boolean", arrow.INT8: "byte", arrow.INT16: "short", arrow.INT32: "integer", arrow.INT64: "long",
	arrow.FLOAT32: "float", arrow.FLOAT64: "double", arrow.STRING: "string", arrow.BINARY: "binary", arrow.DATE32: "date",
	arrow.TIMESTAMP: "timestamp", arrow.STRUCT: structKind, arrow.LIST: arrayKind, arrow.MAP: mapKind,
}

// kindOf takes a type that a Parquet file can hold.
func kindOf(t arrow.DataType) string {
	if d, ok := t.(*arrow.Decimal128Type); ok {
		return fmt.Sprintf("decimal(%d,%d)", d.Precision, d.Scale)
	}
	if ts, ok := t.(*arrow.TimestampType); ok && ts.TimeZone == "" {
		return ntzKind
	}
	return kinds[t.ID()]
}

// arrowMembers matches [dataType.members].
func arrowMembers(t arrow.DataType) []arrow.Field {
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
