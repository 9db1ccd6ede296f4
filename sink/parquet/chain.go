package parquet

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/sink"
)

const chainsDir = "_weir/jobs"

// A chain is one job's manifests, numbered from 0.
//
// Invariants:
//  1. Manifest n is created only if absent, by a writer that has read n-1.
//     That creation is the atomic compare-and-write of a commit.
//  2. Old manifests go into the [archive] and are deleted, so a stale writer may
//     win a number a second time. It finds that out before it publishes.
//  3. The files of manifest n are published before n+1 is created.
//  4. The first manifest of each block has a whole receipt, and the archive ends
//     between two blocks. So no receipt depends on a deleted one.
type chain struct {
	store storage.Store
	name  string
	// length counts the manifests known, and head is the last of them.
	length int64
	head   *manifest
	// published counts the manifests whose files are known to have their names.
	published int64
	// litter says that staged files of a batch that was then still open were seen.
	litter bool
	// archived is the archive's end as last seen, and pruneAt the least length at
	// which to try again after a failure to move it.
	archived, pruneAt int64
}

// blockManifests is how many make a block. A chain keeps between one and two blocks.
const blockManifests = 100

// errArchived is the error of a writer whose slot was decided long ago.
var errArchived = errors.New("the manifest's number is in the archive")

func (c *chain) archive() archive { return archive{c.store, c.name} }

// isArchived looks up whether the archive has passed a manifest.
func (c *chain) isArchived(ctx context.Context, n int64) (bool, error) {
	end, err := c.archive().end(ctx)
	if err == nil {
		c.archived = end
	}
	return n < end, err
}

func (c *chain) forget() { c.length, c.head, c.published = 0, nil, 0 }

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// chainName gives a folder name that people recognize, and that keeps any two
// jobs apart even on a file system that ignores letter case.
func chainName(job string) string {
	if replayed, isReplay := sink.ReplayedJob(job); isReplay {
		return chainName(replayed) + "-replays"
	}
	readable := unsafeInName.ReplaceAllString(job, "_")
	sum := sha256.Sum256([]byte(job))
	return fmt.Sprintf("%.48s-%x", readable, sum[:8])
}

func chainDir(name string) string { return chainsDir + "/" + name }

func manifestName(chain string, n int64) string {
	return fmt.Sprintf("%s/%020d.json", chainDir(chain), n)
}

func (c *chain) receipt() *sink.Receipt {
	if c.head == nil {
		return nil
	}
	return c.head.Receipt
}

// refresh finds the head, which other processes may have moved.
func (c *chain) refresh(ctx context.Context) error {
	if c.length > 0 {
		switch there, err := c.has(ctx, c.length-1); {
		case err != nil:
			return err
		case !there: // it is archived, or the folder was emptied or restored under a running job
			c.forget()
		}
	}
	for {
		length, err := c.findLength(ctx)
		if err != nil || length == c.length {
			return err
		}
		head, readErr := c.load(ctx, length-1)
		endBefore := c.archived
		gone, err := c.isArchived(ctx, length-1)
		switch {
		case err != nil:
			return err
		case !gone && readErr != nil:
			return readErr
		case !gone:
			c.length, c.head = length, head
			return nil
		case c.length == 0 && c.archived == endBefore:
			return fmt.Errorf("%s has lost the job's manifests from number %d on; restore them from a copy, or delete %s too, "+
				"and the job takes the folder for a new one", c.store.Path(chainDir(c.name)), c.archived, c.store.Path(c.archive().dir()))
		}
		c.forget()
	}
}

func (c *chain) findLength(ctx context.Context) (length int64, err error) {
	if c.length > 0 {
		return c.measure(ctx, c.length)
	}
	if c.archived, err = c.archive().end(ctx); err != nil {
		return 0, err
	}
	if length, err = c.measure(ctx, c.archived); err != nil {
		return 0, err
	}
	length, err = c.measurePastHoles(ctx, length)
	return max(length, c.archived), err
}

// load reads a manifest, and as many before it as its receipt needs.
func (c *chain) load(ctx context.Context, n int64) (*manifest, error) {
	if c.head != nil && n == c.length-1 {
		return c.head, nil
	}
	name := manifestName(c.name, n)
	m, err := readManifest(ctx, c.store, name)
	switch {
	case err != nil || !m.ChangedOnly:
		return m, err
	case n%blockManifests == 0:
		return nil, damaged(c.store, name, errors.New("its receipt is not whole"))
	}
	before, err := c.load(ctx, n-1)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, damaged(c.store, chainDir(c.name), fmt.Errorf("manifest %d is missing, and holds part of the job's receipt", n-1))
	}
	if err != nil {
		return nil, err
	}
	return m.completed(before.Receipt), nil
}

// measure returns the first number from known on that has no manifest. It
// gallops and then bisects, so a million manifests take forty lookups.
func (c *chain) measure(ctx context.Context, known int64) (int64, error) {
	absent := known
	for stride := int64(1); ; stride *= 2 {
		there, err := c.has(ctx, absent)
		if err != nil {
			return 0, err
		}
		if !there {
			break
		}
		known, absent = absent+1, absent+stride
	}
	for known < absent {
		middle := known + (absent-known)/2
		there, err := c.has(ctx, middle)
		if err != nil {
			return 0, err
		}
		if there {
			known = middle + 1
		} else {
			absent = middle
		}
	}
	return known, nil
}

// measurePastHoles guards against a clean-up that has deleted manifests, which
// would make an old one pass for the head and its successors' rows be repeated.
func (c *chain) measurePastHoles(ctx context.Context, length int64) (int64, error) {
	if length == c.archived {
		names, err := c.store.List(ctx, chainDir(c.name))
		names = slices.DeleteFunc(names, func(n string) bool { return strings.HasPrefix(n, ".") })
		if err != nil || len(names) == 0 {
			return 0, err
		}
		last := names[len(names)-1]
		if _, err := fmt.Sscanf(last, "%d.json", &length); err != nil {
			return 0, fmt.Errorf("%s is not a manifest; move it away", c.store.Path(chainDir(c.name)+"/"+last))
		}
		return c.measure(ctx, length)
	}
	for stride := int64(1); stride <= 2*(length-c.archived); stride *= 2 {
		there, err := c.has(ctx, length+stride)
		if err == nil && there {
			if length, err = c.measure(ctx, length+stride); err == nil {
				return c.measurePastHoles(ctx, length)
			}
		}
		if err != nil {
			return 0, err
		}
	}
	return length, nil
}

func (c *chain) has(ctx context.Context, n int64) (bool, error) {
	return c.store.Exists(ctx, manifestName(c.name, n))
}

// extend creates manifest n, which follows a receipt. The error wraps fs.ErrExist
// or errArchived if it was too late.
func (c *chain) extend(ctx context.Context, n int64, m *manifest, before *sink.Receipt) error {
	stored := m
	if n%blockManifests != 0 {
		stored = m.shortened(before)
	}
	data, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	if err := c.store.Create(ctx, manifestName(c.name, n), append(data, '\n')); err != nil {
		return err
	}
	if err := c.confirm(ctx, n); err != nil {
		return err
	}
	c.length, c.head = n+1, m
	return nil
}

// confirm comes between the creation of a manifest and the publishing of its files.
func (c *chain) confirm(ctx context.Context, n int64) error {
	gone, err := c.isArchived(ctx, n)
	if !gone {
		return err
	}
	c.forget()
	_ = c.store.Delete(ctx, manifestName(c.name, n)) // it counts for nothing, and the next pruning deletes it too
	return errArchived
}
