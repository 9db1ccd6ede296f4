package transform

import (
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform/internal/keyed"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/internal/spark/expr"
)

// unbounded is the bound of a time range that has none on that side. A lower one is -unbounded.
const unbounded = keyed.Unbounded

// A rangeJoin is a query's join of two streams, whose keys and times are their columns.
type rangeJoin struct {
	// key is the step's key in a job file, where mistakes are reported.
	key string
	// query changes with any edit of the query.
	query string
	outer bool
	// keys has the columns of each side that must be equal, in types that compare.
	keys [2][]int
	// times has a TIMESTAMP or a window of each side, or else noTime for both.
	times [2]int
	// lower and upper bound the right's time less the left's, in microseconds.
	// Both are closed, so an open bound is one nearer. Equal windows have zero for both.
	lower, upper int64
	// names has those of the result's columns: the left's, and then the right's.
	names []string
	// condition, unless nil, compiles the rest of ON against the result's columns.
	// It gives a program of one BOOLEAN, or nil after a mistake.
	condition func(*arrow.Schema) *expr.Program
}

// rangeJoin joins two sides, each of which is streams with the same columns.
// It returns nil after a mistake.
//
// As in Spark, a late row goes no further, and a side's rows are kept for ever
// unless the other's time has a watermark and the range a bound.
func (c *keyedCompiler) rangeJoin(left, right []*stream, j rangeJoin) *stream {
	sides := [2]*stream{c.merge(j.key, left), c.merge(j.key, right)}
	if sides[0] == nil || sides[1] == nil {
		return nil
	}
	c.narrowClocks(sides[0])
	c.narrowClocks(sides[1])
	before := len(c.mistakes)
	operator := j.operator(sides)
	ends := slices.ContainsFunc(c.inputs, func(in flow.Input) bool { return in.Ends })
	c.refuse(j.outer && !ends && operator.Range.Holds(0) == unbounded, j.key,
		"a LEFT JOIN of two streams must know when a row can find no more partners; put a watermark step on the right's time "+
			"before it and bound that time in ON, as in b.ts <= a.ts + INTERVAL 1 HOUR, or use trigger: batch")
	if j.condition != nil {
		if operator.Condition = j.condition(operator.Schema); operator.Condition == nil {
			return nil
		}
	}
	spec := &keyed.Spec{Query: j.query, Operator: operator, DropLate: true, Timeless: operator.Range.Watched == [2]bool{}}
	var types, names [2]string
	for i, s := range sides {
		g := c.enterAt(s, j.key, spec, j.keys[i], j.times[i])
		if g.timing == byPick {
			g.timing = byPickOrNull
		}
		spec.Inputs[i].NeverLate = !operator.Range.Watched[i]
		types[i], names[i] = c.keyTypes(g, j.key), c.describeSide(s, j.keys[i])
	}
	c.refuse(types[0] != types[1], j.key, "the join's key is %s on the left, and %s on the right; CAST one", types[0], types[1])
	if len(c.mistakes) > before {
		return nil
	}
	spec.ID = map[bool]string{false: "inner", true: "left"}[j.outer] + " join in a query"
	c.register(spec, fmt.Sprintf(" of %s and %s (%s)", names[0], names[1], types[0]))
	times := j.timesAfter(spec, operator.Range, sides)
	joined := c.leaveJoin(sides, spec, operator)
	joined.times = times
	return joined
}

func (j rangeJoin) operator(sides [2]*stream) *keyed.Join {
	r := &keyed.Range{Lower: max(j.lower, -unbounded), Upper: min(j.upper, unbounded)}
	if j.times[0] == noTime {
		r.Lower, r.Upper = -unbounded, unbounded
	}
	operator := &keyed.Join{Outer: j.outer, Range: r}
	fields := slices.Concat(sides[0].schema.Fields(), sides[1].schema.Fields())
	for i := range fields {
		fields[i].Name, fields[i].Nullable = j.names[i], true
	}
	operator.Schema = arrow.NewSchema(fields, nil)
	for i, s := range sides {
		operator.Columns[i], r.Watched[i] = ddl.Names(s.schema), s.timeAt(j.times[i]) != nil
	}
	return operator
}

func (c *keyedCompiler) describeSide(s *stream, keys []int) string {
	var names []string
	for _, column := range keys {
		names = append(names, s.schema.Field(column).Name)
	}
	return c.name(s) + " by " + plain(names)
}

// timesAfter gives the event times of the result's columns. A stored row may be
// paired for as long as it is held, so their watermark lags by that long. As in
// Spark, both sides take the longer lag.
func (j rangeJoin) timesAfter(spec *keyed.Spec, r *keyed.Range, sides [2]*stream) (times []*eventTime) {
	var lag int64
	for side := range sides {
		if held := r.Holds(side); held != unbounded {
			lag = max(lag, held)
		}
	}
	for side, s := range sides {
		own := s.timeAt(j.times[side])
		for column := range s.schema.NumFields() {
			var after *eventTime
			switch t := s.timeAt(column); {
			case t == nil || own == nil || r.Holds(side) == unbounded:
			case t == own:
				after = &eventTime{clocks: []keyed.Clock{{Step: spec, Lag: lag}}, width: t.width}
			case t.width < own.width && slices.Equal(t.clocks, own.clocks):
				// The join is on the windows of this column's times.
				after = &eventTime{clocks: []keyed.Clock{{Step: spec, Lag: lag + (own.width - t.width).Microseconds()}}, width: t.width}
			}
			times = append(times, after)
		}
	}
	return times
}
