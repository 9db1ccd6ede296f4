package sinktest

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// suite holds the steps that the cases are written in.
type suite struct {
	*testing.T
	Target
	// aggregated says that the rows have no offsets, and deleted lists the ids
	// whose rows are then deletes.
	aggregated bool
	deleted    []int64
}

const job = "orders"

var firstKey = sink.Key{Source: "default", Partition: source.Partition{Topic: "orders"}}

// open starts a sink as the engine would.
func (s *suite) open() sink.Sink {
	s.Helper()
	opened := s.Open()
	s.Cleanup(func() { s.must(opened.Close()) })
	if c, ok := opened.(sink.Checker); ok {
		s.must(c.Check(s.Context(), job, Schema()))
	}
	if r, ok := opened.(sink.Recoverer); ok {
		s.must(r.Recover(s.Context(), job))
	}
	return opened
}

func (s *suite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// batch returns the batch with that id, which takes one partition between offsets.
func batch(id, from, until int64) sink.Batch {
	return sink.Batch{
		Stamp: sink.Stamp{
			Job: job, QueryID: "query", Definition: "definition", Writer: "writer",
			BatchID: id, Time: time.UnixMilli(1767225600123 + id).UTC(),
		},
		After: id - 1,
		Moves: []sink.Move{{
			Key: firstKey, New: id == 0,
			From: sink.Position{TopicID: "t1", Offset: from}, To: sink.Position{TopicID: "t1", Offset: until},
		}},
		Schema: Schema(), Writers: 1, Memory: 8 << 20,
	}
}

func span(from, until int64) []int64 {
	var ids []int64
	for id := from; id < until; id++ {
		ids = append(ids, id)
	}
	return ids
}

// write stages one row for each id, in several calls.
func (s *suite) write(w sink.Writer, ids []int64) error {
	for part := range slices.Chunk(ids, 700) {
		b := array.NewRecordBuilder(memory.DefaultAllocator, Schema())
		for _, id := range part {
			b.Field(0).(*array.Int64Builder).Append(id)
			b.Field(1).(*array.StringBuilder).Append(fmt.Sprintf("row %d", id%3))
		}
		rows := sink.Rows{Record: b.NewRecord(), Source: firstKey.Source, Partition: firstKey.Partition, Offsets: slices.Clone(part)}
		if s.aggregated {
			rows = sink.Rows{Record: rows.Record, Aggregated: true, Changes: s.changes(part)}
		}
		refusals, err := w.Write(s.Context(), rows)
		if err != nil {
			return err
		}
		if len(refusals) > 0 {
			return fmt.Errorf("the sink refused good rows: %v", refusals)
		}
		// The rows were only lent.
		clear(rows.Record.Column(0).Data().Buffers()[1].Bytes())
		clear(rows.Offsets)
	}
	return nil
}

// stage shares the ids among the batch's writers, which run at the same time.
func (s *suite) stage(txn sink.Txn, writers int, ids []int64) ([]sink.Staged, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	shares := slices.Collect(slices.Chunk(ids, (len(ids)+writers-1)/writers))
	staged, errs := make([]sink.Staged, len(shares)), make([]error, len(shares))
	var wg sync.WaitGroup
	for i, share := range shares {
		wg.Go(func() {
			w, err := txn.NewWriter(s.Context(), i)
			if err == nil {
				err = s.write(w, share)
			}
			if err == nil {
				staged[i], err = w.Close(s.Context())
			}
			errs[i] = err
		})
	}
	wg.Wait()
	return staged, errors.Join(errs...)
}

func written(ids []int64) sink.Outcome {
	return sink.Outcome{Rows: int64(len(ids)), Counts: sink.Counts{Written: int64(len(ids))}}
}

// commit makes one attempt at a batch, as the engine would.
func (s *suite) commit(to sink.Sink, b sink.Batch, ids []int64, o sink.Outcome) error {
	txn, err := to.Begin(s.Context(), b)
	if err != nil {
		return err
	}
	staged, err := s.stage(txn, b.Writers, ids)
	if err == nil {
		err = txn.Commit(s.Context(), o, staged)
	}
	if err != nil {
		return errors.Join(err, txn.Abort(s.Context()))
	}
	return nil
}

// deliver commits a batch with a row for each offset of its first move.
func (s *suite) deliver(to sink.Sink, b sink.Batch) error {
	ids := span(b.Moves[0].From.Offset, b.Moves[0].To.Offset)
	return s.commit(to, b, ids, written(ids))
}

func (s *suite) wantFenced(err error) {
	s.Helper()
	if !errors.Is(err, sink.ErrFenced) {
		s.Fatalf("got error %v, want one that wraps sink.ErrFenced", err)
	}
}

func (s *suite) wantIDs(want []int64) {
	s.Helper()
	if got := slices.Sorted(slices.Values(s.IDs())); !slices.Equal(got, want) {
		s.Fatalf("a reader sees %d rows, starting %v; want %d, starting %v",
			len(got), got[:min(len(got), 20)], len(want), want[:min(len(want), 20)])
	}
}

func (s *suite) receipt(from sink.Sink, job string) *sink.Receipt {
	s.Helper()
	r, err := from.Receipt(s.Context(), job)
	s.must(err)
	return r
}

// wantReceipt holds what a new process reads against what the rule gives.
func (s *suite) wantReceipt(want *sink.Receipt) {
	s.Helper()
	if got := s.receipt(s.open(), job); !reflect.DeepEqual(normal(got), normal(want)) {
		s.Fatalf("the receipt is\n%+v\nwant\n%+v", got, want)
	}
}

// normal removes the differences that mean nothing.
func normal(r *sink.Receipt) *sink.Receipt {
	if r == nil {
		return nil
	}
	n := *r
	n.Time = time.UnixMilli(r.Time.UnixMilli()).UTC()
	if len(n.Positions) == 0 {
		n.Positions, n.Origins = nil, nil
	}
	if len(n.Gaps) == 0 {
		n.Gaps = nil
	}
	if len(n.Refused) == 0 {
		n.Refused = nil
	}
	return &n
}
