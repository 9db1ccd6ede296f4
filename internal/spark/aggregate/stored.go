package aggregate

import (
	"encoding/binary"
	"errors"
	"math"
)

// A stored form is this byte and then each function's part, which that
// function's store method describes.
const storedVersion = 1

var (
	// ErrDamaged marks bytes that are not a stored form of the table's functions.
	ErrDamaged = errors.New("an aggregate's stored value is damaged")
	// ErrNewer marks a stored form of a later release.
	ErrNewer = errors.New("an aggregate's stored value is in a newer format")
)

// A reader takes a stored form apart. Once it has failed it gives zeros.
type reader struct {
	data   []byte
	failed bool
}

func (r *reader) fail() { r.data, r.failed = nil, true }

// end returns an error unless all the data was read, and was sound.
func (r *reader) end() error {
	if r.failed || len(r.data) > 0 {
		return ErrDamaged
	}
	return nil
}

func (r *reader) byte() byte {
	if len(r.data) == 0 {
		r.fail()
		return 0
	}
	b := r.data[0]
	r.data = r.data[1:]
	return b
}

// take gives the next n bytes, or else none.
func (r *reader) take(n int) []byte {
	if n > len(r.data) {
		r.fail()
		return nil
	}
	taken := r.data[:n]
	r.data = r.data[n:]
	return taken
}

func (r *reader) uint64() uint64 {
	if b := r.take(8); b != nil {
		return binary.BigEndian.Uint64(b)
	}
	return 0
}

// upTo reads a uvarint that is at most limit.
func (r *reader) upTo(limit uint64) uint64 {
	if len(r.data) > 0 && uint64(r.data[0]) <= min(limit, 0x7f) {
		return uint64(r.byte())
	}
	n, used := binary.Uvarint(r.data)
	if used <= 0 || n > limit {
		r.fail()
		return 0
	}
	r.data = r.data[used:]
	return n
}

func (r *reader) uvarint() uint64 { return r.upTo(math.MaxUint64) }

func (r *reader) varint() int64 {
	n := r.uvarint()
	return int64(n>>1) ^ -int64(n&1)
}

// addCount reads a number of rows, and adds it to a count.
func (r *reader) addCount(count *int64) (added int64) {
	added = int64(r.upTo(uint64(math.MaxInt64 - *count)))
	*count += added
	return added
}

// length reads the number of things that follow, each of at least a byte.
func (r *reader) length() int { return int(r.upTo(uint64(len(r.data)))) }

// sized reads what appendSized wrote.
func (r *reader) sized() []byte { return r.take(r.length()) }

func appendSized(to, b []byte) []byte { return append(appendCount(to, len(b)), b...) }

func appendCount[N int | int64](to []byte, n N) []byte { return binary.AppendUvarint(to, uint64(n)) }
