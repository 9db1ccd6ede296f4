// Package backfill runs a backfill on many machines: a single batch, staged by
// tasks and committed by whoever finds them all done. It owns the plan's folder.
//
// Invariants:
//  1. The plan and each task's result are created only if absent, and never
//     changed. So one attempt wins each task, and every commit names the same files.
//  2. A result is written once its files are durable. An attempt deletes its
//     files only if it has written no result, or has read another's.
//  3. The plan's identity is fresh, so a sink that has any receipt under it has the batch.
//  4. The files of attempts that were killed go once the sink has the batch.
//  5. The lookup tables are copied before the plan is created, and every task reads that copy.
package backfill

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir/engine/internal/commit"
	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/engine/internal/tables"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/sink"
)

// A Backfill is one process's part in one. Its sinks must implement sink.Stager.
type Backfill struct {
	committer *commit.Committer
	history   *history.History
	store     storage.Store
	plan      *storedPlan
}

// New does no I/O. The committer's history must be unread.
func New(c *commit.Committer, store storage.Store) *Backfill {
	c.Tables.CopyAllTo(&tables.Copies{Store: store, Dir: "tables"})
	return &Backfill{committer: c, history: c.History, store: store}
}

// Totals is what a backfill, or one of its tasks, has for each sink.
type Totals map[*history.Target]sink.Outcome

// join takes up the folder's plan, and reads the receipts. It asks no source.
func (b *Backfill) join(ctx context.Context) error {
	switch found, err := b.readPlan(ctx); {
	case err != nil:
		return err
	case !found:
		return fmt.Errorf("there is no %s; run weir backfill plan first, in a folder that every machine shares", b.store.Path(planName))
	}
	if err := b.checkJob(); err != nil {
		return err
	}
	return b.readReceipts(ctx)
}

func (b *Backfill) readReceipts(ctx context.Context) error {
	return b.committer.Retry(ctx, func() error { return b.history.ReadReceiptsOf(ctx, b.plan.End.Job) })
}

// share returns the delivery of a part of the batch to the sinks that lack it.
func (b *Backfill) share(part plan.Batch) *commit.Delivery {
	return b.committer.Share(part, plan.Hash([]byte(b.plan.End.Job)))
}

func (b *Backfill) describeInputs() []plannedInput {
	var inputs []plannedInput
	for i, in := range b.committer.Pipeline.Inputs() {
		// The size of maxBadRecords may change: the commit applies it to the tasks' counts.
		settings := fmt.Appendf(nil, "%q %d %t", b.history.Sources().Inputs()[i].Extent, in.OnBadRecord, in.MaxBadRecords != nil)
		inputs = append(inputs, plannedInput{in.ID, plan.Hash(settings), ddl.Format(in.Format.Schema())})
	}
	slices.SortFunc(inputs, func(a, b plannedInput) int { return cmp.Compare(a.ID, b.ID) })
	return inputs
}

func (b *Backfill) differs(what, remedy string) error {
	return fmt.Errorf("%w: the job is not the one of %s: %s; %s, or plan again in a new folder",
		plan.ErrInvalidQuery, b.store.Path(planName), what, remedy)
}

// checkJob catches an edit since the plan was made.
func (b *Backfill) checkJob() error {
	const restore = "give every step the same job file and parameters"
	var planned, now []string
	for _, t := range b.history.Targets() {
		now = append(now, t.String())
	}
	for _, t := range b.plan.Sinks {
		planned = append(planned, t.Name)
	}
	sameSettings := func(x, y plannedInput) bool { return x.ID == y.ID && x.Settings == y.Settings }
	switch {
	case b.history.Name() != b.plan.Name:
		return b.differs(fmt.Sprintf("its name is %s and was %s", b.history.Name(), b.plan.Name), restore)
	case b.history.Definition() != b.plan.End.Definition:
		return b.differs("its sources or transforms have changed", restore)
	case !slices.EqualFunc(b.describeInputs(), b.plan.Inputs, sameSettings):
		return b.differs("its start, its end or what it does with bad records has changed", restore)
	case !slices.Equal(now, planned):
		return b.differs(fmt.Sprintf("it writes to %v and the plan to %v", now, planned), "use paths that are the same on every machine")
	}
	return nil
}

// checkColumns comes after checkJob, so what it finds is no edit of the job.
func (b *Backfill) checkColumns() error {
	for i, in := range b.describeInputs() {
		if was := b.plan.Inputs[i].Columns; in.Columns != was {
			return b.differs(fmt.Sprintf("the schema of source %s has changed from (%s) to (%s)", in.ID, was, in.Columns),
				"set the source's version to the one that its subject had at "+b.plan.End.Time.Format("2006-01-02 15:04:05 MST"))
		}
	}
	return nil
}

func (b *Backfill) layoutOf(ctx context.Context, t *history.Target) (string, error) {
	layout, err := t.Sink.(sink.Stager).Layout(ctx, b.committer.Pipeline.Schema(t.Index()))
	if err != nil {
		return "", fmt.Errorf("%s: %w", t, err)
	}
	return plan.Hash([]byte(layout)), nil
}

// begin starts the batch in a sink that still lays rows out as planned.
func (b *Backfill) begin(ctx context.Context, d *commit.Delivery, t *history.Target) (*commit.Txn, error) {
	txn, err := d.Begin(ctx, t)
	if err != nil {
		return nil, err
	}
	layout, err := b.layoutOf(ctx, t)
	if err == nil && layout != b.plan.Sinks[slices.Index(b.history.Targets(), t)].Layout {
		err = b.differs(fmt.Sprintf("the columns, partitionBy or timeZone of %s have changed", t), "undo that")
	}
	if err != nil {
		b.committer.Abort(ctx, []*commit.Txn{txn})
		return nil, err
	}
	return txn, nil
}
