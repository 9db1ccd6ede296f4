// Package replay makes rows of a job's dead letters. It owns the list, in each sink,
// of the letters that the sink no longer lacks.
//
// Invariants:
//  1. A sink commits that list with the rows, in a receipt of its own that is compared
//     and written like any other. So it takes a letter once, whatever crashes, and
//     neither the checkpoint nor the other sinks have a say.
//  2. The lists are read before the letters, so they name none that is not seen.
//  3. The job's own receipts are read after the letters, and a sink refuses the rows
//     if it has been reset since.
//  4. The dead-letter sink is never written.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/engine/internal/commit"
	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/audit"
)

// Config describes a replay.
type Config struct {
	// Committer is that of a job whose dead-letter sink is a [sink.RowReader].
	*commit.Committer
	// Request describes a sink's rows.
	Request func(*history.Target) audit.Request
	// Apply is false for a preview.
	Apply bool
	// GiveUp settles the letters that would stay open, without rows.
	GiveUp bool
	// Memory is the budget for sorting the letters, in bytes.
	Memory int64
}

// maxStarts is how often a replay starts, if other replays or resets overtake it.
const maxStarts = 10

// A replay works from one reading of the letters.
type replay struct {
	Config
	job     string
	targets []*target
	// names has those of the job's sinks.
	names   []string
	letters *letters
	// kept is the dead-letter sink's receipt from before they were read.
	kept *sink.Receipt
}

// Run replays the letters, or previews that.
func Run(ctx context.Context, c Config) (Report, error) {
	var earlier Report
	for start := 1; ; start++ {
		r := &replay{Config: c, job: c.History.Identity()}
		report, err := r.run(ctx)
		for i, s := range earlier.Sinks[:min(len(earlier.Sinks), len(report.Sinks))] {
			own := &report.Sinks[i]
			own.Replayed, own.Rows, own.Filtered, own.Covered = own.Replayed+s.Replayed, own.Rows+s.Rows, own.Filtered+s.Filtered, own.Covered+s.Covered
		}
		report.Open = max(report.Open, earlier.Open)
		if !errors.Is(err, sink.ErrFenced) || start == maxStarts {
			return report, err
		}
		c.Logger.Info("another replay or a reset has overtaken this one, so it starts again")
		if c.Apply {
			earlier = report
		}
	}
}

func (r *replay) run(ctx context.Context) (report Report, err error) {
	if err := r.read(ctx); err != nil {
		return report, err
	}
	defer r.letters.close()
	for _, t := range r.targets {
		if err := newJudge(t, r.Pipeline, r.names).judgeAll(ctx, r.letters); err != nil {
			return report, err
		}
	}
	report.Letters, report.Missing = r.letters.count, max(0, r.kept.Rows-r.kept.Removed-r.letters.count)
	var strays reasons
	if report.Open, err = r.countOpen(ctx, &strays); err != nil {
		return report, err
	}
	report.Reasons = strays.list()
	if n := r.openAggregated(); n > 0 {
		report.Reasons = append(report.Reasons, Reason{Letters: n, Stage: heldStage, Reason: aggregatedRow})
	}
	if err = r.deliver(ctx); err == nil {
		report.StillOpen, err = r.countOpen(ctx, &reasons{})
	}
	if open := report.StillOpen; err == nil && r.GiveUp && open > 0 {
		if err = r.giveUp(ctx); err == nil {
			report.StillOpen, err = r.countOpen(ctx, &reasons{})
			report.GivenUp = open - report.StillOpen
		}
	}
	if err == nil && r.Apply {
		err = r.storeCount(ctx, report.StillOpen)
	}
	report.Sinks = []SinkReport{}
	for _, t := range r.targets {
		t.report.Description, t.report.Reasons = t.name, t.reasons.list()
		report.Sinks = append(report.Sinks, t.report)
	}
	return report, err
}

// read follows the order in the package's invariants. Unless it fails, the caller closes the letters.
func (r *replay) read(ctx context.Context) (err error) {
	for _, own := range r.History.Targets() {
		if own.ForLetters() || !own.Keeps() {
			continue
		}
		t := &target{Target: own, name: own.String()}
		r.names, r.targets = append(r.names, t.name), append(r.targets, t)
		if t.replays, err = r.receipt(ctx, own, sink.ReplayJob(r.job)); err != nil {
			return err
		}
		if t.settled, err = settledIn(t.replays); err == nil && r.Apply && t.replays != nil {
			err = r.recoverSink(ctx, t)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", t, err)
		}
	}
	from := r.History.DeadLetter()
	if r.kept, err = r.jobReceipt(ctx, from); err != nil {
		return err
	}
	err = r.Retry(ctx, func() (err error) {
		r.letters, err = readLetters(ctx, from.Sink.(sink.RowReader), r.job, r.Memory)
		return err
	})
	if err != nil {
		return fmt.Errorf("read the dead letters in %s: %w", from, err)
	}
	for _, t := range r.targets {
		if t.job, err = r.jobReceipt(ctx, t.Target); err != nil {
			r.letters.close()
			return err
		}
	}
	return nil
}

