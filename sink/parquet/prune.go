package parquet

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"

	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/sink"
)

// maxPruned bounds what one commit does for a chain that has never been pruned.
const maxPruned = 10 * blockManifests

// prunable gives the end that the archive should have.
func (c *chain) prunable() int64 { return max(0, c.length/blockManifests-1) * blockManifests }

// pruneIfDue follows a commit, which a failure here does not concern.
func (s *folderSink) pruneIfDue(ctx context.Context, c *chain) {
	if c.prunable() <= c.archived || c.length < c.pruneAt {
		return
	}
	if err := s.prune(ctx, c); err != nil && ctx.Err() == nil {
		c.pruneAt = c.length + blockManifests
		s.config.Logger.Warn("could not archive old manifests", "sink", s.String(), "error", err.Error())
	}
}

// prune archives and deletes some of the oldest manifests, unless another process is first.
func (s *folderSink) prune(ctx context.Context, c *chain) error {
	// The files of an archived manifest can no longer be published.
	if err := s.sweep(ctx, c); err != nil {
		return err
	}
	if err := s.store.Settle(ctx, stagingDir); err != nil {
		return err
	}
	a := c.archive()
	listing, err := a.list(ctx, a.dir())
	if err != nil {
		return err
	}
	c.archived = listing.last().until
	due := span{c.archived, min(c.prunable(), c.archived+maxPruned)}
	if due.from >= due.until {
		return nil
	}
	lines, kept, err := c.summarize(ctx, due)
	if err != nil {
		return err
	}
	if gone, err := c.isArchived(ctx, due.from); gone || err != nil {
		return err
	}
	for _, n := range kept {
		if err := a.keep(ctx, n); err != nil {
			return err
		}
	}
	err = a.extend(ctx, listing, due.until, lines)
	if errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) {
		if gone, _ := c.isArchived(ctx, due.from); gone {
			return nil
		}
	}
	if err != nil {
		return err
	}
	c.archived = due.until
	return c.deleteArchived(ctx, due, append(kept, listing.kept...))
}

// summarize gives the archive's lines for some manifests, and those that must stay:
// a damaged one, and the first after those of version 1, whose writers do not know
// of the archive and so must not find that number free.
func (c *chain) summarize(ctx context.Context, s span) (lines []byte, kept []int64, _ error) {
	var compressed bytes.Buffer
	text := gzip.NewWriter(&compressed)
	encoder := json.NewEncoder(text)
	var before *manifest
	// One more is read, since it may be the one that follows version 1.
	for from := s.from; from <= s.until; from += parallelRequests {
		manifests, problems, err := readManifests(ctx, c.store, c.name, span{from, min(from+parallelRequests, s.until+1)})
		if err != nil {
			return nil, nil, err
		}
		for i, m := range manifests {
			line := archived{Version: manifestVersion, Number: from + int64(i)}
			if errors.Is(problems[i], errDamaged) || m != nil && before != nil && before.Version < m.Version {
				kept = append(kept, line.Number)
			}
			if m != nil {
				line.Manifest, before = m.withPositions(nil, nil, false), m
				line.Manifest.Receipt.Rereads, line.Manifest.Receipt.Replayed = sink.Rereads{}, nil
			}
			if line.Number == s.until {
				break
			}
			if err := encoder.Encode(line); err != nil {
				return nil, nil, err
			}
		}
	}
	err := text.Close()
	return compressed.Bytes(), kept, err
}

// deleteArchived also finds what a crash or a stale writer has left, once the
// chain's folder is small enough to list.
func (c *chain) deleteArchived(ctx context.Context, s span, kept []int64) (err error) {
	var numbers []int64
	if s.until < c.prunable() {
		for n := s.from; n < s.until; n++ {
			numbers = append(numbers, n)
		}
	} else if numbers, err = listManifests(ctx, c.store, c.name); err != nil {
		return err
	}
	var names []string
	for _, n := range numbers {
		if n < s.until && !slices.Contains(kept, n) {
			names = append(names, manifestName(c.name, n))
		}
	}
	return storage.DeleteAll(ctx, c.store, names)
}
