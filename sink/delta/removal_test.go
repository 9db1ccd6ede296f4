package delta_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/lake/parquetfile/parquetread"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/internal/testkit/deltatest"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/audit"
	"github.com/weir/weir/sink/delta"
)

// threeFiles has the ids 0 to 5, two to a file, in the versions 1 to 3 of a table with some properties.
func threeFiles(t *testing.T, properties string) (dir string) {
	dir = t.TempDir()
	putEntry(t, dir, 0, `{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["deletionVectors"],`+
		`"writerFeatures":["deletionVectors","changeDataFeed","appendOnly"]}}`, metadata(rowFields, properties))
	s := open(t, delta.Config{Path: dir})
	for id := 0; id < 6; id += 2 {
		must(t, write(t, s, "job", row(t, id), row(t, id+1)))
	}
	return dir
}

// removeIDs takes away some ids, which stand for offsets.
func removeIDs(t *testing.T, s sink.Sink, from, until int64) error {
	held, err := s.Receipt(t.Context(), "job")
	must(t, err)
	b := sink.Batch{Stamp: sink.Stamp{Job: "job", BatchID: held.BatchID + 1}, After: held.BatchID, Schema: row(t, 0).Schema(), Writers: 1, Memory: 8 << 20}
	b.Replace.Removal = &sink.Removal{Spans: []sink.Span{{From: from, Until: until}}, OffsetField: "id", Rows: until - from}
	txn, err := s.Begin(t.Context(), b)
	must(t, err)
	if err = txn.Commit(t.Context(), sink.Outcome{}, nil); err != nil {
		return errors.Join(err, txn.Abort(t.Context()))
	}
	return nil
}

func TestARemovalMarksOrRewritesAndFeedsItsDeletes(t *testing.T) {
	for _, vectors := range []bool{false, true} {
		dir := threeFiles(t, fmt.Sprintf(`"delta.enableDeletionVectors":"%t","delta.enableChangeDataFeed":"true"`, vectors))
		// Statistics rule the first file out, so it is not even opened.
		first := filepath.Join(dir, slices.MinFunc(deltatest.Files(t, dir), func(a, b deltatest.File) int { return strings.Compare(a.Path, b.Path) }).Path)
		must(t, os.Rename(first, first+".away"))
		must(t, removeIDs(t, open(t, delta.Config{Path: dir}), 3, 6))
		must(t, os.Rename(first+".away", first))
		wantIDs(t, dir, 3)
		if got := entry(t, dir, 4); strings.Contains(got, `"deletionVector"`) != vectors || !strings.Contains(got, `"operation":"DELETE"`) {
			t.Errorf("with vectors %t the entry is\n%s", vectors, got)
		}
		var feed []string
		for _, name := range glob(t, dir, "_change_data/*.parquet") {
			rows, err := parquetread.ReadRows(name)
			must(t, err)
			for _, r := range rows {
				feed = append(feed, fmt.Sprint(r["_change_type"], " ", r["id"]))
			}
			wantLogged(t, dir, 4, filepath.Base(name))
		}
		if slices.Sort(feed); fmt.Sprint(feed) != "[delete 3 delete 4 delete 5]" {
			t.Errorf("the change feed has %v", feed)
		}

		// This takes the last live row of a file that may have a vector.
		must(t, removeIDs(t, open(t, delta.Config{Path: dir}), 1, 3))
		wantIDs(t, dir, 1)
	}
}

func TestNoRowIsRemovedFromAnAppendOnlyTable(t *testing.T) {
	dir := threeFiles(t, `"delta.appendOnly":"true"`)
	s := open(t, delta.Config{Path: dir})
	wantError(t, s.Inventory(t.Context(), audit.Request{Job: "job"}, func(in audit.Inventory) error { return errors.New(in.Fixed) }), "delta.appendOnly")
	wantError(t, removeIDs(t, s, 3, 6), "delta.appendOnly")
	wantIDs(t, dir, 6)
}

// beforeEntry runs a function once, just before an entry of the log is created.
type beforeEntry struct {
	storage.Store
	do func()
}

func (s *beforeEntry) Create(ctx context.Context, name string, data []byte) error {
	if do := s.do; do != nil && strings.HasSuffix(name, ".json") {
		s.do = nil
		do()
	}
	return s.Store.Create(ctx, name, data)
}

func TestACompactionThatRacesARemovalBringsNoRowBack(t *testing.T) {
	for _, vectors := range []bool{false, true} {
		racing := func(dir string, do func()) *delta.Sink {
			store, err := storage.Open(dir)
			must(t, err)
			return open(t, delta.Config{Store: &beforeEntry{store, do}})
		}
		merge := func(s *delta.Sink) {
			_, err := s.Maintain(t.Context(), sink.Maintenance{Job: "job", Apply: true, Memory: 8 << 20})
			must(t, err)
		}
		properties := fmt.Sprintf(`"delta.enableDeletionVectors":"%t"`, vectors)
		dir := threeFiles(t, properties)
		merge(racing(dir, func() { must(t, removeIDs(t, racing(dir, nil), 3, 6)) }))
		wantIDs(t, dir, 3)

		dir = threeFiles(t, properties)
		s := racing(dir, func() { merge(racing(dir, nil)) })
		if err := removeIDs(t, s, 3, 6); !errors.Is(err, sink.ErrTransient) {
			t.Fatalf("got error %v, want a transient one", err)
		}
		wantIDs(t, dir, 6)
		must(t, removeIDs(t, s, 3, 6))
		wantIDs(t, dir, 3)
	}
}
