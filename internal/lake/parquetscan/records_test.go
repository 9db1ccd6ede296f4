package parquetscan

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"

	"github.com/weir/weir/internal/lake/parquetfile"
	"github.com/weir/weir/internal/lake/parquetfile/arrowtest"
)

func readRows(file []byte, names ...string) (rows []map[string]any, err error) {
	f, err := Open(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, err
	}
	schema, err := f.Schema(names...)
	if err != nil {
		return nil, err
	}
	return readWith(file, Options{Schema: schema})
}

func readWith(file []byte, o Options) (rows []map[string]any, _ error) {
	f, err := Open(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, err
	}
	err = f.Records(context.Background(), o, func(record arrow.Record, _ int64) error {
		rows = append(rows, arrowtest.Rows(record)...)
		return nil
	})
	return rows, err
}

// foreignFile is written by parquet-go, not by Weir.
func foreignFile[T any](t *testing.T, rows ...T) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := parquet.Write(&file, rows, parquet.MaxRowsPerRowGroup(1000)); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestRandomRowsComeBack(t *testing.T) {
	for seed := range uint64(100) {
		r := arrowtest.New(seed)
		schema := r.Schema(3)
		record := r.Record(schema, r.IntN(200))
		var file bytes.Buffer
		w, err := parquetfile.NewWriter(&file, schema, parquetfile.Options{RowGroupBytes: 2000, PageBytes: 300})
		if err != nil {
			t.Fatal(err)
		}
		if err := w.Write(record); err != nil {
			t.Fatal(err)
		}
		if err := w.Close(); err != nil {
			t.Fatal(err)
		}
		got, err := readRows(file.Bytes())
		if diff := arrowtest.Diff(got, arrowtest.Rows(record)); err != nil || diff != "" {
			t.Fatalf("seed %d: %v\n%v\n%s", seed, err, schema, diff)
		}
	}
}

func TestChosenColumnsOfAnotherWritersFileAreRead(t *testing.T) {
	type row struct {
		ID    int64
		Tags  []string
		At    deprecated.Int96
		Clock int64 `parquet:"Clock,time(microsecond)"`
	}
	var rows []row
	var want []map[string]any
	for i := range int64(recordRows + 10) {
		rows = append(rows, row{ID: i, Tags: []string{"a", "b"}[:i%3], At: deprecated.Int96{5000, 0, 2_440_589}})
		want = append(want, map[string]any{"ID": i, "Tags": []any{"a", "b"}[:i%3], "At": time.Unix(24*60*60, 5000).UTC()})
	}
	file := foreignFile(t, rows...)
	got, err := readRows(file, "At", "Tags", "ID")
	if diff := arrowtest.Diff(got, want); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	for name, text := range map[string]string{"Clock": "which Weir does not read", "Other": `no column "Other"`} {
		if _, err := readRows(file, name); !strings.Contains(fmt.Sprint(err), text) {
			t.Errorf("column %s: got %v, want %q", name, err, text)
		}
	}
}

func TestADamagedPageIsAnError(t *testing.T) {
	file := foreignFile(t, struct{ Name string }{"a"})
	file[len("PAR1")] = 0xFF
	if rows, err := readRows(file); err == nil {
		t.Errorf("read %v", rows)
	}
}
