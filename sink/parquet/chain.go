package parquet

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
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
//  2. No manifest is deleted: its number could then be won a second time.
//  3. The files of manifest n are published before n+1 is created.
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
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// chainName gives a folder name that people recognize, and that keeps any two
// jobs apart even on a file system that ignores letter case.
func chainName(job string) string {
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
		case !there: // the folder was emptied or restored under a running job
			c.length, c.head, c.published = 0, nil, 0
		}
	}
	length, err := c.measure(ctx, c.length)
	if err == nil && c.length == 0 {
		length, err = c.measurePastHoles(ctx, length)
	}
	if err != nil || length == c.length {
		return err
	}
	head, err := readManifest(ctx, c.store, manifestName(c.name, length-1))
	if err == nil {
		c.length, c.head = length, head
	}
	return err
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
	if length == 0 {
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
	for stride := int64(1); stride <= 2*length; stride *= 2 {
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

// extend creates manifest n. The error wraps fs.ErrExist if it was too late.
func (c *chain) extend(ctx context.Context, n int64, m *manifest) error {
	data, err := json.Marshal(m)
	if err == nil {
		err = c.store.Create(ctx, manifestName(c.name, n), append(data, '\n'))
	}
	if err == nil {
		c.length, c.head = n+1, m
	}
	return err
}
