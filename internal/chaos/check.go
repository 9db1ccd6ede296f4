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

// expected returns the rest of the line for each offset that an output must hold.
func expected(s spec, o output, written []record) map[position]string {
	refuses := slices.ContainsFunc(s.outputs, func(o output) bool { return o.form == checked })
	want, events := map[position]string{}, map[int64]position{}
	for _, r := range written {
		earlier, repeat := events[r.event]
		switch {
		case r.aborted:
		case o.letters && r.bad:
			want[r.position] = "decode\t" + r.value
		case o.letters && refuses && r.amount < 0:
			want[r.position] = "sink\t" + r.value
		case o.letters, r.bad, s.dedup && repeat, o.form == checked && r.amount < 0:
		default:
			if o.form == upsert && repeat {
				delete(want, earlier)
			}
			events[r.event] = r.position
			want[r.position] = fmt.Sprintf("%d\t%d\t%d\t%d\t%s", r.id, r.event, r.amount, r.shard, r.note)
		}
	}
	return want
}

// check holds a reader's lines against the expected ones.
func check(want map[position]string, lines string, mayRepeat bool) error {
	if len(want) == 0 {
		return errors.New("the producer wrote nothing for it, so there is nothing to check")
	}
	found, seen := map[string][]string{}, map[position]bool{}
	note := func(problem string, p position, detail string) {
		found[problem] = append(found[problem], fmt.Sprintf("partition %d offset %d%s", p.partition, p.offset, detail))
	}
	for line := range strings.Lines(lines) {
		var p position
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), "\t", 3)
		if _, err := fmt.Sscan(line, &p.partition, &p.offset); err != nil || len(fields) < 3 {
			return fmt.Errorf("%q is not a row", line)
		}
		switch values, wanted := want[p]; {
		case !wanted:
			note("unexpected", p, "")
		case fields[2] != values:
			note("changed", p, fmt.Sprintf(" is %q, not %q", fields[2], values))
		case seen[p] && !mayRepeat:
			note("repeated", p, "")
		}
		seen[p] = true
	}
	for _, p := range slices.SortedFunc(maps.Keys(want), position.compare) {
		if !seen[p] {
			note("lost", p, "")
		}
	}
	var problems []error
	for _, problem := range slices.Sorted(maps.Keys(found)) {
		all := found[problem]
		problems = append(problems, fmt.Errorf("%d %s: %s", len(all), problem, strings.Join(all[:min(len(all), 5)], ", ")))
	}
	return errors.Join(problems...)
}
