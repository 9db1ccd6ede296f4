package transform_test

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform"
	"github.com/weir/weir/engine/transform/internal/flowtest"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/internal/spark/query"
	"github.com/weir/weir/sink"
)

const (
	saleColumns = "id INT, who STRING, n INT, ts TIMESTAMP, xs ARRAY<INT>, s STRUCT<v: INT, w: STRING>"
	saleRows    = `{"id":1,"who":"ann","n":10,"ts":"2026-01-01T00:00:10Z","xs":[1,2],"s":{"v":1,"w":"p"}}
		{"id":2,"who":"bob","n":0,"ts":"2026-01-01T00:00:50Z","xs":[],"s":{"v":2,"w":"q"}}
		{"id":3,"who":"ann","n":5,"ts":"2026-01-01T00:01:10Z","xs":[3]}`
	visitColumns = "id BIGINT, page STRING, ts TIMESTAMP"
	visitRows    = `{"id":1,"page":"home","ts":"2026-01-01T00:00:20Z"} {"id":3,"page":"cart","ts":"2026-01-01T00:09:00Z"}`
)

// querying gives the first sink the result of a query, which may look people up. The second takes every source.
func querying(t *testing.T, mode sink.OutputMode, sql string) transform.Config {
	people := flowtest.Table(t, "name STRING, city STRING, age INT", `{"name":"ann","city":"Oslo","age":30} {"name":"cy","city":"Rome","age":9}`)
	return transform.Config{
		Routes: []transform.Route{{OutputMode: mode, Steps: []transform.Step{{Query: sql}}}, {Steps: []transform.Step{{Select: []string{"ts"}}}}},
		Tables: map[string]transform.Table{"People": {Table: people}},
		Params: map[string]string{"LEAST": "5", "SPAN": "1 minute"},
	}
}

type queryCase struct{ sql, columns, rows string }

// runQueries sorts the rows, unless the query does.
func runQueries(t *testing.T, mode sink.OutputMode, cases []queryCase) {
	for _, c := range cases {
		t.Run(c.sql, func(t *testing.T) {
			f := newFixture(t, querying(t, mode, c.sql), saleColumns, visitColumns)
			f.must(flowtest.LoadTables(t.Context(), f.plan, batchTime, 1<<20))
			f.run(saleRows, visitRows)
			if got := strings.NewReplacer(" NOT NULL", "", "`", "").Replace(ddl.Format(f.plan.Schema(0))); c.columns != "" && got != c.columns {
				t.Errorf("the columns are %s, want %s", got, c.columns)
			}
			if !strings.Contains(c.sql, "ORDER BY") {
				slices.Sort(f.worker.Written[0])
			}
			f.want(0, c.rows)
			f.wantRejected()
		})
	}
}

