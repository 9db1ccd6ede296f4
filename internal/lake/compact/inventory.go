package compact

import (
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// fileBytes is about what an inventory holds for each file.
	fileBytes = 1 << 10
	// Another writer's group is taken over after takeover, or up to twice that.
	takeover = time.Minute
)

// An Inventory holds those of a table's files that a policy may come to rewrite.
//
// Writers that share a table need no lock to share its upkeep. Each sees the same
// commits, and a group is the work of the writer whose file made it due. The others
// wait a while, in case that one has gone or does not compact.
type Inventory[H any] struct {
	policy Policy
	files  map[string]*stocked[H]
	// room is the most files that it holds, and overflowed says that it has dropped some.
	room       int
	overflowed bool
	takeover   time.Duration
}

type stocked[H any] struct {
	File[H]
	own  bool
	seen time.Time
}

// NewInventory returns an empty inventory that stays within some bytes of memory.
func NewInventory[H any](p Policy, memory int64) *Inventory[H] {
	return &Inventory[H]{
		policy: p, files: map[string]*stocked[H]{}, room: int(max(memory/fileBytes, maxFiles)), takeover: takeover + rand.N(takeover),
	}
}

// Clear empties the inventory.
func (v *Inventory[H]) Clear() {
	clear(v.files)
	v.overflowed = false
}

// Add takes note of a live file, in place of any with its name. One without a
// version, which the table had at the start, counts as this writer's.
func (v *Inventory[H]) Add(f File[H]) {
	v.Remove(f.Name)
	if !v.policy.Small(f.LiveBytes()) && !purges(v.policy, f) {
		return
	}
	if len(v.files) >= v.room {
		v.overflowed = true
		for name := range v.files {
			v.Remove(name)
			break
		}
	}
	v.files[f.Name] = &stocked[H]{File: f, own: f.Version == 0, seen: time.Now()}
}

// Remove forgets a file.
func (v *Inventory[H]) Remove(name string) { delete(v.files, name) }

// Overflowed reports whether files were dropped for lack of room since the last Clear.
func (v *Inventory[H]) Overflowed() bool { return v.overflowed }

// Claim marks the files of this writer's commits, whose versions are sorted.
func (v *Inventory[H]) Claim(versions []int64) {
	for _, f := range v.files {
		if _, found := slices.BinarySearch(versions, f.Version); found {
			f.own = true
		}
	}
}

// Yield leaves the files that the table had at the start to another writer, which is compacting them too.
func (v *Inventory[H]) Yield(now time.Time) {
	for _, f := range v.files {
		if f.Version == 0 {
			f.own, f.seen = false, now
		}
	}
}

// Due returns the groups that this writer should rewrite now. A full compaction
// passes over what others have added since it began, so that it comes to an end.
func (v *Inventory[H]) Due(now time.Time) []Group[H] {
	files := make([]File[H], 0, len(v.files))
	for _, f := range v.files {
		if f.own || !v.policy.Full {
			files = append(files, f.File)
		}
	}
	least, _ := v.policy.limits()
	return slices.DeleteFunc(plan(v.policy, files), func(g Group[H]) bool {
		decisive := v.files[g[min(len(g), least)-1].Name]
		return !decisive.own && now.Sub(decisive.seen) < v.takeover
	})
}
