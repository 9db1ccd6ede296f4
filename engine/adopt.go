package engine

import (
	"context"
	"errors"
	"fmt"
)

// Adopt starts the sinks that have no receipt, or are behind a committed batch,
// at the job's position. They never get the records before it.
// Unless apply is set, it writes nothing and only says what it would do.
func Adopt(ctx context.Context, q Query, apply bool) (Change, error) {
	j, err := loadToMend(ctx, q)
	if err != nil {
		return Change{}, err
	}
	to, err := j.adoptionPoint()
	if err != nil {
		return Change{}, err
	}
	change := Change{Epoch: epochOf(to)}
	var deliveries []*delivery
	for _, t := range j.keepers() {
		if j.stranded(t) {
			change.Moves = append(change.Moves, j.describeJump(t.String(), t.held, to)...)
			deliveries = append(deliveries, &delivery{step: jump(t.held, to), targets: []*target{t}})
		}
	}
	if !apply || len(deliveries) == 0 {
		return change, nil
	}
	if err := j.prepareToMend(ctx); err != nil {
		return change, err
	}
	for _, d := range deliveries {
		if err := j.deliver(ctx, d); err != nil {
			return change, err
		}
	}
	if sameBatch(to, j.logged.committed) && to.Job != j.identity {
		renamed := *to
		renamed.Job = j.identity
		return change, j.writeEntry(ctx, &renamed, true)
	}
	return change, nil
}

// adoptionPoint is the checkpoint's position, or the sinks' if they outrank it.
func (j *job) adoptionPoint() (*state, error) {
	switch pending := j.logged.pending; {
	case !started(j.at):
		return nil, errors.New("the job has committed nothing, so there is no position to adopt; just run it")
	case pending != nil && pending.Writer == "" && j.logged.committed.Writer == "":
		return nil, fmt.Errorf("another program planned batch %d in checkpoint %s and may have written it; "+
			"let that program finish the batch first", pending.BatchID, j.Checkpoint)
	case j.outranked() || !started(j.logged.committed):
		return j.at, nil
	}
	return j.logged.committed, nil
}
