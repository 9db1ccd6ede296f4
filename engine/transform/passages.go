package transform

import (
	"cmp"
	"slices"

	"github.com/weir/weir/internal/spark/expr"
)

// pass ends the marks at a step, and notes that step for the upserts after it.
func (l *lineage) pass(p passage) {
	p.conditions, p.lostOp = l.conditions, l.source.Deletes && l.opAt() < 0
	l.passages, l.conditions, l.reach = append(l.passages, p), nil, &reach{}
}

// endMarks returns the ops before a passage. To the steps before it, a passage is
// like a sink that does not follow the changes, since another route or another
// branch of a fork may.
func (l *lineage) endMarks(needed []*origin) []op {
	l.reach.add(false)
	return []op{unmark{&reach{shared: l.reach}}, guard{needed}}
}

// reads gives one origin for all of a program's columns.
func (l *lineage) reads(name string, p *expr.Program) *origin {
	var results []*origin
	for i := range p.Schema().NumFields() {
		results = append(results, resultOf(p, i, l.columns))
	}
	return newOrigin(name, computed, results...)
}

// explodeStream compiles an explode, and leads any lineage through it.
func (b *binder) explodeStream(spec *Explode, s *stream) {
	l, at := s.lineage, len(s.tail.ops)
	b.explode(spec, s)
	if l == nil || len(s.tail.ops) == at {
		return
	}
	e := s.tail.ops[at].(explode)
	whole := l.reads("the explode", e.program)
	s.tail.ops = slices.Insert(s.tail.ops, at, l.endMarks(l.needs(whole))...)
	l.pass(passage{site: site{b.sink, b.step}, kind: "explode"})
	parts := make([]*origin, e.parts.NumFields())
	for i := range parts {
		parts[i] = newOrigin(e.parts.Field(i).Name, element, whole)
	}
	l.pick(e.picks, parts)
	// An element keeps its record's mark, unless it may be a change of its own.
	if !l.source.isChangeData() {
		l.observe(s)
	}
}

// needs lists what cannot be told without its inputs: the conditions so far, and some more.
func (l *lineage) needs(more ...*origin) []*origin {
	for _, c := range l.conditions {
		more = append(more, c.origin)
	}
	return more
}

// picked gives one origin for some of a gate's picks.
func (l *lineage) picked(name string, g *gate, picks []int) *origin {
	var parts []*origin
	for _, pick := range picks {
		if pick >= 0 {
			parts = append(parts, l.columns[pick])
		} else {
			parts = append(parts, resultOf(g.program, ^pick, l.columns))
		}
	}
	return newOrigin(name, computed, parts...)
}

// guardGate stops the rows that a chain's step with state, or its merge, cannot
// take. Past it only the placeholder itself tells of a value that is missing.
func (l *lineage) guardGate(before *chain) {
	needed := l.needs()
	if g := before.gate; g != nil {
		needed = l.needs(l.picked("the "+g.kind, g, g.picks()))
	}
	for _, o := range l.columns {
		if o.role != value {
			needed = append(needed, o)
		}
	}
	before.ops = append(before.ops, l.endMarks(needed)...)
}

// endLineages ends those of streams whose chains end in one step. It returns the
// source of a lineage for the step's rows, or nil if the streams have none.
func endLineages(streams []*stream) (source *Source) {
	for _, s := range streams {
		if s.lineage == nil {
			continue
		}
		s.lineage.guardGate(s.tail)
		source = cmp.Or(source, &Source{})
		source.Unchanged = max(source.Unchanged, s.lineage.source.Unchanged)
	}
	return source
}

// mergeLineages gives a merged stream a lineage of its own.
func (b *binder) mergeLineages(streams []*stream, merged *stream) {
	if source := endLineages(streams); source != nil {
		source.Deletes = slices.ContainsFunc(streams, (*stream).hasDeletes)
		follow(merged, source)
		merged.lineage.pass(passage{site: site{b.sink, b.step}, kind: "union"})
	}
}

func (s *stream) hasDeletes() bool { return s.lineage != nil && s.lineage.source.Deletes }
