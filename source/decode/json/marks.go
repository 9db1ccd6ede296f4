package json

import (
	"math/bits"
	"unsafe"
)

// marks has a bit for each byte of a text, set if the byte is special. It finds
// the end of a string in one step, where [text.plain] takes one for each word.
//
// The bit of the padding's first byte is set, so a search never passes that.
type marks []byte

// vectorBytes is the least that copyAndMark takes.
const vectorBytes = 32

// markBytes is the size of the marks of a record. They are read by the word.
func markBytes(recordBytes int) int { return recordBytes/8 + 8 }

// plain is [text.plain].
func (m marks) plain(i int) int {
	for ; ; i += 56 {
		if w := *(*uint64)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(m)), i>>3)) >> (i & 7); w != 0 {
			return i + bits.TrailingZeros64(w)
		}
	}
}
