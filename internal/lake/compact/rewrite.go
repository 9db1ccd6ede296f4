package compact

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/lake/datafile"
	"github.com/weir/weir/internal/storage"
)

// discardTimeout bounds the wait of a job that stops.
const discardTimeout = 2 * time.Second

// A Scan passes on a file's live rows in order, in the schema of the new file.
// The content is nil unless it has been read ahead.
type Scan[H any] func(f File[H], content []byte, use func(arrow.Record) error) error

// A Rewritten is a group with its new file, which no commit names yet.
type Rewritten[H any] struct {
	Group Group[H]
	// File has the group's live rows in order. It is nil if there are none.
	File *datafile.File
	// starts has the position in File of each old file's first live row.
	starts []int64
}

// Rewrite copies a group into one file. The config must have no partition
// columns, and its memory covers the reading too. A failure leaves no file.
func Rewrite[H any](ctx context.Context, c datafile.Config, g Group[H], scan Scan[H]) (Rewritten[H], error) {
	c.TargetSize, c.Memory, c.Writers = math.MaxInt64, c.Memory/2, 1
	w, r := datafile.NewWriter(c), Rewritten[H]{Group: g}
	var rows int64
	describe := func(f File[H]) (string, int64) { return f.Name, f.Bytes }
	err := ReadAhead(ctx, c.Store, g, c.Memory/2, describe, func(f File[H], content []byte) error {
		r.starts = append(r.starts, rows)
		return scan(f, content, func(rec arrow.Record) error {
			rows += rec.NumRows()
			_, err := w.Write(ctx, rec) // only a partition column can make it refuse a row
			return err
		})
	})
	var written []datafile.File
	if err == nil {
		written, err = w.Close(ctx)
	}
	if err != nil {
		return r, errors.Join(err, Discard(ctx, c.Store, w.Abandon()))
	}
	if len(written) > 0 {
		r.File = &written[0]
	}
	return r, nil
}

// Carry adds to deleted the new positions of the rows that the group's file at an
// index has lost since it was read. It reports false if any row has come back.
func (r Rewritten[H]) Carry(deleted *roaring64.Bitmap, index int, before, now *roaring64.Bitmap) bool {
	if before.AndCardinality(now) != before.GetCardinality() {
		return false
	}
	for lost := roaring64.AndNot(now, before).Iterator(); lost.HasNext(); {
		at := lost.Next()
		deleted.Add(uint64(r.starts[index]) + at - before.Rank(at))
	}
	return true
}

// Discard deletes files that no commit will name, even if the context has ended.
func Discard(ctx context.Context, store storage.Store, names []string) error {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(discardTimeout, cancel) })()
	for _, name := range names {
		if err := store.Delete(lasting, name); err != nil {
			return err
		}
	}
	return nil
}
