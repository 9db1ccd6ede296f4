package sink

import (
	"encoding/json"
	"slices"

	"github.com/weir/weir/source"
)

// Rereads tell a replay whether a sink still lacks the record of a dead letter.
// A sink only stores them. They are never changed once shared.
type Rereads struct {
	// List has the newest, in order. A sink that has rejected nothing notes no reset.
	List []Reread `json:"list,omitempty"`
	// Forgotten is the batch before which a letter's record may have been read again unlisted.
	Forgotten int64 `json:"forgotten,omitempty"`
	// Unmarked is the batch before which a letter does not say if its record made other rows.
	Unmarked int64 `json:"unmarked,omitempty"`
	// Unsequenced is [Outcome.Unsequenced] of the last batch, and SequencedFrom the batch that last ended it.
	Unsequenced   bool  `json:"unsequenced,omitempty"`
	SequencedFrom int64 `json:"sequencedFrom,omitempty"`
	// These are the batches before which a letter may have been followed by such [Untraced] changes.
	UntracedRows    int64 `json:"untracedRows,omitempty"`
	UntracedDeletes int64 `json:"untracedDeletes,omitempty"`
}

// A Reread is one occasion on which a sink went over offsets that may have had dead letters.
type Reread struct {
	// Before is the batch before which those letters were written.
	Before int64      `json:"before"`
	Kind   RereadKind `json:"kind"`
	Spans  []Interval `json:"spans"`
	// Rejects is for an [UnlistedCatchUp]. Unless zero, it is the engine's hash of the records that were bad again.
	Rejects uint64 `json:"rejects,omitempty"`
}

// A RereadKind says what became of the offsets in a [Reread]'s spans. Receipts store these words.
type RereadKind string

const (
	// Rewind makes each a row or a new letter, once the position has passed it.
	Rewind RereadKind = "rewind"
	// CatchUp has done so. It adds no letter for a record that is bad for every sink, so its spans leave those out.
	CatchUp RereadKind = "catchUp"
	// UnlistedCatchUp had too many of those to leave out.
	UnlistedCatchUp RereadKind = "unlistedCatchUp"
	// Cut says that the log has other records from each span's start on.
	Cut RereadKind = "cut"
)

// An Interval is a half-open span of a partition's offsets.
type Interval struct {
	Key         Key
	From, Until int64
}

func (s *Interval) fields() []any {
	return []any{&s.Key.Source, &s.Key.Partition.Topic, &s.Key.Partition.Index, &s.From, &s.Until}
}

// MarshalJSON gives a list, which keeps a receipt short.
func (s Interval) MarshalJSON() ([]byte, error) { return json.Marshal(s.fields()) }

// UnmarshalJSON reads that list.
func (s *Interval) UnmarshalJSON(data []byte) error {
	fields := s.fields()
	return json.Unmarshal(data, &fields)
}

// A receipt keeps up to maxRereads, with up to maxSpans among them.
const maxRereads, maxSpans = 32, 1000

// FromVersion1 completes a receipt that was stored in that format, which kept no [Rereads].
func (r *Receipt) FromVersion1() {
	if r.Totals.Rejected > 0 && r.Rewound+r.Replaced > 0 {
		r.Rereads.Forgotten = r.BatchID + 1
	}
	if r.Totals.Rejected > 0 && r.Rows != r.Totals.Written {
		r.Rereads.Unmarked = r.BatchID + 1
	}
	if r.Totals.Rejected > 0 {
		r.Rereads.noteUntraced(Untraced{Rows: true, Deletes: true}, r.BatchID)
	}
}

func (r Rereads) newest() int64 {
	if len(r.List) == 0 {
		return r.Forgotten
	}
	return r.List[len(r.List)-1].Before
}

// nextRereads gives those of the receipt with that batch id, which follows stored.
func (b Batch) nextRereads(stored *Receipt, o Outcome, id int64) (r Rereads) {
	if stored != nil {
		r = stored.Rereads
	}
	if r.Unsequenced && !o.Unsequenced {
		r.SequencedFrom = id
	}
	r.Unsequenced = o.Unsequenced
	// A sink that has rejected nothing notes them too: a dead-letter sink that is
	// caught up under an edited job may yet get letters for records that it took.
	r.noteUntraced(o.Untraced, b.lastLettersBefore(o, id))
	if stored != nil && stored.Totals.Rejected > 0 {
		r.follow(b.jumps(o), id)
	}
	if o.CatchUp != nil {
		r.List = append(slices.Clip(r.List), *o.CatchUp)
	}
	r.bound()
	return r
}

