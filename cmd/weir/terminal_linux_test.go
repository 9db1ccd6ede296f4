package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// onTerminal gives the process a new pseudo-terminal as its standard error.
func onTerminal(p *process) {
	must := func(err error) {
		if err != nil {
			p.t.Fatal(err)
		}
	}
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	must(err)
	must(unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	must(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	must(err)
	p.t.Cleanup(func() { _, _ = terminal.Close(), screen.Close() })
	go func() { _, _ = io.Copy(p, screen) }()
	p.cmd.Stderr, p.cmd.Env = terminal, append(os.Environ(), "TERM=xterm")
}

func TestABoundedRunOnATerminalShowsABarAndErasesIt(t *testing.T) {
	p, job, release := heldJob(t, onTerminal)
	p.await(`\[ +\] +0%  0/2 `)
	release()
	p.wantExit(0)
	p.await(`\r\x1b\[KJob job wrote 2 rows`)
	if strings.Contains(p.String(), "batch committed") {
		t.Errorf("the bar did not replace the log lines:\n%s", p)
	}
	wantRows(t, job, "a", "b")
}
