package deltalog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/lake/deltaschema"
	"github.com/weir/weir/internal/storage"
)

// Latest asks [Open] for the newest version.
const Latest = -1

var (
	// ErrNoTable says that a folder has no log.
	ErrNoTable = errors.New("holds no Delta table")
	// ErrNoVersion says that a version is yet to come, or that clean-up has removed its entries.
	ErrNoVersion = errors.New("is not in the table's log")
)

// A Snapshot is the table at one version. It never changes, and is safe for concurrent use.
type Snapshot struct {
	Head
	folder
}

// Snapshot returns the table at the head.
func (l *Log) Snapshot() *Snapshot {
	s := &Snapshot{l.Head, l.folder}
	s.Txns = maps.Clone(s.Txns)
	return s
}

// Open reads the table at the store's root, at a version or at [Latest]. To follow
// a table that changes, [Log.Refresh] and [Log.Snapshot] cost less.
func Open(ctx context.Context, store storage.Store, version int64) (*Snapshot, error) {
	l := New(store, slog.Default())
	switch err := l.Refresh(ctx); {
	case err != nil:
		return nil, err
	case l.Version == noVersion:
		return nil, fmt.Errorf("%s %w, since it has no entry in %s", store.Path(""), ErrNoTable, Dir)
	case version == Latest || version == l.Version:
		return l.Snapshot(), nil
	case version < 0 || version > l.Version:
		return nil, l.noVersion(version)
	}
	found, err := l.list(ctx, version)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{folder: l.folder}
	err = found.fromNewestStart(func(start checkpoint) (err error) {
		s.Head, err = l.headFrom(ctx, start, version, version)
		return err
	})
	if errors.Is(err, errMissing) {
		err = l.noVersion(version)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (f folder) noVersion(version int64) error {
	return fmt.Errorf("version %d of %s %w", version, f.store.Path(""), ErrNoVersion)
}

// Mapping gives the table's column mapping. The property counts only under a protocol that has the feature.
func (h *Head) Mapping() deltaschema.Mapping {
	if h.Metadata == nil || (h.Protocol.MinReaderVersion != 2 && !slices.Contains(h.Protocol.ReaderFeatures, "columnMapping")) {
		return deltaschema.Unmapped
	}
	mode := strings.ToLower(h.Metadata.Configuration.Get("delta.columnMapping.mode"))
	if mode == "none" {
		return deltaschema.Unmapped
	}
	return deltaschema.Mapping(mode)
}

// Schema parses the table's schema, for the caller to keep or change.
func (h *Head) Schema() (*deltaschema.Type, error) {
	schema, err := deltaschema.Parse(h.Metadata.SchemaString)
	if err == nil {
		switch mode := h.Mapping(); mode {
		case deltaschema.Unmapped:
		case deltaschema.ByName, deltaschema.ByID:
			_, err = schema.HighestID()
		default:
			err = fmt.Errorf("delta.columnMapping.mode is %q, and not none, name or id", mode)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the table's schema is damaged: %w", err)
	}
	return schema, nil
}

// Actions passes on the actions that make up the version, each once and in no
// set order. Removes are among them, at least since the newest checkpoint's
// tombstones. It streams the checkpoint, and holds one entry at a time and a hash
// of each action in the entries after the checkpoint. Use may keep what it gets.
func (s *Snapshot) Actions(ctx context.Context, use func(Action) error) error {
	return s.actions(ctx, everything, use)
}

func (s *Snapshot) actions(ctx context.Context, need extent, use func(Action) error) error {
	found, err := s.list(ctx, s.Version)
	if err != nil {
		return err
	}
	var stopped error
	r := newReplay(s.folder, s.Version, need)
	return found.fromNewestStart(func(start checkpoint) error {
		if stopped != nil { // use's error only looked like the log's
			return stopped
		}
		return r.from(ctx, start, func(a Action) error {
			stopped = use(a)
			return stopped
		})
	})
}

// Files is [Snapshot.Actions] for the live files alone.
func (s *Snapshot) Files(ctx context.Context, use func(*Add) error) error {
	return s.actions(ctx, liveFiles, func(a Action) error {
		if a.Add == nil {
			return nil
		}
		return use(a.Add)
	})
}

// Unlisted returns those of some files' names that the table neither has, nor has
// had since the newest checkpoint's tombstones. They keep their order.
func (s *Snapshot) Unlisted(ctx context.Context, names []string) ([]string, error) {
	unlisted := make(map[string]bool, len(names))
	for _, name := range names {
		unlisted[name] = true
	}
	err := s.Actions(ctx, func(a Action) error {
		if a.Add != nil {
			delete(unlisted, Unescape(a.Add.Path))
		}
		if a.Remove != nil {
			delete(unlisted, Unescape(a.Remove.Path))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !unlisted[name] }), nil
}

// Changes passes on, in order, each commit after a version and up to the snapshot's.
// The error wraps [ErrNoVersion] if clean-up has removed one.
func (s *Snapshot) Changes(ctx context.Context, after int64, use func(version int64, actions []Action) error) error {
	for version := after + 1; version <= s.Version && ctx.Err() == nil; version++ {
		_, actions, err := s.readEntry(ctx, version)
		if errors.Is(err, fs.ErrNotExist) {
			return s.noVersion(version)
		}
		if err == nil {
			err = use(version, actions)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}
