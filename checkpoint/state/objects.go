package state

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/backoff"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/sink"
)

// The folders of state in an object store. Each name starts with the number of
// the commit that it was written for.
const (
	manifestDir = "manifests"
	partDir     = "parts"
)

// objects is the folder that holds one database in an object store.
//
// Invariants:
//  1. The manifest with the highest number is the state, and is never deleted.
//  2. A commit creates the number after its writer's last, only if absent, and
//     counts once a listing shows none higher. So a writer that wins a number
//     which the clean-up has freed finds out, and no reader takes its manifest.
//  3. A part's name is never used twice. One that a commit leaves behind is in
//     no later commit, so it may be deleted after any pause.
type objects struct {
	store storage.Store
	root  string
}

func (o objects) String() string { return o.store.Path(o.root) }

func numbered(n int64) string { return fmt.Sprintf("%020d", n) }

// numberOf gives 0 for a name that is not Weir's.
func numberOf(name string) int64 {
	digits, _, _ := strings.Cut(name, "-")
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || digits != numbered(n) {
		return 0
	}
	return n
}

func (o objects) manifestName(n int64) string { return path.Join(o.root, manifestDir, numbered(n)) }
func (o objects) partName(name string) string { return path.Join(o.root, partDir, name) }

// A store waits out an outage by itself, so only a call that fails at once is made again.
const (
	tries    = 4
	retryFor = 10 * time.Second
)

var retryBackoff = backoff.Policy{Immediate: true, First: 2 * time.Millisecond, Factor: 5, Max: time.Second}

// retry makes a call to the store that may safely take effect twice.
func retry(ctx context.Context, call func() error) error {
	began := time.Now()
	for try := 1; ; try++ {
		err := call()
		if err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) {
			return err
		}
		if try == tries || time.Since(began) > retryFor || retryBackoff.Wait(ctx, try-1) != nil {
			return unreachable(err)
		}
	}
}

func unreachable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w; %w", err, flow.ErrUnreachable)
}

func (o objects) get(ctx context.Context, name string) (data []byte, err error) {
	err = retry(ctx, func() (err error) {
		data, err = o.store.Get(ctx, name)
		return err
	})
	return data, err
}

func (o objects) list(ctx context.Context, dir string) (names []string, err error) {
	err = retry(ctx, func() (err error) {
		names, err = o.store.List(ctx, path.Join(o.root, dir))
		return err
	})
	return slices.DeleteFunc(names, func(name string) bool { return numberOf(name) == 0 }), err
}

// last gives the highest manifest's number, or 0 if there is none.
func (o objects) last(ctx context.Context) (int64, error) {
	names, err := o.list(ctx, manifestDir)
	if len(names) == 0 {
		return 0, err
	}
	return numberOf(names[len(names)-1]), err
}

// head reads the highest manifest. One that cannot be read still has its number.
func (o objects) head(ctx context.Context) (manifest, error) {
	for gone := int64(0); ; {
		n, err := o.last(ctx)
		if n == 0 || err != nil {
			return manifest{}, err
		}
		data, err := o.get(ctx, o.manifestName(n))
		if errors.Is(err, fs.ErrNotExist) && n != gone {
			gone = n // a live writer has moved on
			continue
		}
		if err != nil {
			return manifest{Number: n}, err
		}
		m, err := decodeManifest(data, n)
		if err != nil {
			return manifest{Number: n}, fmt.Errorf("the state's manifest %s %w", o.store.Path(o.manifestName(n)), err)
		}
		return m, nil
	}
}

func (o objects) fenced() error {
	return fmt.Errorf("%w: another process has committed to the state in %s; run one copy of a job at a time", sink.ErrFenced, o)
}

func (o objects) deleted() error { return fmt.Errorf("state in %s: %w", o, errDeleted) }

// checkLast fails unless the highest manifest still has a number.
func (o objects) checkLast(ctx context.Context, n int64) error {
	switch last, err := o.last(ctx); {
	case err != nil:
		return err
	case last > n:
		return o.fenced()
	case last < n:
		return o.deleted()
	}
	return nil
}

// publish makes a manifest the state.
func (o objects) publish(ctx context.Context, m manifest) error {
	data, err := m.encode()
	if err != nil {
		return err
	}
	if err := o.create(ctx, o.manifestName(m.Number), data); err != nil {
		return err
	}
	switch names, err := o.list(ctx, manifestDir); {
	case err != nil:
		return err
	case len(names) > 0 && numberOf(names[len(names)-1]) > m.Number:
		return o.fenced()
	case !slices.Contains(names, numbered(m.Number)), m.Number > 1 && !slices.Contains(names, numbered(m.Number-1)):
		// The manifest must not outrank a history that has begun there since.
		return errors.Join(o.deleted(), o.store.Delete(ctx, o.manifestName(m.Number)))
	}
	return nil
}

// create reads back a name that is taken, which may be by a try whose reply was lost.
func (o objects) create(ctx context.Context, name string, data []byte) error {
	err := retry(ctx, func() error { return o.store.Create(ctx, name, data) })
	if errors.Is(err, fs.ErrNotExist) {
		return o.deleted()
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	found, err := o.get(ctx, name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if !bytes.Equal(found, data) {
		return o.fenced()
	}
	return retry(ctx, func() error { return o.store.Settle(ctx, path.Dir(name)) })
}

// deletesAtOnce keeps the clean-up ahead of a job that commits without a pause.
const deletesAtOnce = 8

// clean deletes what is older than a published commit, except the parts that it
// needs. Whatever it fails to delete is left to the next time.
func (o objects) clean(ctx context.Context, head int64, needed func(object string) bool) {
	parts, partsErr := o.list(ctx, partDir)
	manifests, err := o.list(ctx, manifestDir)
	// A writer that has been paused may be looking at another history.
	if !slices.Contains(manifests, numbered(head)) {
		parts, manifests = nil, nil
	}
	var deletes errgroup.Group
	deletes.SetLimit(deletesAtOnce)
	remove := func(name string) { deletes.Go(func() error { return o.store.Delete(ctx, name) }) }
	for _, name := range manifests {
		if n := numberOf(name); n < head {
			remove(o.manifestName(n))
		}
	}
	for _, name := range parts {
		if numberOf(name) <= head && !needed(name) {
			remove(o.partName(name))
		}
	}
	if err := errors.Join(partsErr, err, deletes.Wait()); err != nil && ctx.Err() == nil {
		slog.Warn("old files of the state could not be deleted yet", "state", o.String(), "error", err.Error())
	}
}
