package transform_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform"
	"github.com/weir/weir/engine/transform/internal/flowtest"
	"github.com/weir/weir/sink"
)

const perTenSeconds = "SELECT unix_seconds(window.start) AS s, count(*) AS n FROM input GROUP BY window(ts, '10 seconds')"

// onSeconds runs a query under a watermark of ten seconds on ts, which is t in seconds.
func onSeconds(query string, mode sink.OutputMode) transform.Config {
	c := inMode(query, mode)
	c.Steps = slices.Insert(c.Steps, 0, derive("ts", "timestamp_seconds(t)"),
		transform.Step{Watermark: &transform.Watermark{Column: "ts", Delay: 10 * time.Second}})
	return c
}

func inMode(query string, mode sink.OutputMode) transform.Config {
	return transform.Config{Steps: []transform.Step{{Query: query}}, Routes: []transform.Route{{OutputMode: mode}}}
}

func upserted(query string, key ...string) transform.Config {
	c := inMode(query, "")
	c.Routes[0].Upsert = &transform.Upsert{Key: key}
	return c
}

// compileEnding compiles anew, for a job with trigger: batch.
func (f *fixture) compileEnding(c transform.Config, columns string) {
	f.Helper()
	f.inputs = inputsOf(f.T, []string{columns})
	f.inputs[0].Ends = true
	plan, err := compile(c, f.inputs, flow.History{})
	f.must(err)
	f.plan = plan
}

// wantGroups is want for rows that come in no order.
func (f *fixture) wantGroups(sink int, rows string) {
	f.Helper()
	slices.Sort(f.worker.Written[sink])
	f.want(sink, rows)
}

func atSeconds(times ...int64) string {
	var text strings.Builder
	for _, t := range times {
		fmt.Fprintf(&text, `{"t":%d}`, t)
	}
	return text.String()
}

func TestKeysGroupAsInSparkAndKeepTheirTypes(t *testing.T) {
	for _, c := range []struct{ column, key, values, want string }{
		{"STRING", "CAST(x AS DOUBLE)", `"0.0" "-0.0" "NaN" "NaN" null null "1.5"`, "0,2 1.5,1 NaN,2 null,2"},
		{"STRING", "CAST(x AS FLOAT)", `"-0.0" "0.1"`, "0,1 0.1,1"},
		{"STRING", "x", `"" null "a" "A" "a"`, ",1 A,1 a,2 null,1"},
		{"STRING", "x", `"` + strings.Repeat("x", 300) + `"`, strings.Repeat("x", 300) + ",1"},
		{"TINYINT", "x", `-128 127 -128`, "-128,2 127,1"},
		{"BOOLEAN", "x", `true false true null`, "false,1 null,1 true,2"},
		{"DECIMAL(30,2)", "x", `"-1.25" "-1.25" "3"`, "-1.25,2 3,1"},
		{"DATE", "x", `"1969-12-31" "1969-12-31"`, "1969-12-31,2"},
		{"ARRAY<DOUBLE>", "x", `[0.0] [-0.0] [] [null] null`, "[0],2 [],1 [null],1 null,1"},
		{"STRUCT<a: INT, b: STRING>", "x", `{"a":1} {"a":1} {} null`, `null,1 {"a":1,"b":null},2 {"a":null,"b":null},1`},
	} {
		f := newFixture(t, inMode(fmt.Sprintf("SELECT %s AS x, count(*) AS n FROM input GROUP BY 1", c.key), sink.Complete), "x "+c.column)
		for value := range strings.FieldsSeq(c.values) {
			f.run(`{"x":` + value + `}`)
		}
		f.wantGroups(0, c.want)
	}
}

func TestAnAggregateWithoutKeysHasItsRowFromTheStart(t *testing.T) {
	f := newFixture(t, inMode("SELECT count(*) AS n, max(v) AS most FROM input WHERE v > 0", sink.Update), "v INT")
	for _, step := range [][2]string{{`{"v":0}`, "0,null"}, {`{"v":0}`, ""}, {`{"v":4}{"v":2}`, "2,4"}} {
		f.run(step[0])
		f.want(0, step[1])
	}
}

