package parquet_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/parquet"
)

// beforeCreating runs a function once, just before a manifest is created in a chain of the job's or of its rewrites.
type beforeCreating struct {
	storage.Store
	inRewrites bool
	do         func() error
}

func (s *beforeCreating) Create(ctx context.Context, name string, data []byte) error {
	if do := s.do; do != nil && strings.Contains(name, "-rewrites/") == s.inRewrites {
		s.do = nil
		if err := do(); err != nil {
			return err
		}
	}
	return s.Store.Create(ctx, name, data)
}

// A rewound is a folder with the ids 0 to 5, two to a file.
type rewound struct {
	*testing.T
	dir string
}

const rewoundColumns = "id BIGINT, part INT, tags ARRAY<STRING>"

func newRewound(t *testing.T) rewound {
	f := rewound{t, t.TempDir()}
	for id := 0; id < 6; id += 2 {
		row := func(id int) string { return fmt.Sprintf(`{"id":%d,"part":0,"tags":["a",null]}`, id) }
		must(t, write(t, f.open(false, nil), record(t, rewoundColumns, row(id), row(id+1))))
	}
	return f
}

func (f rewound) open(inRewrites bool, before func() error) *parquet.Sink {
	store, err := storage.Open(f.dir)
	must(f, err)
	return open(f, parquet.Config{Store: &beforeCreating{store, inRewrites, before}, PartitionBy: []string{"part"}})
}

// removeFrom takes the ids from that one on, which stand for offsets.
func (f rewound) removeFrom(s sink.Sink, id int64) error {
	b := sink.Batch{Stamp: sink.Stamp{Job: "job", BatchID: 3}, After: 2, Schema: record(f, rewoundColumns, `{"id":0}`).Schema(), Writers: 1, Memory: 8 << 20}
	b.Replace.Removal = &sink.Removal{Spans: []sink.Span{{From: id, Until: 6}}, OffsetField: "id", PartitionField: "part", Rows: 6 - id}
	txn, err := s.Begin(f.Context(), b)
	must(f, err)
	if err = txn.Commit(f.Context(), sink.Outcome{}, nil); err != nil {
		return errors.Join(err, txn.Abort(f.Context()))
	}
	return nil
}

func (f rewound) compact(s *parquet.Sink) error {
	_, err := s.Maintain(f.Context(), sink.Maintenance{Job: "job", Apply: true, Memory: 8 << 20})
	return err
}

func (f rewound) want(ids ...int64) {
	f.Helper()
	if got := slices.Sorted(slices.Values(readIDs(f.T, f.dir))); !slices.Equal(got, ids) {
		f.Fatalf("the folder has the ids %v, want %v", got, ids)
	}
}

func TestACompactionThatRacesAResetBringsNoRowBack(t *testing.T) {
	// The compaction has read the files, and the reset is first to commit.
	f := newRewound(t)
	err := f.compact(f.open(true, func() error { return f.removeFrom(f.open(false, nil), 3) }))
	wantError(t, err, "another process")
	f.want(0, 1, 2)

	// The reset has read them, and the compaction is first.
	f = newRewound(t)
	s := f.open(true, func() error { return f.compact(f.open(false, nil)) })
	if err := f.removeFrom(s, 3); !errors.Is(err, sink.ErrTransient) {
		t.Fatalf("got error %v, want a transient one", err)
	}
	must(t, f.removeFrom(s, 3))
	f.want(0, 1, 2)

	// The compaction starts between the reset's barrier and its commit.
	f = newRewound(t)
	must(t, f.removeFrom(f.open(false, func() error {
		wantError(t, f.compact(f.open(false, nil)), "weir reset --replace is at work")
		return nil
	}), 3))
	must(t, f.compact(f.open(false, nil)))
	f.want(0, 1, 2)
	if names := files(t, f.dir, ".parquet"); len(names) != 1 || !strings.HasPrefix(names[0], "part=0/") {
		t.Errorf("the folder has %v, want one file in its partition", names)
	}
}

func TestAResetCopiesNoDamagedFile(t *testing.T) {
	f := newRewound(t)
	name := filepath.Join(f.dir, files(t, f.dir, ".parquet")[1])
	content, err := os.ReadFile(name)
	must(t, err)
	must(t, os.WriteFile(name, append([]byte("PAR1"), content...), 0o600))
	wantError(t, f.removeFrom(f.open(false, nil), 3), filepath.Base(name))
	must(t, os.WriteFile(name, content, 0o600))
	f.want(0, 1, 2, 3, 4, 5)
}
