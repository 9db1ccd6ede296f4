package transform

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine/transform/internal/keyed"
	"github.com/weir/weir/internal/spark/aggregate"
)

// An aggregation is a GROUP BY whose keys and arguments are columns of its stream.
type aggregation struct {
	// key is the step's key in a job file, where mistakes are reported.
	key string
	// title names the step in messages, by its keys as the query names them.
	title string
	// window is nil without one. With no keys either, all rows are one group.
	window *timeWindow
	keys   []int
	calls  []aggregateCall
	// countsEvents says that the query reads _op itself, so that change data are
	// mere events to it.
	countsEvents bool
}

// A timeWindow is Spark's window, or else its session_window. The query has
// checked its durations, and how many windows a row can fall in.
type timeWindow struct {
	// name is that of the result's column.
	name string
	// column has the rows' times, or the windows of an earlier aggregate.
	column int
	// size is a session's gap, and zero if gapColumn has each row's, in microseconds.
	// slide is zero for a tumbling window.
	size, slide, start time.Duration
	session            bool
	gapColumn          int
}

// An aggregateCall is one aggregate function.
type aggregateCall struct {
	// name is that of the result's column.
	name     string
	function *aggregate.Func
	args     []int
	// filter is the BOOLEAN column of its FILTER, or [aggregate.NoFilter].
	filter int
}

// aggregate groups the rows of streams that have the same columns. The result has
// the window, if any, then the keys, then the calls. It is nil after a mistake.
// The step gets its output mode once all routes are compiled, from [settleModes].
func (c *compiler) aggregate(streams []*stream, a aggregation) *stream {
	before := len(c.mistakes)
	if !c.unite(a.key, streams) {
		return nil
	}
	c.narrowClocks(streams...)
	input, times := streams[0].schema, &stream{times: mergeTimes(streams)}
	op := &keyed.Aggregate{Keys: a.keys, Windows: a.windows(times)}
	for _, s := range streams {
		a.checkChanges(&c.checker, s, c.name(s))
	}
	if len(c.mistakes) > before {
		return nil
	}
	spec := &keyed.Spec{ID: "GROUP BY", Title: a.title, Operator: op, DropLate: true}
	result, windows := &stream{aggregated: true}, a.windowKeys(streams)
	var g *gate
	for _, s := range streams {
		g = c.enterAt(s, a.key, spec, a.keys, noTime)
		a.guard(s)
		result.inputs, result.leads = union(result.inputs, s.inputs), union(result.leads, s.leads)
	}
	if t := times.timeAt(op.Windows.Column); t != nil {
		spec.Follows = t.clocks
	}
	calls := a.orderCalls(op, input)
	op.Schema = a.schema(input)
	c.register(spec, a.describeKeys(op.Windows, input, c.keyTypes(g, a.key))+calls)
	if len(c.mistakes) > before {
		return nil
	}
	result.schema, result.tail = op.Schema, streams[0].tail
	c.leave(result, spec, 0)
	if len(spec.Follows) > 0 {
		a.passTime(result, spec, times.timeAt(op.Windows.Column))
	}
	followGroups(result, len(op.Schema.Fields())-len(a.calls))
	for at, slide := range windows {
		result.lineage.first[at].window, result.lineage.first[at].slide = true, slide
	}
	c.aggregates = append(c.aggregates, &aggregateStep{site: site{c.sink, c.step}, key: a.key, spec: spec, operator: op, rows: result.tail})
	return result
}

// windows gives the step's. Without a window, a key that carries event time ends the groups.
func (a aggregation) windows(times *stream) keyed.Windows {
	switch w := a.window; {
	case w != nil && w.session:
		return keyed.Windows{Kind: keyed.Session, Column: w.column, Size: w.size.Microseconds(), GapColumn: w.gapColumn}
	case w != nil:
		return keyed.Windows{
			Kind: keyed.Fixed, Column: w.column,
			Size: w.size.Microseconds(), Slide: cmp.Or(w.slide, w.size).Microseconds(), Start: w.start.Microseconds(),
		}
	}
	if at := slices.IndexFunc(a.keys, func(column int) bool { return times.timeAt(column) != nil }); at >= 0 {
		return keyed.Windows{Kind: keyed.TimeKey, Column: a.keys[at]}
	}
	return keyed.Windows{Column: noTime}
}

// windowKeys finds the result's columns that are windows, its own or earlier ones, and gives each [origin.slide].
func (a aggregation) windowKeys(streams []*stream) map[int]time.Duration {
	if w := a.window; w != nil && w.session {
		return map[int]time.Duration{0: 0}
	} else if w != nil {
		return map[int]time.Duration{0: cmp.Or(w.slide, w.size)}
	}
	slides := map[int]time.Duration{}
	// An earlier aggregate's sessions may share a bound, and so may the windows of a union.
	for at, column := range a.keys {
		if l := streams[0].lineage; len(streams) == 1 && l != nil && l.columns[column].slide > 0 {
			slides[at] = l.columns[column].slide
		}
	}
	return slides
}

