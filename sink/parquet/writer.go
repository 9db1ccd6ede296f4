package parquet

import (
	"cmp"
	"context"
	"encoding/json"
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

// A writer keeps one file going in each folder that its rows fall into.
type writer struct {
	txn    *txn
	worker int
	// splitter is nil without partitionBy.
	splitter *hive.Splitter

	files    map[string]*file // by folder
	memory   int64            // held by files
	onDisk   int              // of files, those with a descriptor
	clock    int64            // counts writes
	begun    []string         // every staged name that may exist
	finished []dataFile
}

func newWriter(t *txn, worker int) *writer {
	w := &writer{txn: t, worker: worker, files: map[string]*file{}}
	if l := t.layout; len(l.partitionBy) > 0 {
		w.splitter = hive.NewSplitter(l.schema, l.partitionBy, t.sink.config.TimeZone)
	}
	return w
}

func (w *writer) Write(ctx context.Context, rows sink.Rows) ([]sink.Refusal, error) {
	stored := w.project(rows.Record)
	if w.splitter == nil {
		return nil, w.append(ctx, "", stored)
	}
	groups, refusals := w.splitter.Split(rows.Record)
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

func (w *writer) project(rec arrow.Record) arrow.Record {
	if l := w.txn.layout; !l.whole {
		return reshape.Rows(rec, l.fileSchema)
	}
	return rec
}

func (w *writer) append(ctx context.Context, folder string, rec arrow.Record) (err error) {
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
	if f.encoder.Size() >= w.txn.sink.config.TargetFileSize {
		if err := w.finish(ctx, f); err != nil {
			return err
		}
	}
	if w.memory > w.txn.batch.Memory {
		return w.relieve(ctx)
	}
	return w.limitDescriptors(ctx)
}

// relieve frees a quarter of the memory, largest files first. A file with rows
// enough for a decent row group goes on; a smaller one ends, since tiny row
// groups cost readers more than tiny files.
func (w *writer) relieve(ctx context.Context) error {
	budget := w.txn.batch.Memory
	largestFirst := func(a, b *file) int { return cmp.Or(cmp.Compare(b.memory, a.memory), cmp.Compare(a.folder, b.folder)) }
	for _, f := range slices.SortedFunc(maps.Values(w.files), largestFirst) {
		var err error
		switch {
		case w.memory <= budget/4*3:
			return nil
		case w.files[f.folder] != f: // ended for its descriptor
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
func (w *writer) limitDescriptors(ctx context.Context) error {
	if w.onDisk < max(2, maxOpenFiles/max(1, w.txn.batch.Writers)) {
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

func (w *writer) Close(ctx context.Context) (sink.Staged, error) {
	for _, folder := range slices.Sorted(maps.Keys(w.files)) {
		if err := w.finish(ctx, w.files[folder]); err != nil {
			return nil, err
		}
	}
	return json.Marshal(w.finished)
}

// abandon releases the unfinished files, and lists what may be on disk.
func (w *writer) abandon() []string {
	for _, f := range w.files {
		f.encoder.Discard()
		if f.upload != nil {
			f.upload.Abandon()
		}
	}
	clear(w.files)
	return w.begun
}
