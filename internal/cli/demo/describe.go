package demo

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/lake/parquetscan"
	"github.com/weir/weir/internal/rows/table"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/internal/units"
)

// Describe says what a job left in the folder, with rows read back from any Parquet.
func Describe(folder string, schema *arrow.Schema) (string, error) {
	entries, err := os.ReadDir(folder)
	if err != nil || len(entries) == 0 {
		return "", err
	}
	rows := [][]string{{"NAME", "FILES", "BYTES"}}
	preview := ""
	for _, entry := range entries {
		t, err := measure(filepath.Join(folder, entry.Name()))
		if err != nil {
			return "", err
		}
		rows = append(rows, []string{entry.Name(), units.Count(t.files), units.Count(t.bytes)})
		if preview == "" && t.firstParquet != "" {
			if preview, err = previewFile(folder, t.firstParquet, schema); err != nil {
				return "", err
			}
		}
	}
	return fmt.Sprintf("%sThe files are in %s\n%s", preview, folder, table.Plain(rows)), nil
}

type tree struct {
	files, bytes int64
	firstParquet string
}

func measure(root string) (t tree, err error) {
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		t.files, t.bytes = t.files+1, t.bytes+info.Size()
		if t.firstParquet == "" && strings.HasSuffix(path, ".parquet") && filepath.Base(filepath.Dir(path)) != "_delta_log" {
			t.firstParquet = path
		}
		return nil
	})
	return t, err
}

func previewFile(folder, path string, schema *arrow.Schema) (string, error) {
	rows, err := readFirstRows(path, schema)
	if err != nil {
		return "", fmt.Errorf("read %s: %w", path, err)
	}
	if rows == nil {
		return "", nil
	}
	name := strings.TrimPrefix(path, folder+string(filepath.Separator))
	return fmt.Sprintf("The first rows of %s:\n%s\n", table.Escape(name), table.Boxed(rows, false)), nil
}

func readFirstRows(path string, schema *arrow.Schema) (rows [][]string, _ error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	file, err := parquetscan.Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	stored, err := file.Schema(slices.DeleteFunc(ddl.Names(schema), func(name string) bool { return file.TypeOf(name) == nil })...)
	if err != nil {
		return nil, err
	}
	o := parquetscan.Options{Schema: stored, Needs: func(first, _ int64) bool { return first == 0 }}
	err = file.Records(context.Background(), o, func(record arrow.Record, first int64) error {
		if first == 0 {
			rows = firstRows(record)
		}
		return nil
	})
	return rows, err
}

// firstRows returns the names of the columns, and then the cells of a few rows.
func firstRows(record arrow.Record) [][]string {
	const shown, width = 5, 30
	rows := [][]string{ddl.Names(record.Schema())}
	for i := range int(min(shown, record.NumRows())) {
		cells := table.Style{}.Row(record, i)
		for j, column := range record.Columns() {
			cells[j] = fmt.Sprintf("%.*s", width, cell(column, i, cells[j]))
		}
		rows = append(rows, cells)
	}
	return rows
}

// cell shows bytes as text and times at one width, and the rest as Spark does.
func cell(column arrow.Array, i int, spark string) string {
	if column.IsNull(i) {
		return spark
	}
	switch values := column.(type) {
	case *array.Binary:
		return values.ValueString(i)
	case *array.Timestamp:
		unit := values.DataType().(*arrow.TimestampType).Unit
		return values.Value(i).ToTime(unit).Format("2006-01-02 15:04:05.000")
	}
	return spark
}
