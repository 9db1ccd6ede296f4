package engine

import (
	"time"

	"github.com/weir/weir/sink"
)

// Progress describes one committed batch.
type Progress struct {
	Name, QueryID string
	// RunID identifies this call of [Run].
	RunID   string
	BatchID int64
	// Started is when the trigger fired, and SinceLast how long after the
	// previous trigger. SinceLast is zero for a run's first batch.
	Started   time.Time
	SinceLast time.Duration
	Durations Durations
	Inputs    []InputProgress
	// Sinks lists the sinks that took the batch now; a replay leaves out those
	// that had it already.
	Sinks []SinkProgress
	// Bytes counts the keys and values that were read, uncompressed.
	Bytes int64
	// DeadLetters counts those that were committed with the batch.
	DeadLetters int64
	// State is nil for a job without state.
	State *StateProgress
}

// StateProgress describes a job's dedups, joins and aggregates after a batch.
type StateProgress struct {
	// Watermark is the lowest of theirs, or zero while one of them has none.
	Watermark time.Time
	// Late counts the batch's late rows.
	Late int64
	// Waiting counts the left rows that a join is yet to pass on.
	Waiting int64
	// Groups counts those that the aggregates hold. GroupsUpdated counts those that
	// the batch made or changed, and GroupsRemoved those that it forgot.
	Groups, GroupsUpdated, GroupsRemoved int64
	// Bytes estimates the size of the state on its disk.
	Bytes int64
	// MinEventTime, MaxEventTime and AvgEventTime describe the batch's rows.
	// They are zero if none had an event time.
	MinEventTime, MaxEventTime, AvgEventTime time.Time
}

// Durations splits the time of a batch by stage.
type Durations struct {
	// Bounds is the lookup of the latest offsets, and Plan the choice of ranges.
	Bounds, Plan time.Duration
	// LogPlan and LogCommit are the two writes to the checkpoint.
	LogPlan, LogCommit time.Duration
	// Write covers reading, decoding, staging and committing.
	Write time.Duration
	Total time.Duration
}

// InputProgress is one input's part in a batch.
type InputProgress struct {
	ID, Description string
	// Records counts the records read, whatever became of them.
	Records int64
	// UnknownKeys counts the fields in them that the schema lacks, if the
	// input's decoder is a source.UnknownKeyCounter.
	UnknownKeys int64
	// UnknownKeyNames names up to 20 of them, if the decoder is also a
	// source.UnknownKeyNamer. It is sorted.
	UnknownKeyNames []string
	// Partitions is sorted by topic and partition.
	Partitions []PartitionProgress
}

// PartitionProgress is one partition's part in a batch.
type PartitionProgress struct {
	Topic     string
	Partition int32
	// From and Until bound the offsets read, Until being exclusive.
	From, Until int64
	// Latest is where the log ended when the batch was planned.
	Latest int64
}

// SinkProgress is what became of a batch in one sink.
type SinkProgress struct {
	Description string
	// Mode is that of an aggregate's rows, and empty for any others.
	Mode sink.OutputMode
	sink.Outcome
}

// A Summary adds up the batches that one call of [Run] committed.
type Summary struct {
	Batches int64
	// Records counts the records read.
	Records int64
	// Rows and Counts are those of the first sink that took each batch.
	Rows   int64
	Counts sink.Counts
	// Sinks has the rows and counts of each of the query's sinks, once there was a batch.
	Sinks []SinkProgress
	// DeadLetters counts the rows of the dead-letter sink.
	DeadLetters int64
	// Late counts late rows, and Waiting the left rows that a join keeps for the next run.
	Late, Waiting int64
	Elapsed       time.Duration
	// Interrupted says that [Query.Stop] ended a bounded run before its end, or
	// that [StopWhen.After] gave up a batch whose source did not answer.
	Interrupted bool
}

// addSink counts what the sink at an index made of a batch.
func (s *Summary) addSink(sinks []sink.Sink, i int, o sink.Outcome) {
	for _, missing := range sinks[len(s.Sinks):] {
		s.Sinks = append(s.Sinks, SinkProgress{Description: missing.String()})
	}
	s.Sinks[i].Rows += o.Rows
	s.Sinks[i].RejectedRows += o.RejectedRows
	s.Sinks[i].Counts = s.Sinks[i].Counts.Add(o.Counts)
}
