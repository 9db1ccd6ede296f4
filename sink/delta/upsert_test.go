package delta_test

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/lake/deltascan"
	"github.com/weir/weir/internal/lake/parquetfile/parquetread"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/internal/storage/faultfs"
	"github.com/weir/weir/internal/testkit/deltatest"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/audit"
	"github.com/weir/weir/sink/delta"
)

const (
	changeSchema   = "id BIGINT, n BIGINT, part STRING, gone BOOLEAN"
	changeFields   = rowFields + `,{"name":"n","type":"long","nullable":true,"metadata":{}}`
	changeProtocol = `{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["deletionVectors"],` +
		`"writerFeatures":["deletionVectors","changeDataFeed","rowTracking","domainMetadata","checkConstraints"]}}`
	withVectors = `"delta.enableDeletionVectors":"true"`
)

// upserting configures a sink by id, with the sequence n, that deletes where gone is true.
func upserting(t testing.TB, dir string) delta.Config {
	return delta.Config{
		Path: dir, IndexCache: t.TempDir(),
		Upsert: sink.Upsert{Key: []string{"id"}, SequenceBy: "n", DeleteField: "gone", Unchanged: "same"},
	}
}

// changes takes each as "ID N PART", where a part of - deletes.
func changes(t testing.TB, each ...string) arrow.Record {
	var objects []string
	for _, c := range each {
		words := strings.Fields(c)
		objects = append(objects, fmt.Sprintf(`{"id":%s,"n":%s,"part":%q,"gone":%t}`, words[0], words[1], words[2], words[2] == "-"))
	}
	return record(t, changeSchema, objects...)
}

// wantChanges takes the table's rows as changes does, in the order of their text.
func wantChanges(t *testing.T, dir string, want ...string) {
	t.Helper()
	got := strings.NewReplacer("] [", ",", "[", "", "]", "", "id:", "", "n:", "", "part:", "").Replace(scanned(t, dir, "id", "n", "part"))
	if got != strings.Join(want, ",") {
		t.Fatalf("the table has %s, want %s", got, strings.Join(want, ","))
	}
}

// appendChanges writes as another program that knows no key.
func appendChanges(t *testing.T, dir string, each ...string) {
	t.Helper()
	must(t, write(t, open(t, delta.Config{Path: dir, OnSchemaChange: sink.IgnoreSchemaChange}), "appender", changes(t, each...)))
}

// writeRefusing makes the second attempt that blamed records need, and gives its refusals.
func writeRefusing(t *testing.T, s sink.Sink, rec arrow.Record) (refusals []string) {
	t.Helper()
	a, err := stage(t, s, "job", rec)
	must(t, err)
	if err = a.commit(); errors.Is(err, sink.ErrTransient) {
		a, err = stage(t, s, "job", rec)
		must(t, err)
		err = a.commit()
	}
	must(t, err)
	for _, r := range a.refusals {
		refusals = append(refusals, fmt.Sprint(r.Row, " ", r.Reason))
	}
	return refusals
}

func eachWayToRemove(t *testing.T, test func(t *testing.T, c delta.Config)) {
	for name, rewrites := range map[string]bool{"vectors": false, "rewritten files": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := upserting(t, t.TempDir())
			c.NoDeletionVectors = rewrites
			test(t, c)
		})
	}
}

func TestOnlyATableWithDeletionVectorsGetsThem(t *testing.T) {
	for name, c := range map[string]struct {
		existing  []string
		noVectors bool
		want      string
	}{
		"new":           {want: `"readerFeatures":["deletionVectors"]`},
		"new without":   {noVectors: true, want: plainProtocol},
		"plain":         {existing: []string{plainProtocol, metadata(changeFields, withVectors)}},
		"not turned on": {existing: []string{changeProtocol, metadata(changeFields, "")}},
		"turned on":     {existing: []string{changeProtocol, metadata(changeFields, withVectors)}},
	} {
		config := upserting(t, t.TempDir())
		config.NoDeletionVectors = c.noVectors
		if c.existing != nil {
			putEntry(t, config.Path, 0, c.existing...)
		}
		s := open(t, config)
		must(t, write(t, s, "job", changes(t, "1 1 a", "2 1 a", "3 1 a")))
		must(t, write(t, s, "job", changes(t, "1 2 b", "2 2 -")))
		wantChanges(t, config.Path, "1 2 b", "3 1 a")
		wantLogged(t, config.Path, 0, c.want)
		last := entry(t, config.Path, int(latest(t, config.Path).Version))
		if strings.Contains(last, `"deletionVector"`) != (name == "new" || name == "turned on") || strings.Contains(last, `"protocol"`) {
			t.Errorf("%s: the last entry is\n%s", name, last)
		}
	}
}

