package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

const (
	recordsMetric = "weir_records_read_total"
	batchesMetric = "weir_batch_duration_seconds_count"
)

// A sample holds each metric's sum over its labels.
type sample map[string]float64

// A gauge is a metric that must stay flat: it may rise by slack units.
type gauge struct {
	title, metric string
	unit, slack   float64
}

var gauges = []gauge{
	{"Resident memory, MiB", "process_resident_memory_bytes", mib, 8},
	{"Live heap, MiB", "go_gc_heap_live_bytes", mib, 2},
	{"Goroutines", "go_goroutines", 1, 2},
	{"Open files", "process_open_fds", 1, 4},
}

func scrape(ctx context.Context, address string) (sample, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	s, lines := sample{}, bufio.NewScanner(response.Body)
	for lines.Scan() {
		line := lines.Text()
		if end := strings.IndexAny(line, "{ "); end > 0 && line[0] != '#' {
			value, _ := strconv.ParseFloat(line[strings.LastIndexByte(line, ' ')+1:], 64)
			s[line[:end]] += value
		}
	}
	for _, g := range gauges {
		if _, ok := s[g.metric]; !ok {
			return nil, errors.Join(fmt.Errorf("%s has no %s", address, g.metric), lines.Err())
		}
	}
	return s, lines.Err()
}

// over gives the gauge's median and its highest value.
func (g gauge) over(samples []sample) (median, highest float64) {
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = s[g.metric] / g.unit
	}
	slices.Sort(values)
	return values[len(values)/2], values[len(values)-1]
}

func describe(samples []sample) string {
	var parts []string
	for _, g := range gauges {
		median, _ := g.over(samples)
		parts = append(parts, fmt.Sprintf("%s: %.1f", g.title, median))
	}
	return strings.Join(parts, "; ")
}

// judge compares the last quarter of the samples with the second. The first is the warm-up.
func judge(out io.Writer, samples []sample) error {
	quarter := len(samples) / 4
	fmt.Fprint(out, "| Gauge | Second quarter | Last quarter | Allowed rise | Highest |\n|---|--:|--:|--:|--:|\n")
	var failures []error
	for _, g := range gauges {
		early, _ := g.over(samples[quarter : 2*quarter])
		late, _ := g.over(samples[len(samples)-quarter:])
		_, highest := g.over(samples)
		fmt.Fprintf(out, "| %s | %.3g | %.3g | %g | %.3g |\n", g.title, early, late, g.slack, highest)
		if late > early+g.slack {
			failures = append(failures, fmt.Errorf("%s: grew from %.1f to %.1f", g.title, early, late))
		}
	}
	return errors.Join(failures...)
}
