package keyed

import (
	"slices"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform/internal/watermark"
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

func (e *execution) observe(w *workerState, partition int, rows flow.Rows, times []int64) {
	if e.Version1 {
		w.tails.ObserveVersion1(partition, times)
	} else {
		w.tails.Observe(partition, rows, times)
	}
}

// advance works out the watermark and the bounds after the batch.
func (e *execution) advance() {
	if e.Version1 {
		e.meta.AdvanceVersion1(e.evidence())
	} else {
		e.rewound = e.meta.Advance(e.evidence())
	}
	e.now = bounds{Horizon: e.meta.Time - e.lateness - e.within, Released: e.meta.Time - e.spec.Operator.delay(e.within, e.lateness)}
	if !e.rewound {
		e.now.Horizon = max(e.now.Horizon, e.was.Horizon)
		e.now.Released = max(e.now.Released, e.was.Released, e.now.Horizon)
	}
	if e.Final || e.Store == nil {
		e.now = bounds{Horizon: forever, Released: forever}
	}
}

// evidence gathers what the batch says of the step's watermark.
func (e *execution) evidence() watermark.Batch {
	b := watermark.Batch{Time: e.Time.UnixMicro(), Lateness: e.lateness, Backlog: map[int]bool{}, Ceiling: forever}
	for _, w := range e.perWorker {
		b.Tails = append(b.Tails, w.tails)
	}
	for _, k := range e.Backlog {
		id, known := e.ids[k]
		if !known {
			id = -1 // like the partition, this has no clock
		}
		if slices.Contains(e.spec.Sources, k.Source) {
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
