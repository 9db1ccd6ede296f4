package delta_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/weir/weir/lookup/delta"
	"github.com/weir/weir/lookup/internal/lookuptest"
)

func TestEachReadIsOfTheLatestVersionOnADiskOrInS3(t *testing.T) {
	dir, version := t.TempDir(), 0
	commit := func(actions string) {
		lookuptest.Write(t, dir, fmt.Sprintf("_delta_log/%020d.json", version), actions)
		version++
	}
	add := func(id int64) string {
		var b bytes.Buffer
		if err := parquet.Write(&b, []struct{ ID int64 }{{id}}); err != nil {
			t.Fatal(err)
		}
		lookuptest.Write(t, dir, fmt.Sprint(id, ".parquet"), b.String())
		return fmt.Sprintf(`{"add":{"path":"%d.parquet","partitionValues":{},"size":%d,"modificationTime":1,"dataChange":true}}`+"\n", id, b.Len())
	}
	column := func(name, kind string) string {
		schema := fmt.Sprintf(`{"type":"struct","fields":[{"name":%q,"type":%q,"nullable":true,"metadata":{}}]}`, name, kind)
		return fmt.Sprintf(`{"metaData":{"id":"t","format":{"provider":"parquet"},"schemaString":%q,"partitionColumns":[],"configuration":{}}}`+"\n", schema)
	}
	config := delta.Config{Place: delta.Place{Path: dir}}
	lookuptest.Want(t, lookuptest.Describe(t)(delta.Open(t.Context(), config)), "error: no Delta table")

	commit(`{"protocol":{"minReaderVersion":1,"minWriterVersion":2}}` + "\n" + column("ID", "long") + add(1))
	table, err := delta.Open(t.Context(), config)
	lookuptest.Want(t, lookuptest.Describe(t)(table, err), "ID BIGINT: 1")
	add(4) // no commit has it
	commit(`{"remove":{"path":"1.parquet","dataChange":true}}` + "\n" + add(2) + add(3))
	lookuptest.Want(t, lookuptest.Describe(t)(table, nil), "ID BIGINT: 2 / 3")
	files := map[string]string{}
	for _, name := range []string{"_delta_log/00000000000000000000.json", "_delta_log/00000000000000000001.json", "1.parquet", "2.parquet", "3.parquet"} {
		content, err := fs.ReadFile(os.DirFS(dir), name)
		if err != nil {
			t.Fatal(err)
		}
		files[name] = string(content)
	}
	inS3 := delta.Config{Place: delta.Place{Path: lookuptest.InS3(t, files)}}
	lookuptest.Want(t, lookuptest.Describe(t)(delta.Open(t.Context(), inS3)), "ID BIGINT: 2 / 3")
	if rows := lookuptest.Count(t, table); rows != 2 {
		t.Errorf("without columns it has %d rows", rows)
	}
	commit(column("ID", "string"))
	lookuptest.WantFailure(t, table, "was BIGINT, and is now STRING", false)
	commit(column("other", "long"))
	lookuptest.WantFailure(t, table, "column ID is gone", false)
}
