package deltaschema

import (
	"encoding/json"
	"fmt"
	"strconv"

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

// Map gives a new field an id, and a physical name that no column has ever had.
func (f *Field) Map(id int32) {
	f.Metadata = map[string]any{idKey: json.Number(strconv.Itoa(int(id))), physicalNameKey: "col-" + uuid.NewString()}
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
