package aggregate

import (
	"bytes"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/rows/column"
)

// A limit is the most that one group may collect. A group beyond it has no
// result, and so keeps no values.
type limit struct{ values, bytes int }

var collectLimit = limit{values: 2_000_000, bytes: 64 << 20}

func (l limit) passed(values, bytes int) bool { return values > l.values || bytes > l.bytes }

func (l limit) error() error {
	return &Error{Reason: fmt.Sprintf("has more than %d values or %d MiB in one group; "+
		"group by more keys or a shorter window, or add a FILTER", l.values, l.bytes>>20)}
}

// listed collects each group's values that are not null, in the order of their turns.
type listed struct {
	limit limit
	// entries has a turn and a value for each element, both after their length.
	entries lists[byte]
	groups  []listedGroup

	nulls       nullFilter
	turn, value []byte
	scratch     []byte
	decoder     decoder
}

type listedGroup struct {
	values, bytes int
	// last is where the last entry starts.
	last               int
	unsorted, tooLarge bool
}

func (l *listed) resize(n int) {
	l.entries.resize(n)
	l.groups = resized(l.groups, n)
}

func (l *listed) size() int { return l.entries.size() + 32*len(l.groups) }

func (l *listed) update(groups []int32, args []arrow.Array, turns []Turn) {
	encode := encoderOf(args[0], false)
	for row, g := range l.nulls.apply(groups, args[0]) {
		if g >= 0 {
			l.turn, l.value = turns[row].append(l.turn[:0], false), encode(l.value[:0], row)
			l.scratch = appendSized(appendSized(l.scratch[:0], l.turn), l.value)
			l.add(g, l.scratch, listedGroup{values: 1, bytes: len(l.value)})
		}
	}
}

// add takes sorted entries, and what describes them.
func (l *listed) add(group int32, entries []byte, added listedGroup) {
	g, old := &l.groups[group], l.entries.get(group)
	switch {
	case g.tooLarge || added.tooLarge || l.limit.passed(g.values+added.values, g.bytes+added.bytes):
		*g = listedGroup{tooLarge: true}
		l.entries.setLen(group, 0)
	case added.values > 0:
		g.unsorted = g.unsorted || g.values > 0 && before(entries, old[g.last:])
		g.values, g.bytes, g.last = g.values+added.values, g.bytes+added.bytes, len(old)+added.last
		l.entries.add(group, entries...)
	}
}

// before reports whether the first entry of a goes before that of b. Should two
// rows share a turn, their values decide, so that the order of merges cannot.
func before(a, b []byte) bool {
	x, y := reader{data: a}, reader{data: b}
	if order := bytes.Compare(x.sized(), y.sized()); order != 0 {
		return order < 0
	}
	return bytes.Compare(x.sized(), y.sized()) < 0
}

// cutEntry gives the first entry, and the others.
func cutEntry(entries []byte) (entry, rest []byte) {
	r := reader{data: entries}
	r.sized()
	r.sized()
	return entries[:len(entries)-len(r.data)], r.data
}

// sorted gives a group's entries in order. They come as a few rising runs, and
// each pass merges neighbours. So a long list takes a batch's values in linear time.
func (l *listed) sorted(group int32) []byte {
	g, entries := &l.groups[group], l.entries.get(group)
	for g.unsorted {
		g.unsorted, l.scratch = false, l.scratch[:0]
		for rest := entries; len(rest) > 0; {
			a := firstRun(rest)
			b := firstRun(rest[len(a):])
			rest = rest[len(a)+len(b):]
			g.unsorted = g.unsorted || len(rest) > 0
			for len(a)+len(b) > 0 {
				if len(a) == 0 || len(b) > 0 && before(b, a) {
					a, b = b, a
				}
				var entry []byte
				entry, a = cutEntry(a)
				g.last, l.scratch = len(l.scratch), append(l.scratch, entry...)
			}
		}
		copy(entries, l.scratch)
	}
	return entries
}

// firstRun gives the first entries, as far as they are in order.
func firstRun(entries []byte) []byte {
	last, rest := cutEntry(entries)
	for len(rest) > 0 && !before(rest, last) {
		last, rest = cutEntry(rest)
	}
	return entries[:len(entries)-len(rest)]
}

// store writes 1 for a group that is too large and else 0, and then the entries after their length.
func (l *listed) store(to []byte, group int32) []byte {
	return appendSized(append(to, byte(oneIf(l.groups[group].tooLarge))), l.sorted(group))
}

func (l *listed) merge(group int32, r *reader) {
	added := listedGroup{tooLarge: r.upTo(1) == 1}
	entries := r.sized()
	each := reader{data: entries}
	for len(each.data) > 0 {
		added.last = len(entries) - len(each.data)
		each.sized()
		added.bytes += len(each.sized())
		added.values++
	}
	if each.failed {
		r.fail()
		return
	}
	l.add(group, entries, added)
}

func (l *listed) result(b *column.Builder, group int32) error {
	if l.groups[group].tooLarge {
		return l.limit.error()
	}
	each := reader{data: l.sorted(group)}
	for len(each.data) > 0 {
		each.sized()
		if err := l.decoder.decode(b.Children()[0], each.sized()); err != nil {
			return err
		}
	}
	b.EndList()
	return nil
}

// collected collects each group's distinct values that are not null, in rising order.
type collected struct {
	sets
	decoder decoder
}

func (c *collected) result(b *column.Builder, group int32) error {
	members, ok := c.listWithinLimit(group)
	if !ok {
		return c.limit.error()
	}
	for _, value := range members {
		if err := c.decoder.decode(b.Children()[0], value); err != nil {
			return err
		}
	}
	b.EndList()
	return nil
}
