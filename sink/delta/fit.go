package delta

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/lake/deltaschema"
	"github.com/weir/weir/internal/rows/widen"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/sink"
)

// A fitter holds the job's columns against the table's, which it adds to and
// widens as the policy allows. As in Spark, names match in any letter case, the
// job may lack a nullable column, and every new column is nullable.
type fitter struct {
	policy sink.SchemaChange
	// canWiden says that the table has type widening enabled.
	canWiden bool
	// mapping is the table's. With one, a new column gets the id after lastID.
	mapping deltaschema.Mapping
	tableID string
	lastID  int32

	// added, widened and ignored list paths: those of new columns, of columns
	// that get the job's type, and of columns left out.
	added, widened, ignored []string
	addsNTZ                 bool
}

// A place is where a value lies in the table's schema.
type place struct {
	path string
	// owner is the nearest field of a struct, and within leads from it through arrays and maps.
	owner  *deltaschema.Field
	within []string
}

func (p place) member(parent *deltaschema.Type, at int) place {
	f := &parent.Members[at]
	path := deltaschema.Join(p.path, parent, f.Name)
	if parent.Kind == deltaschema.Struct {
		return place{path: path, owner: f}
	}
	return place{path, p.owner, append(slices.Clip(p.within), f.Name)}
}

// fit returns how values of the job's type become values of the table's, under its logical names.
func (f *fitter) fit(p place, table *deltaschema.Type, job arrow.DataType) (*shape, error) {
	if table.Kind == deltaschema.Void && f.policy == sink.AddColumns {
		*table = *f.newType(job)
		f.added = append(f.added, p.path)
	}
	if table.Kind != deltaschema.KindOf(job) {
		return f.convert(p, table, job)
	}
	s := &shape{target: job}
	var fields []arrow.Field
	matched := map[int]bool{}
	for from, member := range deltaschema.ArrowMembers(job) {
		at, err := f.find(p.path, table, member)
		switch {
		case err != nil:
			return nil, err
		case at < 0:
			continue
		case matched[at]:
			return nil, fmt.Errorf("the job has column %s twice, since a table's names ignore letter case; rename one",
				deltaschema.Join(p.path, table, member.Name))
		}
		matched[at] = true
		inner, err := f.fit(p.member(table, at), table.Members[at].Type, member.Type)
		if err != nil {
			return nil, err
		}
		inner.from = from
		s.members = append(s.members, inner)
		fields = append(fields, arrow.Field{Name: table.Members[at].Name, Type: inner.target, Nullable: member.Nullable})
	}
	if arrow.IsNested(job.ID()) {
		s.target = deltaschema.Nest(table.Kind, fields)
	}
	return s, nil
}

// convert takes two types that differ.
func (f *fitter) convert(p place, table *deltaschema.Type, job arrow.DataType) (*shape, error) {
	remedy := "give it the table's type, or write to another table"
	switch stored := table.Primitive(); {
	case stored == nil:
	case arrow.TypeEqual(stored, job):
		return &shape{target: job}, nil
	case widen.Allowed(job, stored):
		return &shape{target: stored, widens: true}, nil
	case !deltaschema.CanWiden(stored, job):
	case !f.canWiden:
		remedy = "give it the table's type, or have it widened: set the table's delta.enableTypeWidening to true, and onSchemaChange to addColumns"
	case f.policy != sink.AddColumns:
		remedy = "give it the table's type, or set onSchemaChange to addColumns to widen it"
	default:
		p.owner.RecordChange(p.within, table.Kind, deltaschema.KindOf(job))
		table.Kind = deltaschema.KindOf(job)
		f.widened, f.addsNTZ = append(f.widened, p.path), f.addsNTZ || table.Kind == deltaschema.TimestampNTZ
		return &shape{target: job}, nil
	}
	return nil, fmt.Errorf("column %s is %s in the table and %s in the job; %s", p.path, table.Kind, ddl.FormatType(job), remedy)
}

// find returns the place of the job's member among the table's, or -1 to leave it out.
func (f *fitter) find(path string, table *deltaschema.Type, member arrow.Field) (int, error) {
	if at := table.Find(member.Name); at >= 0 {
		return at, nil
	}
	path = deltaschema.Join(path, table, member.Name)
	switch {
	case f.policy == sink.IgnoreSchemaChange:
		f.ignored = append(f.ignored, path)
		return -1, nil
	case f.policy != sink.AddColumns:
		return 0, fmt.Errorf("the table has no column %s; set onSchemaChange to addColumns to add it, or to ignore to leave it out", path)
	case f.mapping == deltaschema.Unmapped && strings.ContainsAny(member.Name, " ,;{}()\n\t="):
		return 0, fmt.Errorf("column %q: without columnMapping, a table's names cannot hold a space or any of ,;{}()=; rename it", path)
	}
	added := deltaschema.Field{Type: f.newType(member.Type), Name: member.Name, Nullable: true}
	if f.mapping != deltaschema.Unmapped {
		f.lastID++
		added.Map(f.tableID, f.lastID)
	}
	f.added, table.Members = append(f.added, path), append(table.Members, added)
	return len(table.Members) - 1, nil
}

// newType leaves structs empty, for fit to fill.
func (f *fitter) newType(job arrow.DataType) *deltaschema.Type {
	t := &deltaschema.Type{Kind: deltaschema.KindOf(job)}
	f.addsNTZ = f.addsNTZ || t.Kind == deltaschema.TimestampNTZ
	if t.Kind != deltaschema.Struct {
		for _, inner := range deltaschema.ArrowMembers(job) {
			t.Members = append(t.Members, deltaschema.Field{Type: f.newType(inner.Type), Name: inner.Name, Nullable: true})
		}
	}
	return t
}