func TestWhatAnUpsertCannotDoIsRefused(t *testing.T) {
	dir := t.TempDir()
	putEntry(t, dir, 0, plainProtocol, metadata(changeFields, `"delta.appendOnly":"true"`))
	schema := changes(t).Schema()
	wantError(t, open(t, upserting(t, dir)).Check(t.Context(), "job", schema), "delta.appendOnly, so an upsert cannot")
	_, err := open(t, upserting(t, t.TempDir())).Begin(t.Context(), sink.Batch{Stamp: sink.Stamp{Balanced: true}, Schema: schema})
	wantError(t, err, "cannot be balanced")
	for schema, want := range map[string]string{
		"n INT, gone BOOLEAN":                      `key names "id", which is not written`,
		"id MAP<STRING, INT>, n INT, gone BOOLEAN": "which is MAP<STRING, INT>",
		"id INT, n ARRAY<INT>, gone BOOLEAN":       `sequenceBy names "n", which is ARRAY<INT>`,
		"id INT, n INT":                            "one BOOLEAN field gone",
	} {
		wantError(t, open(t, upserting(t, t.TempDir())).CheckFields(record(t, schema).Schema()), want)
	}
}

func TestColumnsThatTheJobLacksKeepTheirValuesAndRulesJudgeTheWholeRow(t *testing.T) {
	const fields = changeFields + `,{"name":"most","type":"long","nullable":true,"metadata":{"CURRENT_DEFAULT":"5"}},` +
		`{"name":"left","type":"long","nullable":true,"metadata":{"delta.generationExpression":"most - n"}}`
	dir := t.TempDir()
	putEntry(t, dir, 0, changeProtocol, metadata(fields, withVectors+`,"delta.constraints.low":"n <= most"`))
	must(t, write(t, open(t, delta.Config{Path: dir}), "other", record(t, "id BIGINT, n BIGINT, most BIGINT",
		`{"id":1,"n":1,"most":9}`, `{"id":2,"n":1,"most":2}`, `{"id":3,"n":1,"most":9}`)))
	refusals := writeRefusing(t, open(t, upserting(t, dir)), changes(t, "1 8 a", "2 2 a", "2 3 a", "3 2 -", "3 3 a", "4 8 a"))
	if want := "[2 the row breaks the constraint low of the table: n <= most 5 the row"; !strings.HasPrefix(fmt.Sprint(refusals), want) {
		t.Errorf("got refusals %q", refusals)
	}
	wantRows(t, dir, "[id:1 left:1 most:9] [id:2 left:0 most:2] [id:3 left:2 most:5]", "id", "most", "left")
}

func TestAnUpsertFollowsTheSchema(t *testing.T) {
	fields := mapped("id", `"integer"`, 1) + "," + mapped("n", `"integer"`, 2) + "," + mapped("part", `"string"`, 3)
	for _, vectors := range []string{withVectors, `"none":""`} {
		dir := t.TempDir()
		putEntry(t, dir, 0, strings.ReplaceAll(changeProtocol, `"deletionVectors"`, `"deletionVectors","columnMapping","typeWidening"`),
			metadata(fields, vectors+`,"delta.columnMapping.mode":"id","delta.enableTypeWidening":"true"`, "part"))
		c := upserting(t, dir)
		c.OnSchemaChange = sink.AddColumns
		s := open(t, c)
		must(t, write(t, s, "job", record(t, "ID INT, n INT, part STRING, s STRUCT<a: INT>, gone BOOLEAN",
			`{"ID":1,"n":1,"part":"a","s":{"a":1}}`, `{"ID":2,"n":1,"part":"a","s":{"a":2}}`, `{"ID":3,"n":7,"gone":true}`, `{"ID":4,"n":1,"part":"a"}`)))
		must(t, write(t, s, "job", record(t, "id DECIMAL(22,2), n BIGINT, part STRING, s STRUCT<b: INT>, gone BOOLEAN",
			`{"id":1,"n":5000000000,"part":"b","s":{"b":3}}`, `{"id":3,"n":6,"part":"b"}`)))
		must(t, write(t, s, "job", record(t, "id INT, n INT, part STRING, gone BOOLEAN", `{"id":2,"n":2,"part":"same"}`)))
		wantRows(t, dir, "[id:1.00 n:5000000000 part:b s:[a:<nil> b:3]] [id:2.00 n:2 part:a s:[a:2 b:<nil>]] [id:4.00 n:1 part:a s:<nil>]")
	}
}

