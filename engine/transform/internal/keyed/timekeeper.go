package keyed

import (
	"context"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform/internal/watermark"
)

// Timekeeper is the [Operator] of a watermark step. It only sees rows go by, so
// that its execution keeps the clocks which later steps follow.
type Timekeeper struct {
	*execution
	// seen has an entry for each worker.
	seen []timeStats
}

func (*Timekeeper) buffers() int                     { return 0 }
func (*Timekeeper) reads(*Spec, *stepMetadata) error { return nil }
func (*Timekeeper) delay(_, lateness int64) int64    { return lateness }
func (k *Timekeeper) close()                         { *k = Timekeeper{} }

func (k *Timekeeper) open(e *execution) {
	*k = Timekeeper{execution: e, seen: make([]timeStats, len(e.Workers))}
	e.meta.Timekeeper = true
}

func (k *Timekeeper) add(p *piece) error { //nolint:unparam // as an Operator
	s := timeStats{least: forever, most: never}
	for _, t := range p.times {
		if t > watermark.Null {
			s = timeStats{s.count + 1, min(s.least, t), max(s.most, t), s.sum + float64(t)}
		}
	}
	k.seen[p.worker].add(s)
	return nil
}

func (k *Timekeeper) finish(context.Context) error { //nolint:unparam // as an Operator
	for _, s := range k.seen {
		k.eventTimes.add(s)
	}
	return nil
}

// A timeStats sums up some rows' times.
type timeStats struct {
	count, least, most int64
	sum                float64
}

func (s *timeStats) add(other timeStats) {
	switch {
	case s.count == 0:
		*s = other
	case other.count > 0:
		*s = timeStats{s.count + other.count, min(s.least, other.least), max(s.most, other.most), s.sum + other.sum}
	}
}

func (s *timeStats) summary() flow.EventTimes {
	if s.count == 0 {
		return flow.EventTimes{}
	}
	mean := min(max(int64(s.sum/float64(s.count)), s.least), s.most)
	return flow.EventTimes{Min: timeOf(s.least), Max: timeOf(s.most), Avg: timeOf(mean)}
}
