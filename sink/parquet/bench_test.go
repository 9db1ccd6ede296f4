package parquet_test

import (
	"errors"
	"testing"

	"github.com/weir/weir/sink/internal/growth"
	"github.com/weir/weir/sink/parquet"
)

// BenchmarkGrowth runs on disk, with and without Spark's log, whose compactions
// are a folder's upkeep.
func BenchmarkGrowth(b *testing.B) {
	b.Run("plain", func(b *testing.B) { grow(b, false) })
	b.Run("sparkMetadata", func(b *testing.B) { grow(b, true) })
}

func grow(b *testing.B, sparkMetadata bool) {
	rec := record(b, "id BIGINT", `{"id":1}`)
	start := func(dir string) func() {
		s := open(b, parquet.Config{Path: dir, SparkMetadata: sparkMetadata})
		_, noRecord := s.SparkRecord(b.Context(), "job", "")
		_, err := s.Receipt(b.Context(), "job")
		must(b, errors.Join(noRecord, err, s.Check(b.Context(), "job", rec.Schema()), s.Recover(b.Context(), "job")))
		return func() { must(b, write(b, s, rec)) }
	}
	filled := func(batches int) string {
		dir := b.TempDir()
		for commit := start(dir); batches > 0; batches-- {
			commit()
		}
		return dir
	}
	growth.Trial{Start: start, Fill: filled, Cycles: 30, Fresh: 10}.Run(b)
}
