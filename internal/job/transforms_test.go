package job

import (
	"strings"
	"testing"

	"github.com/weir/weir/internal/job/params"
	"github.com/weir/weir/internal/spark/ddl"
)

const (
	twoSources = "sources: [{id: a, " + aTopic + ", format: json, schema: 'n INT, m INT, ts TIMESTAMP, xs ARRAY<INT>'}, " +
		"{id: b, " + aTopic + ", format: json, schema: 'n BIGINT, at TIMESTAMP, ts TIMESTAMP'}]"
	oneSource = "sources: [{id: a, " + aTopic + ", format: json, schema: 'n INT, m INT, ts TIMESTAMP, xs ARRAY<INT>'}]"
	aDedup    = "key: n, within: 1s"
	aJoin     = "left: a, right: b, on: n, within: 1s"
)

// The transcripts of cmd/weir show what each of these does to the rows.
var transformCases = []keyCase{
	{section: "transforms", others: "filter: n > 1", key: "filter: n > 2", want: `{"filter":"n \u003e 2"}`},
	{section: "transforms", others: "filter: n > 1", replaces: "filter", key: "derive: {k: n + 1}", want: `"derive":[{"name":"k","expr":"n + 1"}]`},
	{section: "transforms", others: "filter: n > 1", replaces: "filter", key: "select: 'n, nvl(n, m) AS k'", want: `"select":["n","nvl(n, m) AS k"]`},
	{section: "transforms", others: "filter: n > 1", replaces: "filter", key: "drop: [n, m]", want: `"drop":["n","m"]`},
	{section: "transforms", others: "filter: n > 1", replaces: "filter", key: "query: SELECT n FROM a", want: `{"query":"SELECT n FROM a"}`},
	{section: "transforms", others: "filter: n > 1", replaces: "filter", key: "queryFile: q.sql", want: `{"query":"SELECT m FROM input"}`},
	{section: "transforms", others: "filter: n > 1", key: "from: a", want: `"steps":[{"from":["a"]`},
	{section: "sinks", others: "console: {}", key: "from: a", want: `"routes":[{"from":["a"]`},
	{section: "sinks", others: "console: {}", key: "transforms: [drop: n]", want: `"routes":[{"steps":[{"drop":["n"]`},
	{section: "sinks", others: "console: {}, transforms: [drop: n]", key: "outputMode: Update", want: `"outputMode":"update"`},
	{section: "explode", others: "column: xs", key: "column: array(n)", want: `"column":"array(n)"`},
	{section: "explode", others: "column: xs", key: "as: x", want: `"as":["x"]`},
	{section: "explode", others: "column: xs", key: "outer: true", want: `"outer":true`},
	{section: "watermark", others: "column: at, delay: 1s", key: "column: ts", want: `"column":"ts"`},
	{section: "watermark", others: "column: ts, delay: 1s", key: "delay: 0s", want: `"delay":0`},
	{section: "watermark", others: "column: ts, delay: 1s", key: "idleTimeout: 2s", want: `"idleTimeout":2000000000`},
	{section: "join", others: aJoin, key: "idleTimeout: 2s", want: `"idleTimeout":2000000000`},
	{section: "dedup", others: aDedup, key: "key: [n, m]", want: `"key":["n","m"]`},
	{section: "dedup", others: aDedup, key: "eventTime: ts", want: `"eventTime":"ts"`},
	{section: "dedup", others: aDedup, key: "within: 2s", want: `"within":2000000000`},
	{section: "dedup", others: aDedup, key: "lateness: 0s", want: `"lateness":0`},
	{section: "lateDedup", others: aDedup, key: "onLate: deadLetter", want: `"deadLetterLate":true`},
	{section: "join", others: "left: b, right: b, on: n, within: 1s", key: "left: a", want: `"left":"a"`},
	{section: "join", others: "left: a, right: a, on: n, within: 1s", key: "right: b", want: `"right":"b"`},
	{section: "join", others: aJoin, key: "on: m = n", want: `"on":["m = n"]`},
	{section: "join", others: aJoin, key: "type: left", want: `"outer":true`},
	{section: "join", others: aJoin, key: "match: latest", want: `"latest":true`},
	{section: "join", others: aJoin, key: "eventTime: [ts, at]", want: `"eventTime":["ts","at"]`},
	{section: "join", others: aJoin, key: "within: 2s", want: `"within":2000000000`},
	{section: "join", others: aJoin, key: "lateness: 3s", want: `"lateness":3000000000`},
	{section: "lateJoin", others: aJoin, key: "onLate: deadLetter", want: `"deadLetterLate":true`},
}

