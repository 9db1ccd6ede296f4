package deltaschema

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/google/uuid"
)

// A Mapping is a mode of column mapping.
type Mapping string

// With a mapping, files have physical names and ids, and readers go by one of them.
const (
	Unmapped Mapping = ""
	ByName   Mapping = "name"
	ByID     Mapping = "id"
)

const idKey, physicalNameKey = "delta.columnMapping.id", "delta.columnMapping.physicalName"

// PhysicalName is the field's name in files, statistics and partition values.
func (f Field) PhysicalName(m Mapping) string {
	if name, ok := f.Metadata[physicalNameKey].(string); ok && m != Unmapped {
		return name
	}
	return f.Name
}

func (f Field) id() (int32, bool) {
	text, _ := f.Metadata[idKey].(json.Number)
	id, err := strconv.ParseInt(string(text), 10, 32)
	return int32(id), err == nil
}

// Map gives a new field an id that the table has never used, and so a new physical
// name. Processes that stage parts of one batch arrive at the same one.
func (f *Field) Map(tableID string, id int32) {
	name := uuid.NewSHA1(uuid.Nil, fmt.Appendf(nil, "%s/%d/%s", tableID, id, f.Name))
	f.Metadata = map[string]any{idKey: json.Number(strconv.Itoa(int(id))), physicalNameKey: "col-" + name.String()}
}

// Physical gives some of the type's members, at any depth, the names and ids that they have in files.
func (t *Type) Physical(logical []arrow.Field, m Mapping) []arrow.Field {
	if m == Unmapped {
		return logical
	}
	physical := make([]arrow.Field, len(logical))
	for i, f := range logical {
		member := t.Members[t.Find(f.Name)]
		if arrow.IsNested(f.Type.ID()) {
			f.Type = Nest(member.Kind, member.Physical(ArrowMembers(f.Type), m))
		}
		physical[i] = member.stored(m, f.Type)
	}
	return physical
}

// Rename gives values a type that differs from their own only in names and ids.
func Rename(values arrow.Array, to arrow.DataType) arrow.Array {
	if values.DataType() == to || !arrow.IsNested(to.ID()) {
		return values
	}
	return array.MakeFromData(rename(values.Data(), to))
}

func rename(data arrow.ArrayData, to arrow.DataType) arrow.ArrayData {
	nested, ok := to.(arrow.NestedType)
	if !ok {
		return data
	}
	children := make([]arrow.ArrayData, nested.NumFields())
	for i, f := range nested.Fields() {
		children[i] = rename(data.Children()[i], f.Type)
	}
	return array.NewData(to, data.Len(), data.Buffers(), children, data.NullN(), data.Offset())
}

// HighestID looks at every field within the type. It fails if one lacks its id or
// its physical name, as none may in a table with a mapping.
func (t *Type) HighestID() (highest int32, _ error) {
	for _, f := range t.Members {
		id, hasID := f.id()
		if _, named := f.Metadata[physicalNameKey].(string); t.Kind == Struct && (!hasID || !named) {
			return 0, fmt.Errorf("it has column mapping, but column %s lacks its id or its physical name", f.Name)
		}
		inner, err := f.HighestID()
		if err != nil {
			return 0, err
		}
		highest = max(highest, id, inner)
	}
	return highest, nil
}
