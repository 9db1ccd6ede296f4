package deadletter

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/rows/column"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/sink"
)

// Schema is that of the dead-letter sink. A column that is added later
// would be a schema change in every such sink, so stage is a word, not a flag.
var Schema, _ = ddl.Parse("source STRING, topic STRING, partition INT, offset BIGINT, timestamp TIMESTAMP, " +
	"key BINARY, value BINARY, headers ARRAY<STRUCT<key: STRING, value: BINARY>>, " +
	"stage STRING, sink STRING, field STRING, reason STRING, job STRING, batch_id BIGINT, batch_time TIMESTAMP")

// A Writer stages one worker's letters in the dead-letter sink.
type Writer struct {
	txn    sink.Txn
	name   string
	stamp  sink.Stamp
	worker int
	// since is the [Note.Since] of every letter.
	since *int64

	// writer and table are made for the first letter.
	writer  sink.Writer
	table   *column.Table
	offsets []int64
	// aggregated counts those of the written letters that are for aggregated rows.
	written, aggregated int64
}

// NewWriter returns a worker's writer in the transaction of the sink with that name.
// since is the [Note.Since] of its letters, and usually nil.
func NewWriter(txn sink.Txn, name string, stamp sink.Stamp, since *int64, worker int) *Writer {
	return &Writer{txn: txn, name: name, stamp: stamp, since: since, worker: worker}
}

// Written counts the letters so far, and those among them for aggregated rows.
func (w *Writer) Written() (letters, aggregated int64) { return w.written, w.aggregated }

// Write stages letters and keeps nothing of them. It reorders the slice.
func (w *Writer) Write(ctx context.Context, letters []Letter) error {
	slices.SortStableFunc(letters, func(a, b Letter) int {
		return cmp.Or(a.Key.Compare(b.Key), cmp.Compare(a.Record.Offset, b.Record.Offset))
	})
	for len(letters) > 0 {
		n := 1
		for n < len(letters) && letters[n].Key == letters[0].Key {
			n++
		}
		if err := w.writePartition(ctx, letters[:n]); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		letters = letters[n:]
	}
	return nil
}

// writePartition takes letters of one partition, or those of aggregated rows.
func (w *Writer) writePartition(ctx context.Context, letters []Letter) (err error) {
	if w.writer == nil {
		if w.table, err = column.NewTable(Schema); err != nil {
			return err
		}
		if w.writer, err = w.txn.NewWriter(ctx, w.worker); err != nil {
			return err
		}
	}
	record, err := w.rowsOf(letters)
	if err != nil {
		return err
	}
	key := letters[0].Key
	rows := sink.Rows{Record: record, Source: key.Source, Partition: key.Partition, Offsets: w.offsets}
	if letters[0].Aggregated {
		rows = sink.Rows{Record: record, Aggregated: true}
		w.aggregated += int64(len(letters))
	}
	refusals, err := w.writer.Write(ctx, rows)
	if err == nil && len(refusals) > 0 {
		of := fmt.Sprintf("%s offset %d", key.Partition, w.offsets[refusals[0].Row])
		if rows.Aggregated {
			of = "an aggregated row, which has no source, topic, partition or offset"
		}
		err = fmt.Errorf("it refuses the dead letter of %s: %s; change it so that it takes any record", of, refusals[0].Reason)
	}
	w.written += int64(len(letters))
	return err
}

// Close describes what was staged, which is nothing without a letter.
func (w *Writer) Close(ctx context.Context) ([]sink.Staged, error) {
	if w.writer == nil {
		return nil, nil
	}
	staged, err := w.writer.Close(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", w.name, err)
	}
	return []sink.Staged{staged}, nil
}
