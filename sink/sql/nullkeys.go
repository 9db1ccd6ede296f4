package sql

import (
	"context"
	"maps"
	"slices"
	"strings"
)

// A group's key may have nulls, and is then a key like any other. No unique index
// or = takes two nulls for the same, and PostgreSQL can neither hash nor look up
// IS NOT DISTINCT FROM. So the staged rows are applied in turns, one for each
// pattern of nulls, and the statements of a turn say IS NULL for its columns.

// A nullPattern has a byte for each slot, which is 1 where a key is null.
// It is empty for a key without nulls.
type nullPattern string

func (p nullPattern) has(slot int) bool { return p != "" && p[slot] == 1 }

// nullPatterns gathers those of some rows, except the empty one.
type nullPatterns struct {
	found map[nullPattern]bool
	// row is the pattern of the row in hand, if that has any nulls.
	row []byte
}

// mark says that the row in hand is null in one of its slots.
func (p *nullPatterns) mark(slot, slots int) {
	if len(p.row) == 0 {
		p.row = append(p.row, make([]byte, slots)...)
	}
	p.row[slot] = 1
}

func (p *nullPatterns) endRow() {
	if len(p.row) > 0 {
		p.found[nullPattern(p.row)] = true
		p.row = p.row[:0]
	}
}

// apply applies the staged rows s that meet a condition.
func (r *route) apply(ctx context.Context, condition string) error {
	if len(r.nullKeys) == 0 {
		return r.applyTurn(ctx, condition)
	}
	for _, r.turn = range slices.Insert(slices.Sorted(maps.Keys(r.nullKeys)), 0, "") {
		if err := r.applyTurn(ctx, condition+" AND "+r.inTurn()); err != nil {
			return err
		}
	}
	return nil
}

// inTurn holds for the staged rows s whose keys have the turn's pattern.
func (r *route) inTurn() string {
	var terms []string
	for i, s := range r.layout.slots {
		if r.turn.has(i) {
			terms = append(terms, staged(r.aliases[i])+" IS NULL")
		} else if s.key {
			terms = append(terms, staged(r.aliases[i])+" IS NOT NULL")
		}
	}
	return strings.Join(terms, " AND ")
}
