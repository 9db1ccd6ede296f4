package delta

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltascan"
	"github.com/weir/weir/internal/lake/deltavector"
	"github.com/weir/weir/internal/lake/rowindex"
	"github.com/weir/weir/internal/spark/ddl"
)

// maxFollowed is the most commits that cost less to read than a checkpoint.
const maxFollowed = 500

// A tableIndex keeps the list of a table's files, and an index of their keys, at
// the version that it last followed. After the first, a version costs what it changes.
type tableIndex struct {
	*rowindex.Index
	identity string
	zone     *time.Location

	// table is nil until a version has been followed, and layout is the one that it was read by.
	table    *deltascan.Table
	layout   *upsertLayout
	follower deltalog.Follower
	files    *fileChanges
	graves   graves
}

// indexFor returns the sink's index, and starts another once the layout needs that.
func (s *tableSink) indexFor(u *upsertLayout) *tableIndex {
	if s.index == nil || s.index.identity != u.identity {
		s.closeIndex()
		files := &fileChanges{map[string]*deltalog.Add{}, map[string]*deltalog.Add{}}
		s.index = &tableIndex{
			Index: rowindex.New(s.config.IndexCache, u.identity), identity: u.identity, zone: s.config.TimeZone,
			follower: deltalog.Follower{Set: files}, files: files,
		}
	}
	return s.index
}

func (s *tableSink) closeIndex() {
	if s.index != nil {
		s.index.Close()
		s.index = nil
	}
}

// follow moves to a version. Known has the positions of some deletion vectors, which need not be read.
func (x *tableIndex) follow(ctx context.Context, u *upsertLayout, table *deltascan.Table, known map[vectorPlace]*roaring64.Bitmap, memory int64) error {
	graves, err := readGraves(table.Txns, u.scope)
	if err != nil {
		return err
	}
	if x.table != nil && table.Version-x.table.Version > maxFollowed {
		x.follower.Forget()
	}
	if table.Version >= 0 {
		if err := x.follower.MoveTo(ctx, table.Snapshot); err != nil {
			return err
		}
	}
	files, err := x.withVectors(ctx, table, known)
	if err != nil {
		return err
	}
	// Nothing below fails, so the list is that of one version.
	for name, add := range x.files.changed {
		x.files.adds[name] = add
		if add == nil {
			delete(x.files.adds, name)
			x.Remove(name)
		}
	}
	x.files.changed = map[string]*deltalog.Add{}
	for _, f := range files {
		x.Put(f)
	}
	x.followGraves(graves)
	x.table, x.layout = table, u
	return x.Update(ctx, table.Version, memory, x.scan)
}

func (x *tableIndex) followGraves(next graves) {
	names := next.names()
	for _, name := range x.graves.names() {
		if !slices.Contains(names, name) {
			x.Remove(name)
		}
	}
	for _, name := range names {
		x.Put(rowindex.File{Name: name, Graves: true, Deleted: roaring64.New()})
	}
	x.graves = next
}

// fileChanges is a [deltalog.FileSet] that notes how the table differs from a list of files.
type fileChanges struct {
	// adds has the list by name, and changed has nil for the files that are gone.
	adds, changed map[string]*deltalog.Add
}

func (c *fileChanges) Add(name string, f *deltalog.Add, _ int64) { c.changed[name] = f }
func (c *fileChanges) Remove(name string)                        { c.changed[name] = nil }

func (c *fileChanges) Clear() {
	clear(c.changed)
	for name := range c.adds {
		c.Remove(name)
	}
}

// A vectorPlace tells a deletion vector in a file from every other.
type vectorPlace struct {
	file   string
	offset int32
}

func placeOf(v *deltalog.DeletionVector) vectorPlace {
	if v == nil || v.Offset == nil {
		return vectorPlace{}
	}
	return vectorPlace{v.PathOrInlineDv, *v.Offset}
}

// withVectors reads the deletion vectors that are new.
func (x *tableIndex) withVectors(ctx context.Context, table *deltascan.Table, known map[vectorPlace]*roaring64.Bitmap) ([]rowindex.File, error) {
	changed := x.files.changed
	files := make([]rowindex.File, 0, len(changed))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		add, old := changed[name], x.files.adds[name]
		if add == nil {
			continue
		}
		files = append(files, rowindex.File{Name: name, Size: add.Size, Deleted: known[placeOf(add.DeletionVector)]})
		switch f := &files[len(files)-1]; {
		case f.Deleted != nil:
		case old != nil && deltalog.SameVector(old.DeletionVector, add.DeletionVector):
			f.Deleted = x.File(name).Deleted
		case add.DeletionVector == nil:
			f.Deleted = roaring64.New()
		default:
			group.Go(func() (err error) {
				f.Deleted, err = deltavector.Read(ctx, table.Store(), add.DeletionVector)
				return err
			})
		}
	}
	return files, group.Wait()
}

// add gives the log's action for a live file.
func (x *tableIndex) add(f *rowindex.File) *deltalog.Add { return x.files.adds[f.Name] }

// scan is a [rowindex.Scan].
func (x *tableIndex) scan(ctx context.Context, f *rowindex.File, visit func(key, sequence []byte, position int64) error) error {
	if f.Graves {
		return scanGraves(ctx, x.table.Store(), f.Name, x.layout, visit)
	}
	o := deltascan.Options{Columns: ddl.Names(x.layout.identifying), TimeZone: x.zone}
	return x.table.ScanFile(ctx, x.add(f), o, func(rows deltascan.Rows) error {
		return x.layout.schema.Keys(rows.Record, func(row int, key, sequence []byte) error { return visit(key, sequence, rows.Positions[row]) })
	})
}
