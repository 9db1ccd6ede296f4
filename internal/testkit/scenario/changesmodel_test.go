package scenario

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/conn/sqldb/sqltest"
	"github.com/weir/weir/internal/testkit/deltatest"
	"github.com/weir/weir/internal/testkit/kafkatest"
	"github.com/weir/weir/source/decode/debezium"
)

// A modelRow has ints, strings and nils.
type modelRow map[string]any

// A modelStep is a step of a job file, and the same in Go.
type modelStep struct {
	text string
	// apply changes a row, and reports whether it stays.
	apply func(r modelRow) bool
	// filters says that it drops rows, and large that it reads a large value and
	// then perhaps a small one too.
	filters, large, small bool
}

func derives(text, name string, value func(r modelRow) any) modelStep {
	return modelStep{text: text, apply: func(r modelRow) bool {
		r[name] = value(r)
		return true
	}}
}

func size(r modelRow) int { return len(r["body"].(string)) }

var modelSteps = []modelStep{
	{text: "filter: region = 'eu'", filters: true, apply: func(r modelRow) bool { return r["region"] == "eu" }},
	{text: "filter: 12 div qty > 1 AND id <> 4", filters: true, apply: func(r modelRow) bool { return r["qty"].(int) <= 6 && r["id"] != 4 }},
	{text: "filter: region IS NULL OR qty > 2", filters: true, apply: func(r modelRow) bool { return r["region"] == nil || r["qty"].(int) > 2 }},
	{text: "filter: length(body) > 2", filters: true, large: true, apply: func(r modelRow) bool { return size(r) > 2 }},
	{text: "filter: qty <> 5, derive: {gap: 60 div (qty - 5)}", filters: true, apply: func(r modelRow) bool {
		qty := r["qty"].(int)
		if qty != 5 {
			r["gap"] = 60 / (qty - 5)
		}
		return qty != 5
	}},
	derives("derive: {share: 100 div qty}", "share", func(r modelRow) any { return 100 / r["qty"].(int) }),
	derives("derive: {big: upper(body)}", "big", func(r modelRow) any { return strings.ToUpper(r["body"].(string)) }),
	derives("derive: {size: length(body)}, derive: {size: size * 2}", "size", func(r modelRow) any { return 2 * size(r) }),
	derives("derive: {number: CAST(note AS INT)}", "number", func(r modelRow) any { return r["note"] }),
	derives(`select: ["*", body AS alias]`, "alias", func(r modelRow) any { return r["body"] }),
	{text: `select: ["*", length(note) AS digits, digits + 1 AS next, 840 div qty AS part, part + 1 AS whole]`, apply: func(r modelRow) bool {
		r["next"], r["whole"] = len(r["note"].(string))+1, 840/r["qty"].(int)+1
		return true
	}},
	derives(`derive: {place: "coalesce(region, 'none')"}`, "place", func(r modelRow) any {
		if r["region"] == nil {
			return "none"
		}
		return r["region"]
	}),
	{text: "derive: {total: length(body) + qty}", large: true, small: true, apply: func(r modelRow) bool {
		r["total"] = size(r) + r["qty"].(int)
		return true
	}},
}

// A modelSink is a table, and all the steps on the way to it.
type modelSink struct {
	table string
	steps []modelStep
	// stale has the ids whose rows a bad record has left behind.
	stale map[int]bool
	// twin, unless empty, is a Delta table with the same steps and keys.
	twin string
}

// result is nil for a row that is absent or filtered.
func (s *modelSink) result(r modelRow) modelRow {
	r = maps.Clone(r)
	if r == nil || slices.ContainsFunc(s.steps, func(step modelStep) bool { return !step.apply(r) }) {
		return nil
	}
	return r
}

// mayRefuse reports whether the sink needs the large values for a change.
func (s *modelSink) mayRefuse(c modelChange) bool {
	count := func(holds func(modelStep) bool) int {
		return len(slices.DeleteFunc(slices.Clone(s.steps), func(step modelStep) bool { return !holds(step) }))
	}
	mixes := count(func(step modelStep) bool { return step.small }) > 0
	byLarge := count(func(step modelStep) bool { return step.filters && step.large }) > 0
	if s.table == "log" {
		return mixes || byLarge
	}
	filters := count(func(step modelStep) bool { return step.filters })
	return mixes || byLarge && filters > 1 || s.stale[c.id] || s.result(c.before) == nil && s.result(c.after) != nil
}

