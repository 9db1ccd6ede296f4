package sparklog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"
)

var errMissing = errors.New("the entry is missing, so Spark cannot read the folder")

// Append adds the entry of a batch after the last. Readers need every id, so
// any between the two get empty entries. If another writer was first to the
// batch, the error wraps fs.ErrExist.
func (l *Log) Append(ctx context.Context, id int64, files []File) error {
	if err := l.prepare(ctx, id); err != nil {
		return err
	}
	for next := l.Last() + 1; next < id; next++ {
		if err := l.appendOne(ctx, next, nil); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return l.appendOne(ctx, id, files)
}

func (l *Log) prepare(ctx context.Context, id int64) error {
	if id > maxID {
		return fmt.Errorf("%s cannot take batch %d, as Spark's readers count only to %d; write to another folder", l, id, maxID)
	}
	if err := l.findRoot(ctx); err != nil {
		return err
	}
	// The last entry may be a killed process's, which has not made it durable.
	return l.store.Settle(ctx, Dir)
}

func (l *Log) appendOne(ctx context.Context, id int64, files []File) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	entry, compact := []byte(header), (id+1)%l.interval() == 0
	if compact {
		for _, earlier := range l.needed() {
			text, err := l.readBody(ctx, earlier)
			if err != nil {
				return err
			}
			entry = append(entry, text...)
		}
	}
	err := l.create(ctx, id, compact, appendFiles(entry, l.root, files, time.Now()))
	if err == nil && compact {
		return l.cleanUp(ctx)
	}
	return err
}

// Begin gives a log that has not begun the entries that it lacks up to a batch,
// or up to its last if that is later. The first of them lists the files, and is
// written last: until then readers fail, and do not miss rows.
func (l *Log) Begin(ctx context.Context, id int64, files []File) error {
	if err := l.prepare(ctx, id); err != nil {
		return err
	}
	last := max(id, l.Last())
	start := l.start(last)
	if l.First() >= 0 && l.First() <= start {
		return l.damaged(entryName(start, start > 0), errMissing)
	}
	for id := last; id >= start; id-- {
		entry := []byte(header)
		if id == start {
			entry = appendFiles(entry, l.root, files, time.Now())
		}
		if l.has(id) {
			continue
		}
		if err := l.create(ctx, id, id == start && id > 0, entry); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

func (l *Log) create(ctx context.Context, id int64, compact bool, entry []byte) error {
	// The checksum of a deleted entry would make Spark refuse the new one.
	name := entryName(id, compact)
	if err := l.deleteChecksum(ctx, name); err != nil {
		return err
	}
	err := l.store.Create(ctx, Dir+"/"+name, entry)
	if err == nil || errors.Is(err, fs.ErrExist) {
		l.add(id, compact)
		l.Present = true
	}
	return err
}

func (l *Log) deleteChecksum(ctx context.Context, name string) error {
	if !l.checksums[name] {
		return nil
	}
	return l.store.Delete(ctx, Dir+"/."+name+".crc")
}

// Entries that a compact one has replaced stay for readers that are under way.
// The first two limits are Spark's; the third keeps fast batches from filling a disk.
const (
	minKept = 100
	keptFor = 10 * time.Minute
	maxKept = 1000
)

// cleanUp always leaves two compact entries, which give the interval.
func (l *Log) cleanUp(ctx context.Context) error {
	if len(l.compacts) < 2 {
		return nil
	}
	spared := min(l.compacts[len(l.compacts)-2], l.start(l.Last()-minKept))
	doomed := 0
	for i, id := range l.ids {
		if id >= spared {
			break
		}
		if id > l.Last()-maxKept {
			if l.isCompact(id) {
				continue
			}
			// A store gives no times, but the files in an entry are about as old as it.
			files, _ := l.Read(ctx, id) // an entry of unknown age goes with a later one
			if len(files) == 0 {
				continue
			}
			if time.Since(files[0].modified) < keptFor {
				break
			}
		}
		doomed = i + 1
	}
	for range doomed {
		id := l.ids[0]
		name := entryName(id, l.isCompact(id))
		if err := errors.Join(l.deleteChecksum(ctx, name), l.store.Delete(ctx, Dir+"/"+name)); err != nil {
			return err
		}
		l.ids, l.compacts = l.ids[1:], slices.DeleteFunc(l.compacts, func(c int64) bool { return c == id })
	}
	return nil
}