func TestQueriesWithoutState(t *testing.T) {
	runQueries(t, sink.Append, []queryCase{
		{"\uFEFFselect /*+ REPARTITION(3) */ ID, /* a /* nested */ one */ x.Who w -- why\nFROM a AS x WHERE n >= :LEAST ;", "ID INT, w STRING", "1,ann 3,ann"},
		{"SELECT id + 1, upper(a.who), s.v, a.s.w, CAST(n AS STRING) FROM a WHERE id = 1",
			"(id + 1) INT, upper(who) STRING, v INT, w STRING, n STRING", "2,ANN,1,p,10"},
		{"SELECT * EXCEPT (ts, xs, s), s.* FROM a WHERE id = 2", "id INT, who STRING, n INT, v INT, w STRING", "2,bob,0,2,q"},
		{"SELECT n + 1 AS m, m * 2 AS k, k + m FROM a WHERE id = 3", "m INT, k INT, (lateralAliasReference(k) + lateralAliasReference(m)) INT", "6,12,18"},
		{"SELECT id AS n, n AS m FROM a WHERE id = 1", "", "1,10"},
		{"SELECT id FROM (SELECT id, 1 / n AS fails FROM a)", "", "1 2 3"},
		{"SELECT 10 div n FROM a WHERE n <> 0 AND 10 / n > 1", "", "2"},
		{"SELECT transform(xs, id -> id + n)[0], to_json(struct(t.*)) FROM (SELECT xs, n FROM a WHERE id = 3) t", "", `8,{"xs":[3],"n":5}`},
		{"SELECT timestampdiff(SECOND, TIMESTAMP'2026-01-01', ts) FROM a", "", "10 50 70"},
		{"SELECT CAST(d AS BIGINT) AS d FROM (SELECT ts - TIMESTAMP'2026-01-01' AS d FROM a) WHERE d > INTERVAL 1 MINUTE", "", "70"},
		{"WITH big (k, m) AS (SELECT id, n FROM a WHERE n > 0), a AS (SELECT k FROM big) SELECT k FROM a UNION ALL SELECT m FROM big", "k INT", "1 10 3 5"},
		{"SELECT id, NULL AS page FROM a WHERE id = 2 UNION ALL (SELECT id, page FROM b)", "id BIGINT, page STRING", "1,home 2,null 3,cart"},
		{"SELECT 1 AS one FROM (SELECT n FROM a UNION ALL SELECT 1.5 FROM b)", "", "1 1 1 1 1"},
		{"SELECT who, page FROM input WHERE who = 'bob' OR page = 'cart'", "", "bob,null null,cart"},
		{"SELECT id, t.x FROM a LATERAL VIEW explode(xs) t AS x", "id INT, x INT", "1,1 1,2 3,3"},
		{"SELECT id, pos, col FROM a LATERAL VIEW OUTER posexplode(xs) t", "id INT, pos INT, col INT", "1,0,1 1,1,2 2,null,null 3,0,3"},
		{"SELECT id, e.x FROM a, LATERAL explode(xs) AS e(x) WHERE x > 2", "", "3,3"},
		{"SELECT explode(xs) AS x, x * n AS y FROM a", "x INT, y INT", "1,10 2,20 3,15"},
		{"SELECT posexplode(map(who, n)) AS (i, k, v) FROM a WHERE id = 1", "i INT, k STRING, v INT", "0,ann,10"},
		{"SELECT explode(map(who, n)), inline(array(s)) FROM a WHERE id = 1", "key STRING, value INT, v INT, w STRING", "ann,10,1,p"},
		{"SELECT id, minute(w.start), second(w.end) FROM (SELECT id, window(ts, '1 minute', '30 seconds') w FROM a WHERE id = 3)", "", "3,0,30 3,1,0"},
		{"SELECT string(window(CAST(ts AS TIMESTAMP_NTZ), '1 minute', '1 minute', '15 seconds').start) AS s FROM a WHERE id = 1", "", "2025-12-31 23:59:15"},
	})
}

func TestQueriesThatLookUp(t *testing.T) {
	runQueries(t, sink.Append, []queryCase{
		{"SELECT id, city FROM a JOIN people ON who = name", "id INT, city STRING", "1,Oslo 3,Oslo"},
		{"SELECT id, p.city FROM a LEFT JOIN people p ON p.name = who AND n > 5", "", "1,Oslo 2,null 3,null"},
		{"SELECT id, city FROM people RIGHT JOIN a ON name = who WHERE city IS NULL", "", "2,null"},
		{"SELECT id, age FROM people, a WHERE upper(name) = upper(who) AND n < age - 20", "", "3,30"},
		{"SELECT * FROM (SELECT id, who FROM a) LEFT JOIN (SELECT name AS who, 1 AS one FROM people WHERE age > 9) USING (who)",
			"who STRING, id INT, one INT", "ann,1,1 ann,3,1 bob,2,null"},
		{"SELECT id, CAST(d AS INT) FROM a LEFT JOIN (SELECT name, INTERVAL 2 DAYS AS d FROM people) ON who = name", "", "1,2 2,null 3,2"},
		{"SELECT id FROM a LEFT SEMI JOIN people ON who = name", "", "1 3"},
		{"SELECT id FROM a ANTI JOIN people ON who = name", "", "2"},
		{"SELECT x.city, y.city AS other FROM a JOIN people x ON who = x.name JOIN people y ON y.age < n", "", "Oslo,Rome"},
	})
}

