package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/cli/heap"
	"github.com/weir/weir/internal/job"
	"github.com/weir/weir/internal/units"
	"github.com/weir/weir/sink"
)

func (a *app) maintainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "maintain JOB", Short: "Compact and clean a job's tables and folders; previews until given --yes",
		SuggestFor: []string{"compact", "optimize", "vacuum", "clean"},
	}
	yes := yesFlag(cmd)
	return a.reportCommand(cmd, func(ctx context.Context, j *job.Job) (report, error) {
		heap.Steer(j.Query.MemoryLimit)
		q, _ := j.Outline()
		done, err := engine.Maintain(ctx, q, *yes)
		return maintainReport{Job: q.Name, Applied: *yes, Sinks: append([]engine.SinkUpkeep{}, done...)}, err
	})
}

type maintainReport struct {
	Job     string              `json:"job"`
	Applied bool                `json:"applied"`
	Sinks   []engine.SinkUpkeep `json:"sinks"`
}

func (r maintainReport) text() string {
	if len(r.Sinks) == 0 {
		return fmt.Sprintf("Job %s writes no table or folder that needs upkeep.\n", r.Job)
	}
	merged, deleted := "Would merge %s into about %s.", "Would delete %s that no reader needs."
	if r.Applied {
		merged, deleted = "Merged %s into %s.", "Deleted %s that no reader needs."
	}
	var b strings.Builder
	var work int64
	for _, s := range r.Sinks {
		fmt.Fprintf(&b, "%s\n  Found %s.\n", s.Description, describeFiles(s.Before))
		if s.Compacted.Count > 0 {
			fmt.Fprintf(&b, "  "+merged+"\n", describeFiles(s.Compacted), describeFiles(s.Written))
		}
		if s.Deleted > 0 {
			fmt.Fprintf(&b, "  "+deleted+"\n", units.Plural(s.Deleted, "file", "files"))
		}
		for _, note := range s.Notes {
			fmt.Fprintf(&b, "  Note: %s.\n", note)
		}
		work += s.Compacted.Count + s.Deleted
	}
	switch {
	case work == 0:
		b.WriteString("\nThere is nothing to merge or delete.\n")
	case !r.Applied:
		b.WriteString("\nNothing has been changed. Run this again with --yes to do it.\n")
	}
	return b.String()
}

func describeFiles(f sink.Files) string {
	return fmt.Sprintf("%s (%s)", units.Plural(f.Count, "file", "files"), units.Size(f.Bytes))
}
