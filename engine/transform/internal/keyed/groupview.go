package keyed

import (
	"bytes"
	"encoding/binary"

	"github.com/zeebo/xxh3"
)

// appendHashed makes a group of a key's bytes.
func appendHashed(to, key []byte) []byte {
	to = binary.BigEndian.AppendUint64(to, xxh3.Hash(key))
	return append(binary.AppendUvarint(to[:len(to)-8+hashBytes], uint64(len(key))), key...)
}

// keyOf gives the key's bytes of a group.
func keyOf(group []byte) []byte {
	_, used := binary.Uvarint(group[hashBytes:])
	return group[hashBytes+used:]
}

// shardOf tells which of a shuffle's shards has a key.
func shardOf(key []byte, shards int) int { return int(binary.BigEndian.Uint16(key)) * shards >> 16 }

// firstOfShard gives a key that comes before all of a shard's, and after those of the one before.
func firstOfShard(shard, shards int) []byte {
	return binary.BigEndian.AppendUint16(nil, uint16((shard<<16+shards-1)/shards))
}

func (v *stateView) inSpace(key []byte) []byte {
	v.scratch = append(append(v.scratch[:0], v.space[:]...), key...)
	return v.scratch
}

// seek moves to the first entry that starts with a group, or with more. It keeps the slice.
func (v *stateView) seek(group []byte) {
	if v.key, v.group = nil, group; v.cursor != nil {
		v.hold(v.cursor.Find(v.inSpace(group)))
	}
}

func (v *stateView) has(key []byte) bool {
	v.seek(key)
	return bytes.Equal(v.key, key)
}

// scan moves to the first entry from a key on, and lets next go through all groups.
func (v *stateView) scan(key []byte) {
	if v.key, v.group = nil, nil; v.cursor != nil {
		v.hold(v.cursor.From(v.inSpace(key)))
	}
}

// set writes an entry that no sweep knows of, and so stays until it is deleted.
func (v *stateView) set(key, value []byte) error { return v.run.Put(v.inSpace(key), value) }

func (v *stateView) delete(key []byte) error { return v.run.Delete(v.inSpace(key)) }
