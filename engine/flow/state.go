package flow

import (
	"context"
	"errors"
)

// ErrNewer marks state in a format that this release does not know. The state
// is sound, so no remedy may give it up.
var ErrNewer = errors.New("a newer Weir wrote it, so upgrade Weir")

// ErrUnreachable marks a failure to reach the state or its cache. The state may
// well be sound, so no remedy may give it up.
var ErrUnreachable = errors.New("start the job again once that is mended")

// A State is a place for state.
type State interface {
	String() string
	// Peek returns the stamp, or nil if there is none. It writes and locks nothing.
	Peek(ctx context.Context) ([]byte, error)
	// Open locks the place, and creates it if need be. The error wraps
	// sink.ErrFenced if it is locked. A place without locks fences the slower of
	// two writers at its commit.
	Open(ctx context.Context, use Use) (Store, error)
}

// A Sizer is a [State] that can estimate its bytes without being opened.
type Sizer interface {
	Size(ctx context.Context) (int64, error)
}

// A Use says what a store is opened for.
type Use struct {
	// Memory is the budget in bytes.
	Memory int64
	// Fresh gives up any content, readable or not.
	Fresh bool
	// Verify reads all the content, so that damage is found at once.
	Verify bool
	// Overwrites says that batches look up scattered keys and replace their
	// values, as an aggregate's do.
	Overwrites bool
}

// PrefixBytes is how much of a key a [Cursor.Find] must match.
// A key's first SpaceBytes name its space.
const (
	PrefixBytes = 8
	SpaceBytes  = 2
)

// StripeBits is how many bits after a key's space name its stripe. A store does
// best if the keys that change together are neighbors within their stripes.
const StripeBits = 5

// A Space is a range of keys that is read and swept by itself.
// The store keeps those that start with 0 for its own use.
type Space [SpaceBytes]byte

// End returns the first key after the space.
func (s Space) End() []byte { return []byte{s[0], s[1] + 1} }

// A Store holds sorted keys, which change only by whole batches.
type Store interface {
	// Stamp returns that of the last commit, or nil.
	Stamp() ([]byte, error)
	// Check fails if the store's files have been deleted or replaced since it was opened.
	Check(ctx context.Context) error
	// Size estimates the bytes that the entries take on the disk.
	Size() int64
	// Scratch names a folder for temporary files, on the store's disk.
	Scratch() string
	// NewCursor returns a cursor for one goroutine. It is closed before the next write.
	NewCursor(s Space) (Cursor, error)
	Begin() Changes
	// Sweep frees the disk of the entries from one key of a space up to another,
	// except those that keep accepts. It reads the whole range, unless keep is nil.
	// The first key has at most [PrefixBytes], and the second may be cut down to that.
	// It is for entries that count as gone already, since a crash may bring them back.
	Sweep(ctx context.Context, from, to []byte, keep func(key []byte) bool) error
	// Purge sweeps a whole space, for good once the next commit has succeeded.
	Purge(ctx context.Context, s Space, keep func(key []byte) bool) error
	Close() error
}

// A Cursor reads one space. Each move reports whether it is at an entry.
type Cursor interface {
	// From moves to the first entry that is not before the key.
	From(key []byte) bool
	// Find is From among the entries with the key's prefix, which Next then
	// stays within. It is quickest for rising keys.
	Find(key []byte) bool
	Next() bool
	// Key and Value are valid until the next move.
	Key() []byte
	Value() []byte
	// Close returns the first error of any call.
	Close() error
}

// Changes are entries that no cursor sees until they are committed.
type Changes interface {
	// NewRun may be called from several goroutines. The key ranges of two runs
	// must not overlap.
	NewRun() Run
	// Drop has the commit free a space that nothing will use again.
	Drop(s Space)
	// Commit stores the closed runs and the stamp durably, all or nothing.
	Commit(ctx context.Context, stamp []byte) error
	// Discard may follow Commit. No run is in use by then.
	Discard()
}

// A Run takes strictly rising keys, on one goroutine.
type Run interface {
	// Put replaces any entry that has the key.
	Put(key, value []byte) error
	// Delete removes the entry that has the key, if there is one.
	Delete(key []byte) error
	Close() error
}
