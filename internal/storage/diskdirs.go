package storage

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"syscall"
)

// makeDirs creates the folders and makes their names durable. A folder that
// exists is not taken to be durable: its maker may have been killed before it
// synced the parent.
func (d *disk) makeDirs(dirs ...string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.anchored) > maxAnchored {
		clear(d.anchored)
	}
	loose := map[string]bool{}
	for _, dir := range dirs {
		if err := d.mkdirAll(dir); err != nil {
			return err
		}
		for ; !d.anchored[dir] && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			loose[dir] = true
		}
	}
	parents := map[string]bool{}
	for dir := range loose {
		parents[filepath.Dir(dir)] = true
	}
	for _, parent := range slices.Sorted(maps.Keys(parents)) {
		if err := d.fs.SyncDir(parent); err != nil && (len(parent) >= len(d.root) || !outOfReach(err)) {
			return err
		}
	}
	maps.Copy(d.anchored, loose)
	return nil
}

// outOfReach recognizes a folder above the root that this process cannot have
// changed: it is unreadable, or on a mount that takes no writes.
func outOfReach(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) ||
		errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.EINVAL)
}

func (d *disk) mkdirAll(dir string) error {
	err := d.fs.Stat(dir)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	delete(d.anchored, dir)
	if err := d.mkdirAll(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := d.fs.Mkdir(dir); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
