package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/cli/heap"
	"github.com/weir/weir/internal/job"
)

type resetFlags struct {
	to, source, state string
	skipLost, replace bool
}

func (a *app) resetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reset JOB (--to WHERE | --skip-lost)",
		Short: "Move a job to other offsets, or past lost ones; previews until given --yes",
		Example: `  weir reset job.yaml --to earliest
  weir reset job.yaml --to 2026-01-31T08:00:00Z --yes
  weir reset job.yaml --to -1h --replace --yes
  weir reset job.yaml --to '{"orders":{"0":1200}}' --yes
  weir reset job.yaml --to sinks --yes
  weir reset job.yaml --to sinks --skip-lost --yes
  weir reset job.yaml --to sinks --state surviving --yes
  weir reset job.yaml --skip-lost --yes`,
		SuggestFor: []string{"rewind", "seek"},
	}
	var f resetFlags
	cmd.Flags().StringVar(&f.to, "to", "", "`WHERE` to move: earliest, latest, a time, one before now such as -1h, JSON offsets, group, or sinks to catch up those that lag")
	cmd.Flags().BoolVar(&f.skipLost, "skip-lost", false, "move only past the offsets that Kafka no longer holds")
	cmd.Flags().BoolVar(&f.replace, "replace", false, "also remove the rows and dead letters that the job will write again")
	cmd.Flags().StringVar(&f.source, "source", "", "move only the source with this `ID`")
	cmd.Flags().StringVar(&f.state, "state", "", "`HOW` to treat the state: keep it, rebuild it from Kafka, rebuild what it lacks from the surviving records, or empty it")
	yes := yesFlag(cmd)
	cmd.PreRunE = func(*cobra.Command, []string) error { return f.check() }
	return a.reportCommand(cmd, func(ctx context.Context, j *job.Job) (report, error) {
		target, err := f.target(ctx, j)
		if err != nil {
			return nil, usageError{err}
		}
		target.State, target.Replace = f.stateChoice(), f.replace
		if target.Sinks && j.NeedsLine {
			return nil, usageError{errors.New("--to sinks cannot write rows again whose column kafka_original came from weir run --each")}
		}
		if f.replace && j.NeedsLine {
			return nil, usageError{errors.New("--replace cannot write rows again whose column kafka_original came from weir run --each")}
		}
		heap.Steer(j.Query.MemoryLimit)
		q, err := queryToChange(ctx, j, *yes || j.MayAggregate || target.State != "" || f.replace)
		if err != nil {
			return nil, err
		}
		move, err := engine.PlanReset(ctx, q, target)
		if err == nil && *yes {
			err = move.Apply(ctx)
		}
		return changeReportOf(j.Query.Name, move.Change, *yes), err
	})
}

func (f resetFlags) toSinks() bool { return strings.EqualFold(strings.TrimSpace(f.to), "sinks") }

func (f resetFlags) stateChoice() engine.StateChoice {
	return engine.StateChoice(strings.ToLower(strings.TrimSpace(f.state)))
}

func (f resetFlags) check() error {
	choices := []engine.StateChoice{"", engine.KeepState, engine.RebuildState, engine.SurvivingState, engine.EmptyState}
	switch {
	case !slices.Contains(choices, f.stateChoice()):
		return usageErrorf("--state must be keep, rebuild, surviving or empty, not %q", f.state)
	case f.skipLost == (f.to != "") && !f.toSinks():
		return usageErrorf("reset needs either --to (earliest, latest, a time, JSON offsets, group or sinks) or --skip-lost; " +
			"only --to sinks goes with --skip-lost")
	case f.replace && (f.skipLost || f.toSinks()):
		return usageErrorf("--skip-lost and --to sinks write no row twice, so there is nothing to replace; leave out --replace")
	case f.source != "" && (f.skipLost || f.toSinks()):
		return usageErrorf("--skip-lost and --to sinks apply to the whole job; leave out --source")
	}
	return nil
}

func (f resetFlags) target(ctx context.Context, j *job.Job) (engine.Target, error) {
	if f.skipLost || f.toSinks() {
		return engine.Target{SkipLost: f.skipLost, Sinks: f.toSinks()}, nil
	}
	return j.Target(ctx, f.to, f.source)
}
