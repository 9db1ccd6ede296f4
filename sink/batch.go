package sink

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/source"
)

// NoBatch is the [Batch.After] of a batch that expects no receipt.
const NoBatch = -1

// A Batch is a step from the receipt that a sink must hold to its next one.
type Batch struct {
	// Stamp goes into the next receipt unchanged.
	Stamp
	// After is the id of the batch that the sink must hold last, or [NoBatch].
	// A balanced batch ignores it.
	After int64
	// Moves lists the partitions in the batch. Other positions stay as they are.
	Moves []Move

	// Schema is that of the rows. It may gain fields from one call of Begin to
	// the next, also for the same batch.
	Schema *arrow.Schema
	// Aggregated says that the rows are an aggregate's, which come in that Mode.
	// Only an [AggregateSink] gets such a batch.
	Aggregated bool
	Mode       OutputMode
	// Replace is zero unless the batch's rows take the place of others. A batch
	// in [Complete] mode that replaces nothing has no rows, and leaves the stored ones.
	Replace Replacement
	// Replay is nil unless the rows are made from dead letters.
	Replay *Replay
	// Writers is the most writers that the batch will have.
	Writers int
	// Memory is how many bytes each writer may buffer.
	Memory int64
	// Tag, if set, is a word of letters and digits that all attempts at this
	// batch share, and no other batch. See [Stager].
	Tag string
}

// A Stamp says who committed a batch, and when in the life of the job.
type Stamp struct {
	// Job is the name that the receipt is kept under.
	Job string
	// QueryID is the id in the job's checkpoint.
	QueryID string
	// Definition is a hash of the job's sources and transforms.
	Definition string
	// Writer identifies one run of one process.
	Writer string
	// BatchID never goes back.
	BatchID int64
	// Time is when the batch was planned, in whole milliseconds.
	// A replay keeps it.
	Time time.Time
	// Run counts the runs that have begun, and RunEnded says whether the last
	// has ended. Only a job with actions or a limit on records keeps count.
	Run      int64
	RunEnded bool
	// RowsBeforeRun and RecordsBeforeRun are the job's totals when that run began.
	RowsBeforeRun, RecordsBeforeRun int64
	// Balanced says that other workers commit other partitions of the job at the
	// same time. Only the batch's moves are then compared, and at least one of
	// them changes a position. A sink applies [Batch.Next] to the receipt that it
	// holds at the commit, and keeps the staged rows if it has to try again.
	// The receipt gets a higher batch id than the stored one in any case.
	Balanced bool
}

// A Move takes one partition from one position to the next.
type Move struct {
	Key Key
	// New says that the sink must hold no position for the partition.
	// From is then where the job starts it.
	New      bool
	From, To Position
	// Rewind counts the offsets that the batch goes back from From before it reads
	// on, because the log has other records there than those that the sink took.
	Rewind int64
}

// An Outcome is what became of a batch's offsets in one sink.
type Outcome struct {
	// Rows counts the rows that the sink's writers took.
	Rows int64
	// RejectedRows counts the aggregated rows that the sink refused or a step failed
	// on, which no offset accounts for. The dead-letter sink counts their letters.
	RejectedRows int64
	Counts       Counts
	Gaps         []Gap
	// Skipped counts the offsets that the batch passes over unread, though not lost.
	Skipped int64
	// Refused lists the refused rows that the dead-letter sink may still lack.
	Refused []RefusedRows
	// Provisional describes the dead letters of records that may decode at another time.
	Provisional []ProvisionalRejects
	// State is nil unless the job keeps an aggregate's state.
	State *StateSummary
	// CatchUp is nil unless the batch went over records whose dead letters had been written before.
	CatchUp *Reread
	// Unsequenced says that a job with dead letters upserts these rows without a sequence.
	Unsequenced bool
	// Untraced is filled in by an [OrderedUpserter] itself.
	Untraced Untraced
	// Replayed is nil unless the batch is a [Replay].
	Replayed *Replayed
}

