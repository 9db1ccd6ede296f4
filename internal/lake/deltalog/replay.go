package deltalog

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
)

// A replay finds the actions that make up one version. It goes from the newest to
// the oldest, and remembers only a hash of each subject in the entries: those of
// a checkpoint, which may be millions, hide nothing older.
type replay struct {
	folder
	need extent
	// next is the newest entry that is not read yet.
	next int64
	met  map[subjectHash]meeting
}

type subjectHash [16]byte

// A meeting says what newer actions a subject has had.
type meeting struct {
	any bool
	// added is kept under a file's path alone, since only one add of a path counts.
	added bool
}

func hashOf(subject string) subjectHash {
	sum := sha256.Sum256([]byte(subject))
	return subjectHash(sum[:])
}

func newReplay(f folder, version int64, need extent) *replay {
	return &replay{folder: f, need: need, next: version, met: map[subjectHash]meeting{}}
}

func (r *replay) replaced(a Action) bool {
	if len(r.met) == 0 {
		return false
	}
	m := r.met[hashOf(a.subject())]
	if a.Add != nil && a.Add.DeletionVector != nil {
		m.added = r.met[hashOf(fileSubject(a.Add.Path, nil))].added
	}
	return m.any || (m.added && a.Add != nil)
}

func (r *replay) remember(a Action) {
	subject := hashOf(a.subject())
	r.met[subject] = meeting{any: true, added: r.met[subject].added}
	if a.Add != nil {
		path := hashOf(fileSubject(a.Add.Path, nil))
		r.met[path] = meeting{any: r.met[path].any, added: true}
	}
}

// from passes on the newest action on each subject, going back as far as a start.
// If that proves damaged, a call with an older one passes on the rest.
func (r *replay) from(ctx context.Context, start checkpoint, use func(Action) error) error {
	for ; r.next > start.Version; r.next-- {
		if err := ctx.Err(); err != nil {
			return err
		}
		_, actions, err := r.readEntry(ctx, r.next)
		if err != nil {
			return err
		}
		for _, a := range slices.Backward(actions) {
			if !a.isState() || r.replaced(a) {
				continue
			}
			r.remember(a)
			if err := use(a); err != nil {
				return err
			}
		}
	}
	var passed int64
	var stopped error
	err := r.readCheckpoint(ctx, start, r.need, func(a Action) error {
		if !r.replaced(a) {
			passed++
			stopped = use(a)
		}
		return stopped
	})
	if err != nil && stopped == nil && passed > 0 && !r.recall(ctx, start, passed) {
		return fmt.Errorf("%s changed while it was read; try again", r.store.Path(start.partName(1)))
	}
	return err
}

// recall remembers the actions that a checkpoint gave before it failed, and
// reports whether it gave the same number again.
func (r *replay) recall(ctx context.Context, start checkpoint, passed int64) bool {
	_ = r.readCheckpoint(ctx, start, r.need, func(a Action) error { // it fails as it did before
		if passed > 0 && !r.replaced(a) {
			passed--
			r.remember(a)
		}
		return nil
	})
	return passed == 0
}

// isState reports whether the action is part of the table's state.
func (a Action) isState() bool {
	return a.Add != nil || a.Remove != nil || a.Txn != nil || a.Domain != nil || a.Metadata != nil || a.Protocol != nil
}

// subject is the same for two actions if the later replaces the earlier, and
// empty for one that is no part of the table's state.
func (a Action) subject() string {
	switch {
	case a.Protocol != nil:
		return "1 protocol"
	case a.Metadata != nil:
		return "2 metaData"
	case a.Txn != nil:
		return "3 " + a.Txn.AppID
	case a.Domain != nil:
		return "4 " + a.Domain.Domain
	case a.Add != nil:
		return fileSubject(a.Add.Path, a.Add.DeletionVector)
	case a.Remove != nil:
		return fileSubject(a.Remove.Path, a.Remove.DeletionVector)
	}
	return ""
}

func fileSubject(path string, v *DeletionVector) string {
	path = Unescape(path)
	if v != nil {
		path += "\x00" + v.StorageType + v.PathOrInlineDv
		if v.Offset != nil {
			path += fmt.Sprint("@", *v.Offset)
		}
	}
	return "5 " + path
}

// SameVector reports whether two deletion vectors, which may be nil, are stored in one place.
func SameVector(a, b *DeletionVector) bool { return fileSubject("", a) == fileSubject("", b) }

// Unescape turns the path in an action into a file's name, which is relative to
// the table's folder unless it is absolute. Compare files by that, since clients
// differ in what they escape.
func Unescape(path string) string {
	if plain, err := url.PathUnescape(path); err == nil {
		return plain
	}
	return path
}
