//go:build integration

package delta_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltascan"
	"github.com/weir/weir/internal/lake/deltavector"
	"github.com/weir/weir/internal/lake/parquetfile/arrowtest"
	"github.com/weir/weir/internal/lake/parquetfile/parquetread"
	"github.com/weir/weir/internal/testkit/testserver"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/delta"
)

// A peer calls a function of another Delta client's script.
type peer func(t *testing.T, call ...string) string

func deltaRS(t *testing.T, call ...string) string {
	t.Helper()
	return testserver.DeltaRS(t, "testdata/deltars.py", call...)
}

func startSpark(t *testing.T) peer {
	scratch, _, err := testserver.TempDir("spark")
	must(t, err)
	conf := append(testserver.DeltaConf(t), "spark.databricks.delta.retentionDurationCheck.enabled=false",
		"spark.databricks.delta.checkpoint.partSize=5", "spark.sql.session.timeZone=Asia/Tokyo")
	cmd, err := testserver.SparkCommand(t.Context(), scratch, conf, "testdata/spark.py")
	must(t, err)
	log, err := os.Create(filepath.Join(scratch, "log"))
	must(t, err)
	cmd.Stderr = log
	stdin, noIn := cmd.StdinPipe()
	stdout, noOut := cmd.StdoutPipe()
	must(t, errors.Join(noIn, noOut, cmd.Start(), log.Close()))
	t.Cleanup(func() { _ = cmd.Wait() })
	lines := bufio.NewScanner(stdout)
	return func(t *testing.T, call ...string) (reply string) {
		t.Helper()
		for _ = json.NewEncoder(stdin).Encode(call); lines.Scan(); {
			if text, ok := strings.CutPrefix(lines.Text(), "reply "); ok {
				must(t, json.Unmarshal([]byte(text), &reply))
				return reply
			}
		}
		text, _ := os.ReadFile(log.Name())
		t.Fatalf("Spark ended at %q:\n%s", call, text[max(0, len(text)-8000):])
		return ""
	}
}

// wantEveryType writes each row to a file of its own, so that a false bound or
// partition value makes the peer's filter lose it.
func wantEveryType(t *testing.T, read peer) {
	schema, noSchema := os.ReadFile("../../internal/testkit/scenario/testdata/types.ddl")
	lines, noLines := os.ReadFile("../../internal/testkit/scenario/testdata/types.jsonl")
	must(t, errors.Join(noSchema, noLines))
	rec := record(t, string(schema), strings.Split(strings.TrimSpace(string(lines)), "\n")...)
	for _, c := range []delta.Config{
		{Compression: "lz4"},
		{Compression: "zstd", PartitionBy: []string{"part", "flag", "tiny", "big", "single", "wide", "day", "instant", "wall", "micros"}},
	} {
		c.Path, c.TargetFileSize = t.TempDir(), 1
		var rows []arrow.Record
		for i := range rec.NumRows() {
			rows = append(rows, rec.NewSlice(i, i+1))
		}
		must(t, write(t, open(t, c), "job", rows...))
		copied := filepath.Join(t.TempDir(), "copy.parquet")
		if found := read(t, "dump", c.Path, copied); found != fmt.Sprint(len(rows)) {
			t.Errorf("partitioned by %v, filters found %s of %d rows", c.PartitionBy, found, len(rows))
		}
		got, err := parquetread.ReadRows(copied)
		must(t, err)
		want := arrowtest.Rows(rec)
		for _, row := range want {
			if row["part"] == "" && c.PartitionBy != nil {
				row["part"] = nil
			}
		}
		if diff := arrowtest.Diff(got, want); diff != "" {
			t.Errorf("partitioned by %v: %s", c.PartitionBy, diff)
		}
	}
}

// age makes the log old enough for clean-up, in the same order.
func age(t *testing.T, dir string) {
	for i, name := range glob(t, dir, "_delta_log/0*") {
		then := time.Now().AddDate(0, -3, 0).Add(time.Duration(i) * time.Minute)
		must(t, os.Chtimes(name, then, then))
	}
}

// fromWeirsCheckpoint returns a copy of the table that can be read only from the
// newest checkpoint, which must be Weir's.
func fromWeirsCheckpoint(t *testing.T, dir string) string {
	t.Helper()
	copied := t.TempDir()
	must(t, os.CopyFS(copied, os.DirFS(dir)))
	cleanLog(t, copied)
	left := glob(t, copied, "_delta_log/0*.parquet")
	if content, err := os.ReadFile(left[0]); err != nil || len(left) != 1 || !strings.Contains(string(content), "weir version") {
		t.Fatalf("the checkpoints are %v: %v", left, err)
	}
	return copied
}

