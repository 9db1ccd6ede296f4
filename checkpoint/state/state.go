// Package state keeps what aggregates, dedups and joins remember, in a Pebble
// database under a job's checkpoint. If that is in an object store, the database
// is a cache on a local disk, and each commit uploads its changes.
// A program without such steps need not link the package.
package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/sink"
)

// The parts of the state's folder.
const (
	lockName   = "lock"
	dbName     = "db"
	scratchDir = "scratch"
)

// stateDir is the state's folder in a checkpoint. In an object store, the
// database of all partitions has wholeDir in it, and others can go beside that.
const (
	stateDir = "weir/state"
	wholeDir = "all"
)

// Open returns the value for engine.Query.State, given the folder or the URL of
// the query's checkpoint. It creates nothing until the query runs.
//
// State in an object store is cached in weir/state under [os.UserCacheDir], or
// else under [os.TempDir].
func Open(checkpoint string) (engine.State, error) { return OpenWithCache(checkpoint, "") }

// OpenWithCache is [Open] with another folder for the cache, which several queries may share.
func OpenWithCache(checkpoint, cache string) (engine.State, error) {
	store, err := storage.Open(checkpoint)
	if err != nil {
		return nil, fmt.Errorf("checkpoint: %w", err)
	}
	return In(store, cache), nil
}

// In is [OpenWithCache] for Weir's own packages, which open their stores themselves.
func In(store storage.Store, cache string) engine.State {
	if path := store.Path(stateDir); filepath.IsAbs(path) {
		return folder{path, vfs.Default}
	}
	return &remote{objects: objects{store, stateDir + "/" + wholeDir}, cacheRoot: cache}
}

// A folder is a place for state on a disk.
type folder struct {
	path string
	fs   vfs.FS
}

func (f folder) String() string { return f.path }

func (f folder) join(name string) string { return filepath.Join(f.path, name) }

func (f folder) Peek(context.Context) ([]byte, error) {
	if _, err := f.fs.Stat(f.join(dbName)); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	s := f.newStore(flow.Use{})
	s.options.ReadOnly = true
	if err := s.open(); errors.Is(err, pebble.ErrDBDoesNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	stamp, err := s.Stamp()
	return stamp, cmp.Or(err, s.guard(s.db.Close))
}

func (f folder) Open(ctx context.Context, use flow.Use) (flow.Store, error) {
	lock, err := f.lock()
	if err != nil {
		return nil, err
	}
	if err := f.tidy(use.Fresh); err != nil {
		return nil, errors.Join(f.fail(err), lock.Close())
	}
	s, err := f.openDB(use)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	s.lock = lock
	if use.Verify {
		if err := s.verify(ctx); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

// lock creates the folder if need be, and takes it for this process.
func (f folder) lock() (io.Closer, error) {
	if err := f.makeDir(f.path); err != nil {
		return nil, f.fail(err)
	}
	lock, err := f.fs.Lock(f.join(lockName))
	if _, unopened := errors.AsType[*os.PathError](err); unopened {
		return nil, f.fail(err)
	} else if err != nil {
		return nil, fmt.Errorf("%w: another process has locked the state in %s (%w); stop it first", sink.ErrFenced, f.path, err)
	}
	return lock, nil
}

// openDB is for a folder that is locked and tidy.
func (f folder) openDB(use flow.Use) (*store, error) {
	s := f.newStore(use)
	if err := s.open(); err != nil {
		return nil, err
	}
	if err := s.noteInodes(); err != nil {
		return nil, errors.Join(f.fail(err), s.Close())
	}
	return s, nil
}

// tidy removes what a crash left. A database goes by one rename, so that no
// crash leaves half of it.
func (f folder) tidy(fresh bool) error {
	scratch := f.join(scratchDir)
	err := f.fs.RemoveAll(scratch)
	if _, missing := f.fs.Stat(f.join(dbName)); err == nil && fresh && missing == nil {
		err = cmp.Or(f.fs.Rename(f.join(dbName), scratch), f.syncDir(f.path), f.fs.RemoveAll(scratch))
	}
	return cmp.Or(err, f.fs.MkdirAll(scratch, 0o777))
}

// makeDir creates a folder and those above it, durably.
func (f folder) makeDir(path string) error {
	if _, err := f.fs.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(path)
	if err := f.makeDir(parent); err != nil {
		return err
	}
	return cmp.Or(f.fs.MkdirAll(path, 0o777), f.syncDir(parent))
}

func (f folder) syncDir(path string) error {
	dir, err := f.fs.OpenDir(path)
	if err != nil {
		return err
	}
	return cmp.Or(dir.Sync(), dir.Close())
}

func (f folder) fail(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("state in %s: %w", f.path, err)
}
