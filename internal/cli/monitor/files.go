package monitor

import (
	"context"
	"time"

	"github.com/weir/weir/internal/backoff"
	"github.com/weir/weir/sink"
)

// countFiles keeps the figures of one sink fresh until the context ends. The place is that in the status.
func (m *Monitor) countFiles(ctx context.Context, place int, counter sink.FileCounter) {
	select {
	case <-m.planned:
	case <-ctx.Done():
	}
	for ctx.Err() == nil {
		began := time.Now()
		files, err := counter.CountFiles(ctx, m.identity)
		if ctx.Err() != nil {
			return
		}
		m.mu.Lock()
		m.status.Sinks[place].Files = nil // unknown, rather than out of date
		if err == nil {
			m.status.Sinks[place].Files = &files
		}
		m.mu.Unlock()
		_ = backoff.Sleep(ctx, max(m.interval, min(time.Since(began)*pausePerMeasurement, maxPause))) // the loop sees its end
	}
}

// addCompactions completes a copy of the sinks' status.
func (m *Monitor) addCompactions(sinks []Sink) {
	for place, s := range m.sinks {
		if tidy, ok := s.(sink.SelfMaintainer); ok && tidy.MaintainsItself() {
			sinks[place].Compactions = new(tidy.Compactions())
		}
	}
}

func (e emitter) files(s Sink) {
	if f := s.Files; f != nil {
		e.gauge("sink_files", "Data files that the sink's readers open.", float64(f.Count))
		e.gauge("sink_file_bytes", "The size of those files together.", float64(f.Bytes))
	}
	if c := s.Compactions; c != nil {
		e.counter("compactions_total", "Commits that merged the sink's files.", float64(c.Commits))
		e.counter("compacted_files_total", "Files that they replaced.", float64(c.Compacted.Count))
		e.counter("compaction_written_bytes_total", "The size of the files that they wrote.", float64(c.Written.Bytes))
		e.counter("upkeep_failures_total", "Attempts to compact or clean the sink that failed.", float64(c.Failures))
	}
}
