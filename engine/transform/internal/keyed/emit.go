package keyed

import (
	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/rows/column"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// pieceBytes keeps the rows that are passed on at once within a core's cache.
const pieceBytes = 256 << 10

// An emitter collects the rows that leave a step on one worker.
type emitter struct {
	*Attempt
	worker int
	table  *column.Table
	next   func(worker int, rows flow.Rows) error

	rows    flow.Rows
	last    origin
	bytes   int
	raw     []byte
	headers []source.Header
}

func (e *execution) newEmitter(worker, input int, schema *arrow.Schema) (*emitter, error) {
	table, err := column.NewTable(schema)
	return &emitter{Attempt: e.Attempt, worker: worker, table: table, next: e.spec.Inputs[input].Next}, err
}

// begin starts a row of about that size, to whose columns the caller then adds.
func (e *emitter) begin(o *origin, size int) error {
	if e.bytes >= pieceBytes || o.partition != e.last.partition || o.offset < e.last.offset || (o.flags^e.last.flags)&(earlier|aggregated) != 0 {
		if err := e.flush(); err != nil {
			return err
		}
	}
	if len(e.rows.Records) == 0 || o.offset != e.last.offset {
		e.rows.Records = append(e.rows.Records, source.Record{Offset: o.offset, Timestamp: o.timestamp})
		if at := len(e.raw); len(o.raw) > 0 {
			e.raw = append(e.raw, o.raw...)
			e.headers = parseRaw(e.raw[at:], &e.rows.Records[len(e.rows.Records)-1], e.headers)
		}
	}
	e.rows.Index = append(e.rows.Index, int32(len(e.rows.Records)-1))
	e.last, e.bytes = *o, e.bytes+size+32
	e.table.EndStruct()
	return nil
}

// place tells rows which partition they come from, if any.
func (a *Attempt) place(rows *flow.Rows, o *origin) {
	rows.Key, rows.Earlier, rows.Aggregated = sink.Key{}, false, o.flags&aggregated != 0
	if !rows.Aggregated {
		rows.Key, rows.Earlier = a.keys[o.partition], o.flags&earlier != 0
	}
}

func (e *emitter) flush() (err error) {
	if len(e.rows.Index) == 0 {
		return nil
	}
	e.place(&e.rows, &e.last)
	if e.rows.Record, err = e.table.Record(); err != nil {
		return err
	}
	if err := e.next(e.worker, e.rows); err != nil {
		return err
	}
	err = e.Workers[e.worker].Settle()
	e.table.Reset()
	e.rows.Index, e.rows.Records, e.raw, e.headers, e.bytes = e.rows.Index[:0], e.rows.Records[:0], e.raw[:0], e.headers[:0], 0
	return err
}
