package engine_test

import (
	"cmp"
	"math"
	"slices"

	"github.com/weir/weir/sink"
)

// This file is docs/transforms.md as plain loops, with times in seconds.

// An event is a record, or a pair, which has its left's fields and a partner.
type event struct {
	sink.Key
	offset, id, time int64
	// key is 0 for null.
	key     int
	partner *event
	matched bool
}

func byOrigin(a, b *event) int { return cmp.Or(a.Compare(b.Key), cmp.Compare(a.offset, b.offset)) }

const beginning = math.MinInt64 / 2

// A clock is the watermark of one step.
type clock struct {
	within, lateness int64
	deadLetter       bool
	sources          []string
	// after is the join that comes before the step, if any.
	after *clock

	watermark int64
	newest    map[sink.Key]int64
	late      []*event
}

func (c *clock) horizon() int64 { return c.watermark - c.lateness - c.within }

// admit sets the late events aside if they are to be dead letters, and moves the watermark.
func (c *clock) admit(events []*event, backlog []sink.Key, final bool) (admitted []*event, isLate func(*event) bool) {
	limit := c.watermark - c.lateness
	isLate = func(e *event) bool { return e.time < limit }
	active := slices.DeleteFunc(slices.Clone(backlog), func(k sink.Key) bool { return !slices.Contains(c.sources, k.Source) })
	for _, e := range events {
		if newest, known := c.newest[e.Key]; !known || e.time > newest {
			c.newest[e.Key] = e.time
		}
		if active = append(active, e.Key); isLate(e) {
			c.late = append(c.late, e)
		}
		if !isLate(e) || !c.deadLetter {
			admitted = append(admitted, e)
		}
	}
	var clocks []int64
	for _, k := range active {
		clocks = append(clocks, cmp.Or(c.newest[k], beginning))
		if c.after != nil {
			clocks = append(clocks, c.after.horizon())
		}
	}
	if final {
		c.watermark = -beginning
	} else if len(clocks) > 0 {
		c.watermark = max(c.watermark, slices.Min(clocks))
	}
	return admitted, isLate
}

func (c *clock) meet(a, b *event) bool {
	return a.key == b.key && max(a.time-b.time, b.time-a.time) <= c.within
}

type referenceDedup struct {
	clock
	passed []*event
}

func (d *referenceDedup) batch(events []*event, backlog []sink.Key, final bool) (out []*event) {
	events, isLate := d.admit(slices.SortedStableFunc(slices.Values(events), byOrigin), backlog, final)
	for _, e := range events {
		// It forgets nothing: a row that is not late must find all that it needs.
		if isLate(e) || !slices.ContainsFunc(d.passed, func(p *event) bool { return d.meet(p, e) }) {
			d.passed, out = append(d.passed, e), append(out, e)
		}
	}
	return out
}

type referenceJoin struct {
	clock
	outer, latest bool
	lefts, rights []*event
}

func (j *referenceJoin) batch(events []*event, backlog []sink.Key, final bool) (out []*event) {
	gone := func(e *event) bool { return e.time < j.horizon() }
	j.rights = slices.DeleteFunc(j.rights, gone)
	events, _ = j.admit(slices.SortedStableFunc(slices.Values(events), byOrigin), backlog, final)
	for _, e := range events {
		if e.Source == "left" {
			j.lefts = append(j.lefts, e)
		} else if e.key != 0 {
			j.rights = append(j.rights, e)
		}
	}
	slices.SortStableFunc(j.rights, func(a, b *event) int { return cmp.Compare(a.time, b.time) })
	pair := func(left, right *event) {
		p := *left
		p.partner, left.matched = right, true
		out = append(out, &p)
	}
	j.lefts = slices.DeleteFunc(j.lefts, func(left *event) bool {
		done := gone(left) || left.key == 0
		var partners []*event
		for _, right := range j.rights {
			if j.meet(left, right) && (j.latest && right.time <= left.time ||
				!j.latest && (slices.Contains(events, left) || slices.Contains(events, right))) {
				partners = append(partners, right)
			}
		}
		if j.latest {
			if done = done || left.time < j.watermark-j.lateness; !done {
				return false
			}
			partners = partners[max(0, len(partners)-1):]
		}
		for _, right := range partners {
			pair(left, right)
		}
		if done && j.outer && !left.matched {
			pair(left, nil)
		}
		return done
	})
	return out
}
