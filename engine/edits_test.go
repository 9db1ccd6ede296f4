package engine_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/engine/transform"
	"github.com/weir/weir/sink"
)

const joinedByKey = " FROM a JOIN b ON a.k = b.k"

func TestAJoinNeverGivesNullForAColumnThatItDidNotStore(t *testing.T) {
	for choice, want := range map[engine.StateChoice]string{engine.RebuildState: "0,7", engine.KeepState: "0,<nil>"} {
		f := newFlowing(t, 1, "a", "b")
		f.steps(transform.Step{Query: "SELECT a.id, b.t" + joinedByKey})
		f.event("a", 0, 1, 7)
		f.run()
		f.steps(transform.Step{Query: "SELECT a.id, a.t" + joinedByKey})
		f.event("b", 0, 1, 8)
		for _, f.Force = range []bool{true, false} {
			_ = f.fail("stored without the column t", "--state rebuild", "--state keep")
		}
		f.reset(withState(toSinks, choice))
		f.run()
		f.want(f.out, "id,t", want)

		// Neither that choice nor a column less stands in the way of the next edit.
		f.steps(transform.Step{Query: "SELECT a.id + 0 AS id, a.t" + joinedByKey})
		f.run()
		f.steps(transform.Step{Query: "SELECT a.id, a.k AS t" + joinedByKey})
		f.run()
	}
}

func TestTheRebuildOfAnAggregateAlsoRebuildsAJoinThatLacksItsColumn(t *testing.T) {
	f := newFlowing(t, 1, "a", "b")
	f.Sinks = []sink.Sink{&groupSink{Sink: f.out}}
	f.selects("SELECT a.k, count(*) AS n" + joinedByKey + " GROUP BY a.k")
	f.event("a", 0, 1, 7)
	f.run()
	f.selects("SELECT a.k, sum(a.t) AS n" + joinedByKey + " GROUP BY a.k")
	f.reset(toSinks)
	f.event("b", 0, 1, 8)
	f.run()
	f.wantLatest(f.out, "1:7")
}

func TestARebuiltJoinDoesNotWaitAgainWithRowsThatItHasReleased(t *testing.T) {
	t.Run("in place", func(t *testing.T) { rebuildLeftJoin(t, func(*flowing) {}) })
	t.Run("lost", func(t *testing.T) { rebuildLeftJoin(t, (*flowing).loseState) })
}

func rebuildLeftJoin(t *testing.T, before func(*flowing)) {
	f := newFlowing(t, 1, "left", "right")
	f.steps(leftJoin(window(10, 0)))
	f.event("left", 0, 1, 100)
	f.event("right", 0, 9, 100)
	f.run()
	// The idle source does not hold the watermark back, though in one batch it would.
	f.event("left", 0, 2, 200)
	f.run()
	f.want(f.out, "left_id", "0")
	before(f)
	f.reset(withState(toSinks, engine.RebuildState))
	f.event("left", 0, 3, 205)
	f.run()
	f.want(f.out, "left_id", "0")
}

func TestTotalsDoNotTradePlacesWhenTheirColumnsComeAboutAlike(t *testing.T) {
	for name, from := range map[string]string{
		"union": "(SELECT k, t AS x, 0L AS y FROM input UNION ALL SELECT k, 0L, t FROM input WHERE id > 100)",
		"joins": "(SELECT i.k, p.t AS x, q.t AS y FROM input i JOIN input p ON i.k = p.k AND p.id = 0 JOIN input q ON i.k = q.k AND q.id = 1)",
	} {
		t.Run(name, func(t *testing.T) {
			totals := func(queries ...string) string {
				f := newFlowing(t, 1, "t")
				f.Sinks = []sink.Sink{&groupSink{Sink: f.out}}
				for _, items := range queries {
					f.selects("SELECT k, " + items + " FROM " + from + " GROUP BY k")
					f.event("t", 0, 1, 5)
					f.event("t", 0, 1, 70)
					f.run()
				}
				return fmt.Sprint(f.out.cells("n", "m"))
			}
			const first, second = "sum(x) AS n, sum(y) AS m", "sum(y) AS m, sum(x) AS n"
			wantEqual(t, "the totals", totals(first, second), totals(first, first))
		})
	}
}

