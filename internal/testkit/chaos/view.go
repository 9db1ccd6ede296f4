//go:build linux

package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A view is what an output holds whose rows are not simply the job's records.
type view struct {
	// name is for the tally.
	name string
	// options are further keys of the sink, in YAML's flow style.
	options string
	// mode is the sink's outputMode, and query its own step. Both may be empty.
	mode, query string
	// keys are the columns that tell the rows apart, and values the others.
	keys, values string
	// model returns the rows that the output must hold.
	model func(evidence) (table, error)
}

// A table has the values of each key, both as a reader prints them.
type table map[string]string

// evidence is what a model may go by.
type evidence struct {
	// written holds the records that the job could read.
	written []record
	// outputs has the lines of each of the job's outputs. Where timing decides a
	// row, a model takes one output's word, if that is possible, and holds all to it.
	outputs []string
	// prices has the versions of the job's lookup table.
	prices *prices
	// earlierKeys are those that an upserted table had before the job.
	earlierKeys []int64
	// merge is Spark's last into the job's table.
	merge merge
}

// good returns the records that make rows.
func (e evidence) good() []record {
	return slices.DeleteFunc(slices.Clone(e.written), func(r record) bool { return r.aborted || r.bad })
}

// cells joins values as a reader does.
func cells(values ...any) string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = fmt.Sprint(v)
	}
	return strings.Join(texts, "\t")
}

func (p position) key() string { return cells(p.partition, p.offset) }

// cutKey splits a line after so many columns.
func cutKey(line string, columns int) (key, values string) {
	fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
	columns = min(columns, len(fields))
	return strings.Join(fields[:columns], "\t"), strings.Join(fields[columns:], "\t")
}

// check holds a reader's lines against the model, and returns how many rows that has.
func (v *view) check(e evidence, lines string) (int, error) {
	want, err := v.model(e)
	if err != nil {
		return 0, err
	}
	if len(want) == 0 {
		return 0, errors.New("its model has no rows, so there is nothing to check")
	}
	found, seen := findings{}, map[string]bool{}
	for line := range strings.Lines(lines) {
		key, values := cutKey(line, 1+strings.Count(v.keys, ","))
		switch wanted, known := want[key]; {
		case !known:
			found.add("unexpected", "%q is %q", key, values)
		case seen[key]:
			found.add("repeated", "%q is also %q", key, values)
		case values != wanted:
			found.add("changed", "%q is %q, not %q", key, values, wanted)
		}
		seen[key] = true
	}
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if !seen[key] {
			found.add("lost", "%q is not there as %q", key, want[key])
		}
	}
	return len(want), found.err()
}
