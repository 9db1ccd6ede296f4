package engine

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir/weir/engine/internal/commit"
	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
)

// announce tells [Query.OnPlan] of a batch.
func (r *run) announce(b plan.Batch, due bool) {
	if r.OnPlan == nil {
		return
	}
	p := Plan{Job: r.history.Identity(), BatchID: b.To.BatchID, Due: due, Ranges: describeRanges(r.history, b), Gaps: b.Gaps}
	if r.state.IsOpen() {
		stamp := r.state.Stamp()
		p.State = &StateProgress{Watermark: stamp.Watermark, Waiting: stamp.Waiting, Groups: stamp.Groups, Bytes: r.state.Size()}
	}
	r.OnPlan(p)
}

// report adds a finished delivery to the summary and tells [Query.OnProgress].
func (r *run) report(d *commit.Delivery) {
	result, outcome := d.Result(), d.Outcome()
	p := Progress{
		Name: r.Name, QueryID: d.To.QueryID, RunID: r.history.Writer(), BatchID: d.To.BatchID,
		Started: r.lap.started, SinceLast: r.lap.sinceLast, Durations: r.lap.Durations,
		Bytes: result.Bytes, DeadLetters: d.Sent(r.history.DeadLetter()).Rows,
	}
	if r.pipeline.HasState() {
		p.State = &StateProgress{}
	}
	if s := result.State; s != nil {
		p.State = &StateProgress{
			Watermark: s.Watermark, Late: s.Late, Waiting: s.Waiting, Bytes: r.state.Size(),
			Groups: s.Groups, GroupsUpdated: s.GroupsUpdated, GroupsRemoved: s.GroupsRemoved,
			MinEventTime: s.EventTimes.Min, MaxEventTime: s.EventTimes.Max, AvgEventTime: s.EventTimes.Avg,
		}
		r.summary.Late += s.Late
	}
	for _, t := range d.Targets() {
		if !t.ForLetters() {
			p.Sinks = append(p.Sinks, SinkProgress{Description: t.String(), Mode: r.pipeline.AggregatedMode(t.Index()), Outcome: d.Sent(t)})
			r.summary.addSink(r.Sinks, t.Index(), d.Sent(t))
		}
	}
	r.summary.Batches++
	r.summary.DeadLetters += p.DeadLetters
	r.summary.Counts = r.summary.Counts.Add(outcome.Counts)
	r.summary.Records += outcome.Counts.Records()
	if !d.Leader().ForLetters() {
		r.summary.Rows += outcome.Rows
	}
	r.warnOfUnknownKeys(d)
	if r.OnProgress != nil {
		p.Inputs = r.describeInputs(d)
		p.Durations.Total = time.Since(r.lap.started)
		r.OnProgress(p)
	}
}

// warnOfUnknownKeys names, once a run for each input, the first keys that its schema lacks.
func (r *run) warnOfUnknownKeys(d *commit.Delivery) {
	for _, in := range r.Inputs {
		names := d.Result().Inputs[in.ID].UnknownKeyNames
		if len(names) == 0 || slices.Contains(r.namedUnknownKeys, in.ID) {
			continue
		}
		r.namedUnknownKeys = append(r.namedUnknownKeys, in.ID)
		r.Logger.Warn("leaving out keys that the schema lacks; to keep them, add them to it, or for JSON set rescuedDataColumn",
			"source", in.ID, "keys", strings.Join(names, ", "))
	}
}

func (r *run) describeInputs(d *commit.Delivery) (inputs []InputProgress) {
	for _, in := range r.Inputs {
		read := d.Result().Inputs[in.ID]
		inputs = append(inputs, InputProgress{
			ID: in.ID, Description: in.Source.String(), Records: read.Records,
			UnknownKeys: read.UnknownKeys, UnknownKeyNames: read.UnknownKeyNames,
		})
	}
	for _, part := range describeRanges(r.history, d.Batch) {
		in := &inputs[r.history.Sources().Index(part.Source)]
		in.Partitions = append(in.Partitions, PartitionProgress{
			Topic: part.Partition.Topic, Partition: part.Partition.Index, From: part.From, Until: part.Until, Latest: part.Latest,
		})
	}
	return inputs
}

// describeRanges lists a batch's part of every partition that the job reads.
func describeRanges(h *history.History, b plan.Batch) []PlannedRange {
	firsts := map[sink.Key]int64{}
	for _, r := range b.Ranges {
		firsts[r.Key()] = r.From
	}
	var ranges []PlannedRange
	for _, k := range plan.SortedKeys(b.To) {
		end := b.To.Positions[k]
		if end.Deleted || !h.Sources().Reads(k) {
			continue
		}
		span, _ := h.Survey().Span(k)
		r := PlannedRange{Source: k.Source, Latest: max(end.Offset, span.Latest)}
		r.Partition, r.TopicID, r.From, r.Until = k.Partition, end.TopicID, end.Offset, end.Offset
		if first, read := firsts[k]; read {
			r.From = first
		}
		ranges = append(ranges, r)
	}
	return ranges
}

const advanceInterval = 100 * time.Millisecond

// A meter tells [Query.OnAdvance] how far a bounded run has come.
// The zero meter tells nobody.
type meter struct {
	tell        func(done, total int64)
	done, total int64
}

// watch follows the reading of a batch of that size, until the returned function is called.
func (m *meter) watch(size int64, read *atomic.Int64) (stop func(delivered bool)) {
	if m.tell == nil {
		return func(bool) {}
	}
	quit, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		ticker := time.NewTicker(advanceInterval)
		defer ticker.Stop()
		for {
			m.tell(min(m.done+read.Load(), m.total), m.total)
			select {
			case <-ticker.C:
			case <-quit:
				return
			}
		}
	}()
	return func(delivered bool) {
		close(quit)
		<-ended
		if delivered {
			m.done = min(m.done+size, m.total)
			m.tell(m.done, m.total)
		}
	}
}
