package commit

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/execute"
	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
)

// A Rebuild reads records again into state that starts empty. It is one batch, so
// that no row is late and a crash leaves nothing of it.
type Rebuild struct {
	// To is where the state is to stand, and Want what it was like there, or nil.
	To   *plan.Positions
	Want *sink.StateSummary
	Keep flow.Keep
	// Final says that no record follows To.
	Final bool
	// Partial goes on without the records that are gone.
	Partial bool
}

// PartialTotals explains a rebuild or a replay that cannot read all that it should.
func PartialTotals(why string) error {
	return fmt.Errorf("the job's state has to be made from records that it has read before, and would hold partial totals: %s; "+
		"undo any edit or restore the checkpoint, start a sink that lags with weir adopt, or run weir reset with "+
		"--state surviving to count the records that are left, or with --state empty to count from here", why)
}

// PastOf returns the batch that reads, up to some positions, all that reaches the state.
func (c *Committer) PastOf(to *plan.Positions) plan.Batch {
	b := plan.Between(plan.Unstarted(), to)
	b.Ranges = slices.DeleteFunc(b.Ranges, func(r plan.Range) bool { return !c.feedsState(r.Input) })
	return b
}

func (c *Committer) feedsState(input string) bool {
	i := c.Pipeline.Index(input)
	return i >= 0 && c.Pipeline.Stateful(i)
}

// CheckWhole refuses a batch for the state of which the last look shows a part to be gone.
func (c *Committer) CheckWhole(b plan.Batch) error {
	gaps := slices.Clone(b.Gaps)
	for _, r := range b.Ranges {
		gaps = append(gaps, c.History.Survey().LostIn(r)...)
	}
	return c.refuseGaps(gaps)
}

func (c *Committer) refuseGaps(gaps []sink.Gap) error {
	gaps = plan.MergeGaps(slices.DeleteFunc(slices.Clone(gaps), func(g sink.Gap) bool { return !c.feedsState(g.Source) }))
	switch len(gaps) {
	case 0:
		return nil
	case 1:
		return PartialTotals(gaps[0].Gap.String())
	}
	return PartialTotals(fmt.Sprintf("%s, and %d more such losses", gaps[0].Gap, len(gaps)-1))
}

// CheckCounts refuses fewer records, by source, than the state had taken. Unlike a
// gap, that also shows compaction, a recreated topic and a start that has been forgotten.
func (c *Committer) CheckCounts(found map[string]int64, want *sink.StateSummary) error {
	if want == nil {
		return nil
	}
	for _, id := range slices.Sorted(maps.Keys(want.Records)) {
		if c.feedsState(id) && found[id] < want.Records[id] {
			return PartialTotals(fmt.Sprintf("it had taken %d records of source %s, of which only %d can be read again", want.Records[id], id, found[id]))
		}
	}
	return nil
}

// Rebuild takes the state through a batch that starts with the job, and writes to no sink.
func (c *Committer) Rebuild(ctx context.Context, past plan.Batch, r Rebuild) (*sink.StateSummary, error) {
	if len(past.Ranges) > 0 {
		c.Logger.Info("rebuilding the state", "offsets", past.Size())
	}
	// A partition that the job no longer reads, or that is gone, cannot even be asked.
	past.Ranges = slices.DeleteFunc(slices.Clone(past.Ranges), func(part plan.Range) bool {
		_, exists := c.History.Survey().Span(part.Key())
		return !exists
	})
	d := c.newDelivery(past, nil)
	d.acceptLoss = true // checkRebuilt refuses it, with the right remedy
	return d.rebuild(ctx, r, false, nil)
}

// TakeAside replaces the state by that which a rebuild has set aside.
func (c *Committer) TakeAside(ctx context.Context, at *plan.Positions, aside *sink.StateSummary, final bool) error {
	d := c.newDelivery(plan.Jump(at, at), nil)
	_, err := d.rebuild(ctx, Rebuild{To: at, Want: aside, Keep: flow.KeepNone, Final: final}, true, aside)
	return err
}

