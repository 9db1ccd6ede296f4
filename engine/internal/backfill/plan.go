package backfill

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/plan"
)

// MaxTasks is the most that a plan may have.
const MaxTasks = 10_000

// A Plan describes a backfill that is split into tasks.
type Plan struct {
	// Job is the name that the receipts are kept under.
	Job     string
	Tasks   int
	Offsets int64
	// Existed says that the folder held the plan already.
	Existed bool
}

// Plan fixes the offsets and shares them among tasks, unless the folder has a plan.
// With zero tasks it chooses their number.
func (b *Backfill) Plan(ctx context.Context, p *history.Proposer, tasks int) (Plan, error) {
	existed, err := b.readPlan(ctx)
	if err == nil && !existed {
		existed, err = b.writePlan(ctx, p, tasks)
	}
	if err == nil {
		err = errors.Join(b.checkJob(), b.checkColumns())
	}
	if err != nil {
		return Plan{}, err
	}
	if planned := len(b.plan.Tasks); tasks != 0 && tasks != planned {
		return Plan{}, fmt.Errorf("%w: %s has %d tasks, not %d; ask for as many, or plan in a new folder",
			plan.ErrInvalidQuery, b.store.Path(planName), planned, tasks)
	}
	return Plan{Job: b.plan.End.Job, Tasks: len(b.plan.Tasks), Offsets: b.plan.whole().Size(), Existed: existed}, nil
}

// writePlan leaves b with the folder's plan, and reports whether another
// process was first to write one.
func (b *Backfill) writePlan(ctx context.Context, p *history.Proposer, tasks int) (overtaken bool, err error) {
	whole, err := b.propose(ctx, p)
	if err != nil {
		return false, err
	}
	if tasks == 0 {
		tasks = int(min(max(0, whole.Size()-1)/plan.BackfillPiece+1, MaxTasks))
	}
	own := &storedPlan{Version: planVersion, Name: b.history.Name(), End: whole.To, Inputs: b.describeInputs(), Tasks: cutTasks(whole, tasks)}
	for _, t := range b.history.Targets() {
		layout, err := b.layoutOf(ctx, t)
		if err != nil {
			return false, err
		}
		own.Sinks = append(own.Sinks, plannedSink{t.String(), layout})
	}
	if err := b.copyTables(ctx, whole.To); err != nil {
		return false, err
	}
	if err := b.create(ctx, planName, own); err != nil && !errors.Is(err, fs.ErrExist) {
		return false, err
	}
	found, err := b.readPlan(ctx)
	if err == nil && !found {
		err = fmt.Errorf("%s was deleted as soon as it was written", b.store.Path(planName))
	}
	return err == nil && b.plan.End.Job != own.End.Job, err
}

// copyTables keeps the lookup tables as they are now, for the plan that ends at some positions.
func (b *Backfill) copyTables(ctx context.Context, end *plan.Positions) error {
	c := b.committer
	if err := c.Retry(ctx, func() error { return c.Tables.Refresh(ctx) }); err != nil {
		return err
	}
	return c.Tables.Keep(ctx, end.BatchID, end.Writer)
}

// propose resolves the backfill's only batch, once the sinks are known to take it.
func (b *Backfill) propose(ctx context.Context, p *history.Proposer) (plan.Batch, error) {
	h := b.history
	if err := h.IdentifyBackfill(ctx); err != nil {
		return plan.Batch{}, err
	}
	if err := h.ReadSpark(ctx); err != nil {
		return plan.Batch{}, err
	}
	if err := b.committer.CheckSinks(ctx); err != nil {
		return plan.Batch{}, err
	}
	ends, err := h.Sources().Ends(ctx)
	if err != nil {
		return plan.Batch{}, err
	}
	proposal, err := p.Propose(ctx, p.Views(ends), time.Now())
	if err != nil {
		return plan.Batch{}, err
	}
	proposal.To.QueryID = uuid.NewString()
	return proposal.Batch, nil
}

// cutTasks gives each task an equal share of the offsets, with no regard for
// where partitions begin and end. With fewer offsets than tasks, some get none.
func cutTasks(whole plan.Batch, tasks int) [][]plannedRange {
	cut, left, size := make([][]plannedRange, tasks), slices.Clone(whole.Ranges), whole.Size()
	for i := range cut {
		room := size / int64(tasks)
		if int64(i) < size%int64(tasks) {
			room++
		}
		cut[i] = []plannedRange{}
		for room > 0 {
			head := &left[0]
			take := min(room, head.Size())
			cut[i] = append(cut[i], plannedRange{head.Input, plan.StartPartition{
				Topic: head.Partition.Topic, Index: head.Partition.Index, TopicID: head.TopicID, From: head.From, Until: head.From + take,
			}})
			room -= take
			head.From += take
			if head.Size() == 0 {
				left = left[1:]
			}
		}
	}
	return cut
}
