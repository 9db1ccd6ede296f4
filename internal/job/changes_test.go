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
		{aJSON, "sinks: [sql: {connection: a, table: t, deleteWhen: n > 1}]", "only with mode: upsert"},
		{aJSON, strings.Replace(anUpsert, "}", ", deleteWhen: m > 1}", 1), "deleteWhen: "},
		{aJSON, strings.Replace(anUpsert, "}", ", deleteWhen: n + 1}", 1), "deleteWhen: needs BOOLEAN, but (n + 1) is"},
		{aJSON, strings.Replace(anUpsert, "}", ", deleteWhen: n >}", 1), "deleteWhen: "},
	} {
		_, err := fixture{}.build(t, "{"+twoDatabases+", trigger: batch, sources: [{"+c.source+"}], "+c.rest+"}")
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s, %s: got %v, want %q", c.source, c.rest, err, c.want)
		}
	}
}

func TestStepsAfterWhichAnUpsertWouldNotEqualItsSourceAreRefused(t *testing.T) {
	const (
		plain      = aTopic + `, format: json, schema: "n INT, m INT, gone BOOLEAN, xs ARRAY<STRUCT<n: INT, gone: BOOLEAN>>"`
		events     = plain + ", envelope: debezium, sourceColumns: [lsn, table, pos, txId], metadata: [offset]"
		keyed      = events + ", keyFormat: json, keySchema: n INT"
		tombstones = plain + ", onTombstone: delete, keyFormat: json, keySchema: n INT"
		dedup      = "dedup: {within: 1h, key: "
		gone       = "key: n, deleteWhen: gone"
	)
	for _, c := range []struct{ source, steps, sink, want string }{
		{events, "select: [n]", "key: n", ""},
		{events, "explode: {column: xs, as: x}", "key: n", "cannot follow an explode"},
		{tombstones, "explode: {column: xs, as: x}", "key: n", "cannot follow an explode"},
		{plain, "explode: {column: xs, as: x}", gone, "cannot follow an explode"},
		{plain, "explode: {column: xs, as: x}, select: [x.*]", gone, ""},
		{plain, "explode: {column: xs, as: x}", "key: n", ""},
		{events, "explode: {column: xs, as: x}, derive: {k: x.n}", "key: [kafka_offset, k]", ""},

		{events, dedup + "n}", "key: n", "would drop a row's later changes"},
		{events, dedup + "_source_lsn}", "key: n", "would drop a row's later changes"},
		{tombstones, dedup + "[n, m]}", "key: n", "would drop a row's later changes"},
		{plain, dedup + "n}", gone, "would drop a row's later changes"},
		{plain, dedup + "[n, m]}", gone, ""},
		{events, "filter: _source_table = 't', " + dedup + "[n, _source_lsn]}, filter: m > 0", "key: n", ""},
		{events, "filter: m > 0, " + dedup + "[n, _source_lsn]}", "key: n", "move the filter after it"},
		{events, "drop: _op, " + dedup + "[n, _source_lsn]}", "key: n", "needs _op after this step"},

		{events, "filter: _source_table = 't' AND m > 0", "key: n", ""},
		{events, "filter: _op = 'd' OR m > 0", "key: n", ""},
		{events, "filter: _source_table = 't' OR m > 0", "key: n", "reads both the row and _source_table"},
		{events, "derive: {t: now()}, filter: m > year(t)", "key: n", "time alone"},
		{events, "derive: {t: now()}", "key: n", ""},

		{events, "derive: {k: current_date()}", "key: [n, k]", "made from the current time"},
		{keyed, "derive: {k: n * 2}", "key: k", ""},
		{keyed, "derive: {n: n + m}", "key: n", "made from m, and the records' key is (n)"},
		{keyed, "filter: m > 0", "key: id, mapping: {m: id}", "made from m"},
		{tombstones, "filter: m > 0", "key: [n, m]", "made from m, which a tombstone lacks"},
		{plain + ", onTombstone: delete, keyFormat: string", "", "key: n", "made from n, which a tombstone lacks"},
		{plain + ", onTombstone: delete, keyFormat: string", "", "key: kafka_key", ""},
		{events, "", "key: n, sequenceBy: _source_pos", "starts anew in each file"},
		{events, "", "key: n, sequenceBy: _source_txId", "do not commit in that order"},
	} {
		l, err := fixture{}.build(t, "{"+twoDatabases+", checkpoint: state, sources: [{"+c.source+"}], transforms: ["+c.steps+"], "+
			"sinks: [{sql: {connection: a, table: t, mode: upsert, "+c.sink+"}}, {parquet: {path: log}}]}")
		if err == nil {
			err = l.checkColumns()
		}
		if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s into %s: got %v, want %q", c.steps, c.sink, err, c.want)
		}
	}
}

func TestAnUpsertFollowsAJoinOnlyIfNothingDeletes(t *testing.T) {
	const (
		rows    = aJSON
		changes = aJSON + ", envelope: debezium"
		join    = "join: {left: l, right: r, on: n, within: 1h}"
		refusal = "cannot follow a join"
	)
	for _, c := range []struct{ left, right, steps, sink, want string }{
		{rows, changes, join, "}", "DeleteField: "},
		{rows, changes, join, "}, from: r", "DeleteField: "},
		{rows, rows, join, ", deleteWhen: n > 1}", refusal},
		{changes, rows, join, "}", refusal},
		{changes, rows, join, "}, from: r", refusal},
		{changes, changes, join, "}", refusal},
		{changes, changes, "{from: l, drop: _op}, " + join, "}", refusal},
		{changes, changes, join, ", deleteWhen: l__op = 'd'}", refusal},
	} {
		l, err := fixture{}.build(t, "{"+twoDatabases+", checkpoint: state, sources: [{id: l, "+c.left+"}, {id: r, "+c.right+"}], "+
			"transforms: ["+c.steps+"], sinks: [{sql: {connection: a, table: t, mode: upsert, key: n"+c.sink+"}]}")
		if err == nil {
			err = l.checkColumns()
		}
		got := fmt.Sprint(err)
		if err == nil {
			got = settings(l)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
