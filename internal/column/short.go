package column

import "unsafe"

// ShortBytes is the size of a [Short].
const ShortBytes = 64

// A Short is a value and whatever follows it in memory. Copying all of it beats
// a call that branches on the value's length.
type Short [ShortBytes / 16][16]byte

// TakesShort reports whether AppendShort may be called with a value of n bytes.
func (b *Builder) TakesShort(n int) bool {
	return n <= ShortBytes && cap(b.data)-len(b.data) >= ShortBytes
}

// AppendShort is AppendBytes for the first n bytes of v.
func (b *Builder) AppendShort(v *Short, n int) {
	// Assigning the whole array would call memmove.
	to := (*Short)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(b.data)), len(b.data)))
	to[0] = v[0]
	to[1] = v[1]
	to[2] = v[2]
	to[3] = v[3]
	b.data = b.data[:len(b.data)+n]
	b.offsets = append(b.offsets, int32(len(b.data)))
}
