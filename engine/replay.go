package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir/engine/internal/admin"
	"github.com/weir/weir/engine/internal/replay"
	"github.com/weir/weir/sink"
)

// The report of [Replay]. It gains fields from release to release.
type (
	// A ReplayReport says what a replay did, or would do.
	ReplayReport = replay.Report
	// A SinkReplay counts the records that one sink lacked.
	SinkReplay = replay.SinkReport
	// A ReplayReason is why some letters stay open.
	ReplayReason = replay.Reason
)

// Replay puts a query's dead letters through the query as it is now, and gives each
// sink the rows that it lacks, once. A letter that fails again, or cannot be written
// safely, stays open, and is no error. Without apply it commits nothing.
//
// It reads no source, runs no hook and leaves the state alone. It is safe beside a
// running copy of the query that has sinks of its own, and may be repeated after any failure.
func Replay(ctx context.Context, q Query, apply bool) (ReplayReport, error) {
	if why := q.whyNoReplay(); why != "" {
		return ReplayReport{}, fmt.Errorf("%w: %s", ErrInvalidQuery, why)
	}
	return withJob(ctx, q, func(j *job) (ReplayReport, error) {
		return admin.Replay(ctx, j.admin(), apply, j.Workers, j.MemoryLimit/2)
	})
}

func (q Query) whyNoReplay() string {
	_, readable := q.DeadLetter.(sink.RowReader)
	switch {
	case q.DeadLetter == nil:
		return "the job has no deadLetter sink, so there is nothing to replay"
	case !readable:
		return fmt.Sprintf("the dead letters cannot be read back from %s; keep them in a parquet, delta or sql sink", q.DeadLetter)
	case q.oneOff():
		return "trigger batch without a checkpoint is a new job each time it runs, so no dead letter is its own; " +
			"give a backfill a checkpoint, or run it again on those offsets"
	case len(q.Sinks) > 0 && !slices.ContainsFunc(q.Sinks, func(s sink.Sink) bool { return !isEphemeral(s) }):
		return "no sink of the job keeps a receipt, so none could take a dead letter once"
	}
	return ""
}
