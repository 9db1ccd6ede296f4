package delta_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/deltatest"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/delta"
)

func features(names string) string {
	return `{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":[],"writerFeatures":[` + names + `]}}`
}

func TestFeaturesAreHonouredOrRefusedByName(t *testing.T) {
	extra := func(meta string) string {
		return rowFields + `,{"name":"s","type":{"type":"array","elementType":{"type":"struct","fields":[{"name":"x","type":"long","metadata":{` + meta + `}}]}}}`
	}
	for _, c := range []struct{ protocol, fields, configuration, want string }{
		{`{"protocol":{"minReaderVersion":2,"minWriterVersion":6}}`, rowFields, `"delta.columnMapping.mode":"NONE","x":null`, ""},
		{features(`"appendOnly","changeDataFeed","deletionVectors","invariants"`), rowFields, `"delta.appendOnly":"true"`, ""},
		{features(`"variantType"`), rowFields + `,{"name":"v","type":"variant"}`, "", ""},
		{features(`"rowTracking","domainMetadata","v2Checkpoint","checkpointProtection"`), rowFields, "", ""},
		{features(`"rowTracking","icebergCompatV2","future"`), rowFields, "", "feature future and icebergCompatV2,"},
		{`{"protocol":{"minReaderVersion":4,"minWriterVersion":7}}`, rowFields, "", "reader version 4"},
		{plainProtocol, rowFields, `"delta.columnMapping.mode":"name"`, "columnMapping"},
		{plainProtocol, rowFields, `"delta.constraints.positive":"rand() > id"`, "the constraint positive, rand() > id, which Weir cannot evaluate"},
		{plainProtocol, rowFields + `,{"name":"v","type":"void"},{"name":"w","type":"variant","metadata":{"CURRENT_DEFAULT":"NULL"}}`, "", ""},
		{plainProtocol, rowFields + `,{"name":"v","type":{"type":"array","elementType":"void"}}`, "", "void values in v"},
		{plainProtocol, strings.Replace(rowFields, "{}", `{"delta.identity.start":1,"delta.identity.allowExplicitInsert":true}`, 1), "", ""},
		{plainProtocol, strings.Replace(rowFields, "{}", `{"delta.identity.start":1}`, 1), "", "identityColumns"},
		{plainProtocol, rowFields + `,{"name":"i","type":"long","metadata":{"delta.identity.start":1}}`, "", "identityColumns"},
		{plainProtocol, rowFields, `"delta.setTransactionRetentionDuration":"interval 1 day"`, "receipts would expire"},
		{plainProtocol, extra(`"delta.invariants":"{}"`), "", "column s.element.x holds no expression"},
		{plainProtocol, extra(`"__CHAR_VARCHAR_TYPE_STRING":"varchar(3)"`), "", "declared as varchar(3), which is not its type"},
		{plainProtocol, rowFields + `,{"name":"d","type":"long","metadata":{"CURRENT_DEFAULT":"nothing()"}}`, "", "the default of column d, nothing(), which"},
		{plainProtocol, rowFields + `,{"name":"n","type":"long","nullable":false}`, "", "lacks the table's column n"},
		{plainProtocol, `{"name":"id"}`, "", "schema is damaged"},
	} {
		dir := t.TempDir()
		putEntry(t, dir, 0, c.protocol, metadata(c.fields, c.configuration))
		s := open(t, delta.Config{Path: dir})
		wantError(t, s.Check(t.Context(), "job", row(t, 0).Schema()), c.want)
		wantError(t, fill(t, s, 1), c.want)
		if written := len(deltatest.IDs(t, dir)); (written == 1) != (c.want == "") {
			t.Errorf("%+v: %d rows were written", c, written)
		}
	}
}

func TestInCommitTimestampsRiseWhateverTheClock(t *testing.T) {
	dir := t.TempDir()
	putEntry(t, dir, 0, `{"commitInfo":{"inCommitTimestamp":9000000000000}}`, features(`"inCommitTimestamp"`),
		metadata(rowFields, `"delta.enableInCommitTimestamps":"true"`))
	for version := 1; version <= 3; version++ {
		must(t, fill(t, open(t, delta.Config{Path: dir}), version))
		if got := entry(t, dir, version); !strings.HasPrefix(got, fmt.Sprint(`{"commitInfo":{"inCommitTimestamp":`, 9000000000000+version)) {
			t.Fatal(got)
		}
	}
}

