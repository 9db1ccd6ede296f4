package query

import (
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/spark/expr"
	"github.com/weir/weir/internal/spark/expr/syntax"
)

// A call of window gives each row its windows as a column, as in Spark. An
// aggregate that groups by that column then takes the work over, so that it can
// close the windows.

// maxOverlap bounds the sliding windows that one row is in.
const maxOverlap = 100_000

var (
	timestampType = &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}
	localType     = &arrow.TimestampType{Unit: arrow.Microsecond}
)

// callWindow gives the column for a call whose arguments are resolved.
func (s *selection) callWindow(n *syntax.Node) *Column {
	if s.window != nil && s.shape(n) != s.windowShape {
		s.fail(n.Pos, "a SELECT can have one window, and this one differs from the first; write the same call, or name that one as %s", s.window.Result.Name)
	}
	if s.window != nil {
		return s.window.Result
	}
	s.needsStream(s.from, n.Pos, n.Text)
	w := &Window{Session: n.Text == "session_window", pos: n.Pos}
	if inner := find(n, isAggregate); inner != nil {
		s.fail(inner.Pos, "the aggregate %s cannot be in %s; compute it in a subquery", inner.Text, n.Text)
	}
	if w.Session {
		s.readGap(w, n)
	} else {
		s.readLengths(w, n)
	}
	w.Time = s.windowedTime(n.Args[0])
	w.before, s.window, s.windowShape = s.from.node, w, s.shape(n)
	s.addWindows(w, n.Text)
	return w.Result
}

// windowNamed gives the SELECT's window if a name is its own, or nil.
func (s *selection) windowNamed(name *syntax.Node) *syntax.Node {
	if s.window == nil || !strings.EqualFold(name.Text, s.window.Result.Name) {
		return nil
	}
	return reference(s.window.Result.at(name.Pos), name.Text, name.Pos)
}

func (s *selection) readLengths(w *Window, n *syntax.Node) {
	if len(n.Args) < 2 || len(n.Args) > 4 {
		s.fail(n.Pos, "window takes a time and a length, and then may take a slide and a start, as in window(ts, '10 minutes', '5 minutes')")
	}
	w.Size = s.duration(n.Args[1], "a window's length")
	slide := w.Size
	if len(n.Args) > 2 {
		slide = s.duration(n.Args[2], "a window's slide")
	}
	if len(n.Args) > 3 {
		w.Start = s.duration(n.Args[3], "a window's start")
	}
	switch {
	case w.Size <= 0:
		s.fail(n.Args[1].Pos, "a window's length must be above zero")
	case slide <= 0 || slide > w.Size:
		s.fail(n.Args[2].Pos, "a window's slide must be above zero, and at most its length")
	case w.Size/slide > maxOverlap:
		s.fail(n.Args[2].Pos, "each row would be in more than the limit of %d windows; make the slide longer", maxOverlap)
	case w.Start.Abs() >= slide:
		s.fail(n.Args[3].Pos, "a window's start must be shorter than its slide")
	case slide < w.Size:
		w.Slide = slide
	}
}

func (s *selection) readGap(w *Window, n *syntax.Node) {
	if len(n.Args) != 2 {
		s.fail(n.Pos, "session_window takes a time and a gap, as in session_window(ts, '5 minutes')")
	}
	gap := n.Args[1]
	if len(s.Reads(gap)) > 0 {
		w.Gap = s.define(s.from, call(gap.Pos, expr.Duration, gap), "the gap")
		return
	}
	if w.Size = s.duration(gap, "a session's gap"); w.Size <= 0 {
		s.fail(gap.Pos, "a session's gap must be above zero")
	}
}

// windowedTime gives the column that a window is over.
func (s *selection) windowedTime(value *syntax.Node) *Column {
	if of := s.timeOf(value); of != nil {
		return of
	}
	switch t := s.storedType(value); {
	case t.ID() == arrow.STRING || t.ID() == arrow.DATE32:
		value = s.cast(value, timestampType)
	case t.ID() != arrow.TIMESTAMP && boundType(t) == nil:
		s.fail(value.Pos, "a window needs a TIMESTAMP, and this is %s; use timestamp_seconds, timestamp_millis or to_timestamp", s.typeOf(value))
	}
	return s.define(s.from, value, "")
}

// boundType gives the type of a window's start and end, or nil if t is no window's.
func boundType(t arrow.DataType) arrow.DataType {
	of, isStruct := t.(*arrow.StructType)
	if !isStruct || of.NumFields() != 2 || of.Field(0).Name != "start" || of.Field(1).Name != "end" || of.Field(1).Type.ID() != arrow.TIMESTAMP {
		return nil
	}
	return of.Field(1).Type
}

