package monitor

import (
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// maxLabelled is the most partitions that a job may have and still give each
// its own series. All other labels come from the job file.
const maxLabelled = 256

var durationBuckets = []float64{0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900}

// A collector gives the metrics of whichever run its server shows.
type collector struct{ server *Server }

// Describe describes nothing, since the series depend on the run.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	m := c.server.monitor.Load()
	if m == nil {
		return
	}
	m.mu.Lock()
	s, durations := m.snapshot(time.Now()), maps.Clone(m.durations)
	m.mu.Unlock()

	e := emitter{out: out, job: s.Job}
	e.run(s)
	e.batches(s, durations)
	for _, in := range s.Sources {
		e := e.with("source", in.ID)
		e.counter("records_read_total", "Records read in committed batches.", float64(in.Records))
		e.counter("unknown_keys_total", "Fields in those records that the schema lacks.", float64(in.UnknownKeys))
		e.gauge("partitions", "Partitions that this process reads.", float64(in.Partitions))
		e.lag("", in.Lag)
	}
	for _, to := range s.Sinks {
		e := e.with("sink", to.Description)
		e.files(to)
		if to.DeadLetter {
			continue // dead_letters_total counts its rows
		}
		e.counter("rows_written_total", "Rows committed to the sink.", float64(to.Rows))
		e.counter("rejected_rows_total", "Aggregated rows that were left out of the sink as bad.", float64(to.RejectedRows))
		c := to.Offsets
		for outcome, n := range map[string]int64{"written": c.Written, "filtered": c.Filtered, "late": c.Late, "rejected": c.Rejected, "lost": c.Lost, "empty": c.Empty} {
			e.with("outcome", outcome).counter("offsets_total", "Offsets passed, by what became of them in the sink.", float64(n))
		}
	}
	if len(s.Partitions) > maxLabelled {
		return
	}
	for _, p := range s.Partitions {
		e := e.with("source", p.Source).with("topic", p.Topic).with("partition", strconv.Itoa(int(p.Partition)))
		e.gauge("partition_position", "The next offset to commit.", float64(p.Position))
		e.lag("partition_", p.Lag)
	}
}

func (e emitter) run(s Status) {
	e.with("version", s.Weir).with("trigger", s.Trigger).gauge("info", "Always 1.", 1)
	ready := 0.0
	if s.State == running {
		ready = 1
	}
	e.gauge("ready", "1 once the job has recovered and planned, until it is asked to stop.", ready)
	e.counter("bytes_read_total", "Bytes of keys and values in committed batches, uncompressed.", float64(s.Totals.Bytes))
	e.counter("dead_letters_total", "Dead letters committed.", float64(s.Totals.DeadLetters))
	e.counter("gaps_total", "Losses that the job has moved across, also those of unknown size.", float64(s.Totals.Gaps))
	e.counter("late_rows_total", "Rows that came too late for a dedup, a join or an aggregate.", float64(s.Totals.Late))
	e.gauge("waiting_rows", "Left rows that wait in a join.", float64(s.Waiting))
	e.time("watermark_timestamp_seconds", "The lowest watermark of the steps with state.", s.Watermark)
	known(e, "state_groups", "Groups that the aggregates hold.", s.Groups)
	known(e, "state_bytes", "Estimated size of the state on its disk.", s.StateBytes)
	e.time("lag_measured_timestamp_seconds", "When the lag of every partition was last measured.", s.Survey.Time)
	e.counter("lag_measurement_failures_total", "Measurements of the lag that missed some partition.", float64(s.Survey.Failures))
	if b := s.Bounded; b != nil {
		e.gauge("run_remaining_records", "Offsets that a bounded run has yet to read.", float64(b.Total-b.Done))
	}
}

func (e emitter) batches(s Status, durations map[float64]uint64) {
	var sum uint64
	for _, bound := range durationBuckets {
		sum += durations[bound]
		durations[bound] = sum
	}
	e.out <- prometheus.MustNewConstHistogram(e.desc("batch_duration_seconds", "Time from a trigger to its batch's commit."),
		uint64(s.Totals.Batches), s.Totals.Seconds, durations)
	t := s.Totals.Stages
	for stage, took := range map[string]float64{"bounds": t.Bounds, "plan": t.Plan, "log_plan": t.LogPlan, "write": t.Write, "log_commit": t.LogCommit} {
		e.with("stage", stage).counter("stage_seconds_total", "Time that committed batches spent in each stage.", took)
	}
	var age time.Duration
	if s.InFlight != nil {
		age = s.Time.Sub(s.InFlight.Since)
	}
	e.gauge("batch_in_flight_seconds", "How long the batch in hand has run; 0 between batches.", age.Seconds())
	e.time("last_commit_timestamp_seconds", "When this run last committed a batch.", s.LastCommit)
}

func (e emitter) lag(prefix string, l Lag) {
	known(e, prefix+"lag_records", "Offsets that wait to be committed.", l.Records)
	known(e, prefix+"lag_seconds", "Age of the oldest record that waits, by its timestamp.", l.Seconds)
	known(e, prefix+"transaction_held_records", "Offsets that an open transaction keeps from being read.", l.Held)
	known(e, prefix+"retention_headroom_records", "Least distance from a log's start to the job's position; below 0, offsets are lost.", l.HeadroomRecords)
	known(e, prefix+"retention_headroom_seconds", "Least time until retention.ms lets the broker delete a record that waits.", l.HeadroomSeconds)
}

// known leaves out a gauge that is not known, which 0 would misreport.
func known[T int64 | float64](e emitter, name, help string, value *T) {
	if value != nil {
		e.gauge(name, help, float64(*value))
	}
}

// An emitter sends series with some labels.
type emitter struct {
	out    chan<- prometheus.Metric
	job    string
	labels prometheus.Labels
}

func (e emitter) with(name, value string) emitter {
	labels := prometheus.Labels{name: strings.ToValidUTF8(value, "\uFFFD")}
	maps.Copy(labels, e.labels)
	e.labels = labels
	return e
}

// desc calls the job's label name, since Prometheus keeps job for itself.
func (e emitter) desc(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("weir_"+name, help, nil, e.with("name", e.job).labels)
}

func (e emitter) gauge(name, help string, value float64) {
	e.out <- prometheus.MustNewConstMetric(e.desc(name, help), prometheus.GaugeValue, value)
}

func (e emitter) counter(name, help string, value float64) {
	e.out <- prometheus.MustNewConstMetric(e.desc(name, help), prometheus.CounterValue, value)
}

func (e emitter) time(name, help string, t time.Time) {
	if !t.IsZero() {
		e.gauge(name, help, float64(t.UnixMilli())/1000)
	}
}
