package state

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weir/weir/engine/flow"
)

// commitKey has the [commit] that a cache took last, as JSON.
var commitKey = []byte("\x00\x00commit")

// batchSuffix ends the name of changes that are a Pebble batch.
const batchSuffix = ".batch"

// restoringName is a file beside a cache whose snapshot has yet to take the changes.
// A snapshot may hold later commits in part, so until then its [commitKey] means nothing.
const restoringName = "restoring"

// A restorer brings a locked cache to the state of a manifest.
type restorer struct {
	transfer
	cache folder
	use   flow.Use
	head  manifest
}

// open returns the cache's database, and the files of the manifest's snapshot.
func (r restorer) open(ctx context.Context) (_ *store, snapshot []file, err error) {
	if r.head.Snapshot.Number > 0 {
		index, err := r.read(ctx, r.head.Snapshot.Index)
		if err != nil {
			return nil, nil, err
		}
		if err := json.NewDecoder(index).Decode(&snapshot); err != nil {
			return nil, nil, fmt.Errorf("the snapshot in %s is damaged: %w", r.objects, err)
		}
	}
	if err := r.checkParts(ctx, slices.Concat(snapshot, changedFiles(r.head.Changes))); err != nil {
		return nil, nil, err
	}
	s, lacking := r.reuse(ctx)
	if s == nil {
		if err := ctx.Err(); err != nil {
			return nil, nil, unreachable(err)
		}
		if s, err = r.replace(ctx, snapshot); err != nil {
			return nil, nil, err
		}
		lacking = r.head.Changes
	}
	if err := r.replay(ctx, s, lacking); err != nil {
		return nil, nil, errors.Join(err, s.Close())
	}
	if err := os.RemoveAll(r.cache.join(restoringName)); err != nil {
		return nil, nil, errors.Join(unreachable(err), s.Close())
	}
	return s, snapshot, nil
}

// checkParts finds a missing file also if the cache is current, so that no job
// goes on with state that the next machine could not restore.
func (r restorer) checkParts(ctx context.Context, files []file) error {
	if len(files) == 0 {
		return nil
	}
	names, err := r.list(ctx, partDir)
	for _, p := range partsOf(files) {
		if _, found := slices.BinarySearch(names, p.Object); !found && err == nil {
			err = r.missing(p)
		}
	}
	return err
}

// reuse returns the cache and the changes that it lacks, or nil unless it is sound
// and has taken one of the manifest's commits.
func (r restorer) reuse(ctx context.Context) (*store, []changeSet) {
	exists := func(name string) bool {
		_, err := os.Stat(r.cache.join(name))
		return err == nil
	}
	if !exists(dbName) || exists(restoringName) || r.cache.tidy(false) != nil {
		return nil, nil
	}
	s, err := r.cache.openDB(r.use)
	if err != nil {
		return nil, nil
	}
	taken, err := s.lastCommit()
	i := slices.IndexFunc(r.head.Changes, func(c changeSet) bool { return c.commit == taken })
	if err != nil || i < 0 || s.verify(ctx) != nil {
		_ = s.Close() // it is replaced in any case
		return nil, nil
	}
	return s, r.head.Changes[i+1:]
}

// replace makes the cache a copy of the snapshot. The copy takes its place by
// one rename, so that no crash leaves half of it.
func (r restorer) replace(ctx context.Context, snapshot []file) (*store, error) {
	if len(r.head.Changes) > 0 {
		slog.Info("restoring the state", "from", r.String(), "to", r.cache.path)
	}
	staged := filepath.Join(r.cache.join(scratchDir), dbName)
	if err := cmp.Or(r.cache.tidy(true), writeAt(r.cache.join(restoringName), nil, 0), os.Mkdir(staged, 0o700)); err != nil {
		return nil, unreachable(err)
	}
	if err := r.download(ctx, staged, snapshot); err != nil {
		return nil, err
	}
	if err := cmp.Or(r.cache.syncDir(staged), os.Rename(staged, r.cache.join(dbName)), r.cache.syncDir(r.cache.path)); err != nil {
		return nil, unreachable(err)
	}
	s, err := r.cache.openDB(r.use)
	if errors.Is(err, flow.ErrNewer) || pebble.IsCorruptionError(err) {
		return nil, err
	} else if err != nil {
		return nil, unreachable(err)
	}
	// Pebble takes a damaged log for one that a crash has cut short.
	taken, err := s.lastCommit()
	if err == nil && taken.Number < r.head.Snapshot.Number {
		err = fmt.Errorf("the snapshot in %s is damaged: it ends at commit %d, and not %d", r.objects, taken.Number, r.head.Snapshot.Number)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// replay applies changes in order. They only put and delete, so it does no harm
// if the database has some of them already.
func (r restorer) replay(ctx context.Context, s *store, changes []changeSet) error {
	if err := r.download(ctx, s.Scratch(), changedFiles(changes)); err != nil {
		return err
	}
	for _, c := range changes {
		d, err := s.loadDelta(c)
		if err == nil {
			err = s.apply(ctx, d)
		}
		if err != nil {
			return unreachable(err)
		}
	}
	return nil
}

// loadDelta takes changes that have been downloaded.
func (s *store) loadDelta(c changeSet) (delta, error) {
	d := delta{dropped: c.Dropped}
	for _, f := range c.Files {
		path := filepath.Join(s.Scratch(), filepath.Base(f.Name))
		if !strings.HasSuffix(path, batchSuffix) {
			d.tables = append(d.tables, path)
			continue
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return d, err
		}
		d.batch = s.db.NewBatch()
		return d, cmp.Or(d.batch.SetRepr(data), os.Remove(path))
	}
	return d, nil
}

// lastCommit is zero for a database that has taken none.
func (s *store) lastCommit() (c commit, err error) {
	text, err := s.get(commitKey)
	if text == nil {
		return c, err
	}
	err = json.Unmarshal(text, &c)
	return c, err
}
