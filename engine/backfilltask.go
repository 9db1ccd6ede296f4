package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/weir/weir/sink"
)

// RunBackfillTask stages the rows of one task of a plan, numbered from 0, where
// no reader sees them. It may be run again, also while an earlier attempt runs:
// the first to finish wins. The summary has one batch if that was this call,
// and is otherwise empty.
func RunBackfillTask(ctx context.Context, q Query, folder string, task int) (Summary, error) {
	began := time.Now()
	s, err := joinScatter(ctx, q, folder)
	if err != nil {
		return Summary{}, err
	}
	defer s.crew.close()
	if n := len(s.plan.Tasks); task < 0 || task >= n {
		return Summary{}, fmt.Errorf("%w: %s has tasks 0 to %d, and no task %d", ErrInvalidQuery, s.store.Path(planName), n-1, task)
	}
	if done, err := s.taskDone(ctx, task); done || err != nil {
		return Summary{}, err
	}
	if err := s.checkColumns(); err != nil {
		return Summary{}, err
	}
	won, err := s.attemptTask(ctx, task)
	if err != nil {
		// Another attempt may have won, and a commit cleared this one's files away.
		if done, _ := s.taskDone(ctx, task); done && !errors.Is(err, errResultInDoubt) {
			s.Logger.Warn("this attempt failed, but another has done the task", "task", task, "error", err.Error())
			err = nil
		}
	}
	if won == nil {
		return Summary{}, err
	}
	summary := s.summarize([]*taskResult{won})
	summary.Elapsed = time.Since(began)
	return summary, nil
}

func (s *scatter) taskDone(ctx context.Context, task int) (bool, error) {
	if len(s.deliveryOf(step{}).targets) == 0 {
		return true, nil
	}
	r, err := s.readResult(ctx, task)
	return r != nil, err
}

var errResultInDoubt = errors.New("the task's result may not have been stored; run the task again")

// attemptTask returns the task's result if it is this attempt's.
func (s *scatter) attemptTask(ctx context.Context, task int) (*taskResult, error) {
	whole := s.whole()
	part := whole
	part.ranges = s.plan.ranges(task)
	d := s.deliveryOf(part)
	defer d.close()

	var open []*staging
	defer func() { s.abort(ctx, open) }()
	err := s.retry(ctx, func() (err error) {
		s.abort(ctx, open)
		d.shareOf = newBadCounts(s.Inputs, whole)
		open, err = s.stageTask(ctx, d)
		return err
	})
	if change, ok := errors.AsType[newerSchema](err); ok {
		return nil, fmt.Errorf("source %s has records whose schema is newer than the plan's (%s), and tasks cannot change the columns; "+
			"plan again in a new folder, with that schema as the subject's latest or as the source's version", change.input.ID, change.Error())
	} else if err != nil {
		return nil, err
	}

	own := s.resultOf(task, d, open)
	staged := open
	open = nil // from here on, a commit may name the files
	if err := s.create(ctx, resultName(task), own); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, errors.Join(err, errResultInDoubt)
	}
	winner, err := s.readResult(ctx, task)
	if winner == nil {
		return nil, errors.Join(err, errResultInDoubt)
	}
	if winner.Attempt != own.Attempt {
		open = staged
		return nil, nil
	}
	return own, nil
}

// stageTask returns the transactions that it has begun, also with an error.
func (s *scatter) stageTask(ctx context.Context, d *delivery) (open []*staging, err error) {
	queue := newTaskQueue(d.step, s.Inputs, s.Workers, s.crew.offsetBytes())
	d.batch.Writers = queue.workers
	for _, t := range d.targets {
		begun, err := s.begin(ctx, d, t)
		if err != nil {
			return open, err
		}
		open = append(open, begun)
	}
	if err := s.stage(ctx, d, queue, open); err != nil {
		return open, err
	}
	for _, o := range open {
		if err := o.target.Sink.(sink.Stager).Keep(ctx, o.staged); err != nil {
			return open, fmt.Errorf("%s: %w", o.target, err)
		}
	}
	return open, nil
}

func (s *scatter) resultOf(task int, d *delivery, open []*staging) *taskResult {
	r := &taskResult{
		Version: planVersion, Job: s.identity, Task: task, Attempt: s.writer,
		Inputs: map[string]taskInput{}, Sinks: map[string]taskSink{},
	}
	for id, read := range d.read.inputs {
		in := taskInput{Records: read.records}
		if c := d.shareOf[id]; c != nil {
			in.Bad = c.bad.Load()
		}
		r.Inputs[id] = in
	}
	for _, o := range open {
		outcome := s.outcomeIn(d, o)
		r.Sinks[o.target.String()] = taskSink{outcome.Rows, outcome.Counts, o.staged}
	}
	return r
}
