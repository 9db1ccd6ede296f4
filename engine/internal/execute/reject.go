package execute

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine/internal/deadletter"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// maxLoggedRejects is how many of an attempt's bad records are logged.
const maxLoggedRejects = 5

// noOutput stands for the place of an output where no sink is to blame.
const noOutput = -1

// reject applies its input's policy to a bad record. refuser is the place of the
// output for which alone it is bad, or noOutput.
func (w *worker) reject(l deadletter.Letter, refuser int) error {
	if replay := w.attempt.Replay; replay != nil {
		replay.Reject(&l)
		return nil
	}
	policy := deadletter.Fail
	if i := w.pool.pipeline.Index(l.Key.Source); i >= 0 {
		policy = w.pool.pipeline.inputs[i].OnBadRecord
	}
	if c := w.attempt.Counters[l.Key.Source]; c != nil {
		c.Example(&l)
	}
	return w.apply(policy, l, refuser)
}

// apply stops the job at a letter, or logs it and perhaps keeps it.
func (w *worker) apply(policy deadletter.Policy, l deadletter.Letter, refuser int) error {
	if policy == deadletter.Fail {
		return l.Err()
	}
	w.log(&l, policy)
	if policy != deadletter.Keep {
		if w.attempt.Rejects != nil && !l.Aggregated {
			w.held = append(w.held, heldLetter{Letter: l, skipped: true})
		}
		return nil
	}
	if refuser != noOutput && w.attempt.Outputs[refuser].Unjournaled {
		return fmt.Errorf("bad record at %s; with groupMode: balance, a row that only one sink fails on can be dead-lettered exactly once "+
			"only into a table on that SQL sink's connection; put the dead letters there, correct the job, set onBadRecord: skip, "+
			"or use groupMode: mirror", l.Err().Describe())
	}
	if refuser != noOutput {
		w.tally.Fingerprint += l.Fingerprint()
	}
	if l.Aggregated {
		return w.file(l, refuser)
	}
	w.held = append(w.held, heldLetter{Letter: l, refuser: refuser})
	return nil
}

// A heldLetter waits for the rest of its record's rows.
type heldLetter struct {
	deadletter.Letter
	// refuser is the place of the output whose journal takes it, or noOutput.
	refuser int
	// skipped says that it is only for [Attempt.Rejects].
	skipped bool
}

// file gives a finished letter to the dead-letter sink and to any journal.
func (w *worker) file(l deadletter.Letter, refuser int) error {
	w.keep(l)
	if refuser == noOutput || w.attempt.Outputs[refuser].Journal == nil {
		return nil
	}
	return w.attempt.Outputs[refuser].Journal.Add(w.ctx, &w.parts[refuser], &l)
}

// fileHeld finishes the held letters.
func (w *worker) fileHeld() error {
	defer w.siblings.reset()
	for i := range w.held {
		l := &w.held[i]
		note := w.siblings.noteFor(&l.Letter)
		if w.attempt.Rejects != nil && l.Sink == "" {
			w.attempt.Rejects.Add(l.Key, l.Record.Offset, note)
		}
		if l.skipped {
			continue
		}
		note.BrokerTime = l.Record.TimestampType == 1 && w.pool.pipeline.showsTimestampType(l.Key.Source)
		note.AddTo(&l.Record)
		if err := w.file(l.Letter, l.refuser); err != nil {
			return err
		}
	}
	clear(w.held)
	w.held = w.held[:0]
	return nil
}

func (w *worker) log(l *deadletter.Letter, policy deadletter.Policy) {
	if w.logged.Load() >= maxLoggedRejects || w.logged.Add(1) > maxLoggedRejects {
		return
	}
	doing := "skipping"
	if policy == deadletter.Keep {
		doing = "dead-lettering"
	}
	c := &w.pool.config
	c.Logger.Warn(doing+" a "+l.Err().Headline(), "batch", w.attempt.Batch.To.BatchID)
	if c.OnReject != nil {
		c.OnReject(l.Err())
	}
}

// keep holds a letter for the dead-letter sink, if that is part of the attempt.
func (w *worker) keep(l deadletter.Letter) {
	if w.letterWriter != nil {
		w.letters = append(w.letters, l)
	}
}

