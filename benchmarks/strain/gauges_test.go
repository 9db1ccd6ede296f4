package main

import (
	"io"
	"strings"
	"testing"
)

func TestOnlyLastingGrowthAfterTheWarmUpFails(t *testing.T) {
	for name, c := range map[string]struct {
		goroutines func(second int) int
		fails      bool
	}{
		"warm-up": {func(s int) int { return min(s, 100) }, false},
		"spikes":  {func(s int) int { return 20 + s*(s%10/9) }, false},
		"leak":    {func(s int) int { return 20 + s/50 }, true},
	} {
		samples := make([]sample, 400)
		for i := range samples {
			samples[i] = sample{"go_goroutines": float64(c.goroutines(i))}
		}
		if err := judge(io.Discard, samples); (err != nil) != c.fails || c.fails && !strings.HasPrefix(err.Error(), "Goroutines") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
