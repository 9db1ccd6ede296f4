package transform

import (
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform/internal/keyed"
	"github.com/weir/weir/internal/spark/aggregate"
	"github.com/weir/weir/internal/spark/expr"
	"github.com/weir/weir/internal/spark/expr/syntax"
	"github.com/weir/weir/internal/spark/query"
	"github.com/weir/weir/sink"
)

// distinct is a dedup, unless the sinks need all its rows each time.
func (l *lowering) distinct(n *query.Distinct) *frame {
	if l.mode == sink.Complete && l.aggregates == 0 {
		return l.aggregate(&query.Aggregate{Pos: n.Pos, Input: n.Input, Keys: n.Columns})
	}
	f := l.lower(n.Input, n.Columns)
	l.narrowForState(f, n.Columns)
	l.at(n.Pos, func() { l.c.distinct(queryKey, f.streams) })
	return f
}

func (l *lowering) aggregate(n *query.Aggregate) *frame {
	wanted, results := slices.Clone(n.Keys), slices.Clone(n.Keys)
	if w := n.Window; w != nil {
		wanted, results = append(wanted, w.Time, w.Gap), slices.Insert(results, 0, w.Result)
	}
	for _, call := range n.Calls {
		wanted, results = append(append(wanted, call.Args...), call.Filter), append(results, call.Result)
	}
	if len(results) == 0 {
		l.must(l.plan.ErrorAt(n.Pos, "these groups have neither a key nor an aggregate; add one, such as count(*)"))
	}
	l.aggregates++
	f := l.lower(n.Input, distinctColumns(wanted))
	l.aggregates--
	l.narrowForState(f, wanted)
	// Groups of mere keys are final from their first row on, so they can be written once without ever ending.
	endless := func(s *stream) bool {
		return s.timeColumn() < 0 && !s.aggregated && (s.lineage == nil || !s.lineage.source.isChangeData())
	}
	if n.Window == nil && len(n.Calls) == 0 && (l.mode == sink.Append || l.aggregates > 0) && everyStream(f.streams, endless) {
		l.at(n.Pos, func() { l.c.distinct(queryKey, f.streams) })
		return f
	}
	var grouped *stream
	l.at(n.Pos, func() { grouped = l.c.aggregate(f.streams, l.aggregation(n, f)) })
	l.c.aggregates[len(l.c.aggregates)-1].place = func(mistakes []error) { l.place(n.Pos, mistakes) }
	return &frame{streams: []*stream{grouped}, columns: results}
}

func everyStream(streams []*stream, holds func(*stream) bool) bool {
	return !slices.ContainsFunc(streams, func(s *stream) bool { return !holds(s) })
}

func (l *lowering) aggregation(n *query.Aggregate, f *frame) aggregation {
	a := aggregation{key: queryKey, keys: f.places(n.Keys...), countsEvents: l.plan.Mentions(opColumn)}
	var names []string
	for _, key := range n.Keys {
		names = append(names, key.Name)
	}
	if w := n.Window; w != nil {
		names = slices.Insert(names, 0, w.Result.Name)
		a.window = &timeWindow{
			name: w.Result.Name, column: f.place(w.Time), size: w.Size, slide: w.Slide, start: w.Start, session: w.Session, gapColumn: f.place(w.Gap),
		}
	}
	a.title = "aggregate by " + strings.Join(names, ", ")
	if len(names) == 0 {
		a.title = "aggregate of all rows"
	}
	for _, call := range n.Calls {
		filter := aggregate.NoFilter
		if call.Filter != nil {
			filter = f.place(call.Filter)
		}
		a.calls = append(a.calls, aggregateCall{name: call.Result.Name, function: call.Func, args: f.places(call.Args...), filter: filter})
	}
	return a
}

func (l *lowering) sort(n *query.Sort, needed []*query.Column) *frame {
	wanted := slices.Clone(needed)
	for _, k := range n.Keys {
		wanted = append(wanted, k.Column)
	}
	f := l.lower(n.Input, distinctColumns(wanted))
	l.narrow(f, wanted)
	var s *stream
	l.at(n.Pos, func() { s = l.c.merge(queryKey, f.streams) })
	if !s.aggregated {
		l.must(l.plan.ErrorAt(n.Pos, needsAllRows+"; remove the clause, and sort when you read the sink"))
	}
	operator := &keyed.Sort{Limit: n.Limit, Offset: n.Offset}
	var keys []int
	for _, k := range n.Keys {
		keys = append(keys, f.place(k.Column))
		operator.Orders = append(operator.Orders, keyed.Order{Descending: k.Descending, NullsFirst: k.NullsFirst})
	}
	spec := &keyed.Spec{ID: "ORDER BY", Sink: l.c.sink, Operator: operator, Timeless: true}
	l.at(n.Pos, func() { l.c.enterAt(s, queryKey, spec, keys, noTime) })
	l.c.enlist(spec)
	l.c.leave(s, spec, 0)
	l.c.sorts = append(l.c.sorts, sortStep{site{l.c.sink, l.c.step}, l.plan.Query, n.Pos, s.tail})
	f.streams = []*stream{s}
	return f
}

