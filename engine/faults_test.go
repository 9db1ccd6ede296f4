package engine_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/storage/faultfs"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/parquet"
)

var lakes = []string{"flat", "split"}

// onLakes gives the job two Parquet sinks on the fixture's disk, as new.
func (f *fixture) onLakes() *fixture {
	f.Sinks = nil
	for i, folder := range lakes {
		s, err := parquet.New(parquet.Config{Store: f.onDisk(folder), PartitionBy: []string{"name"}[:i], Logger: f.Logger})
		f.must(err)
		f.Sinks = append(f.Sinks, s)
	}
	return f
}

// lakeIDs reads every Parquet file in a folder, which must all be whole.
func (f *fixture) lakeIDs(folder string) []int64 { return f.lakeColumn(folder, "id") }

func (f *fixture) lakeColumn(folder, name string) (found []int64) {
	f.Helper()
	for _, row := range f.lakeRows(folder) {
		found = append(found, row[name].(int64))
	}
	slices.Sort(found)
	return found
}

func (f *fixture) wantLakesComplete(when string) {
	f.Helper()
	for _, folder := range lakes {
		if got := f.lakeIDs(folder); !slices.Equal(got, ids(0, f.produced)) {
			f.Fatalf("%s: folder %s has ids %v, want each below %d once", when, folder, got, f.produced)
		}
	}
	for name := range f.disk.Files() {
		if strings.Contains(name, "/staging/") {
			f.Fatalf("%s: %s is still staged", when, name)
		}
	}
}

// wantOnlyCommittedRows holds what readers see against the receipts.
func (f *fixture) wantOnlyCommittedRows(when string) {
	f.Helper()
	for i, s := range f.onLakes().Sinks {
		r, err := s.Receipt(f.Context(), "job")
		f.must(err)
		got := f.lakeIDs(lakes[i])
		if len(got) > 0 && (r == nil || int64(len(got)) > r.Rows || len(slices.Compact(slices.Clone(got))) != len(got)) {
			f.Fatalf("%s: folder %s shows ids %v with the receipt %+v", when, lakes[i], got, r)
		}
	}
}

func TestEveryStorageFaultLeavesEachOffsetOnce(t *testing.T) {
	for _, fault := range []faultfs.Fault{faultfs.Refused, faultfs.ReplyLost, faultfs.Killed} {
		for _, powerCut := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, power cut %t", fault, powerCut), func(t *testing.T) {
				t.Parallel()
				n := 0
				for survivesFault(t, n, fault, powerCut) {
					n += faultfs.Stride()
				}
				if n < 200 {
					t.Errorf("only %d operations were failed", n)
				}
			})
		}
	}
}

func survivesFault(t *testing.T, n int, fault faultfs.Fault, powerCut bool) (fired bool) {
	f, when := newFixture(t, 2), fmt.Sprint("fault ", n)
	f.in.MaxOffsetsPerTrigger = 4
	f.produce(0, 4)
	f.produce(1, 4)
	f.disk.FailAt(n, fault)
	_, err := f.onLakes().try()
	fired = f.disk.Heal()
	if err != nil && !errors.Is(err, faultfs.ErrInjected) {
		t.Fatalf("%s was reported as %v", when, err)
	}
	if powerCut {
		f.disk.Crash()
	}
	if err == nil {
		f.wantLakesComplete(when + " was not reported")
	}
	f.wantOnlyCommittedRows(when)

	f.produce(0, 1)
	if _, err := f.onLakes().try(); err != nil {
		t.Fatalf("restart after %s: %v", when, err)
	}
	f.wantLakesComplete("restart after " + when)
	f.disk.Crash()
	f.produce(1, 1)
	f.onLakes().run()
	f.wantLakesComplete("power cut after the restart after " + when)
	return fired
}

func TestRandomFaultsRacesAndBatchSizesLeaveEachOffsetOnce(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 7))
		f := newFixture(t, 3)
		f.OnProgress = nil
		for range 12 {
			for range 3 {
				f.produce(random.IntN(3), random.IntN(6))
				f.skip(random.IntN(3), random.IntN(2))
			}
			f.disk.FailAt(random.IntN(400), faultfs.Fault(random.IntN(3)))
			var wg sync.WaitGroup
			for range 1 + random.IntN(2) {
				f.folder = fmt.Sprint("checkpoint", random.IntN(2))
				q := f.onLakes().query()
				q.Inputs = []engine.Input{{
					Source: &memSource{log: f.memLog, topics: []string{"t"}}, Format: numbers{},
					MaxOffsetsPerTrigger: random.Int64N(8), MinPartitions: random.IntN(4),
				}}
				wg.Go(func() {
					_, err := engine.Run(t.Context(), q)
					if err != nil && !errors.Is(err, faultfs.ErrInjected) && !errors.Is(err, sink.ErrFenced) {
						t.Errorf("seed %d: %v", seed, err)
					}
				})
			}
			wg.Wait()
			if f.disk.Heal(); random.IntN(2) == 0 {
				f.disk.Crash()
			}
			f.wantOnlyCommittedRows(fmt.Sprint("seed ", seed))
		}
		f.produce(0, 1)
		f.onLakes().run()
		f.wantLakesComplete(fmt.Sprint("seed ", seed))
	}
}
