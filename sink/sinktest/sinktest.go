// Package sinktest checks that a sink keeps the contract of package sink.
// Every sink of Weir passes it, and so should yours.
package sinktest

import (
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/sink"
)

// Schema returns the columns that the suite writes: id BIGINT and name STRING.
func Schema() *arrow.Schema {
	return arrow.NewSchema([]arrow.Field{
		{Name: "id", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
		{Name: "name", Type: arrow.BinaryTypes.String, Nullable: true},
	}, nil)
}

// A Target is one place to write to, such as a folder or a table, in append mode.
type Target struct {
	// Open returns a sink on the target that shares no memory or connection with
	// any other, as a new process would have. The suite closes it.
	Open func() sink.Sink
	// IDs returns the id of every row that a reader of the target sees now,
	// in any order. It may be called before the target has been created, and
	// while a transaction is open.
	IDs func() []int64
	// OpenUpsert, unless nil, is Open for a sink that keeps one row for each id.
	// A case uses only one of the ways to open it.
	OpenUpsert func() sink.Sink
	// OpenChanges, unless nil, is Open for an upsert with those settings. It gets the
	// columns id BIGINT, n BIGINT, name STRING and doc STRING, and the delete field.
	// Rows returns each row's values in that order, with | between them and NULL for a null.
	OpenChanges func(sink.Upsert) sink.Sink
	Rows        func() []string
}

// Run runs the suite. Each case calls newTarget once, for an empty target.
// Those of an output mode run only for a [sink.AggregateSink] that takes it,
// and those of a [sink.Removal] only for an audit.Remover.
func Run(t *testing.T, newTarget func(t *testing.T) Target) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) { c.run(&suite{T: t, Target: newTarget(t)}) })
	}
}