func TestQueriesThatRemember(t *testing.T) {
	const watermarked = "a WATERMARK ts DELAY OF INTERVAL 1 MINUTE JOIN STREAM(b) WATERMARK ts DELAY OF INTERVAL 1 MINUTE v"
	runQueries(t, sink.Append, []queryCase{
		{"SELECT DISTINCT who FROM a", "who STRING", "ann bob"},
		{"SELECT who FROM a GROUP BY who", "", "ann bob"},
		{"SELECT id FROM a UNION SELECT id FROM b", "id BIGINT", "1 2 3"},
		{"SELECT a.id, page FROM a JOIN b ON a.id = b.id", "id INT, page STRING", "1,home 3,cart"},
		{"SELECT id, page FROM " + watermarked + " USING (id) WHERE v.ts BETWEEN a.ts AND a.ts + INTERVAL 10 SECONDS", "", "1,home"},
		{"SELECT page FROM " + watermarked + " ON a.id = v.id AND a.ts > v.ts - INTERVAL 10 SECONDS", "", ""},
		{"SELECT page FROM " + watermarked + " ON a.id = v.id AND v.ts - a.ts > INTERVAL 10 SECONDS", "", "cart"},
		{"SELECT x.id, y.id AS other FROM a x JOIN a y ON x.s.v <=> y.s.v AND x.who = y.who", "", "1,1 2,2 3,3"},
	})
}

