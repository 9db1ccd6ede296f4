package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/weir/weir/internal/operator"
	"github.com/weir/weir/sink"
)

// A BackfillPlan describes a backfill that is split into tasks.
type BackfillPlan struct {
	// Job is the name that the receipts are kept under.
	Job     string
	Tasks   int
	Offsets int64
	// Existed says that the folder held the plan already.
	Existed bool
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
	if tasks < 0 || tasks > operator.MaxBackfillTasks {
		return BackfillPlan{}, fmt.Errorf("%w: a backfill has 1 to %d tasks, not %d", ErrInvalidQuery, operator.MaxBackfillTasks, tasks)
	}
	s, err := newScatter(ctx, q, folder)
	if err != nil {
		return BackfillPlan{}, err
	}
	existed, err := s.readPlan(ctx)
	if err == nil && !existed {
		existed, err = s.writePlan(ctx, tasks)
	}
	if err == nil {
		err = errors.Join(s.checkJob(), s.checkColumns())
	}
	if err != nil {
		return BackfillPlan{}, err
	}
	if planned := len(s.plan.Tasks); tasks != 0 && tasks != planned {
		return BackfillPlan{}, fmt.Errorf("%w: %s has %d tasks, not %d; ask for as many, or plan in a new folder",
			ErrInvalidQuery, s.store.Path(planName), planned, tasks)
	}
	return BackfillPlan{Job: s.plan.End.Job, Tasks: len(s.plan.Tasks), Offsets: s.whole().size(), Existed: existed}, nil
}

// writePlan leaves s with the folder's plan, and reports whether another
// process was first to write one.
func (s *scatter) writePlan(ctx context.Context, tasks int) (overtaken bool, err error) {
	if err := s.loadBackfill(ctx); err != nil {
		return false, err
	}
	if err := s.readSpark(ctx); err != nil {
		return false, err
	}
	if err := s.checkSinks(ctx); err != nil {
		return false, err
	}
	ends, err := s.limits(ctx)
	if err != nil {
		return false, err
	}
	p, err := s.propose(ctx, s.views(ends), time.Now())
	if err != nil {
		return false, err
	}
	p.to.QueryID = uuid.NewString()
	if tasks == 0 {
		tasks = int(min(max(0, p.size()-1)/backfillPiece+1, operator.MaxBackfillTasks))
	}
	plan := &storedPlan{Version: planVersion, Name: s.Name, End: p.to, Inputs: s.describeInputs(), Tasks: cutTasks(p.step, tasks)}
	for _, t := range s.targets {
		layout, err := s.layoutOf(ctx, t)
		if err != nil {
			return false, err
		}
		plan.Sinks = append(plan.Sinks, plannedSink{t.String(), layout})
	}
	if err := s.create(ctx, planName, plan); err != nil && !errors.Is(err, fs.ErrExist) {
		return false, err
	}
	found, err := s.readPlan(ctx)
	if err == nil && !found {
		err = fmt.Errorf("%s was deleted as soon as it was written", s.store.Path(planName))
	}
	return err == nil && s.plan.End.Job != p.to.Job, err
}

// cutTasks gives each task an equal share of the offsets, with no regard for
// where partitions begin and end. With fewer offsets than tasks, some get none.
func cutTasks(s step, tasks int) [][]plannedRange {
	cut, left, size := make([][]plannedRange, tasks), slices.Clone(s.ranges), s.size()
	for i := range cut {
		room := size / int64(tasks)
		if int64(i) < size%int64(tasks) {
			room++
		}
		for cut[i] = []plannedRange{}; room > 0; {
			head := &left[0]
			take := min(room, head.Size())
			cut[i] = append(cut[i], plannedRange{head.input, startPartition{
				Topic: head.Partition.Topic, Index: head.Partition.Index, TopicID: head.TopicID, From: head.From, Until: head.From + take,
			}})
			room -= take
			if head.From += take; head.Size() == 0 {
				left = left[1:]
			}
		}
	}
	return cut
}

// refuseScatter says why the query cannot run in tasks.
func (j *job) refuseScatter() error {
	var found []error
	refuse := func(wrong bool, format string, args ...any) {
		if wrong {
			found = append(found, fmt.Errorf(format, args...))
		}
	}
	refuse(j.Trigger.kind != batchTrigger, "a backfill needs trigger: batch, and this job has %s", j.Trigger)
	refuse(j.Checkpoint != nil, "the plan's folder takes the place of a checkpoint; remove the job's, and keep one sink")
	refuse(j.hasSteps(), "a dedup or a join must see every record, and a task sees only its own; "+
		"remove the step, or run the backfill on one machine with weir run")
	refuse(j.Hook != nil, "actions cannot run in a backfill's steps, which may each be repeated; "+
		"run their SQL before the plan and after the commit, or use weir run")
	refuse(j.StopWhen != StopWhen{}, "stopWhen cannot end a backfill that is split into tasks; use endingOffsets or endingTimestamp")
	for _, t := range j.targets {
		_, stages := t.Sink.(sink.Stager)
		refuse(!stages, "%s cannot commit what other processes have written; write to Parquet or Delta, "+
			"or give each machine its own partitions (assign) or times, and its own checkpoint, and use weir run", t)
	}
	if len(found) == 0 {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrInvalidQuery, errors.Join(found...))
}
