package expr

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/expr/decimal"
	"github.com/weir/weir/internal/expr/jsontext"
	"github.com/weir/weir/internal/javaregex"
)

// A Failure is a row that an expression has no value for.
type Failure struct {
	Row int
	// Field names the first column that failed.
	Field string
	// Reason names the operation, and quotes at most 40 bytes of each operand.
	Reason string
}

// An Evaluator runs a [Program]. One goroutine uses it at a time.
//
// What a method returns is valid until the next call, and only while the record
// that was passed in is. It needs no Release.
type Evaluator struct {
	program  *Program
	roots    []*call
	rows     space
	vectors  []*vector
	results  []result
	failures []Failure
	kept     []int32

	// checked is the last schema that was found to suit the program.
	checked *arrow.Schema
	record  arrow.Record
	now     int64
	// round counts the records, so that a column is loaded once for each.
	round int
	field string
	// budget is how many more bytes this record may cause.
	budget int

	zone zone
	// The rest is scratch space for single values.
	calc    decimal.Calc
	keys    grouping
	matcher javaregex.Scratch
	picker  jsontext.Picker
}

// maxWork bounds the bytes that one record batch may cause. Tests lower it.
var maxWork = math.MaxInt32

// After a batch that caused more than keptWork bytes, the buffers are given up.
const keptWork = 32 << 20

var errTooMuch = errors.New("the expressions make more than 2 GiB from one chunk of records; make less text or smaller arrays")

// NewEvaluator returns an evaluator for one worker.
func (p *Program) NewEvaluator() *Evaluator { return &Evaluator{program: p, zone: newZone(p.zone)} }

// spend abandons the batch, by a panic that guard recovers, once it has caused too much.
func (e *Evaluator) spend(bytes int) {
	if e.budget -= bytes; e.budget < 0 {
		panic(errTooMuch)
	}
}

func guard(err *error) {
	switch r := recover(); r {
	case nil:
	case any(errTooMuch):
		*err = errTooMuch
	default:
		panic(r)
	}
}

// Eval gives one row for each row of rec, and lists in order those that failed.
// The computed columns of a failed row are null. A column that is only named is
// rec's own array.
//
// now is the batch's logged time. An error is not the fault of a single row.
func (e *Evaluator) Eval(rec arrow.Record, now time.Time) (_ arrow.Record, _ []Failure, err error) {
	defer guard(&err)
	if err := e.begin(rec, now); err != nil {
		return nil, nil, err
	}
	e.vectors = sized(e.vectors, len(e.roots))
	for i, c := range e.roots {
		if c.column == nil {
			e.vectors[i] = e.run(i)
		}
	}
	failures := e.listFailures()
	columns := make([]arrow.Array, len(e.roots))
	for i, c := range e.roots {
		if c.column != nil {
			columns[i] = rec.Column(*c.column)
		} else if columns[i], err = e.results[i].array(e, c.typ, e.vectors[i]); err != nil {
			return nil, nil, err
		}
	}
	return array.NewRecord(e.program.output, columns, rec.NumRows()), failures, nil
}

// Filter lists the rows of rec for which a program of one BOOLEAN column is
// true, and those that failed. No row is in both lists.
func (e *Evaluator) Filter(rec arrow.Record, now time.Time) (_ []int32, _ []Failure, err error) {
	defer guard(&err)
	if columns := e.program.columns; len(columns) != 1 || columns[0].typ != tBool {
		return nil, nil, errors.New("expr: Filter needs a program of one BOOLEAN column")
	}
	if err := e.begin(rec, now); err != nil {
		return nil, nil, err
	}
	v := e.run(0)
	e.kept = where(e.kept, e.rows.all, v, true)
	if e.rows.failed > 0 {
		kept := e.kept[:0]
		for _, i := range e.kept {
			if e.rows.faults[i] == nil {
				kept = append(kept, i)
			}
		}
		e.kept = kept
	}
	return e.kept, e.listFailures(), nil
}

func (e *Evaluator) begin(rec arrow.Record, now time.Time) error {
	p := e.program
	if rec.NumRows() > math.MaxInt32 {
		return errTooMuch
	}
	if rec.Schema() != e.checked {
		for _, i := range p.used {
			if want := p.input.Field(i); i >= int(rec.NumCols()) || !arrow.TypeEqual(rec.Column(i).DataType(), want.Type) {
				return fmt.Errorf("the expressions expect %s, of type %s, as column %d of the record", want.Name, want.Type, i+1)
			}
		}
	}
	if e.record == nil || maxWork-e.budget > keptWork {
		e.roots, e.results, e.vectors = nil, nil, nil
		shared := map[*node]*call{}
		for i, n := range p.columns {
			e.roots, e.results = append(e.roots, e.instantiate(n, &e.rows, shared)), append(e.results, result{field: p.output.Field(i)})
		}
	}
	e.checked = rec.Schema()
	e.record, e.now, e.budget = rec, now.UnixMicro(), maxWork
	e.round++
	e.rows.reset(int(rec.NumRows()))
	return nil
}

func (e *Evaluator) run(i int) *vector {
	e.field = e.program.output.Field(i).Name
	return e.roots[i].eval(e.roots[i], e.rows.all)
}

func (e *Evaluator) listFailures() []Failure {
	e.failures = e.failures[:0]
	for i := 0; len(e.failures) < e.rows.failed; i++ {
		if f := e.rows.faults[i]; f != nil {
			e.failures = append(e.failures, Failure{Row: i, Field: f.Field, Reason: f.Reason})
		}
	}
	return e.failures
}
