package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/engine/internal/backfill"
	"github.com/weir/weir/engine/internal/deadline"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/sink"
)

// MaxBackfillTasks is the most tasks that a backfill's plan may have.
const MaxBackfillTasks = backfill.MaxTasks

// A BackfillPlan describes a backfill that is split into tasks: the Job that its receipts
// are kept under, how many Tasks and Offsets it has, and whether it Existed before.
type BackfillPlan = backfill.Plan

// BackfillSteps runs the steps of a backfill for Weir's own packages, which
// open the plan's folder themselves.
type BackfillSteps struct {
	Query  Query
	Folder storage.Store
}

// PlanBackfill fixes the offsets of a query with the [Batch] trigger, and shares
// them among tasks that any machine can run: see [RunBackfillTask] and
// [CommitBackfill]. Zero tasks means one for each ten million offsets, and
// the most is 10,000.
//
// The plan goes into a folder or an s3:// URL that all of them share. A folder
// that has a plan for the query keeps it.
//
// The query may have no checkpoint, state, hook or StopWhen, and its sinks must
// implement [sink.Stager].
func PlanBackfill(ctx context.Context, q Query, folder string, tasks int) (BackfillPlan, error) {
	steps, err := openBackfill(q, folder)
	if err != nil {
		return BackfillPlan{}, err
	}
	return steps.Plan(ctx, tasks)
}

// Plan is [PlanBackfill].
func (s BackfillSteps) Plan(ctx context.Context, tasks int) (BackfillPlan, error) {
	if tasks < 0 || tasks > MaxBackfillTasks {
		return BackfillPlan{}, fmt.Errorf("%w: a backfill has 1 to %d tasks, not %d", ErrInvalidQuery, MaxBackfillTasks, tasks)
	}
	j, b, err := s.start(ctx)
	if err != nil {
		return BackfillPlan{}, err
	}
	defer j.close()
	return b.Plan(ctx, j.proposer, tasks)
}

// RunBackfillTask stages the rows of one task of a plan, numbered from 0, where
// no reader sees them. It may be run again, also while an earlier attempt runs:
// the first to finish wins. The summary has one batch if that was this call,
// and is otherwise empty.
func RunBackfillTask(ctx context.Context, q Query, folder string, task int) (Summary, error) {
	steps, err := openBackfill(q, folder)
	if err != nil {
		return Summary{}, err
	}
	return steps.RunTask(ctx, task)
}

// RunTask is [RunBackfillTask].
func (s BackfillSteps) RunTask(ctx context.Context, task int) (Summary, error) {
	began := time.Now()
	j, b, err := s.start(ctx)
	if err != nil {
		return Summary{}, err
	}
	defer j.close()
	totals, err := b.RunTask(ctx, task)
	if totals == nil {
		return Summary{}, err
	}
	return j.summarizeBackfill(totals, true, began), nil
}

// CommitBackfill publishes one attempt of every task of a plan in one commit,
// with any dead letters committed just before, and deletes the files of all
// other attempts. It may be run again, also at the same time. The summary is the
// whole backfill's, and has no batch if the sinks had it before the call.
//
// The error is a [*MissingTasksError] if a task is not done.
func CommitBackfill(ctx context.Context, q Query, folder string) (Summary, error) {
	steps, err := openBackfill(q, folder)
	if err != nil {
		return Summary{}, err
	}
	return steps.Commit(ctx)
}

// Commit is [CommitBackfill].
func (s BackfillSteps) Commit(ctx context.Context) (Summary, error) {
	began := time.Now()
	j, b, err := s.start(ctx)
	if err != nil {
		return Summary{}, err
	}
	totals, committed, err := b.Commit(ctx)
	if err != nil {
		return Summary{}, err
	}
	return j.summarizeBackfill(totals, committed, began), nil
}

func openBackfill(q Query, folder string) (BackfillSteps, error) {
	store, err := storage.Open(folder)
	if err != nil {
		return BackfillSteps{}, fmt.Errorf("%w: the plan's folder: %w", ErrInvalidQuery, err)
	}
	return BackfillSteps{Query: q, Folder: store}, nil
}

func (s BackfillSteps) start(ctx context.Context) (*job, *backfill.Backfill, error) {
	j, err := newJob(ctx, s.Query, deadline.Deadline{})
	if err != nil {
		return nil, nil, err
	}
	if err := j.checkSplittable(); err != nil {
		return nil, nil, err
	}
	return j, backfill.New(j.committer, s.Folder), nil
}

func (j *job) summarizeBackfill(totals backfill.Totals, hasBatch bool, began time.Time) Summary {
	s := Summary{Elapsed: time.Since(began)}
	if hasBatch {
		s.Batches = 1
	}
	for t, o := range totals {
		if t.ForLetters() {
			s.DeadLetters = o.Rows
		} else {
			s.addSink(j.Sinks, t.Index(), o)
		}
	}
	first := s.Sinks[0]
	s.Rows, s.Counts, s.Records = first.Rows, first.Counts, first.Counts.Records()
	return s
}

// checkSplittable says why the query cannot run in tasks.
func (j *job) checkSplittable() error {
	var found []error
	refuse := func(wrong bool, format string, args ...any) {
		if wrong {
			found = append(found, fmt.Errorf(format, args...))
		}
	}
	refuse(j.Trigger != Batch(), "a backfill needs trigger: batch, and this job has %s", j.Trigger)
	refuse(j.Checkpoint != nil, "the plan's folder takes the place of a checkpoint; remove the job's, and keep one sink")
	refuse(j.pipeline.HasState(), "a step with state must see every record, and a task sees only its own; "+
		"remove the step, or run the backfill on one machine with weir run")
	refuse(j.Hook != nil, "actions cannot run in a backfill's steps, which may each be repeated; "+
		"run their SQL before the plan and after the commit, or use weir run")
	refuse(j.StopWhen != StopWhen{}, "stopWhen cannot end a backfill that is split into tasks; use endingOffsets or endingTimestamp")
	for _, t := range j.history.Targets() {
		_, stages := t.Sink.(sink.Stager)
		upserter, mayUpsert := t.Sink.(sink.Upserter)
		refuse(stages && mayUpsert && len(upserter.UpsertKey()) > 0, "%s is an upsert, which must see all the rows of a key, "+
			"and a task sees only its own; run the backfill on one machine with weir run", t)
		refuse(!stages, "%s cannot commit what other processes have written; write to Parquet or Delta, "+
			"or give each machine its own partitions (assign) or times, and its own checkpoint, and use weir run", t)
	}
	if len(found) == 0 {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrInvalidQuery, errors.Join(found...))
}
