//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// A blow is a fault that was really injected.
type blow struct {
	fault
	// at is when it came, and jobs are those that it could hurt.
	at   time.Time
	jobs []*job
}

const (
	// fillFor is how long a disk stays full if no write fails on it.
	fillFor = 4 * time.Second
	// takeOverFor is the least time that a new copy is given to commit. It
	// exceeds the session timeout of a balanced job.
	takeOverFor = 4 * time.Second
)

// strike injects a fault into the job, and waits until it has recovered. The
// blow has no time if the fault missed.
func (j *job) strike(ctx context.Context, f fault) (blow, error) {
	if slices.Contains(sparkTurns, f.kind) {
		b, err := j.giveSparkATurn(ctx, f)
		if err != nil {
			return b, err
		}
		return b, j.awaitCommit(ctx)
	}
	b := blow{fault: f, jobs: []*job{j}}
	if f.kind == wipe {
		if err := j.awaitCache(ctx); err != nil {
			return b, err
		}
	}
	p, err := j.aim(ctx, f.share)
	if err != nil {
		return b, err
	}
	send := func(s syscall.Signal) {
		if now := time.Now(); p.signal(s) {
			b.at = now
		}
	}
	switch f.kind {
	case kill:
		send(syscall.SIGKILL)
	case killTwice:
		send(syscall.SIGKILL)
		err = j.killInRecovery(ctx, p, f)
	case wipe:
		b.at, err = j.holdDown(ctx, syscall.SIGKILL, func() error { return os.RemoveAll(j.cache()) })
	case terminate:
		send(syscall.SIGTERM)
		err = await(ctx, "job "+j.name+" obeys SIGTERM", p.ended)
	case pause:
		send(syscall.SIGSTOP)
		err = sleep(ctx, f.length)
		p.signal(syscall.SIGCONT)
	case takeover:
		send(syscall.SIGSTOP)
		b.kind, err = j.takeOver(ctx, p, f)
	case fullDisk:
		over := j.excuse(&j.shortages)
		b.at, err = fill(ctx, j.disk, f, b.jobs, func() bool { return false })
		over()
	}
	if err != nil {
		return b, err
	}
	return b, j.awaitCommit(ctx)
}

// holdDown kills or pauses the job, and keeps it so until do returns. It returns
// the time of the signal, if that found a process.
func (j *job) holdDown(ctx context.Context, s syscall.Signal, do func() error) (at time.Time, err error) {
	j.down.Lock()
	defer j.down.Unlock()
	j.holdings.Add(1)
	defer j.holdings.Add(1)
	p := j.running()
	if now := time.Now(); p.signal(s) {
		at = now
	}
	if s == syscall.SIGSTOP {
		defer p.signal(syscall.SIGCONT)
	} else if err := await(ctx, "job "+j.name+" is dead", p.ended); err != nil {
		return at, err
	}
	return at, do()
}

func (j *job) cache() string { return filepath.Join(string(j.disk), home.cache) }

// awaitCache waits until there is something to wipe.
func (j *job) awaitCache(ctx context.Context) error {
	return await(ctx, "job "+j.name+" has a cache on its disk", func() bool {
		_, err := os.Stat(j.cache())
		return err == nil
	})
}

// killInRecovery kills the successor of old: while it starts, or in the first
// batch that it opens, which is usually the one that old left.
func (j *job) killInRecovery(ctx context.Context, old *process, f fault) error {
	if err := await(ctx, "job "+j.name+" is started again", func() bool { return j.running() != old }); err != nil {
		return err
	}
	p := j.running()
	select {
	case <-p.opened:
		time.Sleep(time.Duration(f.dice%5000) * time.Microsecond)
	case <-time.After(f.length / 5):
	}
	p.signal(syscall.SIGKILL)
	return nil
}

