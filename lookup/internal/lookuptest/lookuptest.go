// Package lookuptest has what the tests of lookup tables share.
package lookuptest

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/rows/table"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/internal/storage/s3test"
	"github.com/weir/weir/lookup"
	"github.com/weir/weir/sink"
)

// Write writes a file that looks an hour old, and returns its path.
func Write(t testing.TB, dir, name, content string) string {
	t.Helper()
	path, old := filepath.Join(dir, name), time.Now().Add(-time.Hour)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(content), 0o600), os.Chtimes(path, old, old)); err != nil {
		t.Fatal(err)
	}
	return path
}

// InS3 puts files, by name, into a new folder of an object store, and returns its URL.
func InS3(t testing.TB, files map[string]string) string {
	t.Helper()
	url := s3test.New(t).URL("table")
	store, err := storage.Open(url)
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range files {
		if err := store.Put(t.Context(), name, []byte(content)); err != nil {
			t.Fatal(err)
		}
	}
	return url
}

// Rows reads some columns, or all if none is given. Values have | between them, and rows a slash.
func Rows(t testing.TB, from lookup.Table, columns ...int) (string, error) {
	for i := range from.Schema().NumFields() * max(0, 1-len(columns)) {
		columns = append(columns, i)
	}
	var rows []string
	err := from.Read(t.Context(), columns, func(record arrow.Record) error {
		for row := range int(record.NumRows()) {
			rows = append(rows, strings.Join(table.Style{}.Row(record, row), "|"))
		}
		return nil
	})
	return strings.Join(rows, " / "), err
}

// Describe takes the results of an Open, and gives the columns and the rows, or the first error.
func Describe(t testing.TB) func(lookup.Table, error) string {
	return func(from lookup.Table, err error) string {
		if err != nil {
			return "error: " + err.Error()
		}
		rows, err := Rows(t, from)
		if err != nil {
			return "error: " + err.Error()
		}
		return strings.ReplaceAll(ddl.Format(from.Schema()), "`", "") + ": " + rows
	}
}

// Want holds a result of [Describe] against another. Of an error, want need only be a part.
func Want(t testing.TB, got, want string) {
	t.Helper()
	if part, isError := strings.CutPrefix(want, "error: "); got != want && (!isError || !strings.HasPrefix(got, "error: ") || !strings.Contains(got, part)) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// WantFailure reads a table, which must fail with a phrase, in a way that is retried or in one that is not.
func WantFailure(t testing.TB, from lookup.Table, phrase string, retried bool) {
	t.Helper()
	if rows, err := Rows(t, from); err == nil || !strings.Contains(err.Error(), phrase) || errors.Is(err, sink.ErrTransient) != retried {
		t.Errorf("got the rows %q and the error %v, want an error with %q that is retried: %t", rows, err, phrase, retried)
	}
}

// Count reads no column.
func Count(t testing.TB, from lookup.Table) (rows int64) {
	t.Helper()
	err := from.Read(t.Context(), nil, func(record arrow.Record) error {
		rows += record.NumRows()
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return rows
}
