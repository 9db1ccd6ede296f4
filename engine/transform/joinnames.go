package transform

import (
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine/flow"
)

// A joinNamer names the columns of one join.
//
// A name is given for good: a column keeps it whatever either side gains or
// loses, and a newcomer does not take it over once that column has gone.
// Otherwise a sink's column would silently get other values, or none.
type joinNamer struct {
	sides [2]*joinSide
	// sink is empty unless the join is among a sink's own steps.
	sink string
	// given has the name of each side's columns, and taken all those names.
	// Their keys are in lower case.
	given [2]map[string]string
	taken map[string]bool
	added []flow.JoinName
}

func newJoinNamer(sides [2]*joinSide, sink string, known []flow.JoinName) *joinNamer {
	n := &joinNamer{sides: sides, sink: sink, given: [2]map[string]string{{}, {}}, taken: map[string]bool{}}
	for _, k := range known {
		for side, s := range sides {
			if k.Sink == sink && k.Source == s.id && k.Partner == sides[1-side].id {
				n.note(side, k)
			}
		}
	}
	return n
}

func (n *joinNamer) note(side int, k flow.JoinName) {
	n.given[side][strings.ToLower(k.Column)] = k.Name
	n.taken[strings.ToLower(k.Name)] = true
}

// name returns the names of each side's columns. A new one gets its side's id as
// a prefix if the other side has such a column too, or if its name is taken.
func (n *joinNamer) name(columns [2][]arrow.Field) [2]map[string]string {
	names := [2]map[string]string{{}, {}}
	first := len(n.added)
	var owners []int
	for side, s := range n.sides {
		others := n.kept(1-side, columns[1-side])
		for _, f := range n.kept(side, columns[side]) {
			name, known := n.given[side][strings.ToLower(f.Name)]
			if !known {
				name = f.Name
				if !s.isKey(f) && (n.taken[strings.ToLower(name)] || fieldNamed(others, name) >= 0) {
					name = s.id + "_" + name
				}
				n.added = append(n.added, flow.JoinName{Source: s.id, Partner: n.sides[1-side].id, Column: f.Name, Name: name, Sink: n.sink})
				owners = append(owners, side)
			}
			names[side][f.Name] = name
		}
	}
	for i, side := range owners {
		n.note(side, n.added[first+i])
	}
	return names
}

// kept returns those of a side's columns that the join passes on.
func (n *joinNamer) kept(side int, columns []arrow.Field) []arrow.Field {
	if side == 0 {
		return columns
	}
	return slices.DeleteFunc(slices.Clone(columns), n.sides[side].isKey)
}

func (s *joinSide) isKey(f arrow.Field) bool {
	return slices.ContainsFunc(s.keyColumns, func(at int) bool { return at >= 0 && s.schema.Field(at).Name == f.Name })
}
