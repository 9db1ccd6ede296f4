package state

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/weir/weir/engine/flow"
)

// remote is a place for state in an object store, with a cache on a disk.
type remote struct {
	objects
	// cacheRoot is empty for the default.
	cacheRoot string
	// seen is the number of the last manifest that an Open found or a store
	// committed, and nil before the first Open.
	seen atomic.Pointer[int64]
}

func (r *remote) Peek(ctx context.Context) ([]byte, error) {
	m, err := r.head(ctx)
	return m.Stamp, err
}

func (r *remote) Open(ctx context.Context, use flow.Use) (flow.Store, error) {
	head, err := r.startFrom(ctx, use.Fresh)
	if err != nil {
		return nil, err
	}
	cache, lock, err := lockCache(r.cacheRoot, r.String())
	if err != nil {
		return nil, err
	}
	t := newTransfer(r.objects, use.Memory)
	restore := restorer{transfer: t, cache: cache, use: use, head: head}
	local, files, err := restore.open(ctx)
	if err != nil {
		// A live writer deletes the files that it has replaced.
		if last, unlisted := r.last(ctx); unlisted == nil && last > head.Number {
			err = r.fenced()
		}
		return nil, errors.Join(err, lock.Close())
	}
	local.lock = lock
	return newReplica(r, t, local, head, files), nil
}

// startFrom returns the manifest that the next commit follows. A fresh start gives
// up only what this process has seen, and not what another has committed since.
func (r *remote) startFrom(ctx context.Context, fresh bool) (manifest, error) {
	if !fresh {
		head, err := r.head(ctx)
		r.seen.Store(&head.Number)
		return head, err
	}
	last, err := r.last(ctx)
	if seen := r.seen.Load(); err == nil && seen != nil && last > *seen {
		err = r.fenced()
	}
	return manifest{Number: last}, err
}
