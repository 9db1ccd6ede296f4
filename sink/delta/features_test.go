package delta_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltascan"
	"github.com/weir/weir/internal/lake/parquetfile/arrowtest"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/internal/testkit/deltatest"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/audit"
	"github.com/weir/weir/sink/delta"
)

func latest(t *testing.T, dir string) *deltascan.Table {
	t.Helper()
	store, err := storage.Open(dir)
	must(t, err)
	table, err := deltascan.Open(t.Context(), store, deltalog.Latest)
	must(t, err)
	return table
}

// scanned gives the table's rows as Go prints them, sorted.
func scanned(t *testing.T, dir string, columns ...string) string {
	t.Helper()
	var all []string
	must(t, latest(t, dir).Scan(t.Context(), deltascan.Options{Columns: columns}, func(rows deltascan.Rows) error {
		for _, row := range arrowtest.Rows(rows.Record) {
			all = append(all, strings.NewReplacer("map[", "[", " 00:00:00 +0000 UTC", "").Replace(fmt.Sprint(row)))
		}
		return nil
	}))
	slices.Sort(all)
	return strings.Join(all, " ")
}

func wantRows(t *testing.T, dir, want string, columns ...string) {
	t.Helper()
	if got := scanned(t, dir, columns...); got != want {
		t.Errorf("the table has\n%s\nwant\n%s", got, want)
	}
}

// wantRefusals commits the rows. Each of want is a row's number and the start of its reason.
func wantRefusals(t *testing.T, s sink.Sink, rec arrow.Record, want ...string) {
	t.Helper()
	a, err := stage(t, s, "job", rec)
	must(t, err)
	must(t, a.commit())
	if !slices.EqualFunc(a.refusals, want, func(r sink.Refusal, w string) bool { return strings.HasPrefix(fmt.Sprint(r.Row, " ", r.Reason), w) }) {
		t.Errorf("got refusals %v, want %q", a.refusals, want)
	}
}

