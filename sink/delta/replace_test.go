package delta_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/testkit/deltatest"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/delta"
)

// replace commits one batch of the job totals in complete mode.
func replace(t *testing.T, s sink.Sink, rows arrow.Record) error {
	a, err := stage(t, completing{s}, "totals", rows)
	if err != nil {
		return err
	}
	return a.commit()
}

func TestAReplacementAlsoRemovesWhatAnotherWriterAddsMeanwhile(t *testing.T) {
	c := delta.Config{Path: t.TempDir(), PartitionBy: []string{"part"}}
	s := open(t, c)
	must(t, replace(t, s, row(t, 7)))
	a, err := stage(t, completing{s}, "totals", row(t, 0))
	must(t, err)
	must(t, write(t, open(t, c), "other", row(t, 8)))
	must(t, a.commit())
	wantIDs(t, c.Path, 1)
	for _, want := range []string{`"outputMode":"Complete"`, `"numRemovedFiles":"2"`, `"isBlindAppend":false`, `"partitionValues":{"part":"p:1 é"}`} {
		if got := entry(t, c.Path, 2); !strings.Contains(got, want) {
			t.Errorf("the entry lacks %s:\n%s", want, got)
		}
	}
}

func TestAReplacementRemovesAFileWithItsDeletionVector(t *testing.T) {
	const vector = `"deletionVector":{"storageType":"i","pathOrInlineDv":"abc","sizeInBytes":3,"cardinality":1}`
	dir := t.TempDir()
	putEntry(t, dir, 0, `{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["deletionVectors"],"writerFeatures":["deletionVectors"]}}`,
		metadata(rowFields, ""), `{"add":{"path":"a.parquet","size":9,"dataChange":true}}`)
	putEntry(t, dir, 1, `{"remove":{"path":"a.parquet","dataChange":true}}`, `{"add":{"path":"a.parquet","size":9,"dataChange":true,`+vector+`}}`)
	must(t, replace(t, open(t, delta.Config{Path: dir}), row(t, 0)))
	if got := entry(t, dir, 2); strings.Count(got, `{"remove"`) != 1 || !strings.Contains(got, vector) {
		t.Errorf("the entry does not remove just the file with its vector:\n%s", got)
	}
}

func TestAnAppendOnlyTableIsNotReplaced(t *testing.T) {
	dir := t.TempDir()
	s := open(t, delta.Config{Path: dir})
	must(t, replace(t, s, row(t, 5)))
	must(t, s.CheckReplace(t.Context()))
	a, err := stage(t, completing{s}, "totals", row(t, 6))
	must(t, err)
	putEntry(t, dir, 1, metadata(rowFields, `"delta.appendOnly":"true"`))
	wantError(t, a.commit(), "delta.appendOnly")
	wantError(t, s.CheckReplace(t.Context()), "delta.appendOnly")
	if got := deltatest.IDs(t, dir); !slices.Equal(got, []int64{5}) {
		t.Errorf("the table has ids %v, want 5", got)
	}
}

// completing puts a sink's batches in complete mode.
type completing struct{ sink.Sink }

func (s completing) Begin(ctx context.Context, b sink.Batch) (sink.Txn, error) {
	b.Aggregated, b.Mode, b.Replace = true, sink.Complete, sink.Replacement{All: true}
	return s.Sink.Begin(ctx, b)
}
