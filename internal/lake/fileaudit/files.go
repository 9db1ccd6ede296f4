// Package fileaudit is what the audits of Parquet folders and Delta tables share.
package fileaudit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/parquet-go/parquet-go"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/internal/units"
	"github.com/weir/weir/sink/audit"
)

// A File is what a manifest or a log says of a data file.
type File struct {
	Name string
	// Staged, if set, is where the file is until it gets its name.
	Staged string
	// Lister names what lists the file.
	Lister string
	// Rows may be audit.Unknown, and Checksum nil.
	Bytes, Rows int64
	Checksum    *uint32
	// Values holds the partition columns by their names in lower case, and null as "".
	Values map[string]string
	// Deleted, if set, reads the positions of the rows that no longer count.
	Deleted func(context.Context) (*roaring64.Bitmap, error)
}

// damage is what is wrong with a file's content, as opposed to reaching it.
type damage struct{ error }

// watched keeps the store's error, which a parser may lose or reword.
type watched struct {
	io.ReaderAt
	err error
}

func (w *watched) ReadAt(p []byte, at int64) (int, error) {
	n, err := w.ReaderAt.ReadAt(p, at)
	if err != nil && !errors.Is(err, io.EOF) && at >= 0 {
		w.err = err
	}
	return n, err
}

// read returns any error of use's as damage, unless the store is to blame.
// A staged file may get its name between two tries, but never loses it.
func read(ctx context.Context, store storage.Store, f *File, use func(io.ReaderAt, int64) error) (staged bool, err error) {
	names := []string{f.Name}
	if f.Staged != "" {
		names = append(names, f.Staged, f.Name)
	}
	for _, name := range names {
		err = storage.ReadParts(ctx, store, name, func(file io.ReaderAt, size int64) (err error) {
			w := &watched{ReaderAt: file}
			defer func() {
				if r := recover(); r != nil { // parquet-go trusts what it reads
					err = fmt.Errorf("%v", r)
				}
				if cause := errors.Join(w.err, ctx.Err()); cause != nil {
					err = cause
				} else if err != nil {
					err = damage{err}
				}
			}()
			return use(w, size)
		})
		if err == nil {
			return name == f.Staged, nil
		}
		// In S3 a staged file may also go while it is being read.
		if _, damaged := errors.AsType[damage](err); damaged || (name != f.Staged && !errors.Is(err, fs.ErrNotExist)) {
			break
		}
	}
	return false, err
}

func open(file io.ReaderAt, size int64) (*parquet.File, error) {
	return parquet.OpenFile(file, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(int(min(size+16, 1<<20))))
}

// Check reads every byte of the files, and reports those that are missing or
// damaged. It returns the others, with their rows counted.
func Check(ctx context.Context, store storage.Store, files []File, r audit.Request) (sound []File, rows int64, err error) {
	type result struct {
		err            error
		staged, summed bool
	}
	results := make([]result, len(files))
	group, reading := errgroup.WithContext(ctx)
	group.SetLimit(max(1, r.Workers))
	for i := 0; i < len(files) && reading.Err() == nil; i++ {
		group.Go(func() error {
			f, got := &files[i], &results[i]
			got.staged, got.err = read(reading, store, f, func(file io.ReaderAt, size int64) (err error) {
				got.summed, err = examine(f, file, size)
				return err
			})
			if _, damaged := errors.AsType[damage](got.err); damaged || errors.Is(got.err, fs.ErrNotExist) {
				return nil
			}
			return got.err
		})
	}
	if err := errors.Join(group.Wait(), ctx.Err()); err != nil {
		return nil, 0, err
	}
	var staged, unsummed int64
	sound = files[:0]
	for i, f := range files {
		switch got := results[i]; {
		case errors.Is(got.err, fs.ErrNotExist):
			r.Filef(audit.MissingFile, store.Path(f.Name), "is missing; %s lists it", f.Lister)
		case got.err != nil:
			r.Filef(audit.DamagedFile, store.Path(f.Name), "is damaged: %v; %s lists it", got.err, f.Lister)
		default:
			sound, rows = append(sound, f), rows+f.Rows
			if got.staged {
				staged++
			}
			if !got.summed {
				unsummed++
			}
		}
	}
	if staged > 0 {
		r.Addf(audit.Note, "%s committed but not yet published, which a running job or the next run does", units.Plural(staged, "file is", "files are"))
	}
	if unsummed > 0 {
		r.Addf(audit.NotChecked, "the bytes in the pages of %s, whose writer stored no checksums", units.Plural(unsummed, "file", "files"))
	}
	return sound, rows, nil
}

// List names every file that a reader of the folder may pick up. It passes over
// hidden names, and over another output or a checkpoint inside the folder.
// It also looks into the hidden folders that are named.
func List(ctx context.Context, store storage.Store, hidden ...string) (files []string, err error) {
	inS3 := storage.IsS3(store.Path(""))
	for open := append([]string{""}, hidden...); len(open) > 0; open = open[1:] {
		at := open[0]
		names, err := store.List(ctx, at)
		isFile := errors.Is(err, syscall.ENOTDIR)
		if err == nil && len(names) == 0 && inS3 && at != "" {
			isFile, err = store.Exists(ctx, at)
		}
		has := func(name string) bool { return slices.Contains(names, name) }
		switch {
		case isFile && at != "":
			files = append(files, at)
		case err != nil:
			return nil, err
		case at != "" && (has("_weir") || has("_delta_log") || has("offsets") || has("weir")):
			continue
		}
		for _, name := range names {
			switch partition := strings.Contains(name, "="); {
			case strings.HasPrefix(name, "."), strings.HasPrefix(name, "_") && !partition:
			case strings.HasSuffix(name, ".parquet") && !partition:
				files = append(files, path.Join(at, name))
			default:
				open = append(open, path.Join(at, name))
			}
		}
	}
	slices.Sort(files)
	return files, nil
}
