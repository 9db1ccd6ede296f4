package transform

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform/internal/keyed"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/internal/spark/expr"
)

// A step with state is compiled in three moves: each stream enters it, the step
// is registered, and each stream that goes on leaves it.

// noTime stands for the time column of a step that needs none.
const noTime = -1

// newSpec is for a dedup or a join. One that follows a watermark step has that
// step's delay, and so by default no lateness of its own.
func newSpec(operator keyed.Operator, w Window, follows bool) *keyed.Spec {
	spec := &keyed.Spec{Operator: operator, Within: w.Within, DeadLetterLate: w.DeadLetterLate}
	switch {
	case w.Lateness != nil:
		spec.Lateness = *w.Lateness
	case !follows:
		spec.Lateness = w.Within
	}
	return spec
}

// plain spells expressions so that letter case, spaces and backticks make no difference.
func plain(texts []string) string {
	return strings.ToLower(strings.Join(strings.Fields(strings.ReplaceAll(strings.Join(texts, ","), "`", "")), ""))
}

// register completes a step's id, which ties it to its state. The id has only
// what decides the form of that state, so other edits keep it.
func (c *wiring) register(spec *keyed.Spec, rest string) {
	spec.ID, spec.Sink = spec.ID+rest, c.sink
	input := c.recipe
	input.addParams(spec.ID, c.params)
	spec.Recipe = input.from(spec.Sources)
	for _, clock := range spec.Follows {
		if !slices.Contains(c.specs, clock.Step) {
			c.enlist(clock.Step)
		}
	}
	c.enlist(spec)
	c.stateful++
	c.refuse(c.stateful == maxStateful+1, "", "the job has more than the limit of %d steps with state", maxStateful)
}

// enlist numbers a step among those with its id and its sink, and adds it to the plan.
func (p *plan) enlist(spec *keyed.Spec) {
	if spec.Sink != flow.Shared {
		spec.Owner = p.owners[spec.Sink]
	}
	base := spec.ID
	for n := 2; slices.ContainsFunc(p.specs, func(s *keyed.Spec) bool { return s.ID == spec.ID && s.Sink == spec.Sink }); n++ {
		spec.ID = fmt.Sprintf("%s, number %d", base, n)
	}
	p.specs = append(p.specs, spec)
}

// compileGate returns a gate whose keys and time are expressions, or nil after a mistake.
func (c *wiring) compileGate(s *stream, kind string, spec *keyed.Spec, keys []string, eventTime string, where func(int) (string, int)) *gate {
	g := &gate{kind: kind, spec: spec}
	var items []expr.Item
	for i, key := range keys {
		items, g.keys = append(items, expr.Item{Text: key, Name: "key"}), append(g.keys, ^i)
	}
	if eventTime != "" {
		items = append(items, expr.Item{Text: eventTime, Name: "eventTime", Type: arrow.FixedWidthTypes.Timestamp_us})
		g.time, g.timing = ^len(keys), byPick
	}
	if g.program = c.compile(s, items, where); g.program == nil {
		return nil
	}
	return g
}

func anyWatermarked(streams []*stream) bool {
	return slices.ContainsFunc(streams, func(s *stream) bool { return s.watermarked })
}

// defaultTime settles the time of one stream into a step without an eventTime: its
// watermark's column if any of the step's streams has had one, or else its record's.
func (c *wiring) defaultTime(g *gate, s *stream, all []*stream) bool {
	switch column := s.timeColumn(); {
	case column >= 0:
		g.time, g.timing = column, byPick
		return true
	case s.watermarked:
		c.refuse(true, g.kind, "the watermark's column is no longer in the rows of source %s; keep it until this step, or set eventTime", c.name(s))
	case anyWatermarked(all):
		c.refuse(true, g.kind, "source %s has no watermark, and another source of this step has; give it one too, or set eventTime", c.name(s))
	case s.aggregated:
		c.refuse(true, g.kind, "an aggregate's rows have no record whose timestamp could be their time; set eventTime")
	default:
		g.timing = byRecord
		return true
	}
	return false
}

// enterAt ends a stream's chain at a step whose keys and time are columns. The
// time may be noTime. Mistakes are reported at kind.
func (c *wiring) enterAt(s *stream, kind string, spec *keyed.Spec, keys []int, time int) *gate {
	g := &gate{kind: kind, spec: spec, keys: keys}
	if time != noTime {
		g.time, g.timing = time, byPick
	}
	c.enter(s, g)
	return g
}

// enter ends a stream's chain at a gate. If the gate's time is a column that
// carries event time, the step follows that column's watermark.
func (c *wiring) enter(s *stream, g *gate) {
	c.refuseForeignTypes(g.kind, s)
	for _, i := range s.inputs {
		c.keepsState[i] = true
	}
	if t := s.timeAt(g.time); t != nil && g.timing >= byPick {
		g.spec.Follows = union(g.spec.Follows, t.clocks)
	}
	s.tail.gate, g.input = g, len(g.spec.Inputs)
	c.attach(g.spec, s)
}

// attach makes a stream one of a step's inputs.
func (c *wiring) attach(spec *keyed.Spec, s *stream) {
	spec.After = union(spec.After, s.joins)
	spec.Inputs = append(spec.Inputs, keyed.Input{Schema: s.schema, Aggregated: s.aggregated})
	for _, i := range s.leads {
		spec.Sources = union(spec.Sources, []string{c.inputs[i].ID})
	}
}

// leave starts a stream's next chain at one of a step's outputs. The caller then
// gives the stream whatever the step changes, such as its schema and its times.
func (c *wiring) leave(s *stream, spec *keyed.Spec, output int) {
	next, p := &chain{sink: c.sink}, c.plan
	spec.Inputs[output].Next = func(worker int, rows flow.Rows) error { return p.workers[worker].push(next, rows) }
	s.tail.gate.next, s.tail = next, next
}

// keyTypes spells the types of a gate's keys so that those that compare are equal.
func (c *wiring) keyTypes(g *gate, key string) string {
	names := make([]string, len(g.keys))
	for i, pick := range g.keys {
		switch t := g.field(pick).Type; {
		case arrow.IsSignedInteger(t.ID()):
			names[i] = "integer"
		case arrow.IsFloating(t.ID()):
			names[i] = "floating point"
		default:
			names[i] = strings.ReplaceAll(ddl.FormatType(t), " NOT NULL", "")
			c.refuse(strings.Contains(names[i], "MAP<"), key, "a map cannot be a key, since its entries have no order; use some of its values")
		}
	}
	return strings.Join(names, ", ")
}
