package audit

import (
	"context"

	"github.com/weir/weir/sink"
)

// A Remover is a sink that honours a [sink.Removal], and so serves weir reset --replace.
type Remover interface {
	// Inventory is [Auditor.Audit] for a reset, which decides from the content what
	// may be removed. It need not check the files, adds no findings, and scans the
	// rows of an upsert too. Stored has only columns by which it can remove rows.
	Inventory(ctx context.Context, r Request, use func(Inventory) error) error
}

// An Inventory is what a [Remover] holds.
type Inventory struct {
	Content
	// Fixed, unless empty, says why no row can be removed, and what to do about it.
	// Only the receipt need be set then.
	Fixed string
	// Unlisted counts the files that readers see beside an Exclusive content, and no job lists.
	Unlisted int64
}

// Selector gives the columns that a job's removal reads, and a function that
// reports whether it takes a row with just those. Several goroutines may call that.
func Selector(r *sink.Removal, job string) (Columns, func(*Row) bool) {
	columns := Columns{JobColumn: r.JobField}
	if !r.Whole {
		columns[OffsetColumn], columns[PartitionColumn], columns[TopicColumn] = r.OffsetField, r.PartitionField, r.TopicField
	}
	ids, spans := lanes{stored: columns}, map[laneID]sink.Span{}
	for _, s := range r.Spans {
		spans[ids.idOf(sink.Key{Partition: s.Partition})] = s
	}
	return columns, func(row *Row) bool {
		if r.JobField != "" && row.Job != job {
			return false
		}
		s := spans[laneID{topic: row.Topic, partition: row.Partition}]
		return r.Whole || s.From <= row.Offset && row.Offset < s.Until
	}
}
