package main

import (
	"context"
	"encoding/json"
	"strings"
	"sync"

	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/sink"
)

// totals is a sink that adds up the quantity of each product.
//
// It is exactly once because the sums and the receipt change in one step. Here
// that step is a mutex; in a store that outlives the process it is a transaction.
type totals struct {
	mu         sync.Mutex
	quantities map[string]int64
	receipts   map[string]*sink.Receipt
}

func newTotals() *totals {
	return &totals{quantities: map[string]int64{}, receipts: map[string]*sink.Receipt{}}
}

func (t *totals) String() string { return "totals" }

func (t *totals) Receipt(_ context.Context, job string) (*sink.Receipt, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.receipts[job], nil
}

func (t *totals) Begin(_ context.Context, b sink.Batch) (sink.Txn, error) { return txn{t, b}, nil }

func (t *totals) Close() error { return nil }

type txn struct {
	totals *totals
	batch  sink.Batch
}

func (txn) NewWriter(context.Context, int) (sink.Writer, error) { return writer{}, nil }

func (x txn) Commit(_ context.Context, o sink.Outcome, staged []sink.Staged) error {
	shares := make([]writer, len(staged))
	for i := range staged {
		if err := json.Unmarshal(staged[i], &shares[i]); err != nil {
			return err
		}
	}

	t := x.totals
	t.mu.Lock()
	defer t.mu.Unlock()
	// Next refuses a batch that the sink already has, or one from a stale writer.
	next, err := x.batch.Next(t.receipts[x.batch.Job], o)
	if err != nil {
		return err
	}
	t.receipts[x.batch.Job] = next
	for _, share := range shares {
		for product, quantity := range share {
			t.quantities[product] += quantity
		}
	}
	return nil
}

// Abort has nothing to undo, since only Commit touches the totals.
func (txn) Abort(context.Context) error { return nil }

// A writer adds up one worker's share of a batch.
type writer map[string]int64

func (w writer) Write(_ context.Context, rows sink.Rows) ([]sink.Refusal, error) {
	products := rows.Record.Column(0).(*array.String)
	quantities := rows.Record.Column(1).(*array.Int64)
	var refused []sink.Refusal
	for i := range products.Len() {
		if products.IsNull(i) || quantities.IsNull(i) {
			refused = append(refused, sink.Refusal{Row: i, Reason: "an order needs a product and a quantity"})
			continue
		}
		// The rows are only lent, so a string that is kept must be copied.
		w[strings.Clone(products.Value(i))] += quantities.Value(i)
	}
	return refused, nil
}

func (w writer) Close(context.Context) (sink.Staged, error) { return json.Marshal(w) }
