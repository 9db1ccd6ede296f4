// Package aggregate has Spark SQL's aggregate functions, with its ANSI rules.
// It knows nothing of keys, windows or stores: a group is a small number.
//
// [Bind] checks a call once, when a job loads. A [Table] then holds the partial
// results of several calls for many groups.
//
// Invariants:
//  1. A group's result and stored form depend only on its rows and their turns:
//     not on the order of updates and merges, nor on how tables shared the rows.
//  2. No partial result overflows. Only [Table.AppendResults] judges a total.
package aggregate

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
)

// A Call is an aggregate function as a query writes it.
type Call struct {
	// Name may be in any letter case.
	Name string
	// Args is empty for count(*).
	Args     []Arg
	Distinct bool
	// IgnoreNulls is the clause IGNORE NULLS.
	IgnoreNulls bool
}

// An Arg is one argument of a call.
type Arg struct {
	// Text is what Spark would name a column of the argument.
	Text string
	// Type is [arrow.Null] for a bare NULL.
	Type arrow.DataType
	// Constant has the value in its one row, if the argument reads no column.
	// Settings need it, such as the percentage of percentile_approx.
	Constant arrow.Array
}

// A Func is a checked call. It never changes, so goroutines may share it.
type Func struct {
	// name is the function's, and text the call's.
	name, text string
	inputs     []arrow.DataType
	result     arrow.DataType
	notNull    bool
	ordered    bool
	distinct   bool
	form       string
	start      func() accumulator
}

// Inputs gives the types that the first arguments must be cast to. They are the
// columns that the function reads; any arguments after them are settings.
func (f *Func) Inputs() []arrow.DataType { return slices.Clone(f.inputs) }

// Field describes the result, under the name that Spark gives it without a FILTER.
func (f *Func) Field() arrow.Field {
	return arrow.Field{Name: f.text, Type: f.result, Nullable: !f.notNull}
}

// String spells the call.
func (f *Func) String() string { return f.text }

// Form names the function's stored form. Two functions with one form can go on
// from each other's, as the sum of a BIGINT can from that of an INT.
func (f *Func) Form() string { return f.form }

// Distinct reports whether the function keeps a set that [Table.TakeMembers] can empty.
func (f *Func) Distinct() bool { return f.distinct }

// A Column is a function and the columns of a record that it reads.
type Column struct {
	Func *Func
	// Args has a column for each of the function's inputs, and of that type.
	Args []int
	// Filter is the BOOLEAN column of a FILTER clause, or [NoFilter].
	Filter int
}

// NoFilter is the Filter of a [Column] that takes every row.
const NoFilter = -1

// A Turn is a row's place in the order that first, last, collect_list and the
// ties of min_by and max_by go by. Its fields count in the order given.
// Rows that share a turn go by their values.
type Turn struct {
	Batch int64
	// Partition ranks the row's source, topic and partition within the batch.
	Partition int64
	Offset    int64
	// Row orders the rows of one record.
	Row int64
}

// An Error says that a group has no result, because of its values.
type Error struct {
	// Column is the function's index in the table, and Call spells it.
	Column int
	Call   string
	// Reason says what is wrong and what to do.
	Reason string
}

func (e *Error) Error() string { return e.Call + " " + e.Reason }
