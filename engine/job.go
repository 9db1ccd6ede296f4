package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/commit"
	"github.com/weir/weir/engine/internal/deadletter"
	"github.com/weir/weir/engine/internal/deadline"
	"github.com/weir/weir/engine/internal/execute"
	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/opstate"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/engine/internal/tables"
	"github.com/weir/weir/sink"
)

// A job is a valid query, taken apart among the packages that own its state.
type job struct {
	Query
	deadline  deadline.Deadline
	history   *history.History
	proposer  *history.Proposer
	pipeline  *execute.Pipeline
	pool      *execute.Pool
	state     *opstate.State
	tables    *tables.Tables
	committer *commit.Committer
}

// newJob has yet to read the job's history. The caller closes the job.
func newJob(ctx context.Context, q Query, d deadline.Deadline) (*job, error) {
	q, err := q.withDefaults()
	if err != nil {
		return nil, err
	}
	columns, err := q.readColumns(ctx)
	if err != nil {
		return nil, err
	}
	j := &job{Query: q, deadline: d}
	j.pipeline, err = q.compile(columns)
	if err == nil {
		err = q.checkPipeline(j.pipeline)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidQuery, err)
	}

	loss := q.lossPolicy()
	writerMemory := q.MemoryLimit / 2
	if j.pipeline.HasState() {
		writerMemory /= 2 // steps with state sort in the other quarter
	}
	sortMemory := q.MemoryLimit / 4
	if len(j.pipeline.Tables()) > 0 {
		writerMemory, sortMemory = writerMemory/2, sortMemory/2 // the tables take a quarter
	}
	j.state = opstate.New(opstate.Config{
		Place: q.State, Checkpoint: q.Checkpoint, Pipeline: j.pipeline, Columns: columns,
		Memory: q.MemoryLimit / 5, Force: q.Force, Logger: q.Logger,
	})
	j.pool = execute.NewPool(j.pipeline, execute.Config{
		Workers: q.Workers, SortMemory: sortMemory, Deadline: d, Loss: loss,
		SinkNames: q.sinkNames(), Upserts: q.upserts(), Logger: q.Logger, OnReject: q.OnReject,
	})
	j.tables = j.newTables()
	j.history = history.New(j.historyConfig())
	j.proposer = &history.Proposer{
		History: j.history, Loss: loss, MaxRecords: q.StopWhen.Records, WantsRun: q.hookWantsRun, CountRecords: j.pool.CountRecords,
		Releases: j.state.Releases,
	}
	j.committer = &commit.Committer{
		History: j.history, Pipeline: j.pipeline, Pool: j.pool, State: j.state, Tables: j.tables, Hook: q.Hook,
		Loss: loss, WriterMemory: writerMemory, Force: q.Force, Logger: q.Logger,
	}
	return j, nil
}

// close releases the readers and the lookup tables. The job may be used again.
func (j *job) close() {
	j.pool.Close()
	j.tables.Close()
}

// withJob lends out the job with its history, for anything but a run.
func withJob[T any](ctx context.Context, q Query, use func(*job) (T, error)) (none T, _ error) {
	j, err := newJob(ctx, q, deadline.Deadline{})
	if err != nil {
		return none, err
	}
	defer j.close()
	if err := j.history.Read(ctx); err != nil {
		return none, err
	}
	return use(j)
}

func (j *job) historyConfig() history.Config {
	c := history.Config{
		Name: j.Name, Definition: j.definitionHash(), Sinks: j.Sinks, DeadLetter: j.DeadLetter, Checkpoint: j.Checkpoint,
		Trigger: j.Trigger.of, Deadline: j.deadline, Balanced: j.balanced(), Force: j.Force,
	}
	if j.state.Kept() {
		c.State = j.state
	}
	for _, in := range j.Inputs {
		c.Inputs = append(c.Inputs, history.Input{ID: in.ID, Source: in.Source, Extent: in.Extent, MaxOffsets: in.MaxOffsetsPerTrigger})
	}
	return c
}

// readColumns learns what earlier batches have settled about the transforms' columns.
func (q Query) readColumns(ctx context.Context) (flow.History, error) {
	if q.Transforms == nil {
		return flow.History{}, nil
	}
	return opstate.ReadColumns(ctx, q.State, q.Checkpoint)
}

func (q Query) executeInputs() (inputs []execute.Input) {
	for _, in := range q.Inputs {
		id := cmp.Or(in.ID, DefaultInputID)
		inputs = append(inputs, execute.Input{
			ID: id, Source: in.Source, Format: in.Format,
			SkipTombstones: in.SkipTombstones, OnBadRecord: deadletter.Policy(in.OnBadRecord), MaxBadRecords: in.MaxBadRecords,
			KeepLate: q.DeadLetter != nil, Ends: q.Trigger == Batch(),
			Tasks: plan.TaskLimits{Input: id, MinTasks: in.MinPartitions, MaxOffsets: in.MaxRecordsPerPartition},
		})
	}
	return inputs
}

func (q Query) lossPolicy() plan.LossPolicy {
	p := plan.LossPolicy{Tolerant: map[string]bool{}, Backfill: q.Trigger == Batch()}
	for _, in := range q.Inputs {
		p.Tolerant[in.ID] = in.TolerateDataLoss
	}
	return p
}

func (q Query) sinkNames() (names []string) {
	for _, s := range q.Sinks {
		names = append(names, s.String())
	}
	return names
}

func (q Query) hookWantsRun(first bool) bool {
	if w, ok := q.Hook.(RunWatcher); ok {
		return w.WatchesRun(first)
	}
	return q.Hook != nil
}

// newTables gives the lookup tables a quarter of the memory.
func (j *job) newTables() *tables.Tables {
	c := tables.Config{Pipeline: j.pipeline, Memory: j.MemoryLimit / 4, Logger: j.Logger}
	if j.Checkpoint != nil {
		c.Copies = &tables.Copies{}
		c.Copies.Store, c.Copies.Dir = j.Checkpoint.Tables()
	}
	c.Shared = func(t flow.Table) bool {
		// A sink without a receipt may take a batch twice.
		twice := slices.ContainsFunc(j.Sinks, isEphemeral) && j.Checkpoint != nil
		return j.state.Kept() || twice || j.reachesSeveralSinks(t)
	}
	return tables.New(c)
}

// reachesSeveralSinks reports whether a table's answers decide what more than one
// sink with a receipt gets. The failures of a sink's own steps reach the
// dead-letter sink by way of a journal, and not by a second lookup.
func (q Query) reachesSeveralSinks(t flow.Table) bool {
	var reached []sink.Sink
	for i, s := range append(slices.Clone(q.Sinks), q.DeadLetter) {
		if s != nil && !isEphemeral(s) && (slices.Contains(t.Owners, flow.Shared) || slices.Contains(t.Owners, i)) {
			reached = append(reached, s)
		}
	}
	return len(reached) > 1
}
