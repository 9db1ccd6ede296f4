package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"sync"
)

// disk is a Store on a file system.
//
// A file is written under a hidden name, synced, renamed, and then its folder
// is synced, so after a crash it is whole or absent.
type disk struct {
	fs   FS
	root string

	mu sync.Mutex
	// anchored holds folders whose own names are known to be durable.
	anchored map[string]bool
}

// maxAnchored bounds the memory of a stream that keeps meeting new folders.
const maxAnchored = 1 << 14

// NewDisk returns the store at an absolute path of a file system.
func NewDisk(files FS, root string) Store {
	return &disk{fs: files, root: root, anchored: map[string]bool{}}
}

func (d *disk) Path(name string) string { return filepath.Join(d.root, filepath.FromSlash(name)) }

func (d *disk) Get(_ context.Context, name string) ([]byte, error) {
	return d.fs.ReadFile(d.Path(name))
}

func (d *disk) Exists(_ context.Context, name string) (bool, error) {
	err := d.fs.Stat(d.Path(name))
	return err == nil, unlessMissing(err)
}

func (d *disk) List(_ context.Context, dir string) ([]string, error) {
	names, err := d.fs.ReadDir(d.Path(dir))
	return names, unlessMissing(err)
}

func (d *disk) Create(_ context.Context, name string, data []byte) error {
	return d.writeWhole(d.Path(name), writing(data), d.fs.RenameNew)
}

func (d *disk) Put(_ context.Context, name string, data []byte) error {
	return d.writeWhole(d.Path(name), writing(data), d.fs.Rename)
}

func writing(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

func (d *disk) writeWhole(path string, fill func(io.Writer) error, rename func(from, to string) error) error {
	dir := filepath.Dir(path)
	hidden := filepath.Join(dir, "."+filepath.Base(path)+"."+rand.Text()+".tmp")
	file, err := d.open(hidden)
	if err != nil {
		return err
	}
	if err = fill(file); err != nil {
		file.Abandon()
	} else if err = file.Close(); err == nil {
		err = rename(hidden, path)
	}
	if err != nil {
		_ = d.fs.Remove(hidden) // readers ignore it if it stays
		return err
	}
	return d.fs.SyncDir(dir)
}

func (d *disk) Stream(_ context.Context, name string) (Upload, error) { return d.open(d.Path(name)) }

func (d *disk) open(path string) (Upload, error) {
	if err := d.makeDirs(filepath.Dir(path)); err != nil {
		return nil, err
	}
	f, err := d.fs.CreateFile(path)
	if err != nil {
		return nil, err
	}
	return diskUpload{f}, nil
}

type diskUpload struct{ File }

func (u diskUpload) Close() error { return errors.Join(u.Sync(), u.File.Close()) }
func (u diskUpload) Abandon()     { _ = u.File.Close() }

func (d *disk) Settle(_ context.Context, dir string) error {
	return unlessMissing(d.fs.SyncDir(d.Path(dir)))
}

func (d *disk) Move(_ context.Context, moves []Move) error {
	set := map[string]bool{}
	for _, m := range moves {
		set[filepath.Dir(d.Path(m.To))] = true
	}
	dirs := slices.Sorted(maps.Keys(set))
	if err := d.makeDirs(dirs...); err != nil {
		return err
	}
	for _, m := range moves {
		err := d.fs.Rename(d.Path(m.From), d.Path(m.To))
		if errors.Is(err, fs.ErrNotExist) {
			err = d.fs.Stat(d.Path(m.To))
		}
		if err != nil {
			return err
		}
	}
	for _, dir := range dirs {
		if err := d.fs.SyncDir(dir); err != nil {
			return err
		}
	}
	return nil
}

func (d *disk) Delete(_ context.Context, name string) error {
	return unlessMissing(d.fs.Remove(d.Path(name)))
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
