package compact

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/weir/weir/internal/backoff"
)

const (
	// stepPause lets the work of a fast job gather, and idlePause is the longest wait for any.
	stepPause, idlePause = 100 * time.Millisecond, time.Minute
	// grace is how long a run that has ended goes on beginning steps.
	grace = 30 * time.Second

	// A job is busy while its batches of largeBatch bytes add up to busyBytes in about busyPause.
	// Compaction then waits that long before a step, and takes one part in busyShare of the time.
	largeBatch, busyBytes = 1 << 20, 8 << 20
	busyPause, busyShare  = 10 * time.Second, 10
)

var failureBackoff = backoff.Policy{First: time.Second, Factor: 2, Max: 10 * time.Minute}

// A Table is what a [Schedule] keeps tidy.
type Table interface {
	// Compact makes one commit, and reports whether anything was due.
	Compact(ctx context.Context) (worked bool, err error)
	// Clean deletes a bounded share of what has expired, if it is time to. It says
	// when that is next, which is at once if there is more.
	Clean(ctx context.Context) (again time.Duration, err error)
}

// A Schedule decides when a running job does its upkeep.
type Schedule struct {
	wake chan struct{}

	mu sync.Mutex
	// files counts those committed since the last wake.
	files int
	// load is the bytes of recent large batches, which decay from the time loaded.
	load   float64
	loaded time.Time
}

// NewSchedule returns the schedule of a job that has committed nothing yet.
func NewSchedule() *Schedule { return &Schedule{wake: make(chan struct{}, 1)} }

// Committed tells of a batch, from any goroutine. It never waits.
func (s *Schedule) Committed(files int, bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if bytes >= largeBatch {
		s.load, s.loaded = s.decayed()+float64(bytes), time.Now()
	}
	if s.files += max(1, files); s.files < fanIn {
		return
	}
	s.files = 0
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *Schedule) decayed() float64 {
	return s.load * math.Exp(-time.Since(s.loaded).Seconds()/busyPause.Seconds())
}

func (s *Schedule) busy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.decayed() >= busyBytes
}

// Run keeps the table tidy until the context ends, or until ending is closed and
// what is due is done. A busy run leaves its own files to the next, which takes
// them first. A failure goes to warn, and the work is tried again later.
func (s *Schedule) Run(ctx context.Context, ending <-chan struct{}, table Table, warn func(error)) {
	var end time.Time
	inherited, failures := true, 0
	attempt := func(step func() error) bool {
		err := guard(step)
		if err != nil && ctx.Err() == nil {
			warn(err)
		}
		return err == nil
	}
	for ctx.Err() == nil {
		if end.IsZero() && closed(ending) {
			end = time.Now().Add(grace)
		}
		began, worked, sound := time.Now(), false, true
		if end.IsZero() || inherited || !s.busy() {
			sound = attempt(func() (err error) {
				worked, err = table.Compact(ctx)
				return err
			})
			inherited = inherited && (worked || !sound)
		}
		var again time.Duration
		sound = attempt(func() (err error) {
			again, err = table.Clean(ctx)
			return err
		}) && sound
		worked = worked || again == 0
		took := time.Since(began)
		switch {
		case !end.IsZero() && (!sound || !worked || time.Now().After(end)):
			return
		case !sound:
			sleep(ctx, ending, nil, failureBackoff.Pause(failures))
			failures++
			continue
		case !worked:
			sleep(ctx, ending, s.wake, min(max(again, time.Second), idlePause))
		}
		failures = 0
		sleep(ctx, ending, nil, stepPause)
		if s.busy() {
			sleep(ctx, ending, nil, max(busyPause, took*(busyShare-1)))
		}
	}
}

// guard keeps a fault in the upkeep from ending the job.
func guard(step func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v", cause)
		}
	}()
	return step()
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func sleep(ctx context.Context, ending, wake <-chan struct{}, d time.Duration) {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ending:
	case <-ctx.Done():
	}
}
