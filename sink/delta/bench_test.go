package delta_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/sink/delta"
)

// BenchmarkGrowth holds a table of 10,000 batches against one of 10, on disk.
// It reports how many times longer the old one takes to start, to commit (the
// median), and to commit with the share of checkpoints counted in (the mean).
// The two take turns, so that both meet the same noise.
func BenchmarkGrowth(b *testing.B) {
	const starts, cycles, commits = 200, 60, 10
	start := func(dir string) *delta.Sink {
		s := open(b, delta.Config{Path: dir})
		_, err := s.Receipt(b.Context(), "job")
		must(b, errors.Join(err, s.Check(b.Context(), "job", row(b, 0).Schema()), s.Recover(b.Context(), "job")))
		return s
	}
	young, old, rec := b.TempDir(), b.TempDir(), row(b, 0)
	must(b, errors.Join(fill(b, start(young), 10), fill(b, start(old), 10_000)))
	var starting, committing [2][]time.Duration
	timed := func(into *[]time.Duration, do func()) {
		began := time.Now()
		do()
		*into = append(*into, time.Since(began))
	}
	for range starts {
		timed(&starting[0], func() { start(young) })
		timed(&starting[1], func() { start(old) })
	}
	for s := start(old); b.Loop(); {
		for range cycles {
			fresh := b.TempDir()
			must(b, fill(b, start(fresh), 11)) // past its first checkpoint
			for i, s := range []*delta.Sink{start(fresh), s} {
				for range commits {
					timed(&committing[i], func() { must(b, errors.Join(write(b, s, "job", rec), s.Close())) })
				}
			}
		}
	}
	median := func(d []time.Duration) float64 { return float64(slices.Sorted(slices.Values(d))[len(d)/2]) }
	mean := func(d []time.Duration) (sum float64) {
		for _, one := range d {
			sum += float64(one) / float64(len(d))
		}
		return sum
	}
	report := func(name string, of func([]time.Duration) float64, times [2][]time.Duration) {
		b.ReportMetric(of(times[0])/1e6, name+"-ms-at-10")
		b.ReportMetric(of(times[1])/of(times[0]), name+"-ratio")
	}
	report("start", median, starting)
	report("commit", median, committing)
	report("amortized", mean, committing)
}
