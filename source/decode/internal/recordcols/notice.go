package recordcols

import (
	"cmp"
	"log/slog"
	"sync/atomic"

	"github.com/weir/weir/source"
)

// CorruptRecord is Spark's name for the column that keeps a bad record.
const CorruptRecord = "_corrupt_record"

// A Notice logs why records are kept as corrupt, since their rows do not say.
// It logs the 1st, 2nd, 4th, 8th and so on.
type Notice struct {
	log   *slog.Logger
	count atomic.Int64
}

// NewNotice takes nil for [slog.Default].
func NewNotice(log *slog.Logger) *Notice { return &Notice{log: cmp.Or(log, slog.Default())} }

// Corrupt notes one record of a chunk.
func (n *Notice) Corrupt(c *source.Chunk, r source.Reject) {
	if count := n.count.Add(1); count&(count-1) == 0 {
		n.log.Warn("keeping a bad record as a row", "topic", c.Partition.Topic, "partition", c.Partition.Index,
			"offset", c.Records[r.Index].Offset, "field", r.Field, "reason", r.Reason, "soFar", count)
	}
}
