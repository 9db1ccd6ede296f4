package aggregate

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/rows/table"
	"github.com/weir/weir/internal/spark/expr"
)

// scattered deals pieces of the rows to several tables in any order, and merges those.
func (f *fixture) scattered(random *rand.Rand, groups []int32, n int) *Table {
	cuts := []int{0, len(groups)}
	for range 12 {
		cuts = append(cuts, random.IntN(len(groups)))
	}
	slices.Sort(cuts)
	workers, merged := []*Table{f.table(n), f.table(n), f.table(n)}, f.table(n)
	flush := func(w *Table) {
		for _, g := range random.Perm(n) {
			f.merge(merged, int32(g), w.AppendStored(nil, int32(g)))
		}
		w.Reset()
		w.Grow(n)
	}
	for _, piece := range random.Perm(len(cuts) - 1) {
		from, to, w := cuts[piece], cuts[piece+1], workers[random.IntN(len(workers))]
		w.Update(f.rows.NewSlice(int64(from), int64(to)), groups[from:to], f.turns[from:to])
		if random.IntN(4) == 0 {
			flush(w)
		}
	}
	for _, w := range workers {
		flush(w)
	}
	return merged
}

func TestNothingDependsOnWhichTableSawWhichRow(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 7))
	check := func(rows int, words ...string) {
		const n = 5
		f, groups := newFixture(t, rows, words...), make([]int32, rows)
		for i := range groups {
			// Group 0 has most rows, and the last has none.
			groups[i] = int32(min(random.IntN(n)-1, random.IntN(2)*n))
		}
		for range rows / 4 {
			f.turns[random.IntN(rows)] = f.turns[random.IntN(rows)]
		}
		whole := f.table(n)
		whole.Update(f.rows, groups, f.turns)
		merged := f.scattered(random, groups, n)
		for g := range int32(n) {
			if got, want := f.text(merged, g), f.text(whole, g); got != want {
				t.Errorf("%s of group %d is %.200s from parts, and %.200s from the whole", f.column.Func, g, got, want)
			}
			if !bytes.Equal(merged.AppendStored(nil, g), whole.AppendStored(nil, g)) {
				t.Errorf("%s of group %d is stored differently", f.column.Func, g)
			}
		}
	}
	for _, words := range everyCall(t, slices.Sorted(maps.Keys(samples))...) {
		check(10+random.IntN(150), words...)
	}
	for _, rows := range []int{500, 600, 15_000} {
		check(rows, "approx_count_distinct", "i")
		check(rows, "percentile_approx", "xxhash64(i)", "array(0.1, 0.5)", "100")
		check(rows, "collect_list", "i")
		check(rows, "collect_set", "hash(i) % 300")
		check(rows, "sum DISTINCT", "hash(i) % 300")
	}
}

// The expressions have been compared with Spark, so they can judge the order and the encoding.
func TestValuesOfEveryTypeSortAndComeBackAsInExpressions(t *testing.T) {
	const n = 200
	for typ, sample := range samples {
		all := fmt.Sprintf("filter(transform(sequence(0L, %d), i -> %s), v -> v IS NOT NULL)", n-1, sample)
		for name, same := range map[string]string{
			"collect_list":          all,
			"collect_set":           "array_sort(array_distinct(" + all + "))",
			"count DISTINCT":        "size(array_distinct(" + all + "))",
			"approx_count_distinct": "size(array_distinct(" + all + "))",
			"count":                 "size(" + all + ")",
			"min":                   "array_min(" + all + ")",
			"max":                   "array_max(" + all + ")",
			"last":                  "element_at(" + all + ", -1)",
		} {
			words := []string{name, sample}
			if name == "last" {
				words = append(words, "true")
			} else if typ == "map" && name != "collect_list" {
				continue
			}
			f := newFixture(t, n, words...)
			values, _ := evaluate(t, 1, expr.Item{Text: same})
			got, want := f.text(f.whole(), 0), table.Style{}.Cell(values, 0)
			if name != "collect_list" && name != "last" {
				got, want = strings.ReplaceAll(got, "-0.0", "0.0"), strings.ReplaceAll(want, "-0.0", "0.0")
			}
			if got != want {
				t.Errorf("%s of %s is\n%.300q, want\n%.300q", name, typ, got, want)
			}
		}
	}
}

func TestAFilterTakesOnlyRowsForWhichItIsTrue(t *testing.T) {
	f := newFixture(t, 9, "collect_list", "nullif(i, 4)")
	condition, _ := evaluate(t, 9, expr.Item{Text: "nullif(i % 3, 2) = 1 OR i = 0"})
	schema := arrow.NewSchema([]arrow.Field{f.rows.Schema().Field(0), {Type: condition.DataType()}}, nil)
	f.rows, f.column.Filter = array.NewRecord(schema, []arrow.Array{f.rows.Column(0), condition}, 9), 1
	if got := f.text(f.whole(), 0); got != "[0, 1, 7]" {
		t.Errorf("got %s", got)
	}
}

