package fileaudit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/lake/parquetscan"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/sink/audit"
)

// Scanner returns the [audit.Content.Scan] for files that [Check] found sound.
func Scanner(store storage.Store, files []File, columns audit.Columns) func(context.Context, func(*audit.Row)) error {
	return func(ctx context.Context, visit func(*audit.Row)) error {
		for i := range files {
			f, begun := &files[i], false
			deleted, err := f.deleted(ctx)
			if err != nil {
				return err
			}
			_, err = read(ctx, store, f, func(file io.ReaderAt, size int64) error {
				if begun {
					return errors.New("it was published while it was read; try again")
				}
				begun = true
				opened, err := parquetscan.Open(file, size)
				if err != nil {
					return err
				}
				var position uint64
				return scan(ctx, f, opened, columns, func(row *audit.Row) {
					if deleted == nil || !deleted.Contains(position) {
						visit(row)
					}
					position++
				})
			})
			if err != nil {
				return fmt.Errorf("read the offsets in %s: %w", store.Path(f.Name), err)
			}
		}
		return nil
	}
}

func (f *File) deleted(ctx context.Context) (*roaring64.Bitmap, error) {
	if f.Deleted == nil {
		return nil, nil
	}
	return f.Deleted(ctx)
}

func scan(ctx context.Context, f *File, opened *parquetscan.File, columns audit.Columns, visit func(*audit.Row)) error {
	blank := audit.Row{Offset: audit.Unknown, Partition: audit.Unknown}
	var fields []arrow.Field
	var places []int
	for place, name := range columns {
		if text := f.Values[strings.ToLower(name)]; text != "" {
			setText(&blank, place, text)
		}
		for _, stored := range opened.Names() {
			if t := opened.TypeOf(stored); t != nil && strings.EqualFold(stored, name) {
				fields, places = append(fields, arrow.Field{Name: stored, Type: t, Nullable: true}), append(places, place)
			}
		}
	}
	return opened.Records(ctx, parquetscan.Options{Schema: arrow.NewSchema(fields, nil)}, func(rec arrow.Record, _ int64) error {
		visitRows(rec, places, blank, visit)
		return nil
	})
}

// visitRows passes on a record's rows. Places has each column's place in
// [audit.Columns], and blank the values of the other places.
func visitRows(rec arrow.Record, places []int, blank audit.Row, visit func(*audit.Row)) {
	row := new(audit.Row)
	for i := range int(rec.NumRows()) {
		*row = blank
		for c, place := range places {
			set(row, place, rec.Column(c), i)
		}
		visit(row)
	}
}

func set(r *audit.Row, place int, column arrow.Array, i int) {
	if column.IsNull(i) {
		setText(r, place, "")
		return
	}
	switch c := column.(type) {
	case *array.Int64:
		setNumber(r, place, c.Value(i))
	case *array.Int32:
		setNumber(r, place, int64(c.Value(i)))
	case *array.Binary:
		setText(r, place, c.ValueString(i))
	default:
		setText(r, place, c.ValueStr(i))
	}
}

func setNumber(r *audit.Row, place int, n int64) {
	switch place {
	case audit.OffsetColumn:
		r.Offset = n
	case audit.PartitionColumn:
		r.Partition = n
	}
}

func setText(r *audit.Row, place int, text string) {
	switch place {
	case audit.TopicColumn:
		r.Topic = text
	case audit.JobColumn:
		r.Job = text
	case audit.SinkColumn:
		r.Sink = text
	default:
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			n = audit.Unknown
		}
		setNumber(r, place, n)
	}
}
