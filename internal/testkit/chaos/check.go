//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

type position struct {
	partition int32
	offset    int64
}

func (p position) compare(q position) int {
	return cmp.Or(cmp.Compare(p.partition, q.partition), cmp.Compare(p.offset, q.offset))
}

// A reader prints each row as a line, with tabs between these columns.
const (
	rowColumns    = "kafka_partition,kafka_offset,id,event,amount,shard,note"
	letterColumns = "partition,offset,stage,value"
)

func (r record) line() string {
	return fmt.Sprintf("%d\t%d\t%d\t%d\t%s", r.id, r.event, r.amount, r.shard, r.note)
}

// expected returns the rest of each line that an output must hold, by offset. The
// lines of one offset all differ. After an unclean election, two records may share one.
func expected(s spec, o output, written []record) map[position][]string {
	tails := func(record) []string { return []string{""} }
	switch {
	case s.join:
		tails = partnersIn(written)
	case o.form == scattered:
		tails = copiesOf
	}
	want, events := map[position][]string{}, map[int64]record{}
	for _, r := range written {
		earlier, repeat := events[r.event]
		switch {
		case r.aborted:
		case o.letters && r.bad:
			want[r.position] = append(want[r.position], "decode\t"+r.value)
		case o.letters && s.does(replay) && r.meetsFaultyStep():
			want[r.position] = append(want[r.position], "transform\t"+r.value)
		case o.letters && s.has(checked) && r.amount < 0:
			want[r.position] = append(want[r.position], "sink\t"+r.value)
		case o.letters, r.bad, s.dedup && repeat, o.form == checked && r.amount < 0:
		default:
			if o.form == upsert && repeat {
				want[earlier.position] = slices.DeleteFunc(want[earlier.position], func(line string) bool { return line == earlier.line() })
			}
			events[r.event] = r
			for _, tail := range tails(r) {
				want[r.position] = append(want[r.position], r.line()+tail)
			}
		}
	}
	return want
}

// check holds a reader's lines against the expected ones.
func check(want map[position][]string, lines string, mayRepeat bool) error {
	if len(want) == 0 {
		return errors.New("the producer wrote nothing for it, so there is nothing to check")
	}
	type row struct {
		position
		values string
	}
	found, seen := findings{}, map[row]bool{}
	note := func(problem string, p position, detail string) {
		found.add(problem, "partition %d offset %d%s", p.partition, p.offset, detail)
	}
	for line := range strings.Lines(lines) {
		var p position
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), "\t", 3)
		if _, err := fmt.Sscan(line, &p.partition, &p.offset); err != nil || len(fields) < 3 {
			return fmt.Errorf("%q is not a row", line)
		}
		values := fields[2]
		switch wanted := slices.Contains(want[p], values); {
		case !wanted && len(want[p]) == 1:
			note("changed", p, fmt.Sprintf(" is %q, not %q", values, want[p][0]))
			values = want[p][0]
		case !wanted:
			note("unexpected", p, fmt.Sprintf(" %q", values))
		case seen[row{p, values}] && !mayRepeat:
			note("repeated", p, fmt.Sprintf(" %q", values))
		}
		seen[row{p, values}] = true
	}
	for _, p := range slices.SortedFunc(maps.Keys(want), position.compare) {
		for _, values := range want[p] {
			if !seen[row{p, values}] {
				note("lost", p, fmt.Sprintf(" %q", values))
			}
		}
	}
	return found.err()
}

// findings lists the rows that have each kind of problem.
type findings map[string][]string

func (found findings) add(problem, format string, args ...any) {
	found[problem] = append(found[problem], fmt.Sprintf(format, args...))
}

// err counts each kind, and shows its first few.
func (found findings) err() error {
	var problems []error
	for _, problem := range slices.Sorted(maps.Keys(found)) {
		all := found[problem]
		problems = append(problems, fmt.Errorf("%d %s: %s", len(all), problem, strings.Join(all[:min(len(all), 5)], ", ")))
	}
	return errors.Join(problems...)
}