func TestEveryTypeOrdersAndIdentifiesRows(t *testing.T) {
	for kind, v := range map[string][3]string{
		"TINYINT": {"-2", "-1", "1"}, "INT": {"-1", "255", "256"}, "DECIMAL(30,1)": {"-1.5", "0.1", "1e25"}, "DOUBLE": {"-1", "0.5", `"NaN"`},
		"FLOAT": {"-2", "-1", `"Infinity"`}, "STRING": {`""`, `"aa"`, `"b"`}, "DATE": {`"1960-01-01"`, `"1970-01-01"`, `"2030-01-01"`},
		"TIMESTAMP": {`"1960-01-01T00:00:00Z"`, `"2020-01-01T00:00:00Z"`, `"2020-01-01T00:00:00.000001Z"`},
	} {
		c := upserting(t, t.TempDir())
		schema := fmt.Sprintf("id STRUCT<k: %s>, n %[1]s, part STRING, gone BOOLEAN", kind)
		at := func(id, n int, part string) string {
			return fmt.Sprintf(`{"id":{"k":%s},"n":%s,"part":%q,"gone":%t}`, v[id], v[n], part, part == "-")
		}
		must(t, write(t, open(t, c), "job", record(t, schema, at(0, 1, "a"), at(0, 0, "old"), at(1, 1, "old"), at(2, 2, "-"))))
		must(t, write(t, open(t, c), "job", record(t, schema, at(0, 0, "old"), at(1, 2, "b"), at(2, 1, "old"))))
		if got := scanned(t, c.Path, "part"); got != "[part:a] [part:b]" {
			t.Errorf("%s: the table has %s", kind, got)
		}
	}
}

func TestAKeyThatAPartitionCannotHoldIsRefused(t *testing.T) {
	c := upserting(t, t.TempDir())
	c.Upsert.Key, c.PartitionBy = []string{"id", "part"}, []string{"part"}
	wantRefusals(t, open(t, c), record(t, changeSchema, `{"id":1,"n":1,"part":""}`, `{"id":1,"n":1,"part":"a"}`), "0 partition column part is empty")
	must(t, write(t, open(t, c), "job", changes(t, "1 2 a", "1 2 b")))
	wantChanges(t, c.Path, "1 2 a", "1 2 b")
}

// feed lists a version's changes, and their partitions.
func feed(t *testing.T, dir string, version int) string {
	var all []string
	for _, name := range glob(t, dir, "_change_data/*/*") {
		if strings.Contains(entry(t, dir, version), filepath.Base(name)+`","partitionValues":{"part":"`) && strings.Contains(name, fmt.Sprintf("part-%05d", version-2)) {
			rows, err := parquetread.ReadRows(name)
			must(t, err)
			for _, row := range rows {
				all = append(all, fmt.Sprint(row["id"], " ", row["n"], " ", filepath.Base(filepath.Dir(name)), " ", row["_change_type"]))
			}
		}
	}
	slices.Sort(all)
	return strings.Join(all, ",")
}