func TestQueriesThatAggregate(t *testing.T) {
	runQueries(t, sink.Complete, []queryCase{
		{"SELECT who, count(*), sum(n), count(DISTINCT n > 0) FROM a GROUP BY who",
			"who STRING, count(1) BIGINT, sum(n) BIGINT, count(DISTINCT (n > 0)) BIGINT", "ann,2,15,1 bob,1,0,1"},
		{"SELECT count(*) FROM a", "count(1) BIGINT", "3"},
		{"SELECT count(*) FROM input", "", "5"},
		{"SELECT upper(who) AS u, max(n) - min(n) AS d, d + 1 AS e FROM a GROUP BY u", "u STRING, d INT, e INT", "ANN,5,6 BOB,0,1"},
		{"SELECT length(upper(WHO)), 1 + n % 2, count(1) FROM a GROUP BY upper(a.who), n % 2 + 1", "", "3,1,1 3,1,1 3,2,1"},
		{"SELECT CAST(ts AS DATE), s.v > 1, count(*) c FROM a GROUP BY 1, 2", "ts DATE, (s.v > 1) BOOLEAN, c BIGINT",
			"2026-01-01,false,1 2026-01-01,null,1 2026-01-01,true,1"},
		{"SELECT sum(n) m, 'x' AS c, who, m * 2 AS d FROM a GROUP BY ALL", "", "0,x,bob,0 15,x,ann,30"},
		{"SELECT who, sum(n) AS n FROM a GROUP BY who HAVING n > 5 AND min(n) = 5", "", "ann,15"},
		{"SELECT 30 div sum(n) FROM a GROUP BY who HAVING sum(n) <> 0", "", "2"},
		{"SELECT sum(10 div n) FILTER (WHERE n <> 0), last(s.v) IGNORE NULLS AS v FROM a", "sum((10 div n)) FILTER (WHERE (NOT (n = 0))) BIGINT, v INT", "3,2"},
		{"SELECT who, explode(collect_list(n)) AS x, x + 1 AS y FROM a GROUP BY who", "", "ann,10,11 ann,5,6 bob,0,1"},
		{"SELECT minute(window.start) m, count(*) c FROM a GROUP BY window(ts, :SPAN)", "", "0,2 1,1"},
		{"SELECT window(ts, INTERVAL 1 HOUR), window_time(window) FROM a GROUP BY 1 HAVING false",
			"window STRUCT<start: TIMESTAMP, end: TIMESTAMP>, window_time(window) TIMESTAMP", ""},
		{"SELECT second(w.start), count(*) FROM (SELECT window(ts, '1 minute', '30 seconds') w FROM a) GROUP BY w", "", "0,1 0,2 30,1 30,2"},
		{"SELECT max(second(window.start)), count(*) FROM a GROUP BY window(ts, '1 minute', '30 seconds')", "", "0,1 0,2 30,1 30,2"},
		{"SELECT second(session_window.end), count(*) FROM a GROUP BY session_window(ts, if(n = 0, '30 seconds', '5 seconds')), 'all'", "", "15,1 20,2"},
		{"SELECT count(*) FROM (SELECT session_window(ts, '1 second') s FROM a WATERMARK ts DELAY OF INTERVAL 0 SECONDS GROUP BY 1, who) GROUP BY s", "", "1 1"},
		{"SELECT DISTINCT who FROM a ORDER BY who DESC", "", "bob ann"},
		{"SELECT count(*) FROM (SELECT DISTINCT who FROM a)", "", "2"},
		{"SELECT id FROM a GROUP BY id ORDER BY max(s.v) DESC NULLS FIRST", "id INT", "3 2 1"},
		{"SELECT who, id FROM a GROUP BY 1, 2 ORDER BY ALL DESC", "", "bob,2 ann,3 ann,1"},
		{"SELECT id, max(s.v) AS n FROM a GROUP BY id ORDER BY n", "", "3,null 1,1 2,2"},
		{"SELECT who, id FROM a GROUP BY who, id ORDER BY a.who, -id LIMIT 2", "", "ann,3 ann,1"},
		{"SELECT id FROM a GROUP BY id ORDER BY 1 DESC LIMIT :LEAST OFFSET 1", "", "2 1"},
		{"SELECT id + 1 FROM (SELECT id, sum(n) FROM a GROUP BY id ORDER BY sum(n) LIMIT 1)", "", "3"},
		{"SELECT count(*) c FROM a UNION ALL SELECT count(*) FROM b ORDER BY c", "", "2 3"},
		{"SELECT city, sum(n) FROM a LEFT JOIN people ON who = name GROUP BY city", "", "Oslo,15 null,0"},
	})
}

