//go:build integration

package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine/transform"
	"github.com/weir/weir/internal/rows/table"
	"github.com/weir/weir/internal/testkit/testserver"
	"github.com/weir/weir/lookup"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

var duckSeed = flag.Uint64("duckdb.seed", 1, "the seed of the records, batch sizes, workers and restarts")

const (
	duckOrders = "id BIGINT, user_id INT, country STRING, qty INT, price DECIMAL(12,2), score DOUBLE, tags ARRAY<STRING>, ts TIMESTAMP"
	duckClicks = "id BIGINT, user_id INT, ts TIMESTAMP"
	duckUsers  = "id INT, region STRING"
	// A user's records share a partition, so that their order is that of their ids.
	duckPartitions = 3
	// duckStart is the first time in seconds. The records at duckEnd close every earlier window.
	duckStart, duckEnd = 1_700_000_000, 1_700_100_000
)

// A duckQuery is a query in both dialects. Its first columns, as many as keys, tell its rows apart.
type duckQuery struct {
	name       string
	modes      []sink.OutputMode
	keys       int
	weir, duck string
}

var (
	openModes   = []sink.OutputMode{sink.Update, sink.Complete}
	everyMode   = []sink.OutputMode{sink.Append, sink.Update, sink.Complete}
	onlyAppends = []sink.OutputMode{sink.Append}
)

// In DuckDB's queries ts is in seconds. In append mode the first column is a time.
var duckQueries = []duckQuery{
	{"numbers", openModes, 1,
		`SELECT country, count(*), count(qty), count_if(qty > 4), sum(qty), sum(price), avg(qty), min(price), max(score), sum(score),
			stddev(score), var_pop(qty), bool_and(qty > -3), bool_or(score > 99), sum(price) FILTER (WHERE qty < 0) FROM orders GROUP BY country`,
		`SELECT country, count(*), count(qty), count(*) FILTER (qty > 4), sum(qty), sum(price), avg(qty), min(price), max(score), sum(score),
			stddev(score), var_pop(qty), bool_and(qty > -3), bool_or(score > 99), sum(price) FILTER (qty < 0) FROM orders GROUP BY country`},
	{"order", openModes, 1,
		`SELECT user_id, first(qty), last(price), last(country, true), max_by(id, qty), min_by(id, country),
			array_join(collect_list(string(qty)), '/'), array_join(collect_set(country), '/') FROM orders GROUP BY user_id`,
		`SELECT user_id, first(qty ORDER BY id), last(price ORDER BY id), last(country ORDER BY id) FILTER (country NOT NULL),
			last(id ORDER BY qty, id) FILTER (qty NOT NULL), first(id ORDER BY country, id DESC) FILTER (country NOT NULL),
			coalesce(string_agg(qty, '/' ORDER BY id), ''), coalesce(string_agg(DISTINCT country, '/' ORDER BY country), '') FROM orders GROUP BY user_id`},
	{"whole", openModes, 0,
		`SELECT count(DISTINCT id), count(DISTINCT user_id, qty), sum(DISTINCT price), approx_count_distinct(user_id), percentile_approx(score, 0.25) FROM orders`,
		`SELECT count(DISTINCT id), count(DISTINCT (user_id, qty)) FILTER (qty NOT NULL), sum(DISTINCT price), count(DISTINCT user_id), quantile_disc(score, 0.25) FROM orders`},
	{"having", openModes, 1,
		`SELECT user_id, sum(qty) FROM orders GROUP BY user_id HAVING sum(qty) % 3 = 0`,
		`SELECT user_id, sum(qty) FROM orders GROUP BY user_id HAVING sum(qty) % 3 = 0`},
	{"top", []sink.OutputMode{sink.Complete}, 1,
		`SELECT user_id, sum(price) AS total FROM orders GROUP BY user_id ORDER BY total DESC, user_id LIMIT 7`,
		`SELECT user_id, sum(price) AS total FROM orders GROUP BY user_id ORDER BY total DESC, user_id LIMIT 7`},
	{"tumbling", everyMode, 2,
		`SELECT window.start, region, count(*), sum(price), count(DISTINCT user_id) FROM orders LEFT JOIN users u ON user_id = u.id
			GROUP BY window(ts, '5 minutes'), region`,
		`SELECT ts // 300 * 300, region, count(*), sum(price), count(DISTINCT user_id) FROM orders LEFT JOIN users u ON user_id = u.id GROUP BY 1, 2`},
	{"sliding", everyMode, 2,
		`SELECT window.start, tag, count(*), avg(score), max(country) FROM orders LATERAL VIEW explode(tags) t AS tag GROUP BY window(ts, '6 minutes', '2 minutes'), tag`,
		`SELECT (ts // 120 - back) * 120, tag, count(*), avg(score), max(country) FROM orders, unnest(tags) t(tag), range(3) r(back) GROUP BY 1, 2`},
	{"sessions", []sink.OutputMode{sink.Append, sink.Complete}, 2,
		`SELECT session_window.start, user_id, unix_seconds(session_window.end), count(*), count(DISTINCT country), first(id), array_join(collect_list(string(id)), '/')
			FROM orders GROUP BY user_id, session_window(ts, '100 seconds')`,
		`WITH marked AS (SELECT *, coalesce(ts > lag(ts) OVER (PARTITION BY user_id ORDER BY ts, id) + 100, true) AS begins FROM orders),
			numbered AS (SELECT *, sum(begins::INT) OVER (PARTITION BY user_id ORDER BY ts, id) AS session FROM marked)
			SELECT min(ts), user_id, max(ts) + 100, count(*), count(DISTINCT country), min(id), string_agg(id, '/' ORDER BY id) FROM numbered GROUP BY user_id, session`},
	{"chained", onlyAppends, 1,
		`SELECT window.start, count(*), max(n), sum(total) FROM (SELECT window, count(*) AS n, sum(price) AS total FROM orders GROUP BY window(ts, '1 minute'), country)
			GROUP BY window(window, '10 minutes')`,
		`SELECT minute // 10 * 600, count(*), max(n), sum(total) FROM (SELECT ts // 60 AS minute, count(*) AS n, sum(price) AS total FROM orders GROUP BY 1, country) GROUP BY 1`},
	{"union", everyMode, 1,
		`SELECT window.start, count(*), count(DISTINCT user_id) FROM (SELECT ts, user_id FROM orders WHERE qty > 0 UNION ALL SELECT ts, user_id FROM clicks)
			GROUP BY window(ts, '3 minutes')`,
		`SELECT ts // 180 * 180, count(*), count(DISTINCT user_id) FROM (SELECT ts, user_id FROM orders WHERE qty > 0 UNION ALL SELECT ts, user_id FROM clicks) GROUP BY 1`},
	{"joined", onlyAppends, 1,
		`SELECT window.start, count(*), count(click), sum(price) FROM (SELECT o.ts, price, c.id AS click FROM orders o
			LEFT JOIN clicks c ON o.user_id = c.user_id AND c.ts BETWEEN o.ts - INTERVAL 2 MINUTES AND o.ts) GROUP BY window(ts, '5 minutes')`,
		`SELECT o.ts // 300 * 300, count(*), count(c.id), sum(price) FROM orders o
			LEFT JOIN clicks c ON o.user_id = c.user_id AND c.ts BETWEEN o.ts - 120 AND o.ts GROUP BY 1`},
}

