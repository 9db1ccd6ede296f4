package transform

import (
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/spark/expr"
	"github.com/weir/weir/internal/spark/expr/syntax"
)

// A lineage follows a stream that may be changes while its steps are compiled.
// It knows where each column comes from, and puts in place of each op one that
// heeds the rows' marks.
type lineage struct {
	source *Source
	// first has the origins of the source's columns, and columns those of the stream's.
	first, columns []*origin
	// keyFields names the members of the records' key, if it is a STRUCT.
	keyFields []string
	// conditions are those of the filters since the last passage.
	conditions []*condition
	passages   []passage
	reach      *reach
	// grouped says that the rows are an aggregate's. The first groupKeys of first tell them apart.
	grouped   bool
	groupKeys int
}

// A reach counts the sinks that the rows of some steps get to without a passage
// between. It is complete once all routes are compiled.
type reach struct {
	// upserts counts those that follow the changes.
	upserts, others int
	// shared is the reach of the job's steps, if this is that of a route's first.
	shared *reach
}

func (r *reach) add(upsert bool) {
	for ; r != nil; r = r.shared {
		if upsert {
			r.upserts++
		} else {
			r.others++
		}
	}
}

// A site is where a step is, for a mistake that shows only at a sink.
type site struct{ sink, step int }

// A blame is set for a part of a query, and puts a mistake down to its place there.
type blame struct{ inQuery func(error) error }

// A passage is an explode, a merge or a step with state: one that no marked row gets through.
type passage struct {
	site
	kind string
	blame
	// conditions are those that come before it, and key is that of a dedup.
	conditions []*condition
	key        *origin
	// lostOp says that _op is no longer among the columns.
	lostOp bool
}

// A condition is a filter, or one of the parts that AND joins in it.
type condition struct {
	site
	blame
	*origin
	program *expr.Program
}

// followChanges gives the inputs' streams a lineage, if any of them may be changes.
func (t transforms) followChanges(streams []*stream) {
	deletes := func(r Route) bool { return r.Upsert != nil && r.Upsert.DeleteField != "" }
	if !slices.ContainsFunc(t.Sources, Source.isChangeData) && !slices.ContainsFunc(t.Routes, deletes) {
		return
	}
	sources := make([]Source, len(streams))
	copy(sources, t.Sources)
	for i, s := range streams {
		follow(s, &sources[i])
	}
}

// follow starts the lineage of a stream's present columns.
func follow(s *stream, source *Source) {
	l := &lineage{source: source, reach: &reach{}}
	for _, f := range s.schema.Fields() {
		l.first = append(l.first, newOrigin(f.Name, source.roleOf(f.Name)))
		if key, isStruct := f.Type.(*arrow.StructType); isStruct && f.Name == keyColumn {
			for _, member := range key.Fields() {
				l.keyFields = append(l.keyFields, member.Name)
			}
		}
	}
	l.columns, s.lineage = l.first, l
	l.observe(s)
}

// observe gives the rows their marks from here on.
func (l *lineage) observe(s *stream) {
	o := observer{op: l.opAt(), unchanged: l.source.Unchanged, columns: l.columns}
	for i, f := range s.schema.Fields() {
		if id := f.Type.ID(); o.unchanged != "" && l.columns[i].role == value && (id == arrow.STRING || id == arrow.BINARY) {
			o.texts = append(o.texts, i)
		}
	}
	s.tail.ops = append(s.tail.ops, o)
}

// opAt gives the place of the source's _op among the columns, or -1.
func (l *lineage) opAt() int {
	return slices.IndexFunc(l.columns, func(o *origin) bool { return o.role == operation })
}

// branch returns the lineage for a route's own steps. l may be nil.
func (l *lineage) branch(route *chain) *lineage {
	if l == nil {
		return nil
	}
	own := l.clone()
	own.reach = &reach{shared: l.reach}
	route.ops = append(route.ops, unmark{own.reach})
	return own
}

