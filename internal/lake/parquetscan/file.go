// Package parquetscan reads Parquet files into Arrow, whoever wrote them. It
// stands on parquet-go's metadata, encodings and codecs, and shares no code with
// Weir's writer.
//
// It reads a column at a time, and holds one page and one dictionary of each
// column that is asked for, whatever the size of the file.
package parquetscan

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weir/weir/internal/storage"
)

// A FormatError says that a file's content is at fault: it is damaged, or does
// not hold what was asked for. An error of the store is never one.
type FormatError struct{ Err error }

func (e *FormatError) Error() string { return e.Err.Error() }
func (e *FormatError) Unwrap() error { return e.Err }

// A File is an open Parquet file. It is not safe for concurrent use.
type File struct {
	source   *source
	groups   []format.RowGroup
	rows     int64
	root     *node
	hasIDs   bool
	calendar calendar
}

// A source keeps the store's error, which a decoder may lose or reword.
type source struct {
	reader io.ReaderAt
	size   int64
	err    error
}

func (s *source) ReadAt(p []byte, at int64) (int, error) {
	n, err := s.reader.ReadAt(p, at)
	if n == len(p) {
		return n, nil
	}
	if !errors.Is(err, io.EOF) {
		s.err = err
	}
	return n, err
}

// guard runs a step of decoding. Decoders trust what they read, so a panic is damage.
func (s *source) guard(step func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it is damaged: %v", cause)
		}
		if s.err != nil {
			err = s.err
		} else if err != nil {
			err = &FormatError{err}
		}
	}()
	return step()
}

// Read opens a file of a store for the length of a call to use. The error for a
// missing one wraps fs.ErrNotExist.
func Read(ctx context.Context, store storage.Store, name string, use func(*File) error) error {
	return storage.ReadParts(ctx, store, name, func(r io.ReaderAt, size int64) error {
		f, err := Open(r, size)
		if err != nil {
			return err
		}
		return use(f)
	})
}

// Open reads a file's footer. A File needs no closing.
func Open(r io.ReaderAt, size int64) (*File, error) {
	f := &File{source: &source{reader: r, size: size}}
	if err := f.source.guard(f.open); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *File) open() error {
	footer, err := f.source.footer()
	if err != nil {
		return err
	}
	var meta format.FileMetaData
	if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReaderFromBytes(footer)).Decode(&meta); err != nil {
		return fmt.Errorf("its footer is damaged: %w", err)
	}
	var columns int
	if f.root, columns, err = parseSchema(meta.Schema); err != nil {
		return err
	}
	for i, group := range meta.RowGroups {
		if group.NumRows < 0 || len(group.Columns) != columns {
			return fmt.Errorf("row group %d has %d rows and %d of %d columns", i, group.NumRows, len(group.Columns), columns)
		}
		f.rows += group.NumRows
	}
	if meta.NumRows != f.rows && meta.NumRows != 0 { // some early writers left the total out
		return fmt.Errorf("its row groups hold %d rows, but its footer says %d", f.rows, meta.NumRows)
	}
	f.groups, f.calendar = meta.RowGroups, calendarOf(meta.KeyValueMetadata)
	f.hasIDs = slices.ContainsFunc(meta.Schema[1:], func(e format.SchemaElement) bool { return e.FieldID != 0 })
	return nil
}

// footer takes one read, unless the footer is unusually long.
func (s *source) footer() ([]byte, error) {
	const trailer, usual = 8, 64 << 10
	tail := make([]byte, min(s.size, usual))
	if _, err := s.ReadAt(tail, s.size-int64(len(tail))); err != nil {
		return nil, err
	}
	end := len(tail) - trailer
	switch {
	case end >= 0 && string(tail[end+4:]) == "PARE":
		return nil, errors.New("it is encrypted, and Weir reads only plain Parquet")
	case end < 0 || string(tail[end+4:]) != "PAR1":
		return nil, errors.New("it does not end as a Parquet file does, so it is cut short or of another format")
	}
	length := int64(binary.LittleEndian.Uint32(tail[end:]))
	if length <= int64(end) {
		return tail[end-int(length) : end], nil
	}
	if length > s.size-trailer {
		return nil, fmt.Errorf("its footer of %d bytes does not fit in it", length)
	}
	footer := make([]byte, length)
	_, err := s.ReadAt(footer, s.size-trailer-length)
	return footer, err
}

// NumRows returns the number of rows that the footer gives.
func (f *File) NumRows() int64 { return f.rows }

// Names lists the top-level columns.
func (f *File) Names() []string {
	names := make([]string, len(f.root.members))
	for i, m := range f.root.members {
		names[i] = m.name
	}
	return names
}

// Schema gives the top-level columns that are named, or all if none is, in
// Spark's types and all nullable. As in Spark, an unsigned integer gets the next
// wider type. Times are cut to microseconds, and a UUID is text.
func (f *File) Schema(names ...string) (*arrow.Schema, error) {
	members := f.root.members
	if len(names) > 0 {
		members = make([]*node, len(names))
	}
	for i, name := range names {
		at := slices.IndexFunc(f.root.members, func(m *node) bool { return m.name == name })
		if at < 0 {
			return nil, &FormatError{fmt.Errorf("it has no column %q", name)}
		}
		members[i] = f.root.members[at]
	}
	fields, err := fieldsOf(members)
	if err != nil {
		return nil, &FormatError{err}
	}
	return arrow.NewSchema(fields, nil), nil
}

// TypeOf gives the type of a column or of a field of structs, or nil if the file
// has none at that path that Weir can read.
func (f *File) TypeOf(path ...string) arrow.DataType {
	n := f.root
	for _, name := range path {
		at := slices.IndexFunc(n.members, func(m *node) bool { return m.name == name })
		if at < 0 {
			return nil
		}
		n = n.members[at]
	}
	t, _ := n.arrowType()
	return t
}
