package keyed

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/rows/spill"
	"github.com/weir/weir/internal/spark/aggregate"
	"github.com/weir/weir/sink"
)

// A batch that touches more than one in scanShare of the stored groups reads
// through them all, which is quicker than to look for each.
const scanShare = 8

// A merger brings one shard's partial results into the state, a group at a time.
type merger struct {
	step  *Aggregate
	shard int
	// every says that the groups which the batch has not touched are written too,
	// and scans that the stored groups are read in one pass.
	every, scans bool

	// counts has the change in the number of groups held.
	counts groupCounts
	gone   closings

	partials *spill.Stream
	// members is nil without a DISTINCT call.
	stored, members *stateView
	// totals has the group in hand as its only one.
	totals *aggregate.Table
	out    *groupEmitter
	check  cancelCheck

	group, key, value []byte
	// starts lists the stored sessions that have gone into the one in hand.
	starts []int64
}

func (m *merger) run(ctx context.Context) (err error) {
	g := m.step
	m.totals, m.check = aggregate.NewTable(g.Calls), cancelCheck{ctx: ctx}
	if m.out, err = newGroupEmitter(g, m.shard); err != nil {
		return err
	}
	if m.stored, err = g.newView(leftSpace, m.shard); err != nil {
		return err
	}
	defer m.stored.close(&err)
	if g.Windows.Kind != Session && slices.ContainsFunc(g.Calls, func(c aggregate.Column) bool { return c.Func.Distinct() }) {
		if m.members, err = g.newView(rightSpace, m.shard); err != nil {
			return err
		}
		defer m.members.close(&err)
	}
	if m.scans {
		m.stored.scan(firstOfShard(m.shard, len(g.Workers)))
	}
	m.partials = g.partials.merge(m.shard, g.buffer/2)
	for err == nil && m.nextGroup() {
		if g.Windows.Kind == Session {
			err = m.mergeSessions()
		} else {
			err = m.mergeGroup()
		}
	}
	if errors.Is(err, aggregate.ErrNewer) {
		return fmt.Errorf("the %s: %w; %w", g.spec.name(), err, flow.ErrNewer)
	}
	if err = cmp.Or(err, m.partials.Err); err != nil {
		return err
	}
	return cmp.Or(m.out.flush(), g.timers[m.shard].Seal())
}

// nextGroup moves to the next group that needs work, and the view to its entries.
func (m *merger) nextGroup() bool {
	next, stored := m.partials.Key, m.stored
	if m.every && stored.key != nil && shardOf(stored.key, len(m.step.Workers)) == m.shard && (next == nil || bytes.Compare(stored.key, next) < 0) {
		next = stored.key
	}
	if next == nil {
		return false
	}
	m.group = append(m.group[:0], groupOf(next)...)
	if !m.scans {
		m.lookUp()
	}
	for m.scans && stored.key != nil && bytes.Compare(stored.key, m.group) < 0 {
		stored.next()
	}
	return true
}

// lookUp moves the view to the entries of the group in hand. It spares the store's
// filters, which outgrow its cache, where it is known whether there are any.
func (m *merger) lookUp() {
	g := m.step
	switch {
	case !g.Windows.inKey() || g.Mode == sink.Complete:
		m.stored.seek(m.group)
	case len(m.partials.Value) == 0: // the group's timer
		m.stored.scan(m.group)
	case readTime(keyOf(m.group)) > g.kept.LastEnd:
		m.stored.key = nil
	default:
		m.stored.seek(m.group)
	}
}

// passStored moves past an entry of the group. After a lookup that saves a step.
func (m *merger) passStored() {
	if m.scans || m.step.Windows.Kind == Session {
		m.stored.next()
	}
}

func (m *merger) mergeGroup() (err error) {
	g, window := m.step, period{forever - 1, forever}
	if g.Windows.inKey() {
		window.end = readTime(keyOf(m.group))
		window.start = window.end - max(g.Windows.Size, 1)
	}
	m.totals.Reset()
	m.totals.Grow(1)
	changed, wasStored := false, bytes.Equal(m.stored.key, m.group)
	if wasStored {
		err = m.totals.Merge(0, m.stored.cursor.Value())
		m.passStored()
	}
	for ; err == nil && bytes.Equal(m.partials.Key, m.group); m.partials.Next() {
		if len(m.partials.Value) > 0 { // or else it is a timer
			changed, err = true, m.totals.Merge(0, m.partials.Value)
		}
	}
	closes := window.end <= g.closing
	if err == nil && m.members != nil {
		err = m.mergeMembers(wasStored, closes)
	}
	switch {
	case err != nil || !changed && !wasStored:
		return err
	case closes && wasStored:
		m.counts.held--
		err = m.stored.delete(m.group)
	case changed && !closes:
		m.value = m.totals.AppendStored(m.value[:0], 0)
		err = m.stored.set(m.group, m.value)
		if !wasStored {
			m.counts.held++
			err = cmp.Or(err, m.setTimer(window.end))
		}
	}
	return cmp.Or(err, m.conclude(window, changed))
}

