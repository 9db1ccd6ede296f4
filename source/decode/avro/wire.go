package avro

import (
	"encoding/binary"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/weir/weir/source/decode/internal/fault"
)

// failed stands in for a position once the decoder's fault is set.
const failed = -1

func (d *decoder) failf(format string, args ...any) int {
	d.fault = fault.New(fmt.Sprintf(format, args...))
	return failed
}

// inside puts a step before the fault's path.
func (d *decoder) inside(step string) int {
	d.fault.Inside(step)
	return failed
}

func (d *decoder) cutShort() int {
	return d.failf("invalid Avro: the record ends in the middle of a value")
}

// long reads a zigzag varint.
func (d *decoder) long(b []byte, i int) (int64, int) {
	var u uint64
	for shift := uint(0); uint(i) < uint(len(b)); shift += 7 {
		c := b[i]
		if i++; shift == 63 && c > 1 {
			return 0, d.failf("invalid Avro: an integer has more than 64 bits")
		}
		if u |= uint64(c&0x7F) << (shift & 63); c < 0x80 {
			return int64(u>>1) ^ -int64(u&1), i
		}
	}
	return 0, d.cutShort()
}

// integer reads an int or a long.
func (d *decoder) integer(k kind, b []byte, i int) (int64, int) {
	v, i := d.long(b, i)
	if v != int64(int32(v)) && k == intKind {
		return 0, d.failf("invalid Avro: %d is too large for an int", v)
	}
	return v, i
}

// index reads a choice among count symbols or branches.
func (d *decoder) index(what string, count int, b []byte, i int) (int, int) {
	v, i := d.long(b, i)
	if i != failed && uint64(v) >= uint64(count) {
		return 0, d.failf("invalid Avro: %s %d does not exist; there are %d", what, v, count)
	}
	return int(v), i
}

func (d *decoder) take(size int, b []byte, i int) ([]byte, int) {
	if size > len(b)-i {
		return nil, d.cutShort()
	}
	return b[i : i+size], i + size
}

// bytes reads a length and that many bytes.
func (d *decoder) bytes(b []byte, i int) ([]byte, int) {
	size, i := d.long(b, i)
	if i == failed {
		return nil, failed
	}
	if uint64(size) > uint64(len(b)-i) {
		return nil, d.failf("invalid Avro: a value claims %d bytes, and %d are left", size, len(b)-i)
	}
	return b[i : i+int(size)], i + int(size)
}

// blob reads a bytes, a string or a fixed.
func (d *decoder) blob(w *schema, b []byte, i int) ([]byte, int) {
	if w.kind == fixedKind {
		return d.take(w.size, b, i)
	}
	return d.bytes(b, i)
}

func (d *decoder) text(b []byte, i int) ([]byte, int) {
	s, i := d.bytes(b, i)
	if !utf8.Valid(s) {
		return nil, d.failf("not a valid STRING: %s is not UTF-8", fault.Excerpt(s))
	}
	return s, i
}

func (d *decoder) boolean(b []byte, i int) (bool, int) {
	switch {
	case i >= len(b):
		return false, d.cutShort()
	case b[i] > 1:
		return false, d.failf("invalid Avro: a boolean is the byte 0x%02X", b[i])
	}
	return b[i] == 1, i + 1
}

// real reads any number as the nearest double.
func (d *decoder) real(k kind, b []byte, i int) (float64, int) {
	switch {
	case k == doubleKind && len(b)-i >= 8:
		return math.Float64frombits(binary.LittleEndian.Uint64(b[i:])), i + 8
	case k == floatKind && len(b)-i >= 4:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(b[i:]))), i + 4
	case k == intKind || k == longKind:
		v, i := d.integer(k, b, i)
		return float64(v), i
	}
	return 0, d.cutShort()
}

// block reads the count that starts a block of items, each of which weighs so
// much. The last block is empty.
//
// The items are paid for before any is read: an item may take no bytes at all,
// so the end of the record need not end the loop.
func (d *decoder) block(weight int, b []byte, i int) (int, int) {
	v, i := d.long(b, i)
	count := uint64(v)
	if v < 0 {
		count = -count
		_, i = d.long(b, i) // the block's size in bytes
	}
	if i == failed {
		return 0, failed
	}
	if count > uint64(d.items) || !d.spend(int(count)*max(weight, 1)) {
		return 0, d.failf("an array or a map claims %d items, too many for the size of the record", count)
	}
	d.items -= int(count)
	return int(count), i
}

func (d *decoder) spend(slots int) bool {
	d.slots -= slots
	return d.slots >= 0
}
