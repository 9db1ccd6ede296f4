package engine_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/engine/transform"
	"github.com/weir/weir/sink"
)

const countsByKey = "SELECT k, count(*) AS n FROM input GROUP BY k"

// totalling has counted key 1 twice and key 2 once, in two batches.
func totalling(t *testing.T) *flowing {
	f := newFlowing(t, 1, "t")
	f.Sinks = []sink.Sink{&groupSink{Sink: f.out}}
	f.selects(countsByKey)
	f.count(1, 2)
	f.count(1)
	return f
}

// selects gives each sink the result of a query, in update mode.
func (f *flowing) selects(query string, before ...transform.Step) {
	c := transform.Config{Steps: append(before, transform.Step{Query: query})}
	for range f.Sinks {
		c.Routes = append(c.Routes, transform.Route{OutputMode: sink.Update})
	}
	f.configure(c)
}

func (f *flowing) addGroupSink() {
	f.Sinks = append(f.Sinks, &groupSink{Sink: f.other})
	f.selects(countsByKey)
}

func (f *flowing) count(keys ...int) {
	f.Helper()
	for _, key := range keys {
		f.event("t", 0, key, 0)
	}
	f.run()
}

// wantLatest checks the last row of each key, which an upsert would hold.
func (f *flowing) wantLatest(s *letterSink, want string) {
	f.Helper()
	latest := map[string]any{}
	for _, row := range s.letters() {
		latest[fmt.Sprint(row["k"])] = row["n"]
	}
	wantEqual(f.T, "the totals in "+s.name, fmt.Sprint(latest), "map["+want+"]")
}

func (f *flowing) loseState() { f.must(os.RemoveAll(f.stateFolder)) }

func (f *flowing) refuseReset(to engine.Target, phrases ...string) {
	f.Helper()
	commits := f.a.commits + f.b.commits
	f.wantError(engine.Reset(f.Context(), f.query(), to), phrases...)
	wantEqual(f.T, "commits", f.a.commits+f.b.commits, commits)
}

var toSinks = engine.Target{Sinks: true}

func withState(to engine.Target, choice engine.StateChoice) engine.Target {
	to.State = choice
	return to
}

func TestAResetThatGoesForwardKeepsTheTotals(t *testing.T) {
	for name, to := range map[string]engine.Target{"skip lost": {SkipLost: true}, "forward": toOffset(4)} {
		f := totalling(t)
		f.event("t", 0, 1, 0)
		f.expire(0, 4)
		_ = f.fail("data loss")
		change := f.reset(to)
		wantEqual(t, name, fmt.Sprint(change.State, change.ClearsState, change.Reread), "keepfalse 0")
		f.count(1, 2)
		f.wantLatest(f.out, "1:3 2:2")
	}
}

func TestALossThatTheJobToleratesKeepsTheTotals(t *testing.T) {
	f := totalling(t)
	f.in.TolerateDataLoss = true
	f.event("t", 0, 1, 0)
	f.expire(0, 4)
	f.count(1)
	f.wantLatest(f.out, "1:3 2:1")
}

func TestAResetThatGoesBackCountsNoRecordTwice(t *testing.T) {
	f := totalling(t)
	f.refuseReset(withState(toOffset(1), engine.KeepState), "count records twice")
	change := f.reset(toOffset(1))
	wantEqual(t, "the state", fmt.Sprint(change.State, " ", change.Reread), "rebuild 1")
	f.count(1)
	f.wantLatest(f.out, "1:3 2:1")

	f.expire(0, 1)
	f.refuseReset(toOffset(2), "partial totals", "--state surviving")
	wantEqual(t, "lost", f.reset(withState(toOffset(2), engine.SurvivingState)).RereadLost, 1)
	f.count(2)
	f.wantLatest(f.out, "1:2 2:2")
}

func TestLostOrDamagedTotalsAreRebuiltWithoutAWrite(t *testing.T) {
	for name, spoil := range map[string]func(*flowing){
		"state": (*flowing).loseState,
		"checkpoint": func(f *flowing) {
			f.loseState()
			f.folder = "new"
		},
		"table": func(f *flowing) {
			f.run() // which puts the log's entries into a table
			tables, _ := filepath.Glob(f.stateFolder + "/weir/state/db/*.sst")
			for _, path := range tables {
				data, err := os.ReadFile(path)
				f.must(err)
				copy(data, "damaged")
				f.must(os.WriteFile(path, data, 0o600))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := totalling(t)
			spoil(f)
			f.Force = true
			_ = f.fail("weir reset --to sinks")
			f.refuseReset(withState(toSinks, engine.KeepState), "cannot be kept")
			wantEqual(t, "the state", f.reset(toSinks).State, engine.RebuildState)
			wantEqual(t, "rows", len(f.out.rows()), 3)
			f.count(1, 2)
			f.wantLatest(f.out, "1:3 2:2")
		})
	}
}

