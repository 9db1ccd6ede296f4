package replay

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/zeebo/xxh3"

	"github.com/weir/weir/engine/internal/deadletter"
	"github.com/weir/weir/internal/rows/spill"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// letters are a job's dead letters at one moment, in a temporary file if they outgrow their memory.
type letters struct {
	memory int
	sorted *spill.Sorter
	keys   numbering[sink.Key]
	texts  numbering[string]
	// entries counts those that [letters.each] visits.
	entries int
	// count includes the letters of aggregated rows, which have no entry. aggregated counts those by batch.
	count      int64
	aggregated map[int64]int64
}

// An entry is the letters that one batch wrote for one record.
type entry struct {
	// number is its place among the entries.
	number int
	key    sink.Key
	place
	// since is the first batch in which a sink may have met the record: its own, unless a note says otherwise.
	since   int64
	letters []letter
	// superseded says that a later batch found the same record bad for every sink.
	superseded bool
	payload    []byte
}

// A place orders the entries of a partition as they were written. So a new letter never falls between two old ones.
type place struct{ batch, offset int64 }

// A letter is for the sink with that name, or with "" for all.
type letter struct {
	stage, sink string
	note        deadletter.Note
}

// A numbering gives short names to values that recur.
type numbering[T comparable] struct {
	values  []T
	numbers map[T]uint32
}

func (n *numbering[T]) of(value T, own func(T) T) uint32 {
	number, known := n.numbers[value]
	if !known {
		if n.numbers == nil {
			n.numbers = map[T]uint32{}
		}
		number, value = uint32(len(n.values)), own(value)
		n.values, n.numbers[value] = append(n.values, value), number
	}
	return number
}

func ownKey(k sink.Key) sink.Key {
	k.Source, k.Partition.Topic = strings.Clone(k.Source), strings.Clone(k.Partition.Topic)
	return k
}

// readLetters sorts them twice: by record, to find those of one record, and then by place.
// The caller closes them.
func readLetters(ctx context.Context, from sink.RowReader, job string, memory int64) (*letters, error) {
	l := &letters{memory: int(memory / 4), aggregated: map[int64]int64{}}
	byRecord := spill.NewSorter("", 1, l.memory)
	defer byRecord.Close()
	var key, value []byte
	err := from.ReadRows(ctx, job, deadletter.ReadSchema, func(rows arrow.Record) error {
		return deadletter.Read(rows, job, func(one *deadletter.Letter, batch int64) error {
			if one.Aggregated {
				l.aggregated[batch]++
				l.count++
				return nil
			}
			key = sortKey(key[:0], l.keys.of(one.Key, ownKey), one.Record.Offset, ^batch)
			key = binary.BigEndian.AppendUint32(key, l.texts.of(one.Sink, strings.Clone))
			value = appendRecord(appendBytes(value[:0], l.encodeLetter(one)), &one.Record)
			return inTemporaryFile(byRecord.Add(key, value))
		})
	})
	if err != nil {
		return nil, err
	}
	l.sorted = spill.NewSorter("", 1, l.memory)
	if err := inTemporaryFile(l.sortByPlace(byRecord)); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func inTemporaryFile(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("sort the dead letters: %w; give $TMPDIR room for twice their size", spill.Cause(err))
}

func (l *letters) close() { l.sorted.Close() }

// The parts of a sort key end here.
const partitionEnd, firstEnd, secondEnd = 4, 12, 20

func sortKey(to []byte, partition uint32, first, second int64) []byte {
	to = binary.BigEndian.AppendUint32(to, partition)
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(to, uint64(first)), uint64(second))
}

func splitKey(key []byte) (partition uint32, first, second int64) {
	return binary.BigEndian.Uint32(key), int64(binary.BigEndian.Uint64(key[partitionEnd:])), int64(binary.BigEndian.Uint64(key[firstEnd:]))
}

// encodeLetter takes any note off the record.
func (l *letters) encodeLetter(one *deadletter.Letter) []byte {
	var text []byte
	note := deadletter.TakeNote(&one.Record)
	if note.BrokerTime {
		one.Record.TimestampType = 1
	}
	if note.Partial() || note.Since != nil {
		text, _ = json.Marshal(note) // texts and numbers always encode
	}
	encoded := binary.AppendVarint(nil, int64(l.texts.of(one.Stage, strings.Clone)))
	return appendBytes(binary.AppendVarint(encoded, int64(l.texts.of(one.Sink, strings.Clone))), text)
}

