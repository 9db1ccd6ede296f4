package parquet_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/sink/parquet"
)

// BenchmarkGrowth holds a folder of 10,000 batches against one of 10, on disk,
// with and without Spark's log. It reports how many times longer the old one
// takes to start, to commit (the median), and to commit with the share of that
// log's compactions counted in (the mean). The two take turns, so that both meet
// the same noise.
func BenchmarkGrowth(b *testing.B) {
	b.Run("plain", func(b *testing.B) { growth(b, false) })
	b.Run("sparkMetadata", func(b *testing.B) { growth(b, true) })
}

func growth(b *testing.B, sparkMetadata bool) {
	const starts, cycles, commits = 200, 30, 10
	rec := record(b, "id BIGINT", `{"id":1}`)
	start := func(dir string) *parquet.Sink {
		s := open(b, parquet.Config{Path: dir, SparkMetadata: sparkMetadata})
		_, noRecord := s.SparkRecord(b.Context(), "job", "")
		_, err := s.Receipt(b.Context(), "job")
		must(b, errors.Join(noRecord, err, s.Check(b.Context(), "job", rec.Schema()), s.Recover(b.Context(), "job")))
		return s
	}
	filled := func(batches int) string {
		dir := b.TempDir()
		for s := start(dir); batches > 0; batches-- {
			must(b, write(b, s, rec))
		}
		return dir
	}
	young, old := filled(10), filled(10_000)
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
			for i, s := range []*parquet.Sink{start(filled(10)), s} {
				for range commits {
					timed(&committing[i], func() { must(b, write(b, s, rec)) })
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
