package storage

import (
	"errors"
	"io"
	"os"
	"syscall"
)

// FS is the part of a file system that a disk store uses. Nothing is durable
// until it is synced: a file's content by File.Sync, its name by SyncDir.
type FS interface {
	ReadFile(path string) ([]byte, error)
	// Stat returns nil if the path exists.
	Stat(path string) error
	ReadDir(path string) ([]string, error)
	Mkdir(path string) error
	// CreateFile fails if the path exists.
	CreateFile(path string) (File, error)
	// Rename replaces any file at the new path. RenameNew fails instead.
	Rename(from, to string) error
	RenameNew(from, to string) error
	Remove(path string) error
	SyncDir(path string) error
}

// A File is open for writing.
type File interface {
	io.WriteCloser
	Sync() error
}

type osFS struct{}

func (osFS) ReadFile(path string) ([]byte, error) { return os.ReadFile(path) }
func (osFS) Mkdir(path string) error              { return os.Mkdir(path, 0o777) }
func (osFS) Rename(from, to string) error         { return os.Rename(from, to) }
func (osFS) Remove(path string) error             { return os.Remove(path) }

func (osFS) Stat(path string) error {
	_, err := os.Stat(path)
	return err
}

func (osFS) ReadDir(path string) ([]string, error) {
	entries, err := os.ReadDir(path)
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name()
	}
	return names, err
}

func (osFS) CreateFile(path string) (File, error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	return &osFile{File: f}, nil
}

// RenameNew links and unlinks where the file system has no such rename,
// as on NFS. A link cannot replace a file either.
func (osFS) RenameNew(from, to string) error {
	err := renameNoReplace(from, to)
	if err == nil {
		return nil
	}
	if !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, syscall.EINVAL) {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	if err := os.Link(from, to); err != nil {
		return err
	}
	return os.Remove(from)
}

func (osFS) SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// writebackStep is how much a file grows before the kernel is asked to start
// writing it out. Without that, the final sync waits for the whole file while
// every core is idle.
const writebackStep = 1 << 20

type osFile struct {
	*os.File
	written, handedOver int64
}

func (f *osFile) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	f.written += int64(n)
	if f.written-f.handedOver >= writebackStep {
		startWriteback(f.File, f.handedOver, f.written-f.handedOver)
		f.handedOver = f.written
	}
	return n, err
}