func TestAnUpsertWritesTheFeedAndKeepsRowIDs(t *testing.T) {
	const properties = `"delta.enableChangeDataFeed":"true","delta.enableRowTracking":"true",` +
		`"delta.rowTracking.materializedRowIdColumnName":"_id","delta.rowTracking.materializedRowCommitVersionColumnName":"_version"`
	for _, vectors := range []string{withVectors + ",", ""} {
		dir := t.TempDir()
		putEntry(t, dir, 0, changeProtocol, metadata(changeFields, vectors+properties, "part"))
		appendChanges(t, dir, "1 1 a", "2 1 a", "3 1 a", "4 1 a", "4 0 a", "5 1 a")
		must(t, write(t, open(t, upserting(t, dir)), "job", changes(t, "1 2 b", "2 2 -", "3 2 -", "3 3 a", "4 0 old")))
		const want = "1 1 part=a update_preimage,1 2 part=b update_postimage,2 1 part=a delete,3 1 part=a delete,3 3 part=a insert,4 0 part=a delete"
		if got := feed(t, dir, 2); got != want {
			t.Errorf("the feed has\n%s\nwant\n%s", got, want)
		}
		var ids []string
		must(t, latest(t, dir).Scan(t.Context(), deltascan.Options{Columns: []string{"id"}, RowTracking: true}, func(rows deltascan.Rows) error {
			for i, id := range rows.IDs {
				ids = append(ids, fmt.Sprint(rows.Record.Column(0).ValueStr(i), ":", min(id, 6), "@", rows.Versions[i]))
			}
			return nil
		}))
		if slices.Sort(ids); fmt.Sprint(ids) != "[1:0@2 3:6@2 4:3@1 5:5@1]" {
			t.Errorf("the rows' ids and versions are %s", ids)
		}
		wantLogged(t, dir, 2, `"delta.rowTracking.preserved":"true"`)
		if strings.Contains(entry(t, dir, 2), `\"_id\"`) {
			t.Error("a hidden column has statistics")
		}
	}
}

// restore commits what takes the table back to the files of a version, as RESTORE does.
func restore(t *testing.T, dir string, version int) {
	var actions []string
	newest := int(latest(t, dir).Version)
	for v := newest; v > version; v-- {
		for line := range strings.Lines(entry(t, dir, v)) {
			if strings.HasPrefix(line, `{"add"`) || strings.HasPrefix(line, `{"remove"`) {
				actions = append(actions, strings.NewReplacer(`{"add"`, `{"remove"`, `{"remove"`, `{"add"`, "\n", "").Replace(line))
			}
		}
		newest++
		slices.Sort(actions)
		slices.Reverse(actions)
		putEntry(t, dir, newest, actions...)
		actions = nil
	}
}

func TestOtherWritersAreNoticedAtEveryMoment(t *testing.T) {
	others := map[string]struct {
		write func(t *testing.T, c delta.Config)
		want  []string
		// again says that the batch's keys, or a file that has them, must be looked up again.
		again bool
	}{
		"an append of other keys": {func(t *testing.T, c delta.Config) { appendChanges(t, c.Path, "7 1 x") }, []string{"1 5 b", "3 2 a", "4 1 a", "7 1 x"}, false},
		"an append of its keys": {
			func(t *testing.T, c delta.Config) { appendChanges(t, c.Path, "1 3 x", "1 9 y", "1 4 x", "2 3 x") }, []string{"1 9 y", "3 2 a", "4 1 a"}, true,
		},
		"a delete in the same file": {
			func(t *testing.T, c delta.Config) { must(t, write(t, open(t, c), "other", changes(t, "4 2 -"))) }, []string{"1 5 b", "3 2 a"}, false,
		},
		"a delete of its key": {
			func(t *testing.T, c delta.Config) { must(t, write(t, open(t, c), "other", changes(t, "1 9 -"))) }, []string{"3 2 a", "4 1 a"}, true,
		},
		"a restore": {func(t *testing.T, c delta.Config) { restore(t, c.Path, 0) }, []string{"1 5 b", "3 1 a", "4 1 a"}, true},
	}
	eachWayToRemove(t, func(t *testing.T, c delta.Config) {
		for name, other := range others {
			for _, moment := range []string{"before", "staged", "offered"} {
				c.Path = t.TempDir()
				store, err := storage.Open(c.Path)
				must(t, err)
				var log strings.Builder
				now, own := "", c
				meet := func(at string) {
					if at == moment {
						now = ""
						other.write(t, c)
					}
				}
				own.Logger, own.Store = slog.New(slog.NewTextHandler(&log, nil)), &meddler{store, func(create func() error) error {
					meet(now)
					return create()
				}}
				s := open(t, own)
				must(t, write(t, s, "job", changes(t, "1 1 a", "2 1 a", "3 1 a", "4 1 a")))
				must(t, write(t, s, "job", changes(t, "3 2 a")))
				meet("before")
				a, err := stage(t, s, "job", changes(t, "1 5 b", "2 5 -"))
				must(t, err)
				meet("staged")
				now = "offered"
				must(t, a.commit())
				t.Log(name, moment)
				wantChanges(t, c.Path, other.want...)
				if again := strings.Contains(log.String(), "up again"); !c.NoDeletionVectors && again != (other.again && moment == "offered") {
					t.Errorf("%s, %s: the log is %q", name, moment, &log)
				}
				// Both writers' deletes are remembered.
				must(t, write(t, s, "job", changes(t, "2 4 old")))
				if name == "a delete in the same file" {
					must(t, write(t, s, "job", changes(t, "4 1 old")))
				}
				wantChanges(t, c.Path, other.want...)
			}
		}
	})
}

