package transform

import (
	"slices"
	"strings"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform/internal/keyed"
	"github.com/weir/weir/sink"
)

// An aggregateStep is a compiled GROUP BY. What it writes, and when, depends on
// those that take its rows.
type aggregateStep struct {
	site
	key      string
	spec     *keyed.Spec
	operator *keyed.Aggregate
	// rows is the chain that its groups start in.
	rows *chain
	// place, if set, puts mistakes down to their place in a query.
	place func(mistakes []error)
}

// takers are the ends of the chains that a step's rows reach.
type takers struct {
	sinks []int
	// steps are those with state that need each row only once.
	steps []*gate
}

// takersOf follows a chain. It goes through the steps that only sort a batch's rows.
func takersOf(start *chain) (t takers) {
	reached := []*chain{start}
	for i := 0; i < len(reached); i++ {
		c := reached[i]
		reached = union(reached, slices.Concat(c.next, c.outlets))
		switch {
		case c.writes:
			t.sinks = union(t.sinks, []int{c.sink})
		case c.gate == nil:
		case remembersRows(c.gate.spec.Operator):
			t.steps = append(t.steps, c.gate)
		case c.gate.next != nil:
			reached = union(reached, []*chain{c.gate.next})
		}
	}
	return t
}

func remembersRows(o keyed.Operator) bool {
	switch o.(type) {
	case *keyed.Aggregate, *keyed.Dedup, *keyed.Join:
		return true
	}
	return false
}

// settleModes gives each aggregate the output mode of its takers, once all routes
// are compiled. ends says that the job reads a fixed range.
func settleModes(k *checker, steps []*aggregateStep, outputs []flow.Output, ends bool) {
	for _, s := range steps {
		k.sink, k.step = s.sink, s.step
		t, before := takersOf(s.rows), len(k.mistakes)
		mode, agreed := s.modeOf(k, t, outputs)
		if agreed {
			s.check(k, t, mode, ends)
		}
		s.operator.Mode, s.operator.Sinks = mode, t.sinks
		if s.sink == flow.Shared {
			s.operator.Sinks = append(s.operator.Sinks, flow.Shared)
		}
		s.spec.Timeless = len(s.spec.Follows) == 0 || mode == sink.Complete
		s.spec.Holds = mode == sink.Append
		for _, g := range t.steps {
			s.checkComplete(k, g, outputs)
		}
		if s.place != nil {
			s.place(k.mistakes[before:])
		}
	}
}

// modeOf gives the one mode of the takers. A step that nothing takes writes in update mode.
func (s *aggregateStep) modeOf(k *checker, t takers, outputs []flow.Output) (_ sink.OutputMode, agreed bool) {
	if len(t.sinks) == 0 && len(t.steps) > 0 {
		return sink.Append, true
	} else if len(t.sinks) == 0 {
		return sink.Update, false
	}
	first := t.sinks[0]
	mode := outputs[first].Mode
	if i := slices.IndexFunc(t.sinks, func(other int) bool { return outputs[other].Mode != mode }); i >= 0 {
		k.refuse(true, s.key, "sink %d takes this aggregate with outputMode: %s, and sink %d with %s, but the mode decides which groups "+
			"it keeps and which rows are late; give them one mode, or put the query among each sink's own transforms",
			first+1, mode, t.sinks[i]+1, outputs[t.sinks[i]].Mode)
		return mode, false
	}
	agreed = len(t.steps) == 0 || mode == sink.Append
	k.refuse(!agreed, s.key, "sink %d takes this aggregate with outputMode: %s, and a later step with state needs each group once, "+
		"as append gives it; use that mode, or give each its own aggregate", first+1, mode)
	return mode, agreed
}

// check refuses a mode in which the step could not write its groups.
func (s *aggregateStep) check(k *checker, t takers, mode sink.OutputMode, ends bool) {
	kind := s.operator.Windows.Kind
	k.refuse(mode == sink.Update && kind == keyed.Session, s.key, "a session's bounds change as rows come, so outputMode: update, "+
		"an upsert's default, would leave its earlier rows behind; use append or complete")
	if mode != sink.Append || ends || len(s.spec.Follows) > 0 {
		return
	}
	why, remedy := "outputMode: append, the default, writes each group once", "set outputMode to update or complete on the sink"
	if len(t.steps) > 0 {
		why, remedy = "a later step with state needs each group once", "write the groups to a table and do the rest in a view"
	} else if kind == keyed.Session {
		remedy = "set outputMode to complete on the sink"
	}
	if kind == keyed.NoWindow {
		k.refuse(true, s.key, "%s, and without a window no group of a stream ever ends; GROUP BY a window of a column with a watermark, "+
			"use trigger: batch, or %s", why, remedy)
		return
	}
	column := s.spec.Inputs[0].Schema.Field(s.operator.Windows.Column).Name
	mark := "put a watermark step for the column " + column + " of every source before this one"
	if strings.ContainsAny(column, "(.") {
		mark = "derive " + column + " as a column before this step, give that a watermark step and take its window"
	}
	k.refuse(true, s.key, "%s, and only a watermark closes a window; %s, use trigger: batch, or %s", why, mark, remedy)
}

// checkComplete refuses to replace a table with the few rows that a dedup or a join
// passes on in one batch.
func (s *aggregateStep) checkComplete(k *checker, g *gate, outputs []flow.Output) {
	if _, aggregates := g.spec.Operator.(*keyed.Aggregate); aggregates || g.next == nil {
		return
	}
	t := takersOf(g.next)
	for _, at := range t.sinks {
		k.refuse(outputs[at].Mode == sink.Complete, s.key, "sink %d has outputMode: complete, and the step with state after this "+
			"aggregate passes each row on only once; use append, or leave that step out", at+1)
	}
	for _, later := range t.steps {
		s.checkComplete(k, later, outputs)
	}
}
