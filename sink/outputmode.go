package sink

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
)

// An OutputMode says which of an aggregate's rows a sink gets with each batch,
// as in Spark. The empty one stands for [Update] in an upsert, and else [Append].
type OutputMode string

const (
	// Append gives each row once, when it can no longer change.
	Append OutputMode = "append"
	// Update gives the rows of the groups that the batch changed.
	Update OutputMode = "update"
	// Complete gives every group's row, in place of those that the sink has.
	Complete OutputMode = "complete"
)

// An AggregateSink is a [Sink] that takes aggregated rows. Such a row is made
// from any number of records, so it has no source, partition or offset. A job
// that would give one to any other sink is refused before it reads a record.
//
// In [Update] mode the sink is left with at most one row of a group in a batch,
// and [Rows.Changes] may ask an [Upserter] to delete the group's stored row. That
// also follows a row which it has refused. In [Complete] mode the sink must
// honour [Batch.Replace].
type AggregateSink interface {
	// CheckOutputMode returns nil if the sink, as it is set up, takes aggregated
	// rows in that mode, and else an error that names the nearest thing that
	// works. It does no I/O.
	CheckOutputMode(m OutputMode) error
}

// CheckAggregates returns nil if s takes aggregated rows in a mode.
func CheckAggregates(s Sink, m OutputMode) error {
	taker, ok := s.(AggregateSink)
	switch {
	case m != Append && m != Update && m != Complete:
		return fmt.Errorf("there is no output mode %q; choose from append, update and complete", string(m))
	case !ok:
		return errors.New("it takes only rows that have an offset, and an aggregate's rows have none; " +
			"write them to another sink, or make this one a sink.AggregateSink")
	}
	return taker.CheckOutputMode(m)
}

// An Upserter is a [Sink] that may keep one row for each key.
type Upserter interface {
	// UpsertKey names the key's columns, or is empty if the sink only appends.
	UpsertKey() []string
}

// A Replacement names stored rows that a batch removes, in the atomic step that
// adds its own. It never removes a row of the batch itself.
type Replacement struct {
	// All removes every row of the target, whoever wrote it.
	All bool
	// Removal, unless nil, removes some of the job's own rows.
	Removal *Removal
}

// A ReplaceChecker is a [Sink] that can tell in advance whether its target lets
// rows be removed.
type ReplaceChecker interface {
	// CheckReplace writes nothing. The engine calls it with [Checker.Check], for
	// a sink in [Complete] mode.
	CheckReplace(ctx context.Context) error
}

// A GroupChecker is a [Sink] that can tell in advance whether its target would keep
// an aggregate's groups apart.
type GroupChecker interface {
	// CheckGroups writes nothing. The engine calls it after [Checker.Check] has
	// passed, for a sink of aggregated rows.
	CheckGroups(ctx context.Context, schema *arrow.Schema) error
}
