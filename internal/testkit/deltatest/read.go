// Package deltatest reads a Delta table for tests. It shares no code with the
// sink, and replays the whole log, so none of that may have been cleaned up.
package deltatest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"testing"

	"github.com/weir/weir/internal/lake/parquetfile/parquetread"
	"github.com/weir/weir/internal/storage"
)

// A File is one that the log has added.
type File struct {
	Path            string
	PartitionValues map[string]any
	Size            int
	Stats           string
	Rows            []map[string]any
}

var entryName = regexp.MustCompile(`^\d{20}\.json$`)

// Files reads the files of a table that has its whole log, and no deletion vector.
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
			content, err := store.Get(t.Context(), f.Path)
			check(err)
			f.Rows, err = parquetread.Read(bytes.NewReader(content), int64(f.Size))
			check(err)
			files = append(files, f)
		}
	}
	return files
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