func TestMembersThatTheCallerKeepsCountOnceAndTakeNoRoom(t *testing.T) {
	for _, words := range [][]string{
		{"count DISTINCT", "i % 30", "string(i % 4)"}, {"sum DISTINCT", samples["decimal"]}, {"stddev DISTINCT", "i % 70"},
	} {
		f, kept := newFixture(t, 300, words...), map[string]bool{}
		state := f.table(1).AppendStored(nil, 0)
		var batch *Table
		for from := 0; from < 300; from += 20 {
			batch = f.table(1)
			f.merge(batch, 0, state)
			batch.Update(f.rows.NewSlice(int64(from), int64(from+20)), make([]int32, 20), nil)
			before := ""
			err := batch.TakeMembers(0, 0, func(member []byte) error {
				if string(member) <= before {
					t.Errorf("%q follows %q", member, before)
				}
				before = string(member)
				if kept[before] {
					return nil
				}
				kept[before] = true
				return batch.CountMember(0, 0, member)
			})
			state = batch.AppendStored(nil, 0)
			if err != nil || len(state) > 40 {
				t.Fatalf("%s: %d bytes are stored (%v)", f.column.Func, len(state), err)
			}
		}
		if got, want := f.text(batch, 0), f.text(f.whole(), 0); got != want {
			t.Errorf("%s is %s, want %s", f.column.Func, got, want)
		}
	}
}

func TestAGroupPastTheLimitFailsAloneAndIsNotStored(t *testing.T) {
	for name, start := range map[string]func(limit) accumulator{
		"collect_list": func(l limit) accumulator { return &listed{limit: l} },
		"collect_set":  func(l limit) accumulator { return &collected{sets: sets{limit: l}} },
		"count DISTINCT": func(l limit) accumulator {
			return &distinct{sets: sets{limit: l}, counted: &counts{}, whole: &counts{}}
		},
	} {
		// Each value takes 13 bytes.
		for _, l := range []limit{{values: 20, bytes: 1 << 20}, {values: 1000, bytes: 20 * 13}} {
			f, groups := newFixture(t, 41, name, "lpad(i, 10, '0')"), make([]int32, 41)
			f.column.Func.start = func() accumulator { return start(l) }
			for i := range groups {
				groups[i] = int32(i % 2)
			}
			merged := f.scattered(rand.New(rand.NewPCG(1, 2)), groups, 2)
			stored, again := merged.AppendStored(nil, 0), f.table(1)
			f.merge(again, 0, stored)
			if got := f.text(again, 0); !strings.Contains(got, "in one group; group by more keys") || len(stored) > 3 {
				t.Errorf("%s of 21 values is %s, in %d bytes", name, got, len(stored))
			}
			if got := f.text(merged, 1); got != "20" && strings.Count(got, ",") != 19 {
				t.Errorf("%s of 20 values is %s", name, got)
			}
		}
	}
}

func TestAnOverflowNamesItsColumnAndLeavesNoResult(t *testing.T) {
	f := newFixture(t, 2, "sum", "9223372036854775807 - i")
	both := NewTable([]Column{{Func: must(Bind(callOf(t, []string{"collect_list", "i"})))(t), Args: []int{0}, Filter: NoFilter}, f.column})
	both.Grow(1)
	both.Update(f.rows, []int32{0, 0}, f.turns)
	_, err := f.results(both, 0)
	if e := (*Error)(nil); !errors.As(err, &e) || e.Column != 1 || e.Call != "sum(9223372036854775807 - i)" {
		t.Errorf("got %#v", err)
	}
}

func TestUpdatesAllocateNothingForARowAndAreAccountedFor(t *testing.T) {
	const rows = 400
	groups := make([]int32, rows)
	for i := range groups {
		groups[i] = int32(i / 2)
	}
	for _, words := range everyCall(t, "boolean", "decimal", "string") {
		f := newFixture(t, rows, words...)
		table, stored := f.table(0), []byte(nil)
		allocations := testing.AllocsPerRun(2, func() {
			table.Reset()
			table.Grow(rows / 2)
			table.Update(f.rows, groups, f.turns)
			stored = stored[:0]
			for g := range int32(rows / 2) {
				stored = table.AppendStored(stored, g)
			}
		})
		if allocations > 10 || table.Size() < len(stored)/2 {
			t.Errorf("%s: %v allocations, and a size of %d for %d stored bytes", f.column.Func, allocations, table.Size(), len(stored))
		}
		if table.Reset(); table.Size() != 0 {
			t.Errorf("%s: an empty table takes %d bytes", f.column.Func, table.Size())
		}
	}
}
