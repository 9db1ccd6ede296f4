package state

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/cockroachdb/pebble/v2/sstable"
)

const tableSuffix = ".sst"

// A snapshot is a copy of the database's own files in the object store. Tables
// never change and the log only grows, so it shares most parts with the one before.
type snapshot struct {
	ref   snapshotRef
	files []file
	// tables has, by name, those that this process has read from its cache.
	tables map[string]file
}

// A snapshotJob uploads a snapshot in the background.
type snapshotJob struct {
	*upload
	cancel context.CancelFunc
	// done is closed once result and err are set.
	done   chan struct{}
	result snapshot
	err    error
}

// startSnapshot copies a database that has taken the commits up to a number.
func startSnapshot(ctx context.Context, t transfer, s *store, number int64, before snapshot) *snapshotJob {
	j := &snapshotJob{upload: t.newUpload(number + 1), done: make(chan struct{})}
	j.stored = map[string]part{}
	for _, p := range partsOf(before.files) {
		j.stored[p.Checksum] = p
	}
	j.result = snapshot{ref: snapshotRef{Number: number, Bytes: s.Size()}, tables: map[string]file{}}
	ctx, j.cancel = context.WithCancel(ctx)
	go func() {
		defer close(j.done)
		j.err = s.withFiles(func(paths []string) error { return j.run(ctx, s, paths, before.tables) })
	}()
	return j
}

func (j *snapshotJob) run(ctx context.Context, s *store, paths []string, known map[string]file) error {
	var changed []content
	for _, path := range paths {
		if f, unchanged := known[filepath.Base(path)]; unchanged {
			j.result.files = append(j.result.files, f)
			continue
		}
		// Damage on this disk must not take the place of sound files.
		if err := s.verifyTable(ctx, path); err != nil {
			return unreachable(err)
		}
		changed = append(changed, contentAt(path))
	}
	sent, err := j.send(ctx, changed...)
	if err != nil {
		return err
	}
	j.result.files = append(j.result.files, sent...)
	for _, f := range j.result.files {
		j.result.tables[f.Name] = f
	}
	maps.DeleteFunc(j.result.tables, func(name string, _ file) bool { return !strings.HasSuffix(name, tableSuffix) })
	text, err := json.Marshal(j.result.files)
	if err != nil {
		return err
	}
	index, err := j.send(ctx, content{name: "index.json", data: text})
	if err == nil {
		j.result.ref.Index = index[0]
	}
	return err
}

func (j *snapshotJob) finished() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// abandon leaves the job's parts to the clean-up. The job may be nil.
func (j *snapshotJob) abandon() {
	if j != nil {
		j.cancel()
		<-j.done
	}
}

// withFiles lends out the files of a copy of the database, whose tables are hard links.
func (s *store) withFiles(use func(paths []string) error) error {
	dir := filepath.Join(s.Scratch(), fmt.Sprint("snapshot-", s.tables.Add(1)))
	defer func() { _ = os.RemoveAll(dir) }() // the next Open removes whatever stays
	if err := s.guard(func() error { return s.db.Checkpoint(dir) }); err != nil {
		return unreachable(err)
	}
	paths, err := s.fs.List(dir)
	if err != nil {
		return unreachable(err)
	}
	for i, name := range paths {
		paths[i] = filepath.Join(dir, name)
	}
	return use(paths)
}

// verify reads every table of the database.
func (s *store) verify(ctx context.Context) error {
	return s.withFiles(func(paths []string) (err error) {
		for i := 0; i < len(paths) && err == nil; i++ {
			err = s.verifyTable(ctx, paths[i])
		}
		return err
	})
}

// verifyTable holds a table against its own checksums. It passes over other files.
func (s *store) verifyTable(ctx context.Context, path string) error {
	if !strings.HasSuffix(path, tableSuffix) || ctx.Err() != nil {
		return ctx.Err()
	}
	f, err := s.fs.Open(path)
	if err != nil {
		return s.fail(err)
	}
	readable, err := sstable.NewSimpleReadable(f)
	if err != nil {
		return s.fail(errors.Join(err, f.Close()))
	}
	table, err := sstable.NewReader(ctx, readable, s.options.MakeReaderOptions())
	if err != nil {
		return s.fail(errors.Join(err, readable.Close()))
	}
	return s.fail(cmp.Or(table.ValidateBlockChecksums(), table.Close()))
}
