package keyed

import "bytes"

// A groupTable numbers keys from 0, in the order in which they come. It has no
// pointers for the collector to follow, and allocates only as it grows.
type groupTable struct {
	// A slot is 0, or the upper half of a key's hash and then its number plus one.
	// At most half are taken.
	slots []uint64
	// ends has, for each number, where its key ends in the arena.
	ends  []int
	arena []byte
}

const (
	minGroupSlots = 64
	numberMask    = 1<<32 - 1
)

func (t *groupTable) len() int { return len(t.ends) }

// size gives the bytes that the keys need. Up to as many again are spare room.
func (t *groupTable) size() int { return len(t.arena) + (8+2*8)*len(t.ends) }

func (t *groupTable) key(number int32) []byte {
	if number == 0 {
		return t.arena[:t.ends[0]]
	}
	return t.arena[t.ends[number-1]:t.ends[number]]
}

// number finds or adds a key.
func (t *groupTable) number(key []byte, hash uint64) int32 {
	slot := t.slot(key, hash)
	if *slot == 0 {
		return t.add(slot, key, hash)
	}
	return int32(*slot&numberMask) - 1
}

// renumber gives a key the next number, by which it is found from then on.
func (t *groupTable) renumber(key []byte, hash uint64) int32 {
	return t.add(t.slot(key, hash), key, hash)
}

func (t *groupTable) add(slot *uint64, key []byte, hash uint64) int32 {
	t.arena = append(t.arena, key...)
	t.ends = append(t.ends, len(t.arena))
	*slot = hash&^numberMask | uint64(len(t.ends))
	return int32(len(t.ends)) - 1
}

// slot returns the one that has the key, or else a free one for it.
func (t *groupTable) slot(key []byte, hash uint64) *uint64 {
	if 2*len(t.ends) >= len(t.slots) {
		t.grow()
	}
	mask := uint64(len(t.slots) - 1)
	for at := hash >> 32; ; at++ {
		slot := &t.slots[at&mask]
		if *slot == 0 || (*slot^hash)>>32 == 0 && bytes.Equal(t.key(int32(*slot&numberMask)-1), key) {
			return slot
		}
	}
}

func (t *groupTable) grow() {
	old := t.slots
	t.slots = make([]uint64, max(minGroupSlots, 2*len(old)))
	mask := uint64(len(t.slots) - 1)
	for _, slot := range old {
		if slot == 0 {
			continue
		}
		at := slot >> 32
		for t.slots[at&mask] != 0 {
			at++
		}
		t.slots[at&mask] = slot
	}
}

// reset forgets the keys, and keeps the memory.
func (t *groupTable) reset() {
	clear(t.slots)
	t.ends, t.arena = t.ends[:0], t.arena[:0]
}
