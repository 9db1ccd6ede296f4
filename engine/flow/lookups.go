package flow

import (
	"context"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/lookup"
)

// Lookups are a plan's joins to tables. Before an attempt begins, each table
// must have been loaded with the content that the batch is to see.
type Lookups interface {
	// Tables lists those that the plan reads, in the order of their names.
	Tables() []Table
	// Load makes a table's lookups answer from some content, at a batch's time.
	// It does nothing if they do so already. memory is the budget of all the
	// plan's tables, in bytes. It reports whether the table has just outgrown that.
	Load(ctx context.Context, table string, c Content, now time.Time, memory int64) (spilled bool, _ error)
	// Close frees the memory and the disk of what has been loaded.
	Close()
}

// A Table is a table as a plan uses it.
type Table struct {
	Name string
	lookup.Table
	// Refresh is how old its content may get. Zero means that it is read once a run.
	Refresh time.Duration
	// Columns lists, in order, those that the plan reads.
	Columns []int
	// Owners lists the sinks whose own steps look it up, and [Shared] if the job's do.
	Owners []int
}

// Content is the rows of a table at one time, with only a [Table]'s Columns.
type Content interface {
	// Digest is the same for two contents only if their rows are.
	Digest() string
	// Each visits the rows in order. A record is valid only during its visit.
	Each(ctx context.Context, visit func(arrow.Record) error) error
}
