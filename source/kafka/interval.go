package kafka

import (
	"context"
	"errors"

	"github.com/weir/weir/source"
)

// An interval is where a job starts and ends.
type interval struct {
	start, fallback, end Position
	// lateIsLatest starts at the end a partition that has no record as late
	// as its starting time.
	lateIsLatest bool
}

func (c *checker) interval(group string) interval {
	v := interval{start: c.cfg.Start, fallback: c.cfg.Fallback, end: c.cfg.End}
	v.lateIsLatest = c.choose("startingOffsetsByTimestampStrategy", c.cfg.TimestampStrategy, "error", "latest") == "latest"
	switch {
	case v.start.IsZero():
		c.fail("startingOffsets", "no start is given; use earliest, latest, group or offsets")
	case v.start.kind == atGroup && group == "":
		c.fail("startingOffsets", "group needs a groupId")
	case v.start.kind != atGroup && !v.fallback.IsZero():
		c.fail("fallbackOffsets", "it applies only to startingOffsets: group")
	}
	if v.fallback.kind == atGroup {
		c.fail("fallbackOffsets", "the group cannot be its own fallback; use earliest, latest or offsets")
	}
	if v.end.kind == atEarliest || v.end.kind == atGroup {
		c.fail("endingOffsets", "%s is not an end; use latest or offsets", v.end)
	}
	c.checkPosition(v.start.key("starting"), v.start, earliestOffset)
	c.checkPosition("fallbackOffsets", v.fallback, earliestOffset)
	c.checkPosition(v.end.key("ending"), v.end, latestOffset)
	c.checkOrder(v.start, v.end)
	return v
}

func (c *checker) checkPosition(key string, pos Position, least int64) {
	if pos.kind == atTime && pos.millis < 0 {
		c.fail(key, "%s is before 1970", pos)
	}
	for _, p := range sortedPartitions(pos.each) {
		if n := pos.each[p]; n == earliestOffset && n < least {
			c.fail(key, "%s: -2 (earliest) is not an end; use -1 (latest) or an offset", p)
			return
		} else if n < least {
			c.fail(key, "%s: %d is not an offset", p, n)
			return
		}
	}
}

// checkOrder refuses a start after the end where that shows without a broker.
func (c *checker) checkOrder(start, end Position) {
	if start.kind != end.kind {
		return
	}
	if start.kind == atTime && start.millis > end.millis {
		c.fail(start.key("starting"), "%s is after the end, %s", start, end)
	}
	if err := startAfterEnd(start, start.each, end.each); err != nil {
		c.mistakes = append(c.mistakes, err)
	}
}

func startAfterEnd(start Position, from, until source.Offsets) error {
	for _, p := range sortedPartitions(from) {
		if end, ok := until[p]; ok && end >= 0 && from[p] > end {
			return keyErrorf(start.key("starting"), "%s: the start, %d, is after the end, %d", p, from[p], end)
		}
	}
	return nil
}

// Start says where a job without history begins. An offset that has expired
// is returned as given, for the caller to report as lost.
//
// A topic or partition that b lacks, or a start that does not fit b, is a
// [*ConfigError].
func (s *Source) Start(ctx context.Context, b source.Bounds) (source.Offsets, error) {
	if err := s.Check(ctx, b); err != nil {
		return nil, err
	}
	from, err := s.locate(ctx, s.span.start.key("starting"), s.span.start, b, s.span.lateIsLatest)
	if err != nil || s.span.end.IsZero() {
		return from, err
	}
	until, err := s.End(ctx, b)
	if err == nil {
		err = startAfterEnd(s.span.start, from, until)
	}
	if err != nil {
		return nil, err
	}
	return from, nil
}

// Check refuses a subscription that names a topic or partition absent from b,
// or whose pattern matches nothing, unless AwaitTopics is set.
func (s *Source) Check(ctx context.Context, b source.Bounds) error {
	absent := s.sub.absent(b, nil)
	if p := s.sub.pattern; p != nil && p.await {
		return nil
	} else if p != nil || absent == nil {
		return absent
	}
	topics, err := s.client.Topics(ctx, false)
	if err != nil {
		return errors.Join(absent, err)
	}
	return s.sub.absent(b, topics)
}

// End gives the exclusive end of a bounded run. A time after a partition's
// last record ends it at its latest offset.
func (s *Source) End(ctx context.Context, b source.Bounds) (source.Offsets, error) {
	end := s.span.end
	if end.IsZero() {
		end = Latest()
	}
	return s.locate(ctx, end.key("ending"), end, b, true)
}

// Resolve turns pos into an offset for every partition in b, as [Source.Start]
// does, except that a time after a partition's last record is its latest offset.
func (s *Source) Resolve(ctx context.Context, pos Position, b source.Bounds) (source.Offsets, error) {
	const key = "position"
	var c checker
	c.checkPosition(key, pos, earliestOffset)
	if pos.IsZero() || pos.kind == atGroup && s.group == "" {
		c.fail(key, "it names no offset, time or consumer group")
	}
	if len(c.mistakes) > 0 {
		return nil, c.mistakes[0]
	}
	return s.locate(ctx, key, pos, b, true)
}
