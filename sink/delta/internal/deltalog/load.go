package deltalog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
)

const hintName = Dir + "/_last_checkpoint"

// A checkpoint names the files that hold a version's whole state. It is also
// the content of _last_checkpoint.
type checkpoint struct {
	Version int64 `json:"version"`
	// Size counts the actions, where that is known.
	Size int64 `json:"size"`
	// Parts is 0 for a classic checkpoint.
	Parts int64 `json:"parts,omitempty"`
}

// noCheckpoint is the state before the first entry.
var noCheckpoint = checkpoint{Version: noVersion}

func (c checkpoint) partName(part int64) string {
	if c.Parts == 0 {
		return fmt.Sprintf("%s/%020d.checkpoint.parquet", Dir, c.Version)
	}
	return fmt.Sprintf("%s/%020d.checkpoint.%010d.%010d.parquet", Dir, c.Version, part, c.Parts)
}

// readHint ignores a damaged file, as other clients do: not all write it atomically.
func (l *Log) readHint(ctx context.Context) (checkpoint, error) {
	data, err := l.getOptional(ctx, hintName)
	hint := noCheckpoint
	if json.Unmarshal(data, &hint) != nil || hint.Version < 0 {
		hint = noCheckpoint
	}
	return hint, err
}

// readCheckpoint passes on every action, or all but those of files.
func (l *Log) readCheckpoint(ctx context.Context, c checkpoint, files bool, use func(Action) error) error {
	if c.Version == noVersion {
		return nil
	}
	for part := range max(1, c.Parts) {
		data, err := l.store.Get(ctx, c.partName(part+1))
		if err != nil {
			return err
		}
		if err := readActions(data, files, use); err != nil {
			return l.damaged(c.partName(part+1), err)
		}
	}
	return nil
}

// A listing is what the log's folder holds.
type listing struct {
	newest int64
	// starts holds the complete checkpoints, newest first, and then noCheckpoint.
	starts []checkpoint
	hasV2  bool
}

var logFile = regexp.MustCompile(`^(\d{20})\.(?:(json)|checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet|checkpoint\.([\w-]+)\.(?:json|parquet))$`)

func parseListing(names []string) listing {
	found, parts := listing{newest: noVersion, starts: []checkpoint{noCheckpoint}}, map[checkpoint]int64{}
	for _, name := range names {
		m := logFile.FindStringSubmatch(name)
		if m == nil {
			continue
		}
		version, err := strconv.ParseInt(m[1], 10, 64)
		if err != nil {
			continue
		}
		found.newest, found.hasV2 = max(found.newest, version), found.hasV2 || m[4] != ""
		if m[2] == "" && m[4] == "" {
			c := checkpoint{Version: version}
			c.Parts, _ = strconv.ParseInt(m[3], 10, 64) // absent, or ten digits
			if parts[c]++; parts[c] == max(1, c.Parts) {
				found.starts = append(found.starts, c)
			}
		}
	}
	slices.SortStableFunc(found.starts, func(a, b checkpoint) int { return cmp.Compare(b.Version, a.Version) })
	return found
}

// fromNewestStart tries the starts in turn, until one is neither damaged nor gone.
func (found listing) fromNewestStart(try func(checkpoint) error) (first error) {
	for _, start := range found.starts {
		err := try(start)
		if !errors.Is(err, errDamaged) && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		first = cmp.Or(first, err)
	}
	return first
}

// load rebuilds the head from what the folder lists.
func (l *Log) load(ctx context.Context) (err error) {
	if l.hint, err = l.readHint(ctx); err != nil {
		return err
	}
	names, err := l.store.List(ctx, Dir)
	if err != nil {
		return err
	}
	found := parseListing(names)
	l.summarized, l.attempted = noVersion, 0
	err = found.fromNewestStart(func(start checkpoint) error { return l.loadFrom(ctx, start, max(found.newest, l.hint.Version)) })
	if errors.Is(err, errDamaged) && found.hasV2 {
		return fmt.Errorf("%s uses the table feature v2Checkpoint, which Weir does not implement; "+
			"drop the feature, or write to another table", l.store.Path(""))
	}
	return err
}

func (l *Log) loadFrom(ctx context.Context, start checkpoint, newest int64) error {
	h := emptyHead()
	err := l.readCheckpoint(ctx, start, false, func(a Action) error { h.apply(a); return nil })
	if err != nil {
		return err
	}
	if h.Version = start.Version; h.Version != noVersion {
		h.Version-- // its own entry changes nothing, but has the digest and the time
		if err := l.advance(ctx, &h); err != nil {
			return err
		}
		h.Version = max(h.Version, start.Version)
	}
	switch err := l.advance(ctx, &h); {
	case err != nil:
		return err
	case h.Version < newest:
		return l.damaged(Dir, fmt.Errorf("it reaches version %d, but the entry of version %d is missing", newest, h.Version+1))
	case h.Version != noVersion && (h.Protocol == nil || h.Metadata == nil):
		return l.damaged(Dir, errors.New("it lacks the table's protocol or metaData"))
	}
	l.Head = h
	return nil
}
