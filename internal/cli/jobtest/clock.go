package jobtest

import (
	"context"
	"time"

	"github.com/weir/weir/engine/flow"
)

// fixedClock is transforms whose current_timestamp() is the same in every run.
type fixedClock struct {
	flow.Transforms
	now time.Time
}

func (c fixedClock) WithSinks(sinks []flow.Sink) flow.Transforms {
	return fixedClock{c.Transforms.WithSinks(sinks), c.now}
}

func (c fixedClock) Compile(inputs []flow.Input, sinks int, past flow.History) (flow.Plan, error) {
	plan, err := c.Transforms.Compile(inputs, sinks, past)
	if err != nil {
		return nil, err
	}
	return fixedClockPlan{plan, c.now}, nil
}

type fixedClockPlan struct {
	flow.Plan
	now time.Time
}

func (p fixedClockPlan) Lookups() flow.Lookups { return fixedClockLookups{p.Plan.Lookups(), p.now} }

func (p fixedClockPlan) Begin(b flow.Batch) (flow.Attempt, error) {
	b.Time = p.now
	return p.Plan.Begin(b)
}

type fixedClockLookups struct {
	flow.Lookups
	now time.Time
}

func (l fixedClockLookups) Load(ctx context.Context, table string, c flow.Content, _ time.Time, memory int64) (bool, error) {
	return l.Lookups.Load(ctx, table, c, l.now, memory)
}
