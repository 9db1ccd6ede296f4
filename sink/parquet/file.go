package parquet

import (
	"context"
	"fmt"
	"path"

	"github.com/weir/weir/internal/parquetfile"
	"github.com/weir/weir/internal/storage"
)

// maxRowGroupBytes keeps a writer well below a generous budget: larger row
// groups make files no smaller.
const maxRowGroupBytes = 32 << 20

// fileOverhead is the memory of a file beside its buffers, for each column.
const fileOverhead = 1 << 10

// A file is a Parquet file being written. It exists on disk from its first byte.
type file struct {
	dataFile
	folder   string
	encoder  *parquetfile.Writer
	upload   storage.Upload
	memory   int64
	lastUsed int64
	// open creates the file. It is set for the length of one call to the encoder.
	open func() (storage.Upload, error)
}

// Write receives the encoder's output.
func (f *file) Write(p []byte) (n int, err error) {
	if f.upload == nil {
		if f.upload, err = f.open(); err != nil {
			return 0, err
		}
	}
	n, err = f.upload.Write(p)
	f.Bytes += int64(n)
	return n, err
}

func (w *writer) begin(folder string) (f *file, err error) {
	t := w.txn
	unique := fmt.Sprintf("%s-%d-%d", t.id, w.worker, len(w.begun))
	f = &file{folder: folder}
	f.Staged = t.slot.stagedName(unique)
	f.Path = path.Join(folder, fmt.Sprintf("part-%05d-%s%s.parquet", t.batch.BatchID, unique, codecSuffix(t.sink.codec)))
	options := parquetfile.Options{Codec: t.sink.codec, RowGroupBytes: int(min(t.batch.Memory, maxRowGroupBytes))}
	if f.encoder, err = parquetfile.NewWriter(f, t.layout.fileSchema, options); err != nil {
		return nil, err
	}
	w.begun, w.files[folder] = append(w.begun, f.Staged), f
	return f, nil
}

func codecSuffix(c parquetfile.Codec) string {
	if c == parquetfile.Uncompressed {
		return ""
	}
	return "." + c.String()
}

// use calls the file's encoder, and keeps the writer's accounts.
func (w *writer) use(ctx context.Context, f *file, call func() error) error {
	f.open = func() (storage.Upload, error) {
		w.onDisk++
		return w.txn.sink.store.Stream(ctx, f.move().From)
	}
	err := call()
	held := f.encoder.Memory() + fileOverhead*int64(w.txn.layout.fileSchema.NumFields())
	w.memory, f.memory = w.memory+held-f.memory, held
	return err
}

// finish writes the file's footer and makes its content durable.
func (w *writer) finish(ctx context.Context, f *file) error {
	if err := w.use(ctx, f, f.encoder.Close); err != nil {
		return err
	}
	delete(w.files, f.folder)
	w.memory -= f.memory
	w.onDisk--
	w.finished = append(w.finished, f.dataFile)
	return f.upload.Close()
}
