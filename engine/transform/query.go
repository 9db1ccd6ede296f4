package transform

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/rows/reshape"
	"github.com/weir/weir/internal/spark/expr"
	"github.com/weir/weir/internal/spark/query"
	"github.com/weir/weir/sink"
)

// queryKey is where a query's mistakes are reported.
const queryKey = "query"

// A lowering turns the plan of one query into steps. It stops at the first
// mistake, which it reports and then leaves by a panic that lowerQuery recovers.
type lowering struct {
	c    *compiler
	plan *query.Plan
	// sources has the streams that each of the query's tables stands for, and
	// reads says how many scans are still to take each stream.
	sources map[string][]*stream
	reads   map[*stream]int
	// mode is that of all the sinks of the query's rows, or empty if they differ.
	mode sink.OutputMode
	// aggregates counts those that the rows in hand are on their way to.
	aggregates int
}

// stopped is the panic of a lowering.
type stopped struct{}

// lowerQuery compiles a query for the streams that its step takes. It returns all
// the streams after it, with its result in place of those that it reads.
// later has the steps that follow in its list.
func lowerQuery(c *compiler, text string, later []Step, taken, streams []*stream) []*stream {
	defer func() {
		if r := recover(); r != nil && r != (stopped{}) {
			panic(r)
		}
	}()
	q, _ := query.Parse(text) // New has parsed it
	l := &lowering{c: c, sources: map[string][]*stream{}, reads: map[*stream]int{}}
	var err error
	l.plan, err = q.Resolve(l.tables(taken), c.options)
	l.must(err)
	var inputs []int
	for _, scan := range l.plan.Scans {
		for _, s := range l.sources[scan.Table.Name] {
			l.reads[s]++
			inputs = union(inputs, s.inputs)
		}
	}
	l.lookAhead(inputs, later)
	others := slices.DeleteFunc(slices.Clone(streams), func(s *stream) bool {
		// What a sink's own query leaves unread is not for that sink.
		return l.reads[s] > 0 || c.sink != flow.Shared && slices.Contains(taken, s)
	})
	result := l.lower(l.plan.Root, l.plan.Outputs)
	c.recipe.addWithParams(fmt.Sprint(l.plan.Names, query.Meanings(l.plan.Outputs...)), c.params)
	l.rename(result, l.plan.Outputs, l.plan.Names)
	// An upsert follows the groups of each aggregate apart.
	if !result.streams[0].aggregated {
		result.streams = l.mergeShared(result.streams)
	}
	return append(l.claim(result, 0).streams, others...)
}

// compact spells the steps' queries without their comments and spacing, so that a change of those is no edit.
func compact(steps []Step) []Step {
	steps = slices.Clone(steps)
	for i, s := range steps {
		if q, err := query.Parse(s.Query); err == nil {
			steps[i].Query = q.String()
		}
	}
	return steps
}

// tables lists what the query can name.
func (l *lowering) tables(taken []*stream) (tables []query.Table) {
	add := func(name string, streams []*stream) {
		if l.sources[name] != nil {
			return
		}
		// A column whose types differ among the sources is refused only if it is read.
		schema := streams[0].schema
		for _, s := range streams[1:] {
			for _, f := range s.schema.Fields() {
				schema = withField(schema, f)
			}
		}
		l.sources[name], tables = streams, append(tables, query.Table{Name: name, Schema: schema})
	}
	add(query.Input, taken)
	for i, in := range l.c.inputs {
		holders := slices.DeleteFunc(slices.Clone(taken), func(s *stream) bool { return !slices.Contains(s.inputs, i) })
		if len(holders) > 0 {
			add(in.ID, holders)
		}
	}
	for _, name := range l.c.tableNames() {
		tables = append(tables, query.Table{Name: name, Schema: l.c.lookups.tables[name].Table.Schema(), Static: true})
	}
	return tables
}

// lookAhead notes what becomes of the rows of some inputs after the query.
func (l *lowering) lookAhead(inputs []int, later []Step) {
	var modes []sink.OutputMode
	for i, r := range l.c.routes {
		named := func(input int) bool { return slices.Contains(r.From, l.c.inputs[input].ID) }
		if l.c.sink == flow.Shared && (len(r.From) == 0 || slices.ContainsFunc(inputs, named)) {
			modes, later = union(modes, []sink.OutputMode{r.mode()}), slices.Concat(later, r.Steps)
		} else if i == l.c.sink {
			modes = append(modes, r.mode())
		}
	}
	if len(modes) == 1 {
		l.mode = modes[0]
	}
	for _, s := range later {
		if q, err := query.Parse(s.Query); err == nil && q.Outline().Groups {
			l.aggregates++
			return
		}
	}
}

