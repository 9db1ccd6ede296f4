package deltalog

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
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

// checkpointIfDue starts a checkpoint of the head, which no commit waits for.
func (l *Log) checkpointIfDue(ctx context.Context) {
	if l.Version-max(l.hint.Version, l.attempted) < l.checkpointInterval() {
		return
	}
	if l.building != nil {
		select {
		case <-l.building:
		default:
			return
		}
	}
	version, hint, settings, done := l.Version, l.hint, l.Metadata.Configuration, make(chan struct{})
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	l.attempted, l.building, l.unwanted, l.giveUp = version, done, ctx.Done(), cancel
	go func() {
		defer close(done)
		defer cancel()
		if err := l.writeCheckpoint(lasting, version, hint, settings); err != nil {
			l.logger.Warn("could not write a checkpoint of a Delta log, so reading the table may be slower",
				"table", l.store.Path(""), "version", version, "error", err)
		}
	}()
}

// Wait returns once no checkpoint is being written. It gives one up if the
// context of its commit ends, since a store in an outage could hold it for minutes.
func (l *Log) Wait() {
	if l.building == nil {
		return
	}
	select {
	case <-l.building:
	case <-l.unwanted:
		l.giveUp()
		<-l.building
	}
}

// writeCheckpoint runs beside commits, so of l it uses only the store.
func (l *Log) writeCheckpoint(ctx context.Context, version int64, hint checkpoint, settings Texts) error {
	if strings.EqualFold(settings.Get("delta.checkpoint.writeStatsAsStruct"), "true") ||
		strings.EqualFold(settings.Get("delta.checkpoint.writeStatsAsJson"), "false") {
		return errors.New("the table sets delta.checkpoint.writeStatsAsStruct or writeStatsAsJson, and Weir writes " +
			"statistics only as JSON; unset them, or let another client write checkpoints")
	}
	expired := expiry(settings.Get("delta.deletedFileRetentionDuration"))
	var file *actionWriter
	build := func(start checkpoint) (err error) {
		if start.Version < version {
			file, err = l.merge(ctx, start, version, expired)
		}
		return err
	}
	err := build(hint)
	if errors.Is(err, errDamaged) || errors.Is(err, fs.ErrNotExist) {
		var names []string
		if names, err = l.store.List(ctx, Dir); err == nil {
			found := parseListing(names)
			found.starts = slices.DeleteFunc(found.starts, func(c checkpoint) bool { return c.Version >= version })
			err = found.fromNewestStart(build)
		}
	}
	if err != nil || file == nil {
		return err
	}
	return l.publish(ctx, checkpoint{Version: version, Size: file.rows}, file)
}

func (l *Log) publish(ctx context.Context, c checkpoint, file *actionWriter) error {
	data, err := file.finish()
	if err != nil {
		return err
	}
	if err := l.store.Create(ctx, c.partName(1), data); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	if hint, err := l.readHint(ctx); err != nil || hint.Version >= c.Version {
		return err
	}
	// On a local disk Spark keeps a checksum of the hint, and stalls on a stale one.
	if err := l.store.Delete(ctx, Dir+"/._last_checkpoint.crc"); err != nil {
		return err
	}
	return l.putJSON(ctx, hintName, c)
}

// merge reconciles a checkpoint with the entries after it. It goes from the
// newest action to the oldest, and remembers only a hash of each subject, since
// the entries may name millions of files.
func (l *Log) merge(ctx context.Context, start checkpoint, version, expired int64) (*actionWriter, error) {
	file, err := newActionWriter()
	if err != nil {
		return nil, err
	}
	keep := func(a Action) error {
		switch {
		case a.Domain != nil && a.Domain.Removed:
			return nil
		case a.Remove != nil && a.Remove.DeletionTimestamp != nil && *a.Remove.DeletionTimestamp < expired:
			return nil
		case a.Remove != nil:
			a.Remove.DataChange = false
		case a.Add != nil:
			a.Add.DataChange = false
		}
		return file.write(a)
	}
	newer := map[subjectHash]bool{hashOf(""): true}
	for v := version; v > start.Version; v-- {
		_, actions, err := l.readEntry(ctx, v)
		if err != nil {
			return nil, err
		}
		for _, a := range slices.Backward(actions) {
			if subject := hashOf(a.subject()); !newer[subject] {
				newer[subject] = true
				if err := keep(a); err != nil {
					return nil, err
				}
			}
		}
	}
	delete(newer, hashOf(""))
	return file, l.readCheckpoint(ctx, start, true, func(a Action) error {
		if a.Add != nil && a.Add.DeletionVector != nil && a.Add.Stats == nil {
			return fmt.Errorf("file %s has a deletion vector, but no statistics as JSON", a.Add.Path)
		}
		if newer[hashOf(a.subject())] {
			return nil
		}
		return keep(a)
	})
}

type subjectHash [16]byte

func hashOf(subject string) subjectHash {
	sum := sha256.Sum256([]byte(subject))
	return subjectHash(sum[:])
}

// subject is the same for two actions if the later replaces the earlier, and
// empty for one that is no part of the table's state.
func (a Action) subject() string {
	switch {
	case a.Protocol != nil:
		return "1 protocol"
	case a.Metadata != nil:
		return "2 metaData"
	case a.Txn != nil:
		return "3 " + a.Txn.AppID
	case a.Domain != nil:
		return "4 " + a.Domain.Domain
	case a.Add != nil:
		return fileSubject(a.Add.Path, a.Add.DeletionVector)
	case a.Remove != nil:
		return fileSubject(a.Remove.Path, a.Remove.DeletionVector)
	}
	return ""
}

// fileSubject decodes the path, since clients differ in what they escape.
func fileSubject(path string, v *DeletionVector) string {
	if decoded, err := url.PathUnescape(path); err == nil {
		path = decoded
	}
	if v != nil {
		path += "\x00" + v.StorageType + v.PathOrInlineDv
		if v.Offset != nil {
			path += fmt.Sprint("@", *v.Offset)
		}
	}
	return "5 " + path
}

var intervalUnits = map[string]time.Duration{
	"week": 7 * 24 * time.Hour, "day": 24 * time.Hour, "hour": time.Hour,
	"minute": time.Minute, "second": time.Second, "millisecond": time.Millisecond,
}

// expiry returns the time in milliseconds before which tombstones have expired.
// Under a retention that it cannot read, none has: keeping one is always safe.
func expiry(retention string) int64 {
	words := strings.Fields(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(retention)), "interval"))
	if retention == "" {
		words = []string{"1", "week"}
	}
	if len(words) == 0 || len(words)%2 != 0 {
		return 0
	}
	at := time.Now().UnixMilli()
	for pair := range slices.Chunk(words, 2) {
		n, err := strconv.ParseUint(pair[0], 10, 31)
		unit, known := intervalUnits[strings.TrimSuffix(pair[1], "s")]
		if at -= int64(n) * unit.Milliseconds(); err != nil || !known || at < 0 {
			return 0
		}
	}
	return at
}
