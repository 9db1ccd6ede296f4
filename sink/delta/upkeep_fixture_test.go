package delta_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltascan"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/sink/delta"
)

const (
	upkeepMemory = 16 << 20
	noLogKept    = `"delta.logRetentionDuration":"interval 0 seconds"`
	noFileKept   = `"delta.deletedFileRetentionDuration":"interval 0 seconds"`
	nothingKept  = noLogKept + "," + noFileKept

	// longAgo dates an entry in a store that keeps no times.
	longAgo = `{"commitInfo":{"timestamp":1}}`

	vectorProtocol = `{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["deletionVectors"],"writerFeatures":["deletionVectors"]}}`
)

// tidy does what is due, as at the end of a run, and fails if any of it does.
func tidy(t *testing.T, s *delta.Sink) {
	t.Helper()
	failures := s.Compactions().Failures
	keepTidy(t, s)()
	if s.Compactions().Failures > failures {
		t.Fatal("the upkeep failed")
	}
}

// keepTidy begins the upkeep of a run, which the function that it returns ends.
func keepTidy(t *testing.T, s *delta.Sink) (end func()) {
	ending := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() { s.KeepTidy(t.Context(), upkeepMemory, ending) })
	return func() {
		close(ending)
		running.Wait()
		must(t, s.Close())
	}
}

func storeAt(t testing.TB, location string) storage.Store {
	t.Helper()
	store, err := storage.Open(location)
	must(t, err)
	return store
}

func newest(t *testing.T, store storage.Store) *deltascan.Table {
	t.Helper()
	table, err := deltascan.Open(t.Context(), store, deltalog.Latest)
	must(t, err)
	return table
}

func liveFiles(t *testing.T, store storage.Store) (files []*deltalog.Add) {
	t.Helper()
	must(t, newest(t, store).Files(t.Context(), func(f *deltalog.Add) error {
		files = append(files, f)
		return nil
	}))
	slices.SortFunc(files, func(a, b *deltalog.Add) int { return strings.Compare(a.Path, b.Path) })
	return files
}

// wantTable reads through checkpoints and deletion vectors, unlike wantIDs.
func wantTable(t *testing.T, store storage.Store, files int, ids []int64) {
	t.Helper()
	var got []int64
	must(t, newest(t, store).Scan(t.Context(), deltascan.Options{Columns: []string{"id"}}, func(rows deltascan.Rows) error {
		got = append(got, rows.Record.Column(0).(*array.Int64).Int64Values()...)
		return nil
	}))
	if slices.Sort(got); !slices.Equal(got, ids) {
		t.Fatalf("the table has %d ids, %v, want %d", len(got), got[:min(len(got), 100)], len(ids))
	}
	if live := len(liveFiles(t, store)); live > files {
		t.Fatalf("the table has %d files, want at most %d", live, files)
	}
}

// A hookedStore lets a test come before each write, and each read of a data file.
type hookedStore struct {
	storage.Store
	before func(operation, name string) error
}

func (h *hookedStore) Get(ctx context.Context, name string) ([]byte, error) {
	if strings.HasPrefix(name, "part-") {
		if err := h.before("get data", name); err != nil {
			return nil, err
		}
	}
	return h.Store.Get(ctx, name)
}

func (h *hookedStore) Create(ctx context.Context, name string, data []byte) error {
	if err := h.before("create", name); err != nil {
		return err
	}
	return h.Store.Create(ctx, name, data)
}

func (h *hookedStore) Stream(ctx context.Context, name string) (storage.Upload, error) {
	if err := h.before("stream", name); err != nil {
		return nil, err
	}
	return h.Store.Stream(ctx, name)
}

func (h *hookedStore) Delete(ctx context.Context, name string) error {
	if err := h.before("delete", name); err != nil {
		return err
	}
	return h.Store.Delete(ctx, name)
}

// once returns a store that calls meanwhile before its first operation of a kind.
func once(store storage.Store, operation string, meanwhile func()) storage.Store {
	meanwhile = sync.OnceFunc(meanwhile)
	return &hookedStore{store, func(op, _ string) error {
		if op == operation {
			meanwhile()
		}
		return nil
	}}
}
