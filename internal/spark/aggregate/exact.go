package aggregate

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"
)

// exactSums holds a sum for each group that is never rounded, and so does not
// depend on the order of its terms. A sum is an integer in two's complement,
// of which only the words that its terms have reached are kept.
//
// Its top word is above every term, so that no countable number of them overflows it.
type exactSums struct {
	words lists[uint64]
	// bases has the place of each sum's lowest word.
	bases   []uint8
	scratch []uint64
	bytes   []byte
}

const (
	// floatUnit is the power of two that every float is a multiple of.
	floatUnit = -1074
	// maxWords is more than a sum of the squares of floats can need.
	maxWords = 70
)

// split gives the size of a finite float as mantissa << shift, in units of floatUnit.
func split(v float64) (mantissa uint64, shift uint) {
	b := math.Float64bits(v)
	mantissa, shift = b&(1<<52-1), uint(b>>52)&0x7ff
	if shift > 0 {
		return mantissa | 1<<52, shift - 1
	}
	return mantissa, 0
}

func (e *exactSums) resize(n int) {
	e.words.resize(n)
	e.bases = resized(e.bases, n)
}

func (e *exactSums) size() int { return e.words.size() + len(e.bases) }

// add takes a term as its size, with the lowest word first, and the place of that word.
func (e *exactSums) add(group int32, term []uint64, place int, negative bool) {
	sum, from := e.words.get(group), place-int(e.bases[group])
	if from < 0 || from+len(term) >= len(sum) {
		sum = e.widen(group, place, place+len(term)+1)
		from = place - int(e.bases[group])
	}
	// Subtracting is adding the complement and one.
	var flip, carry uint64
	if negative {
		flip, carry = math.MaxUint64, 1
	}
	sum = sum[from:]
	for i, word := range term {
		sum[i], carry = bits.Add64(sum[i], word^flip, carry)
	}
	for i := len(term); i < len(sum); i++ {
		sum[i], carry = bits.Add64(sum[i], flip, carry)
	}
}

// widen makes a sum include the words from one place up to another.
func (e *exactSums) widen(group int32, from, to int) []uint64 {
	old, base := e.words.get(group), int(e.bases[group])
	var sign uint64
	if len(old) == 0 {
		base = from
	} else {
		sign = signOf(old[len(old)-1])
	}
	from, to = min(from, base), max(to, base+len(old))
	sum := e.words.setLen(group, to-from)
	copy(sum[base-from:], sum[:len(old)])
	clear(sum[:base-from])
	for i := base - from + len(old); i < len(sum); i++ {
		sum[i] = sign
	}
	e.bases[group] = uint8(from)
	return sum
}

// term gives a sum in the form that add takes, without a zero at either end.
func (e *exactSums) term(group int32) (term []uint64, place int, negative bool) {
	e.scratch = append(e.scratch[:0], e.words.get(group)...)
	term, place = e.scratch, int(e.bases[group])
	negative = len(term) > 0 && int64(term[len(term)-1]) < 0
	if negative {
		var borrow uint64
		for i := range term {
			term[i], borrow = bits.Sub64(0, term[i], borrow)
		}
	}
	for len(term) > 0 && term[len(term)-1] == 0 {
		term = term[:len(term)-1]
	}
	for len(term) > 0 && term[0] == 0 {
		term, place = term[1:], place+1
	}
	return term, place, negative
}

// store writes twice the number of words, plus one for a negative sum; and if
// there are any, the place of the lowest and then the words.
func (e *exactSums) store(to []byte, group int32) []byte {
	term, place, negative := e.term(group)
	if len(term) == 0 {
		return append(to, 0)
	}
	to = append(to, byte(2*len(term))+byte(oneIf(negative)), byte(place))
	for _, word := range term {
		to = binary.BigEndian.AppendUint64(to, word)
	}
	return to
}

func (e *exactSums) merge(group int32, r *reader) {
	head := int(r.byte())
	if head == 0 {
		return
	}
	place := int(r.byte())
	if place+head/2 > maxWords {
		r.fail()
		return
	}
	e.scratch = resized(e.scratch, head/2)
	for i := range e.scratch {
		e.scratch[i] = r.uint64()
	}
	e.add(group, e.scratch, place, head%2 == 1)
}

// load sets z so that the sum is z << shift.
func (e *exactSums) load(z *big.Int, group int32) (shift int) {
	term, place, negative := e.term(group)
	e.bytes = e.bytes[:0]
	for i := range term {
		e.bytes = binary.BigEndian.AppendUint64(e.bytes, term[len(term)-1-i])
	}
	z.SetBytes(e.bytes)
	if negative {
		z.Neg(z)
	}
	return 64 * place
}

// round gives z as a float times a power of two, rounded to the nearest. It changes z.
func round(z *big.Int) (v float64, power int) {
	sign := float64(z.Sign())
	power = max(z.BitLen()-64, 0)
	// The lowest of the 64 bits stands for all those that are dropped.
	dropped := uint64(oneIf(int(z.TrailingZeroBits()) < power))
	return sign * float64(z.Rsh(z.Abs(z), uint(power)).Uint64()|dropped), power
}