var transformJobs = map[string]string{
	"transforms": "{" + oneSource + ", sinks: [console], transforms: [{@}]}",
	"sinks":      "{" + oneSource + ", sinks: [{@}]}",
	"explode":    "{" + oneSource + ", sinks: [console], transforms: [explode: {@}]}",
	"watermark":  "{" + oneSource + ", sinks: [console], transforms: [watermark: {@}]}",
	"dedup":      "{" + oneSource + ", sinks: [console], transforms: [dedup: {@}]}",
	"lateDedup":  "{" + oneSource + ", sinks: [console], deadLetter: console, transforms: [dedup: {@}]}",
	"join":       "{" + twoSources + ", sinks: [console], transforms: [join: {@}]}",
	"lateJoin":   "{" + twoSources + ", sinks: [console], deadLetter: console, transforms: [join: {@}]}",
}

func TestAMistakeInAStepNamesItsLineAndColumn(t *testing.T) {
	const one, two = oneSource + "\nsinks: [console]\ntransforms:\n", twoSources + "\nsinks: [console]\ntransforms:\n"
	for _, c := range []struct{ job, want string }{
		{one + "- filter: n > 1 AND q < 2", "4: filter: column 11 of the expression: "},
		{one + "- filter: n >", "4: filter: column 4 of the expression: "},
		{one + "- filter: xs", "4: filter: column 1 of the expression: "},
		{one + "- filter: n > ${MIN}", "4: filter: column 5 of the expression: ${…} is not replaced in an expression; write :MIN"},
		{one + "- filter: n > '${MIN}'", "4: filter: column 6 of the expression: ${…} is not replaced in an expression; write :MIN"},
		{one + "- filter: n > :MIN", "4: filter: column 5 of the expression: "},
		{one + "- derive:\n    a: n\n    b: nope(n)", "6: derive.b: column 1 of the expression: "},
		{one + "- derive:\n    a: b\n    b: n", "5: derive.a: column 1 of the expression: "},
		{one + "- derive: {a: n, A: m}", `4: derive.A: the name "A" is empty or repeats`},
		{one + "- derive: {}", "4: derive: is empty"},
		{one + "- select:\n  - n\n  - 1 + q", "6: select: column 5 of the expression: "},
		{one + "- select: n, m AS N", "4: select: two columns are called N"},
		{one + "- select: [n, nvl(m, n)]", `4: select: column 6 of the expression: expected "," or ")", found the end; inside […]`},
		{one + "- drop: n\n- filter: n > 1", "5: filter: column 1 of the expression: "},
		{one + "- drop: q", "4: drop: there is no column q; the columns are n, m, ts, xs"},
		{one + "- drop: n, m, ts, xs", "4: drop: it leaves no column"},
		{one + "- explode: {column: n}", "4: column: needs an array or a map, and this is INT"},
		{one + "- explode: {column: xs, as: [k, v]}", "4: as: needs one name"},
		{one + "- filter: 'true'\n  drop: n", "5: drop: cannot go with filter of line 4"},
		{one + "- from: a", "4: transforms: this entry needs filter, derive"},
		{one + "- where: n > 1", `4: unknown key "where" in transforms; did you mean "filter"`},
		{one + "- filter: n > 1\n  from: c", `5: from: there is no source "c" here; choose from a`},
		{one + "- dedup: {key: n, lateness: 1s}", "4: lateness: has no meaning without within"},
		{two + "- join: {left: a, right: b, on: n}", "4: within: this key is required"},
		{one + "- watermark: {column: ts}", "4: delay: this key is required"},
		{one + "- watermark: {column: n, delay: 1m}", "4: column: n is INT, and an event time must be a TIMESTAMP"},
		{one + "- watermark: {column: at, delay: 1m}", "4: column: there is no column at; name one of n, m, ts, xs"},
		{one + "- watermark: {column: ts, delay: 1m}\n- drop: ts\n- dedup: {key: n, within: 1s}", "6: dedup: the watermark's column is no longer"},
		{two + "- watermark: {column: at, delay: 1m}\n- join: {left: a, right: b, on: n, within: 1s}", "5: join: source a has no watermark"},
		{one + "- dedup:\n    key: n\n    within: 1s\n    eventTime: xs", "7: eventTime: column 1 of the expression: "},
		{one + "- dedup: {key: 'map(n, m)', within: 1s}", "4: key: a map cannot be a key"},
		{one + "- dedup: {key: n, within: 1s, onLate: deadLetter}", "4: onLate: deadLetter needs a sink"},
		{two + "- join: {left: a, right: c, on: n, within: 1s}", `4: right: there is no source "c"`},
		{two + "- join: {left: a, right: a, on: n, within: 1s}", "4: right: these are the same rows"},
		{two + "- join: {left: a, right: b, on: m, within: 1s}", "4: on: in source b, column 1 of the expression: "},
		{two + "- join: {left: a, right: b, on: ts = n, within: 1s}", "4: on: the key is TIMESTAMP in source a, and integer in source b"},
		{two + "- join: {left: a, right: b, on: a.n = b.n AND a.ts < b.at, within: 1s}", "4: on: a join matches equal keys only"},
		{two + "- join: {left: a, right: b, on: n, within: 1s, eventTime: at}", "4: eventTime: in source a, column 1"},
		{two + "- filter: 'true'", "2: sinks: source b does not fit the sources before it: column n is both INT and BIGINT"},
		{twoSources + "\nsinks:\n- console:\n  from: a", "4: from: no sink takes the rows of source b"},
		{oneSource + "\nsinks:\n- console:\n  transforms:\n  - dedup: {key: q, within: 1s}", "5: key: column 1"},
		{oneSource + "\nsinks:\n- console:\n  transforms:\n  - drop: m\n  - select: m", "6: select: column 1"},
		{"sources: [{" + aTopic + ", onBadRecord: deadLetter}]\nsinks: [console]\ndeadLetter: {console: {}, from: a}", "3: from: the dead-letter sink takes every"},
	} {
		_, err := fixture{}.build(t, c.job)
		if err == nil || !strings.HasPrefix(err.Error(), "jobs/job.yaml:"+c.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got  %v\nwant jobs/job.yaml:%s\nfor\n%s", err, c.want, c.job)
		}
	}
}