func wantLogged(t *testing.T, dir string, version int, parts ...string) {
	t.Helper()
	got := strings.ReplaceAll(entry(t, dir, version), `\`, "")
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%s is not in\n%s", part, got)
		}
	}
}

func mapped(name, kind string, id int) string {
	return fmt.Sprintf(`{"name":%q,"type":%s,"metadata":{"delta.columnMapping.id":%d,"delta.columnMapping.physicalName":"c%[3]d"}}`, name, kind, id)
}

func TestColumnMapping(t *testing.T) {
	const protocol = `{"protocol":{"minReaderVersion":2,"minWriterVersion":5}}`
	fields := mapped("id", `"long"`, 1) + "," + mapped("part", `"string"`, 2) + "," +
		mapped("l", `{"type":"array","elementType":{"type":"struct","fields":[`+mapped("x", `"long"`, 4)+`]}}`, 3)
	rec := record(t, "ID INT, part STRING, l ARRAY<STRUCT<y: INT, x: BIGINT>>, `a b` STRING",
		`{"ID":1,"part":"p","l":[{"x":2,"y":3}],"a b":"z"}`, `{"part":"`+strings.Repeat("x", 300)+`"}`)
	for _, mode := range []string{"name", "id"} {
		dir := t.TempDir()
		putEntry(t, dir, 0, protocol, metadata(fields, `"delta.columnMapping.maxColumnId":"7","delta.columnMapping.mode":"`+mode+`"`, "part"))
		c := delta.Config{Path: dir, OnSchemaChange: sink.AddColumns}
		s, other := open(t, c), open(t, c)
		var layouts [2]string
		for i, s := range []*delta.Sink{s, other} {
			must(t, s.Check(t.Context(), "job", rec.Schema()))
			layouts[i], _ = s.Layout(t.Context(), rec.Schema())
		}
		if layouts[0] != layouts[1] {
			t.Errorf("two processes would stage files as %q", layouts)
		}
		wantRefusals(t, s, rec, "1 partition column part would make")
		wantLogged(t, dir, 1, `"delta.columnMapping.maxColumnId":"9"`, `"partitionValues":{"c2":"p"}`, `"minValues":{"c1":1,"col-`)
		if got := fmt.Sprint(deltatest.Files(t, dir)[0].Rows); !strings.HasPrefix(got, "[map[c1:1 c3:[map[c4:2 col-") {
			t.Errorf("the file has %s", got)
		}
		wantRows(t, dir, "[a b:z id:1 l:[[x:2 y:3]] part:p]")
	}
}

func TestRowsGetIDsThatNoOtherHas(t *testing.T) {
	dir := t.TempDir()
	putEntry(t, dir, 0, features(`"rowTracking","domainMetadata"`), metadata(rowFields, `"delta.enableRowTracking":"true"`, "part"),
		`{"domainMetadata":{"domain":"delta.rowTracking","configuration":"{\"rowIdHighWaterMark\":99}"}}`)
	s := open(t, delta.Config{Path: dir})
	overtaken, err := stage(t, s, "slow", row(t, 20), row(t, 21), row(t, 22))
	must(t, err)
	must(t, fill(t, open(t, delta.Config{Path: dir}), 12))
	must(t, overtaken.commit())
	must(t, fill(t, open(t, delta.Config{Path: dir}), 13)) // from the summary
	must(t, os.Remove(filepath.Join(dir, "_delta_log/_weir_summary")))
	must(t, fill(t, open(t, delta.Config{Path: dir}), 14)) // from the checkpoint
	var ids, versions []int64
	must(t, latest(t, dir).Scan(t.Context(), deltascan.Options{RowTracking: true}, func(rows deltascan.Rows) error {
		ids, versions = append(ids, rows.IDs...), append(versions, rows.Versions...)
		return nil
	}))
	slices.Sort(ids)
	slices.Sort(versions)
	if !slices.Equal(ids, upTo(117)[100:]) || fmt.Sprint(versions[11:]) != "[12 13 13 13 14 15]" {
		t.Errorf("the rows have the ids %v and the versions %v", ids, versions)
	}
	wantLogged(t, dir, 15, `{"rowIdHighWaterMark":116}`, `"delta.rowTracking.preserved":"true"`)
}

func TestTextThatIsTooLongIsRefused(t *testing.T) {
	dir := t.TempDir()
	putEntry(t, dir, 0, plainProtocol, metadata(`{"name":"c","type":"string","metadata":{"__CHAR_VARCHAR_TYPE_STRING":"char(2)"}},`+
		`{"name":"s","metadata":{"__CHAR_VARCHAR_TYPE_STRING":"struct<string:decimal(5,2),m:map<string,varchar(1)>>"},"type":{"type":"struct","fields":[`+
		`{"name":"string","type":"decimal(5,2)"},{"name":"m","type":{"type":"map","keyType":"string","valueType":"string"}}]}}`, ""))
	rec := record(t, "c STRING, s STRUCT<m: MAP<STRING, STRING>, n: INT>",
		`{"c":"sliced off"}`, `{"c":"éé","s":{"m":{"long":"é"}}}`, `{"c":"abc"}`, `{"s":{"m":{"a":"b","c":"dd"}}}`, `{}`)
	wantRefusals(t, open(t, delta.Config{Path: dir, OnSchemaChange: sink.AddColumns}), rec.NewSlice(1, 5),
		"1 column c has 3 characters, and the table has it as CHAR(2)", "2 column s.m.value has 2 characters")
	wantRows(t, dir, "[c:<nil>] [c:éé]", "c")
	if got := latest(t, dir).Metadata.SchemaString; !strings.Contains(got, `varchar(1)\u003e,n:int\u003e"`) {
		t.Errorf("the declared type lacks the new field: %s", got)
	}
}

func TestRowsThatBreakARuleAreRefused(t *testing.T) {
	dir := t.TempDir()
	fields := rowFields + `,{"name":"absent","type":"long"},{"name":"s","type":{"type":"struct","fields":[{"name":"y","type":"long"},` +
		`{"name":"x","type":"long","metadata":{"delta.invariants":"{\"expression\":{\"expression\":\"s.x > 3\"}}"}}]}}`
	rules := `"delta.constraints.a":"10 / id > - 1 AND absent IS NULL AND s . y IS NULL","delta.constraints.b":"part IS NOT NULL"`
	putEntry(t, dir, 0, plainProtocol, metadata(fields, rules, "part"))
	s := open(t, delta.Config{Path: dir})
	const schema = "id INT, part STRING, s STRUCT<x: BIGINT>"
	good := `{"id":1,"part":"p","s":{"x":4}}`
	wantRefusals(t, s, record(t, schema, good, `{"id":-1,"part":"p","s":{"x":4}}`, `{"id":0,"part":"p","s":{"x":4}}`,
		`{"id":2,"part":"","s":{"x":4}}`, `{"id":3,"part":"p"}`),
		"1 the row breaks the constraint a of the table: 10 / id", "2 the constraint a of the table fails: ",
		"3 the row breaks the constraint b", "4 the row breaks the invariant of column s.x")
	wantRows(t, dir, "[id:1]", "id")

	unchecked, err := stage(t, s, "job", record(t, schema, good))
	must(t, err)
	putEntry(t, dir, 2, metadata(fields, `"delta.constraints.new":"id > 1"`, "part"))
	if err := unchecked.commit(); !errors.Is(err, sink.ErrTransient) {
		t.Errorf("rows that a new constraint had not seen were committed: %v", err)
	}
}

func TestGeneratedColumnsAndDefaultsAreComputedOrChecked(t *testing.T) {
	dir := t.TempDir()
	putEntry(t, dir, 0, plainProtocol, metadata(`{"name":"day","type":"date","nullable":false,"metadata":{"delta.generationExpression":"CAST(at AS DATE)"}},`+
		`{"name":"twice","type":"long","metadata":{"delta.generationExpression":"n * 2"}},`+
		`{"name":"at","type":"timestamp"},{"name":"n","type":"integer","metadata":{"CURRENT_DEFAULT":"7"}}`, "", "day"))
	s := open(t, delta.Config{Path: dir, TimeZone: time.FixedZone("", 9*60*60)})
	const at = `{"at":"2026-01-01T20:00:00Z"`
	wantRefusals(t, s, record(t, "at TIMESTAMP", at+"}", "{}"), "1 column day is null")
	wantRefusals(t, s, record(t, "at TIMESTAMP, n INT, twice BIGINT", at+`,"n":1,"twice":3}`, at+`,"n":1,"twice":2}`, at+"}"),
		"0 the row breaks the generated column twice")
	wantRows(t, dir, "[day:2026-01-02 n:1 twice:2] [day:2026-01-02 n:7 twice:14] [day:2026-01-02 n:<nil> twice:<nil>]", "day", "n", "twice")
}

func TestTypesWidenWhereTheTableAllowsIt(t *testing.T) {
	const (
		fields = `{"name":"n","type":"short"},{"name":"d","type":"decimal(4,1)"},` +
			`{"name":"m","type":{"type":"map","keyType":"string","valueType":{"type":"array","elementType":"float"}}}`
		narrow, wide = "n TINYINT, d DECIMAL(2,0), m MAP<STRING, ARRAY<FLOAT>>", "n BIGINT, d DECIMAL(30,3), m MAP<STRING, ARRAY<DOUBLE>>"
		enabled      = `"delta.enableTypeWidening":"true"`
	)
	for _, c := range []struct {
		configuration string
		policy        sink.SchemaChange
		err           string
	}{
		{enabled, sink.AddColumns, ""},
		{enabled, sink.IgnoreSchemaChange, "set onSchemaChange to addColumns to widen it"},
		{"", sink.AddColumns, "set the table's delta.enableTypeWidening"},
		{enabled + `,"delta.constraints.c":"n < 0"`, sink.AddColumns, "column n cannot be widened, since that could change the meaning of the constraint c"},
	} {
		dir := t.TempDir()
		putEntry(t, dir, 0, features(`"typeWidening"`), metadata(fields, c.configuration))
		s := open(t, delta.Config{Path: dir, OnSchemaChange: c.policy})
		must(t, write(t, s, "job", record(t, narrow, `{"n":-1,"d":-12,"m":{"k":[0.5]}}`)))
		wantError(t, write(t, s, "job", record(t, wide, `{"n":5000000000,"d":0.125,"m":{"k":[0.1]}}`)), c.err)
		if c.err == "" {
			wantLogged(t, dir, 2, `[{"fromType":"short","toType":"long"}]`, `{"fieldPath":"value.element","fromType":"float","toType":"double"}`)
			wantRows(t, dir, "[d:-12.000 m:[k:[0.5]] n:-1] [d:0.125 m:[k:[0.1]] n:5000000000]")
		}
	}
}

func TestRandomRowsComeBackThroughColumnMapping(t *testing.T) {
	for seed := range uint64(15) {
		r := arrowtest.New(seed)
		rec := r.Record(r.Schema(3), 1+r.IntN(50))
		dir := t.TempDir()
		putEntry(t, dir, 0, `{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["columnMapping"],"writerFeatures":["timestampNtz"]}}`,
			metadata("", `"delta.columnMapping.mode":"id"`))
		must(t, write(t, open(t, delta.Config{Path: dir, OnSchemaChange: sink.AddColumns}), "job", rec))
		var got []map[string]any
		must(t, latest(t, dir).Scan(t.Context(), deltascan.Options{}, func(rows deltascan.Rows) error {
			got = append(got, arrowtest.Rows(rows.Record)...)
			return nil
		}))
		if diff := arrowtest.Diff(got, arrowtest.Rows(rec)); diff != "" {
			t.Fatalf("seed %d: %s", seed, diff)
		}
	}
}

func TestPartitionColumnsGoIntoFilesWhereTheTableAsks(t *testing.T) {
	dir := t.TempDir()
	putEntry(t, dir, 0, features(`"materializePartitionColumns"`), metadata(rowFields, "", "part"))
	must(t, fill(t, open(t, delta.Config{Path: dir}), 1))
	if f := deltatest.Files(t, dir)[0]; fmt.Sprint(f.PartitionValues, f.Rows) != "map[part:p:0 é] [map[id:0 part:p:0 é]]" {
		t.Errorf("got %+v", f)
	}
}

func TestAnAuditFindsOffsetsUnderTheirPhysicalNames(t *testing.T) {
	dir := t.TempDir()
	putEntry(t, dir, 0, `{"protocol":{"minReaderVersion":2,"minWriterVersion":5}}`,
		metadata(mapped("id", `"long"`, 1)+","+mapped("part", `"string"`, 2), `"delta.columnMapping.mode":"name"`, "part"))
	s := open(t, delta.Config{Path: dir})
	must(t, fill(t, s, 2))
	var got []string
	request := audit.Request{Job: "job", Findings: new(audit.Findings), Columns: audit.Columns{audit.OffsetColumn: "id", audit.TopicColumn: "part"}}
	must(t, s.Audit(t.Context(), request, func(c audit.Content) error {
		return c.Scan(t.Context(), func(r *audit.Row) { got = append(got, fmt.Sprint(r.Offset, " in ", r.Topic)) })
	}))
	if want := []string{"0 in p:0 é", "1 in p:1 é"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