// manyChanges gives each id in a range a row.
func manyChanges(t testing.TB, from, until, n int, part string) arrow.Record {
	var each []string
	for id := from; id < until; id++ {
		each = append(each, fmt.Sprint(id, n, " ", part))
	}
	return changes(t, each...)
}

func wantCount(t *testing.T, dir string, want int) {
	t.Helper()
	ids := slices.Sorted(slices.Values(deltatest.IDs(t, dir)))
	if len(ids) != want || len(slices.Compact(ids)) != want {
		t.Fatalf("the table has %d rows, want %d with different ids", len(ids), want)
	}
}

func TestTheIndexIsKeptAndMadeAgain(t *testing.T) {
	const rows = 10_000
	c := upserting(t, t.TempDir())
	must(t, write(t, open(t, c), "job", manyChanges(t, 0, rows, 1, "a")))
	damage := func(at func(size int) int) func(string) error {
		return func(run string) error {
			data, err := os.ReadFile(run)
			data[at(len(data))] ^= 1
			return errors.Join(err, os.WriteFile(run, data, 0o600))
		}
	}
	for n, harm := range []func(run string) error{
		nil, os.Remove, func(run string) error { return os.Truncate(run, 7) },
		damage(func(size int) int { return size / 2 }), damage(func(size int) int { return size - 30 }),
	} {
		before := glob(t, c.IndexCache, "*/*/*")
		info, err := os.Stat(before[0])
		if must(t, err); len(before) != 1 || info.Mode().Perm() != 0o600 {
			t.Fatalf("the cache has %v, with mode %s", before, info.Mode())
		}
		if harm != nil {
			must(t, harm(before[0]))
		}
		must(t, write(t, open(t, c), "job", manyChanges(t, 0, 1500, n+2, "b")))
		wantCount(t, c.Path, rows)
		if kept := slices.Equal(before, glob(t, c.IndexCache, "*/*/*")); kept != (harm == nil) {
			t.Errorf("after harm %d, whether the index was kept is %t", n, kept)
		}
	}

	// The index has dropped the entries of rows that a restore brings back.
	s := open(t, c)
	must(t, write(t, s, "job", manyChanges(t, 0, rows-1, 10, "c")))
	restore(t, c.Path, 0)
	must(t, write(t, s, "job", manyChanges(t, 0, rows/2, 11, "d")))
	must(t, write(t, open(t, c), "job", manyChanges(t, rows/2, rows, 11, "d")))
	if got := strings.Count(scanned(t, c.Path, "part"), "part:"); got != rows {
		t.Errorf("after a restore the table has %d rows", got)
	}
}

func TestABatchLargerThanMemoryWithAHotKey(t *testing.T) {
	const rows = 40_000
	c := upserting(t, t.TempDir())
	each := []string{"-1 1 first"}
	for n := range rows {
		each = append(each, fmt.Sprint(n, 1, " ", strings.Repeat("x", 100)), fmt.Sprint(-1, 2+n*7919%rows, " same"))
	}
	s := open(t, c)
	must(t, write(t, s, "job", changes(t, each...)))
	each = each[:0]
	for n := range rows {
		each = append(each, fmt.Sprint(n, 2, " same"))
	}
	must(t, write(t, s, "job", changes(t, each...)))
	got := scanned(t, c.Path, "n", "part")
	if strings.Count(got, "[n:2 part:xxx") != rows || strings.Count(got, "[") != rows+1 || !strings.HasSuffix(got, fmt.Sprintf("[n:%d part:first]", rows+1)) {
		t.Errorf("the table has %d rows, ending %s", strings.Count(got, "["), got[len(got)-200:])
	}
}

