// Package deltalog reads and extends a Delta table's transaction log. It keeps no
// list of the table's files: a [Snapshot] reads them from the log when asked.
package deltalog

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"reflect"
	"time"

	"github.com/weir/weir/internal/storage"
)

// Dir is the log's folder within the table's.
const Dir = "_delta_log"

// noVersion is the version of a table that does not exist.
const noVersion = -1

// A Head is the table at one version, without its files.
type Head struct {
	Version int64 `json:"tableVersion"`
	// Digest identifies that version's entry, unless clean-up has removed it.
	Digest string `json:"digest"`
	// CommitTime is the entry's inCommitTimestamp, if it has one.
	CommitTime int64 `json:"commitTime"`
	// Protocol and Metadata are nil until the table exists. They are replaced,
	// never changed.
	Protocol *Protocol        `json:"protocol"`
	Metadata *Metadata        `json:"metaData"`
	Txns     map[string]int64 `json:"txns"`
	// RowTracking is the configuration of that feature's domain, if the table has it.
	RowTracking string `json:"rowTracking,omitempty"`
}

func emptyHead() Head { return Head{Version: noVersion, Txns: map[string]int64{}} }

func (h *Head) apply(a Action) {
	if a.Protocol != nil {
		h.Protocol = a.Protocol
	}
	if a.Metadata != nil {
		h.Metadata = a.Metadata
	}
	if a.Txn != nil {
		h.Txns[a.Txn.AppID] = a.Txn.Version
	}
	if d := a.Domain; d != nil && d.Domain == rowTrackingDomain {
		h.RowTracking = d.Configuration
		if d.Removed {
			h.RowTracking = ""
		}
	}
	var info struct{ InCommitTimestamp int64 }
	if a.CommitInfo != nil && json.Unmarshal(a.CommitInfo, &info) == nil {
		h.CommitTime = info.InCommitTimestamp
	}
}

// SameRules reports whether two versions have the same protocol and metadata.
func (h *Head) SameRules(other *Head) bool {
	return reflect.DeepEqual(h.Protocol, other.Protocol) && reflect.DeepEqual(h.Metadata, other.Metadata)
}

func (h *Head) applyEntry(version int64, data []byte, actions []Action) {
	h.Version, h.Digest, h.CommitTime = version, digest(data), 0
	for _, a := range actions {
		h.apply(a)
	}
}

func digest(entry []byte) string { return fmt.Sprintf("%x", sha256.Sum256(entry)) }

// A folder reads the files of one table's log.
type folder struct{ store storage.Store }

// Store is the table's folder.
func (f folder) Store() storage.Store { return f.store }

// A Log follows one table. It is not safe for concurrent use.
//
// Invariants:
//  1. Entry n is created only if absent, by a writer whose head is n-1.
//     That creation is the atomic compare-and-write of a commit.
//  2. Other clients delete old entries, so a missing n does not show that n-1
//     is the newest. It does if n-1 is still there, unchanged, and
//     _last_checkpoint is not past it. Otherwise the folder is listed.
//  3. A number can be freed between that look and the creation, so a commit
//     counts only once the same look after it has shown that it was not.
//  4. A summary only saves time, and so does a checkpoint until the entries
//     before it are deleted.
type Log struct {
	Head
	folder
	logger *slog.Logger

	// hint is _last_checkpoint as of the last refresh.
	hint checkpoint
	// summarized is the version of the newest summary known.
	summarized int64
	// refreshed is when the last refresh began, by the wall clock.
	refreshed time.Time
	builder   *checkpointBuilder
}

// New returns the log of the table at the store's root. It does no I/O.
func New(store storage.Store, logger *slog.Logger) *Log {
	return &Log{Head: emptyHead(), folder: folder{store}, logger: logger, summarized: noVersion, builder: &checkpointBuilder{}}
}

// Fork returns another log of the table, for another goroutine. The two write one
// checkpoint at a time between them.
func (l *Log) Fork() *Log {
	fork := New(l.store, l.logger)
	fork.builder = l.builder
	return fork
}

func entryName(version int64) string { return fmt.Sprintf("%s/%020d.json", Dir, version) }

// Refresh moves the head to the table's newest version.
func (l *Log) Refresh(ctx context.Context) (err error) {
	l.refreshed = time.Now().Round(0)
	starting := l.Version == noVersion
	if starting {
		err = l.readSummary(ctx)
	}
	current := false
	if err == nil && l.Version != noVersion {
		current, err = l.follow(ctx)
	}
	if current && starting {
		// A commit into a hole would hide the entries after it from this writer only.
		var hole bool
		hole, err = l.store.Exists(ctx, entryName(l.Version+2))
		current = !hole
	}
	if err == nil && !current {
		err = l.load(ctx)
	}
	if err != nil {
		l.Head = emptyHead()
	}
	return err
}

// follow reads on from the head, and reports whether that has led to the newest version.
func (l *Log) follow(ctx context.Context) (current bool, err error) {
	if intact, err := l.holds(ctx, &l.Head); !intact {
		return false, err
	}
	if err := l.advance(ctx, &l.Head, math.MaxInt64); err != nil {
		return false, err
	}
	l.hint, err = l.readHint(ctx)
	return err == nil && l.hint.Version <= l.Version, err
}

// advance applies entries up to a version, or until one is missing.
func (f folder) advance(ctx context.Context, h *Head, last int64) error {
	for h.Version < last && ctx.Err() == nil {
		data, actions, err := f.readEntry(ctx, h.Version+1)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		h.applyEntry(h.Version+1, data, actions)
	}
	return ctx.Err()
}

func (f folder) readEntry(ctx context.Context, version int64) (data []byte, actions []Action, err error) {
	return f.readJSON(ctx, entryName(version))
}

func (f folder) readJSON(ctx context.Context, name string) (data []byte, actions []Action, err error) {
	if data, err = f.store.Get(ctx, name); err != nil {
		return nil, nil, err
	}
	if actions, err = parseEntry(data); err != nil {
		return nil, nil, f.damaged(name, err)
	}
	return data, actions, nil
}

// getOptional reads a missing file as an empty one.
func (f folder) getOptional(ctx context.Context, name string) ([]byte, error) {
	data, err := f.store.Get(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

var errDamaged = errors.New("is damaged")

func (f folder) damaged(name string, why error) error {
	return fmt.Errorf("%s %w: %w; restore it from a copy", f.store.Path(name), errDamaged, why)
}

// Commit creates the version after the head. The error wraps fs.ErrExist if
// another writer was first; after any other, the entry may exist or yet come to.
// The actions must differ from those of every other commit.
func (l *Log) Commit(ctx context.Context, actions []Action) error {
	data, err := formatEntry(actions)
	if err != nil {
		return err
	}
	name := entryName(l.Version + 1)
	if err = l.store.Create(ctx, name, data); errors.Is(err, fs.ErrExist) {
		// A network file system may report its own repeated request as a clash.
		switch winner, unknown := l.store.Get(ctx, name); {
		case unknown != nil:
			return unknown
		case bytes.Equal(winner, data):
			err = l.store.Settle(ctx, Dir)
		}
	}
	if err == nil {
		err = l.confirm(ctx)
	}
	if err != nil {
		return err
	}
	l.applyEntry(l.Version+1, data, actions)
	l.summarize(ctx)
	l.checkpointIfDue(ctx, len(actions))
	return nil
}
