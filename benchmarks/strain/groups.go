package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/weir/weir/benchmarks/internal/measure"
	"github.com/weir/weir/benchmarks/internal/workload"
)

const (
	// fewGroups is the state that a large one is compared with.
	fewGroups = 100_000
	// So many small batches of so many rows are timed.
	smallBatches, smallBatch = 300, 1000
	// mostSlowdown is how many times as long a small batch may take in the large state.
	mostSlowdown = 2
	fillBatch    = 1_000_000
)

// Each record is a group of its own, which the watermark closes so many records later.
// So a batch adds as many groups as it has rows, and writes and deletes as many.
const groupSteps = `{watermark: {column: ts, delay: %ds}}, ` +
	`{query: "SELECT event_id, count(*) AS events FROM input GROUP BY window(ts, '1 second'), event_id"}`

// A batchCost is what a state or a table of some size takes.
type batchCost struct {
	// peak is the highest of any run, in bytes.
	peak float64
	// The others are for one small batch, in milliseconds.
	mean, median, cpu float64
}

// manyGroups checks that an aggregate's memory and its small batches do not grow with its state.
func (r *rig) manyGroups(ctx context.Context, out io.Writer) error {
	fmt.Fprint(out, "| Groups | `memoryLimit`, MiB | Peak, MiB | Bound, MiB | Mean ms a batch | Median ms | CPU ms | Mean against the first |\n"+
		"|--:|--:|--:|--:|--:|--:|--:|--:|\n")
	var failures []error
	for _, limit := range r.limits {
		var first float64
		for _, groups := range []int{fewGroups, r.groups} {
			cost, err := r.costOf(ctx, groups, limit)
			if err != nil {
				return fmt.Errorf("%d groups, at %d MiB: %w", groups, limit, err)
			}
			if first == 0 {
				first = cost.mean
			}
			most := bound(limit, r.workers, 0, 0, r.workers)
			fmt.Fprintf(out, "| %d | %d | %.0f | %.0f | %.1f | %.1f | %.1f | %.2f× |\n",
				groups, limit, cost.peak/mib, most/mib, cost.mean, cost.median, cost.cpu, cost.mean/first)
			if cost.peak > most {
				failures = append(failures, fmt.Errorf("%d groups, at %d MiB: the peak is over the bound", groups, limit))
			}
			if cost.mean > mostSlowdown*first {
				failures = append(failures, fmt.Errorf("%d groups, at %d MiB: a batch takes over %d times as long", groups, limit, mostSlowdown))
			}
		}
	}
	return errors.Join(failures...)
}

// costOf fills a state in one run, and times small batches in the next.
func (r *rig) costOf(ctx context.Context, groups, limit int) (cost batchCost, err error) {
	topic, err := workload.Keys.Load(ctx, r.brokers, groups+smallBatches*smallBatch)
	if err != nil {
		return cost, err
	}
	s, err := newSite(ctx, []output{folder("parquet", "")})
	if err != nil {
		return cost, err
	}
	defer s.close()
	j := job{
		trigger: "availableNow", topic: topic, schema: workload.Keys.Schema, limit: limit, perBatch: min(groups, fillBatch),
		transforms: fmt.Sprintf(groupSteps, time.Duration(groups)*workload.Interval/time.Second),
	}
	filling, _, err := r.runWith(ctx, s, j, fmt.Sprintf("stopWhen: {records: %d}\n", groups))
	if err != nil {
		return cost, err
	}
	j.perBatch = smallBatch
	timed, batches, err := r.runWith(ctx, s, j, "")
	if err != nil {
		return cost, err
	}
	if len(batches) != smallBatches {
		return cost, fmt.Errorf("the second run had %d batches, not %d", len(batches), smallBatches)
	}
	cost = costOfBatches(timed, batches)
	cost.peak = max(cost.peak, filling.PeakBytes)
	return cost, checkGroups(ctx, s, batches[smallBatches-1], groups)
}

func costOfBatches(run measure.Usage, batches []batchProgress) batchCost {
	n := float64(len(batches))
	cost := batchCost{peak: run.PeakBytes, cpu: 1000 * run.CPUSeconds / n}
	var millis []float64
	for _, b := range batches {
		millis = append(millis, b.DurationMs.TriggerExecution)
		cost.mean += b.DurationMs.TriggerExecution / n
	}
	slices.Sort(millis)
	cost.median = millis[len(millis)/2]
	return cost
}

// checkGroups makes sure that the state has kept its size, and that the sink has all the other groups once.
func checkGroups(ctx context.Context, s *site, last batchProgress, groups int) error {
	if len(last.StateOperators) == 0 {
		return errors.New("the last batch tells of no state")
	}
	held := last.StateOperators[0].NumRowsTotal
	if held < groups || held > groups+smallBatch {
		return fmt.Errorf("the state ends with %d groups", held)
	}
	_, err := s.check(ctx, groups+smallBatches*smallBatch-held)
	return err
}

// A batchProgress is the part of a progress object that the case reads.
type batchProgress struct {
	NumInputRows   int
	DurationMs     struct{ TriggerExecution float64 }
	StateOperators []struct{ NumRowsTotal int }
}

// runWith runs a job whose file has some more keys.
func (r *rig) runWith(ctx context.Context, s *site, j job, more string) (usage measure.Usage, batches []batchProgress, err error) {
	file, err := r.writeJob(s, j)
	if err != nil {
		return usage, nil, err
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return usage, nil, err
	}
	if err := os.WriteFile(file, append(text, more...), 0o644); err != nil {
		return usage, nil, err
	}
	syscall.Sync()
	usage, out, err := measure.Run(ctx, r.weir, "run", file, "--progress", "json")
	for lines := json.NewDecoder(bytes.NewReader(out)); err == nil && lines.More(); {
		var b batchProgress
		err = lines.Decode(&b)
		batches = append(batches, b)
	}
	return usage, batches, err
}
