// Package commit takes sinks through a batch exactly once. It owns their
// transactions: beginning them, the order of their commits, the retries, and
// reading the receipts back after any doubt.
package commit

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/weir/weir/engine/internal/execute"
	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/opstate"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/engine/internal/tables"
	"github.com/weir/weir/sink"
)

// A Committer delivers the batches of one job. One goroutine uses it at a time.
type Committer struct {
	History  *history.History
	Pipeline *execute.Pipeline
	Pool     *execute.Pool
	State    *opstate.State
	Tables   *tables.Tables
	// Hook may be nil.
	Hook Hook
	Loss plan.LossPolicy
	// WriterMemory is what all the sinks' writers may buffer, in bytes.
	WriterMemory int64
	// Force goes on without dead letters that were lost with the checkpoint.
	Force  bool
	Logger *slog.Logger
}

func (c *Committer) newDelivery(b plan.Batch, targets []*history.Target) *Delivery {
	d := &Delivery{Batch: b, c: c, targets: targets, sent: map[*history.Target]sink.Outcome{}, has: map[*history.Target]bool{}}
	d.sinkBatch = sink.Batch{Stamp: b.To.Stamp, After: b.From.BatchID, Moves: b.Moves}
	d.sinkBatch.Job, d.sinkBatch.Writer = c.History.Identity(), c.History.Writer()
	return d
}

// Deliver takes sinks through a new batch, with the hook and any open state.
// read, unless nil, counts the records as they are read. The caller closes the delivery.
func (c *Committer) Deliver(ctx context.Context, b plan.Batch, targets []*history.Target, read *atomic.Int64) (*Delivery, error) {
	d := c.newDelivery(b, targets)
	d.hook, d.withState, d.read = c.Hook, c.State.IsOpen(), read
	d.partial = len(targets) < len(c.History.Targets())
	return d.finished(ctx)
}

// CatchUp brings sinks that lag alike to the leading positions, as a run does
// after a crash. The caller closes the delivery.
func (c *Committer) CatchUp(ctx context.Context, group []*history.Target) (*Delivery, error) {
	d := c.newCatchUp(group)
	d.hook = c.Hook
	return d.finished(ctx)
}

// CatchUpForReset is CatchUp without the hook. It may pass over any loss,
// and with partial also over one that the totals of other sinks hold.
func (c *Committer) CatchUpForReset(ctx context.Context, group []*history.Target, skipLost, partial bool) error {
	d := c.newCatchUp(group)
	defer d.Close()
	d.acceptLoss, d.acceptPartial, d.forReset = skipLost, partial, true
	return d.deliver(ctx)
}

func (c *Committer) newCatchUp(group []*history.Target) *Delivery {
	h := c.History
	from, at := group[0].Held(), h.At()
	c.Logger.Info("catching a sink up", "sink", group[0].String(), "from_batch", from.BatchID, "to_batch", at.BatchID)
	d := c.newDelivery(h.Survey().CatchUp(from, at), group)
	d.partial = true
	d.withState = c.State.IsAt(from) && h.FollowsLogged(from)
	return d
}

// Move commits a batch that changes one sink's positions and reads nothing.
func (c *Committer) Move(ctx context.Context, t *history.Target, jump plan.Batch) error {
	return c.newDelivery(jump, []*history.Target{t}).deliver(ctx)
}

// MoveAcrossLoss is Move for a reset, which accepts the jump's gaps and the loss of any journal.
// The removal may be nil.
func (c *Committer) MoveAcrossLoss(ctx context.Context, t *history.Target, jump plan.Batch, removal *sink.Removal) error {
	d := c.newDelivery(jump, []*history.Target{t})
	d.acceptLoss, d.sinkBatch.Replace.Removal = true, removal
	return d.deliver(ctx)
}

// StartDeadLetter stores the first receipt of a dead-letter sink that is new to the job.
func (c *Committer) StartDeadLetter(ctx context.Context) error {
	jump, isNew := c.History.StartDeadLetter()
	if !isNew {
		return nil
	}
	t := c.History.DeadLetter()
	c.Logger.Info("starting a new dead-letter sink at the job's position", "sink", t.String(), "batch", jump.To.BatchID)
	return c.Move(ctx, t, jump)
}

// CommitState brings any open state to the end of a batch that every sink has.
// It reads the batch again unless a delivery, which may be nil, has done that work.
func (c *Committer) CommitState(ctx context.Context, b plan.Batch, d *Delivery) error {
	if !c.State.IsOpen() || c.State.IsAt(b.To) {
		return nil
	}
	if d == nil || !d.withState || d.result.State == nil {
		d = c.newDelivery(b, nil)
		defer d.Close()
		d.withState = true
		if err := d.deliver(ctx); err != nil {
			return err
		}
	}
	return c.State.Commit(ctx, b.To, d.result, d.summary())
}

// Rebuilder gives the calls that a reset needs to keep totals whole.
func (c *Committer) Rebuilder() Rebuilder { return Rebuilder{c} }
