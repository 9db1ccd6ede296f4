package flow

import "errors"

// ErrNotStored marks a column that an edit has added to a join, whose stored rows lack it.
var ErrNotStored = errors.New("stored without the column")

// A Rebuild makes an attempt start from empty state beside that which the store
// holds. The steps go on with their own until a commit replaces it, so a rebuild
// that fails has lost nothing.
type Rebuild struct {
	// Resume starts instead from what the attempt before set aside.
	Resume bool
	// Keep says which steps hold on to their own state at the commit.
	Keep Keep
	// Watermarks is [Result.Watermarks] of the batch that first ended where this
	// one does, if known. The steps end with these, and so close the same windows.
	Watermarks map[string]int64
	// InPlace says that the steps' own state has come exactly as far as the rebuild
	// will. Without Watermarks, they then end with those that they have.
	InPlace bool
}

// Keep chooses between a step's own state and the rebuilt one.
type Keep int

const (
	// KeepNone gives every step the rebuilt state.
	KeepNone Keep = iota
	// KeepUnedited gives it to those that have none, or whose rows an edit has changed.
	KeepUnedited
	// KeepUsable gives it only to those that have none.
	KeepUsable
	// KeepAll sets it aside. Any attempt but one that resumes it gives it up.
	KeepAll
)
