package history

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/engine/internal/plan"
)

// StateRemedy says what to do for a job whose state is gone or does not fit its positions.
const StateRemedy = "restore the checkpoint as a whole, or run weir reset --to sinks, which rebuilds the state of a job with an aggregate and empties any other"

// CheckStores stops a job whose checkpoint or state has been deleted under it.
// Its writes would otherwise go on, and leave one that no start can use.
func (h *History) CheckStores(ctx context.Context) error {
	if c := h.config.Checkpoint; c != nil && h.log.queryID != "" {
		id, err := c.QueryID(ctx)
		if err != nil {
			return err
		}
		if id != h.log.queryID {
			return h.checkpointDeleted(ctx, id == "")
		}
	}
	if h.config.State == nil {
		return nil
	}
	return h.config.State.Check(ctx)
}

func (h *History) checkpointDeleted(ctx context.Context, vacant bool) error {
	remedy := "restore it, or start the job again to go on from the receipts in its sinks"
	if h.config.State != nil {
		remedy = "the job's state was in it, so " + StateRemedy
	}
	stop := fmt.Errorf("checkpoint %s has been deleted or replaced while the job ran; %s", h.config.Checkpoint, remedy)
	if !h.Backfill() || !vacant {
		return stop
	}
	// Without its bounds, the next start would be another backfill, and repeat the rows.
	return errors.Join(stop, h.sources.saveStartsAgain(ctx))
}

// FindDeletedSink returns an error for the first of the sinks that has lost its
// receipt since this process saw it. A sink that does not answer is passed over.
func (h *History) FindDeletedSink(ctx context.Context, targets []*Target) error {
	for _, t := range targets {
		if !t.Keeps() {
			continue
		}
		if stored, unread := h.Receipt(ctx, t); unread == nil && t.wentBack(stored) {
			return h.sinkDeleted(ctx, t, stored)
		}
	}
	return nil
}

func (h *History) sinkDeleted(ctx context.Context, t *Target, stored *plan.Positions) error {
	c := h.config.Checkpoint
	event := "has been deleted or emptied"
	if plan.Started(stored) {
		event = fmt.Sprintf("has been set back to batch %d", stored.BatchID)
	}
	remedy := "restore it, or " + strandedRemedy
	if c == nil && len(h.Keepers()) == 1 {
		remedy = "restore it, since the job has no other record of its position and would start afresh"
	}
	stop := fmt.Errorf("%s %s while the job ran, so batch %d of job %s is gone; %s", t, event, t.held.BatchID, h.identity, remedy)
	if !t.ForLetters() || c == nil {
		return stop
	}
	// The next start would take the dead-letter sink for a new one.
	return errors.Join(stop, c.NoteDeletedSink(ctx, t.String(), h.log.committed.BatchID))
}
