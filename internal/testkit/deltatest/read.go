// Package deltatest reads a Delta table for tests. It shares with the sink only the
// decoding of deletion vectors, and replays the whole log, so none of that may have been cleaned up.
package deltatest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltavector"
	"github.com/weir/weir/internal/lake/parquetfile/parquetread"
	"github.com/weir/weir/internal/storage"
)

// A File is one that the log has added.
type File struct {
	Path            string
	PartitionValues map[string]any
	Size            int
	Stats           string
	DeletionVector  *deltalog.DeletionVector
	// Rows leaves out those that the vector deletes.
	Rows []map[string]any
}

var entryName = regexp.MustCompile(`^\d{20}\.json$`)

// Files reads the files of a table that has its whole log.
func Files(t testing.TB, location string) []File {
	t.Helper()
	return filesIn(t, open(t, location))
}

func open(t testing.TB, location string) storage.Store {
	t.Helper()
	store, err := storage.Open(location)
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func filesIn(t testing.TB, store storage.Store) (files []File) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	names, err := store.List(t.Context(), "_delta_log")
	check(err)
	version := 0
	for _, name := range names {
		if !entryName.MatchString(name) {
			continue
		}
		entry, err := store.Get(t.Context(), fmt.Sprintf("_delta_log/%020d.json", version))
		check(err)
		version++
		var added []File
		for line := range bytes.Lines(entry) {
			var action struct{ Add, Remove *File }
			check(json.Unmarshal(line, &action))
			if action.Remove != nil {
				gone, err := url.PathUnescape(action.Remove.Path)
				check(err)
				files = slices.DeleteFunc(files, func(f File) bool { return f.Path == gone })
			}
			if action.Add == nil {
				continue
			}
			f := *action.Add
			f.Path, err = url.PathUnescape(f.Path)
			check(err)
			added = append(added, f)
		}
		files = append(files, added...)
	}
	for i := range files {
		check(files[i].read(t.Context(), store))
	}
	return files
}

func (f *File) read(ctx context.Context, store storage.Store) error {
	content, err := store.Get(ctx, f.Path)
	if err != nil {
		return err
	}
	deleted, err := deltavector.Read(ctx, store, f.DeletionVector)
	if err != nil {
		return err
	}
	rows, err := parquetread.Read(bytes.NewReader(content), int64(f.Size))
	for position, row := range rows {
		if !deleted.ContainsInt(position) {
			f.Rows = append(f.Rows, row)
		}
	}
	return err
}

// Rows returns some columns of every row, with | between them and NULL for a null.
func Rows(t testing.TB, location string, columns ...string) []string {
	t.Helper()
	return RowsIn(t, open(t, location), columns...)
}

// RowsIn is [Rows] for a table in a store.
func RowsIn(t testing.TB, store storage.Store, columns ...string) (rows []string) {
	t.Helper()
	for _, f := range filesIn(t, store) {
		for _, row := range f.Rows {
			maps.Copy(row, f.PartitionValues)
			values := slices.Repeat([]string{"NULL"}, len(columns))
			for i, name := range columns {
				if row[name] != nil {
					values[i] = fmt.Sprint(row[name])
				}
			}
			rows = append(rows, strings.Join(values, "|"))
		}
	}
	return rows
}

// IDs returns the BIGINT column id of every row.
func IDs(t testing.TB, location string) []int64 {
	t.Helper()
	return IDsIn(t, open(t, location))
}

// IDsIn is [IDs] for a table in a store.
func IDsIn(t testing.TB, store storage.Store) (ids []int64) {
	t.Helper()
	for _, f := range filesIn(t, store) {
		for _, row := range f.Rows {
			ids = append(ids, row["id"].(int64))
		}
	}
	return ids
}
