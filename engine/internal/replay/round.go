package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/weir/weir/engine/internal/commit"
	"github.com/weir/weir/engine/internal/deadletter"
	"github.com/weir/weir/engine/internal/execute"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/audit"
	"github.com/weir/weir/source"
)

// A round is one commit to one sink: rows, and the list of what they settle.
type round struct {
	*replay
	t     *target
	batch sink.Batch
	// work is the batch as the workers see it.
	work plan.Batch
	// recounts commits even if nothing is settled, to store the count of open letters.
	recounts bool
}

// maxSchemaChanges bounds those of one round, in case a decoder keeps asking.
const maxSchemaChanges = 1000

func (r *replay) newRound(t *target) *round {
	n := &round{replay: r, t: t}
	n.batch = sink.Batch{
		Stamp: sink.Stamp{Job: sink.ReplayJob(r.job), Definition: r.History.Definition(), Time: time.Now().UTC().Truncate(time.Millisecond)},
		After: sink.NoBatch, Writers: 1, Memory: r.WriterMemory / 2,
		Replay: &sink.Replay{Of: t.job, Place: placeFields(r.Request(t.Target).Columns, t.job), Preview: !r.Apply},
	}
	if t.replays != nil {
		n.batch.After = t.replays.BatchID
	}
	n.batch.BatchID = n.batch.After + 1
	n.work = plan.Batch{From: plan.Unstarted(), To: &plan.Positions{Stamp: n.batch.Stamp}}
	return n
}

// placeFields is [sink.Replay.Place]. Offsets do not compare across a new or truncated log.
func placeFields(columns audit.Columns, job *sink.Receipt) []string {
	cut := slices.ContainsFunc(job.Rereads.List, func(r sink.Reread) bool { return r.Kind == sink.Cut })
	if lanes := (storedOffsets{columns: columns}); columns[audit.OffsetColumn] == "" || !lanes.tellsApart(job) || cut || job.Replaced > 0 {
		return nil
	}
	return slices.DeleteFunc(columns[:], func(name string) bool { return name == "" })
}

// choose takes the entries that the sink lacks, as long as each partition's offsets rise.
// Any others, which resets and new topics bring, wait for another round.
// So do those that fewer untraced changes have followed, since an upsert doubts a round's letters alike.
func (n *round) choose(ctx context.Context) error {
	t := n.t
	stored, err := findStored(ctx, t, n.letters, n.Request(t.Target))
	if err != nil {
		return err
	}
	untraced, err := n.mostUntraced(ctx)
	if err != nil {
		return err
	}
	var moves []sink.Move
	err = n.letters.each(ctx, func(e *entry) error {
		s, last := t.states[e.number], len(moves)-1
		goesOn := last >= 0 && moves[last].Key == e.key
		if goesOn && e.offset < moves[last].To.Offset || s == lacking && t.untracedSince(e) != untraced {
			return nil
		}
		if s == maybeReread || s == maybePartial {
			var why string
			s, why = stored.decide(t, e)
			if t.states[e.number] = s; why != "" {
				t.leave(e.number, e.key, e.offset, held(why))
			}
		}
		if s != lacking {
			return nil
		}
		if replay := n.batch.Replay; last < 0 {
			replay.Oldest, replay.Newest = e.since, e.batch
		} else {
			replay.Oldest, replay.Newest = min(replay.Oldest, e.since), max(replay.Newest, e.batch)
		}
		if !goesOn {
			moves = append(moves, sink.Move{Key: e.key, From: sink.Position{Offset: e.offset}})
		}
		t.states[e.number], moves[len(moves)-1].To.Offset = chosen, e.offset+1
		return nil
	})
	slices.SortFunc(moves, func(a, b sink.Move) int { return a.Key.Compare(b.Key) })
	n.batch.Moves = moves
	for _, m := range moves {
		n.work.Ranges = append(n.work.Ranges, plan.Range{Input: m.Key.Source, Range: source.Range{Partition: m.Key.Partition, From: m.From.Offset, Until: m.To.Offset}})
	}
	return err
}

// mostUntraced gives the untraced changes since the oldest letter that the sink lacks.
func (n *round) mostUntraced(ctx context.Context) (u sink.Untraced, _ error) {
	if !n.t.upserts() {
		return u, nil
	}
	err := n.letters.each(ctx, func(e *entry) error {
		if n.t.states[e.number] == lacking {
			u = u.Or(n.t.untracedSince(e))
		}
		return nil
	})
	return u, err
}

