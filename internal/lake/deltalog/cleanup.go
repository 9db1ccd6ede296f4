package deltalog

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/storage"
)

// checkpointGrace keeps the files of a checkpoint that is being written: a day before the last midnight.
const checkpointGrace = 48 * time.Hour

// A History is the entries that lead without a gap to a snapshot, as the log listed them once.
type History struct {
	*Snapshot
	names []string
	found listing
}

// History lists the log.
func (s *Snapshot) History(ctx context.Context) (*History, error) {
	names, err := s.store.List(ctx, Dir)
	return &History{s, names, parseListing(names)}, err
}

// An Entry is one commit of a [History].
type Entry struct {
	Version int64
	Time    time.Time
	Actions []Action
}

// Info returns the entry's commitInfo, and whether Weir wrote it.
func (e Entry) Info() (info CommitInfo, byWeir bool) {
	for _, a := range e.Actions {
		var stored struct {
			CommitInfo
			EngineInfo string
		}
		if a.CommitInfo != nil && json.Unmarshal(a.CommitInfo, &stored) == nil {
			return stored.CommitInfo, stored.EngineInfo == engineInfo
		}
	}
	return info, false
}

// timeOf is when an entry was stored, as for other clients' clean-up. Where the
// store cannot tell, it is when the entry says, or now.
func (f folder) timeOf(ctx context.Context, version int64) (time.Time, error) {
	at, err := storage.Modified(ctx, f.store, entryName(version))
	if !errors.Is(err, errors.ErrUnsupported) {
		return at, err
	}
	_, actions, err := f.readEntry(ctx, version)
	for _, a := range actions {
		var info struct{ Timestamp int64 }
		if a.CommitInfo != nil && json.Unmarshal(a.CommitInfo, &info) == nil && info.Timestamp > 0 {
			return time.UnixMilli(info.Timestamp), nil
		}
	}
	return time.Now(), err
}

// Entries passes on, in order, the commits from a version on that were made before
// a time, while use returns true. It returns the first version that it has not
// passed on. Those that another clean-up has taken are passed over.
func (h *History) Entries(ctx context.Context, from int64, before time.Time, use func(Entry) bool) (next int64, _ error) {
	for next = max(from, h.found.oldestRun); next <= h.Version && ctx.Err() == nil; next++ {
		e := Entry{Version: next}
		var err error
		if e.Time, err = h.timeOf(ctx, next); err == nil && !e.Time.Before(before) {
			break
		}
		if err == nil {
			_, e.Actions, err = h.readEntry(ctx, next)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return next, err
		case !use(e):
			return next + 1, nil
		}
	}
	return next, ctx.Err()
}

// Expired names the log's files that are past its retention, in the order in which
// to delete them. It keeps the entries from a version on. Once it has about enough
// entries it stops at a checkpoint, and reports that there may be more.
func (h *History) Expired(ctx context.Context, keep, enough int64) (names []string, more bool, _ error) {
	cutoff, more, err := h.cutoff(ctx, keep, enough)
	if err != nil {
		return nil, false, err
	}
	abandoned := h.abandonedCheckpoints(ctx)
	if cutoff == noCheckpoint {
		return abandoned, false, nil
	}
	var checkpoints []string
	for _, name := range h.names {
		switch version, isCheckpoint, known := classify(name); {
		case !known || version >= cutoff.Version:
		case isCheckpoint:
			checkpoints = append(checkpoints, Dir+"/"+name)
		default:
			names = append(names, Dir+"/"+name)
		}
	}
	if len(names)+len(checkpoints) == 0 {
		return abandoned, false, nil
	}
	if err := h.checkWhole(ctx, cutoff); err != nil {
		return nil, false, err
	}
	sidecars, err := h.unusedSidecars(ctx, cutoff.Version)
	return slices.Concat(names, checkpoints, sidecars, abandoned), more, err
}

// unfinishedCheckpoint matches the name under which one is written to a disk.
var unfinishedCheckpoint = regexp.MustCompile(`^\.\d{20}\.checkpoint\.parquet\.[A-Z2-7]+\.tmp$`)