// CatchUpTotals brings sinks that lag alike to the rebuild's end, with the state
// as it was where they stand. So they get the rows that they would have had.
func (c *Committer) CatchUpTotals(ctx context.Context, group []*history.Target, r Rebuild, skipLost bool) (_ *sink.StateSummary, err error) {
	from := *group[0].Held()
	var before *sink.StateSummary
	if plan.Started(&from) {
		// The sink may have been adopted after the state began.
		from.Origins = maps.Clone(from.Origins)
		for k, p := range from.Positions {
			if !plan.OtherTopic(p.TopicID, r.To.Positions[k].TopicID) {
				from.Origins[k] = min(from.Origins[k], r.To.Origins[k])
			}
		}
		if before, err = c.Rebuild(ctx, c.PastOf(&from), Rebuild{To: &from, Want: from.State, Keep: flow.KeepAll, Partial: r.Partial}); err != nil {
			return nil, err
		}
	}
	d := c.newCatchUp(group)
	d.acceptLoss = skipLost
	return d.rebuild(ctx, r, plan.Started(&from), before)
}

// TakeLastBatch is [Committer.CommitState] for a reset.
func (c *Committer) TakeLastBatch(ctx context.Context, partial bool) error {
	d := c.newDelivery(plan.Between(c.History.Log().Committed(), c.History.At()), nil)
	defer d.Close()
	d.withState, d.forReset = true, true
	d.acceptLoss, d.acceptPartial = true, partial
	if err := d.deliver(ctx); err != nil {
		return err
	}
	return c.State.Commit(ctx, d.To, d.result, d.summary())
}

// A rebuilding is a delivery's part in a [Rebuild].
type rebuilding struct {
	Rebuild
	// resume starts from the state that is set aside, which before describes.
	resume bool
	before *sink.StateSummary
}

func (d *Delivery) rebuild(ctx context.Context, r Rebuild, resume bool, before *sink.StateSummary) (*sink.StateSummary, error) {
	defer d.Close()
	d.withState, d.forReset = true, true
	d.acceptPartial, d.rebuilding = r.Partial, &rebuilding{r, resume, before}
	if err := d.deliver(ctx); err != nil {
		return nil, err
	}
	summary := d.summary()
	return summary, d.c.State.CommitRebuild(ctx, r.To, r.Keep, d.result, summary)
}

// beginState gives what the steps with state start an attempt with.
func (d *Delivery) beginState() execute.State {
	r := d.rebuilding
	if r == nil {
		return d.c.State.Begin(d.c.History.Log().Outlook(d.To.BatchID))
	}
	start := d.c.State.Begin(nil)
	start.Outlook.Final, start.Rebuild = r.Final, &flow.Rebuild{Resume: r.resume, Keep: r.Keep}
	if r.Want != nil {
		start.Rebuild.Watermarks = r.Want.Watermarks
	}
	// Where no watermark is known, the slowest partition with more to read holds it.
	for _, k := range plan.SortedKeys(r.To) {
		if span, exists := d.c.History.Survey().Span(k); exists && r.To.Positions[k].Offset < span.Latest {
			start.Outlook.Backlog = append(start.Outlook.Backlog, k)
		}
	}
	return start
}

// summary describes the state after the last attempt. It is nil for a job without totals.
func (d *Delivery) summary() *sink.StateSummary {
	switch {
	case !d.c.State.HasTotals():
		return nil
	case !d.withState || d.result.State == nil:
		return d.To.State
	}
	s := &sink.StateSummary{Records: d.recordsTaken(), Watermarks: d.result.State.Watermarks}
	// The steps that keep their own state have taken what they had.
	if r, own := d.rebuilding, d.c.State.Stamp().Summary; r != nil && own != nil && r.Keep != flow.KeepNone && r.Keep != flow.KeepAll {
		for id, n := range own.Records {
			s.Records[id] = max(s.Records[id], n)
		}
	}
	return s
}

// recordsTaken counts, by source, those in the state after the last attempt.
func (d *Delivery) recordsTaken() map[string]int64 {
	before, records := d.c.State.Stamp().Summary, map[string]int64{}
	if d.rebuilding != nil {
		before = d.rebuilding.before
	}
	if before != nil {
		maps.Copy(records, before.Records)
	}
	for id, in := range d.result.Inputs {
		if d.c.feedsState(id) && in.Records > 0 {
			records[id] += in.Records
		}
	}
	return records
}

// checkRebuilt refuses an attempt at records that the job has read before, if it
// found fewer. The sinks' totals hold them all, and later ones would not.
func (d *Delivery) checkRebuilt() error {
	switch {
	case !d.withState || d.acceptPartial:
	case d.rebuilding != nil:
		if err := d.c.refuseGaps(d.result.Gaps); err != nil {
			return err
		}
		return d.c.CheckCounts(d.recordsTaken(), d.rebuilding.Want)
	case d.c.State.HasTotals() && (d.partial || len(d.targets) == 0):
		return d.c.CheckCounts(d.recordsTaken(), d.To.State)
	}
	return nil
}
