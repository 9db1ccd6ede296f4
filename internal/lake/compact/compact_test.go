package compact

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"
)

func TestRowsAreRewrittenALogarithmicNumberOfTimes(t *testing.T) {
	const batches = 1500
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		stock := NewInventory[int](Policy{Target: 128 << 20}, 1<<30)
		var names int
		var written, copied int64
		add := func(rows int64) {
			names++
			stock.Add(File[int]{Name: fmt.Sprint(names), Rows: rows, Bytes: 600 + rows})
		}
		for range batches {
			rows := 1 + random.Int64N(1<<(3*seed))
			written += rows
			add(rows)
			for _, g := range stock.Due(time.Now()) {
				rows = 0
				for _, f := range g {
					rows += f.Rows
					stock.Remove(f.Name)
				}
				copied += rows
				add(rows)
			}
		}
		if times := float64(copied) / float64(written); times > math.Ceil(math.Log10(batches)) || len(stock.files) > 50 {
			t.Errorf("seed %d: rows were rewritten %.1f times, and %d files are left", seed, times, len(stock.files))
		}
	}
}

func TestAGroupIsTheWorkOfTheWriterThatMadeItDue(t *testing.T) {
	for own, due := range map[int64]int{9: 0, 10: 1, 11: 0} {
		stock := NewInventory[int](Policy{Target: 1000}, 0)
		for version := range int64(11) {
			stock.Add(File[int]{Name: fmt.Sprint(version), Rows: 1, Bytes: 1, Version: version + 1})
		}
		stock.Claim([]int64{own})
		if now, later := len(stock.Due(time.Now())), len(stock.Due(time.Now().Add(2*takeover))); now != due || later != 1 {
			t.Errorf("the writer of version %d has %d groups, and later %d", own, now, later)
		}
	}
}

func TestAnInventoryStaysWithinItsMemory(t *testing.T) {
	stock := NewInventory[int](Policy{Target: 1000}, 3000*fileBytes)
	for n := range 5000 {
		stock.Add(File[int]{Name: fmt.Sprint(n), Rows: 1, Bytes: 1})
	}
	if len(stock.files) != 3000 || !stock.Overflowed() {
		t.Errorf("it holds %d files", len(stock.files))
	}
}

// A fakeTable has some commits due, of which each takes a second.
type fakeTable struct {
	due, cleaned int
	last         time.Time
	fail         func() error
}

func (f *fakeTable) Compact(context.Context) (bool, error) {
	if f.fail != nil {
		return false, f.fail()
	}
	if f.due == 0 {
		return false, nil
	}
	time.Sleep(time.Second)
	f.due--
	return true, nil
}

func (f *fakeTable) Clean(context.Context) (time.Duration, error) {
	if time.Since(f.last) >= time.Hour {
		f.cleaned, f.last = f.cleaned+1, time.Now()
	}
	return time.Hour, nil
}

func TestWhenUpkeepRuns(t *testing.T) {
	for name, c := range map[string]struct {
		inherited, made int
		batchBytes      int64
		lasts           time.Duration
		left, cleaned   int
	}{
		"a short run does its own":             {0, 3, 1000, 0, 0, 1},
		"a busy one leaves that":               {0, 3, 1 << 30, 0, 3, 1},
		"but takes what it found":              {3, 0, 1 << 30, 0, 0, 1},
		"and a little while it runs":           {0, 9, 1 << 30, 25 * time.Second, 7, 1},
		"an ended run does not go on for ever": {100, 0, 0, 0, 68, 1},
		"a quiet job still cleans":             {0, 0, 0, 150 * time.Minute, 0, 3},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, table, ending := NewSchedule(), &fakeTable{due: c.inherited}, make(chan struct{})
				go func() {
					defer close(ending)
					synctest.Wait()
					if c.made > 0 {
						table.due = c.made
					}
					s.Committed(fanIn, c.batchBytes)
					time.Sleep(c.lasts)
				}()
				s.Run(t.Context(), ending, table, func(err error) { t.Error(err) })
				if table.due != c.left || table.cleaned != c.cleaned {
					t.Errorf("got %+v", table)
				}
			})
		})
	}
}

func TestAFailureIsReportedAndTriedAgainLessAndLessOften(t *testing.T) {
	for _, fail := range []func() error{func() error { return errors.New("refused") }, func() error { panic("a bug") }} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			warnings := 0
			NewSchedule().Run(ctx, nil, &fakeTable{fail: fail}, func(error) { warnings++ })
			if warnings != 6 {
				t.Errorf("got %d warnings", warnings)
			}
		})
	}
}
