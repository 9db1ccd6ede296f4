package state

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/storage/cachedir"
	"github.com/weir/weir/sink"
)

// A cache root has a private folder for each checkpoint, and in that a numbered
// slot for each copy of the job that has run at the same time as others.
const (
	cachePrefix = "checkpoint-"
	maxSlots    = 64
	// abandonedAfter is how long the cache of a job that does not run is kept.
	abandonedAfter = 14 * 24 * time.Hour
)

// lockCache returns a slot for the state at an address, and its lock.
// An empty root means the default one.
func lockCache(root, address string) (folder, io.Closer, error) {
	dir, err := cachedir.Make(root, "state", cachePrefix+checksum([]byte(address)))
	for slot := 0; slot < maxSlots && err == nil; slot++ {
		f := folder{filepath.Join(dir, strconv.Itoa(slot)), vfs.Default}
		var lock io.Closer
		if lock, err = f.lock(); err == nil {
			pruneCaches(dir)
			return f, lock, nil
		}
		if errors.Is(err, sink.ErrFenced) && slot < maxSlots-1 {
			err = nil
		}
	}
	return folder{}, nil, unreachable(fmt.Errorf("the state in %s needs a cache on a disk: %w; set stateCache to a folder that the job may write", address, err))
}

// pruneCaches empties the slots that no process holds: all in one checkpoint's
// folder, and the abandoned ones beside it. What it fails to delete does no harm.
func pruneCaches(own string) {
	root := filepath.Dir(own)
	checkpoints, _ := os.ReadDir(root)
	for _, c := range checkpoints {
		if !strings.HasPrefix(c.Name(), cachePrefix) {
			continue
		}
		dir := filepath.Join(root, c.Name())
		slots, _ := os.ReadDir(dir)
		for _, slot := range slots {
			f := folder{filepath.Join(dir, slot.Name()), vfs.Default}
			info, err := os.Stat(f.join(dbName))
			if err != nil || dir != own && time.Since(info.ModTime()) < abandonedAfter {
				continue
			}
			if lock, err := f.lock(); err == nil {
				_ = errors.Join(f.tidy(true), lock.Close())
			}
		}
	}
}
