package commit

import (
	"fmt"

	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/sink"
)

// withOutputMode tells a sink of aggregated rows how they come.
func (d *Delivery) withOutputMode(b sink.Batch, t *history.Target) sink.Batch {
	b.Mode = d.c.Pipeline.AggregatedMode(t.Index())
	b.Aggregated = b.Mode != ""
	b.Replace.All = b.Mode == sink.Complete && d.mayChangeGroups()
	return b
}

// mayChangeGroups reports whether the batch reads, or may release rows that wait in
// a join. No other replaces a complete table: a reset, an adoption or the end of a
// run may have no groups to put in its place.
func (d *Delivery) mayChangeGroups() bool {
	return len(d.Ranges) > 0 || d.withState && d.c.State.Stamp().Waiting > 0
}

// checkTotals refuses to aggregate a batch without the state that the job had at
// its start. The sink would get the totals of those records alone.
func (d *Delivery) checkTotals() error {
	if d.withState || len(d.Ranges) == 0 || !d.c.State.Kept() {
		return nil
	}
	for _, t := range d.targets {
		if d.c.Pipeline.Output(t.Index()).Aggregated {
			return fmt.Errorf("%s lacks batches that the job's aggregates have gone past, so reading them again would give it partial totals; "+
				"restore the sink, or start it at the job's position with weir adopt", t)
		}
	}
	return nil
}

// warnOfRejectedRows follows a commit. Bad records are counted among a sink's
// offsets, but nothing there shows that it lacks some groups.
func (d *Delivery) warnOfRejectedRows() {
	for _, t := range d.targets {
		if n := d.sent[t].RejectedRows; n > 0 && !t.ForLetters() {
			d.c.Logger.Warn("aggregated rows were left out, so the sink lacks the current totals of their groups",
				"sink", t.String(), "batch", d.To.BatchID, "rows", n)
		}
	}
}
