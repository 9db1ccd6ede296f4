// Package watermark works out how far the time of a step's rows has come.
// docs/transforms.md gives the rules. Times are microseconds since the epoch.
//
// It does no I/O and reads no clock. A watermark follows from the rows and from
// what is logged with their batch, whichever worker saw which row, so a replay
// gives the same one.
package watermark

import "math"

const (
	// Never is before every row's time.
	Never = -1 << 62
	// Forever is after every row's time.
	Forever = 1 << 62
	// Skip is the time of a row that a step leaves out.
	Skip = math.MinInt64
	// Null is the time of a row that has none. It moves no clock.
	Null = Skip + 1

	maxTime = 1 << 61
)

// Clamp cuts a row's time, so that no sum with a duration overflows or reaches
// Never and Forever.
func Clamp(time int64) int64 { return min(max(time, -maxTime), maxTime) }

// A Watermark is that of one step. It is stored as JSON with the step's state.
type Watermark struct {
	// Time is Never until every partition that counts has a clock.
	Time   int64         `json:"watermark"`
	Clocks map[int]clock `json:"clocks"`
}

// New returns the watermark of a step that has seen no row.
func New() Watermark { return Watermark{Time: Never, Clocks: map[int]clock{}} }

// A Batch is what moves a watermark. Partitions have the caller's numbers.
type Batch struct {
	// Time is the batch's logged time. No clock passes it.
	Time     int64
	Lateness int64
	// Tails has an entry for each worker.
	Tails []Tails
	// Backlog has the partitions with more to read.
	Backlog map[int]bool
	// Ceiling is the oldest time that earlier steps may still pass on, or Forever.
	// CeilingFell says that one of them has rewound.
	Ceiling     int64
	CeilingFell bool
	// Eager keeps stragglers at a log's end from holding its clock back.
	Eager bool
	// NeverRewinds keeps the watermark where a stray time has taken it.
	NeverRewinds bool
}

// Advance raises the watermark to the oldest clock among the partitions that
// gave the step a row or have more to read. It rewinds it instead if a clock
// that had reached it falls well behind, having followed a stray time.
func (w *Watermark) Advance(b Batch) (rewound bool) {
	given, back := merge(b.Tails), w.Time
	for partition, times := range given {
		c := w.clock(partition)
		led := c.Time >= w.Time
		c.advance(times, b, b.Backlog[partition])
		if led && c.Time < w.Time-b.Lateness {
			back = min(back, c.Time)
		}
		w.Clocks[partition] = c
	}
	if b.CeilingFell {
		back = min(back, b.Ceiling)
	}
	if back < w.Time && !b.NeverRewinds {
		w.Time = back
		return true
	}
	w.rise(b, given)
	return false
}

func (w *Watermark) rise(b Batch, given map[int][]int64) {
	if len(given)+len(b.Backlog) == 0 {
		return
	}
	oldest := b.Ceiling
	for partition := range given {
		oldest = min(oldest, w.clock(partition).Time)
	}
	for partition := range b.Backlog {
		oldest = min(oldest, w.clock(partition).Time)
	}
	w.Time = max(w.Time, min(oldest, b.Time))
}

func (w *Watermark) clock(partition int) clock {
	if c, known := w.Clocks[partition]; known {
		return c
	}
	return clock{Time: Never, Confirmed: Never}
}
