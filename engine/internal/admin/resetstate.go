package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/commit"
	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/opstate"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
)

// A StateChoice says what a reset does with a job's state, as engine.Target describes.
type StateChoice string

// The zero choice is the default.
const (
	KeepState      StateChoice = "keep"
	RebuildState   StateChoice = "rebuild"
	SurvivingState StateChoice = "surviving"
	EmptyState     StateChoice = "empty"
)

// StateChoices lists all but the default.
var StateChoices = []StateChoice{KeepState, RebuildState, SurvivingState, EmptyState}

// A stateReset is what a reset does with the state.
type stateReset struct {
	Job
	opstate.Standing
	rebuilder commit.Rebuilder
	choice    StateChoice
	// back says that the job will read records again which the state has taken.
	back bool
	// past, unless nil, is what the state is made from. With replace, that goes for
	// all of it, and takes effect only once the sinks have moved.
	past    *plan.Batch
	replace bool
	// totals are the lagging sinks that need the state as it was where they stand.
	totals [][]*history.Target
}

// clears reports whether the state is simply given up, as is the default without an aggregate.
func (s *stateReset) clears() bool {
	return !s.State.Kept() || !s.State.HasTotals() && (s.choice == "" || s.choice == EmptyState)
}

// partial reports whether the user has accepted totals that lack some records.
func (s *stateReset) partial() bool { return s.choice == SurvivingState || s.choice == EmptyState }

// skipsLost reports whether that also lets lagging sinks pass over a loss.
func (s *stateReset) skipsLost() bool { return s.partial() && len(s.totals) > 0 }

func (s *stateReset) usable() bool { return s.Current || s.Behind }

// planState decides from a stamp, which may be nil, and refuses what would make totals partial.
func (r *Reset) planState(stamp *opstate.Stamp) (*stateReset, error) {
	h := r.job.History
	s := &stateReset{Job: r.job, Standing: r.job.State.StandingOf(stamp, h), choice: r.to.State}
	s.rebuilder = s.Committer.Rebuilder()
	if s.clears() {
		return s, nil
	}
	// Under an edit, the last batch cannot be taken as it was.
	s.Behind = s.Behind && (!s.Lacking || s.choice == KeepState)
	s.back = r.to.Offsets != nil && plan.Jump(h.At(), r.next).GoesBack()
	for _, group := range r.catchUps {
		inStep := s.Behind && plan.Same(group[0].Held(), h.Log().Committed())
		if !inStep && slices.ContainsFunc(group, func(t *history.Target) bool { return s.Committer.Pipeline.Output(t.Index()).Aggregated }) {
			s.totals = append(s.totals, group)
		}
	}
	nothing := plan.Jump(h.At(), h.At())
	switch {
	case s.choice == EmptyState:
		s.past, s.replace = &nothing, true
	case s.choice == KeepState && !s.usable():
		return nil, errors.New("the job's state is missing, damaged or that of another batch, so it cannot be kept; leave out --state to rebuild it")
	case s.choice == KeepState && s.back && s.State.HasTotals():
		return nil, errors.New("the reset goes back, so with the state as it is the totals would count records twice; leave out --state to rebuild it")
	case s.choice == KeepState:
		s.past = &nothing
	case s.back:
		s.past, s.replace = new(s.rebuilder.PastOf(earlierOf(h.At(), r.next))), true
	case s.choice == RebuildState || s.Lacking || !s.usable():
		s.past = new(s.rebuilder.PastOf(h.At()))
	}
	return s, s.checkWhole()
}

// earlierOf gives a reset's positions without the records that it skips.
func earlierOf(at, next *plan.Positions) *plan.Positions {
	earlier := plan.Successor(next)
	earlier.BatchID = next.BatchID
	for k, p := range at.Positions {
		if to := next.Positions[k]; !plan.OtherTopic(p.TopicID, to.TopicID) && p.Offset < to.Offset {
			earlier.Positions[k] = p
		}
	}
	return earlier
}

func (s *stateReset) rebuilds() bool {
	return s.past != nil && s.choice != KeepState && s.choice != EmptyState
}

