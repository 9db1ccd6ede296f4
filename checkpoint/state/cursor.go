package state

import (
	"bytes"
	"cmp"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weir/weir/engine/flow"
)

// floors has, for each space, a key before which it has no entry. Pebble steps
// over deleted keys one by one until a compaction, and timers are deleted in
// order, so a seek from the start would otherwise pay for all of them each time.
type floors struct {
	mu   sync.Mutex
	keys map[flow.Space][]byte
}

func (f *floors) get(space flow.Space) []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	if key, known := f.keys[space]; known {
		return key
	}
	return space[:]
}

func (f *floors) set(space flow.Space, key []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.keys[space] = key
}

// lower makes room for a new key.
func (f *floors) lower(key []byte) {
	if space := flow.Space(key); bytes.Compare(key, f.get(space)) < 0 {
		f.set(space, key)
	}
}

func (s *store) NewCursor(space flow.Space) (flow.Cursor, error) {
	// The last level's filters only help to find that a key is absent. Those of
	// a large state exceed the cache, so that each batch would read them all.
	_, hits := s.mostlyFound.Load(space)
	it, err := s.db.NewIter(&pebble.IterOptions{LowerBound: space[:], UpperBound: space.End(), UseL6Filters: !hits})
	if err != nil {
		return nil, s.fail(err)
	}
	c := &cursor{store: s, space: space, it: it, first: space.End()}
	c.empty = !c.note(it.SeekGE(s.floors.get(space)))
	if !c.empty {
		c.first = slices.Clone(it.Key())
	}
	if c.err == nil {
		s.floors.set(space, c.first)
	}
	return c, nil
}

type cursor struct {
	store *store
	space flow.Space
	it    *pebble.Iterator
	// first is the space's first key, unless it is empty.
	first []byte
	empty bool
	// finds counts the calls of Find, and found those that met an entry.
	finds, found int
	// err outlives the next seek, unlike the iterator's.
	err error
}

func (c *cursor) note(valid bool) bool {
	if !valid && c.err == nil {
		c.err = c.it.Error()
	}
	return valid
}

func (c *cursor) From(key []byte) bool {
	if bytes.Compare(key, c.first) < 0 {
		key = c.first
	}
	return !c.empty && c.note(c.it.SeekGE(key))
}

func (c *cursor) Find(key []byte) bool {
	c.finds++
	if c.empty || !c.note(c.it.SeekPrefixGE(key)) {
		return false
	}
	c.found++
	return true
}

func (c *cursor) Close() error {
	if 2*c.found > c.finds {
		c.store.mostlyFound.Store(c.space, true)
	} else if c.finds > 0 {
		c.store.mostlyFound.Delete(c.space)
	}
	return c.store.fail(cmp.Or(c.err, c.it.Close()))
}

func (c *cursor) Next() bool  { return c.note(c.it.Next()) }
func (c *cursor) Key() []byte { return c.it.Key() }

// Value needs no read of its own: tables keep their values beside the keys.
func (c *cursor) Value() []byte { return c.it.Value() }
