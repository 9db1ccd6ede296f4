package parquetfile

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
)

// Hashes are seeded so that no input is slow every time. Entries are numbered
// in order of arrival, so the file does not depend on the seeds.
var (
	bytesSeed = maphash.MakeSeed()
	wordSeed  = rand.Uint64()
)

type word interface {
	int32 | int64 | uint32 | uint64
}

// A dictionary numbers distinct values through an open-addressing hash table.
//
// Each entry has a 64-bit key. A number is its own key, and so is a byte array
// of up to seven bytes, with its length in the top byte. Only a longer one,
// whose key is a hash with the top bit set, has to be compared.
type dictionary struct {
	plain  buffer[byte]   // the entries, as the dictionary page holds them
	keys   buffer[uint64] // by entry
	starts buffer[int32]  // by entry: where a byte array's length is in plain
	table  buffer[int32]  // an entry's number plus one, or zero
}

func (d *dictionary) len() int { return len(d.keys) }

// indexBits is at least one, since some readers mishandle a width of zero.
func (d *dictionary) indexBits() int { return bits.Len(uint(max(d.len()-1, 1))) }

func (d *dictionary) memory() int64 {
	return d.plain.memory() + d.keys.memory() + d.starts.memory() + d.table.memory()
}

func (d *dictionary) release() {
	d.plain.release()
	d.keys.release()
	d.releaseTable()
}

// releaseTable keeps only what the dictionary page needs.
func (d *dictionary) releaseTable() {
	d.starts.release()
	d.table.release()
}

func hashKey(key uint64) int {
	high, low := bits.Mul64(key^wordSeed, 0x9E3779B97F4A7C15)
	return int(uint32((high ^ low) * 0xD6E8FEB86659FD93 >> 32))
}

// rehash builds a table with room for more entries. Small tables are kept
// sparse, because a collision costs a mispredicted branch.
func (d *dictionary) rehash() {
	size := 64
	for crowded(2*d.len(), size) {
		size *= 2
	}
	d.table.release()
	clear(d.table.extend(size))
	for i, key := range d.keys {
		slot := hashKey(key) & (size - 1)
		for d.table[slot] != 0 {
			slot = (slot + 1) & (size - 1)
		}
		d.table[slot] = int32(i + 1)
	}
}

func crowded(entries, slots int) bool {
	return 2*entries > slots || slots < 4096 && 8*entries > slots
}

// insert puts a new entry's key in a free slot and returns the entry plus one.
func (d *dictionary) insert(slot int, key uint64) int32 {
	d.keys.extend(1)[0] = key
	d.table[slot] = int32(d.len())
	if crowded(d.len(), len(d.table)) {
		d.rehash()
	}
	return int32(d.len())
}

// truncate forgets later entries and leaves the table unusable.
func (d *dictionary) truncate(entries, size int) {
	d.keys, d.plain = d.keys[:entries], d.plain[:size]
}

// encodeWords writes the values' entry numbers to dst. If the dictionary would
// pass limit bytes it takes none of the values, and no more after them.
func encodeWords[T word](d *dictionary, dst []int32, values []T, limit int) bool {
	if d.table == nil {
		d.rehash()
	}
	entries, size := d.len(), len(d.plain)
	table, keys := d.table, d.keys
	for i, v := range values {
		key := uint64(v)
		slot := hashKey(key) & (len(table) - 1)
		entry := table[slot]
		for entry != 0 && keys[entry-1] != key {
			slot = (slot + 1) & (len(table) - 1)
			entry = table[slot]
		}
		if entry == 0 {
			if len(d.plain)+sizeOf[T]() > limit {
				d.truncate(entries, size)
				return false
			}
			cast[T](d.plain.extend(sizeOf[T]()))[0] = v
			entry = d.insert(slot, key)
			table, keys = d.table, d.keys
		}
		dst[i] = entry - 1
	}
	return true
}

// encodeByteArrays is like encodeWords. It also returns the size that the
// values would have in PLAIN.
func (d *dictionary) encodeByteArrays(dst []int32, values byteArrays, limit int) (int, bool) {
	if d.table == nil {
		d.rehash()
	}
	entries, size := d.len(), len(d.plain)
	total := lengthBytes * len(dst)
	for i, p := range values.positions {
		value := values.data[values.offsets[p]:values.offsets[p+1]]
		total += len(value)
		var key uint64
		if len(value) < 8 {
			key = firstWord(value) | uint64(len(value))<<56
		} else {
			key = maphash.Bytes(bytesSeed, value) | 1<<63
		}
		slot := hashKey(key) & (len(d.table) - 1)
		entry := d.table[slot]
		for entry != 0 && (d.keys[entry-1] != key || len(value) >= 8 && !bytes.Equal(d.entry(entry - 1)[lengthBytes:], value)) {
			slot = (slot + 1) & (len(d.table) - 1)
			entry = d.table[slot]
		}
		if entry == 0 {
			if len(d.plain)+lengthBytes+len(value) > limit {
				d.truncate(entries, size)
				return 0, false
			}
			d.starts.extend(1)[0] = int32(len(d.plain))
			binary.LittleEndian.PutUint32(d.plain.extend(lengthBytes), uint32(len(value)))
			d.plain.add(value)
			entry = d.insert(slot, key)
		}
		dst[i] = entry - 1
	}
	return total, true
}

// firstWord returns up to eight bytes of v, little-endian and padded with
// zeros. It reads into v's spare capacity to avoid a branch on the length.
func firstWord(v []byte) uint64 {
	if cap(v) >= 8 {
		return binary.LittleEndian.Uint64(v[:8]) & (1<<(8*uint(len(v))) - 1)
	}
	var padded [8]byte
	copy(padded[:], v)
	return binary.LittleEndian.Uint64(padded[:])
}

// entry returns a byte array in PLAIN form, with its length.
func (d *dictionary) entry(i int32) []byte {
	rest := d.plain[d.starts[i]:]
	return rest[:lengthBytes+binary.LittleEndian.Uint32(rest)]
}

// decode writes the PLAIN form of the indexes' values to dst.
func (d *dictionary) decode(dst []byte, indexes []int32, width int) {
	for _, i := range indexes {
		if width == 0 {
			dst = dst[copy(dst, d.entry(i)):]
		} else {
			dst = dst[copy(dst, d.plain[int(i)*width:][:width]):]
		}
	}
}