// Check returns an error wrapping [ErrFenced] unless stored, which is nil if
// the job has no receipt, is what the batch expects.
func (b Batch) Check(stored *Receipt) error {
	if stored == nil {
		stored = &Receipt{Stamp: Stamp{BatchID: NoBatch}}
	}
	if stored.BatchID != b.After && !b.Balanced {
		return fmt.Errorf("%w: batch %d of job %s expects the sink to hold %s, but it holds %s",
			ErrFenced, b.BatchID, b.Job, describeBatch(b.After), describeBatch(stored.BatchID))
	}
	for _, m := range b.positionMoves() {
		at, found := stored.Positions[m.Key]
		switch {
		case m.New && found:
			return fmt.Errorf("%w: batch %d of job %s starts %s, but the sink has it at %s",
				ErrFenced, b.BatchID, b.Job, m.Key, at)
		case !m.New && !found:
			return fmt.Errorf("%w: batch %d of job %s expects %s at %s, but the sink has no position for it",
				ErrFenced, b.BatchID, b.Job, m.Key, m.From)
		case !m.New && at != m.From:
			return fmt.Errorf("%w: batch %d of job %s expects %s at %s, but the sink has it at %s",
				ErrFenced, b.BatchID, b.Job, m.Key, m.From, at)
		}
	}
	return nil
}

// Next applies [Batch.Check] and returns the receipt to store with the rows.
// It leaves stored unchanged.
func (b Batch) Next(stored *Receipt, o Outcome) (*Receipt, error) {
	if err := b.Check(stored); err != nil {
		return nil, err
	}
	next := &Receipt{
		Stamp:     b.Stamp,
		Positions: map[Key]Position{},
		Origins:   map[Key]int64{},
		Rows:      o.Rows,
		BatchRows: o.Rows,
		Totals:    o.Counts,
		Skipped:   o.Skipped,
		Gaps:      o.Gaps,
		Refused:   o.Refused,
		State:     o.State,
	}
	next.RejectedRows = o.RejectedRows
	next.Provisional = b.nextProvisional(stored, o)
	if stored != nil {
		maps.Copy(next.Positions, stored.Positions)
		maps.Copy(next.Origins, stored.Origins)
		next.Rows += stored.Rows
		next.RejectedRows += stored.RejectedRows
		next.Removed, next.Undone, next.StaleBelow = stored.Removed, stored.Undone, stored.StaleBelow
		next.Edited = stored.Edited || stored.Rows > stored.Removed && stored.Definition != b.Definition
		if b.Replace.All {
			next.Removed = stored.Rows
		}
		next.Skipped, next.Rewound, next.Replaced = next.Skipped+stored.Skipped, stored.Rewound, stored.Replaced
		next.Totals = next.Totals.Add(stored.Totals)
		if b.Balanced {
			next.BatchID, next.QueryID = max(b.BatchID, stored.BatchID+1), cmp.Or(stored.QueryID, b.QueryID)
		}
	}
	next.Rereads, next.Replayed = b.nextRereads(stored, o, next.BatchID), o.Replayed
	for _, m := range b.positionMoves() {
		next.Positions[m.Key] = m.To
		switch {
		case m.New:
			next.Origins[m.Key] = min(m.From.Offset, m.To.Offset)
		case m.entersNewTopic():
			next.Replaced += m.From.Offset - next.Origins[m.Key]
			next.StaleBelow = max(next.StaleBelow, m.From.Offset)
			next.Origins[m.Key] = 0
		default:
			lowest := min(m.From.Offset-m.Rewind, m.To.Offset)
			next.Rewound += max(0, m.From.Offset-max(lowest, next.Origins[m.Key]))
			next.Origins[m.Key] = min(next.Origins[m.Key], lowest)
		}
	}
	for _, g := range o.Gaps {
		if g.Cause == source.Truncated {
			next.StaleBelow = max(next.StaleBelow, g.Until)
		}
	}
	if r := b.Replace.Removal; r != nil {
		r.applyTo(next)
	}
	return next, nil
}

// positionMoves leaves out those of a replay, which has no positions.
func (b Batch) positionMoves() []Move {
	if b.Replay != nil {
		return nil
	}
	return b.Moves
}

func (m Move) entersNewTopic() bool {
	return m.From.TopicID != m.To.TopicID && m.From.TopicID != "" || m.From.Deleted && !m.To.Deleted && m.To.TopicID == ""
}

func describeBatch(id int64) string {
	if id == NoBatch {
		return "no batch"
	}
	return fmt.Sprintf("batch %d", id)
}
