package keyed

import (
	"bytes"
	"cmp"

	"github.com/weir/weir/engine/flow"
)

// A stateView reads and writes one space of the store for one worker. Its keys leave
// the space out. In an attempt without a store it is empty, and must not be written.
type stateView struct {
	space   flow.Space
	cursor  flow.Cursor
	run     flow.Run
	written *ageCounter
	// oldest, unless nil, follows the oldest time that is put.
	oldest *int64
	// horizon is that after the batch.
	horizon int64

	// key is that of the entry in hand, or nil. It starts with group.
	key, group []byte
	scratch    []byte
}

func (e *execution) newView(kind, worker int) (_ *stateView, err error) {
	v := &stateView{space: e.meta.space(kind), written: &e.perWorker[worker].written[kind], horizon: e.now.Horizon}
	if kind == timerSpace {
		v.oldest = &e.perWorker[worker].firstTimer
	}
	if e.Store != nil {
		v.run = e.changes.NewRun()
		v.cursor, err = e.Store.NewCursor(v.space)
	}
	return v, err
}

// find moves to a group's first entry from a time on. It keeps the slice.
func (v *stateView) find(group []byte, time int64) {
	if v.key, v.group = nil, group; v.cursor != nil {
		v.scratch = appendTime(append(append(v.scratch[:0], v.space[:]...), group...), time)
		v.hold(v.cursor.Find(v.scratch))
	}
}

// from moves to the first timer from a time on.
func (v *stateView) from(time int64) {
	if v.key, v.group = nil, nil; v.cursor != nil {
		v.hold(v.cursor.From(appendTime(v.space[:], time)))
	}
}

func (v *stateView) next() { v.hold(v.cursor.Next()) }

func (v *stateView) hold(found bool) {
	if v.key = nil; found {
		if key := v.cursor.Key()[flow.SpaceBytes:]; bytes.HasPrefix(key, v.group) {
			v.key = key
		}
	}
}

func (v *stateView) time() int64 { return readTime(v.key[len(v.group):]) }

func (v *stateView) put(key, value []byte, time int64) error {
	v.written.add(time, v.horizon, len(key)+len(value))
	if v.oldest != nil {
		*v.oldest = min(*v.oldest, time)
	}
	v.scratch = append(append(v.scratch[:0], v.space[:]...), key...)
	return v.run.Put(v.scratch, value)
}

// close adds its own error to the caller's. A failed read looks like the end
// of a group until then.
func (v *stateView) close(err *error) {
	if v.cursor != nil {
		*err = cmp.Or(v.cursor.Close(), *err, v.run.Close())
	}
}
