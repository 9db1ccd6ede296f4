package parquet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/weir/weir/sink"
)

const (
	ownerName    = "_weir/spark.json"
	ownerVersion = 1
)

// An owner is the job whose batch ids are those of Spark's log, which itself
// names no query. It stays the owner under a new name or with a new checkpoint.
type owner struct {
	Version int    `json:"version"`
	Job     string `json:"job"`
	QueryID string `json:"queryId"`
	// Begins is set until the log has an entry for readers to start from, and
	// says which of the folder's files that is to list.
	Begins string `json:"begins,omitempty"`
}

const (
	withAllFiles = "all"
	// withCommittedFiles is for a folder in which Spark has run, and so may have left orphans.
	withCommittedFiles = "committed"
)

func (o *owner) is(job, queryID string) bool {
	return o.Job == job || (queryID != "" && o.QueryID == queryID)
}

func (s *folderSink) readOwner(ctx context.Context) error {
	var o owner
	s.owner = nil
	err := readVersioned(ctx, s.store, ownerName, ownerVersion, &o, func() error { return nil })
	switch {
	case err == nil:
		s.owner = &o
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	return nil
}

func (s *folderSink) noRoom() error {
	return fmt.Errorf("the folder's _spark_metadata log has room for one stream, and %s gives it to job %s; "+
		"write a backfill or a second job to another folder", ownerName, s.owner.Job)
}

// claim makes the log the job's, whose last batch in the folder is held.
func (s *folderSink) claim(ctx context.Context, by sink.Stamp, held int64) error {
	if s.owner != nil {
		if !s.owner.is(by.Job, by.QueryID) {
			return s.noRoom()
		}
		if s.spark.Begun() || s.owner.Begins != "" {
			return nil
		}
	}
	o, write := &owner{Version: ownerVersion, Job: by.Job, QueryID: by.QueryID}, s.store.Create
	switch first := s.spark.First(); {
	case !s.spark.Present:
		// Any owner on record is that of a log which has been deleted.
		o.Begins, write = withAllFiles, s.store.Put
	case s.owner != nil:
		return fmt.Errorf("%s has lost its first entries; restore them from a copy", s.spark)
	case s.spark.Begun() && held <= 0:
	case !s.spark.Begun() && (first < 0 || (held >= 0 && (first == held || first == held+1))):
		o.Begins = withCommittedFiles
	default:
		return fmt.Errorf("%s holds batches %d to %d, which do not go on from those of job %s, so it is another query's "+
			"or has lost entries; write to another folder, or restore the log", s.spark, first, s.spark.Last(), by.Job)
	}
	err := s.saveOwner(ctx, o, write)
	if errors.Is(err, fs.ErrExist) {
		if err = s.readOwner(ctx); err == nil && s.owner != nil {
			return s.claim(ctx, by, held)
		}
	}
	return err
}

func (s *folderSink) saveOwner(ctx context.Context, o *owner, write func(context.Context, string, []byte) error) error {
	data, err := json.Marshal(o)
	if err == nil {
		err = write(ctx, ownerName, append(data, '\n'))
	}
	if err == nil {
		s.owner = o
	}
	return err
}
