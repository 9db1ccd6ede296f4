//go:build integration

package delta_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/sink/delta"
)

// A modelTable is what an upserted table should hold, with the sequences of the keys that Weir has deleted.
type modelTable struct {
	rows   map[int]modelRow
	graves map[int]int
	random *rand.Rand
	clock  int
}

type modelRow struct {
	n    int
	part string
}

// batch makes changes that are out of order, and applies them.
func (m *modelTable) batch() (each []string) {
	for range 30 {
		m.clock++
		id, row := m.random.IntN(40), modelRow{m.clock + m.random.IntN(40), []string{"a", "b", "c", "-"}[m.random.IntN(4)]}
		each = append(each, fmt.Sprint(id, row.n, " ", row.part))
		switch {
		case row.n < max(m.rows[id].n, m.graves[id]):
		case row.part == "-":
			m.graves[id] = row.n
			delete(m.rows, id)
		default:
			m.rows[id] = row
		}
	}
	return each
}

func (m *modelTable) String() string {
	var all []string
	for _, id := range slices.Sorted(maps.Keys(m.rows)) {
		all = append(all, fmt.Sprint(id, m.rows[id].n, " ", m.rows[id].part))
	}
	return strings.Join(all, " ")
}

// sharesUpsertedTables has Spark change rows between Weir's batches, in a table with
// deletion vectors, a change feed, row tracking and column mapping, and in one with none.
func sharesUpsertedTables(t *testing.T, sql func(t *testing.T, dir, statement string) string) {
	const everything = "SELECT id, n, part FROM @ ORDER BY id"
	start := func(c delta.Config) (m *modelTable, upsert func()) {
		m = &modelTable{map[int]modelRow{}, map[int]int{}, rand.New(rand.NewPCG(1, 2)), 0}
		s := open(t, c)
		return m, func() { must(t, write(t, s, "job", changes(t, m.batch()...))) }
	}
	want := func(reader, got string, m *modelTable) {
		t.Helper()
		if got != m.String() {
			t.Errorf("%s reads\n%s\nwant\n%s", reader, got, m)
		}
	}

	dir := t.TempDir()
	sql(t, dir, "CREATE TABLE @ (id BIGINT, n BIGINT, part STRING, note STRING) USING delta PARTITIONED BY (part) TBLPROPERTIES ("+
		"delta.enableDeletionVectors = true, delta.enableChangeDataFeed = true, delta.enableRowTracking = true, delta.columnMapping.mode = 'name')")
	m, upsert := start(upserting(t, dir))
	upsert()
	upsert()
	sql(t, dir, "MERGE INTO @ t USING (SELECT id FROM range(0, 6, 1, 1)) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET n = 70, part = 'm', note = 'kept' "+
		"WHEN NOT MATCHED THEN INSERT (id, n, part, note) VALUES (s.id, 70, 'm', 'kept')")
	for id := range 6 {
		m.rows[id] = modelRow{70, "m"}
	}
	upsert()
	sql(t, dir, "DELETE FROM @ WHERE id % 5 = 4")
	maps.DeleteFunc(m.rows, func(id int, _ modelRow) bool { return id%5 == 4 })
	upsert()
	sql(t, dir, "OPTIMIZE @")
	upsert()
	want("Spark", sql(t, dir, everything), m)
	want("delta-rs", deltaRS(t, "upserted", dir), m)
	want("Spark's change feed", sql(t, dir, "SELECT id, n, part FROM table_changes_by_path('"+dir+"', 0) GROUP BY id, n, part "+
		"HAVING sum(if(_change_type IN ('insert', 'update_postimage'), 1, -1)) <> 0 ORDER BY id"), m)

	// An updated row keeps its id and the column that the job lacks.
	id := slices.Min(slices.Collect(maps.Keys(m.rows)))
	identity := fmt.Sprint("SELECT _metadata.row_id, note FROM @ WHERE id = ", id)
	before := sql(t, dir, identity)
	must(t, write(t, open(t, upserting(t, dir)), "job", changes(t, fmt.Sprint(id, " 1000 z"))))
	if got := sql(t, dir, identity+" AND n = 1000"); got != before {
		t.Errorf("the row's id and note were %s, and are %s", before, got)
	}

	for _, rewrites := range []bool{false, true} {
		c := upserting(t, t.TempDir())
		c.NoDeletionVectors = rewrites
		m, upsert = start(c)
		upsert()
		upsert()
		if !rewrites {
			sql(t, c.Path, "VACUUM @ RETAIN 0 HOURS") // the deleted keys outlive it
		}
		upsert()
		want("Spark", sql(t, c.Path, everything), m)
		want("delta-rs", deltaRS(t, "upserted", c.Path), m)
	}
}