const needsAllRows = "ORDER BY and LIMIT need all the rows at once, which only an aggregate gives, to a sink with outputMode: complete"

// A sortStep is a compiled ORDER BY or LIMIT, whose rows start in a chain.
type sortStep struct {
	site
	query *query.Query
	pos   int
	rows  *chain
}

// check refuses a sort that would see only some of the groups, once all routes are compiled.
func (s sortStep) check(k *checker, outputs []flow.Output) {
	k.sink, k.step = s.sink, s.step
	switch t := takersOf(s.rows); {
	case len(t.steps) > 0:
		k.report(queryKey, noItem, s.query.ErrorAt(s.pos, needsAllRows+"; move the clause after the last aggregate, DISTINCT or join of streams"))
	case slices.ContainsFunc(t.sinks, func(at int) bool { return outputs[at].Mode != sink.Complete }):
		k.report(queryKey, noItem, s.query.ErrorAt(s.pos, needsAllRows+"; set that, or sort when you read the sink"))
	}
}

func (l *lowering) join(n *query.Join, needed []*query.Column) *frame {
	wanted := distinctColumns(needed, l.plan.Reads(n.Conditions...))
	for _, k := range n.Keys {
		wanted = append(wanted, k.Left, k.Right)
	}
	isRight := slices.Clone(n.RightColumns)
	for _, k := range n.Keys {
		isRight = append(isRight, k.Right)
	}
	for _, r := range n.Ranges {
		wanted = append(wanted, r.Times[:]...)
	}
	rightColumns, leftColumns := split(distinctColumns(wanted), isRight)
	left, right := l.lower(n.Left, leftColumns), l.lower(n.Right, rightColumns)
	if n.Static {
		l.narrow(left, leftColumns)
		l.narrow(right, rightColumns)
		return l.lookup(n, left, right)
	}
	l.narrowForState(left, leftColumns)
	l.narrowForState(right, rightColumns)
	return l.rangeJoin(n, left, right)
}

var lookupKinds = map[syntax.JoinType]lookupKind{syntax.Inner: innerLookup, syntax.Left: leftLookup, syntax.Semi: semiLookup, syntax.Anti: antiLookup}

func (l *lowering) lookup(n *query.Join, left, right *frame) *frame {
	j, table := lookupJoin{key: queryKey, kind: lookupKinds[n.Type]}, right.streams[0]
	for _, k := range n.Keys {
		j.keys = append(j.keys, lookupKey{left: left.place(k.Left), right: right.place(k.Right), nullSafe: k.NullSafe})
	}
	both := slices.Concat(left.columns, right.columns)
	l.at(n.Pos, func() { l.c.unite(queryKey, left.streams) })
	if n.Conditions != nil {
		fields := slices.Concat(left.streams[0].schema.Fields(), nullable(table.schema.Fields()))
		j.condition = l.condition(arrow.NewSchema(fields, nil), both, query.And(n.Conditions))
	}
	l.at(n.Pos, func() { l.c.lookup(left.streams, table, j) })
	if j.kind == innerLookup || j.kind == leftLookup {
		left.columns = both
	}
	return left
}

func (l *lowering) rangeJoin(n *query.Join, left, right *frame) *frame {
	both := slices.Concat(left.columns, right.columns)
	j := rangeJoin{key: queryKey, outer: n.Type == syntax.Left, times: [2]int{noTime, noTime}, names: uniqueNames(both, byMeaning)}
	var text recipe
	text.addWithParams(l.plan.String(), l.c.params)
	j.query = string(text)
	for _, k := range n.Keys {
		j.keys[0], j.keys[1] = append(j.keys[0], left.place(k.Left)), append(j.keys[1], right.place(k.Right))
	}
	conditions := n.Conditions
	if r := bestRange(n.Ranges, [2]*frame{left, right}); r != nil {
		j.times, j.lower, j.upper = [2]int{left.place(r.Times[0]), right.place(r.Times[1])}, r.Lower, r.Upper
		conditions = slices.DeleteFunc(slices.Clone(conditions), func(c *syntax.Node) bool { return slices.Contains(r.Covers, c) })
	}
	if len(conditions) > 0 {
		j.condition = func(schema *arrow.Schema) *expr.Program { return l.condition(schema, both, query.And(conditions)) }
	}
	var joined *stream
	l.at(n.Pos, func() { joined = l.c.rangeJoin(left.streams, right.streams, j) })
	return &frame{streams: []*stream{joined}, columns: both}
}

// bestRange gives the range by which a join can forget the rows of the most sides, or nil if it has none.
func bestRange(ranges []*query.Range, sides [2]*frame) (best *query.Range) {
	bestScore := -1
	for _, r := range ranges {
		score := 0
		for i, isBounded := range [2]bool{r.Lower > -unbounded, r.Upper < unbounded} {
			if f := sides[i]; isBounded && f.streams[0].timeAt(f.place(r.Times[i])) != nil {
				score += 2 + i // an outer join needs the right's
			}
		}
		if score > bestScore {
			best, bestScore = r, score
		}
	}
	return best
}
