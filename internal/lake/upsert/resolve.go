package upsert

import (
	"context"
	"errors"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow/go/v17/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/lake/rowindex"
	"github.com/weir/weir/internal/rows/spill"
	"github.com/weir/weir/sink"
)

// A Target is one version of a table, as its format shows it.
type Target struct {
	// Index is up to date with that version. It is nil for a table without rows.
	Index *rowindex.Index
	// Feed asks for the rows that are updated and deleted, with all their columns.
	// IDs asks that an updated row keep its id.
	Feed, IDs bool
	// Read passes on the rows at some positions of a file, in order. With Feed they
	// start with the schema's columns, and otherwise have just those that are listed.
	Read func(ctx context.Context, f *rowindex.File, positions *roaring64.Bitmap, columns []int, use func(Stored) error) error
	// NewOutput returns one for a goroutine, which may buffer so many bytes.
	NewOutput func(workers int, memory int64) Output
}

// Stored are rows of one file. IDs is nil unless the target has them.
type Stored struct {
	Record         arrow.Record
	Positions, IDs []int64
}

// An Output takes rows, which are valid only during the call.
type Output interface {
	// Add takes new rows in the schema's columns, and says why the table cannot
	// take some. With the target's Feed or IDs, updated ones come as such, with any ids.
	Add(ctx context.Context, rec arrow.Record, updated bool, ids []int64) (unfit map[int]string, _ error)
	// Retire takes stored rows as they were read, for the feed.
	Retire(ctx context.Context, rec arrow.Record, updated bool) error
	Close(ctx context.Context) error
}

// Positions names rows of a table.
type Positions map[*rowindex.File]*roaring64.Bitmap

func (p Positions) add(f *rowindex.File, position int64) {
	rows := p[f]
	if rows == nil {
		rows = roaring64.New()
		p[f] = rows
	}
	rows.Add(uint64(position))
}

func (p Positions) take(other Positions) {
	for f, rows := range other {
		if p[f] == nil {
			p[f] = rows
		} else {
			p[f].Or(rows)
		}
	}
}

// Counts says what became of a table's rows.
type Counts struct{ Inserted, Updated, Deleted int64 }

// A Result is what a batch does to a version of the table, beside the rows that its outputs took.
type Result struct {
	// Removed has the stored rows that are deleted or replaced.
	Removed Positions
	Counts
	// Graves counts the keys that have a new one.
	Graves int64
	// Spread says that some key is in several partitions.
	Spread bool
	// Blamed counts the records that proved bad. With any, the result is void.
	Blamed int64

	batch *Batch
	index *rowindex.Index
	// found has the rows that the batch's keys had at the moment mark.
	found Positions
	mark  rowindex.Mark
	// keys and graves have a sorted spool for each resolver.
	keys, graves []*spill.Spool
}

// bytesPerResolver keeps a small batch in one file.
const bytesPerResolver = 4 << 20

// Resolve applies the changes, once the writers are closed. It leaves out the
// records that an earlier call has blamed. The caller closes the result, and
// discards the outputs' files after an error.
func (b *Batch) Resolve(ctx context.Context, t Target) (*Result, error) {
	result := &Result{Removed: Positions{}, batch: b, index: t.Index, found: Positions{}}
	if t.Index != nil {
		result.mark = t.Index.Mark()
	}
	resolvers := make([]*resolver, min(b.shards, int(b.Size()/bytesPerResolver)+1))
	for i := range resolvers {
		r, err := b.newResolver(t, len(resolvers))
		if err != nil {
			return nil, err
		}
		defer r.close()
		resolvers[i], result.keys, result.graves = r, append(result.keys, r.keys), append(result.graves, r.graves)
	}
	err := inParallel(ctx, resolvers, func(ctx context.Context, i int, r *resolver) error {
		return r.resolveShards(ctx, i*b.shards/len(resolvers), (i+1)*b.shards/len(resolvers))
	})
	if err == nil {
		err = completeAll(ctx, resolvers)
	}
	if err != nil {
		result.Close()
		return nil, err
	}
	for _, r := range resolvers {
		result.Removed.take(r.removed)
		result.found.take(r.found)
		result.Counts = Counts{result.Inserted + r.Inserted, result.Updated + r.Updated, result.Deleted + r.Deleted}
		result.Graves += r.buried
		result.Spread = result.Spread || r.spread
		result.Blamed += b.blame.take(&r.blame)
	}
	return result, nil
}

func inParallel(ctx context.Context, resolvers []*resolver, work func(context.Context, int, *resolver) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for i, r := range resolvers {
		group.Go(func() error { return work(ctx, i, r) })
	}
	return group.Wait()
}

var errStale = errors.New("a key has a new row")

// Holds reports whether the result is also that of the version which the index has
// come to since, without a merge: whether every key has the very rows that it had.
func (r *Result) Holds() (bool, error) {
	for f, rows := range r.found {
		if !f.Holds(rows) {
			return false, nil
		}
	}
	if r.index == nil || r.index.Mark() == r.mark {
		return true, nil
	}
	finder, stale := r.index.NewFinder(r.mark), false
	for _, keys := range r.keys {
		err := keys.Each(func(key, _ []byte) error {
			if err := finder.Find(key, func(rowindex.Row) { stale = true }); err != nil || !stale {
				return err
			}
			return errStale
		})
		if stale {
			return false, nil
		}
		if err != nil {
			return false, err
		}
	}
	r.mark = r.index.Mark()
	return true, nil
}

// Close frees the memory and the disk.
func (r *Result) Close() {
	for _, spool := range slices.Concat(r.keys, r.graves) {
		spool.Close()
	}
}

