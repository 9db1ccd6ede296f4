package keyed

import (
	"bytes"

	"github.com/weir/weir/internal/rows/spill"
)

// A side goes through one group's left or right rows by time: those that the
// batch has sorted, and, once it is opened, those in the store.
type side struct {
	sorted *spill.Stream
	stored *stateView
	group  []byte

	// sideRow is the row in hand. Its key is nil after the group's last.
	sideRow
	// moreFresh says that a row from the batch is left.
	moreFresh bool
}

// A sideRow is a left or a right row.
type sideRow struct {
	key, value []byte
	time       int64
	// fresh says that the row is from the batch.
	fresh bool
}

func (s *side) enter(group []byte) {
	s.group, s.stored.key = group, nil
	s.look()
}

// open adds the stored rows from a time on.
func (s *side) open(time int64) {
	s.stored.find(s.group, time)
	s.look()
}

func (s *side) next() {
	if s.fresh {
		s.sorted.Next()
	} else {
		s.stored.next()
	}
	s.look()
}

func (s *side) look() {
	s.moreFresh = bytes.HasPrefix(s.sorted.Key, s.group)
	switch s.fresh = s.moreFresh && (s.stored.key == nil || bytes.Compare(s.sorted.Key, s.stored.key) < 0); {
	case s.fresh:
		s.key, s.value = s.sorted.Key, s.sorted.Value
	case s.stored.key != nil:
		s.key, s.value = s.stored.key, s.stored.cursor.Value()
	default:
		s.key, s.value = nil, nil
		return
	}
	s.time = readTime(s.key[len(s.group):])
}

// A window holds copies of the right rows that are within reach of a left row.
type window struct {
	rows []rightRow
	// first is the place of the oldest row that counts, and fresh holds the
	// places from there on of those that are from the batch.
	first int
	fresh []int
	data  []byte
}

type rightRow struct {
	time      int64
	from, end int
	// used says that the row's record needs no more counting.
	used bool
}

func (w *window) clear() { w.rows, w.first, w.fresh, w.data = w.rows[:0], 0, w.fresh[:0], w.data[:0] }

func (w *window) add(s *side, used bool) {
	if s.fresh {
		w.fresh = append(w.fresh, len(w.rows))
	}
	w.rows = append(w.rows, rightRow{s.time, len(w.data), len(w.data) + len(s.value), used})
	w.data = append(w.data, s.value...)
}

// dropBefore also closes up the memory, once half of it is unused.
func (w *window) dropBefore(time int64) {
	for w.first < len(w.rows) && w.rows[w.first].time < time {
		w.first++
	}
	for len(w.fresh) > 0 && w.fresh[0] < w.first {
		w.fresh = w.fresh[1:]
	}
	if w.first == 0 || w.first < len(w.rows)/2 {
		return
	}
	gone := w.rows[w.first-1].end
	w.data, w.rows = append(w.data[:0], w.data[gone:]...), append(w.rows[:0], w.rows[w.first:]...)
	for i := range w.rows {
		w.rows[i].from -= gone
		w.rows[i].end -= gone
	}
	for i := range w.fresh {
		w.fresh[i] -= w.first
	}
	w.first = 0
}
