package job

import (
	"fmt"
	"strings"
	"testing"
)

const (
	someEvents = aTopic + ", format: json, schema: n DATE, envelope: debezium"
	anUpsert   = "sinks: [sql: {connection: a, table: t, mode: upsert, key: n}]"
)

var changeCases = []keyCase{
	{section: "sources", others: aJSON, key: "envelope: Debezium", want: "Columns:n INT, _op STRING\n"},
	{section: "sources", others: aJSON, key: "envelope: debezium", want: `"envelope":"debezium"`},
	{section: "sources", others: someEvents, key: "encodings: {n: Timestamp}", want: `"encodings":{"n":"Timestamp"}`},
	{section: "sources", others: someEvents, key: "sourceColumns: [lsn, table]", want: "_op STRING, _source_lsn BIGINT, _source_table STRING\n"},
	{section: "sources", others: aJSON + ", keyFormat: string", key: "onTombstone: delete", want: "kafka_key STRING, _op STRING\n"},
	{section: "sql", others: aTable + ", key: offset, mode: upsert", key: "deleteWhen: offset > 7", want: "DeleteField:_weir_delete"},
	{section: "sql", others: aTable + ", key: offset, mode: upsert", key: "deleteWhen: offset > 7", want: `"expr":"offset \u003e 7`},
}

func TestChangeDataMistakes(t *testing.T) {
	for _, c := range []struct{ source, rest, want string }{
		{aTopic + ", envelope: debezium", anUpsert, "only with format: json or avro"},
		{someEvents + ", encodings: {n: Decimal}", anUpsert, "Decimal(SCALE)"},
		{someEvents + ", encodings: {m: Date}", anUpsert, `the column "m", which the schema lacks`},
		{someEvents + ", timestampFormat: epochMillis", anUpsert, "under encodings"},
		{someEvents + ", onTombstone: keep", anUpsert, "use skip or delete"},
		{someEvents + ", onBadRecord: permissive", anUpsert, "use deadLetter"},
		{aJSON + ", onTombstone: delete", anUpsert, "add keyFormat"},
		{aJSON + ", onTombstone: delete, keyFormat: json, keySchema: n BIGINT", anUpsert, "BIGINT in the key, and INT in the value"},
		{aTopic + ", format: json, schema: n INT NOT NULL, onTombstone: delete, keyFormat: json, keySchema: n INT", anUpsert, "no value for n, which is NOT NULL"},
		{someEvents, anUpsert + ", transforms: [select: [n]]", "keep _op in the transforms"},
		{aJSON, "sinks: [sql: {connection: a, table: t, deleteWhen: n > 1}]", "only with mode: upsert"},
		{aJSON, strings.Replace(anUpsert, "}", ", deleteWhen: m > 1}", 1), "deleteWhen: "},
		{aJSON, strings.Replace(anUpsert, "}", ", deleteWhen: n + 1}", 1), "BOOLEAN"},
		{aJSON, strings.Replace(anUpsert, "}", ", deleteWhen: n >}", 1), "deleteWhen: "},
	} {
		_, err := fixture{}.build(t, "{"+twoDatabases+", trigger: batch, sources: [{"+c.source+"}], "+c.rest+"}")
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s, %s: got %v, want %q", c.source, c.rest, err, c.want)
		}
	}
}

func TestOnlyTheLeftOfAJoinDeletes(t *testing.T) {
	const (
		rows    = aJSON
		changes = aJSON + ", envelope: debezium"
		join    = "join: {left: l, right: r, on: n, within: 1h}"
	)
	for _, c := range []struct{ left, right, steps, sink, want string }{
		{rows, changes, join, "}", "DeleteField: "},
		{rows, changes, join, "}, from: r", "DeleteField: "},
		{changes, rows, join, "}", "DeleteField:_weir_delete"},
		{changes, rows, join, "}, from: r", "DeleteField:_weir_delete"},
		{changes, changes, join, "}", "source r, the right side of a join, has an _op too; say which rows delete, as in deleteWhen: l__op = 'd'"},
		{changes, changes, "{from: l, drop: _op}, " + join, "}", "source r, the right side of a join, has an _op too"},
		{changes, changes, join, ", deleteWhen: l__op = 'd'}", "DeleteField:_weir_delete"},
	} {
		l, err := fixture{}.build(t, "{"+twoDatabases+", checkpoint: state, sources: [{id: l, "+c.left+"}, {id: r, "+c.right+"}], "+
			"transforms: ["+c.steps+"], sinks: [{sql: {connection: a, table: t, mode: upsert, key: n"+c.sink+"}]}")
		got := fmt.Sprint(err)
		if err == nil {
			got = settings(l)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
