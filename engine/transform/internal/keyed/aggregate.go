package keyed

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/spark/aggregate"
	"github.com/weir/weir/sink"
)

// Aggregate is the [Operator] of a GROUP BY. Each worker's [folder] makes partial
// results of its rows, and each shard's [merger] adds them to the stored ones.
//
// A group's key is the end of its window, unless that is a session, and then the
// keys' values. Its hash holds a part of that end, for [Windows.cluster].
// After their spaces, the entries are
//
//	for a group    the group                           its partial results
//	for a session  the group and the start             the end, and its partial results
//	for a member   the group, a call and a value that DISTINCT has seen
//	for a timer    an end and the group
//
// They are deleted one by one as their timers fire, so that expiry costs what expires.
//
// Invariants:
//  1. No stored group ends at or before Closed, and no row gets into such a window.
//  2. Nor does a row get into a window that ends within Forgotten, which only grows.
//     So a window that was closed with rows never opens again, whatever the watermark does.
type Aggregate struct {
	Windows Windows
	Keys    []int
	// Calls are in the order of their stored forms. Results gives each one's place
	// in the Schema, which has any window, then the keys, and then the calls.
	Calls   []aggregate.Column
	Results []int
	Schema  *arrow.Schema
	Mode    sink.OutputMode
	// Sinks lists those that take the groups, in complete mode.
	Sinks []int

	aggregateState
}

// An aggregateState is what an aggregate has between open and close.
type aggregateState struct {
	*execution
	kept    *aggregateMetadata
	folders []*folder
	// partials has the folders' groups and the timers that fire. timers has the new ones.
	partials, timers shuffle
	// closing is the time up to which the batch closes windows.
	closing int64
}

// aggregateVersion covers an aggregate's entries and its metadata.
const aggregateVersion = 1

type aggregateMetadata struct {
	Version int             `json:"version"`
	Mode    sink.OutputMode `json:"mode"`
	// KeyBits has the width of each key that is a number. It may grow.
	KeyBits []int `json:"keyBits,omitempty"`
	// Closed is the time up to which windows are closed. It falls only with the watermark.
	Closed    int64     `json:"closed"`
	Forgotten stretches `json:"forgotten,omitempty"`
	// LastEnd is that of the last window to have had a timer.
	LastEnd int64 `json:"lastEnd"`
	Groups  int64 `json:"groups"`
	// Batches counts those that the state has taken. It orders their rows.
	Batches int64 `json:"batches"`
}

// A groupCounts is what one batch has done to an aggregate's groups.
type groupCounts struct{ held, updated, removed int64 }

func (*Aggregate) buffers() int                  { return 3 }
func (*Aggregate) delay(_, lateness int64) int64 { return lateness }

// followsAggregate reports whether the rows' times are an earlier aggregate's windows.
func (g *Aggregate) followsAggregate() bool {
	return slices.ContainsFunc(g.spec.Follows, func(c Clock) bool { return g.executions[c.Step].meta.Aggregate != nil })
}

func (g *Aggregate) keyFields() []arrow.Field {
	fields := g.Schema.Fields()
	if g.Windows.shown() {
		fields = fields[1:]
	}
	return fields[:len(g.Keys)]
}

func (g *Aggregate) keyBits() []int {
	bits := make([]int, len(g.Keys))
	for i, f := range g.keyFields() {
		if id := f.Type.ID(); arrow.IsInteger(id) || arrow.IsFloating(id) {
			bits[i] = f.Type.(arrow.FixedWidthDataType).BitWidth()
		}
	}
	return bits
}

func (g *Aggregate) reads(_ *Spec, m *stepMetadata) error {
	kept := m.Aggregate
	switch {
	case kept == nil:
		return errors.New("the description of the groups is missing")
	case kept.Version > aggregateVersion:
		return fmt.Errorf("the groups have format version %d, and this release reads up to %d; %w", kept.Version, aggregateVersion, flow.ErrNewer)
	case !g.goesOnFrom(kept):
		return fmt.Errorf("the groups were kept for outputMode: %s, and %s would leave some out", kept.Mode, g.Mode)
	}
	for i, bits := range g.keyBits() {
		if i < len(kept.KeyBits) && bits < kept.KeyBits[i] {
			return fmt.Errorf("the key %s had %d bits and now has %d", g.keyFields()[i].Name, kept.KeyBits[i], bits)
		}
	}
	return nil
}

// goesOnFrom reports whether the step's mode writes all that it should of groups
// that were kept for another. Append mode has not written its open groups yet, and
// only complete mode has the closed windows, but no timers.
func (g *Aggregate) goesOnFrom(kept *aggregateMetadata) bool {
	switch {
	case g.Mode == kept.Mode:
		return true
	case g.Mode == sink.Complete || kept.Mode == sink.Complete:
		return g.Windows.Kind == NoWindow && len(kept.Forgotten) == 0
	}
	return kept.Mode == sink.Update || kept.Groups == 0
}

