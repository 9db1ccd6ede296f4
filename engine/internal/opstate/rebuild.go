package opstate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/execute"
	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
)

// HasTotals reports whether the job keeps an aggregate's state, which must never
// start empty unless the user has said so.
func (s *State) HasTotals() bool { return s.Kept() && s.config.Pipeline.HasAggregate() }

// HoldsRows reports whether the job keeps state in which rows may wait for a watermark.
func (s *State) HoldsRows() bool { return s.Kept() && s.config.Pipeline.Plan().HoldsRows() }

// lacking returns an error if some metadata has no totals for an aggregate of the
// job, or rows without a column for a join.
func (s *State) lacking(steps json.RawMessage) error {
	if !s.Kept() {
		return nil
	}
	err := s.config.Pipeline.Plan().Lacks(steps)
	if !s.HasTotals() && !errors.Is(err, flow.ErrNotStored) {
		return nil // the metadata is unreadable, which Fits reports
	}
	return err
}

// withRemedy completes an error of [State.lacking].
func withRemedy(cause error) error {
	if errors.Is(cause, flow.ErrNotStored) {
		return fmt.Errorf("%w; run weir reset --to sinks with --state rebuild to read them again, with --state keep to "+
			"take it for NULL in those rows, or undo the edit", cause)
	}
	return fmt.Errorf("%w, so its totals would lack the records that the job has read; run weir reset --to sinks to rebuild them "+
		"from Kafka, with --state keep to go on with the state as it is, or undo the edit", cause)
}

// A Standing is how the stored state relates to a job's history.
type Standing struct {
	// Current says that it has taken the leading batch, and Behind that it lacks only that.
	Current, Behind bool
	// Lacking says that an aggregate has no totals in it, or a join no column that it needs.
	Lacking bool
	// Summary is that of current state, and otherwise what the receipts say.
	Summary *sink.StateSummary
}

// StandingOf takes a stamp, which is nil if there is none that can be read.
func (s *State) StandingOf(stamp *Stamp, h *history.History) Standing {
	at := h.At()
	found := Standing{Current: stamp.matches(at), Summary: at.State}
	found.Behind = !found.Current && stamp.matches(h.Log().Committed()) && h.FollowsLogged(h.Log().Committed())
	found.Lacking = stamp != nil && s.lacking(stamp.Steps) != nil
	if found.Current {
		found.Summary = stamp.Summary
	}
	return found
}

// GiveUp opens the state empty, and at no positions until a rebuild gives it some.
func (s *State) GiveUp(ctx context.Context) error { return s.openEmpty(ctx, plan.Unstarted()) }

// CommitRebuild stores what a rebuild has made, for a job at some positions.
func (s *State) CommitRebuild(ctx context.Context, at *plan.Positions, keep flow.Keep, r execute.Result, summary *sink.StateSummary) error {
	if keep == flow.KeepNone || s.stamp.Steps == nil && keep != flow.KeepAll {
		s.stamp = stampOf(at, *r.State)
	}
	s.stamp.Steps = r.State.Metadata
	if keep != flow.KeepAll {
		s.stamp.Summary = summary
	}
	text, err := json.Marshal(s.stamp)
	if err != nil {
		return err
	}
	return r.Transforms.Commit(ctx, text)
}

// Carry lets state that is at some positions stand also for those that a reset
// leads to. It comes before the sinks move, so that no crash leaves it behind.
func (s *State) Carry(ctx context.Context, from, to *plan.Positions) error {
	s.stamp.place, s.stamp.Also = placeOf(from), new(placeOf(to))
	return s.storeStamp(ctx)
}

func (s *State) storeStamp(ctx context.Context) error {
	text, err := json.Marshal(s.stamp)
	if err != nil {
		return err
	}
	changes := s.store.Begin()
	defer changes.Discard()
	return changes.Commit(ctx, text)
}

// NoteKept makes the log's next entry for the leading positions say that the job has state.
func (s *State) NoteKept(h *history.History, final bool) {
	holdsRows := s.config.Pipeline.Plan().HoldsRows() && !final
	h.Log().NoteState(h.At().BatchID, &plan.Outlook{Version: plan.OutlookVersion, Watermark: s.stamp.Watermark, Final: final, HoldsRows: holdsRows})
}
