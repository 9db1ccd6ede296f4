package faultfs

import (
	"io/fs"
	"maps"
	"slices"

	"github.com/weir/weir/internal/storage"
)

var _ storage.FS = (*Disk)(nil)

// with runs an operation on a path that must exist.
func (d *Disk) with(op, at string, effect func(*node)) error {
	return d.do(op, at, func() error {
		n := d.find(at)
		if n == nil {
			return fs.ErrNotExist
		}
		effect(n)
		return nil
	})
}

// add runs an operation on a path that must not exist.
func (d *Disk) add(op, at string, n *node) error {
	return d.do(op, at, func() error {
		dir, name := d.parent(at)
		switch {
		case dir == nil:
			return fs.ErrNotExist
		case dir.entries[name] != nil:
			return fs.ErrExist
		}
		dir.entries[name] = n
		return nil
	})
}

// ReadFile implements storage.FS.
func (d *Disk) ReadFile(at string) (data []byte, err error) {
	err = d.with("read", at, func(n *node) { data = slices.Clone(n.data) })
	return data, err
}

// Stat implements storage.FS.
func (d *Disk) Stat(at string) error { return d.with("stat", at, func(*node) {}) }

// ReadDir implements storage.FS.
func (d *Disk) ReadDir(at string) (names []string, err error) {
	err = d.with("list", at, func(n *node) { names = slices.Sorted(maps.Keys(n.entries)) })
	return names, err
}

// Mkdir implements storage.FS.
func (d *Disk) Mkdir(at string) error { return d.add("mkdir", at, newDir()) }

// CreateFile implements storage.FS.
func (d *Disk) CreateFile(at string) (storage.File, error) {
	f := &file{d, at, &node{}}
	return f, d.add("create", at, f.node)
}

// Remove implements storage.FS.
func (d *Disk) Remove(at string) error {
	return d.with("remove", at, func(*node) {
		dir, name := d.parent(at)
		delete(dir.entries, name)
	})
}

// Rename implements storage.FS.
func (d *Disk) Rename(from, to string) error { return d.rename(from, to, true) }

// RenameNew implements storage.FS.
func (d *Disk) RenameNew(from, to string) error { return d.rename(from, to, false) }

func (d *Disk) rename(from, to string, replace bool) error {
	return d.do("rename", from, func() error {
		r := rename{file: d.find(from)}
		r.fromDir, r.fromName = d.parent(from)
		r.toDir, r.toName = d.parent(to)
		switch {
		case r.file == nil || r.toDir == nil:
			return fs.ErrNotExist
		case r.toDir.entries[r.toName] != nil && !replace:
			return fs.ErrExist
		}
		delete(r.fromDir.entries, r.fromName)
		r.toDir.entries[r.toName] = r.file
		if r.fromDir != r.toDir {
			d.renames = append(d.renames, r)
		}
		return nil
	})
}

// SyncDir implements storage.FS. A rename is atomic, as on a journaling file
// system: syncing either of its folders makes both halves durable.
func (d *Disk) SyncDir(at string) error {
	return d.with("sync", at, func(dir *node) {
		d.renames = slices.DeleteFunc(d.renames, func(r rename) bool {
			if r.fromDir != dir && r.toDir != dir {
				return false
			}
			delete(r.fromDir.syncedEntries, r.fromName)
			r.toDir.syncedEntries[r.toName] = r.file
			return true
		})
		dir.syncedEntries = maps.Clone(dir.entries)
	})
}

type file struct {
	disk *Disk
	path string
	node *node
}

func (f *file) Write(p []byte) (int, error) {
	err := f.disk.do("write", f.path, func() error {
		f.node.data = append(f.node.data, p...)
		return nil
	})
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

func (f *file) Sync() error {
	return f.disk.do("sync", f.path, func() error {
		f.node.syncedData = slices.Clone(f.node.data)
		return nil
	})
}

func (f *file) Close() error { return f.disk.do("close", f.path, func() error { return nil }) }
