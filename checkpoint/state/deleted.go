package state

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"
)

var errDeleted = errors.New("it has been deleted or replaced while the job ran")

// noteInodes remembers the database's folder, and the one file in it that stays
// as it is while the database is open.
func (s *store) noteInodes() error {
	db := s.join(dbName)
	names, err := s.fs.List(db)
	if err != nil {
		return err
	}
	paths := []string{db}
	for _, name := range names {
		if strings.HasPrefix(name, "marker."+formatMarker+".") {
			paths = append(paths, filepath.Join(db, name))
		}
	}
	s.inodes = map[string]uint64{}
	for _, path := range paths {
		if s.inodes[path], err = s.inode(path); err != nil {
			return err
		}
	}
	return nil
}

// inode is zero on a file system that has none.
func (s *store) inode(path string) (uint64, error) {
	info, err := s.fs.Stat(path)
	if err != nil {
		return 0, err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return stat.Ino, nil
	}
	return 0, nil
}

// Check looks at the disk, since Pebble goes on writing to deleted files.
func (s *store) Check(context.Context) error {
	for path, opened := range s.inodes {
		found, err := s.inode(path)
		if errors.Is(err, fs.ErrNotExist) || err == nil && found != opened {
			err = errDeleted
		}
		if err != nil {
			return s.fail(err)
		}
	}
	return nil
}
