package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/storage"
)

// manifestVersion covers the manifest and every file that it leads to.
const manifestVersion = 1

// A manifest describes the state after one commit: a snapshot of the database,
// and the changes to apply to it in order.
type manifest struct {
	// Number counts the commits from 1, also across resets.
	Number int64  `json:"number"`
	Stamp  []byte `json:"stamp"`
	// Snapshot is zero if the changes start from an empty database.
	Snapshot snapshotRef `json:"snapshot,omitzero"`
	// Changes ends with those of this commit.
	Changes []changeSet `json:"changes"`
}

// A snapshotRef keeps a snapshot's files out of the manifest, which would
// otherwise grow with the state.
type snapshotRef struct {
	// Number is that of the last commit which the snapshot is sure to hold.
	Number int64 `json:"number"`
	// Bytes is the size of the state then.
	Bytes int64 `json:"bytes"`
	// Index lists the files, as JSON.
	Index file `json:"index"`
}

// A changeSet is what one commit wrote: one Pebble batch, or some tables.
type changeSet struct {
	commit
	Files   []file       `json:"files"`
	Dropped []flow.Space `json:"dropped,omitempty"`
}

// A commit is told from those of other writers and other histories by its random ID.
type commit struct {
	Number int64  `json:"number"`
	ID     string `json:"id"`
}

// A file is stored in parts, so that none needs much memory.
type file struct {
	Name  string `json:"name"`
	Parts []part `json:"parts"`
}

// A part is one object. Bytes and Checksum are those before compression.
type part struct {
	Object   string `json:"object"`
	Bytes    int64  `json:"bytes"`
	Checksum string `json:"checksum"`
}

func checksum(data []byte) string { return fmt.Sprintf("%x", xxh3.Hash128(data).Bytes()) }

// An envelope is a manifest as it is stored.
type envelope struct {
	Version  int             `json:"version"`
	Checksum string          `json:"checksum"`
	State    json.RawMessage `json:"state"`
}

func (m manifest) encode() ([]byte, error) {
	text, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	return json.Marshal(envelope{manifestVersion, checksum(text), text})
}

var errChecksum = errors.New("its checksum does not match")

func decodeManifest(data []byte, number int64) (m manifest, err error) {
	var e envelope
	version, err := storage.DecodeVersioned(data, manifestVersion, &e, func() error {
		if checksum(e.State) != e.Checksum {
			return errChecksum
		}
		return json.Unmarshal(e.State, &m)
	})
	switch {
	case version > manifestVersion:
		return m, fmt.Errorf("has format version %d, and this release reads up to %d; %w", version, manifestVersion, flow.ErrNewer)
	case err != nil:
		return m, fmt.Errorf("is damaged: %w", err)
	case m.Number != number:
		return m, fmt.Errorf("is a copy of manifest %d", m.Number)
	}
	return m, nil
}

// rebase returns the manifest with a newer snapshot, and without the changes in that.
func (m manifest) rebase(s snapshotRef) manifest {
	m.Snapshot = s
	m.Changes = slices.DeleteFunc(slices.Clone(m.Changes), func(c changeSet) bool { return c.Number <= s.Number })
	return m
}

// changedFiles lists the files of some changes.
func changedFiles(changes []changeSet) (files []file) {
	for _, c := range changes {
		files = append(files, c.Files...)
	}
	return files
}

func partsOf(files []file) (parts []part) {
	for _, f := range files {
		parts = append(parts, f.Parts...)
	}
	return parts
}
