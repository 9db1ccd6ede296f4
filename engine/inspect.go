package engine

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir/sink"
)

// Check returns what would stop the query before its first record: it tries the
// sources, the sinks and the hook, and plans a batch. It writes nothing.
func Check(ctx context.Context, q Query) error {
	j, err := load(ctx, q)
	if err != nil {
		return err
	}
	stateErr := j.peekAtMemory(ctx)
	_, err = j.preview(ctx)
	return errors.Join(err, stateErr, j.checkSinks(ctx))
}

// Preview returns the batch that [Run] would run first. It writes nothing.
func Preview(ctx context.Context, q Query) (Plan, error) {
	j, err := load(ctx, q)
	if err != nil {
		return Plan{}, err
	}
	p, err := j.preview(ctx)
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{BatchID: p.to.BatchID, Due: p.due, Replay: p.replay, Ranges: j.describeRanges(p.step), Gaps: p.gaps}
	queue := newTaskQueue(p.step, j.Inputs, j.Workers, assumedOffsetBytes)
	for _, ok := queue.next(); ok; _, ok = queue.next() {
		plan.Tasks++
	}
	return plan, nil
}

func (j *job) preview(ctx context.Context) (proposal, error) {
	defer j.crew.close()
	if err := errors.Join(j.diagnose(), j.look(ctx)); err != nil {
		return proposal{}, err
	}
	if lagging := j.lagging(); len(lagging) > 0 {
		return proposal{step: between(lagging[0][0].held, j.at), due: true, replay: true}, nil
	}
	views, err := j.firstViews(ctx)
	if err != nil {
		return proposal{}, err
	}
	return j.propose(ctx, views, time.Now())
}

// firstViews is what a run would plan from once it has recovered.
// The bounds must have been looked up.
func (j *job) firstViews(ctx context.Context) ([]view, error) {
	j.dropOvertakenPlan()
	if err := j.resolveStarts(ctx); err != nil {
		return nil, err
	}
	limits, err := j.limits(ctx)
	if err != nil {
		return nil, err
	}
	return j.views(limits), nil
}

// recentBatches is how many of the checkpoint's entries a [Status] lists.
const recentBatches = 10

// Inspect returns the query's positions, lag and recent batches. It writes
// nothing, and is safe beside a running copy of the query.
func Inspect(ctx context.Context, q Query) (Status, error) {
	j, err := load(ctx, q)
	if err != nil {
		return Status{}, err
	}
	s, stateErr := Status{Job: j.identity}, j.peekAtMemory(ctx)
	for _, t := range j.targets {
		status := SinkStatus{Description: t.String(), DeadLetter: t.forLetters}
		if t.held != nil && started(t.held) && !t.unwritten {
			status.Receipt = t.held
		}
		s.Sinks = append(s.Sinks, status)
	}
	if s.Batches, err = j.recentBatches(ctx); err != nil {
		return Status{}, err
	}
	var problem error
	s.Partitions, problem = j.partitionStatuses(ctx)
	for _, err := range []error{j.diagnose(), stateErr, problem} {
		if err != nil {
			s.Problems = append(s.Problems, err)
		}
	}
	return s, nil
}

// partitionStatuses lists the positions even if it fails to learn the lag.
func (j *job) partitionStatuses(ctx context.Context) ([]PartitionStatus, error) {
	var views []view
	err := j.look(ctx)
	if err == nil {
		views, err = j.firstViews(ctx)
	}
	located, _ := advance(j.at, views, 0)
	if err == nil {
		err = j.refuseLoss(between(j.at, located).gaps)
	}
	var statuses []PartitionStatus
	for _, k := range sortedKeys(located) {
		i, in := j.input(k.Source)
		at, known := j.at.Positions[k]
		if in == nil || !in.Source.Covers(k.Partition) || (at.Deleted && located.Positions[k].Deleted) {
			continue
		}
		s := PartitionStatus{Key: k, Started: known, Position: at.Offset}
		if !known {
			s.Position = located.Origins[k]
		}
		if views != nil {
			s.measure(views[i], located.Positions[k])
		}
		statuses = append(statuses, s)
	}
	return statuses, err
}

func (s *PartitionStatus) measure(v view, next sink.Position) {
	if span, exists := v.bounds[s.Partition]; exists {
		end, _ := v.end(s.Partition)
		s.Reachable, s.Earliest, s.Latest, s.Lag = true, span.Earliest, span.Latest, max(0, end-next.Offset)
	}
}

func (j *job) recentBatches(ctx context.Context) ([]BatchStatus, error) {
	if j.Checkpoint == nil {
		return nil, nil
	}
	ids, err := j.Checkpoint.Batches(ctx)
	if err != nil {
		return nil, err
	}
	var batches []BatchStatus
	previous := unstarted()
	for _, id := range ids[max(0, len(ids)-recentBatches-1):] {
		s, committed, err := j.readEntry(ctx, id)
		if err != nil {
			return nil, err
		}
		if s == nil {
			continue
		}
		b := BatchStatus{BatchID: id, Planned: s.Time, Committed: committed}
		if previous.BatchID == id-1 && epochOf(previous) == epochOf(s) {
			b.Offsets = between(previous, s).size()
		}
		batches, previous = append(batches, b), s
	}
	return batches[max(0, len(batches)-recentBatches):], nil
}
