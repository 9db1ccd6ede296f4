//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// Every aggregate has these calls. A record that is lost or counted twice changes
// the first two for good, and the others have state of other kinds.
const (
	totalCalls = "count(*) AS records, sum(amount) AS amount, count(DISTINCT event) AS events, " +
		"min(id) AS first_id, max_by(note, id) AS last_note"
	totalColumns = "records,amount,events,first_id,last_note"
)

// totalsBy groups records, which are in the order of their ids, and gives the
// results of totalCalls for each group that passes having.
func totalsBy(records []record, key func(record) string, having func([]record) bool) table {
	groups := map[string][]record{}
	for _, r := range records {
		groups[key(r)] = append(groups[key(r)], r)
	}
	totals := table{}
	for key, group := range groups {
		if !having(group) {
			continue
		}
		var amount int64
		events := map[int64]bool{}
		for _, r := range group {
			amount += r.amount
			events[r.event] = true
		}
		totals[key] = cells(len(group), amount, len(events), group[0].id, group[len(group)-1].note)
	}
	return totals
}

func everyGroup([]record) bool { return true }

// A block is some events in a row. Its groups soon stop changing, so that no later
// batch mends one that a fault has left wrong.
const (
	blockSize  = 20
	blockQuery = "SELECT event DIV 20 AS block, shard, " + totalCalls + " FROM input GROUP BY 1, 2"
)

func blockOf(r record) string { return cells(r.event/blockSize, r.shard) }

// updatedBlocks has a HAVING that groups pass and fail in turn, so they are deleted too.
var updatedBlocks = &view{
	name: "totals in update mode", mode: "update", options: "mode: upsert, key: [block, shard]",
	query: blockQuery + " HAVING count(*) % 4 <> 0",
	keys:  "block,shard", values: totalColumns,
	model: func(e evidence) (table, error) {
		return totalsBy(e.good(), blockOf, func(group []record) bool { return len(group)%4 != 0 }), nil
	},
}

// completeBlocks follows blockSteps, which all of a job's sinks share.
var completeBlocks = &view{
	name: "totals in complete mode", mode: "complete",
	keys: "block,shard", values: totalColumns,
	model: func(e evidence) (table, error) { return totalsBy(e.good(), blockOf, everyGroup), nil },
}

const blockSteps = "transforms:\n  - query: " + blockQuery + "\n"

// completeShards has two groups, which nearly every batch changes.
var completeShards = &view{
	name: "totals in complete mode", mode: "complete",
	query: "SELECT shard, " + totalCalls + " FROM input GROUP BY shard",
	keys:  "shard", values: totalColumns,
	model: func(e evidence) (table, error) {
		return totalsBy(e.good(), func(r record) string { return cells(r.shard) }, everyGroup), nil
	},
}

// A record's time in seconds is its id after epoch, except that one in
// stragglerEvery is stragglerLag behind. Such a straggler is late in a small batch,
// and in time in the large one after a fault. The delay is far more than the
// partitions are ever apart, so no other record is late.
const (
	epoch          = 1_000_000
	windowSize     = 25
	windowDelay    = 400
	stragglerEvery = 10
	stragglerLag   = 600
)

// windowSteps gives the steps of a job with windows. In its last run, time moves
// on once the topic is quiet, which closes them all.
func windowSteps(last bool) string {
	var idle string
	if last {
		idle = ", idleTimeout: 100ms"
	}
	return fmt.Sprintf(`transforms:
  - derive: {at: "timestamp_seconds(%d + id - if(amount %% %d = 0, %d, 0))"}
  - watermark: {column: at, delay: %ds%s}
  - query: SELECT unix_seconds(window.start) AS since, shard, %s FROM input GROUP BY window(at, '%d seconds'), shard
`, epoch, stragglerEvery, stragglerLag, windowDelay, idle, totalCalls, windowSize)
}

func (r record) straggles() bool { return r.amount%stragglerEvery == 0 }

func windowOf(r record) string {
	at := epoch + r.id
	if r.straggles() {
		at -= stragglerLag
	}
	return cells(at-at%windowSize, r.shard)
}

// awaitLateRow waits until a job with windows has committed a late row, so that no
// round passes without one.
func (j *job) awaitLateRow(ctx context.Context) error {
	if !j.holds(closedWindows) {
		return nil
	}
	return await(ctx, "job "+j.name+" has a late row", func() bool { return j.shows(func(s seen) bool { return s.late }) })
}

// splitLate parts the records by the job's dead letters, which are its last output.
// Only a straggler can be late, so any other's letter is unexpected.
func splitLate(e evidence) (inTime, late []record) {
	lettered := map[string]bool{}
	for line := range strings.Lines(e.outputs[len(e.outputs)-1]) {
		key, _ := cutKey(line, 2)
		lettered[key] = true
	}
	for _, r := range e.good() {
		if r.straggles() && lettered[r.key()] {
			late = append(late, r)
		} else {
			inTime = append(inTime, r)
		}
	}
	return inTime, late
}

// closedWindows counts every record that lateLetters does not hold.
var closedWindows = &view{
	name: "windows in append mode",
	keys: "since,shard", values: totalColumns,
	model: func(e evidence) (table, error) {
		inTime, _ := splitLate(e)
		return totalsBy(inTime, windowOf, everyGroup), nil
	},
}

var lateLetters = &view{
	name: "late rows",
	keys: "partition,offset", values: "stage,value",
	model: func(e evidence) (table, error) {
		_, late := splitLate(e)
		if len(late) == 0 {
			return nil, errors.New("no record came late, so no window was closed while records arrived")
		}
		letters := table{}
		for _, r := range late {
			letters[r.key()] = cells("late", r.value)
		}
		for _, r := range e.written {
			if r.bad && !r.aborted {
				letters[r.key()] = cells("decode", r.value)
			}
		}
		return letters, nil
	},
}
