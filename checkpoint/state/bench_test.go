package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"

	"github.com/weir/weir/engine/flow"
)

// cpuTime includes that of compactions, in nanoseconds.
func cpuTime(b *testing.B) int64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return usage.Utime.Nano() + usage.Stime.Nano()
}

// BenchmarkOverwrite reads and replaces 1,000 random groups in each batch, as an
// aggregate does, with the store's share of the default memoryLimit.
func BenchmarkOverwrite(b *testing.B) {
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	for _, groups := range []uint64{100_000, 20_000_000} {
		b.Run(fmt.Sprint(groups), func(b *testing.B) {
			place, err := Open(b.TempDir())
			check(err)
			s, err := place.Open(b.Context(), flow.Use{Memory: 256 << 20 / 5, Overwrites: true})
			check(err)
			key, value := slices.Clone(space[:]), make([]byte, 24)
			groupKey := func(n uint64) []byte {
				return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(key[:2], n*(math.MaxUint64/groups)), n)
			}
			key = groupKey(0)
			changes := s.Begin()
			run := changes.NewRun()
			for n := range groups {
				check(run.Put(groupKey(n), value))
			}
			check(errors.Join(run.Close(), changes.Commit(b.Context(), nil)))
			batch := make([]uint64, 1000)
			began := cpuTime(b)
			for b.Loop() {
				for i := range batch {
					batch[i] = rand.N(groups)
				}
				slices.Sort(batch)
				c, err := s.NewCursor(space)
				check(err)
				changes := s.Begin()
				run := changes.NewRun()
				for _, n := range slices.Compact(batch) {
					if !c.Find(groupKey(n)) {
						b.Fatalf("group %d is missing", n)
					}
					check(run.Put(key, c.Value()))
				}
				check(errors.Join(c.Close(), run.Close(), changes.Commit(b.Context(), nil)))
			}
			b.ReportMetric(float64(cpuTime(b)-began)/float64(b.N), "cpu-ns/op")
			check(s.Close())
		})
	}
}
