package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/weir/weir/internal/pulse"
)

// A curfew is when [StopWhen.After] ends the run, or zero without one. From then
// on the run gives up on a source that has been silent for [curfewGrace].
type curfew struct{ at time.Time }

// curfewGrace tells an outage from a request that is just under way.
const curfewGrace = 10 * time.Second

var errOverdue = errors.New("stopWhen.after has passed, and a source does not answer")

func newCurfew(w StopWhen, began time.Time) curfew {
	if w.After <= 0 {
		return curfew{}
	}
	return curfew{began.Add(w.After)}
}

// A vigil times one wait for a source. A nil one never ends it.
type vigil struct {
	curfew
	timer *time.Timer

	// mu guards the rest, since a source beats from goroutines of its own.
	mu     sync.Mutex
	paused bool
	// quietUntil ends a silence that the source has announced.
	quietUntil time.Time
}

// await returns errOverdue if it has had to cancel the call.
func (c curfew) await(ctx context.Context, call func(context.Context, *vigil) error) error {
	if c.at.IsZero() {
		return call(ctx, nil)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	v := &vigil{curfew: c, timer: time.AfterFunc(c.patience(), func() { cancel(errOverdue) })}
	defer v.pause()
	err := call(pulse.With(ctx, v.beat), v)
	if errors.Is(err, context.Canceled) && errors.Is(context.Cause(ctx), errOverdue) {
		return errOverdue
	}
	return err
}

// ask is await for a call that shows no progress before it returns.
func (c curfew) ask(ctx context.Context, call func(context.Context) error) error {
	return c.await(ctx, func(ctx context.Context, _ *vigil) error { return call(ctx) })
}

func (c curfew) patience() time.Duration { return max(time.Until(c.at), curfewGrace) }

// pause is for the time in which the source's answer is worked on.
func (v *vigil) pause() { v.restart(func() { v.paused = true }) }

func (v *vigil) resume() { v.restart(func() { v.paused = false }) }

func (v *vigil) beat(quiet time.Duration) {
	v.restart(func() {
		if until := time.Now().Add(quiet); until.After(v.quietUntil) {
			v.quietUntil = until
		}
	})
}

// restart makes a change, and times the silence afresh.
func (v *vigil) restart(change func()) {
	if v == nil {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if change(); v.paused {
		v.timer.Stop()
	} else {
		v.timer.Reset(max(v.patience(), time.Until(v.quietUntil)+curfewGrace))
	}
}

// gaveUp reports whether the curfew has ended a wait, and logs that. For a one-off
// backfill that stays an error: it has written nothing, and no start resumes it.
func (j *job) gaveUp(err error) bool {
	overdue := errors.Is(err, errOverdue) && !j.oneOff()
	if overdue {
		j.Logger.Warn("stopping: " + errOverdue.Error())
	}
	return overdue
}
