package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/audit"
	"github.com/weir/weir/source"
)

// Verify accounts for every offset that the job has passed, and holds the receipts
// against what the sinks contain. The job must pass over bad records in silence,
// since offsets may be read again. A fault that it finds is no error.
func (j Job) Verify(ctx context.Context, workers int, memory int64) (audit.Report, error) {
	h := j.History
	var lookErr error
	if hasLeaderEpochs(h.At()) {
		lookErr = h.Look(ctx)
	}
	v := audit.Report{Job: h.Identity()}
	for _, t := range h.Targets() {
		report := audit.SinkReport{Description: t.String(), DeadLetter: t.ForLetters(), Depth: audit.Nothing}
		report.List, report.Counts = []audit.Finding{}, map[audit.Kind]int{}
		request := j.auditOf(t)
		report.Mode = request.Mode
		request.Workers, request.Memory = workers, memory
		if err := j.verifyTarget(ctx, t, request, &report); err != nil {
			return audit.Report{}, fmt.Errorf("%s: %w", t, err)
		}
		j.verifyPositions(t, lookErr, &report)
		v.Sinks = append(v.Sinks, report)
	}
	return v, nil
}

func (j Job) verifyTarget(ctx context.Context, t *history.Target, request audit.Job, report *audit.SinkReport) error {
	if !t.Keeps() {
		report.Addf(audit.NotChecked, "anything, because the sink keeps no receipt")
		return nil
	}
	switch err := j.History.CheckLevel(t); {
	case err != nil:
		report.Addf(audit.BadReceipt, "%v", err)
	case t.Unwritten():
		report.Addf(audit.NotChecked, "any earlier dead letters: the sink has no receipt, so it is new or has been emptied")
	case t.SparkAhead():
		report.Addf(audit.NotChecked, "what Spark has written since the job's last receipt, up to batch %d", t.Spark().BatchID)
	case !maps.Equal(t.Held().Positions, j.History.At().Positions):
		report.Addf(audit.Note, "another sink was ahead of this one; a running job or the next run brings them level")
	case !plan.Started(t.Held()):
		report.Addf(audit.Note, "the job has committed nothing")
	}
	if a, ok := t.Sink.(audit.Auditor); ok {
		return audit.Run(ctx, a, request, report)
	}
	if plan.Started(t.Held()) && !t.Unwritten() {
		report.Settle(t.Held())
		report.Addf(audit.NotChecked, "the rows, because this kind of sink cannot be read back; only the positions were checked")
	}
	return nil
}

func hasLeaderEpochs(s *plan.Positions) bool {
	return slices.ContainsFunc(plan.SortedKeys(s), func(k sink.Key) bool { return s.Positions[k].LeaderEpoch.Known })
}

// verifyPositions reports the logs that have been truncated below a sink's
// positions. Its rows may agree with its receipt all the same.
func (j Job) verifyPositions(t *history.Target, lookErr error, report *audit.SinkReport) {
	if !t.Keeps() || t.Unwritten() {
		return
	}
	if lookErr != nil {
		report.Addf(audit.NotChecked, "whether a log has been truncated since the job read it: %v", lookErr)
		return
	}
	for _, k := range plan.SortedKeys(t.Held()) {
		at := t.Held().Positions[k]
		gap := source.Gap{Partition: k.Partition, From: j.History.Survey().Surviving(k, at), Until: at.Offset, Cause: source.Truncated}
		switch err := j.Committer.Loss.Refuse([]sink.Gap{{Source: k.Source, Gap: gap}}); {
		case gap.From == gap.Until || at.Deleted:
		case j.History.Backfill():
			report.Addf(audit.Note, "%s; the sink has the records from before that", gap)
		case err == nil:
			report.Addf(audit.Note, "%s; the job's next batch goes back there", gap)
		default:
			report.Addf(audit.BadReceipt, "%v", err)
		}
	}
}

func (j Job) auditOf(t *history.Target) audit.Job {
	p := j.Committer.Pipeline
	a := audit.Job{
		Request:    audit.Request{Job: j.History.Identity(), Schema: p.Schema(t.Index())},
		Definition: j.History.Definition(),
		Letters:    t.ForLetters(),
		Feeds:      func(id string) bool { return p.Feeds(p.Index(id), t.Index()) },
	}
	output := p.Output(t.Index())
	if output.Aggregated {
		a.Mode = output.Mode
		return a
	}
	var fed []*arrow.Schema
	for i, in := range p.Inputs() {
		if p.Feeds(i, t.Index()) {
			fed = append(fed, in.Format.Schema())
			a.Stateful = a.Stateful || p.Stateful(i)
		}
	}
	a.Joins = a.Stateful && p.Plan().Joins()
	a.Stateful = a.Stateful || output.LookedUp
	a.Columns = offsetColumns(a.Schema, fed, a.Joins)
	if t.ForLetters() {
		a.Columns = audit.Columns{"offset", "partition", "topic", "job", "sink"}
	}
	again := &rereader{job: j}
	a.Replay = again.replayFor(t, a.Columns[audit.OffsetColumn])
	return a
}

// offsetColumns finds the columns that say where a row came from: those of
// metadata, or else those of a format that gives records undecoded.
func offsetColumns(rows *arrow.Schema, inputs []*arrow.Schema, joins bool) (found audit.Columns) {
	stored := func(name string, marks ...string) string {
		has := func(s *arrow.Schema) bool {
			return s.HasField(name) && !slices.ContainsFunc(marks, func(mark string) bool { return !s.HasField(mark) })
		}
		lacks := func(s *arrow.Schema) bool { return !has(s) }
		if !rows.HasField(name) || !slices.ContainsFunc(inputs, has) || (!joins && slices.ContainsFunc(inputs, lacks)) {
			return ""
		}
		return name
	}
	for i, name := range []string{audit.OffsetColumn: "offset", audit.PartitionColumn: "partition", audit.TopicColumn: "topic"} {
		if found[i] = stored("kafka_" + name); found[i] == "" {
			found[i] = stored(name, "key", "value", "timestampType")
		}
	}
	return found
}
