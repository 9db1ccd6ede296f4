package aggregate

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/array"
)

func TestTotalsAtTheEdges(t *testing.T) {
	const nines = "99999999999999999999999999999999999999BD"
	for _, c := range []struct{ name, values, want string }{
		{"sum", "9223372036854775807, 9223372036854775807, -9223372036854775807", "9223372036854775807"},
		{"sum", "9223372036854775807, 1", "overflows BIGINT; use try_sum to get NULL instead, or CAST the argument to DECIMAL(38,0) or DOUBLE"},
		{"sum", "-9223372036854775807, -1", "-9223372036854775808"},
		{"sum", "-9223372036854775807, -2", "overflows BIGINT"},
		{"try_sum", "9223372036854775807, 1", "NULL"},
		{"sum", "N, N, N, N, -N, -N, -N", nines[:38]},
		{"sum", "N, 1", "overflows DECIMAL(38,0); use try_sum to get NULL instead, or CAST the argument to DOUBLE"},
		{"sum", "N, N, N, 40282366920938463463374607431768211460BD", "overflows"}, // 2^128 + 1
		{"sum", "-N, -70141183460469231731687303715884105729BD", "overflows"},     // -2^127
		{"avg", "N, N", "overflows DECIMAL(38,4); use try_avg"},
		{"avg", "9223372036854775807, 9223372036854775807", "9.223372036854776E+18"},
		{"avg", "0.01, 0, 0", "0.003333"},
		{"avg", "-0.02, 0, 0", "-0.006667"},
		{"avg", "-0.99999999999999999999999999999999999999, -0.99999999999999999999999999999999999998", "-0." + nines[:38]},
		{"sum", "1e308, 1e308, -1e308", "1E+308"},
		{"sum", "1e308, 1e308", "+Inf"},
		{"sum", "1e300, 5e-324, -1e300, 5e-324 * 1023", "5.06E-321"},
		{"sum", "1e0, pow(2, -53)", "1.0"},
		{"sum", "1e0, pow(2, -53), 1e-300", "1.0000000000000002"},
		{"sum", "-0.0D", "0.0"},
		{"sum", "double('inf'), double('-inf')", "NaN"},
		{"variance", "1e15 + 1, 1e15 + 2, 1e15 + 3", "1.0"},
		{"stddev_pop", "0.1D, 0.1D, 0.1D", "0.0"},
		{"stddev", "1", "NULL"},
		{"var_pop", "double('inf')", "NaN"},
		{"min", "0.0D, -0.0D, double('nan')", "-0.0"},
		{"max", "double('nan'), double('inf')", "NaN"},
	} {
		values := strings.ReplaceAll(c.values, "N", nines)
		f := newFixture(t, strings.Count(strings.ReplaceAll(values, "pow(2,", ""), ",")+1, c.name, "array("+values+")[i]")
		stored := f.table(1)
		f.merge(stored, 0, f.whole().AppendStored(nil, 0))
		got := f.text(stored, 0)
		if got != c.want && (!strings.HasPrefix(c.want, "overflows") || !strings.Contains(got, c.want)) {
			t.Errorf("%s of %s is %s, want %s", c.name, c.values, got, c.want)
		}
	}
}

func (f *fixture) float() float64 {
	return must(f.results(f.whole(), 0))(f).Column(0).(*array.Float64).Value(0)
}

func TestFloatsAreSummedWithoutRounding(t *testing.T) {
	for seed := range 40 {
		values, n := fmt.Sprintf("xxhash64(i, %d) * pow(2, %d + hash(i) %% %d)", seed, 25*seed-600, 1+seed*seed%97), 2+7*seed
		f := newFixture(t, n, "sum", values)
		sum, squares, rows := new(big.Rat), new(big.Rat), big.NewRat(int64(n), 1)
		for _, v := range f.rows.Column(0).(*array.Float64).Float64Values() {
			x := new(big.Rat).SetFloat64(v)
			sum.Add(sum, x)
			squares.Add(squares, x.Mul(x, x))
		}
		if want, _ := sum.Float64(); f.float() != want {
			t.Errorf("the sum of %s is %v, want %v", values, f.float(), want)
		}
		sum.Quo(sum, rows)
		want, _ := squares.Sub(squares.Quo(squares, rows), sum.Mul(sum, sum)).Float64()
		if got := newFixture(t, n, "var_pop", values).float(); got != want && math.Abs(got-want) > 3e-16*want+1e-323 {
			t.Errorf("the variance of %s is %v, want %v", values, got, want)
		}
	}
}

