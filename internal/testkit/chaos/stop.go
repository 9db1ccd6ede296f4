//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// restarts is how many new processes in a row must come to a stop.
const restarts = 3

// A stop is what a job owes a fault that has destroyed data: it commits nothing,
// however often it is started, until weir reset accepts the fault.
type stop struct {
	code int
	// accept holds the flags of that reset.
	accept []string
	// since is when the job was last free to commit.
	since time.Time
}

func lossStop() *stop { return &stop{code: 3, accept: []string{"--skip-lost"}, since: time.Now()} }

func sinkStop() *stop { return &stop{code: 1, accept: []string{"--to", "sinks"}, since: time.Now()} }

// ended reports whether a process has ended with the stop's code, naming its remedy.
func (s *stop) ended(p *process) bool {
	return p.ended() && p.code() == s.code && strings.Contains(p.look().last, strings.Join(s.accept, " "))
}

// owe says that the jobs must stop from now on.
func owe(jobs []*job, s *stop) {
	for _, j := range jobs {
		j.mu.Lock()
		j.stop = s
		j.mu.Unlock()
	}
}

func (j *job) committedSince(t time.Time) bool {
	return j.shows(func(s seen) bool { return s.committed.After(t) })
}

// awaitStops waits until n processes that start from now on have stopped, and
// fails if any process has got past the stop.
func (j *job) awaitStops(ctx context.Context, n int) error {
	now := time.Now()
	gotPast := func() bool { return j.committedSince(j.stop.since) }
	err := await(ctx, fmt.Sprintf("job %s exits %d", j.name, j.stop.code), func() bool {
		return gotPast() || j.stopsSince(now) >= n
	})
	if gotPast() {
		return fmt.Errorf("job %s got past a stop that protects data: it committed a batch, where it should exit %d at every start", j.name, j.stop.code)
	}
	return err
}

func (j *job) stopsSince(t time.Time) (n int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, p := range j.all {
		if p.began.After(t) && j.stop.ended(p) {
			n++
		}
	}
	return n
}

// keepsStopping requires that the stop of a running job outlasts its restarts.
func (j *job) keepsStopping(ctx context.Context) error { return j.awaitStops(ctx, restarts) }

// acceptStop does what an operator would, to a job that is not running.
func (j *job) acceptStop(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	said, err := capture(j.command(ctx, "reset", "job.yaml", home, append(slices.Clip(j.stop.accept), "--yes")...), nil)
	if err != nil {
		return fmt.Errorf("job %s: accept the stop: %w", j.name, err)
	}
	j.stop = nil
	_, err = j.log.Write(said)
	return err
}

// restartThenAccept starts jobs that owe a stop again and again, and then lets them go on.
func restartThenAccept(ctx context.Context, jobs []*job) error {
	err := whileRunning(ctx, jobs, func(ctx context.Context) error { return each(ctx, jobs, (*job).keepsStopping) })
	if err != nil {
		return err
	}
	return each(ctx, jobs, (*job).acceptStop)
}

// miss notes records that the jobs can never read.
func miss(jobs []*job, records []record) {
	for _, j := range jobs {
		for _, r := range records {
			j.missed[r.id] = true
		}
	}
}

// readable returns the records that the job's outputs must account for.
func (j *job) readable(written []record) []record {
	return slices.DeleteFunc(slices.Clone(written), func(r record) bool { return j.missed[r.id] })
}