// checkWhole refuses now what can be known without reading.
func (s *stateReset) checkWhole() error {
	h, c := s.History, s.rebuilder
	for _, group := range s.totals {
		if h.Survey().CatchUp(group[0].Held(), h.At()).GoesBack() {
			return fmt.Errorf("%s holds totals of offsets that the job has gone back from; empty it and run weir reset --to sinks again, "+
				"or go on with weir adopt", group[0])
		}
	}
	if s.partial() || !s.rebuilds() && len(s.totals) == 0 {
		return nil
	}
	past := c.PastOf(h.At())
	offsets := map[string]int64{}
	for _, part := range past.Ranges {
		offsets[part.Input] += part.Size()
	}
	if s.back {
		past = *s.past
	}
	if err := c.CheckWhole(past); err != nil {
		return err
	}
	return c.CheckCounts(offsets, s.Summary)
}

func (s *stateReset) describe(c *Change, stamp *opstate.Stamp) {
	switch {
	case s.clears():
		c.ClearsState = s.State.Kept() || s.State.Outlined()
	case s.choice == EmptyState:
		c.ClearsState = true
	case s.rebuilds():
		c.State, c.Reread = RebuildState, s.past.Size()
		c.KeepsUnedited = !s.replace && s.keep() == flow.KeepUnedited
	default:
		c.State = KeepState
	}
	if len(s.totals) > 0 {
		c.Reread = s.rebuilder.PastOf(s.History.At()).Size()
	}
	if c.Reread > 0 && s.partial() {
		past := s.rebuilder.PastOf(s.History.At())
		if s.back {
			past = *s.past
		}
		for _, part := range past.Ranges {
			for _, g := range s.History.Survey().LostIn(part) {
				c.RereadLost += g.Until - g.From
			}
		}
	}
	if c.ClearsState && stamp != nil {
		c.Waiting = stamp.Waiting
	}
}

// final reports whether the leading batch ended a backfill.
func (s *stateReset) final() bool {
	o := s.History.Log().Outlook(s.History.At().BatchID)
	return o != nil && o.Final && !s.back
}

// prepare catches the sinks up, and readies the state for the positions that they
// are about to move to. It returns the summary for their receipts.
func (s *stateReset) prepare(ctx context.Context, r *Reset) (*sink.StateSummary, error) {
	h, c := s.History, s.rebuilder
	skipLost := r.to.SkipLost || s.skipsLost()
	if !s.clears() && !s.usable() {
		if err := s.State.GiveUp(ctx); err != nil {
			return nil, err
		}
	}
	for _, group := range r.catchUps {
		if !slices.ContainsFunc(s.totals, func(other []*history.Target) bool { return other[0] == group[0] }) {
			if err := c.CatchUpForReset(ctx, group, skipLost, s.partial() || s.choice == KeepState); err != nil {
				return nil, err
			}
		}
	}
	if s.clears() {
		return nil, nil
	}
	// State that is about to be replaced as a whole need not take the last batch.
	if s.Behind && (!s.replace || len(s.totals) > 0) {
		if err := c.TakeLastBatch(ctx, s.partial() || s.choice == KeepState); err != nil {
			return nil, err
		}
	}
	rebuild := commit.Rebuild{To: h.At(), Want: s.Summary, Keep: s.keep(), Final: s.final(), Partial: s.partial()}
	for _, group := range s.totals {
		if _, err := c.CatchUpTotals(ctx, group, rebuild, skipLost); err != nil {
			return nil, err
		}
	}
	rebuild.Partial = rebuild.Partial || s.choice == KeepState
	if s.replace {
		rebuild.To, rebuild.Keep = r.next, flow.KeepAll
		if s.back {
			rebuild.Want, rebuild.Taken = nil, s.Summary
		}
		return c.Rebuild(ctx, *s.past, rebuild)
	}
	// Catching a sink up has rebuilt the state on its way.
	if s.past != nil && len(s.totals) == 0 {
		if _, err := c.Rebuild(ctx, *s.past, rebuild); err != nil {
			return nil, err
		}
	}
	return s.State.Stamp().Summary, s.State.Carry(ctx, h.At(), r.next)
}

func (s *stateReset) keep() flow.Keep {
	switch {
	case s.choice == RebuildState || !s.usable():
		return flow.KeepNone
	case s.choice == KeepState:
		return flow.KeepUsable
	}
	return flow.KeepUnedited
}

// finish follows the sinks' move.
func (s *stateReset) finish(ctx context.Context, final bool) error {
	h := s.History
	if s.clears() {
		return s.State.Clear(ctx, h)
	}
	if s.replace {
		if err := s.rebuilder.TakeAside(ctx, h.At(), h.At().State, final); err != nil {
			return err
		}
	}
	s.State.NoteKept(h, final)
	return nil
}
