package deltalog

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// ErrInDoubt says that an entry was created, but perhaps under a number that
// clean-up had freed, where no reader looks. The table shows whether it counts.
var ErrInDoubt = errors.New("the table's log was cleaned up past this writer while it committed")

// promptCommit is the time within which others are taken to have overtaken a
// commit, rather than passed its number and cleaned it up.
const promptCommit = time.Minute

// holds reports whether the entry that a head was made from is still in the log.
func (f folder) holds(ctx context.Context, h *Head) (bool, error) {
	entry, err := f.getOptional(ctx, entryName(h.Version))
	return err == nil && digest(entry) == h.Digest, err
}

// confirm makes sure that the entry just created after the head was the first of
// its number. Only a later checkpoint lets a clean-up free a number, and it goes
// from the oldest entry on, so the head's own would be gone.
func (l *Log) confirm(ctx context.Context) error {
	created := l.Version + 1
	var intact bool
	var hint checkpoint
	var reads errgroup.Group
	reads.Go(func() (err error) {
		hint, err = l.readHint(ctx)
		return err
	})
	if l.Digest != "" {
		reads.Go(func() (err error) {
			intact, err = l.holds(ctx, &l.Head)
			return err
		})
	}
	if err := reads.Wait(); err != nil || (intact && hint.Version <= created) {
		return err
	}
	// The wall clock goes on while a machine is suspended.
	if prompt := time.Now().Round(0).Sub(l.refreshed) < promptCommit; prompt && intact {
		if overtaken, err := l.store.Exists(ctx, entryName(created+1)); overtaken || err != nil {
			return err
		}
	}
	found, err := l.list(ctx, math.MaxInt64)
	if err != nil || found.starts[0].Version <= created {
		return err
	}
	// With nothing to build on, the entry is of no use to anyone, and would mislead a reader of the history.
	based := slices.ContainsFunc(found.starts, func(c checkpoint) bool { return c != noCheckpoint && c.Version >= l.Version && c.Version <= created })
	if !intact && !based && (created > 0 || found.oldestRun > 0) {
		err = l.store.Delete(ctx, entryName(created))
	}
	return errors.Join(fmt.Errorf("%w version %d", ErrInDoubt, created), err)
}
