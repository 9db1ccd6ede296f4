//go:build linux

package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A form is how an output is written and read.
type form string

const (
	parquet     form = "Parquet"
	partitioned form = "partitioned Parquet"
	scattered   form = "Parquet in many folders"
	sparkLog    form = "Parquet with _spark_metadata"
	delta       form = "Delta"
	appended    form = "append"
	// checked is a table with a constraint that refuses negative amounts.
	checked form = "append with a constraint"
	upsert  form = "upsert"
	console form = "console"
)

// An output is one sink of a job.
type output struct {
	form  form
	place string
	// letters marks the job's dead-letter sink.
	letters bool
	// view is nil if the output holds the job's records, or their dead letters.
	view *view
}

func rows(f form, place string) output { return output{form: f, place: place} }

func letters(f form, place string) output { return output{form: f, place: place, letters: true} }

func (o output) of(v *view) output {
	o.view = v
	return o
}

func (o output) String() string {
	switch {
	case o.form == console:
		return string(console)
	case o.view != nil:
		return fmt.Sprintf("%s, %s, %s", o.view.name, o.place, o.form)
	case o.letters:
		return fmt.Sprintf("dead letters, %s, %s", o.place, o.form)
	}
	return fmt.Sprintf("%s, %s", o.place, o.form)
}

// A spec is a job of every round. All read the same topic.
type spec struct {
	name                  string
	outputs               []output
	dedup, join, balanced bool
	// remote keeps the job's state in S3, with a cache on its disk.
	remote bool
	// chores run beside the job.
	chores []chore
}

func tables(database string, plain form) []output {
	return []output{rows(plain, database), rows(upsert, database), letters(appended, database)}
}

var specs = []spec{
	{name: "parquet", chores: []chore{maintain}, outputs: []output{rows(parquet, local), letters(parquet, local)}},
	{name: "spark", outputs: []output{rows(sparkLog, local)}},
	{name: "delta", outputs: []output{rows(delta, local), letters(delta, local)}},
	{name: "s3", chores: []chore{maintain}, outputs: []output{rows(parquet, store), rows(delta, store)}},
	{name: "postgres", outputs: tables(postgres, appended)},
	{name: "mariadb", outputs: tables(mariadb, checked)},
	{name: "sqlite", outputs: tables(sqlite, appended)},
	{name: "several", outputs: []output{rows(partitioned, local), rows(checked, postgres), rows(delta, local), letters(parquet, local)}},
	{name: "dedup", dedup: true, outputs: []output{rows(parquet, local), rows(appended, mariadb)}},
	{name: "join", join: true, outputs: []output{rows(parquet, local), rows(appended, postgres)}},
	{name: "folders", outputs: []output{rows(scattered, local)}},
	{name: "balanced", balanced: true, outputs: []output{rows(parquet, local), rows(delta, local), rows(appended, postgres)}},
	{name: "console", outputs: []output{{form: console}}},
	{name: "windows", outputs: []output{
		rows(parquet, local).of(closedWindows), rows(appended, postgres).of(closedWindows), letters(parquet, local).of(lateLetters),
	}},
	{name: "totals", outputs: []output{
		rows(upsert, mariadb).of(updatedBlocks), rows(parquet, local), rows(appended, sqlite).of(completeShards),
	}},
	{name: "remote", remote: true, outputs: []output{rows(delta, local).of(completeBlocks), rows(delta, store).of(completeBlocks)}},
	{name: "lookup", outputs: []output{rows(parquet, local).of(answers), rows(appended, postgres).of(answers)}},
	{name: "vectors", outputs: []output{rows(delta, local).of(latestRows)}},
	{name: "rewrites", outputs: []output{rows(delta, store).of(latestRows)}},
	{name: "replayed", chores: []chore{replay, maintain}, outputs: []output{
		rows(partitioned, local), rows(delta, local), rows(appended, mariadb), letters(parquet, local),
	}},
}

// specsNamed returns the jobs of a list with commas, or all for an empty one.
func specsNamed(list string) ([]spec, error) {
	if list == "" {
		return specs, nil
	}
	var known []string
	for _, s := range specs {
		known = append(known, s.name)
	}
	names := strings.Split(strings.ReplaceAll(list, " ", ""), ",")
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("-jobs: there is no job %q; the jobs are %s", name, strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(specs), func(s spec) bool { return !slices.Contains(names, s.name) }), nil
}

// uses reports whether the job needs a server or another place.
func (s spec) uses(place string) bool {
	return place == kafka || slices.ContainsFunc(s.outputs, func(o output) bool { return o.place == place })
}

// has reports whether the job has an output of that form.
func (s spec) has(f form) bool {
	return slices.ContainsFunc(s.outputs, func(o output) bool { return o.form == f })
}

// holds reports whether the job has an output of that view.
func (s spec) holds(v *view) bool {
	return slices.ContainsFunc(s.outputs, func(o output) bool { return o.view == v })
}

func (s spec) does(c chore) bool { return slices.Contains(s.chores, c) }

// needsCheckpoint reports whether that holds what the sinks do not: state, a
// batch's lookup table, refused rows, or the console's position.
func (s spec) needsCheckpoint() bool {
	return s.dedup || s.join || s.has(checked) || s.has(console) ||
		slices.ContainsFunc([]*view{closedWindows, updatedBlocks, completeBlocks, answers}, s.holds)
}