func TestDeletedKeysStayInFewFilesThatOutliveTheLog(t *testing.T) {
	c := upserting(t, t.TempDir())
	s := open(t, c)
	must(t, write(t, s, "job", changes(t, "100 1 a")))
	for id := range 40 {
		must(t, write(t, s, "job", changes(t, fmt.Sprint(id, " 5 -"), fmt.Sprint(0, 5+id, " -"))))
		if files := glob(t, c.Path, "_weir_deleted/*/*"); len(files) > 5 {
			t.Fatalf("%d deleted keys lie in %d files", id+1, len(files))
		}
	}
	must(t, s.Close())
	cleanLog(t, c.Path)
	c.IndexCache = t.TempDir()
	must(t, write(t, open(t, c), "job", manyChanges(t, 0, 41, 4, "old"), changes(t, "0 43 old")))
	wantChanges(t, c.Path, "100 1 a", "40 4 old")

	must(t, os.Remove(glob(t, c.Path, "_weir_deleted/*/*")[0]))
	wantError(t, write(t, open(t, c), "job", changes(t, "1 4 old")), "give the table's property weir.deletedKeys a new value")
	version := int(latest(t, c.Path).Version)
	putEntry(t, c.Path, version+1, metadata(changeFields, `"weir.deletedKeys":"2"`))
	must(t, write(t, open(t, c), "job", changes(t, "1 4 old")))
	wantChanges(t, c.Path, "1 4 old", "100 1 a", "40 4 old")

	putEntry(t, c.Path, version+3, `{"txn":{"appId":"weir/deleted/format","version":2}}`)
	wantError(t, write(t, open(t, c), "job", changes(t, "1 4 old")), "format version 2, and this release reads up to 1; upgrade Weir")
}

func TestAFaultInAnUpsertLosesAndRevivesNothing(t *testing.T) {
	batches := [][]string{{"1 1 a", "2 1 a", "3 1 a", "4 5 -"}, {"1 2 b", "2 5 -"}, {"1 1 old", "2 4 old", "4 4 old", "3 2 same"}}
	eachWayToRemove(t, func(t *testing.T, c delta.Config) {
		faults := []faultfs.Fault{faultfs.ReplyLost, faultfs.Killed}
		if c.NoDeletionVectors {
			faults = []faultfs.Fault{faultfs.Refused}
		}
		for _, fault := range faults {
			for n, fired := 0, true; fired; n += faultfs.Stride() {
				disk := faultfs.New()
				run := func(until int) error {
					c.Store = storage.NewDisk(disk, "/lake/table")
					s := open(t, c)
					r, err := s.Receipt(t.Context(), "job")
					next := 0
					if err = errors.Join(err, s.Recover(t.Context(), "job")); r != nil {
						next = int(r.BatchID) + 1
					}
					for ; next < until && err == nil; next++ {
						err = write(t, s, "job", changes(t, batches[next]...))
					}
					return errors.Join(err, s.Close())
				}
				must(t, run(1))
				disk.FailAt(n, fault)
				err := run(2)
				if fired = disk.Heal(); err != nil && !errors.Is(err, faultfs.ErrInjected) {
					t.Fatalf("%s at %d: %v", fault, n, err)
				}
				disk.Crash()
				must(t, run(3))
				if got := slices.Sorted(slices.Values(deltatest.RowsIn(t, c.Store, "id", "n", "part"))); fmt.Sprint(got) != "[1|2|b 3|2|a]" {
					t.Fatalf("%s at %d: the table has %s", fault, n, got)
				}
			}
		}
	})
}

func TestAnAuditFindsRepeatedKeysAndLostDeletedKeys(t *testing.T) {
	c := upserting(t, t.TempDir())
	s := open(t, c)
	want := func(faults string) {
		t.Helper()
		r := audit.Request{Job: "job", Schema: changes(t).Schema(), Findings: new(audit.Findings)}
		must(t, s.Audit(t.Context(), r, func(c audit.Content) error {
			if !c.Keyed || (faults == "") != (len(r.List) == 0) || !strings.Contains(fmt.Sprint(r.List), faults) {
				t.Errorf("got %+v and the findings %v, want %q", c, r.List, faults)
			}
			return nil
		}))
	}
	must(t, write(t, s, "job", changes(t, "1 1 a", "2 1 a", "3 1 a")))
	must(t, write(t, s, "job", changes(t, "1 2 b", "2 2 -")))
	want("")
	appendChanges(t, c.Path, "1 1 x", "1 1 x", "2 1 x", "3 1 x")
	want("2 keys with more than one row")
	must(t, write(t, s, "job", changes(t, "1 3 c", "3 0 old")))
	want("")
	must(t, os.Truncate(glob(t, c.Path, "_weir_deleted/*/*")[0], 9))
	want("damagedFile the keys that upserts have deleted cannot be read")
}
