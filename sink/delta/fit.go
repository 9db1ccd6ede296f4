package delta

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/lake/deltaschema"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/sink"
)

// A fitter holds the job's columns against the table's, to which it adds those
// that the policy allows. As in Spark, names match in any letter case, the job
// may lack a nullable column, and every new column is nullable.
type fitter struct {
	policy sink.SchemaChange

	// added, ignored and required list paths: those of new columns, of columns
	// left out, and of values that must not be null.
	added, ignored, required []string
	addsNTZ                  bool
}

// fit returns how values of the job's type become values of the table's.
func (f *fitter) fit(path string, table *deltaschema.Type, job arrow.DataType) (*shape, error) {
	if table.Kind != deltaschema.KindOf(job) {
		return nil, fmt.Errorf("column %s is %s in the table and %s in the job; give it the table's type, or write to another table",
			path, table.Kind, ddl.FormatType(job))
	}
	s := &shape{path: path}
	var fields []arrow.Field
	matched := map[int]bool{}
	for from, member := range deltaschema.ArrowMembers(job) {
		at, err := f.find(path, table, member)
		switch {
		case err != nil:
			return nil, err
		case at < 0:
			continue
		case matched[at]:
			return nil, fmt.Errorf("the job has column %s twice, since a table's names ignore letter case; rename one", deltaschema.Join(path, table, member.Name))
		}
		matched[at] = true
		target := table.Members[at]
		inner, err := f.fit(deltaschema.Join(path, table, target.Name), target.Type, member.Type)
		if err != nil {
			return nil, err
		}
		if inner.from, inner.required = from, !target.Nullable; inner.required {
			f.required = append(f.required, inner.path)
		}
		s.members = append(s.members, inner)
		fields = append(fields, arrow.Field{Name: target.Name, Type: inner.target, Nullable: member.Nullable})
	}
	for at, member := range table.Members {
		if _, hasDefault := member.Metadata["CURRENT_DEFAULT"]; !matched[at] && (hasDefault || !member.Nullable) {
			return nil, fmt.Errorf("the job lacks the table's column %s, which is NOT NULL or has a default (allowColumnDefaults); "+
				"add it to the job", deltaschema.Join(path, table, member.Name))
		}
	}
	switch s.target = job; table.Kind {
	case deltaschema.Struct:
		s.target = arrow.StructOf(fields...)
	case deltaschema.Array:
		s.target = arrow.ListOf(fields[0].Type)
	case deltaschema.Map:
		s.target = arrow.MapOf(fields[0].Type, fields[1].Type)
	}
	return s, nil
}

// find returns the place of the job's member among the table's, or -1 to leave it out.
func (f *fitter) find(path string, table *deltaschema.Type, member arrow.Field) (int, error) {
	if at := slices.IndexFunc(table.Members, func(m deltaschema.Field) bool { return strings.EqualFold(m.Name, member.Name) }); at >= 0 {
		return at, nil
	}
	path = deltaschema.Join(path, table, member.Name)
	switch {
	case f.policy == sink.IgnoreSchemaChange:
		f.ignored = append(f.ignored, path)
		return -1, nil
	case f.policy != sink.AddColumns:
		return 0, fmt.Errorf("the table has no column %s; set onSchemaChange to addColumns to add it, or to ignore to leave it out", path)
	case strings.ContainsAny(member.Name, " ,;{}()\n\t="):
		return 0, fmt.Errorf("column %q: without columnMapping, a table's names cannot hold a space or any of ,;{}()=; rename it", path)
	}
	f.added = append(f.added, path)
	table.Members = append(table.Members, f.newField(member))
	return len(table.Members) - 1, nil
}

// newField leaves structs empty, for fit to fill.
func (f *fitter) newField(member arrow.Field) deltaschema.Field {
	t := &deltaschema.Type{Kind: deltaschema.KindOf(member.Type)}
	f.addsNTZ = f.addsNTZ || t.Kind == deltaschema.TimestampNTZ
	if t.Kind != deltaschema.Struct {
		for _, inner := range deltaschema.ArrowMembers(member.Type) {
			t.Members = append(t.Members, f.newField(inner))
		}
	}
	return deltaschema.Field{Type: t, Name: member.Name, Nullable: true}
}
