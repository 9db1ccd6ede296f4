// Package csv is a lookup table in a CSV file, or a folder of them.
package csv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/lookup"
	"github.com/weir/weir/lookup/internal/folder"
	"github.com/weir/weir/source/decode/csv"
)

// A Place says where the files are.
type Place = folder.Place

// Config describes the table.
type Config struct {
	Place
	// Syntax says how the files are written. Without a Schema, the header names the
	// columns and the values show their types. With HeaderNever the columns go by
	// position, and HeaderAlways takes even a line of numbers for the header.
	Syntax csv.Config
	// Encoding is that of files without a byte order mark. Empty means UTF-8.
	Encoding string
}

// Open reads the files to learn the table's columns.
func Open(ctx context.Context, c Config) (lookup.Table, error) {
	return folder.Open(ctx, folder.Config{Place: c.Place, Kind: "csv", Schema: c.Syntax.Schema, TimeZone: c.Syntax.TimeZone}, &format{Config: c})
}

const (
	// surveyedRows is how many show the decimal separator, if the types are given.
	surveyedRows = 10_000
	recordBytes  = 256 << 10
)

type format struct {
	Config
	// names lists the files' columns. inferred says that the values have shown their types.
	names    []string
	inferred bool
	// mark is the decimal separator that the values have shown, or empty.
	mark string
}

// open gives nil for a folder's file without a line, which Spark writes for an empty partition.
func (f *format) open(file folder.File) (*csv.File, error) {
	text, err := file.Text(f.Encoding)
	if err != nil {
		return nil, err
	}
	lines, err := csv.OpenFile(text, f.Syntax)
	switch {
	case err != nil:
		return nil, err
	case lines.Names != nil:
		return lines, nil
	case file.Alone:
		return nil, errors.New("the file is empty, as it is while it is being replaced; a table without rows needs its header")
	}
	return nil, nil
}

// places finds the field of each of some columns.
func (f *format) places(lines *csv.File, columns []string) ([]int, error) {
	if f.Syntax.Header != csv.HeaderNever {
		places := lines.Places(columns)
		if at := slices.Index(places, -1); at >= 0 {
			return nil, fmt.Errorf("the header lacks the column %s, and has %.300s; mend the file or the schema, or set header to false if it has none",
				columns[at], strings.Join(lines.Names, ", "))
		}
		return places, nil
	}
	if len(lines.Names) != len(f.names) {
		return nil, fmt.Errorf("its lines have %d fields, and the table has %d columns; without a header they must be the same", len(lines.Names), len(f.names))
	}
	var places []int
	for _, name := range columns {
		places = append(places, slices.Index(f.names, name))
	}
	return places, nil
}

func namesOf(s *arrow.Schema) (names []string) {
	for _, field := range s.Fields() {
		names = append(names, field.Name)
	}
	return names
}

func (f *format) Survey(ctx context.Context, files folder.Files, declared *arrow.Schema) (*arrow.Schema, error) {
	types, err := csv.NewTypes(f.Syntax)
	if err != nil {
		return nil, err
	}
	if f.inferred = declared == nil; !f.inferred {
		f.names = namesOf(declared)
	}
	rows := 0
	err = files(func(file folder.File) error {
		lines, err := f.open(file)
		if lines == nil {
			return err
		}
		if f.names == nil {
			f.names = lines.Names
		}
		places, err := f.places(lines, f.names)
		for more := err == nil; more && (f.inferred || rows < surveyedRows); rows++ {
			if more, err = lines.Next(); more {
				types.Add(lines, places)
			}
			if rows%4096 == 0 && ctx.Err() != nil {
				return ctx.Err()
			}
		}
		return err
	})
	fields := make([]arrow.Field, len(f.names))
	for i, name := range f.names {
		fields[i] = arrow.Field{Name: name, Type: types.Of(i), Nullable: true}
	}
	f.mark = types.DecimalSeparator()
	return arrow.NewSchema(fields, nil), err
}

func (f *format) Read(_ context.Context, files folder.Files, columns *arrow.Schema, visit func(arrow.Record) error) error {
	r := &reading{format: f, columns: columns, visit: visit}
	var err error
	if r.types, err = csv.NewTypes(f.Syntax); err != nil {
		return err
	}
	if columns.NumFields() > 0 {
		c := f.Syntax
		c.Schema, c.DecimalSeparator, c.Permissive, c.Key = ddl.Format(columns), cmp.Or(c.DecimalSeparator, f.mark), false, true
		if r.rows, err = csv.NewFileRows(c); err != nil {
			return err
		}
	}
	return files(r.file)
}

// A reading is one Read.
type reading struct {
	*format
	columns *arrow.Schema
	visit   func(arrow.Record) error
	types   *csv.Types
	// rows is nil if no column is wanted. count and bytes describe the rows that wait.
	rows         *csv.FileRows
	count, bytes int
}

func (r *reading) file(file folder.File) error {
	lines, err := r.open(file)
	if lines == nil {
		return err
	}
	places, err := r.places(lines, namesOf(r.columns))
	for err == nil {
		var more bool
		if more, err = lines.Next(); !more {
			break
		}
		if r.inferred {
			r.types.Add(lines, places)
		}
		if r.rows != nil {
			err = r.rows.Add(lines, places)
		}
		r.count++
		if r.bytes += lines.Size(); err == nil && r.bytes > recordBytes {
			err = r.flush()
		}
	}
	if err != nil {
		return err
	}
	return r.flush()
}

func (r *reading) flush() error {
	// A number's column would take 007 too, as 7.
	for i, field := range r.columns.Fields() {
		if r.inferred && !r.types.Holds(i, field.Type) {
			return folder.Changed(field.Name, "was "+ddl.FormatType(field.Type)+", and now has values that are written as text")
		}
	}
	count := r.count
	if r.count, r.bytes = 0, 0; r.rows == nil {
		return r.visit(array.NewRecord(r.columns, nil, int64(count)))
	}
	defer r.rows.Reset()
	record, err := r.rows.Record()
	if err != nil {
		return err
	}
	return r.visit(record)
}
