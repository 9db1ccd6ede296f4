//go:build linux

package main

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// Event 7 comes three times, first in a transaction that aborts.
var sample = []record{
	{position: position{0, 0}, id: 0, event: 7, note: "a", aborted: true},
	{position: position{0, 2}, id: 1, event: 7, amount: 5, note: "b"},
	{position: position{1, 0}, id: 2, value: "{", bad: true},
	{position: position{0, 3}, id: 3, event: 7, amount: 6, note: "c"},
	{position: position{1, 1}, id: 4, event: 8, amount: -1, note: "d", value: "owed"},
}

const (
	first    = "0\t2\t1\t7\t5\t0\tb\n"
	second   = "0\t3\t3\t7\t6\t0\tc\n"
	negative = "1\t1\t4\t8\t-1\t0\td\n"
)

func TestEachOutputHasItsOwnRows(t *testing.T) {
	refusing := spec{outputs: []output{{form: checked}}}
	for name, c := range map[string]struct {
		spec
		output
		lines string
	}{
		"append":          {spec{}, output{form: appended}, first + second + negative},
		"upsert":          {spec{}, output{form: upsert}, second + negative},
		"dedup":           {spec{dedup: true}, output{form: parquet}, first + negative},
		"constraint":      {refusing, output{form: checked}, first + second},
		"beside it":       {refusing, output{form: delta}, first + second + negative},
		"letters":         {spec{}, output{letters: true}, "1\t0\tdecode\t{\n"},
		"refused letters": {refusing, output{letters: true}, "1\t0\tdecode\t{\n1\t1\tsink\towed\n"},
	} {
		if err := check(expected(c.spec, c.output, sample), c.lines, false); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTheCheckFindsEachKindOfDamage(t *testing.T) {
	want := expected(spec{}, output{form: parquet}, sample)
	for lines, problem := range map[string]string{
		first + negative:                   "1 lost: partition 0 offset 3",
		first + second + negative + second: "1 repeated: partition 0 offset 3",
		first + first + negative:           `1 lost: partition 0 offset 3 "3\t7\t6\t0\tc"` + "\n1 repeated: partition 0 offset 2",
		"":                                 "3 lost",

		first + second + strings.Replace(negative, "-1", "1", 1): "1 changed: partition 1 offset 1",
		first + second + negative + "0\t0\t0\t7\t0\t0\ta\n":      "1 unexpected: partition 0 offset 0",
		first + second + negative + "None\tNone\t\n":             "is not a row",
	} {
		if err := check(want, lines, false); err == nil || !strings.Contains(err.Error(), problem) {
			t.Errorf("%q gives %v; want %s", lines, err, problem)
		}
	}
	if check(nil, "", false) == nil {
		t.Error("an output passes with nothing to hold")
	}
}

func TestAnOffsetThatAnElectionGaveOutAgainHoldsBothRecords(t *testing.T) {
	again := append(slices.Clone(sample), record{position: position{0, 3}, id: 5, event: 8, note: "e"})
	const third = "0\t3\t5\t8\t0\t0\te\n"
	for form, rest := range map[form]string{appended: first + second + negative, upsert: second} {
		want := expected(spec{}, output{form: form}, again)
		if err := check(want, rest+third, false); err != nil {
			t.Errorf("%s: %v", form, err)
		}
		if err := check(want, rest, false); err == nil || !strings.HasPrefix(err.Error(), "1 lost: partition 0 offset 3") {
			t.Errorf("%s: without the later record: %v", form, err)
		}
	}
}

func TestAJoinPairsEqualKeysWithinItsWindow(t *testing.T) {
	want := expected(spec{join: true}, output{form: parquet}, []record{
		{position: position{0, 0}, id: 0, amount: 5, note: "a"},
		{position: position{0, 1}, id: 1, amount: 5, aborted: true},
		{position: position{0, 2}, id: 2, amount: 5, bad: true},
		{position: position{0, 3}, id: 3, amount: -995, note: "b"},
		{position: position{1, 0}, id: 1000, amount: 2005, note: "c"},
		{position: position{2, 0}, id: 2001, amount: 5, note: "d"},
	})
	const (
		a, b, c, d = "0\t0\t0\t0\t5\t0\ta", "0\t3\t3\t0\t-995\t0\tb", "1\t0\t1000\t0\t2005\t0\tc", "2\t0\t2001\t0\t5\t0\td"
		pair       = a + "\t1000\tc\n"
		others     = a + "\t0\ta\n" + b + "\t3\tb\n" + c + "\t0\ta\n" + c + "\t1000\tc\n" + d + "\t2001\td\n"
	)
	if err := check(want, others+pair, false); err != nil {
		t.Error(err)
	}
	for lines, problem := range map[string]string{
		others:                            "1 lost: partition 0 offset 0",
		others + pair + pair:              "1 repeated: partition 0 offset 0",
		others + pair + c + "\t2001\td\n": "1 unexpected: partition 1 offset 0",
	} {
		if err := check(want, lines, false); err == nil || !strings.HasPrefix(err.Error(), problem) {
			t.Errorf("%q gives %v; want %s", lines, err, problem)
		}
	}
}

func TestEachCopyHasItsOwnFolder(t *testing.T) {
	var lines string
	for _, folder := range []string{"95", "0", "1", "2", "3", "4", "5", "6"} {
		lines += strings.TrimSuffix(negative, "\n") + "\t" + folder + "\t494574e620952e1e30d0f498f2aa664d\n"
	}
	want := expected(spec{}, output{form: scattered}, sample[4:])
	if err := check(want, lines, false); err != nil {
		t.Error(err)
	}
	if check(want, strings.Replace(lines, "\t95\t", "\t7\t", 1), false) == nil {
		t.Error("a copy passes in the wrong folder")
	}
}

func TestTheConsoleMayRepeatRowsButNotLoseThem(t *testing.T) {
	const (
		head = "Batch: 1\n+---+\n|id |event|amount|shard|note|kafka_partition|kafka_offset|\n+---+\n"
		rows = "|1  |7    |5     |0    |b   |0              |2           |\n|3  |7    |6     |0    |c   |0              |3           |\n"
		last = "|4  |8    |-1    |0    |d   |1              |1           |\n"
	)
	want, cut := expected(spec{}, output{form: console}, sample), head+rows+last[:len(last)-4]+"\n"
	if err := check(want, consoleRows(cut+head+rows+last), true); err != nil {
		t.Error(err)
	}
	if err := check(want, consoleRows(cut), true); err == nil {
		t.Error("a row that was never shown whole is not missed")
	}
}

func TestASeedFixesFaultsAndRecords(t *testing.T) {
	all, err := everyFault(specs, "", true, true)
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(deal(all, 1), deal(all, 1)) || slices.Equal(deal(all, 1), deal(all, 2)) {
		t.Error("the faults do not follow the seed")
	}
	invent := func(seed uint64) record { return (&producer{random: rand.New(rand.NewPCG(seed, 1))}).invent() }
	if a, b, c := invent(1), invent(1), invent(2); a != b || a == c {
		t.Error("the records do not follow the seed")
	}
}