// checkChanges refuses change data, unless the job knows that it counts events.
func (a aggregation) checkChanges(k *checker, s *stream, source string) {
	l := s.lineage
	if l == nil || !l.source.isChangeData() || a.countsEvents {
		return
	}
	conditions := l.conditions
	for _, p := range l.passages {
		conditions = slices.Concat(conditions, p.conditions)
	}
	knows := slices.ContainsFunc(conditions, func(c *condition) bool { return c.has(operation) }) ||
		slices.ContainsFunc(a.reads(), func(column int) bool { return l.columns[column].has(operation) })
	k.refuse(!knows, a.key, "source %s is change data, and an aggregate cannot take a row back when it is updated or deleted; "+
		"upsert the source into a table and aggregate that in a view, or name _op to aggregate the events themselves, "+
		"as in WHERE _op IN ('c', 'r')", source)
}

// reads lists the columns that the step needs.
func (a aggregation) reads() []int {
	columns := slices.Clone(a.keys)
	if w := a.window; w != nil && w.session && w.size == 0 {
		columns = append(columns, w.column, w.gapColumn)
	} else if w != nil {
		columns = append(columns, w.column)
	}
	for _, call := range a.calls {
		columns = append(columns, call.args...)
		if call.filter != aggregate.NoFilter {
			columns = append(columns, call.filter)
		}
	}
	return columns
}

// guard stops the changes that lack a value which the step needs.
func (a aggregation) guard(s *stream) {
	if l := s.lineage; l != nil {
		s.tail.ops = append(s.tail.ops, l.endMarks(l.needs(l.picked("the aggregate", s.tail.gate, a.reads())))...)
	}
}

func (a aggregation) schema(input *arrow.Schema) *arrow.Schema {
	var fields []arrow.Field
	if w := a.window; w != nil {
		t := input.Field(w.column).Type
		if earlier, isWindow := t.(*arrow.StructType); isWindow {
			t = earlier.Field(1).Type
		}
		bounds := arrow.StructOf(arrow.Field{Name: "start", Type: t, Nullable: true}, arrow.Field{Name: "end", Type: t, Nullable: true})
		fields = append(fields, arrow.Field{Name: w.name, Type: bounds})
	}
	for _, column := range a.keys {
		fields = append(fields, input.Field(column))
	}
	for _, call := range a.calls {
		f := call.function.Field()
		f.Name = call.name
		fields = append(fields, f)
	}
	return arrow.NewSchema(fields, nil)
}

// orderCalls gives the operator the calls in an order that the query's does not
// change, and spells them for the step's id.
func (a aggregation) orderCalls(op *keyed.Aggregate, input *arrow.Schema) string {
	texts, order := make([]string, len(a.calls)), make([]int, len(a.calls))
	for i, call := range a.calls {
		texts[i], order[i] = fmt.Sprintf("%s(%s)", call.function.Form(), namesAt(input, call.args)), i
		if call.filter != aggregate.NoFilter {
			texts[i] += " where " + input.Field(call.filter).Name
		}
	}
	slices.SortStableFunc(order, func(x, y int) int { return cmp.Compare(texts[x], texts[y]) })
	first := len(a.keys)
	if a.window != nil {
		first++
	}
	for _, i := range order {
		call := a.calls[i]
		op.Calls = append(op.Calls, aggregate.Column{Func: call.function, Args: call.args, Filter: call.filter})
		op.Results = append(op.Results, first+i)
	}
	if len(texts) == 0 {
		return ""
	}
	slices.Sort(texts)
	return " with " + strings.Join(texts, ", ")
}

// describeKeys spells what decides the form of a group's key. A session's gap does not.
func (a aggregation) describeKeys(w keyed.Windows, input *arrow.Schema, types string) string {
	var parts []string
	switch w.Kind {
	case keyed.Fixed:
		parts = append(parts, fmt.Sprintf("window(%s, %s, %s, %s)", input.Field(w.Column).Name,
			a.window.size, cmp.Or(a.window.slide, a.window.size), a.window.start))
	case keyed.Session:
		parts = append(parts, fmt.Sprintf("session_window(%s)", input.Field(w.Column).Name))
	case keyed.TimeKey:
		types += "; until " + input.Field(w.Column).Name
	}
	if len(a.keys) > 0 || a.window == nil {
		parts = append(parts, fmt.Sprintf("%s (%s)", cmp.Or(namesAt(input, a.keys), "nothing"), types))
	}
	return " " + strings.TrimSuffix(strings.Join(parts, ", "), " ()")
}

func namesAt(schema *arrow.Schema, columns []int) string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = schema.Field(column).Name
	}
	return strings.Join(names, ", ")
}

// passTime makes the result's window, or the key that ends its groups, carry event time.
func (a aggregation) passTime(result *stream, spec *keyed.Spec, input *eventTime) {
	if a.window != nil {
		result.setTime(0, timeAfter(spec, a.window.size))
		return
	}
	column := spec.Operator.(*keyed.Aggregate).Windows.Column
	result.setTime(slices.Index(a.keys, column), timeAfter(spec, input.width))
}
