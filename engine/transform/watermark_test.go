package transform_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform"
	"github.com/weir/weir/engine/transform/internal/flowtest"
	"github.com/weir/weir/sink"
)

// watermarked makes a column ts of t, with a watermark of that many seconds, before some steps.
func watermarked(delay int, later ...transform.Step) transform.Config {
	mark := transform.Step{Watermark: &transform.Watermark{Column: "TS", Delay: time.Duration(delay) * time.Second}}
	return steps(append([]transform.Step{derive("ts", eventTime), mark}, later...)...)
}

func followingDedup() transform.Step {
	return transform.Step{Dedup: &transform.Dedup{Key: []string{"id"}, Window: transform.Window{Within: 10 * time.Second, DeadLetterLate: true}}}
}

func selecting(columns ...string) transform.Step { return transform.Step{Select: columns} }

func (f *fixture) wantWatermark(seconds int64) {
	f.Helper()
	if got := f.result.Watermark.Unix(); got != seconds {
		f.Errorf("the watermark is %d, want %d", got, seconds)
	}
}

func TestAWatermarkAloneKeepsNoState(t *testing.T) {
	f := newFixture(t, watermarked(5, selecting("id")), leftColumns)
	f.run(`{"id":1,"t":100} {"id":2}`)
	f.want(0, "1 2")
	if f.plan.Stateful(0) || f.result.Metadata != nil {
		t.Errorf("the plan keeps %s", f.result.Metadata)
	}
}

func TestRowsThatAFilterDropsMoveTheWatermarkOfARenamedColumn(t *testing.T) {
	c := watermarked(5, transform.Step{Filter: "id > 0"}, selecting("ts AS at", "id", "t"), transform.Step{Drop: []string{"t"}},
		followingDedup(), selecting("id"))
	f := newFixture(t, c, leftColumns)
	f.run(`{"id":1,"t":100} {"id":0,"t":200} {"id":0}`)
	f.want(0, "1")
	f.wantWatermark(195)
	if got := f.result.EventTimes; got.Min.Unix() != 100 || got.Max.Unix() != 200 || got.Avg.Unix() != 150 {
		t.Errorf("the event times are %+v", got)
	}

	f.restart(c, leftColumns)
	f.run(`{"id":2,"t":194} {"id":3,"t":195} {"id":4}`)
	f.want(0, "3")
	f.wantRejected(
		flowtest.Rejection{Fault: flow.Fault{Sink: flow.Shared, Reason: "the at is null"}, Offset: 5, Value: "record 5"},
		flowtest.Rejection{Fault: flow.Fault{Sink: flow.Shared, Late: true, Reason: "is before the watermark"}, Offset: 3, Value: "record 3"},
	)
}

func TestAWatermarkFollowsTheNewestTimesButNoStray(t *testing.T) {
	for times, want := range map[string]int64{
		"100 200 197":       195,
		"100 200 201 100":   196, // a straggler ends the log
		"100 900 101":       96,
		"200,100":           195,
		"200,300 100 100 1": 295, // the last are late already
	} {
		f := newFixture(t, watermarked(5, followingDedup()), leftColumns)
		for batch := range strings.SplitSeq(times, ",") {
			var objects string
			for seconds := range strings.FieldsSeq(batch) {
				objects += fmt.Sprintf(`{"id":1,"t":%s}`, seconds)
			}
			f.run(objects)
		}
		if got := f.result.Watermark.Unix(); got != want {
			t.Errorf("after %s the watermark is %d, want %d", times, got, want)
		}
	}
}

func TestAStepWithItsOwnEventTimeIgnoresTheWatermark(t *testing.T) {
	f := newFixture(t, watermarked(50, dedup("id")), leftColumns)
	f.run(`{"id":1,"t":100}`)
	f.wantWatermark(100)
}

func TestAComputedColumnCarriesNoEventTime(t *testing.T) {
	_, err := compile(watermarked(5, derive("ts", "ts + INTERVAL 1 HOUR"), followingDedup()), inputsOf(t, []string{leftColumns}), flow.History{})
	wantMistake(t, err, place{flow.Shared, 3, "dedup", -1}, "the watermark's column is no longer")
}

func TestAJoinFollowsItsSlowerSideAndHoldsLaterStepsBack(t *testing.T) {
	mark := func(id string, delay time.Duration) transform.Step {
		return transform.Step{From: []string{id}, Watermark: &transform.Watermark{Column: "ts", Delay: delay}}
	}
	pair := join(true, false)
	pair.Join.EventTime = nil
	f := newFixture(t, steps(derive("ts", eventTime), mark("a", 0), mark("b", 20*time.Second), pair, followingDedup(), selecting("id", "y")),
		leftColumns, rightColumns)
	f.run(`{"id":1,"t":100} {"id":2,"t":500}`)
	if !f.result.Watermark.IsZero() {
		t.Errorf("the watermark is %v before the right has a row", f.result.Watermark)
	}
	f.run("", `{"id":9,"t":130}`)
	f.want(0, "")
	f.wantWatermark(100)
	f.run("", `{"id":9,"t":131}`)
	f.want(0, "1,null")
	f.wantRejected()
}