func (r *replay) receipt(ctx context.Context, t *history.Target, job string) (found *sink.Receipt, err error) {
	err = r.Retry(ctx, func() (err error) {
		found, err = t.Receipt(ctx, job)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t, err)
	}
	return found, nil
}

func (r *replay) jobReceipt(ctx context.Context, t *history.Target) (*sink.Receipt, error) {
	found, err := r.receipt(ctx, t, r.job)
	return cmp.Or(found, plan.Unstarted()), err
}

// recoverSink finishes the sink's last replay, which a crash may have interrupted after its commit.
func (r *replay) recoverSink(ctx context.Context, t *target) error {
	s, ok := t.Sink.(sink.Recoverer)
	if !ok {
		return nil
	}
	return r.Retry(ctx, func() error { return s.Recover(ctx, sink.ReplayJob(r.job)) })
}

func (r *replay) deliver(ctx context.Context) error {
	for _, t := range r.targets {
		for t.has(covered, lacking, maybeReread, maybePartial) {
			n := r.newRound(t)
			err := n.choose(ctx)
			if err == nil {
				err = n.deliver(ctx)
			}
			if err != nil {
				return inSink(t, err)
			}
		}
	}
	return nil
}

// inSink names the sink, unless the workers have.
func inSink(t *target, err error) error {
	if err == nil || strings.Contains(err.Error(), t.name) {
		return err
	}
	return fmt.Errorf("%s: %w", t, err)
}

const aggregatedRow = "it holds an aggregate's row and no record, and its group may have changed since; " +
	"compute the totals again with weir reset, or add the row yourself"

// countOpen counts the letters that stay open once the chosen entries are committed.
// It notes the reasons of those that are for no sink of the job.
func (r *replay) countOpen(ctx context.Context, strays *reasons) (open int64, err error) {
	err = r.letters.each(ctx, func(e *entry) error {
		for _, l := range e.letters {
			lacks := func(t *target) bool {
				s := t.states[e.number]
				return (l.sink == "" || l.sink == t.name) && s.isOpen() && s != chosen
			}
			if why := r.whyStray(e, l); why != "" {
				strays.add(*held(why), e.key, e.offset)
				open++
			} else if slices.ContainsFunc(r.targets, lacks) {
				open++
			}
		}
		return nil
	})
	return open + r.openAggregated(), err
}

// whyStray is empty unless a letter is open, and the job lacks its source or its sink.
func (r *replay) whyStray(e *entry, l letter) string {
	unsettled := func(t *target) bool { return t.states[e.number] != done && t.states[e.number] != unconcerned }
	switch {
	case e.superseded || !slices.ContainsFunc(r.targets, unsettled):
	case r.Pipeline.Index(e.key.Source) < 0:
		return fmt.Sprintf("the job no longer has the source %s; put it back for the replay", e.key.Source)
	case l.sink != "" && !slices.Contains(r.names, l.sink):
		return fmt.Sprintf("it is for %s, and the job has no sink of that name that keeps a receipt; "+
			"if it has moved, reach it by its old path or address for the replay", l.sink)
	}
	return ""
}

func (r *replay) replayReceipts() (receipts []*sink.Receipt) {
	for _, t := range r.targets {
		receipts = append(receipts, t.replays)
	}
	return receipts
}

// recount gives the count of open letters for a commit.
func (r *replay) recount(ctx context.Context) (*sink.Replayed, error) {
	open, err := r.countOpen(ctx, &reasons{})
	return &sink.Replayed{
		Open: open, Letters: r.lettersTaken(), Origins: sumOrigins(r.kept), Number: latestCount(r.replayReceipts()).Number + 1,
	}, err
}

// lettersTaken is the dead-letter sink's count of rows when its letters were read.
func (r *replay) lettersTaken() int64 { return max(r.kept.Rows, r.letters.count+r.kept.Removed) }

// storeCount corrects the count for weir status, if no commit of rows has.
func (r *replay) storeCount(ctx context.Context, open int64) error {
	kept := *r.kept
	kept.Rows = r.lettersTaken()
	i := slices.IndexFunc(r.targets, func(t *target) bool {
		return plan.Started(t.job) && t.refusal() == "" && !r.Pipeline.Output(t.Index()).Aggregated
	})
	if i < 0 || CountOpen(&kept, r.replayReceipts()) == open {
		return nil
	}
	n := r.newRound(r.targets[i])
	n.recounts = true
	return inSink(n.t, n.deliver(ctx))
}
