package engine

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/plan"
)

// A loggedScheduler runs a job that one process writes. It logs each batch,
// takes every sink and then the state through it, and logs it as committed.
type loggedScheduler struct {
	*run
	meter meter
	// looked says that a bounded run can go on planning from the bounds that it has.
	looked bool
}

func (s *loggedScheduler) start(ctx context.Context) (over bool, err error) {
	if err := s.history.Diagnose(); err != nil {
		return false, err
	}
	if err := s.committer.CheckSinks(ctx); err != nil {
		return false, err
	}
	if err := s.state.Open(ctx, s.history); err != nil {
		return false, err
	}
	if s.history.Edited() {
		s.tables.Tidy()
	}
	endedRun, err := s.recover(ctx)
	if err != nil {
		return false, err
	}
	if err := s.tables.Drop(ctx, s.history.Log().Committed().BatchID); err != nil {
		return false, err
	}
	s.mirror(ctx)
	return endedRun && s.bounded(), nil
}

func (s *loggedScheduler) runBatch(ctx, waiting context.Context) (turn, error) {
	h, first := s.history, s.ends == nil
	p, err := s.propose(waiting)
	if s.gaveUp(err) {
		return turn{Proposal: history.Proposal{Last: true}}, nil
	}
	if cutErr := h.LogCuts(ctx, err); cutErr != nil {
		return turn{}, errors.Join(err, cutErr)
	}
	if err != nil {
		return turn{}, orStopped(waiting, err)
	}
	if err := h.Sources().SaveStarts(ctx); err != nil {
		return turn{}, err
	}
	if p.Due {
		return turn{Proposal: p}, s.commit(ctx, p.Batch, s.views())
	}
	if first {
		s.announce(p.Batch, false)
	}
	if p.Last && s.summary.Batches == 0 && h.Backfill() && plan.Started(h.At()) {
		s.Logger.Info("the backfill is complete; to run another, give it a new checkpoint", "job", h.Identity())
	}
	return turn{Proposal: p}, nil
}

// propose plans a batch. A bounded run keeps the bounds it saw first, until a
// loss shows that they no longer hold.
func (s *loggedScheduler) propose(ctx context.Context) (history.Proposal, error) {
	h := s.history
	if !s.looked || !s.Trigger.Bounded() {
		if err := h.Look(ctx); err != nil {
			return history.Proposal{}, err
		}
		s.looked = true
	}
	s.lap.Bounds = s.lap.split()
	if s.ends == nil {
		if err := s.deadline.Call(ctx, s.resolveExtent); err != nil {
			return history.Proposal{}, err
		}
	}
	views := s.views()
	if !s.Trigger.Bounded() {
		s.pace.hold(s.Inputs, h.At(), views, s.lap.started)
	}
	p, err := s.proposer.Propose(ctx, views, s.lap.started)
	s.lap.Plan = s.lap.split()
	return p, err
}

// resolveExtent fixes where the run starts and ends.
func (s *loggedScheduler) resolveExtent(ctx context.Context) (err error) {
	sources := s.history.Sources()
	if err := sources.ResolveStarts(ctx, s.history.At()); err != nil {
		return err
	}
	if s.ends, err = sources.Ends(ctx); err != nil {
		return err
	}
	if s.Trigger.Bounded() {
		s.meter = meter{tell: s.OnAdvance, total: min(s.lag(), s.proposer.RecordsLeft())}
	}
	return nil
}

// commit takes every sink through one batch from the leading positions.
// The views say what is left to read, and are nil for a batch that only ends a run.
func (s *loggedScheduler) commit(ctx context.Context, b plan.Batch, views []plan.View) error {
	h, c := s.history, s.committer
	s.announce(b, true)
	if err := h.LogPlan(ctx, b, s.state.Outlook(views, b.To)); err != nil {
		return err
	}
	s.lap.LogPlan = s.lap.split()

	var read atomic.Int64
	stopMeter := s.meter.watch(b.Size(), &read)
	d, err := c.Deliver(ctx, b, h.Targets(), &read)
	stopMeter(err == nil)
	if err != nil {
		return err
	}
	defer d.Close()
	h.Reach(d.Reached())
	s.looked = len(d.Outcome().Gaps) == 0
	if err := c.AfterBatch(ctx, plan.Batch{From: b.From, To: h.At()}); err != nil {
		return err
	}
	if err := c.CommitState(ctx, b, d); err != nil {
		return err
	}
	s.lap.Write = s.lap.split()

	if err := h.LogCommit(ctx); err != nil {
		return err
	}
	if err := s.tables.Drop(ctx, b.To.BatchID); err != nil {
		return err
	}
	s.lap.LogCommit = s.lap.split()
	s.mirror(ctx)
	s.report(d)
	return nil
}

// finish commits an empty batch to close a run that its last batch left open.
//
// An edited job that has not reached its sources leaves the run open. The batch
// would record the edit without the topics that it adds, and their expired
// records would then count as lost.
func (s *loggedScheduler) finish(ctx context.Context) error {
	h := s.history
	if !plan.InRun(h.At()) || h.Edited() && s.ends == nil {
		return nil
	}
	s.lap = newLap(s.lap)
	next := h.Stamp(plan.Successor(h.At()), s.lap.started)
	next.RunEnded = true
	return s.commit(ctx, plan.Between(h.At(), next), nil)
}
