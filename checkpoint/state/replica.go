package state

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/engine/flow"
)

// A snapshot is due after snapshotCommits, or once the changes since the last
// weigh half of the state and minSnapshotBytes. Commits wait for it only at
// overdueFactor times that, which bounds the folder and the time of a restore.
const (
	snapshotCommits  = 64
	minSnapshotBytes = 4 << 20
	overdueFactor    = 4
)

// The clean-up follows each snapshot, and otherwise every cleanCommits.
// Close waits for it up to cleanFor.
const (
	cleanCommits = 16
	cleanFor     = 5 * time.Second
)

// A replica is open state in an object store. It reads only its cache, which
// takes each commit after the object store has.
type replica struct {
	*store
	place    *remote
	transfer transfer
	head     manifest
	// base is the head's snapshot, and next is nil unless another is on its way.
	base snapshot
	next *snapshotJob
	// purged says that the cache has lost entries which the head still has.
	purged bool
	// failed is the error of a commit, after which head and cache may differ.
	failed error

	// background ends with Close.
	background context.Context
	cancel     context.CancelFunc
	// cleaned is closed unless a clean-up is running. cleanAt is the next one's commit.
	cleaned chan struct{}
	cleanAt int64
}

func newReplica(place *remote, t transfer, cache *store, head manifest, files []file) *replica {
	r := &replica{store: cache, place: place, transfer: t, head: head, base: snapshot{ref: head.Snapshot, files: files}}
	r.background, r.cancel = context.WithCancel(context.Background())
	r.cleaned = make(chan struct{})
	close(r.cleaned)
	return r
}

func (r *replica) Check(ctx context.Context) error {
	if err := r.place.checkLast(ctx, r.head.Number); err != nil {
		return err
	}
	return unreachable(r.store.Check(ctx))
}

func (r *replica) Purge(ctx context.Context, space flow.Space, keep func(key []byte) bool) error {
	r.next.abandon()
	r.next, r.purged = nil, true
	return r.store.Purge(ctx, space, keep)
}

func (r *replica) Close() error {
	r.next.abandon()
	limit := time.AfterFunc(cleanFor, r.cancel)
	<-r.cleaned
	limit.Stop()
	r.cancel()
	return r.store.Close()
}

func (r *replica) Begin() flow.Changes { return replicaChanges{r.newChanges(), r} }

type replicaChanges struct {
	*changes
	replica *replica
}

func (c replicaChanges) Commit(ctx context.Context, stamp []byte) error {
	r := c.replica
	if r.failed == nil {
		r.failed = r.commit(ctx, c.changes, stamp)
	}
	return r.failed
}

func (r *replica) commit(ctx context.Context, c *changes, stamp []byte) error {
	set := changeSet{commit: commit{r.head.Number + 1, rand.Text()}, Dropped: c.dropped}
	mark, err := json.Marshal(set.commit)
	if err != nil {
		return err
	}
	d, err := c.seal(entry{commitKey, mark}, entry{stampKey, stamp})
	if err != nil {
		return err
	}
	if set.Files, err = r.transfer.newUpload(set.Number).send(ctx, contentsOf(d, set.Number)...); err != nil {
		return err
	}
	if err := r.tendSnapshot(ctx); err != nil {
		return err
	}
	m := r.head.rebase(r.base.ref)
	m.Number, m.Stamp, m.Changes = set.Number, stamp, append(m.Changes, set)
	if err := r.place.publish(ctx, m); err != nil {
		return err
	}
	r.head, r.purged = m, false
	r.place.seen.Store(&m.Number)
	r.startCleaning()
	return unreachable(r.apply(ctx, d))
}

// contentsOf names the files of a commit apart from those of any other.
func contentsOf(d delta, number int64) (contents []content) {
	if d.batch != nil {
		return []content{{name: fmt.Sprint(number, batchSuffix), data: d.batch.Repr()}}
	}
	for _, path := range d.tables {
		contents = append(contents, content{name: fmt.Sprint(number, "-", filepath.Base(path)), path: path})
	}
	return contents
}

// tendSnapshot starts a snapshot that is due, and makes one that is ready the base.
func (r *replica) tendSnapshot(ctx context.Context) error {
	if len(r.head.Changes) == 0 {
		return nil // the state is empty
	}
	size := r.Size()
	debt := r.debt(size)
	shrunk := r.base.ref.Bytes > max(2*size, minSnapshotBytes)
	if r.next == nil && (debt >= 1 || shrunk || r.purged) {
		r.next = startSnapshot(r.background, r.transfer, r.store, r.head.Number, r.base)
	}
	if r.next == nil || !r.next.finished() && debt < overdueFactor && !r.purged {
		return nil
	}
	select {
	case <-r.next.done:
	case <-ctx.Done():
		return ctx.Err()
	}
	job := r.next
	job.cancel()
	if job.err != nil {
		return job.err
	}
	r.base, r.next, r.cleanAt = job.result, nil, 0
	return nil
}

// debt measures the changes since the last snapshot. At 1, the next is due.
func (r *replica) debt(size int64) float64 {
	var bytes int64
	for _, p := range partsOf(changedFiles(r.head.Changes)) {
		bytes += p.Bytes
	}
	return max(float64(len(r.head.Changes))/snapshotCommits, float64(bytes)/float64(max(size/2, minSnapshotBytes)))
}

// startCleaning deletes in the background what the head does not need, if that is due.
func (r *replica) startCleaning() {
	if r.head.Number < r.cleanAt {
		return
	}
	select {
	case <-r.cleaned:
	default:
		return
	}
	needed := map[string]bool{}
	for _, p := range partsOf(slices.Concat(r.base.files, []file{r.base.ref.Index}, changedFiles(r.head.Changes))) {
		needed[p.Object] = true
	}
	head, uploading, done := r.head.Number, r.next, make(chan struct{})
	r.cleaned, r.cleanAt = done, head+cleanCommits
	go func() {
		defer close(done)
		r.place.clean(r.background, head, func(object string) bool {
			return needed[object] || uploading != nil && strings.HasPrefix(object, uploading.prefix)
		})
	}()
}
