package keyed

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"

	"github.com/weir/weir/internal/rows/spill"
	"github.com/weir/weir/sink"
)

// A matcher pairs the rows of one worker's groups. It holds one left row at a
// time, and the right rows within its reach.
type matcher struct {
	*execution
	*workerState
	outer, latest bool
	reach         Range
	// keepRight is the time from which a right row may find a partner in a later batch.
	keepRight int64
	// sieve is nil unless the join has a condition.
	sieve         *sieve
	timers, pairs *spill.Sorter
	left, right   side
	window        window
	cancel        cancelCheck
	// used takes the records that count as written, and missed those of late rows
	// which count as late unless they are in a pair after all.
	used, missed offsetList
	count        int64
	// err is the first failure, which ends every loop.
	err error
}

func (j *Join) findPairs(ctx context.Context, worker int) (err error) {
	m := &matcher{
		execution: j.execution, workerState: j.perWorker[worker], outer: j.Outer, latest: j.Latest,
		timers: j.timers[worker], pairs: j.pairs[worker], cancel: cancelCheck{ctx: ctx},
		reach: j.reach, keepRight: max(j.now.Horizon, j.meta.Time-j.lateness-j.reach.Holds(rightSpace)),
	}
	if j.Condition != nil {
		if m.sieve, err = j.newSieve(m, worker); err != nil {
			return err
		}
	}
	m.used = newOffsetList(j.keys, func(k sink.Key, offsets []int64) { j.Workers[worker].Used(j.spec.Sink, k, offsets) })
	m.missed = newOffsetList(j.keys, func(k sink.Key, offsets []int64) { j.Workers[worker].Late(j.spec.Sink, k, offsets) })
	for kind, side := range []*side{&m.left, &m.right} {
		if side.stored, err = j.newView(kind, worker); err != nil {
			return err
		}
		defer side.stored.close(&err)
		side.sorted = j.sorted[kind].merge(worker, j.buffer/2)
	}
	var group []byte
	for left, right := m.left.sorted, m.right.sorted; m.err == nil && (left.Key != nil || right.Key != nil); {
		first := left.Key
		if first == nil || right.Key != nil && bytes.Compare(right.Key, first) < 0 {
			first = right.Key
		}
		group = append(group[:0], groupOf(first)...)
		m.matchGroup(group)
	}
	if m.sieve != nil {
		m.sieve.flush()
	}
	m.used.flush()
	m.missed.flush()
	return cmp.Or(m.err, m.left.sorted.Err, m.right.sorted.Err, m.timers.Seal(), m.pairs.Seal())
}

func (m *matcher) note(err error) {
	if m.err == nil {
		m.err = m.cancel.tick(err)
	}
}

func (m *matcher) matchGroup(group []byte) {
	fired := false
	for ; bytes.Equal(m.left.sorted.Key, group); m.left.sorted.Next() {
		fired = true
	}
	m.left.enter(group)
	m.right.enter(group)
	m.window.clear()
	if m.latest {
		m.matchLatest()
	} else {
		m.matchAll(fired)
	}
	m.right.enter(group)
	for ; m.right.key != nil && m.err == nil; m.right.next() {
		m.storeRight()
	}
	m.note(nil)
}

// matchAll makes the pairs of which at least one row is from the batch.
func (m *matcher) matchAll(fired bool) {
	left, right, w := &m.left, &m.right, &m.window
	freshRight, firstRight := right.fresh, right.time
	lower, upper := m.reach.Lower, m.reach.Upper
	if left.fresh {
		right.open(max(m.was.Horizon, left.time+lower))
	}
	if fired {
		left.open(m.was.Released)
	} else if freshRight {
		left.open(max(m.was.Released, firstRight-upper))
	}
	for ; left.key != nil && m.err == nil; left.next() {
		w.dropBefore(left.time + lower)
		if !left.moreFresh && !right.moreFresh && len(w.fresh) == 0 && left.time >= m.now.Released {
			return
		}
		for ; right.key != nil && right.time <= left.time+upper; right.next() {
			if used := m.storeRight(); right.time >= left.time+lower {
				w.add(right, used)
			}
		}
		before := m.count
		switch {
		case left.value[0]&unkeyed != 0:
		case left.fresh:
			for i := w.first; i < len(w.rows); i++ {
				m.pair(&w.rows[i])
			}
		default:
			for _, i := range w.fresh {
				m.pair(&w.rows[i])
			}
		}
		if m.sieve != nil {
			m.sieve.addLeft(&left.sideRow)
		} else {
			m.settleLeft(&left.sideRow, m.count > before)
		}
	}
}

