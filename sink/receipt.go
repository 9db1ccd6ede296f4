package sink

import (
	"cmp"
	"fmt"

	"github.com/weir/weir/source"
)

// A Receipt is what a sink stores with each batch: how far the job has come
// there. It holds no secret. Its JSON form carries a version, and every later
// release reads it.
type Receipt struct {
	// Stamp is that of the last batch.
	Stamp
	// Positions holds every partition that the job has ever read.
	Positions map[Key]Position
	// Origins holds the lowest position that each partition has had in its
	// present topic.
	Origins map[Key]int64
	// Rows counts the rows that the job has written to this sink,
	// and BatchRows those of the last batch.
	Rows, BatchRows int64
	// Removed counts those of Rows that a later batch's [Replacement] took away.
	Removed int64
	// Undone adds up [Removal.Undone].
	Undone Undone
	// RejectedRows adds up [Outcome.RejectedRows].
	RejectedRows int64
	// Totals accounts for every offset that the job has passed.
	Totals Counts
	// Skipped counts the offsets that a reset or an adoption passed over, Rewound
	// those that a reset or a truncated log took the job back across, and Replaced
	// those that it had passed in topics since recreated. The distance from Origins
	// to Positions, plus the last two, equals Totals plus Skipped.
	Skipped, Rewound, Replaced int64
	// StaleBelow is zero until a log is truncated or recreated behind the job. From
	// that offset on, in any partition, no row is of a record that went that way.
	StaleBelow int64
	// Edited says that some of the rows were made under another [Stamp.Definition].
	Edited bool
	// Gaps lists the losses that the last batch moved across.
	Gaps []Gap
	// Refused is [Outcome.Refused] of the last batch.
	Refused []RefusedRows
	// Provisional has [Outcome.Provisional] of each partition's last move.
	Provisional []ProvisionalRejects
	// State is [Outcome.State] of the last batch.
	State *StateSummary
	// Rereads say which dead letters the sink may have gone over again.
	Rereads Rereads
	// Replayed is nil unless the receipt is a [ReplayJob]'s.
	Replayed *Replayed
}

// RefusedRows names rows that a sink refused, whose dead letters wait in the
// job's checkpoint. A sink only stores it.
type RefusedRows struct {
	// ID names the list, which has that many Parts and Rows.
	ID    string `json:"id"`
	Parts int64  `json:"parts"`
	Rows  int64  `json:"rows"`
	// Due is the batch with which the dead-letter sink takes them.
	Due int64 `json:"due"`
}

// A Key names a partition within a job.
type Key struct {
	// Source is the id of the job's input.
	Source    string
	Partition source.Partition
}

func (k Key) String() string { return fmt.Sprintf("%s (source %s)", k.Partition, k.Source) }

// Compare orders keys by source, topic and partition.
func (k Key) Compare(l Key) int {
	return cmp.Or(cmp.Compare(k.Source, l.Source), k.Partition.Compare(l.Partition))
}

// A Position is how far a job has read one partition.
type Position struct {
	// TopicID is empty if the source cannot tell a recreated topic.
	TopicID string
	// Offset is the next one to read.
	Offset int64
	// LeaderEpoch is that of the offset before, which shows whether the log still
	// holds what the job has read. It is unknown if the source cannot tell.
	LeaderEpoch source.LeaderEpoch
	// Epoch rises each time that the job is reset, so that a writer from before
	// the reset is fenced even at the same offset.
	Epoch int64
	// Deleted says that the job has accepted the loss of the topic. The
	// position stays, so a topic that was only hidden is not read twice.
	Deleted bool
}

func (p Position) String() string {
	s := fmt.Sprintf("offset %d", p.Offset)
	if p.LeaderEpoch.Number != 0 {
		s += fmt.Sprintf(" after leader epoch %d", p.LeaderEpoch.Number)
	}
	if p.Epoch != 0 {
		s += fmt.Sprintf(" in epoch %d", p.Epoch)
	}
	if p.TopicID != "" {
		s += " of topic id " + p.TopicID
	}
	return s
}

// Counts sorts offsets by what became of them. Each offset counts once.
type Counts struct {
	// Written offsets made at least one row, or were folded into an aggregate.
	Written int64 `json:"written"`
	// Filtered offsets were dropped on purpose, such as skipped tombstones.
	Filtered int64 `json:"filtered"`
	// Late offsets held rows that came too late for a join or an aggregate, and so made no row.
	Late int64 `json:"late"`
	// Rejected offsets held bad records.
	Rejected int64 `json:"rejected"`
	// Lost offsets were gone from the log before the job read them.
	Lost int64 `json:"lost"`
	// Empty offsets held no record: markers, aborted transactions, compaction.
	Empty int64 `json:"empty"`
}

// Add returns the sum of two counts.
func (c Counts) Add(d Counts) Counts {
	return Counts{
		Written:  c.Written + d.Written,
		Filtered: c.Filtered + d.Filtered,
		Late:     c.Late + d.Late,
		Rejected: c.Rejected + d.Rejected,
		Lost:     c.Lost + d.Lost,
		Empty:    c.Empty + d.Empty,
	}
}

// Records counts the offsets that held a record which the job read.
func (c Counts) Records() int64 { return c.Written + c.Filtered + c.Late + c.Rejected }

// A Gap is a loss in one of the job's inputs.
type Gap struct {
	Source string
	source.Gap
}
