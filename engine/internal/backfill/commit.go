package backfill

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/engine/internal/commit"
	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
)

// A MissingTasksError reports a commit that came before its tasks were done.
type MissingTasksError struct {
	// Tasks is sorted, and Of counts those of the plan.
	Tasks []int
	Of    int
}

func (e *MissingTasksError) Error() string {
	return fmt.Sprintf("%d of %d tasks are not done: %s; run them, and then commit again", len(e.Tasks), e.Of, listTasks(e.Tasks))
}

// listTasks writes runs as Kubernetes does, such as 0,3-7.
func listTasks(tasks []int) string {
	var runs []string
	for len(tasks) > 0 {
		n := 1
		for n < len(tasks) && tasks[n] == tasks[0]+n {
			n++
		}
		run := strconv.Itoa(tasks[0])
		if n > 1 {
			run += "-" + strconv.Itoa(tasks[n-1])
		}
		runs, tasks = append(runs, run), tasks[n:]
	}
	return strings.Join(runs, ",")
}

// Commit publishes one attempt of every task, and deletes the files of all others.
// It gives the whole backfill's totals, and whether any sink lacked it before the call.
func (b *Backfill) Commit(ctx context.Context) (_ Totals, committed bool, err error) {
	if err := b.join(ctx); err != nil {
		return nil, false, err
	}
	d := b.share(b.plan.whole())
	committed = len(d.Targets()) > 0
	if committed {
		if err := b.commit(ctx, d); err != nil {
			return nil, false, err
		}
	}
	totals := Totals{}
	for _, t := range b.history.Targets() {
		if err := b.committer.Retry(ctx, func() error { return b.tidy(ctx, d, t) }); err != nil {
			return nil, false, fmt.Errorf("the backfill is committed, but its files are not all in place or cleared; commit again: %w", err)
		}
		totals[t] = sink.Outcome{Rows: t.Held().Rows, Counts: t.Held().Totals}
	}
	if err := b.committer.Tables.Clear(ctx); err != nil {
		return nil, false, fmt.Errorf("the backfill is committed, but the copy of its lookup tables is not cleared; commit again: %w", err)
	}
	b.history.Sources().Mirror(ctx, b.history.At())
	return totals, committed, nil
}

// gather adds up what tasks have staged for a sink.
func gather(results []*taskResult, t *history.Target) (o sink.Outcome, staged []sink.Staged) {
	for _, r := range results {
		part := r.Sinks[t.String()]
		o.Rows, o.Counts = o.Rows+part.Rows, o.Counts.Add(part.Counts)
		staged = append(staged, part.Staged...)
	}
	return o, staged
}

func (b *Backfill) commit(ctx context.Context, d *commit.Delivery) error {
	if err := errors.Join(b.checkColumns(), b.history.ReadSpark(ctx)); err != nil {
		return err
	}
	results, err := b.readResults(ctx)
	if err != nil {
		return err
	}
	for id, c := range b.committer.Pipeline.NewCounters(d.Batch) {
		var records, bad int64
		for _, r := range results {
			records += r.Inputs[id].Records
			bad += r.Inputs[id].Bad
		}
		if err := c.CheckTotals(bad, records); err != nil {
			return err
		}
	}
	// What can be known to stop the rows must stop their dead letters too.
	for _, t := range d.Targets() {
		if err := b.unlessCommitted(ctx, t, func() error { return b.rehearse(ctx, d, t, results) }); err != nil {
			return err
		}
	}
	for _, t := range d.Targets() {
		if err := b.unlessCommitted(ctx, t, func() error { return b.commitTo(ctx, d, t, results) }); err != nil {
			return err
		}
	}
	return b.readReceipts(ctx)
}

// unlessCommitted calls op until it succeeds or the sink has the batch, be it
// from a commit whose reply was lost or from another process.
func (b *Backfill) unlessCommitted(ctx context.Context, t *history.Target, op func() error) error {
	return b.committer.Retry(ctx, func() error {
		err := op()
		if err != nil {
			if held, _ := b.history.Receipt(ctx, t); held != nil && plan.Started(held) {
				return nil
			}
		}
		return err
	})
}

// readers is how many results are read at once.
const readers = 16

func (b *Backfill) readResults(ctx context.Context) ([]*taskResult, error) {
	results := make([]*taskResult, len(b.plan.Tasks))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for task := range results {
		group.Go(func() (err error) {
			results[task], err = b.readResult(ctx, task)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	missing := &MissingTasksError{Of: len(results)}
	for task, r := range results {
		if r == nil {
			missing.Tasks = append(missing.Tasks, task)
		}
	}
	if len(missing.Tasks) > 0 {
		return nil, missing
	}
	return results, nil
}

// rehearse makes sure that the sink takes the batch, and still has the tasks' files.
func (b *Backfill) rehearse(ctx context.Context, d *commit.Delivery, t *history.Target, results []*taskResult) error {
	open, err := b.begin(ctx, d, t)
	if err != nil {
		return err
	}
	b.committer.Abort(ctx, []*commit.Txn{open})
	var bereft []int
	var example error
	for task, r := range results {
		switch err := t.Sink.(sink.Stager).Keep(ctx, r.Sinks[t.String()].Staged); {
		case errors.Is(err, fs.ErrNotExist):
			bereft, example = append(bereft, task), err
		case err != nil:
			return fmt.Errorf("%s: task %d: %w", t, task, err)
		}
	}
	if len(bereft) > 0 {
		return fmt.Errorf("%s lacks files that tasks %s staged (%w); if every machine shares that folder, "+
			"delete those tasks' results from %s, and run them again", t, listTasks(bereft), example, b.store.Path("tasks"))
	}
	return nil
}

func (b *Backfill) commitTo(ctx context.Context, d *commit.Delivery, t *history.Target, results []*taskResult) error {
	open, err := b.begin(ctx, d, t)
	if err != nil {
		return err
	}
	outcome, staged := gather(results, t)
	if err := open.Txn.Commit(ctx, outcome, staged); err != nil {
		b.committer.Abort(ctx, []*commit.Txn{open})
		return fmt.Errorf("%s: commit: %w", t, err)
	}
	return nil
}

// tidy finishes a commit that may have been interrupted, and then clears the other attempts.
func (b *Backfill) tidy(ctx context.Context, d *commit.Delivery, t *history.Target) error {
	if err := b.committer.RecoverSinks(ctx, []*history.Target{t}); err != nil {
		return err
	}
	if err := t.Sink.(sink.Stager).Clear(ctx, d.SinkBatch()); err != nil {
		return fmt.Errorf("%s: %w", t, err)
	}
	return nil
}
