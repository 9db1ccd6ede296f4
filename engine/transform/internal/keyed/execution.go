package keyed

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform/internal/watermark"
	"github.com/weir/weir/internal/rows/rowcodec"
)

// An execution is what every operator needs in one attempt: its watermark, the
// bounds of its state, and its share of the store.
type execution struct {
	*Attempt
	spec *Spec
	meta *stepMetadata
	// was holds the bounds before the batch, and now those after it.
	was, now         bounds
	within, lateness int64
	// lateBefore is the time before which the batch's rows are late.
	lateBefore int64
	rewound    bool
	perWorker  []*workerState
	late       int64
	groups     groupCounts
}

// A workerState is one worker's counts and buffers in an execution.
type workerState struct {
	// waiting is the change in the number of rows that wait.
	rows, late, waiting int64
	tails               watermark.Tails
	written             [spaces]ageCounter
	// untimed counts the rows that fall in no window because their time is null.
	untimed int64
	// firstTimer is the oldest that the worker has stored.
	firstTimer int64

	piece                    piece
	keys, columns            []rowcodec.Column
	key, value, scratch, raw []byte
}

func newExecution(a *Attempt, spec *Spec, m *stepMetadata) *execution {
	e := &execution{Attempt: a, spec: spec, meta: m, was: m.bounds, within: spec.Within.Microseconds(), lateness: spec.Lateness.Microseconds()}
	e.lateBefore = m.Time - e.lateness
	if spec.Timeless {
		e.lateBefore = never
	}
	for range a.Workers {
		e.perWorker = append(e.perWorker, &workerState{tails: watermark.Tails{}, firstTimer: forever})
	}
	spec.Operator.open(e)
	return e
}

func (e *execution) lateFault(t int64) flow.Fault {
	text := func(t int64) string { return time.UnixMicro(t).UTC().Format(time.RFC3339Nano) }
	var margin string
	if e.lateness > 0 {
		margin = fmt.Sprintf("more than %s ", e.spec.Lateness)
	}
	return flow.Fault{Sink: e.spec.Sink, Late: true, Reason: fmt.Sprintf("its time, %s, is %sbefore the watermark, %s",
		text(t), margin, text(e.lateBefore+e.lateness))}
}

// finish moves the watermark, lets the operator finish, and plans the sweeps that are due.
func (e *execution) finish(ctx context.Context) error {
	defer e.spec.Operator.close()
	e.advance()
	if err := e.spec.Operator.finish(ctx); err != nil {
		return err
	}
	e.meta.bounds = e.now
	for _, w := range e.perWorker {
		e.late, e.meta.Waiting = e.late+w.late, e.meta.Waiting+w.waiting
	}
	for kind, before := range e.now.expiry() {
		// An aggregate deletes its own entries.
		if e.meta.Aggregate == nil {
			e.expire(kind, before)
		}
	}
	return e.noteFirstTimer()
}

// wait describes the rows that wait after the batch. The newest timer may
// be that of a row which has found a partner since.
func (e *execution) wait() flow.Wait {
	w := flow.Wait{Join: e.meta.name(), Rows: e.meta.Waiting, Watermark: timeOf(e.meta.Time)}
	if timers := e.meta.Ages[timerSpace]; len(timers) > 0 {
		w.Until = timeOf(timers[len(timers)-1].Newest + e.spec.Operator.delay(e.within, e.lateness))
	}
	return w
}
