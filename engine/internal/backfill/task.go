package backfill

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/weir/weir/engine/internal/commit"
	"github.com/weir/weir/engine/internal/deadletter"
	"github.com/weir/weir/engine/internal/execute"
	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/engine/internal/tables"
	"github.com/weir/weir/sink"
)

// RunTask stages the rows of one task, numbered from 0. The totals are nil
// unless this attempt is the one that did the task.
func (b *Backfill) RunTask(ctx context.Context, task int) (Totals, error) {
	if err := b.join(ctx); err != nil {
		return nil, err
	}
	if n := len(b.plan.Tasks); task < 0 || task >= n {
		return nil, fmt.Errorf("%w: %s has tasks 0 to %d, and no task %d", plan.ErrInvalidQuery, b.store.Path(planName), n-1, task)
	}
	if done, err := b.taskDone(ctx, task); done || err != nil {
		return nil, err
	}
	if err := b.checkColumns(); err != nil {
		return nil, err
	}
	won, err := b.attemptTask(ctx, task)
	if err != nil {
		// Another attempt may have won, and a commit cleared this one's files away.
		if done, _ := b.taskDone(ctx, task); done && !errors.Is(err, errResultInDoubt) {
			b.committer.Logger.Warn("this attempt failed, but another has done the task", "task", task, "error", err.Error())
			err = nil
		}
	}
	if won == nil {
		return nil, err
	}
	totals := Totals{}
	for _, t := range b.history.Targets() {
		totals[t], _ = gather([]*taskResult{won}, t)
	}
	return totals, nil
}

func (b *Backfill) taskDone(ctx context.Context, task int) (bool, error) {
	if len(b.share(b.plan.whole()).Targets()) == 0 {
		return true, nil
	}
	r, err := b.readResult(ctx, task)
	return r != nil, err
}

var errResultInDoubt = errors.New("the task's result may not have been stored; run the task again")

// attemptTask returns the task's result if it is this attempt's.
func (b *Backfill) attemptTask(ctx context.Context, task int) (*taskResult, error) {
	c, whole := b.committer, b.plan.whole()
	if err := c.Tables.Restore(ctx, whole.To.BatchID, []string{whole.To.Writer}); errors.Is(err, tables.ErrNoCopy) {
		return nil, fmt.Errorf("the plan cannot be run, since %w; plan again in a new folder", err)
	} else if err != nil {
		return nil, err
	}
	part := whole
	part.Ranges = b.plan.ranges(task)
	d := b.share(part)
	defer d.Close()
	var open []*commit.Txn
	var counters map[string]*deadletter.Counter
	defer func() { c.Abort(ctx, open) }()
	err := c.Retry(ctx, func() (err error) {
		c.Abort(ctx, open)
		counters = c.Pipeline.NewCounters(whole)
		open, err = d.StageOnly(ctx, counters, func(t *history.Target) (*commit.Txn, error) { return b.begin(ctx, d, t) })
		if err != nil {
			return err
		}
		return keep(ctx, open)
	})
	if change, ok := errors.AsType[execute.NewerSchema](err); ok {
		return nil, fmt.Errorf("source %s has records whose schema is newer than the plan's (%s), and tasks cannot change the columns; "+
			"plan again in a new folder, with that schema as the subject's latest or as the source's version", change.Input, change.Error())
	} else if err != nil {
		return nil, err
	}

	own := b.resultOf(task, d, open, counters)
	staged := open
	open = nil // from here on, a commit may name the files
	if err := b.create(ctx, resultName(task), own); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, errors.Join(err, errResultInDoubt)
	}
	winner, err := b.readResult(ctx, task)
	if winner == nil {
		return nil, errors.Join(err, errResultInDoubt)
	}
	if winner.Attempt != own.Attempt {
		open = staged
		return nil, nil
	}
	return own, nil
}

// keep makes what the transactions have staged outlast this process.
func keep(ctx context.Context, open []*commit.Txn) error {
	for _, txn := range open {
		if err := txn.Target.Sink.(sink.Stager).Keep(ctx, txn.Staged); err != nil {
			return fmt.Errorf("%s: %w", txn.Target, err)
		}
	}
	return nil
}

func (b *Backfill) resultOf(task int, d *commit.Delivery, open []*commit.Txn, counters map[string]*deadletter.Counter) *taskResult {
	r := &taskResult{
		Version: planVersion, Job: b.history.Identity(), Task: task, Attempt: b.history.Writer(),
		Inputs: map[string]taskInput{}, Sinks: map[string]taskSink{},
	}
	for id, read := range d.Result().Inputs {
		in := taskInput{Records: read.Records}
		if c := counters[id]; c != nil {
			in.Bad = c.Bad()
		}
		r.Inputs[id] = in
	}
	for _, txn := range open {
		outcome := d.OutcomeIn(txn)
		r.Sinks[txn.Name] = taskSink{outcome.Rows, outcome.Counts, txn.Staged}
	}
	return r
}
