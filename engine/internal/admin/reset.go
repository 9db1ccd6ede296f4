package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// A Target says where a reset moves a job, as engine.Target describes.
type Target struct {
	Offsets  func(input int, b source.Bounds) (source.Offsets, error)
	SkipLost bool
	Sinks    bool
	State    StateChoice
	Replace  bool
}

// A Reset is a move of a job that has been worked out and not yet made.
type Reset struct {
	Change
	job Job
	to  Target
	// catchUps are the sinks that first read records to reach the others.
	catchUps [][]*history.Target
	next     *plan.Positions
	// chosen has the partitions that the target names, and removals what goes from each sink.
	chosen   map[sink.Key]bool
	removals map[*history.Target]*sink.Removal
}

// PlanReset writes nothing. Only a target that replaces rows needs the reader: the
// same job, but for passing over bad records in silence.
func (j Job) PlanReset(ctx context.Context, to Target, reader Job) (*Reset, error) {
	h := j.History
	if err := errors.Join(h.CheckSpark(), h.CheckOwedLetters()); err != nil {
		return nil, err
	}
	if err := h.Look(ctx); err != nil {
		return nil, err
	}
	// Rows come back as they were only from the state as it was.
	if to.Replace && to.State == "" && !j.State.HasTotals() {
		to.State = RebuildState
	}
	r := &Reset{job: j, to: to, chosen: map[sink.Key]bool{}}
	if to.Offsets == nil {
		if err := r.planCatchUps(); err != nil {
			return nil, err
		}
	} else if j.State.HasTotals() {
		h.LowerOrigins()
	}
	if err := r.planPositions(ctx); err != nil {
		return nil, err
	}
	stamp := j.State.Peek(ctx)
	state, err := r.planState(stamp)
	if err != nil {
		return nil, err
	}
	state.describe(&r.Change, stamp)
	for _, t := range slices.Concat(r.catchUps...) {
		if err := r.describeCatchUp(t, to.SkipLost || state.skipsLost()); err != nil {
			return nil, err
		}
	}
	if to.Replace {
		if err := r.planRemovals(ctx, reader); err != nil {
			return nil, err
		}
	}
	if j.Committer.Hook != nil && plan.Same(h.At(), h.Log().Pending()) {
		j.Committer.Logger.Warn("the last batch may still have actions to run, which a reset drops; to keep them, run the job first",
			"batch", h.At().BatchID)
	}
	r.Epoch = plan.EpochOf(r.next)
	r.describeJumps()
	return r, nil
}

func (r *Reset) planCatchUps() error {
	h := r.job.History
	for _, t := range h.Keepers() {
		if !r.to.Sinks && h.Stranded(t) {
			return h.CheckTarget(t)
		}
	}
	h.LowerOrigins()
	for _, group := range h.Lagging() {
		// A sink that an interrupted reset did not reach has nothing to read.
		if !h.Stranded(group[0]) && plan.EpochOf(group[0].Held()) != plan.EpochOf(h.At()) {
			continue
		}
		r.catchUps = append(r.catchUps, group)
	}
	return nil
}

// describeCatchUp says what a sink would read to reach the leading positions, and
// refuses a loss on the way unless it is to be skipped.
func (r *Reset) describeCatchUp(t *history.Target, skipLost bool) error {
	survey := r.job.History.Survey()
	b := survey.CatchUp(t.Held(), r.job.History.At())
	for _, part := range b.Ranges {
		var lost int64
		for _, g := range survey.LostIn(part) {
			b.Gaps = append(b.Gaps, g)
			lost += g.Until - g.From
		}
		r.Moves = append(r.Moves, ChangedPosition{
			Sink: t.String(), Key: part.Key(), From: part.From, To: part.Until, Lost: lost, CaughtUp: part.Size() - lost,
		})
	}
	if skipLost {
		return nil
	}
	return r.job.Committer.Loss.RefuseInCatchUp(b.Gaps)
}

// describeJumps lists the moves to the new positions: once if the sinks are level,
// or will be by then, and otherwise for each sink.
func (r *Reset) describeJumps() {
	h := r.job.History
	if len(r.catchUps) > 0 || len(h.Lagging()) == 0 {
		r.Moves = append(r.Moves, describeJump(h.Survey(), "", h.At(), r.next)...)
		return
	}
	for _, t := range h.Keepers() {
		r.Moves = append(r.Moves, describeJump(h.Survey(), t.String(), t.Held(), r.next)...)
	}
}

