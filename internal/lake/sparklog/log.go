// Package sparklog reads and extends _spark_metadata, the log in which Spark's
// file sink lists the files of each batch. Spark's readers see only what it
// lists, and Spark's sink skips every batch up to its last.
package sparklog

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/weir/weir/internal/storage"
)

// Dir is the log's folder within the output folder.
const Dir = "_spark_metadata"

// A Log is the log as of the last [Log.Refresh], with what it has added since.
type Log struct {
	listing
	// Present says that the folder exists, even if it holds no entry.
	Present bool

	store storage.Store
	// root is the output folder's URI in the entries, once that is known.
	root string
}

// New returns the log of the output folder in a store. It does no I/O.
func New(store storage.Store) *Log { return &Log{store: store} }

// String says where the log is.
func (l *Log) String() string { return l.store.Path(Dir) }

// Refresh finds the log's end, and refuses a log that has lost an entry.
func (l *Log) Refresh(ctx context.Context) error {
	if current, err := l.isCurrent(ctx); current || err != nil {
		return err
	}
	// A listing made beside a writer may lack an entry and show a later one.
	for tries := 3; ; tries-- {
		names, err := l.store.List(ctx, Dir)
		if err != nil {
			return err
		}
		l.listing, l.Present = parseListing(names), true
		if len(names) == 0 {
			// In S3, Hadoop marks an empty folder by an object whose name ends in a slash.
			l.Present, err = l.store.Exists(ctx, Dir+"/")
			return err
		}
		name, found := l.missing()
		switch {
		case !found || !l.Begun():
			return nil
		case tries == 1:
			return l.damaged(name, errMissing)
		}
	}
}

// isCurrent spares a listing, whose cost grows with the entries that are kept.
func (l *Log) isCurrent(ctx context.Context) (bool, error) {
	if _, lost := l.missing(); lost || !l.Begun() {
		return false, nil
	}
	last, next := l.Last(), l.Last()+1
	if there, err := l.store.Exists(ctx, Dir+"/"+entryName(last, l.isCompact(last))); !there {
		return false, err
	}
	for _, compact := range []bool{false, true} {
		if there, err := l.store.Exists(ctx, Dir+"/"+entryName(next, compact)); there || err != nil {
			return false, err
		}
	}
	return true, nil
}

func (l *Log) damaged(name string, why error) error {
	return fmt.Errorf("%s of Spark's log is damaged: %w; restore it from a copy", l.store.Path(Dir+"/"+name), why)
}

// needed lists the entries that make up the log now.
func (l *Log) needed() []int64 {
	if !l.Begun() {
		return l.ids
	}
	return l.ids[len(l.ids)-1-int(l.Last()-l.start(l.Last())):]
}

func (l *Log) readBody(ctx context.Context, id int64) ([]byte, error) {
	name := entryName(id, l.isCompact(id))
	entry, err := l.store.Get(ctx, Dir+"/"+name)
	if err != nil {
		return nil, err
	}
	if entry, err = body(entry); err != nil {
		return nil, l.damaged(name, err)
	}
	return entry, nil
}

// Read returns the files in one entry, and none if there is no such entry.
// A compact one has those of earlier batches too.
func (l *Log) Read(ctx context.Context, id int64) ([]File, error) {
	if !l.has(id) {
		return nil, nil
	}
	text, err := l.readBody(ctx, id)
	if err != nil {
		return nil, err
	}
	files, err := parse(text, partitionLevels(strings.Split(l.ownRoot(), "/")))
	if err != nil {
		return nil, l.damaged(entryName(id, l.isCompact(id)), err)
	}
	return files, nil
}

// Names returns the set of all files that the log lists.
func (l *Log) Names(ctx context.Context) (map[string]bool, error) {
	files, err := l.Files(ctx)
	names := make(map[string]bool, len(files))
	for name := range files {
		names[name] = true
	}
	return names, err
}

// Files returns all files that the log lists, by name.
func (l *Log) Files(ctx context.Context) (map[string]File, error) {
	all := map[string]File{}
	for _, id := range l.needed() {
		files, err := l.Read(ctx, id)
		if err != nil {
			return nil, err
		}
		for _, f := range files {
			all[f.Name] = f
		}
	}
	return all, nil
}

// Newest returns the last file that the log lists, or nil.
func (l *Log) Newest(ctx context.Context) (*File, error) {
	for ids := l.needed(); len(ids) > 0; ids = ids[:len(ids)-1] {
		switch files, err := l.Read(ctx, ids[len(ids)-1]); {
		case err != nil:
			return nil, err
		case len(files) > 0:
			return &files[len(files)-1], nil
		}
	}
	return nil, nil
}

// findRoot follows the entries' spelling of the folder: a reader passes over
// files that are not under the path that it was given.
func (l *Log) findRoot(ctx context.Context) error {
	if l.root != "" {
		return nil
	}
	newest, err := l.Newest(ctx)
	switch {
	case newest != nil:
		l.root = newest.root
	case err == nil:
		l.root = l.ownRoot()
	}
	return err
}

func (l *Log) ownRoot() string {
	path := l.store.Path("")
	if scheme, rest, _ := strings.Cut(path, ":"); storage.IsS3(path) {
		return scheme + ":" + escape(rest)
	}
	return "file://" + strings.TrimSuffix(escape(filepath.ToSlash(path)), "/")
}
