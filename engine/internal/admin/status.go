package admin

import (
	"time"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/sink"
)

// A Status says how far a query has come.
type Status struct {
	// Job is the name that the receipts are kept under.
	Job string
	// Partitions is sorted by source, topic and partition.
	Partitions []PartitionStatus
	Sinks      []SinkStatus
	// Watermark is the lowest of the steps', or zero. Waits has an
	// entry for each join in which left rows wait.
	Watermark time.Time
	Waits     []flow.Wait
	// Groups counts those that the aggregates hold.
	Groups int64
	// StateBytes estimates the state's size, and is zero if there is none.
	StateBytes int64
	// OpenLetters counts the dead letters that no replay has settled.
	OpenLetters int64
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
	// Mode is that of an aggregate's rows, and empty for any others.
	Mode sink.OutputMode
	// Receipt is nil if the sink has none. Its totals include what was replayed.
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
