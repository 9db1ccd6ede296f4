package aggregate

import (
	"bytes"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/rows/column"
)

// A ranking says which of a group's rows gives the result: that with the least
// rank, or the greatest. A rank is made of the last argument, the turn, or both.
type ranking struct {
	greatest        bool
	byValue, byTurn bool
	// skipNulls passes over the rows whose last argument is null.
	skipNulls bool
	// rankIsValue spares keeping a result that the rank spells already.
	rankIsValue bool
}

// picks keeps the first argument of each group's best row.
type picks struct {
	ranking
	// best has a rank of ranks[group] bytes and then the value, or nothing.
	best  lists[byte]
	ranks []int

	nulls       nullFilter
	rank, value []byte
	decoder     decoder
}

func (p *picks) resize(n int) {
	p.best.resize(n)
	p.ranks = resized(p.ranks, n)
}

func (p *picks) size() int { return p.best.size() + 8*len(p.ranks) }

func (p *picks) update(groups []int32, args []arrow.Array, turns []Turn) {
	last := args[len(args)-1]
	if p.skipNulls {
		groups = p.nulls.apply(groups, last)
	}
	encodeRank, encodeValue := encoderOf(last, true), encoderOf(args[0], false)
	for i := range groups {
		// Meeting the likely winner first spares copying the others.
		row := i
		if p.greatest {
			row = len(groups) - 1 - i
		}
		g := groups[row]
		if g < 0 {
			continue
		}
		p.rank, p.value = p.rank[:0], p.value[:0]
		if p.byValue {
			p.rank = encodeRank(p.rank, row)
		}
		if p.byTurn {
			// Of equal values the last wins, for min_by too.
			p.rank = turns[row].append(p.rank, p.byValue && !p.greatest)
		}
		if kept, _ := p.kept(g); len(kept) > 0 && p.beats(kept, p.rank) {
			continue
		}
		if !p.rankIsValue {
			p.value = encodeValue(p.value, row)
		}
		p.offer(g, p.rank, p.value)
	}
}

// append adds bytes that sort as the turns do, or else in reverse.
func (t *Turn) append(to []byte, reverse bool) []byte {
	flip := -oneIf(reverse)
	to = appendInt(appendInt(to, t.Batch^flip), t.Partition^flip)
	return appendInt(appendInt(to, t.Offset^flip), t.Row^flip)
}

func (p *picks) kept(group int32) (rank, value []byte) {
	best := p.best.get(group)
	return best[:p.ranks[group]], best[p.ranks[group]:]
}

func (p *picks) beats(a, b []byte) bool {
	if p.greatest {
		a, b = b, a
	}
	return bytes.Compare(a, b) < 0
}

// offer lets the value settle a tie, such as that of the two zeros.
func (p *picks) offer(group int32, rank, value []byte) {
	keptRank, keptValue := p.kept(group)
	if len(keptRank) == 0 || p.beats(rank, keptRank) || bytes.Equal(rank, keptRank) && p.beats(value, keptValue) {
		best := p.best.setLen(group, len(rank)+len(value))
		p.ranks[group] = copy(best, rank)
		copy(best[len(rank):], value)
	}
}

// store writes the rank and the value, each after its length.
func (p *picks) store(to []byte, group int32) []byte {
	rank, value := p.kept(group)
	return appendSized(appendSized(to, rank), value)
}

func (p *picks) merge(group int32, r *reader) {
	rank := r.sized()
	value := r.sized()
	if len(rank) > 0 {
		p.offer(group, rank, value)
	}
}

func (p *picks) result(b *column.Builder, group int32) error {
	rank, value := p.kept(group)
	switch {
	case len(rank) == 0:
		b.AppendNull()
		return nil
	case p.rankIsValue:
		return p.decoder.decode(b, rank)
	}
	return p.decoder.decode(b, value)
}
