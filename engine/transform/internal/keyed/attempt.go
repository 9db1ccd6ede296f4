package keyed

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform/internal/watermark"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// An Attempt is the work of all the operators on one batch.
type Attempt struct {
	flow.Batch
	// meta becomes the next one as the steps finish.
	meta *metadata
	// own has the steps' state, if the attempt rebuilds another beside it.
	own []*stepMetadata
	// keys and ranks have an entry for each of the metadata's partitions.
	keys  []sink.Key
	ranks []int64
	ids   map[sink.Key]int

	executions map[*Spec]*execution
	order      []*execution
	// finished counts those that have begun to pass their rows on.
	finished int
	// awaited is what rows were waiting for before the batch.
	awaited map[*Spec]span
	// eventTimes sums up the times that the watermark steps have seen.
	eventTimes timeStats
	changes    flow.Changes
	// purges come before the commit, and sweeps after it.
	purges, sweeps []sweep
	scratch        string
	// buffer is the memory for each of a worker's sorters and spools.
	buffer int
}

// Begin starts an attempt. A step comes after those that feed it.
func Begin(in flow.Batch, specs []*Spec) (*Attempt, error) {
	m, err := parseMetadata(in.Metadata)
	if err != nil {
		return nil, err
	}
	a := &Attempt{Batch: in, meta: m, executions: map[*Spec]*execution{}}
	a.numberPartitions()
	buffers := 0
	for _, spec := range specs {
		buffers += spec.Operator.buffers()
	}
	a.buffer = int(max(in.Memory/int64(len(in.Workers)*buffers), 4<<10))
	if in.Store != nil {
		a.changes, a.scratch = in.Store.Begin(), in.Store.Scratch()
	}
	a.own = a.beginRebuild()
	old, stored := m.Steps, m.assign(specs)
	a.awaited = awaited(specs, stored)
	m.Steps = nil
	for n, spec := range specs {
		kept := &stepMetadata{ID: spec.ID, Slot: m.Slots, Watermark: watermark.New(), bounds: bounds{never, never}}
		if i := slices.Index(old, stored[n]); i >= 0 && spec.Operator.reads(spec, old[i]) == nil {
			kept = old[i]
			old = slices.Delete(old, i, i+1)
		} else if m.Slots++; m.Slots > maxSlots {
			return nil, errors.New("the job's steps with state have been replaced too often; clear the state with weir reset --to sinks")
		}
		kept.assignTo(spec)
		m.Steps = append(m.Steps, kept)
	}
	for i, spec := range specs {
		a.executions[spec] = newExecution(a, spec, m.Steps[i])
		a.order = append(a.order, a.executions[spec])
	}
	a.drop(old...)
	return a, nil
}

func (a *Attempt) numberPartitions() {
	a.ids = map[sink.Key]int{}
	for id, p := range a.meta.Partitions {
		k := sink.Key{Source: p.Source, Partition: source.Partition{Topic: p.Topic, Index: p.Index}}
		a.ids[k], a.keys = id, append(a.keys, k)
	}
	for _, k := range a.Partitions {
		if _, known := a.ids[k]; !known {
			a.ids[k], a.keys = len(a.keys), append(a.keys, k)
			a.meta.Partitions = append(a.meta.Partitions, partition{k.Source, k.Partition.Topic, k.Partition.Index})
		}
	}
	a.ranks = make([]int64, len(a.keys))
	for rank, k := range slices.SortedFunc(slices.Values(a.keys), sink.Key.Compare) {
		a.ranks[a.ids[k]] = int64(rank)
	}
}

// each runs work for every worker at once.
func (a *Attempt) each(ctx context.Context, work func(ctx context.Context, worker int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for worker := range a.Workers {
		group.Go(func() error { return work(ctx, worker) })
	}
	return group.Wait()
}

// Has reports whether a step is part of the attempt.
func (a *Attempt) Has(spec *Spec) bool { return a.executions[spec] != nil }

// Add takes rows with their keys and times, on their worker's goroutine.
// It leaves out those whose time is [watermark.Skip].
func (a *Attempt) Add(spec *Spec, worker, input int, rows flow.Rows, keys []arrow.Array, times []int64) error {
	e := a.executions[spec]
	w := e.perWorker[worker]
	w.piece = piece{execution: e, state: w, worker: worker, input: input, rows: rows, keys: keys, times: times, row: -1}
	w.piece.origin.partition = a.ids[rows.Key]
	e.observe(w, w.piece.origin.partition, rows, times)
	return spec.Operator.add(&w.piece)
}

// Finish passes on the rows of each step in turn.
func (a *Attempt) Finish(ctx context.Context) (r flow.Result, err error) {
	lowest := int64(forever)
	for _, s := range a.order {
		a.finished++
		if err := s.finish(ctx); err != nil {
			return r, err
		}
		if !s.spec.Timeless {
			lowest = min(lowest, s.meta.Time)
		}
		r.Late, r.Waiting = r.Late+s.late, r.Waiting+s.meta.Waiting
		if s.late > 0 {
			r.LateFor = append(r.LateFor, s.spec.name())
		}
		r.Groups, r.GroupsUpdated, r.GroupsRemoved = r.Groups+s.groups.held, r.GroupsUpdated+s.groups.updated, r.GroupsRemoved+s.groups.removed
		for _, w := range s.perWorker {
			r.Untimed += w.untimed
		}
		r.Rewound = r.Rewound || s.rewound
		if s.meta.Waiting > 0 {
			r.Waits = append(r.Waits, s.wait())
		}
	}
	if lowest != forever {
		r.Watermark = timeOf(lowest)
	}
	r.EventTimes = a.eventTimes.summary()
	r.Watermarks = a.watermarks()
	a.endRebuild()
	r.Metadata, err = json.Marshal(a.meta)
	return r, err
}

// timeOf gives zero for never, and otherwise keeps to the years that RFC 3339 can spell.
func timeOf(micros int64) time.Time {
	if micros <= (time.Time{}).UnixMicro() {
		return time.Time{}
	}
	last := time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
	return time.UnixMicro(min(micros, last.UnixMicro())).UTC()
}

// Commit stores the new entries, and then frees the disk of old ones.
func (a *Attempt) Commit(ctx context.Context, stamp []byte) error {
	if a.Store == nil {
		return nil
	}
	for _, s := range a.purges {
		if err := a.Store.Purge(ctx, s.space, s.keep()); err != nil {
			return err
		}
	}
	if err := a.changes.Commit(ctx, stamp); err != nil {
		return err
	}
	for _, s := range a.sweeps {
		if err := a.Store.Sweep(ctx, s.from, s.to, s.keep()); err != nil {
			return err
		}
	}
	return nil
}

// Close discards whatever has not been committed.
func (a *Attempt) Close() {
	for _, s := range a.order {
		s.spec.Operator.close()
	}
	if a.changes != nil {
		a.changes.Discard()
	}
}

// A cancelCheck notices a cancelled context in a loop that does little each time.
type cancelCheck struct {
	ctx   context.Context
	count uint
}

func (t *cancelCheck) tick(err error) error {
	if t.count++; t.count%1024 != 0 {
		return err
	}
	return cmp.Or(err, t.ctx.Err())
}
