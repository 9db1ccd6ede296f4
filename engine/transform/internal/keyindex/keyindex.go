// Package keyindex finds the values of keys in a set of entries that no longer
// changes. An index is in memory if it fits its budget, and else in a temporary file.
package keyindex

import (
	"context"
	"encoding/binary"
	"hash/maphash"
)

// An Index holds entries. Goroutines may share it, each with its own [Probe].
type Index interface {
	NewProbe() Probe
	// Size is the memory that it holds, in bytes.
	Size() int64
	InFile() bool
	// Close follows the last use of any of its probes.
	Close()
}

// A Probe looks keys up.
type Probe interface {
	// Match visits each key's values: the keys in their order, and the values of
	// one key in the order in which they were added. A value is valid only during its visit.
	Match(keys *Keys, visit func(key int, value []byte) error) error
}

// Keys is a list of keys, end to end. An empty key matches nothing.
type Keys struct {
	// Bytes has the keys, and Ends where each ends.
	Bytes []byte
	Ends  []int
}

func (k *Keys) at(i int) []byte {
	if i == 0 {
		return k.Bytes[:k.Ends[0]]
	}
	return k.Bytes[k.Ends[i-1]:k.Ends[i]]
}

// seed differs from process to process. No result depends on it.
var seed = maphash.MakeSeed()

func hashOf(key []byte) uint64 { return maphash.Bytes(seed, key) }

// bucketOf rises with the hash, so entries sorted by hash are sorted by bucket.
func bucketOf(hash uint64, buckets int) int { return int(hash >> 32 * uint64(buckets) >> 32) }

// appendEntry adds the lengths of a key and a value, and then both.
func appendEntry(to, key, value []byte) []byte {
	to = binary.AppendUvarint(to, uint64(len(key)))
	to = binary.AppendUvarint(to, uint64(len(value)))
	return append(append(to, key...), value...)
}

// cutEntry splits off the entry that data starts with. If data has only a part
// of it, the key is nil.
func cutEntry(data []byte) (key, value, rest []byte) {
	keyLen, a := binary.Uvarint(data)
	valueLen, b := binary.Uvarint(data[a:])
	if a == 0 || b == 0 || uint64(len(data)-a-b) < keyLen+valueLen {
		return nil, nil, data
	}
	data = data[a+b:]
	return data[:keyLen], data[keyLen : keyLen+valueLen], data[keyLen+valueLen:]
}

// A Builder collects the entries of an index.
type Builder struct {
	memory int64
	// One of the two is nil.
	held    *heldIndex
	spilled *fileBuilder
}

// NewBuilder returns a builder of an index that takes at most some bytes of memory.
func NewBuilder(memory int64) *Builder {
	return &Builder{memory: memory, held: &heldIndex{}}
}

// Add copies an entry. The key must not be empty.
func (b *Builder) Add(key, value []byte) error {
	if b.spilled != nil {
		return b.spilled.add(key, value)
	}
	b.held.add(key, value)
	if b.held.Size() <= b.memory && !b.held.full() {
		return nil
	}
	held := b.held
	b.held, b.spilled = nil, newFileBuilder(b.memory)
	return held.drain(b.spilled.add)
}

// Finish follows the last Add.
func (b *Builder) Finish(ctx context.Context) (Index, error) {
	if b.spilled != nil {
		return b.spilled.finish(ctx)
	}
	b.held.finish()
	return b.held, nil
}

// Close frees all but the finished index.
func (b *Builder) Close() {
	if b.spilled != nil {
		b.spilled.sorter.Close()
	}
}
