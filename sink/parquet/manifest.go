package parquet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"

	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/sink"
)

// manifestVersion 1 has a receipt of version 1, always whole, and removes no files.
const manifestVersion = 2

// A receipt with up to wholePositions is stored whole.
const wholePositions = 100

// A manifest is one commit. It is never changed.
type manifest struct {
	Version int           `json:"version"`
	Receipt *sink.Receipt `json:"receipt"`
	// ChangedOnly says that the receipt leaves out the positions that are as in the manifest before.
	ChangedOnly bool       `json:"changedOnly,omitempty"`
	Files       []dataFile `json:"files"`
	// Removes lists the files that are deleted before the others get their names.
	Removes []dataFile `json:"removes,omitempty"`
	// Marker is the staged name of the file that lasts until a reset's removal is done.
	Marker string `json:"marker,omitempty"`
	// Awaits makes a barrier in the chain of rewrites or of replays. It numbers the job's manifest that may remove files.
	Awaits *int64 `json:"awaits,omitempty"`
}

func (m *manifest) validate() error {
	if m.Receipt == nil {
		return errors.New("it holds no receipt")
	}
	if m.Marker != "" && !stagedPattern.MatchString(m.Marker) || strings.Contains(m.Marker, "/") {
		return fmt.Errorf("it names a marker outside the staging folder: %q", m.Marker)
	}
	return cmp.Or(validFiles(m.Files), validFiles(m.Removes))
}

// withPositions returns a copy of the manifest that has other positions.
func (m *manifest) withPositions(positions map[sink.Key]sink.Position, origins map[sink.Key]int64, changedOnly bool) *manifest {
	other, r := *m, *m.Receipt
	r.Positions, r.Origins = positions, origins
	other.Receipt, other.ChangedOnly = &r, changedOnly
	return &other
}

// shortened leaves out the positions that have not changed, if that is worth it.
func (m *manifest) shortened(before *sink.Receipt) *manifest {
	r := m.Receipt
	if len(r.Positions) <= wholePositions {
		return m
	}
	changed := map[sink.Key]sink.Position{}
	for k, p := range r.Positions {
		if was, known := before.Positions[k]; !known || was != p || before.Origins[k] != r.Origins[k] {
			changed[k] = p
		}
	}
	if len(changed) > len(r.Positions)/2 {
		return m
	}
	return m.withPositions(changed, r.Origins, true)
}

// completed undoes [manifest.shortened], unless the receipt before is nil.
func (m *manifest) completed(before *sink.Receipt) *manifest {
	if !m.ChangedOnly || before == nil {
		return m
	}
	positions, origins := maps.Clone(before.Positions), maps.Clone(before.Origins)
	maps.Copy(positions, m.Receipt.Positions)
	maps.Copy(origins, m.Receipt.Origins)
	return m.withPositions(positions, origins, false)
}

// A dataFile is one Parquet file of a commit.
type dataFile struct {
	// Path is relative to the sink's folder, so that the folder can be moved.
	Path string `json:"path"`
	// Staged is the file's name in the staging folder.
	Staged string `json:"staged"`
	Rows   int64  `json:"rows"`
	Bytes  int64  `json:"bytes"`
	// Checksum may be absent.
	Checksum *uint32 `json:"crc32c,omitempty"`
}

func (f dataFile) move() storage.Move {
	return storage.Move{From: stagingDir + "/" + f.Staged, To: f.Path}
}

// validFiles keeps a damaged list from moving files in or out of the folder.
func validFiles(files []dataFile) error {
	for _, f := range files {
		if !filepath.IsLocal(f.Path) || !filepath.IsLocal(f.Staged) || strings.Contains(f.Staged, "/") {
			return fmt.Errorf("it names a file outside the folder: %q, staged as %q", f.Path, f.Staged)
		}
	}
	return nil
}

// readManifest returns an error that wraps fs.ErrNotExist for a missing one.
func readManifest(ctx context.Context, store storage.Store, name string) (*manifest, error) {
	var m manifest
	err := readVersioned(ctx, store, name, manifestVersion, &m, m.validate)
	return &m, err
}

var errDamaged = errors.New("is damaged")

// readVersioned reads one of the sink's own JSON files.
func readVersioned(ctx context.Context, store storage.Store, name string, newest int, into any, validate func() error) error {
	data, err := store.Get(ctx, name)
	if err != nil {
		return err
	}
	version, err := storage.DecodeVersioned(data, newest, into, validate)
	if version > newest {
		return newerFormat(store, name, version, newest)
	}
	if err != nil {
		return damaged(store, name, err)
	}
	return nil
}

func newerFormat(store storage.Store, name string, version, newest int) error {
	return fmt.Errorf("%s has format version %d, and this release reads up to %d; upgrade Weir", store.Path(name), version, newest)
}

func damaged(store storage.Store, name string, why error) error {
	return fmt.Errorf("%s %w: %w; restore it from a copy", store.Path(name), errDamaged, why)
}
