package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/weir/weir/engine/internal/deadline"
	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/source"
)

// Run runs a query until its trigger ends, its StopWhen holds or its Stop is
// closed. It first finishes whatever an earlier run left half done.
//
// The error is a [*DataLossError] or a [*BadRecordError], or wraps
// [ErrInvalidQuery] or sink.ErrFenced, where one of those is the cause.
// The summary is valid in any case.
func Run(ctx context.Context, q Query) (Summary, error) {
	began := time.Now()
	j, err := newJob(ctx, q, deadline.After(began, q.StopWhen.After))
	if err != nil {
		return Summary{}, err
	}
	defer j.close()
	// Waiting for a source is not part of a batch, so Stop may cut it short.
	waiting, cancel := untilStopped(ctx, q.Stop)
	defer cancel()

	r := &run{job: j}
	if err = j.history.Read(waiting); err == nil {
		err = r.loop(ctx, waiting)
	} else if errors.Is(orStopped(waiting, err), errStopped) {
		r.summary.Interrupted, err = q.bounded(), nil
	}
	// A batch that was given up is left as by a crash, for the next start.
	if r.gaveUp(err) {
		r.summary.Interrupted, err = true, nil
	}
	r.summary.Waiting = j.state.Stamp().Waiting
	err = cmp.Or(err, j.state.Close())
	r.summary.Elapsed = time.Since(began)
	return r.summary, err
}

// A run is one call of [Run].
type run struct {
	*job
	summary Summary
	lap     lap
	pace    pace
	stopper stopper
	// ends holds where the run ends in each input, once it is known.
	ends []source.Offsets
	// namedUnknownKeys lists the inputs whose unknown keys have had their one warning.
	namedUnknownKeys []string
}

// A scheduler decides what each trigger of a run does. There is one for a job
// that logs its batches, and one for a worker among several.
type scheduler interface {
	// start prepares the first trigger, and reports whether the run is over already.
	start(ctx context.Context) (over bool, err error)
	// runBatch runs a batch if one is due. The query's Stop ends waiting, but not ctx.
	runBatch(ctx, waiting context.Context) (turn, error)
	// finish follows the last trigger of a run that has come to its end.
	finish(ctx context.Context) error
}

// A turn is what came of one trigger.
type turn struct {
	history.Proposal
	// again says that the next trigger is due at once, whatever StopWhen says.
	again bool
	// wakeBy, unless zero, is the latest time for the next trigger.
	wakeBy time.Time
}

func (r *run) loop(ctx, waiting context.Context) (err error) {
	var s scheduler = &loggedScheduler{run: r}
	if r.balanced() {
		s = &balancedScheduler{run: r}
	}
	over, err := s.start(ctx)
	if err != nil {
		return err
	}
	stopUpkeep := r.startUpkeep(waiting)
	defer func() { stopUpkeep(err == nil) }()
	if over {
		return nil
	}
	r.stopper = newStopper(r.Query, r.deadline)
	for !r.stopRequested() {
		over, err := r.trigger(ctx, waiting, s)
		switch {
		case errors.Is(err, errStopped):
		case err != nil:
			return err
		case over:
			return s.finish(ctx)
		}
	}
	// A bounded run that is stopped half way goes on at the next start.
	if r.bounded() {
		r.summary.Interrupted = true
		return nil
	}
	return s.finish(ctx)
}

// trigger runs a batch if one is due, and waits for the next trigger unless
// the run is over.
func (r *run) trigger(ctx, waiting context.Context, s scheduler) (over bool, err error) {
	r.lap = newLap(r.lap)
	t, err := s.runBatch(ctx, waiting)
	if err != nil || t.Last || t.again {
		return t.Last, err
	}
	if over, err = r.stopHolds(waiting, t.Proposal); over || err != nil {
		return over, orStopped(waiting, err)
	}
	if r.Trigger.Bounded() {
		return false, nil
	}
	wake := r.pace.nextTrigger(r.Trigger.of.Interval, r.lap, t.Due)
	if !t.wakeBy.IsZero() && t.wakeBy.Before(wake) {
		wake = t.wakeBy
	}
	return r.stopper.sleepUntil(waiting, wake)
}

// views describes the inputs as of the last look at them.
func (r *run) views() []plan.View { return r.proposer.Views(r.ends) }

// lag counts the offsets that wait to be read, as of the last look.
func (r *run) lag() int64 { return plan.Lag(r.history.At(), r.views()) }

func (r *run) mirror(ctx context.Context) { r.history.Sources().Mirror(ctx, r.history.At()) }
