package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/sink"
)

// A balancedHook is a [Hook] that a job with balanced sources may have. No log
// would make up for a call of After that a crash has prevented, and every
// worker has batches of its own, whose ids other workers may use too.
type balancedHook interface {
	// CheckBalance fails unless all the hook's work commits with a sink's batch.
	CheckBalance() error
}

// balanceProblems lists what several workers without a checkpoint cannot do.
func (q Query) balanceProblems() (found []error) {
	if !q.balanced() {
		return nil
	}
	refuse := func(wrong bool, what string) {
		if wrong {
			found = append(found, errors.New("a job with balanced sources "+what))
		}
	}
	refuse(slices.ContainsFunc(q.Inputs, func(in Input) bool { return !in.balanced() }), "can have no other sources")
	refuse(q.Checkpoint != nil, "keeps no checkpoint")
	refuse(q.Trigger.Bounded(), "is a stream, and needs an interval as its trigger")
	refuse(q.StopWhen.Records > 0 || q.StopWhen.Drained, "cannot stop at a count of records")
	refuse(!slices.ContainsFunc(q.Sinks, func(s sink.Sink) bool { return !isEphemeral(s) }), "needs a sink that keeps its positions")
	h, fit := q.Hook.(balancedHook)
	if refuse(q.Hook != nil && !fit, "can have no hook but that of package preaction"); fit {
		if err := h.CheckBalance(); err != nil {
			found = append(found, err)
		}
	}
	return found
}

// checkRefuser keeps a balanced job from committing a sink that has refused a
// row, unless the row's dead letter commits in the same step. Whoever finished
// the batch after a crash could not ask that sink which rows it refused.
func (s *shift) checkRefuser(l letter, refuser int) error {
	j := s.job
	if refuser < 0 || !j.balanced() || j.deadLetter.held == nil || s.open[refuser].target.held == nil {
		return nil
	}
	if s.postbox != nil && j.commitsWithLetters(s.open[refuser].target) {
		return nil
	}
	return fmt.Errorf("bad record at %s; with groupMode: balance, a row that only one sink fails on can be dead-lettered exactly once "+
		"only into a table on that SQL sink's connection; put the dead letters there, correct the job, set onBadRecord: skip, "+
		"or use groupMode: mirror", l.asError().describe())
}

func (j *job) commitsWithLetters(t *target) bool {
	shared, ok := t.Sink.(interface{ CommitsWith(sink.Sink) bool })
	return ok && shared.CommitsWith(j.DeadLetter)
}

// landed reports whether a receipt shows a batch that this process has sent.
// Other workers stamp the receipt too, so a balanced batch shows in its positions.
func (j *job) landed(b sink.Batch, r *state) bool {
	if !b.Balanced {
		return r.Writer == j.writer && r.BatchID == b.BatchID
	}
	return !slices.ContainsFunc(b.Moves, func(m sink.Move) bool {
		at, known := r.Positions[m.Key]
		return !known || at != m.To
	})
}