func TestADedupWithoutAWindowKeepsItsKeysForEver(t *testing.T) {
	forEver := steps(transform.Step{Dedup: &transform.Dedup{Key: []string{"id"}}}, selecting("id", "x"))
	f := newFixture(t, steps(dedup("id")), leftColumns)
	f.run(`{"id":1,"t":100}`)
	f.restart(forEver, leftColumns)
	f.must(f.plan.Fits(f.metadata))
	f.run(`{"id":1,"t":1000000000} {"id":2,"x":"p"} {"id":2,"x":"q"} {"x":"r"}`)
	f.want(0, "2,p null,r")
	f.run(`{"id":2,"t":1} {"x":"s"} {"id":3,"t":1,"x":"u"}`)
	f.want(0, "3,u")
	if f.result.Late != 0 || !f.result.Watermark.IsZero() {
		t.Errorf("got %+v", f.result)
	}
}

func TestTheStateOutlivesItsWatermarkStep(t *testing.T) {
	f := newFixture(t, watermarked(5, followingDedup(), selecting("id")), leftColumns)
	f.run(`{"id":1,"t":100}`)
	f.restart(steps(dedup("id"), selecting("id")), leftColumns)
	f.must(f.plan.Fits(f.metadata))
	f.run(`{"id":1,"t":101} {"id":2,"t":101}`)
	f.want(0, "2")
}

func TestRowsThatFallInNoWindowForLackOfATimeAreCounted(t *testing.T) {
	f := newFixture(t, watermarked(0, asking("SELECT count(*) FROM input GROUP BY window(ts, '10 seconds', '5 seconds')")), leftColumns)
	f.run(`{"t":100} {"id":1} {"id":2} {"t":110}`)
	f.want(0, "1 1")
	if f.result.Untimed != 2 {
		t.Errorf("%d rows count as having no time", f.result.Untimed)
	}
}

func TestOneSourcesTimesMakeNoRowOfAnotherLate(t *testing.T) {
	pair := join(true, false)
	pair.Join.EventTime = nil
	for name, c := range map[string]struct {
		steps []transform.Step
		want  string
	}{
		"a query's join": {[]transform.Step{asking(leftJoinInRange)}, "1,q"},
		"a join step":    {[]transform.Step{pair, selecting("id", "y")}, "1,q"},
		"an aggregate of each": {[]transform.Step{asking("SELECT id, count(*) FROM b GROUP BY window(ts, '10 seconds'), id " +
			"UNION ALL SELECT id, count(*) FROM a WHERE id > 5 GROUP BY window(ts, '10 seconds'), id")}, "1,1"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, watermarked(5, c.steps...), leftColumns, rightColumns)
			f.run(`{"id":1,"t":100} {"id":2,"t":500}`)
			f.want(0, "")
			f.run("", `{"id":1,"t":101,"y":"q"} {"id":3,"t":130}`)
			f.want(0, c.want)
			if f.result.Late != 0 {
				t.Errorf("%d rows came late", f.result.Late)
			}
		})
	}
}

func TestAnIdleSourceDoesNotHoldBackAUnionWithIt(t *testing.T) {
	f := newFixture(t, watermarked(5, asking("SELECT count(*) FROM (SELECT ts FROM a UNION ALL SELECT ts FROM b) GROUP BY window(ts, '10 seconds')")),
		leftColumns, rightColumns)
	f.run(`{"id":1,"t":100} {"id":2,"t":500}`)
	f.want(0, "1")
}

func TestIdleTimeMovesTheQuietSideOfAJoinWhileTheOtherIsBusy(t *testing.T) {
	c := watermarked(5, asking(leftJoinInRange))
	c.Steps[1].Watermark.IdleTimeout = time.Second
	f := newFixture(t, c, leftColumns, rightColumns)
	now := time.Unix(500, 0)
	f.adjust = func(b *flow.Batch) {
		b.Time, b.Surveyed = now, true
		b.Partitions = slices.DeleteFunc(slices.Clone(b.Partitions), func(k sink.Key) bool { return k.Source == "b" })
	}
	f.run(`{"id":1,"t":100} {"id":2,"t":500}`)
	f.want(0, "")
	now = now.Add(2 * time.Second)
	f.run(`{"id":3,"t":502}`)
	f.want(0, "1,null")
}
