package transform

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform/internal/keyindex"
	"github.com/weir/weir/internal/rows/column"
	"github.com/weir/weir/internal/rows/gather"
	"github.com/weir/weir/internal/rows/rowcodec"
	"github.com/weir/weir/internal/spark/expr"
)

// A prober is a left join to a table. After its input's columns come the table's,
// and then one that says whether the row found a partner.
type prober struct {
	side   *tableSide
	schema *arrow.Schema
	// own counts the stream's columns. Keys that had to be cast follow them.
	own  int
	keys []int
	// condition may be nil.
	condition *expr.Program
	// firstOnly gives a row at most one partner.
	firstOnly bool
	// origin and reach are nil unless the rows may be changes.
	origin *origin
	reach  *reach
}

// conditionReads takes a column's place among the stream's and then the table's.
func (o *prober) conditionReads(column int) bool {
	return o.condition != nil && slices.Contains(o.condition.Inputs(), column)
}

// probedBytes is about the most that a probe adds to the rows that it passes on at once.
const probedBytes = 2 << 20

// A probe is one worker's prober. It collects candidates, each a row and one of
// its key's rows in the table, or nulls if there is none. They are passed on
// once they are many, or the rows are at their end.
type probe struct {
	*prober
	place
	picker
	evaluator *expr.Evaluator
	// judged is the schema that the condition reads.
	judged *arrow.Schema
	// single says that a second partner is an error.
	single bool

	// finder probes the index that the side had last.
	finder keyindex.Probe
	of     keyindex.Index
	wanted keyindex.Keys

	// rows are those in hand. keyed reads their keys, and whole, once needed, all their columns.
	rows         flow.Rows
	keyed, whole []rowcodec.Column
	visit        func(row int, value []byte) error
	decoder      *rowcodec.Decoder
	nothing      []byte
	partnerCopy  gather.Buffer

	// partners has the table's part of each candidate, and parents its row.
	partners *column.Table
	parents  []int32
	bytes    int
	// reached counts the rows that have candidates.
	reached int
	// paired and failed are the last row that got a partner, and the last that was rejected.
	paired, failed int32

	// verdicts has one for each candidate, and picks lists those that go on.
	verdicts []verdict
	picks    []int32
}

// A verdict is what the condition makes of a candidate.
type verdict struct {
	met bool
	// failure is empty unless it has no value.
	failure string
}

func (o *prober) start(p place, next push) push {
	x := &probe{prober: o, place: p, picker: picker{next: next}, nothing: make([]byte, len(o.side.stored))}
	x.visit, x.single = x.addPartner, o.reach != nil && o.reach.upserts > 0
	if o.condition != nil {
		x.evaluator = o.condition.NewEvaluator()
		x.judged = arrow.NewSchema(slices.Concat(o.schema.Fields()[:o.own], o.side.fields), nil)
	}
	fields := o.side.positional()
	var stored []arrow.Field
	var names []string
	for i, f := range fields {
		if names = append(names, f.Name); slices.Contains(o.side.stored, i) {
			stored = append(stored, f)
		}
	}
	var err error
	if x.partners, err = column.NewTable(arrow.NewSchema(append(fields, o.schema.Field(o.schema.NumFields()-1)), nil)); err == nil {
		x.decoder, err = rowcodec.NewDecoder(stored, names, x.partners.Children()[:len(fields)])
	}
	if err != nil {
		return func(flow.Rows) error { return err }
	}
	return x.push
}

func (x *probe) push(rows flow.Rows) error {
	if x.side.index == nil {
		return fmt.Errorf("table %s has not been loaded", x.side.table)
	}
	if x.of != x.side.index {
		x.of, x.finder = x.side.index, x.side.index.NewProbe()
	}
	x.keyed = bindColumns(x.keyed, rows.Record, x.keys)
	keys, ends := x.wanted.Bytes[:0], x.wanted.Ends[:0]
	for row := range rows.Index {
		keys = x.side.appendKey(keys, x.keyed, row)
		ends = append(ends, len(keys))
	}
	x.wanted = keyindex.Keys{Bytes: keys, Ends: ends}

	x.rows, x.whole, x.reached, x.paired, x.failed = rows, x.whole[:0], 0, -1, -1
	x.reset()
	err := x.finder.Match(&x.wanted, x.visit)
	if err == nil {
		x.addUnmatched(len(rows.Index))
		err = x.flush(true)
	}
	x.rows = flow.Rows{}
	return err
}

func (x *probe) reset() {
	x.partners.Reset()
	x.parents, x.bytes = x.parents[:0], 0
}

// addPartner adds a candidate, after those of the rows before that have no partner.
func (x *probe) addPartner(row int, value []byte) error {
	again := row < x.reached
	if again && x.firstOnly && x.evaluator == nil {
		return nil
	}
	if x.bytes > probedBytes {
		if err := x.flush(!again); err != nil {
			return err
		}
	}
	if again {
		x.bytes += x.sizeOf(row)
	} else {
		x.addUnmatched(row)
	}
	x.add(row, value, true)
	return nil
}

