package state

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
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

func (s *store) Begin() flow.Changes {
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
	err := c.apply(ctx, stamp)
	for i := 0; i < len(c.dropped) && err == nil; i++ {
		err = c.Purge(ctx, c.dropped[i], nil)
	}
	return err
}

func (c *changes) apply(ctx context.Context, stamp []byte) (err error) {
	if err := c.NewRun().Put(stampKey, stamp); err != nil {
		return err
	}
	if c.room.Load() >= 0 {
		all := c.db.NewBatch()
		for _, r := range c.runs {
			err = cmp.Or(err, all.Apply(r.held, nil))
		}
		if err != nil {
			return c.fail(err)
		}
		return c.guard(func() error { return cmp.Or(all.Commit(pebble.Sync), all.Close()) })
	}
	var paths []string
	for _, r := range c.runs {
		if err := cmp.Or(c.fail(r.writeHeld()), r.Close()); err != nil {
			return err
		}
		paths = append(paths, r.paths...)
	}
	return c.guard(func() error { return c.db.Ingest(ctx, paths) })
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

	paths []string
	table *sstable.Writer
	size  int
}

func (r *run) Put(key, value []byte) error { return r.add(pebble.InternalKeyKindSet, key, value) }
func (r *run) Delete(key []byte) error     { return r.add(pebble.InternalKeyKindDelete, key, nil) }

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
