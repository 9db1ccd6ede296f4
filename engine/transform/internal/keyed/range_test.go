package keyed

import (
	"fmt"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine/transform/internal/flowtest"
	"github.com/weir/weir/internal/spark/expr"
)

// newRangeJoin takes a condition on the times l and r, or none.
func newRangeJoin(t *testing.T, outer bool, r Range, condition string) *Join {
	t.Helper()
	j := &Join{Outer: outer, Range: &r, Schema: flowtest.Schema(t, "k INT, l INT, r INT"), Columns: [2][]string{{"k", "t"}, {"t"}}}
	if condition == "" {
		return j
	}
	var err error
	j.Condition, err = expr.Compile(j.Schema, []expr.Item{{Text: condition, Name: "on", Type: arrow.FixedWidthTypes.Boolean}}, expr.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return j
}

var bothWatched = [2]bool{true, true}

// rangePairs gives the rows that a join makes of all the events. Its condition
// is that the times do not add up to a multiple of 3.
func rangePairs(j *Join, events []event) (rows []string) {
	for _, left := range events {
		before := len(rows)
		for _, right := range events {
			apart := right.time - left.time
			meets := left.key == right.key && apart >= j.Range.Lower && apart <= j.Range.Upper
			if left.input == 0 && right.input == 1 && meets && (j.Condition == nil || (left.time+right.time)%3 != 0) {
				rows = append(rows, fmt.Sprintf("%v,%d", left, right.time))
			}
		}
		if left.input == 0 && j.Outer && len(rows) == before {
			rows = append(rows, left.String()+",null")
		}
	}
	return rows
}

func TestAJoinOnAnyRangeEqualsItsModel(t *testing.T) {
	for n, r := range []Range{
		{0, 12, bothWatched}, {-12, 0, bothWatched}, {5, 30, bothWatched}, {-30, -5, bothWatched}, {0, 0, bothWatched}, {3, 2, bothWatched},
		{-Unbounded, 4, bothWatched}, {-4, Unbounded, bothWatched}, {-8, 8, [2]bool{false, true}}, {-8, 8, [2]bool{true, false}},
	} {
		for kind := range 4 {
			seed := uint64(4*n + kind)
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				j := newRangeJoin(t, kind&1 != 0, r, []string{"", "(l + r) % 3 <> 0"}[kind>>1])
				f, events := runRandom(t, seed, j, 2)
				f.want(rangePairs(j, events))
				if f.result.Waiting != 0 {
					t.Errorf("%d rows wait after the final batch", f.result.Waiting)
				}
			})
		}
	}
}

func TestEachSideOfARangeIsKeptOnlyWhileItCanFindAPartner(t *testing.T) {
	f := newFixture(t, newRangeJoin(t, true, Range{0, 100, bothWatched}, ""), 2, 1, 0)
	f.run([]event{{0, 1, 1000}, {1, 2, 999}, {1, 2, 1000}}, false)
	if want := 3; len(f.store.Entries) != want {
		t.Errorf("%d entries are stored, want the left row, its timer and the last right row", len(f.store.Entries))
	}
	f.run([]event{{1, 2, 1100}}, false)
	f.want(nil)
	f.run([]event{{1, 2, 1101}}, false)
	f.want([]string{"1,1000,null"})
}

func TestAPairForWhichTheConditionFailsMakesItsLeftRecordBad(t *testing.T) {
	f := newFixture(t, newRangeJoin(t, true, Range{0, 10, bothWatched}, "10 DIV (r - l) > 0"), 2, 1, 0)
	f.spec.Inputs[0].KeepRaw = true
	f.run([]event{{0, 1, 100}, {0, 2, 100}}, false)
	f.run([]event{{1, 2, 100}, {1, 1, 101}}, true)
	f.want([]string{"1,100,101"})
	if got := f.workers[0].Rejected; len(got) != 1 || got[0].Value != "record 1" {
		t.Errorf("rejected %+v", got)
	}
}

func TestAConditionJudgesMorePairsThanItHoldsAtOnce(t *testing.T) {
	j := newRangeJoin(t, true, Range{0, Unbounded - 1, bothWatched}, "(l + r) % 3 <> 0")
	f := newFixture(t, j, 2, 1, 0)
	var events []event
	for i := range 300 {
		events = append(events, event{i % 2, 1, int64(1000 + i)})
	}
	f.run(events, true)
	f.want(rangePairs(j, events))
}
