package query

import (
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/spark/expr"
	"github.com/weir/weir/internal/spark/expr/syntax"
)

// An item is one entry of a select list whose stars are spelt out.
type item struct {
	written *syntax.Node
	// aliases has one name, or those of a generator's columns, or none.
	aliases []string
	// value is nil until the item is resolved.
	value *syntax.Node
	// generated says that it is a generator which has been applied.
	generated bool
}

// A selection is one SELECT while it is resolved.
type selection struct {
	*analyzer
	// from is the rows that FROM and WHERE give, and rows those that the select list is computed on.
	from, rows *relation
	items      []*item
	// generated lists the columns that the list's generators have given so far.
	generated []attribute
	// window is the one that the SELECT calls for, or nil, and windowShape tells that call.
	window      *Window
	windowShape string
	// grouping is nil unless the SELECT aggregates.
	grouping *grouping
}

func isGrouped(s *syntax.Select, orderBy []syntax.Order) bool {
	aggregates := func(tree *syntax.Node) bool { return find(tree, isAggregate) != nil }
	return s.GroupPos > 0 || s.Having != nil || slices.ContainsFunc(s.Items, aggregates) ||
		slices.ContainsFunc(orderBy, func(o syntax.Order) bool { return aggregates(o.Value) })
}

// selection also gives the keys of the query's ORDER BY, since those may use more than the result.
func (a *analyzer) selection(written *syntax.Select, orderBy []syntax.Order, with *common) (*relation, []SortKey) {
	from := a.table(written.From, with)
	var conditions []*syntax.Node
	if written.Where != nil {
		where := scope{analyzer: a, clause: "WHERE", attributes: from.attributes}
		conditions = conjuncts(a.condition("WHERE", where.resolve(written.Where)))
	}
	from.filter(a.finishJoins(from, conditions)...)

	s := &selection{analyzer: a, from: from, rows: from}
	s.list(written.Items)
	if isGrouped(written, orderBy) {
		s.group(written)
	}
	result := s.result(written.Pos)
	orderBy = spellOutAll(orderBy, result)
	var keys []SortKey
	if written.Distinct {
		keys = s.distinctOrder(result, written.Pos, orderBy)
	} else {
		for _, o := range orderBy {
			keys = append(keys, a.sortKey(s.rows, o, s.ordering(result, o.Value)))
		}
	}
	if s.grouping != nil {
		s.grouping.finish(s.window)
	}
	if w := s.window; w != nil && w.Session && (s.grouping == nil || s.grouping.node.Window != w) {
		s.fail(w.pos, "session_window must be a whole key of GROUP BY")
	}
	s.rows.attributes = result
	return s.rows, keys
}

func (s *selection) list(items []*syntax.Node) {
	for _, n := range items {
		switch {
		case n.Kind == syntax.Star:
			for _, value := range s.scope("the select list", 0).star(n) {
				s.items = append(s.items, &item{written: value, aliases: []string{value.Text}, value: value})
			}
		case n.Kind == syntax.Alias && n.Names != nil && !isGenerator(n.Args[0]):
			s.fail(n.Pos, "only a generator such as explode gives several columns to name")
		case n.Kind == syntax.Alias && n.Names != nil:
			s.items = append(s.items, &item{written: n.Args[0], aliases: n.Names})
		case n.Kind == syntax.Alias:
			s.items = append(s.items, &item{written: n.Args[0], aliases: []string{n.Text}})
		default:
			s.items = append(s.items, &item{written: n})
		}
	}
}

// scope knows the columns of FROM, and then the aliases of the first items.
func (s *selection) scope(clause string, items int) scope {
	return scope{
		analyzer: s.analyzer, clause: clause, attributes: s.from.attributes, window: s.callWindow, aggregates: true,
		otherwise: func(name *syntax.Node) *syntax.Node { return s.alias(name, items) },
	}
}

// alias gives the value that a name has among the first items, or as the window. It may be nil.
func (s *selection) alias(name *syntax.Node, items int) *syntax.Node {
	s.spend(name.Pos, items/64)
	known := slices.Clip(s.generated)
	for i, it := range s.items[:items] {
		if hasName(it.aliases, name.Text) && !it.generated {
			known = append(known, attribute{name: name.Text, value: s.value(i)})
		}
	}
	value := scope{analyzer: s.analyzer, attributes: known}.find("", name)
	if value == nil {
		return s.windowNamed(name)
	}
	// Spark shows such a reference in the name of a column.
	return &syntax.Node{Kind: syntax.Computed, Pos: name.Pos, Text: "lateralAliasReference(" + name.Text + ")",
		Names: []string{name.Text}, Args: []*syntax.Node{value}}
}

// value resolves an item the first time that it is wanted.
func (s *selection) value(i int) *syntax.Node {
	it := s.items[i]
	if it.value == nil {
		it.value = s.scope("the select list", i).resolve(it.written)
		s.measure(it.value)
	}
	return it.value
}

// onRows turns an expression on the columns of FROM into one on the rows that the list is computed on.
func (s *selection) onRows(tree *syntax.Node) *syntax.Node {
	if s.grouping == nil {
		return tree
	}
	return s.grouping.over(tree, s.windowNamed)
}

// result computes the select list.
func (s *selection) result(pos int) (result []attribute) {
	for i, it := range s.items {
		if isGenerator(it.written) {
			resolve := func(arg *syntax.Node) *syntax.Node { return s.onRows(s.scope("a generator", i).resolve(arg)) }
			made := s.generate(s.rows, it.written, resolve, false)
			s.rename(made, it.written.Pos, "", it.aliases)
			it.generated = true
			result, s.generated = append(result, made...), append(s.generated, made...)
			continue
		}
		value := s.onRows(s.value(i))
		at := s.attribute(s.rows, value, it.name(value))
		if s.grouping == nil {
			it.value = at.value // so that a later item does not compute it again
		}
		result = append(result, at)
	}
	if len(result) == 0 {
		s.fail(pos, "the select list leaves no column")
	}
	return result
}

