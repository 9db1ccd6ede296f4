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

// A chain is steps without state. A shared one ends at a gate or at its
// outlets, each of which is a chain that ends at its sink.
type chain struct {
	sink    int
	ops     []op
	gate    *gate
	outlets []*chain
}

// A plan implements flow.Plan.
type plan struct {
	// heads and keepsState have an entry for each input.
	heads      []*chain
	keepsState []bool
	// schemas and feeds have an entry for each sink.
	schemas []*arrow.Schema
	feeds   [][]bool
	// outputs has one too.
	outputs []flow.Output
	// specs lists the steps with state, in order.
	specs     []*keyed.Spec
	joins     []*keyed.Join
	joinNames []flow.JoinName
	// workers keep their buffers from batch to batch.
	workers []*worker
}

func (p *plan) Schema(sink int) *arrow.Schema       { return p.schemas[sink] }
func (p *plan) Feeds(input, sink int) bool          { return p.feeds[sink][input] }
func (p *plan) Stateful(input int) bool             { return p.keepsState[input] }
func (p *plan) JoinNames() []flow.JoinName          { return p.joinNames }
func (p *plan) Fits(metadata json.RawMessage) error { return keyed.Fits(metadata, p.specs) }

func (p *plan) Output(sink int) flow.Output { return p.outputs[sink] }

func (p *plan) Joins() bool { return len(p.joins) > 0 }

func (p *plan) HoldsRows() bool {
	return slices.ContainsFunc(p.joins, func(j *keyed.Join) bool { return j.Outer || j.Latest })
}

func (p *plan) DeadLettersLate() bool {
	return slices.ContainsFunc(p.specs, func(s *keyed.Spec) bool { return s.DeadLetterLate })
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
	pushes    map[*chain]push
	// marks go with the rows in hand, if those may be changes.
	marks []mark
}

func (w *worker) push(c *chain, rows flow.Rows) error {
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
		return inPieces(c.gate.start(place{worker: w, sink: flow.Shared}))
	case c.sink != flow.Shared:
		return func(rows flow.Rows) error { return w.Write(c.sink, rows) }
	}
	return func(rows flow.Rows) (err error) {
		w.Passed(rows)
		for i := 0; i < len(c.outlets) && err == nil; i++ {
			if w.Wants(c.outlets[i].sink) {
				err = w.push(c.outlets[i], rows)
			}
		}
		return err
	}
}

// keepRaw marks the inputs of the steps with state whose rows may still become
// dead letters after them. It reports whether that goes for the chain's rows.
func keepRaw(c *chain, policy bool) bool {
	g := c.gate
	if g == nil {
		return policy
	}
	if g.next != nil && keepRaw(g.next, policy) {
		g.spec.Inputs[g.input].KeepRaw = true
	}
	return policy || g.spec.DeadLetterLate || g.spec.Inputs[g.input].KeepRaw
}