// addWindows gives the rows a column with their window. They are repeated if they are in several.
func (s *selection) addWindows(w *Window, name string) {
	pos, moment, bound := w.pos, w.Time.at(w.pos), w.Time.Type
	if boundType(bound) != nil {
		moment, bound = lastMoment(moment), boundType(bound)
	}
	meaning := w.meaning(name)
	if w.Session {
		// Only an aggregate can tell a session's bounds.
		w.Result = s.newColumn(pos, name, windowType(bound), meaning)
		w.Result.window = w
		return
	}
	toMicros, fromMicros := "unix_micros(:0)", "timestamp_micros(:0)"
	if expr.TypeOf(bound).Equal(expr.TypeOf(localType)) {
		const epoch = "TIMESTAMP_NTZ'1970-01-01'"
		toMicros, fromMicros = "timestampdiff(MICROSECOND, "+epoch+", :0)", epoch+" + INTERVAL 1 MICROSECOND * :0"
	}
	micros := func(d time.Duration) *syntax.Node { return number(pos, d.Microseconds()) }
	s.from.filter(template(pos, ":0 IS NOT NULL", moment))
	at, slide := template(pos, toMicros, moment), micros(w.Size)
	if w.Slide > 0 {
		slide = micros(w.Slide)
	}
	start := template(pos, ":0 - pmod(:0 - :1, :2)", at, micros(w.Start), slide)
	if w.Slide > 0 {
		starts := template(pos, "sequence(:0, :1 - :2 + 1, -:3)", start, at, micros(w.Size), slide)
		start = s.explode(s.from, pos, s.define(s.from, starts, name), false)[0].at(pos)
	}
	end := template(pos, ":0 + :1", start, micros(w.Size))
	value := template(pos, "named_struct('start', :0, 'end', :1)", template(pos, fromMicros, start), template(pos, fromMicros, end))
	w.Result = s.compute(s.from, value, name)
	w.Result.Meaning, w.Result.TimeOf, w.Result.Width = bounded(meaning), w.Time, w.Size
	w.Result.window, w.after = w, s.from.node.(*Project)
}

func windowType(bound arrow.DataType) arrow.DataType {
	return arrow.StructOf(arrow.Field{Name: "start", Type: bound, Nullable: true}, arrow.Field{Name: "end", Type: bound, Nullable: true})
}

func (w *Window) meaning(name string) string {
	parts := []string{w.Time.Meaning, w.Size.String()}
	if w.Gap != nil {
		parts[1] = w.Gap.Meaning
	}
	if w.Slide != 0 || w.Start != 0 {
		parts = append(parts, w.Slide.String(), w.Start.String())
	}
	return name + "(" + strings.Join(parts, ", ") + ")"
}

// takesOver reports whether the aggregate can make the windows of one of its
// keys itself. It then spares the rows before it that work, unless they need it.
func (g *grouping) takesOver(w *Window) bool {
	var used []*Column
	for _, c := range g.node.Calls {
		used = append(append(used, c.Args...), c.Filter)
	}
	used = append(used, slices.DeleteFunc(slices.Clone(g.node.Keys), func(c *Column) bool { return c == w.Result })...)
	if w.Session {
		if g.dependsOn(used, w.Result) {
			g.fail(w.pos, "a session's bounds are known only after its rows are grouped; use session_window outside any aggregate or other key")
		}
		return true
	}
	for node := g.node.Input; node != w.after; {
		switch n := node.(type) {
		case *Project:
			node = n.Input
		case *Filter:
			node, used = n.Input, append(used, g.Reads(n.Conditions...)...)
		case *Explode:
			node, used = n.Input, append(used, n.Of)
		default:
			return false
		}
	}
	if g.dependsOn(used, w.Result) {
		return w.Slide == 0
	}
	w.after.Input = w.before
	return true
}

// dependsOn reports whether any of the columns, which may be nil, is another or is computed from it.
func (a *analyzer) dependsOn(columns []*Column, other *Column) bool {
	seen := map[*Column]bool{}
	for i := 0; i < len(columns); i++ {
		if c := columns[i]; c != nil && c.Value != nil && !seen[c] {
			seen[c] = true
			columns = append(columns, a.Reads(c.Value)...)
		}
	}
	return slices.Contains(columns, other)
}

func lastMoment(window *syntax.Node) *syntax.Node {
	return template(window.Pos, ":0 - INTERVAL 1 MICROSECOND", member(window, "end"))
}

// windowTime resolves a call of window_time.
func (a *analyzer) windowTime(n *syntax.Node) *syntax.Node {
	if len(n.Args) != 1 || boundType(a.storedType(n.Args[0])) == nil {
		a.fail(n.Pos, "window_time takes the column that window or session_window gives")
	}
	return &syntax.Node{Kind: syntax.Computed, Pos: n.Pos, Text: expr.Spell(n), Args: []*syntax.Node{lastMoment(n.Args[0])}}
}

// timeOf gives the column of windows whose window_time an expression is, or nil.
func (a *analyzer) timeOf(n *syntax.Node) *Column {
	for n.Kind == syntax.Computed && n.Column == 0 {
		n = n.Args[0]
	}
	if !isCall(n, "-") || n.Args[0].Kind != syntax.Field || n.Args[0].Text != "end" ||
		n.Args[1].Kind != syntax.Interval || n.Args[1].Span != (syntax.Span{Count: 1, From: syntax.Second, To: syntax.Second}) {
		return nil
	}
	if c := a.Named(n.Args[0].Args[0]); c != nil && boundType(c.Type) != nil {
		return c
	}
	return nil
}