// carryOn takes a table whose row 0 is the peer's through the peer's upkeep,
// first under a running sink and then under a new one.
func carryOn(t *testing.T, dir string, maintain, compact func(), count func(dir string) string) {
	wantCount := func(dir string, n int) {
		t.Helper()
		if got, want := count(dir), fmt.Sprint(n, n, n-1); got != want {
			t.Fatalf("rows, distinct ids and the last id are %s, want %s", got, want)
		}
	}
	running := open(t, delta.Config{Path: dir})
	must(t, write(t, running, "job", record(t, "id BIGINT, part STRING")))
	must(t, fill(t, running, 14))
	wantCount(fromWeirsCheckpoint(t, dir), 14)

	age(t, dir)
	maintain()
	if _, err := os.Stat(entryPath(dir, 5)); err == nil || len(glob(t, dir, "*/*-0-0.snappy.parquet")) > 0 {
		t.Fatalf("the peer has left %v", glob(t, dir, "*/*"))
	}
	must(t, os.Remove(filepath.Join(dir, "_delta_log/_weir_summary")))
	wantBatch(t, dir, 13)
	must(t, fill(t, running, 16))
	compact() // so that Weir's next checkpoint has the peer's removals to reconcile
	must(t, fill(t, open(t, delta.Config{Path: dir}), 30))
	wantCount(fromWeirsCheckpoint(t, dir), 30)
}

func TestDeltaRS(t *testing.T) {
	t.Run("ReadsEveryType", func(t *testing.T) { wantEveryType(t, deltaRS) })
	t.Run("SharesItsTable", func(t *testing.T) {
		dir := t.TempDir()
		deltaRS(t, "create", dir)
		carryOn(t, dir, func() { deltaRS(t, "maintain", dir) }, func() { deltaRS(t, "compact", dir) },
			func(dir string) string { return deltaRS(t, "count", dir) })
	})
	t.Run("ReadsACompleteTable", func(t *testing.T) {
		dir := t.TempDir()
		deltaRS(t, "create", dir)
		s := open(t, delta.Config{Path: dir})
		for id := 1; id <= 12; id++ {
			must(t, replace(t, s, row(t, id)))
		}
		must(t, s.Close())
		if got := deltaRS(t, "count", fromWeirsCheckpoint(t, dir)); got != "1 1 12" {
			t.Errorf("the count, the distinct count and the highest id are %s, want only id 12", got)
		}
	})
}

