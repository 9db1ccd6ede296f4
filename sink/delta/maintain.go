package delta

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"path"
	"regexp"
	"slices"
	"time"

	"github.com/weir/weir/internal/lake/compact"
	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/fileaudit"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/internal/units"
	"github.com/weir/weir/sink"
)

const (
	// A file that no commit names may be a batch's under way, so it stays for
	// leftoverAge under any retention. A change file is written up to commitLag before its commit.
	leftoverAge, commitLag = 24 * time.Hour, time.Hour
	// maxPasses bounds the merging of files that turn out small, and the retries of those lost to other writers.
	maxPasses = 5
)

// Maintain deletes what has expired, whoever wrote it, and then compacts the whole table.
func (s *tableSink) Maintain(ctx context.Context, m sink.Maintenance) (u sink.Upkeep, _ error) {
	// The list of files is not bounded, since the search for leftovers holds all their names anyway.
	c := s.newCompactor(compact.Policy{Target: s.format.TargetSize, Full: true}, math.MaxInt64, m.Memory/2)
	defer c.close()
	c.leftAlone = func(why string) { u.Notes = append(u.Notes, why) }
	log := c.follower.Log
	if err := log.Refresh(ctx); err != nil || log.Metadata == nil {
		return u, err
	}
	v := vacuum{table: log.Snapshot(), upkeep: &u}
	err := v.run(ctx, log, m.Apply)
	if err == nil {
		err = c.compactAll(ctx, m.Apply, &u)
	}
	log.Wait()
	return u, err
}