// A modelChange is what happened to a row of the source table.
type modelChange struct {
	id            int
	before, after modelRow
	// partial says that its record leaves out a large value, and place is "PARTITION/OFFSET".
	partial bool
	place   string
}

// A modelSource is a table that tells of its changes in one of the three ways.
type modelSource struct {
	random  *rand.Rand
	feed    string
	rows    map[int]modelRow
	lsn     int
	offsets [3]int
	changes []modelChange
	records []kafkatest.Record
}

func (t *modelSource) change() {
	id, choice := t.random.IntN(10), t.random.IntN(10)
	before := t.rows[id]
	after := modelRow{
		"id": id, "region": []any{"eu", "eu", "us", nil}[t.random.IntN(4)], "qty": 1 + t.random.IntN(8),
		"body": strings.Repeat("ab", 1+t.random.IntN(4)), "note": fmt.Sprint(t.random.IntN(99)),
	}
	t.lsn += 10
	switch {
	case before == nil && choice < 3:
		// The changes that follow a snapshot's row may have a lower LSN.
		t.emit("r", id, after, t.lsn+500)
	case before == nil:
		t.emit("c", id, after, t.lsn)
	case choice < 2:
		t.emit("d", id, nil, t.lsn)
	case choice < 3:
		t.emit("r", id, after, nil)
	default:
		var kept []string
		for _, name := range []string{"body", "note"} {
			if t.random.IntN(2) == 0 {
				after[name], kept = before[name], append(kept, name)
			}
		}
		t.emit("u", id, after, t.lsn, kept...)
	}
}

func (t *modelSource) emit(op string, id int, after modelRow, lsn any, kept ...string) {
	sent, part := maps.Clone(after), "after"
	if after == nil {
		sent, part = modelRow{"id": id, "qty": 0, "body": "", "note": "gone"}, "before"
	}
	var value any = sent
	if t.feed == withLSN {
		for _, name := range kept {
			sent[name] = debezium.Unavailable
		}
		value = map[string]any{"op": op, part: sent, "source": map[string]any{"lsn": lsn}}
	}
	r := kafkatest.Record{Partition: int32(id % 3), Key: fmt.Appendf(nil, `{"id":%d}`, id)}
	if after != nil || t.feed != asTombstones {
		r.Value, _ = json.Marshal(value) // maps of plain values always encode
	}
	place := fmt.Sprint(id%3, "/", t.offsets[id%3])
	t.offsets[id%3]++
	t.changes = append(t.changes, modelChange{id, t.rows[id], after, t.feed == withLSN && len(kept) > 0, place})
	t.records, t.rows[id] = append(t.records, r), after
}

// stored reads the columns of a model's row from the rows that meet a condition.
func stored(m *mirror, table, condition string, like modelRow) (got []string, want string) {
	names := slices.Sorted(maps.Keys(like))
	var values []string
	for _, name := range names {
		values = append(values, strings.Replace(fmt.Sprint(like[name]), "<nil>", "NULL", 1))
	}
	return m.Rows(fmt.Sprintf("SELECT %s FROM %s WHERE %s", strings.Join(append(names, "0"), ", "), table, condition)),
		strings.Join(append(values, "0"), "|")
}

// The model applies the steps to whole rows of the source table, and knows no
// records or batches. It excuses a row only from the bad record that it allows
// for up to the row's next whole change.
func TestAnUpsertedTableEqualsTheTransformsOfItsSource(t *testing.T) {
	for seed := range 20 {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 11))
			feed := []string{withLSN, withLSN, withLSN, asTombstones, "onTombstone: skip"}[seed%5]
			source := &modelSource{random: random, feed: feed, rows: map[int]modelRow{}}
			m, sinks := randomMirror(t, random, feed)
			for range 3 {
				source.changes, source.records = nil, nil
				for range 40 {
					source.change()
				}
				m.source = fmt.Sprintf("%s, onBadRecord: deadLetter, metadata: [partition, offset], maxOffsetsPerTrigger: %d",
					feed, []int{7, 20, 1000}[random.IntN(3)])
				m.more = fmt.Sprintf("deadLetter: {sql: {connection: db, table: bad}}\nworkers: %d\n", 1+random.IntN(3))
				m.Must(m.run(source.records...))
				for _, s := range sinks {
					s.check(m, source)
				}
			}
		})
	}
}

