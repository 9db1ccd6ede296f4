package datafile

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/weir/weir/internal/parquetfile/arrowtest"
	"github.com/weir/weir/internal/parquetfile/parquetread"
	"github.com/weir/weir/internal/storage"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// crowded returns a writer with room for two files, of rows that have those
// fields and then a folder's number.
func crowded(t *testing.T, dir string, fields []arrow.Field, budget int64) *Writer {
	schema := arrow.NewSchema(append(fields, arrow.Field{Name: "folder", Type: arrow.PrimitiveTypes.Int32}), nil)
	layout, err := NewLayout(schema, []int{len(fields)}, schema)
	must(t, err)
	store, err := storage.Open(dir)
	must(t, err)
	return NewWriter(Config{
		Format: Format{TargetSize: defaultTargetSize}, Layout: layout, Store: store, TimeZone: time.UTC,
		Memory: budget, Writers: maxOpenFiles, Name: func(_ string, number int) string { return fmt.Sprint(number) },
	})
}

// deal adds the column that sends a record's rows to so many folders in turn.
func deal(w *Writer, rec arrow.Record, folders int32) arrow.Record {
	numbers := array.NewInt32Builder(memory.DefaultAllocator)
	for row := range int32(rec.NumRows()) {
		numbers.Append(row % folders)
	}
	return array.NewRecord(w.Schema, append(slices.Clone(rec.Columns()), numbers.NewArray()), rec.NumRows())
}

func TestRowsOfAnyTypeComeThroughTheOverflowInOrder(t *testing.T) {
	const folders = 5
	for seed := range uint64(30) {
		r, dir := arrowtest.New(seed), t.TempDir()
		schema := r.Schema(3)
		w, want := crowded(t, dir, schema.Fields(), arrowtest.OneOf[int64](r, 1, 100<<10, 64<<20)), map[string][]map[string]any{}
		for chunk := range 6 {
			if chunk == 3 && seed%2 == 0 {
				w.overflow.room = 0
			}
			rec := r.Record(schema, 200).NewSlice(int64(chunk), 200)
			for i, row := range arrowtest.Rows(rec) {
				folder := fmt.Sprint("folder=", i%folders)
				want[folder] = append(want[folder], row)
			}
			_, err := w.Write(t.Context(), deal(w, rec, folders))
			must(t, err)
		}
		files, err := w.Close(t.Context())
		must(t, err)
		got := map[string][]map[string]any{}
		for _, f := range files {
			rows, err := parquetread.ReadRows(filepath.Join(dir, f.Name))
			must(t, err)
			got[f.Folder] = append(got[f.Folder], rows...)
		}
		for folder := range want {
			if diff := arrowtest.Diff(got[folder], want[folder]); diff != "" {
				t.Fatalf("seed %d, %s: %s", seed, folder, diff)
			}
		}
		if rounds := 2 - int(seed%2); len(files) < rounds*folders || len(files) > rounds*(folders+2) {
			t.Errorf("seed %d: %d files for %d folders in %d rounds", seed, len(files), folders, rounds)
		}
	}
}

// A null struct waits as one byte, and comes back as a slot in each of its members.
func TestRowsOfNullStructsLeaveTheOverflowInSmallPieces(t *testing.T) {
	const chunks, chunkRows, width = 100, 100, 200
	members := make([]arrow.Field, width)
	for i := range members {
		members[i] = arrow.Field{Name: fmt.Sprint("m", i), Type: arrow.PrimitiveTypes.Int64, Nullable: true}
	}
	schema := arrow.NewSchema([]arrow.Field{{Name: "s", Type: arrow.StructOf(members...), Nullable: true}}, nil)
	nulls := array.NewBuilder(memory.DefaultAllocator, schema.Field(0).Type)
	nulls.AppendNulls(chunkRows)
	o, rows := newOverflow(1<<20), make([]int32, chunkRows)
	defer o.sorter.Close()
	o.bind(array.NewRecord(schema, []arrow.Array{nulls.NewArray()}, chunkRows))
	for range chunks {
		must(t, o.add("folder", rows))
	}
	var total, largest int64
	must(t, o.drain(schema, func(_ string, rec arrow.Record, _ bool) error {
		total, largest = total+rec.NumRows(), max(largest, rec.NumRows())
		return nil
	}))
	if size := largest * width * 8; total != chunks*chunkRows || size > 2*pieceBytes {
		t.Errorf("%d rows came back, in pieces of up to %d bytes", total, size)
	}
}

func TestAnOverflowWithoutATemporaryFolderIsAnError(t *testing.T) {
	schema := arrow.NewSchema([]arrow.Field{{Name: "n", Type: arrow.PrimitiveTypes.Int64}}, nil)
	w := crowded(t, t.TempDir(), schema.Fields(), 1)
	defer w.Abandon()
	t.Setenv("TMPDIR", filepath.Join(os.TempDir(), "absent", "absent"))
	_, err := w.Write(t.Context(), deal(w, arrowtest.New(1).Record(schema, 20_000), 100))
	if err == nil || !strings.Contains(err.Error(), "absent") {
		t.Errorf("got %v, want an error that names the folder", err)
	}
}
