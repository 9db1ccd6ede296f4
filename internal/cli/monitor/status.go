package monitor

import (
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/sink"
)

// statusVersion rises when a field of [Status] goes or changes its meaning.
const statusVersion = 1

// The states of a run.
const (
	starting = "starting"
	running  = "running"
	stopping = "stopping"
	ended    = "ended"
)

// A Status is a run at one moment. Its counts start with the run.
// docs/monitoring.md describes the fields.
type Status struct {
	Version    int       `json:"version"`
	Weir       string    `json:"weir"`
	Job        string    `json:"job"`
	Notes      string    `json:"notes"`
	Trigger    string    `json:"trigger"`
	State      string    `json:"state"`
	Started    time.Time `json:"started"`
	Time       time.Time `json:"time"`
	LastCommit time.Time `json:"lastCommit,omitzero"`
	InFlight   *InFlight `json:"inFlight"`
	Bounded    *Bounded  `json:"bounded"`
	Totals     Totals    `json:"totals"`
	Waiting    int64     `json:"waiting"`
	Watermark  time.Time `json:"watermark,omitzero"`
	// Groups and StateBytes are null for a job without state.
	Groups     *int64 `json:"groups"`
	StateBytes *int64 `json:"stateBytes"`
	Lag        Lag    `json:"lag"`
	Survey     Survey `json:"survey"`

	Sources    []Source    `json:"sources"`
	Sinks      []Sink      `json:"sinks"`
	Partitions []Partition `json:"partitions"`
	// These three end with the newest.
	Batches    []Batch     `json:"batches"`
	Rejections []Rejection `json:"rejections"`
	History    []Sample    `json:"history"`
}

// InFlight is a batch that is planned and not yet committed.
type InFlight struct {
	BatchID int64     `json:"batchId"`
	Since   time.Time `json:"since"`
	Offsets int64     `json:"offsets"`
}

// Bounded counts the offsets of a run that ends by itself.
type Bounded struct {
	Done  int64 `json:"done"`
	Total int64 `json:"total"`
}

// Totals adds up the committed batches.
type Totals struct {
	Batches     int64   `json:"batches"`
	Records     int64   `json:"records"`
	Bytes       int64   `json:"bytes"`
	DeadLetters int64   `json:"deadLetters"`
	Late        int64   `json:"late"`
	Gaps        int64   `json:"gaps"`
	Seconds     float64 `json:"seconds"`
	Stages      Stages  `json:"stages"`
}

// Stages gives engine.Durations in seconds.
type Stages struct {
	Bounds    float64 `json:"bounds"`
	Plan      float64 `json:"plan"`
	LogPlan   float64 `json:"logPlan"`
	Write     float64 `json:"write"`
	LogCommit float64 `json:"logCommit"`
}

func (s Stages) add(t Stages) Stages {
	return Stages{s.Bounds + t.Bounds, s.Plan + t.Plan, s.LogPlan + t.LogPlan, s.Write + t.Write, s.LogCommit + t.LogCommit}
}

// A Survey says how fresh the lag is.
type Survey struct {
	// Time is that of the last measurement that reached every partition.
	Time time.Time `json:"time,omitzero"`
	// Error is that of the last measurement.
	Error    string `json:"error,omitempty"`
	Failures int64  `json:"failures"`
}

// A Source is one input of the job.
type Source struct {
	ID          string `json:"id"`
	Description string `json:"description"`
	Records     int64  `json:"records"`
	UnknownKeys int64  `json:"unknownKeys"`
	// UnknownKeyNames has the first few that the run has met, sorted.
	UnknownKeyNames []string `json:"unknownKeyNames,omitempty"`
	Partitions      int      `json:"partitions"`
	Lag             Lag      `json:"lag"`
}

// A Sink is one sink of the job. That for dead letters comes last, and counts no offsets.
type Sink struct {
	Description string      `json:"description"`
	DeadLetter  bool        `json:"deadLetter,omitempty"`
	Rows        int64       `json:"rows"`
	Offsets     sink.Counts `json:"offsets"`
	// Mode is set once the sink has taken a batch of aggregated rows, and
	// RejectedRows counts those that were left out.
	Mode         sink.OutputMode `json:"outputMode,omitempty"`
	RejectedRows int64           `json:"rejectedRows,omitempty"`
	// Files is nil unless they have been counted, and Compactions unless the sink compacts itself.
	Files       *sink.Files       `json:"files,omitempty"`
	Compactions *sink.Compactions `json:"compactions,omitempty"`
}

// A Partition is the job's position in one log.
type Partition struct {
	Source    string `json:"source"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Position  int64  `json:"position"`
	Earliest  *int64 `json:"earliest"`
	Latest    int64  `json:"latest"`
	Lag       Lag    `json:"lag"`
}

// A Batch is one committed batch. Rows and Offsets are those of its first sink.
type Batch struct {
	BatchID int64       `json:"batchId"`
	Started time.Time   `json:"started"`
	Seconds float64     `json:"seconds"`
	Stages  Stages      `json:"stages"`
	Records int64       `json:"records"`
	Bytes   int64       `json:"bytes"`
	Rows    int64       `json:"rows"`
	Offsets sink.Counts `json:"offsets"`
}

// A Rejection is a bad record that was skipped or dead-lettered.
type Rejection struct {
	Time      time.Time `json:"time"`
	Topic     string    `json:"topic"`
	Partition int32     `json:"partition"`
	Offset    int64     `json:"offset"`
	// Row is set for an aggregated row, which has no topic, partition or offset.
	Row    string `json:"row,omitempty"`
	Sink   string `json:"sink,omitempty"`
	Field  string `json:"field,omitempty"`
	Reason string `json:"reason"`
}

// A Sample is one point of the charts.
type Sample struct {
	Time time.Time `json:"time"`
	// Records counts from the run's start.
	Records    int64    `json:"records"`
	Lag        *int64   `json:"lag"`
	LagSeconds *float64 `json:"lagSeconds"`
}

// Status returns a copy that the monitor never changes.
func (m *Monitor) Status() Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.snapshot(time.Now())
}

func (m *Monitor) snapshot(now time.Time) Status {
	s := m.status
	s.Time, s.State = now.UTC(), m.state()
	s.Sources, s.Sinks, s.Batches = copyOf(s.Sources), copyOf(s.Sinks), copyOf(s.Batches)
	s.Rejections, s.History = copyOf(s.Rejections), copyOf(s.History)
	m.addCompactions(s.Sinks)
	s.Partitions = make([]Partition, 0, len(m.partitions))
	for _, k := range slices.SortedFunc(maps.Keys(m.partitions), sink.Key.Compare) {
		s.Partitions = append(s.Partitions, m.partitions[k].describe(k, now))
	}
	if m.status.State == starting {
		return s
	}
	s.Lag = lagOver(s.Partitions)
	for i := range s.Sources {
		in := &s.Sources[i]
		own := slices.DeleteFunc(slices.Clone(s.Partitions), func(p Partition) bool { return p.Source != in.ID })
		in.Partitions, in.Lag = len(own), lagOver(own)
	}
	return s
}

// copyOf never returns nil, which JSON would write as null.
func copyOf[T any](list []T) []T { return append([]T{}, list...) }
