package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/job"
	"github.com/weir/weir/internal/units"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

func (a *app) planCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "plan JOB", Short: "Show the next batch's ranges; writes nothing"}
	return a.reportCommand(cmd, func(ctx context.Context, j *job.Job) (report, error) {
		q, _ := j.Outline()
		plan, err := engine.Preview(ctx, q)
		return planReportOf(j.Query.Name, plan), err
	})
}

type planReport struct {
	Job     string      `json:"job"`
	BatchID int64       `json:"batchId"`
	Due     bool        `json:"due"`
	Replay  bool        `json:"replay"`
	Offsets int64       `json:"offsets"`
	Tasks   int         `json:"tasks"`
	Ranges  []planRange `json:"ranges"`
	Gaps    []planGap   `json:"gaps"`
}

type planRange struct {
	place
	From   int64 `json:"from"`
	Until  int64 `json:"until"`
	Latest int64 `json:"latest"`
}

type planGap struct {
	place
	From    int64        `json:"from"`
	Until   int64        `json:"until"`
	Cause   source.Cause `json:"cause"`
	Message string       `json:"message"`
}

func planReportOf(name string, p engine.Plan) planReport {
	r := planReport{Job: name, BatchID: p.BatchID, Due: p.Due, Replay: p.Replay, Tasks: p.Tasks, Ranges: []planRange{}, Gaps: []planGap{}}
	for _, pr := range p.Ranges {
		r.Offsets += pr.Size()
		r.Ranges = append(r.Ranges, planRange{placeOf(sink.Key{Source: pr.Source, Partition: pr.Partition}), pr.From, pr.Until, pr.Latest})
	}
	for _, g := range p.Gaps {
		r.Gaps = append(r.Gaps, planGap{placeOf(sink.Key{Source: g.Source, Partition: g.Partition}), g.From, g.Until, g.Cause, g.String()})
	}
	return r
}

func (r planReport) text() string {
	var b strings.Builder
	size := offsets(r.Offsets) + " in " + units.Plural(int64(r.Tasks), "task", "tasks")
	switch {
	case !r.Due:
		fmt.Fprintf(&b, "Job %s has no batch to run now.\n", r.Job)
	case r.Replay:
		fmt.Fprintf(&b, "Job %s would finish batch %d, which an earlier run planned: %s.\n", r.Job, r.BatchID, size)
	default:
		fmt.Fprintf(&b, "Job %s would run batch %d: %s.\n", r.Job, r.BatchID, size)
	}
	var rows [][]string
	for _, pr := range r.Ranges {
		rows = append(rows, pr.row(fmt.Sprint(pr.From), fmt.Sprint(pr.Until), units.Count(pr.Until-pr.From), fmt.Sprint(pr.Latest)))
	}
	if len(rows) > 0 {
		b.WriteString("\n" + placeTable(rows, "FROM", "UNTIL", "OFFSETS", "LATEST"))
	}
	for _, g := range r.Gaps {
		fmt.Fprintf(&b, "\nIt would move across a loss: %s\n", g.Message)
	}
	return b.String()
}
