package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
)

// An Adoption starts sinks at the job's positions. It has been worked out and not yet made.
type Adoption struct {
	Change
	job Job
	// common is where every sink starts, and end where those do that Spark has taken
	// one batch further. The others get that batch from the next run.
	common, end *plan.Positions
	// moving lists the sinks that get a new receipt.
	moving []*history.Target
}

// PlanAdoption writes nothing.
func (j Job) PlanAdoption(ctx context.Context) (*Adoption, error) {
	h := j.History
	a := &Adoption{job: j}
	if err := a.checkTakeOver(ctx); err != nil {
		return nil, err
	}
	if err := a.planPositions(); err != nil {
		return nil, err
	}
	if err := a.checkTotals(); err != nil {
		return nil, err
	}
	a.Epoch = plan.EpochOf(a.end)
	for _, t := range h.Keepers() {
		if s, ok := t.Sink.(sink.SparkOutput); ok {
			orphans, err := s.Orphans(ctx, h.Identity())
			if err != nil {
				return nil, fmt.Errorf("%s: %w", t, err)
			}
			a.Orphans = append(a.Orphans, orphans...)
		}
		switch to := a.goal(t); {
		case t.Unwritten():
			h.PlaceDeadLetter(to)
		case t.Held().BatchID < to.BatchID && (h.Stranded(t) || t.SparkAhead() || (a.written() && to == a.end)):
			a.describe(t, to)
			a.moving = append(a.moving, t)
		}
	}
	return a, nil
}

// checkTotals keeps an aggregate from starting empty where Spark has read before it.
// A job that has totals of its own is stopped by its state, which Spark has left behind.
func (a *Adoption) checkTotals() error {
	h := a.job.History
	fromSpark := plan.Foreign(h.Log().Committed()) || a.written()
	if !fromSpark || !a.job.State.HasTotals() || a.job.Committer.Force {
		return nil
	}
	for _, t := range h.Keepers() {
		if plan.Started(t.Held()) && t.Held().State != nil {
			return nil
		}
	}
	return fmt.Errorf("the job's aggregate would lack the records that Spark has read up to batch %d of checkpoint %s; for whole totals "+
		"start the job with a new checkpoint and output where Spark's query began, or pass --force to count from here", a.end.BatchID, h.Log().Checkpoint())
}

// written reports whether a sink has the batch in which Spark stopped.
func (a *Adoption) written() bool { return a.Unfinished != nil && a.Unfinished.Written }

func (a *Adoption) goal(t *history.Target) *plan.Positions {
	if t.Spark().BatchID >= a.end.BatchID || t.ForLetters() {
		return a.end
	}
	return a.common
}

// checkTakeOver holds the job against what Spark has left in the sinks and the log.
func (a *Adoption) checkTakeOver(ctx context.Context) error {
	h := a.job.History
	if err := h.CheckAdoptable(); err != nil {
		return err
	}
	if err := h.CheckOtherQueries(); err != nil || !plan.Foreign(h.Log().Last()) {
		return err
	}
	if err := h.Log().CheckSparkSources(ctx); err != nil {
		return err
	}
	// A topic may have been recreated since the job's last receipt.
	if slices.ContainsFunc(h.Keepers(), func(t *history.Target) bool { return plan.Started(t.Held()) && !t.Unwritten() }) {
		return h.Look(ctx)
	}
	return nil
}

