package transform

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/spark/expr"
	"github.com/weir/weir/internal/spark/expr/syntax"
	"github.com/weir/weir/internal/spark/query"
)

// A frame is the rows of one node of a query: streams that have the same columns, in the same order.
type frame struct {
	streams []*stream
	// columns has a nil for a column that the query does not know.
	columns []*query.Column
}

// places gives the index of each of some columns.
func (f *frame) places(columns ...*query.Column) []int {
	all := query.Places(f.columns)
	places := make([]int, len(columns))
	for i, c := range columns {
		places[i] = all[c]
	}
	return places
}

func (f *frame) place(c *query.Column) int { return slices.Index(f.columns, c) }

// distinctColumns joins lists, and leaves out repeats and nils.
func distinctColumns(lists ...[]*query.Column) (columns []*query.Column) {
	seen := map[*query.Column]bool{nil: true}
	for _, c := range slices.Concat(lists...) {
		if !seen[c] {
			seen[c], columns = true, append(columns, c)
		}
	}
	return columns
}

// split parts columns into those that are among some others, and the rest.
func split(columns, others []*query.Column) (among, rest []*query.Column) {
	known := query.Places(others)
	for _, c := range columns {
		if _, found := known[c]; found {
			among = append(among, c)
		} else {
			rest = append(rest, c)
		}
	}
	return among, rest
}

// uniqueNames gives each column a name, and numbers those that repeat in any letter case.
func uniqueNames(columns []*query.Column, nameOf func(*query.Column) string) []string {
	names := make([]string, len(columns))
	used := map[string]int{}
	for i, c := range columns {
		names[i] = nameOf(c)
		for base := strings.ToLower(names[i]); used[strings.ToLower(names[i])] > 0; {
			used[base]++
			names[i] = fmt.Sprintf("%s #%d", nameOf(c), used[base])
		}
		used[strings.ToLower(names[i])]++
	}
	return names
}

func byName(c *query.Column) string    { return c.Name }
func byMeaning(c *query.Column) string { return c.Meaning }

// narrow keeps only some of the columns.
func (l *lowering) narrow(f *frame, columns []*query.Column) {
	columns = distinctColumns(columns)
	l.rename(f, columns, uniqueNames(columns, byName))
}

// narrowForState keeps only some of the columns, under names that an edit of
// the query changes only if it changes their values.
func (l *lowering) narrowForState(f *frame, columns []*query.Column) {
	columns = distinctColumns(columns)
	l.rename(f, columns, uniqueNames(columns, byMeaning))
}

// rename gives the rows these columns under these names. It computes those that the rows lack.
func (l *lowering) rename(f *frame, columns []*query.Column, names []string) {
	places := query.Places(f.columns)
	var picks []int
	var items []expr.Item
	for i, c := range columns {
		at, found := places[c]
		if !found && c.Value != nil {
			at, found = places[l.plan.Named(c.Value)]
			found = found && l.plan.Named(c.Value) != nil
		}
		if !found {
			item := l.plan.Item(c.Value, places)
			item.Name = names[i]
			at, items = ^len(items), append(items, item)
		}
		picks = append(picks, at)
	}
	if len(columns) == 0 {
		// Rows need a column, even if they are only counted.
		columns, names, picks, items = []*query.Column{nil}, []string{"row"}, []int{^0}, []expr.Item{{Text: "true", Name: "row"}}
	}
	for _, s := range f.streams {
		p := project{picks: picks}
		if items != nil {
			p.program = l.compile(s.schema, items...)
		}
		p.schema = pickedSchema(p, s.schema, names)
		if items == nil && p.schema.Equal(s.schema) && slices.Equal(columns, f.columns) {
			continue
		}
		before := s.at(s.tail)
		s.add(p, p.schema)
		for i, c := range columns {
			if picks[i] < 0 && c != nil && c.TimeOf != nil {
				s.setTime(i, derivedTime(before.timeAt(places[c.TimeOf]), c.Width))
			}
		}
	}
	f.columns = columns
}

// derivedTime is for the windows of some width over an event time, or with none for a window's own time. t may be nil.
func derivedTime(t *eventTime, width time.Duration) *eventTime {
	if t == nil || width > 0 {
		return t.windowed(width)
	}
	return &eventTime{clocks: t.clocks}
}

