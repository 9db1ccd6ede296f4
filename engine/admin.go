package engine

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/weir/weir/engine/internal/admin"
	"github.com/weir/weir/engine/internal/replay"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/audit"
	"github.com/weir/weir/source"
)

// The reports of [Inspect], [PlanReset] and [PlanAdopt]. They are what the weir
// command prints, and gain fields from release to release.
type (
	// A Status says how far a query has come.
	Status = admin.Status
	// PartitionStatus is the job's position in one partition.
	PartitionStatus = admin.PartitionStatus
	// SinkStatus is what one sink holds.
	SinkStatus = admin.SinkStatus
	// BatchStatus is one entry of the checkpoint.
	BatchStatus = admin.BatchStatus
	// A Change is what a reset or an adoption does, or would do.
	Change = admin.Change
	// A ChangedPosition is one partition's part in a [Change].
	ChangedPosition = admin.ChangedPosition
	// RemovedRows are those that a reset takes out of one sink.
	RemovedRows = admin.RemovedRows
	// An UnfinishedBatch is one that Spark planned and did not log as committed.
	UnfinishedBatch = admin.UnfinishedBatch
)

// A Target says where [Reset] moves a job.
type Target struct {
	// Offsets, if set, gives the new positions of the input with that place in
	// [Query.Inputs], from what its source holds now. Partitions that it leaves
	// out stay where they are.
	Offsets func(input int, b source.Bounds) (source.Offsets, error)
	// SkipLost moves only the partitions that have lost offsets, past the loss.
	SkipLost bool
	// Sinks brings the sinks that lag, or have no receipt, up to the job's
	// position by reading their records again. It may go with SkipLost.
	Sinks bool
	// State says what becomes of the job's state. By default a job without an
	// aggregate starts empty. One with an aggregate keeps what is still right and
	// rebuilds the rest from its sources, and the reset fails if they no longer hold
	// every record.
	State StateChoice
	// Replace also removes the rows and dead letters that the job will write again,
	// or fails before anything changes if some sink would have them twice. It needs
	// Offsets, moves no partition forward, and by default rebuilds any state.
	Replace bool
}

// A StateChoice overrides what a reset does with the state.
type StateChoice = admin.StateChoice

const (
	// KeepState keeps it even where an edit has changed an aggregate's input. A new step starts empty.
	KeepState = admin.KeepState
	// RebuildState rebuilds all of it.
	RebuildState = admin.RebuildState
	// SurvivingState rebuilds what has to be from the records that the sources still hold.
	SurvivingState = admin.SurvivingState
	// EmptyState clears it, so that totals count from the new positions on.
	EmptyState = admin.EmptyState
)

// A Move is a reset or an adoption that has been worked out, and not yet made.
type Move struct {
	Change
	apply func(context.Context) error
	close func()
}

// Apply makes the move. It may be called once, while the query's sources and sinks are open.
func (m Move) Apply(ctx context.Context) error {
	defer m.close()
	return m.apply(ctx)
}

func (j *job) admin() admin.Job {
	return admin.Job{History: j.history, Proposer: j.proposer, State: j.state, Committer: j.committer}
}

// Inspect returns a query's positions, lag and recent batches. It writes
// nothing, and is safe beside a running copy of the query.
func Inspect(ctx context.Context, q Query) (Status, error) {
	return withJob(ctx, q, func(j *job) (Status, error) { return j.admin().Inspect(ctx) })
}

// Verify accounts for every offset that a query has passed, and holds the receipts
// against what the sinks contain, as far as they implement [audit.Auditor]. It writes
// nothing, and is safe beside a running copy. A fault that it finds is no error.
func Verify(ctx context.Context, q Query) (audit.Report, error) {
	if q.oneOff() {
		return audit.Report{}, fmt.Errorf("%w: trigger batch without a checkpoint is a new job each time it runs, so there is "+
			"no receipt to verify; give a backfill a checkpoint", ErrInvalidQuery)
	}
	return withJob(ctx, q.lenient(), func(j *job) (audit.Report, error) { return j.admin().Verify(ctx, j.Workers, j.MemoryLimit/2) })
}

