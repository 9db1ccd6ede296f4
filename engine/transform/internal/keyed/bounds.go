package keyed

import (
	"maps"
	"slices"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform/internal/watermark"
	"github.com/weir/weir/sink"
)

// bounds say which entries still count. They follow the watermark, and fall only
// when it rewinds.
type bounds struct {
	// Horizon is the time before which entries count as gone, swept or not.
	Horizon int64 `json:"horizon"`
	// Released is the time before which no left row waits.
	Released int64 `json:"released"`
}

// expiry gives, for each space, the time before which its entries are gone.
func (m bounds) expiry() [spaces]int64 { return [spaces]int64{m.Horizon, m.Horizon, m.Released} }

// noPartition has the clock of aggregated rows.
const noPartition = -2

func (e *execution) observe(w *workerState, partition int, rows flow.Rows, times []int64) {
	switch {
	case e.spec.Timeless || len(e.spec.Follows) > 0:
	case rows.Aggregated:
		w.tails.Observe(noPartition, rows, times)
	case e.Version1:
		w.tails.ObserveVersion1(partition, times)
	default:
		w.tails.Observe(partition, rows, times)
	}
}

// advance works out the watermark and the bounds after the batch.
func (e *execution) advance() {
	switch {
	case e.spec.Timeless:
	case len(e.spec.Follows) > 0:
		e.follow()
	case e.Version1:
		e.meta.AdvanceVersion1(e.evidence())
	default:
		e.rewound = e.meta.Advance(e.evidence())
	}
	e.passIdleTime()
	e.pinWatermark()
	e.now = bounds{Horizon: e.meta.Time - e.lateness - e.within, Released: e.meta.Time - e.spec.Operator.delay(e.within, e.lateness)}
	if e.spec.Timeless || e.meta.Time == never {
		e.now = bounds{never, never}
	}
	if !e.rewound {
		e.now.Horizon = max(e.now.Horizon, e.was.Horizon)
		e.now.Released = max(e.now.Released, e.was.Released, e.now.Horizon)
	}
	if e.Final || e.Store == nil {
		e.now = bounds{Horizon: forever, Released: forever}
	}
}

// follow takes the watermark from earlier steps. It goes back only with one of theirs.
func (e *execution) follow() {
	lowest, fell := int64(forever), false
	for _, c := range e.spec.Follows {
		earlier := e.executions[c.Step]
		lowest, fell = min(lowest, max(earlier.meta.Time-c.Lag, never)), fell || earlier.rewound
	}
	e.rewound = fell && lowest < e.meta.Time && !e.spec.NeverRewinds
	if e.rewound || lowest > e.meta.Time {
		e.meta.Time = lowest
	}
}

// evidence gathers what the batch says of the step's watermark.
func (e *execution) evidence() watermark.Batch {
	b := watermark.Batch{Time: e.Time.UnixMicro(), Lateness: e.lateness, Backlog: map[int]bool{}, Ceiling: forever}
	b.Eager, b.NeverRewinds = e.meta.Timekeeper, e.spec.NeverRewinds
	readsRecords := slices.ContainsFunc(e.spec.Inputs, func(in Input) bool { return !in.Aggregated })
	for _, w := range e.perWorker {
		b.Tails = append(b.Tails, w.tails)
	}
	for _, k := range e.Backlog {
		id, known := e.ids[k]
		if !known {
			id = -1 // like the partition, this has no clock
		}
		if readsRecords && slices.Contains(e.spec.Sources, k.Source) {
			b.Backlog[id] = true
		}
	}
	// An earlier step may still pass on rows as old as its horizon.
	for _, spec := range e.spec.After {
		upstream := e.executions[spec]
		b.Ceiling = min(b.Ceiling, upstream.now.Horizon)
		b.CeilingFell = b.CeilingFell || upstream.rewound
	}
	return b
}

// passIdleTime notes whether the step's sources are quiet, and if they have been
// for long enough moves its watermark on.
func (e *execution) passIdleTime() {
	now, m := e.Time.UnixMicro(), e.meta
	own := func(k sink.Key) bool { return slices.Contains(e.spec.Sources, k.Source) }
	if m.Heard == 0 || slices.ContainsFunc(e.Partitions, own) || slices.ContainsFunc(e.Backlog, own) {
		m.Heard = now
		return
	}
	if e.spec.IdleTimeout == 0 || !e.Surveyed || now-m.Heard < e.spec.IdleTimeout.Microseconds() {
		return
	}
	lag, ceiling := idleLimits(e.spec, func(s *Spec) *stepMetadata { return e.executions[s].meta })
	m.Time = max(m.Time, min(e.awaited[e.spec].last, now-lag, ceiling))
}

// noteFirstTimer finds the oldest timer that the batch leaves.
func (e *execution) noteFirstTimer() error {
	e.meta.FirstTimer = nil
	if !holdsRows(e.spec, e.meta) || e.Store == nil {
		return nil
	}
	space := e.meta.space(timerSpace)
	cursor, err := e.Store.NewCursor(space)
	if err != nil {
		return err
	}
	first := int64(forever)
	if cursor.From(appendTime(space[:], e.now.Released)) {
		first = readTime(cursor.Key()[flow.SpaceBytes:])
	}
	for _, w := range e.perWorker {
		first = min(first, w.firstTimer)
	}
	if first != forever {
		e.meta.FirstTimer = &first
	}
	return cursor.Close()
}

// pinWatermark gives a step that is being rebuilt the watermark that it had. One
// that had none takes the lowest of those whose steps are gone, as after an edit.
func (e *execution) pinWatermark() {
	key := e.spec.watermarkKey()
	if e.Rebuild == nil || key == "" {
		return
	}
	if time, known := e.Rebuild.Watermarks[key]; known {
		e.meta.Time = time
		return
	}
	if own := (&metadata{Steps: e.own}).assign([]*Spec{e.spec})[0]; own != nil && e.Rebuild.InPlace {
		e.meta.Time = own.Time
		return
	}
	gone := maps.Clone(e.Rebuild.Watermarks)
	for _, other := range e.order {
		delete(gone, other.spec.watermarkKey())
	}
	if len(gone) > 0 {
		e.meta.Time = slices.Min(slices.Collect(maps.Values(gone)))
	}
}