// settleLeft releases or stores a left row that has met all its partners so far.
func (m *matcher) settleLeft(left *sideRow, paired bool) {
	flags := left.value[0]
	waited := flags&waiting != 0
	waits := !paired && (waited || left.fresh && m.outer)
	stays := left.time >= m.now.Released && flags&unkeyed == 0
	if waits && !stays {
		m.addPair(left.value)
		waits = false
	}
	if waits && !waited {
		m.waiting++
		m.setTimer(left.time, groupOf(left.key), nil)
	} else if waited && !waits {
		m.waiting--
	}
	if missed := !paired && !m.outer && m.isLate(left); missed {
		m.missed.add(left.value)
	} else if stays {
		m.used.add(left.value)
	}
	if stays && (left.fresh || waits != waited) {
		value := m.keep(left.value)
		if value[0] &^= waiting; waits {
			value[0] |= waiting
		}
		m.note(m.left.stored.put(left.key, value, left.time))
	}
	m.note(nil)
}

// matchLatest pairs the left rows that no punctual right row can still precede.
// The others wait in their timers.
func (m *matcher) matchLatest() {
	left, right, w := &m.left, &m.right, &m.window
	for opened := false; left.key != nil && m.err == nil; left.next() {
		if flags := left.value[0]; left.time >= m.now.Released && flags&unkeyed == 0 {
			m.used.add(left.value)
			value := m.keep(left.value)
			value[0] |= waiting
			m.waiting++
			m.setTimer(left.time, left.key, value)
			continue
		} else if flags&waiting != 0 {
			m.waiting--
		}
		if !opened {
			right.open(max(m.was.Horizon, left.time-m.within))
			opened = true
		}
		for ; right.key != nil && right.time <= left.time; right.next() {
			w.clear()
			w.add(right, m.storeRight())
		}
		switch {
		case len(w.rows) > 0 && w.rows[0].time >= left.time-m.within:
			m.pair(&w.rows[0])
		case m.outer:
			m.addPair(left.value)
		case m.isLate(&left.sideRow):
			m.missed.add(left.value)
		}
	}
}

// isLate reports whether a row came late in this batch, and was let in.
func (m *matcher) isLate(r *sideRow) bool {
	return r.fresh && r.time < m.lateBefore && !m.spec.DropLate
}

func (m *matcher) setTimer(time int64, key, value []byte) {
	m.key = append(appendTime(m.key[:0], time), key...)
	m.note(m.timers.Add(m.key, value))
}

// storeRight keeps the right row in hand if a later batch may need it.
// It reports whether the row's record is counted by now.
func (m *matcher) storeRight() bool {
	right := &m.right
	stays := right.fresh && right.time >= m.keepRight
	if stays {
		m.note(right.stored.put(right.key, m.keep(right.value), right.time))
	}
	if m.isLate(&right.sideRow) {
		m.missed.add(right.value)
	} else if stays {
		m.used.add(right.value)
		return true
	}
	return right.value[0]&earlier != 0
}

// keep returns a copy of a row's value for the store.
func (m *matcher) keep(value []byte) []byte {
	m.value = append(m.value[:0], value...)
	m.value[0] |= earlier
	return m.value
}

// pair adds the left row in hand and a right row to the result, if any condition holds.
func (m *matcher) pair(right *rightRow) {
	value := m.window.data[right.from:right.end]
	if m.sieve != nil {
		m.sieve.addPair(m.left.value, value)
		return
	}
	if !right.used {
		m.used.add(value)
		right.used = true
	}
	m.value = appendPair(m.value[:0], m.left.value, value)
	m.addPair(m.value)
}

// appendPair writes a left row's value, and then the form and the columns of a right row's.
func appendPair(to, left, right []byte) []byte {
	o, row := parseValue(right)
	return append(binary.AppendUvarint(append(to, left...), uint64(o.form)), row...)
}

// addPair adds a pair to the result, or the value of a left row without a partner.
func (m *matcher) addPair(pair []byte) {
	left, _ := parseValue(pair)
	// The partition and the offset fit the prefix that a sorter is quickest with.
	key := appendOrdered(m.key[:0], 2*m.ranks[left.partition]+int64(^left.flags&earlier))
	m.count++
	m.key = appendOrdered(appendOrdered(key, left.offset), m.count)
	m.note(m.pairs.Add(m.key, pair))
}