func TestALateRowIsRejectedAndOneWithoutATimeIsInNoWindow(t *testing.T) {
	f := newFixture(t, onSeconds(perTenSeconds, sink.Append), "t BIGINT")
	f.run(atSeconds(1, 9, 10, 20))
	f.want(0, "0,2")
	f.run(`{"t":9}{"t":null}{"t":10}{"t":30}`)
	f.want(0, "10,2")
	f.wantRejected(
		flowtest.Rejection{Fault: flow.Fault{Sink: flow.Shared, Late: true, Reason: "ends at 1970-01-01T00:00:10Z"}, Offset: 4, Value: "record 4"})
	if r := f.result; r.Late != 1 || r.Groups != 2 || r.GroupsUpdated != 2 || r.GroupsRemoved != 1 {
		t.Errorf("got %+v", r)
	}
}

func TestATimeWhoseWindowWouldOverflowIsBad(t *testing.T) {
	f := newFixture(t, inMode(perTenSeconds, sink.Update), "ts TIMESTAMP")
	f.run(`{"ts":9000000000000000000}{"ts":5}`)
	f.want(0, "0,1")
	f.wantRejected(flowtest.Rejection{Fault: flow.Fault{Sink: flow.Shared, Reason: "beyond 73,000 years"}, Value: "record 0"})
}

func TestAWrittenWindowStaysClosedWhateverTheWatermarkDoes(t *testing.T) {
	f := newFixture(t, onSeconds(perTenSeconds, sink.Append), "t BIGINT")
	f.run(atSeconds(slices.Repeat([]int64{15}, 32)...) + atSeconds(1_000_000))
	f.want(0, "10,32")
	f.run(atSeconds(slices.Repeat([]int64{16}, 32)...))
	if !f.result.Rewound {
		t.Fatal("the watermark did not go back")
	}
	longer := onSeconds(perTenSeconds, sink.Append)
	longer.Steps[1].Watermark.Delay = 15 * time.Second
	f.restart(longer, "t BIGINT")
	// Only the window that had rows is lost to the stray.
	f.run(atSeconds(17, 21, 22, 45))
	f.want(0, "20,2")
	if f.result.Late != 1 {
		t.Errorf("%d rows are late, want 1", f.result.Late)
	}

	// A second stray closes the first one's window, and the time before that stays open.
	f.run(atSeconds(2_000_000))
	f.wantGroups(0, "1000000,1 40,1")
	f.run(atSeconds(slices.Repeat([]int64{46}, 32)...))
	f.run(atSeconds(1_000_001, 51, 80))
	f.want(0, "50,1")
	if f.result.Late != 1 {
		t.Errorf("%d rows are late, want 1", f.result.Late)
	}
}

func TestAGroupThatStopsMeetingAConditionLeavesAnUpsert(t *testing.T) {
	c := upserted("SELECT k, 12 div sum(v) AS share FROM input GROUP BY k HAVING sum(v) > 0", "k")
	c.Routes = append(c.Routes, transform.Route{OutputMode: sink.Update})
	f := newFixture(t, c, "k STRING, v BIGINT")
	f.run(`{"k":"a","v":3}{"k":"b","v":4}{"k":"c","v":1}`)
	f.wantGroups(0, "a,4 b,3 c,12")
	f.run(`{"k":"a","v":-3}{"k":"b","v":2}`)
	f.wantGroups(0, "a[delete] b,2")
	f.wantGroups(1, "b,2")
	f.wantRejected()

	f.run(`{"k":"c","v":"9223372036854775807"}`)
	f.wantGroups(0, "c[delete]")
	f.wantGroups(1, "")
	f.wantRejected(flowtest.Rejection{Fault: flow.Fault{Sink: flow.Shared, Reason: "overflows BIGINT"}})
	f.run(`{"k":"c","v":"-9223372036854775806"}`)
	f.wantGroups(0, "c,6")
}

func TestAGroupWhoseExpressionFailsLeavesAnUpsert(t *testing.T) {
	f := newFixture(t, upserted("SELECT k, 12 div sum(v) AS share FROM input GROUP BY k", "k"), "k STRING, v BIGINT")
	f.run(`{"k":"a","v":0}`)
	f.want(0, "a[delete]")
	if len(f.worker.Rejected) != 1 {
		t.Errorf("rejected %+v, want the one group", f.worker.Rejected)
	}
}

