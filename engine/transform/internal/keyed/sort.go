package keyed

import (
	"bytes"
	"container/heap"
	"context"
	"encoding/binary"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/rows/rowcodec"
	"github.com/weir/weir/internal/rows/spill"
	"github.com/weir/weir/internal/spark/ddl"
)

// Sort is the [Operator] of ORDER BY and LIMIT. It passes on one batch's aggregated
// rows in the order of their keys, on the first worker, and stores nothing.
// Rows with equal keys go by their other values, so a replay keeps the same ones.
type Sort struct {
	// Orders has an entry for each key.
	Orders []Order
	// Offset rows are skipped, and then Limit are kept unless that is negative.
	Limit, Offset int64

	execution *execution
	// sorters and firsts have an entry for each worker.
	sorters []*spill.Sorter
	firsts  []firstKeys
}

// An Order is how one key is sorted.
type Order struct{ Descending, NullsFirst bool }

func (*Sort) buffers() int                     { return 2 }
func (*Sort) delay(_, _ int64) int64           { return 0 }
func (*Sort) reads(*Spec, *stepMetadata) error { return nil }

func (s *Sort) open(e *execution) {
	s.execution, s.firsts = e, make([]firstKeys, len(e.Workers))
	e.meta.Timekeeper = true // it has no entries, so a job may lose it
	for range e.Workers {
		s.sorters = append(s.sorters, spill.NewSorter(e.scratch, 1, e.buffer))
	}
}

func (s *Sort) close() {
	for _, sorter := range s.sorters {
		sorter.Close()
	}
	s.execution, s.sorters, s.firsts = nil, nil, nil
}

// add makes each row an entry whose key ends with the row, and whose value says where that starts.
func (s *Sort) add(p *piece) error {
	w := p.state
	w.columns = rowcodec.Bind(w.columns, p.rows.Record.Columns()...)
	for row := range p.rows.Index {
		w.key = s.appendKey(w.key[:0], p.keys, row)
		w.value = binary.AppendUvarint(w.value[:0], uint64(len(w.key)))
		w.key = rowcodec.AppendRow(w.key, w.columns, row)
		if s.Limit >= 0 && !s.firsts[p.worker].admit(w.key, uint64(s.Limit)+uint64(s.Offset), s.execution.buffer) {
			continue
		}
		if err := s.sorters[p.worker].Add(w.key, w.value); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sort) appendKey(to []byte, keys []arrow.Array, row int) []byte {
	for i, o := range s.Orders {
		start := len(to)
		to = rowcodec.AppendOrdered(to, keys[i], row)
		if keys[i].IsNull(row) && o.NullsFirst == o.Descending {
			to[start] = 0xFF
		}
		for at := start; o.Descending && at < len(to); at++ {
			to[at] = ^to[at]
		}
	}
	return to
}

func (s *Sort) finish(ctx context.Context) error {
	e := s.execution
	if err := e.each(ctx, func(_ context.Context, worker int) error { return s.sorters[worker].Seal() }); err != nil {
		return err
	}
	schema := e.spec.Inputs[0].Schema
	out, err := e.newEmitter(0, 0, schema)
	if err != nil {
		return err
	}
	decoder, err := rowcodec.NewDecoder(schema.Fields(), ddl.Names(schema), out.table.Children())
	if err != nil {
		return err
	}
	check, from := cancelCheck{ctx: ctx}, origin{flags: earlier | aggregated}
	rows := spill.Merge(s.sorters, 0, e.buffer)
	for n := -s.Offset; rows.Key != nil && (s.Limit < 0 || n < s.Limit); n++ {
		if n >= 0 {
			start, _ := binary.Uvarint(rows.Value)
			if err := check.tick(out.begin(&from, len(rows.Key)-int(start))); err != nil {
				return err
			}
			decoder.Row(rows.Key[start:])
		}
		rows.Next()
	}
	if rows.Err != nil {
		return rows.Err
	}
	return out.flush()
}

// firstKeys is a heap of the lowest keys so far, with the highest of them on top.
// It spares a sort with a limit the rows that are already too far back.
type firstKeys struct {
	keys  [][]byte
	bytes int
}

// admit reports whether a key may be among the first few. Past its memory, it learns of no more.
func (f *firstKeys) admit(key []byte, few uint64, memory int) bool {
	const overhead = 48
	full := uint64(len(f.keys)) == few
	switch {
	case full && (few == 0 || bytes.Compare(key, f.keys[0]) >= 0):
		return false
	case f.bytes+len(key) > memory:
	case full:
		f.bytes -= cap(f.keys[0])
		f.keys[0] = append(f.keys[0][:0], key...)
		f.bytes += cap(f.keys[0])
		heap.Fix(f, 0)
	default:
		kept := bytes.Clone(key)
		f.bytes += cap(kept) + overhead
		heap.Push(f, kept)
	}
	return true
}

func (f *firstKeys) Len() int           { return len(f.keys) }
func (f *firstKeys) Less(i, j int) bool { return bytes.Compare(f.keys[i], f.keys[j]) > 0 }
func (f *firstKeys) Swap(i, j int)      { f.keys[i], f.keys[j] = f.keys[j], f.keys[i] }
func (f *firstKeys) Push(key any)       { f.keys = append(f.keys, key.([]byte)) }

func (f *firstKeys) Pop() any {
	last := f.keys[len(f.keys)-1]
	f.keys = f.keys[:len(f.keys)-1]
	return last
}
