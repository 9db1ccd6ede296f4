package engine

import (
	"time"

	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// A Plan is the batch that a query would run next.
type Plan struct {
	BatchID int64
	// Due is false if the query would wait, or end, without running a batch.
	Due bool
	// Replay says that the batch was planned by an earlier run.
	Replay bool
	// Ranges has an entry for every partition, sorted, also those left unread.
	Ranges []PlannedRange
	// Tasks counts the pieces that the workers would share.
	Tasks int
	// Gaps lists the losses that the batch would move across.
	Gaps []sink.Gap
}

// A PlannedRange is one partition's part in a [Plan].
type PlannedRange struct {
	Source string
	source.Range
	// Latest is where the log ends now.
	Latest int64
}

// A Status says how far a query has come.
type Status struct {
	// Job is the name that the receipts are kept under.
	Job string
	// Partitions is sorted by source, topic and partition.
	Partitions []PartitionStatus
	Sinks      []SinkStatus
	// Batches lists the checkpoint's last entries, oldest first.
	Batches []BatchStatus
	// Problems lists what would stop the query from running, and any source
	// that could not be reached.
	Problems []error
}

// PartitionStatus is the job's position in one partition.
type PartitionStatus struct {
	sink.Key
	// Started is false until a batch with this partition has been committed.
	// Position is then where the job would start it.
	Started  bool
	Position int64
	// Reachable is false if the log is gone or its source did not answer.
	// Earliest, Latest and Lag are then zero.
	Reachable        bool
	Earliest, Latest int64
	// Lag counts the offsets that wait to be read.
	Lag int64
}

// SinkStatus is what one sink holds.
type SinkStatus struct {
	Description string
	// DeadLetter marks the dead-letter sink, whose rows are dead letters.
	DeadLetter bool
	// Receipt is nil if the sink has none.
	Receipt *sink.Receipt
}

// BatchStatus is one entry of the checkpoint.
type BatchStatus struct {
	BatchID int64
	Planned time.Time
	// Offsets counts the offsets in the batch.
	Offsets   int64
	Committed bool
}

// A Target says where [Reset] moves a job.
type Target struct {
	// Offsets, if set, gives the new positions of one input from what its
	// source holds now. Partitions that it leaves out stay where they are.
	Offsets func(input Input, b source.Bounds) (source.Offsets, error)
	// SkipLost moves only the partitions that have lost offsets, past the loss.
	SkipLost bool
	// Sinks brings the sinks that lag, or have no receipt, up to the job's
	// position by reading their records again. It may go with SkipLost.
	Sinks bool
}

// A Change is what [Reset] or [Adopt] does, or would do.
type Change struct {
	// Moves lists the positions that change, sorted within each sink.
	Moves []ChangedPosition
	// Epoch is the job's epoch afterwards.
	Epoch int64
	// ClearsState says that dedups and joins start empty afterwards, and Waiting
	// how many left rows that wait in a join are given up with that.
	ClearsState bool
	Waiting     int64
	// Unfinished is set if [Adopt] finds that Spark stopped in a batch.
	Unfinished *UnfinishedBatch
	// Orphans names the data files that [Adopt] finds outside Spark's and Delta's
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
