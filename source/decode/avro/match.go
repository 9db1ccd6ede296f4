package avro

import "slices"

var promotions = map[kind][]kind{
	intKind:    {longKind, floatKind, doubleKind},
	longKind:   {floatKind, doubleKind},
	floatKind:  {doubleKind},
	stringKind: {bytesKind},
	bytesKind:  {stringKind},
}

// reads reports whether the reader's r matches the writer's w, leaving aside
// what they hold. Neither is a union.
func reads(r, w *schema) bool {
	switch {
	case r.logical == decimal && w.logical == decimal:
		return true
	case r.logical != w.logical && r.logical != plain && w.logical != plain:
		// The specification would have a date's days read as milliseconds.
		return false
	case r.kind != w.kind:
		return slices.Contains(promotions[w.kind], r.kind) &&
			(r.logical == plain || r.kind == longKind) && (w.logical == plain || w.kind != bytesKind)
	}
	return r.name == "" || r.answersTo(w.name) && r.size == w.size
}

// branchFor picks the branch of the reader's union that takes w, or -1: the
// first of those most like it.
func branchFor(branches []member, w *schema) int {
	best, most := -1, unlike
	for i, b := range branches {
		if l := likeness(b.schema, w); l > most && reads(b.schema, w) {
			best, most = i, l
		}
	}
	return best
}

const (
	unlike = iota
	otherKind
	sameKind
	sameShortName // or an alias
	sameType
)

func likeness(r, w *schema) int {
	switch {
	case r.kind != w.kind:
		return otherKind
	case r.name == w.name:
		return sameType
	case r.answersTo(w.name):
		return sameShortName
	}
	return sameKind
}

// pair gives, for each of the writer's fields, the index of the member that
// reads it, or -1. A name outranks an alias, and an alias a removed field: so
// a renamed field fills the same column as it will after a restart.
func pair(fields []*field, members []member) []int {
	places, readers := map[string]int{}, slices.Repeat([]int{-1}, len(fields))
	for i, f := range fields {
		places[f.name] = i
	}
	taken := make([]bool, len(members))
	claim := func(m int, name string) {
		if i, ok := places[name]; ok && readers[i] < 0 && !taken[m] {
			readers[i], taken[m] = m, true
		}
	}
	for _, removed := range []bool{false, true} {
		for i, m := range members {
			if m.removed == removed {
				claim(i, m.label)
			}
		}
		for i, m := range members {
			for _, alias := range m.field.aliases {
				if m.removed == removed {
					claim(i, alias)
				}
			}
		}
	}
	return readers
}
