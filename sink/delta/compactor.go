package delta

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/weir/weir/internal/lake/compact"
	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/storage"
)

type (
	liveFile  = compact.File[*deltalog.Add]
	fileGroup = compact.Group[*deltalog.Add]
	rewritten = compact.Rewritten[*deltalog.Add]
)

const (
	// restockInterval is how soon files that were dropped or could not be read get another chance.
	restockInterval = time.Hour
	// exclusiveBytes is the most that is rewritten while the job's own commits wait.
	exclusiveBytes = 16 << 20
	// guessedRowBytes ranks a file whose statistics do not count its rows.
	guessedRowBytes = 100
)

// A compactor follows a table in a log of its own, and rewrites its files. It
// uses no part of the sink that a batch changes, except the upkeep.
type compactor struct {
	sink     *tableSink
	policy   compact.Policy
	memory   int64
	follower deltalog.Follower
	stock    *compact.Inventory[*deltalog.Add]

	// table is the version that stock holds, and copier is for its protocol and metadata.
	table  *deltalog.Snapshot
	copier *copier
	// stocked is when the whole table was last read. Since then, skipped says that
	// a file could not be read, and merged that some were rewritten.
	stocked         time.Time
	skipped, merged bool
	// contended says that the last commit lost files to another writer.
	contended bool
	// leftAlone is told why the table or a file is not compacted.
	leftAlone func(why string)
}

// newCompactor takes the memory for its list of files, and that for rewriting. The caller closes it.
func (s *tableSink) newCompactor(p compact.Policy, listMemory, memory int64) *compactor {
	c := &compactor{sink: s, policy: p, memory: memory, stock: compact.NewInventory[*deltalog.Add](p, listMemory)}
	c.follower = deltalog.Follower{Log: s.log.Fork(), Set: c}
	c.leftAlone = func(why string) { s.config.Logger.Warn("not compacting", "sink", s.String(), "why", why) }
	s.upkeep.update(func() { s.upkeep.compactors++ })
	return c
}

func (c *compactor) close() { c.sink.upkeep.update(func() { c.sink.upkeep.compactors-- }) }

// Clear implements [deltalog.FileSet].
func (c *compactor) Clear() {
	c.stock.Clear()
	c.stocked, c.skipped, c.merged = time.Now(), false, false
}

// Remove implements [deltalog.FileSet].
func (c *compactor) Remove(name string) { c.stock.Remove(name) }

// Add implements [deltalog.FileSet]. It passes over a file whose order a merge would spoil, or that is not the table's own.
func (c *compactor) Add(name string, a *deltalog.Add, version int64) {
	if isClustered(a) || !isInside(name) {
		c.stock.Remove(name)
		return
	}
	f := liveFile{Name: name, Partition: partitionKey(a), Bytes: a.Size, Version: version, Time: a.ModificationTime, Handle: a}
	if v := a.DeletionVector; v != nil {
		f.Deleted = v.Cardinality
	}
	rows, known := a.Rows()
	a.Stats = nil // the rest of them would take most of the memory
	if known {
		a.Stats = new(fmt.Sprintf(`{"numRecords":%d}`, rows))
	} else {
		rows = f.Deleted + 1 + a.Size/guessedRowBytes
	}
	f.Rows = rows
	c.stock.Add(f)
}

func isClustered(a *deltalog.Add) bool {
	for tag := range a.Tags {
		if strings.HasPrefix(tag, "ZCUBE_") {
			return true
		}
	}
	return a.ClusteringProvider != nil
}

// isInside reports whether a name in the log is that of a file in the table's folder, outside the log.
func isInside(name string) bool {
	return filepath.IsLocal(name) && !storage.IsURL(name) && !strings.HasPrefix(path.Clean(name), deltalog.Dir+"/")
}

