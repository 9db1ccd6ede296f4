package deltascan

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltaschema"
	"github.com/weir/weir/internal/lake/deltavector"
	"github.com/weir/weir/internal/lake/parquetscan"
	"github.com/weir/weir/internal/rows/gather"
	"github.com/weir/weir/internal/storage"
)

// Options choose what a scan gives. The zero value gives every column of every live row.
type Options struct {
	// Columns are as for [Table.Schema].
	Columns []string
	// TimeZone is that of a partition's timestamp that names none. Nil means UTC.
	TimeZone *time.Location
	// Only, if set, holds the positions in the file that are wanted. Row groups without any are not read.
	Only *roaring64.Bitmap
	// RowTracking asks for [Rows.IDs] and [Rows.Versions], which the table must have enabled.
	RowTracking bool
	// Content, if set, is that of the file given to [Table.ScanFile], which then does not read it.
	Content []byte
}

// ErrDamaged is wrapped where the log's account of a file does not fit the file.
var ErrDamaged = errors.New("it is not as the log describes it")

// Rows are some live rows of one file, at least one. They may be kept, and need no Release.
type Rows struct {
	Record arrow.Record
	File   *deltalog.Add
	// Positions has each row's place in the file, as a deletion vector counts it.
	Positions []int64
	// IDs and Versions have each row's stable id and commit version, if they were asked for.
	IDs, Versions []int64
}

// Scan passes on the table's rows, in the order of the files' names, so that one
// version always gives the same order. For that it holds the list of files, without
// their statistics; Files and [Table.ScanFile] do not.
func (t *Table) Scan(ctx context.Context, o Options, use func(Rows) error) error {
	p, err := t.plan(o)
	if err != nil {
		return err
	}
	var files []*deltalog.Add
	err = t.Files(ctx, func(f *deltalog.Add) error {
		f.Stats = nil
		files = append(files, f)
		return nil
	})
	slices.SortFunc(files, func(a, b *deltalog.Add) int { return strings.Compare(a.Path, b.Path) })
	for i := 0; i < len(files) && err == nil; i++ {
		err = t.scanFile(ctx, p, files[i], use)
	}
	return err
}

// ScanFile passes on a file's live rows in order. An error of use's is returned as
// it is, and that for a file which is gone wraps fs.ErrNotExist.
func (t *Table) ScanFile(ctx context.Context, file *deltalog.Add, o Options, use func(Rows) error) error {
	p, err := t.plan(o)
	if err != nil {
		return err
	}
	return t.scanFile(ctx, p, file, use)
}

func (t *Table) scanFile(ctx context.Context, p *plan, file *deltalog.Add, use func(Rows) error) error {
	store, name, err := storage.Resolve(t.Store(), deltalog.Unescape(file.Path))
	if err != nil {
		return err
	}
	s := fileScan{plan: p, file: file}
	if s.deleted, err = deltavector.Read(ctx, t.Store(), file.DeletionVector); err != nil {
		return err
	}
	var stopped error
	err = p.open(ctx, store, name, func(f *parquetscan.File) error {
		if err := s.begin(f.NumRows()); err != nil {
			return fmt.Errorf("%w: %w", ErrDamaged, err)
		}
		o := parquetscan.Options{Schema: p.stored, ByID: t.Mapping() == deltaschema.ByID, Needs: s.needs}
		return f.Records(ctx, o, func(rec arrow.Record, first int64) error {
			if rows := s.live(rec, first); rows.Record != nil {
				stopped = use(rows)
			}
			return stopped
		})
	})
	if err != nil && stopped == nil {
		return fmt.Errorf("read %s: %w", store.Path(name), err)
	}
	return err
}

func (o Options) open(ctx context.Context, store storage.Store, name string, use func(*parquetscan.File) error) error {
	if o.Content == nil {
		return parquetscan.Read(ctx, store, name, use)
	}
	f, err := parquetscan.Open(bytes.NewReader(o.Content), int64(len(o.Content)))
	if err != nil {
		return err
	}
	return use(f)
}

// A fileScan turns one file's records into the table's rows.
type fileScan struct {
	*plan
	file    *deltalog.Add
	deleted *roaring64.Bitmap
	// kept holds the positions to pass on, and is nil if all are.
	kept *roaring64.Bitmap
	// partitionValues is one row, or nil if no partition column is wanted.
	partitionValues arrow.Record
}

func (s *fileScan) begin(rows int64) (err error) {
	if !s.deleted.IsEmpty() && s.deleted.Maximum() >= uint64(rows) {
		return fmt.Errorf("it has %d rows, but its deletion vector names row %d", rows, s.deleted.Maximum())
	}
	if s.RowTracking && (s.file.BaseRowID == nil || s.file.DefaultRowCommitVersion == nil) {
		return errors.New("the table tracks rows, but the log gives this file no row ids")
	}
	switch {
	case s.Only != nil:
		s.kept = roaring64.AndNot(s.Only, s.deleted)
	case !s.deleted.IsEmpty():
		s.kept = roaring64.Flip(s.deleted, 0, uint64(rows))
	}
	if s.partitions.NumFields() > 0 {
		s.partitionValues, err = s.partitionRow(s.file)
	}
	return err
}

func (s *fileScan) needs(first, end int64) bool {
	if s.kept == nil {
		return true
	}
	kept := s.kept.Iterator()
	kept.AdvanceIfNeeded(uint64(first))
	return kept.HasNext() && kept.PeekNext() < uint64(end)
}

func (s *fileScan) positions(first, end int64) []int64 {
	positions := make([]int64, 0, end-first)
	if s.kept == nil {
		for at := first; at < end; at++ {
			positions = append(positions, at)
		}
		return positions
	}
	kept := s.kept.Iterator()
	kept.AdvanceIfNeeded(uint64(first))
	for kept.HasNext() && kept.PeekNext() < uint64(end) {
		positions = append(positions, int64(kept.Next()))
	}
	return positions
}

// live returns no record if none of the rows is to be passed on.
func (s *fileScan) live(rec arrow.Record, first int64) Rows {
	rows := Rows{File: s.file, Positions: s.positions(first, first+rec.NumRows())}
	n := len(rows.Positions)
	if n == 0 {
		return rows
	}
	if n < int(rec.NumRows()) {
		picks := make([]int32, n)
		for i, at := range rows.Positions {
			picks[i] = int32(at - first)
		}
		rec = gather.Rows(rec, picks)
	}
	stored := rec.Columns()
	if s.RowTracking {
		rows.IDs = orDefault(stored[len(stored)-2], func(i int) int64 { return *s.file.BaseRowID + rows.Positions[i] })
		rows.Versions = orDefault(stored[len(stored)-1], func(int) int64 { return *s.file.DefaultRowCommitVersion })
	}
	var partitions []arrow.Array
	if s.partitionValues != nil {
		partitions = gather.Rows(s.partitionValues, make([]int32, n)).Columns()
	}
	rows.Record = s.join(stored, partitions, int64(n))
	return rows
}

func orDefault(column arrow.Array, fallback func(row int) int64) []int64 {
	values := slices.Clone(column.(*array.Int64).Int64Values())
	for i := range values {
		if column.IsNull(i) {
			values[i] = fallback(i)
		}
	}
	return values
}
