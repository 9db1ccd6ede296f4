// Package monitor follows a running job, and serves its metrics, its status and
// a page that shows them. docs/monitoring.md describes what it serves.
//
// It learns of a job only what the job's log may say too, so it holds no secret.
package monitor

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/cli/progress"
	"github.com/weir/weir/internal/rows/unknownkeys"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// These bound the memory, however long the job runs.
const (
	keptBatches    = 60
	keptRejections = 50
	keptSamples    = 720
	maxReason      = 1000
)

// A Monitor follows one run of a job.
type Monitor struct {
	stop     <-chan struct{}
	interval time.Duration
	// planned is closed once the job's positions are known.
	planned chan struct{}
	// identity is the name that the sinks know the job by, from then on.
	identity string
	// sinks are in the order of the status.
	sinks []sink.Sink

	mu sync.Mutex
	// status holds all that does not follow from partitions or the time.
	status     Status
	partitions map[sink.Key]*partition
	// durations counts the batches by the first of durationBuckets that holds them.
	durations map[float64]uint64
}

// Options is what a monitor shows beside the query.
type Options struct {
	Notes, Version string
	// Interval is the pause between measurements of the lag; 5 s by default.
	Interval time.Duration
}

// Watch adds a monitor to the query's callbacks, keeping those that it has, and
// measures the lag and counts the sinks' files until end is called.
func Watch(q *engine.Query, o Options) (m *Monitor, end func()) {
	m = &Monitor{stop: q.Stop, interval: o.Interval, planned: make(chan struct{}), durations: map[float64]uint64{}}
	if m.interval <= 0 {
		m.interval = 5 * time.Second
	}
	m.status = Status{
		Version: statusVersion, Weir: o.Version, Job: q.Name, Notes: strings.TrimSpace(o.Notes),
		Trigger: q.Trigger.String(), State: starting, Started: time.Now().UTC(),
	}
	for _, in := range q.Inputs {
		m.status.Sources = append(m.status.Sources, Source{ID: inputID(in), Description: in.Source.String()})
	}
	for _, s := range q.Sinks {
		m.status.Sinks = append(m.status.Sinks, Sink{Description: s.String()})
	}
	m.sinks = slices.Clone(q.Sinks)
	if q.DeadLetter != nil {
		m.sinks = append(m.sinks, q.DeadLetter)
		m.status.Sinks = append(m.status.Sinks, Sink{Description: q.DeadLetter.String(), DeadLetter: true})
	}
	q.OnPlan, q.OnProgress = both(q.OnPlan, m.onPlan), both(q.OnProgress, m.onProgress)
	q.OnReject = both(q.OnReject, m.onReject)
	advance := q.OnAdvance
	q.OnAdvance = func(done, total int64) {
		if m.onAdvance(done, total); advance != nil {
			advance(done, total)
		}
	}

	ctx, cancel := context.WithCancel(context.Background())
	var surveyor sync.WaitGroup
	inputs := q.Inputs
	surveyor.Go(func() { m.survey(ctx, inputs) })
	for place, s := range m.sinks {
		if counter, ok := s.(sink.FileCounter); ok {
			surveyor.Go(func() { m.countFiles(ctx, place, counter) })
		}
	}
	return m, func() {
		cancel()
		surveyor.Wait()
		m.mu.Lock()
		defer m.mu.Unlock()
		m.status.State, m.status.InFlight = ended, nil
	}
}

func inputID(in engine.Input) string {
	if in.ID == "" {
		return engine.DefaultInputID
	}
	return in.ID
}

// both calls the monitor first, so that what a log line reports can be scraped.
func both[T any](theirs, ours func(T)) func(T) {
	return func(v T) {
		if ours(v); theirs != nil {
			theirs(v)
		}
	}
}

// keep appends v, and drops what is then beyond the last n.
func keep[T any](list []T, v T, n int) []T {
	return append(list[max(0, len(list)-n+1):], v)
}

func (m *Monitor) onPlan(p engine.Plan) {
	m.mu.Lock()
	defer m.mu.Unlock()
	partitions := make(map[sink.Key]*partition, len(p.Ranges))
	var offsets int64
	for _, r := range p.Ranges {
		k := sink.Key{Source: r.Source, Partition: r.Partition}
		part := m.partitions[k]
		if part == nil || part.topicID != r.TopicID || r.From < part.position {
			part = &partition{topicID: r.TopicID}
		}
		part.position, part.planned = r.From, r.Latest
		partitions[k], offsets = part, offsets+r.Size()
	}
	m.partitions, m.status.InFlight = partitions, nil
	if p.State != nil {
		m.status.setState(*p.State)
	}
	if p.Due {
		m.status.InFlight = &InFlight{BatchID: p.BatchID, Since: time.Now().UTC(), Offsets: offsets}
	}
	if m.status.State == starting {
		m.status.State, m.identity = running, p.Job
		close(m.planned)
	}
}

