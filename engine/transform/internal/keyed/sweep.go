package keyed

import (
	"encoding/binary"
	"slices"

	"github.com/weir/weir/engine/flow"
)

// A batch sweeps sweepPace times the bytes that it writes, and at least minSlice.
// So its share follows its own size, and a pass ends before the space has grown
// by a quarter.
const (
	sweepPace = 4
	minSlice  = 2 << 20
)

// hashes is the number of values that a group's hash can have.
const hashes = 1 << (8 * hashBytes)

// A pass goes through a space by rising hashes, one slice in each batch.
// It is zero while none is under way.
type pass struct {
	// Bytes is what the space held when the pass began.
	Bytes int64 `json:"bytes"`
	// Next is the first hash that is still to be swept.
	Next uint64 `json:"next"`
}

// A sweep removes the entries of a range that are before a time.
type sweep struct {
	space    flow.Space
	from, to []byte
	timers   bool
	before   int64
	// all says that no entry of the range stays, so that none has to be read.
	all bool
}

func (s sweep) keep() func(key []byte) bool {
	if s.all {
		return nil
	}
	return func(key []byte) bool {
		if key = key[flow.SpaceBytes:]; !s.timers {
			key = key[len(groupOf(key)):]
		}
		return readTime(key) >= s.before
	}
}

func (e *execution) newSweep(kind int, before int64) sweep {
	space := e.meta.space(kind)
	return sweep{space: space, from: space[:], to: space.End(), timers: kind == timerSpace, before: before}
}

// expire counts a space's new entries, and plans the batch's share of removing
// those that are before a time.
func (e *execution) expire(kind int, before int64) {
	if e.rewound {
		e.purge(kind)
	}
	a, p := &e.meta.Ages[kind], &e.meta.Passes[kind]
	old := a.bytes()
	for _, w := range e.perWorker {
		*a = a.with(&w.written[kind])
	}
	held := a.bytes()
	live, due := a.sweep(before)
	s := e.newSweep(kind, before)
	switch {
	case due && len(live) == 0:
		*a, *p, s.all = live, pass{}, true
	case due && s.timers:
		*a, s.to, s.all = live, appendTime(s.space[:], before), true
	case p.Bytes > 0:
		s.from, s.to = p.advance(s.space, held-old)
	case due:
		*a, *p = live, pass{Bytes: held}
		s.from, s.to = p.advance(s.space, held-old)
	default:
		return
	}
	e.sweeps = append(e.sweeps, s)
}

// advance returns the slice of a batch that has written some bytes, and moves past it.
func (p *pass) advance(space flow.Space, written int64) (from, to []byte) {
	keyOf := func(hash uint64) []byte {
		return binary.BigEndian.AppendUint64(space[:], hash<<(64-8*hashBytes))[:flow.PrefixBytes]
	}
	from = keyOf(p.Next)
	share := float64(max(sweepPace*written, minSlice)) / float64(p.Bytes)
	p.Next += uint64(min(share, 1) * hashes)
	if p.Next < hashes {
		return from, keyOf(p.Next)
	}
	*p = pass{}
	return from, space.End()
}

// purge plans the removal of a space's entries that were gone before the batch,
// which lower bounds would bring back.
func (e *execution) purge(kind int) {
	s := e.newSweep(kind, e.was.expiry()[kind])
	live := slices.DeleteFunc(e.meta.Ages[kind], func(c bucket) bool { return c.Newest < s.before })
	s.all = len(live) == 0
	e.meta.Ages[kind], e.meta.Passes[kind] = live, pass{}
	e.purges = append(e.purges, s)
}
