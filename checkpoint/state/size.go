package state

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/weir/weir/engine/flow"
)

var _, _ flow.Sizer = folder{}, (*remote)(nil)

// Size implements [flow.Sizer]. It adds up the database's files.
func (f folder) Size(context.Context) (bytes int64, _ error) {
	names, err := f.fs.List(f.join(dbName))
	if err != nil {
		return 0, err
	}
	for _, name := range names {
		info, err := f.fs.Stat(filepath.Join(f.join(dbName), name))
		if errors.Is(err, fs.ErrNotExist) {
			continue // a live job has replaced it
		}
		if err != nil {
			return 0, err
		}
		bytes += info.Size()
	}
	return bytes, nil
}

// Size implements [flow.Sizer]. It adds the changes since the last snapshot to that.
func (r *remote) Size(ctx context.Context) (int64, error) {
	m, err := r.head(ctx)
	bytes := m.Snapshot.Bytes
	for _, changes := range m.Changes {
		for _, f := range changes.Files {
			for _, p := range f.Parts {
				bytes += p.Bytes
			}
		}
	}
	return bytes, err
}
