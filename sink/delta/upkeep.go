package delta

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/lake/compact"
	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/sink"
)

var _ interface {
	sink.SelfMaintainer
	sink.Maintainer
	sink.FileCounter
} = (*tableSink)(nil)

// An upkeep is what a sink's batches share with its compaction.
type upkeep struct {
	// turn is held while either commits, so that a batch never loses a version or a file to it.
	turn     turn
	schedule *compact.Schedule

	mu sync.Mutex
	// compactors counts those at work, and claims has the versions that the
	// sink has committed since one last looked.
	compactors int
	claims     []int64
	totals     sink.Compactions
}

func newUpkeep() *upkeep { return &upkeep{turn: make(turn, 1), schedule: compact.NewSchedule()} }

// A turn is a lock whose wait a context can end.
type turn chan struct{}

func (t turn) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t turn) release() { <-t }

// committed tells the compaction of a batch.
func (u *upkeep) committed(version int64, files []stagedFile) {
	var bytes int64
	for _, f := range files {
		bytes += f.Add.Size
	}
	u.claim(version)
	u.schedule.Committed(len(files), bytes)
}

// maxClaims bounds them while compaction fails. Their files are then taken over as another writer's would be.
const maxClaims = 1 << 16

func (u *upkeep) claim(version int64) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.compactors > 0 && len(u.claims) < maxClaims {
		u.claims = append(u.claims, version)
	}
}

// takeClaims returns those up to a version, sorted.
func (u *upkeep) takeClaims(version int64) []int64 {
	u.mu.Lock()
	defer u.mu.Unlock()
	slices.Sort(u.claims)
	n, _ := slices.BinarySearch(u.claims, version+1)
	taken := u.claims[:n]
	u.claims = u.claims[n:]
	return taken
}

func (u *upkeep) update(change func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	change()
}

// MaintainsItself implements [sink.SelfMaintainer].
func (s *tableSink) MaintainsItself() bool { return !s.config.NoMaintenance }

// KeepTidy implements [sink.SelfMaintainer].
func (s *tableSink) KeepTidy(ctx context.Context, memory int64, ending <-chan struct{}) {
	c := s.newCompactor(compact.Policy{Target: s.format.TargetSize}, memory/4, memory/4*3)
	defer c.close()
	s.upkeep.schedule.Run(ctx, ending, &tidied{compactor: c, cleaned: time.Unix(0, 0)}, func(err error) {
		s.upkeep.update(func() { s.upkeep.totals.Failures++ })
		s.config.Logger.Warn("could not compact or clean a Delta table; the job goes on, and will try again", "sink", s.String(), "error", err.Error())
	})
}

// Compactions implements [sink.SelfMaintainer].
func (s *tableSink) Compactions() (totals sink.Compactions) {
	s.upkeep.update(func() { totals = s.upkeep.totals })
	return totals
}

// tidied is the table as a schedule sees it.
type tidied struct {
	*compactor
	// cleaned is when the last clean-up began, or zero while one goes on, and failed says how it ended.
	cleaned time.Time
	failed  bool
}

func (t *tidied) Compact(ctx context.Context) (worked bool, _ error) {
	groups, err := t.due(ctx)
	if err != nil || len(groups) == 0 {
		return false, err
	}
	groups, _ = compact.Cut(t.policy, groups)
	// Upserts that rewrite files could take one from every attempt, so after a loss they wait for a short one.
	exclusive := t.contended && liveBytes(groups) <= exclusiveBytes
	if exclusive {
		if err := t.sink.upkeep.turn.take(ctx); err != nil {
			return false, err
		}
		defer t.sink.upkeep.turn.release()
		if groups, err = t.due(ctx); err != nil {
			return false, err
		}
		groups, _ = compact.Cut(compact.Policy{Target: exclusiveBytes}, groups)
	}
	_, err = t.compact(ctx, groups, exclusive)
	return true, err
}

func (t *tidied) Clean(ctx context.Context) (again time.Duration, _ error) {
	log := t.follower.Log // which Compact keeps fresh
	if log.Metadata == nil {
		return time.Minute, nil
	}
	period := cleanupPeriod(&log.Head)
	if t.failed {
		period = max(period, time.Minute)
	}
	if wait := period - time.Since(t.cleaned); wait > 0 {
		return wait, nil
	}
	began := time.Now()
	cleaned, err := t.clean(ctx, began.Add(-period))
	t.cleaned, t.failed = cleaned, err != nil
	if t.failed {
		t.cleaned = began
	}
	if t.cleaned.IsZero() {
		return 0, nil
	}
	return period, err
}

// clean takes one step, unless another worker or an earlier run has cleaned since
// a time. It returns when the table was last clean, or zero if there is more to do.
func (t *tidied) clean(ctx context.Context, since time.Time) (cleaned time.Time, _ error) {
	log, now := t.follower.Log, time.Now()
	if err := log.Refresh(ctx); err != nil || log.Metadata == nil {
		return now, err
	}
	c, err := newCleanup(ctx, log)
	if err != nil {
		return now, err
	}
	if at := c.ledger.Cleaned; at.After(since) && at.Before(now) && !t.cleaned.IsZero() {
		return at, nil
	}
	if err := c.plan(ctx, cleanupEntries); err != nil {
		return now, err
	}
	if err := c.confirm(ctx); errors.Is(err, deltalog.ErrConflict) {
		return now, nil // the next one plans anew
	} else if err != nil {
		return now, err
	}
	if c.more {
		now = time.Time{}
	}
	return now, c.apply(ctx)
}
