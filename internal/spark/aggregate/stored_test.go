package aggregate

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite testdata/stored.txt")

// forms has a call for each way of storing.
func forms(t testing.TB) (fixtures []*fixture) {
	t.Helper()
	for _, words := range [][]string{
		{"count", "i"}, {"sum", samples["decimal"]}, {"avg", samples["wide"]}, {"avg", samples["odd"]}, {"stddev", samples["double"]},
		{"min", samples["date"]}, {"max", samples["float"]}, {"max", samples["string"]}, {"min", samples["struct"]}, {"bool_or", samples["boolean"]},
		{"last", samples["map"]}, {"min_by", samples["wide"], samples["array"]}, {"collect_list", samples["binary"]}, {"collect_set", samples["array"]},
		{"count DISTINCT", samples["tinyint"], samples["timestamp"]}, {"avg DISTINCT", samples["int"]}, {"var_pop DISTINCT", "i"},
		{"approx_count_distinct", "i"}, {"percentile_approx", samples["decimal"], "array(0.5, 1)"},
	} {
		fixtures = append(fixtures, newFixture(t, 6, words...))
	}
	return append(fixtures, newFixture(t, 1000, "approx_count_distinct", "i", "0.2"), newFixture(t, minRun, "collect_set", "i"))
}

// State holds these forms, so a change needs a new storedVersion.
func TestStoredFormsStayTheSame(t *testing.T) {
	var text strings.Builder
	for _, f := range forms(t) {
		fmt.Fprintf(&text, "%s: %x\n", f.column.Func.Form(), f.whole().AppendStored(nil, 0))
	}
	if *update {
		if err := os.WriteFile("testdata/stored.txt", []byte(text.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want := string(must(os.ReadFile("testdata/stored.txt"))(t)); text.String() != want {
		t.Errorf("the forms are now\n%s", &text)
	}
}

func TestAFormThatIsCutLongerOrNewerIsRefused(t *testing.T) {
	for _, f := range forms(t) {
		stored := f.whole().AppendStored(nil, 0)
		for n := range stored {
			if err := f.table(1).Merge(0, stored[:n]); !errors.Is(err, ErrDamaged) {
				t.Errorf("%s, cut to %d bytes: %v", f.column.Func, n, err)
			}
		}
		if err := f.table(1).Merge(0, append(stored, 0)); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s, with another byte: %v", f.column.Func, err)
		}
		stored[0]++
		if err := f.table(1).Merge(0, stored); !errors.Is(err, ErrNewer) {
			t.Errorf("%s, of the next version: %v", f.column.Func, err)
		}
	}
}

// Any bytes are refused, or else give a result or an error, and can be stored again.
func FuzzMerge(f *testing.F) {
	fixtures := forms(f)
	for i, x := range fixtures {
		f.Add(uint8(i), x.whole().AppendStored(nil, 0))
	}
	f.Fuzz(func(t *testing.T, which uint8, stored []byte) {
		x := *fixtures[int(which)%len(fixtures)]
		x.TB = t
		first, second := x.table(1), x.table(1)
		if first.Merge(0, stored) != nil {
			return
		}
		again := first.AppendStored(nil, 0)
		x.merge(second, 0, again)
		if !bytes.Equal(second.AppendStored(nil, 0), again) || x.text(first, 0) != x.text(second, 0) {
			t.Errorf("%s changes when it is stored again", x.column.Func)
		}
		if whole := x.whole(); whole.Merge(0, stored) == nil {
			x.text(whole, 0)
		}
	})
}

func TestAFormOutlivesAChangeOfAnIntegersWidth(t *testing.T) {
	for _, call := range []string{"max|X", "last|named_struct('a', array(X))", "collect_set|X", "percentile_approx|X|array(1)", "count DISTINCT|X", "sum|X"} {
		of := func(x string) *fixture {
			return newFixture(t, 5, strings.Split(strings.ReplaceAll(call, "X", x), "|")...)
		}
		narrow, wide, large := of("tinyint(i)"), of("i"), of("i * 100")
		if narrow.column.Func.Form() != wide.column.Func.Form() {
			t.Fatalf("%s has the forms %s and %s", call, narrow.column.Func.Form(), wide.column.Func.Form())
		}
		widened, narrowed := wide.table(1), narrow.table(1)
		wide.merge(widened, 0, narrow.whole().AppendStored(nil, 0))
		if got, want := wide.text(widened, 0), wide.text(wide.whole(), 0); got != want {
			t.Errorf("%s is %s, want %s", call, got, want)
		}
		narrow.merge(narrowed, 0, large.whole().AppendStored(nil, 0))
		if got := narrow.text(narrowed, 0); got != large.text(large.whole(), 0) && !strings.Contains(got, "overflows TINYINT") {
			t.Errorf("%s of a narrower column is %s", call, got)
		}
	}
}

// The form is all that tells a job that an edited function cannot go on from the stored totals.
func TestFunctionsOfOneFormStoreTheSame(t *testing.T) {
	first := map[string]*fixture{}
	for _, words := range everyCall(t, "boolean", "decimal", "double") {
		f := newFixture(t, 20, words...)
		key := f.column.Func.Form() + words[1]
		if first[key] == nil {
			first[key] = f
		}
		if !bytes.Equal(f.whole().AppendStored(nil, 0), first[key].whole().AppendStored(nil, 0)) {
			t.Errorf("%s and %s share the form %s", f.column.Func, first[key].column.Func, f.column.Func.Form())
		}
	}
}
