package parquetscan

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/parquet-go/parquet-go/format"
)

const (
	// A record ends at recordRows, or soon after recordBytes.
	recordRows, recordBytes = 8192, 4 << 20
	// The columns share readBytes for reading ahead, since each read may be a request.
	readBytes, minReadBytes, maxReadBytes = 32 << 20, 16 << 10, 4 << 20
)

// Options choose what [File.Records] reads. The zero value reads everything.
type Options struct {
	// Schema is that of the records, and nil means the file's own. Its columns and
	// struct fields are found by name, in another letter case if need be. One that
	// the file lacks is null, and one that it has in a narrower type is widened.
	Schema *arrow.Schema
	// ByID finds the fields that have an id (see package fieldid) by that alone.
	ByID bool
	// Needs, if set, is asked whether any row from first up to end is needed.
	// If none is, that row group is not read.
	Needs func(first, end int64) bool
}

// Records passes on the file's rows in order, with the position in the file of
// each record's first. A record is in Go memory of its own: it may be kept, and
// needs no Release. An error of use's is returned as it is.
func (f *File) Records(ctx context.Context, o Options, use func(rec arrow.Record, first int64) error) error {
	s, err := f.newScan(o)
	if err != nil {
		return err
	}
	var first int64
	for i := range f.groups {
		group := &f.groups[i]
		end := first + group.NumRows
		if first == end || (o.Needs != nil && !o.Needs(first, end)) {
			first = end
			continue
		}
		if err := f.source.guard(func() error { return s.begin(f.source, group) }); err != nil {
			return err
		}
		for first < end {
			var rec arrow.Record
			err := f.source.guard(func() (err error) {
				rec, err = s.next(end - first)
				return err
			})
			if err := cmp.Or(ctx.Err(), err); err != nil {
				return err
			}
			if err := use(rec, first); err != nil {
				return err
			}
			first += rec.NumRows()
		}
	}
	return nil
}

// A scan is one pass over some of a file's columns.
type scan struct {
	schema  *arrow.Schema
	columns []*column
	cursors []*cursor
}

func (f *File) newScan(o Options) (s *scan, err error) {
	if o.ByID && !f.hasIDs && len(f.root.members) > 0 {
		return nil, &FormatError{errors.New("its columns have no field ids")}
	}
	if o.Schema == nil {
		if o.Schema, err = f.Schema(); err != nil {
			return nil, err
		}
	}
	p := planner{byID: o.ByID, calendar: f.calendar}
	columns, err := p.fields(f.root, o.Schema.Fields())
	if err != nil {
		return nil, &FormatError{err}
	}
	return &scan{schema: o.Schema, columns: columns, cursors: p.cursors}, nil
}

// each does one thing to every cursor, and names the column in an error.
func (s *scan) each(do func(*cursor) error) error {
	for _, c := range s.cursors {
		if err := do(c); err != nil {
			return fmt.Errorf("column %s: %w", c.pages.leaf.path, err)
		}
	}
	return nil
}

func (s *scan) begin(file *source, group *format.RowGroup) error {
	return s.each(func(c *cursor) error {
		buffer := min(max(readBytes/len(s.cursors), minReadBytes), maxReadBytes)
		return c.pages.begin(file, &group.Columns[c.pages.leaf.column], buffer)
	})
}

// next reads one record from a row group that has so many rows left.
func (s *scan) next(left int64) (arrow.Record, error) {
	rows, err := s.take(int(min(left, recordRows)))
	if err == nil && int64(rows) == left {
		err = s.each(func(c *cursor) error {
			more, err := c.more()
			if more {
				return errors.New("it goes on after the last row")
			}
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	arrays := make([]arrow.Array, len(s.columns))
	for i, c := range s.columns {
		data, err := c.assemble(rows)
		if err != nil {
			return nil, err
		}
		arrays[i] = array.MakeFromData(data)
	}
	return array.NewRecord(s.schema, arrays, int64(rows)), nil
}

// take moves the cursors on together, in steps that each can take from the page
// that it holds, so that long values end a record early.
func (s *scan) take(most int) (rows int, err error) {
	for _, c := range s.cursors {
		c.reset()
	}
	for size := 0; rows < most && size < recordBytes; {
		step := most - rows
		err := s.each(func(c *cursor) (err error) {
			step, err = c.fit(step, recordBytes/len(s.cursors))
			return err
		})
		if err != nil {
			return 0, err
		}
		size = 0
		err = s.each(func(c *cursor) error {
			err := c.take(step)
			size += c.size()
			return err
		})
		if err != nil {
			return 0, err
		}
		rows += step
	}
	return rows, nil
}