// deliver makes attempts until one has committed, or would have.
func (n *round) deliver(ctx context.Context) error {
	for schemaChanges := 0; ; {
		var a *attempt
		err := n.Retry(ctx, func() (err error) {
			a = &attempt{target: n.t, all: n.letters, pipeline: n.Pipeline}
			return n.try(ctx, a)
		})
		change, newer := errors.AsType[execute.NewerSchema](err)
		switch {
		case newer && change.Format != nil && schemaChanges < maxSchemaChanges:
			schemaChanges++
			if err := n.Pool.Evolve(change); err != nil {
				return fmt.Errorf("source %s has dead letters with a newer schema: %w", change.Input, err)
			}
		case errors.Is(err, sink.ErrNoPreview) && !n.t.report.Untried:
			n.t.report.Untried = true
		case err != nil:
			return err
		case !a.spoiled:
			n.finish(a.outcome)
			return nil
		}
	}
}

func (n *round) finish(o sink.Outcome) {
	t := n.t
	t.report.Replayed += o.Counts.Written
	t.report.Rows += o.Rows
	t.report.Filtered += o.Counts.Filtered
	t.report.Covered += t.count(covered)
	t.change(chosen, done)
	t.change(covered, done)
}

// try leaves a spoiled attempt uncommitted.
func (n *round) try(ctx context.Context, a *attempt) (err error) {
	t, reads := n.t, n.t.has(chosen)
	if !reads && (!n.Apply || !n.recounts && !t.has(covered)) {
		return nil
	}
	if reads && n.Tables.Any() {
		if err := errors.Join(n.Tables.Refresh(ctx), n.Tables.Load(ctx, n.batch.Time)); err != nil {
			return err
		}
	}
	// A commit whose reply was lost is known by its writer, and may take effect during a later attempt.
	n.batch.Writer, n.batch.Schema = uuid.NewString(), n.Pipeline.Schema(t.Index())
	if _, previews := t.Sink.(sink.Replayer); !n.Apply && !previews {
		t.report.Untried = true
	}
	if !t.report.Untried {
		if a.txn, err = t.Begin(ctx, n.batch); err != nil {
			return err
		}
	}
	open := &commit.Txn{Output: execute.Output{Name: t.name, Index: t.Index(), Txn: a}, Target: t.Target}
	err = n.stage(ctx, a, &open.Output)
	switch rehearser, rehearses := a.txn.(sink.Rehearser); {
	case err != nil || a.spoiled:
	case !n.Apply && rehearses:
		err = rehearser.Rehearse(ctx, stagedBy(a, open))
	case n.Apply && (n.recounts || t.has(chosen, covered)):
		return n.commit(ctx, a, open)
	}
	n.Abort(ctx, []*commit.Txn{open})
	return err
}

// stagedBy is empty if the sink was given no row.
func stagedBy(a *attempt, open *commit.Txn) []sink.Staged {
	if a.writer == nil {
		return nil
	}
	return open.Staged
}

func (n *round) stage(ctx context.Context, a *attempt, output *execute.Output) error {
	if len(n.work.Ranges) == 0 {
		return nil
	}
	var limits []plan.TaskLimits
	for _, in := range n.Pipeline.Inputs() {
		limits = append(limits, plan.TaskLimits{Input: in.ID})
	}
	result, err := n.Pool.Stage(ctx, &execute.Attempt{
		Batch: n.work, Tasks: plan.NewTaskQueue(n.work, limits, 1, plan.AssumedOffsetBytes),
		Outputs: []*execute.Output{output}, Verdicts: &deadletter.Verdicts{}, Replay: a,
	})
	result.Close()
	return err
}

// commit trusts no error to mean that it failed, and reads the receipt back.
func (n *round) commit(ctx context.Context, a *attempt, open *commit.Txn) error {
	t := n.t
	next, err := t.nextSettled(ctx, n.letters)
	if err == nil {
		a.outcome.Replayed, err = n.recount(ctx)
	}
	if err != nil {
		n.Abort(ctx, []*commit.Txn{open})
		return err
	}
	a.outcome.Replayed.Settled = next.encode()
	if err := a.Commit(ctx, a.outcome, stagedBy(a, open)); err != nil {
		n.Abort(ctx, []*commit.Txn{open})
		if err := n.readBack(ctx, err); err != nil {
			return err
		}
	}
	t.settled = next
	t.replays, err = n.batch.Next(t.replays, a.outcome)
	return err
}

// readBack returns nil if a commit that failed has taken effect all the same.
func (n *round) readBack(ctx context.Context, failure error) error {
	r, err := n.receipt(ctx, n.t.Target, n.batch.Job)
	switch {
	case err != nil:
		return errors.Join(failure, err)
	case r == nil || r.Writer != n.batch.Writer:
		return cmp.Or(n.batch.Check(r), failure)
	}
	n.Logger.Warn("a commit took effect although it returned an error", "sink", n.t.name, "error", failure.Error())
	return n.recoverSink(ctx, n.t)
}
