// Package rowindex finds where a table's files hold the rows of a key. It owns a
// cache on the local disk, which can always be made again from those files.
//
// An entry says that a file has a key and a sequence at a position. Files never
// change, so an entry is never wrong, whichever version the table is at. It only
// stops counting once its file is removed or its position deleted, which the
// table tells the index. So nothing is updated in place, a crash can leave no
// half-done state, and several processes may share the folder without a lock.
//
// Entries lie in sorted runs, which are merged to keep their number logarithmic.
package rowindex

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/rows/spill"
)

// ErrDamaged says that a part of the cache could not be read. The next
// [Index.Update] makes it again.
var ErrDamaged = errors.New("the index of the table's keys is damaged")

// HashBytes is the room that a key starts with, for [Hash] to fill.
const HashBytes = 8

// Hash completes a key. Hashes spread keys evenly over shards and blocks, and
// the bytes after them keep keys apart. No key may be the start of another.
func Hash(key []byte) { binary.BigEndian.PutUint64(key, xxhash.Sum64(key[HashBytes:])) }

func hashOf(key []byte) uint64 { return binary.BigEndian.Uint64(key) }

// A File is one that the table has, or had.
type File struct {
	// Name and Size stand for the file's content.
	Name string
	Size int64
	// Graves says that its rows are deleted keys, and no rows of the table.
	Graves bool
	// Deleted has the positions that no longer count. It is replaced, never changed.
	Deleted *roaring64.Bitmap
	// Number is the file's own, for as long as the index is open.
	Number uint32
	// Rows counts all of them, once the file is indexed.
	Rows int64

	removed bool
	// run has the file's entries, under that slot. It is nil until the file is indexed.
	run  *run
	slot int
}

// Holds reports whether all the rows at these positions are still in the table.
func (f *File) Holds(positions *roaring64.Bitmap) bool {
	return !f.removed && !f.Deleted.Intersects(positions)
}

func (f *File) liveRows() int64 { return f.Rows - int64(f.Deleted.GetCardinality()) }

func (f *File) detach() {
	if f.run != nil {
		f.run.files[f.slot], f.run = nil, nil
	}
}

func isWithin(some, all *roaring64.Bitmap) bool {
	return some == all || some.AndCardinality(all) == some.GetCardinality()
}

// An Index is that of one table, for one choice of key and sequence. It is not
// safe for concurrent use, but its finders are.
type Index struct {
	cache *cache
	files map[string]*File
	// pending has the files that no run covers.
	pending map[*File]bool
	runs    []*run
	// numbered counts the files so far, and made the runs.
	numbered uint32
	made     Mark
	// adopted says that the cache has been searched for earlier runs.
	adopted bool
}

// New returns an index without files. The identity names the table and the columns.
// Root is the cache's folder, or empty for the user's own. It does no I/O.
func New(root, identity string) *Index {
	return &Index{cache: &cache{root: root, identity: identity}, files: map[string]*File{}, pending: map[*File]bool{}}
}

// File returns nil for a name that the table lacks.
func (x *Index) File(name string) *File { return x.files[name] }

// Put adds a file, or gives it other deleted positions.
func (x *Index) Put(file File) {
	f := x.files[file.Name]
	if f == nil || f.Size != file.Size {
		x.Remove(file.Name)
		x.numbered++
		f = &File{Name: file.Name, Size: file.Size, Graves: file.Graves, Number: x.numbered}
		x.files[f.Name] = f
	} else if !isWithin(f.Deleted, file.Deleted) {
		f.detach() // rows have come back, whose entries a merge may have dropped
	}
	f.Deleted = file.Deleted
	if f.run == nil {
		x.pending[f] = true
	}
}

// Remove takes a file out, if the index has it.
func (x *Index) Remove(name string) {
	if f := x.files[name]; f != nil {
		f.detach()
		f.removed = true
		delete(x.files, name)
		delete(x.pending, f)
	}
}

// A Scan passes on the key and the sequence of each row that a file has not
// deleted. Several may run at once.
type Scan func(ctx context.Context, f *File, visit func(key, sequence []byte, position int64) error) error

// scanners is how many files are read at once, which hides an object store's delays.
const scanners = 4

