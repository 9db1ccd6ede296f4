// Package growth measures whether a sink slows down as its history grows.
package growth

import (
	"slices"
	"testing"
	"time"
)

// A Trial holds a target of 10,000 batches against one of few.
type Trial struct {
	// Start opens a sink on a folder as a run does, and returns what commits one batch.
	Start func(dir string) (commit func())
	// Fill writes that many batches to a new folder, and returns it.
	Fill func(batches int) (dir string)
	// Each of Cycles times ten commits, beside a new target that has Fresh batches.
	Cycles, Fresh int
}

// Run reports how many times longer the old target takes to start, to commit
// (the median), and to commit with the share of its upkeep counted in (the mean).
// The two take turns, so that both meet the same noise.
func (t Trial) Run(b *testing.B) {
	const starts, commits = 200, 10
	young, old := t.Fill(10), t.Fill(10_000)
	var starting, committing [2][]float64
	timed := func(into *[]float64, do func()) {
		began := time.Now()
		do()
		*into = append(*into, float64(time.Since(began)))
	}
	for range starts {
		timed(&starting[0], func() { t.Start(young) })
		timed(&starting[1], func() { t.Start(old) })
	}
	for toOld := t.Start(old); b.Loop(); {
		for range t.Cycles {
			for i, commit := range []func(){t.Start(t.Fill(t.Fresh)), toOld} {
				for range commits {
					timed(&committing[i], commit)
				}
			}
		}
	}
	report := func(name string, of func([]float64) float64, times [2][]float64) {
		b.ReportMetric(of(times[0])/1e6, name+"-ms-at-10")
		b.ReportMetric(of(times[1])/of(times[0]), name+"-ratio")
	}
	report("start", median, starting)
	report("commit", median, committing)
	report("amortized", mean, committing)
}

func median(times []float64) float64 { return slices.Sorted(slices.Values(times))[len(times)/2] }

func mean(times []float64) (sum float64) {
	for _, one := range times {
		sum += one / float64(len(times))
	}
	return sum
}
