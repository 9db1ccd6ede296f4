package progress

import (
	"encoding/json"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/units"
	"github.com/weir/weir/sink"
)

// A report has the fields of Spark's StreamingQueryProgress, Sinks and DeadLetters.
type report struct {
	ID            string `json:"id"`
	RunID         string `json:"runId"`
	Name          string `json:"name"`
	Timestamp     string `json:"timestamp"`
	BatchID       int64  `json:"batchId"`
	BatchDuration int64  `json:"batchDuration"`
	rates
	DurationMs     map[string]int64  `json:"durationMs"`
	StateOperators []stateReport     `json:"stateOperators"`
	EventTime      map[string]string `json:"eventTime,omitempty"`
	Sources        []sourceReport    `json:"sources"`
	Sink           sinkReport        `json:"sink"`
	Sinks          []sinkReport      `json:"sinks"`
	DeadLetters    int64             `json:"numDeadLetters,omitempty"`
}

// A stateReport stands for all of a job's steps with state. Its rows are the
// aggregates' groups. The last two fields are Weir's own.
type stateReport struct {
	OperatorName string `json:"operatorName"`
	Groups       int64  `json:"numRowsTotal"`
	Updated      int64  `json:"numRowsUpdated"`
	Removed      int64  `json:"numRowsRemoved"`
	Bytes        int64  `json:"memoryUsedBytes"`
	Dropped      int64  `json:"numRowsDroppedByWatermark"`
	Late         int64  `json:"numLateRows"`
	Waiting      int64  `json:"numWaitingRows"`
}

func reportState(s *engine.StateProgress) ([]stateReport, map[string]string) {
	times := map[string]string{}
	for name, t := range map[string]time.Time{"watermark": s.Watermark, "min": s.MinEventTime, "max": s.MaxEventTime, "avg": s.AvgEventTime} {
		if !t.IsZero() {
			times[name] = t.UTC().Format(timeLayout)
		}
	}
	return []stateReport{{"transforms", s.Groups, s.GroupsUpdated, s.GroupsRemoved, s.Bytes, s.Late, s.Late, s.Waiting}}, times
}

const timeLayout = "2006-01-02T15:04:05.000Z"

type rates struct {
	NumInputRows           int64   `json:"numInputRows"`
	InputRowsPerSecond     float64 `json:"inputRowsPerSecond"`
	ProcessedRowsPerSecond float64 `json:"processedRowsPerSecond"`
}

type offsets map[string]map[int32]int64

func (o offsets) set(p engine.PartitionProgress, offset int64) {
	if o[p.Topic] == nil {
		o[p.Topic] = map[int32]int64{}
	}
	o[p.Topic][p.Partition] = offset
}

type sourceReport struct {
	ID           string  `json:"id"`
	Description  string  `json:"description"`
	StartOffset  offsets `json:"startOffset"`
	EndOffset    offsets `json:"endOffset"`
	LatestOffset offsets `json:"latestOffset"`
	rates
	Metrics     map[string]string `json:"metrics,omitempty"`
	UnknownKeys int64             `json:"numUnknownKeys,omitempty"`
}

type sinkReport struct {
	Description   string      `json:"description"`
	NumOutputRows int64       `json:"numOutputRows"`
	Offsets       sink.Counts `json:"offsets"`

	Mode         sink.OutputMode `json:"outputMode,omitempty"`
	RejectedRows int64           `json:"numRejectedRows,omitempty"`
}

// WriteJSON writes one batch as one line.
func WriteJSON(w io.Writer, p engine.Progress) error {
	d := p.Durations
	r := report{
		ID: p.QueryID, RunID: p.RunID, Name: p.Name, BatchID: p.BatchID,
		Timestamp:     p.Started.UTC().Format(timeLayout),
		BatchDuration: d.Total.Milliseconds(),
		rates:         ratesOf(Records(p), p),
		DurationMs: map[string]int64{
			"latestOffset": d.Bounds.Milliseconds(), "queryPlanning": d.Plan.Milliseconds(),
			"walCommit": d.LogPlan.Milliseconds(), "getBatch": 0, "addBatch": d.Write.Milliseconds(),
			"commitOffsets": d.LogCommit.Milliseconds(), "triggerExecution": d.Total.Milliseconds(),
		},
		StateOperators: []stateReport{}, Sinks: []sinkReport{}, DeadLetters: p.DeadLetters,
	}
	if p.State != nil {
		r.StateOperators, r.EventTime = reportState(p.State)
	}
	for _, in := range p.Inputs {
		r.Sources = append(r.Sources, reportSource(in, p))
	}
	for _, s := range p.Sinks {
		r.Sinks = append(r.Sinks, sinkReport{s.Description, s.Rows, s.Counts, s.Mode, s.RejectedRows})
	}
	if len(r.Sinks) > 0 {
		r.Sink = r.Sinks[0]
	}
	out := json.NewEncoder(w)
	out.SetEscapeHTML(false)
	return out.Encode(r)
}

// Records counts the records that a batch read.
func Records(p engine.Progress) (n int64) {
	for _, in := range p.Inputs {
		n += in.Records
	}
	return n
}

func ratesOf(n int64, p engine.Progress) rates {
	per := func(d time.Duration) float64 { return math.Round(10*units.Rate(n, d)) / 10 }
	return rates{n, per(p.SinceLast), per(p.Durations.Total)}
}

func reportSource(in engine.InputProgress, p engine.Progress) sourceReport {
	r := sourceReport{
		ID: in.ID, Description: in.Description, rates: ratesOf(in.Records, p),
		StartOffset: offsets{}, EndOffset: offsets{}, LatestOffset: offsets{}, UnknownKeys: in.UnknownKeys,
	}
	var behind []int64
	var sum int64
	for _, part := range in.Partitions {
		r.StartOffset.set(part, part.From)
		r.EndOffset.set(part, part.Until)
		r.LatestOffset.set(part, part.Latest)
		lag := max(part.Latest-part.Until, 0)
		behind, sum = append(behind, lag), sum+lag
	}
	if len(behind) > 0 {
		average := strconv.FormatFloat(float64(sum)/float64(len(behind)), 'f', -1, 64)
		if !strings.Contains(average, ".") {
			average += ".0"
		}
		r.Metrics = map[string]string{
			"avgOffsetsBehindLatest": average,
			"maxOffsetsBehindLatest": strconv.FormatInt(slices.Max(behind), 10),
			"minOffsetsBehindLatest": strconv.FormatInt(slices.Min(behind), 10),
		}
	}
	return r
}
