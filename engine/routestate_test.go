package engine_test

import (
	"slices"
	"testing"

	"github.com/weir/weir/engine/transform"
	"github.com/weir/weir/sink"
)

// routed gives the job a sink for each list of steps: out, and then other.
func (f *flowing) routed(lists ...[]transform.Step) {
	f.Sinks = []sink.Sink{f.out, f.other}[:len(lists)]
	var c transform.Config
	for _, steps := range lists {
		c.Routes = append(c.Routes, transform.Route{Steps: steps})
	}
	f.configure(c)
}

func filteredDedup(condition string) []transform.Step {
	return []transform.Step{{Filter: condition}, dedupStep(transform.Window{}, "k")}
}

func TestASinksOwnStateTakesEachBatchOnceWhereverTheJobCrashes(t *testing.T) {
	for name, crash := range map[string]func(f *flowing, letters *letterSink){
		"nowhere":        func(*flowing, *letterSink) {},
		"at the sink":    func(f *flowing, _ *letterSink) { f.crashAt(f.a, 1) },
		"at another":     func(f *flowing, _ *letterSink) { f.crashAt(f.b, 1) },
		"at the letters": func(f *flowing, letters *letterSink) { f.crashAt(letters.memSink, 1) },
		"at the state": func(f *flowing, _ *letterSink) {
			f.aroundCommit = func(bool) error { return errCrash }
			_ = f.fail("crash")
			f.aroundCommit = nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFlowing(t, 1, "t")
			letters, w := f.withDeadLetters(), window(10, 10)
			w.DeadLetterLate = true
			f.routed([]transform.Step{{Filter: "1 DIV (k - 7) < 9"}, dedupStep(w, "k"), {Filter: "1 DIV (k - 8) < 9"}}, nil)
			f.event("t", 0, 1, 100)
			f.run()
			f.event("t", 0, 7, 100) // fails before the state
			f.event("t", 0, 8, 100) // fails after it
			f.event("t", 0, 3, 50)
			f.event("t", 0, 2, 100)
			crash(f, letters)
			f.run()
			f.event("t", 0, 2, 101)
			f.run()

			f.want(f.out, "id", "0 4")
			f.wantTotals(f.a, sink.Counts{Written: 2, Filtered: 1, Rejected: 3})
			f.want(f.other, "id", "0 1 2 3 4 5")
			f.wantTotals(f.b, sink.Counts{Written: 6})
			f.wantLetters(letters, "1 sink a", "2 sink a", "3 sink a")
		})
	}
}

func TestASinksStateStaysWithItWhateverItsPlace(t *testing.T) {
	f := newFlowing(t, 1, "t")
	round := func(first, second string) {
		t.Helper()
		f.event("t", 0, 1, 100)
		f.event("t", 0, 2, 100)
		f.run()
		f.want(f.out, "id", first)
		f.want(f.other, "id", second)
	}
	f.routed(filteredDedup("k = 1"), filteredDedup("k = 2"))
	round("0", "1")

	// Both the order and the steps change, and then the steps are equal.
	f.routed(filteredDedup("k > 0"), filteredDedup("k > 0"))
	slices.Reverse(f.Sinks)
	round("0 3", "1 2")

	f.a.name = "moved"
	round("0 3", "1 2")

	f.routed(filteredDedup("k > 0"), nil)
	_ = f.fail("dedup by k (integer) for sink b, which the job no longer has")
}

func TestASinksOwnJoinCountsForThatSinkAlone(t *testing.T) {
	f := newFlowing(t, 1, "left", "right")
	join := leftJoin(window(10, 10))
	join.Join.Outer = false
	f.routed([]transform.Step{join}, []transform.Step{{Filter: "k = 1"}})
	f.event("left", 0, 1, 100)
	f.event("right", 0, 1, 100)
	f.event("right", 0, 2, 100)
	f.run()
	f.event("left", 0, 3, 50)
	f.run()
	f.want(f.out, "left_id,right_id", "0,1")
	f.wantTotals(f.a, sink.Counts{Written: 3, Late: 1})
	f.want(f.other, "id", "0 1")
	f.wantTotals(f.b, sink.Counts{Written: 2, Filtered: 2})
}

func TestAReplayWithoutItsSinkMovesAWatermarkByEverySourceThatItSees(t *testing.T) {
	f := newFlowing(t, 1, "left", "right")
	f.routed([]transform.Step{
		{Derive: []transform.Column{{Name: "ts", Expr: "timestamp_seconds(t)"}}}, {Watermark: &transform.Watermark{Column: "ts"}},
		{From: []string{"right"}, Filter: "k < 0"}, dedupStep(window(10, 0), "k"),
	}, nil)
	f.event("left", 0, 1, 200)
	f.event("right", 0, 1, 100)
	f.crashAt(f.b, 0)
	f.run()
	f.event("left", 0, 2, 150)
	wantEqual(t, "late rows", f.run().Late, 0)
}
