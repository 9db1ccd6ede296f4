package aggregate

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

// BenchmarkUpdate folds chunks of rows into few groups and into many.
func BenchmarkUpdate(b *testing.B) {
	const rows, chunks = 8192, 128
	price, score, user := "CAST(abs(hash(i) % 50000) / 100 AS DECIMAL(12,2))", "abs(hash(i) % 50000) / 100", "'user' || hash(i)"
	for _, c := range []struct {
		name  string
		words []string
	}{
		{"count", []string{"count"}},
		{"sum decimal", []string{"sum", price}},
		{"sum double", []string{"sum", score}},
		{"stddev", []string{"stddev", score}},
		{"max decimal", []string{"max", price}},
		{"max string", []string{"max", user}},
		{"last", []string{"last", user}},
		{"count distinct", []string{"count DISTINCT", user}},
		{"approx_count_distinct", []string{"approx_count_distinct", user}},
		{"percentile_approx", []string{"percentile_approx", score, "0.5"}},
	} {
		for _, n := range []int{100, 1_000_000} {
			b.Run(fmt.Sprintf("%s/%d groups", c.name, n), func(b *testing.B) {
				f, groups, random := newFixture(b, rows, c.words...), make([]int32, rows*chunks), rand.New(rand.NewPCG(1, 1))
				for i := range groups {
					groups[i] = random.Int32N(int32(n))
				}
				table := f.table(0)
				for b.Loop() {
					table.Reset()
					table.Grow(n)
					for chunk := range chunks {
						table.Update(f.rows, groups[chunk*rows:][:rows], f.turns)
					}
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(groups)), "ns/row")
			})
		}
	}
}

// BenchmarkLargeGroup is what a batch pays for one group of a million values that is stored whole.
func BenchmarkLargeGroup(b *testing.B) {
	const n, added = 1_000_000, 1000
	for _, words := range [][]string{{"collect_list", "i"}, {"collect_set", "i"}, {"approx_count_distinct", "i"}, {"percentile_approx", "hash(i)", "0.5"}} {
		b.Run(words[0], func(b *testing.B) {
			f := newFixture(b, n+added, words...)
			table := f.table(1)
			table.Update(f.rows.NewSlice(0, n), make([]int32, n), f.turns)
			state := table.AppendStored(nil, 0)
			var next []byte
			for b.Loop() {
				table.Reset()
				table.Grow(1)
				table.Update(f.rows.NewSlice(n, n+added), make([]int32, added), f.turns[n:])
				f.merge(table, 0, state)
				next = table.AppendStored(next[:0], 0)
			}
			b.ReportMetric(float64(len(next)), "stored-bytes")
		})
	}
}
