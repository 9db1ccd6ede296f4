// Package upsert turns a batch of changes into what a lake table must add and
// remove, by the rules of [sink.Upsert]. It owns the batch's changes, which it
// sorts by key within a budget of memory, and knows no table format.
//
// Keys, sequences and rows are bytes here, as package rowcodec makes them.
package upsert

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/lake/rowindex"
	"github.com/weir/weir/internal/rows/rowcodec"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/sink"
)

// A Schema says how a job's rows change a table's.
type Schema struct {
	sink.Upsert
	// Rows has the table's columns, but for those that it computes from the others.
	Rows *arrow.Schema
	// Identifying lists the key's columns, and then the sequence's if there is one.
	Identifying []int
	// from has each column's place in the job's rows, or -1 for one that the job
	// does not write. Unwritten has those, and is nil if there are none.
	from      []int
	unwritten columnSet
	// sequence is that column, or -1. A row that has none and finds none to borrow gets least.
	sequence     int
	sequenceType arrow.Type
	least        []byte
}

// CheckFields holds the settings against the schema of a job's rows.
func CheckFields(u sink.Upsert, job *arrow.Schema) error {
	var written []arrow.Field
	for _, f := range job.Fields() {
		if !u.Omits(f.Name) {
			written = append(written, f)
		}
	}
	_, err := identify(u, arrow.NewSchema(written, nil))
	return errors.Join(u.CheckDeleteField(job), err)
}

func identify(u sink.Upsert, rows *arrow.Schema) (columns []int, _ error) {
	var errs []error
	assign := func(role, name string) {
		at := find(rows, name)
		switch {
		case at < 0 && strings.HasPrefix(name, "_source_"):
			errs = append(errs, fmt.Errorf("%s names %q, which is not written; give the source sourceColumns: [%s], and keep that column",
				role, name, strings.TrimPrefix(name, "_source_")))
		case at < 0:
			errs = append(errs, fmt.Errorf("%s names %q, which is not written; the columns are %s", role, name, strings.Join(ddl.Names(rows), ", ")))
		case holdsMap(rows.Field(at).Type), role != "key" && arrow.IsNested(rows.Field(at).Type.ID()):
			errs = append(errs, fmt.Errorf("%s names %q, which is %s; derive a column from the field inside it", role, name, ddl.FormatType(rows.Field(at).Type)))
		case slices.Contains(columns, at):
			errs = append(errs, fmt.Errorf("%s names %q, which is in the key already", role, name))
		}
		columns = append(columns, at)
	}
	for _, name := range u.Key {
		assign("key", name)
	}
	if u.SequenceBy != "" {
		assign("sequenceBy", u.SequenceBy)
	}
	return columns, errors.Join(errs...)
}

func find(schema *arrow.Schema, name string) int {
	return slices.IndexFunc(schema.Fields(), func(f arrow.Field) bool { return strings.EqualFold(f.Name, name) })
}

func holdsMap(t arrow.DataType) bool {
	nested, ok := t.(arrow.NestedType)
	return t.ID() == arrow.MAP || ok && slices.ContainsFunc(nested.Fields(), func(f arrow.Field) bool { return holdsMap(f.Type) })
}

// NewSchema matches a job's fields with a table's columns by name, in any letter
// case. Required says which columns are NOT NULL.
func NewSchema(u sink.Upsert, job, rows *arrow.Schema, required func(column int) bool) (_ *Schema, err error) {
	s := &Schema{Upsert: u, Rows: rows, sequence: -1}
	if s.Identifying, err = identify(u, rows); err != nil {
		return nil, err
	}
	for i, column := range rows.Fields() {
		at := slices.IndexFunc(job.Fields(), func(f arrow.Field) bool { return strings.EqualFold(f.Name, column.Name) && !u.Omits(f.Name) })
		s.from = append(s.from, at)
		if at < 0 {
			s.unwritten = s.unwritten.with(i)
		}
	}
	if u.SequenceBy == "" {
		return s, nil
	}
	s.sequence = s.Identifying[len(u.Key)]
	t := rows.Field(s.sequence).Type
	s.sequenceType = t.ID()
	if isNumber := arrow.IsInteger(t.ID()) || arrow.IsFloating(t.ID()) || arrow.IsDecimal(t.ID()); isNumber && required(s.sequence) {
		s.least = append([]byte{1}, make([]byte, t.(arrow.FixedWidthDataType).BitWidth()/8)...)
	}
	return s, nil
}

