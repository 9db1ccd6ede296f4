package job

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/cli/sample"
)

func TestAMessageNamesItsCause(t *testing.T) {
	steps := func(step string) string {
		return withSource("subscribe: t", "format: json", "schema: id INT") + "transforms:\n  - " + step + "\n"
	}
	const commaHint = ": inside {…} a comma ends the value, so put it in double quotes, and give every name a value"
	for job, wantEnd := range map[string]string{
		"{" + aSource + ", sinks: [parquet: {path: p, key: [id]}], trigger: batch}":             "it belongs under dedup or delta or sql",
		steps("derive: {r: coalesce(id, 0)}"):                                                   "9: derive.r" + commaHint,
		steps("derive: {a: id, r: coalesce(id, 1, 0), b: id}"):                                  "9: derive.r" + commaHint,
		withSource("subscribe: t", "constants: {pin: hunter,2}"):                                "6: constants.pin" + commaHint,
		steps("derive: {day: to_date(timestamp)}"):                                              "give the source metadata: [timestamp], and write kafka_timestamp)",
		steps("filter: kafka_offset > 0"):                                                       "give the source metadata: [offset], and write kafka_offset)",
		"{" + twoDatabases + ", " + aJob + ", preActions: [{connection: a, call: p, args: x}]}": "args: needs a list, as in [a, b], and has a single value",
		"{" + aSource + ", sinks: [console: {outputMode: append}], trigger: batch}":             "it belongs beside console and not inside it, so check its indentation",
		steps("watermark: {column: ts, delay: 10}"):                                             "has no unit; write it like 30s, 10m or 1h",
		steps("filter: amount > 0"):                                                             `unknown column "amount"; the columns are id`,
	} {
		_, err := fixture{}.build(t, job)
		if err == nil || !strings.HasSuffix(err.Error(), wantEnd) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s\ngot  %v\nwant one mistake that ends in %s", job, err, wantEnd)
		}
	}
}

func TestNoKeyShowsThePasswordOfAURLThatWasPutThere(t *testing.T) {
	urls := []string{
		"postgres://etl:hunter2@db/dw",
		"jdbc:mysql://db/dw?user=etl&password=hunter2",
		"postgres://etl:hunter2" + strings.Repeat("x", 100) + "@db/dw",
	}
	for _, c := range allKeyCases() {
		name := c.name()
		for _, url := range urls {
			c.key = name + `: "` + url + `"`
			_, job := c.jobs(t)
			if _, err := (fixture{files: schemaFiles}).build(t, job); err != nil && strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s.%s: %v", c.section, name, err)
			}
		}
	}
}

func TestATestsMistakeNamesNoStandInForADatabase(t *testing.T) {
	file, err := Parse("job.yaml", `
connections: {dw: {url: "sqlite:shop.db"}}
sources: [{brokers: "b:9092", subscribe: t, format: json, schema: id INT}]
transforms: [query: SELECT count(*) AS n FROM input]
sinks: [{sql: {connection: dw, table: totals}, outputMode: update}]`)
	if err != nil {
		t.Fatal(err)
	}
	_, err = file.Test(t.Context(), Options{Logger: slog.New(slog.DiscardHandler)}, []TestInput{{File: &sample.File{}}}, time.Time{})
	if err == nil || !strings.Contains(err.Error(), "table totals cannot take an aggregate") {
		t.Errorf("got %v", err)
	}
}