func (c *compactor) compactAll(ctx context.Context, apply bool, u *sink.Upkeep) error {
	written := map[string]bool{}
	note := func(g fileGroup) {
		for _, f := range g {
			if written[f.Name] {
				u.Written.Remove(f.Bytes)
			} else {
				u.Compacted.Add(f.Bytes)
			}
		}
	}
	for range maxPasses {
		groups, err := c.due(ctx)
		if err != nil || len(groups) == 0 {
			return err
		}
		if !apply {
			for _, g := range groups {
				note(g)
				if g.LiveBytes() > 0 {
					u.Written.Add(g.LiveBytes())
				}
			}
			return nil
		}
		for len(groups) > 0 {
			var first []fileGroup
			first, groups = compact.Cut(c.policy, groups)
			committed, err := c.compact(ctx, first, false)
			for _, done := range committed {
				note(done.Group)
				if done.File != nil {
					u.Written.Add(done.File.Bytes)
					written[done.File.Name] = true
				}
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// A vacuum is a cleanup that also takes other writers' replaced files, and killed writers' leftovers.
type vacuum struct {
	table  *deltalog.Snapshot
	upkeep *sink.Upkeep
}

// run takes the log whose head is the vacuum's table.
func (v vacuum) run(ctx context.Context, log *deltalog.Log, apply bool) error {
	c, err := newCleanup(ctx, log)
	if err != nil {
		return err
	}
	found, err := fileaudit.List(ctx, v.table.Store(), "_change_data")
	if err != nil {
		return err
	}
	if whole, err := v.countLive(ctx, found); err != nil || !whole {
		return err
	}
	if err := c.plan(ctx, math.MaxInt64); err != nil {
		return err
	}
	if c.files, err = v.expired(ctx, found, c.files); err != nil {
		return err
	}
	switch err := c.confirm(ctx); {
	case errors.Is(err, deltalog.ErrConflict):
		v.upkeep.Notes = append(v.upkeep.Notes, "the table has changed meanwhile, so nothing is deleted; run this again")
		return nil
	case errors.Is(err, errOnlyCopy):
		v.upkeep.Notes = append(v.upkeep.Notes, err.Error())
		return nil
	case err != nil:
		return err
	case apply:
		if err := c.apply(ctx); err != nil {
			return err
		}
	}
	v.upkeep.Deleted = int64(len(c.files) + len(c.logFiles))
	return nil
}

// countLive reports whether all of the table's files are there. If not, the ones
// that they replaced may have the only copy of their rows.
func (v vacuum) countLive(ctx context.Context, found []string) (whole bool, _ error) {
	var missing, clustered int64
	err := v.table.Files(ctx, func(f *deltalog.Add) error {
		v.upkeep.Before.Add(f.Size)
		if isClustered(f) {
			clustered++
		}
		name := deltalog.Unescape(f.Path)
		if _, listed := slices.BinarySearch(found, name); listed || !isInside(name) {
			return nil
		}
		there, err := v.table.Store().Exists(ctx, name)
		if !there {
			missing++
		}
		return err
	})
	v.note(clustered, "clustered or Z-ordered, and so left to Spark's OPTIMIZE")
	v.note(missing, "missing from the table, so nothing is deleted; weir verify says more")
	return missing == 0, err
}

func (v vacuum) note(files int64, what string) {
	if files > 0 {
		v.upkeep.Notes = append(v.upkeep.Notes, fmt.Sprintf("%s %s", units.Plural(files, "file is", "files are"), what))
	}
}

// taggedName matches a file of a backfill, which waits for its commit however long that takes.
var taggedName = regexp.MustCompile(`^part-\d+-[[:alnum:]]+-[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}-\d+-\d+\.`)

// expired returns those of the files found that no reader needs. Own are the ones that Weir replaced.
func (v vacuum) expired(ctx context.Context, found, own []string) (expired []string, _ error) {
	unneeded, expiry := fileNames{}, v.table.FileExpiry()
	for _, name := range found {
		unneeded[name] = true
	}
	if err := unneeded.dropNeeded(ctx, v.table, expiry); err != nil {
		return nil, err
	}
	for _, name := range own {
		if _, listed := slices.BinarySearch(found, name); !listed {
			// The listing passes over hidden folders, which a partition may be.
			there, err := v.table.Store().Exists(ctx, name)
			if err != nil {
				return nil, err
			}
			unneeded[name] = there
		}
		if unneeded[name] {
			expired = append(expired, name)
		}
		delete(unneeded, name)
	}
	replaced, err := takeReplaced(ctx, v.table, unneeded, expiry)
	if err != nil {
		return nil, err
	}
	leftovers, err := v.leftovers(ctx, slices.Sorted(maps.Keys(unneeded)), expiry)
	return slices.Concat(expired, replaced, leftovers), err
}

// takeReplaced moves out of names those that any writer replaced before a time, as far as the log and the ledger tell.
func takeReplaced(ctx context.Context, table *deltalog.Snapshot, names fileNames, before time.Time) (replaced []string, _ error) {
	if len(names) == 0 {
		return nil, nil
	}
	history, err := table.History(ctx)
	if err != nil {
		return nil, err
	}
	_, err = history.Entries(ctx, 0, before, func(e deltalog.Entry) bool {
		for _, name := range replacedIn(e) {
			if names[name] {
				replaced = append(replaced, name)
				delete(names, name)
			}
		}
		return len(names) > 0
	})
	if err != nil {
		return nil, err
	}
	// A clean-up writes the ledger before it deletes entries, so this order misses none.
	l, err := readLedger(ctx, table)
	for name, at := range l.Converted {
		if !names[name] || at >= before.UnixMilli() {
			continue
		}
		// A newer file of that name is not the one that was replaced.
		if modified, err := storage.Modified(ctx, table.Store(), name); err == nil && modified.UnixMilli() <= at {
			replaced = append(replaced, name)
			delete(names, name)
		}
	}
	return replaced, err
}

// leftovers picks, from files of which the log knows nothing, those that no commit will name.
func (v vacuum) leftovers(ctx context.Context, unknown []string, expiry time.Time) (leftovers []string, _ error) {
	cutoff := min(expiry.Add(-commitLag).UnixMilli(), time.Now().Add(-leftoverAge).UnixMilli())
	var staged, foreign, older int64
	for _, name := range unknown {
		at, err := storage.Modified(ctx, v.table.Store(), name)
		switch created := v.table.Metadata.CreatedTime; {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, errors.ErrUnsupported):
		case err != nil:
			return nil, err
		case !writersName.MatchString(path.Base(name)):
			foreign++
		case at.UnixMilli() >= cutoff:
		case taggedName.MatchString(path.Base(name)):
			staged++
		case created != nil && at.Add(commitLag).UnixMilli() < *created:
			older++
		default:
			leftovers = append(leftovers, name)
		}
	}
	v.note(staged, "staged by a backfill that may yet be committed, and so kept")
	v.note(foreign, "not in the table's log and not named as by a Delta writer, and so kept")
	v.note(older, "not in the table's log but older than the table, and so kept: a lost log may have listed the rows")
	return leftovers, nil
}