func TestAQuerysMistakeHasItsPlace(t *testing.T) {
	// Each query has a ^ where its mistake is.
	for sql, phrase := range map[string]string{
		"^INSERT INTO t SELECT * FROM a":                                   "one SELECT",
		"SELECT id FROM a; ^SELECT id FROM a":                              "one statement",
		"SELECT id, ^FROM a":                                               "expected a value",
		"SELECT 1^":                                                        "add FROM input",
		"SELECT sum(n) ^OVER (PARTITION BY who) FROM a":                    "max_by",
		"SELECT id FROM a WHERE who IN (^SELECT name FROM people)":         "SEMI JOIN",
		"SELECT id FROM a WHERE EXISTS (^SELECT 1 FROM people)":            "SEMI JOIN",
		"SELECT who FROM a GROUP BY ^ROLLUP (who)":                         "UNION ALL",
		"SELECT who FROM a GROUP BY who ^WITH CUBE":                        "UNION ALL",
		"SELECT * FROM a ^FULL OUTER JOIN b USING (id)":                    "LEFT JOIN",
		"SELECT * FROM a ^PIVOT (sum(n) FOR who IN ('ann'))":               "FILTER",
		"SELECT id FROM a ^EXCEPT SELECT id FROM b":                        "ANTI JOIN",
		"SELECT id FROM ^db.a":                                             "one part",
		"SELECT id\nFROM ^peple":                                           "did you mean",
		"SELECT id,\n  1 + ^whoo FROM a":                                   `unknown column "whoo"; did you mean`,
		"SELECT ^a.id FROM a x":                                            "the tables here are x",
		"SELECT s.^z FROM a":                                               `unknown field "z"`,
		"SELECT id FROM a WHERE\n\n  xs ^+ 1 > 0":                          "needs numbers",
		"SELECT id FROM a WHERE ^n":                                        "needs a BOOLEAN",
		"SELECT ^id FROM a JOIN b ON a.id = b.id":                          "write a.id or b.id",
		"SELECT id, ^n AS ID FROM a":                                       "two columns of the result",
		"SELECT ^NULL AS x FROM a":                                         "CAST(NULL AS STRING)",
		"SELECT who, ^n FROM a GROUP BY who":                               "neither in GROUP BY",
		"SELECT who FROM a GROUP BY ^2":                                    "no column 2",
		"SELECT id FROM a WHERE ^count(*) > 1":                             "use HAVING",
		"SELECT max(^count(*)) FROM a":                                     "another aggregate",
		"SELECT ^count(*) FROM a GROUP BY 1":                               "cannot be in GROUP BY",
		"SELECT ^sum(xs) FROM a":                                           "needs a number",
		"SELECT ^median(n) FROM a":                                         "percentile_approx",
		"SELECT who, ^cuont(*) FROM a GROUP BY who":                        `did you mean "count"`,
		"SELECT who, ^countDistinct(n) FROM a GROUP BY who":                "count(DISTINCT x)",
		"SELECT count(*) FROM a GROUP BY ^TUMBLE(ts, '1 day')":             "GROUP BY window(",
		"SELECT ^window_start FROM a GROUP BY window(ts, '1 day')":         "write window.start",
		"SELECT count(*) FROM a ^GROUP BY window(who, '1 day')":            "as a column before this step",
		"SELECT 1 + ^explode(xs) FROM a":                                   "LATERAL VIEW",
		"SELECT ^window.start FROM a GROUP BY who":                         "GROUP BY window(",
		"SELECT count(*) FROM a GROUP BY window(ts, ^'1 month')":           "without months",
		"SELECT count(*) FROM a GROUP BY window(^n, '1 day')":              "needs a TIMESTAMP",
		"SELECT count(*) FROM a GROUP BY ^session_window(ts, '1 day').end": "whole key",
		"SELECT * FROM a ORDER BY ^session_window(ts, '1 day')":            "whole key",
		"SELECT ^session_window(ts, '1 day') FROM a":                       "key of GROUP BY",
		"SELECT who, count(*) FROM a ^GROUP BY who":                        "outputMode",
		"SELECT id FROM a ORDER BY ^id":                                    "outputMode: complete",
		"SELECT who FROM (SELECT who, count(*) c FROM a GROUP BY who LIMIT ^1) GROUP BY who, c HAVING count(*) > 0": "after the last aggregate",
		"SELECT who, count(*) FROM a GROUP BY who ORDER BY ^who":                                                    "set that",
		"SELECT id FROM a LIMIT ^1":                                     "outputMode: complete",
		"SELECT id FROM a UNION ALL ^SELECT id, page FROM b":            "has 2 columns",
		"SELECT xs FROM a UNION ALL SELECT ^id FROM b":                  "match by position",
		"^SELECT * FROM people":                                         "reads no stream",
		"SELECT id FROM people ^LEFT JOIN a ON name = who":              "stream on the left",
		"SELECT page FROM a ^JOIN b ON a.id < b.id":                     "needs an equality",
		"SELECT page FROM a ^LEFT JOIN b USING (id)":                    "watermark",
		"SELECT id FROM a JOIN people USING (^who)":                     "right side of this join has no column",
		"SELECT id FROM a, (SELECT max(age) FROM people ^GROUP BY age)": "needs a stream",
		"SELECT id FROM ^input":                                         "both INT and BIGINT",
	} {
		t.Run(sql, func(t *testing.T) {
			before, after, _ := strings.Cut(sql, "^")
			_, err := compile(querying(t, sink.Append, before+after), inputsOf(t, []string{saleColumns, visitColumns}), flow.History{})
			wantMistake(t, err, place{0, 0, "query", -1}, phrase)
			want := fmt.Sprint(1+strings.Count(before, "\n"), len(before)-strings.LastIndex(before, "\n"))
			if e, ok := errors.AsType[*query.Error](err); !ok || fmt.Sprint(e.Line, e.Column) != want {
				t.Errorf("got %v, want it at %s", err, want)
			}
		})
	}
}

