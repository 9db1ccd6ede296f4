package sinktest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/weir/weir/sink"
)

const (
	changePartitions, changeWriters = 3, 3
	// docField is its place in changeSchema.
	docField  = 3
	unchanged = "same"
)

func changeSchema() *arrow.Schema {
	return arrow.NewSchema([]arrow.Field{
		{Name: "id", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
		{Name: "n", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
		{Name: "name", Type: arrow.BinaryTypes.String, Nullable: true},
		{Name: "doc", Type: arrow.BinaryTypes.String, Nullable: true},
		{Name: "gone", Type: arrow.FixedWidthTypes.Boolean, Nullable: true},
	}, nil)
}

// An edit is a record of a log of changes. An id or an n of zero is null.
type edit struct {
	id, n     int64
	name, doc string
	sink.Change
	partition    int32
	offset, time int64
}

func (e edit) String() string {
	n := "NULL"
	if e.n != 0 {
		n = fmt.Sprint(e.n)
	}
	return fmt.Sprint(e.id, "|", n, "|", e.name, "|", e.doc)
}

// A follower delivers edits to an upsert, as the engine would.
type follower struct {
	*suite
	to     sink.Sink
	upsert sink.Upsert
	random *rand.Rand
	batch  int64
}

// follow skips the case unless the target has upserts of changes.
func (s *suite) follow(sequenceBy string, seed uint64) *follower {
	if s.OpenChanges == nil {
		s.Skip("the target has no OpenChanges")
	}
	f := &follower{suite: s, random: rand.New(rand.NewPCG(seed, 7))}
	f.upsert = sink.Upsert{Key: []string{"id"}, SequenceBy: sequenceBy, DeleteField: "gone", Unchanged: unchanged}
	f.restart()
	return f
}

func (f *follower) restart() {
	to := f.OpenChanges(f.upsert)
	f.Cleanup(func() { f.must(to.Close()) })
	f.to = to
}

// batchOffsets is how far each batch moves every partition.
const batchOffsets = 1000

// apply commits the edits as one batch, and gives the reasons for those that were refused, by their places.
func (f *follower) apply(edits ...edit) (refused map[int]string) {
	f.Helper()
	first := f.batch * batchOffsets
	b := batch(f.batch, first, first+batchOffsets)
	b.Schema, b.Writers, b.Moves = changeSchema(), changeWriters, slices.Repeat(b.Moves, changePartitions)
	for i := range b.Moves {
		b.Moves[i].Key.Partition.Index = int32(i)
	}
	for i := range edits {
		edits[i].offset = first + int64(i)
	}
	var err error
	for range 3 {
		if refused, err = f.attempt(b, edits); !errors.Is(err, sink.ErrTransient) {
			break
		}
	}
	f.must(err)
	f.batch++
	return refused
}

// attempt cuts each partition's edits into chunks, which reach any writer in any order.
func (f *follower) attempt(b sink.Batch, edits []edit) (refused map[int]string, err error) {
	var chunks [][]edit
	for partition := range int32(changePartitions) {
		own := slices.DeleteFunc(slices.Clone(edits), func(e edit) bool { return e.partition != partition })
		chunks = slices.AppendSeq(chunks, slices.Chunk(own, 1+f.random.IntN(6)))
	}
	f.random.Shuffle(len(chunks), func(a, b int) { chunks[a], chunks[b] = chunks[b], chunks[a] })
	txn, err := f.to.Begin(f.Context(), b)
	f.must(err)
	defer func() {
		if err != nil {
			f.must(txn.Abort(f.Context()))
		}
	}()
	writers, staged := make([]sink.Writer, changeWriters), make([]sink.Staged, changeWriters)
	for i := range writers {
		writers[i], err = txn.NewWriter(f.Context(), i)
		f.must(err)
	}
	refused = map[int]string{}
	for _, chunk := range chunks {
		refusals, err := writers[f.random.IntN(changeWriters)].Write(f.Context(), f.rows(chunk))
		if err != nil {
			return nil, err
		}
		for _, r := range refusals {
			refused[int(chunk[r.Row].offset%batchOffsets)] = r.Reason
		}
	}
	for i, w := range writers {
		staged[i], err = w.Close(f.Context())
		f.must(err)
	}
	return refused, txn.Commit(f.Context(), sink.Outcome{Rows: int64(len(edits) - len(refused))}, staged)
}

// rows says it with the delete field and the unchanged text where it can, half of the time.
func (f *follower) rows(edits []edit) sink.Rows {
	rows := sink.Rows{Source: firstKey.Source, Partition: firstKey.Partition, Timestamp: func(row int) int64 { return edits[row].time }}
	rows.Partition.Index = edits[0].partition
	inValues := f.random.IntN(2) == 0 && !slices.ContainsFunc(edits, func(e edit) bool { return e.IfStored || e.Snapshot || e.Unsequenced })
	b := array.NewRecordBuilder(memory.DefaultAllocator, changeSchema())
	for _, e := range edits {
		if !inValues {
			rows.Changes = append(rows.Changes, e.Change)
		} else if len(e.Kept) > 0 {
			e.doc = unchanged
		}
		b.Field(0).(*array.Int64Builder).AppendValues([]int64{e.id}, []bool{e.id != 0})
		b.Field(1).(*array.Int64Builder).AppendValues([]int64{e.n}, []bool{e.n != 0})
		b.Field(2).(*array.StringBuilder).Append(e.name)
		b.Field(docField).(*array.StringBuilder).Append(e.doc)
		b.Field(4).(*array.BooleanBuilder).Append(e.Delete && inValues)
		rows.Offsets = append(rows.Offsets, e.offset)
	}
	rows.Record = b.NewRecord()
	return rows
}

func (f *follower) wantRows(want ...string) {
	f.Helper()
	slices.Sort(want)
	if got := slices.Sorted(slices.Values(f.Rows())); !slices.Equal(got, want) {
		f.Fatalf("after batch %d a reader sees\n%q\nwant\n%q", f.batch-1, got, want)
	}
}

func (f *follower) wantRefused(got map[int]string, want map[int]error) {
	f.Helper()
	if !maps.EqualFunc(got, want, func(reason string, err error) bool { return strings.Contains(reason, err.Error()) }) {
		f.Fatalf("the sink refused %v, want %v", got, want)
	}
}

// A model takes one edit at a time and knows no batches. It keeps deleted rows.
type model struct {
	rows      map[int64]edit
	sequenced bool
}

func (m model) apply(e edit) {
	old, known := m.rows[e.id]
	switch {
	case (e.IfStored || len(e.Kept) > 0) && !e.Delete && (!known || old.Delete):
		return
	case m.sequenced && !e.Unsequenced && e.n < old.n:
		return
	case m.sequenced && (e.Snapshot || e.Unsequenced):
		e.n = old.n
	}
	if len(e.Kept) > 0 {
		e.doc = old.doc
	}
	m.rows[e.id] = e
}

func (m model) table() (rows []string) {
	for _, e := range m.rows {
		if !e.Delete {
			rows = append(rows, e.String())
		}
	}
	return rows
}

// changesEqualAModel has either sequences out of order or partial rows. With both,
// a kept value would depend on where the batches end.
func changesEqualAModel(sequenceBy string, shuffled bool) func(*suite) {
	return func(s *suite) {
		f, m := s.follow(sequenceBy, uint64(len(s.Name()))), model{map[int64]edit{}, sequenceBy != ""}
		random, count := rand.New(rand.NewPCG(uint64(len(sequenceBy)), 1)), int64(0)
		for batch := range 12 {
			var edits []edit
			for range 1 + random.IntN(1+batch%4*25) {
				count++
				e := edit{id: 1 + random.Int64N(12), n: count, name: fmt.Sprint("v", random.IntN(3)), doc: fmt.Sprint("d", count), time: count}
				e.partition, e.Delete = random.Int32N(changePartitions), random.IntN(4) == 0
				if shuffled {
					e.n = 1 + count/4 + random.Int64N(12)
				} else if !e.Delete && random.IntN(2) == 0 {
					e.Kept, e.IfStored = []int{docField}, random.IntN(3) == 0
				}
				// A partial row that is left out would still lend its sequence within a batch.
				if old, known := m.rows[e.id]; m.sequenced && (shuffled || known && !old.Delete) {
					e.Snapshot, e.Unsequenced = random.IntN(8) == 0 && len(e.Kept) == 0 && !e.Delete, random.IntN(8) == 0
				}
				edits = append(edits, e)
				m.apply(e)
			}
			if batch%5 == 4 {
				f.restart()
			}
			f.apply(edits...)
			f.wantRows(m.table()...)
		}
	}
}

var (
	removal = sink.Change{Delete: true}
	keeping = sink.Change{Kept: []int{docField}}
)

func deletedKeysStayDeleted(s *suite) {
	f := s.follow("n", 1)
	f.apply(edit{id: 1, n: 5, name: "a"}, edit{id: 2, n: 5, name: "a"}, edit{id: 3, n: 5, name: "a"})
	f.apply(edit{id: 1, n: 9, Change: removal}, edit{id: 2, n: 4, Change: removal}, edit{id: 4, n: 9, Change: removal},
		edit{id: 3, Change: sink.Change{Delete: true, Unsequenced: true}})
	f.wantRows("2|5|a|")
	f.restart()
	f.apply(edit{id: 1, n: 8, name: "b"}, edit{id: 3, n: 4, name: "b"}, edit{id: 4, n: 8, name: "b"})
	f.wantRows("2|5|a|")
	f.apply(edit{id: 1, n: 9, name: "c"}, edit{id: 3, n: 6, name: "c"})
	f.wantRows("1|9|c|", "2|5|a|", "3|6|c|")
}

func refusedChanges(s *suite) {
	f := s.follow("n", 1)
	f.apply(edit{id: 1, n: 1, name: "a", doc: "x"}, edit{id: 2, n: 1, name: "a", doc: "y"})
	refused := f.apply(edit{id: 1, n: 2, Change: removal}, edit{id: 1, n: 3, name: "b", Change: keeping},
		edit{id: 2, n: 2, name: "b", Change: keeping}, edit{id: 3, n: 2, name: "b", Change: keeping},
		edit{id: 4, n: 2, name: "b", Change: keeping}, edit{id: 4, n: 3, name: "c", doc: "z"},
		edit{id: 5, n: 2, name: "b", Change: sink.Change{IfStored: true}}, edit{n: 2, name: "b"}, edit{id: 6, name: "b"})
	f.wantRefused(refused, map[int]error{1: sink.ErrNothingKept, 3: sink.ErrNothingKept, 7: sink.ErrNullKey, 8: sink.ErrNullSequence})
	f.wantRows("2|2|b|y", "4|3|c|z")
}

func laterRecordsWin(s *suite) {
	f := s.follow("", 1)
	at := func(partition int32, time, id int64, name string) edit {
		return edit{id: id, name: cmp.Or(name, "lost"), partition: partition, time: time}
	}
	f.apply(at(0, 2, 1, "won"), at(2, 1, 1, ""),
		// Within a partition the offset decides, whatever the times.
		at(0, 9, 2, ""), at(0, 3, 2, ""), at(1, 4, 2, "won"), at(1, 9, 3, ""), at(1, 1, 3, "won"),
		// At one time, the last partition does.
		at(2, 5, 4, "won"), at(1, 5, 4, ""))
	f.wantRows("1|NULL|won|", "2|NULL|won|", "3|NULL|won|", "4|NULL|won|")
}
