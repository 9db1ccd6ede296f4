// Package jobtest runs a query on the records of files, keeps what each sink
// would be given, and holds that against an expected result.
package jobtest

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/cli/sample"
	"github.com/weir/weir/sink"
)

// A Test is a job whose sources are files.
type Test struct {
	// Query has no checkpoint and no hook. Its sinks are asked about their
	// settings, and never written to.
	Query engine.Query
	// Files has the source of each input, and Descriptions the name of each sink.
	Files        []*sample.Source
	Descriptions []string
	// DeleteField names the field that says whether a row is a delete, where there is one.
	DeleteField string
	Zone        *time.Location
	// Now is the time that expressions take for the present.
	Now time.Time
}

// A Result is what a test made. The same job and files give the same result.
type Result struct {
	Sinks      []SinkResult `json:"sinks"`
	BadRecords []BadRecord  `json:"badRecords"`
}

// A SinkResult has one sink's rows, in the order of their records.
type SinkResult struct {
	Description string `json:"description"`
	// Mode is that of an aggregate's rows, and empty for any others.
	Mode sink.OutputMode `json:"outputMode,omitempty"`
	Rows []Row           `json:"rows"`

	columns []string
}

// A BadRecord is a record that a run would stop at, skip or dead-letter.
type BadRecord struct {
	Source string `json:"source,omitempty"`
	Line   int    `json:"line,omitempty"`
	// Row is set in their place for an aggregated row.
	Row json.RawMessage `json:"row,omitempty"`
	// Stage, Sink, Field and Reason are those of a dead letter.
	Stage  string `json:"stage"`
	Sink   string `json:"sink,omitempty"`
	Field  string `json:"field,omitempty"`
	Reason string `json:"reason"`

	file string
}

// A place is that of a record among a test's files.
type place struct{ input, line int }

func (p place) compare(q place) int {
	return cmp.Or(cmp.Compare(p.input, q.input), cmp.Compare(p.line, q.line))
}

// placeOf finds a row's record. Aggregated rows come after all that have one.
func (t *Test) placeOf(rows sink.Rows, i int) place {
	if rows.Aggregated {
		return place{input: len(t.Files)}
	}
	input := slices.IndexFunc(t.Query.Inputs, func(in engine.Input) bool { return in.ID == rows.Source })
	return place{input, t.Files[input].Line(rows.Partition, rows.Offsets[i])}
}

// Run reads all the records as one backfill, at whose end joins let go of their
// rows and every window closes.
func (t *Test) Run(ctx context.Context) (Result, error) {
	q := t.Query
	q.Trigger, q.Workers = engine.Batch(), 1
	q.Logger = slog.New(withoutRejects{q.Logger.Handler()})
	if q.Transforms != nil {
		q.Transforms = fixedClock{q.Transforms, t.Now}
	}
	q.Inputs = slices.Clone(q.Inputs)
	for i := range q.Inputs {
		q.Inputs[i].OnBadRecord, q.Inputs[i].MaxBadRecords = engine.DeadLetterBadRecord, nil
	}
	var results []*rowSink
	q.Sinks = make([]sink.Sink, len(t.Query.Sinks))
	for i, target := range t.Query.Sinks {
		results = append(results, newRowSink(t, target, t.Descriptions[i]))
		q.Sinks[i] = results[i]
	}
	letters := newLetterSink(t)
	q.DeadLetter = letters
	if _, err := engine.Run(ctx, q); err != nil {
		return Result{}, err
	}
	r := Result{BadRecords: letters.sorted()}
	for _, s := range results {
		r.Sinks = append(r.Sinks, SinkResult{Description: s.name, Mode: s.mode, Rows: s.sorted(), columns: s.columns})
	}
	return r, nil
}

// withoutRejects leaves out the log's lines about bad records, which the result lists.
type withoutRejects struct{ slog.Handler }

func (h withoutRejects) Handle(ctx context.Context, r slog.Record) error {
	if strings.HasPrefix(r.Message, "dead-lettering ") || strings.HasPrefix(r.Message, "aggregated rows were left out") {
		return nil
	}
	return h.Handler.Handle(ctx, r)
}