// clone returns a lineage that goes on apart from l, which may be nil.
func (l *lineage) clone() *lineage {
	if l == nil {
		return nil
	}
	own := *l
	own.conditions, own.passages = slices.Clone(l.conditions), slices.Clone(l.passages)
	return &own
}

// adapt notes what an op does to the columns, and returns what runs in its place.
func (l *lineage) adapt(o op, from, to *arrow.Schema) op {
	switch o := o.(type) {
	case fit:
		before := l.columns
		l.columns = nil
		for _, f := range to.Fields() {
			if at := from.FieldIndices(f.Name); len(at) > 0 {
				l.columns = append(l.columns, before[at[0]])
			} else {
				l.columns = append(l.columns, newOrigin(f.Name, computed))
			}
		}
	case project:
		var results []*origin
		for i := 0; o.program != nil && i < o.program.Schema().NumFields(); i++ {
			results = append(results, resultOf(o.program, i, l.columns))
		}
		l.pick(o.picks, results)
		if o.program != nil {
			return markingProject{project: o, results: results, marking: l.marking()}
		}
	}
	return o
}

func (l *lineage) pick(picks []int, results []*origin) {
	before := l.columns
	l.columns = make([]*origin, len(picks))
	for i, pick := range picks {
		if pick >= 0 {
			l.columns[i] = before[pick]
		} else {
			l.columns[i] = results[^pick]
		}
	}
}

func (l *lineage) marking() marking { return marking{reach: l.reach, knowsDeletes: l.source.Deletes} }

// filterChanges adds a filter that has compiled as a whole. Its parts are judged
// apart, since one may be about the record and the next about the row.
func (b *binder) filterChanges(text string, s *stream) {
	for _, part := range conjuncts(text) {
		program := b.compile(s, []expr.Item{conditionItem(part)}, at("filter"))
		if program == nil {
			return
		}
		b.addCondition(program, s)
	}
}

// addCondition adds one part of a filter to a stream that has a lineage.
func (b *binder) addCondition(program *expr.Program, s *stream) {
	l := s.lineage
	own := &condition{site: site{b.sink, b.step}, origin: resultOf(program, 0, l.columns), program: program}
	l.conditions = append(l.conditions, own)
	s.tail.ops = append(s.tail.ops, markingFilter{own, l.marking()})
}

// conjuncts cuts a condition at each AND that is outside any bracket, unless the
// whole is in one.
func conjuncts(text string) []string {
	tree, err := syntax.Parse(text)
	if err != nil || tree.Kind != syntax.Call || tree.Text != "AND" {
		return []string{text}
	}
	left, right := text[:tree.Pos], text[min(len(text), tree.Pos+len("AND")):]
	if parses(left) && parses(right) {
		return append(conjuncts(left), conjuncts(right)...)
	}
	if inner := strings.TrimSpace(text); inner[0] == '(' && parses(inner[1:len(inner)-1]) {
		return conjuncts(inner[1 : len(inner)-1])
	}
	return []string{text}
}

func parses(text string) bool {
	_, err := syntax.Parse(text)
	return err == nil
}

// prepare brings _op back if a step is the one that says which rows delete. u may be nil.
func (u *Upsert) prepare(step *Step, streams []*stream) {
	if u == nil || !slices.ContainsFunc(step.Derive, func(c Column) bool { return c.Name == u.DeleteField }) {
		return
	}
	for _, s := range streams {
		if l := s.lineage; l != nil && l.source.Deletes && fieldNamed(s.schema.Fields(), opColumn) < 0 {
			s.schema = arrow.NewSchema(append(s.schema.Fields(), arrow.Field{Name: opColumn, Type: arrow.BinaryTypes.String, Nullable: true}), nil)
			s.tail.ops = append(s.tail.ops, restorer{s.schema})
			l.columns = append(slices.Clone(l.columns), newOrigin(opColumn, operation))
		}
	}
}
