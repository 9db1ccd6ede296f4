package execute

import (
	"context"
	"encoding/json"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/deadletter"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// An Attempt is one try at staging a batch.
type Attempt struct {
	Batch plan.Batch
	// Tasks comes from [Pool.Tasks].
	Tasks *plan.TaskQueue
	// Outputs are the sinks that take rows.
	Outputs []*Output
	// DeadLetters is nil unless the dead-letter sink is part of the attempt.
	// Its rows then carry Stamp, and OwedLetters writes those of earlier attempts.
	DeadLetters *Output
	Stamp       sink.Stamp
	OwedLetters func(context.Context, *deadletter.Writer) error
	// LettersSince is their [deadletter.Note.Since].
	LettersSince *int64

	// Counters comes from [Pipeline.NewCounters].
	Counters map[string]*deadletter.Counter
	Verdicts *deadletter.Verdicts
	// AcceptLoss goes on past any loss, whatever the pool's policy.
	AcceptLoss bool
	// State is that of the steps at the batch's start. If it is zero,
	// they start empty and keep nothing.
	State State
	// Read, unless nil, counts the records as they are read.
	Read *atomic.Int64
	// Rejects, unless nil, is told of the records that are bad for every sink.
	Rejects *deadletter.Rejects
	// Replay is nil unless the records come from dead letters.
	Replay Replay
}

// A Replay takes the place of the sources and of their policies for bad records.
// Its attempt has one worker and no state, and its rows pass any dedup untouched.
type Replay interface {
	// Read delivers all the records of the input with that id. Each chunk's rows
	// have reached the sinks when the consumer returns.
	Read(ctx context.Context, input string, to source.Consumer) error
	// Reject is told of a bad record in the chunk in hand.
	Reject(l *deadletter.Letter)
}

// An Output is one sink's open transaction.
type Output struct {
	Name string
	// Index is the sink's place in the pipeline.
	Index int
	Txn   sink.Txn
	// Journal is nil if the sink's refusals need none.
	Journal *deadletter.Journal
	// Unjournaled says that the dead letter of a row that fails for this sink alone
	// could be lost, so that such a row stops the job.
	Unjournaled bool
	// LeftAlone says that the sink wants no complete table, nor the dead letters of
	// one, since the batch cannot change any.
	LeftAlone bool
	// Staged is what the attempt's writers staged.
	Staged []sink.Staged
}

// State is what steps with state start an attempt with.
type State struct {
	Store    flow.Store
	Metadata json.RawMessage
	Outlook  flow.Outlook
	Rebuild  *flow.Rebuild
}

// A Result is what an attempt found. Its owner closes it.
type Result struct {
	Tally
	// Transforms is nil for a job without any. Its changes to the state are yet to be committed.
	Transforms flow.Attempt
	// State is nil unless steps with state have taken the batch.
	State *flow.Result
}

// Close discards the changes to the state that have not been committed. The tally stays.
func (r *Result) Close() {
	if r.Transforms != nil {
		r.Transforms.Close()
	}
	r.Transforms = nil
}

// Stage reads an attempt's tasks on its workers, and writes the rows to its outputs.
func (p *Pool) Stage(ctx context.Context, a *Attempt) (Result, error) {
	var logged atomic.Int64
	workers := make([]*worker, a.Tasks.Workers())
	for i := range workers {
		workers[i] = newWorker(ctx, p, a, i, &logged)
	}
	var r Result
	if err := p.runWorkers(ctx, a, workers, &r); err != nil {
		r.Close()
		return Result{}, err
	}
	for _, w := range workers {
		r.add(w.tally)
		w.handOver()
	}
	if r.Bytes > 0 {
		p.measured = max(1, r.Bytes/a.Batch.Size())
	}
	return r, nil
}

func (p *Pool) runWorkers(ctx context.Context, a *Attempt, workers []*worker, r *Result) (err error) {
	shared := newLedger(len(p.pipeline.schemas))
	if p.pipeline.plan != nil {
		if r.Transforms, err = p.beginTransforms(a, workers, shared); err != nil {
			return err
		}
	}
	// Only reading is cancelled when a worker fails. A write that is cut short
	// may cost a sink its connection, and hide the first error behind its own.
	group, reading := errgroup.WithContext(ctx)
	holdsRows := p.pipeline.HasState()
	for _, w := range workers {
		group.Go(func() error {
			if err := w.work(reading); err != nil || holdsRows {
				return err
			}
			return w.finish()
		})
	}
	if err := group.Wait(); err != nil || !holdsRows {
		return err
	}

	state, err := r.Transforms.Finish(ctx)
	if err != nil {
		return err
	}
	r.State = &state
	shared.close(p.pipeline, &r.Tally)
	var finishing errgroup.Group
	for _, w := range workers {
		finishing.Go(w.finish)
	}
	return finishing.Wait()
}

func (p *Pool) beginTransforms(a *Attempt, workers []*worker, shared *ledger) (flow.Attempt, error) {
	b := flow.Batch{
		ID: a.Batch.To.BatchID, Time: a.Batch.To.Time, Memory: p.config.SortMemory,
		Store: a.State.Store, Metadata: a.State.Metadata, Outlook: a.State.Outlook, Rebuild: a.State.Rebuild,
	}
	b.SkipDedups = a.Replay != nil
	for _, r := range a.Batch.Ranges {
		b.Partitions = append(b.Partitions, r.Key())
	}
	for _, w := range workers {
		w.transformed = &transformed{worker: w, own: newLedger(len(p.pipeline.schemas)), shared: shared}
		b.Workers = append(b.Workers, w.transformed)
	}
	transforms, err := p.pipeline.plan.Begin(b)
	if err != nil {
		return nil, err
	}
	for _, w := range workers {
		w.transformed.transforms = transforms
	}
	return transforms, nil
}
