// Package lookup holds the contract of a table that a query joins its rows to.
// Its subfolders implement it, and docs/lookups.md describes them.
//
// A table only says what its rows are now. The engine decides when to read it,
// keeps what a replay needs, and finds the rows by their keys.
package lookup

import (
	"context"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// A Table is rows that can be read whole, again and again. One goroutine uses it at a time.
type Table interface {
	// String says which table it is, without any secret.
	String() string
	// Schema gives its columns, which have Spark's types. It never changes, and does no I/O.
	Schema() *arrow.Schema
	// Read visits every row of one version of the table, as far as it can in an order
	// that depends on the rows alone. The records have only the given columns of the
	// schema, which rise and may be none, and are valid only during the visit.
	//
	// It fails if one of those columns is gone or has another type. An error that
	// another try may not meet wraps sink.ErrTransient. The caller discards the
	// rows of a read that fails.
	Read(ctx context.Context, columns []int, visit func(arrow.Record) error) error
}

// Rows returns a table that holds the rows of a record, which must not change.
func Rows(name string, record arrow.Record) Table { return fixed{name, record} }

type fixed struct {
	name   string
	record arrow.Record
}

func (f fixed) String() string        { return f.name }
func (f fixed) Schema() *arrow.Schema { return f.record.Schema() }

func (f fixed) Read(_ context.Context, columns []int, visit func(arrow.Record) error) error {
	return visit(Pick(f.record, columns))
}

// Narrow gives the schema of the records that [Table.Read] visits for some columns.
func Narrow(schema *arrow.Schema, columns []int) *arrow.Schema {
	fields := make([]arrow.Field, len(columns))
	for i, at := range columns {
		fields[i] = schema.Field(at)
	}
	return arrow.NewSchema(fields, nil)
}

// Pick gives some columns of a record, in its memory.
func Pick(record arrow.Record, columns []int) arrow.Record {
	arrays := make([]arrow.Array, len(columns))
	for i, at := range columns {
		arrays[i] = record.Column(at)
	}
	return array.NewRecord(Narrow(record.Schema(), columns), arrays, record.NumRows())
}
