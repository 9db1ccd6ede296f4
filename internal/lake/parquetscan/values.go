package parquetscan

import (
	"slices"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
)

// values are those of a leaf column, end to end and without its nulls.
type values struct {
	count int
	data  []byte
	// width is that of each value. If it is 0, offsets has one entry more than there are values.
	width   int
	offsets []uint32
}

func fixed[T arrow.FixedWidthType](all []T) values {
	var one T
	return values{count: len(all), data: arrow.GetBytes(all), width: int(unsafe.Sizeof(one))}
}

func (v *values) at(i int) []byte {
	if v.width > 0 {
		return v.data[i*v.width:][:v.width]
	}
	return v.data[v.offsets[i]:v.offsets[i+1]]
}

// appendRange adds n of another's values.
func (v *values) appendRange(from *values, at, n int) {
	v.count += n
	if v.width > 0 {
		v.data = append(v.data, from.data[at*v.width:(at+n)*v.width]...)
		return
	}
	shift := uint32(len(v.data)) - from.offsets[at]
	v.data = append(v.data, from.data[from.offsets[at]:from.offsets[at+n]]...)
	for _, end := range from.offsets[at+1 : at+n+1] {
		v.offsets = append(v.offsets, end+shift)
	}
}

// appendIndexed adds entries of a dictionary.
func (v *values) appendIndexed(dictionary *values, indexes []int32) {
	v.count += len(indexes)
	switch v.width {
	case 4:
		v.data = gather[uint32](v.data, dictionary, indexes)
	case 8:
		v.data = gather[uint64](v.data, dictionary, indexes)
	case 0:
		data, offsets := v.data, v.offsets
		for _, i := range indexes {
			data = append(data, dictionary.data[dictionary.offsets[i]:dictionary.offsets[i+1]]...)
			offsets = append(offsets, uint32(len(data)))
		}
		v.data, v.offsets = data, offsets
	default:
		for _, i := range indexes {
			v.data = append(v.data, dictionary.at(int(i))...)
		}
	}
}

func gather[T uint32 | uint64](data []byte, dictionary *values, indexes []int32) []byte {
	had, more := len(data), len(indexes)*dictionary.width
	data = slices.Grow(data, more)[:had+more]
	into, entries := arrow.GetData[T](data[had:]), arrow.GetData[T](dictionary.data)
	for i, index := range indexes {
		into[i] = entries[index]
	}
	return data
}

// varying gives values of one width the offsets that Arrow's strings have.
func (v *values) varying() {
	if v.width == 0 {
		return
	}
	v.offsets = make([]uint32, v.count+1)
	for i := range v.offsets {
		v.offsets[i] = uint32(i * v.width)
	}
	v.width = 0
}

// spread makes room for the nulls, so that there is a value for each of n slots.
func (v *values) spread(valid []byte, n int) {
	switch v.width {
	case 0:
		offsets, taken := make([]uint32, n+1), 0
		for i := range n {
			taken += int(valid[i>>3] >> (i & 7) & 1)
			offsets[i+1] = v.offsets[taken]
		}
		v.offsets = offsets
	case 1:
		v.data = spread[uint8](v.data, valid, n)
	case 2:
		v.data = spread[uint16](v.data, valid, n)
	case 4:
		v.data = spread[uint32](v.data, valid, n)
	case 8:
		v.data = spread[uint64](v.data, valid, n)
	default:
		v.data = spread[decimal128.Num](v.data, valid, n)
	}
	v.count = n
}

func spread[T arrow.FixedWidthType](data, valid []byte, n int) []byte {
	dense, out, taken := arrow.GetData[T](data), make([]T, n), 0
	for i := range out {
		if bitutil.BitIsSet(valid, i) {
			out[i] = dense[taken]
			taken++
		}
	}
	return arrow.GetBytes(out)
}

func packBits(flags []byte) []byte {
	bits := make([]byte, (len(flags)+7)/8)
	for i, flag := range flags {
		bits[i>>3] |= flag << (i & 7)
	}
	return bits
}
