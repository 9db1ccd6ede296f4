package deadletter

import (
	"cmp"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/weir/weir/sink"
)

// maxListedRejects is the most that a receipt tells one by one.
const maxListedRejects = 200

// Rejects gathers the records that are bad for every sink while one is caught up
// over offsets that have had their letters. They get no new ones, so that sink's
// receipt must tell a replay which letters it still lacks. Workers share it.
type Rejects struct {
	spans []sink.Interval

	mu     sync.Mutex
	listed []sink.Interval
	sum    uint64
	// partial says that some made rows all the same.
	partial bool
}

// NewRejects looks at the records in the spans, of which a partition has one.
func NewRejects(spans []sink.Interval) *Rejects {
	slices.SortFunc(spans, func(a, b sink.Interval) int { return a.Key.Compare(b.Key) })
	return &Rejects{spans: spans}
}

// HashPlace is summed into [sink.Reread.Rejects], so it must never change.
func HashPlace(k sink.Key, offset int64) uint64 {
	return xxh3.HashStringSeed(k.String(), uint64(offset))
}

// Add notes a bad record.
func (r *Rejects) Add(k sink.Key, offset int64, n Note) {
	at, found := slices.BinarySearchFunc(r.spans, k, func(s sink.Interval, k sink.Key) int { return s.Key.Compare(k) })
	if !found || offset >= r.spans[at].Until {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sum, r.partial = r.sum+HashPlace(k, offset), r.partial || n.Partial()
	if len(r.listed) <= maxListedRejects {
		r.listed = append(r.listed, sink.Interval{Key: k, From: offset})
	}
}

// Describe gives the finished catch-up's entry, for the letters of batches before one.
func (r *Rejects) Describe(before int64) *sink.Reread {
	switch {
	case r.partial:
		return &sink.Reread{Before: before, Kind: sink.UnlistedCatchUp, Spans: r.spans}
	case len(r.listed) > maxListedRejects:
		return &sink.Reread{Before: before, Kind: sink.UnlistedCatchUp, Spans: r.spans, Rejects: r.sum}
	}
	slices.SortFunc(r.listed, func(a, b sink.Interval) int { return cmp.Or(a.Key.Compare(b.Key), cmp.Compare(a.From, b.From)) })
	var written []sink.Interval
	holes := r.listed
	for _, s := range r.spans {
		for ; len(holes) > 0 && holes[0].Key == s.Key; holes = holes[1:] {
			written = append(written, sink.Interval{Key: s.Key, From: s.From, Until: holes[0].From})
			s.From = holes[0].From + 1
		}
		written = append(written, s)
	}
	return &sink.Reread{Before: before, Kind: sink.CatchUp, Spans: slices.DeleteFunc(written, func(s sink.Interval) bool { return s.From >= s.Until })}
}
