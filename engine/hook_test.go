package engine_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine"
)

// A diary is a hook that notes the starts and ends of runs.
type diary struct {
	notes []string
	// failing names the call that fails.
	failing   string
	onlyFirst bool
}

func (d *diary) WatchesRun(first bool) bool { return first || !d.onlyFirst }

func (d *diary) note(call string, o engine.Occasion, worth bool) error {
	note := fmt.Sprintf("%s %d", call, o.BatchID)
	if note == d.failing {
		d.failing = ""
		return errCrash
	}
	if o.FirstRun {
		note += " first"
	}
	if o.Partial {
		note += " partial"
	}
	if call != "before" {
		note += fmt.Sprintf(" %d/%d", o.Rows, o.RunRows)
	}
	if worth {
		d.notes = append(d.notes, note)
	}
	return nil
}

func (d *diary) Before(_ context.Context, o engine.Occasion) error {
	return d.note("before", o, o.StartsRun)
}

func (d *diary) Staged(_ context.Context, o engine.Occasion) error {
	return d.note("staged", o, o.EndsRun)
}

func (d *diary) After(_ context.Context, o engine.Occasion) error {
	return d.note("after", o, o.EndsRun)
}

func (d *diary) want(t *testing.T, want string) {
	t.Helper()
	wantEqual(t, "hook calls", strings.Join(d.notes, "; "), want)
	d.notes = nil
}

func withDiary(t *testing.T) (*fixture, *diary) {
	f, d := twoSinks(t), &diary{}
	f.Hook = d
	return f, d
}

func TestARunHasAFirstAndALastBatchEvenWithoutData(t *testing.T) {
	f, d := withDiary(t)
	f.run()
	d.want(t, "before 0 first; staged 3 first 1/10; after 3 first 1/10")
	f.run()
	d.want(t, "before 4; staged 4 0/0; after 4 0/0")
}

func TestARunThatNoActionWatchesMakesNoEmptyBatch(t *testing.T) {
	f, d := withDiary(t)
	d.onlyFirst = true
	f.run()
	d.notes = nil
	wantEqual(t, "batches", f.run().Batches, 0)
	f.produce(0, 1)
	f.run()
	d.want(t, "")
}

func TestAFailedPreActionMeansThatNothingIsWritten(t *testing.T) {
	f, d := withDiary(t)
	d.failing = "before 0"
	_ = f.fail("crash")
	wantEqual(t, "commits", f.a.commits+f.b.commits, 0)
}

func TestAfterACrashItIsTheSameRun(t *testing.T) {
	for _, c := range []struct {
		crash func(*fixture, *diary)
		want  string
	}{
		{func(f *fixture, _ *diary) { f.crashAt(f.a, 0) }, "before 0 first; staged 3 first 1/10; after 3 first 1/10"},
		{func(f *fixture, _ *diary) { f.crashAt(f.b, 0) }, "before 0 first partial; staged 3 first 1/10; after 3 first 1/10"},
		{func(f *fixture, _ *diary) { f.crashAt(f.a, 3) }, "staged 4 first 0/10; after 4 first 0/10"},
		{func(f *fixture, _ *diary) { f.crashAt(f.b, 3) }, "staged 3 first partial 1/10; after 3 first 1/10"},
		{func(f *fixture, d *diary) { d.failing = "after 3"; _ = f.fail("crash") }, "after 3 first 1/10"},
	} {
		f, d := withDiary(t)
		c.crash(f, d)
		d.notes = nil
		f.run()
		d.want(t, c.want)
		f.wantRows(f.b, 0, 10)
	}
}

func TestAStopEndsAStreamsRunButNotABoundedOne(t *testing.T) {
	streaming(t, time.Second, func(f *fixture) {
		d := &diary{}
		f.Hook, f.in.MaxOffsetsPerTrigger = d, 2
		f.produce(0, 10)
		f.during(func() { time.Sleep(1500 * time.Millisecond) })
		d.want(t, "before 0 first; staged 2 first 0/4; after 2 first 0/4")

		f.StopWhen.Drained = true
		f.during(func() { time.Sleep(time.Millisecond) })
		d.want(t, "before 3")
		f.run()
		d.want(t, "staged 6 0/6; after 6 0/6")
	})
}

func TestACompleteBackfillRunsNoAction(t *testing.T) {
	f, d := withDiary(t)
	f.Trigger = engine.Batch()
	f.run()
	d.notes = nil
	f.run()
	d.want(t, "")
}
