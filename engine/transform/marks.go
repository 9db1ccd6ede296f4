package transform

import (
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/source"
)

// A mark is what is known of a change besides its columns. A worker has one for
// each record in hand, in the order of [flow.Rows.Records].
//
// A row that an upsert has to hear of is never dropped on the way: it is marked,
// and each route decides at its end. A step takes its marks back once the steps
// after it have returned, so one route never sees those of another.
type mark struct {
	op string
	// missing lists the source's columns whose values the record does not bring.
	missing []*origin
	// unmet lists the conditions that the row has failed.
	unmet    []*condition
	failures []failure
}

// A failure is an expression without a value, whose column is null.
type failure struct {
	origin *origin
	fault  flow.Fault
	// pending says that the record is bad unless it turns out to be a delete, and
	// reported that it has been rejected for the sinks that cannot tell.
	pending, reported bool
}

func (m *mark) isDelete() bool { return m.op == "d" }

// pending returns the first failure that is, or nil.
func (m *mark) pending() *failure {
	if i := slices.IndexFunc(m.failures, func(f failure) bool { return f.pending }); i >= 0 {
		return &m.failures[i]
	}
	return nil
}

// failureIn returns a failure that an origin depends on, or nil.
func (m *mark) failureIn(o *origin) *failure {
	if i := slices.IndexFunc(m.failures, func(f failure) bool { return slices.Contains(o.all, f.origin) }); i >= 0 {
		return &m.failures[i]
	}
	return nil
}

// excuses reports whether it is no fault of the record that an expression fails.
// A delete's values may be made up, and those of a filtered row are not wanted.
func (m *mark) excuses(o *origin) bool {
	return m.isDelete() || len(m.unmet) > 0 || o.among(m.missing) != nil || m.pending() != nil
}

// lacks says why an origin has no value, or is nil if it has one.
func (m *mark) lacks(o *origin) *flow.Fault {
	missing := o.among(m.missing)
	if missing == nil {
		return nil
	}
	what := o.name
	if o == missing {
		what = "a step or the sink"
	}
	return &flow.Fault{Field: missing.name, Reason: fmt.Sprintf("the update leaves out this large value, which it did not change, "+
		"and %s needs it; set REPLICA IDENTITY FULL on the source table", what)}
}

// mixes says why an origin that depends on a missing value may have changed
// nevertheless, or is nil.
func (m *mark) mixes(o *origin) *flow.Fault {
	if o.beyond(m.missing, value, operation, tag, stamp, position) == nil {
		return nil
	}
	return m.lacks(o)
}

// An observer makes the marks.
type observer struct {
	// op is the place of _op, or -1, and texts lists the columns that may hold unchanged.
	op        int
	texts     []int
	unchanged string
	columns   []*origin
}

func (o observer) start(p place, next push) push {
	var marks []mark
	var records []source.Record
	var index []int32
	return func(rows flow.Rows) error {
		// Rows of one record are different changes after a join or an explode.
		if sharesRecords(rows) {
			records, index = records[:0], index[:0]
			for row, at := range rows.Index {
				records, index = append(records, rows.Records[at]), append(index, int32(row))
			}
			rows.Records, rows.Index = records, index
		}
		marks = slices.Grow(marks[:0], len(rows.Records))[:len(rows.Records)]
		o.fill(marks, rows)
		outer := p.marks
		p.marks = marks
		err := next(rows)
		p.marks = outer
		return err
	}
}

func sharesRecords(rows flow.Rows) bool {
	for i := 1; i < len(rows.Index); i++ {
		if rows.Index[i] <= rows.Index[i-1] {
			return true
		}
	}
	return false
}

func (o observer) fill(marks []mark, rows flow.Rows) {
	var ops *array.String
	if o.op >= 0 {
		ops, _ = rows.Record.Column(o.op).(*array.String)
	}
	for row, at := range rows.Index {
		m := &marks[at]
		m.op, m.missing, m.unmet, m.failures = "", m.missing[:0], m.unmet[:0], m.failures[:0]
		if ops != nil && ops.IsValid(row) {
			m.op = ops.Value(row)
		}
	}
	for _, column := range o.texts {
		values := rows.Record.Column(column)
		var text func(row int) string
		switch values := values.(type) {
		case *array.String:
			text = values.Value
		case *array.Binary:
			text = values.ValueString
		}
		for row, at := range rows.Index {
			if values.IsValid(row) && text(row) == o.unchanged {
				marks[at].missing = append(marks[at].missing, o.columns[column])
			}
		}
	}
}

// A restorer adds _op from the marks.
type restorer struct{ schema *arrow.Schema }

func (r restorer) start(p place, next push) push {
	return func(rows flow.Rows) error {
		ops := array.NewStringBuilder(memory.DefaultAllocator)
		for _, at := range rows.Index {
			ops.Append(p.marks[at].op)
		}
		rows.Record = array.NewRecord(r.schema, append(slices.Clone(rows.Record.Columns()), ops.NewArray()), rows.Record.NumRows())
		return next(rows)
	}
}

// unmark starts a route or a passage. Unless that follows the changes, it drops
// the rows that earlier steps kept only for an upsert.
type unmark struct{ reach *reach }

func (u unmark) start(p place, next push) push {
	if u.reach.upserts > 0 || u.reach.shared.upserts == 0 {
		return next
	}
	return p.sift(next, func(m *mark) (bool, *flow.Fault) { return len(m.unmet) == 0 && m.pending() == nil, nil })
}

// A guard rejects the rows that lack a value which one of some origins needs.
type guard struct{ needed []*origin }

func (g guard) start(p place, next push) push {
	return p.sift(next, func(m *mark) (bool, *flow.Fault) {
		for i := 0; len(m.missing) > 0 && i < len(g.needed); i++ {
			if fault := m.lacks(g.needed[i]); fault != nil {
				return false, fault
			}
		}
		return true, nil
	})
}

// sift passes on the rows that judge keeps, and rejects those that it finds a fault in.
func (p place) sift(next push, judge func(*mark) (keep bool, fault *flow.Fault)) push {
	picker := &picker{next: next}
	var kept []int32
	return func(rows flow.Rows) error {
		kept = kept[:0]
		for row, at := range rows.Index {
			keep, fault := judge(&p.marks[at])
			if err := p.rejectHere(rows, row, fault); err != nil {
				return err
			}
			if keep {
				kept = append(kept, int32(row))
			}
		}
		return picker.pass(rows, kept)
	}
}

// rejectHere does nothing for a nil fault.
func (p place) rejectHere(rows flow.Rows, row int, fault *flow.Fault) error {
	if fault == nil {
		return nil
	}
	return p.Reject(rows, row, flow.Fault{Sink: p.sink, Field: fault.Field, Reason: fault.Reason})
}