func (m *Monitor) onProgress(p engine.Progress) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s, d := &m.status, p.Durations
	b := Batch{
		BatchID: p.BatchID, Started: p.Started.UTC(), Seconds: d.Total.Seconds(),
		Records: progress.Records(p), Bytes: p.Bytes,
		Stages: Stages{d.Bounds.Seconds(), d.Plan.Seconds(), d.LogPlan.Seconds(), d.Write.Seconds(), d.LogCommit.Seconds()},
	}
	for _, in := range p.Inputs {
		if i := slices.IndexFunc(s.Sources, func(s Source) bool { return s.ID == in.ID }); i >= 0 {
			s.Sources[i].Records += in.Records
			s.Sources[i].UnknownKeys += in.UnknownKeys
			s.Sources[i].UnknownKeyNames = unknownkeys.Merge(s.Sources[i].UnknownKeyNames, in.UnknownKeyNames)
		}
		for _, pp := range in.Partitions {
			if part := m.partitions[sink.Key{Source: in.ID, Partition: source.Partition{Topic: pp.Topic, Index: pp.Partition}}]; part != nil {
				part.position = pp.Until
			}
		}
	}
	for _, took := range p.Sinks {
		if i := slices.IndexFunc(s.Sinks, func(s Sink) bool { return s.Description == took.Description }); i >= 0 {
			s.Sinks[i].Mode = took.Mode
			s.Sinks[i].Rows += took.Rows
			s.Sinks[i].RejectedRows += took.RejectedRows
			s.Sinks[i].Offsets = s.Sinks[i].Offsets.Add(took.Counts)
		}
	}
	if i := slices.IndexFunc(s.Sinks, func(s Sink) bool { return s.DeadLetter }); i >= 0 {
		s.Sinks[i].Rows += p.DeadLetters
	}
	t := &s.Totals
	if len(p.Sinks) > 0 {
		b.Rows, b.Offsets = p.Sinks[0].Rows, p.Sinks[0].Counts
		t.Gaps += int64(len(p.Sinks[0].Gaps))
	}
	t.Batches, t.Records, t.Bytes, t.Seconds = t.Batches+1, t.Records+b.Records, t.Bytes+b.Bytes, t.Seconds+b.Seconds
	t.DeadLetters, t.Stages = t.DeadLetters+p.DeadLetters, t.Stages.add(b.Stages)
	if p.State != nil {
		t.Late += p.State.Late
		s.setState(*p.State)
	}
	if i, _ := slices.BinarySearch(durationBuckets, b.Seconds); i < len(durationBuckets) {
		m.durations[durationBuckets[i]]++
	}
	s.Batches, s.InFlight, s.LastCommit = keep(s.Batches, b, keptBatches), nil, time.Now().UTC()
}

// setState takes a copy, so that no snapshot sees its numbers change.
func (s *Status) setState(p engine.StateProgress) {
	s.Waiting, s.Watermark = p.Waiting, p.Watermark.UTC()
	s.Groups, s.StateBytes = &p.Groups, &p.Bytes
}

func (m *Monitor) onReject(e *engine.BadRecordError) {
	r := Rejection{
		Time: time.Now().UTC(), Topic: e.Partition.Topic, Partition: e.Partition.Index, Offset: e.Offset,
		Row: e.Row, Sink: e.Sink, Field: shorten(e.Field), Reason: shorten(e.Reason),
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	// A batch that is tried again finds the same records.
	m.status.Rejections = slices.DeleteFunc(m.status.Rejections, func(old Rejection) bool {
		old.Time = r.Time
		return old == r
	})
	m.status.Rejections = keep(m.status.Rejections, r, keptRejections)
}

// shorten also copies the text, which may share a record's memory.
func shorten(text string) string {
	if len(text) > maxReason {
		return strings.ToValidUTF8(text[:maxReason], "") + "…"
	}
	return strings.Clone(text)
}

func (m *Monitor) onAdvance(done, total int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status.Bounded = &Bounded{Done: done, Total: total}
}

// state must be called with the lock held.
func (m *Monitor) state() string {
	select {
	case <-m.stop:
		if m.status.State != ended {
			return stopping
		}
	default:
	}
	return m.status.State
}