func TestOnlyAParameterThatReachesAnAggregateIsAnEditOfIt(t *testing.T) {
	f := newFlowing(t, 1, "t")
	f.Sinks = []sink.Sink{&groupSink{Sink: f.out}}
	with := func(least, run string) {
		f.configure(transform.Config{
			Steps:  []transform.Step{{Query: "SELECT k, count(*) AS n, :RUN AS run FROM input WHERE id >= :LEAST GROUP BY k"}},
			Routes: []transform.Route{{OutputMode: sink.Update}}, Params: map[string]string{"LEAST": least, "RUN": run},
		})
	}
	with("0", "monday")
	f.count(1)
	with("0", "tuesday")
	f.count(1)
	f.wantLatest(f.out, "1:2")
	with("1", "tuesday")
	_ = f.fail("would lack the records")
}

func TestTotalsThatDependOnTheClockAreNotRebuiltUnasked(t *testing.T) {
	loaded := derive("loaded", "current_timestamp()")
	for query, refused := range map[string]bool{
		"SELECT k, count(*) AS n FROM input GROUP BY k, window(loaded, '1 hour')":  true,
		"SELECT k, count(*) AS n FROM input WHERE t < unix_timestamp() GROUP BY k": true,
		"SELECT k, count(*) AS n, current_timestamp() AS at FROM input GROUP BY k": false,
	} {
		f := newFlowing(t, 1, "t")
		f.Sinks = []sink.Sink{&groupSink{Sink: f.out}}
		f.configure(transform.Config{
			Steps: []transform.Step{loaded}, Routes: []transform.Route{{OutputMode: sink.Update, Steps: []transform.Step{{Query: query}}}},
		})
		f.count(1)
		f.loseState()
		if refused {
			f.refuseReset(toSinks, "the current time", "--state empty")
			f.reset(withState(toSinks, engine.EmptyState))
		} else {
			f.reset(toSinks)
		}
	}
}

func TestAResetThatGoesBackTellsCompactionFromOffsetsThatNeverHadARecord(t *testing.T) {
	f := newFlowing(t, 1, "t")
	f.Sinks = []sink.Sink{&groupSink{Sink: f.out}}
	f.selects(countsByKey)
	remove := func(offset int) { f.with("t", 0, func(p *memPartition) { p.records[offset] = nil }) }
	f.event("t", 0, 1, 0)
	remove(0) // as a transaction's marker is
	f.count(1, 1, 1)
	f.reset(toOffset(3))
	f.count(1)
	f.wantLatest(f.out, "1:4")

	remove(1)
	f.refuseReset(toOffset(3), "partial totals", "it had taken 4 records of source t, of which only 3")
	f.count(1)
	f.wantLatest(f.out, "1:5")
}

func TestAnIdleBatchIsPreviewedAndReachesACompleteTable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFlowing(t, 1, "t")
		f.Sinks = []sink.Sink{&groupSink{Sink: f.out}}
		f.configure(transform.Config{Routes: []transform.Route{{OutputMode: sink.Complete, Steps: []transform.Step{
			derive("ts", "timestamp_seconds(t)"), {Watermark: &transform.Watermark{Column: "ts", IdleTimeout: time.Minute}},
			{Query: "SELECT k, max(n) AS n FROM (SELECT k, count(*) AS n FROM input GROUP BY k, window(ts, '1 minute')) GROUP BY k"},
		}}}})
		f.count(1, 1)
		for _, due := range []bool{false, true} {
			next, err := engine.Preview(t.Context(), f.query())
			f.must(err)
			if next.Due != due {
				t.Errorf("a batch is due: %v, want %v", next.Due, due)
			}
			time.Sleep(time.Minute)
		}
		f.run()
		f.wantLatest(f.out, "1:2")
	})
}

func TestAnEditedAggregateIsNamedAsItsQueryHasIt(t *testing.T) {
	f := newFlowing(t, 1, "t")
	f.Sinks = []sink.Sink{&groupSink{Sink: f.out}}
	f.selects(countsByKey)
	f.count(1)
	f.selects("SELECT k, count(*) AS n FROM input GROUP BY k, t % 2, window(timestamp_seconds(t), '1 hour')")
	_ = f.fail("the aggregate by window, (t % 2), k is new or has been edited")
}
