package engine

import (
	"context"
	"time"
)

// A Hook runs actions around the writes of each batch. Package preaction
// implements it. The engine calls it from one goroutine.
//
// A batch that fails or is interrupted is attempted again, with the same
// [Occasion]. An error that wraps sink.ErrTransient is retried like a sink's.
// If the hook has a method Check(context.Context) error, the engine calls it
// along with the sinks' checks. A job whose sources are balanced takes no hook
// but that of package preaction.
type Hook interface {
	// Before runs once the sinks' transactions have begun, and before any row
	// is written. After an error, nothing is written.
	Before(ctx context.Context, o Occasion) error

	// Staged runs once every row is staged, and before the first sink commits.
	// It is for work that shares a sink's transaction.
	Staged(ctx context.Context, o Occasion) error

	// After runs once every sink has the batch, and before the checkpoint logs
	// it as committed, so it runs at least once.
	After(ctx context.Context, o Occasion) error
}

// A runWatcher is a [Hook] that may have nothing to do when a run starts or
// ends. For a run that it does not watch, the engine makes no empty batch and
// sets neither StartsRun nor EndsRun. Any other hook watches every run.
type runWatcher interface {
	WatchesRun(first bool) bool
}

// An Occasion tells a [Hook] where a batch stands in the life of its job.
type Occasion struct {
	Job     string
	BatchID int64
	// Time is when the batch was planned. A replay keeps it.
	Time time.Time

	// FirstRun says that the batch belongs to the job's first run.
	FirstRun bool
	// StartsRun and EndsRun say that the batch is the first or the last of its
	// run. Such a batch is made even if there are no records for it.
	StartsRun, EndsRun bool

	// Partial says that a sink already has this batch from an earlier attempt,
	// and so has no transaction open. Only actions that share the transaction
	// of another sink may then run in Before.
	Partial bool

	// Rows counts the rows of this batch and RunRows those of the run so far,
	// this batch included. Both are zero in Before.
	Rows, RunRows int64
}
