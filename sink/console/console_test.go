package console_test

import (
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/console"
	"github.com/weir/weir/source"
)

var _ = console.New(console.Config{}).(sink.Ephemeral)

var schema = arrow.NewSchema([]arrow.Field{{Name: "value", Type: arrow.BinaryTypes.String}}, nil)

func rows(partition int32, from int64, values ...string) sink.Rows {
	b := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	b.Field(0).(*array.StringBuilder).AppendValues(values, nil)
	r := sink.Rows{Record: b.NewRecord(), Partition: source.Partition{Topic: "t", Index: partition}}
	for i := range values {
		r.Offsets = append(r.Offsets, from+int64(i))
	}
	return r
}

// show commits one batch, with a writer for each share, and returns what was printed.
func show(t *testing.T, c console.Config, shares ...[]sink.Rows) string {
	t.Helper()
	var out strings.Builder
	c.Out = &out
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	txn, err := console.New(c).Begin(t.Context(), sink.Batch{Stamp: sink.Stamp{BatchID: 3}, Schema: schema})
	must(err)
	var outcome sink.Outcome
	var staged []sink.Staged
	for worker, share := range shares {
		w, err := txn.NewWriter(t.Context(), worker)
		must(err)
		for _, r := range share {
			_, err := w.Write(t.Context(), r)
			must(err)
			outcome.Rows += r.Record.NumRows()
		}
		s, err := w.Close(t.Context())
		must(err)
		staged = append(staged, s)
	}
	if out.Len() > 0 {
		t.Errorf("printed before the commit: %s", out.String())
	}
	must(txn.Commit(t.Context(), outcome, staged))
	return out.String()
}

const heading = "-------------------------------------------\nBatch: 3\n-------------------------------------------\n"

func TestTheLowestOffsetsAreShownWhicheverWorkerReadThem(t *testing.T) {
	got := show(t, console.Config{NumRows: 3},
		[]sink.Rows{rows(1, 0, "w", "x", "y", "z"), rows(0, 2, "a value of more than twenty characters", "d")},
		[]sink.Rows{rows(0, 0, "a", "\x1b[2J")})
	want := heading + `+--------------------+
|               value|
+--------------------+
|                   a|
|             \x1b[2J|
|a value of more t...|
+--------------------+
only showing top 3 rows of 8

`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestWholeValuesAreNotCut(t *testing.T) {
	const long = "a value of more than twenty characters"
	if got := show(t, console.Config{WholeValues: true}, []sink.Rows{rows(0, 0, long)}); !strings.Contains(got, "|"+long+"|") {
		t.Errorf("got\n%s", got)
	}
}

func TestAnEmptyBatchShowsTheColumns(t *testing.T) {
	if got, want := show(t, console.Config{}), heading+"+-----+\n|value|\n+-----+\n+-----+\n\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
