package upsert

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/lake/rowindex"
	"github.com/weir/weir/internal/rows/column"
	"github.com/weir/weir/internal/rows/gather"
	"github.com/weir/weir/internal/rows/rowcodec"
	"github.com/weir/weir/internal/rows/spill"
	"github.com/weir/weir/internal/spark/ddl"
)

// waiting has the outcomes that need their stored rows, sorted by where those are.
// A value has the origin, the kept columns and the row, and is empty for a delete.
type waiting struct {
	sorter    *spill.Sorter
	positions Positions
	// kept has every column that any of them keeps.
	kept       columnSet
	key, value []byte
	// err is the sorter's first.
	err error
}

// labelOf deals files evenly to a sorter's shards. No two have the same.
func labelOf(f *rowindex.File) uint32 { return f.Number * 2654435761 }

// appendPlace gives a position five bytes, so that the sorter's prefix has most of it.
func appendPlace(to []byte, f *rowindex.File, position int64) []byte {
	to = binary.BigEndian.AppendUint32(to, labelOf(f))
	return append(binary.BigEndian.AppendUint32(to, uint32(position>>8)), byte(position))
}

func (w *waiting) add(row rowindex.Row, o outcome) {
	w.positions.add(row.File, row.Position)
	w.key, w.value = appendPlace(w.key[:0], row.File, row.Position), w.value[:0]
	if o.row != nil {
		w.kept = w.kept.union(o.kept)
		w.value = append(appendBytes(o.append(w.value), o.kept), o.row...)
	}
	if w.err == nil {
		w.err = w.sorter.Add(w.key, w.value)
	}
}

// A completion is what all the resolvers wait for.
type completion struct {
	sorters   []*spill.Sorter
	positions Positions
	files     map[uint32]*rowindex.File
	// columns are those to read, and places has each column's among them.
	columns, places []int
}

// completeAll reads each file at most once, and closes the outputs.
func completeAll(ctx context.Context, resolvers []*resolver) error {
	c := completion{positions: Positions{}, files: map[uint32]*rowindex.File{}}
	first := resolvers[0]
	kept := columnSet{}.with(first.Identifying[0]) // a row's id comes only with some column
	for _, r := range resolvers {
		c.sorters, kept = append(c.sorters, r.waiting.sorter), kept.union(r.waiting.kept)
		c.positions.take(r.waiting.positions)
	}
	for f := range c.positions {
		c.files[labelOf(f)] = f
	}
	for i := range first.Rows.NumFields() {
		c.places = append(c.places, len(c.columns))
		if first.target.Feed || kept.has(i) {
			c.columns = append(c.columns, i)
		}
	}
	return inParallel(ctx, resolvers, func(ctx context.Context, shard int, r *resolver) error {
		if err := r.complete(ctx, &c, spill.Merge(c.sorters, shard, r.memory/16)); err != nil {
			return err
		}
		return r.output.Close(ctx)
	})
}

func (r *resolver) complete(ctx context.Context, c *completion, sorted *spill.Stream) error {
	for sorted.Key != nil {
		label := binary.BigEndian.Uint32(sorted.Key)
		f := c.files[label]
		err := r.target.Read(ctx, f, c.positions[f], c.columns, func(rows Stored) error { return r.completeRows(ctx, c, sorted, f, rows) })
		if err != nil {
			return err
		}
		if sorted.Key != nil && binary.BigEndian.Uint32(sorted.Key) == label {
			return lacksRows(f)
		}
	}
	if sorted.Err != nil {
		return sorted.Err
	}
	return r.flush(ctx, true)
}

func lacksRows(f *rowindex.File) error {
	return fmt.Errorf("the table's file %s no longer has the rows that it had; restore it from a copy", f.Name)
}

func (r *resolver) completeRows(ctx context.Context, c *completion, sorted *spill.Stream, f *rowindex.File, rows Stored) error {
	columns := rowcodec.Bind(nil, rows.Record.Columns()...)
	var updated, deleted []int32
	var place, row []byte
	for i, position := range rows.Positions {
		switch place = appendPlace(place[:0], f, position); {
		case sorted.Err != nil:
			return sorted.Err
		case !bytes.Equal(sorted.Key, place):
			return lacksRows(f)
		case len(sorted.Value) == 0:
			deleted = append(deleted, int32(i))
			sorted.Next()
			continue
		}
		from, rest := cutOrigin(sorted.Value)
		kept, whole := cutBytes(rest)
		if len(kept) > 0 {
			row = row[:0]
			for column, value := range r.reducer.splitter.split(whole) {
				if columnSet(kept).has(column) {
					row = columns[c.places[column]].Append(row, i)
				} else {
					row = append(row, value...)
				}
			}
			whole = row
		}
		updated = append(updated, int32(i))
		r.rows.add(whole, from)
		if rows.IDs != nil {
			r.rows.ids = append(r.rows.ids, rows.IDs[i])
		}
		sorted.Next()
		if r.rows.isFull() {
			if err := r.flush(ctx, true); err != nil {
				return err
			}
		}
	}
	if err := r.retire(ctx, rows.Record, updated, true); err != nil {
		return err
	}
	return r.retire(ctx, rows.Record, deleted, false)
}

func (r *resolver) retire(ctx context.Context, rec arrow.Record, rows []int32, updated bool) error {
	if !r.target.Feed || len(rows) == 0 {
		return nil
	}
	return r.output.Retire(ctx, gather.Rows(rec, rows), updated)
}

// A record ends at one of these, which keep it within a core's cache.
const recordRows, recordBytes = 4096, 512 << 10

// A rowBuilder turns encoded rows into records.
type rowBuilder struct {
	*column.Table
	decoder *rowcodec.Decoder
	// bytes is the size so far. A row takes at least rowBytes, even if it is all nulls.
	bytes, rowBytes int
	origins         []origin
	ids             []int64
}

func newRowBuilder(schema *arrow.Schema) (*rowBuilder, error) {
	table, err := column.NewTable(schema)
	if err != nil {
		return nil, err
	}
	decoder, err := rowcodec.NewDecoder(schema.Fields(), ddl.Names(schema), table.Children())
	return &rowBuilder{Table: table, decoder: decoder, rowBytes: 8 * schema.NumFields()}, err
}

func (b *rowBuilder) add(row []byte, from origin) {
	b.decoder.Row(row)
	b.EndStruct()
	b.bytes, b.origins = b.bytes+max(len(row), b.rowBytes), append(b.origins, from)
}

func (b *rowBuilder) isFull() bool { return b.Len() >= recordRows || b.bytes >= recordBytes }

func (b *rowBuilder) reset() {
	b.Reset()
	b.bytes, b.origins, b.ids = 0, b.origins[:0], b.ids[:0]
}
