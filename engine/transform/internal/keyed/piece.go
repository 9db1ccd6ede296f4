package keyed

import (
	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform/internal/watermark"
	"github.com/weir/weir/internal/rows/rowcodec"
)

// A piece is the rows of one call to [Attempt.Add]. An operator may read its
// columns whole, or go through its rows in their stored encoding:
//
//	for p.begin(form); p.next(); { ... }
//	return p.err
type piece struct {
	execution     *execution
	state         *workerState
	worker, input int
	rows          flow.Rows
	keys          []arrow.Array
	times         []int64

	// row is the index of the row in hand, and number its place among the
	// worker's rows of the batch.
	row          int
	number, time int64
	isLate       bool
	origin       origin
	err          error
}

// begin prepares for next. The rows' values will name the form as their schema.
func (p *piece) begin(form int) {
	w := p.state
	w.keys = rowcodec.Bind(w.keys, p.keys...)
	w.columns = rowcodec.Bind(w.columns, p.rows.Record.Columns()...)
	p.origin.form = form
}

// next moves to the next row that the step takes, and leaves its group in the
// worker's key and its encoding in the worker's value. On the way it counts late
// rows, and rejects those that are to be dead letters.
func (p *piece) next() bool {
	e, w, o := p.execution, p.state, &p.origin
	for p.row++; p.row < len(p.times); p.row++ {
		if p.times[p.row] == watermark.Skip {
			continue
		}
		timeless := p.times[p.row] == watermark.Null
		p.time = watermark.Clamp(p.times[p.row])
		p.isLate = p.time < e.lateBefore && !timeless && !e.spec.Inputs[p.input].NeverLate
		if p.isLate {
			w.late++
			if e.spec.DeadLetterLate || e.spec.DropLate {
				if p.err = e.Workers[p.worker].Reject(p.rows, p.row, e.lateFault(p.time)); p.err != nil {
					return false
				}
				continue
			}
		}
		record := &p.rows.Records[p.rows.Index[p.row]]
		o.flags, o.offset, o.timestamp = 0, record.Offset, record.Timestamp
		if p.rows.Earlier {
			o.flags = earlier
		}
		if p.rows.Aggregated {
			o.flags = earlier | aggregated
		}
		if e.spec.Inputs[p.input].KeepRaw {
			w.raw = appendRaw(w.raw[:0], record)
			o.raw = w.raw
		}
		var hasNull bool
		w.key, hasNull = appendGroup(w.key[:0], &w.scratch, w.keys, p.row)
		if hasNull || timeless {
			o.flags |= unkeyed
		}
		w.value = rowcodec.AppendRow(o.append(w.value[:0]), w.columns, p.row)
		p.number = w.rows
		w.rows++
		return true
	}
	return false
}

// appendTurn adds what orders the batch's rows by source, topic, partition and offset.
// Of one record's rows, those that come from an earlier step are first.
func (p *piece) appendTurn(to []byte) []byte {
	to = appendOrdered(appendOrdered(to, p.execution.ranks[p.origin.partition]), p.origin.offset)
	return appendOrdered(appendOrdered(to, int64(p.execution.finished*len(p.execution.Workers)+p.worker)), p.number)
}
