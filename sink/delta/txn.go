package delta

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/sink"
)

// A txn is one attempt to add a batch to the table.
type txn struct {
	sink   *tableSink
	layout *layout
	batch  sink.Batch
	// id keeps the attempt's files and its entry apart from any other's.
	id string
	// commit is nil until Commit has begun to offer the files to the log.
	commit *deltalog.Transaction
	// upsert is nil for an append.
	upsert *upsertTxn
	// rewind is nil unless Commit has begun to remove a reset's rows.
	rewind *rewind

	mu      sync.Mutex
	writers []*writer
}

func (t *txn) NewWriter(_ context.Context, worker int) (sink.Writer, error) {
	if t.upsert != nil {
		return t.upsert.newWriter(worker), nil
	}
	w := newWriter(t, worker)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.writers = append(t.writers, w)
	return w, nil
}

// Commit adds the staged files. An upsert has none, and writes its own only now.
func (t *txn) Commit(ctx context.Context, o sink.Outcome, staged []sink.Staged) error {
	files, err := parseStaged(staged)
	if err != nil {
		return err
	}
	if err := t.sink.secure(ctx, files, vacuumed); err != nil {
		return err
	}
	if o.Replayed, err = t.storeSettled(ctx, o.Replayed); err != nil {
		return err
	}
	if err := t.sink.upkeep.turn.take(ctx); err != nil {
		return err
	}
	defer t.sink.upkeep.turn.release()
	if t.upsert.changesRows() {
		files, err = t.upsert.commit(ctx, o)
	} else {
		err = t.add(ctx, o, files)
	}
	if err != nil {
		return err
	}
	t.sink.stored = t.batch.Job
	t.noteReplacement(files)
	t.sink.upkeep.committed(t.sink.log.Version, files)
	t.dropOldSettled(ctx)
	return nil
}

// add has read no rows, except for a reset, so another writer's files never conflict with it. What
// can, and which files it replaces, is found afresh for each version that it tries.
func (t *txn) add(ctx context.Context, o sink.Outcome, files []stagedFile) error {
	t.commit = &deltalog.Transaction{
		Info:       t.describe(o, files),
		Overwrites: t.batch.Replace.All,
		Actions:    func() ([]deltalog.Action, error) { return t.entry(ctx, o, files) },
	}
	if t.removesRows() {
		if err := t.addRewind(ctx, files); err != nil {
			return err
		}
	}
	return transact(ctx, t.sink.log, t.commit)
}

// transact commits to a table that Weir can write. A conflict is transient,
// since the work can be done again on the newer version. So is a doubt, which the receipt settles.
func transact(ctx context.Context, log *deltalog.Log, t *deltalog.Transaction) error {
	t.Admit = checkTable
	err := log.Transact(ctx, t)
	if errors.Is(err, deltalog.ErrConflict) || errors.Is(err, deltalog.ErrInDoubt) {
		return fmt.Errorf("%w: %w", sink.ErrTransient, err)
	}
	return err
}

// offered reports whether the attempt's entry exists, or may yet come to.
func (t *txn) offered() bool { return t.commit != nil && t.commit.Offered() }

func vacuumed(file string) error {
	return fmt.Errorf("%w: %s was deleted before its commit; give VACUUM a retention longer than a batch takes", sink.ErrTransient, file)
}

// secure makes sure that the files will be there once the log names them.
func (s *tableSink) secure(ctx context.Context, files []stagedFile, missing func(file string) error) error {
	store, folders := s.store, map[string]bool{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for _, f := range files {
		folder := path.Dir(f.Name)
		first := !folders[folder]
		folders[folder] = true
		group.Go(func() error {
			switch there, err := store.Exists(ctx, f.Name); {
			case err == nil && !there:
				return missing(store.Path(f.Name))
			case err == nil && first:
				return store.Settle(ctx, folder)
			default:
				return err
			}
		})
	}
	return group.Wait()
}

// entry returns the actions that add the batch to the table's newest version.
func (t *txn) entry(ctx context.Context, o sink.Outcome, files []stagedFile) ([]deltalog.Action, error) {
	s := t.sink
	stored, err := decodeReceipt(s.log.Txns, t.batch.Job)
	if err != nil {
		return nil, err
	}
	if err := t.checkReplay(); err != nil {
		return nil, err
	}
	if t.batch.Replay == nil {
		o.Untraced = o.Untraced.Or(t.untracedByEdit())
	}
	receipt, err := t.batch.Next(stored, o)
	if err != nil {
		return nil, err
	}
	l, err := s.layoutFor(ctx, t.batch.Schema)
	if err != nil {
		return nil, err
	}
	if len(files) > 0 && l.signature != t.layout.signature {
		return nil, fmt.Errorf("%w: another writer changed the table's columns or constraints while batch %d was written", sink.ErrTransient, t.batch.BatchID)
	}
	numbers, err := encodeReceipt(receipt, s.log.Txns)
	if err != nil {
		return nil, err
	}
	if s.stored == t.batch.Job { // a sink's first commit repairs any that a checkpoint has dropped
		maps.DeleteFunc(numbers, func(id string, n int64) bool { had, ok := s.log.Txns[id]; return ok && had == n })
	}
	t.layout.noteKeying(numbers, &s.log.Head, t.batch.Job)
	if err := s.stampForSpark(numbers, receipt.Stamp, len(files) > 0 || t.upsert.changesRows()); err != nil {
		return nil, err
	}

	now := time.Now().UnixMilli()
	removals, err := t.removals(ctx, now)
	if err != nil {
		return nil, err
	}
	actions := slices.Clone(l.changes)
	for _, id := range slices.Sorted(maps.Keys(numbers)) {
		actions = append(actions, deltalog.Action{Txn: &deltalog.Txn{AppID: id, Version: numbers[id], LastUpdated: &now}})
	}
	actions = append(actions, removals...)
	for _, f := range files {
		actions = append(actions, deltalog.Action{Add: &f.Add})
	}
	return actions, nil
}

// describe uses the terms of Spark's own sink.
func (t *txn) describe(o sink.Outcome, files []stagedFile) deltalog.CommitInfo {
	b, mode := t.batch, "Append"
	if b.Replace.All {
		mode = "Complete"
	}
	return deltalog.CommitInfo{
		Operation: "STREAMING UPDATE", TxnID: t.id,
		OperationParameters: map[string]string{"outputMode": mode, "job": b.Job, "queryId": b.QueryID, "epochId": strconv.FormatInt(b.BatchID, 10)},
		OperationMetrics:    map[string]string{"numOutputRows": strconv.FormatInt(o.Rows, 10), "numAddedFiles": strconv.Itoa(len(files))},
	}
}

// Abort leaves the files of an offered entry to VACUUM, which deletes them
// unless the entry has come to exist.
func (t *txn) Abort(ctx context.Context) error {
	errs := []error{t.rewind.discard(ctx, t.offered())}
	if t.upsert != nil {
		defer t.upsert.close()
		return errors.Join(errs[0], t.upsert.undo(ctx))
	}
	for _, w := range t.writers {
		for _, name := range w.files.Abandon() {
			if !t.offered() {
				errs = append(errs, t.sink.store.Delete(ctx, name))
			}
		}
	}
	return errors.Join(errs...)
}