func TestSchemaChanges(t *testing.T) {
	const (
		table = `{"name":"id","type":"long","metadata":{"comment":"c","n":12345678901234567890}},` +
			`{"name":"m","type":{"type":"map","keyType":"string","valueType":{"type":"struct","fields":[{"name":"a","type":"integer"}]}}}`
		wider = "ID BIGINT, extra INT, M MAP<STRING, STRUCT<b: INT, A: INT>>"
		value = `{"ID":1,"id":1,"extra":2,"M":{"k":{"b":3,"A":4}}}`
	)
	for _, c := range []struct {
		schema           string
		policy           sink.SchemaChange
		err, row, logged string
	}{
		{schema: "id BIGINT", row: "map[id:1]"},
		{schema: wider, err: "the table has no column extra; set onSchemaChange"},
		{schema: wider, policy: sink.IgnoreSchemaChange, row: "map[id:1 m:map[k:map[a:4]]]"},
		{schema: wider, policy: sink.AddColumns, row: "map[extra:2 id:1 m:map[k:map[a:4 b:3]]]",
			logged: `"name":"kept" \"n\":12345678901234567890 \"name\":\"extra\" \"name\":\"b\"`},
		{schema: "id INT", row: "map[id:1]"},
		{schema: "id DOUBLE", policy: sink.AddColumns, err: "column id is long in the table and DOUBLE in the job"},
		{schema: "id BIGINT, `a b` INT", policy: sink.AddColumns, err: "cannot hold a space"},
		{schema: "id BIGINT, at ARRAY<TIMESTAMP_NTZ>", policy: sink.AddColumns, err: "delta.feature.timestampNtz"},
		{schema: "id BIGINT, _change_type STRING", policy: sink.AddColumns, err: "changeDataFeed reserves"},
		{schema: "extra INT", policy: sink.IgnoreSchemaChange, err: "no column is left"},
	} {
		dir := t.TempDir()
		putEntry(t, dir, 0, plainProtocol, metadata(table, `"delta.enableChangeDataFeed":"true"`))
		s := open(t, delta.Config{Path: dir, OnSchemaChange: c.policy})
		if wantError(t, write(t, s, "job", record(t, c.schema, value)), c.err); c.err != "" {
			continue
		}
		must(t, write(t, s, "job", record(t, c.schema, value)))
		if got := fmt.Sprint(deltatest.Files(t, dir)[0].Rows[0]); got != c.row {
			t.Errorf("%+v: got %s", c, got)
		}
		if changes := strings.Count(entry(t, dir, 1)+entry(t, dir, 2), "metaData"); changes != min(1, len(c.logged)) {
			t.Errorf("%+v: the table was changed %d times", c, changes)
		}
		for part := range strings.FieldsSeq(c.logged) {
			if !strings.Contains(entry(t, dir, 1), part) {
				t.Errorf("%s is not in\n%s", part, entry(t, dir, 1))
			}
		}
	}
}

func TestPartitionsFollowTheTable(t *testing.T) {
	dir := t.TempDir()
	putEntry(t, dir, 0, plainProtocol, metadata(rowFields, "", "part"))
	wantError(t, fill(t, open(t, delta.Config{Path: dir, PartitionBy: []string{"id"}}), 1), "partitioned by [part] and the job by [id]")
	s := open(t, delta.Config{Path: dir})
	wantError(t, write(t, s, "job", record(t, "id BIGINT", "{}")), `the table's partitionBy names "part"`)
	must(t, fill(t, s, 1))
	if f := deltatest.Files(t, dir)[0]; fmt.Sprint(f.PartitionValues, f.Rows) != "map[part:p:0 é] [map[id:0]]" {
		t.Errorf("got %+v", f)
	}
}

func TestAParquetSinksFolderIsRefused(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "_spark_metadata"), 0o700))
	wantError(t, fill(t, open(t, delta.Config{Path: dir}), 1), "CONVERT TO DELTA")
}

func TestRowsThatBreakNotNullAreRefused(t *testing.T) {
	dir := t.TempDir()
	putEntry(t, dir, 0, plainProtocol, metadata(strings.ReplaceAll(rowFields, "true", "false")+
		`,{"name":"l","type":{"type":"array","containsNull":false,"elementType":{"type":"struct","fields":[{"name":"x","type":"long","nullable":false}]}}}`+
		`,{"name":"m","type":{"type":"map","keyType":"string","valueType":"long","valueContainsNull":false}}`, "", "part"))
	rec := record(t, "id BIGINT, part STRING, l ARRAY<STRUCT<x: BIGINT>>, m MAP<STRING, BIGINT>",
		`{"l":[null],"m":{"a":null}}`, // sliced off
		`{"part":"a"}`,
		`{"id":0,"part":"a","l":[{"x":1}],"m":{"a":1}}`,
		`{"id":9,"part":""}`,
		`{"id":9,"part":"`+strings.Repeat("x", 300)+`"}`,
		`{"id":9,"part":"a","l":[{"x":1},null]}`,
		`{"id":9,"part":"a","l":[{}]}`,
		`{"id":9,"part":"a","m":{"a":1,"b":null}}`,
		`{"id":1,"part":"b"}`)
	a, err := stage(t, open(t, delta.Config{Path: dir}), "job", rec.NewSlice(1, rec.NumRows()))
	must(t, err)
	must(t, a.commit())
	want := []string{"{0 column id is null", "{2 partition column part is empty", "{3 partition column part would make",
		"{4 column l.element is null", "{5 column l.element.x is null", "{6 column m.value is null"}
	for i := range max(len(want), len(a.refusals)) {
		if len(want) != len(a.refusals) || !strings.HasPrefix(fmt.Sprint(a.refusals[i]), want[i]) {
			t.Fatalf("got refusals %v, want %v", a.refusals, want)
		}
	}
	wantIDs(t, dir, 2)
}
