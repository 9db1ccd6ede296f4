package query

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/spark/expr"
	"github.com/weir/weir/internal/spark/expr/syntax"
)

// A relation is some rows while their plan is built, and the names that they have so far.
type relation struct {
	node       Node
	attributes []attribute
	// static says that they come from no stream.
	static bool
	// origin names the first table that they come from.
	origin string
	// joins lists those of the FROM in hand that WHERE may still add conditions to, inner ones first.
	joins []*joining
}

// A common is a common table expression, and those that it can name.
type common struct {
	*syntax.Table
	outer *common
}

func (a *analyzer) newColumn(pos int, name string, t arrow.DataType, meaning string) *Column {
	a.spend(pos, 1)
	c := &Column{Name: name, Type: t, Meaning: bounded(meaning), id: len(a.columns) + 1}
	a.columns = append(a.columns, c)
	return c
}

// define gives the column that holds an expression, and adds one unless it merely names one.
func (a *analyzer) define(r *relation, value *syntax.Node, name string) *Column {
	if c := a.Named(value); c != nil {
		return c
	}
	return a.compute(r, value, name)
}

// compute adds a column to the rows.
func (a *analyzer) compute(r *relation, value *syntax.Node, name string) *Column {
	t := a.storedType(value)
	c := a.newColumn(value.Pos, cmp.Or(name, expr.Spell(value)), t, a.meaning(value))
	c.Value, c.TimeOf = value, a.timeOf(value)
	top, isProject := r.node.(*Project)
	if !isProject {
		top = &Project{Input: r.node}
		r.node = top
	}
	top.Columns = append(top.Columns, c)
	return c
}

// attribute gives a name to an expression. One that no column can hold is computed wherever it is named.
func (a *analyzer) attribute(r *relation, value *syntax.Node, name string) attribute {
	if a.Named(value) == nil && a.typeOf(value).Arrow() == nil {
		return attribute{name: name, value: value}
	}
	return attribute{name: name, value: a.define(r, value, name).at(value.Pos)}
}

func (r *relation) filter(conditions ...*syntax.Node) {
	if len(conditions) > 0 {
		r.node = &Filter{Input: r.node, Conditions: conditions}
	}
}

// needsStream refuses an operation that a lookup cannot do on its table.
func (a *analyzer) needsStream(r *relation, pos int, what string) {
	if r.static {
		a.fail(pos, "%s needs a stream, and the table %s can only be filtered, exploded and given columns before it is joined; "+
			"do this after the join, or in the table's own database", what, r.origin)
	}
}

func (a *analyzer) query(q *syntax.Query, with *common) *relation {
	seen := map[string]bool{}
	for _, t := range q.With {
		if seen[strings.ToLower(t.Alias)] {
			a.fail(t.Pos, "WITH has two queries called %s; rename one", t.Alias)
		}
		seen[strings.ToLower(t.Alias)] = true
		with = &common{t, with}
	}
	var r *relation
	var keys []SortKey
	if q.Select != nil {
		r, keys = a.selection(q.Select, q.OrderBy, with)
	} else {
		r = a.union(q, with)
		for _, o := range spellOutAll(q.OrderBy, r.attributes) {
			keys = append(keys, a.sortKey(r, o, a.overResult(r, o.Value)))
		}
	}
	a.sort(r, q, keys)
	return r
}

func (a *analyzer) union(q *syntax.Query, with *common) *relation {
	var parts []*relation
	for _, part := range q.Parts {
		parts = append(parts, a.query(part, with))
	}
	if len(parts) == 1 {
		return parts[0]
	}
	u := &Union{Pos: q.Pos, Picks: make([][]*Column, len(parts))}
	r := &relation{node: u, origin: parts[0].origin}
	for i, part := range parts {
		a.needsStream(part, q.Parts[i].Pos, "UNION")
		if got, want := len(part.attributes), len(parts[0].attributes); got != want {
			a.fail(q.Parts[i].Pos, "this part of the UNION has %d columns, and the first has %d; select NULL for those that a part lacks", got, want)
		}
	}
	for k, first := range parts[0].attributes {
		t := a.unionType(parts, k)
		if t.IsNull() {
			r.attributes = append(r.attributes, attribute{name: first.name, value: first.value})
			continue
		}
		var meanings []string
		for i, part := range parts {
			value := part.attributes[k].value
			if t.Arrow() != nil {
				value = a.cast(value, t.Arrow())
			}
			pick := a.define(part, value, first.name)
			u.Picks[i], meanings = append(u.Picks[i], pick), append(meanings, pick.Meaning)
		}
		// The parts' order tells two columns apart that trade their values from part to part.
		if alike := slices.Compact(slices.Clone(meanings)); len(alike) == 1 {
			meanings = alike
		}
		c := a.newColumn(q.Pos, first.name, u.Picks[0][len(u.Columns)].Type, strings.Join(meanings, " or "))
		u.Columns = append(u.Columns, c)
		r.attributes = append(r.attributes, attribute{name: first.name, value: c.at(first.value.Pos)})
	}
	for _, part := range parts {
		u.Inputs = append(u.Inputs, part.node)
	}
	if q.Distinct {
		a.distinct(r, q.Pos)
	}
	return r
}

// unionType gives the type that holds one column of all the parts.
func (a *analyzer) unionType(parts []*relation, column int) expr.Type {
	first := parts[0].attributes[column]
	t := a.typeOf(first.value)
	for _, part := range parts[1:] {
		value := part.attributes[column].value
		wider, ok := t.Wider(a.typeOf(value))
		if !ok {
			a.fail(value.Pos, "column %d of the UNION, %s, is %s here and %s before; CAST one, and note that columns match by position",
				column+1, first.name, a.typeOf(value), t)
		}
		t = wider
	}
	return t
}

