package engine

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"runtime"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/engine/internal/commit"
	"github.com/weir/weir/engine/internal/execute"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

const (
	defaultMemoryLimit     = 256 << 20
	defaultMaxTriggerDelay = 15 * time.Minute
	// maxNameBytes keeps names within file names and database keys.
	maxNameBytes = 128
)

// withDefaults returns a valid copy of the query in which nothing is left open.
func (q Query) withDefaults() (Query, error) {
	q.Inputs = slices.Clone(q.Inputs)
	if len(q.Inputs) == 1 {
		q.Inputs[0].ID = cmp.Or(q.Inputs[0].ID, DefaultInputID)
	}
	for i := range q.Inputs {
		q.Inputs[i].MaxTriggerDelay = cmp.Or(q.Inputs[i].MaxTriggerDelay, defaultMaxTriggerDelay)
	}
	q.Workers = cmp.Or(q.Workers, runtime.GOMAXPROCS(0))
	q.MemoryLimit = cmp.Or(q.MemoryLimit, defaultMemoryLimit)
	q.Logger = cmp.Or(q.Logger, slog.Default())
	if err := errors.Join(q.problems()...); err != nil {
		return q, fmt.Errorf("%w: %w", ErrInvalidQuery, err)
	}
	return q, nil
}

func (q Query) problems() []error {
	var found []error
	refuse := func(wrong bool, format string, args ...any) {
		if wrong {
			found = append(found, fmt.Errorf(format, args...))
		}
	}
	const nameRule = "must be 1 to %d bytes of text without control characters"
	refuse(!validName(q.Name), "the job's name "+nameRule, maxNameBytes)
	refuse(len(q.Inputs) == 0, "the job has no source")
	refuse(len(q.Sinks) == 0 || slices.Contains(q.Sinks, nil), "the job needs at least one sink, and none may be nil")
	refuse(q.Workers < 0 || q.MemoryLimit < 0 || q.Trigger.of.Interval < 0,
		"workers, memoryLimit and the trigger's interval must not be negative")
	refuse(q.Checkpoint == nil && q.Trigger != Batch() && !q.balanced(),
		"trigger %s needs a checkpoint; name a folder for it, or use trigger batch", q.Trigger)
	refuse(q.oneOff() && len(slices.DeleteFunc(slices.Clone(q.Sinks), isEphemeral)) > 1,
		"trigger batch without a checkpoint is one commit to one sink; add a checkpoint to write to several")
	for i, in := range q.Inputs {
		refuse(!validName(in.ID), "the id of source %d "+nameRule, i+1, maxNameBytes)
		refuse(slices.ContainsFunc(q.Inputs[:i], func(o Input) bool { return o.ID == in.ID }),
			"two sources have the id %q", in.ID)
		refuse(in.Source == nil || in.Format == nil, "source %s needs a Source and a Format", in.ID)
		refuse(min(in.MaxOffsetsPerTrigger, in.MinOffsetsPerTrigger, int64(in.MinPartitions), in.MaxRecordsPerPartition) < 0,
			"source %s has a negative batch or task size", in.ID)
		refuse(in.MaxOffsetsPerTrigger > 0 && in.MinOffsetsPerTrigger > in.MaxOffsetsPerTrigger,
			"source %s has minOffsetsPerTrigger above maxOffsetsPerTrigger", in.ID)
		refuse(in.OnBadRecord == DeadLetterBadRecord && q.DeadLetter == nil,
			"source %s dead-letters its bad records, but the job has no dead-letter sink", in.ID)
		limit := in.MaxBadRecords
		refuse(limit != nil && (limit.Count < 0 || limit.Percent < 0 || limit.Percent > 100 || math.IsNaN(limit.Percent)),
			"source %s has a maxBadRecords below zero or above 100%%", in.ID)
	}
	refuse(q.DeadLetter != nil && slices.ContainsFunc(q.Sinks, func(s sink.Sink) bool {
		return s != nil && !isEphemeral(s) && s.String() == q.DeadLetter.String()
	}), "%s cannot take both rows and dead letters", q.DeadLetter)
	return slices.Concat(found, commit.SharedFolders(append(slices.Clone(q.Sinks), q.DeadLetter)), q.balanceProblems(), q.deleteProblems())
}

// deleteProblems lists the steps that would leave deleted rows in a sink.
func (q Query) deleteProblems() (found []error) {
	for i, s := range q.Sinks {
		if d, ok := s.(sink.Deleter); ok && d.Deletes() && q.Transforms != nil {
			if err := q.Transforms.CheckDeletes(i); err != nil {
				found = append(found, err)
			}
		}
	}
	return found
}

func validName(s string) bool {
	return s != "" && len(s) <= maxNameBytes && utf8.ValidString(s) && !strings.ContainsFunc(s, unicode.IsControl)
}

func isEphemeral(s sink.Sink) bool {
	_, ok := s.(sink.Ephemeral)
	return ok
}

// oneOff reports whether the query is a backfill that leaves no checkpoint.
func (q Query) oneOff() bool { return q.Trigger == Batch() && q.Checkpoint == nil }

// bounded reports whether a run has an end other than being stopped.
func (q Query) bounded() bool { return q.Trigger.Bounded() || q.StopWhen != StopWhen{} }

// definitionHash is stored in receipts, so it must never change for a query.
func (q Query) definitionHash() string {
	text := q.Definition
	if text == "" {
		for _, in := range q.Inputs {
			text += fmt.Sprintf("%q %q", in.ID, in.Source)
			for _, f := range in.Format.Schema().Fields() {
				text += fmt.Sprintf(" %q", f.Name)
			}
			text += "\n"
		}
		if q.Transforms != nil {
			text += q.Transforms.String()
		}
	}
	return plan.Hash([]byte(text))
}

// balanced reports whether the query is one of several workers of its job.
func (q Query) balanced() bool { return slices.ContainsFunc(q.Inputs, Input.balanced) }

func (in Input) balanced() bool {
	b, ok := in.Source.(source.Balancer)
	return ok && b.Balanced()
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
	h, fit := q.Hook.(BalancedHook)
	refuse(q.Hook != nil && !fit, "can have no hook but that of package preaction")
	if fit {
		if err := h.CheckBalance(); err != nil {
			found = append(found, err)
		}
	}
	return found
}

// checkPipeline returns what the compiled transforms need and the query lacks.
func (q Query) checkPipeline(p *execute.Pipeline) error {
	switch {
	case p.HasState() && q.balanced():
		return errors.New("a job with balanced sources cannot have a step with state, which stays on one machine")
	case p.HasState() && q.Checkpoint != nil && q.State == nil:
		return errors.New("a step with state needs the query's State; see package checkpoint/state")
	case p.Plan() != nil && p.Plan().DeadLettersLate() && q.DeadLetter == nil:
		return errors.New("a transform dead-letters its late rows, but the job has no dead-letter sink")
	}
	return q.checkLookups(p)
}

// checkLookups refuses a table whose answers could differ from sink to sink.
func (q Query) checkLookups(p *execute.Pipeline) error {
	for _, t := range p.Tables() {
		if q.balanced() && q.reachesSeveralSinks(t) {
			return fmt.Errorf("a job with balanced sources has no checkpoint to keep table %s in, so after a crash its sinks could get "+
				"different answers; move the query to the transforms of one sink, or run the job as one process", t.Name)
		}
	}
	return nil
}
