// Package rowcodec turns single rows of Arrow columns into bytes and back.
//
// A value is a 0 if it is null, or else a 1 and its content: the little-endian
// bytes of a fixed-width type, a uvarint length and the bytes of a string, a
// uvarint count and the elements of a list or a map, or a struct's members.
// A join's state holds such rows, so a change here needs a new state version.
package rowcodec

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow/go/v17/arrow"
)

// A Column reads the values of one array.
type Column struct {
	id    arrow.Type
	width int
	// base is the place of the first value in the buffers.
	base        int
	valid, data []byte
	offsets     []int32
	children    []Column
}

// Bind returns readers of arrays, in the memory of reuse.
func Bind(reuse []Column, arrays ...arrow.Array) []Column {
	reuse = reuse[:0]
	for _, a := range arrays {
		reuse = append(reuse, bind(a.Data(), 0))
	}
	return reuse
}

// bind takes the offset of the structs around the array, which applies to it too.
func bind(d arrow.ArrayData, shift int) Column {
	c := Column{id: d.DataType().ID(), width: widthOf(d.DataType()), base: d.Offset() + shift}
	buffer := func(i int) []byte {
		if b := d.Buffers(); i < len(b) && b[i] != nil {
			return b[i].Bytes()
		}
		return nil
	}
	if d.NullN() != 0 {
		c.valid = buffer(0)
	}
	switch c.id {
	case arrow.STRING, arrow.BINARY:
		c.offsets, c.data = arrow.GetData[int32](buffer(1)), buffer(2)
	case arrow.LIST, arrow.MAP:
		c.offsets, c.children = arrow.GetData[int32](buffer(1)), []Column{bind(d.Children()[0], 0)}
	case arrow.STRUCT:
		for _, child := range d.Children() {
			c.children = append(c.children, bind(child, c.base))
		}
	default:
		c.data = buffer(1)
	}
	return c
}

// widthOf gives 0 for the types whose size varies.
func widthOf(t arrow.DataType) int {
	if fixed, ok := t.(arrow.FixedWidthDataType); ok {
		return (fixed.BitWidth() + 7) / 8
	}
	return 0
}

func bit(bits []byte, i int) byte { return bits[i>>3] >> (i & 7) & 1 }

// IsNull reports whether a row has no value.
func (c *Column) IsNull(row int) bool { return len(c.valid) > 0 && bit(c.valid, c.base+row) == 0 }

// Elements gives the elements of a list, or the entries of a map, and the part
// of them that belongs to a row.
func (c *Column) Elements(row int) (all *Column, from, to int) {
	if c.IsNull(row) {
		return &c.children[0], 0, 0
	}
	return &c.children[0], int(c.offsets[c.base+row]), int(c.offsets[c.base+row+1])
}

// Members gives those of a struct.
func (c *Column) Members() []Column { return c.children }

// AppendRow adds one row of all the columns.
func AppendRow(to []byte, columns []Column, row int) []byte {
	for i := range columns {
		to = columns[i].Append(to, row)
	}
	return to
}

// Append adds one value.
func (c *Column) Append(to []byte, row int) []byte {
	if c.IsNull(row) {
		return append(to, 0)
	}
	to = append(to, 1)
	at := c.base + row
	switch {
	case c.width == 8:
		return binary.LittleEndian.AppendUint64(to, binary.LittleEndian.Uint64(c.data[at*8:]))
	case c.id == arrow.BOOL:
		return append(to, bit(c.data, at))
	case c.width > 0:
		return append(to, c.data[at*c.width:][:c.width]...)
	case c.id == arrow.STRUCT:
		return AppendRow(to, c.children, row)
	}
	from, end := c.offsets[at], c.offsets[at+1]
	to = binary.AppendUvarint(to, uint64(end-from))
	if c.children == nil {
		return append(to, c.data[from:end]...)
	}
	for ; from < end; from++ {
		to = c.children[0].Append(to, int(from))
	}
	return to
}

// AppendKey adds bytes that are equal for values that SQL groups together:
// integers of any width, both zeros, and every NaN. A [KeyDecoder] reads them.
func (c *Column) AppendKey(to []byte, row int) []byte {
	if c.IsNull(row) {
		return append(to, 0)
	}
	switch at := c.base + row; c.id {
	case arrow.INT8:
		return binary.AppendVarint(append(to, 1), int64(int8(c.data[at])))
	case arrow.INT16:
		return binary.AppendVarint(append(to, 1), int64(int16(binary.LittleEndian.Uint16(c.data[at*2:]))))
	case arrow.INT32:
		return binary.AppendVarint(append(to, 1), int64(int32(binary.LittleEndian.Uint32(c.data[at*4:]))))
	case arrow.INT64:
		return binary.AppendVarint(append(to, 1), int64(binary.LittleEndian.Uint64(c.data[at*8:])))
	case arrow.FLOAT32:
		return appendFloatKey(to, float64(math.Float32frombits(binary.LittleEndian.Uint32(c.data[at*4:]))))
	case arrow.FLOAT64:
		return appendFloatKey(to, math.Float64frombits(binary.LittleEndian.Uint64(c.data[at*8:])))
	case arrow.STRUCT:
		to = append(to, 1)
		for i := range c.children {
			to = c.children[i].AppendKey(to, row)
		}
		return to
	case arrow.LIST:
		all, from, end := c.Elements(row)
		for to = binary.AppendUvarint(append(to, 1), uint64(end-from)); from < end; from++ {
			to = all.AppendKey(to, from)
		}
		return to
	}
	return c.Append(to, row)
}

func appendFloatKey(to []byte, x float64) []byte {
	if math.IsNaN(x) {
		x = math.NaN()
	} else if x == 0 {
		x = 0
	}
	return binary.LittleEndian.AppendUint64(append(to, 1), math.Float64bits(x))
}

// Size estimates the bytes that the rows from one up to another take.
func (c *Column) Size(from, to int) (n int) {
	switch {
	case c.width > 0 || from == to:
		return c.width * (to - from)
	case c.id == arrow.STRUCT:
		for i := range c.children {
			n += c.children[i].Size(from, to)
		}
		return n
	}
	first, end := int(c.offsets[c.base+from]), int(c.offsets[c.base+to])
	if c.children == nil {
		return 4*(to-from) + end - first
	}
	return 4*(to-from) + c.children[0].Size(first, end)
}
