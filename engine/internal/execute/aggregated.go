package execute

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/deadletter"
	"github.com/weir/weir/internal/rows/gather"
	"github.com/weir/weir/internal/rows/table"
	"github.com/weir/weir/sink"
)

// A Redactor is a plan whose rows may hold secrets, which no message or journal may show.
type Redactor interface {
	Redact(text string) string
}

// writeAggregated gives a sink rows without an offset. Their records were counted
// when they were folded in.
func (t *transformed) writeAggregated(index int, rows flow.Rows) error {
	if !rows.Aggregated {
		t.note(index, rows, t.offsetsOf(rows))
	}
	w := t.worker
	refusals, err := w.writeTo(t.place(index), sink.Rows{Record: rows.Record, Aggregated: true, Changes: rows.Changes})
	if err != nil {
		return err
	}
	w.tally.sink(index).rows += rows.Record.NumRows() - int64(len(refusals))
	var stale []int32
	for _, r := range refusals {
		if err := t.failAggregated(rows.Record, r.Row, deadletter.SinkStage, flow.Fault{Sink: index, Reason: r.Reason}); err != nil {
			return err
		}
		if rows.Changes == nil || !rows.Changes[r.Row].Delete {
			stale = append(stale, int32(r.Row))
		}
	}
	if len(stale) == 0 || !w.pool.config.Upserts[index] || w.pool.pipeline.Output(index).Mode != sink.Update {
		return nil
	}
	return t.deleteStale(index, gather.Rows(rows.Record, stale))
}

// deleteStale takes from an upsert the stored rows of groups whose updates it has
// refused, so that an old total does not pass for the current one. A key that is
// refused again is one that the sink cannot have stored.
func (t *transformed) deleteStale(index int, refused arrow.Record) error {
	deletes := slices.Repeat([]sink.Change{{Delete: true}}, int(refused.NumRows()))
	_, err := t.worker.writeTo(t.place(index), sink.Rows{Record: refused, Aggregated: true, Changes: deletes})
	return err
}

// failAggregated deals with an aggregated row that went no further. It blames no
// record, but counts against the limit of each input that it may be made of.
func (t *transformed) failAggregated(rows arrow.Record, row int, stage string, f flow.Fault) error {
	w, p := t.worker, t.worker.pool.pipeline
	if f.Sink != flow.Shared && !t.takes(f.Sink) {
		return nil // any letter is in the journal of the attempt that the sink took
	}
	l := deadletter.Letter{Aggregated: true, Stage: stage, Field: f.Field, Reason: f.Reason}
	l.Record.Value = table.RowJSON(rows, row)
	if secrets, ok := p.plan.(Redactor); ok {
		l.Record.Value = []byte(secrets.Redact(string(l.Record.Value)))
	}
	if f.Sink != flow.Shared {
		l.Sink = w.pool.config.SinkNames[f.Sink]
	}
	if f.Late {
		l.Stage = deadletter.LateStage
		w.keep(l)
		return nil
	}
	if err := w.apply(p.AggregatedPolicy(f.Sink), l, t.place(f.Sink)); err != nil {
		return err
	}
	for index := range p.schemas {
		if index == f.Sink || f.Sink == flow.Shared && p.Output(index).Aggregated {
			w.tally.sink(index).rejectedRows++
		}
	}
	for _, in := range p.AggregatedInputs(f.Sink) {
		if c := w.attempt.Counters[in.ID]; c != nil {
			c.Example(&l)
			if err := c.Add(1); err != nil {
				return err
			}
		}
	}
	// The letter shares no memory with the rows, so nothing else would write it out.
	if len(w.letters) >= maxHeldLetters {
		return w.writeLetters()
	}
	return nil
}

// maxHeldLetters is how many letters of aggregated rows a worker writes at once.
const maxHeldLetters = 1024
