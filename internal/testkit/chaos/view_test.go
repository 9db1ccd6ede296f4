//go:build linux

package main

import (
	"strings"
	"testing"
	"time"
)

// wantFindings holds each text against a view. An empty problem says that it is right.
func wantFindings(t *testing.T, v *view, e evidence, problems map[string]string) {
	t.Helper()
	for lines, problem := range problems {
		_, err := v.check(e, lines)
		if (err == nil) != (problem == "") || err != nil && !strings.HasPrefix(err.Error(), problem) {
			t.Errorf("%q gives %v; want %q", lines, err, problem)
		}
	}
}

func TestTotalsCountEachRecordOnce(t *testing.T) {
	const total = "0\t0\t3\t10\t2\t1\td\n"
	for _, v := range []*view{completeBlocks, updatedBlocks} {
		wantFindings(t, v, evidence{written: sample}, map[string]string{
			total:                    "",
			"":                       "1 lost",
			total + total:            "1 repeated",
			total + "1" + total[1:]:  "1 unexpected",
			"0\t0\t4\t15\t2\t1\td\n": "1 changed",
		})
	}
	wantFindings(t, completeShards, evidence{written: sample}, map[string]string{total[2:]: "", "0\t2\t11\t1\t1\tc\n": "1 changed"})
	wantFindings(t, completeShards, evidence{}, map[string]string{"": "its model has no rows"})
}

func TestAGroupThatFailsItsHavingMustBeDeleted(t *testing.T) {
	written := []record{{id: 0}, {id: 1}, {id: 2}, {id: 3, note: "a"}, {id: 4, event: 20, note: "b"}}
	const kept = "1\t0\t1\t0\t1\t4\tb\n"
	wantFindings(t, updatedBlocks, evidence{written: written}, map[string]string{kept: "", kept + "0\t0\t4\t0\t1\t0\ta\n": "1 unexpected"})
}

func TestARecordIsInItsWindowOrElseALateLetter(t *testing.T) {
	written := []record{
		{position: position{0, 0}, id: 1, amount: 1, note: "a", value: "A"},
		{position: position{0, 1}, id: 601, amount: 10, note: "b", value: "B"},
		{position: position{0, 2}, id: 602, amount: 20, note: "c", value: "C"},
		{position: position{0, 3}, id: 603, value: "{", bad: true},
	}
	const (
		bad  = "0\t3\tdecode\t{\n"
		late = "0\t2\tlate\tC\n"
	)
	e := evidence{written: written, outputs: []string{bad + late}}
	wantFindings(t, closedWindows, e, map[string]string{
		"1000000\t0\t2\t11\t1\t1\tb\n": "",
		"1000000\t0\t3\t31\t1\t1\tc\n": "1 changed",
		"1000000\t0\t1\t1\t1\t1\ta\n":  "1 changed",
	})
	for lines, problem := range map[string]string{
		bad + late:                     "",
		bad + late + late:              "1 repeated",
		bad + late + "0\t0\tlate\tA\n": "1 unexpected",
		bad + "0\t2\tsink\tC\n":        "1 changed",
		late:                           "1 lost",
		bad:                            "no record came late",
	} {
		wantFindings(t, lateLetters, evidence{written: written, outputs: []string{lines}}, map[string]string{lines: problem})
	}
}

func TestSinksMustAgreeOnAnAnswerThatTheTableHad(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	e := evidence{
		written: []record{{position: position{0, 0}, amount: 3, note: "a", sent: at(1)}, {position: position{0, 1}, amount: -13, note: "b", sent: at(3)}},
		prices:  &prices{committed: []time.Time{at(0), at(2), at(4)}},
	}
	a := func(answer string) string { return "0\t0\t" + answer + "\t0\t0\t3\t0\ta\n" }
	b := func(answer string) string { return "0\t1\t" + answer + "\t0\t0\t-13\t0\tb\n" }
	right := a("0\t3 in 0") + b("2\tnone")
	for lines, problem := range map[string]string{
		right:                           "",
		a("0\t3 in 1") + b("2\tnone"):   "1 changed",
		a("0\tnone") + b("2\tnone"):     "1 changed",
		a("0\t3 in 0") + b("3\t3 in 3"): `1 impossible: "0\t1": the table never had`,
		a("1\t3 in 1") + b("0\t3 in 0"): `1 impossible: "0\t1": version 0 was replaced`,
		a("1\t3 in 1") + b("1\t3 in 1"): "all answers are from one version",
		b("2\tnone"):                    "1 lost",
	} {
		e.outputs = []string{lines}
		wantFindings(t, answers, e, map[string]string{lines: problem})
	}
	e.outputs = []string{right}
	wantFindings(t, answers, e, map[string]string{a("1\t3 in 1") + b("2\tnone"): "1 changed"})
}

func TestAnUpsertHoldsEachKeysHighestSequence(t *testing.T) {
	e := evidence{earlierKeys: []int64{2, 3}, merge: merge{number: 1, horizon: 15}, written: []record{
		{position: position{0, 0}, id: 1, event: 2, amount: 9, note: "wins"},
		{position: position{0, 1}, id: 2, event: 2, shard: 1, note: "older"},
		{position: position{0, 2}, id: 5, event: 3, amount: 9, note: "delete"},
		{position: position{0, 3}, id: 6, event: 3, note: "older"},
		{position: position{0, 4}, id: 10, event: 7, note: "Spark's key"},
	}}
	const (
		wins   = "2\t10000001\t0\t0\t1\t2\t9\t0\twins\n"
		taken  = "7\t10000010\t0\t4\t10\t7\t0\t0\tSpark's key\n"
		merged = "\t-1\tNone\tNone\tNone\tNone\tNone\t1\tmerge 1\n"
		right  = wins + taken + "0" + merged
	)
	wantFindings(t, latestRows, e, map[string]string{
		right:                 "",
		wins + taken:          "1 lost",
		right + "7" + merged:  "1 repeated",
		right + "14" + merged: "1 unexpected",

		right + "3\t6000006\t0\t3\t6\t3\t0\t0\tolder\n":             "1 unexpected",
		right[len(wins):] + "2\t2000002\t0\t1\t2\t2\t0\t1\tolder\n": "1 changed",
	})
}

func TestNamedJobsGetOnlyTheirOwnFaults(t *testing.T) {
	jobs, err := specsNamed("remote, dedup")
	if err != nil {
		t.Fatal(err)
	}
	all, err := everyFault(jobs, "", false, true)
	if err != nil {
		t.Fatal(err)
	}
	targets := map[string]bool{}
	for _, f := range all {
		targets[f.target] = true
	}
	if len(targets) != 5 || !targets["remote"] || !targets["dedup"] || !targets[kafka] || !targets[store] || !targets[mariadb] {
		t.Errorf("the targets are %v", targets)
	}
	if _, err := specsNamed("dedupe"); err == nil || !strings.Contains(err.Error(), "dedup, join") {
		t.Errorf("a wrong name gives %v", err)
	}
}
