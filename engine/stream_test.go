package engine_test

import (
	"context"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/source"
)

// These tests run under a fake clock, which starts at a midnight.

// streaming runs a test on a stream with one partition.
func streaming(t *testing.T, interval time.Duration, test func(f *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, 1)
		f.Trigger = engine.Every(interval)
		test(f)
	})
}

// during runs the job while the script runs, and then stops it.
func (f *fixture) during(script func()) engine.Summary {
	f.Helper()
	stop := make(chan struct{})
	f.Stop = stop
	go func() {
		defer close(stop)
		script()
	}()
	s := f.run()
	<-stop
	f.Stop = nil
	return s
}

func (f *fixture) wantStarts(origin time.Time, want ...time.Duration) {
	f.Helper()
	var got []time.Duration
	for _, p := range f.batches {
		got = append(got, p.Started.Sub(origin))
	}
	if !slices.Equal(got, want) {
		f.Fatalf("batches started at %v, want %v", got, want)
	}
}

func TestIntervalsAreAlignedAndMissedTriggersAreNotMadeUpFor(t *testing.T) {
	streaming(t, 10*time.Second, func(f *fixture) {
		origin, reads := time.Now(), 0
		f.in.MaxOffsetsPerTrigger = 1
		f.produce(0, 5)
		f.source.beforeRead = func() {
			if reads++; reads == 2 {
				time.Sleep(35 * time.Second)
			}
		}
		time.Sleep(3 * time.Second)
		f.during(func() { time.Sleep(time.Hour) })
		f.wantStarts(origin, 3*time.Second, 10*time.Second, 45*time.Second, 50*time.Second, 60*time.Second)
	})
}

func TestAnIdleStreamWritesNothingAndSeldomLooks(t *testing.T) {
	streaming(t, 0, func(f *fixture) {
		f.during(func() {
			time.Sleep(time.Second)
			before := f.disk.Files()
			time.Sleep(time.Minute)
			if !reflect.DeepEqual(before, f.disk.Files()) {
				t.Error("an idle stream changed its checkpoint")
			}
			f.produce(0, 2)
			time.Sleep(251 * time.Millisecond)
		})
		f.wantBatches(0, 2)
		wantEqual(t, "commits", f.a.commits, 2)
		if f.source.lookups > 5*61 {
			t.Errorf("%d lookups in a minute", f.source.lookups)
		}
	})
}

func TestAStreamReadsANewPartitionFromItsStart(t *testing.T) {
	streaming(t, time.Second, func(f *fixture) {
		f.source.latest, f.source.topics = true, []string{"t", "u"}
		f.produce(0, 2)
		f.during(func() {
			time.Sleep(1500 * time.Millisecond)
			f.create("u", 1)
			f.produceTo("u", 0, 3)
			time.Sleep(time.Second)
		})
		f.wantRows(f.a, 2, 5)
	})
}

func TestTheMinimumHoldsABatchBackUntilTheDelayHasPassed(t *testing.T) {
	streaming(t, time.Second, func(f *fixture) {
		origin := time.Now()
		f.in.MinOffsetsPerTrigger, f.in.MaxTriggerDelay = 5, time.Minute
		f.produce(0, 1)
		f.during(func() {
			time.Sleep(1500 * time.Millisecond)
			f.produce(0, 4)
			time.Sleep(10 * time.Second)
			f.produce(0, 1)
			time.Sleep(10 * time.Second)
			f.produce(0, 1)
			time.Sleep(2 * time.Minute)
		})
		f.wantBatches(1, 5, 1)
		f.wantStarts(origin, 0, 12*time.Second, 72*time.Second)
	})
}

func TestStopFinishesTheBatchInHand(t *testing.T) {
	streaming(t, 0, func(f *fixture) {
		f.Trigger, f.in.MaxOffsetsPerTrigger = engine.AvailableNow(), 3
		f.produce(0, 9)
		f.source.beforeRead = func() { time.Sleep(time.Minute) }
		s := f.during(func() { time.Sleep(90 * time.Second) })
		f.wantRows(f.a, 0, 6)
		wantEqual(t, "interrupted", s.Interrupted, true)
		wantEqual(t, "commit", f.file("commits/1"), "v1\n"+`{"nextBatchWatermarkMs":0}`)
	})
}

type unreachable struct{ *memSource }

func (unreachable) Bounds(ctx context.Context) (source.Bounds, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestStopEndsTheWaitForASource(t *testing.T) {
	for _, trigger := range []engine.Trigger{engine.Every(0), engine.Batch()} {
		streaming(t, 0, func(f *fixture) {
			f.Trigger, f.in.Source = trigger, unreachable{f.source}
			wantEqual(t, "elapsed", f.during(func() { time.Sleep(time.Minute) }).Elapsed, time.Minute)
		})
	}
}

func TestStopWhenRecordsIsExactThroughGapsAndCrashes(t *testing.T) {
	for _, trigger := range []engine.Trigger{engine.Every(0), engine.AvailableNow(), engine.Once()} {
		f := newFixture(t, 3)
		f.Trigger, f.StopWhen.Records, f.in.MaxOffsetsPerTrigger = trigger, 10, 4
		for i := range 15 {
			f.produce(i%3, 2)
			f.skip(i%3, 1)
		}
		if trigger != engine.Once() {
			f.crashAt(f.a, 2)
		}
		f.run()
		wantEqual(t, trigger.String()+", first run", len(f.a.rows()), 10)
		f.run()
		wantEqual(t, trigger.String()+", second run", len(slices.Compact(f.a.rows())), 20)
	}
}

func TestStopWhenConditions(t *testing.T) {
	// 20 records wait, and 10 more arrive in each of the first 30 seconds.
	for _, c := range []struct {
		name    string
		when    engine.StopWhen
		max     int64
		elapsed time.Duration
		records int64
	}{
		{"drained", engine.StopWhen{Drained: true}, 0, 31 * time.Second, 320},
		{"idle", engine.StopWhen{Idle: 5 * time.Second}, 0, 35 * time.Second, 320},
		{"after", engine.StopWhen{After: 2200 * time.Millisecond}, 0, 2200 * time.Millisecond, 40},
		{"lagBelow", engine.StopWhen{LagBelow: 5}, 12, 2 * time.Second, 36},
		{"throughputBelow", engine.StopWhen{ThroughputBelow: 5}, 0, 40 * time.Second, 320},
		{"the first that holds", engine.StopWhen{After: time.Hour, Records: 25}, 0, time.Second, 25},
	} {
		t.Run(c.name, func(t *testing.T) {
			streaming(t, time.Second, func(f *fixture) {
				f.StopWhen, f.in.MaxOffsetsPerTrigger = c.when, c.max
				f.produce(0, 20)
				s := f.during(func() {
					time.Sleep(500 * time.Millisecond)
					for range 30 {
						f.produce(0, 10)
						time.Sleep(time.Second)
					}
					time.Sleep(time.Minute)
				})
				wantEqual(t, "elapsed", s.Elapsed, c.elapsed)
				wantEqual(t, "records", s.Records, c.records)
			})
		})
	}
}
