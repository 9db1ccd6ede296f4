//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"
)

// A chore is a command that changes a job's outputs beside the running job.
type chore struct {
	verb, file string
}

var (
	maintain = chore{"maintain", "job.yaml"}
	// replay has the job without the step that fails.
	replay = chore{"replay", "mended.yaml"}
)

// choreEvery is the mean rest between two runs of a chore.
const choreEvery = 1500 * time.Millisecond

// faultyStep fails on a tenth of the records.
const faultyStep = "transforms:\n  - filter: 1 DIV (amount % 10) > -2\n"

func (r record) meetsFaultyStep() bool { return r.amount%10 == 0 }

// keepDoing runs a chore again and again until enough holds. Two runs in three are
// to be killed, at any point of the time that the last whole one took.
func (j *job) keepDoing(ctx context.Context, c chore, enough func() bool) error {
	random, usual := rand.New(rand.NewPCG(j.round.seed, 2)), 100*time.Millisecond
	for !enough() {
		if err := sleep(ctx, time.Duration(2*random.Float64()*float64(choreEvery))); err != nil {
			return err
		}
		limit := time.Duration(random.Float64() * float64(usual))
		if random.IntN(3) == 0 {
			limit = 0
		}
		p, err := j.do(ctx, c, limit)
		if err != nil {
			return err
		}
		if err := j.judgeChore(c, p); err != nil {
			return err
		}
		if p.code() == 0 {
			usual = min(time.Since(p.began), 2*time.Second)
		}
	}
	return nil
}

// do runs a chore once, and kills it after limit unless that is zero.
func (j *job) do(ctx context.Context, c chore, limit time.Duration) (*process, error) {
	p, err := startProcess(j.command(ctx, c.verb, c.file, home, "--yes"), j.choreLog, func(text []byte) { _, _ = j.choreLog.Write(text) })
	if err != nil {
		return nil, err
	}
	if limit > 0 {
		defer time.AfterFunc(limit, func() { p.signal(syscall.SIGKILL) }).Stop()
	}
	select {
	case <-p.done:
		return p, context.Cause(ctx)
	case <-time.After(patience):
		p.signal(syscall.SIGQUIT)
		return nil, hang(fmt.Sprintf("weir %s ends for job %s", c.verb, j.name))
	}
}

// judgeChore decides whether the faults explain how a chore has ended.
func (j *job) judgeChore(c chore, p *process) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	during := func(s *span) bool { return s.to.IsZero() || s.to.Add(aftermath).After(p.began) }
	excused := p.code() == 1 && slices.ContainsFunc(slices.Concat(j.shortages, j.outages), during)
	if p.code() != 0 && !p.killed() && !excused {
		return fmt.Errorf("job %s: weir %s ended with %s, which no fault explains: %s", j.name, c.verb, p.cmd.ProcessState, p.look().last)
	}
	j.round.tally.chore(c.verb, p)
	return nil
}

// finishReplay replays the letters that are left.
func (j *job) finishReplay(ctx context.Context) error {
	if !j.does(replay) {
		return nil
	}
	p, err := j.do(ctx, replay, 0)
	if err == nil && p.code() != 0 {
		return fmt.Errorf("job %s: the last replay ended with %s: %s", j.name, p.cmd.ProcessState, p.look().last)
	}
	return err
}
