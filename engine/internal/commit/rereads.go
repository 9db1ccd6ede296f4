package commit

import (
	"slices"

	"github.com/weir/weir/engine/internal/deadletter"
	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
)

// newRejects is nil unless a delivery takes sinks over records that may have dead
// letters already, and may make rows of them.
func newRejects(d *Delivery) *deadletter.Rejects {
	h := d.c.History
	letters := h.DeadLetter()
	if !letters.Keeps() || letters.Held().Rows == 0 || len(d.targets) == 0 || slices.Contains(d.targets, letters) {
		return nil
	}
	// A worker that finishes another's batch finds the same records bad.
	unedited := func(p *plan.Positions) bool { return plan.Started(p) && p.Definition == h.Definition() }
	if h.Balanced() && !d.forReset && unedited(d.From) && unedited(letters.Held()) {
		return nil
	}
	var spans []sink.Interval
	for _, r := range d.Ranges {
		if until := min(r.Until, letters.Held().Positions[r.Key()].Offset); r.From < until {
			spans = append(spans, sink.Interval{Key: r.Key(), From: r.From, Until: until})
		}
	}
	if spans == nil {
		return nil
	}
	return deadletter.NewRejects(spans)
}

// noteForReplay adds to a sink's outcome what a later replay of dead letters must know. rejects may be nil.
func noteForReplay(o *sink.Outcome, h *history.History, t *history.Target, rejects *deadletter.Rejects) {
	if rejects != nil {
		o.CatchUp = rejects.Describe(h.DeadLetter().Held().BatchID + 1)
	}
	if u, ok := t.Sink.(sink.OrderedUpserter); ok && h.DeadLetter() != nil {
		o.Unsequenced = len(u.UpsertKey()) > 0 && !u.Sequenced()
	}
}
