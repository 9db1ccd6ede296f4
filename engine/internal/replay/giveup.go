package replay

import (
	"context"
	"maps"
	"slices"

	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
)

// giveUp has each sink settle, without rows, the letters that the replay has left open.
// A sink that has yet to start can commit nothing, so its letters stay open.
func (r *replay) giveUp(ctx context.Context) error {
	for _, t := range r.targets {
		aggregated := r.openAggregated() > 0
		if !plan.Started(t.job) || !aggregated && !t.has(left, unassigned) {
			continue
		}
		t.change(left, done)
		t.change(unassigned, done)
		if aggregated {
			last := slices.Max(slices.Collect(maps.Keys(r.letters.aggregated)))
			t.settled.add(settled{sink.Key{}: {{last: place{batch: last}}}})
		}
		n := r.newRound(t)
		n.recounts = true
		if err := n.deliver(ctx); err != nil {
			return inSink(t, err)
		}
	}
	return nil
}

// openAggregated counts the letters of aggregated rows that have not been given up.
// They have no partition, so any sink's list has their batches under the zero key.
func (r *replay) openAggregated() (open int64) {
	for batch, n := range r.letters.aggregated {
		if !slices.ContainsFunc(r.targets, func(t *target) bool { return t.settled.has(sink.Key{}, place{batch: batch}) }) {
			open += n
		}
	}
	return open
}
