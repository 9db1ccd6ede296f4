package transform

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/spark/expr"
)

// An origin is where a column's values come from: a column of the source, or an
// expression. A column that is only passed on or renamed keeps its origin.
type origin struct {
	name   string
	role   role
	inputs []*origin
	// all lists what it depends on, each after its own inputs, and last itself.
	all []*origin
	// keeps has the origins whose values it tells apart, each with an [expr.Kept.Grain].
	keeps map[*origin]time.Duration
	// window says that it is an aggregate's window, which either bound tells from the
	// others of its key. They are slide apart, or if that is zero by any time.
	window bool
	slide  time.Duration
}

func newOrigin(name string, r role, inputs ...*origin) *origin {
	o := &origin{name: name, role: r, inputs: inputs}
	seen := map[*origin]bool{}
	for _, in := range inputs {
		for _, other := range in.all {
			if !seen[other] {
				seen[other] = true
				o.all = append(o.all, other)
			}
		}
	}
	o.all = append(o.all, o)
	return o
}

// resultOf gives the origin of one of a program's columns.
func resultOf(p *expr.Program, column int, inputs []*origin) *origin {
	if at, ok := p.Passes(column); ok {
		return inputs[at]
	}
	only := p.Only(column)
	var read []*origin
	for _, at := range only.Inputs() {
		read = append(read, inputs[at])
	}
	if only.ReadsClock() {
		read = append(read, newOrigin("the current time", clock))
	}
	o := newOrigin(p.Schema().Field(column).Name, computed, read...)
	for _, k := range p.Keeps(column) {
		if in := inputs[k.Input]; !k.Member || in.window {
			o.keep(in, k.Grain)
		}
	}
	return o
}

// keep notes that it tells apart the values of another, and so whatever that does.
func (o *origin) keep(other *origin, grain time.Duration) {
	if o.keeps == nil {
		o.keeps = map[*origin]time.Duration{}
	}
	note := func(kept *origin, grain time.Duration) {
		if known, found := o.keeps[kept]; !found || grain < known {
			o.keeps[kept] = grain
		}
	}
	note(other, grain)
	for kept, own := range other.keeps {
		note(kept, max(grain, own))
	}
}

// tellsApart reports whether groups that differ in one part of their key differ in it.
func (o *origin) tellsApart(part *origin) bool {
	grain, found := o.keeps[part]
	return o == part || found && grain <= part.slide
}

// find returns what it depends on that has one of the roles, or nil.
func (o *origin) find(roles ...role) *origin {
	for _, other := range o.all {
		if slices.Contains(roles, other.role) {
			return other
		}
	}
	return nil
}

func (o *origin) has(roles ...role) bool { return o.find(roles...) != nil }

// readsSource reports whether it depends on any of the source's columns.
func (o *origin) readsSource() bool {
	return slices.ContainsFunc(o.all, func(other *origin) bool { return other.role != computed && other.role != clock })
}

// among returns one of the others that it depends on, or nil.
func (o *origin) among(others []*origin) *origin {
	for _, other := range others {
		if slices.Contains(o.all, other) {
			return other
		}
	}
	return nil
}

// beyond returns what it depends on that has one of the roles and is not among
// the others, or nil.
func (o *origin) beyond(others []*origin, roles ...role) *origin {
	for _, other := range o.all {
		if slices.Contains(roles, other.role) && !slices.Contains(others, other) {
			return other
		}
	}
	return nil
}

// variesBeyond reports whether it takes anything from the row other than by way
// of some known origins.
func (o *origin) variesBeyond(known []*origin) bool {
	varies := map[*origin]bool{}
	for _, other := range o.all {
		own := other.role == value || other.role == element || other.role == lookedUp
		inherited := slices.ContainsFunc(other.inputs, func(in *origin) bool { return varies[in] })
		varies[other] = (own || inherited) && !slices.Contains(known, other)
	}
	return varies[o]
}