func TestTotalsAreRebuiltFromFewerRecordsOnlyWhenTheUserSaysSo(t *testing.T) {
	for name, lose := range map[string]func(*flowing){
		"expired":   func(f *flowing) { f.expire(0, 1) },
		"compacted": func(f *flowing) { f.with("t", 0, func(p *memPartition) { p.records[0] = nil }) },
	} {
		for choice, want := range map[engine.StateChoice]string{engine.SurvivingState: "1:2 2:2", engine.EmptyState: "1:1 2:1"} {
			t.Run(name+" "+string(choice), func(t *testing.T) {
				f := totalling(t)
				lose(f)
				// A rebuild that fails leaves the state as it was.
				f.refuseReset(withState(toSinks, engine.RebuildState), "partial totals")
				f.run()
				f.loseState()
				f.refuseReset(toSinks, "partial totals", "--state surviving", "--state empty")
				_ = f.fail("its totals would be wrong")
				f.reset(withState(toSinks, choice))
				f.count(1, 2)
				f.wantLatest(f.out, want)
			})
		}
	}
}

func TestTheStartOfTheTotalsOutlastsAChangeOfName(t *testing.T) {
	f := totalling(t)
	f.Name = "renamed"
	f.adopt()
	f.count(1)
	f.wantLatest(f.out, "1:3 2:1")
	f.loseState()
	f.refuseReset(toSinks, "it had taken 4 records of source t, of which only 1")
}

func TestANewOrLaggingSinkGetsWholeTotals(t *testing.T) {
	for _, lost := range []bool{false, true} {
		f := totalling(t)
		f.addGroupSink()
		f.reset(toSinks)
		f.wantLatest(f.other, "1:2 2:1")

		f.Sinks = f.Sinks[:1]
		f.selects(countsByKey)
		f.count(1)
		f.count(1, 3)
		if f.addGroupSink(); lost {
			f.loseState()
		}
		f.reset(toSinks)
		f.want(f.other, "k,n", "1,2 1,4 2,1 3,1")
		f.count(2)
		f.wantLatest(f.out, "1:4 2:2 3:1")
		f.wantLatest(f.other, "1:4 2:2 3:1")
	}
}

func TestANewSinkIsAdoptedIfKafkaCannotCatchItUp(t *testing.T) {
	f := totalling(t)
	f.expire(0, 1)
	f.addGroupSink()
	f.refuseReset(engine.Target{Sinks: true, SkipLost: true}, "partial totals", "weir adopt")
	f.adopt()
	f.count(1)
	f.wantLatest(f.other, "1:3")
}

func TestAnAggregateThatIsAddedToAJobIsBuiltFromItsStart(t *testing.T) {
	f := newFlowing(t, 1, "t")
	f.count(1, 2)
	f.Sinks = append(f.Sinks, &groupSink{Sink: f.other})
	f.configure(transform.Config{Routes: []transform.Route{{}, {OutputMode: sink.Update, Steps: []transform.Step{{Query: countsByKey}}}}})
	f.adopt()
	for _, f.Force = range []bool{true, false} {
		_ = f.fail("aggregate by k", "would lack the records", "weir reset --to sinks")
	}
	f.reset(toSinks)
	f.count(1)
	f.wantLatest(f.other, "1:2")
	f.want(f.out, "id", "0 1 2")
}

func TestAnEditBeforeAnAggregateStopsTheJobUntilAReset(t *testing.T) {
	for name, c := range map[string]struct {
		query  string
		before []transform.Step
		choice engine.StateChoice
		want   string
	}{
		"where":    {query: "SELECT k, count(*) AS n FROM input WHERE id > 0 GROUP BY k", want: "1:2 2:1"},
		"kept":     {query: "SELECT k, count(*) AS n FROM input WHERE id > 0 GROUP BY k", choice: engine.KeepState, want: "1:3 2:1"},
		"function": {query: "SELECT k, sum(id) AS n FROM input GROUP BY k", want: "1:5 2:1"},
		"step":     {query: countsByKey, before: []transform.Step{{Filter: "id <> 2"}}, want: "1:2 2:1"},
		"distinct": {query: "SELECT k, count(*) AS n FROM (SELECT DISTINCT k, id % 3 FROM input) GROUP BY k", want: "1:2 2:1"},
	} {
		t.Run(name, func(t *testing.T) {
			f := totalling(t)
			f.selects(c.query, c.before...)
			for _, f.Force = range []bool{true, false} {
				_ = f.fail("would lack the records", "weir reset --to sinks")
			}
			f.wantError(engine.Check(t.Context(), f.query()), "would lack the records")
			f.reset(withState(toSinks, c.choice))
			f.count(1)
			f.wantLatest(f.out, c.want)
		})
	}
}

func TestAnEditThatLeavesAnAggregatesRowsAloneKeepsItsTotals(t *testing.T) {
	f := totalling(t)
	f.expire(0, 3)
	f.selects("select k, COUNT(*) * 10 as n\nfrom input i group by i.k having count(*) > 0")
	f.count(1)
	f.wantLatest(f.out, "1:30 2:1")
}

