package monitor

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/testkit/kafkatest"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

func anHourAgo(partition int32) kafkatest.Record {
	return kafkatest.Record{Partition: partition, Value: []byte("{}"), Timestamp: time.Now().Add(-time.Hour)}
}

func TestMetricsAndStatusFollowAJob(t *testing.T) {
	f := serve(t, "")
	if code, _ := f.do("GET /readyz"); code != 503 {
		t.Errorf("ready before the job: %d", code)
	}
	f.run(orders(t, 2), "")
	for series, want := range map[string]float64{
		"records_read_total": 3, "rows_written_total": 2, `offsets_total.*outcome="rejected"`: 1, `offsets_total.*outcome="lost"`: 0,
		"bytes_read_total": float64(22 + len(markup)), "batch_duration_seconds_count": 1, "lag_records": 0, "lag_seconds": 0,
		`partition_position.*partition="0"`: 3, "retention_headroom_records": 3, "retention_headroom_seconds": 86400, "ready": 1,
		"sink_files": 1,
	} {
		f.await(series, want, want)
	}
	f.await(`stage_seconds_total.*stage="write"`, 1e-6, 60)

	var s Status
	_, body := f.do("GET /v1/status")
	if err := json.Unmarshal([]byte(body), &s); err != nil || s.Version != 1 || s.Job != "orders" || s.Notes != markup ||
		len(s.Partitions) != 2 || len(s.Batches) != 1 || len(s.Rejections) != 1 || s.Rejections[0].Offset != 1 || s.InFlight != nil {
		t.Errorf("%v: %s", err, body)
	}
	wantDocumented(f)

	for _, step := range []struct {
		route string
		want  int
	}{{"GET /readyz", 200}, {"POST /v1/stop", 202}, {"GET /readyz", 503}, {"GET /healthz", 200}} {
		if code, body := f.do(step.route); code != step.want {
			t.Errorf("%s: %d %s", step.route, code, body)
		}
	}
}

func TestMetricsAndStatusShowATablesFilesAndCompactions(t *testing.T) {
	f, c := serve(t, ""), orders(t, 2)
	for range 9 {
		c.Produce("t", kafkatest.Record{Partition: 0, Value: []byte("bad")})
	}
	f.runWith(c, "sinks: [parquet: {path: lake}]\ndeadLetter: {delta: {path: bad}}\ntrigger: availableNow", "deadLetter", "    maxOffsetsPerTrigger: 1\n")
	for series, want := range map[string]float64{
		`compactions_total.*Delta`: 1, `compacted_files_total.*Delta`: 10, `upkeep_failures_total.*Delta`: 0, `sink_files.*Delta`: 1, `sink_files.*lake`: 2,
	} {
		f.await(series, want, want)
	}
	f.await(`sink_file_bytes.*Delta`, 100, 1<<20)
	wantDocumented(f)
}

// hourly leaves an open window for each of the two good records of [orders].
const hourly = `transforms:
  - derive: {ts: timestamp_seconds(n)}
  - watermark: {column: ts, delay: 1s}
  - query: SELECT n, count(*) AS c FROM input GROUP BY window(ts, '1 hour'), n
`

func TestMetricsAndStatusShowAnAggregatesState(t *testing.T) {
	f := serve(t, "")
	f.run(orders(t, 2), hourly)
	f.await("state_groups", 2, 2)
	f.await("state_bytes", 1, 1<<20)
	f.await("watermark_timestamp_seconds", 2, 2)
	wantDocumented(f)
	if _, body := f.do("GET /v1/status"); !strings.Contains(body, `"outputMode":"append"`) {
		t.Errorf("the status lacks the sink's mode: %s", body)
	}
}

func wantDocumented(f *fixture) {
	docs, err := os.ReadFile("../../../docs/monitoring.md")
	if err != nil {
		f.t.Fatal(err)
	}
	_, body := f.do("GET /metrics")
	for _, m := range regexp.MustCompile(`# TYPE (weir_\w+)`).FindAllStringSubmatch(body, -1) {
		if !strings.Contains(string(docs), "`"+m[1]+"`") {
			f.t.Errorf("docs/monitoring.md lacks %s", m[1])
		}
	}
}

