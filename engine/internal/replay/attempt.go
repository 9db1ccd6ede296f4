package replay

import (
	"cmp"
	"context"
	"slices"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/deadletter"
	"github.com/weir/weir/engine/internal/execute"
	"github.com/weir/weir/internal/rows/gather"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

const (
	changedRows = "the sink has its other rows, and the job now makes those differently, so the missing ones cannot be picked out; " +
		"replay with a job that gives them their old values and columns"
	severalDeduped = "it makes several rows, and nothing shows which of them the dedup let through; add the missing ones yourself"
)

// A chunk ends at either limit.
const chunkRecords, chunkBytes = 2048, 256 << 10

// An attempt takes a sink's chosen entries through the job. It stands between the
// workers and the sink, as their source, their transaction and their writer.
//
// A record's missing rows are written all or not at all, so that its letter stays true.
// One that fails is no longer chosen. If the sink has taken some of its rows by then,
// the attempt is spoiled, and the next leaves it out.
type attempt struct {
	*target
	all      *letters
	pipeline *execute.Pipeline
	// txn is nil in a preview that cannot ask the sink.
	txn    sink.Txn
	writer sink.Writer

	// key is the partition of the chunk in hand, and chunk has an entry for each of its records.
	key   sink.Key
	chunk []replayed

	outcome sink.Outcome
	spoiled bool
}

// replayed is what becomes of one record.
type replayed struct {
	number int
	offset int64
	// written has the hashes of those rows in the sink that the job has yet to make again.
	written []uint64
	// made counts its rows, and taken those that the sink has now staged.
	made, taken int64
	failure     *Reason
}

// Read implements [execute.Replay].
func (a *attempt) Read(ctx context.Context, input string, to source.Consumer) error {
	var records []source.Record
	size := 0
	flush := func() error {
		if len(records) == 0 {
			return nil
		}
		if err := to.Records(&source.Chunk{Partition: a.key.Partition, Records: records}); err != nil {
			return err
		}
		a.finishChunk()
		records, size = records[:0], 0
		return nil
	}
	err := a.all.each(ctx, func(e *entry) error {
		if e.key.Source != input || a.states[e.number] != chosen {
			return nil
		}
		if e.key != a.key || len(records) == chunkRecords || size >= chunkBytes {
			if err := flush(); err != nil {
				return err
			}
		}
		a.key, records, size = e.key, append(records, e.record()), size+len(e.payload)
		a.chunk = append(a.chunk, replayed{number: e.number, offset: e.offset, written: e.letterFor(a.name).note.Written[a.name]})
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}

func (a *attempt) at(offset int64) *replayed {
	i, _ := slices.BinarySearchFunc(a.chunk, offset, func(r replayed, offset int64) int { return cmp.Compare(r.offset, offset) })
	return &a.chunk[i]
}

// Reject implements [execute.Replay].
func (a *attempt) Reject(l *deadletter.Letter) {
	why := &Reason{Stage: l.Stage, Field: l.Field, Reason: l.ShortReason()}
	if l.Reason == sink.UnorderedRow || l.Reason == sink.UnorderedDelete || l.Reason == sink.UntracedChange {
		why = held(l.Reason)
	}
	r := a.at(l.Record.Offset)
	r.failure = cmp.Or(r.failure, why)
}

func (a *attempt) finishChunk() {
	deduped := a.pipeline.Passage(a.pipeline.Index(a.key.Source), a.Index()) == flow.Deduplicated
	for _, r := range a.chunk {
		switch {
		case r.failure != nil:
		case len(r.written) > 0:
			r.failure = held(changedRows)
		case deduped && r.made > 1:
			r.failure = held(severalDeduped)
		}
		switch {
		case r.failure != nil:
			a.leave(r.number, a.key, r.offset, r.failure)
			a.spoiled = a.spoiled || r.taken > 0
		case r.made == 0:
			a.outcome.Counts.Filtered++
		default:
			a.outcome.Counts.Written++
			a.outcome.Rows += r.taken
		}
	}
	a.chunk = a.chunk[:0]
}

// NewWriter implements [sink.Txn].
func (a *attempt) NewWriter(context.Context, int) (sink.Writer, error) { return a, nil }

// Commit implements [sink.Txn]. The workers neither commit nor abort.
func (a *attempt) Commit(ctx context.Context, o sink.Outcome, staged []sink.Staged) error {
	return a.txn.Commit(ctx, o, staged)
}

// Abort implements [sink.Txn].
func (a *attempt) Abort(ctx context.Context) error {
	if a.txn == nil {
		return nil
	}
	return a.txn.Abort(ctx)
}

// Write implements [sink.Writer]. It passes on the rows that the sink lacks.
func (a *attempt) Write(ctx context.Context, rows sink.Rows) (refusals []sink.Refusal, err error) {
	var lacked []int32
	for row, offset := range rows.Offsets {
		r := a.at(offset)
		r.made++
		if r.failure == nil && !r.takeWritten(rows, row) {
			lacked = append(lacked, int32(row))
			r.taken++
		}
	}
	if len(lacked) == 0 || a.txn == nil {
		return nil, nil
	}
	if a.writer == nil {
		if a.writer, err = a.txn.NewWriter(ctx, 0); err != nil {
			return nil, err
		}
	}
	refusals, err = a.writer.Write(ctx, pick(rows, lacked))
	refusals = slices.Clone(refusals)
	for i := range refusals {
		refusals[i].Row = int(lacked[refusals[i].Row])
		a.at(rows.Offsets[refusals[i].Row]).taken--
	}
	return refusals, err
}

// takeWritten reports whether a row is one of those in the sink, each of which stands for one.
func (r *replayed) takeWritten(rows sink.Rows, row int) bool {
	if len(r.written) == 0 {
		return false
	}
	at := slices.Index(r.written, deadletter.HashRow(rows.Record, row))
	if at >= 0 {
		r.written = slices.Delete(r.written, at, at+1)
	}
	return at >= 0
}

func pick(rows sink.Rows, wanted []int32) sink.Rows {
	if len(wanted) == len(rows.Offsets) {
		return rows
	}
	picked := sink.Rows{Record: gather.Rows(rows.Record, wanted), Source: rows.Source, Partition: rows.Partition}
	picked.Timestamp = func(row int) int64 { return rows.Timestamp(int(wanted[row])) }
	for _, row := range wanted {
		picked.Offsets = append(picked.Offsets, rows.Offsets[row])
		if rows.Changes != nil {
			picked.Changes = append(picked.Changes, rows.Changes[row])
		}
	}
	return picked
}

// Close implements [sink.Writer].
func (a *attempt) Close(ctx context.Context) (sink.Staged, error) {
	if a.writer == nil {
		return nil, nil
	}
	return a.writer.Close(ctx)
}
