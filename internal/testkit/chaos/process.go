//go:build linux

package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

var noRoom = regexp.MustCompile(`(?i)no space left|is full|disk full`)

// A span is a time in which a process had a batch open in its sinks. Its end is
// zero while that lasts.
type span struct{ from, to time.Time }

// A process is one run of weir, as its log shows it.
type process struct {
	cmd   *exec.Cmd
	began time.Time
	// opened gets a value when the process opens a batch, if someone is waiting.
	opened chan struct{}
	// done is closed once the process has ended and its log is read.
	done chan struct{}

	mu sync.Mutex
	seen
}

// seen is what a log has shown so far.
type seen struct {
	spans []span
	// committed is when the last committed batch was opened.
	committed time.Time
	// lacksRoom is the last mention of a full disk.
	lacksRoom time.Time
	// asked says that a signal has asked the process to stop.
	asked bool
	// late says that a batch has had late rows.
	late bool
	last string
}

// startProcess copies the log to log, and at the end hands over what was printed.
func startProcess(cmd *exec.Cmd, log io.Writer, printed func([]byte)) (*process, error) {
	p := &process{cmd: cmd, began: time.Now(), opened: make(chan struct{}), done: make(chan struct{})}
	var stdout bytes.Buffer
	cmd.Stdout, cmd.SysProcAttr = &stdout, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // Pdeathsig watches the thread
		defer runtime.UnlockOSThread()
		defer close(p.done)
		err := cmd.Start()
		if started <- err; err != nil {
			return
		}
		for lines := bufio.NewReader(stderr); err == nil; {
			var line string
			if line, err = lines.ReadString('\n'); line != "" {
				p.note(line)
				fmt.Fprintf(log, "%d %s", cmd.Process.Pid, line)
			}
		}
		_ = cmd.Wait() // its state is read later
		p.mu.Lock()
		p.closeSpan(time.Now())
		p.mu.Unlock()
		printed(stdout.Bytes())
		fmt.Fprintf(log, "%d ended at %s: %s\n", cmd.Process.Pid, time.Now().Format(time.RFC3339Nano), cmd.ProcessState)
	}()
	return p, <-started
}

func (p *process) note(line string) {
	var entry struct {
		Time time.Time
		Msg  string
	}
	_ = json.Unmarshal([]byte(line), &entry) // a crash writes plain text
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.last = line; noRoom.MatchString(line) {
		p.lacksRoom = time.Now()
	}
	if strings.HasPrefix(entry.Msg, "rows came late") {
		p.late = true
	}
	switch entry.Msg {
	case "writing a batch":
		p.spans = append(p.spans, span{from: entry.Time})
		select {
		case p.opened <- struct{}{}:
		default:
		}
	case "the sinks have the batch":
		p.closeSpan(entry.Time)
	case "stopping after the batch in hand; a second signal abandons it":
		p.asked = true
	case "batch committed":
		if len(p.spans) > 0 {
			p.committed = p.spans[len(p.spans)-1].from
		}
	}
}

func (s *seen) closeSpan(at time.Time) {
	if n := len(s.spans); n > 0 && s.spans[n-1].to.IsZero() {
		s.spans[n-1].to = at
	}
}

func (p *process) look() seen {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.seen
	s.spans = slices.Clone(s.spans)
	return s
}

// busyAt reports whether a batch was open at a time.
func (s seen) busyAt(t time.Time) bool {
	return slices.ContainsFunc(s.spans, func(b span) bool { return b.from.Before(t) && (b.to.IsZero() || b.to.After(t)) })
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// signal reports whether the process was there to get it.
func (p *process) signal(s syscall.Signal) bool { return p.cmd.Process.Signal(s) == nil }

// code is the exit code of a process that has ended, or -1 after a signal.
func (p *process) code() int { return p.cmd.ProcessState.ExitCode() }

func (p *process) killed() bool {
	return p.cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL
}
