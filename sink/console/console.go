// Package console prints the first rows of each batch, as Spark's console sink does.
//
// It keeps no receipt, so it may show a batch again after a crash.
package console

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/rows/table"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/internal/units"
	"github.com/weir/weir/sink"
)

// Config describes a console sink. The zero value prints like Spark.
type Config struct {
	// Out receives each batch in one write; by default [os.Stdout].
	Out io.Writer
	// NumRows is the most rows that are shown of a batch; by default 20.
	NumRows int
	// WholeValues turns off the cutting of values at 20 characters.
	WholeValues bool
	// TimeZone is where timestamps are shown; by default UTC.
	TimeZone *time.Location
}

type printer struct {
	out     io.Writer
	numRows int
	style   table.Style
}

// New returns a [sink.Ephemeral] that prints a table for each batch. It shows the
// rows that come first by source, topic, partition and offset, whichever worker read them.
// Aggregated rows keep the order in which they come.
func New(c Config) sink.Sink {
	s := &printer{out: c.Out, numRows: c.NumRows, style: table.Style{Zone: c.TimeZone}}
	if s.out == nil {
		s.out = os.Stdout
	}
	if s.numRows <= 0 {
		s.numRows = 20
	}
	if !c.WholeValues {
		s.style.Width = 20
	}
	return s
}

// String implements [sink.Sink].
func (s *printer) String() string { return "console" }

// Ephemeral implements [sink.Ephemeral].
func (s *printer) Ephemeral() {}

// CheckOutputMode implements [sink.AggregateSink]. The console takes every mode.
func (s *printer) CheckOutputMode(sink.OutputMode) error { return nil }

// Receipt implements [sink.Sink]. There never is one.
func (s *printer) Receipt(context.Context, string) (*sink.Receipt, error) { return nil, nil }

// Begin implements [sink.Sink].
func (s *printer) Begin(_ context.Context, b sink.Batch) (sink.Txn, error) { return txn{s, b}, nil }

// Close implements [sink.Sink]. It leaves the output open.
func (s *printer) Close() error { return nil }

type txn struct {
	sink  *printer
	batch sink.Batch
}

func (t txn) NewWriter(_ context.Context, worker int) (sink.Writer, error) {
	return &writer{sink: t.sink, next: int64(worker) << 40}, nil
}

func (t txn) Abort(context.Context) error { return nil }

func (t txn) Commit(_ context.Context, o sink.Outcome, staged []sink.Staged) error {
	if t.batch.Mode == sink.Complete && !t.batch.Replace.All {
		return nil // an empty table would say that there are no groups
	}
	var first []row
	for _, share := range staged {
		var rows []row
		if err := json.Unmarshal(share, &rows); err != nil {
			return fmt.Errorf("console: reading staged rows: %w", err)
		}
		first = t.sink.merge(first, rows)
	}
	cells := [][]string{ddl.Names(t.batch.Schema)}
	for _, r := range first {
		cells = append(cells, r.Cells)
	}
	rule := strings.Repeat("-", 43)
	text := fmt.Sprintf("%s\nBatch: %d\n%[1]s\n%[3]s", rule, t.batch.BatchID, table.Boxed(cells, t.sink.style.Width == 0))
	if shown := int64(len(first)); o.Rows > shown {
		text += fmt.Sprintf("only showing top %s of %s\n", units.Plural(shown, "row", "rows"), units.Count(o.Rows))
	}
	if _, err := io.WriteString(t.sink.out, text+"\n"); err != nil {
		return fmt.Errorf("console: %w", err)
	}
	return nil
}

type row struct {
	Key    sink.Key
	Offset int64
	Cells  []string
}

func (r row) compare(s row) int { return cmp.Or(r.Key.Compare(s.Key), cmp.Compare(r.Offset, s.Offset)) }

// merge keeps the rows that come first.
func (s *printer) merge(a, b []row) []row {
	all := slices.Concat(a, b)
	slices.SortStableFunc(all, row.compare)
	return all[:min(len(all), s.numRows)]
}

type writer struct {
	sink  *printer
	first []row
	// next stands for the offset of the next aggregated row.
	next int64
}

func (w *writer) Write(_ context.Context, rows sink.Rows) ([]sink.Refusal, error) {
	var fresh []row
	for i := range min(int(rows.Record.NumRows()), w.sink.numRows) {
		r := row{Key: sink.Key{Source: rows.Source, Partition: rows.Partition}, Offset: w.next}
		if rows.Aggregated {
			w.next++
		} else {
			r.Offset = rows.Offsets[i]
		}
		if len(w.first) == w.sink.numRows && r.compare(w.first[len(w.first)-1]) >= 0 {
			break
		}
		r.Cells = w.sink.style.Row(rows.Record, i)
		fresh = append(fresh, r)
	}
	if len(fresh) > 0 {
		w.first = w.sink.merge(w.first, fresh)
	}
	return nil, nil
}

func (w *writer) Close(context.Context) (sink.Staged, error) { return json.Marshal(w.first) }
