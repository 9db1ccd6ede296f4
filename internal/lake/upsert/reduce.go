package upsert

// A rank orders a key's changes: by sequence, and then by their turn in the order
// of arrival, counted from 1. The zero value stands for no change.
type rank struct {
	sequence []byte
	turn     int
}

// A candidate is a copy of a change, or of one of its values.
type candidate struct {
	rank
	origin
	flags byte
	data  []byte
}

func (c *candidate) set(r rank, from *change, data []byte) {
	c.sequence, c.turn = append(c.sequence[:0], r.sequence...), r.turn
	c.origin, c.flags, c.data = from.origin, from.flags, append(c.data[:0], data...)
}

// stored is what the table has of a key.
type stored struct {
	// exists says that it has a row, with that sequence. Grave is the highest that has deleted one.
	exists          bool
	sequence, grave []byte
}

// An outcome is what a key's changes come to. Its bytes are valid until the next key.
type outcome struct {
	// deleted says that the stored row was deleted, even if another takes its place.
	deleted bool
	// row is nil if there is none to write. It still lacks the stored values of the
	// kept columns, and origin is its highest change.
	row  []byte
	kept columnSet
	origin
	// grave is the key's new one, or nil.
	grave []byte
	// baseless says that some changes have no row to keep values from.
	baseless bool
}

// A reducer picks a key's winner. It gives the table what the changes would, one
// after another in the order of their ranks, and holds no more than two rows.
type reducer struct {
	*Schema
	splitter *splitter
	stored   stored

	// turn counts the changes so far, and highest is the key's sequence after them.
	turn    int
	highest []byte
	// whole is the highest delete or whole row, top the highest partial row, and
	// given the highest value that a partial row has for each column.
	whole, top candidate
	given      []candidate
	grave      []byte
	deleted    bool

	row  []byte
	kept columnSet
}

func newReducer(s *Schema) *reducer {
	return &reducer{Schema: s, splitter: newSplitter(s.Rows), given: make([]candidate, s.Rows.NumFields())}
}

// begin starts a key, whose changes then go to add in the order of their arrival.
func (r *reducer) begin(s stored) {
	for i := 0; i < len(r.given) && r.top.turn > 0; i++ {
		r.given[i].turn = 0
	}
	r.stored, r.whole.turn, r.top.turn, r.grave, r.deleted = s, 0, 0, r.grave[:0], false
	r.rewind()
}

func (r *reducer) rewind() {
	r.turn, r.highest = 0, append(r.highest[:0], r.floor()...)
}

// floor is the sequence below which a row comes too late.
func (r *reducer) floor() []byte {
	if r.compare(r.stored.grave, r.stored.sequence) > 0 {
		return r.stored.grave
	}
	return r.stored.sequence
}

// beats holds for any change over none.
func (r *reducer) beats(a, b rank) bool {
	if a.turn == 0 || b.turn == 0 {
		return a.turn > 0
	}
	order := r.compare(a.sequence, b.sequence)
	return order > 0 || order == 0 && a.turn > b.turn
}

// rankOf takes the next change. A snapshot's row, and one without a sequence, get
// the highest that the key has had, unless the snapshot is older than that.
func (r *reducer) rankOf(c *change) (_ rank, counts bool) {
	r.turn++
	order := r.compare(c.sequence, r.highest)
	switch {
	case c.flags&borrows == 0:
		if order > 0 {
			r.highest = append(r.highest[:0], c.sequence...)
		}
		return rank{c.sequence, r.turn}, true
	case order < 0 && !isNull(c.sequence):
		return rank{}, false
	case isNull(r.highest) && r.least != nil:
		return rank{r.least, r.turn}, true
	}
	return rank{r.highest, r.turn}, true
}

func (r *reducer) add(c change) {
	at, counts := r.rankOf(&c)
	if !counts {
		return
	}
	if c.flags&deletes != 0 {
		r.deleted = r.deleted || r.stored.exists && r.compare(at.sequence, r.stored.sequence) >= 0
		if r.compare(at.sequence, r.stored.grave) > 0 && r.compare(at.sequence, r.grave) > 0 {
			r.grave = append(r.grave[:0], at.sequence...)
		}
	}
	switch {
	case !r.applies(at):
	case c.flags&partial == 0:
		r.whole.set(at, &c, c.row)
	default:
		r.addPartial(at, &c)
	}
}

// applies reports whether a change is above what the table has, and above every whole one so far.
func (r *reducer) applies(at rank) bool {
	return r.compare(at.sequence, r.floor()) >= 0 && r.beats(at, r.whole.rank)
}

func (r *reducer) addPartial(at rank, c *change) {
	if r.beats(at, r.top.rank) {
		r.top.set(at, c, c.row)
	}
	for i, value := range r.splitter.split(c.row) {
		if !c.kept.has(i) && r.Writes(i) && r.beats(at, r.given[i].rank) {
			r.given[i].set(at, c, value)
		}
	}
}

// outcome follows the key's last change.
func (r *reducer) outcome() outcome {
	o := outcome{deleted: r.deleted}
	// Only a job that is set up to delete keeps graves: a group that fails its filter may come back.
	if len(r.grave) > 0 && r.DeleteField != "" {
		o.grave = r.grave
	}
	hasWhole := r.whole.turn > 0 && r.whole.flags&deletes == 0
	hasPartial := r.beats(r.top.rank, r.whole.rank)
	survives := r.stored.exists && !r.deleted
	switch {
	case hasPartial && (hasWhole || survives):
		o.origin = r.top.origin
		o.row, o.kept = r.assemble(&r.top, hasWhole)
	case hasPartial:
		o.baseless = true
	case hasWhole && r.whole.flags&borrows != 0:
		o.origin = r.whole.origin
		o.row, o.kept = r.assemble(&r.whole, true)
	case hasWhole:
		o.origin, o.row, o.kept = r.whole.origin, r.whole.data, r.kept[:0]
	}
	if o.row != nil && survives {
		r.kept = o.kept.union(r.unwritten)
		o.kept = r.kept
	}
	return o
}

// assemble gives each column the highest value that a row brought, and lists those that have none.
func (r *reducer) assemble(winner *candidate, hasWhole bool) ([]byte, columnSet) {
	base := winner
	if hasWhole {
		base = &r.whole
	}
	r.row, r.kept = r.row[:0], r.kept[:0]
	for i, value := range r.splitter.split(base.data) {
		switch {
		case i == r.sequence && isNull(winner.sequence):
			value = []byte{0}
		case i == r.sequence:
			value = winner.sequence
		case r.beats(r.given[i].rank, r.whole.rank):
			value = r.given[i].data
		case !hasWhole:
			r.kept = r.kept.with(i)
		}
		r.row = append(r.row, value...)
	}
	return r.row, r.kept
}

// isBaseless takes the changes of a baseless outcome again, after rewind. It reports
// whether one needed a row, and no whole one follows it.
func (r *reducer) isBaseless(c change) bool {
	at, counts := r.rankOf(&c)
	return counts && c.flags&(partial|optional) == partial && r.applies(at)
}
