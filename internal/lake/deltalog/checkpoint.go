package deltalog

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"strconv"
	"sync"

	"github.com/weir/weir/internal/storage"
)

// A checkpoint rewrites every action of the table, so a fixed interval would
// make each commit's share grow with the table. The interval grows instead,
// keeping that share at actionsPerCommit. Past longInterval that would cost
// readers too much, so it grows only as far as keeps the share at rewritesPerAction
// for each of the commit's own. The entries are then that small a part of what they read.
const (
	minInterval, longInterval           = 10, 1000
	actionsPerCommit, rewritesPerAction = 50, 100
)

// checkpointInterval needs the builder's lock.
func (l *Log) checkpointInterval() int64 {
	if n, err := strconv.ParseInt(l.Metadata.Configuration.Get("delta.checkpointInterval"), 10, 64); err == nil && n > 0 {
		return n
	}
	interval := max(l.hint.Size/actionsPerCommit, minInterval)
	usual := max(1, l.builder.actions/max(1, l.builder.commits))
	return min(interval, max(l.hint.Size/(rewritesPerAction*usual), longInterval))
}

// A checkpointBuilder is the checkpoint that a log and its forks are writing, or wrote last.
type checkpointBuilder struct {
	mu sync.Mutex
	// attempted is its version, and building is closed when it has ended.
	attempted int64
	building  chan struct{}
	// unwanted is closed with the context of the commit that began it, and giveUp ends it.
	unwanted <-chan struct{}
	giveUp   context.CancelFunc
	// commits counts this process's since the checkpoint began, and actions what they held.
	commits, actions int64
}

// checkpointIfDue follows a commit of so many actions. No commit waits for the checkpoint that it starts.
func (l *Log) checkpointIfDue(ctx context.Context, actions int) {
	b := l.builder
	b.mu.Lock()
	defer b.mu.Unlock()
	b.commits, b.actions = b.commits+1, b.actions+int64(actions)
	// A later attempt than the head was for a table that has been replaced.
	if b.attempted > l.Version {
		b.attempted = 0
	}
	if l.Version-max(l.hint.Version, b.attempted) < l.checkpointInterval() {
		return
	}
	if b.building != nil {
		select {
		case <-b.building:
		default:
			return
		}
	}
	head, hint, done := Head{Version: l.Version, Protocol: l.Protocol, Metadata: l.Metadata}, l.hint, make(chan struct{})
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	b.attempted, b.building, b.unwanted, b.giveUp = head.Version, done, ctx.Done(), cancel
	b.commits, b.actions = 0, 0
	go func() {
		defer close(done)
		defer cancel()
		if err := l.writeCheckpoint(lasting, head, hint); err != nil && lasting.Err() == nil {
			l.logger.Warn("could not write a checkpoint of a Delta log, so reading the table may be slower",
				"table", l.store.Path(""), "version", head.Version, "error", err)
		}
	}()
}

// Wait returns once no checkpoint is being written. It gives one up if the
// context of its commit ends, since a store in an outage could hold it for minutes.
func (l *Log) Wait() {
	b := l.builder
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.building == nil {
		return
	}
	select {
	case <-b.building:
	case <-b.unwanted:
		b.giveUp()
		<-b.building
	}
}

// writeCheckpoint starts from the hint if it can, which spares it a listing.
func (f folder) writeCheckpoint(ctx context.Context, head Head, hint checkpoint) error {
	made := checkpoint{Version: head.Version}
	build := func(start checkpoint) error {
		if start.Version >= head.Version {
			return fs.ErrExist
		}
		return storage.CreateFrom(ctx, f.store, made.partName(1), func(out io.Writer) (err error) {
			made.Size, err = f.merge(ctx, start, head, out)
			return err
		})
	}
	err := build(hint)
	if errors.Is(err, errDamaged) || errors.Is(err, fs.ErrNotExist) {
		var found listing
		if found, err = f.list(ctx, head.Version-1); err == nil {
			err = found.fromNewestStart(build)
		}
	}
	if errors.Is(err, fs.ErrExist) { // another writer has made it
		return nil
	}
	if err != nil {
		return err
	}
	return f.advanceHint(ctx, made)
}

func (f folder) advanceHint(ctx context.Context, c checkpoint) error {
	if hint, err := f.readHint(ctx); err != nil || hint.Version >= c.Version {
		return err
	}
	// On a local disk Spark keeps a checksum of the hint, and stalls on a stale one.
	if err := f.store.Delete(ctx, Dir+"/._last_checkpoint.crc"); err != nil {
		return err
	}
	return f.putJSON(ctx, hintName, c)
}

// merge reconciles a checkpoint with the entries after it, and counts the actions that it writes.
func (f folder) merge(ctx context.Context, start checkpoint, head Head, out io.Writer) (int64, error) {
	file, err := newActionWriter(out, head)
	if err != nil {
		return 0, err
	}
	expiry := head.FileExpiry()
	err = newReplay(f, head.Version, everything).from(ctx, start, func(a Action) error {
		switch {
		case a.Domain != nil && a.Domain.Removed:
			return nil
		case a.Remove != nil && a.Remove.Expired(expiry):
			return nil
		case a.Remove != nil:
			a.Remove.DataChange = false
		case a.Add != nil:
			a.Add.DataChange = false
		}
		return file.write(a)
	})
	if err != nil {
		return 0, err
	}
	return file.rows, file.finish()
}
