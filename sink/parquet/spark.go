package parquet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/weir/weir/internal/lake/datafile"
	"github.com/weir/weir/internal/lake/sparklog"
	"github.com/weir/weir/sink"
)

// Where the folder has Spark's log, a commit has a third step after the manifest
// and the files' names: the batch's entry in that log.
//
// Invariants:
//  1. An entry names only files that are durable under their names.
//  2. The entry of manifest n exists before n+1 is created.
//  3. If Spark resumes between a manifest and its entry, it writes the same
//     offsets again and wins the entry. The manifest's files are then not
//     published, and any that have been are orphans.

func (s *folderSink) keepsSparkLog() bool { return s.spark.Present || s.config.SparkMetadata }

// refreshSpark looks at the log anew. Only a thorough look finds one that was
// not there the last time, so other folders pay nothing for each batch.
func (s *folderSink) refreshSpark(ctx context.Context, thorough bool) error {
	if !thorough && s.lookedForSpark && !s.keepsSparkLog() {
		return nil
	}
	if err := s.spark.Refresh(ctx); err != nil {
		return err
	}
	if s.lookedForSpark = true; !s.spark.Present {
		s.owner = nil
		return nil
	}
	if s.owner != nil && !thorough {
		return nil
	}
	return s.readOwner(ctx)
}

// SparkRecord gives the last batch in the folder's _spark_metadata log.
func (s *folderSink) SparkRecord(ctx context.Context, job, queryID string) (sink.SparkRecord, error) {
	err := s.refreshSpark(ctx, true)
	if err == nil && s.owner != nil && !s.owner.is(job, queryID) {
		err = s.noRoom()
	}
	return sink.SparkRecord{BatchID: s.spark.Last(), Exclusive: s.keepsSparkLog()}, err
}

// Orphans names the files that the _spark_metadata log neither lists nor is
// about to. A folder without that log has none.
func (s *folderSink) Orphans(ctx context.Context, job string) ([]string, error) {
	c := s.chain(job)
	if err := errors.Join(c.refresh(ctx), s.refreshSpark(ctx, true)); err != nil || !s.spark.Present {
		return nil, err
	}
	found, err := datafile.List(ctx, s.store)
	if err != nil {
		return nil, err
	}
	listed, err := s.spark.Names(ctx)
	if err != nil {
		return nil, err
	}
	var due []sparklog.File
	switch {
	case c.head == nil:
	case !s.spark.Begun():
		due, err = s.firstFiles(ctx, c.head.Receipt, s.owner != nil && s.owner.Begins == withAllFiles)
	case s.spark.Last() < c.head.Receipt.BatchID:
		due = sparkFiles(c.head.Files)
	}
	if err == nil {
		var replayed []sparklog.File
		replayed, _, err = s.replayedFiles(ctx, job)
		due = append(due, replayed...)
	}
	for _, f := range due {
		listed[f.Name] = true
	}
	orphans := slices.DeleteFunc(found, func(name string) bool { return listed[name] })
	for i, name := range orphans {
		orphans[i] = s.store.Path(name)
	}
	return orphans, err
}

// admit comes before a manifest is created. Only a batch without files, such as
// an adoption, may have an id that the log has.
func (s *folderSink) admit(ctx context.Context, b sink.Batch, files []dataFile) error {
	if b.Replay != nil {
		return s.admitReplay(ctx, b.Replay)
	}
	if !s.keepsSparkLog() {
		return nil
	}
	if s.owner != nil && !s.owner.is(b.Job, b.QueryID) {
		return s.noRoom()
	}
	if len(files) > 0 && s.spark.Last() >= b.BatchID {
		return s.overtakenAt(b.BatchID)
	}
	return s.claim(ctx, b.Stamp, b.After)
}

func (s *folderSink) overtakenAt(id int64) error {
	return fmt.Errorf("%w: %s already has batch %d; if Spark is running, stop it and run weir adopt", sink.ErrFenced, s.spark, id)
}

// catchUpSpark gives the log the entry that a crash has kept from it.
// The head's files must have been published.
func (s *folderSink) catchUpSpark(ctx context.Context, c *chain) error {
	if !s.keepsSparkLog() || c.head == nil || c.head.isReplay() {
		return nil
	}
	r := c.head.Receipt
	if err := s.claim(ctx, r.Stamp, r.BatchID); err != nil {
		return err
	}
	if s.spark.Begun() && s.spark.Last() < r.BatchID {
		if err := s.settleFolders(ctx, sparkFiles(c.head.Files)); err != nil {
			return err
		}
	}
	return s.logForSpark(ctx, c.head)
}

// logForSpark is the third step of a commit.
func (s *folderSink) logForSpark(ctx context.Context, m *manifest) error {
	id := m.Receipt.BatchID
	switch {
	case !s.keepsSparkLog() || m.isReplay():
		return nil
	case !s.spark.Begun():
		return s.beginSparkLog(ctx, m.Receipt)
	case s.spark.Last() >= id:
		return nil
	}
	err := s.appendForSpark(ctx, m)
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	// Another copy of the job may have finished this commit.
	lost, err := s.superseded(ctx, m)
	if lost {
		s.overtaken = s.overtakenAt(id)
		return s.overtaken
	}
	return err
}

// superseded reports whether Spark has written a manifest's batch again.
func (s *folderSink) superseded(ctx context.Context, m *manifest) (bool, error) {
	r := m.Receipt
	if len(m.Files) == 0 || len(m.Removes) > 0 || m.isReplay() || s.spark.Last() < r.BatchID || (s.owner != nil && !s.owner.is(r.Job, r.QueryID)) {
		return false, nil
	}
	if !s.spark.Begun() {
		files, err := s.spark.Read(ctx, r.BatchID)
		return len(files) > 0, err
	}
	listed, err := s.spark.Names(ctx)
	return err == nil && !listed[m.Files[0].Path], err
}

// settleFolders makes durable the names that a killed process may have given.
func (s *folderSink) settleFolders(ctx context.Context, files []sparklog.File) error {
	settled := map[string]bool{}
	for _, f := range files {
		if folder := path.Dir(f.Name); !settled[folder] {
			if err := s.store.Settle(ctx, folder); err != nil {
				return err
			}
			settled[folder] = true
		}
	}
	return nil
}

func sparkFiles(files []dataFile) []sparklog.File {
	listed := make([]sparklog.File, len(files))
	for i, f := range files {
		listed[i] = sparklog.File{Name: f.Path, Size: f.Bytes}
	}
	return listed
}