func TestAQuerysStateSurvivesEditsThatKeepItsMeaning(t *testing.T) {
	const first = "SELECT lower(who) AS w, id % 2 AS odd, sum(n + :LEAST) AS total, count(*) AS c FROM a GROUP BY w, odd"
	for sql, want := range map[string]string{
		"select COUNT(1) k, SUM(:LEAST+x.N) t\nfrom A x group by x.ID%2, lcase( `WHO` ) order by k":                                    "2,10 4,50",
		"WITH t (p, q) AS (SELECT lower(who), n FROM a) SELECT 1 AS one FROM (" + first + ") WHERE c > 2":                              "1",
		"SELECT sum(m) / count(*) FROM (SELECT n + :LEAST m, lower(who) w, id % 2 k FROM a WHERE n > 0) GROUP BY k, w ORDER BY 1 DESC": "12.5 5",

		strings.Replace(first, "lower", "upper", 1):                               "",
		strings.Replace(first, "n + ", "id + ", 1):                                "",
		strings.Replace(first, ":LEAST", ":OTHER", 1):                             "",
		strings.Replace(first, "count(*)", "count(*) FILTER (WHERE n > 0)", 1):    "",
		strings.Replace(first, "FROM a", "FROM (SELECT who, id, -n n FROM a)", 1): "",
	} {
		t.Run(sql, func(t *testing.T) {
			f := newFixture(t, querying(t, sink.Complete, first), saleColumns, visitColumns)
			f.run(saleRows)
			edited := querying(t, sink.Complete, strings.Replace(sql, ":OTHER", ":LEAST", 1))
			if strings.Contains(sql, ":OTHER") {
				edited.Params["LEAST"] = "6"
			}
			f.restart(edited, saleColumns, visitColumns)
			if err := f.plan.Fits(f.metadata); (err == nil) != (want != "") {
				t.Fatalf("the state fits: %v", err)
			}
			if want != "" {
				f.run(saleRows)
				f.want(0, want)
			}
		})
	}
}

func TestDistinctForgetsARowOnceItsRepeatsWouldBeLate(t *testing.T) {
	const sql = "SELECT who FROM (SELECT DISTINCT who, ts FROM a WATERMARK ts DELAY OF INTERVAL 1 MINUTE)"
	const early, timeless = `{"who":"ann","ts":"2026-01-01T00:00:00Z"}`, `{"who":"cy"}`
	f := newFixture(t, querying(t, sink.Append, sql), saleColumns, visitColumns)
	f.run(early + early + timeless)
	f.want(0, "ann cy")
	f.run(early + `{"who":"bob","ts":"2026-01-01T05:00:00Z"}`)
	f.want(0, "bob")
	f.run(early + timeless)
	f.want(0, "")
	f.wantRejected(flowtest.Rejection{Fault: flow.Fault{Late: true, Reason: "before the watermark"}, Offset: 5, Value: "record 5"})
}

