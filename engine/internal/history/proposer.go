package history

import (
	"context"
	"slices"
	"time"

	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/source"
)

// A Proposer works out the next batch from a history. It writes nothing.
type Proposer struct {
	History *History
	Loss    plan.LossPolicy
	// MaxRecords is the most that a run reads, if it is positive.
	MaxRecords int64
	// WantsRun reports whether the job's actions need a run to begin, which may be its first.
	WantsRun func(first bool) bool
	// Releases, unless nil, reports whether a batch at that time would release rows that wait in the state.
	Releases func(time.Time) bool
	// CountRecords reads a batch only to count its records.
	CountRecords func(context.Context, plan.Batch) (int64, error)
}

// A Proposal is the batch that a trigger would run.
type Proposal struct {
	plan.Batch
	// Due is false if there is nothing to do.
	Due bool
	// Replay says that the batch takes its ends from a pending entry.
	Replay bool
	// Last says that the trigger has no batch after this one.
	Last bool
	// Remaining counts the offsets that wait after the batch.
	Remaining int64
}

// singleBatch reports whether a run is one batch of any size.
func (p *Proposer) singleBatch() bool {
	return p.History.OneOff() || p.History.config.Trigger.Kind == plan.Once
}

// Views describes the inputs to the planner, as of the last look, given where the run ends in each.
func (p *Proposer) Views(ends []source.Offsets) []plan.View {
	h := p.History
	views := make([]plan.View, len(h.sources.inputs))
	for i, in := range h.sources.inputs {
		views[i] = plan.View{
			ID: in.ID, Bounds: h.sources.bounds[in.ID], Covers: in.Source.Covers, Cuts: h.log.cuts, Limit: ends[i],
			Fixed: h.Backfill(), Edited: h.Edited(), MaxOffsets: in.MaxOffsets,
		}
		if !plan.HasInput(h.at, in.ID) {
			views[i].Start = h.sources.starts[i].Positions()
		}
		switch {
		case p.singleBatch():
			views[i].MaxOffsets = 0
		case h.Backfill() && in.MaxOffsets == 0:
			views[i].MaxOffsets = plan.BackfillPiece
		}
	}
	return views
}

// FirstViews is what a run would plan from once it has recovered.
// The bounds must have been looked up.
func (p *Proposer) FirstViews(ctx context.Context) ([]plan.View, error) {
	h := p.History
	h.log.dropOvertakenPlan(h.at)
	if err := h.sources.ResolveStarts(ctx, h.at); err != nil {
		return nil, err
	}
	ends, err := h.sources.Ends(ctx)
	if err != nil {
		return nil, err
	}
	return p.Views(ends), nil
}

// Propose plans the next batch. It does not look at the sources again.
func (p *Proposer) Propose(ctx context.Context, views []plan.View, now time.Time) (Proposal, error) {
	h, replay := p.History, p.replayable()
	if replay {
		now = h.log.pending.Time
		for i, in := range h.sources.inputs {
			views[i].Limit, views[i].MaxOffsets, views[i].Held = in.liveOffsets(h.log.pending), 0, false
		}
	}
	budget := p.RecordsLeft()
	next, remaining := plan.Advance(h.at, views, budget)
	if p.singleBatch() && budget != plan.Unlimited {
		var err error
		if next, remaining, err = p.advanceByRecords(ctx, views, budget); err != nil {
			return Proposal{}, err
		}
	}
	return p.complete(Proposal{Batch: plan.Between(h.at, h.Stamp(next, now)), Replay: replay, Remaining: remaining})
}

// replayable reports whether the pending batch is still what the job would do.
// After an edit it is planned afresh, which is safe because no sink has it.
func (p *Proposer) replayable() bool {
	h := p.History
	pending := h.log.pending
	if pending == nil || pending.BatchID != h.at.BatchID+1 || pending.Definition != h.config.Definition {
		return false
	}
	return !slices.ContainsFunc(h.sources.starts, (*start).isNew) && (pending.Job == h.identity || pending.Writer == "")
}

// complete decides whether a batch is worth running, and its place in the run.
func (p *Proposer) complete(b Proposal) (Proposal, error) {
	h, next := p.History, b.To
	b.Gaps = p.WithLostPlans(b.Gaps)
	b.Last = p.singleBatch() || (h.config.Trigger.Bounded() && b.Remaining == 0 && !b.Replay)
	if b.GoesBack() && (b.Remaining > 0 || b.Replay) {
		b.Last = false // the batch has read nothing
	}
	b.Due = len(b.Moves) > 0 || h.log.pending != nil || h.owesLetters() || p.Releases != nil && p.Releases(next.Time)

	finishedBackfill := h.Backfill() && plan.Started(h.at) && !b.Due
	if !plan.InRun(h.at) && !finishedBackfill && (p.WantsRun(h.at.Run == 0) || (b.Due && p.MaxRecords > 0)) {
		next.Run, next.RunEnded = next.Run+1, false
		next.RowsBeforeRun, next.RecordsBeforeRun = h.at.Rows, h.at.Totals.Records()
		b.Due = true
	}
	if b.Last && plan.InRun(next) {
		next.RunEnded, b.Due = true, true
	}
	return b, p.Loss.Refuse(b.Gaps)
}

// RecordsLeft is how many more records this run may read.
func (p *Proposer) RecordsLeft() int64 {
	switch at := p.History.at; {
	case p.MaxRecords <= 0:
		return plan.Unlimited
	case plan.InRun(at):
		return max(0, p.MaxRecords-(at.Totals.Records()-at.RecordsBeforeRun))
	}
	return p.MaxRecords
}

// advanceByRecords is [plan.Advance] for a run's only batch, which must hold a
// given number of records. Offsets are not records, so it counts them by reading.
func (p *Proposer) advanceByRecords(ctx context.Context, views []plan.View, records int64) (*plan.Positions, int64, error) {
	at := p.History.at
	for reached := at; ; {
		next, remaining := plan.Advance(reached, views, records)
		piece := plan.Between(reached, next)
		if piece.GoesBack() {
			return next, remaining, nil
		}
		found, err := p.CountRecords(ctx, piece)
		if err != nil {
			return nil, 0, err
		}
		if reached != at {
			next.BatchID, next.Gaps = reached.BatchID, append(reached.Gaps, next.Gaps...)
		}
		reached = next
		records -= found
		if records == 0 || remaining == 0 {
			return reached, remaining, nil
		}
	}
}
