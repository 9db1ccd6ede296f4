package transform

import (
	"slices"

	"github.com/weir/weir/engine/transform/internal/keyed"
	"github.com/weir/weir/internal/spark/expr"
)

// TotalsReadClock implements flow.Plan. It errs towards true at a dedup or a join,
// which it takes to need every column.
func (p *plan) TotalsReadClock() bool {
	for _, c := range chainsFrom(p.heads...) {
		for i, o := range c.ops {
			decides, columns := clockIn(o)
			if decides && feedsTotals(c) {
				return true
			}
			for _, column := range columns {
				if totalsRead(column, c.ops[i+1:], c, map[*chain]bool{}) {
					return true
				}
			}
		}
		if g := c.gate; g != nil && readsTime(g.program) && feedsTotals(c) {
			return true
		}
	}
	return slices.ContainsFunc(p.joins, func(j *keyed.Join) bool { return readsTime(j.Condition) && p.feedsTotalsAfter(j) })
}

func readsTime(p *expr.Program) bool { return p != nil && p.ReadsClock() }

// clockIn reports whether the current time decides which rows an op passes on, and
// lists the columns that it computes from that time.
func clockIn(o op) (decides bool, columns []int) {
	switch o := o.(type) {
	case markingFilter:
		return readsTime(o.program), nil
	case markingProject:
		return clockIn(o.project)
	case *prober:
		return readsTime(o.condition) || slices.ContainsFunc(o.side.steps.ops, readsClock), nil
	case project:
		for at, pick := range o.picks {
			if pick < 0 && readsTime(o.program) && readsTime(o.program.Only(^pick)) {
				columns = append(columns, at)
			}
		}
		return false, columns
	}
	return readsClock(o), nil
}

// totalsRead reports whether a column matters to an aggregate, given the ops between
// it and a chain's end. seen has the chains that other ways have led to.
func totalsRead(column int, ops []op, c *chain, seen map[*chain]bool) bool {
	if !isRead(column, ops) || !feedsTotals(c) {
		return false
	}
	if c.gate != nil || seen[c] {
		return true
	}
	seen[c] = true
	return slices.ContainsFunc(slices.Concat(c.next, c.outlets), func(next *chain) bool {
		return totalsRead(column, slices.Concat(ops, next.ops), next, seen)
	})
}

func (p *plan) feedsTotalsAfter(o keyed.Operator) bool {
	return slices.ContainsFunc(chainsFrom(p.heads...), func(c *chain) bool {
		return c.gate != nil && c.gate.spec.Operator == o && feedsTotals(c)
	})
}

func feedsTotals(start *chain) bool {
	return slices.ContainsFunc(chainsFrom(start), func(c *chain) bool {
		if c.gate == nil {
			return false
		}
		_, aggregates := c.gate.spec.Operator.(*keyed.Aggregate)
		return aggregates
	})
}

// chainsFrom lists some chains and all that their rows lead to, also through steps with state.
func chainsFrom(starts ...*chain) []*chain {
	reached := slices.Clone(starts)
	for i := 0; i < len(reached); i++ {
		c := reached[i]
		reached = union(reached, slices.Concat(c.next, c.outlets))
		if c.gate != nil && c.gate.next != nil {
			reached = union(reached, []*chain{c.gate.next})
		}
	}
	return reached
}