// lastLettersBefore gives the last batch whose dead letters may be of records before the batch's changes.
func (b Batch) lastLettersBefore(o Outcome, id int64) int64 {
	if b.Replay != nil {
		return b.Replay.Newest
	}
	// The refusals of a sink that is caught up get their letters with a later batch.
	for _, owed := range o.Refused {
		id = max(id, owed.Due)
	}
	return id
}

// A jump takes a partition from one offset to another without reading.
type jump struct {
	key      Key
	from, to int64
	cut      bool
}

func (b Batch) jumps(o Outcome) (jumps []jump) {
	gaps := map[Key][]Gap{}
	for _, g := range o.Gaps {
		k := Key{g.Source, g.Partition}
		gaps[k] = append(gaps[k], g)
	}
	for _, m := range b.Moves {
		from := m.From.Offset
		truncation := slices.IndexFunc(gaps[m.Key], func(g Gap) bool { return g.Cause == source.Truncated })
		switch {
		case m.New:
		case m.entersNewTopic():
			jumps = append(jumps, jump{m.Key, from, 0, true})
		case truncation >= 0:
			jumps = append(jumps, jump{m.Key, from, gaps[m.Key][truncation].From, true})
		case m.Rewind > 0:
			jumps = append(jumps, jump{m.Key, from, from - m.Rewind, true})
		case m.To.Offset < from || m.To.Offset > from && o.Skipped > 0:
			jumps = append(jumps, jump{m.Key, from, m.To.Offset, false})
		default:
			for _, g := range gaps[m.Key] {
				if g.Cause == source.Expired {
					jumps = append(jumps, jump{m.Key, g.From, g.Until, false})
				}
			}
		}
	}
	return jumps
}

// follow notes the jumps of a batch. One that interrupts a rewind ends that span
// where it is, and takes over what is left of it. So only a partition's last span
// can hold offsets that are yet to be read.
func (r *Rereads) follow(jumps []jump, id int64) {
	if len(jumps) == 0 {
		return
	}
	r.List = slices.Clone(r.List)
	underWay := map[Key]*Interval{}
	for i := range r.List {
		earlier := &r.List[i]
		earlier.Spans = slices.Clone(earlier.Spans)
		for at, s := range earlier.Spans {
			switch earlier.Kind {
			case Rewind:
				underWay[s.Key] = &earlier.Spans[at]
			case Cut:
				delete(underWay, s.Key)
			default:
			}
		}
	}
	// The capacity keeps the pointers to its spans valid.
	rewind, cut := Reread{Before: id, Kind: Rewind, Spans: make([]Interval, 0, len(jumps))}, Reread{Before: id, Kind: Cut}
	for _, j := range jumps {
		reached := j.from
		if s := underWay[j.key]; s != nil && s.Until > j.from {
			reached, s.Until = s.Until, max(s.From, j.from)
		}
		if j.cut {
			cut.Spans = append(cut.Spans, Interval{j.key, j.to, j.to + 1})
		} else if j.to < reached {
			rewind.Spans = append(rewind.Spans, Interval{j.key, j.to, reached})
			underWay[j.key] = &rewind.Spans[len(rewind.Spans)-1]
		}
	}
	r.List = append(r.List, rewind, cut)
	for i := range r.List {
		r.List[i].Spans = slices.DeleteFunc(r.List[i].Spans, func(s Interval) bool { return s.From >= s.Until })
	}
	if r.List = slices.DeleteFunc(r.List, func(one Reread) bool { return len(one.Spans) == 0 }); len(r.List) == 0 {
		r.List = nil
	}
}

// bound forgets the oldest.
func (r *Rereads) bound() {
	spans := 0
	for _, one := range r.List {
		spans += len(one.Spans)
	}
	for len(r.List) > maxRereads || spans > maxSpans {
		spans -= len(r.List[0].Spans)
		r.Forgotten, r.List = max(r.Forgotten, r.List[0].Before), r.List[1:]
	}
}