func partitionKey(a *deltalog.Add) string {
	values := map[string]string{}
	for column := range a.PartitionValues {
		if value := a.PartitionValues.Get(column); value != "" {
			values[column] = value
		}
	}
	key, _ := json.Marshal(values) // text always has a JSON form
	return string(key)
}

// due follows the table to its newest version, and returns the groups to rewrite in that.
func (c *compactor) due(ctx context.Context) ([]fileGroup, error) {
	groups, err := c.look(ctx)
	stale := time.Since(c.stocked) > restockInterval && !c.policy.Full
	if err == nil && len(groups) == 0 && (c.stock.Overflowed() && (c.merged || stale) || c.skipped && stale) {
		c.follower.Forget()
		return c.look(ctx)
	}
	return groups, err
}

func (c *compactor) look(ctx context.Context) (_ []fileGroup, err error) {
	if c.table, err = c.follower.Update(ctx); err != nil || c.table.Metadata == nil {
		return nil, err
	}
	c.stock.Claim(c.sink.upkeep.takeClaims(c.table.Version))
	groups := c.stock.Due(time.Now())
	if len(groups) == 0 {
		return nil, nil
	}
	if c.copier == nil || !c.copier.table.SameRules(&c.table.Head) {
		c.copier = c.sink.newCopier(c.table, c.memory)
		if c.copier.unfit != nil {
			c.leftAlone(fmt.Sprintf("no file is merged, since %v", c.copier.unfit))
		}
	}
	if c.copier.unfit != nil {
		return nil, nil
	}
	return groups, nil
}

// compact rewrites groups of the version that was last looked at, in one commit.
// It returns those that were committed: any other has been lost to another writer,
// or has a file that cannot be read.
func (c *compactor) compact(ctx context.Context, groups []fileGroup, hasTurn bool) ([]rewritten, error) {
	u := c.sink.upkeep
	r := &rearrangement{sink: c.sink, log: c.follower.Log, read: c.table}
	err := c.rewrite(ctx, r, groups)
	if err == nil {
		err = r.catchUp(ctx)
	}
	if err == nil && !hasTurn {
		if err = u.turn.take(ctx); err == nil {
			defer u.turn.release()
		}
	}
	if err == nil {
		err = r.commit(ctx)
	}
	c.contended = r.lostToChange && !hasTurn
	if r.lostToCompaction && !c.policy.Full {
		c.stock.Yield(time.Now())
	}
	if errors.Is(err, deltalog.ErrConflict) {
		err = nil
	}
	if len(r.committed) > 0 {
		c.merged = true
		u.claim(c.follower.Log.Version)
		u.update(func() { count(&u.totals, r.committed) })
	}
	return r.committed, errors.Join(err, r.discardUnused(ctx))
}

func liveBytes(groups []fileGroup) (bytes int64) {
	for _, g := range groups {
		bytes += g.LiveBytes()
	}
	return bytes
}

func (c *compactor) rewrite(ctx context.Context, r *rearrangement, groups []fileGroup) error {
	for _, g := range groups {
		done, err := c.copier.copy(ctx, g)
		if bad, unreadable := errors.AsType[*unreadableError](err); unreadable {
			c.stock.Remove(bad.name)
			c.skipped = true
			if c.isLive(ctx, bad.name) {
				c.leftAlone(fmt.Sprintf("%v, so it is left as it is; weir verify says more", bad))
			}
			continue
		}
		if err != nil {
			return err
		}
		r.add(done)
	}
	return nil
}

// isLive is false for a file that has been replaced since it was planned, and so may be gone with good reason.
func (c *compactor) isLive(ctx context.Context, name string) bool {
	log, live := c.follower.Log, true
	err := log.Refresh(ctx)
	if err == nil {
		err = log.Snapshot().Changes(ctx, c.table.Version, func(_ int64, actions []deltalog.Action) error {
			for _, a := range actions {
				live = live && (a.Remove == nil || deltalog.Unescape(a.Remove.Path) != name)
			}
			return nil
		})
	}
	return live && err == nil
}
