package engine_test

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/sinktest"
)

// A memSink keeps ids and receipts in memory.
type memSink struct {
	name     string
	mu       sync.Mutex
	ids      []int64
	receipts map[string]*sink.Receipt
	commits  int

	// before and after, if set, run around each commit and may fail it.
	before, after func(sink.Batch) error
	refuses       func(id int64) bool
}

func newMemSink(name string) *memSink {
	return &memSink{name: name, receipts: map[string]*sink.Receipt{}}
}

func (s *memSink) String() string { return s.name }
func (s *memSink) Close() error   { return nil }

func (s *memSink) rows() []int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(slices.Values(s.ids))
}

func (s *memSink) Receipt(_ context.Context, job string) (*sink.Receipt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.receipts[job], nil
}

func (s *memSink) Begin(_ context.Context, b sink.Batch) (sink.Txn, error) { return &memTxn{s, b}, nil }

type memTxn struct {
	*memSink
	batch sink.Batch
}

func (t *memTxn) Abort(context.Context) error { return nil }

func (t *memTxn) NewWriter(context.Context, int) (sink.Writer, error) {
	return &memWriter{refuses: t.refuses}, nil
}

func (t *memTxn) Commit(_ context.Context, o sink.Outcome, staged []sink.Staged) error {
	if t.before != nil {
		if err := t.before(t.batch); err != nil {
			return err
		}
	}
	if err := t.store(o, staged); err != nil || t.after == nil {
		return err
	}
	return t.after(t.batch)
}

func (t *memTxn) store(o sink.Outcome, staged []sink.Staged) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	next, err := t.batch.Next(t.receipts[t.batch.Job], o)
	if err != nil {
		return err
	}
	for _, s := range staged {
		var ids []int64
		if err := json.Unmarshal(s, &ids); err != nil {
			return err
		}
		t.ids = append(t.ids, ids...)
	}
	t.receipts[t.batch.Job] = next
	t.commits++
	return nil
}

type memWriter struct {
	ids     []int64
	refuses func(int64) bool
}

func (w *memWriter) Write(_ context.Context, rows sink.Rows) (refusals []sink.Refusal, err error) {
	for i, id := range rows.Record.Column(0).(*array.Int64).Int64Values() {
		if w.refuses != nil && w.refuses(id) {
			refusals = append(refusals, sink.Refusal{Row: i, Reason: "unlucky"})
		} else {
			w.ids = append(w.ids, id)
		}
	}
	return refusals, nil
}

func (w *memWriter) Close(context.Context) (sink.Staged, error) { return json.Marshal(w.ids) }

// A terminal is a sink that keeps no receipt.
type terminal struct{ *memSink }

func (terminal) Ephemeral() {}

func (t terminal) Begin(ctx context.Context, b sink.Batch) (sink.Txn, error) {
	clear(t.receipts)
	b.After, b.Moves = sink.NoBatch, nil
	return t.memSink.Begin(ctx, b)
}

func TestTheMemorySinkKeepsTheContract(t *testing.T) {
	sinktest.Run(t, func(*testing.T) sinktest.Target {
		s := newMemSink("memory")
		return sinktest.Target{Open: func() sink.Sink { return s }, IDs: s.rows}
	})
}
