package commit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/engine/flow"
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
	// Taken, unless nil, describes the state at the job's positions, which To is before.
	Taken *sink.StateSummary
	Keep  flow.Keep
	// Final says that no record follows To.
	Final bool
	// Partial goes on without the records that are gone.
	Partial bool
}

// A Rebuilder takes the state through records that the job has read before.
type Rebuilder struct{ *Committer }

// partialTotals explains a rebuild or a replay that cannot read all that it should.
func partialTotals(why string) error {
	return fmt.Errorf("the job's state has to be made from records that it has read before, and would hold partial totals: %s; "+
		"undo any edit or restore the checkpoint, start a sink that lags with weir adopt, or run weir reset with "+
		"--state surviving to count the records that are left, or with --state empty to count from here", why)
}

// PastOf returns the batch that reads, up to some positions, all that reaches the state.
func (c Rebuilder) PastOf(to *plan.Positions) plan.Batch {
	b := plan.Between(plan.Unstarted(), to)
	b.Ranges = slices.DeleteFunc(b.Ranges, func(r plan.Range) bool { return !c.feedsState(r.Input) })
	return b
}

func (c Rebuilder) feedsState(input string) bool {
	i := c.Pipeline.Index(input)
	return i >= 0 && c.Pipeline.Stateful(i)
}

// CheckWhole refuses a batch for the state if the last look shows a part of it to be
// gone, or if its records would not make the rows that they once did.
func (c Rebuilder) CheckWhole(b plan.Batch) error {
	if len(b.Ranges) > 0 && c.Pipeline.Plan().TotalsReadClock() {
		return errors.New("the job's state has to be made from records that it has read before, but an aggregate's rows depend on " +
			"the current time, which would be that of the last batch for them all; undo any edit or restore the checkpoint, start a sink " +
			"that lags with weir adopt, or run weir reset with --state surviving to accept that, or with --state empty to count from here")
	}
	gaps := slices.Clone(b.Gaps)
	for _, r := range b.Ranges {
		gaps = append(gaps, c.History.Survey().LostIn(r)...)
	}
	return c.refuseGaps(gaps)
}

func (c Rebuilder) refuseGaps(gaps []sink.Gap) error {
	gaps = plan.MergeGaps(slices.DeleteFunc(slices.Clone(gaps), func(g sink.Gap) bool { return !c.feedsState(g.Source) }))
	switch len(gaps) {
	case 0:
		return nil
	case 1:
		return partialTotals(gaps[0].String())
	}
	return partialTotals(fmt.Sprintf("%s, and %d more such losses", gaps[0].Gap, len(gaps)-1))
}

// CheckCounts refuses fewer records, by source, than the state had taken. Unlike a
// gap, that also shows compaction, a recreated topic and a start that has been forgotten.
func (c Rebuilder) CheckCounts(found map[string]int64, want *sink.StateSummary) error {
	if want == nil {
		return nil
	}
	for _, id := range slices.Sorted(maps.Keys(want.Records)) {
		if c.feedsState(id) && found[id] < want.Records[id] {
			return partialTotals(fmt.Sprintf("it had taken %d records of source %s, of which only %d can be read again", want.Records[id], id, found[id]))
		}
	}
	return nil
}

// Rebuild takes the state through a batch that starts with the job, and writes to no sink.
func (c Rebuilder) Rebuild(ctx context.Context, past plan.Batch, r Rebuild) (*sink.StateSummary, error) {
	if len(past.Ranges) > 0 {
		c.Logger.Info("rebuilding the state", "offsets", past.Size())
	}
	d := c.newDelivery(c.readable(past), nil)
	d.acceptLoss = true // checkRebuilt refuses it, with the right remedy
	found, err := c.run(ctx, d, r, false, nil)
	if err != nil || r.Taken == nil || r.Partial || !c.State.HasTotals() {
		return found, err
	}
	return found, c.countRest(ctx, past, found, r.Taken)
}

// countRest follows a rebuild that ends before the job's positions, where no count of
// records is known. If some offsets had none, it reads on to those positions and keeps
// nothing. The count there tells compaction from offsets that never had a record.
func (c Rebuilder) countRest(ctx context.Context, past plan.Batch, found, taken *sink.StateSummary) error {
	missing := past.Size()
	for _, n := range found.Records {
		missing -= n
	}
	if missing <= 0 {
		return nil
	}
	rest := plan.Between(past.To, c.History.At())
	rest.Ranges = slices.DeleteFunc(rest.Ranges, func(r plan.Range) bool { return !c.feedsState(r.Input) })
	d := c.newDelivery(c.readable(rest), nil)
	defer d.Close()
	d.withState, d.forReset, d.acceptLoss = true, true, true
	d.rebuilding = &rebuilding{Rebuild{To: rest.To, Want: taken, Keep: flow.KeepAll}, true, found}
	return d.deliver(ctx)
}

// readable leaves out the partitions that the job no longer reads, or that are gone.
// They cannot even be asked.
func (c Rebuilder) readable(b plan.Batch) plan.Batch {
	b.Ranges = slices.DeleteFunc(slices.Clone(b.Ranges), func(part plan.Range) bool {
		_, exists := c.History.Survey().Span(part.Key())
		return !exists
	})
	return b
}

// TakeAside replaces the state by that which a rebuild has set aside.
func (c Rebuilder) TakeAside(ctx context.Context, at *plan.Positions, aside *sink.StateSummary, final bool) error {
	d := c.newDelivery(plan.Jump(at, at), nil)
	_, err := c.run(ctx, d, Rebuild{To: at, Want: aside, Keep: flow.KeepNone, Final: final}, true, aside)
	return err
}

// CatchUpTotals brings sinks that lag alike to the rebuild's end, with the state
// as it was where they stand. So they get the rows that they would have had.
func (c Rebuilder) CatchUpTotals(ctx context.Context, group []*history.Target, r Rebuild, skipLost bool) (_ *sink.StateSummary, err error) {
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
	return c.run(ctx, d, r, plan.Started(&from), before)
}

// TakeLastBatch is [Committer.CommitState] for a reset.
func (c Rebuilder) TakeLastBatch(ctx context.Context, partial bool) error {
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

func (c Rebuilder) run(ctx context.Context, d *Delivery, r Rebuild, resume bool, before *sink.StateSummary) (*sink.StateSummary, error) {
	defer d.Close()
	d.withState, d.forReset = true, true
	d.acceptPartial, d.rebuilding = r.Partial, &rebuilding{r, resume, before}
	if err := d.deliver(ctx); err != nil {
		return nil, err
	}
	summary := d.summary()
	return summary, c.State.CommitRebuild(ctx, r.To, r.Keep, d.result, summary)
}