// mergeShared makes one stream of those that have rows of the same source, so
// that an upsert does not take each for all of that source's changes.
func (l *lowering) mergeShared(streams []*stream) []*stream {
	var all []int
	count := 0
	for _, s := range streams {
		all, count = union(all, s.inputs), count+len(s.inputs)
	}
	if count == len(all) {
		return streams
	}
	var merged *stream
	l.at(0, func() { merged = l.c.merge(queryKey, streams) })
	return []*stream{merged}
}

// must stops at a mistake that has its place in the query.
func (l *lowering) must(err error) {
	if err != nil {
		l.c.report(queryKey, noItem, query.Placed(err))
		panic(stopped{})
	}
}

// at runs a part of the compiler. It stops at any mistakes, which it puts down to a place in the query.
func (l *lowering) at(pos int, compile func()) {
	before := len(l.c.mistakes)
	compile()
	if len(l.c.mistakes) > before {
		l.place(pos, l.c.mistakes[before:])
		panic(stopped{})
	}
}

func (l *lowering) place(pos int, mistakes []error) {
	for _, err := range mistakes {
		if m, ok := errors.AsType[*flow.Mistake](err); ok {
			m.Key, m.Item, m.Err = queryKey, noItem, l.plan.ErrorAt(pos, m.Err.Error())
		}
	}
}

// compile stops at a mistake.
func (l *lowering) compile(schema *arrow.Schema, items ...expr.Item) *expr.Program {
	program, err := expr.Compile(schema, items, l.c.options)
	l.must(err)
	return program
}

// lower returns the rows of a node, with at least the columns that are needed.
func (l *lowering) lower(node query.Node, needed []*query.Column) *frame {
	defer l.c.recipe.addWithParams(l.plan.Describe(node), l.c.params)
	switch n := node.(type) {
	case *query.Scan:
		return l.scan(n, needed)
	case *query.Project:
		return l.project(n, needed)
	case *query.Filter:
		return l.filter(n, needed)
	case *query.Explode:
		return l.claim(l.explode(n, needed), n.Pos)
	case *query.Union:
		return l.union(n, needed)
	case *query.Watermark:
		return l.watermark(n, needed)
	case *query.Distinct:
		return l.claim(l.distinct(n), n.Pos)
	case *query.Aggregate:
		return l.claim(l.aggregate(n), n.Pos)
	case *query.Join:
		return l.claim(l.join(n, needed), n.Pos)
	}
	return l.sort(node.(*query.Sort), needed)
}

// claim gives a place to what the rows' lineages have just noted, should an upsert refuse it later.
func (l *lowering) claim(f *frame, pos int) *frame {
	here, b := site{l.c.sink, l.c.step}, blame{func(err error) error { return l.plan.ErrorAt(pos, err.Error()) }}
	for _, s := range f.streams {
		if s.lineage == nil {
			continue
		}
		for i, p := range s.lineage.passages {
			if p.site == here && p.inQuery == nil {
				s.lineage.passages[i].blame = b
			}
		}
		for _, c := range s.lineage.conditions {
			if c.site == here && c.inQuery == nil {
				c.blame = b
			}
		}
	}
	return f
}

func (l *lowering) scan(n *query.Scan, needed []*query.Column) *frame {
	if n.Table.Static {
		return &frame{streams: []*stream{l.c.tableStream(n.Table.Name)}, columns: n.Columns}
	}
	f := &frame{}
	for _, s := range l.sources[n.Table.Name] {
		if l.reads[s]--; l.reads[s] > 0 {
			s = s.fork()
		}
		f.streams = append(f.streams, s)
	}
	if len(f.streams) == 1 {
		f.columns = n.Columns
		return f
	}
	// Columns match by name, and are NULL where a source lacks them.
	if f.columns = distinctColumns(needed); len(f.columns) == 0 {
		l.narrow(f, nil)
		return f
	}
	var fields []arrow.Field
	for _, c := range f.columns {
		fields = append(fields, arrow.Field{Name: c.Name, Type: c.Type, Nullable: true})
	}
	schema := arrow.NewSchema(fields, nil)
	for _, s := range f.streams {
		own := slices.DeleteFunc(s.schema.Fields(), func(f arrow.Field) bool { return fieldNamed(fields, f.Name) < 0 })
		_, err := reshape.Union(schema, arrow.NewSchema(own, nil))
		l.at(n.Pos, func() {
			l.c.refuse(err != nil, queryKey, "source %s does not fit the sources before it: %w; give them the same type and spelling, "+
				"or select from each by its id", l.c.name(s), err)
		})
		s.add(fit{schema}, schema)
	}
	return f
}
