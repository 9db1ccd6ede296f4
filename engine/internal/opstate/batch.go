package opstate

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/execute"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
)

// Outlook describes what is left to read after a batch that ends at to. It is nil
// unless the state is open. The views are nil for a batch that only ends a run.
func (s *State) Outlook(views []plan.View, to *plan.Positions) *plan.Outlook {
	if !s.IsOpen() {
		return nil
	}
	o := &plan.Outlook{Version: plan.OutlookVersion, Watermark: s.stamp.Watermark, Surveyed: len(views) > 0}
	for i, v := range views {
		if s.config.Pipeline.Stateful(i) {
			o.AddBacklog(v, to)
		}
	}
	o.Final = len(views) > 0 && views[0].Fixed && len(o.Backlog) == 0
	o.HoldsRows = s.config.Pipeline.Plan().HoldsRows() && !o.Final
	return o
}

// Releases reports whether a batch at that time would release waiting rows even
// without records, as it may after an idleTimeout.
func (s *State) Releases(now time.Time) bool {
	if !bytes.Equal(s.wake.steps, s.stamp.Steps) {
		s.wake = wake{s.stamp.Steps, s.config.Pipeline.Plan().Wake(s.stamp.Steps)}
	}
	return !s.wake.at.IsZero() && !now.Before(s.wake.at)
}

// Look lets [State.Releases] answer for state that is not open.
func (s *State) Look(ctx context.Context) {
	if !s.Kept() || s.IsOpen() {
		return
	}
	if stamp := s.Peek(ctx); stamp != nil {
		s.stamp = *stamp
	}
}

// A wake is when the state with some metadata releases rows, or zero.
type wake struct {
	steps json.RawMessage
	at    time.Time
}

// Begin gives what the steps with state start a batch with. The outlook is the
// logged one, and nil for a batch that was planned without state.
func (s *State) Begin(o *plan.Outlook) execute.State {
	start := execute.State{Store: s.store, Metadata: s.stamp.Steps}
	if o != nil {
		start.Outlook = flow.Outlook{Backlog: o.BacklogKeys(), Surveyed: o.Surveyed, Final: o.Final, Version1: o.Version < plan.OutlookVersion}
	}
	return start
}

// Commit stores what the steps with state made of the batch that ends at to.
func (s *State) Commit(ctx context.Context, to *plan.Positions, r execute.Result, summary *sink.StateSummary) error {
	before := s.stamp.Watermark
	s.stamp = stampOf(to, *r.State)
	s.stamp.Summary = summary
	text, err := json.Marshal(s.stamp)
	if err != nil {
		return err
	}
	if err := r.Transforms.Commit(ctx, text); err != nil {
		return err
	}
	if r.State.Late > 0 {
		s.config.Logger.Warn("rows came late for a step that may have forgotten their repeats, partners or windows; "+
			"a longer lateness or watermark delay keeps those",
			"step", strings.Join(r.State.LateFor, "; "), "batch", to.BatchID, "late", r.State.Late, "watermark", before)
	}
	if r.State.Untimed > 0 {
		s.config.Logger.Warn("rows whose time is null fall in no window, so an aggregate leaves them out; give them one with coalesce, or filter them",
			"batch", to.BatchID, "rows", r.State.Untimed)
	}
	if r.State.Rewound {
		s.config.Logger.Warn("the watermark had followed a stray time, so it goes back to the records; rows from before may miss repeats and partners",
			"batch", to.BatchID, "from", before, "to", r.State.Watermark)
	}
	return nil
}

// SaveJoinNames logs any new names. It comes before a sink commits rows under them.
func (s *State) SaveJoinNames(ctx context.Context) error {
	names := s.config.Pipeline.Plan().JoinNames()
	if len(names) == s.savedNames {
		return nil
	}
	if err := s.config.Checkpoint.SetJoinNames(ctx, names); err != nil {
		return err
	}
	s.savedNames = len(names)
	return nil
}
