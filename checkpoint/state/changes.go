package state

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/engine/flow"
)

// changes are committed through Pebble's log while they are few, which takes
// one sync. Beyond that they become tables, which Pebble takes in as they are.
type changes struct {
	*store
	// room is how many more bytes the runs may hold in memory.
	room    atomic.Int64
	mu      sync.Mutex
	runs    []*run
	dropped []flow.Space
}

func (s *store) Begin() flow.Changes { return s.newChanges() }

func (s *store) newChanges() *changes {
	c := &changes{store: s}
	c.room.Store(int64(s.options.MemTableSize / 4))
	return c
}

func (c *changes) NewRun() flow.Run {
	r := &run{store: c.store, room: &c.room, held: new(pebble.Batch)}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.runs = append(c.runs, r)
	return r
}

func (c *changes) Drop(space flow.Space) { c.dropped = append(c.dropped, space) }

func (c *changes) Commit(ctx context.Context, stamp []byte) error {
	d, err := c.seal(entry{stampKey, stamp})
	if err != nil {
		return err
	}
	return c.apply(ctx, d)
}

type entry struct{ key, value []byte }

// A delta is the changes of one commit, as a batch or else as tables.
type delta struct {
	batch   *pebble.Batch
	tables  []string
	dropped []flow.Space
}

// seal adds the store's own entries, and gathers the runs.
func (c *changes) seal(own ...entry) (delta, error) {
	d, last := delta{dropped: c.dropped}, c.NewRun()
	for _, e := range own {
		if err := last.Put(e.key, e.value); err != nil {
			return d, err
		}
	}
	if c.room.Load() >= 0 {
		d.batch = c.db.NewBatch()
	}
	for _, r := range c.runs {
		for _, key := range r.firsts {
			c.floors.lower(key)
		}
		var err error
		if d.batch != nil {
			err = d.batch.Apply(r.held, nil)
		} else {
			err = cmp.Or(r.writeHeld(), r.closeTable())
		}
		if err != nil {
			return d, c.fail(err)
		}
		d.tables = append(d.tables, r.paths...)
	}
	return d, nil
}

// apply stores a delta's entries durably, all or nothing, and then frees its dropped spaces.
func (s *store) apply(ctx context.Context, d delta) error {
	err := s.guard(func() error {
		if d.batch == nil {
			return s.db.Ingest(ctx, d.tables)
		}
		return cmp.Or(d.batch.Commit(pebble.Sync), d.batch.Close())
	})
	for i := 0; i < len(d.dropped) && err == nil; i++ {
		err = s.Purge(ctx, d.dropped[i], nil)
	}
	return err
}

func (c *changes) Discard() {
	for _, r := range c.runs {
		r.discard()
	}
	c.runs = nil
}

// A run is in held until the room is used up, and from then on in tables.
type run struct {
	*store
	room *atomic.Int64
	held *pebble.Batch

	// firsts has the first key that the run puts in each space.
	firsts [][]byte

	paths []string
	table *sstable.Writer
	size  int
}

func (r *run) Put(key, value []byte) error {
	if n := len(r.firsts); n == 0 || flow.Space(r.firsts[n-1]) != flow.Space(key) {
		r.firsts = append(r.firsts, slices.Clone(key))
	}
	return r.add(pebble.InternalKeyKindSet, key, value)
}

func (r *run) Delete(key []byte) error { return r.add(pebble.InternalKeyKindDelete, key, nil) }

func (r *run) add(kind pebble.InternalKeyKind, key, value []byte) error {
	if r.held != nil {
		if r.room.Add(-int64(len(key)+len(value))) >= 0 {
			if kind == pebble.InternalKeyKindDelete {
				return r.fail(r.held.Delete(key, nil))
			}
			return r.fail(r.held.Set(key, value, nil))
		}
		if err := r.writeHeld(); err != nil {
			return r.fail(err)
		}
	}
	return r.fail(r.write(kind, key, value))
}

func (r *run) writeHeld() error {
	if r.held == nil {
		return nil
	}
	entries := r.held.Reader()
	for r.held = nil; ; {
		kind, key, value, ok, err := entries.Next()
		if !ok {
			return err
		}
		if err := r.write(kind, key, value); err != nil {
			return err
		}
	}
}

func (r *run) write(kind pebble.InternalKeyKind, key, value []byte) (err error) {
	if r.table == nil {
		path := filepath.Join(r.Scratch(), fmt.Sprintf("%d.sst", r.tables.Add(1)))
		file, err := r.fs.Create(path, vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		// Writing back as the table grows spares the wait at its end.
		file = vfs.NewSyncingFile(file, vfs.SyncingFileOptions{BytesPerSync: 1 << 20})
		o := r.options.MakeWriterOptions(0, r.db.TableFormat())
		o.DisableValueBlocks = true
		r.paths, r.size, r.table = append(r.paths, path), 0, sstable.NewWriter(objstorageprovider.NewFileWritable(file), o)
	}
	if kind == pebble.InternalKeyKindDelete {
		err = r.table.Delete(key)
	} else {
		err = r.table.Set(key, value)
	}
	if err != nil {
		return err
	}
	if r.size += len(key) + len(value); r.size < tableBytes {
		return nil
	}
	return r.closeTable()
}

func (r *run) Close() error { return r.fail(r.closeTable()) }

func (r *run) closeTable() error {
	table := r.table
	if r.table = nil; table == nil {
		return nil
	}
	return table.Close()
}

// discard ignores errors: the next Open removes whatever stays.
func (r *run) discard() {
	_ = r.closeTable()
	for _, path := range r.paths {
		_ = r.fs.Remove(path)
	}
}
