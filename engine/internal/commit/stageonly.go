package commit

import (
	"context"
	"errors"
	"slices"

	"github.com/weir/weir/engine/internal/deadletter"
	"github.com/weir/weir/engine/internal/execute"
	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
)

// Share returns the delivery for one process's part of a batch that several stage
// and any of them commits. All give the same tag. Its targets are the sinks
// without a receipt. The caller drives the attempts, and closes it.
func (c *Committer) Share(part plan.Batch, tag string) *Delivery {
	lacking := slices.DeleteFunc(slices.Clone(c.History.Targets()), func(t *history.Target) bool { return plan.Started(t.Held()) })
	d := c.newDelivery(part, lacking)
	d.sinkBatch = sink.Batch{Stamp: part.To.Stamp, After: sink.NoBatch, Moves: part.Moves, Writers: 1, Tag: tag}
	return d
}

// SinkBatch gives the batch as the sinks see it, without a schema.
func (d *Delivery) SinkBatch() sink.Batch { return d.sinkBatch }

// StageOnly stages a shared delivery in the transactions that begin opens, and commits
// nothing. The counters are the whole batch's, and whoever commits judges them.
// It returns the open transactions, also with an error.
func (d *Delivery) StageOnly(ctx context.Context, counters map[string]*deadletter.Counter,
	begin func(*history.Target) (*Txn, error),
) (open []*Txn, err error) {
	d.tablesChosen = true // all the processes restore one copy
	if err := d.loadTables(ctx); err != nil {
		return nil, err
	}
	tasks := d.newTasks()
	for _, t := range d.targets {
		txn, err := begin(t)
		if err != nil {
			return open, err
		}
		open = append(open, txn)
	}
	return open, d.stage(ctx, tasks, open, counters)
}

// Reread takes ranges through the decoders and a sink's transforms once more, into
// a stand-in for that sink. It touches no sink and no state, and returns the losses
// that it met. After a schema change it starts again, with a new stand-in.
func (c *Committer) Reread(ctx context.Context, ranges []plan.Range, t *history.Target, standIn func() sink.Txn) ([]sink.Gap, error) {
	// No refused rows are due with a batch that is none, so their journals stay unread.
	none := plan.Unstarted()
	none.Time = c.History.At().Time
	d := c.newDelivery(plan.Batch{From: none, To: none, Ranges: ranges}, nil)
	defer d.Close()
	d.acceptLoss, d.tablesChosen = true, true
	for {
		if err := d.loadTables(ctx); err != nil {
			return nil, err
		}
		txn := &Txn{execute.Output{Name: t.String(), Index: t.Index(), Txn: standIn()}, t}
		err := d.stage(ctx, d.newTasks(), []*Txn{txn}, nil)
		change, newer := errors.AsType[execute.NewerSchema](err)
		if !newer {
			return d.result.Gaps, err
		}
		if err := d.evolve(ctx, change); err != nil {
			return nil, err
		}
	}
}
