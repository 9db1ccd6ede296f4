package keyed

import (
	"errors"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/rows/column"
	"github.com/weir/weir/internal/rows/rowcodec"
	"github.com/weir/weir/internal/spark/aggregate"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// A groupEmitter collects the rows that leave an aggregate on one worker.
type groupEmitter struct {
	step   *Aggregate
	worker int
	table  *column.Table
	// window is nil if the result has none.
	window  *column.Builder
	keys    []rowcodec.KeyDecoder
	results []*column.Builder

	rows  flow.Rows
	bytes int
}

func newGroupEmitter(g *Aggregate, worker int) (*groupEmitter, error) {
	table, err := column.NewTable(g.Schema)
	if err != nil {
		return nil, err
	}
	e := &groupEmitter{step: g, worker: worker, table: table, rows: flow.Rows{Aggregated: true}}
	columns := table.Children()
	for _, at := range g.Results {
		e.results = append(e.results, columns[at])
	}
	if g.Windows.shown() {
		e.window, columns = columns[0], columns[1:]
	}
	e.keys = rowcodec.NewKeyDecoders(columns[:len(g.Keys)])
	return e, nil
}

// add makes a row of the first group of the totals.
func (e *groupEmitter) add(key []byte, window period, totals *aggregate.Table) error {
	if err := totals.AppendResults(e.results, 0); err != nil {
		if failure, ofGroup := errors.AsType[*aggregate.Error](err); ofGroup {
			return e.reject(key, window, failure)
		}
		return err
	}
	e.endRow(key, window)
	if e.bytes += len(key) + totals.Size() + 32; e.bytes < pieceBytes {
		return nil
	}
	return e.flush()
}

func (e *groupEmitter) endRow(key []byte, window period) {
	if e.window != nil {
		bounds := e.window.Children()
		bounds[0].AppendInt64(window.start)
		bounds[1].AppendInt64(window.end)
		e.window.EndStruct()
	}
	if e.step.Windows.inKey() {
		key = key[timeBytes:]
	}
	for i := range e.keys {
		key = e.keys[i].Decode(key)
	}
	e.table.EndStruct()
	// A record for each row lets later steps mark the rows.
	if len(e.rows.Records) == len(e.rows.Index) {
		e.rows.Records = append(e.rows.Records, source.Record{})
	}
	e.rows.Index = append(e.rows.Index, int32(len(e.rows.Index)))
}

// reject makes a bad row of the keys of a group without a result. In update mode
// that row goes on as a delete, so that no table keeps the group's last result.
func (e *groupEmitter) reject(key []byte, window period, failure *aggregate.Error) (err error) {
	if err := e.flush(); err != nil {
		return err
	}
	for _, b := range e.results {
		b.AppendNull()
	}
	e.endRow(key, window)
	rows := e.rows
	if rows.Record, err = e.table.Record(); err != nil {
		return err
	}
	err = e.step.Workers[e.worker].Reject(rows, 0, flow.Fault{Sink: e.step.spec.Sink, Reason: failure.Error()})
	if err == nil && e.step.Mode == sink.Update {
		rows.Changes = []sink.Change{{Delete: true}}
		err = e.step.spec.Inputs[0].Next(e.worker, rows)
	}
	return e.settle(err)
}

func (e *groupEmitter) flush() (err error) {
	if len(e.rows.Index) == 0 {
		return nil
	}
	if e.rows.Record, err = e.table.Record(); err != nil {
		return err
	}
	return e.settle(e.step.spec.Inputs[0].Next(e.worker, e.rows))
}

// settle frees the rows that have left, unless they met an error.
func (e *groupEmitter) settle(err error) error {
	if err == nil {
		err = e.step.Workers[e.worker].Settle()
	}
	e.table.Reset()
	e.rows.Index, e.bytes = e.rows.Index[:0], 0
	return err
}
