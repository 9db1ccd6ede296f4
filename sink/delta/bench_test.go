package delta_test

import (
	"errors"
	"testing"

	"github.com/weir/weir/sink/delta"
	"github.com/weir/weir/sink/internal/growth"
)

// BenchmarkGrowth runs on disk. A table's upkeep is its checkpoints.
func BenchmarkGrowth(b *testing.B) {
	rec := row(b, 0)
	start := func(dir string) *delta.Sink {
		s := open(b, delta.Config{Path: dir})
		_, err := s.Receipt(b.Context(), "job")
		must(b, errors.Join(err, s.Check(b.Context(), "job", row(b, 0).Schema()), s.Recover(b.Context(), "job")))
		return s
	}
	growth.Trial{
		Start: func(dir string) func() {
			s := start(dir)
			return func() { must(b, errors.Join(write(b, s, "job", rec), s.Close())) }
		},
		Fill: func(batches int) string {
			dir := b.TempDir()
			must(b, fill(b, start(dir), batches))
			return dir
		},
		Cycles: 60, Fresh: 11, // past its first checkpoint
	}.Run(b)
}
