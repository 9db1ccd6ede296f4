package flowtest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/weir/weir/engine/flow"
)

// A Store is a flow.Store in memory. It refuses runs that break the contract.
type Store struct {
	// Entries are those that have been committed and not swept.
	Entries map[string][]byte
	stamp   []byte
	scratch string
}

// NewStore returns an empty store whose temporary files go into a folder.
func NewStore(scratch string) *Store { return &Store{Entries: map[string][]byte{}, scratch: scratch} }

// Stamp implements flow.Store.
func (s *Store) Stamp() ([]byte, error) { return s.stamp, nil }

// Check implements flow.Store.
func (*Store) Check(context.Context) error { return nil }

// Size implements flow.Store.
func (s *Store) Size() (bytes int64) {
	for key, value := range s.Entries {
		bytes += int64(len(key) + len(value))
	}
	return bytes
}

// Scratch implements flow.Store.
func (s *Store) Scratch() string { return s.scratch }

// Close implements flow.Store.
func (*Store) Close() error { return nil }

// Begin implements flow.Store.
func (s *Store) Begin() flow.Changes { return &changes{store: s} }

// NewCursor implements flow.Store.
func (s *Store) NewCursor(space flow.Space) (flow.Cursor, error) {
	return &cursor{store: s, keys: s.keys(space)}, nil
}

// Sweep implements flow.Store.
func (s *Store) Sweep(_ context.Context, from, to []byte, keep func(key []byte) bool) error {
	maps.DeleteFunc(s.Entries, func(key string, _ []byte) bool {
		return key >= string(from) && key < string(to) && (keep == nil || !keep([]byte(key)))
	})
	return nil
}

// Purge implements flow.Store.
func (s *Store) Purge(ctx context.Context, space flow.Space, keep func(key []byte) bool) error {
	return s.Sweep(ctx, space[:], space.End(), keep)
}

func (s *Store) keys(space flow.Space) []string {
	outside := func(key string) bool { return !strings.HasPrefix(key, string(space[:])) }
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Entries)), outside)
}

type cursor struct {
	store  *Store
	keys   []string
	at     int
	prefix string
}

func (c *cursor) From(key []byte) bool { return c.seek(key, nil) }
func (c *cursor) Find(key []byte) bool { return c.seek(key, key[:flow.PrefixBytes]) }
func (c *cursor) Key() []byte          { return []byte(c.keys[c.at]) }
func (c *cursor) Value() []byte        { return c.store.Entries[c.keys[c.at]] }
func (*cursor) Close() error           { return nil }

func (c *cursor) seek(key, prefix []byte) bool {
	c.at, _ = slices.BinarySearch(c.keys, string(key))
	c.prefix = string(prefix)
	return c.valid()
}

func (c *cursor) Next() bool {
	c.at++
	return c.valid()
}

func (c *cursor) valid() bool { return c.at < len(c.keys) && strings.HasPrefix(c.keys[c.at], c.prefix) }

type changes struct {
	store   *Store
	mu      sync.Mutex
	runs    []*run
	dropped []flow.Space
}

func (c *changes) Drop(space flow.Space) { c.dropped = append(c.dropped, space) }

func (c *changes) NewRun() flow.Run {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := &run{entries: map[string][]byte{}}
	c.runs = append(c.runs, r)
	return r
}

func (c *changes) Commit(ctx context.Context, stamp []byte) error {
	for _, r := range c.runs {
		if r.closed {
			maps.Copy(c.store.Entries, r.entries)
			for _, key := range r.deleted {
				delete(c.store.Entries, key)
			}
		}
	}
	for _, space := range c.dropped {
		if err := c.store.Purge(ctx, space, nil); err != nil {
			return err
		}
	}
	c.store.stamp = stamp
	return nil
}

func (c *changes) Discard() { c.runs = nil }

type run struct {
	entries map[string][]byte
	deleted []string
	last    string
	closed  bool
}

func (r *run) Put(key, value []byte) error {
	if string(key) <= r.last {
		return fmt.Errorf("the key %x does not come after %x", key, r.last)
	}
	r.last = string(key)
	r.entries[r.last] = slices.Clone(value)
	return nil
}

func (r *run) Delete(key []byte) error {
	r.deleted = append(r.deleted, string(key))
	return r.Put(key, nil)
}

func (r *run) Close() error {
	r.closed = true
	return nil
}
