package parquet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/weir/weir/internal/storage"
)

const (
	reservationsVersion = 1
	reservationsSuffix  = "-uploads.tmp"
)

// In a store that cannot rename, reservations keep a file from being published
// twice, which would repeat its rows if it had been compacted in between.
//
// Invariants:
//  1. They are staged beside the attempt's files before its manifest is created.
//  2. They are deleted only once all of those files have left the staging folder.
type reservations struct {
	Version int `json:"version"`
	// Files is keyed by staged name.
	Files map[string]*storage.Reservation `json:"files"`
}

// reservationsName gives a staged name in the slot of the manifest's files. It
// includes the writer, since two processes may commit one backfill's files.
func reservationsName(m *manifest) string {
	return strings.TrimSuffix(m.Files[0].Staged, ".tmp") + "-" + shortHash("%s", m.Receipt.Writer) + reservationsSuffix
}

// reserve settles how the attempt's files are to get their names.
func (t *txn) reserve(ctx context.Context, m *manifest) error {
	for _, f := range m.Files {
		t.moves = append(t.moves, f.move())
	}
	reserver, ok := t.sink.store.(storage.Reserver)
	if !ok {
		return nil
	}
	if err := reserver.Reserve(ctx, t.moves); err != nil {
		return err
	}
	r := reservations{Version: reservationsVersion, Files: map[string]*storage.Reservation{}}
	for i, f := range m.Files {
		r.Files[f.Staged] = t.moves[i].Reservation
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	t.reservations = reservationsName(m)
	return t.sink.store.Put(ctx, stagingDir+"/"+t.reservations, append(data, '\n'))
}

// readReservations returns nil if there are none under the staged name.
func (s *folderSink) readReservations(ctx context.Context, name string) (map[string]*storage.Reservation, error) {
	if _, ok := s.store.(storage.Reserver); !ok {
		return nil, nil
	}
	var r reservations
	err := readVersioned(ctx, s.store, stagingDir+"/"+name, reservationsVersion, &r, func() error { return nil })
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return r.Files, err
}

// publish deletes what a manifest removes, makes the moves that are due for its
// files, and then deletes its marker and their reservations, whose staged name is empty if there are none.
func (s *folderSink) publish(ctx context.Context, m *manifest, moves []storage.Move, reservations string) error {
	if err := s.removeReplaced(ctx, m); err != nil {
		return err
	}
	err := s.store.Move(ctx, moves)
	if errors.Is(err, storage.ErrReservationLost) {
		return fmt.Errorf("%w, so nothing shows whether the file has been published and compacted since; if no file of its batch "+
			"has been compacted or moved, delete %s to publish them all; otherwise first delete from %s those that have",
			err, s.store.Path(stagingDir+"/"+reservations), s.store.Path(stagingDir))
	}
	for _, name := range []string{reservations, m.Marker} {
		if err == nil && name != "" {
			err = s.store.Delete(ctx, stagingDir+"/"+name)
		}
	}
	return err
}

// removeReplaced deletes the files that a manifest removes, so that no reader sees
// them beside its own. It does so only while all of those are staged: otherwise
// it has been done, or the old files are the only copy.
func (s *folderSink) removeReplaced(ctx context.Context, m *manifest) error {
	if len(m.Removes) == 0 {
		return nil
	}
	for _, f := range m.Files {
		if staged, err := s.store.Exists(ctx, f.move().From); !staged {
			return err
		}
	}
	var names []string
	for _, f := range m.Removes {
		names = append(names, f.Path)
	}
	if err := storage.DeleteAll(ctx, s.store, names); err != nil {
		return err
	}
	return s.settleFolders(ctx, sparkFiles(m.Removes))
}

// discard deletes a staged file that no commit can name.
func (s *folderSink) discard(ctx context.Context, name string) error {
	if reserver, ok := s.store.(storage.Reserver); ok && strings.HasSuffix(name, reservationsSuffix) {
		reserved, err := s.readReservations(ctx, name)
		if err != nil {
			return err
		}
		var moves []storage.Move
		for _, r := range reserved {
			moves = append(moves, storage.Move{Reservation: r})
		}
		reserver.Release(ctx, moves)
	}
	return s.store.Delete(ctx, stagingDir+"/"+name)
}
