package sql

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/conn/sqldb"
	"github.com/weir/weir/sink"
)

// A field is one value of each row, and the name of the column that it is for.
type field struct {
	name, column string
	// path holds the field's index in the schema, and then in each struct.
	path []int
	typ  arrow.DataType
	// key and sequence say what an upsert uses it for.
	key, sequence bool
	// mayBeNull is set for a part of a group's key that the schema allows to be null.
	mayBeNull bool
}

var _ sink.FieldChecker = (*tableSink)(nil)

// CheckFields is the part of Check that needs no connection.
func (s *tableSink) CheckFields(schema *arrow.Schema) error {
	_, err := s.fields(schema)
	return err
}

// fields applies the mapping, the key and sequenceBy to a schema.
func (s *tableSink) fields(schema *arrow.Schema) ([]field, error) {
	var fields []field
	var errs []error
	if len(s.config.Mapping) == 0 {
		for i, f := range schema.Fields() {
			if !s.config.upsert().Omits(f.Name) {
				fields = append(fields, field{name: f.Name, column: f.Name, path: []int{i}, typ: f.Type})
			}
		}
	}
	if err := s.config.upsert().CheckDeleteField(schema); err != nil {
		errs = append(errs, err)
	}
	for _, m := range s.config.Mapping {
		f := field{name: m.Field, column: m.Column}
		if f.path, f.typ = descend(schema.Fields(), m.Field, equal); f.path == nil {
			f.path, f.typ = descend(schema.Fields(), m.Field, strings.EqualFold)
		}
		if f.path == nil {
			errs = append(errs, fmt.Errorf("mapping names the field %q, which the rows lack; they have %s",
				m.Field, sqldb.List(schema.Fields(), ", ", func(f arrow.Field) string { return f.Name })))
		}
		fields = append(fields, f)
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	for _, name := range s.config.Key {
		errs = append(errs, assign(fields, "key", name, func(f *field) { f.key = true }))
	}
	if name := s.config.SequenceBy; name != "" {
		errs = append(errs, assign(fields, "sequenceBy", name, func(f *field) { f.sequence = true }))
	}
	return fields, errors.Join(errs...)
}

// allowNullKeys is for the fields of an aggregate's rows, which have that schema.
func allowNullKeys(fields []field, schema *arrow.Schema) {
	for i, f := range fields {
		fields[i].mayBeNull = f.key && (len(f.path) > 1 || schema.Field(f.path[0]).Nullable)
	}
}

func equal(a, b string) bool { return a == b }

// descend finds a dotted name, in which a dot may also be part of a field's name.
func descend(fields []arrow.Field, name string, same func(a, b string) bool) ([]int, arrow.DataType) {
	if i := slices.IndexFunc(fields, func(f arrow.Field) bool { return same(f.Name, name) }); i >= 0 {
		return []int{i}, fields[i].Type
	}
	for i, f := range fields {
		inner, isStruct := f.Type.(*arrow.StructType)
		if n := len(f.Name); isStruct && n < len(name) && name[n] == '.' && same(f.Name, name[:n]) {
			if path, typ := descend(inner.Fields(), name[n+1:], same); path != nil {
				return append([]int{i}, path...), typ
			}
		}
	}
	return nil, nil
}

// assign gives a role to the field that has that column, or else that name.
func assign(fields []field, role, name string, mark func(*field)) error {
	i := find(fields, name, func(f field) string { return f.column })
	if i < 0 {
		i = find(fields, name, func(f field) string { return f.name })
	}
	switch {
	case i < 0 && strings.HasPrefix(name, "_source_"):
		return fmt.Errorf("%s names %q, which is not written; give the source sourceColumns: [%s], and keep that column",
			role, name, strings.TrimPrefix(name, "_source_"))
	case i < 0:
		return fmt.Errorf("%s names %q, which is not written; the columns are %s",
			role, name, sqldb.List(fields, ", ", func(f field) string { return f.column }))
	case arrow.IsNested(fields[i].typ.ID()):
		return fmt.Errorf("%s names %q, which is nested; map the field inside it to a column of its own", role, name)
	case fields[i].key:
		return fmt.Errorf("%s names %q, which is in the key already", role, name)
	}
	mark(&fields[i])
	return nil
}

// find returns the index of the item with that name, or else of the only one
// that has it in another letter case, or -1.
func find[T any](items []T, name string, nameOf func(T) string) int {
	if i := slices.IndexFunc(items, func(item T) bool { return nameOf(item) == name }); i >= 0 {
		return i
	}
	alike := func(item T) bool { return strings.EqualFold(nameOf(item), name) }
	if i := slices.IndexFunc(items, alike); i >= 0 && !slices.ContainsFunc(items[i+1:], alike) {
		return i
	}
	return -1
}
