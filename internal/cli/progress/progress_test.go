package progress

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/sink"
)

func TestBarShowsShareRateAndTimeLeft(t *testing.T) {
	got := bar(250_000, 1_000_000, 2*time.Second, 80)
	if want := "[=====                 ]  25%  250,000/1,000,000  125,000/s  6s left"; got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestBarNeverWraps(t *testing.T) {
	for width := 1; width < 200; width++ {
		for _, done := range []int64{0, 1, 1 << 40, 1 << 62} {
			if got := bar(done, 1<<41, time.Duration(width-1)*time.Second, width); len(got) >= width {
				t.Fatalf("%q does not fit %d columns", got, width)
			}
		}
	}
}

func TestLinesGoAboveTheBar(t *testing.T) {
	var screen strings.Builder
	d := &Display{out: &screen, width: func() int { return 16 }}
	log := d.Above(&screen)
	fmt.Fprintln(log, "before")
	d.Show(1, 2, time.Second)
	fmt.Fprintln(log, "during")
	d.Clear()
	fmt.Fprintln(log, "after")
	got := strings.ReplaceAll(screen.String(), eraseLine, "<erase>")
	if want := "before\n<erase> 50%  1/2  1/s <erase>during\n 50%  1/2  1/s <erase>after\n"; got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestJSONHasSparksFields(t *testing.T) {
	const ms = time.Millisecond
	var out strings.Builder
	err := WriteJSON(&out, engine.Progress{
		Name: "orders", QueryID: "q", RunID: "r", BatchID: 4,
		Started:   time.Date(2026, 1, 31, 9, 0, 0, 0, time.FixedZone("", 3600)),
		Durations: engine.Durations{Bounds: 1 * ms, Plan: 2 * ms, LogPlan: 3 * ms, LogCommit: 4 * ms, Write: 5 * ms, Total: 30 * ms},
		Inputs: []engine.InputProgress{{ID: "a", Description: "Kafka", Records: 10, Partitions: []engine.PartitionProgress{
			{Topic: "t", Partition: 0, From: 5, Until: 15, Latest: 19}, {Topic: "t", Partition: 1},
		}}},
		Sinks: []engine.SinkProgress{{Description: "lake", Outcome: sink.Outcome{Rows: 9, Counts: sink.Counts{Written: 9, Rejected: 1}}}},
	})
	const rates = `"numInputRows":10,"inputRowsPerSecond":0,"processedRowsPerSecond":333.3,`
	const lake = `{"description":"lake","numOutputRows":9,"offsets":{"written":9,"filtered":0,"late":0,"rejected":1,"lost":0,"empty":0}}`
	want := `{"id":"q","runId":"r","name":"orders","timestamp":"2026-01-31T08:00:00.000Z","batchId":4,"batchDuration":30,` + rates +
		`"durationMs":{"addBatch":5,"commitOffsets":4,"getBatch":0,"latestOffset":1,"queryPlanning":2,"triggerExecution":30,"walCommit":3},` +
		`"stateOperators":[],"sources":[{"id":"a","description":"Kafka","startOffset":{"t":{"0":5,"1":0}},` +
		`"endOffset":{"t":{"0":15,"1":0}},"latestOffset":{"t":{"0":19,"1":0}},` + rates +
		`"metrics":{"avgOffsetsBehindLatest":"2.0","maxOffsetsBehindLatest":"4","minOffsetsBehindLatest":"0"}}],` +
		`"sink":` + lake + `,"sinks":[` + lake + "]}\n"
	if err != nil || out.String() != want {
		t.Errorf("got  %s%v\nwant %s", out.String(), err, want)
	}
}

func TestJSONDescribesAnAggregate(t *testing.T) {
	at := func(minute int) time.Time { return time.Date(2026, 1, 31, 9, minute, 0, 0, time.FixedZone("", 3600)) }
	var out strings.Builder
	err := WriteJSON(&out, engine.Progress{
		State: &engine.StateProgress{
			Watermark: at(1), MinEventTime: at(2), AvgEventTime: at(3), MaxEventTime: at(4),
			Groups: 5, GroupsUpdated: 6, GroupsRemoved: 7, Bytes: 8, Late: 9,
		},
		Sinks: []engine.SinkProgress{{Mode: sink.Update, Outcome: sink.Outcome{RejectedRows: 2}}},
	})
	for _, want := range []string{
		`"numRowsTotal":5,"numRowsUpdated":6,"numRowsRemoved":7,"memoryUsedBytes":8,"numRowsDroppedByWatermark":9,`,
		`"eventTime":{"avg":"2026-01-31T08:03:00.000Z","max":"2026-01-31T08:04:00.000Z","min":"2026-01-31T08:02:00.000Z","watermark":"2026-01-31T08:01:00.000Z"}`,
		`"outputMode":"update","numRejectedRows":2}`,
	} {
		if err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("got  %s%v\nwant %s", out.String(), err, want)
		}
	}
}
