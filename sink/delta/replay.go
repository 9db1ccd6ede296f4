package delta

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/lake/deltascan"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/sink"
)

var _ interface {
	sink.Replayer
	sink.OrderedUpserter
	sink.RowReader
} = (*tableSink)(nil)

// A replay's list of settled letters may be too long for txn actions, which stay
// for ever. So it is a file that the receipt names, in a folder that VACUUM passes over.
//
// Invariants:
//  1. The file is durable before the commit, and its name has a hash of its content.
//  2. It is deleted only once two later batches have committed.
const settledDir = "_weir_replays"

func settledFolder(job string) string {
	sum := sha256.Sum256([]byte(job))
	return fmt.Sprintf("%s/%x", settledDir, sum[:8])
}

func settledName(batch int64, settled []byte) string {
	sum := sha256.Sum256(settled)
	return fmt.Sprintf("%d-%x", batch, sum[:16])
}

// CheckReplay implements [sink.Replayer].
func (s *tableSink) CheckReplay() error { return nil }

// checkReplay holds a replay against the job's own receipt in the table's newest version.
func (t *txn) checkReplay() error {
	if t.batch.Replay == nil {
		return nil
	}
	job, err := decodeReceipt(t.sink.log.Txns, t.batch.Replay.Of.Job)
	if err != nil {
		return err
	}
	return t.batch.Replay.Check(job)
}

// untraced gives those changes that may have followed a replay's letters, in the table's newest version.
func (t *txn) untraced() (sink.Untraced, error) {
	replay := t.batch.Replay
	if replay == nil {
		return sink.Untraced{}, nil
	}
	job, err := decodeReceipt(t.sink.log.Txns, replay.Of.Job)
	if err != nil {
		return sink.Untraced{}, err
	}
	replays, err := decodeReceipt(t.sink.log.Txns, t.batch.Job)
	return sink.UntracedSince(replay.Oldest, job, replays).Or(t.untracedByEdit()), err
}

// storeSettled returns what goes into the receipt. r is nil for any batch but a replay.
func (t *txn) storeSettled(ctx context.Context, r *sink.Replayed) (*sink.Replayed, error) {
	if r == nil {
		return nil, nil
	}
	named := *r
	named.Settled, named.File = nil, settledName(t.batch.BatchID, r.Settled)
	return &named, t.sink.store.Put(ctx, path.Join(settledFolder(t.batch.Job), named.File), r.Settled)
}

// loadSettled completes a receipt, which may be nil.
func (s *tableSink) loadSettled(ctx context.Context, r *sink.Receipt) error {
	if r == nil || r.Replayed == nil {
		return nil
	}
	name := path.Join(settledFolder(r.Job), path.Base(r.Replayed.File))
	settled, err := s.store.Get(ctx, name)
	if errors.Is(err, fs.ErrNotExist) || err == nil && settledName(r.BatchID, settled) != r.Replayed.File {
		return fmt.Errorf("%s, which says which dead letters have been replayed, is missing or damaged; restore it from a copy", s.store.Path(name))
	}
	r.Replayed.Settled, r.Replayed.File = settled, ""
	return err
}

// dropOldSettled follows a commit, which a failure here does not concern.
func (t *txn) dropOldSettled(ctx context.Context) {
	if t.batch.Replay == nil {
		return
	}
	folder := settledFolder(t.batch.Job)
	names, err := t.sink.store.List(ctx, folder)
	for _, name := range names {
		var batch int64
		if _, bad := fmt.Sscanf(name, "%d-", &batch); bad == nil && batch < t.batch.After {
			err = errors.Join(err, t.sink.store.Delete(ctx, path.Join(folder, name)))
		}
	}
	if err != nil {
		t.sink.config.Logger.Warn("could not delete the lists of earlier replays", "sink", t.sink.String(), "error", err.Error())
	}
}

// ReadRows implements [sink.RowReader]. It reads the whole of the newest version.
func (s *tableSink) ReadRows(ctx context.Context, _ string, schema *arrow.Schema, visit func(arrow.Record) error) error {
	if err := s.log.Refresh(ctx); err != nil || s.log.Metadata == nil {
		return err
	}
	table, err := deltascan.New(s.log.Snapshot())
	if err != nil {
		return err
	}
	o := deltascan.Options{Columns: ddl.Names(schema), TimeZone: s.config.TimeZone}
	return table.Scan(ctx, o, func(rows deltascan.Rows) error { return visit(rows.Record) })
}

// Sequenced implements [sink.OrderedUpserter].
func (s *tableSink) Sequenced() bool { return s.config.Upsert.SequenceBy != "" }

// Rehearse implements [sink.Rehearser]. Only an upsert's rows can still prove bad.
func (t *txn) Rehearse(ctx context.Context, _ []sink.Staged) error {
	if !t.upsert.changesRows() {
		return nil
	}
	return t.upsert.tryUntilDone(ctx, func() error {
		if err := t.upsert.follow(ctx); err != nil {
			return err
		}
		return t.upsert.resolve(ctx)
	})
}
