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
		s.tail.ops = append(s.tail.ops, timekeeper{spec: spec, column: column, inputs: s.inputs})
		c.attach(spec, s)
		s.times = nil
		s.setTime(column, t)
	}
	c.refuse(!found, "watermark.column", "there is no column %s; name one of %s, or compute it in a derive before this step",
		name, strings.Join(known[:min(len(known), 30)], ", "))
	spec.ID = fmt.Sprintf("watermark of %s", strings.Join(slices.Sorted(slices.Values(spec.Sources)), ", "))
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
