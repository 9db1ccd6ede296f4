// Package opstate owns the state of a job's steps: the lock on its
// store, the stamp that says which batch it took last, and the rules by which it
// fits the job's history.
//
// Invariants:
//  1. The state takes a batch after every sink has, and before the log says so.
//     So it is at the start of any batch that some sink may still lack.
//  2. It takes every batch, so one that is anywhere else belongs to another history.
//  3. An aggregate's state has taken all the job's records, unless a reset was told otherwise.
package opstate

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/execute"
	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
)

// Config says where the state is, and whose.
type Config struct {
	// Place and Checkpoint may be nil.
	Place      flow.State
	Checkpoint *checkpoint.Log
	Pipeline   *execute.Pipeline
	// Columns is what [ReadColumns] gave for the pipeline.
	Columns flow.History
	// Memory is the store's budget in bytes.
	Memory int64
	// Force gives up state that no longer suits the job.
	Force  bool
	Logger *slog.Logger
}

// A State is that of one job. A job whose steps keep none has one that never opens.
type State struct {
	config Config
	// store is nil unless the state is open.
	store flow.Store
	stamp Stamp
	wake  wake
	// savedNames counts the joins' column names that the checkpoint has.
	savedNames int
}

// New does no I/O.
func New(c Config) *State { return &State{config: c, savedNames: len(c.Columns.JoinNames)} }

// Kept reports whether the job keeps state from batch to batch.
func (s *State) Kept() bool { return s.config.Pipeline.HasState() && s.config.Checkpoint != nil }

// Outlined reports whether the job has a place for state and lacks its transforms,
// as one does that is only looked at while its columns are in a registry.
func (s *State) Outlined() bool { return s.config.Pipeline.Plan() == nil && s.config.Place != nil }

// IsOpen reports whether this process holds the state.
func (s *State) IsOpen() bool { return s.store != nil }

// Stamp describes the open state.
func (s *State) Stamp() Stamp { return s.stamp }

// Size estimates the bytes of the open state, and is zero for any other.
func (s *State) Size() int64 {
	if !s.IsOpen() {
		return 0
	}
	return s.store.Size()
}

// IsAt reports whether the state is open, and has taken the batches up to p.
func (s *State) IsAt(p *plan.Positions) bool { return s.IsOpen() && s.stamp.matches(p) }

// Check fails if the open state has been deleted.
func (s *State) Check(ctx context.Context) error {
	if !s.IsOpen() {
		return nil
	}
	return unusable(s.store.Check(ctx))
}

// Open locks the state, if the job keeps any, and makes sure that it fits the
// history. The caller closes it in any case.
func (s *State) Open(ctx context.Context, h *history.History) error {
	committed := h.Log().Committed()
	if !s.Kept() {
		if err := s.checkHeldRows(h); err != nil {
			return err
		}
		if h.Log().Outlook(committed.BatchID) != nil {
			s.config.Logger.Warn("the job no longer has a step with state, so it gives that state up; weir/state in its checkpoint can be deleted")
		}
		return nil
	}
	if err := s.openStore(ctx, flow.Use{}); err != nil {
		return unusable(err)
	}
	stamp, err := s.parseStamp(s.store.Stamp())
	if err != nil {
		return err
	}
	empty, err := s.judge(h, stamp)
	if err != nil && h.MovedOn(ctx) {
		return fmt.Errorf("%w: another process has taken the job further while this one started; run one copy of a job at a time", sink.ErrFenced)
	} else if err != nil {
		return err
	}
	if !empty {
		s.stamp = *stamp
		return nil
	}
	if plan.Started(committed) && !s.HasTotals() {
		s.config.Logger.Warn("the job has had no state so far, so its steps with state know only the records from here on", "batch", committed.BatchID+1)
	}
	return s.openEmpty(ctx, committed)
}

func (s *State) openStore(ctx context.Context, use flow.Use) error {
	use.Memory, use.Overwrites = s.config.Memory, s.HasTotals()
	store, err := s.config.Place.Open(ctx, use)
	if err == nil {
		s.store = store
	}
	return err
}

// openEmpty gives up any content, for a job that goes on from the positions.
// The stamp is not stored until the first commit.
func (s *State) openEmpty(ctx context.Context, at *plan.Positions) error {
	if err := s.Close(); err != nil {
		return err
	}
	s.stamp = stampOf(at, flow.Result{})
	return s.openStore(ctx, flow.Use{Fresh: true})
}

// Close releases the state, if it is open.
func (s *State) Close() error {
	if !s.IsOpen() {
		return nil
	}
	store := s.store
	s.store = nil
	return store.Close()
}

// Lock takes the state for a reset, unless a running job has it or a newer release
// wrote it. Damage is no obstacle: the reset is how to be rid of that.
// It returns the stamp of sound state, or nil. The caller closes the state in any case.
func (s *State) Lock(ctx context.Context) (stamp *Stamp, err error) {
	if !s.Kept() {
		return nil, nil
	}
	if err = s.openStore(ctx, flow.Use{Verify: true}); err == nil {
		stamp, err = s.parseStamp(s.store.Stamp())
	}
	if stamp != nil {
		s.stamp = *stamp
		err = s.config.Pipeline.Plan().Fits(stamp.Steps)
	}
	if isSound(err) {
		return nil, err
	}
	return stamp, nil
}

// Clear replaces the state by an empty one at the history's leading positions.
func (s *State) Clear(ctx context.Context, h *history.History) error {
	if !s.Kept() {
		return nil
	}
	if err := s.SaveJoinNames(ctx); err != nil {
		return err
	}
	if err := s.openEmpty(ctx, h.At()); err != nil {
		return err
	}
	h.Log().NoteState(h.At().BatchID, &plan.Outlook{})
	return s.storeStamp(ctx)
}