func TestLagStaysFreshBetweenTriggers(t *testing.T) {
	c, f := kafkatest.Fake(t), serve(t, "")
	c.CreateTopic("t", 2, "retention.ms=86400000")
	f.run(c, "trigger: 3650d")
	f.await("batch_duration_seconds_count", 1, 1)

	c.Produce("t", anHourAgo(0), anHourAgo(0), anHourAgo(0))
	tx := c.Transactor()
	tx.Produce("t", kafkatest.Values(1, "{}", "{}")...)
	f.await("lag_records", 3, 3)
	f.await("lag_seconds", 3420, 3780)
	f.await("retention_headroom_seconds", 86400-3780, 86400-3420)
	f.await("transaction_held_records", 2, 2)

	tx.Commit()
	c.Trim("t", 0, 2)
	f.await("transaction_held_records", 0, 0)
	f.await("retention_headroom_records", -2, -2)
	f.await("lag_records", 4, 4) // one record left, and a transaction of two with its marker

	c.Fake.Close()
	f.await("lag_measurement_failures_total", 1, 1e9)
	f.await("lag_records", 4, 4)
}

func TestLagStaysFreshWhileABatchIsStuck(t *testing.T) {
	c, f := orders(t, 1), serve(t, "")
	c.Fake.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		c.Fake.SleepControl(func() { <-t.Context().Done() })
		return nil, nil, false
	})
	f.run(c, "")
	f.await("batch_in_flight_seconds", 0.1, 60)
	f.await("lag_records", 3, 3)
	c.ProduceValues("t", 0, "{}", "{}")
	f.await("lag_records", 5, 5)
	f.await("records_read_total", 0, 0)
}

func TestSeriesAndMemoryAreBounded(t *testing.T) {
	f, q := serve(t, ""), engine.Query{Name: "bad\xffname"}
	m, end := Watch(&q, Options{})
	defer end()
	f.Show(m)
	for partitions, want := range map[int32]int{maxLabelled: maxLabelled, maxLabelled + 1: 0} {
		var plan engine.Plan
		for i := range partitions {
			p := source.Partition{Topic: "t", Index: i}
			plan.Ranges = append(plan.Ranges, engine.PlannedRange{Range: source.Range{Partition: p}})
			q.OnProgress(engine.Progress{})
			for range 2 {
				q.OnReject(&engine.BadRecordError{Partition: p, Reason: strings.Repeat("€", 5000)})
			}
		}
		q.OnPlan(plan)
		if code, body := f.do("GET /metrics"); code != 200 || strings.Count(body, "\nweir_partition_position") != want {
			t.Errorf("%d partitions: %d\n%.2000s", partitions, code, body)
		}
	}
	s := m.Status()
	if r := s.Rejections; len(s.Batches) != keptBatches || len(r) != keptRejections || len(r[0].Reason) > maxReason+3 ||
		r[len(r)-1].Partition == r[len(r)-2].Partition {
		t.Errorf("%d batches, %d rejections", len(s.Batches), len(r))
	}
}

func TestAnUnknownAgeIsNotZero(t *testing.T) {
	now := time.Now()
	idle := partition{position: 5, measured: now, reading: source.Reading{Span: source.Span{Latest: 5}}}
	unstamped := partition{position: 1, measured: now, reading: idle.reading}
	if l := lagOver([]Partition{idle.describe(sink.Key{}, now), unstamped.describe(sink.Key{}, now)}); *l.Records != 4 || l.Seconds != nil {
		t.Errorf("%d records, %v seconds", *l.Records, l.Seconds)
	}
}