func TestANewAggregateOfSurvivingRecordsLeavesTheOthersWhole(t *testing.T) {
	f := newFlowing(t, 1, "t")
	own := func(query string) transform.Route {
		return transform.Route{OutputMode: sink.Update, Steps: []transform.Step{{Query: query}}}
	}
	f.Sinks = []sink.Sink{&groupSink{Sink: f.out}}
	f.configure(transform.Config{Routes: []transform.Route{own(countsByKey)}})
	f.count(1, 1)
	f.expire(0, 1)
	f.Sinks = append(f.Sinks, &groupSink{Sink: f.other})
	f.configure(transform.Config{Routes: []transform.Route{own(countsByKey), own("SELECT k, count(id) AS n FROM input GROUP BY k")}})
	wantEqual(t, "keeps the rest", f.reset(withState(toSinks, engine.SurvivingState)).KeepsUnedited, true)
	f.count(1)
	f.wantLatest(f.out, "1:3")
	f.wantLatest(f.other, "1:2")
}

func TestARebuildClosesTheSameWindowsAsTheJobDid(t *testing.T) {
	f := newFlowing(t, 2, "t")
	f.Sinks = []sink.Sink{&groupSink{Sink: f.out}}
	f.steps(derive("ts", "CAST(t AS TIMESTAMP)"), transform.Step{Watermark: &transform.Watermark{Column: "ts"}},
		transform.Step{Query: "SELECT CAST(window.start AS BIGINT) AS k, count(*) AS n FROM input GROUP BY window(ts, '10 seconds')"})
	f.event("t", 0, 1, 101)
	f.event("t", 1, 1, 102)
	f.run()
	// The idle partition does not hold the watermark back, though in one batch it would.
	f.event("t", 0, 1, 125)
	f.run()
	f.want(f.out, "k,n", "100,2")

	f.loseState()
	f.Sinks = append(f.Sinks, &groupSink{Sink: f.other})
	f.reset(toSinks)
	f.want(f.other, "k,n", "100,2")
	f.event("t", 0, 1, 127)
	f.event("t", 0, 1, 145)
	f.run()
	f.want(f.out, "k,n", "100,2 120,2")
	f.want(f.other, "k,n", "100,2 120,2")
}

func TestAResetThatCrashesAnywhereIsFinishedByTheSameAgain(t *testing.T) {
	for name, c := range map[string]struct {
		prepare func(*flowing)
		to      engine.Target
	}{
		"forward":  {func(f *flowing) { f.expire(0, 3) }, toOffset(3)},
		"back":     {func(*flowing) {}, toOffset(1)},
		"rebuild":  {(*flowing).loseState, toSinks},
		"new sink": {(*flowing).addGroupSink, toSinks},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for crashAt, crashed := 1, true; crashed; crashAt++ {
				f, steps := totalling(t), 0
				c.prepare(f)
				step := func() error {
					if steps++; steps == crashAt {
						return errCrash
					}
					return nil
				}
				f.aroundCommit = func(bool) error { return step() }
				f.a.before = func(sink.Batch) error { return step() }
				f.b.before = f.a.before
				err := engine.Reset(t.Context(), f.query(), c.to)
				f.aroundCommit, f.a.before, f.b.before = nil, nil, nil
				if crashed = errors.Is(err, errCrash); crashed {
					err = engine.Reset(t.Context(), f.query(), c.to)
				}
				f.must(err)
				f.count(1, 2)
				f.wantLatest(f.out, "1:3 2:2")
			}
		})
	}
}

func TestABatchThatOnlyTheSinksHaveGoesIntoTheStateWholeOrNotAtAll(t *testing.T) {
	for _, expired := range []bool{false, true} {
		f := totalling(t)
		f.in.TolerateDataLoss = true
		f.event("t", 0, 1, 0)
		f.aroundCommit = func(bool) error { return errCrash }
		_ = f.fail("crash")
		f.aroundCommit = nil
		to, want := engine.Target{SkipLost: true}, "1:4 2:1"
		if f.expire(0, 3); expired {
			f.expire(0, 4)
			_ = f.fail("partial totals")
			f.refuseReset(to, "partial totals")
			to.State, want = engine.SurvivingState, "1:3 2:1"
		}
		f.reset(to)
		f.count(1)
		f.wantLatest(f.out, want)
	}
}

func TestAnAggregateTakesOverFromSparkOnlyWithForce(t *testing.T) {
	f := newFlowing(t, 1, "t")
	newSpark(f.fixture, "parquet").batches(2)
	f.Sinks = []sink.Sink{&groupSink{Sink: f.out}}
	f.selects(countsByKey)
	f.wantError(engine.Adopt(t.Context(), f.query()), "would lack the records that Spark has read", "--force")
	f.Force = true
	f.adopt()
	f.Force = false
	f.count(1, 1)
	f.wantLatest(f.out, "1:2")
}

func TestADedupKeepsItsKeysThroughAResetIfItIsTold(t *testing.T) {
	for _, choice := range []engine.StateChoice{engine.KeepState, engine.RebuildState} {
		f := deduping(t)
		wantEqual(t, "the state", f.reset(withState(toSinks, choice)).State, choice)
		f.event("t", 0, 1, 100)
		f.run()
		f.want(f.out, "id", "0")
	}
}
