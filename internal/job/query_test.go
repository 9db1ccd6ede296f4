package job

import (
	"fmt"
	"strings"
	"testing"
)

func TestAMistakeInAQueryNamesItsOwnLine(t *testing.T) {
	const job = oneSource + "\nsinks: [console]\ntransforms:\n- "
	files := fixture{files: map[string]string{
		"jobs/typo.sql": "-- A typo.\nSELECT n,\n  mm\nFROM input;\n", "jobs/cut.sql": "SELECT n\nFROM", "jobs/blank.sql": "\n",
	}}
	for step, want := range map[string]string{
		"query: |\n    SELECT n\n    FROM input\n    WHERE q":                           "job.yaml:7: query: line 3, column 7 of the query: unknown column",
		"query: |\n    SELECT n\n    FROM a FULL JOIN a":                                "job.yaml:6: query: line 2, column 8 of the query: FULL JOIN",
		"query: |\n    SELECT n FROM a\n    GROUP BY n, m + 1\n    HAVING count(*) > 1": "job.yaml:6: query: line 2, column 1 of the query: outputMode",
		"query: SELECT n\n    FROM nope":                                                "job.yaml:4: query: line 1, column 15 of the query: unknown table",
		"query: >\n    SELECT n FROM a -- some\n    WHERE n > 1":                        "job.yaml:4: query: YAML joins the lines",
		"query: SELECT n FROM a WHERE n > '${MIN}'":                                     "job.yaml:4: query: line 1, column 28 of the query: ${…} is not replaced in a query; write :MIN",
		"query: SELECT n FROM a WHERE n > :MIN":                                         "job.yaml:4: query: line 1, column 27 of the query: the parameter :MIN has no value",
		"query: SELECT offset FROM a":                                                   "job.yaml:4: query: line 1, column 8 of the query: unknown column \"offset\"; the columns are n, m, ts, xs (for the record's own",
		"query: totals.sql":                                                             "job.yaml:4: query: this is the name of a file",
		"queryFile: SELECT n FROM a":                                                    "job.yaml:4: queryFile: this is SQL",
		"queryFile: typo.sql":                                                           "typo.sql:3: queryFile: line 3, column 3 of the query: unknown column \"mm\"; did you mean",
		"queryFile: cut.sql":                                                            "cut.sql:2: queryFile: line 2, column 5 of the query: expected",
		"queryFile: blank.sql":                                                          "job.yaml:4: queryFile: jobs/blank.sql is empty",
		"queryFile: gone.sql":                                                           "job.yaml:4: queryFile: jobs/gone.sql: cannot read",
		"queryFile: typo.sql\n  from: c":                                                "job.yaml:5: from: there is no source",
		"sql: SELECT n FROM a":                                                          "job.yaml:4: unknown key \"sql\" in transforms; did you mean \"query\"",
	} {
		_, err := files.build(t, job+step)
		if err == nil || !strings.HasPrefix(err.Error(), "jobs/"+want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got  %v\nwant jobs/%s\nfor\n%s", err, want, step)
		}
	}
}

func TestTheDefinitionFollowsAQuerysFileAndParameters(t *testing.T) {
	seen := map[string]bool{}
	for _, c := range [][2]string{{">", "1"}, {">", "2"}, {"<", "1"}} {
		f := withParams("MIN", c[1])
		f.files = map[string]string{"jobs/q.sql": "SELECT n FROM input WHERE n " + c[0] + " :MIN"}
		seen[f.mustBuild(t, oneSource+"\nsinks: [console]\ntransforms: [queryFile: q.sql]").job.Query.Definition] = true
	}
	f := withParams("MIN", "1")
	f.files = map[string]string{"jobs/q.sql": "-- No edit.\nSELECT n\n  FROM input /* none */ WHERE n>:MIN;\n"}
	seen[f.mustBuild(t, oneSource+"\nsinks: [console]\ntransforms: [queryFile: q.sql]").job.Query.Definition] = true
	if len(seen) != 3 {
		t.Errorf("the definitions are %v", seen)
	}
}

func TestOnlyAQueryThatRemembersKeepsState(t *testing.T) {
	for sql, want := range map[string]bool{
		"SELECT m FROM a UNION ALL SELECT 1 FROM b":                    false,
		"WITH unused AS (SELECT count(*) FROM a) SELECT ts FROM input": false,
		"SELECT m FROM a UNION SELECT 1 FROM b":                        true,
		"SELECT ts FROM input GROUP BY ts":                             true,
		"WITH t AS (SELECT n FROM b) SELECT m FROM a JOIN t USING (n)": true,
	} {
		l := fixture{}.mustBuild(t, fmt.Sprintf("{%s, checkpoint: state, sinks: [{console: {}, transforms: [query: %q]}]}", twoSources, sql))
		if got := l.job.Query.State != nil; got != want {
			t.Errorf("%s keeps state: %t", sql, got)
		}
	}
}

func TestAnUpsertDeletesByDefaultOnlyIfAQueryPassesChangesOn(t *testing.T) {
	const sources = "sources: [{id: a, " + someEvents + "}, {id: b, brokers: b:1, subscribe: u, format: json, schema: n DATE}]"
	for sql, want := range map[string]bool{
		"SELECT n FROM a": true,
		"SELECT n FROM b": false,
		"SELECT n, count(*) AS c FROM a WHERE _op = 'c' GROUP BY n":   false,
		"WITH unused AS (SELECT count(*) FROM a) SELECT n FROM input": true,
	} {
		l := fixture{}.mustBuild(t, fmt.Sprintf("{%s, %s, checkpoint: state, sinks: [{sql: {connection: a, table: t, mode: upsert, key: n}, "+
			"transforms: [query: %q]}, console]}", twoDatabases, sources, sql))
		if got := l.routes.deletes(&l.spec.Sinks[0]); got != want {
			t.Errorf("after %s the sink deletes: %t", sql, got)
		}
	}
}