func TestSpark(t *testing.T) {
	spark := startSpark(t)
	sql := func(t *testing.T, dir, statement string) string {
		t.Helper()
		return spark(t, "sql", strings.Replace(statement, "@", "delta.`"+dir+"`", 1))
	}
	const count = "SELECT count(id + 1), count(DISTINCT id), max(id) FROM @"
	t.Run("ReadsEveryType", func(t *testing.T) { wantEveryType(t, spark) })
	t.Run("SharesItsTable", func(t *testing.T) {
		dir := t.TempDir()
		sql(t, dir, "CREATE TABLE @ USING delta PARTITIONED BY (part) AS SELECT 0L AS id, 'p:0 é' AS part")
		carryOn(t, dir, func() {
			sql(t, dir, "OPTIMIZE @")
			sql(t, dir, "VACUUM @ RETAIN 0 HOURS")
			sql(t, dir, "ALTER TABLE @ SET TBLPROPERTIES (delta.checkpointInterval = 1)")
			sql(t, dir, "ALTER TABLE @ SET TBLPROPERTIES (delta.checkpointInterval = 10)")
			if len(glob(t, dir, "_delta_log/*.checkpoint.0000000002.*.parquet")) == 0 {
				t.Fatal("Spark wrote no multi-part checkpoint")
			}
		}, func() { sql(t, dir, "OPTIMIZE @") }, func(dir string) string { return sql(t, dir, count) })
		spark(t, "replay", dir, "job", "29")
		spark(t, "replay", dir, "job", "30")
		if got := sql(t, dir, "SELECT count(id + 1) FROM @ WHERE part = 'again'"); got != "1" {
			t.Errorf("Spark wrote %s of Weir's last batch and the next, want only the next", got)
		}
		wantError(t, fill(t, open(t, delta.Config{Path: dir}), 31), "Spark has already written batch 30")
	})
	t.Run("FollowsWeirsUpkeep", func(t *testing.T) {
		dir, streamed := t.TempDir(), t.TempDir()
		s := open(t, delta.Config{Path: dir, PartitionBy: []string{"part"}})
		for _, batches := range []int{4, 22} {
			must(t, fill(t, s, batches))
			tidy(t, s)
			if got := spark(t, "stream", dir, streamed); got != fmt.Sprint(batches, batches) {
				t.Errorf("after %d batches, a stream has given these rows and ids: %s", batches, got)
			}
		}
		sql(t, dir, "ALTER TABLE @ SET TBLPROPERTIES (delta.logRetentionDuration = 'interval 0 seconds', delta.deletedFileRetentionDuration = 'interval 0 seconds')")
		must(t, fill(t, s, 34))
		settle(t, s)
		if files := glob(t, dir, "part=*/*"); len(files) != 14 || exists(t, entryPath(dir, 25)) {
			t.Fatalf("the upkeep has left %v, and %v", files, glob(t, dir, "_delta_log/*"))
		}
		copied := t.TempDir() // of which Spark has nothing cached
		must(t, os.CopyFS(copied, os.DirFS(dir)))
		if bySpark, byRS := sql(t, copied, count), deltaRS(t, "count", dir); bySpark != "34 34 33" || byRS != bySpark {
			t.Errorf("Spark reads %s, and delta-rs %s", bySpark, byRS)
		}
		spark(t, "replay", dir, "job", "33")
		spark(t, "replay", dir, "job", "34")
		if got := sql(t, dir, "SELECT count(id + 1) FROM @"); got != "35" {
			t.Errorf("Spark has %s rows after Weir's last batch and the next, want only the next added", got)
		}
	})
	t.Run("SharesUpsertedTables", func(t *testing.T) { sharesUpsertedTables(t, sql) })
	t.Run("KeepsItsFeatures", func(t *testing.T) {
		dir := t.TempDir()
		sql(t, dir, "CREATE TABLE @ (id BIGINT NOT NULL, part STRING) USING delta CLUSTER BY (id) TBLPROPERTIES ("+
			"delta.enableDeletionVectors = true, delta.enableChangeDataFeed = true, delta.enableInCommitTimestamps = true)")
		s := open(t, delta.Config{Path: dir, OnSchemaChange: sink.AddColumns})
		must(t, write(t, s, "job", record(t, "id BIGINT, more INT", `{"id":0,"more":7}`, `{"id":-1}`)))
		sql(t, dir, "DELETE FROM @ WHERE id = -1")
		if must(t, fill(t, s, 22)); !strings.Contains(entry(t, dir, 2), `"deletionVector"`) {
			t.Fatal("Spark wrote no deletion vector")
		}
		copied := fromWeirsCheckpoint(t, dir)
		if got := sql(t, copied, "SELECT count(id + 1), min(id), sum(more) FROM @"); got != "22 0 7" {
			t.Errorf("got %s", got)
		}
		if got := sql(t, copied, "DESCRIBE DETAIL @"); !strings.Contains(got, "['id']") {
			t.Errorf("the clustering columns are lost: %s", got)
		}
		if got := spark(t, "sql", "SELECT count(*) FROM table_changes_by_path('"+dir+"', 3)"); got != "21" {
			t.Errorf("the change feed has %s rows", got)
		}
		sql(t, dir, "ALTER TABLE @ ADD CONSTRAINT small CHECK (id < 100)")
		wantRefusals(t, s, row(t, 100), "0 the row breaks the constraint small")
	})
	t.Run("TakesRowsUnderEveryFeature", func(t *testing.T) {
		dir := t.TempDir()
		spark(t, "create_with_features", dir)
		s := open(t, delta.Config{Path: dir, OnSchemaChange: sink.AddColumns})
		const schema = "id BIGINT, code STRING, s STRUCT<v: STRING, more: INT>, `new one` STRING"
		wantRefusals(t, s, record(t, schema, `{"id":5000000000,"code":"ab","s":{"v":"é","more":1},"new one":"n"}`, `{"id":11,"code":"abcd"}`,
			`{"id":12,"s":{"v":"long"}}`, `{"id":13,"code":"no"}`),
			"1 column code has 4 characters", "2 column s.v has 4 characters", "3 the row breaks the constraint known")
		for id := range 3 {
			must(t, write(t, s, "job", record(t, "id SMALLINT", fmt.Sprintf(`{"id":%d}`, 20+id))))
			must(t, s.Close())
		}
		const want = "[code:<nil> id:20] [code:<nil> id:21] [code:<nil> id:22] [code:ab id:5000000000] [code:abc id:0] [code:abc id:2]"
		wantRows(t, dir, want, "id", "code")
		copied := fromWeirsCheckpoint(t, dir)
		wantRows(t, copied, want, "id", "code")
		for query, want := range map[string]string{
			"SELECT count(DISTINCT _metadata.row_id), sum(id), count(part), max(`new one`) FROM @": "6 5000000065 6 n",
			"SELECT s.v, s.more FROM @ WHERE code = 'ab' AND id > 100 AND part = 'p0'":             "é 1",
		} {
			if got := sql(t, copied, query); got != want {
				t.Errorf("%s gives %s, want %s", query, got, want)
			}
		}
		if got, want := rowIDs(t, copied), sql(t, copied, "SELECT id, _metadata.row_id, _metadata.row_commit_version FROM @ ORDER BY id"); got != want {
			t.Errorf("Weir reads the ids and versions %s, and Spark %s", got, want)
		}
		if got := deltaRS(t, "total", copied); got != "6 5000000065" {
			t.Errorf("delta-rs reads %s", got)
		}

		deleteRow(t, copied, 0)
		sql(t, copied, "INSERT INTO @ (id) VALUES (30)")
		if got := sql(t, copied, "SELECT count(DISTINCT _metadata.row_id), min(id) FROM @"); got != "6 2" {
			t.Errorf("after Weir's deletion and Spark's insert, Spark reads %s", got)
		}

		const everything = "SELECT *, _metadata.row_id, _metadata.row_commit_version FROM @ ORDER BY id"
		before := sql(t, copied, everything)
		done, err := open(t, delta.Config{Path: copied}).Maintain(t.Context(), sink.Maintenance{Apply: true, Memory: upkeepMemory})
		if after := sql(t, copied, everything); err != nil || done.Written.Count != 1 || after != before {
			t.Errorf("after %+v and %v, Spark reads %s in place of %s", done, err, after, before)
		}

		// Widening comes last, since delta-rs does not read a table that allows it.
		sql(t, copied, "ALTER TABLE @ SET TBLPROPERTIES (delta.enableTypeWidening = true)")
		s = open(t, delta.Config{Path: copied, OnSchemaChange: sink.AddColumns})
		must(t, write(t, s, "job", record(t, "s STRUCT<more: BIGINT>", `{"s":{"more":5000000000}}`)))
		if got := sql(t, copied, "SELECT sum(s.more), typeof(max(s.more)) FROM @"); got != "5000000001 bigint" {
			t.Errorf("after widening, Spark reads %s", got)
		}
	})
}

