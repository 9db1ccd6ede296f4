package parquet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math"
	"path"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/google/uuid"

	"github.com/weir/weir/internal/lake/compact"
	"github.com/weir/weir/internal/lake/datafile"
	"github.com/weir/weir/internal/lake/parquetscan"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/sink"
)

// rewritesName names the chain in which each manifest replaces some of a job's files
// by one. It is apart from the job's own, so that a running job loses no slot to it.
//
// Invariants:
//  1. A rewrite takes only files that are there once the one before it is published.
//     So no two rewrites take the same file.
//  2. Its file is staged and durable before any of the others is deleted, and gets
//     its name after they all are. Any process that sweeps the folder finishes that.
func rewritesName(job string) string { return chainName(job) + "-rewrites" }

// rewritten is what became of some files.
type rewritten struct {
	// file has the rows of those that are replaced, if any are.
	file     dataFile
	replaced []dataFile
	// unlike lists those with other columns than the first, and damage describes those that cannot be read.
	unlike []dataFile
	damage []string
}

// A rewriter copies files into one.
type rewriter struct {
	*txn
	rewritten
	// columns is the first file's schema, as text.
	columns string
	writer  *writer
}

// rewrite merges those of one folder's files that have the same columns as the first.
func (s *folderSink) rewrite(ctx context.Context, m sink.Maintenance, files []dataFile) (rewritten, error) {
	c := s.chainNamed(rewritesName(m.Job))
	if err := c.refresh(ctx); err != nil {
		return rewritten{}, err
	}
	if err := s.checkBarrier(ctx, m.Job, c); err != nil {
		return rewritten{}, err
	}
	if err := s.sweep(ctx, c); err != nil {
		return rewritten{}, err
	}
	stamp := sink.Stamp{Job: m.Job, Writer: uuid.NewString(), BatchID: c.length, Time: time.Now().Truncate(time.Millisecond)}
	r := &rewriter{txn: newTxn(s, c, &layout{}, sink.Batch{Stamp: stamp, After: c.length - 1, Writers: 1, Memory: m.Memory / 2})}
	err := r.copyAll(ctx, files)
	if err == nil && len(r.replaced) > 1 {
		if err = r.commit(ctx); err == nil {
			return r.rewritten, nil
		}
	}
	if errors.Is(err, sink.ErrFenced) {
		err = fmt.Errorf("%w: another process is compacting the folder; let it finish", sink.ErrFenced)
	}
	r.replaced = nil
	return r.rewritten, errors.Join(err, r.Abort(context.WithoutCancel(ctx)))
}

// copyAll reads several files at once, as far as the memory allows.
func (r *rewriter) copyAll(ctx context.Context, files []dataFile) error {
	describe := func(f dataFile) (string, int64) { return f.Path, f.Bytes }
	return compact.ReadAhead(ctx, r.sink.store, files, r.batch.Memory, describe, func(f dataFile, content []byte) (err error) {
		if content == nil {
			content, err = r.sink.store.Get(ctx, f.Path)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil // another rewrite or a reset has taken it
		case err != nil:
			return err
		}
		return r.copyFile(ctx, f, content)
	})
}

func (r *rewriter) copyFile(ctx context.Context, f dataFile, content []byte) error {
	name := r.sink.store.Path(f.Path)
	// A new file would give the damage a good checksum.
	if int64(len(content)) != f.Bytes || f.Checksum != nil && crc32.Checksum(content, datafile.ChecksumTable) != *f.Checksum {
		r.damage = append(r.damage, name+" is damaged, so it is left as it is; weir verify says more")
		return nil
	}
	opened, err := parquetscan.Open(bytes.NewReader(content), f.Bytes)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	schema, err := opened.Schema()
	if err == nil && r.writer == nil {
		err = r.start(schema, path.Dir(f.Path))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if ddl.Format(schema) != r.columns {
		r.unlike = append(r.unlike, f)
		return nil
	}
	r.replaced = append(r.replaced, f)
	return opened.Records(ctx, parquetscan.Options{}, func(rec arrow.Record, _ int64) error {
		_, err := r.writer.files.Write(ctx, rec) // only a partition column can make it refuse a row
		return err
	})
}

func (r *rewriter) start(schema *arrow.Schema, folder string) (err error) {
	if r.layout.Layout, err = datafile.NewLayout(schema, nil, schema); err != nil {
		return err
	}
	r.format.TargetSize = math.MaxInt64
	r.columns, r.writer = ddl.Format(schema), newWriter(r.txn, 0)
	r.writer.folder = folder
	r.writers = append(r.writers, r.writer)
	return nil
}

func (r *rewriter) commit(ctx context.Context) error {
	staged, err := r.writer.Close(ctx)
	if err != nil {
		return err
	}
	written, err := parseStaged([]sink.Staged{staged})
	if err != nil {
		return err
	}
	var rows int64
	for _, f := range r.replaced {
		rows += f.Rows
	}
	if len(written) != 1 || written[0].Rows != rows {
		return fmt.Errorf("the %d files from %s on do not hold the %d rows that their manifests list; run weir verify",
			len(r.replaced), r.sink.store.Path(r.replaced[0].Path), rows)
	}
	// The folder may have been converted while the files were copied.
	if err := r.sink.refuseDelta(ctx); err != nil {
		return err
	}
	r.file, r.removes = written[0], r.replaced
	return r.Commit(ctx, sink.Outcome{}, []sink.Staged{staged})
}