func TestAQueryPassesChangesOnToAnUpsert(t *testing.T) {
	f := newFixture(t, changes(transform.Step{Query: "SELECT k AS id, size FROM (SELECT id k, region, length(body) size FROM input) WHERE region = 'eu' AND k < 9"}), changeColumns)
	f.run(`{"id":3,"region":"eu","body":"xy","_op":"c"} {"id":1,"_op":"d"} {"id":2,"region":"us","_op":"u"} {"id":9,"region":"eu","_op":"c"}
		{"id":4,"region":"eu","body":"?","_op":"u"}`)
	f.want(0, "3,2,c,false 1[delete] 2[delete] 4,[kept],u,false")

	for sql, phrase := range map[string]string{
		"SELECT id, explode(split(body, ',')) FROM input":            "cannot follow an explode",
		"SELECT id FROM input WHERE length(body) > unix_timestamp()": "time alone",
		"SELECT id FROM input UNION ALL SELECT -id FROM input":       "with itself",
		"SELECT DISTINCT id, region FROM input":                      "later changes",
		"SELECT id FROM input GROUP BY id":                           "cannot take a row back",
	} {
		_, err := compile(changes(transform.Step{Query: sql}), f.inputs, flow.History{})
		wantMistake(t, err, place{flow.Shared, 0, "query", -1}, phrase)
		if _, placed := errors.AsType[*query.Error](err); !placed {
			t.Errorf("%v has no place in the query", err)
		}
	}
}

func TestEachAggregateOfAUnionDeletesItsOwnGroups(t *testing.T) {
	c := steps(transform.Step{Query: "SELECT who, sum(n) AS n FROM a GROUP BY who HAVING n < 20 UNION ALL SELECT 'all', sum(n) FROM a"})
	c.Routes = []transform.Route{{From: []string{"a"}, Upsert: &transform.Upsert{Key: []string{"who"}}}}
	f := newFixture(t, c, saleColumns)
	f.run(saleRows)
	f.run(saleRows)
	slices.Sort(f.worker.Written[0])
	f.want(0, "all,30 ann[delete] bob,0")
}

func TestAQueryTakesThePlaceOfTheSourcesThatItReads(t *testing.T) {
	c := steps(transform.Step{Query: "SELECT id FROM a UNION ALL SELECT -id FROM a"}, transform.Step{From: []string{"a"}, Filter: "abs(id) = 1"})
	c.Routes = []transform.Route{{From: []string{"a"}}, {Steps: []transform.Step{{Query: "SELECT page FROM b"}}}}
	f := newFixture(t, c, saleColumns, visitColumns)
	f.run(saleRows, visitRows)
	slices.Sort(f.worker.Written[0])
	f.want(0, "-1 1")
	f.want(1, "home cart")

	c.Routes = c.Routes[1:]
	if _, err := compile(c, f.inputs, flow.History{}); !strings.Contains(fmt.Sprint(err), "no sink's query reads source a") {
		t.Errorf("got %v", err)
	}
}

func TestARowThatFailsInAQueryNamesItsColumn(t *testing.T) {
	f := newFixture(t, querying(t, sink.Append, "SELECT share + 1 AS more FROM (SELECT 10 div n AS share FROM a)"), saleColumns, visitColumns)
	f.run(saleRows)
	f.want(0, "2 3")
	f.wantRejected(flowtest.Rejection{Fault: flow.Fault{Field: "share", Reason: "(10 div n): 0 "}, Offset: 1, Value: "record 1"})
}

// The rows outgrow the fixture's memory, so the sort goes through its file.
func TestOrderByAgreesWithAPlainSort(t *testing.T) {
	type row struct {
		id   int
		text string
		x    float64
	}
	random := rand.New(rand.NewPCG(1, 2))
	var rows []row
	var objects strings.Builder
	for id := range 6000 {
		r := row{id, strings.Repeat("a", random.IntN(200)) + []string{"", "\x00", "é", "b"}[random.IntN(4)], float64(random.IntN(9)-4) / 2}
		rows = append(rows, r)
		fmt.Fprintf(&objects, `{"id":%d,"who":"%s","x":%v}`, id, strings.ReplaceAll(r.text, "\x00", `\u0000`), r.x)
	}
	slices.SortFunc(rows, func(a, b row) int { return cmp.Or(cmp.Compare(b.text, a.text), cmp.Compare(a.x, b.x), b.id-a.id) })
	for clause, kept := range map[string][]row{"": rows, "LIMIT 0": nil, "LIMIT 7 OFFSET 3": rows[3:10], "LIMIT 5000": rows[:5000], "OFFSET 5990": rows[5990:]} {
		c := steps(transform.Step{Query: "SELECT id FROM a GROUP BY id, who, x ORDER BY who DESC, array(x), id DESC " + clause})
		c.Routes = []transform.Route{{OutputMode: sink.Complete}}
		f := newFixture(t, c, "id INT, who STRING, x DOUBLE")
		f.run(objects.String())
		if !slices.EqualFunc(f.worker.Written[0], kept, func(got string, want row) bool { return got == fmt.Sprint(want.id) }) {
			t.Errorf("%q gives %d rows, which are not the %d of a plain sort", clause, len(f.worker.Written[0]), len(kept))
		}
	}
}

