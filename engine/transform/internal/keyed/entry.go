package keyed

import (
	"encoding/binary"
	"math/bits"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/rows/rowcodec"
	"github.com/weir/weir/source"
)

// A row's key makes its group: a hash, a uvarint length and the key's bytes.
// After its space, the key of an entry in the store is
//
//	for a dedup  the group and the time
//	for a join   the group, the time and the row's turn
//	for a timer  the time, and then a group or a join's key
//
// The hash spreads the keys over the workers, and is all that a lookup's filter sees.
const (
	hashBytes = flow.PrefixBytes - flow.SpaceBytes
	timeBytes = 8
)

// appendGroup uses scratch for the key's bytes, and reports whether a part is null.
func appendGroup(to []byte, scratch *[]byte, keys []rowcodec.Column, row int) (_ []byte, hasNull bool) {
	key := (*scratch)[:0]
	for i := range keys {
		key, hasNull = keys[i].AppendKey(key, row), hasNull || keys[i].IsNull(row)
	}
	*scratch = key
	return appendHashed(to, key), hasNull
}

// groupOf gives the group that a key starts with.
func groupOf(key []byte) []byte {
	n, used := binary.Uvarint(key[hashBytes:])
	return key[:hashBytes+used+int(n)]
}

func appendTime(to []byte, time int64) []byte {
	return binary.BigEndian.AppendUint64(to, uint64(time)^1<<63)
}

func readTime(data []byte) int64 { return int64(binary.BigEndian.Uint64(data) ^ 1<<63) }

// appendOrdered writes a number in few bytes that sort as it does.
func appendOrdered(to []byte, n int64) []byte {
	size := (bits.Len64(uint64(n)) + 7) / 8
	to = binary.BigEndian.AppendUint64(append(to, byte(size)), uint64(n)<<(64-8*size))
	return to[:len(to)-8+size]
}

// The flags that a row's value starts with.
const (
	// earlier bounds a row whose record an earlier batch has counted.
	earlier = 1 << iota
	// waiting bounds a stored left row that has no partner yet.
	waiting
	// unkeyed bounds a row with a null in its key or its time.
	unkeyed
	// aggregated bounds a row that comes from no record.
	aggregated
)

// An origin is the start of a row's value: its flags, as a byte, and then the
// other fields as varints, with raw after its length. The row follows.
type origin struct {
	flags byte
	// form tells the row's schema.
	form, partition   int
	offset, timestamp int64
	// raw is empty, or the record's key, value and headers.
	raw []byte
}

func (o *origin) append(to []byte) []byte {
	to = binary.AppendUvarint(append(to, o.flags), uint64(o.form))
	to = binary.AppendUvarint(to, uint64(o.partition))
	to = binary.AppendUvarint(to, uint64(o.offset))
	to = binary.AppendUvarint(to, uint64(o.timestamp))
	return append(binary.AppendUvarint(to, uint64(len(o.raw))), o.raw...)
}

func parseValue(value []byte) (o origin, row []byte) {
	var numbers [5]uint64
	row = value[1:]
	for i := range numbers {
		n, used := binary.Uvarint(row)
		numbers[i], row = n, row[used:]
	}
	return origin{value[0], int(numbers[0]), int(numbers[1]), int64(numbers[2]), int64(numbers[3]), row[:numbers[4]]}, row[numbers[4]:]
}

// appendRaw writes each part after its length plus one, or as 0 if it is null.
func appendRaw(to []byte, r *source.Record) []byte {
	to = appendPart(appendPart(to, r.Key), r.Value)
	for _, h := range r.Headers {
		to = appendPart(appendPart(to, h.Key), h.Value)
	}
	return to
}

func appendPart(to, part []byte) []byte {
	if part == nil {
		return append(to, 0)
	}
	return append(binary.AppendUvarint(to, uint64(len(part))+1), part...)
}

// parseRaw fills r with parts of raw. It adds the headers to a list that it returns.
func parseRaw(raw []byte, r *source.Record, headers []source.Header) []source.Header {
	next := func() (part []byte) {
		n, used := binary.Uvarint(raw)
		if raw = raw[used:]; n > 0 {
			part, raw = raw[:n-1], raw[n-1:]
		}
		return part
	}
	first := len(headers)
	for r.Key, r.Value = next(), next(); len(raw) > 0; {
		headers = append(headers, source.Header{Key: next(), Value: next()})
	}
	r.Headers = headers[first:]
	return headers
}
