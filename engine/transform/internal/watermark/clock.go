package watermark

import (
	"slices"
	"time"
)

const (
	// A time is confirmed once quorum of a partition's last sample records have
	// reached it. A clock that is too slow only keeps state longer, and one that
	// is too fast loses rows, so the quorum is well above half.
	sample = 32
	quorum = 24

	// skew is how far a producer's clock may be ahead of the batch's time before
	// its records are from the future.
	skew = int64(time.Minute / time.Microsecond)
)

// A clock is how far the time of one partition's records has come.
type clock struct {
	Time int64
	// Confirmed only rises, and Time never falls below it.
	Confirmed int64
	// Recent has the times of the last records, in their order.
	Recent []int64
}

// advance takes the times of a batch's last records.
//
// In a backlog only confirmed times count, since more records will tell. At the
// log's end none may come for long, so the clock trusts the last record, and
// falls back if a whole sample then carries on from before it.
func (c *clock) advance(times []int64, b Batch, backlog bool) {
	all := slices.Concat(c.Recent, times)
	c.Recent = all[max(0, len(all)-sample):]
	past := withoutFuture(c.Recent, b.Time)
	agreed := reachedByQuorum(past)
	carriesOn := agreed != Never && agreed >= c.Confirmed-b.Lateness
	c.Confirmed = max(c.Confirmed, agreed)

	shown := c.Confirmed
	if !backlog {
		shown = max(shown, newestNear(past, c.anchor(past, b), b.Lateness))
	}
	// A producer whose clock is always ahead must not keep rows waiting for ever.
	if !backlog && len(c.Recent)-len(past) >= quorum {
		shown = max(shown, b.Time)
	}
	if carriesOn && len(c.Recent) == sample && max(shown, slices.Max(past)) < c.Time-b.Lateness {
		c.Time = shown
	}
	c.Time = max(c.Time, shown)
}

// withoutFuture returns the times up to now. Those within the skew become now.
func withoutFuture(times []int64, now int64) (past []int64) {
	for _, t := range times {
		if t <= now+skew {
			past = append(past, min(t, now))
		}
	}
	return past
}

// reachedByQuorum returns the newest time that a quorum has reached, or Never.
func reachedByQuorum(times []int64) int64 {
	if len(times) < quorum {
		return Never
	}
	return slices.Sorted(slices.Values(times))[len(times)-quorum]
}

// anchor returns the time that a clock trusts at the log's end, which is the last
// record's. An eager one passes over the records that are late already, and also
// trusts a time that two of the last three have reached.
func (c *clock) anchor(times []int64, b Batch) int64 {
	if b.Eager {
		times = slices.DeleteFunc(slices.Clone(times), func(t int64) bool { return t < c.Time-b.Lateness })
	}
	n := len(times)
	switch {
	case n == 0:
		return Never
	case b.Eager && n >= 3:
		return max(times[n-1], min(times[n-2], times[n-3]))
	}
	return times[n-1]
}

// newestNear returns the newest time that would not make the anchor late, or Never.
func newestNear(times []int64, anchor, lateness int64) int64 {
	newest := int64(Never)
	for _, t := range times {
		if t <= anchor+lateness {
			newest = max(newest, t)
		}
	}
	return newest
}