// A resolver is one goroutine's share of a batch. It first goes through its keys,
// and writes the rows that need nothing from the table. The others wait to be
// completed in the order of the files.
type resolver struct {
	*Batch
	target  Target
	finder  *rowindex.Finder
	group   group
	reducer *reducer
	output  Output
	rows    *rowBuilder
	// byPlace lists the partitions as an origin counts them.
	byPlace []sink.Key

	// stored is what the table has of the present key, and current the row that counts.
	stored  stored
	current rowindex.Row

	removed, found Positions
	keys, graves   *spill.Spool
	waiting        waiting
	Counts
	buried int64
	spread bool
	blame  Blame
}

func (b *Batch) newResolver(t Target, workers int) (_ *resolver, err error) {
	r := &resolver{
		Batch: b, target: t, finder: &rowindex.Finder{}, reducer: newReducer(b.Schema),
		byPlace: slices.SortedFunc(slices.Values(b.partitions), sink.Key.Compare),
		removed: Positions{}, found: Positions{}, keys: spill.NewSpool("", b.memory/32), graves: spill.NewSpool("", b.memory/32),
		waiting: waiting{sorter: spill.NewSorter("", workers, b.memory/8), positions: Positions{}},
	}
	if r.rows, err = newRowBuilder(b.Rows); err != nil {
		return nil, err
	}
	if t.Index != nil {
		r.finder = t.Index.NewFinder(0)
	}
	r.output, r.group.memory = t.NewOutput(workers, int64(b.memory/4)), b.memory/16
	r.group.older = b.older
	for _, partition := range b.partitions {
		place, _ := slices.BinarySearchFunc(r.byPlace, partition, sink.Key.Compare)
		r.group.places = append(r.group.places, uint32(place))
		r.group.blamed = append(r.group.blamed, b.blame.partitions[partition])
	}
	return r, nil
}

func (r *resolver) close() {
	r.group.close()
	r.waiting.sorter.Close()
}

func (r *resolver) resolveShards(ctx context.Context, first, end int) error {
	var sorters []*spill.Sorter
	for _, w := range r.writers {
		sorters = append(sorters, w.sorter)
	}
	for shard := first; shard < end; shard++ {
		sorted := spill.Merge(sorters, shard, r.memory/16)
		for keys := 0; sorted.Key != nil; keys++ {
			if keys%4096 == 0 && ctx.Err() != nil {
				return ctx.Err()
			}
			if err := r.group.read(sorted); err != nil {
				return err
			}
			if err := r.resolveKey(ctx); err != nil {
				return err
			}
		}
		if sorted.Err != nil {
			return sorted.Err
		}
	}
	return errors.Join(r.flush(ctx, false), r.waiting.sorter.Seal())
}

func (r *resolver) resolveKey(ctx context.Context) error {
	key := r.group.key
	r.spread = r.spread || r.group.spread
	r.stored = stored{sequence: r.stored.sequence[:0], grave: r.stored.grave[:0]}
	if err := errors.Join(r.finder.Find(key, r.note), r.keys.Add(key, nil)); err != nil {
		return err
	}
	r.reducer.begin(r.stored)
	if err := r.group.each(r.reducer.add); err != nil {
		return err
	}
	o := r.reducer.outcome()
	if o.baseless {
		if err := r.blameBaseless(); err != nil {
			return err
		}
	}
	if o.grave != nil {
		r.buried++
		if err := r.graves.Add(key, o.grave); err != nil {
			return err
		}
	}
	return r.apply(ctx, o)
}

// note takes a row that the table has of the key. Another writer may have left
// several, of which the one with the highest sequence counts and the others go.
func (r *resolver) note(row rowindex.Row) {
	r.found.add(row.File, row.Position)
	s := &r.stored
	switch {
	case row.File.Graves:
		if r.compare(row.Sequence, s.grave) > 0 {
			s.grave = append(s.grave[:0], row.Sequence...)
		}
		return
	case !s.exists:
	case r.compare(row.Sequence, s.sequence) < 0:
		r.delete(row)
		return
	default:
		r.delete(r.current)
	}
	s.exists, s.sequence, r.current = true, append(s.sequence[:0], row.Sequence...), row
}

func (r *resolver) delete(row rowindex.Row) {
	r.Deleted++
	r.removed.add(row.File, row.Position)
	if r.target.Feed {
		r.waiting.add(row, outcome{})
	}
}

func (r *resolver) apply(ctx context.Context, o outcome) error {
	if o.deleted {
		r.delete(r.current)
	}
	switch {
	case o.row == nil:
		return r.waiting.err
	case !r.stored.exists || o.deleted:
		r.Inserted++
	default:
		r.Updated++
		r.removed.add(r.current.File, r.current.Position)
		if len(o.kept) > 0 || r.target.Feed || r.target.IDs {
			r.waiting.add(r.current, o)
			return r.waiting.err
		}
	}
	if r.rows.add(o.row, o.origin); r.rows.isFull() {
		return r.flush(ctx, false)
	}
	return r.waiting.err
}

func (r *resolver) blameBaseless() error {
	r.reducer.rewind()
	return r.group.each(func(c change) {
		if r.reducer.isBaseless(c) {
			r.blameRecord(c.origin, sink.ErrNothingKept.Error())
		}
	})
}

func (r *resolver) blameRecord(o origin, reason string) {
	r.blame.of(r.byPlace[o.partition]).add(o.offset, reason)
}

// flush hands on the rows so far.
func (r *resolver) flush(ctx context.Context, updated bool) error {
	if r.rows.Len() == 0 {
		return nil
	}
	defer r.rows.reset()
	rec, err := r.rows.Record()
	if err != nil {
		return err
	}
	unfit, err := r.output.Add(ctx, rec, updated, r.rows.ids)
	for row, reason := range unfit {
		r.blameRecord(r.rows.origins[row], reason)
	}
	return err
}
