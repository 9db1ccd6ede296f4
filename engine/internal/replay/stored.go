package replay

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/weir/weir/engine/internal/deadletter"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/audit"
)

// The reasons for which a letter is held if the sink's own rows cannot clear a doubt.
const (
	noOffsets = ", and the sink's rows do not show whether it has; look for them, and produce the record again if they are missing"

	perhapsReread  = "a reset or a catch-up may have written it since" + noOffsets
	perhapsPartial = "it may have made other rows that were written" + noOffsets
	surelyPartial  = "the sink has some rows of it, and its letter does not say which; add the others yourself"
)

// storedOffsets says which of some records a sink has rows of. It serves where the receipts leave that in doubt.
type storedOffsets struct {
	// trusted is false unless every row of the job's tells its record, and no other row can pass for one.
	trusted       bool
	wanted, found map[lane]*roaring64.Bitmap
	// columns are those that the sink keeps.
	columns audit.Columns
}

// A lane is as much of a partition as the columns tell.
type lane struct {
	topic     string
	partition int64
}

func (s *storedOffsets) laneOf(k sink.Key) lane {
	l := lane{partition: audit.Unknown}
	if s.columns[audit.TopicColumn] != "" {
		l.topic = k.Partition.Topic
	}
	if s.columns[audit.PartitionColumn] != "" {
		l.partition = int64(k.Partition.Index)
	}
	return l
}

// findStored reads the sink's offset columns, as weir verify does.
func findStored(ctx context.Context, t *target, all *letters, request audit.Request) (*storedOffsets, error) {
	s := &storedOffsets{wanted: map[lane]*roaring64.Bitmap{}, found: map[lane]*roaring64.Bitmap{}}
	auditor, ok := t.Sink.(audit.Auditor)
	if !ok || request.Columns[audit.OffsetColumn] == "" || t.job.Replaced > 0 || !t.has(maybeReread, maybePartial) {
		return s, nil
	}
	request.Findings = &audit.Findings{}
	err := auditor.Audit(ctx, request, func(c audit.Content) error {
		s.columns = c.Stored
		damaged := request.Counts[audit.MissingFile]+request.Counts[audit.DamagedFile] > 0
		rivals := slices.ContainsFunc(c.Others, func(r *sink.Receipt) bool { return s.sharesLanes(t.job, r) })
		if s.trusted = c.Scan != nil && c.Stored[audit.OffsetColumn] != "" && !damaged && !rivals && s.tellsApart(t.job); !s.trusted {
			return nil
		}
		if err := s.want(ctx, t, all); err != nil {
			return err
		}
		return c.Scan(ctx, s.note)
	})
	return s, err
}

func (s *storedOffsets) lanesOf(r *sink.Receipt) map[lane]bool {
	lanes := map[lane]bool{}
	for k := range r.Positions {
		lanes[s.laneOf(k)] = true
	}
	return lanes
}

func (s *storedOffsets) tellsApart(job *sink.Receipt) bool {
	return len(s.lanesOf(job)) == len(job.Positions)
}

func (s *storedOffsets) sharesLanes(job, other *sink.Receipt) bool {
	own := s.lanesOf(job)
	for l := range s.lanesOf(other) {
		if own[l] {
			return true
		}
	}
	return false
}

func (s *storedOffsets) want(ctx context.Context, t *target, all *letters) error {
	return all.each(ctx, func(e *entry) error {
		if state := t.states[e.number]; state == maybeReread || state == maybePartial {
			l := s.laneOf(e.key)
			if s.wanted[l] == nil {
				s.wanted[l], s.found[l] = roaring64.New(), roaring64.New()
			}
			s.wanted[l].Add(uint64(e.offset))
		}
		return nil
	})
}

func (s *storedOffsets) note(r *audit.Row) {
	unplaced := r.Offset == audit.Unknown || r.Partition == audit.Unknown && s.columns[audit.PartitionColumn] != "" ||
		r.Topic == "" && s.columns[audit.TopicColumn] != ""
	s.trusted = s.trusted && !unplaced
	if l := (lane{r.Topic, r.Partition}); s.wanted[l] != nil && s.wanted[l].Contains(uint64(r.Offset)) {
		s.found[l].Add(uint64(r.Offset))
	}
}

// decide clears the doubt about an entry. It gives the reason for one that is left.
func (s *storedOffsets) decide(t *target, e *entry) (_ state, why string) {
	doubt, l := t.states[e.number], e.letterFor(t.name)
	switch {
	case !s.trusted && doubt == maybeReread:
		return left, perhapsReread
	case !s.trusted:
		return left, perhapsPartial
	case !s.found[s.laneOf(e.key)].Contains(uint64(e.offset)):
		return lacking, ""
	case doubt == maybePartial || l.note.Partial() || l.stage != deadletter.DecodeStage && e.batch < t.job.Rereads.Unmarked:
		return left, surelyPartial
	}
	return covered, ""
}