// Update indexes the files that need it, in about that much memory. They are those of a version of the table.
func (x *Index) Update(ctx context.Context, version, memory int64, scan Scan) error {
	x.cache.version = version
	if !x.adopted && len(x.pending) > 0 {
		x.adopted = true
		x.adopt()
	}
	x.dropUseless()
	// Graves come first, and the newest of them before the others, since another
	// writer's next commit may delete their files.
	var graves, rows []*File
	for _, f := range slices.SortedFunc(maps.Keys(x.pending), func(a, b *File) int { return cmp.Compare(a.Number, b.Number) }) {
		if f.Graves {
			graves = append(graves, f)
		} else {
			rows = append(rows, f)
		}
	}
	slices.Reverse(graves)
	if err := x.index(ctx, graves, memory, scan); err != nil {
		return err
	}
	return x.index(ctx, rows, memory, scan)
}

// index gives some files a run.
func (x *Index) index(ctx context.Context, files []*File, memory int64, scan Scan) error {
	if len(files) == 0 {
		return nil
	}
	sorters := make([]*spill.Sorter, min(scanners, len(files)))
	var taken, entries atomic.Int64
	group, scanning := errgroup.WithContext(ctx)
	for i := range sorters {
		// A sorter needs twice its limit as it ends.
		sorter := spill.NewSorter("", 1, max(int(memory)/2/len(sorters), 256<<10))
		defer sorter.Close()
		sorters[i] = sorter
		group.Go(func() error {
			for slot := int(taken.Add(1)) - 1; slot < len(files); slot = int(taken.Add(1)) - 1 {
				if err := sortFile(scanning, sorter, files[slot], slot, scan); err != nil {
					return err
				}
				entries.Add(files[slot].liveRows())
			}
			return sorter.Seal()
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return x.addRun(ctx, files, entries.Load(), func(w *runWriter) error {
		sorted := spill.Merge(sorters, 0, int(memory/4))
		for ; sorted.Key != nil; sorted.Next() {
			if err := w.add(sorted.Key, sorted.Value); err != nil {
				return err
			}
		}
		return sorted.Err
	})
}

func sortFile(ctx context.Context, sorter *spill.Sorter, f *File, slot int, scan Scan) error {
	var value []byte
	rows := int64(f.Deleted.GetCardinality())
	err := scan(ctx, f, func(key, sequence []byte, position int64) error {
		rows++
		value = appendValue(value[:0], slot, position, sequence)
		return sorter.Add(key, value)
	})
	f.Rows = rows
	return err
}

// addRun moves files to a new run, whose entries fill writes in order.
func (x *Index) addRun(ctx context.Context, files []*File, entries int64, fill func(*runWriter) error) error {
	r, err := x.cache.write(ctx, files, entries, fill)
	if err != nil {
		return err
	}
	x.enlist(r)
	for slot, f := range files {
		x.attach(f, r, slot)
	}
	return nil
}

func (x *Index) enlist(r *run) {
	x.made++
	r.made = x.made
	x.runs = append(x.runs, r)
}

func (x *Index) attach(f *File, r *run, slot int) {
	f.detach()
	f.run, f.slot, r.files[slot] = r, slot, f
	delete(x.pending, f)
}

// adopt takes the files' entries from the runs that earlier processes have left.
func (x *Index) adopt() {
	for _, found := range x.cache.load() {
		x.enlist(found.run)
		for slot, covered := range found.Files {
			if f := x.files[covered.Name]; f != nil && f.run == nil && covered.suits(f) {
				f.Rows = covered.Rows
				x.attach(f, found.run, slot)
			}
		}
	}
}

// dropUseless deletes the runs that are damaged or cover no file.
func (x *Index) dropUseless() {
	x.runs = slices.DeleteFunc(x.runs, func(r *run) bool {
		if !r.damaged.Load() && slices.ContainsFunc(r.files, func(f *File) bool { return f != nil }) {
			return false
		}
		for _, f := range r.files {
			if f != nil {
				f.detach()
				x.pending[f] = true
			}
		}
		x.cache.discard(r)
		return true
	})
}

// Close leaves the cache for the next process.
func (x *Index) Close() {
	for _, r := range x.runs {
		r.close()
	}
	x.runs = nil
}
