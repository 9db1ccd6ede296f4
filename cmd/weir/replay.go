package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/cli/heap"
	"github.com/weir/weir/internal/job"
	"github.com/weir/weir/internal/units"
)

func (a *app) replayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "replay JOB", Short: "Put the dead letters through the job as it is now; previews until given --yes",
		SuggestFor: []string{"retry", "redrive", "repair"},
	}
	yes := yesFlag(cmd)
	giveUp := cmd.Flags().Bool("give-up", false, "close for good the letters that cannot be replayed now")
	return a.reportCommand(cmd, func(ctx context.Context, j *job.Job) (report, error) {
		if j.NeedsLine {
			return nil, usageError{errors.New("a dead letter lacks the line of weir run --each that the column kafka_original needs")}
		}
		heap.Steer(j.Query.MemoryLimit)
		if err := j.FetchSchemas(ctx); err != nil {
			return nil, err
		}
		replay := engine.Replay
		if *giveUp {
			replay = engine.ReplayOrGiveUp
		}
		done, err := replay(ctx, j.Query, *yes)
		return replayReport{Job: j.Query.Name, Applied: *yes, ReplayReport: done}, err
	})
}

type replayReport struct {
	Job     string `json:"job"`
	Applied bool   `json:"applied"`
	engine.ReplayReport
}

// shownReasons is how many of a sink's reasons the text has.
const shownReasons = 10

func deadLetters(n int64) string { return units.Plural(n, "dead letter", "dead letters") }

// tense gives the first for a replay, and the second for its preview.
func (r replayReport) tense(did, would string) string {
	if r.Applied {
		return did
	}
	return would
}

func (r replayReport) text() string {
	var b strings.Builder
	fmt.Fprintf(&b, "Job %s has %s, of which %s %s open.\n", r.Job, deadLetters(r.Letters), units.Count(r.Open), r.openVerb())
	if r.Missing > 0 {
		fmt.Fprintf(&b, "The dead-letter sink has lost %s more; weir verify says which.\n", units.Count(r.Missing))
	}
	var work int64
	for _, s := range r.Sinks {
		if lines := r.sinkText(s); lines != "" {
			fmt.Fprintf(&b, "\n%s\n%s", s.Description, lines)
		}
		work += s.Replayed + s.Filtered + s.Covered
	}
	if len(r.Reasons) > 0 {
		b.WriteString("\nFor no sink\n" + reasonsText(r.Reasons))
	}
	if r.GivenUp > 0 {
		fmt.Fprintf(&b, "\nThis %s %s, which no later replay will try.\n", r.tense("gave up", "would give up"), deadLetters(r.GivenUp))
		work += r.GivenUp
	}
	switch {
	case work == 0 && r.Open == 0:
	case work == 0:
		b.WriteString("\nNone can be replayed as the job is now. Correct it, or close them for good with --give-up.\n")
	default:
		fmt.Fprintf(&b, r.tense("\nThat leaves %s open.\n", "\nThat would leave %s open.\nNothing has been changed. Run this again with --yes to do it.\n"),
			deadLetters(r.StillOpen))
	}
	return b.String()
}

func (r replayReport) openVerb() string {
	if r.Open == 1 {
		return r.tense("was", "is")
	}
	return r.tense("were", "are")
}

func (r replayReport) sinkText(s engine.SinkReplay) (text string) {
	records := func(n int64) string { return units.Plural(n, "record", "records") }
	if s.Replayed > 0 {
		text += fmt.Sprintf("  %s %s %s.\n", records(s.Replayed), r.tense("became", "would become"), units.Plural(s.Rows, "row", "rows"))
	}
	if s.Untried && s.Replayed > 0 {
		text += "  The preview could not ask the sink whether it takes them.\n"
	}
	if s.Filtered > 0 {
		text += fmt.Sprintf("  %s %s filtered out.\n", records(s.Filtered), r.tense("got", "would be"))
	}
	if s.Covered > 0 {
		text += fmt.Sprintf("  It needs no row of %s, which it has read again or started after.\n", records(s.Covered))
	}
	return text + reasonsText(s.Reasons)
}

func reasonsText(reasons []engine.ReplayReason) (text string) {
	for _, why := range reasons[:min(len(reasons), shownReasons)] {
		what := units.Plural(why.Letters, "still fails", "still fail") + " at stage " + why.Stage
		if why.Stage == "held" {
			what = units.Plural(why.Letters, "is held", "are held")
		}
		if why.Topic != "" {
			what += fmt.Sprintf(", such as topic %s partition %d offset %d", why.Topic, why.Partition, why.Offset)
		}
		if why.Field != "" {
			what += ": field " + why.Field
		}
		text += fmt.Sprintf("  %s: %s\n", what, why.Reason)
	}
	if more := len(reasons) - shownReasons; more > 0 {
		text += fmt.Sprintf("  --json lists %s.\n", units.Plural(int64(more), "more reason", "more reasons"))
	}
	return text
}