// caches reports whether the job keeps files on its disk that it must be able to do without.
func (s spec) caches() bool { return s.remote || s.holds(latestRows) }

const usualTrigger = 300 * time.Millisecond

func (s spec) trigger() time.Duration {
	if s.has(scattered) {
		return scatterEvery
	}
	return usualTrigger
}

// target names an output's table or folder, uniquely among all rounds.
func (j *job) target(output int) string {
	return fmt.Sprintf("out_%s_%s_%d", j.name, j.round.name(), output)
}

// file returns the text of the job file, or of that for a last run, which ends by itself.
func (j *job) file(last bool) string {
	r, trigger, more := j.round, j.trigger(), ""
	if last {
		trigger, more = usualTrigger, "stopWhen: {idle: 1s}"
	}
	endpoint, key, secret := r.s3()
	var text strings.Builder
	fmt.Fprintf(&text, `name: %s-%s
connections:
  PostgreSQL: {url: "%s"}
  MariaDB: {url: "%s"}
  SQLite: {url: "sqlite:%s"}
  S3: {endpoint: "%s", region: us-east-1, accessKey: %s, secretKey: %s}
trigger: %s
workers: 2
%s
`, j.name, r.name(), r.hosts[postgres].url, r.hosts[mariadb].url, sqliteFile, endpoint, key, secret, trigger, more)

	source := "onBadRecord: skip"
	text.WriteString("sinks:\n")
	for i, o := range j.outputs {
		if o.letters {
			source = "onBadRecord: deadLetter"
			fmt.Fprintf(&text, "deadLetter: {%s}\n", j.sink(i))
		} else {
			fmt.Fprintf(&text, "  - %s\n%s", j.sink(i), o.route())
		}
	}
	ids := []string{"records"}
	switch {
	case j.dedup:
		text.WriteString("transforms:\n  - dedup: {key: event, within: 24h}\n")
	case j.join:
		text.WriteString(joinSteps)
		ids = append(ids, "partners")
	case j.has(scattered):
		text.WriteString(scatterSteps)
	case j.holds(closedWindows):
		text.WriteString(windowSteps(last))
	case j.holds(completeBlocks):
		text.WriteString(blockSteps)
	case j.holds(latestRows):
		text.WriteString(mergeSteps)
	case j.does(replay):
		text.WriteString(faultyStep)
	case j.holds(answers):
		text.WriteString(lookupSteps(j.prices.name))
	}
	switch {
	case j.balanced:
		source += "\n    groupMode: balance\n    sessionTimeout: 2s\n    heartbeatInterval: 300ms"
	case j.uses(store):
		fmt.Fprintf(&text, "checkpoint: s3://%s/%s/%s/${CHECKPOINT}\n", bucket, r.name(), j.name)
	default:
		text.WriteString("checkpoint: ${CHECKPOINT}\n")
	}
	text.WriteString("sources:\n")
	for _, id := range ids {
		fmt.Fprintf(&text, `  - id: %s
    brokers: %s
    subscribe: %s
    startingOffsets: earliest
    minPartitions: 2
    retryDelay: 250ms
    connectionRetries: -1
    format: json
    schema: id BIGINT, event BIGINT, amount BIGINT, shard INT, note STRING
    metadata: [partition, offset]
    %s
`, id, r.brokers(), r.topic(), source)
	}
	return text.String()
}

// route returns the keys that stand beside an output's sink.
func (o output) route() (keys string) {
	if o.view != nil && o.view.mode != "" {
		keys += fmt.Sprintf("    outputMode: %s\n", o.view.mode)
	}
	if o.view != nil && o.view.query != "" {
		keys += fmt.Sprintf("    transforms:\n      - query: %s\n", o.view.query)
	}
	return keys
}

const sqliteFile = "out.db"

func (j *job) sink(i int) string {
	o, target := j.outputs[i], j.target(i)
	path := "path: " + target
	if o.place == store {
		path = fmt.Sprintf("path: 's3://%s/%s', connection: S3", bucket, target)
	}
	options := "mode: upsert, key: [event]"
	if o.view != nil {
		options = o.view.options
	}
	switch o.form {
	case parquet:
		return fmt.Sprintf("parquet: {%s}", path)
	case partitioned:
		return fmt.Sprintf("parquet: {%s, partitionBy: [shard]}", path)
	case scattered:
		return fmt.Sprintf("parquet: {%s, partitionBy: [folder]}", path)
	case sparkLog:
		return fmt.Sprintf("parquet: {%s, partitionBy: [shard], sparkMetadata: true}", path)
	case delta:
		if o.view == latestRows {
			path += ", " + options
		}
		return fmt.Sprintf("delta: {%s}", path)
	case upsert:
		return fmt.Sprintf("sql: {connection: %s, table: %s, %s}", o.place, target, options)
	case console:
		return "console: {numRows: 1000000, truncate: false}"
	default:
		return fmt.Sprintf("sql: {connection: %s, table: %s}", o.place, target)
	}
}

// checkedTable creates an output of the form checked.
const checkedTable = `CREATE TABLE %s (id BIGINT, event BIGINT, amount BIGINT CHECK (amount >= 0), shard INT, note TEXT,
	kafka_partition INT, kafka_offset BIGINT)`
