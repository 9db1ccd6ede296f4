package engine_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/engine/transform"
)

// These tests run under a fake clock.

// idleJoins has the ways to give a left join an idle timeout of a minute.
var idleJoins = map[string]func(within int64) []transform.Step{
	"on the join": func(within int64) []transform.Step {
		join := leftJoin(window(within, 5))
		join.Join.IdleTimeout = time.Minute
		return []transform.Step{join}
	},
	"on the watermark": func(within int64) []transform.Step {
		return []transform.Step{
			{Derive: []transform.Column{{Name: "ts", Expr: "timestamp_seconds(t)"}}},
			{Watermark: &transform.Watermark{Column: "ts", Delay: 5 * time.Second, IdleTimeout: time.Minute}},
			leftJoin(window(within, 0)),
		}
	},
}

func eachIdleJoin(t *testing.T, within int64, test func(f *flowing)) {
	for name, steps := range idleJoins {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFlowing(t, 1, "left", "right")
				f.steps(steps(within)...)
				test(f)
			})
		})
	}
}

func TestAnIdleStreamReleasesEachRowWhenItsTimeHasComeAndThenRests(t *testing.T) {
	eachIdleJoin(t, 100, func(f *flowing) {
		f.Trigger = engine.Every(10 * time.Second)
		start := time.Now()
		f.event("left", 0, 1, start.Unix()-200)
		f.event("left", 0, 2, start.Unix())
		f.event("right", 0, 3, start.Unix())
		var seconds []int64
		f.OnProgress = func(engine.Progress) { seconds = append(seconds, int64(time.Since(start).Seconds())) }
		f.during(func() { time.Sleep(time.Hour) })
		f.want(f.out, "left_id", "0 1")
		wantEqual(f.T, "the batches' times", [2]int64(seconds), [2]int64{0, 110})
		wantEqual(f.T, "batches", len(seconds), 2)
	})
}

func TestIdleTimeGoesNoFurtherThanTheWaitingRowsNeed(t *testing.T) {
	eachIdleJoin(t, 10, func(f *flowing) {
		f.event("left", 0, 1, 100)
		f.run()
		time.Sleep(59 * time.Second)
		wantEqual(f.T, "batches before the timeout", f.run().Batches, 0)
		time.Sleep(time.Second)
		wantEqual(f.T, "waiting rows", f.run().Waiting, 0)
		time.Sleep(time.Hour)
		wantEqual(f.T, "batches with nothing to release", f.run().Batches, 0)

		f.event("left", 0, 2, 111)
		f.event("right", 0, 2, 111)
		wantEqual(f.T, "late rows", f.run().Late, 0)
		f.want(f.out, "left_id,right_id", "0,<nil> 1,2")
	})
}

func TestAReplayOfAnIdleBatchReleasesTheSameRows(t *testing.T) {
	eachIdleJoin(t, 100, func(f *flowing) {
		f.Sinks = append(f.Sinks, f.other)
		f.event("left", 0, 1, time.Now().Unix()-10)
		f.event("left", 0, 2, time.Now().Unix())
		f.run()
		time.Sleep(100 * time.Second)
		f.crashAt(f.b, 1)
		f.want(f.out, "left_id", "0")

		// The second row is due by now, and has a partner.
		f.event("right", 0, 2, time.Now().Unix())
		time.Sleep(time.Hour)
		f.run()
		f.want(f.out, "left_id,right_id", "0,<nil> 1,2")
		f.want(f.other, "left_id,right_id", "0,<nil> 1,2")
	})
}

func TestAnIdleTimeoutThatIsAddedReleasesTheRowsThatWaitAlready(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFlowing(t, 1, "left", "right")
		f.steps(leftJoin(window(10, 5)))
		f.event("left", 0, 1, 100)
		f.run()
		time.Sleep(time.Hour)
		wantEqual(t, "batches without a timeout", f.run().Batches, 0)
		f.steps(idleJoins["on the join"](10)...)
		f.run()
		f.want(f.out, "left_id", "0")
	})
}

func TestAQuietSideDoesNotHoldABusyOneBackForLongerThanItsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFlowing(t, 1, "left", "right")
		steps := idleJoins["on the watermark"](10)
		right := steps[1]
		right.From, steps[1] = []string{"right"}, transform.Step{From: []string{"left"}, Watermark: &transform.Watermark{Column: "ts"}}
		f.steps(steps[0], steps[1], right, steps[2])
		for i, want := range []string{"", "", "0 1"} {
			f.event("left", 0, 1, int64(100*(i+1)))
			f.run()
			f.want(f.out, "left_id", want)
			time.Sleep(40 * time.Second)
		}
	})
}
