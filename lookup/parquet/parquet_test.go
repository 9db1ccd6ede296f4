package parquet_test

import (
	"bytes"
	"os"
	"testing"

	parquetgo "github.com/parquet-go/parquet-go"

	"github.com/weir/weir/lookup/internal/lookuptest"
	"github.com/weir/weir/lookup/parquet"
)

func fileOf[T any](t *testing.T, rows ...T) string {
	var b bytes.Buffer
	if err := parquetgo.Write(&b, rows); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

type (
	narrow struct{ ID int32 }
	wide   struct {
		ID   int64
		Name string
	}
	retyped struct{ ID, Name string }
)

func TestAFolderHasTheColumnsOfAllItsFiles(t *testing.T) {
	dir := t.TempDir()
	first := lookuptest.Write(t, dir, "day=2026-01-02/a.parquet", fileOf(t, narrow{1}))
	second := lookuptest.Write(t, dir, "day=2026-01-03/b.parquet", fileOf(t, wide{2, "b"}))
	lookuptest.Write(t, dir, "_weir/staging/c.tmp", fileOf(t, wide{3, "staged"}))
	lookuptest.Want(t, lookuptest.Describe(t)(parquet.Open(t.Context(), parquet.Config{Place: parquet.Place{Path: first}})), "ID INT: 1")
	table, err := parquet.Open(t.Context(), parquet.Config{Place: parquet.Place{Path: dir}})
	lookuptest.Want(t, lookuptest.Describe(t)(table, err), "ID BIGINT, Name STRING, day DATE: 1|NULL|2026-01-02 / 2|b|2026-01-03")
	if rows, err := lookuptest.Rows(t, table, 2); rows != "2026-01-02 / 2026-01-03" {
		t.Errorf("the partition column alone is %q, with %v", rows, err)
	}

	lookuptest.Write(t, dir, "day=2026-01-03/b.parquet", fileOf(t, retyped{"2", "b"}))
	lookuptest.WantFailure(t, table, "b.parquet", true)
	lookuptest.Write(t, dir, "day=2026-01-03/b.parquet", fileOf(t, wide{2, "b"})[:60])
	lookuptest.WantFailure(t, table, "b.parquet", true)
	if err := os.Remove(second); err != nil {
		t.Fatal(err)
	}
	lookuptest.WantFailure(t, table, "column Name is in none of the files", false)
}

func TestAFolderWithSparksLogHasOnlyTheFilesThatItLists(t *testing.T) {
	dir := t.TempDir()
	lookuptest.Write(t, dir, "part-0.parquet", fileOf(t, narrow{1}))
	lookuptest.Write(t, dir, "part-1.parquet", fileOf(t, narrow{2}))
	lookuptest.Write(t, dir, "_spark_metadata/0", "v1\n"+`{"path":"file:///elsewhere/part-1.parquet","size":1,"action":"add"}`)
	lookuptest.Want(t, lookuptest.Describe(t)(parquet.Open(t.Context(), parquet.Config{Place: parquet.Place{Path: dir}})), "ID INT: 2")
}

func TestAFolderInS3(t *testing.T) {
	url := lookuptest.InS3(t, map[string]string{"day=2026-01-02/a.parquet": fileOf(t, narrow{1}), "day=2026-01-03/b.parquet": fileOf(t, wide{2, "b"})})
	table, err := parquet.Open(t.Context(), parquet.Config{Place: parquet.Place{Path: url}})
	lookuptest.Want(t, lookuptest.Describe(t)(table, err), "ID BIGINT, Name STRING, day DATE: 1|NULL|2026-01-02 / 2|b|2026-01-03")
}
