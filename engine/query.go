// Package engine runs a query: it plans batches of offsets, reads and decodes
// them on every core, and commits them to the sinks exactly once.
//
// Build a [Query] and pass it to [Run]. [Check] and [Preview] look at a query
// without writing anything, as do [Inspect] and [Verify]. [Reset] and [Adopt] move
// one that cannot go on.
//
// This package holds the query and the trigger loop. Each piece of a job's state
// has one owner among the inner packages, which docs/architecture.md describes.
package engine

import (
	"log/slog"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/deadletter"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// A Query says what to read, where to write it and when.
// The caller closes its sources and sinks.
type Query struct {
	// Name is the job's identity in its sinks.
	Name string
	// Definition describes the sources and transforms. Receipts keep its hash,
	// which tells an edited job from the one that wrote them. If it is empty,
	// the inputs' ids, subscriptions and columns, and the transforms, stand in; so
	// set it if the columns come from a registry, where they change without an edit.
	Definition string

	// Inputs are unioned by column name: a column that one lacks is null in its rows.
	Inputs []Input
	// Transforms, if set, come between the inputs and the sinks.
	Transforms Transforms
	// State is required if they have a step with state, and there is a checkpoint.
	State State
	// Sinks are committed in this order.
	Sinks []sink.Sink
	// DeadLetter takes the bad records of inputs with [DeadLetterBadRecord],
	// and the rows that come late for an aggregate, exactly once.
	// [DeadLetterSchema] gives its columns.
	DeadLetter sink.Sink
	// Hook, if set, runs actions around each batch.
	Hook Hook

	Trigger Trigger
	// Checkpoint is required unless the trigger is [Batch]. A job whose sources
	// are balanced, as package source describes, has none.
	Checkpoint *checkpoint.Log
	// StopWhen ends the run early.
	StopWhen StopWhen
	// Stop, once closed, makes Run finish the batch in hand and return.
	// Cancelling Run's context abandons the batch instead.
	Stop <-chan struct{}
	// Force goes on where an edited definition would stop the job, or dead
	// letters that were lost with the checkpoint. It gives up the state of a
	// step that the job no longer has. With [Adopt], it starts a
	// sink that another Spark query has written.
	Force bool

	// Workers is the most ranges that are read at once. The default is the
	// number of cores.
	Workers int
	// MemoryLimit is the budget for buffers in bytes, 256 MiB by default.
	// The sinks' writers get half of it; give the sources a quarter.
	// Steps with state take a quarter to sort in, and a fifth for their store.
	MemoryLimit int64

	// Logger defaults to slog.Default.
	Logger *slog.Logger
	// OnProgress, if set, is called after each committed batch.
	OnProgress func(Progress)
	// OnPlan, if set, is called before each batch is written, and with a plan that
	// is not due if the run starts with nothing to do. Replay and Tasks are not set.
	OnPlan func(Plan)
	// OnReject, if set, is told of the first few bad records that each attempt at a
	// batch skips or dead-letters. Several workers may call it at once.
	OnReject func(*BadRecordError)
	// OnAdvance, if set, is told several times a second how many of a bounded
	// run's offsets have been read. It is never called at the same time as
	// itself or OnProgress.
	OnAdvance func(done, total int64)
}

// Transforms are made by New in package engine/transform.
// Their methods are the engine's, and may change.
type Transforms = flow.Transforms

// A State is made by Open in package checkpoint/state.
// Its methods are the engine's, and may change.
type State = flow.State

// DefaultInputID is the id of an only input that names none.
const DefaultInputID = "default"

// An Input is a source, the format of its records and the size of its batches.
type Input struct {
	// ID keys the input's positions in the sinks.
	ID     string
	Source source.Source
	Format source.Format
	// Extent is any text that changes when the source is told to start or end
	// elsewhere. Start and end are resolved once; with Extent, an edit takes
	// effect until the first commit, and a backfill refuses a later one.
	Extent string

	// MaxOffsetsPerTrigger caps a batch, shared among the partitions in
	// proportion to their backlog as Spark shares it. Zero means no cap.
	MaxOffsetsPerTrigger int64
	// MinOffsetsPerTrigger holds back a stream's batch until that many offsets
	// wait, or MaxTriggerDelay (15 minutes by default) has passed.
	MinOffsetsPerTrigger int64
	MaxTriggerDelay      time.Duration
	// MinPartitions is the fewest tasks that a batch is split into, and
	// MaxRecordsPerPartition the most offsets in one. Neither changes a batch's
	// boundaries. Zero leaves the choice to the engine.
	MinPartitions          int
	MaxRecordsPerPartition int64

	// TolerateDataLoss makes lost offsets a warning and a gap in the receipt,
	// not a [*DataLossError]. The [Batch] trigger ignores it.
	TolerateDataLoss bool
	// SkipTombstones drops records with a null value before they are decoded.
	SkipTombstones bool
	OnBadRecord    BadRecordPolicy
	// MaxBadRecords, if set, limits what OnBadRecord lets pass.
	MaxBadRecords *BadRecordLimit
}

// A BadRecordPolicy says what to do with a record that cannot be decoded, or
// whose row a transform fails on or a sink refuses.
type BadRecordPolicy int

const (
	// FailOnBadRecord stops the job with a [*BadRecordError].
	FailOnBadRecord = BadRecordPolicy(deadletter.Fail)
	// SkipBadRecord counts the record as rejected and goes on.
	SkipBadRecord = BadRecordPolicy(deadletter.Skip)
	// DeadLetterBadRecord also writes the record to [Query.DeadLetter].
	DeadLetterBadRecord = BadRecordPolicy(deadletter.Keep)
)

// A BadRecordLimit is the most bad records of one input that a batch may hold: a
// Count, or a Percent of its records. A batch with more stops the job.
type BadRecordLimit = deadletter.Limit

// DeadLetterSchema gives the columns of the rows for [Query.DeadLetter].
func DeadLetterSchema() *arrow.Schema { return deadletter.Schema }
