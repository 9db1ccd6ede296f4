package deltascan

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltavector"
	"github.com/weir/weir/internal/lake/parquetfile"
	"github.com/weir/weir/internal/lake/parquetfile/arrowtest"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/internal/storage/faultfs"
)

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

// newTable has one file of four rows at a path, with the second deleted by version 1.
func newTable(t *testing.T, path string, features ...string) storage.Store {
	store := storage.NewDisk(faultfs.New(), "/lake/table")
	rec, _, err := array.RecordFromJSON(memory.DefaultAllocator, must(ddl.Parse("c1 INT, ids BIGINT"))(t),
		strings.NewReader(`[{"c1":10},{"c1":11},{"c1":12,"ids":7},{"c1":13}]`))
	var file bytes.Buffer
	w := must(parquetfile.NewWriter(&file, must(rec, err)(t).Schema(), parquetfile.Options{}))(t)
	must(0, errors.Join(w.Write(rec), w.Close(), store.Put(t.Context(), "a b.parquet", file.Bytes())))(t)

	var fields []string
	for i, column := range []string{`"n","type":"long"`, `"at","type":"timestamp"`, `"v","type":"variant"`} {
		fields = append(fields, fmt.Sprintf(`{"name":%s,"metadata":{"delta.columnMapping.id":%d,"delta.columnMapping.physicalName":"c%[2]d"}}`, column, i+1))
	}
	add := &deltalog.Add{Path: path, PartitionValues: deltalog.Texts{"c2": new("2026-01-02 03:00:00")}, BaseRowID: new(int64(100)), DefaultRowCommitVersion: new(int64(0))}
	log := deltalog.New(store, slog.Default())
	must(0, log.Commit(t.Context(), []deltalog.Action{
		{Protocol: &deltalog.Protocol{MinReaderVersion: 3, MinWriterVersion: 7, ReaderFeatures: append(features, "columnMapping")}},
		{Metadata: &deltalog.Metadata{
			Format: deltalog.Format{Provider: "parquet"}, SchemaString: `{"type":"struct","fields":[` + strings.Join(fields, ",") + `]}`, PartitionColumns: []string{"at"},
			Configuration: deltalog.Texts{"delta.columnMapping.mode": new("name"), "delta.enableRowTracking": new("true"), trackingProperties[0]: new("ids")},
		}},
		{Add: add},
	}))(t)
	vector := must(deltavector.Inline(roaring64.BitmapOf(1)))(t)
	must(0, log.Commit(t.Context(), must(deltavector.Replace(add, 4, vector, 1))(t)))(t)
	return store
}

func scanned(t *testing.T, store storage.Store, version int64, o Options) (got string) {
	table, err := Open(t.Context(), store, version)
	if err == nil {
		err = table.Scan(t.Context(), o, func(rows Rows) error {
			got += fmt.Sprint(arrowtest.Rows(rows.Record), rows.Positions, rows.IDs)
			return nil
		})
	}
	if err != nil {
		return err.Error()
	}
	return got
}

func TestAScanGivesTheLiveRows(t *testing.T) {
	store, n := newTable(t, "a%20b.parquet"), []string{"N"}
	for _, c := range []struct {
		version int64
		options Options
		want    string
	}{
		{0, Options{Columns: n}, "[map[n:10] map[n:11] map[n:12] map[n:13]] [0 1 2 3] []"},
		{1, Options{Columns: n, RowTracking: true}, "[map[n:10] map[n:12] map[n:13]] [0 2 3] [100 7 103]"},
		{1, Options{Columns: []string{"at", "n"}, Only: roaring64.BitmapOf(1, 3, 9), TimeZone: time.FixedZone("", 3600)},
			"[map[at:2026-01-02 02:00:00 +0000 UTC n:13]] [3] []"},
		{0, Options{Columns: []string{"at"}, Only: roaring64.BitmapOf(2)}, "[map[at:2026-01-02 03:00:00 +0000 UTC]] [2] []"},
		{1, Options{Columns: n, Only: roaring64.BitmapOf(1)}, ""},
		{1, Options{}, "the table's column v has the type variant, which Weir does not read"},
		{1, Options{Columns: []string{"c1"}}, "the table has no column c1"},
	} {
		if got := scanned(t, store, c.version, c.options); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	for want, store := range map[string]storage.Store{
		"map[n:13]":                      newTable(t, "file:/lake/table/a%20b.parquet"),
		"only within one disk or bucket": newTable(t, "file://elsewhere/lake/table/a%20b.parquet"),
		"read /lake/table/gone.parquet":  newTable(t, "gone.parquet"),
		"the feature future, which Weir": newTable(t, "a%20b.parquet", "future"),
	} {
		if got := scanned(t, store, deltalog.Latest, Options{Columns: []string{"n"}}); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