// abandonedCheckpoints names the unfinished ones that killed writers have left.
func (h *History) abandonedCheckpoints(ctx context.Context) (names []string) {
	for _, name := range h.names {
		if !unfinishedCheckpoint.MatchString(name) {
			continue
		}
		if at, err := storage.Modified(ctx, h.store, Dir+"/"+name); err == nil && time.Since(at) > checkpointGrace {
			names = append(names, Dir+"/"+name)
		}
	}
	return names
}

// cutoff finds the newest checkpoint whose own entry has expired, with all before it.
func (h *History) cutoff(ctx context.Context, keep, enough int64) (cutoff checkpoint, more bool, _ error) {
	// Readers start at the hint, and a paused writer learns from it that it is behind.
	hint, err := h.readHint(ctx)
	if err != nil {
		return noCheckpoint, false, err
	}
	var protected int64
	if h.Protocol.Supports("checkpointProtection") {
		text := h.Metadata.property("delta.requireCheckpointProtectionBeforeVersion")
		if protected, err = strconv.ParseInt(text, 10, 64); err != nil && text != "" {
			protected = math.MaxInt64
		}
	}
	cutoff, expiry, next := noCheckpoint, h.LogExpiry(), h.found.oldestRun
	for _, c := range slices.Backward(h.found.starts) {
		if c == noCheckpoint || c.Version < protected {
			continue
		}
		if c.Version > min(keep, hint.Version, h.Version) || expiry.IsZero() {
			break
		}
		if cutoff.Version-h.found.oldestRun >= enough {
			return cutoff, true, nil
		}
		for ; next <= c.Version; next++ {
			switch at, err := h.timeOf(ctx, next); {
			case errors.Is(err, fs.ErrNotExist):
			case err != nil || !at.Before(expiry):
				return cutoff, false, err
			}
		}
		cutoff = c
	}
	return cutoff, false, nil
}

// checkWhole reads a checkpoint that is about to become the only record of its past.
func (f folder) checkWhole(ctx context.Context, c checkpoint) error {
	h := emptyHead()
	err := f.readCheckpoint(ctx, c, everything, func(a Action) error { h.apply(a); return nil })
	if err == nil && (h.Protocol == nil || h.Metadata == nil) {
		return f.damaged(c.partName(1), errors.New("it lacks the table's protocol or metaData"))
	}
	return err
}

// versionedFile matches entries, their checksums, compacted entries and
// checkpoints, and the hidden checksum that Hadoop keeps of each.
var versionedFile = regexp.MustCompile(`^\.?(\d{20})\.(?:json|crc|\d{20}\.compacted\.json|(checkpoint)(?:\.[\w.-]+)?\.(?:json|parquet))(?:\.crc)?$`)

// classify gives the version before which the log must be kept for a file to be of use.
func classify(name string) (version int64, isCheckpoint, known bool) {
	m := versionedFile.FindStringSubmatch(name)
	if m == nil {
		return 0, false, false
	}
	version, err := strconv.ParseInt(m[1], 10, 64)
	if strings.Contains(name, ".compacted.") {
		version-- // it goes also if it starts at the cutoff
	}
	return version, m[2] != "", err == nil
}

// unusedSidecars names the old ones that no checkpoint from a version on refers to.
func (h *History) unusedSidecars(ctx context.Context, from int64) (unused []string, _ error) {
	names, err := h.store.List(ctx, sidecarDir)
	if err != nil || len(names) == 0 {
		return nil, err
	}
	used := map[string]bool{}
	for _, c := range h.found.starts {
		if c.Version < from || c.Parts > 0 {
			continue
		}
		err := h.readPart(ctx, c.partName(1), headOnly, func(a Action) error {
			if a.Sidecar != nil {
				used[path.Base(Unescape(a.Sidecar.Path))] = true
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		if sidecar := strings.TrimSuffix(strings.TrimPrefix(name, "."), ".crc"); used[sidecar] || !strings.HasSuffix(sidecar, ".parquet") {
			continue
		}
		if at, err := storage.Modified(ctx, h.store, sidecarDir+"/"+name); err == nil && time.Since(at) > checkpointGrace {
			unused = append(unused, sidecarDir+"/"+name)
		}
	}
	return unused, ctx.Err()
}
