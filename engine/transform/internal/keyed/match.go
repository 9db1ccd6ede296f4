package keyed

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/rows/spill"
	"github.com/weir/weir/sink"
)

// A matcher pairs the rows of one worker's groups. It holds one left row at a
// time, and the right rows within its reach.
type matcher struct {
	*execution
	*workerState
	outer, latest bool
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
	}
	m.used = newOffsetList(j.keys, func(k sink.Key, offsets []int64) { j.Workers[worker].Used(flow.Shared, k, offsets) })
	m.missed = newOffsetList(j.keys, func(k sink.Key, offsets []int64) { j.Workers[worker].Late(flow.Shared, k, offsets) })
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
	if left.fresh {
		right.open(max(m.was.Horizon, left.time-m.within))
	}
	if fired {
		left.open(m.was.Horizon)
	} else if freshRight {
		left.open(max(m.was.Horizon, firstRight-m.within))
	}
	for ; left.key != nil && m.err == nil; left.next() {
		w.dropBefore(left.time - m.within)
		if !left.moreFresh && !right.moreFresh && len(w.fresh) == 0 && left.time >= m.now.Horizon {
			return
		}
		for ; right.key != nil && right.time <= left.time+m.within; right.next() {
			if used := m.storeRight(); right.time >= left.time-m.within {
				w.add(right, used)
			}
		}
		before := m.count
		if left.fresh {
			for i := w.first; i < len(w.rows); i++ {
				m.pair(&w.rows[i])
			}
		} else {
			for _, i := range w.fresh {
				m.pair(&w.rows[i])
			}
		}
		m.settleLeft(m.count > before)
	}
}

// settleLeft releases or stores the left row in hand.
func (m *matcher) settleLeft(paired bool) {
	left, flags := &m.left, m.left.value[0]
	waited := flags&waiting != 0
	waits := !paired && (waited || left.fresh && m.outer)
	stays := left.time >= m.now.Horizon && flags&unkeyed == 0
	if waits && !stays {
		m.pair(nil)
		waits = false
	}
	if waits && !waited {
		m.waiting++
		m.setTimer(left.group, nil)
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
		m.note(left.stored.put(left.key, value, left.time))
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
			m.setTimer(left.key, value)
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
			m.pair(nil)
		case m.isLate(left):
			m.missed.add(left.value)
		}
	}
}

// isLate reports whether a side's row in hand came late in this batch.
func (m *matcher) isLate(s *side) bool { return s.fresh && s.time < m.lateBefore }

func (m *matcher) setTimer(key, value []byte) {
	m.key = append(appendTime(m.key[:0], m.left.time), key...)
	m.note(m.timers.Add(m.key, value))
}

// storeRight keeps the right row in hand if a later batch may need it.
// It reports whether the row's record is counted by now.
func (m *matcher) storeRight() bool {
	right := &m.right
	stays := right.fresh && right.time >= m.now.Horizon
	if stays {
		m.note(right.stored.put(right.key, m.keep(right.value), right.time))
	}
	if m.isLate(right) {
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

// pair adds the left row in hand to the result. Its value is followed by the
// form and the columns of the right row, if there is one.
func (m *matcher) pair(right *rightRow) {
	left, _ := parseValue(m.left.value)
	m.value = append(m.value[:0], m.left.value...)
	if right != nil {
		o, row := parseValue(m.window.data[right.from:right.end])
		if m.value = append(binary.AppendUvarint(m.value, uint64(o.form)), row...); !right.used {
			m.used.add(m.window.data[right.from:right.end])
			right.used = true
		}
	}
	// The partition and the offset fit the prefix that a sorter is quickest with.
	key := appendOrdered(m.key[:0], 2*m.ranks[left.partition]+int64(^left.flags&earlier))
	m.count++
	m.key = appendOrdered(appendOrdered(key, left.offset), m.count)
	m.note(m.pairs.Add(m.key, m.value))
}
