package measure

import (
	"bytes"
	"os"
	"runtime"
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	Init()
	os.Exit(m.Run())
}

func TestPeakIsTheChildsOwn(t *testing.T) {
	ballast := bytes.Repeat([]byte{1}, 256<<20)
	defer runtime.KeepAlive(ballast)

	// dd holds one block in memory.
	usage, _, err := Run(t.Context(), "dd", "if=/dev/zero", "of=/dev/null", "bs=100000000", "count=1")
	if err != nil {
		t.Fatal(err)
	}
	if usage.PeakBytes < 95e6 || usage.PeakBytes > 150e6 {
		t.Errorf("the peak is %.0f bytes, want about 100 MB", usage.PeakBytes)
	}
}

func TestOutputIsPassedOn(t *testing.T) {
	if _, out, err := Run(t.Context(), "echo", "hello"); err != nil || string(out) != "hello\n" {
		t.Errorf("got %q and error %v", out, err)
	}
}

func TestFailureQuotesStandardError(t *testing.T) {
	_, _, err := Run(t.Context(), "sh", "-c", "echo $((6*7)) >&2; exit 3")
	if err == nil || !strings.Contains(err.Error(), "42\nexit status 3") {
		t.Errorf("got %v, want the message and the exit status", err)
	}
}
