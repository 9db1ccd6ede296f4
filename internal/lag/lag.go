// Package lag describes how far a job is behind its logs, and finds the age of
// an offset without reading a record.
package lag

import (
	"context"
	"time"

	"github.com/weir/weir/source"
)

// NewGauge returns a gauge that shares no connection or state with the job, or
// nil for a source that has none. Package kafka sets it as it is loaded, which
// keeps gauges out of its exported names.
var NewGauge = func(source.Source) Gauge { return nil }

// A Gauge measures logs. One goroutine uses it at a time.
type Gauge interface {
	// Measure makes one attempt to measure the partitions from those positions.
	// With an error, it still returns the partitions that did answer.
	Measure(ctx context.Context, at source.Offsets) (map[source.Partition]Reading, error)
	Close()
}

// A Reading is one partition at one moment.
type Reading struct {
	source.Span
	// Held counts the offsets past Latest that an open transaction holds back.
	Held int64
	// Oldest is the timestamp of the first unread record.
	// It is zero if there is none, or if it is not known.
	Oldest time.Time
	// Retention is how long the log keeps a record.
	// It is zero if that is for ever, or not known.
	Retention time.Duration
}
