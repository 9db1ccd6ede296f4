//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// A job is a spec in one round. It starts weir again whenever that ends, as a
// service manager would, and fails the round at an exit that no fault explains.
type job struct {
	spec
	round *round
	// disk holds the checkpoint, temporary files, and the outputs that no server does.
	disk          disk
	log, choreLog *os.File
	// prices is nil unless the job looks rows up.
	prices *prices
	// holdings counts the times that the job was held down or let go, so it is odd while that lasts.
	holdings atomic.Int64
	// merge is Spark's last, or zero.
	merge merge
	// down is held to keep the job from being started again.
	down sync.Mutex

	mu sync.Mutex
	// all is every process so far, and current the one that is kept running.
	all     []*process
	current *process
	printed strings.Builder
	// These are the times that excuse an exit: 1 at a full disk, 1 for a process
	// that starts in an outage, and 4 beside another copy.
	shortages, outages, rivalries []*span
	// stop is set from a fault that destroys data until that is accepted.
	stop *stop
	// missed holds the ids of the records that Kafka lost before the job read them.
	missed map[int64]bool
	// leaving says that the job is not to be started again.
	leaving bool
}

// A machine names the folders that a copy of a job may have to itself.
type machine struct{ checkpoint, cache string }

var home = machine{checkpoint: "checkpoint", cache: "cache"}

func (j *job) command(ctx context.Context, verb, file string, m machine, flags ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, j.round.weir, append([]string{verb, file, "--log-format=json", "--log-level=debug"}, flags...)...)
	cmd.Dir = string(j.disk)
	cmd.Env = append(os.Environ(), "CHECKPOINT="+m.checkpoint, "TMPDIR="+cmd.Dir, "XDG_CACHE_HOME="+filepath.Join(cmd.Dir, m.cache))
	return cmd
}

// launch starts a copy of the job, which lasts until destroy at most. The caller holds j.mu.
func (j *job) launch(file string, m machine) (*process, error) {
	p, err := startProcess(j.command(context.Background(), "run", file, m), j.log, func(text []byte) {
		j.mu.Lock()
		defer j.mu.Unlock()
		fmt.Fprintf(&j.printed, "%s\n", text)
	})
	if err == nil {
		j.all = append(j.all, p)
	}
	return p, err
}

func (j *job) prepare(ctx context.Context) (err error) {
	if j.disk, err = mountDisk(filepath.Join(j.round.dir(), j.name)); err != nil {
		return err
	}
	if j.holds(answers) {
		if j.prices, err = createPrices(ctx, j.round.hosts[postgres].url, "prices_"+j.round.name()); err != nil {
			return err
		}
	}
	files := map[string]string{"job.yaml": j.file(false), "last.yaml": j.file(true)}
	if j.does(replay) {
		files[replay.file] = strings.Replace(j.file(false), faultyStep, "", 1)
	}
	for file, text := range files {
		if err := os.WriteFile(filepath.Join(string(j.disk), file), []byte(text), 0o600); err != nil {
			return err
		}
	}
	if len(j.chores) > 0 {
		if j.choreLog, err = os.Create(filepath.Join(j.round.dir(), j.name+".chores.log")); err != nil {
			return err
		}
	}
	j.log, err = os.Create(filepath.Join(j.round.dir(), j.name+".log"))
	return err
}

// supervise keeps the job running until it is leaving.
func (j *job) supervise(ctx context.Context) error {
	for {
		p, err := j.start()
		if p == nil {
			return err
		}
		select {
		case <-p.done:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if err := j.judge(p); err != nil {
			return err
		}
		if p.code() > 0 {
			// Whatever stopped it may last.
			if err := sleep(ctx, 400*time.Millisecond); err != nil {
				return err
			}
		}
	}
}

// start launches the process that is kept running. There is none if the job is leaving.
func (j *job) start() (*process, error) {
	j.down.Lock()
	defer j.down.Unlock()
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.leaving {
		return nil, nil
	}
	p, err := j.launch("job.yaml", home)
	if err != nil {
		return nil, err
	}
	j.current = p
	return p, nil
}

// judge decides whether the faults explain how a process has ended.
func (j *job) judge(p *process) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	log := p.look()
	// A process that has committed a batch since a fault has got over it.
	during := func(s *span) bool {
		return s.to.IsZero() || (s.to.After(log.committed) && s.to.Add(aftermath).After(p.began))
	}
	switch code := p.code(); {
	case p.killed(), terminated(p):
	case j.stop != nil && j.stop.ended(p):
		j.round.tally.stop()
	case code == 1 && slices.ContainsFunc(j.shortages, during),
		code == 1 && slices.ContainsFunc(j.outages, during) && len(log.spans) == 0,
		code == 4 && slices.ContainsFunc(j.rivalries, during):
		j.round.tally.exit(code)
	default:
		return fmt.Errorf("job %s: process %d ended with %s, which no fault explains: %s", j.name, p.cmd.Process.Pid, p.cmd.ProcessState, log.last)
	}
	return nil
}

