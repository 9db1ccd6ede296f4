package upsert

import (
	"context"
	"errors"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/lake/rowindex"
	"github.com/weir/weir/internal/rows/spill"
	"github.com/weir/weir/sink"
)

// A keyedOrigin names the changes that one record makes to one key.
type keyedOrigin struct {
	key string
	origin
}

// A screen holds the changes of a replay against what their keys have had.
type screen struct {
	*resolver
	// place has the columns of [sink.Replay.Place], or is nil if the job does not write them all.
	place []int
	// doubts has, by stored row, the changes that only its offset can order against it.
	doubts map[*rowindex.File]map[int64][]doubt
	// untraced has the changes that may have followed the letters.
	untraced sink.Untraced
}

// A doubt is about a change. If that is ahead, its sequence is above the stored one.
type doubt struct {
	keyedOrigin
	ahead bool
}

func (d doubt) reason() string {
	if d.ahead {
		return sink.UntracedChange
	}
	return sink.UnorderedRow
}

// Screen comes before Resolve, and does nothing unless the batch is a replay. Where no
// sequence decides, it has Resolve pass over the changes that the stored offsets show
// to be older, and blames those that they do not show to be newer. It counts those.
func (b *Batch) Screen(ctx context.Context, t Target, untraced sink.Untraced) (blamed int64, _ error) {
	if b.replay == nil {
		return 0, nil
	}
	b.older, t.NewOutput = nil, func(int, int64) Output { return nil }
	r, err := b.newResolver(t, 1)
	if err != nil {
		return 0, err
	}
	defer r.close()
	defer r.keys.Close()
	defer r.graves.Close()
	s := &screen{resolver: r, place: b.placeColumns(), doubts: map[*rowindex.File]map[int64][]doubt{}, untraced: untraced}
	if err := s.screenKeys(ctx); err != nil {
		return 0, err
	}
	b.older = map[keyedOrigin]bool{}
	for f := range s.doubts {
		if err := s.readPlaces(ctx, f); err != nil {
			return 0, err
		}
	}
	return b.blame.take(&r.blame), nil
}

func (b *Batch) placeColumns() (columns []int) {
	for i, name := range b.replay.Place {
		at := find(b.Rows, name)
		if at < 0 || !b.Writes(at) || i == 0 && b.Rows.Field(at).Type.ID() != arrow.INT64 {
			return nil
		}
		columns = append(columns, at)
	}
	return columns
}

func (s *screen) screenKeys(ctx context.Context) error {
	var sorters []*spill.Sorter
	for _, w := range s.writers {
		sorters = append(sorters, w.sorter)
	}
	s.target.Feed = false // nothing is to wait for its stored row
	for shard := range s.shards {
		sorted := spill.Merge(sorters, shard, s.memory/16)
		for sorted.Key != nil {
			if err := errors.Join(ctx.Err(), s.group.read(sorted)); err != nil {
				return err
			}
			s.stored = stored{sequence: s.stored.sequence[:0], grave: s.stored.grave[:0]}
			if err := errors.Join(s.finder.Find(s.group.key, s.note), s.group.each(s.screenChange)); err != nil {
				return err
			}
		}
		if sorted.Err != nil {
			return sorted.Err
		}
	}
	return nil
}

// isOrdered reports whether the reducer would treat a change rightly, however old it is.
// One that is ahead would be, but for untraced changes.
func (s *screen) isOrdered(c change) (ordered, ahead bool) {
	had := s.stored
	mayRevive := s.DeleteField != "" && c.flags&deletes == 0
	if s.sequence < 0 {
		return !had.exists && !mayRevive, false
	}
	s.reducer.stored = had
	switch order := s.compare(c.sequence, s.reducer.floor()); {
	case order < 0 && !isNull(c.sequence):
		return true, false
	case c.flags&borrows != 0:
		ahead = !had.exists && isNull(had.grave)
	default:
		ahead = order > 0
	}
	if had.exists {
		return ahead && s.untraced == sink.Untraced{}, ahead
	}
	return ahead && (!s.untraced.Deletes || !mayRevive), ahead
}

func (s *screen) screenChange(c change) {
	ordered, ahead := s.isOrdered(c)
	if ordered {
		return
	}
	d := doubt{keyedOrigin{string(s.group.key), c.origin}, ahead}
	switch f, position := s.current.File, s.current.Position; {
	case !s.stored.exists && !ahead:
		s.blameRecord(c.origin, sink.UnorderedDelete)
	case !s.stored.exists || s.place == nil:
		s.blameRecord(c.origin, d.reason())
	default:
		if s.doubts[f] == nil {
			s.doubts[f] = map[int64][]doubt{}
		}
		s.doubts[f][position] = append(s.doubts[f][position], d)
	}
}

// readPlaces settles the doubts about the rows of one file.
func (s *screen) readPlaces(ctx context.Context, f *rowindex.File) error {
	positions := roaring64.New()
	for position := range s.doubts[f] {
		positions.Add(uint64(position))
	}
	read := 0
	err := s.target.Read(ctx, f, positions, s.place, func(rows Stored) error {
		var columns []arrow.Array
		for _, column := range s.place {
			columns = append(columns, rows.Record.Column(find(rows.Record.Schema(), s.Rows.Field(column).Name)))
		}
		for row, position := range rows.Positions {
			read++
			for _, d := range s.doubts[f][position] {
				s.settle(d, columns, row)
			}
		}
		return nil
	})
	if err == nil && read != len(s.doubts[f]) {
		return lacksRows(f)
	}
	return err
}

func (s *screen) settle(d doubt, place []arrow.Array, row int) {
	partition := s.byPlace[d.partition].Partition
	differs := func(c arrow.Array) bool {
		switch c := c.(type) {
		case *array.String:
			return c.Value(row) != partition.Topic
		case *array.Int32:
			return c.Value(row) != partition.Index
		case *array.Int64:
			return c.Value(row) != int64(partition.Index)
		}
		return true
	}
	isNull := func(c arrow.Array) bool { return c.IsNull(row) }
	switch offset := uint64(place[0].(*array.Int64).Value(row)); {
	case slices.ContainsFunc(place, isNull), slices.ContainsFunc(place[1:], differs), offset == d.offset:
		s.blameRecord(d.origin, d.reason())
	case offset > d.offset && d.ahead: // the later row may be a snapshot's, or just out of order
		s.blameRecord(d.origin, d.reason())
	case offset > d.offset:
		s.older[d.keyedOrigin] = true
	}
}