func TestDistinctCountsAreWithinTheirDeviation(t *testing.T) {
	for _, deviation := range []float64{0.05, 0.01} {
		var squares, runs float64
		for n := 200; n < 100_000; n += n / 2 {
			f := newFixture(t, n, "approx_count_distinct", fmt.Sprintf("i + %d000000", n), fmt.Sprint(deviation))
			got := must(f.results(f.whole(), 0))(t).Column(0).(*array.Int64).Value(0)
			off := float64(got)/float64(n) - 1
			if n <= exactHashes && off != 0 || math.Abs(off) > 3*deviation {
				t.Errorf("%d values count as %d, with a deviation of %v", n, got, deviation)
			}
			squares, runs = squares+off*off, runs+1
		}
		if got := math.Sqrt(squares / runs); got > 1.2*deviation {
			t.Errorf("the deviation is %v, want %v", got, deviation)
		}
	}
}

func TestPercentilesAreValuesNearTheirRank(t *testing.T) {
	const uniform = "((xxhash64(i) / 9223372036854775808D + 1) / 2)"
	percentages := []float64{0, 0.001, 0.25, 0.5, 0.9, 0.99, 0.999, 1}
	for _, values := range []string{
		uniform, "exp(40 * " + uniform + ")", "1 / " + uniform, "ln(" + uniform + " / (1 - " + uniform + "))",
		"1.7e15 + 1000 * i", "IF(i % 1000 = 0, 0, 1.7e15 + i)", "floor(pow(" + uniform + ", 4) * 9000) + 0D",
	} {
		for n, allowed := range map[int]float64{10_000: 0, 40_000: 0.001} {
			f := newFixture(t, n, "percentile_approx", values, "array(0, 0.001, 0.25, 0.5, 0.9, 0.99, 0.999, 1)")
			sorted := slices.Sorted(slices.Values(f.rows.Column(0).(*array.Float64).Float64Values()))
			got := must(f.results(f.whole(), 0))(t).Column(0).(*array.List).ListValues().(*array.Float64)
			for i, p := range percentages {
				rank, slack := max(int(math.Ceil(p*float64(n))), 1)-1, int(allowed*float64(n))
				if p == 0 || p == 1 {
					slack = 0
				}
				if !slices.Contains(sorted[max(rank-slack, 0):min(rank+slack+1, n)], got.Value(i)) {
					t.Errorf("percentile %v of %d values %s is %v, want about %v", p, n, values, got.Value(i), sorted[rank])
				}
			}
		}
	}
}

// The scattered values take so many buckets that the close ones share one.
func TestAPercentileFindsItsRankAmongCloseValues(t *testing.T) {
	const n = 60_000
	for _, values := range []string{"IF(i % 3 = 0, i + 0D, 1.8e18 + 4e9 * i)", "IF(i % 3 = 0, exp(i / 2000), 1.7e15 + pow(i, 2))"} {
		f := newFixture(t, n, "percentile_approx", values, "array(0.4, 0.5, 0.75, 0.99)")
		sorted := slices.Sorted(slices.Values(f.rows.Column(0).(*array.Float64).Float64Values()))
		got := must(f.results(f.whole(), 0))(t).Column(0).(*array.List).ListValues().(*array.Float64)
		for i, p := range []float64{0.4, 0.5, 0.75, 0.99} {
			if rank, found := slices.BinarySearch(sorted, got.Value(i)); !found || math.Abs(float64(rank)/n-p) > 0.015 {
				t.Errorf("percentile %v of %s is %v, which has the rank %v", p, values, got.Value(i), float64(rank)/n)
			}
		}
	}
}

func TestAPercentileStaysWithinItsType(t *testing.T) {
	for _, value := range []string{"9223372036854775807", "-9223372036854775808", "-99999999999999999999.99"} {
		f := newFixture(t, 1, "percentile_approx", value, "0.5")
		if got := f.text(f.whole(), 0); got != value {
			t.Errorf("the median of %s is %s", value, got)
		}
	}
}
