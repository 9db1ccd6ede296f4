package admin

import (
	"slices"

	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// A Change is what a reset or an adoption does, or would do.
type Change struct {
	// Moves lists the positions that change, sorted within each sink.
	Moves []ChangedPosition
	// Epoch is the job's epoch afterwards.
	Epoch int64
	// ClearsState says that steps with state start empty afterwards, and Waiting
	// how many left rows that wait in a join are given up with that.
	ClearsState bool
	Waiting     int64
	// State is otherwise, for a reset of a job with state, either keep or rebuild.
	// KeepsUnedited says that only steps which are new or edited are rebuilt.
	State         StateChoice
	KeepsUnedited bool
	// Reread counts the offsets that are read again for the state or for a lagging
	// sink's totals, and RereadLost those of them that are gone.
	Reread, RereadLost int64
	// Removed has an entry for each sink with a receipt, if a reset replaces rows.
	Removed []RemovedRows
	// Unfinished is set if an adoption finds that Spark stopped in a batch.
	Unfinished *UnfinishedBatch
	// Orphans names the data files that an adoption finds outside Spark's and Delta's
	// logs. It deletes none.
	Orphans []string
}

// RemovedRows are those that a reset takes out of one sink.
type RemovedRows struct {
	Sink       string
	DeadLetter bool
	Rows       int64
	// Kept, unless empty, says why the sink keeps its rows, and will have none twice all the same.
	Kept string
}

// An UnfinishedBatch is one that Spark planned and did not log as committed.
type UnfinishedBatch struct {
	BatchID int64
	// Written says that its rows are in the sink, so the job goes on after it.
	// Otherwise the job's next run writes it.
	Written bool
}

// A ChangedPosition is one partition's part in a [Change].
type ChangedPosition struct {
	// Sink is empty if the move applies to every sink.
	Sink string
	sink.Key
	From, To int64
	// Repeated offsets will be written a second time, Skipped ones never, and
	// Lost ones are gone from the log. CaughtUp ones are written now.
	Repeated, Skipped, Lost, CaughtUp int64
	// Present offsets are in the sink already, as when Spark has written them.
	Present int64
}

// describeJump says which offsets a jump repeats or passes over.
func describeJump(survey plan.Survey, sinkName string, from, to *plan.Positions) []ChangedPosition {
	var moves []ChangedPosition
	for _, m := range plan.Jump(from, to).Moves {
		c := ChangedPosition{Sink: sinkName, Key: m.Key, From: m.From.Offset, To: m.To.Offset}
		if m.New {
			c.From = to.Origins[m.Key]
		}
		first, recreated := c.From, plan.OtherTopic(m.From.TopicID, m.To.TopicID)
		if recreated {
			first = 0
		} else if !m.New {
			first = survey.Surviving(m.Key, m.From)
		}
		span, _ := survey.Span(m.Key)
		truncated := slices.ContainsFunc(to.Gaps, func(g sink.Gap) bool {
			return g.Source == m.Key.Source && g.Partition == m.Key.Partition && g.Cause == source.Truncated
		})
		switch {
		case c.To > first:
			c.Lost = max(0, min(span.Earliest, c.To)-first)
			c.Skipped = c.To - first - c.Lost
		case !truncated && !recreated:
			// Offsets before the job's origin were never written.
			c.Repeated = max(0, first-max(c.To, from.Origins[m.Key]))
		}
		if m.New || recreated || truncated || c.Skipped > 0 || c.From != c.To || m.From.Deleted != m.To.Deleted {
			moves = append(moves, c)
		}
	}
	return moves
}
