package parquet

import (
	"context"
	"slices"

	"github.com/weir/weir/internal/lake/sparklog"
	"github.com/weir/weir/sink"
)

var _ interface {
	sink.Replayer
	sink.RowReader
} = (*folderSink)(nil)

// replaysName names the chain of the rows that are made from a job's dead letters.
// Their files are the job's own, to verify and to compact.
//
// Spark's log has one entry for each of the job's batches, and no room between them.
// So such files are listed with the job's next batch.
func replaysName(job string) string { return chainName(sink.ReplayJob(job)) }

func (m *manifest) isReplay() bool {
	_, isReplay := sink.ReplayedJob(m.Receipt.Job)
	return isReplay
}

// CheckReplay implements [sink.Replayer].
func (s *folderSink) CheckReplay() error { return nil }

// admitReplay comes just before a replay's manifest is created.
func (s *folderSink) admitReplay(ctx context.Context, r *sink.Replay) error {
	if err := s.checkBarrier(ctx, r.Of.Job, s.chain(sink.ReplayJob(r.Of.Job))); err != nil {
		return err
	}
	job, err := s.Receipt(ctx, r.Of.Job)
	if err != nil {
		return err
	}
	return r.Check(job)
}

// replayedFiles lists those of a job's replays, and counts their manifests.
func (s *folderSink) replayedFiles(ctx context.Context, job string) (files []sparklog.File, manifests int64, err error) {
	manifests, err = walkChain(ctx, s.store, replaysName(job), 0, readable(func(m *manifest) error {
		files = append(files, sparkFiles(m.Files)...)
		return nil
	}))
	return files, manifests, err
}

// appendForSpark writes a batch's entry, with any replayed files that the log lacks.
func (s *folderSink) appendForSpark(ctx context.Context, m *manifest) error {
	unlisted, manifests, err := s.unlistedReplays(ctx, m.Receipt.Job)
	if err != nil {
		return err
	}
	if err := s.spark.Append(ctx, m.Receipt.BatchID, append(sparkFiles(m.Files), unlisted...)); err != nil {
		return err
	}
	s.listedReplays = manifests
	return nil
}

// unlistedReplays reads Spark's log only if there has been a replay since the last look.
func (s *folderSink) unlistedReplays(ctx context.Context, job string) (_ []sparklog.File, manifests int64, _ error) {
	c := s.chain(sink.ReplayJob(job))
	if err := c.refresh(ctx); err != nil || c.length == s.listedReplays {
		return nil, c.length, err
	}
	files, manifests, err := s.replayedFiles(ctx, job)
	if err != nil {
		return nil, 0, err
	}
	// The replay may not have published them yet.
	if err := s.sweep(ctx, c); err != nil {
		return nil, 0, err
	}
	listed, err := s.spark.Names(ctx)
	if err != nil {
		return nil, 0, err
	}
	var unlisted []sparklog.File
	for _, f := range slices.DeleteFunc(files, func(f sparklog.File) bool { return listed[f.Name] }) {
		there, err := s.store.Exists(ctx, f.Name)
		if err != nil {
			return nil, 0, err
		}
		if there {
			unlisted = append(unlisted, f)
		}
	}
	return unlisted, manifests, s.settleFolders(ctx, unlisted)
}
