package transform

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform/internal/keyed"
	"github.com/weir/weir/internal/spark/ddl"
)

// watermark makes a column the event time of the streams that have it. They share
// one clock, which becomes a step with state only once a later step follows it.
// A step that takes only some of them gets another from [wiring.narrowClocks].
func (c *wiring) watermark(w *Watermark, streams []*stream) {
	name := unquoted(w.Column)
	spec := &keyed.Spec{Operator: &keyed.Timekeeper{}, Sink: c.sink, Lateness: w.Delay, IdleTimeout: w.IdleTimeout}
	t := timeAfter(spec, 0)
	var known []string
	found := false
	for _, s := range streams {
		known = union(known, ddl.Names(s.schema))
		column := fieldNamed(s.schema.Fields(), name)
		if column < 0 {
			continue
		}
		found = true
		if !c.checkEventTime(s.schema.Field(column)) {
			return
		}
		if own := s.timeAt(column); own != nil && s.aggregated {
			s.setTime(column, c.delayed(own, w))
			continue
		}
		own := &timedStream{before: *s, column: column, clocks: []*keyed.Spec{spec}}
		c.timed = append(c.timed, own)
		s.tail.ops = append(s.tail.ops, timekeeper{spec: spec, column: column, inputs: s.inputs})
		c.attach(spec, s)
		s.times = nil
		s.setTime(column, t)
	}
	c.refuse(!found, "watermark.column", "there is no column %s; name one of %s, or compute it in a derive before this step",
		name, strings.Join(known[:min(len(known), 30)], ", "))
	nameClock(spec)
}

func nameClock(spec *keyed.Spec) {
	spec.ID = fmt.Sprintf("watermark of %s", strings.Join(slices.Sorted(slices.Values(spec.Sources)), ", "))
}

// A timedStream is one of the streams of a watermark step.
type timedStream struct {
	// before is the stream as it reached the step.
	before stream
	column int
	// clocks are those that its rows move. The first is the one of all the step's streams.
	clocks []*keyed.Spec
}

// narrowClocks makes the streams into a step, or into one side of a join, follow
// only their own sources. Otherwise one topic's times would make the rows of
// another late whenever that topic's producer paused.
func (c *wiring) narrowClocks(streams ...*stream) {
	var inputs []int
	for _, s := range streams {
		inputs = union(inputs, s.inputs)
	}
	narrowed := map[*eventTime]*eventTime{nil: nil}
	for _, s := range streams {
		s.times = slices.Clone(s.times)
		for column, t := range s.times {
			if _, known := narrowed[t]; !known {
				narrowed[t] = &eventTime{clocks: slices.Clone(t.clocks), width: t.width}
				for i, clock := range t.clocks {
					narrowed[t].clocks[i].Step = c.clockOf(clock.Step, inputs)
				}
			}
			s.times[column] = narrowed[t]
		}
	}
}

// clockOf gives a clock like that of a watermark step, which only the rows of some
// inputs move. It gives any other step as it is.
func (c *wiring) clockOf(step *keyed.Spec, inputs []int) *keyed.Spec {
	var movers []*timedStream
	for _, s := range c.timed {
		if s.clocks[0] == step && slices.ContainsFunc(s.before.inputs, func(i int) bool { return slices.Contains(inputs, i) }) {
			movers = append(movers, s)
		}
	}
	if len(movers) == 0 {
		return step
	}
	for _, clock := range movers[0].clocks {
		lacks := func(s *timedStream) bool { return !slices.Contains(s.clocks, clock) }
		if len(clock.Inputs) == len(movers) && !slices.ContainsFunc(movers, lacks) {
			return clock
		}
	}
	clock := &keyed.Spec{Operator: &keyed.Timekeeper{}, Sink: step.Sink, Lateness: step.Lateness, IdleTimeout: step.IdleTimeout}
	for _, s := range movers {
		s.move(clock)
		c.attach(clock, &s.before)
	}
	nameClock(clock)
	return clock
}

// move shows the rows to another clock, at the place of their watermark step.
func (s *timedStream) move(clock *keyed.Spec) {
	chain := s.before.tail
	at := slices.IndexFunc(chain.ops, func(o op) bool {
		k, isTimekeeper := o.(timekeeper)
		return isTimekeeper && k.spec == s.clocks[0]
	})
	chain.ops = slices.Insert(chain.ops, at, op(timekeeper{spec: clock, column: s.column, inputs: s.before.inputs}))
	s.clocks = append(s.clocks, clock)
}

func (c *wiring) checkEventTime(f arrow.Field) bool {
	t, isTimestamp := f.Type.(*arrow.TimestampType)
	sound := isTime(f.Type) && (!isTimestamp || t.TimeZone != "")
	c.refuse(!sound, "watermark.column", "%s is %s, and an event time must be a TIMESTAMP; make one in a derive before this step, "+
		"with CAST, to_timestamp or timestamp_millis", f.Name, ddl.FormatType(f.Type))
	return sound
}

// delayed is for an aggregate's window, whose time has come as far as the aggregate has.
func (c *wiring) delayed(t *eventTime, w *Watermark) *eventTime {
	c.refuse(w.IdleTimeout > 0, "watermark.idleTimeout", "an aggregate's windows follow the watermark before it; set this key there")
	clocks := slices.Clone(t.clocks)
	for i := range clocks {
		clocks[i].Lag += w.Delay.Microseconds()
	}
	return &eventTime{clocks: clocks, width: t.width}
}

// A timekeeper shows the rows' times to a watermark step, and passes the rows on.
// So those that a later step drops have moved the clock.
type timekeeper struct {
	spec   *keyed.Spec
	column int
	// inputs are those of the rows.
	inputs []int
}

func (k timekeeper) start(p place, next push) push {
	if p.operators == nil || !p.operators.Has(k.spec) {
		return next
	}
	var times []int64
	return func(rows flow.Rows) error {
		times = appendTimes(times[:0], rows.Record.Column(k.column))
		if err := p.operators.Add(k.spec, p.number, 0, rows, nil, times); err != nil {
			return err
		}
		return next(rows)
	}
}