// planPositions finds those that the reset leads to, in a new epoch.
func (r *Reset) planPositions(ctx context.Context) error {
	h := r.job.History
	r.next = plan.Successor(h.At())
	if r.to.Offsets != nil {
		for i := range h.Sources().Inputs() {
			if err := r.chooseOffsets(ctx, i); err != nil {
				return err
			}
		}
	} else if r.to.SkipLost {
		views, err := r.job.Proposer.FirstViews(ctx)
		if err != nil {
			return err
		}
		r.next = plan.Locate(h.At(), views)
		r.next.Gaps = r.job.Proposer.WithLostPlans(plan.Between(h.At(), r.next).Gaps)
	}
	if r.to.Replace {
		r.holdBack()
	}
	if len(r.next.Positions) == 0 {
		return errors.New("the job has committed nothing, so there is nothing to reset")
	}
	epoch := plan.EpochOf(h.At()) + 1
	for k, p := range r.next.Positions {
		p.Epoch = epoch
		r.next.Positions[k] = p
	}
	h.Stamp(r.next, time.Now())
	return nil
}

// chooseOffsets puts the target's offsets for the input at an index into the new positions.
func (r *Reset) chooseOffsets(ctx context.Context, input int) error {
	h := r.job.History
	in := h.Sources().Inputs()[input]
	bounds := h.Sources().Bounds(in.ID)
	offsets, err := r.to.Offsets(input, bounds)
	if err != nil {
		return err
	}
	if len(offsets) > 0 && len(offsets) < len(bounds) && !plan.HasInput(h.At(), in.ID) {
		// The partitions left out would otherwise count as new, and start at 0.
		all, err := in.Source.Start(ctx, bounds)
		if err != nil {
			return fmt.Errorf("source %s: %w", in.Source, err)
		}
		maps.Copy(all, offsets)
		offsets = all
	}
	for p, offset := range offsets {
		span, exists := bounds[p]
		switch {
		case !exists:
			return fmt.Errorf("cannot reset %s: source %s has no such partition", p, in.ID)
		case offset < span.Earliest || offset > span.Latest:
			return fmt.Errorf("cannot reset %s to offset %d: choose one from %d to %d", p, offset, span.Earliest, span.Latest)
		}
		k := sink.Key{Source: in.ID, Partition: p}
		r.chosen[k] = true
		h.Log().AcceptCut(k)
		if origin, known := r.next.Origins[k]; !known || offset < origin {
			r.next.Origins[k] = offset
		}
		r.next.Positions[k] = sink.Position{TopicID: span.TopicID, Offset: offset, LeaderEpoch: span.History.Before(offset)}
	}
	return nil
}

// Apply makes the move. It writes the sinks before the log: a logged plan would be
// replayed as an ordinary batch, whereas sinks that are ahead simply outrank the log.
func (r *Reset) Apply(ctx context.Context) (err error) {
	h, c, state := r.job.History, r.job.Committer, r.job.State
	defer func() { err = cmp.Or(err, state.Close()) }()
	stamp, err := state.Lock(ctx)
	if err != nil {
		return err
	}
	// Opening the state may have shown damage that the plan's look did not.
	s, err := r.planState(stamp)
	if err != nil {
		return err
	}
	if r.State == KeepState && s.rebuilds() {
		c.Logger.Warn("the state cannot be kept after all, so it is rebuilt")
	}
	if err := r.job.prepareToMove(ctx); err != nil {
		return err
	}
	if r.next.State, err = s.prepare(ctx, r); err != nil {
		return err
	}
	final := s.final()
	r.next.QueryID = h.Log().QueryID()
	for _, t := range h.Keepers() {
		jump := plan.Jump(t.Held(), r.next)
		jump.Gaps = r.gapsOf(t)
		if err := c.MoveAcrossLoss(ctx, t, jump, r.removals[t]); err != nil {
			return err
		}
	}
	h.Reach(r.next)
	if err := s.finish(ctx, final); err != nil {
		return err
	}
	if err := h.LogLeading(ctx); err != nil {
		return err
	}
	h.Sources().Mirror(ctx, h.At())
	return nil
}

// gapsOf lists the losses that the move takes a sink across. Its receipt must learn
// of a truncation, whose rows no later reset may remove.
func (r *Reset) gapsOf(t *history.Target) []sink.Gap {
	gaps := slices.Clone(r.next.Gaps)
	for _, k := range plan.SortedKeys(t.Held()) {
		at := t.Held().Positions[k]
		if cut := r.job.History.Survey().Surviving(k, at); r.chosen[k] && cut < at.Offset {
			gaps = append(gaps, sink.Gap{Source: k.Source, Gap: source.Gap{Partition: k.Partition, From: cut, Until: at.Offset, Cause: source.Truncated}})
		}
	}
	return gaps
}

// prepareToMove does what a run does before its first commit.
func (j Job) prepareToMove(ctx context.Context) error {
	h, c := j.History, j.Committer
	if err := c.CheckSinks(ctx); err != nil {
		return err
	}
	if err := c.RecoverSinks(ctx, h.Targets()); err != nil {
		return err
	}
	if err := h.Sources().SaveStarts(ctx); err != nil {
		return err
	}
	if err := h.Claim(ctx); err != nil {
		return err
	}
	return c.StartDeadLetter(ctx)
}