// rowIDs gives each row's id column, row id and commit version, by the first.
func rowIDs(t *testing.T, dir string) string {
	byID := map[int64]string{}
	must(t, latest(t, dir).Scan(t.Context(), deltascan.Options{Columns: []string{"id"}, RowTracking: true}, func(rows deltascan.Rows) error {
		for i, id := range rows.Record.Column(0).(*array.Int64).Int64Values() {
			byID[id] = fmt.Sprint(id, rows.IDs[i], rows.Versions[i])
		}
		return nil
	}))
	var all []string
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		all = append(all, byID[id])
	}
	return strings.Join(all, " ")
}

// deleteRow hides the row with an id behind a deletion vector of Weir's.
func deleteRow(t *testing.T, dir string, id int64) {
	table, vectors := latest(t, dir), deltavector.NewFile()
	var actions []deltalog.Action
	must(t, table.Files(t.Context(), func(file *deltalog.Add) error {
		return table.ScanFile(t.Context(), file, deltascan.Options{Columns: []string{"id"}}, func(rows deltascan.Rows) error {
			at := slices.Index(rows.Record.Column(0).(*array.Int64).Int64Values(), id)
			if at < 0 {
				return nil
			}
			deleted, err := deltavector.Read(t.Context(), table.Store(), file.DeletionVector)
			must(t, err)
			deleted.Add(uint64(rows.Positions[at]))
			vector, err := vectors.Add(deleted)
			must(t, err)
			count, _ := file.Rows()
			actions, err = deltavector.Replace(file, count, vector, time.Now().UnixMilli())
			return err
		})
	}))
	must(t, vectors.Save(t.Context(), table.Store()))
	log := deltalog.New(table.Store(), slog.Default())
	defer log.Wait()
	must(t, log.Transact(t.Context(), &deltalog.Transaction{
		Info: deltalog.CommitInfo{Operation: "DELETE"}, Read: table.Snapshot, KeepsRowIDs: true,
		Actions: func() ([]deltalog.Action, error) { return actions, nil },
	}))
}
