package opstate

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
)

// Diagnose returns what would keep the job from using its state. It writes
// nothing, and comes before any planning, which may drop the pending batch.
func (s *State) Diagnose(ctx context.Context, h *history.History) error {
	switch {
	case s.Outlined() || h.Diagnose() != nil:
		return nil
	case !s.Kept():
		return s.checkHeldRows(h)
	}
	peek := func() error {
		stamp, err := s.parseStamp(s.config.Place.Peek(ctx))
		if err == nil {
			_, err = s.judge(h, stamp)
		}
		return err
	}
	if peek() == nil {
		return nil
	}
	// A live copy of the job may have moved on between the looks.
	problem := peek()
	if h.MovedOn(ctx) {
		return nil
	}
	return problem
}

// judge says whether the job can go on from a stamp, which may be nil, or is to
// start with empty state because it has had none so far.
func (s *State) judge(h *history.History, stamp *Stamp) (empty bool, err error) {
	place := s.config.Place
	var misfit error
	if stamp != nil {
		misfit = s.config.Pipeline.Plan().Fits(stamp.Steps)
	}
	if errors.Is(misfit, flow.ErrNewer) {
		return false, fmt.Errorf("state in %s: %w", place, misfit)
	}
	at, committed := h.At(), h.Log().Committed()
	switch {
	case stamp.matches(at) && len(h.Lagging()) == 0:
	case h.Outranked():
		return false, s.mismatch(stamp, at)
	case stamp.matches(committed):
		if !plan.Same(at, committed) && h.Edited() && !s.config.Force {
			return false, fmt.Errorf("the job was edited while batch %d is in the sinks but not in its state; run the job once as it was, "+
				"or pass --force to take the batch into the state as the job is now", at.BatchID)
		}
	case stamp.matches(at):
		return false, fmt.Errorf("%s lacks batch %d, but the state in %s has moved past it; run the job once without that sink, "+
			"or run weir reset --to sinks to catch it up", h.Lagging()[0][0], at.BatchID, place)
	case h.Log().Outlook(committed.BatchID) == nil:
		if s.HasTotals() && plan.HasMoved(committed) {
			return false, fmt.Errorf("%w, so its totals would lack the records that the job has read; run weir reset --to sinks to build them "+
				"from Kafka, or with --state empty to count from here", s.lacking(nil))
		}
		return true, nil
	default:
		return false, s.mismatch(stamp, committed)
	}
	if err := s.lacking(stamp.Steps); err != nil {
		return false, withRemedy(err)
	}
	if misfit != nil && !s.config.Force {
		return false, fmt.Errorf("the state in %s does not suit the job: %w; undo the edit, or pass --force to go on without that step's state", place, misfit)
	}
	return false, nil
}

func (s *State) mismatch(stamp *Stamp, want *plan.Positions) error {
	var found string
	switch {
	case stamp == nil:
		found = "is missing, as it also is in a checkpoint that was copied between a disk and S3"
	case stamp.BatchID == want.BatchID:
		found = "is that of other offsets"
	case stamp.BatchID == sink.NoBatch:
		found = "is that of a reset which did not finish"
	default:
		found = fmt.Sprintf("is that of batch %d", stamp.BatchID)
	}
	harm := "rows could be repeated or left unmatched"
	if s.HasTotals() {
		harm = "its totals would be wrong"
	}
	return fmt.Errorf("the job goes on after batch %d, but its state in %s %s, so %s; %s",
		want.BatchID, s.config.Place, found, harm, history.StateRemedy)
}

// checkHeldRows stops a job without state whose last batch may have left rows
// waiting in a step. They count as written, and nothing would write them.
func (s *State) checkHeldRows(h *history.History) error {
	if o := h.Log().Outlook(h.At().BatchID); o != nil && o.HoldsRows && !s.config.Force {
		return errors.New("the job no longer has its join or aggregate, in which rows may still wait; undo the edit, " +
			"after which weir status shows them, or pass --force to give them up")
	}
	return nil
}

// CheckNewSchema fails if the open state does not suit the transforms as a newer schema has made them.
func (s *State) CheckNewSchema() error {
	if err := s.lacking(s.stamp.Steps); err != nil && s.stamp.Steps != nil {
		return withRemedy(err)
	}
	if err := s.config.Pipeline.Plan().Fits(s.stamp.Steps); err != nil && !s.config.Force {
		return fmt.Errorf("the state in %s does not suit it: %w; pass --force to go on without that step's state", s.config.Place, err)
	}
	return nil
}
