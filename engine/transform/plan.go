package transform

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform/internal/keyed"
)

// A chain is steps without state, among the job's or a sink's own. It ends in at
// most one way, and with none its rows are dropped.
type chain struct {
	sink int
	ops  []op

	gate *gate
	// next has the branches of a fork, or the chain in which streams merge.
	next []*chain
	// outlets has the start of each route, after the last of the job's steps.
	outlets []*chain
	// writes says that the rows go to the sink.
	writes bool

	// feedsState says that the rows reach a step with state.
	feedsState bool
}

// A plan implements flow.Plan.
type plan struct {
	// heads and keepsState have an entry for each input.
	heads      []*chain
	keepsState []bool
	// schemas and feeds have an entry for each sink.
	schemas []*arrow.Schema
	feeds   [][]bool
	// outputs and owners have one too.
	outputs []flow.Output
	owners  []keyed.Owner
	// specs lists the steps with state, in order.
	specs     []*keyed.Spec
	joins     []*keyed.Join
	joinNames []flow.JoinName
	lookups   *lookups
	// workers keep their buffers from batch to batch.
	workers []*worker
}

func (p *plan) Schema(sink int) *arrow.Schema       { return p.schemas[sink] }
func (p *plan) Feeds(input, sink int) bool          { return p.feeds[sink][input] }
func (p *plan) Stateful(input int) bool             { return p.keepsState[input] }
func (p *plan) JoinNames() []flow.JoinName          { return p.joinNames }
func (p *plan) Fits(metadata json.RawMessage) error { return keyed.Fits(metadata, p.specs) }

func (p *plan) Lacks(metadata json.RawMessage) error { return keyed.Lacks(metadata, p.specs) }

func (p *plan) Output(sink int) flow.Output { return p.outputs[sink] }

func (p *plan) Wake(metadata json.RawMessage) time.Time { return keyed.Wake(metadata, p.specs) }

func (p *plan) Lookups() flow.Lookups { return p.lookups }

func (p *plan) Joins() bool { return len(p.joins) > 0 }

func (p *plan) HoldsRows() bool {
	return slices.ContainsFunc(p.joins, func(j *keyed.Join) bool { return j.Outer || j.Latest }) ||
		slices.ContainsFunc(p.specs, func(s *keyed.Spec) bool { return s.Holds })
}

func (p *plan) DeadLettersLate() bool {
	return slices.ContainsFunc(p.specs, func(s *keyed.Spec) bool { return s.DeadLetterLate })
}

func (p *plan) Passage(input, sink int) flow.Passage {
	return passageFrom(p.heads[input], sink, map[*chain]flow.Passage{})
}

// passageFrom looks at the job's steps and the sink's own, from a chain on. seen has the answers so far.
func passageFrom(c *chain, sink int, seen map[*chain]flow.Passage) flow.Passage {
	most, known := seen[c]
	switch {
	case known || c.sink != flow.Shared && c.sink != sink:
		return most
	case c.gate != nil && c.gate.isDedup():
		most = max(flow.Deduplicated, passageFrom(c.gate.next, sink, seen))
	case c.gate != nil:
		most = flow.Combined
	}
	for _, next := range slices.Concat(c.next, c.outlets) {
		most = max(most, passageFrom(next, sink, seen))
	}
	seen[c] = most
	return most
}

func (p *plan) Begin(b flow.Batch) (_ flow.Attempt, err error) {
	a := attempt{plan: p}
	if len(p.specs) > 0 {
		if a.operators, err = keyed.Begin(b, p.specs); err != nil {
			return nil, err
		}
	}
	for i, out := range b.Workers {
		if i == len(p.workers) {
			p.workers = append(p.workers, &worker{number: i, pushes: map[*chain]push{}})
		}
		p.workers[i].Worker, p.workers[i].now, p.workers[i].operators = out, b.Time, a.operators
		p.workers[i].stores, p.workers[i].skipsDedups = b.Store != nil, b.SkipDedups
	}
	return a, nil
}

