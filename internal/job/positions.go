package job

import (
	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/job/keys"
	"github.com/weir/weir/source/kafka"
)

func (l *loader) setPositions(s *sourceSpec, c *kafka.Config) {
	trigger, knownTrigger := l.job.Query.Trigger, l.Sound(&l.spec.Trigger)

	c.Start = l.position(&s.StartingOffsets, &s.StartingTimestamp, &s.StartingOffsetsByTimestamp)
	switch {
	case c.Start.IsZero() && trigger.Bounded():
		c.Start = kafka.Earliest()
	case c.Start.IsZero():
		c.Start = kafka.Latest()
	case trigger == engine.Batch() && c.Start.String() == kafka.Latest().String():
		l.Errorf(&s.StartingOffsets, "trigger: batch would read nothing from latest; start earlier")
	}
	if l.Sound(&s.StartingOffsets, &s.StartingTimestamp, &s.StartingOffsetsByTimestamp) {
		l.onlyWith(&s.FallbackOffsets, c.Start.String() == kafka.Group().String(), "startingOffsets: group")
		c.Fallback = l.parsed(&s.FallbackOffsets, func() (kafka.Position, error) { return kafka.ParseOffsets(string(s.FallbackOffsets)) })
	}

	if knownTrigger {
		for _, field := range []any{&s.EndingOffsets, &s.EndingTimestamp, &s.EndingOffsetsByTimestamp} {
			if l.Given(field) && !trigger.Bounded() {
				l.Errorf(field, "a stream has no end; set trigger to availableNow, once or batch")
			}
		}
	}
	c.End = l.position(&s.EndingOffsets, &s.EndingTimestamp, &s.EndingOffsetsByTimestamp)
}

// position reads whichever of the three ways to give a start or an end is used.
func (l *loader) position(offsets *keys.JSON, timestamp *string, byTimestamp *keys.JSON) kafka.Position {
	zone := l.job.TimeZone
	switch {
	case !l.exclusive(offsets, timestamp, byTimestamp):
		return kafka.Position{}
	case l.Given(timestamp):
		return l.parsed(timestamp, func() (kafka.Position, error) { return kafka.ParseTimestamp(*timestamp, zone) })
	case l.Given(byTimestamp):
		return l.parsed(byTimestamp, func() (kafka.Position, error) { return kafka.ParseOffsetsByTimestamp(string(*byTimestamp), zone) })
	}
	return l.parsed(offsets, func() (kafka.Position, error) { return kafka.ParseOffsets(string(*offsets)) })
}

// parsed gives the zero position for a field that is absent or at fault.
func (l *loader) parsed(field any, parse func() (kafka.Position, error)) kafka.Position {
	if !l.Given(field) || !l.Sound(field) {
		return kafka.Position{}
	}
	p, err := parse()
	if err != nil {
		l.Errorf(field, "%v", err)
	}
	return p
}

// extent is hashed into checkpoints, so its text must never change.
func extent(c kafka.Config) string {
	end := c.End
	if end.IsZero() {
		end = kafka.Latest()
	}
	return c.Start.String() + "\n" + c.Fallback.String() + "\n" + end.String()
}
