package engine

import (
	"fmt"
	"slices"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/execute"
	"github.com/weir/weir/engine/internal/tables"
	"github.com/weir/weir/sink"
)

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

// checkLookups refuses a table whose answers could differ from sink to sink.
func (q Query) checkLookups(p *execute.Pipeline) error {
	for _, t := range p.Tables() {
		if q.balanced() && q.reachesSeveralSinks(t) {
			return fmt.Errorf("a job with balanced sources has no checkpoint to keep table %s in, so after a crash its sinks could get "+
				"different answers; move the query to the transforms of one sink, or run the job as one process", t.Name)
		}
	}
	return nil
}
