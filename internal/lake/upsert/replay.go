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
	doubts map[*rowindex.File]map[int64][]keyedOrigin
}

// Screen comes before Resolve, and does nothing unless the batch is a replay. Where no
// sequence decides, it has Resolve pass over the changes that the stored offsets show
// to be older, and blames those that they do not show to be newer. It counts those.
func (b *Batch) Screen(ctx context.Context, t Target) (blamed int64, _ error) {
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
	s := &screen{resolver: r, place: b.placeColumns(), doubts: map[*rowindex.File]map[int64][]keyedOrigin{}}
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
func (s *screen) isOrdered(c change) bool {
	had := s.stored
	if s.sequence < 0 {
		return !had.exists && (s.DeleteField == "" || c.flags&deletes != 0)
	}
	s.reducer.stored = had
	switch order := s.compare(c.sequence, s.reducer.floor()); {
	case order < 0 && !isNull(c.sequence):
		return true
	case c.flags&borrows != 0:
		return !had.exists && isNull(had.grave)
	default:
		return order > 0
	}
}

func (s *screen) screenChange(c change) {
	switch f, position := s.current.File, s.current.Position; {
	case s.isOrdered(c):
	case !s.stored.exists:
		s.blameRecord(c.origin, sink.UnorderedDelete)
	case s.place == nil:
		s.blameRecord(c.origin, sink.UnorderedRow)
	default:
		if s.doubts[f] == nil {
			s.doubts[f] = map[int64][]keyedOrigin{}
		}
		s.doubts[f][position] = append(s.doubts[f][position], keyedOrigin{string(s.group.key), c.origin})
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
			for _, doubt := range s.doubts[f][position] {
				s.settle(doubt, columns, row)
			}
		}
		return nil
	})
	if err == nil && read != len(s.doubts[f]) {
		return lacksRows(f)
	}
	return err
}

func (s *screen) settle(doubt keyedOrigin, place []arrow.Array, row int) {
	partition := s.byPlace[doubt.partition].Partition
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
	case slices.ContainsFunc(place, isNull), slices.ContainsFunc(place[1:], differs), offset == doubt.offset:
		s.blameRecord(doubt.origin, sink.UnorderedRow)
	case offset > doubt.offset:
		s.older[doubt] = true
	}
}
