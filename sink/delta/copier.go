package delta

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/google/uuid"

	"github.com/weir/weir/internal/lake/compact"
	"github.com/weir/weir/internal/lake/datafile"
	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltascan"
	"github.com/weir/weir/internal/lake/deltaschema"
	"github.com/weir/weir/internal/lake/deltavector"
	"github.com/weir/weir/internal/lake/parquetscan"
)

// A copier moves a table's rows into new files, with all of the table's columns,
// whichever of them the job has.
type copier struct {
	table *deltalog.Snapshot
	// unfit says why the rows cannot be copied faithfully. Nothing below is then set.
	unfit   error
	reader  *deltascan.Table
	options deltascan.Options
	files   datafile.Config
}

// An unreadableError blames one file, which no later attempt would read either.
type unreadableError struct {
	name string
	error
}

func (s *tableSink) newCopier(table *deltalog.Snapshot, budget int64) *copier {
	c := &copier{
		table:   table,
		options: deltascan.Options{TimeZone: s.config.TimeZone, RowTracking: table.Metadata.Enabled("delta.enableRowTracking")},
		files:   datafile.Config{Format: s.format, Store: s.store, Memory: budget},
	}
	if c.unfit = checkTable(table.Protocol, table.Metadata); c.unfit == nil {
		c.unfit = c.planColumns()
	}
	return c
}

func (c *copier) planColumns() (err error) {
	if c.reader, err = deltascan.New(c.table); err != nil {
		return err
	}
	schema, err := c.table.Schema()
	if err != nil {
		return err
	}
	m := c.table.Metadata
	withPartitions := storesPartitions(c.table.Protocol, m)
	var fields []arrow.Field
	for _, f := range schema.Members {
		isPartition := slices.ContainsFunc(m.PartitionColumns, func(name string) bool { return strings.EqualFold(name, f.Name) })
		if f.Kind == deltaschema.Void || (isPartition && !withPartitions) {
			continue
		}
		field, err := f.Arrow(c.table.Mapping())
		if err == nil && hasVoid(f.Type) {
			err = errors.New("has a void field")
		}
		if err != nil {
			return fmt.Errorf("the table's column %s %w", f.Name, err)
		}
		fields, c.options.Columns = append(fields, field), append(c.options.Columns, f.Name)
	}
	var hidden []string
	if c.options.RowTracking {
		for _, f := range deltascan.TrackingFields(m) {
			if f.Name == "" {
				return errors.New("the table tracks rows, but names no column for their ids")
			}
			fields, hidden = append(fields, f), append(hidden, f.Name)
		}
	}
	c.files.Describe = describer(statsColumns(c.table.Protocol, m), hidden)
	stored := arrow.NewSchema(fields, nil)
	c.files.Layout, err = datafile.NewLayout(stored, nil, stored)
	return err
}

func hasVoid(t *deltaschema.Type) bool {
	return t.Kind == deltaschema.Void || slices.ContainsFunc(t.Members, func(f deltaschema.Field) bool { return hasVoid(f.Type) })
}

// copy writes a group's file beside the first of the old ones.
func (c *copier) copy(ctx context.Context, g fileGroup) (rewritten, error) {
	files := c.files
	files.Name = func(string, int) string { return path.Join(path.Dir(g[0].Name), files.FileName(0, uuid.NewString())) }
	return compact.Rewrite(ctx, files, g, func(f liveFile, content []byte, use func(arrow.Record) error) error {
		return c.scan(ctx, f, content, use)
	})
}

func (c *copier) scan(ctx context.Context, f liveFile, content []byte, use func(arrow.Record) error) error {
	location := c.files.Store.Path(f.Name)
	if content != nil && int64(len(content)) != f.Bytes {
		return &unreadableError{f.Name, fmt.Errorf("%s has %d bytes in place of %d", location, len(content), f.Bytes)}
	}
	o := c.options
	o.Content = content
	var copied int64
	var stopped error
	err := c.reader.ScanFile(ctx, f.Handle, o, func(rows deltascan.Rows) error {
		copied += rows.Record.NumRows()
		stopped = use(c.stored(rows))
		return stopped
	})
	if listed, known := f.Handle.Rows(); err == nil && known && copied != listed-f.Deleted {
		return &unreadableError{f.Name, fmt.Errorf("%s has %d rows in place of %d", location, copied, listed-f.Deleted)}
	}
	if stopped == nil && blamesFile(err) {
		return &unreadableError{f.Name, err}
	}
	return err
}

func blamesFile(err error) bool {
	_, malformed := errors.AsType[*parquetscan.FormatError](err)
	return malformed || errors.Is(err, fs.ErrNotExist) || errors.Is(err, deltascan.ErrDamaged) || errors.Is(err, deltavector.ErrDamaged)
}

// stored gives rows the names that they have in files, and their ids.
func (c *copier) stored(rows deltascan.Rows) arrow.Record {
	schema := c.files.FileSchema
	columns := make([]arrow.Array, 0, schema.NumFields())
	for i, column := range rows.Record.Columns() {
		columns = append(columns, deltaschema.Rename(column, schema.Field(i).Type))
	}
	if c.options.RowTracking {
		columns = append(columns, int64Column(rows.IDs), int64Column(rows.Versions))
	}
	return array.NewRecord(schema, columns, rows.Record.NumRows())
}

func int64Column(values []int64) arrow.Array {
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(values))}
	return array.MakeFromData(array.NewData(arrow.PrimitiveTypes.Int64, len(values), buffers, nil, 0, 0))
}

// newAdd describes the new file of a group.
func newAdd(r rewritten) *deltalog.Add {
	return &deltalog.Add{
		Path: escapePath(r.File.Name), PartitionValues: r.Group[0].Handle.PartitionValues,
		Size: r.File.Bytes, ModificationTime: time.Now().UnixMilli(), Stats: &r.File.Stats,
	}
}