func (it *item) name(value *syntax.Node) string {
	switch {
	case it.aliases != nil:
		return it.aliases[0]
	case pathOf(it.written) != nil && value.Kind != syntax.Call:
		return it.written.Text
	}
	return expr.ColumnName(value)
}

// ordinal gives the index that a number in GROUP BY or ORDER BY stands for, or -1 for another expression.
func (a *analyzer) ordinal(n *syntax.Node, count int) int {
	position, err := strconv.ParseInt(n.Text, 10, 32)
	if n.Kind != syntax.Number || err != nil {
		return -1
	}
	if position < 1 || int(position) > count {
		a.fail(n.Pos, "there is no column %d in the select list, which has %d", position, count)
	}
	return int(position) - 1
}

// ordering resolves an entry of ORDER BY: by the result's names, and then as if it were an item.
func (s *selection) ordering(result []attribute, n *syntax.Node) *syntax.Node {
	if i := s.ordinal(n, len(result)); i >= 0 {
		return result[i].value
	}
	own := scope{analyzer: s.analyzer, attributes: result}
	var params []string
	walk(n, func(n *syntax.Node) bool {
		if n.Kind == syntax.Lambda {
			params = append(params, n.Names...)
		}
		return true
	})
	n = rewrite(n, func(n *syntax.Node) *syntax.Node {
		switch {
		case isAggregate(n):
			return n
		case n.Kind == syntax.Name && !hasName(params, n.Text):
			return own.find("", n)
		case n.Kind == syntax.Field && n.Args[0].Kind == syntax.Name && s.scope("", 0).find(n.Args[0].Text, n) != nil:
			return n
		}
		return nil
	})
	return s.onRows(s.scope("ORDER BY", len(s.items)).resolve(n))
}

// distinctOrder drops the result's repeats, after which ORDER BY can use nothing else.
func (s *selection) distinctOrder(result []attribute, pos int, orderBy []syntax.Order) (keys []SortKey) {
	values := make([]*syntax.Node, len(orderBy))
	for k, o := range orderBy {
		values[k] = s.ordering(result, o.Value)
	}
	s.rows.attributes = result
	s.distinct(s.rows, pos)
	kept := map[string]*Column{}
	for _, at := range result {
		c := s.Named(at.value)
		kept[s.shape(at.value)] = c
		if c.Value != nil {
			kept[s.shape(c.Value)] = c
		}
	}
	for k, o := range orderBy {
		keys = append(keys, s.sortKey(s.rows, o, rewrite(values[k], func(n *syntax.Node) *syntax.Node {
			if c := kept[s.shape(n)]; c != nil {
				return c.at(n.Pos)
			}
			if n.Column > 0 {
				s.fail(n.Pos, "after DISTINCT, ORDER BY can use only the select list; add %s to it", n.Text)
			}
			return nil
		})))
	}
	return keys
}

// overResult resolves an entry of ORDER BY that can use only a relation's names.
func (a *analyzer) overResult(r *relation, n *syntax.Node) *syntax.Node {
	if i := a.ordinal(n, len(r.attributes)); i >= 0 {
		return r.attributes[i].value
	}
	return scope{analyzer: a, clause: "the ORDER BY of a UNION", attributes: r.attributes}.resolve(n)
}

func (a *analyzer) sortKey(r *relation, o syntax.Order, value *syntax.Node) SortKey {
	c := a.comparable(a.define(r, value, ""), o.Value.Pos, "ORDER BY")
	return SortKey{Column: c, Descending: o.Descending, NullsFirst: o.NullsFirst}
}

// sort applies a query's ORDER BY, LIMIT and OFFSET, if it has any.
func (a *analyzer) sort(r *relation, q *syntax.Query, keys []SortKey) {
	sort := &Sort{Input: r.node, Keys: keys, Limit: -1}
	count := func(n *syntax.Node, clause string) int64 {
		value := a.integer(scope{analyzer: a, clause: clause, attributes: r.attributes}.resolve(n), clause)
		if value < 0 {
			a.fail(n.Pos, "%s must not be negative", clause)
		}
		sort.Pos = n.Pos
		return value
	}
	if q.Offset != nil {
		sort.Offset = count(q.Offset, "OFFSET")
	}
	if q.Limit != nil {
		sort.Limit = count(q.Limit, "LIMIT")
	}
	if keys != nil {
		sort.Pos = q.OrderBy[0].Value.Pos
	}
	if sort.Pos > 0 {
		a.needsStream(r, sort.Pos, "ORDER BY or LIMIT")
		r.node = sort
	}
}

// spellOutAll turns ORDER BY ALL into an entry for each column.
func spellOutAll(orderBy []syntax.Order, result []attribute) (all []syntax.Order) {
	if len(orderBy) != 1 || !isAll([]*syntax.Node{orderBy[0].Value}, result) {
		return orderBy
	}
	for i := range result {
		o := orderBy[0]
		o.Value = &syntax.Node{Kind: syntax.Number, Pos: o.Value.Pos, Text: strconv.Itoa(i + 1)}
		all = append(all, o)
	}
	return all
}

// isAll reports whether a clause is the keyword ALL, which no column stands in the way of.
func isAll(entries []*syntax.Node, attributes []attribute) bool {
	return len(entries) == 1 && entries[0].Kind == syntax.Name && strings.EqualFold(entries[0].Text, "all") &&
		!slices.ContainsFunc(attributes, func(at attribute) bool { return strings.EqualFold(at.name, "all") })
}