func TestAQueryThatGrowsWithoutBoundIsRefused(t *testing.T) {
	doubled := func(first, next string) string {
		sql := "WITH t0 AS (" + first + ")"
		for i := range 60 {
			sql += fmt.Sprintf(", t%d AS (%s)", i+1, strings.ReplaceAll(next, "@", fmt.Sprint("t", i)))
		}
		return sql + " SELECT 1 FROM t60"
	}
	for phrase, sql := range map[string]string{
		"more than the limit of 1000 times": doubled("SELECT id FROM a", "SELECT id FROM @ UNION ALL SELECT id FROM @"),
		"too large":                         doubled("SELECT ts - ts AS d FROM a", "SELECT d + d AS d FROM @"),
		"nest more than 100 deep":           strings.Repeat("SELECT * FROM (", 101) + "SELECT * FROM a" + strings.Repeat(")", 101),
		"limit of 200 joins":                "SELECT id FROM a" + strings.Repeat(", people", 201),
		"and the limit is 262144":           "SELECT id FROM a" + strings.Repeat(" ", 256<<10),
	} {
		_, err := compile(querying(t, sink.Append, sql), inputsOf(t, []string{saleColumns, visitColumns}), flow.History{})
		wantMistake(t, err, place{0, 0, "query", -1}, phrase)
	}
}

// FuzzQuery wants a mistake, or else a plan that runs.
func FuzzQuery(f *testing.F) {
	for _, sql := range []string{
		"WITH t (k, m) AS (SELECT id, n FROM a) SELECT DISTINCT t.*, m + 1 x, x FROM t UNION ALL (SELECT id, NULL, 1, 2 FROM b) ORDER BY 1 DESC LIMIT 2;",
		"SELECT window.start, who, count(DISTINCT n) FILTER (WHERE n > :LEAST), first(s) IGNORE NULLS FROM a GROUP BY window(ts, '2 minutes', '1 minute'), 2 HAVING max(n) > 0",
		"SELECT *, inline(array(s)) FROM people p RIGHT JOIN a ON name = who AND age > n LATERAL VIEW OUTER posexplode(xs) e AS i, x -- all",
		"SELECT page FROM a WATERMARK ts DELAY OF INTERVAL 1 HOUR JOIN b v USING (id) WHERE v.ts BETWEEN a.ts AND a.ts + INTERVAL 1 DAY",
		"SELECT window_time(session_window) t, sum(n) m, explode(collect_list(s)) FROM a GROUP BY session_window(ts, who), s.v ORDER BY m, transform(array(m), x -> x)",
	} {
		f.Add(sql, true)
		f.Add(sql, false)
	}
	f.Fuzz(func(t *testing.T, sql string, complete bool) {
		c := querying(t, map[bool]sink.OutputMode{false: sink.Append, true: sink.Complete}[complete], sql)
		if _, err := compile(c, inputsOf(t, []string{saleColumns, visitColumns}), flow.History{}); err != nil {
			if _, ok := errors.AsType[*flow.Mistake](err); !ok {
				t.Fatalf("%v is no mistake", err)
			}
			return
		}
		run := newFixture(t, c, saleColumns, visitColumns)
		run.must(flowtest.LoadTables(t.Context(), run.plan, batchTime, 1<<20))
		run.run(saleRows, visitRows)
	})
}
