// Package state keeps what dedup and join remember, in a Pebble database under
// a job's checkpoint. A program without them need not link it.
package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

// Open returns the value for engine.Query.State, given the folder of the
// query's checkpoint. It creates nothing until the query runs.
func Open(checkpoint string) (engine.State, error) {
	store, err := storage.Open(checkpoint)
	if err != nil {
		return nil, fmt.Errorf("checkpoint: %w", err)
	}
	return In(store)
}

// In is [Open] for Weir's own packages, which open their stores themselves.
func In(store storage.Store) (engine.State, error) {
	path := store.Path("weir/state")
	if !filepath.IsAbs(path) {
		return nil, fmt.Errorf("dedup and join keep their state under the checkpoint, so %s must be on a local or mounted disk", store.Path(""))
	}
	return folder{path, vfs.Default}, nil
}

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
	s := f.newStore(0)
	s.options.ReadOnly = true
	if err := s.open(); errors.Is(err, pebble.ErrDBDoesNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	stamp, err := s.Stamp()
	return stamp, cmp.Or(err, s.guard(s.db.Close))
}

func (f folder) Open(_ context.Context, memory int64, fresh bool) (flow.Store, error) {
	if err := f.makeDir(f.path); err != nil {
		return nil, f.fail(err)
	}
	lock, err := f.fs.Lock(f.join(lockName))
	if _, unopened := errors.AsType[*os.PathError](err); unopened {
		return nil, f.fail(err)
	} else if err != nil {
		return nil, fmt.Errorf("%w: another process has locked the state in %s (%w); stop it first", sink.ErrFenced, f.path, err)
	}
	s := f.newStore(memory)
	s.lock = lock
	if err := f.tidy(fresh); err != nil {
		return nil, errors.Join(f.fail(err), lock.Close())
	}
	if err := s.open(); err != nil {
		return nil, errors.Join(err, lock.Close())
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