func (a *Adoption) planPositions() error {
	h := a.job.History
	committed, pending := h.Log().Committed(), h.Log().Pending()
	anySink := func(is func(*history.Target) bool) bool { return slices.ContainsFunc(h.Keepers(), is) }
	written := pending != nil && anySink(func(t *history.Target) bool { return t.Spark().BatchID == pending.BatchID && t.SparkAhead() })
	// A sink with Spark's record of the batch before would have that of this one.
	wouldShow := anySink(func(t *history.Target) bool { return t.Spark().BatchID >= committed.BatchID })
	switch {
	case plan.Foreign(pending) && plan.Foreign(committed) && !wouldShow:
		return fmt.Errorf("another program planned batch %d in checkpoint %s and may have written it; "+
			"let that program finish the batch first", pending.BatchID, h.Log().Checkpoint())
	case !plan.Started(h.At()) && !written && !plan.Foreign(pending):
		return errors.New("the job has committed nothing, so there is no position to adopt; just run it")
	case h.Outranked() || !plan.Started(committed):
		a.common = a.complete(h.At())
	default:
		a.common = a.complete(committed)
	}
	a.end = a.common
	if written {
		a.end = a.complete(pending)
		if !plan.Started(a.common) {
			a.common = a.end
		}
	}
	if written || (plan.Foreign(pending) && pending.BatchID > h.At().BatchID) {
		a.Unfinished = &UnfinishedBatch{BatchID: pending.BatchID, Written: written}
	}
	return nil
}

// complete makes logged positions the job's. Spark's entries hold only offsets, so
// the rest comes from the last receipt, if the job has run before.
func (a *Adoption) complete(logged *plan.Positions) *plan.Positions {
	if !plan.Foreign(logged) {
		return logged
	}
	h := a.job.History
	last := plan.Unstarted()
	for _, t := range h.Keepers() {
		if !t.Unwritten() && t.Held().BatchID > last.BatchID {
			last = t.Held()
		}
	}
	if last.BatchID == logged.BatchID { // an adoption that was interrupted
		return last
	}
	own := plan.Successor(last)
	own.BatchID = logged.BatchID
	for k, p := range logged.Positions {
		span, _ := h.Survey().Span(k)
		adopted := sink.Position{TopicID: span.TopicID, Offset: p.Offset, Epoch: plan.EpochOf(last)}
		// Spark stores no leader epoch, so only a position that it has left alone has one.
		if was := last.Positions[k]; was.TopicID == span.TopicID && was.Offset == p.Offset {
			adopted.LeaderEpoch = was.LeaderEpoch
		}
		own.Positions[k] = adopted
		if origin, known := own.Origins[k]; !known || p.Offset < origin {
			own.Origins[k] = p.Offset
		}
	}
	return h.Stamp(own, logged.Time)
}

func (a *Adoption) describe(t *history.Target, to *plan.Positions) {
	for _, m := range describeJump(a.job.History.Survey(), t.String(), t.Held(), to) {
		if t.Spark().BatchID >= to.BatchID {
			m.Present, m.Skipped, m.Lost = m.Skipped+m.Lost, 0, 0
		}
		a.Moves = append(a.Moves, m)
	}
}

// logLacks reports whether the log's committed entry for the positions is not the job's own.
func (a *Adoption) logLacks(p *plan.Positions) bool {
	h := a.job.History
	committed := h.Log().Committed()
	return p.BatchID == committed.BatchID && (plan.Foreign(committed) || (plan.Same(p, committed) && committed.Job != h.Identity()))
}

// Apply makes the adoption. It writes the sinks before the log, which they outrank.
func (a *Adoption) Apply(ctx context.Context) error {
	if !plan.Started(a.end) || (len(a.moving) == 0 && !a.logLacks(a.end)) {
		return nil
	}
	h := a.job.History
	if err := a.job.prepareToMove(ctx); err != nil {
		return err
	}
	renamed := func(p *plan.Positions) *plan.Positions {
		own := *p
		own.Job, own.QueryID = h.Identity(), h.Log().QueryID()
		return &own
	}
	for _, t := range a.moving {
		if err := a.job.Committer.Move(ctx, t, plan.Jump(t.Held(), renamed(a.goal(t)))); err != nil {
			return err
		}
	}
	if a.logLacks(a.common) {
		if err := h.ReplaceEntry(ctx, renamed(a.common)); err != nil {
			return err
		}
	}
	if !a.written() {
		return nil
	}
	h.Reach(renamed(a.end))
	if len(h.Lagging()) > 0 {
		return h.ReplaceEntry(ctx, h.At())
	}
	return h.LogLeading(ctx)
}
