package commit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
)

const (
	abortTimeout = 30 * time.Second
	// hastyAbortTimeout applies once the run is cancelled, and someone waits for its end.
	hastyAbortTimeout = 3 * time.Second
)

// CheckSinks asks the sinks and the hook whether they are ready for the rows.
func (c *Committer) CheckSinks(ctx context.Context) error {
	err := c.checkTargets(ctx, c.History.Targets())
	if checker, ok := c.Hook.(HookChecker); ok {
		err = errors.Join(err, checker.Check(ctx))
	}
	return err
}

func (c *Committer) checkTargets(ctx context.Context, targets []*history.Target) error {
	var problems []error
	for _, t := range targets {
		if checker, ok := t.Sink.(sink.Checker); ok {
			if err := checker.Check(ctx, c.History.Identity(), c.Pipeline.Schema(t.Index())); err != nil {
				problems = append(problems, fmt.Errorf("%s: %w", t, err))
			}
		}
		if checker, ok := t.Sink.(sink.GroupChecker); ok && len(problems) == 0 && !t.ForLetters() && c.Pipeline.Output(t.Index()).Aggregated {
			if err := checker.CheckGroups(ctx, c.Pipeline.Schema(t.Index())); err != nil {
				problems = append(problems, fmt.Errorf("%s: %w", t, err))
			}
		}
		if checker, ok := t.Sink.(sink.ReplaceChecker); ok && c.Pipeline.Output(t.Index()).Mode == sink.Complete {
			if err := checker.CheckReplace(ctx); err != nil {
				problems = append(problems, fmt.Errorf("%s: %w", t, err))
			}
		}
	}
	return errors.Join(problems...)
}

// RecoverSinks has the sinks finish any commit that a crash has interrupted.
func (c *Committer) RecoverSinks(ctx context.Context, targets []*history.Target) error {
	var sinks []sink.Sink
	for _, t := range targets {
		sinks = append(sinks, t.Sink)
	}
	if err := probeFolders(ctx, sinks); err != nil {
		return err
	}
	for _, t := range targets {
		if s, ok := t.Sink.(sink.Recoverer); ok {
			if err := s.Recover(ctx, c.History.Identity()); err != nil {
				return fmt.Errorf("%s: %w", t, err)
			}
		}
	}
	return nil
}

// receipt asks a sink what it holds, through any passing fault.
func (c *Committer) receipt(ctx context.Context, t *history.Target) (r *plan.Positions, err error) {
	err = c.Retry(ctx, func() (err error) {
		r, err = c.History.Receipt(ctx, t)
		return err
	})
	return r, err
}

// Abort discards transactions, even when ctx has ended. What a failed abort leaves
// is invisible to readers, and cleared by a later run.
func (c *Committer) Abort(ctx context.Context, open []*Txn) {
	timeout := abortTimeout
	if ctx.Err() != nil {
		timeout = hastyAbortTimeout
	}
	for _, txn := range open {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
		if err := txn.Txn.Abort(ctx); err != nil {
			c.Logger.Warn("could not discard an uncommitted batch", "sink", txn.Name, "error", err.Error())
		}
		cancel()
	}
}
