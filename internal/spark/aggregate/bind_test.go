package aggregate

import (
	"os"
	"strings"
	"testing"
)

func TestMistakesSayWhatToWrite(t *testing.T) {
	for want, words := range map[string][]string{
		`there is no aggregate function stdev; did you mean "stddev"`:     {"STDEV", "i"},
		"sum cannot take 2 arguments; write sum(x)":                       {"Sum", "i", "i"},
		"sum needs a number, but i > 1 is BOOLEAN; CAST it":               {"sum", "i > 1"},
		"count_if needs a BOOLEAN, but i is BIGINT":                       {"count_if", "i"},
		"max cannot compare values of type ARRAY<MAP<":                    {"max", "array(map(i, i))"},
		"min_by cannot compare":                                           {"min_by", "i", "map(i, i)"},
		"count cannot compare":                                            {"count DISTINCT", "i", "map(i, i)"},
		"write count(DISTINCT a, b)":                                      {"count DISTINCT"},
		"first takes no DISTINCT":                                         {"first DISTINCT", "i"},
		"the second argument of last must be a constant":                  {"last", "i", "i > 1"},
		"a number from 0.001 to 0.39":                                     {"approx_count_distinct", "i", "0"},
		"the percentage of percentile_approx must be a constant":          {"percentile_approx", "i", "i / 9"},
		"a number from 0 to 1":                                            {"percentile_approx", "i", "95"},
		"or an array of them":                                             {"percentile_approx", "i", "array(0.5, NULL)"},
		"the percentage of approx_percentile":                             {"approx_percentile", "i", "'half'"},
		"the accuracy of percentile_approx must be a constant: a whole":   {"percentile_approx", "i", "0.5", "1.5"},
		"percentile_approx needs a number, a date or a timestamp, but i ": {"percentile_approx", "i > 1", "0.5"},
	} {
		if _, err := Bind(callOf(t, words)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", words, err, want)
		}
	}
	c := callOf(t, []string{"max", "i"})
	c.IgnoreNulls = true
	if _, err := Bind(c); err == nil || !strings.Contains(err.Error(), "max takes no IGNORE NULLS") {
		t.Errorf("got %v", err)
	}
}

func TestASettingMayBeText(t *testing.T) {
	for want, words := range map[string][]string{"8": {"percentile_approx", "i", "' 0.9'", "'100'"}, "1": {"first", "nullif(i, 0)", "'true'"}} {
		f := newFixture(t, 10, words...)
		if got := f.text(f.whole(), 0); got != want {
			t.Errorf("%q is %s, want %s", words, got, want)
		}
	}
}

func TestTheManualListsEveryFunction(t *testing.T) {
	manual := string(must(os.ReadFile("../../../docs/aggregates.md"))(t))
	for _, name := range Names() {
		if !strings.Contains(manual, "`"+name+"`") && !strings.Contains(manual, "`"+name+"(") {
			t.Errorf("docs/aggregates.md does not list %s", name)
		}
	}
}