// takeOver starts a second copy beside the paused old one, wakes that once the
// second has committed, and lets them fight.
func (j *job) takeOver(ctx context.Context, old *process, f fault) (kind, error) {
	defer j.excuse(&j.rivalries)()
	// A copy on another machine has its own cache, and may have its own checkpoint.
	m := home
	if f.dice%2 == 0 {
		m.cache = "cache-elsewhere"
		if !j.needsCheckpoint() {
			m.checkpoint = "elsewhere"
		}
	}
	j.mu.Lock()
	second, err := j.launch("job.yaml", m)
	j.mu.Unlock()
	if err != nil {
		return "", err
	}
	tookOver := func() bool { return !second.look().committed.IsZero() }
	if err := awaitUpTo(ctx, old.takeOverTime(), func() bool { return tookOver() || second.ended() }); err != nil {
		return "", err
	}
	outcome, woken := rivalry, time.Now()
	if tookOver() {
		outcome = takeover
	}
	old.signal(syscall.SIGCONT)
	// Balanced workers share the job. Otherwise one copy must give way.
	err = await(ctx, "one of two copies of job "+j.name+" gives way", func() bool {
		return old.ended() || second.ended() || j.balanced && old.look().committed.After(woken)
	})
	if err != nil {
		return "", err
	}
	second.signal(syscall.SIGTERM)
	if err := await(ctx, "the second copy of job "+j.name+" obeys SIGTERM", second.ended); err != nil {
		return "", err
	}
	return outcome, j.judge(second)
}

// takeOverTime is how long a rival of the process is given to commit. A start takes
// longer on a busy machine, so it goes by the process's own.
func (p *process) takeOverTime() time.Duration {
	var start time.Duration
	if spans := p.look().spans; len(spans) > 0 {
		start = spans[0].from.Sub(p.began)
	}
	return min(max(3*start, takeOverFor), 4*takeOverFor)
}

// fill fills a disk, and returns the time if a write then failed: one that a
// job reports, or that logged does.
func fill(ctx context.Context, d disk, f fault, jobs []*job, logged func() bool) (time.Time, error) {
	began := time.Now()
	felt, err := d.fill(ctx, uint64(f.dice%8), fillFor, func() bool {
		return logged() || slices.ContainsFunc(jobs, func(j *job) bool {
			return j.shows(func(s seen) bool { return s.lacksRoom.After(began) })
		})
	})
	if !felt {
		return time.Time{}, err
	}
	return began, err
}

// strikeServer injects a fault into a server, and waits until its jobs have recovered.
func (r *round) strikeServer(ctx context.Context, f fault) (blow, error) {
	b, h := blow{fault: f}, r.hosts[f.target]
	h.spared.Lock()
	defer h.spared.Unlock()
	for _, j := range r.jobs {
		if j.uses(f.target) {
			b.jobs = append(b.jobs, j)
		}
	}
	// The broker's faults do not wait for the job on S3, whose outages are long,
	// or for one whose batches are rare.
	watched := slices.DeleteFunc(slices.Clone(b.jobs), func(j *job) bool {
		return f.target == kafka && (j.uses(store) || j.trigger() > usualTrigger)
	})
	if len(watched) == 0 {
		watched = b.jobs
	}
	aimed := watched[f.dice%len(watched)]
	err := aimed.unlessHeld(ctx, func(ctx context.Context) error {
		_, err := aimed.aim(ctx, f.share)
		return err
	})
	if err != nil {
		return b, err
	}
	var excuses []func()
	for _, j := range b.jobs {
		switch f.kind {
		case fullDisk:
			excuses = append(excuses, j.excuse(&j.shortages))
		case crash, restart:
			excuses = append(excuses, j.excuse(&j.outages))
		}
	}
	switch b.at = time.Now(); f.kind {
	case pause:
		resume := h.Pause()
		err = sleep(ctx, 2*f.length)
		resume()
	case crash:
		h.Kill()
	case restart:
		h.Stop()
	case fullDisk:
		// The server is restarted afterwards, since some give up on a full disk.
		before, _ := os.ReadFile(h.Log())
		b.at, err = fill(ctx, h.disk, f, b.jobs, func() bool {
			log, _ := os.ReadFile(h.Log())
			return len(log) > len(before) && noRoom.Match(log[len(before):])
		})
	}
	if err == nil && f.kind != pause {
		if err = h.Restart(); err != nil {
			err = fmt.Errorf("the fault is the server's, not Weir's: %w", err)
		}
	}
	for _, over := range excuses {
		over()
	}
	for _, j := range watched {
		if err == nil {
			err = j.unlessHeld(ctx, j.awaitCommit)
		}
	}
	return b, err
}