const duckScript = `
import json, sys
import duckdb

folder = sys.argv[1]
db = duckdb.connect(config={"threads": 1})
for name, columns in {
    "orders": dict(id="BIGINT", user_id="INT", country="TEXT", qty="INT", price="DECIMAL(12,2)", score="DOUBLE", tags="TEXT[]", ts="TIMESTAMP"),
    "clicks": dict(id="BIGINT", user_id="INT", ts="TIMESTAMP"),
    "users": dict(id="INT", region="TEXT"),
}.items():
    seconds = "REPLACE (epoch(ts)::BIGINT AS ts)" if "ts" in columns else ""
    db.execute(f"CREATE TABLE {name} AS SELECT * {seconds} FROM read_json(?, columns={columns})", [f"{folder}/{name}"])
answers = [db.sql(f"SELECT coalesce(COLUMNS(*)::TEXT, 'NULL') FROM ({query})").fetchall() for query in sys.argv[2:]]
print(json.dumps(answers))
`

// A duckRecord is one of a topic's records.
type duckRecord struct {
	topic     string
	partition int
	value     string
}

// duckRecords are out of order by less than a minute, so none is late.
func duckRecords(random *rand.Rand) (records []duckRecord) {
	orNull := func(v any) any {
		if random.IntN(8) == 0 {
			return "null"
		}
		return v
	}
	add := func(topic string, user int, seconds int64) {
		value := fmt.Sprintf(`{"id":%d,"user_id":%d,"ts":"%s"`, len(records), user, time.Unix(seconds, 0).UTC().Format(time.RFC3339))
		if topic == "orders" {
			tags := []string{`[]`, `["a"]`, `["b","a"]`, `["c","c","d"]`}[random.IntN(4)]
			value += fmt.Sprintf(`,"country":%v,"qty":%v,"price":%d.%02d,"score":%v,"tags":%v`, orNull(strconv.Quote(string("ABCDE"[random.IntN(5)]))),
				orNull(random.IntN(13)-3), random.IntN(900), random.IntN(100), orNull(50+20*random.NormFloat64()), orNull(tags))
		}
		records = append(records, duckRecord{topic, user % duckPartitions, value + "}"})
	}
	for i := range int64(1600) {
		add([]string{"orders", "orders", "orders", "clicks"}[random.IntN(4)], random.IntN(40), duckStart+2*i+random.Int64N(55))
	}
	for user := range duckPartitions {
		add("orders", user, duckEnd)
		add("clicks", user, duckEnd)
	}
	return records
}

