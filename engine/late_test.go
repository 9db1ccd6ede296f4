package engine_test

import (
	"fmt"
	"testing"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/engine/transform"
	"github.com/weir/weir/sink"
)

func TestALateRowIsHeldAgainstTheStateAndItsBatch(t *testing.T) {
	f := deduping(t)
	f.event("t", 0, 2, 115)
	f.run()
	f.event("t", 0, 1, 101)
	for range 5 {
		f.event("t", 0, 3, 50)
	}
	wantEqual(t, "late rows", f.run().Late, 6)
	f.want(f.out, "id", "0 1 3")
	f.wantTotals(f.a, sink.Counts{Written: 3, Filtered: 5})
}

func TestALateRowWithoutAPartnerCountsAsLate(t *testing.T) {
	for _, c := range []struct {
		outer, latest bool
		want          sink.Counts
	}{
		{false, false, sink.Counts{Written: 4, Filtered: 1, Late: 4}},
		{false, true, sink.Counts{Written: 4, Filtered: 1, Late: 4}},
		{true, false, sink.Counts{Written: 6, Filtered: 1, Late: 2}},
		{true, true, sink.Counts{Written: 6, Filtered: 1, Late: 2}},
	} {
		t.Run(fmt.Sprint("outer ", c.outer, ", latest ", c.latest), func(t *testing.T) {
			f := newFlowing(t, 1, "left", "right")
			join := leftJoin(window(10, 10))
			join.Join.Outer, join.Join.Latest = c.outer, c.latest
			f.steps(join, transform.Step{Filter: "k <> 7"})
			f.event("left", 0, 1, 100)
			f.event("right", 0, 1, 100)
			f.run()
			// The join keeps the rows at 85, though they are late too.
			for i, topic := range []string{"left", "right"} {
				f.event(topic, 0, 2+i, 50)
				f.event(topic, 0, 4+i, 85)
			}
			f.event("left", 0, 6, 50)
			f.event("right", 0, 6, 50)
			f.event("right", 0, 0, 50) // a null key has no partner at any time
			wantEqual(t, "late rows", f.run().Late, 7)
			f.wantTotals(f.a, c.want)
			f.wantLog(`level=WARN msg="rows came late`)
			f.wantLog(`join of left by k and right by k`)
		})
	}
}

func TestARunThatFindsNothingToReadTellsOfTheRowsThatWait(t *testing.T) {
	f := newFlowing(t, 1, "left", "right")
	f.steps(leftJoin(window(10, 10)))
	f.event("left", 0, 1, 100)
	f.run()
	var told engine.StateProgress
	f.OnPlan = func(p engine.Plan) { told = *p.State }
	f.run()
	wantEqual(t, "waiting rows", told.Waiting, 1)
	wantEqual(t, "the watermark", told.Watermark.Unix(), 100)
}
