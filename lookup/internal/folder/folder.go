// Package folder is what the tables in files share: finding the committed files
// under a path, keeping clear of those that are being written, and the columns of
// Hive-style partition folders.
package folder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weir/weir/internal/lake/sparklog"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/sink"
)

// A Place says where a table's files are.
type Place struct {
	// Path is that of a file or a folder, or an s3:// URL, which takes the options that a sink's does.
	Path string
	// Storage is for Weir's own packages, which keep an object store's settings apart from its URL.
	Storage *storage.Config
	// Finished says that nothing writes to the files, so that a new one is read without a wait.
	Finished bool
}

// String leaves out a URL's options, which may hold a secret.
func (p Place) String() string {
	address, _ := p.split()
	return address
}

func (p Place) split() (address, options string) {
	if at := strings.IndexByte(p.Path, '?'); at >= 0 && storage.IsURL(p.Path) {
		return p.Path[:at], p.Path[at:]
	}
	return p.Path, ""
}

// Store opens the place as a folder. It does no I/O.
func (p Place) Store() (storage.Store, error) {
	if p.Storage != nil {
		return storage.New(p.Path, *p.Storage)
	}
	return storage.Open(p.Path)
}

// parent gives the folder that the place is in, and its name there. The store is nil for a whole bucket.
func (p Place) parent(own storage.Store) (_ storage.Store, name string, _ error) {
	if storage.IsS3(p.Path) {
		address, options := p.split()
		dir, name := path.Split(strings.TrimRight(address, "/"))
		if strings.HasSuffix(dir, "//") {
			return nil, "", nil
		}
		p.Path = dir + options
		store, err := p.Store()
		return store, name, err
	}
	p.Path, name = filepath.Split(own.Path(""))
	store, err := p.Store()
	return store, name, err
}

// A listing is the files that a table has at one time.
type listing struct {
	store storage.Store
	// names is sorted. alone says that the path names the one file.
	names  []string
	alone  bool
	onDisk bool
}

var errNoFiles = errors.New("there is no such file, and no folder with files")

func (p Place) list(ctx context.Context) (listing, error) {
	store, err := p.Store()
	if err != nil {
		return listing{}, err
	}
	l := listing{store: store, onDisk: !storage.IsS3(p.Path)}
	parent, name, err := p.parent(store)
	if err != nil {
		return l, err
	}
	switch {
	case l.onDisk:
		info, err := os.Stat(store.Path(""))
		l.alone = err == nil && !info.IsDir()
	case parent != nil:
		if l.alone, err = parent.Exists(ctx, name); err != nil {
			return l, err
		}
	}
	if l.alone {
		l.store, l.names = parent, []string{name}
		return l, nil
	}
	if err = l.listFolder(ctx); err == nil && len(l.names) == 0 {
		err = errNoFiles
	}
	slices.Sort(l.names)
	return l, err
}

func (l *listing) listFolder(ctx context.Context) error {
	top, err := l.store.List(ctx, "")
	switch {
	case err != nil:
		return err
	case slices.Contains(top, "_delta_log"):
		return errors.New("the folder is a Delta table, whose files are not all part of it; read it as delta")
	case slices.Contains(top, "_temporary") && !slices.Contains(top, "_SUCCESS"):
		return transient(errors.New("a Spark job is writing the folder; if that job has died, write the folder again"))
	case !slices.Contains(top, sparklog.Dir):
		return l.walk(ctx, "", top)
	}
	log := sparklog.New(l.store)
	if err := log.Refresh(ctx); err != nil {
		return err
	}
	names, err := log.Names(ctx)
	l.names = slices.Collect(maps.Keys(names))
	return err
}

// isHidden follows Spark, and adds the names that programs give a file while they write it.
func isHidden(name string) bool {
	unfinished := []string{"._COPYING_", ".tmp", ".crc", "~"}
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") || strings.HasPrefix(name, "_") && !strings.Contains(name, "=") ||
		slices.ContainsFunc(unfinished, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

func (l *listing) walk(ctx context.Context, dir string, names []string) error {
	for _, name := range slices.DeleteFunc(names, isHidden) {
		whole := path.Join(dir, name)
		inner, isFolder, err := l.open(ctx, whole)
		switch {
		case err != nil:
			return err
		case !isFolder:
			l.names = append(l.names, whole)
		case !strings.Contains(name, "="):
			return fmt.Errorf("%s is a folder, but no partition folder such as column=value; move it away, or start its name with _", l.store.Path(whole))
		default:
			if err := l.walk(ctx, whole, inner); err != nil {
				return err
			}
		}
	}
	return nil
}

// open lists a name if it is a folder. In S3 that takes a request, which a name with an extension is spared.
func (l *listing) open(ctx context.Context, name string) (inner []string, isFolder bool, _ error) {
	if l.onDisk {
		if info, err := os.Stat(l.store.Path(name)); err != nil || !info.IsDir() {
			return nil, false, err
		}
	} else if base := path.Base(name); strings.Contains(base, ".") && !strings.Contains(base, "=") {
		return nil, false, nil
	}
	inner, err := l.store.List(ctx, name)
	return inner, l.onDisk || len(inner) > 0 || strings.Contains(path.Base(name), "=") && path.Ext(name) == "", err
}

// A File is one of a table's, open for reading.
type File struct {
	io.ReaderAt
	Size int64
	// Alone says that the table's path names it, and no folder.
	Alone bool
}

func transient(err error) error {
	if err == nil || errors.Is(err, sink.ErrTransient) {
		return err
	}
	return fmt.Errorf("%w: %w", sink.ErrTransient, err)
}

// Passing marks the errors of a store that another try may not meet. A file that
// has gone is one: a table is often replaced by deleting it first.
func Passing(err error) error {
	_, ofDisk := errors.AsType[*fs.PathError](err)
	if errors.Is(err, fs.ErrNotExist) || ofDisk && !errors.Is(err, fs.ErrPermission) || err != nil && storage.MayPass(err) {
		return transient(err)
	}
	return err
}
