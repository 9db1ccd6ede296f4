// Package datafile turns a worker's rows into Parquet files in partition
// folders, within a budget of memory and file descriptors.
package datafile

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/gather"
	"github.com/weir/weir/internal/hive"
	"github.com/weir/weir/internal/reshape"
	"github.com/weir/weir/sink"
)

// maxOpenFiles caps the file descriptors of one sink, over all its writers.
// A file takes one only once it outgrows its buffers, so a batch may spread over
// far more folders than this and still make one file in each.
const maxOpenFiles = 128

// A Writer keeps one file going in each folder that its rows fall into.
type Writer struct {
	Config
	// splitter is nil without partition columns.
	splitter *hive.Splitter

	files    map[string]*file // by folder
	memory   int64            // held by files
	onDisk   int              // of files, those with a descriptor
	clock    int64            // counts writes
	begun    []string         // every name that may exist
	finished []File
}

// NewWriter returns a writer. It does no I/O.
func NewWriter(c Config) *Writer {
	w := &Writer{Config: c, files: map[string]*file{}}
	if len(c.PartitionBy) > 0 {
		w.splitter = hive.NewSplitter(c.Schema, c.PartitionBy, c.TimeZone)
	}
	return w
}

// Write takes rows of the layout's schema, but for those that can have no folder.
func (w *Writer) Write(ctx context.Context, rec arrow.Record) ([]sink.Refusal, error) {
	stored := w.project(rec)
	if w.splitter == nil {
		return nil, w.append(ctx, "", stored)
	}
	groups, refusals := w.splitter.Split(rec)
	for _, g := range groups {
		part := stored
		if int64(len(g.Rows)) < stored.NumRows() {
			part = gather.Rows(stored, g.Rows)
		}
		if err := w.append(ctx, g.Folder, part); err != nil {
			return nil, err
		}
	}
	return refusals, nil
}

func (w *Writer) project(rec arrow.Record) arrow.Record {
	if w.whole {
		return rec
	}
	return reshape.Rows(rec, w.FileSchema)
}

func (w *Writer) append(ctx context.Context, folder string, rec arrow.Record) (err error) {
	f := w.files[folder]
	if f == nil {
		if f, err = w.begin(folder); err != nil {
			return err
		}
	}
	w.clock++
	f.lastUsed = w.clock
	f.Rows += rec.NumRows()
	if err := w.use(ctx, f, func() error { return f.encoder.Write(rec) }); err != nil {
		return err
	}
	if f.encoder.Size() >= w.TargetSize {
		if err := w.finish(ctx, f); err != nil {
			return err
		}
	}
	if w.memory > w.Memory {
		return w.relieve(ctx)
	}
	return w.limitDescriptors(ctx)
}

// relieve frees a quarter of the memory, largest files first. A file with rows
// enough for a decent row group goes on; a smaller one ends, since tiny row
// groups cost readers more than tiny files.
func (w *Writer) relieve(ctx context.Context) error {
	budget := w.Memory
	largestFirst := func(a, b *file) int { return cmp.Or(cmp.Compare(b.memory, a.memory), cmp.Compare(a.Folder, b.Folder)) }
	for _, f := range slices.SortedFunc(maps.Values(w.files), largestFirst) {
		var err error
		switch {
		case w.memory <= budget/4*3:
			return nil
		case w.files[f.Folder] != f: // ended for its descriptor
		case f.memory >= min(budget/8, minRowGroupBytes):
			err = w.use(ctx, f, f.encoder.Flush)
		default:
			err = w.finish(ctx, f)
		}
		if err == nil {
			err = w.limitDescriptors(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

const minRowGroupBytes = 1 << 20

// limitDescriptors leaves room for one more, by ending the least recently used file.
func (w *Writer) limitDescriptors(ctx context.Context) error {
	if w.onDisk < max(2, maxOpenFiles/max(1, w.Writers)) {
		return nil
	}
	var oldest *file
	for _, f := range w.files {
		if f.upload != nil && (oldest == nil || f.lastUsed < oldest.lastUsed) {
			oldest = f
		}
	}
	return w.finish(ctx, oldest)
}

// Close finishes every file, and lists them all. Their folders are not settled.
func (w *Writer) Close(ctx context.Context) ([]File, error) {
	for _, folder := range slices.Sorted(maps.Keys(w.files)) {
		if err := w.finish(ctx, w.files[folder]); err != nil {
			return nil, err
		}
	}
	return w.finished, nil
}

// Abandon releases the unfinished files, and names all that may be in the store.
func (w *Writer) Abandon() []string {
	for _, f := range w.files {
		f.encoder.Discard()
		if f.upload != nil {
			f.upload.Abandon()
		}
	}
	clear(w.files)
	return w.begun
}
