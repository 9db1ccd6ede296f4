package main

import (
	"fmt"
	"log/slog"
	"slices"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/units"
	"github.com/weir/weir/sink"
)

func (r runner) summarize(name string, s engine.Summary) {
	switch {
	case r.logFormat.value == "json":
		r.log.Info("run ended", "job", name, "batches", s.Batches, "records", s.Records, "rows", s.Rows,
			"offsets", s.Counts, "sinks", sinkSummaries(s.Sinks), "deadLetters", s.DeadLetters, "late", s.Late, "waiting", s.Waiting,
			"ms", s.Elapsed.Milliseconds(), "interrupted", s.Interrupted)
	case r.log.Enabled(r.abandoning, slog.LevelInfo):
		fmt.Fprintf(r.messages, "Job %s %s\n", name, describeSummary(s))
	}
}

// describeSummary reads on from the job's name.
func describeSummary(s engine.Summary) string {
	pace := fmt.Sprintf("in %s, in %s (%s records/s).", units.Plural(s.Batches, "batch", "batches"),
		units.Rounded(s.Elapsed), units.Count(int64(units.Rate(s.Records, s.Elapsed))))
	text := fmt.Sprintf("wrote %s %s%s", units.Plural(s.Rows, "row", "rows"), pace, describeLeftOut(s.Counts))
	if sinksDiffer(s.Sinks) {
		text = fmt.Sprintf("read %s %s", units.Plural(s.Records, "record", "records"), pace)
	}
	if s.DeadLetters > 0 {
		text += fmt.Sprintf(" It wrote %s.", units.Plural(s.DeadLetters, "dead letter", "dead letters"))
	}
	var rejectedRows int64
	for _, p := range s.Sinks {
		rejectedRows += p.RejectedRows
	}
	if rejectedRows > 0 {
		text += fmt.Sprintf(" %s left out as bad.", units.Plural(rejectedRows, "aggregated row was", "aggregated rows were"))
	}
	if s.Late > 0 {
		text += fmt.Sprintf(" %s late.", units.Plural(s.Late, "row was", "rows were"))
	}
	if s.Waiting > 0 {
		text += fmt.Sprintf(" %s in a join for later records.", units.Plural(s.Waiting, "left row waits", "left rows wait"))
	}
	if s.Interrupted {
		text += " It was stopped before its end."
	}
	if sinksDiffer(s.Sinks) {
		for _, p := range s.Sinks {
			text += fmt.Sprintf("\n  %s: %s.%s", p.Description, units.Plural(p.Rows, "row", "rows"), describeLeftOut(p.Counts))
		}
	}
	return text
}

func describeLeftOut(c sink.Counts) string {
	if c.Filtered+c.Late+c.Rejected+c.Lost == 0 {
		return ""
	}
	var late string
	if c.Late > 0 {
		late = fmt.Sprintf(" %s late,", units.Count(c.Late))
	}
	return fmt.Sprintf(" Left out: %s filtered,%s %s rejected, %s lost.", units.Count(c.Filtered), late, units.Count(c.Rejected), units.Count(c.Lost))
}

// sinksDiffer reports whether no one sink's figures can stand for the job's.
func sinksDiffer(sinks []engine.SinkProgress) bool {
	return slices.ContainsFunc(sinks, func(p engine.SinkProgress) bool {
		return p.Rows != sinks[0].Rows || p.Counts != sinks[0].Counts
	})
}

func rowsBySink(sinks []engine.SinkProgress) []int64 {
	var rows []int64
	for _, p := range sinks {
		rows = append(rows, p.Rows)
	}
	return rows
}

// A sinkSummary is one sink's part of a run, as JSON shows it.
type sinkSummary struct {
	Description string      `json:"description"`
	Rows        int64       `json:"rows"`
	Offsets     sink.Counts `json:"offsets"`
}

func sinkSummaries(sinks []engine.SinkProgress) []sinkSummary {
	summaries := []sinkSummary{}
	for _, p := range sinks {
		summaries = append(summaries, sinkSummary{p.Description, p.Rows, p.Counts})
	}
	return summaries
}

// describeMode follows a sink's name. It is empty unless its rows are aggregated.
func describeMode(m sink.OutputMode) string {
	if m == "" {
		return ""
	}
	return fmt.Sprintf(" (aggregated, %s mode)", m)
}
