package parquet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/weir/weir/internal/lake/datafile"
	"github.com/weir/weir/internal/lake/sparklog"
	"github.com/weir/weir/internal/units"
	"github.com/weir/weir/sink"
)

// maxMerged keeps a rewrite's manifest small, and the moment short in which readers miss its rows.
const maxMerged = 5000

// Maintain archives the job's old manifests, and merges its small files in each folder.
func (s *folderSink) Maintain(ctx context.Context, m sink.Maintenance) (u sink.Upkeep, err error) {
	if err := s.refuseDelta(ctx); err != nil {
		return u, err
	}
	if u.Deleted, err = s.maintainChain(ctx, m); err != nil {
		return u, err
	}
	live, missing, err := s.liveFiles(ctx, m.Job)
	if err != nil {
		return u, err
	}
	for _, f := range live {
		u.Before.Add(f.Bytes)
	}
	if len(missing) > 0 {
		u.Notes = append(u.Notes, fmt.Sprintf("the folder lacks %s of the job's; weir verify says more", units.Plural(int64(len(missing)), "file", "files")))
	}
	if s.keepsSparkLog() {
		u.Notes = append(u.Notes, fmt.Sprintf("no file is merged, since %s cannot take one back; a delta sink compacts itself", sparklog.Dir))
		return u, nil
	}
	c := compaction{sink: s, Maintenance: m, upkeep: &u, written: map[string]bool{}}
	for _, small := range s.smallFiles(live) {
		if err := c.compactFolder(ctx, small); err != nil {
			return u, err
		}
	}
	return u, nil
}

// maintainChain finishes what a crash has left, and counts the manifests that it prunes.
func (s *folderSink) maintainChain(ctx context.Context, m sink.Maintenance) (pruned int64, _ error) {
	c := s.chain(m.Job)
	if err := cmp.Or(c.refresh(ctx), s.refreshSpark(ctx, true)); err != nil {
		return 0, err
	}
	pruned = max(0, c.prunable()-c.archived)
	if !m.Apply {
		return pruned, nil
	}
	err := s.sweep(ctx, c)
	for err == nil && c.archived < c.prunable() {
		err = s.prune(ctx, c)
	}
	return pruned, err
}

// liveFiles lists the job's files in the order of their manifests, and apart from them those that are not there.
func (s *folderSink) liveFiles(ctx context.Context, job string) (live, missing []dataFile, _ error) {
	removed := map[string]bool{}
	for _, chain := range []string{rewritesName(job), chainName(job), replaysName(job)} {
		_, err := walkChain(ctx, s.store, chain, 0, readable(func(m *manifest) error {
			live = append(live, m.Files...)
			for _, f := range m.Removes {
				removed[f.Path] = true
			}
			return nil
		}))
		if err != nil {
			return nil, nil, err
		}
	}
	// A file leaves the first of these for the second, so this order misses none.
	staged, err := s.store.List(ctx, stagingDir)
	if err != nil {
		return nil, nil, err
	}
	found, err := datafile.List(ctx, s.store)
	live = slices.DeleteFunc(live, func(f dataFile) bool {
		_, there := slices.BinarySearch(found, f.Path)
		if _, unpublished := slices.BinarySearch(staged, f.Staged); !there && !unpublished && !removed[f.Path] {
			missing = append(missing, f)
		}
		return removed[f.Path] || !there
	})
	return live, missing, err
}

// smallFiles gives those of each folder.
func (s *folderSink) smallFiles(live []dataFile) (folders [][]dataFile) {
	small := map[string][]dataFile{}
	for _, f := range live {
		if f.Bytes < s.format.TargetSize/2 {
			small[path.Dir(f.Path)] = append(small[path.Dir(f.Path)], f)
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(small)) {
		folders = append(folders, small[folder])
	}
	return folders
}

// A compaction is one call of Maintain.
type compaction struct {
	sink *folderSink
	sink.Maintenance
	upkeep *sink.Upkeep
	// written has the paths of its own files, which it may merge again.
	written map[string]bool
}

// compactFolder merges the files until no two of them can be.
func (c *compaction) compactFolder(ctx context.Context, small []dataFile) error {
	target := c.sink.format.TargetSize
	for len(small) > 1 {
		n, bytes := 0, int64(0)
		for ; n < min(len(small), maxMerged) && bytes < target; n++ {
			bytes += small[n].Bytes
		}
		r := rewritten{file: dataFile{Path: fmt.Sprint(len(c.written)), Bytes: bytes}, replaced: small[:n]}
		if c.Apply {
			var err error
			if r, err = c.sink.rewrite(ctx, c.Maintenance, small[:n]); err != nil {
				return err
			}
		}
		c.note(r)
		small = slices.Concat(r.unlike, small[n:])
		if len(r.replaced) > 0 && r.file.Bytes < target/2 {
			small = append(small, r.file)
		}
	}
	return nil
}

func (c *compaction) note(r rewritten) {
	u := c.upkeep
	u.Notes = append(u.Notes, r.damage...)
	if len(r.replaced) == 0 {
		return
	}
	for _, f := range r.replaced {
		if c.written[f.Path] {
			u.Written.Remove(f.Bytes)
		} else {
			u.Compacted.Add(f.Bytes)
		}
	}
	u.Written.Add(r.file.Bytes)
	c.written[r.file.Path] = true
}