func (w *worker) rejectUndecoded(p source.Partition, r source.Record, why source.Reject) error {
	l := deadletter.Letter{
		Key: sink.Key{Source: w.current.input.ID, Partition: p}, Record: r, Stage: deadletter.DecodeStage, Field: why.Field, Reason: why.Reason,
	}
	if err := w.reject(l, noOutput); err != nil {
		return err
	}
	w.tally.rejected++
	w.bad = append(w.bad, r.Offset)
	if why.Provisional && w.current.input.OnBadRecord == deadletter.Keep {
		return w.noteProvisional(l, why.Prefix)
	}
	return nil
}

// noteProvisional counts a provisional reject, and lists it in the journal of
// every sink, since any of them may be the only one to commit.
func (w *worker) noteProvisional(l deadletter.Letter, prefix string) error {
	w.attempt.Verdicts.Note(l, prefix)
	w.tally.Fingerprint += l.Fingerprint()
	if w.letterWriter == nil {
		return nil
	}
	l.Record = source.Record{Offset: l.Record.Offset}
	for i, o := range w.attempt.Outputs {
		if o.Journal == nil {
			continue
		}
		if err := o.Journal.Add(w.ctx, &w.parts[i], &l); err != nil {
			return err
		}
	}
	return nil
}

// repeatVerdicts rejects the records that an earlier attempt did, and takes
// them out of the chunk.
func (w *worker) repeatVerdicts(c *source.Chunk) error {
	in, verdicts := w.current.input, w.attempt.Verdicts
	k := sink.Key{Source: in.ID, Partition: c.Partition}
	if in.OnBadRecord != deadletter.Keep || !verdicts.Concern(k) {
		return nil
	}
	kept := c.Records[:0]
	for _, r := range c.Records {
		if verdict, bad := verdicts.On(k, r); !bad {
			kept = append(kept, r)
		} else if err := w.rejectUndecoded(c.Partition, r, verdict); err != nil {
			return err
		}
	}
	c.Records = kept
	return nil
}

// rejectRefused deals with the rows that the output at that place refused, and
// counts their records. A record is rejected once, for the first of its rows.
func (w *worker) rejectRefused(c *source.Chunk, rows sink.Rows, refuser int, refusals []sink.Refusal) (records int64, _ error) {
	for i, r := range refusals {
		if i > 0 && rows.Offsets[r.Row] == rows.Offsets[refusals[i-1].Row] {
			continue
		}
		at, _ := slices.BinarySearchFunc(c.Records, rows.Offsets[r.Row], func(r source.Record, offset int64) int {
			return cmp.Compare(r.Offset, offset)
		})
		l := deadletter.Letter{
			Key: sink.Key{Source: rows.Source, Partition: c.Partition}, Record: c.Records[at],
			Stage: deadletter.SinkStage, Sink: w.attempt.Outputs[refuser].Name, Reason: r.Reason,
		}
		if err := w.reject(l, refuser); err != nil {
			return 0, err
		}
		w.siblings.follow(recordID{l.Key, l.Record.Offset}, l.Sink, false)
		w.bad = append(w.bad, l.Record.Offset)
		records++
	}
	w.siblings.add(w.attempt.Outputs[refuser].Name, rows, refusals)
	return records, nil
}

// settle counts and writes the bad records of a chunk, before its memory goes.
// rows is nil if there are none.
func (w *worker) settle(rows arrow.Record) error {
	if c := w.attempt.Counters[w.current.input.ID]; c != nil {
		slices.Sort(w.bad)
		if n := int64(len(slices.Compact(w.bad))) + c.KeptIn(rows); n > 0 {
			if err := c.Add(n); err != nil {
				return err
			}
		}
	}
	w.bad = w.bad[:0]
	return w.writeLetters()
}

func (w *worker) writeLetters() error {
	if err := w.fileHeld(); err != nil || len(w.letters) == 0 {
		return err
	}
	err := w.letterWriter.Write(w.ctx, w.letters)
	clear(w.letters)
	w.letters = w.letters[:0]
	return err
}