// An attempt has no operators if the plan has no state.
type attempt struct {
	*plan
	operators *keyed.Attempt
}

func (a attempt) Push(worker, input int, rows flow.Rows) error {
	return a.workers[worker].push(a.heads[input], rows)
}

func (a attempt) Finish(ctx context.Context) (flow.Result, error) {
	if a.operators == nil {
		return flow.Result{}, nil
	}
	return a.operators.Finish(ctx)
}

func (a attempt) Commit(ctx context.Context, stamp []byte) error {
	if a.operators == nil {
		return nil
	}
	return a.operators.Commit(ctx, stamp)
}

func (a attempt) Close() {
	if a.operators != nil {
		a.operators.Close()
	}
	for _, w := range a.workers {
		w.Worker, w.operators = nil, nil
	}
}

// A worker runs the chains on one goroutine at a time.
type worker struct {
	flow.Worker
	number    int
	now       time.Time
	operators *keyed.Attempt
	// stores says that the attempt's state outlasts it.
	stores bool
	// skipsDedups is flow.Batch.SkipDedups.
	skipsDedups bool
	pushes      map[*chain]push
	// marks go with the rows in hand, if those may be changes.
	marks []mark
}

// push runs a chain, unless nothing needs its rows. The state takes every batch,
// so a route runs as far as its last step with state whether or not its sink does.
func (w *worker) push(c *chain, rows flow.Rows) error {
	if needed := c.sink == flow.Shared || c.feedsState && w.stores || w.Wants(c.sink); !needed {
		return nil
	}
	if w.pushes[c] == nil {
		next := w.end(c)
		for i, o := range slices.Backward(c.ops) {
			next = inPieces(o.start(place{w, c.sink, c.ops[i+1:]}, next))
		}
		w.pushes[c] = next
	}
	return w.pushes[c](rows)
}

func (w *worker) end(c *chain) push {
	switch {
	case c.gate != nil:
		enter, isDedup := inPieces(c.gate.start(place{worker: w, sink: c.sink})), c.gate.isDedup()
		return func(rows flow.Rows) error {
			if isDedup && w.skipsDedups {
				return w.push(c.gate.next, rows)
			}
			return enter(rows)
		}
	case c.writes:
		return func(rows flow.Rows) error { return w.Write(c.sink, rows) }
	}
	targets := slices.Concat(c.next, c.outlets)
	return func(rows flow.Rows) (err error) {
		if len(c.outlets) > 0 {
			w.Passed(rows)
		}
		for i := 0; i < len(targets) && err == nil; i++ {
			err = w.push(targets[i], rows)
		}
		return err
	}
}

// trace goes through the chains that an input's rows reach, and notes which feed
// state. It marks the steps whose stored rows may still become dead letters, and
// reports whether that goes for the chain's rows. seen has the answers so far.
func (p *plan) trace(c *chain, in flow.Input, seen map[*chain]bool) bool {
	if keeps, known := seen[c]; known {
		return keeps
	}
	for _, o := range c.ops {
		// A watermark that some step follows is state, whatever becomes of these rows.
		if k, isTimekeeper := o.(timekeeper); isTimekeeper && slices.Contains(p.specs, k.spec) {
			c.feedsState = true
			for _, i := range k.inputs {
				p.keepsState[i] = true
			}
		}
	}
	keeps := in.KeepRaw
	for _, next := range slices.Concat(c.next, c.outlets) {
		keeps = p.trace(next, in, seen) || keeps
		c.feedsState = c.feedsState || next.feedsState
	}
	if g := c.gate; g != nil {
		if g.next != nil && p.trace(g.next, in, seen) {
			g.spec.Inputs[g.input].KeepRaw = true
		}
		keeps = keeps || g.spec.DeadLetterLate || g.spec.DropLate && in.KeepLate || g.spec.Inputs[g.input].KeepRaw
		c.feedsState = true
	}
	seen[c] = keeps
	return keeps
}
