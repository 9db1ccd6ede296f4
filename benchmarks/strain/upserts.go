package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/weir/weir/benchmarks/internal/workload"
)

const (
	// fewRows is the table that a large one is compared with.
	fewRows = 200_000
	// So many small batches are timed, and may take so many times as long in the large table.
	upsertBatches, mostUpsertSlowdown = 100, 3
)

// An upsertCost is what a table of some size takes.
type upsertCost struct {
	batchCost
	// rebuild is the seconds of a run with one small batch, after the index was deleted.
	rebuild float64
}

// manyRows checks that an upsert's memory and its small batches do not follow the size of its table.
func (r *rig) manyRows(ctx context.Context, out io.Writer) error {
	fmt.Fprint(out, "| Rows | `memoryLimit`, MiB | Peak, MiB | Bound, MiB | Mean ms a batch | Median ms | CPU ms | Mean against the first | Seconds without the index |\n"+
		"|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n")
	var failures []error
	for _, limit := range r.limits {
		var first float64
		for _, rows := range []int{fewRows, r.upserts} {
			cost, err := r.upsertCostOf(ctx, rows, limit)
			if err != nil {
				return fmt.Errorf("%d rows, at %d MiB: %w", rows, limit, err)
			}
			if first == 0 {
				first = cost.mean
			}
			most := bound(limit, r.workers, 0, 0, r.workers)
			fmt.Fprintf(out, "| %d | %d | %.0f | %.0f | %.1f | %.1f | %.1f | %.2f× | %.1f |\n",
				rows, limit, cost.peak/mib, most/mib, cost.mean, cost.median, cost.cpu, cost.mean/first, cost.rebuild)
			if cost.peak > most {
				failures = append(failures, fmt.Errorf("%d rows, at %d MiB: the peak is over the bound", rows, limit))
			}
			if cost.mean > mostUpsertSlowdown*first {
				failures = append(failures, fmt.Errorf("%d rows, at %d MiB: a batch takes over %d times as long", rows, limit, mostUpsertSlowdown))
			}
		}
	}
	return errors.Join(failures...)
}

// upsertCostOf fills a table in one run, times small batches in the next, and has a third lose the index.
func (r *rig) upsertCostOf(ctx context.Context, rows, limit int) (cost upsertCost, err error) {
	updates, records := workload.Updates(rows), rows+(upsertBatches+1)*smallBatch
	topic, err := updates.Load(ctx, r.brokers, records)
	if err != nil {
		return cost, err
	}
	s, err := newSite(ctx, nil)
	if err != nil {
		return cost, err
	}
	defer s.close()
	s.sinks = []string{"{delta: {path: delta, mode: upsert, key: [event_id], sequenceBy: version, indexCache: index}}"}
	j := job{trigger: "availableNow", topic: topic, schema: updates.Schema, limit: limit, perBatch: min(rows, fillBatch)}
	filling, _, err := r.runWith(ctx, s, j, fmt.Sprintf("stopWhen: {records: %d}\n", rows))
	if err != nil {
		return cost, err
	}
	j.perBatch = smallBatch
	timed, batches, err := r.runWith(ctx, s, j, fmt.Sprintf("stopWhen: {records: %d}\n", upsertBatches*smallBatch))
	if err != nil {
		return cost, err
	}
	batches = slices.DeleteFunc(batches, func(b batchProgress) bool { return b.NumInputRows == 0 })
	if len(batches) != upsertBatches {
		return cost, fmt.Errorf("the second run had %d batches, not %d", len(batches), upsertBatches)
	}
	if err := os.RemoveAll(filepath.Join(s.dir, "index")); err != nil {
		return cost, err
	}
	rebuilding, _, err := r.runWith(ctx, s, j, "")
	if err != nil {
		return cost, err
	}
	cost = upsertCost{costOfBatches(timed, batches), rebuilding.Seconds}
	cost.peak = max(cost.peak, filling.PeakBytes, rebuilding.PeakBytes)
	found, err := countFiles("upserted", filepath.Join(s.dir, "delta"))(ctx)
	if want := (census{Rows: rows, IDs: rows, Versions: workload.Versions(rows, records)}); err == nil && found != want {
		err = fmt.Errorf("the table has %+v, but should have %+v", found, want)
	}
	return cost, err
}
