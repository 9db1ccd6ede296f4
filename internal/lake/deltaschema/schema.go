// Package deltaschema holds a Delta table's schema: its JSON form, its types in
// Arrow, the names and ids of column mapping, and values that the log keeps as text.
package deltaschema

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Some kinds of types.
const (
	Struct       = "struct"
	Array        = "array"
	Map          = "map"
	TimestampNTZ = "timestamp_ntz"
	Void         = "void"
)

const maxDepth = 200

// A Type is a type in a table's schema, which may be one that Weir cannot write.
type Type struct {
	// Kind is struct, array, map, or the name of any other type.
	Kind string
	// Members are a struct's fields, an array's element, or a map's key and value.
	Members []Field
	// foreign is the JSON of a type that is an object of no known kind.
	foreign any
	// declared is the CHAR or VARCHAR type that a string stands for, if any.
	declared string
}

// A Field is a member of a type.
type Field struct {
	*Type
	Name     string
	Nullable bool
	Metadata map[string]any
}

// RecordChange notes in the field's history that its type was widened, or that of
// the element, key or value that within leads to.
func (f *Field) RecordChange(within []string, from, to string) {
	const key = "delta.typeChanges"
	change := map[string]any{"fromType": from, "toType": to}
	if len(within) > 0 {
		change["fieldPath"] = strings.Join(within, ".")
	}
	if f.Metadata == nil {
		f.Metadata = map[string]any{}
	}
	history, _ := f.Metadata[key].([]any)
	f.Metadata[key] = append(history, change)
}

// Join names a member of t, which is at path.
func Join(path string, t *Type, name string) string {
	if path == "" && t.Kind == Struct {
		return name
	}
	return path + "." + name
}

// Parse reads the schemaString of a table.
func Parse(text string) (*Type, error) {
	if text == "" {
		return nil, errors.New("it is empty")
	}
	var tree any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber() // so that metadata is written back unchanged
	if err := decoder.Decode(&tree); err != nil {
		return nil, err
	}
	t, err := parseType(tree, 0)
	if err == nil && t.Kind != Struct {
		return nil, errors.New("it is not a struct")
	}
	return t, err
}

func parseType(tree any, depth int) (t *Type, err error) {
	if name, ok := tree.(string); ok && !slices.Contains([]string{Struct, Array, Map}, name) {
		return &Type{Kind: strings.ReplaceAll(name, ", ", ",")}, nil
	}
	object, _ := tree.(map[string]any)
	kind, _ := object["type"].(string)
	if depth > maxDepth {
		return nil, fmt.Errorf("types nest more than %d deep", maxDepth)
	}
	t = &Type{Kind: kind}
	add := func(name string, tree, nullable any, metadata map[string]any) {
		if err == nil {
			f := Field{Name: name, Nullable: nullable != false, Metadata: metadata}
			f.Type, err = parseType(tree, depth+1)
			t.Members = append(t.Members, f)
		}
	}
	switch kind {
	case "":
		return nil, errors.New("a column has no type")
	case Array:
		add("element", object["elementType"], object["containsNull"], nil)
	case Map:
		add("key", object["keyType"], true, nil)
		add("value", object["valueType"], object["valueContainsNull"], nil)
	case Struct:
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

// Format gives a table's schemaString.
func Format(t *Type) (string, error) {
	text, err := json.Marshal(t.tree())
	return string(text), err
}

// tree gives the type's JSON form.
func (t *Type) tree() any {
	switch m := t.Members; {
	case t.foreign != nil:
		return t.foreign
	case t.Kind == Array:
		return map[string]any{"type": t.Kind, "elementType": m[0].tree(), "containsNull": m[0].Nullable}
	case t.Kind == Map:
		return map[string]any{"type": t.Kind, "keyType": m[0].tree(), "valueType": m[1].tree(), "valueContainsNull": m[1].Nullable}
	case t.Kind != Struct:
		return t.Kind
	}
	fields := []any{}
	for _, f := range t.Members {
		if f.Metadata == nil {
			f.Metadata = map[string]any{}
		}
		fields = append(fields, map[string]any{"name": f.Name, "type": f.tree(), "nullable": f.Nullable, "metadata": f.Metadata})
	}
	return map[string]any{"type": t.Kind, "fields": fields}
}