func (a *analyzer) distinct(r *relation, pos int) {
	a.needsStream(r, pos, "DISTINCT")
	var columns []*Column
	for i, at := range r.attributes {
		c := a.comparable(a.define(r, at.value, at.name), at.value.Pos, "DISTINCT")
		r.attributes[i].value = c.at(at.value.Pos)
		columns = append(columns, c)
	}
	r.node = &Distinct{Pos: pos, Input: r.node, Columns: byMeaning(columns)}
}

// byMeaning puts columns in an order that the text's has no part in, without repeats.
func byMeaning(columns []*Column) []*Column {
	slices.SortFunc(columns, func(x, y *Column) int { return cmp.Or(cmp.Compare(x.Meaning, y.Meaning), x.id-y.id) })
	return slices.Compact(columns)
}

// comparable refuses a column whose values have no order.
func (a *analyzer) comparable(c *Column, pos int, clause string) *Column {
	if holdsMap(c.Type) {
		a.fail(pos, "%s cannot compare %s, since a map's entries have no order; use some of its values, or to_json", clause, c.Name)
	}
	return c
}

func holdsMap(t arrow.DataType) bool {
	nested, isNested := t.(arrow.NestedType)
	return t.ID() == arrow.MAP || isNested && slices.ContainsFunc(nested.Fields(), func(f arrow.Field) bool { return holdsMap(f.Type) })
}

// table resolves a part of FROM.
func (a *analyzer) table(t *syntax.Table, with *common) (r *relation) {
	switch {
	case t.Join != nil:
		r = a.join(t, a.table(t.Join.Left, with), a.table(t.Join.Right, with))
	case t.View != nil:
		return a.view(t, a.table(t.View.Of, with))
	case t.Query != nil:
		r = a.query(t.Query, with)
		a.rename(r.attributes, t.Pos, "", nil)
	default:
		r = a.named(t, with)
	}
	if t.Alias != "" {
		a.rename(r.attributes, t.Pos, t.Alias, t.Columns)
	}
	if t.Watermark != nil {
		a.watermark(r, t)
	}
	return r
}

// rename gives attributes a qualifier and, unless they are nil, names.
func (a *analyzer) rename(attributes []attribute, pos int, qualifier string, names []string) {
	if names != nil && len(names) != len(attributes) {
		a.fail(pos, "there are %d columns here, and %d names for them; give each one name", len(attributes), len(names))
	}
	for i := range attributes {
		attributes[i].qualifier = qualifier
		if names != nil {
			attributes[i].name = names[i]
		}
	}
}

func (a *analyzer) named(t *syntax.Table, with *common) *relation {
	var known []string
	a.spend(t.Pos, 100) // this also bounds how deep common table expressions nest
	for ; with != nil; with = with.outer {
		if strings.EqualFold(with.Alias, t.Name) {
			r := a.query(with.Query, with.outer)
			a.rename(r.attributes, with.Pos, t.Name, with.Columns)
			return r
		}
		known = append(known, with.Alias)
	}
	for _, table := range a.tables {
		if strings.EqualFold(table.Name, t.Name) {
			return a.scan(t.Pos, table)
		}
		known = append(known, table.Name)
	}
	a.fail(t.Pos, "unknown table %.80q%s", t.Name, choices("tables here", t.Name, known))
	return nil
}

func (a *analyzer) scan(pos int, table Table) *relation {
	if len(a.Scans) == maxScans {
		a.fail(pos, "the query reads its tables more than the limit of %d times, counting each use of a WITH clause; split it into steps", maxScans)
	}
	scan := &Scan{Pos: pos, Table: table}
	a.Scans = append(a.Scans, scan)
	r := &relation{node: scan, static: table.Static, origin: strings.ToLower(table.Name)}
	for _, f := range table.Schema.Fields() {
		c := a.newColumn(pos, f.Name, f.Type, strings.ToLower(f.Name))
		scan.Columns = append(scan.Columns, c)
		r.attributes = append(r.attributes, attribute{qualifier: table.Name, name: f.Name, value: c.at(pos)})
	}
	if len(scan.Columns) == 0 {
		a.fail(pos, "the table %s has no columns", table.Name)
	}
	return r
}

func (a *analyzer) watermark(r *relation, t *syntax.Table) {
	w, name := t.Watermark, ""
	a.needsStream(r, w.Time.Pos, "WATERMARK")
	value := w.Time
	if value.Kind == syntax.Alias {
		value, name = value.Args[0], value.Text
	}
	value = scope{analyzer: a, clause: "WATERMARK", attributes: r.attributes}.resolve(value)
	if name == "" && a.Named(value) == nil {
		a.fail(value.Pos, "the time of a WATERMARK needs a name; add one with AS")
	}
	c := a.define(r, value, name)
	if name != "" {
		r.attributes = append(r.attributes, attribute{qualifier: cmp.Or(t.Alias, t.Name), name: name, value: c.at(value.Pos)})
	}
	delay := a.duration(w.Delay, "the delay")
	if delay < 0 {
		a.fail(w.Delay.Pos, "the delay must not be negative")
	}
	r.node = &Watermark{Pos: value.Pos, Input: r.node, Time: c, Delay: delay}
}

// duration gives the value of a constant interval, or of a text such as '5 minutes'.
func (a *analyzer) duration(tree *syntax.Node, what string) time.Duration {
	const longest = 100 * 366 * 24 * time.Hour
	micros := a.integer(call(tree.Pos, expr.Duration, tree), what)
	if micros > longest.Microseconds() || micros < -longest.Microseconds() {
		a.fail(tree.Pos, "%s is above the limit of 100 years", what)
	}
	return time.Duration(micros) * time.Microsecond
}
