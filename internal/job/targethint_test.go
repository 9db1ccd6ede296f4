package job

import "testing"

func TestAMistakenTargetGetsAHint(t *testing.T) {
	for to, want := range map[string]string{
		"1d":         "; for that long ago, write -1d",
		"yesterday":  "; a time before now is written as -1h or -1d",
		"earlist":    `; did you mean "earliest"?`,
		"2026-02-30": "",
		`{"orders"`:  "",
	} {
		if got := targetHint(to); got != want {
			t.Errorf("%s: got %q, want %q", to, got, want)
		}
	}
}
