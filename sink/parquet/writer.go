package parquet

import (
	"context"
	"encoding/json"
	"fmt"
	"path"

	"github.com/weir/weir/internal/lake/datafile"
	"github.com/weir/weir/sink"
)

// A writer stages one worker's files.
type writer struct {
	txn    *txn
	worker int
	files  *datafile.Writer
	// folder is set for rows that have left their partition columns behind.
	folder string
}

func newWriter(t *txn, worker int) *writer { return newWriterOf(t, worker, t.layout.Layout, t.format) }

func newWriterOf(t *txn, worker int, l datafile.Layout, format datafile.Format) *writer {
	w := &writer{txn: t, worker: worker}
	w.files = datafile.NewWriter(datafile.Config{
		Format: format, Layout: l, Store: t.sink.store, TimeZone: t.sink.config.TimeZone,
		Memory: t.batch.Memory, Writers: t.batch.Writers,
		Name: func(folder string, number int) string { return w.describe(folder, number).move().From },
	})
	return w
}

// describe gives a file's two names.
func (w *writer) describe(folder string, number int) dataFile {
	t := w.txn
	unique := fmt.Sprintf("%s-%d-%d", t.id, w.worker, number)
	return dataFile{Staged: t.stagedName(unique), Path: path.Join(w.folder, folder, t.format.FileName(t.batch.BatchID, unique))}
}

func (w *writer) Write(ctx context.Context, rows sink.Rows) ([]sink.Refusal, error) {
	return w.files.Write(ctx, rows.Record)
}

func (w *writer) Close(ctx context.Context) (sink.Staged, error) {
	finished, err := w.files.Close(ctx)
	if err != nil {
		return nil, err
	}
	files := make([]dataFile, len(finished))
	for i, f := range finished {
		files[i] = w.describe(f.Folder, f.Number)
		files[i].Rows, files[i].Bytes, files[i].Checksum = f.Rows, f.Bytes, &f.Checksum
	}
	return json.Marshal(files)
}

// abandon releases the unfinished files, and lists every staged name that may exist.
func (w *writer) abandon() (staged []string) {
	for _, name := range w.files.Abandon() {
		staged = append(staged, path.Base(name))
	}
	return staged
}