// Writes reports whether the job gives a column its values.
func (s *Schema) Writes(column int) bool { return s.from[column] >= 0 }

// Keys passes on the key and the sequence of each row of a record that has the identifying columns.
func (s *Schema) Keys(rec arrow.Record, visit func(row int, key, sequence []byte) error) error {
	columns := rowcodec.Bind(nil, rec.Columns()...)
	var key, sequence []byte
	for row := range int(rec.NumRows()) {
		key = appendKey(key[:0], columns[:len(s.Key)], row)
		sequence = rowcodec.AppendRow(sequence[:0], columns[len(s.Key):], row)
		if err := visit(row, key, sequence); err != nil {
			return err
		}
	}
	return nil
}

// appendKey takes an empty buffer.
func appendKey(to []byte, columns []rowcodec.Column, row int) []byte {
	to = append(to, make([]byte, rowindex.HashBytes)...)
	for i := range columns {
		to = columns[i].AppendKey(to, row)
	}
	rowindex.Hash(to)
	return to
}

// isNull also holds for the empty sequence of a table that has none.
func isNull(sequence []byte) bool { return len(sequence) <= 1 }

// compare orders two sequences as Spark does: null first, and NaN last.
func (s *Schema) compare(a, b []byte) int {
	if isNull(a) || isNull(b) {
		return cmp.Compare(max(1, len(a)), max(1, len(b)))
	}
	a, b = a[1:], b[1:]
	switch le := binary.LittleEndian; {
	case s.sequenceType == arrow.STRING || s.sequenceType == arrow.BINARY:
		_, i := binary.Uvarint(a)
		_, j := binary.Uvarint(b)
		return bytes.Compare(a[i:], b[j:])
	case s.sequenceType == arrow.FLOAT64:
		return cmp.Compare(-math.Float64frombits(le.Uint64(b)), -math.Float64frombits(le.Uint64(a)))
	case s.sequenceType == arrow.FLOAT32:
		return cmp.Compare(-math.Float32frombits(le.Uint32(b)), -math.Float32frombits(le.Uint32(a)))
	case len(a) == 8:
		return cmp.Compare(int64(le.Uint64(a)), int64(le.Uint64(b)))
	}
	// Any other is a signed integer, whose highest byte is the last.
	order := cmp.Compare(int8(a[len(a)-1]), int8(b[len(a)-1]))
	for i := len(a) - 2; i >= 0 && order == 0; i-- {
		order = cmp.Compare(a[i], b[i])
	}
	return order
}

// A columnSet has a bit for each column, up to its highest. An empty one has no bytes.
type columnSet []byte

func (c columnSet) has(column int) bool { return column/8 < len(c) && c[column/8]>>(column%8)&1 != 0 }

func (c columnSet) with(column int) columnSet {
	for len(c) <= column/8 {
		c = append(c, 0)
	}
	c[column/8] |= 1 << (column % 8)
	return c
}

func (c columnSet) union(other columnSet) columnSet {
	for i, bits := range other {
		if i == len(c) {
			c = append(c, 0)
		}
		c[i] |= bits
	}
	return c
}

// A splitter cuts rows into their columns' values.
type splitter struct {
	skippers []*rowcodec.Decoder
	values   [][]byte
}

func newSplitter(rows *arrow.Schema) *splitter {
	s := &splitter{values: make([][]byte, rows.NumFields())}
	for _, f := range rows.Fields() {
		skipper, _ := rowcodec.NewDecoder([]arrow.Field{f}, nil, nil) // only a builder can fail to match
		s.skippers = append(s.skippers, skipper)
	}
	return s
}

// split gives a list that is valid until the next call.
func (s *splitter) split(row []byte) [][]byte {
	for i, skipper := range s.skippers {
		rest := skipper.Row(row)
		s.values[i], row = row[:len(row)-len(rest)], rest
	}
	return s.values
}

func appendBytes(to, data []byte) []byte {
	return append(binary.AppendUvarint(to, uint64(len(data))), data...)
}

func cutBytes(data []byte) (first, rest []byte) {
	n, used := binary.Uvarint(data)
	return data[used:][:n], data[used:][n:]
}