// mergeMembers counts the values that the group's DISTINCT calls have never had.
func (m *merger) mergeMembers(wasStored, closes bool) (err error) {
	for m.key = m.key[:0]; err == nil && bytes.HasPrefix(m.partials.Key, m.group); m.partials.Next() {
		if bytes.Equal(m.partials.Key, m.key) {
			continue
		}
		m.key = append(m.key[:0], m.partials.Key...)
		if wasStored && m.members.has(m.key) {
			continue
		}
		call, used := binary.Uvarint(m.key[len(m.group):])
		err = m.check.tick(m.totals.CountMember(int(call), 0, m.key[len(m.group)+used:]))
		if err == nil && !closes {
			err = m.members.set(m.key, nil)
		}
	}
	if wasStored && closes {
		for m.members.seek(m.group); err == nil && m.members.key != nil; m.members.next() {
			err = m.check.tick(m.members.delete(m.members.key))
		}
	}
	return err
}

// mergeSessions goes through a key's sessions, stored and new, by their starts.
func (m *merger) mergeSessions() (err error) {
	for bytes.Equal(m.partials.Key, m.group) { // its timers
		m.partials.Next()
	}
	for err == nil {
		session, _, _ := m.nextSession()
		if session.end == noWindow {
			break
		}
		err = m.mergeSession(session)
	}
	return err
}

// nextSession gives the earlier of the next stored session and the next new one.
func (m *merger) nextSession() (_ period, totals []byte, isStored bool) {
	key, value := m.partials.Key, m.partials.Value
	if !bytes.HasPrefix(key, m.group) {
		key = nil
	}
	if stored := m.stored.key; bytes.HasPrefix(stored, m.group) && (key == nil || bytes.Compare(stored, key) <= 0) {
		key, value, isStored = stored, m.stored.cursor.Value(), true
	}
	if key == nil {
		return period{forever, noWindow}, nil, false
	}
	return period{readTime(key[len(m.group):]), readTime(value)}, value[timeBytes:], isStored
}

// mergeSession joins all that touch a session, and stores the whole in their place.
func (m *merger) mergeSession(session period) (err error) {
	m.totals.Reset()
	m.totals.Grow(1)
	m.starts = m.starts[:0]
	changed, timer := false, int64(never)
	for part, totals, isStored := m.nextSession(); part.start <= session.end; part, totals, isStored = m.nextSession() {
		if err := m.check.tick(m.totals.Merge(0, totals)); err != nil {
			return err
		}
		session.end = max(session.end, part.end)
		if isStored {
			m.starts, timer = append(m.starts, part.start), part.end
			m.passStored()
		} else {
			changed = true
			m.partials.Next()
		}
	}
	closes := session.end <= m.step.closing
	if !changed && !closes {
		return m.conclude(session, false)
	}
	m.counts.held -= int64(len(m.starts))
	if !closes {
		m.counts.held++
		m.key = appendTime(append(m.key[:0], m.group...), session.start)
		m.value = m.totals.AppendStored(appendTime(m.value[:0], session.end), 0)
		err = m.stored.set(m.key, m.value)
		if timer != session.end {
			err = cmp.Or(err, m.setTimer(session.end))
		}
	}
	for _, start := range m.starts {
		if closes || start != session.start {
			m.key = appendTime(append(m.key[:0], m.group...), start)
			err = cmp.Or(err, m.stored.delete(m.key))
		}
	}
	return cmp.Or(err, m.conclude(session, changed))
}

func (m *merger) setTimer(end int64) error {
	if end == forever || m.step.Mode == sink.Complete {
		return nil
	}
	m.key = append(appendTime(m.key[:0], end), m.group...)
	return m.step.timers[m.shard].Add(m.key, nil)
}

// origin is the time near which closed windows are told apart best.
func (m *merger) origin() int64 {
	if m.step.kept.Closed == never {
		return m.step.closing
	}
	return m.step.kept.Closed
}

// conclude counts the group in hand, and passes it on if the mode writes it.
func (m *merger) conclude(window period, changed bool) (err error) {
	g := m.step
	closes := window.end <= g.closing
	if changed {
		m.counts.updated++
	}
	if closes {
		m.counts.removed++
		m.gone.add(window, m.origin())
	}
	if g.Mode == sink.Append && closes || g.Mode == sink.Update && changed || g.Mode == sink.Complete && m.every {
		err = m.out.add(keyOf(m.group), window, m.totals)
	}
	return m.check.tick(err)
}
