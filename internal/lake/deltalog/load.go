package deltalog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/lake/parquetscan"
)

const hintName, sidecarDir = Dir + "/_last_checkpoint", Dir + "/_sidecars"

// A checkpoint names the files that hold a version's whole state. It is also
// the content of _last_checkpoint.
type checkpoint struct {
	Version int64 `json:"version"`
	// Size counts the actions, where that is known.
	Size int64 `json:"size"`
	// Parts is 0 for a classic checkpoint.
	Parts int64 `json:"parts,omitempty"`
	// unique is the UUID and the extension in the name of a V2 checkpoint, if it has one.
	unique string
}

// noCheckpoint is the state before the first entry.
var noCheckpoint = checkpoint{Version: noVersion}

func (c checkpoint) partName(part int64) string {
	if c.unique != "" {
		return fmt.Sprintf("%s/%020d.checkpoint.%s", Dir, c.Version, c.unique)
	}
	if c.Parts == 0 {
		return fmt.Sprintf("%s/%020d.checkpoint.parquet", Dir, c.Version)
	}
	return fmt.Sprintf("%s/%020d.checkpoint.%010d.%010d.parquet", Dir, c.Version, part, c.Parts)
}

// readHint ignores a damaged file, as other clients do: not all write it atomically.
func (f folder) readHint(ctx context.Context) (checkpoint, error) {
	data, err := f.getOptional(ctx, hintName)
	hint := noCheckpoint
	if json.Unmarshal(data, &hint) != nil || hint.Version < 0 {
		hint = noCheckpoint
	}
	return hint, err
}

// An extent says which of a checkpoint's actions a reader needs. It may get more.
type extent int

const (
	// headOnly leaves out adds and removes, and liveFiles the removes, which may be most of it.
	headOnly extent = iota
	liveFiles
	everything
)

// readCheckpoint passes on the actions of the table's state.
func (f folder) readCheckpoint(ctx context.Context, c checkpoint, need extent, use func(Action) error) error {
	if c.Version == noVersion {
		return nil
	}
	var sidecars []string
	visit := func(a Action) error {
		if a.Sidecar != nil && need > headOnly { // wherever its path points, the protocol keeps it in one folder
			sidecars = append(sidecars, sidecarDir+"/"+path.Base(Unescape(a.Sidecar.Path)))
		}
		if !a.isState() {
			return nil
		}
		return use(a)
	}
	for part := range max(1, c.Parts) {
		if err := f.readPart(ctx, c.partName(part+1), need, visit); err != nil {
			return err
		}
	}
	for _, name := range sidecars {
		if err := f.readPart(ctx, name, need, visit); err != nil {
			return err
		}
	}
	return nil
}

// readPart returns an error of use's as it is.
func (f folder) readPart(ctx context.Context, name string, need extent, use func(Action) error) error {
	if strings.HasSuffix(name, ".json") {
		_, actions, err := f.readJSON(ctx, name)
		for i := 0; i < len(actions) && err == nil; i++ {
			err = use(actions[i])
		}
		return err
	}
	var stopped error
	err := parquetscan.Read(ctx, f.store, name, func(file *parquetscan.File) error {
		return readActions(ctx, file, need, func(a Action) error {
			stopped = use(a)
			return stopped
		})
	})
	if _, bad := errors.AsType[*parquetscan.FormatError](err); bad && stopped == nil {
		return f.damaged(name, err)
	}
	return err
}

// A listing is what the log's folder holds.
type listing struct {
	newest int64
	// oldestRun is the first of the entries that lead without a gap to the last one.
	oldestRun int64
	// starts holds the complete checkpoints, newest first, and then noCheckpoint.
	starts []checkpoint
}

var logFile = regexp.MustCompile(`^(\d{20})\.(?:(json)|checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet|checkpoint\.([\w-]+\.(?:json|parquet)))$`)

func parseListing(names []string) listing {
	found, parts := listing{newest: noVersion, starts: []checkpoint{noCheckpoint}}, map[checkpoint]int64{}
	last := int64(noVersion)
	for _, name := range names {
		m := logFile.FindStringSubmatch(name)
		if m == nil {
			continue
		}
		version, err := strconv.ParseInt(m[1], 10, 64)
		if err != nil {
			continue
		}
		found.newest = max(found.newest, version)
		if m[2] != "" {
			if version != last+1 {
				found.oldestRun = version
			}
			last = version
		} else {
			c := checkpoint{Version: version, unique: m[4]}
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

// list reads what the folder holds, but for checkpoints after a version.
func (f folder) list(ctx context.Context, last int64) (listing, error) {
	names, err := f.store.List(ctx, Dir)
	found := parseListing(names)
	found.starts = slices.DeleteFunc(found.starts, func(c checkpoint) bool { return c.Version > last })
	return found, err
}

// maxListings bounds the tries of a reader from under which a clean-up takes what it has listed.
const maxListings = 5

// fromListing is [listing.fromNewestStart] on what the folder holds up to a version.
func (f folder) fromListing(ctx context.Context, last int64, try func(listing, checkpoint) error) (err error) {
	var before []checkpoint
	for range maxListings {
		found, failure := f.list(ctx, last)
		if failure != nil || slices.Equal(found.starts, before) {
			return cmp.Or(failure, err)
		}
		err = found.fromNewestStart(func(start checkpoint) error { return try(found, start) })
		if !errors.Is(err, errDamaged) && !errors.Is(err, fs.ErrNotExist) {
			break
		}
		before = found.starts
	}
	return err
}

// load rebuilds the head from what the folder lists.
func (l *Log) load(ctx context.Context) (err error) {
	if l.hint, err = l.readHint(ctx); err != nil {
		return err
	}
	l.summarized = noVersion
	return l.fromListing(ctx, math.MaxInt64, func(found listing, start checkpoint) (err error) {
		l.Head, err = l.headFrom(ctx, start, max(found.newest, l.hint.Version), math.MaxInt64)
		return err
	})
}

// headFrom replays the log from a start. It must reach version least, and stops at last.
func (f folder) headFrom(ctx context.Context, start checkpoint, least, last int64) (Head, error) {
	h := emptyHead()
	err := f.readCheckpoint(ctx, start, headOnly, func(a Action) error { h.apply(a); return nil })
	if err != nil {
		return h, err
	}
	if h.Version = start.Version; h.Version != noVersion {
		h.Version-- // its own entry changes nothing, but has the digest and the time
		if err := f.advance(ctx, &h, last); err != nil {
			return h, err
		}
		h.Version = max(h.Version, start.Version)
	}
	switch err := f.advance(ctx, &h, last); {
	case err != nil:
		return h, err
	case h.Version < least:
		return h, f.damaged(Dir, fmt.Errorf("it reaches version %d, but the entry of version %d %w", least, h.Version+1, errMissing))
	case h.Version != noVersion && (h.Protocol == nil || h.Metadata == nil):
		return h, f.damaged(Dir, errors.New("it lacks the table's protocol or metaData"))
	}
	return h, nil
}

var errMissing = errors.New("is missing")