func askDuckDB(t *testing.T, records []duckRecord, users []source.Record) (answers [][][]string) {
	files := map[string][]byte{}
	for _, r := range records {
		files[r.topic] = fmt.Appendln(files[r.topic], r.value)
	}
	for _, u := range users {
		files["users"] = fmt.Appendln(files["users"], string(u.Value))
	}
	args := []string{t.TempDir()}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(args[0], name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, q := range duckQueries {
		args = append(args, q.duck)
	}
	if err := json.Unmarshal([]byte(testserver.Python(t, duckScript, args...)), &answers); err != nil {
		t.Fatal(err)
	}
	return answers
}

func TestAnyBatchesWorkersAndRestartsGiveDuckDBsResult(t *testing.T) {
	records := duckRecords(rand.New(rand.NewPCG(*duckSeed, 0)))
	var users []source.Record
	for id := range 30 {
		users = append(users, source.Record{Value: fmt.Appendf(nil, `{"id":%d,"region":"r%d"}`, id, id%4)})
	}
	answers := askDuckDB(t, records, users)
	for i, q := range duckQueries {
		for j, mode := range q.modes {
			t.Run(fmt.Sprintf("seed %d/%s/%s", *duckSeed, q.name, mode), func(t *testing.T) {
				f, out := newDuckJob(t, q, mode, users)
				f.runInPieces(rand.New(rand.NewPCG(*duckSeed, uint64(1+3*i+j))), records)
				want := slices.DeleteFunc(slices.Clone(answers[i]), func(row []string) bool {
					start, _ := strconv.Atoi(row[0]) // a time, in the mode that reads it
					return mode == sink.Append && start > duckEnd-3600
				})
				out.want(t, want)
			})
		}
	}
}

func newDuckJob(t *testing.T, q duckQuery, mode sink.OutputMode, users []source.Record) (*flowing, *resultSink) {
	topics := []string{"orders"}
	if strings.Contains(q.weir, "clicks") {
		topics = append(topics, "clicks")
	}
	f := newFlowing(t, duckPartitions, topics...)
	for i := range f.Inputs {
		f.Inputs[i].Format = f.format([]string{duckOrders, duckClicks}[i])
	}
	userRows, _, err := f.format(duckUsers).NewDecoder().Decode(t.Context(), &source.Chunk{Records: users})
	f.must(err)
	f.configure(transform.Config{
		Steps:  []transform.Step{{Watermark: &transform.Watermark{Column: "ts", Delay: time.Minute}}},
		Routes: []transform.Route{{OutputMode: mode, Steps: []transform.Step{{Query: q.weir}}}},
		Tables: map[string]transform.Table{"users": {Table: lookup.Rows("users", userRows)}},
	})
	out := &resultSink{memSink: f.a, keys: q.keys}
	if mode == sink.Update && q.keys > 0 {
		columns, _, _ := strings.Cut(strings.TrimPrefix(q.weir, "SELECT "), " FROM")
		out.keyNames = strings.Split(strings.TrimPrefix(columns, "window."), ", ")[:q.keys]
	}
	f.Sinks = []sink.Sink{out}
	return f, out
}

// runInPieces sends the records a few hundred at a time. Each piece has runs with
// settings of their own, which may crash before the sink's commit, or on either side of the state's.
func (f *flowing) runInPieces(random *rand.Rand, records []duckRecord) {
	for len(records) > 0 {
		n := min(1+random.IntN(700), len(records))
		for _, r := range records[:n] {
			if slices.Contains(f.topics(), r.topic) {
				f.send(r.topic, r.partition, duckStart, r.value)
			}
		}
		records = records[n:]
		for err := errCrash; err != nil; {
			f.Workers, f.MemoryLimit = 1+random.IntN(4), 16<<(20+random.IntN(5))
			for i := range f.Inputs {
				f.Inputs[i].MaxOffsetsPerTrigger, f.Inputs[i].MinPartitions = 15<<random.IntN(6), random.IntN(8)
			}
			steps := random.IntN(30)
			step := func() error {
				if steps--; steps < 0 {
					return errCrash
				}
				return nil
			}
			f.a.before = func(sink.Batch) error { return step() }
			f.aroundCommit = func(bool) error { return step() }
			if _, err = f.try(); !errors.Is(err, errCrash) {
				f.must(err)
			}
		}
	}
}

func (f *flowing) topics() (topics []string) {
	for _, in := range f.Inputs {
		topics = append(topics, in.ID)
	}
	return topics
}

// A resultSink is a table that takes an aggregate's rows in any mode, as text.
type resultSink struct {
	*memSink
	// keys counts the columns that tell rows apart, and keyNames names them for an upsert.
	keys     int
	keyNames []string
	table    [][]string
}

func (s *resultSink) CheckOutputMode(sink.OutputMode) error { return nil }
func (s *resultSink) UpsertKey() []string                   { return s.keyNames }

func (s *resultSink) Begin(_ context.Context, b sink.Batch) (sink.Txn, error) {
	return resultTxn{&memTxn{s.memSink, b}, s}, nil
}

func (s *resultSink) byKey(a, b []string) int { return slices.Compare(a[:s.keys], b[:s.keys]) }

// want allows DuckDB's floats their rounding errors.
func (s *resultSink) want(t *testing.T, want [][]string) {
	slices.SortFunc(s.table, s.byKey)
	slices.SortFunc(want, s.byKey)
	near := func(x, y string) bool {
		u, errU := strconv.ParseFloat(x, 64)
		v, errV := strconv.ParseFloat(y, 64)
		return x == y || errU == nil && errV == nil && math.Abs(u-v) <= 1e-12*math.Abs(v)
	}
	for i, row := range s.table[:min(len(s.table), len(want))] {
		if !slices.EqualFunc(row, want[i], near) {
			t.Fatalf("row %d is\n%q, and DuckDB's\n%q", i, row, want[i])
		}
	}
	if len(s.table) != len(want) || len(want) == 0 {
		t.Fatalf("there are %d rows, and DuckDB has %d", len(s.table), len(want))
	}
}

type resultTxn struct {
	*memTxn
	sink *resultSink
}

func (resultTxn) NewWriter(context.Context, int) (sink.Writer, error) { return &resultWriter{}, nil }

func (t resultTxn) Commit(ctx context.Context, o sink.Outcome, staged []sink.Staged) error {
	if err := t.memTxn.Commit(ctx, o, nil); err != nil {
		return err
	}
	s := t.sink
	if t.batch.Replace.All {
		s.table = nil
	}
	for _, text := range staged {
		var rows resultWriter
		if err := json.Unmarshal(text, &rows); err != nil {
			return err
		}
		for _, row := range rows {
			if t.batch.Mode == sink.Update {
				s.table = slices.DeleteFunc(s.table, func(old []string) bool { return s.byKey(old, row.Cells) == 0 })
			}
			if !row.Delete {
				s.table = append(s.table, row.Cells)
			}
		}
	}
	return nil
}

type resultRow struct {
	Cells  []string
	Delete bool
}

type resultWriter []resultRow

// Write spells a time as its seconds.
func (w *resultWriter) Write(_ context.Context, rows sink.Rows) ([]sink.Refusal, error) {
	for i := range int(rows.Record.NumRows()) {
		cells := table.Style{}.Row(rows.Record, i)
		if at, err := time.Parse(time.DateTime, cells[0]); err == nil {
			cells[0] = fmt.Sprint(at.Unix())
		}
		*w = append(*w, resultRow{cells, rows.Changes != nil && rows.Changes[i].Delete})
	}
	return nil, nil
}

func (w *resultWriter) Close(context.Context) (sink.Staged, error) { return json.Marshal(w) }
