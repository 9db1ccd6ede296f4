package operator

import (
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// A Target is an engine.Target, whose fields it must repeat.
type Target struct {
	Offsets         func(input int, b source.Bounds) (source.Offsets, error)
	SkipLost, Sinks bool
}

// A Change is what a reset or an adoption does, or would do.
type Change struct {
	// Moves lists the positions that change, sorted within each sink.
	Moves []ChangedPosition
	// Epoch is the job's epoch afterwards.
	Epoch int64
	// ClearsState says that dedups and joins start empty afterwards, and Waiting
	// how many left rows that wait in a join are given up with that.
	ClearsState bool
	Waiting     int64
	// Unfinished is set if an adoption finds that Spark stopped in a batch.
	Unfinished *UnfinishedBatch
	// Orphans names the data files that an adoption finds outside Spark's and Delta's
	// logs. It deletes none.
	Orphans []string
}

// An UnfinishedBatch is one that Spark planned and did not log as committed.
type UnfinishedBatch struct {
	BatchID int64
	// Written says that its rows are in the sink, so the job goes on after it.
	// Otherwise the job's next run writes it.
	Written bool
}

// A ChangedPosition is one partition's part in a [Change].
type ChangedPosition struct {
	// Sink is empty if the move applies to every sink.
	Sink string
	sink.Key
	From, To int64
	// Repeated offsets will be written a second time, Skipped ones never, and
	// Lost ones are gone from the log. CaughtUp ones are written now.
	Repeated, Skipped, Lost, CaughtUp int64
	// Present offsets are in the sink already, as when Spark has written them.
	Present int64
}
