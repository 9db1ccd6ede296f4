package parquet

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/weir/weir/internal/storage"
)

const (
	archivesDir = "_weir/archive"
	// partBytes bounds what one addition to an archive has to copy.
	partBytes = 4 << 20

	partPattern = "%020d-%020d.jsonl.gz"
	keepPattern = "keep-%d"
)

// An archive lists the files of a chain's first manifests, which can then be
// deleted. Its last part is written anew with each addition. The earlier ones
// are in a subfolder, so that finding the archive's end is one short listing.
//
// Invariants:
//  1. Its end never falls: a part is deleted only once a later one is durable.
//  2. A manifest is deleted only once the archive's end is past it. So a file
//     under a manifest's name counts only if the end, looked up after that file
//     was read or created, is not past it. Any other may be a stale writer's.
type archive struct {
	store storage.Store
	chain string
}

// A span is the manifests from one number up to, but not including, another.
type span struct{ from, until int64 }

func (s span) name() string { return fmt.Sprintf(partPattern, s.from, s.until) }

// An archived is one line of a part. Its manifest has no positions, and is nil
// if it was missing or damaged. Each line has its own format version.
type archived struct {
	Version  int       `json:"version"`
	Number   int64     `json:"number"`
	Manifest *manifest `json:"manifest"`
}

// An archiveListing is what a folder of an archive holds.
type archiveListing struct {
	// parts is sorted by their ends.
	parts []span
	// kept numbers the manifests that are never to be deleted.
	kept []int64
}

func (l archiveListing) last() span {
	if len(l.parts) == 0 {
		return span{}
	}
	return l.parts[len(l.parts)-1]
}

func (a archive) dir() string     { return archivesDir + "/" + a.chain }
func (a archive) fullDir() string { return a.dir() + "/full" }

func (a archive) list(ctx context.Context, dir string) (l archiveListing, _ error) {
	names, err := a.store.List(ctx, dir)
	for _, name := range names {
		var s span
		if _, bad := fmt.Sscanf(name, partPattern, &s.from, &s.until); bad == nil && s.name() == name {
			l.parts = append(l.parts, s)
		} else if _, bad := fmt.Sscanf(name, keepPattern, &s.from); bad == nil {
			l.kept = append(l.kept, s.from)
		}
	}
	slices.SortFunc(l.parts, func(x, y span) int { return int(x.until - y.until) })
	return l, err
}

// end is the number of the first manifest that is not archived.
func (a archive) end(ctx context.Context) (int64, error) {
	l, err := a.list(ctx, a.dir())
	return l.last().until, err
}

// keep spares a manifest from deletion.
func (a archive) keep(ctx context.Context, n int64) error {
	return a.store.Put(ctx, a.dir()+"/"+fmt.Sprintf(keepPattern, n), nil)
}

// extend adds compressed lines, for the manifests from the listing's end until a
// number. The error wraps fs.ErrExist or fs.ErrNotExist if another process has.
func (a archive) extend(ctx context.Context, l archiveListing, until int64, lines []byte) (err error) {
	last := l.last()
	next := span{last.from, until}
	var content []byte
	if len(l.parts) > 0 {
		if content, err = a.store.Get(ctx, a.dir()+"/"+last.name()); err != nil {
			return err
		}
	}
	if len(content) >= partBytes {
		if err := a.store.Put(ctx, a.fullDir()+"/"+last.name(), content); err != nil {
			return err
		}
		content, next.from = nil, last.until
	}
	if err := a.store.Create(ctx, a.dir()+"/"+next.name(), append(content, lines...)); err != nil {
		return err
	}
	for _, old := range l.parts {
		err = errors.Join(err, a.store.Delete(ctx, a.dir()+"/"+old.name()))
	}
	return err
}

// walk visits the archived manifests from a number on, and returns the number after them.
func (a archive) walk(ctx context.Context, from int64, visit visitor) (next int64, _ error) {
	last, content, err := a.readLast(ctx, from)
	if err != nil || last.until <= from {
		return from, err
	}
	next = from
	if from < last.from {
		full, err := a.list(ctx, a.fullDir())
		if err != nil {
			return 0, err
		}
		for _, part := range full.parts {
			if part.until <= next || part.until > last.from {
				continue
			}
			name := a.fullDir() + "/" + part.name()
			earlier, err := a.store.Get(ctx, name)
			if err == nil {
				err = a.walkPart(name, earlier, part, next, visit)
			}
			if err != nil {
				return 0, err
			}
			next = part.until
		}
	}
	return last.until, a.walkPart(a.dir()+"/"+last.name(), content, last, next, visit)
}

// readLast reads the last part, unless the archive ends at or before the number.
func (a archive) readLast(ctx context.Context, from int64) (last span, content []byte, _ error) {
	for {
		l, err := a.list(ctx, a.dir())
		if err != nil || l.last().until <= from {
			return span{}, nil, err
		}
		tried := last
		last = l.last()
		content, err = a.store.Get(ctx, a.dir()+"/"+last.name())
		// A running job may have replaced the part since the listing.
		if !errors.Is(err, fs.ErrNotExist) || last == tried {
			return last, content, err
		}
	}
}

func (a archive) walkPart(name string, content []byte, part span, next int64, visit visitor) error {
	if next < part.from {
		gap := a.fullDir() + "/" + span{next, part.from}.name()
		if err := visit(gap, nil, fs.ErrNotExist); err != nil {
			return err
		}
	}
	lines, err := decodePart(content)
	for _, line := range lines {
		if line.Version > manifestVersion {
			return newerFormat(a.store, name, line.Version, manifestVersion)
		}
	}
	if err != nil {
		return visit(name, nil, damaged(a.store, name, err))
	}
	for _, line := range lines {
		var problem error
		if line.Manifest == nil {
			problem = errNotArchived
		}
		if line.Number < next {
			continue
		}
		if err := visit(manifestName(a.chain, line.Number), line.Manifest, problem); err != nil {
			return err
		}
	}
	return nil
}

var errNotArchived = errors.New("was missing or damaged when it was due for the archive")

func decodePart(content []byte) (lines []archived, _ error) {
	text, err := gzip.NewReader(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	for decoder := json.NewDecoder(text); ; {
		var line archived
		err := decoder.Decode(&line)
		if errors.Is(err, io.EOF) {
			return lines, nil
		}
		if err == nil && line.Manifest != nil {
			err = line.Manifest.validate()
		}
		lines = append(lines, line)
		if err != nil {
			return lines, err
		}
	}
}
