package execute

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/deadletter"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// transformed takes what the transforms make of one worker's rows.
// It implements flow.Worker.
type transformed struct {
	worker     *worker
	transforms flow.Attempt
	// own is closed after each chunk. The rows of inputs with state come later,
	// on any worker, and share the attempt's ledger.
	own, shared *ledger
	// index and written are reused from call to call.
	index   []int32
	written []int64
	// listsAll says that the chunk in hand passes no state, and that its letters are written.
	listsAll bool
}

// push hands the rows of a chunk to the transforms. Indexes is nil if each good
// record made one row.
func (t *transformed) push(c *source.Chunk, record arrow.Record, indexes []int32, rejects []source.Reject) error {
	if indexes == nil {
		t.index = t.index[:0]
		for i := range c.Records {
			if len(rejects) > 0 && rejects[0].Index == i {
				rejects = rejects[1:]
			} else {
				t.index = append(t.index, int32(i))
			}
		}
		indexes = t.index
	}
	w := t.worker
	id := w.current.input.ID
	rows := flow.Rows{Record: record, Key: sink.Key{Source: id, Partition: c.Partition}, Index: indexes, Records: c.Records}
	input := w.pool.pipeline.Index(id)
	t.listsAll = w.letterWriter != nil && !w.pool.pipeline.Stateful(input)
	err := t.transforms.Push(w.number, input, rows)
	t.listsAll = false
	t.own.close(w.pool.pipeline, &w.tally)
	return err
}

func (t *transformed) ledgerOf(k sink.Key) *ledger {
	p := t.worker.pool.pipeline
	if input := p.Index(k.Source); input >= 0 && !p.Stateful(input) {
		return t.own
	}
	return t.shared
}

// offsetsOf gives those of the rows' records, until the next call.
func (t *transformed) offsetsOf(rows flow.Rows) []int64 {
	t.written = t.written[:0]
	for _, at := range rows.Index {
		t.written = append(t.written, rows.Records[at].Offset)
	}
	return t.written
}

// note marks the rows' records, which have those offsets, as written.
func (t *transformed) note(sink int, rows flow.Rows, offsets []int64) {
	if !rows.Earlier {
		t.ledgerOf(rows.Key).mark(rows.Key, writtenPlane(sink), offsets)
	}
}

// place finds a sink among the outputs. It gives noOutput for flow.Shared.
func (t *transformed) place(sink int) int {
	return slices.IndexFunc(t.worker.attempt.Outputs, func(o *Output) bool { return o.Index == sink })
}

// Wants asks of the dead-letter sink for flow.Shared. A letter lists the rows that its
// record made in every sink, so it may want those of a sink that has the batch already.
func (t *transformed) Wants(sink int) bool {
	return t.takes(sink) || t.listsAll && sink != flow.Shared && t.worker.siblings.shared
}

// takes reports whether a sink is part of the attempt.
func (t *transformed) takes(sink int) bool {
	if letters := t.worker.attempt.DeadLetters; sink == flow.Shared {
		return letters != nil && !letters.LeftAlone
	}
	i := t.place(sink)
	return i != noOutput && !t.worker.attempt.Outputs[i].LeftAlone
}

func (t *transformed) Settle() error { return t.worker.writeLetters() }

func (t *transformed) Used(owner int, k sink.Key, offsets []int64) {
	t.shared.mark(k, usedPlane(owner), offsets)
}

func (t *transformed) Late(owner int, k sink.Key, offsets []int64) {
	t.shared.mark(k, latePlane(owner), offsets)
}

// Passed keeps the count of the dead-letter sink, which is that of a sink that takes every row.
func (t *transformed) Passed(rows flow.Rows) {
	if t.worker.letterWriter != nil && !rows.Aggregated {
		t.note(flow.Shared, rows, t.offsetsOf(rows))
	}
}

