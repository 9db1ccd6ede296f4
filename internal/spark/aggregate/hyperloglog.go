package aggregate

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/zeebo/xxh3"

	"github.com/weir/weir/internal/rows/column"
)

// exactHashes is the most distinct values that approx_count_distinct counts one by one.
const exactHashes = 256

// hyperLogLog estimates the number of distinct values. A group has their hashes
// in order, until there are too many, and from then on only registers.
//
// A library's sketch would be an object for each group, and its stored bytes
// would depend on the order of the values.
type hyperLogLog struct {
	// precision is the number of a hash's bits that choose its register.
	precision int
	hashes    lists[uint64]
	registers lists[byte]
	nulls     nullFilter
	scratch   []byte
}

func (h *hyperLogLog) resize(n int) {
	h.hashes.resize(n)
	h.registers.resize(n)
}

func (h *hyperLogLog) size() int { return h.hashes.size() + h.registers.size() }

func (h *hyperLogLog) update(groups []int32, args []arrow.Array, _ []Turn) {
	encode := encoderOf(args[0], true)
	for row, g := range h.nulls.apply(groups, args[0]) {
		if g >= 0 {
			h.scratch = encode(h.scratch[:0], row)
			h.add(g, xxh3.Hash(h.scratch))
		}
	}
}

func (h *hyperLogLog) add(group int32, hash uint64) {
	if registers := h.registers.get(group); len(registers) > 0 {
		h.mark(registers, hash)
		return
	}
	hashes := h.hashes.get(group)
	switch at, found := slices.BinarySearch(hashes, hash); {
	case found:
	case len(hashes) == exactHashes:
		h.mark(h.registersOf(group), hash)
	default:
		hashes = h.hashes.setLen(group, len(hashes)+1)
		copy(hashes[at+1:], hashes[at:])
		hashes[at] = hash
	}
}

// mark raises a hash's register to the place of the first 1 among its other bits.
func (h *hyperLogLog) mark(registers []byte, hash uint64) {
	at := hash >> (64 - h.precision)
	registers[at] = max(registers[at], byte(bits.LeadingZeros64(hash<<h.precision|1<<(h.precision-1))+1))
}

// registersOf gives a group's registers, and first moves any hashes into them.
func (h *hyperLogLog) registersOf(group int32) []byte {
	registers := h.registers.setLen(group, 1<<h.precision)
	for _, hash := range h.hashes.get(group) {
		h.mark(registers, hash)
	}
	h.hashes.setLen(group, 0)
	return registers
}

// store writes the number of hashes and the hashes, or else exactHashes+1 and the registers.
func (h *hyperLogLog) store(to []byte, group int32) []byte {
	if registers := h.registers.get(group); len(registers) > 0 {
		return append(appendCount(to, exactHashes+1), registers...)
	}
	hashes := h.hashes.get(group)
	to = appendCount(to, len(hashes))
	for _, hash := range hashes {
		to = binary.BigEndian.AppendUint64(to, hash)
	}
	return to
}

func (h *hyperLogLog) merge(group int32, r *reader) {
	if n := r.upTo(exactHashes + 1); n <= exactHashes {
		for range n {
			h.add(group, r.uint64())
		}
		return
	}
	registers := h.registersOf(group)
	for at, register := range r.take(len(registers)) {
		if int(register) > 65-h.precision {
			r.fail()
			return
		}
		registers[at] = max(registers[at], register)
	}
}

func (h *hyperLogLog) result(b *column.Builder, group int32) error {
	if registers := h.registers.get(group); len(registers) > 0 {
		b.AppendInt64(max(estimate(registers), exactHashes+1))
	} else {
		b.AppendInt64(int64(len(h.hashes.get(group))))
	}
	return nil
}

// estimate is Ertl's improved estimator, which needs no table of biases. The
// correction for counts near 2^64 is left out. Every product in a sum is exact,
// so a processor that fuses the two steps gets the same number.
func estimate(registers []byte) int64 {
	var histogram [64]float64
	for _, register := range registers {
		histogram[register]++
	}
	m, z := float64(len(registers)), 0.0
	for k := len(histogram) - 1; k > 0; k-- {
		z = (z + histogram[k]) / 2
	}
	x := histogram[0] / m
	sigma := x
	for weight, before := 1.0, -1.0; sigma != before; weight *= 2 {
		x *= x
		before, sigma = sigma, sigma+x*weight
	}
	return int64(min(math.Round(m*m/(2*math.Ln2)/(z+m*sigma)), 1<<62))
}
