package upsert

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/internal/rows/rowcodec"
	"github.com/weir/weir/internal/rows/spill"
	"github.com/weir/weir/sink"
)

// A Batch holds the changes of one attempt. They can be resolved several times,
// so a race that is lost to another writer does not have the records read again.
type Batch struct {
	*Schema
	blame *Blame
	// replay is nil unless the changes are made from dead letters. older then has those that count for nothing.
	replay *sink.Replay
	older  map[keyedOrigin]bool
	// shards is how many goroutines may resolve the batch, and memory is each one's.
	shards, memory int

	mu      sync.Mutex
	writers []*Writer
	// partitions are numbered as they are met.
	partitions []sink.Key
	numbers    map[sink.Key]uint32
}

// NewBatch returns an empty batch. The blame must outlive the attempt.
func NewBatch(s *Schema, b sink.Batch, blame *Blame) *Batch {
	blame.begin(b)
	return &Batch{Schema: s, blame: blame, replay: b.Replay, shards: max(1, b.Writers), memory: int(max(b.Memory, 1<<20)), numbers: map[sink.Key]uint32{}}
}

func (b *Batch) number(partition sink.Key) uint32 {
	b.mu.Lock()
	defer b.mu.Unlock()
	n, known := b.numbers[partition]
	if !known {
		n = uint32(len(b.partitions))
		b.numbers[partition], b.partitions = n, append(b.partitions, partition)
	}
	return n
}

// Size counts the bytes of the changes, once the writers are closed.
func (b *Batch) Size() (bytes int64) {
	for _, w := range b.writers {
		bytes += w.bytes
	}
	return bytes
}

// Untraced is [sink.Outcome.Untraced], once the writers are closed.
func (b *Batch) Untraced() (u sink.Untraced) {
	for _, w := range b.writers {
		u = u.Or(w.untraced)
	}
	return u
}

// Close frees the memory and the disk.
func (b *Batch) Close() {
	for _, w := range b.writers {
		w.sorter.Close()
	}
}

// A change is sorted by its key, its partition's number, and then backwards by its
// offset and its count. Its value has its flags, its record's time, its sequence,
// the columns that it keeps, and its row.
const placeBytes = 4 + 8 + 8

// The flags.
const (
	deletes = 1 << iota
	// partial marks a row that is nothing without a stored one, and optional such
	// a row that may be left out then.
	partial
	optional
	// borrows marks a row that leaves its key's sequence as it was.
	borrows
)

// A Writer takes one worker's changes.
type Writer struct {
	batch  *Batch
	sorter *spill.Sorter
	// count rises with each change, which orders the rows of one record.
	count uint64
	bytes int64
	// untraced has the kinds of the changes that borrow.
	untraced sink.Untraced

	columns, identifying []rowcodec.Column
	// texts has the columns whose values may be [sink.Upsert.Unchanged].
	texts           []text
	key, value, row []byte
	kept            columnSet
}

type text struct {
	column int
	value  func(row int) string
}

// NewWriter may be called by several workers at once.
func (b *Batch) NewWriter(worker int) *Writer {
	// A sorter needs twice its limit as it ends.
	w := &Writer{batch: b, sorter: spill.NewSorter("", b.shards, b.memory/8*3), count: uint64(worker) << 40}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.writers = append(b.writers, w)
	return w
}

// Write takes those of the rows that rec has as the table's, from the one with the
// number first. Unfit says, by their place in rec, why the table cannot take some
// as they are. That counts only for the rows that would be stored as they are.
func (w *Writer) Write(rows sink.Rows, first int, rec arrow.Record, unfit map[int]string) (refusals []sink.Refusal, _ error) {
	b, partition := w.batch, sink.Key{Source: rows.Source, Partition: rows.Partition}
	number, blamed, changeOf := b.number(partition), b.blame.partitions[partition], b.Changes(rows)
	w.bind(rec)
	for row := range int(rec.NumRows()) {
		change := changeOf(first + row)
		flags := w.encode(row, &change)
		offset, time := w.origin(rows, first+row, flags)
		reason := w.checkNulls(row, &change, rows.Aggregated)
		if reason == "" && flags == 0 && len(unfit) > 0 {
			reason = unfit[row]
		}
		if reason == "" {
			reason = blamed.reason(offset)
		}
		if reason != "" {
			refusals = append(refusals, sink.Refusal{Row: first + row, Reason: reason})
			continue
		}
		w.count++
		w.key = appendKey(w.key[:0], w.identifying[:len(b.Key)], row)
		w.key = binary.BigEndian.AppendUint32(w.key, number)
		w.key = binary.BigEndian.AppendUint64(w.key, ^offset)
		w.key = binary.BigEndian.AppendUint64(w.key, ^w.count)
		binary.LittleEndian.PutUint64(w.value[1:], time)
		w.bytes += int64(len(w.key) + len(w.value))
		if err := w.sorter.Add(w.key, w.value); err != nil {
			return nil, err
		}
	}
	return refusals, nil
}

