package delta

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"path"
	"slices"
	"time"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltavector"
	"github.com/weir/weir/internal/storage"
)

const (
	ledgerName    = deltalog.Dir + "/_weir_cleanup"
	ledgerVersion = 1
	// cleanupEntries bounds one step of a running job's clean-up.
	cleanupEntries = 2000
	// maxWaiting bounds a ledger. Past it, the log's entries stay until their files have gone.
	maxWaiting = 100_000
)

// A ledger says how far the log has been searched for files that Weir replaced.
// Losing it, or an update of it, only leaves some files to weir maintain.
type ledger struct {
	Format int    `json:"version"`
	Table  string `json:"table"`
	// Next is the first entry that has not been searched.
	Next    int64     `json:"next"`
	Cleaned time.Time `json:"cleaned"`
	// Waiting has the files that outlast their entries, with the time of each in milliseconds.
	Waiting map[string]int64 `json:"waiting,omitempty"`
	// Converted has likewise the files that other writers replaced, and that no Delta
	// writer named. Without their entries, they would look like strangers to the table.
	Converted map[string]int64 `json:"converted,omitempty"`
}

// readLedger gives an empty one in place of a damaged one, or another table's.
func readLedger(ctx context.Context, table *deltalog.Snapshot) (l ledger, _ error) {
	data, err := table.Store().Get(ctx, ledgerName)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return l, err
	}
	err = json.Unmarshal(data, &l)
	if l.Format > ledgerVersion {
		return l, fmt.Errorf("%s has format version %d, and this release reads up to %d; upgrade Weir",
			table.Store().Path(ledgerName), l.Format, ledgerVersion)
	}
	if err != nil || l.Table != table.Metadata.ID {
		l = ledger{Format: ledgerVersion, Table: table.Metadata.ID}
	}
	if l.Waiting == nil {
		l.Waiting = map[string]int64{}
	}
	if l.Converted == nil {
		l.Converted = map[string]int64{}
	}
	return l, nil
}

// noteConverted takes another writer's entry.
func (l *ledger) noteConverted(e deltalog.Entry) {
	at := replacedAt(e)
	for _, name := range replacedIn(e) {
		if !writersName.MatchString(path.Base(name)) && len(l.Converted) < maxWaiting {
			l.Converted[name] = at
		}
	}
}

// A cleanup deletes what a job may by itself: expired entries of the log, and
// the expired files that Weir's compactions and upserts replaced.
type cleanup struct {
	// table is the version of the log that the plan is made from.
	log    *deltalog.Log
	table  *deltalog.Snapshot
	ledger ledger

	// files and logFiles are to be deleted. The ledger has moved if changed is
	// set, and more says that the plan stopped at its limit.
	files, logFiles []string
	changed, more   bool
	// earliest and latest bound the times at which Weir replaced those files, in milliseconds.
	earliest, latest int64
}

// cleanupPeriod is a tenth of the shorter retention, and at most an hour.
func cleanupPeriod(h *deltalog.Head) time.Duration {
	return max(min(time.Since(h.FileExpiry())/10, time.Since(h.LogExpiry())/10, time.Hour), time.Millisecond)
}

// newCleanup starts from the log's head.
func newCleanup(ctx context.Context, log *deltalog.Log) (*cleanup, error) {
	table := log.Snapshot()
	if err := checkTable(table.Protocol, table.Metadata); err != nil {
		return nil, err
	}
	l, err := readLedger(ctx, table)
	if err != nil {
		return nil, err
	}
	return &cleanup{log: log, table: table, ledger: l, earliest: math.MaxInt64}, nil
}

// plan finds what to delete in about so many entries, and writes nothing.
func (c *cleanup) plan(ctx context.Context, entries int64) error {
	history, err := c.table.History(ctx)
	if err != nil {
		return err
	}
	fileExpiry := c.table.FileExpiry()
	l, expired := &c.ledger, fileNames{}
	expire := func(name string, at int64) {
		expired[name], c.changed = true, true
		c.earliest, c.latest = min(c.earliest, at), max(c.latest, at)
	}
	for name, at := range l.Waiting {
		if at < fileExpiry.UnixMilli() {
			expire(name, at)
			delete(l.Waiting, name)
		}
	}
	// An entry is searched before it is deleted, which may be before its files are.
	horizon := fileExpiry
	if logExpiry := c.table.LogExpiry(); logExpiry.After(horizon) && len(l.Waiting) < maxWaiting {
		horizon = logExpiry
	}
	var searched int64
	l.Next, err = history.Entries(ctx, l.Next, horizon, func(e deltalog.Entry) bool {
		if replacesOwn(e) {
			at := replacedAt(e)
			for _, name := range replacedIn(e) {
				if at < fileExpiry.UnixMilli() {
					expire(name, at)
				} else {
					l.Waiting[name] = at
				}
			}
		} else {
			l.noteConverted(e)
		}
		searched++
		c.changed, c.more = true, searched >= entries
		return !c.more
	})
	if err == nil {
		err = expired.dropNeeded(ctx, c.table, fileExpiry)
	}
	if err != nil {
		return err
	}
	c.files = slices.Sorted(maps.Keys(expired))
	var moreEntries bool
	c.logFiles, moreEntries, err = history.Expired(ctx, l.Next, entries)
	c.more = c.more || moreEntries
	return err
}

