package delta

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/backoff"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/delta/internal/deltalog"
)

// maxAttempts bounds the races for a version that one commit may lose.
const maxAttempts = 100

// A txn is one attempt to add a batch to the table.
type txn struct {
	sink   *tableSink
	layout *layout
	batch  sink.Batch
	// id keeps the attempt's files and its entry apart from any other's.
	id string
	// offered says that an entry which names the files may exist, or may yet come to.
	offered bool

	mu      sync.Mutex
	writers []*writer
}

func (t *txn) NewWriter(_ context.Context, worker int) (sink.Writer, error) {
	w := newWriter(t, worker)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.writers = append(t.writers, w)
	return w, nil
}

// conflictBackoff paces a writer that has lost a version to another.
var conflictBackoff = backoff.Policy{
	First: time.Millisecond, Factor: 1, Step: time.Millisecond, Max: maxAttempts * time.Millisecond, Jitter: backoff.UpTo,
}

// Commit has read no rows, so another writer's files never conflict with it. What
// can, and which files it replaces, is found afresh for each version that it tries.
func (t *txn) Commit(ctx context.Context, o sink.Outcome, staged []sink.Staged) error {
	files, err := parseStaged(staged)
	if err != nil {
		return err
	}
	if err := t.sink.secure(ctx, files, vacuumed); err != nil {
		return err
	}
	for attempt := range maxAttempts {
		actions, err := t.entry(ctx, o, files)
		if err != nil {
			return err
		}
		t.offered = true
		if err = t.sink.log.Commit(ctx, actions); err == nil {
			t.sink.stored = t.batch.Job
			t.noteReplacement(files)
		}
		if !errors.Is(err, fs.ErrExist) {
			return err
		}
		t.offered = false
		if err := conflictBackoff.Wait(ctx, attempt); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: other writers were first to %d versions of the table in a row", sink.ErrTransient, maxAttempts)
}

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
	stored, err := s.Receipt(ctx, t.batch.Job)
	if err != nil {
		return nil, err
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
		return nil, fmt.Errorf("%w: another writer changed the table's columns while batch %d was written", sink.ErrTransient, t.batch.BatchID)
	}
	numbers, err := encodeReceipt(receipt)
	if err != nil {
		return nil, err
	}
	if s.stored == t.batch.Job { // a sink's first commit repairs any that a checkpoint has dropped
		maps.DeleteFunc(numbers, func(id string, n int64) bool { had, ok := s.log.Txns[id]; return ok && had == n })
	}
	if err := s.stampForSpark(numbers, receipt.Stamp, len(files) > 0); err != nil {
		return nil, err
	}

	now := time.Now().UnixMilli()
	removals, err := t.removals(ctx, now)
	if err != nil {
		return nil, err
	}
	info, err := json.Marshal(t.describe(now, o, files, len(removals)))
	actions := append([]deltalog.Action{{CommitInfo: info}}, l.changes...)
	for _, id := range slices.Sorted(maps.Keys(numbers)) {
		actions = append(actions, deltalog.Action{Txn: &deltalog.Txn{AppID: id, Version: numbers[id], LastUpdated: &now}})
	}
	actions = append(actions, removals...)
	for _, f := range files {
		actions = append(actions, deltalog.Action{Add: &f.Add})
	}
	return actions, err
}

// commitInfo is what DESCRIBE HISTORY shows, in the terms of Spark's own sink.
type commitInfo struct {
	InCommitTimestamp   int64             `json:"inCommitTimestamp,omitempty"`
	Timestamp           int64             `json:"timestamp"`
	Operation           string            `json:"operation"`
	OperationParameters map[string]string `json:"operationParameters"`
	OperationMetrics    map[string]string `json:"operationMetrics"`
	IsolationLevel      string            `json:"isolationLevel"`
	IsBlindAppend       bool              `json:"isBlindAppend"`
	EngineInfo          string            `json:"engineInfo"`
	TxnID               string            `json:"txnId"`
}

func (t *txn) describe(now int64, o sink.Outcome, files []stagedFile, removed int) commitInfo {
	b, log := t.batch, t.sink.log
	info := commitInfo{
		Timestamp: now, Operation: "STREAMING UPDATE", IsolationLevel: "Serializable", IsBlindAppend: true, EngineInfo: "Weir", TxnID: t.id,
		OperationParameters: map[string]string{"outputMode": "Append", "job": b.Job, "queryId": b.QueryID, "epochId": strconv.FormatInt(b.BatchID, 10)},
		OperationMetrics:    map[string]string{"numOutputRows": strconv.FormatInt(o.Rows, 10), "numAddedFiles": strconv.Itoa(len(files))},
	}
	if b.Replace.All {
		info.IsBlindAppend, info.OperationParameters["outputMode"] = false, "Complete"
		info.OperationMetrics["numRemovedFiles"] = strconv.Itoa(removed)
	}
	if log.Metadata != nil && enabled(log.Metadata, "delta.enableInCommitTimestamps") {
		info.InCommitTimestamp = max(now, log.CommitTime+1)
	}
	return info
}

// Abort leaves the files of an offered entry to VACUUM, which deletes them
// unless the entry has come to exist.
func (t *txn) Abort(ctx context.Context) error {
	var errs []error
	for _, w := range t.writers {
		for _, name := range w.files.Abandon() {
			if !t.offered {
				errs = append(errs, t.sink.store.Delete(ctx, name))
			}
		}
	}
	return errors.Join(errs...)
}