func (w *Writer) bind(rec arrow.Record) {
	b := w.batch
	w.columns = rowcodec.Bind(w.columns, rec.Columns()...)
	w.identifying, w.texts = w.identifying[:0], w.texts[:0]
	for _, i := range b.Identifying {
		w.identifying = append(w.identifying, w.columns[i])
	}
	for i, column := range rec.Columns() {
		if b.Unchanged == "" || !w.mayKeep(i) {
			continue
		}
		switch values := column.(type) {
		case *array.String:
			w.texts = append(w.texts, text{i, values.Value})
		case *array.Binary:
			w.texts = append(w.texts, text{i, values.ValueString})
		}
	}
}

func (w *Writer) mayKeep(column int) bool {
	return w.batch.Writes(column) && !slices.Contains(w.batch.Identifying, column)
}

// encode makes the change's value, but for its time.
func (w *Writer) encode(row int, change *sink.Change) (flags byte) {
	b := w.batch
	w.findKept(row, change)
	switch {
	case change.Delete:
		flags = deletes
	case change.IfStored:
		flags = partial | optional
	case len(w.kept) > 0:
		flags = partial
	}
	if (change.Snapshot || change.Unsequenced) && b.sequence >= 0 {
		flags |= borrows
		w.untraced.Note(change)
	}
	w.row = w.row[:0]
	if !change.Unsequenced {
		w.row = rowcodec.AppendRow(w.row, w.identifying[len(b.Key):], row)
	}
	w.value = append(w.value[:0], flags, 0, 0, 0, 0, 0, 0, 0, 0)
	w.value = appendBytes(appendBytes(w.value, w.row), w.kept)
	if !change.Delete {
		w.value = rowcodec.AppendRow(w.value, w.columns, row)
	}
	return flags
}

func (w *Writer) findKept(row int, change *sink.Change) {
	w.kept = w.kept[:0]
	for _, field := range change.Kept {
		if column := slices.Index(w.batch.from, field); column >= 0 && w.mayKeep(column) {
			w.kept = w.kept.with(column)
		}
	}
	for _, t := range w.texts {
		if t.value(row) == w.batch.Unchanged && !w.columns[t.column].IsNull(row) {
			w.kept = w.kept.with(t.column)
		}
	}
}

// origin gives an aggregated row a hash of its values for an offset, by which every
// attempt orders and knows it on any worker. Deletes come first, since one group
// may take the key that another gives up.
func (w *Writer) origin(rows sink.Rows, row int, flags byte) (offset, time uint64) {
	switch {
	case rows.Aggregated && flags&deletes != 0:
		return 0, 0
	case rows.Aggregated:
		return xxhash.Sum64(w.value) | 1, 0
	case rows.Timestamp != nil:
		time = uint64(max(0, rows.Timestamp(row)))
	}
	return uint64(rows.Offsets[row]), time
}

// checkNulls lets a group's key be null, as GROUP BY does.
func (w *Writer) checkNulls(row int, change *sink.Change, aggregated bool) (reason string) {
	b := w.batch
	for i, column := range b.Identifying {
		switch isKey := i < len(b.Key); {
		case !w.identifying[i].IsNull(row):
		case isKey && !aggregated:
			return fmt.Sprintf("column %s: %v", b.Rows.Field(column).Name, sink.ErrNullKey)
		case !isKey && !change.Unsequenced:
			return fmt.Sprintf("column %s: %v", b.Rows.Field(column).Name, sink.ErrNullSequence)
		}
	}
	return ""
}

// Close follows the last Write.
func (w *Writer) Close() error { return w.sorter.Seal() }
