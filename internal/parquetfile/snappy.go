package parquetfile

import (
	"encoding/binary"
	"math/bits"
)

const maxShortcutPages = 16

// A shortcut is a cheaper way to write a column's pages as valid Snappy. It is
// taken only after it has done nearly as well as the real compressor on one
// page, and is checked again after 1, 2, 4 and up to 16 pages. The other codecs
// have none, since they are chosen for size.
type shortcut struct {
	store     bool // or else snappyIntegers
	left, run int  // pages before the next check, and between the last two
}

// compress returns a page's body. If the page ends in PLAIN 64-bit integers,
// integers holds them.
func (c *shortcut) compress(s *scratch, codec Codec, raw []byte, integers []uint64) ([]byte, error) {
	if c.left > 0 && (c.store || len(integers) > 0) {
		c.left--
		if c.store {
			return snappyIntegers(s, raw, nil), nil
		}
		return snappyIntegers(s, raw, integers), nil
	}
	body, err := codec.compress(s, raw)
	if codec != Snappy {
		return body, err
	}
	tolerated := len(body) + len(body)/16
	c.store = len(raw) <= tolerated
	if c.store || len(integers) > 0 && len(snappyIntegers(s, raw, integers)) <= tolerated {
		c.run = min(max(2*c.run, 1), maxShortcutPages)
	} else {
		c.run = 0
	}
	c.left = c.run
	return body, err
}

// The elements of a Snappy block that snappyIntegers uses.
const (
	longLiteral  = 63 << 2 // the length less one follows in four bytes
	shortCopy    = 1       // 4 to 11 bytes, from less than 2,048 back
	maxCopyWords = 2047 / 8
)

// snappyIntegers stores raw up to the integers at its end as it is. Each
// integer becomes its low bytes and a copy of the high bytes of an earlier
// one. That is all a general compressor finds in ids, times and amounts, and
// it takes no search and no unpredictable branch.
func snappyIntegers(s *scratch, raw []byte, integers []uint64) []byte {
	dst := binary.AppendUvarint(take[byte](s, len(raw)+len(integers)+32)[:0], uint64(len(raw)))
	if head := raw[:len(raw)-8*max(len(integers)-1, 0)]; len(head) > 0 {
		dst = append(binary.LittleEndian.AppendUint32(append(dst, longLiteral), uint32(len(head)-1)), head...)
	}
	at, dst := len(dst), dst[:cap(dst)]
	var latest [256]int32 // by the third byte
	for i := 1; i < len(integers); i++ {
		v := integers[i]
		back := min(i-int(latest[byte(v>>16)]), maxCopyWords)
		latest[byte(v>>16)] = int32(i)
		if (v^integers[i-1])>>16 < (v^integers[i-back])>>16 {
			back = 1
		}
		low := (bits.Len64(v^integers[i-back]|1) + 7) >> 3
		out := (*[16]byte)(dst[at:])
		binary.LittleEndian.PutUint64(out[1:], v)
		if low > 4 {
			out[0] = (8 - 1) << 2
			at += 9
			continue
		}
		out[0] = byte(low-1) << 2
		out[low+1] = shortCopy | byte(4-low)<<2 | byte(back>>5)<<5
		out[low+2] = byte(back << 3)
		at += low + 3
	}
	return dst[:at]
}
