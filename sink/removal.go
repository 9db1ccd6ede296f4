package sink

import (
	"fmt"

	"github.com/weir/weir/source"
)

// A Removal names the rows that a reset takes away because the job will write
// them again. Only an audit.Remover gets one with any rows. It is never changed
// once shared.
type Removal struct {
	// Whole takes all of the job's rows, and has no Spans. Where the target cannot
	// tell them from others, the engine has found that it holds no others.
	// An upsert also forgets its deleted keys.
	Whole bool
	// Spans has at most one entry for each partition that the fields tell apart.
	Spans []Span
	// These name the fields of the batch's schema that say where a row came from.
	// One that is empty is not compared. A row with a null in any other stays.
	OffsetField, PartitionField, TopicField string
	// JobField, unless empty, must hold the batch's Job, also if Whole is set.
	JobField string

	// Rows is how many the engine has found there. See [Removal.Confirm].
	Rows int64
	// Forgotten is added to [Receipt.Removed], and Undone to [Receipt.Undone].
	// They include any rows of those offsets that were missing.
	Forgotten int64
	Undone    Undone
}

// RacesReplays reports whether a replay could add rows that must go too, though the
// engine has found none. Job is the sink's receipt, and may be nil.
func (r *Removal) RacesReplays(job *Receipt) bool {
	return r.JobField == "" && (r.Whole || len(r.Spans) > 0) && job != nil && job.Totals.Rejected > 0
}

// A Span is a partition's offsets from From up to, but not including, Until.
type Span struct {
	Partition   source.Partition
	From, Until int64
}

// Confirm returns an error, with which the commit must fail, unless the sink is
// about to remove as many rows as the engine has vouched for.
func (r *Removal) Confirm(rows int64) error {
	if rows == r.Rows {
		return nil
	}
	return fmt.Errorf("the reset was to remove %d rows and now finds %d, as if another writer had changed them meanwhile; "+
		"it has removed none here, so run it again", r.Rows, rows)
}

// Undone is the part of a receipt's totals that removals have taken back.
// The totals themselves never fall.
type Undone struct {
	// Offsets counts those of [Receipt.Rewound] that have left no row behind.
	Offsets int64 `json:"offsets"`
	// Written counts those of [Counts.Written] whose rows are gone.
	Written int64 `json:"written"`
	// Records counts those of [Counts.Records] and [Receipt.Skipped] that the job has gone back over.
	Records int64 `json:"records"`
}

// applyTo takes the removal's rows out of a receipt's account.
func (r *Removal) applyTo(next *Receipt) {
	next.Removed += r.Forgotten
	next.Undone.Offsets += r.Undone.Offsets
	next.Undone.Written += r.Undone.Written
	next.Undone.Records += r.Undone.Records
	if r.Whole {
		next.RejectedRows, next.Edited = 0, false
	}
}
