package engine

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// A Plan is the batch that a query would run next.
type Plan struct {
	// Job is the name that the sinks keep the receipts under.
	Job     string
	BatchID int64
	// Due is false if the query would wait, or end, without running a batch.
	Due bool
	// Replay says that the batch was planned by an earlier run.
	Replay bool
	// Ranges has an entry for every partition, sorted, also those left unread.
	Ranges []PlannedRange
	// Tasks counts the pieces that the workers would share.
	Tasks int
	// Gaps lists the losses that the batch would move across.
	Gaps []sink.Gap
	// State describes the steps with state before the batch. Only [Query.OnPlan]
	// gets it, and only for a job that keeps state.
	State *StateProgress
}

// A PlannedRange is one partition's part in a [Plan].
type PlannedRange struct {
	Source string
	source.Range
	// Latest is where the log ends now.
	Latest int64
}

// Check returns what would stop the query before its first record: it tries the
// sources, the sinks and the hook, and plans a batch. It writes nothing.
func Check(ctx context.Context, q Query) error {
	_, err := withJob(ctx, q, func(j *job) (history.Proposal, error) {
		stateErr := j.state.Diagnose(ctx, j.history)
		p, err := j.preview(ctx)
		return p, errors.Join(err, stateErr, j.committer.CheckSinks(ctx))
	})
	return err
}

// Preview returns the batch that [Run] would run first. It writes nothing.
func Preview(ctx context.Context, q Query) (Plan, error) {
	return withJob(ctx, q, func(j *job) (Plan, error) {
		j.state.Look(ctx)
		p, err := j.preview(ctx)
		if err != nil {
			return Plan{}, err
		}
		first := Plan{Job: j.history.Identity(), BatchID: p.To.BatchID, Due: p.Due, Replay: p.Replay, Ranges: describeRanges(j.history, p.Batch), Gaps: p.Gaps}
		tasks := j.pool.Tasks(p.Batch)
		for _, ok := tasks.Next(); ok; _, ok = tasks.Next() {
			first.Tasks++
		}
		return first, nil
	})
}

func (j *job) preview(ctx context.Context) (history.Proposal, error) {
	h := j.history
	if err := errors.Join(h.Diagnose(), h.Look(ctx)); err != nil {
		return history.Proposal{}, err
	}
	views, err := j.proposer.FirstViews(ctx)
	if err != nil {
		return history.Proposal{}, err
	}
	if lagging := h.Lagging(); len(lagging) > 0 {
		catchUp := history.Proposal{Batch: h.Survey().CatchUp(lagging[0][0].Held(), h.At()), Due: true, Replay: true}
		return catchUp, j.proposer.CheckLossesAhead(plan.Locate(h.At(), views))
	}
	return j.proposer.Propose(ctx, views, time.Now())
}
