package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync/atomic"

	"github.com/weir/weir/engine/internal/deadletter"
	"github.com/weir/weir/engine/internal/execute"
	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
)

// A Delivery takes some sinks through one batch, in as many attempts as it needs.
type Delivery struct {
	plan.Batch
	c *Committer
	// targets is empty for a batch that only the state lacks.
	targets []*history.Target
	// hook and read may be nil.
	hook Hook
	read *atomic.Int64
	// partial says that some other sink has the batch already.
	partial bool
	// acceptLoss passes over any loss, whatever the inputs say.
	acceptLoss bool
	// withState says that the state is at the batch's start. Without it, steps
	// with state start empty and keep nothing.
	withState bool
	// rebuilding is nil unless the batch goes into state that a rebuild makes.
	rebuilding *rebuilding
	// acceptPartial goes on where the state finds fewer records than the job once did.
	acceptPartial bool
	// forReset says that a reset has asked for it.
	forReset bool
	// tablesChosen says that the lookup tables have the batch's content, and tablesKept that a replay will too.
	tablesChosen, tablesKept bool

	// sinkBatch is the batch as the sinks see it, less each one's schema and memory.
	sinkBatch sink.Batch
	// sent holds the outcome of each target's last call to Commit, and has the
	// targets in which that call took effect.
	sent map[*history.Target]sink.Outcome
	has  map[*history.Target]bool
	// result and verdicts are those of the last attempt.
	result   execute.Result
	verdicts *deadletter.Verdicts
	// rejects is nil unless the last attempt went over records that have had their letters.
	rejects *deadletter.Rejects
	// lettered is the fingerprint of the attempt that the dead letters are from.
	lettered uint64
	// schemaChanges counts the attempts that ended in one.
	schemaChanges int
}

// Close discards any changes to the state that have not been committed.
func (d *Delivery) Close() { d.result.Close() }

// String names the first of those that the delivery is for.
func (d *Delivery) String() string {
	if len(d.targets) == 0 {
		return "the job's state"
	}
	return d.targets[0].String()
}

// Targets lists the sinks that the delivery is for.
func (d *Delivery) Targets() []*history.Target { return d.targets }

// Result is what the last attempt found.
func (d *Delivery) Result() execute.Result { return d.result }

// Sent is what a sink committed. It is zero for one that is no target, and for nil.
func (d *Delivery) Sent(t *history.Target) sink.Outcome { return d.sent[t] }

// Leader is the target that speaks for the delivery: if there is one, a sink of rows that keeps a receipt.
func (d *Delivery) Leader() *history.Target {
	i := slices.IndexFunc(d.targets, func(t *history.Target) bool { return t.Keeps() && !t.ForLetters() })
	if i < 0 {
		i = slices.IndexFunc(d.targets, func(t *history.Target) bool { return !t.ForLetters() })
	}
	return d.targets[max(0, i)]
}

// Outcome is what the leader committed.
func (d *Delivery) Outcome() sink.Outcome { return d.sent[d.Leader()] }

// Reached gives the positions after a finished delivery, with their totals.
func (d *Delivery) Reached() *plan.Positions {
	if held := d.Leader().Held(); held != nil {
		return held
	}
	p, o := *d.To, d.Outcome()
	p.Rows, p.BatchRows, p.Totals = d.From.Rows+o.Rows, o.Rows, d.From.Totals.Add(o.Counts)
	return &p
}

func (d *Delivery) lacking() []*history.Target {
	return slices.DeleteFunc(slices.Clone(d.targets), func(t *history.Target) bool { return d.has[t] })
}

// isReplay reports whether some sink with a receipt has the batch from another attempt.
func (d *Delivery) isReplay() bool {
	return d.partial || slices.ContainsFunc(d.targets, func(t *history.Target) bool { return d.has[t] && t.Keeps() })
}

