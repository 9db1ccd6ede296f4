package state

import (
	"context"
	"fmt"
	"io"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A fuse turns the failures that Pebble does not return into errors. They come
// on any goroutine and with its locks held, so that goroutine is stopped for
// good, and the database is left as it is, as after a crash.
type fuse struct {
	blown context.Context
	blow  func(error)
}

func newFuse() *fuse {
	blown, blow := context.WithCancelCause(context.Background())
	return &fuse{blown, blow}
}

func (*fuse) Infof(string, ...any)  {}
func (*fuse) Errorf(string, ...any) {}

// Fatalf must not return.
func (f *fuse) Fatalf(format string, args ...any) {
	f.blow(fmt.Errorf(format, args...))
	select {}
}

// guard makes a call that may write, and gives it up if the fuse blows.
func (s *store) guard(call func() error) error {
	done := make(chan error, 1)
	if s.blown.Err() == nil {
		go func() { done <- call() }()
	}
	select {
	case err := <-done:
		return s.fail(err)
	case <-s.blown.Done():
		return s.fail(context.Cause(s.blown))
	}
}

// A fusedFS keeps from Pebble the errors of its writes, on some of which it
// would panic. It also leaves locking to [folder.Open], so that looking at the
// state never keeps a job from starting.
type fusedFS struct {
	vfs.FS
	*fuse
}

func (f *fuse) check(err error) error {
	if err != nil {
		f.Fatalf("%w", err)
	}
	return nil
}

func (f fusedFS) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

func (f fusedFS) Create(name string, c vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := f.FS.Create(name, c)
	return fusedFile{file, f.fuse}, f.check(err)
}

// ReuseForWrite does not, so that an old log gives its disk back.
func (f fusedFS) ReuseForWrite(old, name string, c vfs.DiskWriteCategory) (vfs.File, error) {
	_ = f.check(f.Remove(old))
	return f.Create(name, c)
}

func (f fusedFS) OpenDir(name string) (vfs.File, error) {
	dir, err := f.FS.OpenDir(name)
	return fusedFile{dir, f.fuse}, err
}

type fusedFile struct {
	vfs.File
	*fuse
}

func (f fusedFile) Sync() error     { return f.check(f.File.Sync()) }
func (f fusedFile) SyncData() error { return f.check(f.File.SyncData()) }
func (f fusedFile) Close() error    { return f.check(f.File.Close()) }

func (f fusedFile) SyncTo(length int64) (bool, error) {
	full, err := f.File.SyncTo(length)
	return full, f.check(err)
}

func (f fusedFile) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	return n, f.check(err)
}