func TestAggregatesThatWouldGoWrongAreRefused(t *testing.T) {
	with := func(c transform.Config, edit func(*transform.Config)) transform.Config {
		edit(&c)
		return c
	}
	changes := func(c *transform.Config) { c.Sources = []transform.Source{{Deletes: true}} }
	by := func(window string) transform.Config {
		return onSeconds("SELECT count(*) AS n FROM input GROUP BY "+window, sink.Append)
	}
	const perKey = "SELECT k, count(*) AS n FROM input GROUP BY k"
	for want, c := range map[string]transform.Config{
		"no group of a stream ever ends":           inMode(perKey, ""),
		"only a watermark closes a window":         inMode("SELECT count(*) FROM input GROUP BY window(timestamp_seconds(t), '1 hour')", ""),
		"a later step with state needs each group": inMode("SELECT max(n) AS n FROM ("+perKey+")", sink.Complete),
		"use append or complete":                   onSeconds("SELECT count(*) FROM input GROUP BY session_window(ts, '1 hour'), k", sink.Update),
		"limit of 100000 windows":                  by("window(ts, '2 days', '1 second')"),
		"groups by t, and the upsert's key (k)":    upserted("SELECT k, t, count(*) AS n FROM input GROUP BY k, t", "k"),
		"which changes":                            upserted(perKey, "k", "n"),
		"cannot follow an explode":                 upserted("SELECT k, explode(l) AS e FROM (SELECT k, collect_set(t) AS l FROM input GROUP BY k)", "k"),
		"cannot take a row back":                   with(inMode(perKey, sink.Update), changes),
		"sink 1 takes this aggregate with outputMo": with(inMode(perKey, sink.Update), func(c *transform.Config) {
			c.Routes = append(c.Routes, transform.Route{OutputMode: sink.Complete})
		}),
		"passes each row on only once": with(onSeconds("SELECT window, count(*) AS n FROM input GROUP BY window(ts, '1 hour')", sink.Complete),
			func(c *transform.Config) {
				c.Steps = append(c.Steps, transform.Step{Dedup: &transform.Dedup{Key: []string{"n"}}})
			}),
	} {
		_, err := compile(c, inputsOf(t, []string{"k STRING, t BIGINT, _op STRING"}), flow.History{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestChangeDataMayBeCountedAsEvents(t *testing.T) {
	inQuery := inMode("SELECT count(*) AS n FROM input WHERE _op = 'c'", sink.Update)
	before := inMode("SELECT count(*) AS n FROM input", sink.Update)
	before.Steps = slices.Insert(before.Steps, 0, transform.Step{Filter: "_op = 'c'"})
	for _, c := range []transform.Config{inQuery, before} {
		c.Sources = []transform.Source{{Deletes: true}}
		f := newFixture(t, c, "_op STRING")
		f.run(`{"_op":"c"}{"_op":"d"}{"_op":"c"}`)
		f.want(0, "2")
	}
}

func TestTotalsSurviveOnlyTheEditsThatKeepThemWhole(t *testing.T) {
	const query, columns = "SELECT k, count(*) AS n, sum(v) AS total FROM input GROUP BY k", "k INT, v INT"
	f := newFixture(t, inMode(query, sink.Update), columns)
	f.run(`{"k":-1,"v":5}`)
	f.restart(inMode("SELECT sum(i.V) AS s, COUNT(*) AS c, k FROM input i WHERE v > 0 GROUP BY k", sink.Complete), "k BIGINT, v BIGINT")
	f.must(f.plan.Fits(f.metadata))
	f.run(`{"k":-1,"v":2}`)
	f.want(0, "7,2,-1")

	for want, edited := range map[string][2]string{
		"had 64 bits and now has 32": {query, columns},
		"the job no longer has":      {"SELECT k, count(*) AS n, sum(v) AS total, max(v) AS most FROM input GROUP BY k", "k BIGINT, v BIGINT"},
	} {
		f.restart(inMode(edited[0], sink.Update), edited[1])
		if err := f.plan.Fits(f.metadata); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}

	f = newFixture(t, onSeconds(perTenSeconds, sink.Append), "t BIGINT")
	f.run(atSeconds(1, 30))
	if newer := strings.Replace(string(f.metadata), `"aggregate":{"version":1`, `"aggregate":{"version":2`, 1); !errors.Is(f.plan.Fits([]byte(newer)), flow.ErrNewer) {
		t.Errorf("a newer format is not told from damage: %s", newer)
	}
	for _, mode := range []sink.OutputMode{sink.Update, sink.Complete} {
		f.restart(onSeconds(perTenSeconds, mode), "t BIGINT")
		if err := f.plan.Fits(f.metadata); err == nil || !strings.Contains(err.Error(), "would leave some out") {
			t.Errorf("from append to %s: got %v", mode, err)
		}
	}
}

func TestAnIdleTimeoutWakesTheJobForTheFirstOpenWindow(t *testing.T) {
	c := onSeconds(perTenSeconds, sink.Append)
	c.Steps[1].Watermark.IdleTimeout = time.Minute
	f := newFixture(t, c, "t BIGINT")
	f.run(atSeconds(1, 12))
	wake := f.plan.Wake(f.metadata)
	if !wake.Equal(batchTime.Add(time.Minute)) {
		t.Fatalf("it wakes at %s", wake)
	}
	f.worker = &flowtest.Worker{}
	a, err := f.plan.Begin(flow.Batch{
		ID: 1, Time: wake, Outlook: flow.Outlook{Surveyed: true}, Store: f.store, Metadata: f.metadata, Workers: []flow.Worker{f.worker},
	})
	f.must(err)
	defer a.Close()
	r, err := a.Finish(t.Context())
	f.must(err)
	f.wantGroups(0, "0,1 10,1")
	if again := f.plan.Wake(r.Metadata); !again.IsZero() {
		t.Errorf("without a group it wakes at %s", again)
	}
}

func TestAnUpsertsKeyMustTellTheGroupsApart(t *testing.T) {
	const minutes, days = "window(ts, '1 minute')", "window(ts, '1 day')"
	for _, c := range []struct {
		groups         string
		kept, refusals []string
	}{
		{"k", []string{"k", "CAST(k AS BINARY)", "'a' || k"}, []string{"lower(k)", "substr(k, 1, 2)", "coalesce(k, '')", "CAST(k AS INT)", "k || NULL"}},
		{"lower(k)", []string{"lower(k)"}, []string{"trim(lower(k))"}},
		{"t", []string{"string(t)", "CAST(t AS DECIMAL(20,0))", "int(t + 1)"}, []string{"double(t)", "try_cast(t AS INT)", "t % 2", "t - t", "t + 0.5D"}},
		{"ts", []string{"string(ts)", "unix_micros(ts)"}, []string{"date(ts)", "unix_seconds(ts)"}},
		{"s", []string{"s"}, []string{"s.start"}},
		{
			minutes, []string{"window", "window.start", "window.end", "window_time(window)", "unix_timestamp(window.start)", "date_format(window.start, 'yyyy-MM-dd HH:mm')"},
			[]string{"to_date(window.start)", "hour(window.start)", "date_format(window.start, 'yyyy-MM-dd hh:mm')"},
		},
		{days, []string{"to_date(window.start)", "string(date(window.end))"}, []string{"date_format(window.start, 'MM-dd')"}},
	} {
		for _, key := range slices.Concat(c.kept, c.refusals) {
			config := upserted("SELECT "+key+" AS id, count(*) AS n FROM input GROUP BY "+c.groups, "id")
			_, err := compile(config, inputsOf(t, []string{"k STRING, t BIGINT, ts TIMESTAMP, s STRUCT<start: TIMESTAMP, end: TIMESTAMP>"}), flow.History{})
			if refused := err != nil && strings.Contains(err.Error(), "two groups may share"); refused != slices.Contains(c.refusals, key) || !refused && err != nil {
				t.Errorf("the key %s over GROUP BY %s gave %v", key, c.groups, err)
			}
		}
	}

	rolledUp := onSeconds("SELECT w.start AS id, max(n) AS n FROM (SELECT window AS w, count(*) AS n FROM input GROUP BY k, "+minutes+") GROUP BY w", sink.Append)
	rolledUp.Routes[0].Upsert = &transform.Upsert{Key: []string{"id"}}
	if _, err := compile(rolledUp, inputsOf(t, []string{"k STRING, t BIGINT"}), flow.History{}); err != nil {
		t.Errorf("the start of an earlier aggregate's window gave %v", err)
	}
}

func TestAGroupWithANullKeyLeavesAnUpsert(t *testing.T) {
	f := newFixture(t, upserted("SELECT k, sum(v) AS total FROM input GROUP BY k HAVING sum(v) > 0", "k"), "k STRING, v BIGINT")
	f.run(`{"v":3}`)
	f.run(`{"v":-3}`)
	f.wantGroups(0, "null[delete]")
}
