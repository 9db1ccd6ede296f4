package deltalog

import (
	"context"
	"errors"
	"io/fs"
	"strconv"
	"sync"
)

// A checkpoint rewrites every action of the table, so a fixed interval would
// make each commit's share grow with the table. The interval grows instead,
// keeping that share at actionsPerCommit, until readers would suffer.
const (
	minInterval, maxInterval = 10, 1000
	actionsPerCommit         = 50
)

func (l *Log) checkpointInterval() int64 {
	if n, err := strconv.ParseInt(l.Metadata.Configuration.Get("delta.checkpointInterval"), 10, 64); err == nil && n > 0 {
		return n
	}
	return min(max(l.hint.Size/actionsPerCommit, minInterval), maxInterval)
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
}

// checkpointIfDue starts a checkpoint of the head, which no commit waits for.
func (l *Log) checkpointIfDue(ctx context.Context) {
	b := l.builder
	b.mu.Lock()
	defer b.mu.Unlock()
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
	var file *actionWriter
	build := func(start checkpoint) (err error) {
		if start.Version < head.Version {
			file, err = f.merge(ctx, start, head)
		}
		return err
	}
	err := build(hint)
	if errors.Is(err, errDamaged) || errors.Is(err, fs.ErrNotExist) {
		var found listing
		if found, err = f.list(ctx, head.Version-1); err == nil {
			err = found.fromNewestStart(build)
		}
	}
	if err != nil || file == nil {
		return err
	}
	return f.publish(ctx, checkpoint{Version: head.Version, Size: file.rows}, file)
}

func (f folder) publish(ctx context.Context, c checkpoint, file *actionWriter) error {
	data, err := file.finish()
	if err != nil {
		return err
	}
	if err := f.store.Create(ctx, c.partName(1), data); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	if hint, err := f.readHint(ctx); err != nil || hint.Version >= c.Version {
		return err
	}
	// On a local disk Spark keeps a checksum of the hint, and stalls on a stale one.
	if err := f.store.Delete(ctx, Dir+"/._last_checkpoint.crc"); err != nil {
		return err
	}
	return f.putJSON(ctx, hintName, c)
}

// merge reconciles a checkpoint with the entries after it.
func (f folder) merge(ctx context.Context, start checkpoint, head Head) (*actionWriter, error) {
	file, err := newActionWriter(head)
	if err != nil {
		return nil, err
	}
	expiry := head.FileExpiry()
	return file, newReplay(f, head.Version).from(ctx, start, func(a Action) error {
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
}