func (g *Aggregate) open(e *execution) {
	if e.meta.Aggregate == nil {
		e.meta.Aggregate = &aggregateMetadata{Closed: never, LastEnd: never}
	}
	g.aggregateState = aggregateState{
		execution: e, kept: e.meta.Aggregate,
		partials: e.newShuffle(len(e.Workers), e.buffer), timers: e.newShuffle(1, e.buffer/2),
	}
	g.kept.Version, g.kept.Mode, g.kept.KeyBits = aggregateVersion, g.Mode, g.keyBits()
	for worker := range e.Workers {
		g.folders = append(g.folders, newFolder(g, worker))
	}
}

func (g *Aggregate) add(p *piece) error { return g.folders[p.worker].add(p) }

func (g *Aggregate) close() {
	g.partials.close()
	g.timers.close()
	g.aggregateState = aggregateState{}
}

// watermark gives the time up to which windows may close after the batch.
func (g *Aggregate) watermark() int64 {
	switch {
	case g.spec.Timeless:
		return g.kept.Closed
	case g.rewound:
		return g.meta.Time
	}
	return max(g.meta.Time, g.kept.Closed)
}

func (g *Aggregate) finish(ctx context.Context) (err error) {
	closed := g.watermark()
	g.closing = closed
	if g.Store == nil || g.Final && g.Mode == sink.Append {
		g.closing = forever
	}
	timers, err := g.newView(timerSpace, 0)
	if err != nil {
		return err
	}
	defer timers.close(&err)
	if err := g.fire(ctx, timers); err != nil {
		return err
	}
	mergers, err := g.merge(ctx)
	if err != nil {
		return err
	}
	var gone closings
	for _, m := range mergers {
		g.kept.Groups += m.counts.held
		gone.merge(&m.gone)
		g.groups.updated += m.counts.updated
		g.groups.removed += m.counts.removed
	}
	g.groups.held = g.kept.Groups
	g.kept.Batches++
	g.kept.Closed = closed
	forget(g.Attempt, g.spec, gone.stretches())
	g.now = bounds{Horizon: g.closing, Released: g.closing + 1}
	return g.storeTimers(ctx, timers)
}

// forget notes the windows that a step has closed. It also tells the aggregates whose
// windows give the step its times, so that none of theirs comes late for it after a rewind.
func forget(a *Attempt, step *Spec, closed stretches) {
	if kept := a.executions[step].meta.Aggregate; kept != nil {
		kept.Forgotten = kept.Forgotten.with(closed)
	}
	for _, clock := range step.Follows {
		forget(a, clock.Step, closed)
	}
}

// fire deletes the timers that are due, and sorts their groups among the partial
// results. A session's timer may have been outrun, which does no harm.
func (g *Aggregate) fire(ctx context.Context, timers *stateView) (err error) {
	if g.closing <= g.kept.Closed {
		return nil
	}
	t := cancelCheck{ctx: ctx}
	for timers.from(g.kept.Closed + 1); err == nil && timers.key != nil && timers.time() <= g.closing; timers.next() {
		err = t.tick(cmp.Or(g.partials[0].Add(timers.key[timeBytes:], nil), timers.delete(timers.key)))
	}
	return err
}

// merge brings the folders' groups into the state, and passes on those that the mode writes.
func (g *Aggregate) merge(ctx context.Context) ([]*merger, error) {
	// Without keys there is a group even before the first row.
	if len(g.Keys) == 0 && g.Windows.Kind == NoWindow && g.kept.Groups == 0 && !g.kept.Forgotten.has(forever) {
		g.folders[0].addEmpty()
	}
	err := g.each(ctx, func(_ context.Context, worker int) error {
		return cmp.Or(g.folders[worker].drain(), g.partials[worker].Seal())
	})
	if err != nil {
		return nil, err
	}
	var drained int64
	for _, f := range g.folders {
		drained += f.drained
	}
	g.folders = nil
	every := g.Mode == sink.Append && g.closing == forever || g.Mode == sink.Complete && slices.ContainsFunc(g.Sinks, g.Workers[0].Wants)
	mergers := make([]*merger, len(g.Workers))
	err = g.each(ctx, func(ctx context.Context, shard int) error {
		mergers[shard] = &merger{step: g, shard: shard, every: every, scans: every || drained*scanShare > g.kept.Groups}
		return mergers[shard].run(ctx)
	})
	g.partials.close()
	return mergers, err
}

func (g *Aggregate) storeTimers(ctx context.Context, timers *stateView) (err error) {
	var last []byte
	all, t := g.timers.merge(0, g.buffer/2), cancelCheck{ctx: ctx}
	for ; all.Key != nil && err == nil; all.Next() {
		if !bytes.Equal(all.Key, last) {
			last, err = append(last[:0], all.Key...), t.tick(timers.set(all.Key, nil))
			end, w := readTime(all.Key), g.perWorker[0]
			w.firstTimer, g.kept.LastEnd = min(w.firstTimer, end), max(g.kept.LastEnd, end)
		}
	}
	return cmp.Or(err, all.Err)
}