// finished delivers the batch, and returns the delivery unless that fails.
func (d *Delivery) finished(ctx context.Context) (*Delivery, error) {
	if err := d.deliver(ctx); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// deliver returns nil once every target holds the batch's end.
func (d *Delivery) deliver(ctx context.Context) error {
	if err := cmp.Or(d.checkRanges(), d.checkTotals()); err != nil {
		return err
	}
	if d.withState {
		d.sinkBatch.Moves = d.MovesOfAll()
	} else {
		defer d.Close() // the transforms have nothing to commit
	}
	log, id := d.c.Logger, d.To.BatchID
	log.Debug("writing a batch", "batch", id, "sinks", len(d.targets))
	if err := d.attemptUntilDone(ctx); err != nil {
		return d.blameDeletion(ctx, err)
	}
	log.Debug("the sinks have the batch", "batch", id)
	if len(d.targets) == 0 {
		return nil
	}
	for _, t := range d.targets {
		if err := d.c.History.Record(t, d.sinkBatch, d.sent[t]); err != nil {
			return err
		}
	}
	d.warnOfRejectedRows()
	for _, g := range d.Outcome().Gaps {
		log.Warn("data loss accepted: "+g.String(), "batch", id)
	}
	return nil
}

func (d *Delivery) checkRanges() error {
	if err := d.c.Loss.Refuse(d.Gaps); err != nil && !d.acceptLoss {
		return err
	}
	for _, r := range d.Ranges {
		if d.c.Pipeline.Index(r.Input) < 0 {
			return fmt.Errorf("%s lacks records of source %s, which the job no longer has; put the source back for one run, "+
				"or skip them with weir reset --to", d, r.Input)
		}
	}
	return nil
}

// checkTotals refuses to aggregate a batch without the state that the job had at
// its start. The sink would get the totals of those records alone.
func (d *Delivery) checkTotals() error {
	if d.withState || len(d.Ranges) == 0 || !d.c.State.Kept() {
		return nil
	}
	for _, t := range d.targets {
		if d.c.Pipeline.Output(t.Index()).Aggregated {
			return fmt.Errorf("%s lacks batches that the job's aggregates have gone past, so reading them again would give it partial totals; "+
				"catch it up with weir reset --to sinks, or start it at the job's position with weir adopt", t)
		}
	}
	return nil
}

// warnOfRejectedRows follows a commit. Bad records are counted among a sink's
// offsets, but nothing there shows that it lacks some groups.
func (d *Delivery) warnOfRejectedRows() {
	for _, t := range d.targets {
		if n := d.sent[t].RejectedRows; n > 0 && !t.ForLetters() {
			d.c.Logger.Warn("aggregated rows were left out, so the sink lacks the current totals of their groups",
				"sink", t.String(), "batch", d.To.BatchID, "rows", n)
		}
	}
}

// attemptUntilDone trusts no error to mean that a commit failed: the receipts are
// read back before anything is written again.
func (d *Delivery) attemptUntilDone(ctx context.Context) error {
	var retries retries
	for len(d.lacking()) > 0 || len(d.targets) == 0 {
		culprit, err := d.attempt(ctx)
		if err == nil {
			return nil
		}
		if change, ok := errors.AsType[execute.NewerSchema](err); ok {
			if err := d.evolve(ctx, change); err != nil {
				return err
			}
			continue
		}
		if ctx.Err() != nil || d.isFinal(err) {
			return err
		}
		if backErr := d.readBack(ctx); backErr != nil {
			return errors.Join(backErr, unlessFenced(err))
		}
		if d.has[culprit] {
			d.c.Logger.Warn("a commit took effect although it returned an error", "batch", d.To.BatchID, "error", err.Error())
			err = d.c.Retry(ctx, func() error { return d.c.RecoverSinks(ctx, []*history.Target{culprit}) })
		} else {
			err = retries.wait(ctx, d.c.Logger, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isFinal reports whether the receipts could not explain an attempt's error.
// Any fault of a balanced batch may be the work of a worker that has overtaken it.
func (d *Delivery) isFinal(err error) bool {
	if d.sinkBatch.Balanced {
		return errors.Is(err, sink.ErrFenced)
	}
	return len(d.sent) == 0 && !errors.Is(err, sink.ErrTransient) && !errors.Is(err, deadletter.ErrJournalLost)
}

func unlessFenced(err error) error {
	if errors.Is(err, sink.ErrFenced) || errors.Is(err, deadletter.ErrJournalLost) {
		return nil
	}
	return err
}

// readBack learns from the receipts which targets have the batch. It asks even
// those whose commit succeeded, since sinks may share one transaction.
func (d *Delivery) readBack(ctx context.Context) error {
	for _, t := range d.targets {
		if !t.Keeps() {
			continue
		}
		r, err := d.c.receipt(ctx, t)
		if err != nil {
			return err
		}
		o, sent := d.sent[t]
		d.has[t] = sent && shows(r, d.sinkBatch)
		if d.has[t] {
			// The commit that took effect may be that of an earlier attempt.
			o.Refused = r.Refused
			d.sent[t] = o
		} else if err := d.sinkBatch.Check(r); err != nil {
			return fmt.Errorf("%s: %w", t, err)
		}
	}
	return nil
}

// shows reports whether a receipt is that of a batch which this process has sent.
// Other workers stamp the receipt too, so a balanced batch shows in its positions.
func shows(r *plan.Positions, b sink.Batch) bool {
	if !b.Balanced {
		return r.Writer == b.Writer && r.BatchID == b.BatchID
	}
	return !slices.ContainsFunc(b.Moves, func(m sink.Move) bool {
		at, known := r.Positions[m.Key]
		return !known || at != m.To
	})
}

// blameDeletion replaces an error by its cause, if that is a sink, the
// checkpoint or the state that has been deleted.
func (d *Delivery) blameDeletion(ctx context.Context, err error) error {
	h := d.c.History
	// A balanced worker that is refused reads the receipts anyway.
	refused := errors.Is(err, sink.ErrFenced) && !h.Balanced()
	if ctx.Err() != nil || !refused && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if deleted := h.FindDeletedSink(ctx, d.targets); deleted != nil {
		return deleted
	}
	if refused {
		return err
	}
	return cmp.Or(h.CheckStores(ctx), err)
}