// replacesOwn reports whether an entry is one of Weir's compactions or upserts.
func replacesOwn(e deltalog.Entry) bool {
	info, byWeir := e.Info()
	return byWeir && (info.Operation == compactionOperation || info.OperationParameters["outputMode"] == "Update")
}

// replacedAt is the later of an entry's time and its tombstones', in milliseconds.
// The store's clock may be behind, and a file is looked at only once.
func replacedAt(e deltalog.Entry) int64 {
	at := e.Time.UnixMilli()
	for _, a := range e.Actions {
		if a.Remove != nil && a.Remove.DeletionTimestamp != nil {
			at = max(at, *a.Remove.DeletionTimestamp)
		}
	}
	return at
}

// replacedIn names the files that only versions before an entry need, if no later
// one has them too, and the entry's own change files.
func replacedIn(e deltalog.Entry) (names []string) {
	kept := map[string]bool{}
	for _, a := range e.Actions {
		if a.Add != nil {
			kept[deltalog.Unescape(a.Add.Path)] = true
		}
	}
	for _, a := range e.Actions {
		if a.Remove != nil {
			vector, _ := deltavector.Name(a.Remove.DeletionVector) // one without a name cannot be deleted
			names = append(names, deltalog.Unescape(a.Remove.Path), vector)
		}
		if a.Change != nil {
			names = append(names, deltalog.Unescape(a.Change.Path))
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" || kept[name] })
}

// fileNames are files that may be deleted.
type fileNames map[string]bool

// dropNeeded takes out those that are not the table's to delete, and those that
// it has now or has had since a time. A restore can bring a file back, and one
// file holds the deletion vectors of many.
func (names fileNames) dropNeeded(ctx context.Context, table *deltalog.Snapshot, expiry time.Time) error {
	maps.DeleteFunc(names, func(name string, _ bool) bool { return !isInside(name) || path.Clean(name) != name })
	if len(names) == 0 {
		return nil
	}
	// A full path may lead back into the table's folder.
	elsewhere := map[string]bool{}
	keep := func(file string, v *deltalog.DeletionVector) error {
		vector, err := deltavector.Name(v)
		for _, name := range []string{deltalog.Unescape(file), vector} {
			delete(names, path.Clean(name))
			if name != "" && !isInside(name) {
				elsewhere[path.Base(name)] = true
			}
		}
		return err
	}
	err := table.Actions(ctx, func(a deltalog.Action) error {
		switch {
		case a.Add != nil:
			return keep(a.Add.Path, a.Add.DeletionVector)
		case a.Remove != nil && !a.Remove.Expired(expiry):
			return keep(a.Remove.Path, a.Remove.DeletionVector)
		}
		return nil
	})
	maps.DeleteFunc(names, func(name string, _ bool) bool { return elsewhere[path.Base(name)] })
	return err
}

// apply follows confirm. It deletes the files first and the entries that name them
// last, so that an interrupted clean-up forgets none.
func (c *cleanup) apply(ctx context.Context) error {
	store := c.table.Store()
	if err := storage.DeleteAll(ctx, store, c.files); err != nil {
		return err
	}
	for _, name := range c.files {
		delete(c.ledger.Converted, name)
	}
	if c.changed {
		if !c.more {
			c.ledger.Cleaned = time.Now().UTC()
		}
		data, err := json.Marshal(c.ledger)
		if err == nil {
			err = store.Put(ctx, ledgerName, data)
		}
		if err != nil {
			return err
		}
	}
	// The order matters to a paused writer, which looks for the entry before its own.
	for _, name := range c.logFiles {
		if err := errors.Join(ctx.Err(), store.Delete(ctx, name)); err != nil {
			return err
		}
	}
	return nil
}
