package delta

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltavector"
	"github.com/weir/weir/internal/storage"
)

var errOnlyCopy = errors.New("is missing or damaged, and files that it replaced may have the only copy of its rows, " +
	"so nothing is deleted; weir verify says more")

// confirm is the last look before anything is deleted, since a plan may take long.
// The error wraps [deltalog.ErrConflict] if the table has changed so that the plan
// may not hold, as by a restore or a longer retention, and may wrap errOnlyCopy.
func (c *cleanup) confirm(ctx context.Context) error {
	if len(c.files)+len(c.logFiles) == 0 {
		return nil
	}
	unsound, err := c.unsoundSuccessors(ctx)
	if err != nil {
		return err
	}
	// A full path may lead back into the table's folder, so the last parts are compared.
	planned := map[string]bool{}
	for _, name := range c.files {
		planned[path.Base(name)] = true
	}
	spoils := func(a deltalog.Action) bool {
		if a.Add == nil { // a file that has been replaced since may be gone with good reason
			return a.Remove != nil && unsound[deltalog.Unescape(a.Remove.Path)]
		}
		vector, _ := deltavector.Name(a.Add.DeletionVector) // one without a name is in no plan
		return planned[path.Base(deltalog.Unescape(a.Add.Path))] || planned[path.Base(vector)]
	}
	_, err = followSince(ctx, c.log, c.table, func(_ int64, actions []deltalog.Action) error {
		if slices.ContainsFunc(actions, spoils) {
			return deltalog.ErrConflict
		}
		return nil
	})
	if err != nil || len(unsound) == 0 {
		return err
	}
	return fmt.Errorf("%s %w", c.table.Store().Path(slices.Min(slices.Collect(maps.Keys(unsound)))), errOnlyCopy)
}

// unsoundSuccessors names the live files that may have taken the place of the planned
// ones, and are missing or of the wrong size. Such a file was written as they were
// replaced. If it has been replaced in turn, it is there until that has expired too.
func (c *cleanup) unsoundSuccessors(ctx context.Context) (map[string]bool, error) {
	if len(c.files) == 0 || c.earliest > c.latest {
		return nil, nil
	}
	var mu sync.Mutex
	unsound, lag := map[string]bool{}, commitLag.Milliseconds()
	group, looking := errgroup.WithContext(ctx)
	group.SetLimit(8)
	err := c.table.Files(looking, func(f *deltalog.Add) error {
		name := deltalog.Unescape(f.Path)
		if !isInside(name) || f.ModificationTime < c.earliest-lag || f.ModificationTime > c.latest+lag {
			return nil
		}
		group.Go(func() error {
			sound, err := hasSize(looking, c.table.Store(), name, f.Size)
			if err == nil && !sound {
				mu.Lock()
				defer mu.Unlock()
				unsound[name] = true
			}
			return err
		})
		return nil
	})
	return unsound, cmp.Or(group.Wait(), err)
}

// hasSize is false for a missing file.
func hasSize(ctx context.Context, store storage.Store, name string, want int64) (has bool, _ error) {
	err := storage.ReadParts(ctx, store, name, func(_ io.ReaderAt, size int64) error {
		has = size == want
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return has, err
}
