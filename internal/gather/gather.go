// Package gather picks rows out of Arrow records.
package gather

import (
	"fmt"
	"math"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// Rows returns a record of the given rows of rec, in that order. The record is
// a copy in Go memory and needs no Release.
//
// A row may be chosen more than once. As with a slice index, a row that rec
// does not have panics; so does repeating rows until a column passes Arrow's
// limit of 2 GiB.
func Rows(rec arrow.Record, rows []int32) arrow.Record {
	for _, row := range rows {
		if row < 0 || int64(row) >= rec.NumRows() {
			panic(fmt.Sprintf("gather: row %d of a record with %d rows", row, rec.NumRows()))
		}
	}
	columns := make([]arrow.Array, rec.NumCols())
	for i, column := range rec.Columns() {
		columns[i] = array.MakeFromData(pick(column.Data(), 0, rows))
	}
	return array.NewRecord(rec.Schema(), columns, int64(len(rows)))
}

// pick copies the values at shift+rows[i]. The shift is the offset of the
// structs around src, which applies to their children too.
func pick(src arrow.ArrayData, shift int, rows []int32) arrow.ArrayData {
	base := src.Offset() + shift
	var buffers [][]byte
	var children []arrow.ArrayData
	switch src.DataType().ID() {
	case arrow.BOOL:
		buffers = [][]byte{pickBits(bytesOf(src, 1), base, rows)}
	case arrow.STRING, arrow.BINARY:
		from, offsets := pickOffsets(src, base, rows)
		buffers = [][]byte{arrow.GetBytes(offsets), pickBytes(bytesOf(src, 2), from, offsets, rows)}
	case arrow.LIST, arrow.MAP:
		from, offsets := pickOffsets(src, base, rows)
		buffers = [][]byte{arrow.GetBytes(offsets)}
		children = []arrow.ArrayData{pick(src.Children()[0], 0, elements(from, offsets, rows))}
	case arrow.STRUCT:
		for _, child := range src.Children() {
			children = append(children, pick(child, base, rows))
		}
	default:
		values, ok := pickFixed(src, base, rows)
		if !ok {
			return pickSlices(src, shift, rows)
		}
		buffers = [][]byte{values}
	}

	out, nulls := make([]*memory.Buffer, 1, 3), 0
	if valid := bytesOf(src, 0); len(valid) > 0 && src.NullN() != 0 {
		valid = pickBits(valid, base, rows)
		out[0], nulls = memory.NewBufferBytes(valid), len(rows)-bitutil.CountSetBits(valid, 0, len(rows))
	}
	for _, b := range buffers {
		out = append(out, memory.NewBufferBytes(b))
	}
	return array.NewData(src.DataType(), len(rows), out, children, nulls, 0)
}

func bytesOf(data arrow.ArrayData, i int) []byte {
	if buffers := data.Buffers(); i < len(buffers) && buffers[i] != nil {
		return buffers[i].Bytes()
	}
	return nil
}

func pickBits(src []byte, base int, rows []int32) []byte {
	dst := make([]byte, (len(rows)+7)/8)
	for i, row := range rows {
		at := base + int(row)
		dst[i>>3] |= src[at>>3] >> (at & 7) & 1 << (i & 7)
	}
	return dst
}

// pickFixed copies values of 1 to 16 bytes, and reports false for other types.
func pickFixed(src arrow.ArrayData, base int, rows []int32) ([]byte, bool) {
	t, ok := src.DataType().(arrow.FixedWidthDataType)
	if !ok || t.ID() == arrow.DICTIONARY {
		return nil, false
	}
	switch values := bytesOf(src, 1); t.BitWidth() {
	case 8:
		return pickValues[uint8](values, base, rows), true
	case 16:
		return pickValues[uint16](values, base, rows), true
	case 32:
		return pickValues[uint32](values, base, rows), true
	case 64:
		return pickValues[uint64](values, base, rows), true
	case 128:
		return pickValues[decimal128.Num](values, base, rows), true
	}
	return nil, false
}

func pickValues[T arrow.FixedWidthType](values []byte, base int, rows []int32) []byte {
	src, dst := arrow.GetData[T](values), make([]T, len(rows))
	for i, row := range rows {
		dst[i] = src[base+int(row)]
	}
	return arrow.GetBytes(dst)
}

// pickOffsets returns the source's offsets from base on, and the result's.
func pickOffsets(src arrow.ArrayData, base int, rows []int32) (from, to []int32) {
	to = make([]int32, len(rows)+1)
	if len(rows) == 0 {
		return nil, to
	}
	from = arrow.GetData[int32](bytesOf(src, 1))[base:]
	total := 0
	for i, row := range rows {
		total += int(from[row+1] - from[row])
		to[i+1] = int32(total)
	}
	if total > math.MaxInt32 {
		panic("gather: the chosen rows overflow a column's offsets")
	}
	return from, to
}

func pickBytes(src []byte, from, to, rows []int32) []byte {
	dst := make([]byte, to[len(rows)])
	for i, row := range rows {
		copy(dst[to[i]:], src[from[row]:from[row+1]])
	}
	return dst
}

// elements lists the positions of the chosen lists' elements.
func elements(from, to, rows []int32) []int32 {
	positions := make([]int32, 0, to[len(rows)])
	for _, row := range rows {
		for at := from[row]; at < from[row+1]; at++ {
			positions = append(positions, at)
		}
	}
	return positions
}

// pickSlices is the slow way, for Arrow types that no Spark SQL type maps to.
func pickSlices(src arrow.ArrayData, shift int, rows []int32) arrow.ArrayData {
	whole := array.MakeFromData(src)
	defer whole.Release()
	if len(rows) == 0 {
		return array.MakeArrayOfNull(memory.DefaultAllocator, src.DataType(), 0).Data()
	}
	parts := make([]arrow.Array, len(rows))
	for i, row := range rows {
		at := int64(shift) + int64(row)
		parts[i] = array.NewSlice(whole, at, at+1)
	}
	joined, err := array.Concatenate(parts, memory.DefaultAllocator)
	for _, part := range parts {
		part.Release()
	}
	if err != nil {
		panic(fmt.Sprintf("gather: column of type %v: %v", src.DataType(), err))
	}
	return joined.Data()
}