func TestWhoMayReadAndStop(t *testing.T) {
	const bearer = "Authorization: Bearer " + testToken
	for _, c := range []struct {
		token   string
		headers []string
		refusal int
	}{
		{"", nil, 0},
		{"", []string{"Host: LOCALHOST:9090", "Origin: http://localhost:9090"}, 0},
		{"", []string{"Host: [::1]:9090", "Sec-Fetch-Site: same-origin"}, 0},
		{"", []string{"Origin: https://other.test"}, 403},
		{"", []string{"Origin: null"}, 403},
		{"", []string{"Host: localhost:9090", "Origin: http://localhost:3000"}, 403},
		{"", []string{"Sec-Fetch-Site: cross-site"}, 403},
		{"", []string{"Sec-Fetch-Site: same-site"}, 403},
		{"", []string{"Host: other.test:9090", "Origin: http://other.test:9090", "Sec-Fetch-Site: same-origin"}, 403},
		{"", []string{"Host: 127.0.0.1.other.test"}, 403},
		{testToken, nil, 401},
		{testToken, []string{bearer + "0"}, 401},
		{testToken, []string{"Authorization: Bearer"}, 401},
		{testToken, []string{bearer, "Host: weir.test"}, 0},
		{testToken, []string{bearer, "Sec-Fetch-Site: cross-site"}, 403},
	} {
		f := serve(t, c.token)
		m, end := Watch(&engine.Query{Name: "orders"}, Options{})
		f.Show(m)
		for route, want := range map[string]int{"GET /metrics": 200, "GET /v1/status": 200, "POST /v1/stop": 202} {
			if code, body := f.do(route, c.headers...); code != max(want, c.refusal) || c.refusal > 0 && strings.Contains(body, "orders") {
				t.Errorf("%s with %q: %d %.100s", route, c.headers, code, body)
			}
		}
		for route, want := range map[string]int{"GET /healthz": 200, "GET /": 200, "GET /v1/stop": 405, "GET /page/": 404} {
			if code, _ := f.do(route, c.headers...); code != want {
				t.Errorf("%s with %q: %d", route, c.headers, code)
			}
		}
		if stopped := f.stopping.Err() != nil; stopped != (c.refusal == 0) {
			t.Errorf("with %q, stopped is %t", c.headers, stopped)
		}
		end()
	}
}

func TestAddresses(t *testing.T) {
	for text, want := range map[string]string{
		"9090": "127.0.0.1:9090 true", ":9090": "127.0.0.1:9090 true", "Localhost:0": "127.0.0.1:0 true", "[::1]:1": "[::1]:1 true",
		"0.0.0.0:9090": "0.0.0.0:9090 false", "[::]:9090": "[::]:9090 false", "weir.test:80": "weir.test:80 false",
		"": "", "localhost": "", "65536": "", "-1": "", "::1": "", "http://localhost:9090": "", "me@localhost:1": "",
	} {
		address, err := ParseAddress(text)
		if got := fmt.Sprint(address, " ", isLoopback(address)); (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
		}
	}
	if _, err := Listen(Config{Address: "0.0.0.0:0"}); !errors.Is(err, ErrNeedsToken) {
		t.Errorf("without a token: %v", err)
	}
}

// untidy is the rest of a job file whose records have unknown keys, and leave dead letters and waiting rows.
const untidy = `    id: default
    metadata: [offset]
  - {id: other, brokers: "%s", subscribe: t, format: json, schema: "n INT, s STRUCT<p: INT>", onBadRecord: deadLetter, startingOffsets: earliest}
transforms: [join: {left: default, right: other, on: n, within: 1h, type: left, match: latest}]
deadLetter: {parquet: {path: letters}}
`

func serveUntidy(t *testing.T) *fixture {
	c, f := orders(t, 1), serve(t, "")
	c.ProduceValues("t", 0, `{"n":4,"<b>":1,"s":{"q":1}}`, `{"rejected":1,"n":"x"}`)
	f.run(c, fmt.Sprintf(untidy, c.Brokers[0]))
	f.await("dead_letters_total", 2, 2)
	return f
}

func TestStatusNamesUnknownKeysAndListsTheDeadLetterSink(t *testing.T) {
	var s Status
	_, body := serveUntidy(t).do("GET /v1/status")
	if err := json.Unmarshal([]byte(body), &s); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(s.Sources[0].UnknownKeyNames, s.Sources[1].UnknownKeyNames); got != "[<b> s] [<b> s.q]" {
		t.Errorf("the unknown keys are %s", got)
	}
	if len(s.Sinks) != 2 || !s.Sinks[1].DeadLetter || s.Sinks[1].Rows != 2 {
		t.Errorf("the sinks are %+v", s.Sinks)
	}
}
