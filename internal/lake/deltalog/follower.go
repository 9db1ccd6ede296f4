package deltalog

import (
	"context"
	"errors"
)

// A FileSet is told of the files that come to a table and go. A name is unescaped.
type FileSet interface {
	Clear()
	// Add takes the place of any file of that name. The version is that of the
	// commit, or 0 for a file that was found by reading the whole table.
	Add(name string, f *Add, version int64)
	Remove(name string)
}

// A Follower keeps a [FileSet] up to date, at the cost of what has changed.
type Follower struct {
	Log *Log
	Set FileSet
	// at is the version that the set holds, or nil.
	at *Snapshot
}

// Forget has the next update read the whole table.
func (f *Follower) Forget() { f.at = nil }

// Update brings the set to the table's newest version, and returns that.
func (f *Follower) Update(ctx context.Context) (*Snapshot, error) {
	if err := f.Log.Refresh(ctx); err != nil {
		return nil, err
	}
	if f.at != nil && f.at.Version == f.Log.Version && f.at.Digest == f.Log.Digest {
		return f.at, nil
	}
	newest := f.Log.Snapshot()
	if err := f.MoveTo(ctx, newest); err != nil {
		return nil, err
	}
	return newest, nil
}

// MoveTo brings the set to a version that the caller has read. It needs no Log.
func (f *Follower) MoveTo(ctx context.Context, newest *Snapshot) error {
	last := f.at
	if last != nil && last.Version == newest.Version && last.Digest == newest.Digest {
		return nil
	}
	f.at = nil
	err := f.follow(ctx, last, newest)
	if errors.Is(err, ErrNoVersion) {
		f.Set.Clear()
		err = newest.Files(ctx, func(a *Add) error {
			f.Set.Add(Unescape(a.Path), a, 0)
			return nil
		})
	}
	if err == nil {
		f.at = newest
	}
	return err
}

// follow returns ErrNoVersion if the log does not lead from one version to the other.
func (f *Follower) follow(ctx context.Context, last, newest *Snapshot) error {
	if last == nil || last.Version > newest.Version {
		return ErrNoVersion
	}
	if last.Version != noVersion {
		switch intact, err := newest.holds(ctx, &last.Head); {
		case err != nil:
			return err
		case !intact:
			return ErrNoVersion
		}
	}
	return newest.Changes(ctx, last.Version, func(version int64, actions []Action) error {
		for _, a := range actions {
			if a.Remove != nil {
				f.Set.Remove(Unescape(a.Remove.Path))
			}
		}
		for _, a := range actions {
			if a.Add != nil {
				f.Set.Add(Unescape(a.Add.Path), a.Add, version)
			}
		}
		return nil
	})
}
