package commit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/engine/internal/deadletter"
	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
)

// newJournal returns nil where no replay could need one.
func (d *Delivery) newJournal(t *history.Target) *deadletter.Journal {
	h := d.c.History
	log, forLetters := h.Log().Checkpoint(), h.DeadLetter()
	if log == nil || !forLetters.Keeps() || !t.Keeps() || t.ForLetters() {
		return nil
	}
	// A sink that is being caught up may be behind the dead-letter sink.
	return deadletter.NewJournal(log, max(d.To.BatchID, forLetters.Held().BatchID+1))
}

// unjournaled reports whether a sink's refusals could lose their dead letters. A balanced
// job has no journal, so they must commit in the same step: whoever finished the
// batch after a crash could not ask that sink which rows it refused.
func (d *Delivery) unjournaled(t *history.Target) bool {
	h := d.c.History
	if !h.Balanced() || !h.DeadLetter().Keeps() || !t.Keeps() {
		return false
	}
	return !slices.Contains(d.lacking(), h.DeadLetter()) || !d.commitsWithLetters(t)
}

func (d *Delivery) commitsWithLetters(t *history.Target) bool {
	shared, ok := t.Sink.(sink.CoCommitter)
	return ok && shared.CommitsWith(d.c.History.DeadLetter().Sink)
}

// commitOrder puts the dead-letter sink first in a balanced job, with the sinks
// that commit in its transaction. Of two workers who read the same records, the
// one who gets there first thus decides for every sink which of them are bad.
func (d *Delivery) commitOrder(open []*Txn) []*Txn {
	if h := d.c.History; !h.Balanced() || h.DeadLetter() == nil || len(d.Ranges) == 0 {
		return open
	}
	early := func(txn *Txn) bool { return txn.Target.ForLetters() || d.commitsWithLetters(txn.Target) }
	late := func(txn *Txn) bool { return !early(txn) }
	return append(slices.DeleteFunc(slices.Clone(open), late), slices.DeleteFunc(open, early)...)
}

// journalsOf returns those that the target's receipt names by now.
func (d *Delivery) journalsOf(t *history.Target) []sink.RefusedRows {
	if d.has[t] {
		return d.sent[t].Refused
	}
	return t.Held().Refused
}

// writeOwedLetters writes the letters that are due with the batch, from the
// attempts that sinks have committed already.
func (d *Delivery) writeOwedLetters(ctx context.Context, to *deadletter.Writer) error {
	h := d.c.History
	log := h.Log().Checkpoint()
	for _, t := range h.Keepers() {
		for _, r := range h.Owed(d.journalsOf(t)) {
			if r.Due > d.To.BatchID {
				continue
			}
			err := deadletter.ReadJournal(ctx, log, r, func(letters []deadletter.Letter) error {
				return to.Write(ctx, slices.DeleteFunc(letters, func(l deadletter.Letter) bool { return deadletter.IsVerdict(l) || d.replaces(l) }))
			})
			if err == nil {
				continue
			}
			if !errors.Is(err, deadletter.ErrJournalLost) {
				return err
			}
			err = fmt.Errorf("%s refused %d of its rows, whose dead letters are not yet in %s, and %w", t, r.Rows, h.DeadLetter(), err)
			if !d.c.Force && !d.acceptLoss {
				return fmt.Errorf("%w; restore %s, or pass --force to weir run to go on without them", err, log)
			}
			d.c.Logger.Warn(err.Error(), "batch", d.To.BatchID)
		}
	}
	return nil
}

// replaces reports whether the batch is a reset's that takes a letter's record back to be read again.
func (d *Delivery) replaces(l deadletter.Letter) bool {
	r := d.sinkBatch.Replace.Removal
	if r == nil || l.Aggregated {
		return r != nil && r.Whole
	}
	to, known := d.To.Positions[l.Key]
	return known && l.Record.Offset >= to.Offset
}

// readVerdicts learns which records the sinks that have the batch took for bad.
func (d *Delivery) readVerdicts(ctx context.Context) error {
	h, v := d.c.History, d.verdicts
	if !h.DeadLetter().Keeps() {
		return nil
	}
	log := h.Log().Checkpoint()
	v.Binding = d.isReplay() && !d.c.Force && !d.acceptLoss
	if h.ComparesPositions() {
		// A new sink reads batches whose verdicts are long gone.
		v.Binding = v.Binding && plan.Started(d.From)
		if err := d.readReceiptVerdicts(ctx); err != nil {
			return err
		}
	} else {
		// Journals last only until their batch is logged as committed.
		v.Binding = v.Binding && log != nil && d.To.BatchID == d.From.BatchID+1 && d.To.BatchID > h.Log().Committed().BatchID
	}
	if log == nil {
		return nil
	}
	return d.readJournalVerdicts(ctx, log)
}

func (d *Delivery) readReceiptVerdicts(ctx context.Context) (err error) {
	t := d.c.History.DeadLetter()
	if slices.Contains(d.lacking(), t) {
		return nil
	}
	held := t.Held()
	if d.has[t] {
		// The commit that took effect may be another worker's.
		if held, err = d.c.receipt(ctx, t); err != nil {
			return err
		}
	}
	d.verdicts.AddReceipt(held.Provisional, d.Ranges)
	return nil
}

// readJournalVerdicts passes over a lost journal, which [Delivery.writeOwedLetters] reports.
func (d *Delivery) readJournalVerdicts(ctx context.Context, log *checkpoint.Log) error {
	for _, t := range d.c.History.Keepers() {
		for _, r := range d.journalsOf(t) {
			if r.Due != d.To.BatchID {
				continue
			}
			err := deadletter.ReadJournal(ctx, log, r, func(letters []deadletter.Letter) error {
				d.verdicts.AddJournal(letters)
				return nil
			})
			if errors.Is(err, deadletter.ErrJournalLost) {
				d.verdicts.Binding = false
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

// checkBadRecords fails for a staged attempt whose bad records forbid its commit.
func (d *Delivery) checkBadRecords(counters map[string]*deadletter.Counter) error {
	if err := d.verdicts.Check(); err != nil {
		return err
	}
	for id, c := range counters {
		if err := c.Check(d.result.Inputs[id].Records); err != nil {
			return err
		}
	}
	// A one-off backfill's dead letters commit first, so its rows must leave out just those.
	switch h := d.c.History; {
	case !h.OneOff() || h.DeadLetter() == nil:
	case !d.has[h.DeadLetter()]:
		d.lettered = d.result.Fingerprint
	case d.lettered != d.result.Fingerprint:
		return fmt.Errorf("the batch had to be written again after its dead letters were committed to %s, and other rows were "+
			"refused this time, so no row has been committed; give the backfill a checkpoint, and run it again", h.DeadLetter())
	}
	return nil
}

// lettersSince gives the first batch in which other sinks may have met the delivery's
// records, or nil if that is the one whose id their letters get.
func (d *Delivery) lettersSince() *int64 {
	switch first := d.From.BatchID + 1; {
	case !d.partial:
		return nil
	case d.c.History.ComparesPositions(): // each sink has counted its own batches
		return new(int64)
	case first < d.To.BatchID:
		return &first
	}
	return nil
}