// sortByPlace makes the entries, of letters that come by record and newest first.
func (l *letters) sortByPlace(byRecord *spill.Sorter) error {
	if err := byRecord.Seal(); err != nil {
		return err
	}
	forAll := l.texts.of("", strings.Clone)
	var last, own, payload, value []byte
	// newer has the hashes of the records at this offset that a later batch found bad for all.
	var newer []uint64
	s := spill.Merge([]*spill.Sorter{byRecord}, 0, l.memory)
	for s.Key != nil {
		if !bytes.HasPrefix(last, s.Key[:firstEnd]) {
			newer = newer[:0]
		}
		first := cursor(s.Value)
		first.bytes()
		own, payload = own[:0], append(payload[:0], first...)
		hash := xxh3.Hash(payload)
		value = append(value[:0], 0)
		if slices.Contains(newer, hash) {
			value[0] = 1
		}
		partition, offset, inverted := splitKey(s.Key)
		for last = append(last[:0], s.Key[:secondEnd]...); bytes.HasPrefix(s.Key, last[:secondEnd]); s.Next() {
			if bytes.Equal(s.Key, last) {
				continue // it was read twice
			}
			last = append(last[:0], s.Key...)
			if binary.BigEndian.Uint32(s.Key[secondEnd:]) == forAll {
				newer = append(newer, hash)
			}
			next := cursor(s.Value)
			own = append(own, next.bytes()...)
			l.count++
		}
		value = append(appendBytes(value, own), payload...)
		if err := l.sorted.Add(sortKey(nil, partition, ^inverted, offset), value); err != nil {
			return err
		}
		l.entries++
	}
	return cmp.Or(s.Err, l.sorted.Seal())
}

// each visits the entries by partition and place. One is valid only during its visit.
func (l *letters) each(ctx context.Context, visit func(*entry) error) error {
	var e entry
	s := spill.Merge([]*spill.Sorter{l.sorted}, 0, l.memory)
	for ; s.Key != nil; s.Next() {
		if e.number%4096 == 0 && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		partition, batch, offset := splitKey(s.Key)
		rest := cursor(s.Value[1:])
		e.key, e.place, e.superseded, e.letters = l.keys.values[partition], place{batch, offset}, s.Value[0] == 1, e.letters[:0]
		e.since = batch
		for own := cursor(rest.bytes()); len(own) > 0; {
			one := letter{stage: l.texts.values[own.number()], sink: l.texts.values[own.number()]}
			if text := own.bytes(); text != nil && json.Unmarshal(text, &one.note) != nil {
				one.note.Untold = true
			}
			if since := one.note.Since; since != nil {
				e.since = min(e.since, *since)
			}
			e.letters = append(e.letters, one)
		}
		e.payload = rest
		if err := visit(&e); err != nil {
			return err
		}
		e.number++
	}
	return inTemporaryFile(s.Err)
}

// letterFor gives the one that says what the sink with that name lacks, or nil.
// Its own knows more than one for all.
func (e *entry) letterFor(name string) *letter {
	for _, wanted := range []string{name, ""} {
		if at := slices.IndexFunc(e.letters, func(l letter) bool { return l.sink == wanted }); at >= 0 {
			return &e.letters[at]
		}
	}
	return nil
}

// record has memory of its own.
func (e *entry) record() source.Record {
	c := cursor(bytes.Clone(e.payload))
	r := source.Record{Offset: e.offset, Timestamp: c.number(), TimestampType: int8(c.number()), Key: c.bytes(), Value: c.bytes()}
	for len(c) > 0 {
		r.Headers = append(r.Headers, source.Header{Key: c.bytes(), Value: c.bytes()})
	}
	return r
}

func appendRecord(to []byte, r *source.Record) []byte {
	to = binary.AppendVarint(binary.AppendVarint(to, r.Timestamp), int64(r.TimestampType))
	to = appendBytes(appendBytes(to, r.Key), r.Value)
	for _, h := range r.Headers {
		to = appendBytes(appendBytes(to, h.Key), h.Value)
	}
	return to
}

// appendBytes tells nil from empty.
func appendBytes(to, value []byte) []byte {
	if value == nil {
		return binary.AppendVarint(to, -1)
	}
	return append(binary.AppendVarint(to, int64(len(value))), value...)
}

// A cursor reads what this process has encoded.
type cursor []byte

func (c *cursor) number() int64 {
	n, size := binary.Varint(*c)
	*c = (*c)[size:]
	return n
}

func (c *cursor) bytes() (value []byte) {
	if n := c.number(); n >= 0 {
		value, *c = (*c)[:n:n], (*c)[n:]
	}
	return value
}