// randomMirror makes a job with two upserts, their twins and, if deletes are plain to see, a log.
func randomMirror(t *testing.T, random *rand.Rand, feed string) (*mirror, []*modelSink) {
	pool := slices.Clone(modelSteps)
	random.Shuffle(len(pool), func(a, b int) { pool[a], pool[b] = pool[b], pool[a] })
	take := func(most int) (steps []modelStep, texts []string) {
		n := random.IntN(most + 1)
		steps, pool = pool[:n], pool[n:]
		for _, s := range steps {
			texts = append(texts, s.text)
		}
		return steps, texts
	}
	shared, sharedTexts := take(4)
	var sinks []*modelSink
	var entries []string
	for _, table := range []string{"a", "b", "log"} {
		own, texts := take(2)
		keys := ", mode: upsert, key: id"
		switch hasOp := feed == withLSN || feed == asTombstones; {
		case table == "log" && !hasOp:
			continue
		case table == "log":
			keys = ""
		case !hasOp:
			keys += ", deleteWhen: note = 'gone'"
		case table == "b":
			texts = append(texts, "drop: _op", "derive: {k: id + 100}")
			keys = ", mode: upsert, key: k"
		}
		if feed == withLSN && table != "log" && random.IntN(2) == 0 {
			keys += ", sequenceBy: _source_lsn"
		}
		sinks = append(sinks, &modelSink{table: table, steps: slices.Concat(shared, own), stale: map[int]bool{}})
		entries = append(entries, fmt.Sprintf("{sql: {connection: db, table: %s%s}, transforms: [%s]}", table, keys, strings.Join(texts, ", ")))
		if table == "a" || table == "b" && random.IntN(2) == 0 {
			twin := t.TempDir()
			sinks[len(sinks)-1].twin = twin
			entries = append(entries, fmt.Sprintf("{delta: {path: %q%s, deletionVectors: %t}, transforms: [%s]}",
				twin, keys, table == "a", strings.Join(texts, ", ")))
		}
	}
	t.Log(feed, sharedTexts, entries)
	return newMirror(sqltest.New(t, sqltest.SQLite), feed, strings.Join(sharedTexts, ", "), strings.Join(entries, ", ")), sinks
}

func (s *modelSink) check(m *mirror, source *modelSource) {
	if s.twin != "" {
		got := deltatest.Rows(m.TB, s.twin, m.Rows(fmt.Sprintf("SELECT name FROM pragma_table_info('%s') ORDER BY cid", s.table))...)
		want := m.Rows("SELECT * FROM " + s.table)
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			m.Fatalf("table %s has %q, and its Delta twin %q", s.table, want, got)
		}
	}
	bad := m.Rows(fmt.Sprintf(`SELECT "partition" || '/' || "offset" FROM bad WHERE sink IS NULL OR sink LIKE 'table %s %%'`, s.table))
	for _, c := range source.changes {
		switch refused := slices.Contains(bad, c.place); {
		case refused && (!c.partial || !s.mayRefuse(c)):
			m.Fatalf("table %s refused %+v", s.table, c)
		case refused:
			s.stale[c.id] = true
		case s.table == "log":
			s.checkLogged(m, c)
		case !c.partial:
			s.stale[c.id] = false
		}
	}
	for id, row := range source.rows {
		if s.table == "log" || s.stale[id] {
			continue
		}
		result := s.result(row)
		got, want := stored(m, s.table, fmt.Sprint("id = ", id), result)
		if result == nil && len(got) > 0 || result != nil && !slices.Equal(got, []string{want}) {
			m.Fatalf("table %s has %q for id %d, want %v", s.table, got, id, result)
		}
	}
}

// checkLogged lets a log lack a large value, but never have a wrong one.
func (s *modelSink) checkLogged(m *mirror, c modelChange) {
	if c.after == nil {
		return
	}
	result := s.result(c.after)
	got, want := stored(m, "log", fmt.Sprintf("kafka_partition || '/' || kafka_offset = '%s'", c.place), result)
	same := func(got, want string) bool {
		return got == want || c.partial && (got == "NULL" || got == debezium.Unavailable)
	}
	if result == nil && len(got) > 0 || result != nil && (len(got) != 1 || !slices.EqualFunc(strings.Split(got[0], "|"), strings.Split(want, "|"), same)) {
		m.Fatalf("the log has %q for %+v, want %v", got, c, result)
	}
}