// lenient gives the query for reading offsets again only to learn which make rows.
// Bad records pass in silence.
func (q Query) lenient() Query {
	q.Logger, q.Inputs = slog.New(slog.DiscardHandler), slices.Clone(q.Inputs)
	for i := range q.Inputs {
		in := &q.Inputs[i]
		in.MaxBadRecords = nil
		if in.OnBadRecord == FailOnBadRecord {
			in.OnBadRecord = SkipBadRecord
		}
	}
	return q
}

var errNoPosition = fmt.Errorf("%w: trigger batch without a checkpoint keeps no position to change", ErrInvalidQuery)

// PlanReset works out what [Reset] would do. It writes nothing.
func PlanReset(ctx context.Context, q Query, to Target) (Move, error) {
	if (to.Offsets != nil) == (to.SkipLost || to.Sinks) {
		return Move{}, fmt.Errorf("%w: a reset needs either offsets to move to, or SkipLost or Sinks", ErrInvalidQuery)
	}
	if to.Replace && to.Offsets == nil {
		return Move{}, fmt.Errorf("%w: only a reset to offsets writes rows again, and so can replace them", ErrInvalidQuery)
	}
	if to.State != "" && !slices.Contains(admin.StateChoices, to.State) {
		return Move{}, fmt.Errorf("%w: a reset cannot make the state %q; choose from %v", ErrInvalidQuery, to.State, admin.StateChoices)
	}
	if q.oneOff() {
		return Move{}, errNoPosition
	}
	return withJob(ctx, q, func(j *job) (Move, error) {
		r, err := j.planReset(ctx, q, to)
		if err != nil {
			return Move{}, err
		}
		return Move{r.Change, r.Apply, j.close}, nil
	})
}

func (j *job) planReset(ctx context.Context, q Query, to Target) (*admin.Reset, error) {
	if !to.Replace {
		return j.admin().PlanReset(ctx, admin.Target(to), admin.Job{})
	}
	q.OnReject = nil
	return withJob(ctx, q.lenient(), func(reader *job) (*admin.Reset, error) {
		return j.admin().PlanReset(ctx, admin.Target(to), reader.admin())
	})
}

// Reset moves a query to other offsets and raises its epoch in every sink, which
// fences any copy that is still running. It runs no action, and removes rows only for [Target.Replace].
// It takes the state of the transforms, and so fails while a copy has locked that.
//
// It is what a program calls where an error says to run weir reset.
func Reset(ctx context.Context, q Query, to Target) error {
	m, err := PlanReset(ctx, q, to)
	if err != nil {
		return err
	}
	return m.Apply(ctx)
}

// PlanAdopt works out what [Adopt] would do. It writes nothing.
func PlanAdopt(ctx context.Context, q Query) (Move, error) {
	if q.oneOff() {
		return Move{}, errNoPosition
	}
	return withJob(ctx, q, func(j *job) (Move, error) {
		a, err := j.admin().PlanAdoption(ctx)
		if err != nil {
			return Move{}, err
		}
		return Move{a.Change, a.Apply, j.close}, nil
	})
}

// Adopt starts the sinks that have no receipt, or are behind a committed batch,
// at the job's position. They never get the records before it. That is also how
// a job takes over from Spark, which must have been stopped.
//
// It is what a program calls where an error says to run weir adopt.
func Adopt(ctx context.Context, q Query) error {
	m, err := PlanAdopt(ctx, q)
	if err != nil {
		return err
	}
	return m.Apply(ctx)
}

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
	return replayLetters(ctx, q, apply, false)
}

// ReplayOrGiveUp is [Replay], but closes for good the letters that would stay open.
// They stay in the dead-letter sink.
func ReplayOrGiveUp(ctx context.Context, q Query, apply bool) (ReplayReport, error) {
	return replayLetters(ctx, q, apply, true)
}

func replayLetters(ctx context.Context, q Query, apply, giveUp bool) (ReplayReport, error) {
	if why := whyNoReplay(q); why != "" {
		return ReplayReport{}, fmt.Errorf("%w: %s", ErrInvalidQuery, why)
	}
	return withJob(ctx, q, func(j *job) (ReplayReport, error) {
		return admin.Replay(ctx, j.admin(), apply, giveUp, j.Workers, j.MemoryLimit/2)
	})
}

func whyNoReplay(q Query) string {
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
