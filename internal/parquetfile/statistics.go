package parquetfile

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// maxBoundBytes is the length to which a byte array's bounds are cut.
const maxBoundBytes = 64

// bounds track a chunk's least and greatest value, in the pair of fields that
// suits the column's type.
type bounds struct {
	seen, nan              bool
	minInteger, maxInteger int64
	minFloat, maxFloat     float64
	minDecimal, maxDecimal decimal128.Num
	minBytes, maxBytes     prefix
}

// A prefix is the start of a byte array. Cutting keeps order, so the least
// prefix is the prefix of the least value. One byte more than a bound needs
// shows whether the bound is cut, and whether within a character.
type prefix struct {
	data [maxBoundBytes + 1]byte
	n    int
}

func (p *prefix) bytes() []byte { return p.data[:p.n] }
func (p *prefix) set(v []byte)  { p.n = copy(p.data[:], v) }

func observeIntegers[T int32 | int64](b *bounds, values []T) {
	least, most := values[0], values[0]
	if b.seen {
		least, most = T(b.minInteger), T(b.maxInteger)
	}
	for _, v := range values {
		least, most = min(least, v), max(most, v)
	}
	b.seen, b.minInteger, b.maxInteger = true, int64(least), int64(most)
}

func observeFloats[T float32 | float64](b *bounds, values []T) {
	least, most := values[0], values[0]
	if b.seen {
		least, most = T(b.minFloat), T(b.maxFloat)
	}
	for _, v := range values {
		switch {
		case v >= least && v <= most:
		case v < least:
			least = v
		case v > most:
			most = v
		default:
			b.nan = true
			return
		}
	}
	b.seen, b.minFloat, b.maxFloat = true, float64(least), float64(most)
}

func (b *bounds) observeDecimal(v decimal128.Num) {
	if !b.seen || v.Less(b.minDecimal) {
		b.minDecimal = v
	}
	if !b.seen || b.maxDecimal.Less(v) {
		b.maxDecimal = v
	}
	b.seen = true
}

// observeByteArray reports whether v moved a bound.
func (b *bounds) observeByteArray(v []byte) bool {
	v = v[:min(len(v), maxBoundBytes+1)]
	below, above := !b.seen || bytes.Compare(v, b.minBytes.bytes()) < 0, bytes.Compare(v, b.maxBytes.bytes()) > 0
	if below {
		b.minBytes.set(v)
	}
	if above {
		b.maxBytes.set(v)
	}
	b.seen = true
	return below || above
}

func (b *bounds) observeByteArrays(values *byteArrays) {
	inside := b.interior()
	for positions := values.positions; ; positions = positions[1:] {
		if positions = inside.skip(values, positions); len(positions) == 0 {
			return
		}
		if b.observeByteArray(values.at(positions[0])) {
			inside = b.interior()
		}
	}
}

// An interior is a quick test that a value lies strictly between the bounds:
// it starts with the words that they share, and its next word is between theirs.
type interior struct {
	shared      []byte
	least, most uint64
}

func (b *bounds) interior() interior {
	least, most, n := b.minBytes.bytes(), b.maxBytes.bytes(), 0
	for n+8 <= min(len(least), len(most)) && firstWord(least[n:]) == firstWord(most[n:]) {
		n += 8
	}
	return interior{least[:n], sortKey(least[n:]), sortKey(most[n:])}
}

// skip returns the positions from the first value that fails the test.
func (in *interior) skip(values *byteArrays, positions []int32) []int32 {
	data, offsets, shared, least, most := values.data, values.offsets, in.shared, in.least, in.most
	for i, p := range positions {
		start, end := int(offsets[p]), int(offsets[p+1])
		left := end - start - len(shared)
		if left < 0 || start+len(shared)+8 > len(data) {
			return positions[i:]
		}
		var differs uint64
		for at := 0; at <= len(shared)-8; at += 8 {
			differs |= wordAt(data, start+at) ^ wordAt(shared, at)
		}
		key := bits.ReverseBytes64(wordAt(data, start+len(shared)))
		if left < 8 {
			key &^= math.MaxUint64 >> (8 * left & 63)
		}
		if differs != 0 || key <= least || key >= most {
			return positions[i:]
		}
	}
	return nil
}

// sortKey orders byte arrays by their first eight bytes.
func sortKey(v []byte) uint64 { return bits.ReverseBytes64(firstWord(v)) }

// statistics describes the chunk. One with a NaN has no bounds: the format
// leaves NaN out of them while Spark and DuckDB sort it last, so a filter such
// as x > max would lose its row.
func (c *column) statistics() statistics {
	b, st := &c.bounds, statistics{NullCount: c.nulls}
	if !b.seen || b.nan {
		return st
	}
	minExact, maxExact := true, true
	switch c.physical {
	case format.Float, format.Double:
		st.Min, st.Max = floatBound(b.minFloat, -1, c.width), floatBound(b.maxFloat, +1, c.width)
	case format.FixedLenByteArray:
		st.Min, st.Max = putWideDecimal(make([]byte, c.width), b.minDecimal), putWideDecimal(make([]byte, c.width), b.maxDecimal)
	case format.ByteArray:
		text := c.arrow.ID() == arrow.STRING
		minExact, maxExact = b.minBytes.n <= maxBoundBytes, b.maxBytes.n <= maxBoundBytes
		st.Min, st.Max = cut(b.minBytes.bytes(), text), cut(b.maxBytes.bytes(), text)
		if !maxExact {
			if st.Max = roundUp(st.Max, text); st.Max == nil {
				return statistics{NullCount: c.nulls}
			}
		}
	default:
		st.Min, st.Max = littleEndian(uint64(b.minInteger), c.width), littleEndian(uint64(b.maxInteger), c.width)
	}
	st.MinExact, st.MaxExact = thrift.New(minExact), thrift.New(maxExact)
	return st
}

func littleEndian(v uint64, width int) []byte {
	return binary.LittleEndian.AppendUint64(nil, v)[:width]
}

// floatBound gives a zero the sign that makes it cover both zeros.
func floatBound(v, sign float64, width int) []byte {
	if v == 0 {
		v = math.Copysign(0, sign)
	}
	if width == 4 {
		return littleEndian(uint64(math.Float32bits(float32(v))), width)
	}
	return littleEndian(math.Float64bits(v), width)
}

// cut copies at most maxBoundBytes of v, in whole characters if it is text.
// The copy is never nil, which would mean that there is no bound.
func cut(v []byte, text bool) []byte {
	n := min(len(v), maxBoundBytes)
	for text && n > 0 && n < len(v) && !utf8.RuneStart(v[n]) {
		n--
	}
	return append([]byte{}, v[:n]...)
}

// roundUp changes v into a value above everything that starts with v, or
// returns nil if there is none. Text stays valid UTF-8.
func roundUp(v []byte, text bool) []byte {
	text = text && utf8.Valid(v)
	for len(v) > 0 {
		if !text {
			if v[len(v)-1]++; v[len(v)-1] != 0 {
				return v
			}
			v = v[:len(v)-1]
			continue
		}
		last, size := utf8.DecodeLastRune(v)
		v = v[:len(v)-size]
		if utf8.ValidRune(last + 1) {
			return utf8.AppendRune(v, last+1)
		}
	}
	return nil
}
