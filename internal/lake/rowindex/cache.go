package rowindex

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/storage/cachedir"
)

const (
	// A run below both of these stays in memory, since it costs next to nothing to make again.
	heldEntries, heldFiles = 8192, 32

	finished, unfinished = ".run", ".tmp"
	// After these times, a run that was never finished and an index that no job
	// has added to are deleted.
	unfinishedAge, abandonedAge = 24 * time.Hour, 30 * 24 * time.Hour
)

// A cache keeps the runs of one index in a folder. Nothing in it is synced, since
// checksums show what a crash has spoilt. A run that another process deletes
// stays readable, because it is open.
type cache struct {
	root, identity string
	// version is the table's.
	version int64
	// dir is set by locate, and need not exist.
	dir string
}

func (c *cache) locate() error {
	if c.dir != "" {
		return nil
	}
	parent, err := cachedir.Make(c.root, "index", fmt.Sprint("v", runFormat))
	if err != nil {
		return err
	}
	name := sha256.Sum256([]byte(c.identity))
	c.dir = filepath.Join(parent, fmt.Sprintf("%x", name[:16]))
	indexes, _ := os.ReadDir(parent) // what is not deleted does no harm
	for _, other := range indexes {
		if path := filepath.Join(parent, other.Name()); path != c.dir && isOlder(other, abandonedAge) {
			_ = os.RemoveAll(path)
		}
	}
	return nil
}

func isOlder(e fs.DirEntry, age time.Duration) bool {
	info, err := e.Info()
	return err == nil && time.Since(info.ModTime()) > age
}

// load opens the sound runs, the newest first, and deletes the others.
func (c *cache) load() (runs []storedRun) {
	if c.locate() != nil {
		return nil
	}
	entries, _ := os.ReadDir(c.dir) // a missing index is made again
	for _, e := range entries {
		path := filepath.Join(c.dir, e.Name())
		if !strings.HasSuffix(path, finished) {
			if isOlder(e, unfinishedAge) {
				_ = os.Remove(path)
			}
			continue
		}
		file, err := os.Open(path)
		if err != nil {
			continue
		}
		found, err := readRun(file)
		if err != nil || found.Format != runFormat || found.Identity != c.identity {
			found.damaged.Store(true)
			c.discard(found.run)
			continue
		}
		runs = append(runs, found)
	}
	slices.SortFunc(runs, func(a, b storedRun) int {
		return cmp.Or(cmp.Compare(b.version, a.version), cmp.Compare(len(b.Files), len(a.Files)))
	})
	return runs
}

// discard spares a run that another process has made of a later version.
func (c *cache) discard(r *run) {
	r.close()
	if r.path != "" && (r.version <= c.version || r.damaged.Load()) {
		_ = os.Remove(r.path) // the next process tries again
	}
}

// write makes a run of about so many entries.
func (c *cache) write(ctx context.Context, files []*File, entries int64, fill func(*runWriter) error) (*run, error) {
	r := &run{starts: []int64{0}, version: c.version, files: make([]*File, len(files))}
	w := &runWriter{run: r, ctx: ctx, perBlock: max(blockEntries, entries/maxBlocks+1)}
	if entries < heldEntries && len(files) < heldFiles {
		var held bytes.Buffer
		w.out = &held
		err := cmp.Or(fill(w), w.endBlock())
		r.data = bytes.NewReader(held.Bytes())
		return r, err
	}
	err := c.store(w, files, fill)
	if failure, ok := errors.AsType[*fs.PathError](err); ok && !errors.Is(err, ErrDamaged) && strings.HasPrefix(failure.Path, c.dir) {
		err = fmt.Errorf("write the index of the table's keys: %w; give its disk room, or set indexCache to a folder that the job may write", err)
	}
	return r, err
}

func (c *cache) store(w *runWriter, files []*File, fill func(*runWriter) error) (err error) {
	if err := c.locate(); err != nil {
		return err
	}
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	if w.file, err = os.CreateTemp(c.dir, "*"+unfinished); err != nil {
		return err
	}
	out := bufio.NewWriterSize(w.file, 256<<10)
	w.data, w.out = w.file, out
	if err = fill(w); err == nil {
		err = cmp.Or(w.endBlock(), w.writeFooter(c.identity, files), out.Flush())
	}
	// If the folder has been deleted meanwhile, the open file still serves this process.
	path := strings.TrimSuffix(w.file.Name(), unfinished) + finished
	if err == nil && os.Rename(w.file.Name(), path) == nil {
		w.path = path
		return nil
	}
	_ = os.Remove(w.file.Name())
	if err != nil {
		w.close()
	}
	return err
}