// addUnmatched gives nulls to the rows before one that have no candidate.
func (x *probe) addUnmatched(before int) {
	for x.reached < before {
		x.add(x.reached, x.nothing, false)
	}
}

func (x *probe) add(row int, value []byte, found bool) {
	x.decoder.Row(value)
	x.partners.Children()[len(x.side.fields)].AppendBool(found)
	x.partners.EndStruct()
	x.parents, x.reached = append(x.parents, int32(row)), row+1
	x.bytes += len(value) + 8*len(x.side.fields) + 8
}

// sizeOf gives what another copy of a row takes.
func (x *probe) sizeOf(row int) (size int) {
	if len(x.whole) == 0 {
		x.whole = rowcodec.Bind(x.whole, x.rows.Record.Columns()...)
	}
	for i := range x.whole {
		size += x.whole[i].Size(row, row+1)
	}
	return size
}

// flush passes the candidates on. complete says that the last row will get no more.
func (x *probe) flush(complete bool) error {
	defer x.reset()
	sifts := x.evaluator != nil || x.single
	if sifts {
		// A row whose candidates all fail the condition gets these nulls.
		x.decoder.Row(x.nothing)
		x.partners.Children()[len(x.side.fields)].AppendBool(false)
		x.partners.EndStruct()
	}
	partners, err := x.partners.Record()
	if err != nil {
		return err
	}
	if sifts {
		if err := x.sift(partners, complete); err != nil || len(x.parents) == 0 {
			return err
		}
		partners = x.partnerCopy.Rows(partners, x.picks)
	}
	rows := x.rowsOf(x.parents)
	rows.Record = array.NewRecord(x.schema, slices.Concat(rows.Record.Columns(), partners.Columns()), partners.NumRows())
	return x.next(rows)
}

// rowsOf gives some of the rows in hand, and copies none if those are all, once each.
func (x *probe) rowsOf(parents []int32) flow.Rows {
	rows, same := x.rows, len(parents) == len(x.rows.Index)
	for i := 0; same && i < len(parents); i++ {
		same = int(parents[i]) == i
	}
	if !same {
		rows.Record, rows.Index = x.buffer.Rows(rows.Record, parents), x.indexOf(rows, parents)
	}
	return rows
}

// sift lists in picks the partners that go on, and leaves their rows in parents.
func (x *probe) sift(partners arrow.Record, complete bool) error {
	count := len(x.parents)
	if err := x.judge(partners); err != nil {
		return err
	}
	found := partners.Column(len(x.side.fields)).(*array.Boolean)
	x.picks = x.picks[:0]
	for i, row := range x.parents {
		ends := i+1 == count && complete || i+1 < count && x.parents[i+1] != row
		if found.Value(i) && (x.paired != row || !x.firstOnly) {
			if err := x.takeVerdict(i, row); err != nil {
				return err
			}
		}
		if ends && x.paired != row && x.failed != row {
			x.pick(count, row)
		}
	}
	x.parents = x.parents[:len(x.picks)]
	return nil
}

// pick overwrites only parents that have been looked at: a candidate makes at most one row.
func (x *probe) pick(partner int, row int32) {
	x.parents[len(x.picks)], x.picks = row, append(x.picks, int32(partner))
}

func (x *probe) takeVerdict(candidate int, row int32) error {
	v := x.verdicts[candidate]
	switch {
	case v.met && x.single && x.paired == row:
		return fmt.Errorf("table %s has several rows for a change, and an upsert of change data can keep only one; "+
			"join on a key that is unique in the table", x.side.table)
	case v.met:
		x.paired = row
		x.pick(candidate, row)
	case v.failure == "" || x.failed == row:
	case x.origin == nil || !x.marks[x.rows.Index[row]].excuses(x.origin):
		x.failed = row
		return x.Reject(x.rows, int(row), flow.Fault{Sink: x.sink, Reason: "the join to " + x.side.table + ": " + v.failure})
	}
	return nil
}

// judge fills the verdicts.
func (x *probe) judge(partners arrow.Record) error {
	count := len(x.parents)
	x.verdicts = slices.Grow(x.verdicts[:0], count)[:count]
	for i := range x.verdicts {
		x.verdicts[i] = verdict{met: x.evaluator == nil}
	}
	if x.evaluator == nil {
		return nil
	}
	columns := slices.Concat(x.rowsOf(x.parents).Record.Columns()[:x.own], partners.Columns()[:len(x.side.fields)])
	return x.judgePart(array.NewRecord(x.judged, columns, int64(count)), 0, count)
}

// judgePart takes the candidates in halves for as long as they are too many at once.
func (x *probe) judgePart(candidates arrow.Record, from, to int) error {
	met, failures, err := x.evaluator.Filter(candidates.NewSlice(int64(from), int64(to)), x.now)
	if middle := (from + to) / 2; errors.Is(err, expr.ErrTooMany) {
		if err := x.judgePart(candidates, from, middle); err != nil {
			return err
		}
		return x.judgePart(candidates, middle, to)
	}
	for _, at := range met {
		x.verdicts[from+int(at)].met = true
	}
	for _, f := range failures {
		x.verdicts[from+f.Row].failure = f.Reason
	}
	return err
}