// aftermath is how long a server that answers again may still refuse work.
const aftermath = 10 * time.Second

// terminated reports an orderly end, or a SIGTERM that came before weir could catch it.
func terminated(p *process) bool {
	log := p.look()
	return p.code() == 0 && log.asked || p.cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGTERM && log.last == ""
}

// excuse adds a time to one of the lists, which lasts until over is called.
func (j *job) excuse(times *[]*span) (over func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	s := &span{from: time.Now()}
	*times = append(*times, s)
	return func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		s.to = time.Now()
	}
}

// running returns the current process, which may just have ended.
func (j *job) running() *process {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.current
}

// shows reports whether the log of any process, past or present, satisfies f.
func (j *job) shows(f func(seen) bool) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.ContainsFunc(j.all, func(p *process) bool { return f(p.look()) })
}

// awaitCommit waits for a whole batch that is opened from now on.
func (j *job) awaitCommit(ctx context.Context) error {
	now := time.Now()
	return await(ctx, "job "+j.name+" commits a batch", func() bool {
		p := j.running()
		return p != nil && p.look().committed.After(now)
	})
}

// unlessHeld repeats a wait that ran out while another fault held the job down,
// since that time is not the job's.
func (j *job) unlessHeld(ctx context.Context, wait func(context.Context) error) error {
	for {
		before := j.holdings.Load()
		err := wait(ctx)
		if held := before%2 == 1 || j.holdings.Load() != before; err == nil || ctx.Err() != nil || !held {
			return err
		}
	}
}

// aim returns a share of the way through a batch, going by the shortest of the
// last few. A share above 1 aims at the state and the commit log.
func (j *job) aim(ctx context.Context, share float64) (*process, error) {
	if err := await(ctx, "job "+j.name+" is started", func() bool { return j.running() != nil }); err != nil {
		return nil, err
	}
	for limit := time.After(patience); ; {
		p := j.running()
		select {
		case <-p.opened:
			spans, usual := p.look().spans, j.trigger()/3
			for _, s := range spans[max(0, len(spans)-4):] {
				if !s.to.IsZero() {
					usual = min(usual, s.to.Sub(s.from))
				}
			}
			if len(spans) > 1 {
				// time.Sleep is too coarse for a batch of a millisecond.
				pause := syscall.NsecToTimespec(int64(share*float64(usual)) - int64(time.Since(spans[len(spans)-1].from)))
				_ = syscall.Nanosleep(&pause, nil) // it refuses a time that has passed
				return p, nil
			}
		case <-p.done:
			time.Sleep(pollEvery)
		case <-limit:
			return nil, hang("job " + j.name + " opens a batch")
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// leave stops the job, and its supervision.
func (j *job) leave(ctx context.Context) error {
	j.mu.Lock()
	j.leaving = true
	p := j.current
	j.mu.Unlock()
	if p == nil {
		return nil
	}
	p.signal(syscall.SIGTERM)
	return await(ctx, "job "+j.name+" obeys SIGTERM", p.ended)
}

// finish reads the topic to its end.
func (j *job) finish(ctx context.Context) error {
	j.mu.Lock()
	p, err := j.launch("last.yaml", home)
	j.mu.Unlock()
	if err != nil {
		return err
	}
	if err := await(ctx, "job "+j.name+" reaches the topic's end", p.ended); err != nil {
		return err
	}
	if p.code() != 0 {
		return fmt.Errorf("job %s: the last run ended with %s: %s", j.name, p.cmd.ProcessState, p.look().last)
	}
	return nil
}

// verify requires that Weir's own account agrees with the audit.
func (j *job) verify(ctx context.Context) error {
	if j.outputs[0].form == console {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cmd := j.command(ctx, "verify", "job.yaml", home)
	if _, err := capture(cmd, nil); err != nil {
		return fmt.Errorf("job %s: its outputs are right, but weir verify fails: %w", j.name, err)
	}
	return nil
}

// destroy ends every process. After a failure, SIGQUIT has each log its goroutines.
func (j *job) destroy() {
	j.mu.Lock()
	all := j.all
	j.mu.Unlock()
	for _, p := range all {
		p.signal(syscall.SIGQUIT)
		p.signal(syscall.SIGCONT)
		select {
		case <-p.done:
		case <-time.After(5 * time.Second):
			p.signal(syscall.SIGKILL)
			<-p.done
		}
	}
	for _, log := range []*os.File{j.log, j.choreLog} {
		if log != nil {
			_ = log.Close()
		}
	}
}