func (t *transformed) Write(index int, rows flow.Rows) error {
	if !t.Wants(index) {
		return nil
	}
	w := t.worker
	if w.pool.pipeline.Output(index).Aggregated {
		return t.writeAggregated(index, rows)
	}
	out := sink.Rows{
		Record: rows.Record, Source: rows.Key.Source, Partition: rows.Key.Partition, Offsets: t.offsetsOf(rows), Changes: rows.Changes,
		Timestamp: func(row int) int64 { return rows.Records[rows.Index[row]].Timestamp },
	}
	if !t.takes(index) {
		w.siblings.add(w.pool.config.SinkNames[index], out, nil)
		return nil
	}
	refusals, err := w.writeTo(t.place(index), out)
	w.tally.sink(index).rows += int64(len(out.Offsets) - len(refusals))
	for i := 0; i < len(refusals) && err == nil; i++ {
		err = t.fail(rows, refusals[i].Row, deadletter.SinkStage, flow.Fault{Sink: index, Reason: refusals[i].Reason})
	}
	t.note(index, rows, out.Offsets)
	w.siblings.add(w.pool.config.SinkNames[index], out, refusals)
	return err
}

func (t *transformed) Reject(rows flow.Rows, row int, f flow.Fault) error {
	inputs := t.worker.pool.pipeline.inputs
	switch {
	case rows.Aggregated:
		return t.failAggregated(rows.Record, row, deadletter.TransformStage, f)
	case !f.Late:
		return t.fail(rows, row, deadletter.TransformStage, f)
	case inputs[0].KeepLate:
		return t.fail(rows, row, deadletter.LateStage, f)
	case !rows.Earlier:
		t.Late(f.Sink, rows.Key, []int64{rows.Records[rows.Index[row]].Offset})
	}
	return nil
}

// fail deals with a record once for each sink, however many of its rows fail.
// A sink's own steps run in a replay that it is no part of only as far as they
// have state, so their failures go the way of its refusals. Late rows are found
// by those with state, and so in every replay.
func (t *transformed) fail(rows flow.Rows, row int, stage string, f flow.Fault) error {
	w := t.worker
	l := deadletter.Letter{Key: rows.Key, Record: rows.Records[rows.Index[row]], Stage: stage, Field: f.Field, Reason: f.Reason}
	newHere, newAnywhere := t.ledgerOf(rows.Key).reject(bookID{rows.Key, rows.Earlier}, f.Sink, l.Record.Offset)
	if f.Sink != flow.Shared {
		l.Sink = w.pool.config.SinkNames[f.Sink]
	}
	switch {
	case !newHere:
		return nil
	case f.Late:
		w.siblings.follow(recordID{l.Key, l.Record.Offset}, l.Sink, t.losesSiblings(rows, row, stage, f.Sink))
		w.held = append(w.held, heldLetter{Letter: l, refuser: noOutput})
		return nil
	case f.Sink != flow.Shared && t.place(f.Sink) == noOutput:
		return nil
	}
	w.siblings.follow(recordID{l.Key, l.Record.Offset}, l.Sink, t.losesSiblings(rows, row, stage, f.Sink))
	if err := w.reject(l, t.place(f.Sink)); err != nil {
		return err
	}
	if c := w.attempt.Counters[l.Key.Source]; c != nil && newAnywhere {
		return c.Add(1)
	}
	return nil
}

// losesSiblings reports whether a failed row's record has rows that its letter cannot
// list: some that were written before, or that a step with state may pass on later.
func (t *transformed) losesSiblings(rows flow.Rows, row int, stage string, sink int) bool {
	at, ledger := rows.Index[row], t.ledgerOf(rows.Key)
	several := row > 0 && rows.Index[row-1] == at || row+1 < len(rows.Index) && rows.Index[row+1] == at
	return several && ledger == t.shared && stage != deadletter.SinkStage || ledger.hasWritten(rows.Key, sink, rows.Records[at].Offset)
}
