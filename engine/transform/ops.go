package transform

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/rows/gather"
	"github.com/weir/weir/internal/rows/reshape"
	"github.com/weir/weir/internal/spark/expr"
)

// A push takes at least one row.
type push func(flow.Rows) error

// An op is a compiled step without state.
type op interface {
	// start returns the step's push for one worker.
	start(p place, next push) push
}

// A place is a worker's place in a chain.
type place struct {
	*worker
	sink int
	// later lists the ops that follow in the chain.
	later []op
}

// reject passes on the failures of the expressions under a key.
func (p place) reject(rows flow.Rows, key string, failures []expr.Failure) error {
	for _, f := range failures {
		fault := flow.Fault{Sink: p.sink, Field: f.Field, Reason: f.Reason}
		if key != "" {
			fault.Field, fault.Reason = "", key+": "+f.Reason
		}
		if err := p.Reject(rows, f.Row, fault); err != nil {
			return err
		}
	}
	return nil
}

// A picker passes on some rows.
type picker struct {
	next   push
	index  []int32
	buffer gather.Buffer
}

func (p *picker) pass(rows flow.Rows, picked []int32) error {
	switch len(picked) {
	case 0:
		return nil
	case len(rows.Index):
		return p.next(rows)
	}
	rows.Record, rows.Index = p.buffer.Rows(rows.Record, picked), p.indexOf(rows, picked)
	return p.next(rows)
}

func (p *picker) indexOf(rows flow.Rows, picked []int32) []int32 {
	p.index = p.index[:0]
	for _, row := range picked {
		p.index = append(p.index, rows.Index[row])
	}
	return p.index
}

type filter struct{ program *expr.Program }

func (f filter) start(p place, next push) push {
	evaluator, picker := f.program.NewEvaluator(), &picker{next: next}
	return func(rows flow.Rows) error {
		kept, failures, err := evaluator.Filter(rows.Record, p.now)
		if err == nil {
			err = p.reject(rows, "filter", failures)
		}
		if err != nil {
			return err
		}
		return picker.pass(rows, kept)
	}
}

// A project picks each of its columns from its input or, by the complement of
// an index, from the results of its program, which may be nil.
type project struct {
	program *expr.Program
	picks   []int
	schema  *arrow.Schema
}

func (j project) start(p place, next push) push {
	var evaluator *expr.Evaluator
	if j.program != nil {
		evaluator = j.program.NewEvaluator()
	}
	picker := &picker{next: next}
	var sound []int32
	return func(rows flow.Rows) (err error) {
		var results arrow.Record
		var failures []expr.Failure
		if evaluator != nil {
			if results, failures, err = evaluator.Eval(rows.Record, p.now); err != nil {
				return err
			}
		}
		rows.Record = assemble(j.schema, j.picks, rows.Record, results)
		if len(failures) == 0 {
			return next(rows)
		}
		if err := p.reject(rows, "", failures); err != nil {
			return err
		}
		sound = sound[:0]
		for row := range rows.Index {
			if len(failures) > 0 && failures[0].Row == row {
				failures = failures[1:]
			} else {
				sound = append(sound, int32(row))
			}
		}
		return picker.pass(rows, sound)
	}
}

func assemble(schema *arrow.Schema, picks []int, input, results arrow.Record) arrow.Record {
	columns := make([]arrow.Array, len(picks))
	for i, pick := range picks {
		if pick >= 0 {
			columns[i] = input.Column(pick)
		} else {
			columns[i] = results.Column(^pick)
		}
	}
	return array.NewRecord(schema, columns, int64(columns[0].Len()))
}

// isRead reports whether anything reads a column that goes into some ops.
func isRead(column int, ops []op) bool {
	if len(ops) == 0 {
		return true
	}
	switch o := ops[0].(type) {
	case filter:
		return slices.Contains(o.program.Inputs(), column) || isRead(column, ops[1:])
	case markingFilter:
		return slices.Contains(o.program.Inputs(), column) || isRead(column, ops[1:])
	case timekeeper:
		return column == o.column || isRead(column, ops[1:])
	case markingProject:
		return isRead(column, append([]op{o.project}, ops[1:]...))
	case observer:
		return column == o.op || slices.Contains(o.texts, column) || isRead(column, ops[1:])
	case *prober:
		return slices.Contains(o.keys, column) || column < o.own && o.conditionReads(column) || isRead(column, ops[1:])
	case project:
		return o.reads(column, ops[1:])
	}
	return true
}

// reads reports whether it computes anything from a column, or passes it on to ops that read it.
func (j project) reads(column int, later []op) bool {
	used := j.program != nil && slices.Contains(j.program.Inputs(), column)
	for i := 0; used && i < j.program.Schema().NumFields(); i++ {
		if _, passes := j.program.Passes(i); !passes && slices.Contains(j.program.Only(i).Inputs(), column) {
			return true
		}
	}
	for at, pick := range j.picks {
		if pick < 0 {
			if input, passes := j.program.Passes(^pick); passes {
				pick = input
			}
		}
		if pick == column && isRead(at, later) {
			return true
		}
	}
	return false
}

// A fit adds the columns that rows lack, as nulls.
type fit struct{ schema *arrow.Schema }

func (f fit) start(_ place, next push) push {
	return func(rows flow.Rows) error {
		rows.Record = reshape.Rows(rows.Record, f.schema)
		return next(rows)
	}
}