func pickedSchema(p project, input *arrow.Schema, names []string) *arrow.Schema {
	fields := make([]arrow.Field, len(p.picks))
	for i, pick := range p.picks {
		if pick >= 0 {
			fields[i] = input.Field(pick)
		} else {
			fields[i] = p.program.Schema().Field(^pick)
		}
		fields[i].Name = names[i]
	}
	return arrow.NewSchema(fields, nil)
}

// project computes the columns that are needed, in as many rounds as they build on each other.
func (l *lowering) project(n *query.Project, needed []*query.Column) *frame {
	// A column's round is the higher, the longer before the last it must be computed.
	rounds, last := map[*query.Column]int{}, 0
	for _, c := range needed {
		rounds[c] = 0
	}
	var computed []*query.Column
	wanted := slices.Clone(needed)
	for _, c := range slices.Backward(n.Columns) {
		round, isWanted := rounds[c]
		if !isWanted {
			continue
		}
		computed, last = append(computed, c), max(last, round)
		reads := distinctColumns(l.plan.Reads(c.Value), []*query.Column{c.TimeOf})
		for _, read := range reads {
			rounds[read] = max(rounds[read], round+1)
		}
		wanted = append(wanted, reads...)
	}
	_, inputs := split(distinctColumns(wanted), computed)
	f := l.lower(n.Input, inputs)
	for round := last; round > 0; round-- {
		for _, c := range slices.Backward(computed) {
			if rounds[c] == round {
				inputs = append(inputs, c)
			}
		}
		l.narrow(f, inputs)
	}
	if len(computed) > 0 {
		l.narrow(f, needed)
	}
	return f
}

func (l *lowering) filter(n *query.Filter, needed []*query.Column) *frame {
	wanted := distinctColumns(needed, l.plan.Reads(n.Conditions...))
	f := l.lower(n.Input, wanted)
	l.narrow(f, wanted)
	for _, s := range f.streams {
		if s.lineage == nil {
			s.add(filter{l.condition(s.schema, f.columns, query.And(n.Conditions))}, s.schema)
			continue
		}
		for _, part := range n.Conditions {
			l.c.addCondition(l.condition(s.schema, f.columns, part), s)
			l.claim(f, part.Pos)
		}
	}
	return f
}

// condition compiles one for rows with some columns.
func (l *lowering) condition(schema *arrow.Schema, columns []*query.Column, tree *syntax.Node) *expr.Program {
	item := l.plan.Item(tree, query.Places(columns))
	item.Name, item.Type = "condition", arrow.FixedWidthTypes.Boolean
	return l.compile(schema, item)
}

func (l *lowering) explode(n *query.Explode, needed []*query.Column) *frame {
	_, kept := split(needed, n.Parts)
	wanted := distinctColumns(kept, []*query.Column{n.Of})
	f := l.lower(n.Input, wanted)
	columns := slices.Concat(wanted, n.Parts)
	names := uniqueNames(columns, byName)
	l.rename(f, wanted, names[:len(wanted)])
	e := &Explode{Column: backticked(names[f.place(n.Of)]), Outer: n.Outer}
	for _, name := range names[len(wanted):] {
		e.As = append(e.As, backticked(name))
	}
	for _, s := range f.streams {
		l.at(n.Pos, func() { l.c.explodeStream(e, s) })
	}
	f.columns = columns
	l.narrow(f, needed) // so the array is not repeated for each element
	return f
}

func (l *lowering) union(n *query.Union, needed []*query.Column) *frame {
	all := &frame{columns: distinctColumns(needed)}
	names, places := uniqueNames(all.columns, byName), query.Places(n.Columns)
	for i, input := range n.Inputs {
		var picks []*query.Column
		for _, c := range all.columns {
			picks = append(picks, n.Picks[i][places[c]])
		}
		f := l.lower(input, picks)
		l.rename(f, picks, names)
		all.streams = append(all.streams, f.streams...)
	}
	if len(all.columns) == 0 {
		all.columns = []*query.Column{nil}
	}
	l.at(n.Pos, func() { l.c.unite(queryKey, all.streams) })
	return all
}

func (l *lowering) watermark(n *query.Watermark, needed []*query.Column) *frame {
	wanted := distinctColumns(needed, []*query.Column{n.Time})
	f := l.lower(n.Input, wanted)
	l.narrow(f, wanted)
	name := f.streams[0].schema.Field(f.place(n.Time)).Name
	l.at(n.Pos, func() { l.c.watermark(&Watermark{Column: backticked(name), Delay: n.Delay}, f.streams) })
	return f
}
