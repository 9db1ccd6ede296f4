package main

import (
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/benchmarks/internal/floor"
	"github.com/weir/weir/benchmarks/internal/measure"
)

func TestMain(m *testing.M) {
	measure.Init()
	floor.Init()
	os.Exit(m.Run())
}

func TestBadFlagsSayWhatIsAllowed(t *testing.T) {
	for args, want := range map[string]string{
		"-rows event":         `unknown name "event"; choose from events,partitions,avro,protobuf,csv,derive,aggregate,groups,lookup,shuffled,nested,dedup,join,keys,postgres,small,memory,upsert`,
		"-systems flink":      "choose from weir,baseline,floor,franz,native,psql,spark",
		"-rows events nested": "lists take commas",
		"-scale NaN":          "from 0.001 to 100",
		"-spark-state disk":   "heap or rocksdb",
		"-runs 0":             "1 or more",
		"-page main_test.md":  "no such file",
		"-page rows.go":       "has no place for the results",
		"-page x.md -serve":   "leave one out",
	} {
		if _, err := parseOptions(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

func TestOutputsMustAgreeInCountAndHash(t *testing.T) {
	b := &bench{first: map[string]witness{}}
	j := job{wantRows: 10, topics: []string{"events-10"}}
	for _, step := range []struct {
		digest digest
		agrees bool
	}{
		{digest{9, "1"}, false},
		{digest{10, "2"}, true},
		{digest{10, "3"}, false},
		{digest{10, "2"}, true},
	} {
		if err := b.agree(weir, j, step.digest); (err == nil) != step.agrees {
			t.Errorf("%v: got %v", step.digest, err)
		}
	}
}

func TestEveryFormatAndPartitioningMustGiveTheRowsOfJSON(t *testing.T) {
	b := &bench{first: map[string]witness{}}
	for i, agrees := range []bool{true, false, false, false, false, false, true, true} {
		r := rows[i]
		r.records = 10
		if err := b.agree(weir, job{row: r, wantRows: 10, topics: []string{r.name}}, digest{10, r.name}); (err == nil) != agrees {
			t.Errorf("%s: got %v", r.name, err)
		}
	}
}

func TestMedianBatchLeavesOutEmptyBatches(t *testing.T) {
	batch := func(rows int64, millis float64) progress {
		p := progress{NumInputRows: rows}
		p.DurationMs.TriggerExecution = &millis
		return p
	}
	got, err := medianBatch([]progress{batch(5, 90), batch(0, 1), batch(5, 10), batch(5, 30), batch(5, 20)})
	if got != 25 || err != nil {
		t.Errorf("got %g and error %v, want 25", got, err)
	}
	if _, err := medianBatch([]progress{{NumInputRows: 5}}); err == nil {
		t.Error("a batch without a time was taken for one of 0 ms")
	}
}

func took(seconds, cpu, peak float64) result {
	return result{Usage: measure.Usage{Seconds: seconds, CPUSeconds: cpu, PeakBytes: peak}, bytes: 6e8, batchMillis: seconds}
}

func TestReportShowsFiguresAndRatios(t *testing.T) {
	got := report([]outcome{
		{rows[0], map[system]result{weir: took(8, 12, 150e6), spark: took(50, 110, 1400e6)}},
		{rows[3], map[system]result{weir: took(5, 9, 150e6), spark: took(40, 80, 1400e6)}},
		{rows[4], map[system]result{weir: took(6.4, 10.8, 150e6)}},
		{rows[6], map[system]result{weir: took(10, 15, 150e6)}},
		{rows[11], map[system]result{spark: took(50, 100, 1400e6)}},
		{rows[16], map[system]result{weir: took(4, 1, 1), spark: took(430, 1, 1)}},
		{rows[17], map[system]result{weir: took(1, 1, 100e6)}},
		{rows[18], map[system]result{weir: took(1, 1, 110e6)}},
	})
	for _, want := range []string{
		"| events | 10,000,000 | Weir | 1,250,000 | 1.20 | 150 | 60.0 |  |",
		"| events | 10,000,000 | Spark, warm | 200,000 | 11.00 | 1,400 | 60.0 | 6.25× |",
		"| nested | 5,000,000 | Spark, warm | 100,000 | 20.00 | 1,400 | 120.0 |  |",
		"| small batches | 1,000 | Spark, warm | 430.0 | 107.50× |",
		"| memory, all | 10,000,000 | 250,000 | 110 | 1.10× |",
		"| avro | 10,000,000 | Spark, warm | 250,000 | 8.00 | 1,400 | 60.0 | 8.00× |",
		"|\n| avro | events | 1.60× | 0.75× |\n| protobuf | events | 1.25× | 0.90× |\n| filter and derive | events | 0.80× | 1.25× |\n\n",
		"agree in: events, avro, small batches. The sum of avro is that of events. The sum of protobuf is that of events.\n",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no line %q in:\n%s", want, got)
		}
	}
}

func TestReportJudgesOnlyTheTargetsThatWereMeasured(t *testing.T) {
	got := report([]outcome{
		{rows[0], map[system]result{weir: took(4, 8, 150e6), weirFloor: took(1, 2, 50e6), spark: took(50, 110, 1400e6)}},
		{rows[1], map[system]result{weir: took(5, 8, 150e6)}},
		{rows[2], map[system]result{weir: took(8, 8, 150e6)}},
		{rows[10], map[system]result{weir: took(8, 8, 150e6), franzFloor: took(1, 4, 50e6)}},
		{rows[16], map[system]result{weir: took(4, 1, 1), spark: took(400, 1, 1)}},
	})
	for _, want := range []string{`---|
| events | Records/s | Spark, warm | 12.5× | At least 10× | Met |
| events | Peak memory | Spark, warm | 0.107× | At most 0.1× | **Missed** |
| events | File size | Spark, warm | 1.00× | At most 1.1× | Met |
| small batches | Time a batch | Spark, warm | 0.0100× | At most 0.0333× | Met |
| 1 partition | Records/s | Weir, 8 partitions | 0.800× | At least 0.7× | Met |
| 1,000 partitions | Records/s | Weir, 8 partitions | 0.500× | At least 0.7× | **Missed** |

`,
		"| events | Weir's Kafka source | 10,000,000 | 0.20 | 25% |",
		"agree in: events, small batches. The sum of 1 partition is that of events.",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no line %q in:\n%s", want, got)
		}
	}
}

func TestChartDrawsEachPanelToOneScale(t *testing.T) {
	svg := chart([]outcome{
		{rows[0], map[system]result{weir: took(5, 8, 140e6), weirFloor: took(1, 2, 50e6), spark: took(50, 110, 1400e6)}},
		{rows[3], map[system]result{weir: took(1, 1, 1)}},
		{rows[11], map[system]result{weir: took(5, 8, 700e6)}},
	})
	var drawing struct {
		Rects []struct {
			Width int `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal([]byte(svg), &drawing); err != nil {
		t.Fatal(err)
	}
	if got, want := fmt.Sprint(drawing.Rects[1:]), "[{220} {22} {110} {22} {220} {110}]"; got != want {
		t.Errorf("the bars are %s wide, want %s", got, want)
	}
}

func TestPageKeepsAllButItsResults(t *testing.T) {
	for _, newline := range []string{"\n", "\r\n"} {
		page := func(results string) string {
			return strings.ReplaceAll("# Title\n"+resultsStart+results+resultsEnd+"\nMethod\n", "\n", newline)
		}
		path := filepath.Join(t.TempDir(), "speed.md")
		if err := os.WriteFile(path, []byte(page("\nold\n")), 0o644); err != nil {
			t.Fatal(err)
		}
		for range 2 {
			if err := writePage(path, "new\n", "<svg/>"); err != nil {
				t.Fatal(err)
			}
		}
		want := page("\n\n![Records a second and peak memory of each system](speed.svg)\n\nnew\n\n")
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if got, _ := os.ReadFile(filepath.Join(filepath.Dir(path), "speed.svg")); string(got) != "<svg/>" {
			t.Errorf("the chart is %q", got)
		}
	}
	if _, _, err := readPage("../docs/benchmarks.md"); err != nil {
		t.Error(err)
	}
}
