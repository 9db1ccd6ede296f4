package keyed

import (
	"encoding/json"
	"slices"
	"time"
)

// A step with an IdleTimeout moves its watermark towards the batch's time once its
// sources are quiet, but no further than waiting rows need. So old records that
// come after a pause are late only for what has been released.
//
// All of this follows from the metadata and from what is logged with a batch.

// A span has the watermarks at which the first and the last of some waiting rows leave.
type span struct{ first, last int64 }

var nothing = span{forever, never}

// with returns the span that also covers another, which is some time later.
func (s span) with(other span, later int64) span {
	if other.first != forever {
		s.first = min(s.first, other.first+later)
	}
	if other.last != never {
		s.last = max(s.last, other.last+later)
	}
	return s
}

// holdsRows reports whether rows wait for the step's timers.
func holdsRows(spec *Spec, m *stepMetadata) bool { return m.Waiting > 0 || spec.Holds }

// ownSpan is that of the rows which wait in a step.
func ownSpan(spec *Spec, m *stepMetadata) span {
	if m.Aggregate != nil && m.FirstTimer != nil {
		return span{*m.FirstTimer, m.Aggregate.LastEnd}
	}
	timers := m.Ages[timerSpace]
	if !holdsRows(spec, m) || len(timers) == 0 || timers[len(timers)-1].Newest < m.Released {
		return nothing
	}
	s := span{timers[len(timers)-1].Newest, timers[len(timers)-1].Newest}
	if m.FirstTimer != nil {
		s = span{*m.FirstTimer, max(s.last, *m.FirstTimer)}
	}
	return nothing.with(s, spec.Operator.delay(spec.Within.Microseconds(), spec.Lateness.Microseconds())+1)
}

// clocksOf lists the earlier steps whose watermarks hold a step's back.
func clocksOf(spec *Spec) []Clock {
	if len(spec.Follows) > 0 {
		return spec.Follows
	}
	var clocks []Clock
	for _, join := range spec.After {
		lag := join.Within.Microseconds()
		if j, isJoin := join.Operator.(*Join); isJoin && j.Range != nil {
			lag = j.Range.Longest()
		}
		clocks = append(clocks, Clock{join, lag + join.Lateness.Microseconds()})
	}
	return clocks
}

// awaited gives, for each step, the span of its own watermark that rows wait for,
// in that step or in later ones. stored has each step's metadata, or nil.
func awaited(specs []*Spec, stored []*stepMetadata) map[*Spec]span {
	spans := map[*Spec]span{}
	for i, spec := range specs {
		spans[spec] = nothing
		if stored[i] != nil {
			spans[spec] = ownSpan(spec, stored[i])
		}
	}
	for _, spec := range slices.Backward(specs) {
		wanted := spans[spec]
		// A quiet side keeps up with a busy one, so that state still expires.
		for _, c := range spec.Follows {
			if m := stored[slices.Index(specs, c.Step)]; m != nil && m.Time != never {
				wanted.last = max(wanted.last, m.Time-c.Lag)
			}
		}
		for _, c := range clocksOf(spec) {
			spans[c.Step] = spans[c.Step].with(wanted, c.Lag)
		}
	}
	return spans
}

// idleLimits gives how far an idle step's watermark stays behind the batch's time,
// and the time that earlier joins keep it from passing.
func idleLimits(spec *Spec, metadataOf func(*Spec) *stepMetadata) (lag, ceiling int64) {
	for _, c := range spec.Follows {
		lag = max(lag, c.Lag)
	}
	ceiling = forever
	for _, join := range spec.After {
		if m := metadataOf(join); m != nil {
			ceiling = min(ceiling, m.Horizon)
		}
	}
	return lag, ceiling
}

// Wake gives the time from which a batch without records would release rows, or zero.
func Wake(text json.RawMessage, specs []*Spec) time.Time {
	if !slices.ContainsFunc(specs, func(s *Spec) bool { return s.IdleTimeout > 0 }) {
		return time.Time{}
	}
	m, err := parseMetadata(text)
	if err != nil {
		return time.Time{} // [Fits] reports it
	}
	stored := m.assign(specs)
	spans, earliest := awaited(specs, stored), int64(forever)
	for i, spec := range specs {
		first := spans[spec].first
		if spec.IdleTimeout == 0 || first == forever {
			continue
		}
		lag, ceiling := idleLimits(spec, func(s *Spec) *stepMetadata { return stored[slices.Index(specs, s)] })
		switch own := stored[i]; {
		case own == nil:
			earliest = 0 // a first batch starts the step's timeout
		case own.Time < first && first <= ceiling:
			earliest = min(earliest, max(own.Heard+spec.IdleTimeout.Microseconds(), first+lag))
		}
	}
	if earliest == forever {
		return time.Time{}
	}
	return timeOf(earliest)
}
