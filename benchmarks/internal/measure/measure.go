// Package measure runs a command and reports the time and memory that it took.
//
// The peak memory that Linux reports for a child starts at its parent's, which
// here has just generated millions of records. So the command is started by a
// fresh copy of this program, whose own peak is a few megabytes.
package measure

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// Usage is what a run took. The benchmark's Python scripts print it too.
type Usage struct {
	Seconds    float64 `json:"seconds"`
	CPUSeconds float64 `json:"cpu_seconds"`
	PeakBytes  float64 `json:"peak_bytes"`
}

type report struct {
	Usage  Usage
	Output []byte
}

const launcherArg = "-launch-and-measure"

// Run runs a command from start to exit and returns its standard output. The
// program must have called [Init].
func Run(ctx context.Context, command ...string) (Usage, []byte, error) {
	self, err := os.Executable()
	if err != nil {
		return Usage{}, nil, err
	}
	var r report
	if err := JSON(exec.CommandContext(ctx, self, append([]string{launcherArg}, command...)...), &r); err != nil {
		return Usage{}, nil, fmt.Errorf("%s: %w", strings.Join(command, " "), err)
	}
	return r.Usage, r.Output, nil
}

// JSON runs a command and decodes its standard output into result. An error
// quotes the command's standard error.
func JSON(cmd *exec.Cmd, result any) error {
	var stderr bytes.Buffer
	cmd.Stderr, cmd.WaitDelay = &stderr, 30*time.Second
	out, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(out, result)
	}
	if err != nil {
		return fmt.Errorf("%w\n%s", err, stderr.Bytes())
	}
	return nil
}

// Init must come first in main. In the copy that [Run] starts, it never returns.
func Init() {
	if len(os.Args) < 3 || os.Args[1] != launcherArg {
		return
	}
	if err := launch(exec.Command(os.Args[2], os.Args[3:]...)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func launch(cmd *exec.Cmd) error {
	cmd.Stderr = os.Stderr
	start := time.Now()
	out, err := cmd.Output()
	elapsed := time.Since(start)
	if err != nil {
		return err
	}
	state := cmd.ProcessState
	peak := float64(state.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS != "darwin" {
		peak *= 1024
	}
	usage := Usage{elapsed.Seconds(), (state.UserTime() + state.SystemTime()).Seconds(), peak}
	return json.NewEncoder(os.Stdout).Encode(report{usage, out})
}