func TestJoinedColumnsThatClashGetTheirSourcesIDs(t *testing.T) {
	for on, want := range map[string]string{
		"n":            "n INT, m INT, a_ts TIMESTAMP, xs ARRAY<INT>, at TIMESTAMP, b_ts TIMESTAMP",
		"b.n = a.m":    "n INT, m INT, a_ts TIMESTAMP, xs ARRAY<INT>, at TIMESTAMP, b_ts TIMESTAMP",
		"'N, ts = at'": "n INT, m INT, ts TIMESTAMP, xs ARRAY<INT>, b_ts TIMESTAMP",
		"abs(n)":       "a_n INT, m INT, a_ts TIMESTAMP, xs ARRAY<INT>, b_n BIGINT, at TIMESTAMP, b_ts TIMESTAMP",
	} {
		l := fixture{}.mustBuild(t, "{"+twoSources+", sinks: [console], transforms: [join: {left: a, right: b, within: 1s, on: "+on+"}]}")
		schemas, err := l.job.Query.Schemas()
		if err != nil || ddl.Format(schemas[0]) != want {
			t.Errorf("on: %s gives %v, %v; want %s", on, ddl.Format(schemas[0]), err, want)
		}
	}
}

func TestTheDefinitionFollowsStepsAndTheirParameters(t *testing.T) {
	const plain, filtered = oneSource + "\nsinks: [console]\n", oneSource + "\nsinks: [console]\ntransforms: [filter: 'n > :MIN']"
	define := func(f fixture, job string) string { return f.mustBuild(t, job).job.Query.Definition }
	if define(fixture{}, plain) != define(fixture{}, plain+"transforms: []") {
		t.Error("an empty list of transforms is an edit")
	}
	one, two := define(withParams("MIN", "1"), filtered), define(withParams("MIN", "2"), filtered)
	if one == two || !strings.HasPrefix(one, define(fixture{}, plain)+"transforms ") {
		t.Errorf("the definitions are\n%s%s", one, two)
	}
	line := func(value string) fixture { return fixture{params: params.Set{Line: params.Values{"MIN": value}}} }
	if define(line("1"), filtered) != define(line("2"), filtered) {
		t.Error("the lines of --each are different jobs")
	}
	if unused := withParams("MIN", "1").mustBuild(t, filtered).job.Unused; len(unused) > 0 {
		t.Errorf("%v counts as unused", unused)
	}
}
