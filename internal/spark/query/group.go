package query

import (
	"cmp"
	"slices"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/spark/aggregate"
	"github.com/weir/weir/internal/spark/expr"
	"github.com/weir/weir/internal/spark/expr/syntax"
)

// A grouping is an aggregate that still gains calls, as the clauses after GROUP BY are resolved.
type grouping struct {
	*analyzer
	node *Aggregate
	// from is the rows that are grouped.
	from *relation
	// inputs has the keys and arguments by their shapes, and results the keys and calls.
	inputs, results map[string]*Column
	// lastInput is the highest id among the columns of FROM.
	lastInput int
}

// group applies GROUP BY and HAVING.
func (s *selection) group(written *syntax.Select) {
	pos := cmp.Or(written.GroupPos, written.Pos)
	s.needsStream(s.from, pos, "an aggregate")
	g := &grouping{
		analyzer: s.analyzer, node: &Aggregate{Pos: pos}, from: s.from,
		inputs: map[string]*Column{}, results: map[string]*Column{}, lastInput: len(s.columns),
	}
	s.grouping, s.rows = g, &relation{node: g.node, origin: s.from.origin}
	for _, key := range s.keys(written.GroupBy) {
		if inner := find(key, isAggregate); inner != nil {
			s.fail(inner.Pos, "the aggregate %s cannot be in GROUP BY; group by the other columns, or compute it in a subquery", inner.Text)
		}
		c := s.comparable(g.input(key), key.Pos, "GROUP BY")
		g.results[s.shape(key)], g.node.Keys = c, append(g.node.Keys, c)
	}
	if written.Having != nil {
		// As in Spark, an alias stands for a column of FROM that is not grouped.
		alias := func(name *syntax.Node) *syntax.Node { return s.alias(name, len(s.items)) }
		having := g.over(s.scope("HAVING", len(s.items)).resolve(written.Having), alias)
		s.rows.filter(conjuncts(s.condition("HAVING", having))...)
	}
}

// keys resolves the entries of GROUP BY.
func (s *selection) keys(entries []*syntax.Node) (keys []*syntax.Node) {
	// The window comes first, since the items that other keys stand for may name it.
	for _, n := range entries {
		if isWindow(n) {
			s.scope("GROUP BY", len(s.items)).resolve(n)
		}
	}
	if isAll(entries, s.from.attributes) {
		for i := range s.items {
			if value := s.value(i); find(value, isAggregate) == nil && len(s.Reads(value)) > 0 {
				keys = append(keys, value)
			}
		}
		return keys
	}
	for _, n := range entries {
		if i := s.ordinal(n, len(s.items)); i >= 0 {
			keys = append(keys, s.value(i))
		} else {
			keys = append(keys, s.scope("GROUP BY", len(s.items)).resolve(n))
		}
	}
	return keys
}

// input gives the column of the grouped rows that holds an expression.
func (g *grouping) input(tree *syntax.Node) *Column {
	shape := g.shape(tree)
	if g.inputs[shape] == nil {
		g.inputs[shape] = g.define(g.from, tree, "")
	}
	return g.inputs[shape]
}

// over turns an expression on the grouped rows into one on the groups. instead
// may give another value for the name of a column that is not grouped.
func (g *grouping) over(tree *syntax.Node, instead func(name *syntax.Node) *syntax.Node) *syntax.Node {
	g.measure(tree)
	return rewrite(tree, func(n *syntax.Node) *syntax.Node {
		if isAggregate(n) {
			return g.call(n)
		}
		c := g.results[g.shape(n)]
		switch {
		case c != nil && n.Column > 0:
			return n
		case c != nil && len(g.Reads(n)) > 0:
			return standIn(n, c, expr.Spell(n))
		case n.Column == 0, n.Column > g.lastInput && g.columns[n.Column-1].window == nil:
			return nil
		}
		if other := instead(n); other != nil && g.shape(other) != g.shape(n) {
			return g.over(other, func(*syntax.Node) *syntax.Node { return nil })
		}
		g.fail(n.Pos, "%s is neither in GROUP BY nor inside an aggregate; group by it, or use first(%[1]s) or max(%[1]s)", n.Text)
		return nil
	})
}

// standIn gives a reference to the column that holds an expression, under that expression's name.
func standIn(n *syntax.Node, c *Column, text string) *syntax.Node {
	other := &syntax.Node{Kind: syntax.Computed, Pos: n.Pos, Text: text, Column: c.id}
	switch n.Kind {
	case syntax.Cast, syntax.TryCast:
		other.Alone = expr.ColumnName(n)
	case syntax.Field:
		other.Names = []string{n.Text}
	case syntax.Computed:
		other.Names = n.Names
	}
	return other
}

// call gives the result of an aggregate function.
func (g *grouping) call(n *syntax.Node) *syntax.Node {
	bound := aggregate.Call{Name: n.Text, Distinct: n.Distinct, IgnoreNulls: n.IgnoreNulls}
	if n.Text != "count" || n.Distinct || len(n.Args) != 1 || n.Args[0].Kind != syntax.Number || n.Args[0].Text != "1" {
		for _, arg := range n.Args {
			bound.Args = append(bound.Args, g.argument(arg))
		}
	}
	if isCall(n, "count") && len(n.Args) == 0 {
		g.fail(n.Pos, "count needs an argument; write count(*) to count rows")
	}
	f, err := aggregate.Bind(bound)
	g.must(n.Pos, err)
	name := f.Field().Name
	if n.Filter != nil {
		name += " FILTER (WHERE " + expr.Spell(n.Filter) + ")"
	}
	shape := g.shape(n)
	if g.results[shape] == nil {
		g.results[shape] = g.addCall(n, f, name)
	}
	return standIn(n, g.results[shape], name)
}

func (g *grouping) addCall(n *syntax.Node, f *aggregate.Func, name string) *Column {
	c := &Call{Func: f, Result: g.newColumn(n.Pos, name, f.Field().Type, g.meaning(n))}
	if n.Filter != nil {
		g.refuseNested(n.Filter)
		c.Filter = g.input(g.condition("FILTER", n.Filter))
	}
	for i, t := range f.Inputs() {
		arg := g.cast(n.Args[i], t)
		if c.Filter != nil && g.Named(arg) == nil {
			// An argument must not fail on a row that the filter leaves out.
			arg = call(n.Pos, "if", c.Filter.at(n.Pos), arg, template(n.Pos, "NULL"))
		}
		c.Args = append(c.Args, g.input(arg))
	}
	g.node.Calls = append(g.node.Calls, c)
	return c.Result
}

// refuseNested is for an alias that brings one aggregate into another.
func (g *grouping) refuseNested(tree *syntax.Node) {
	isResult := func(n *syntax.Node) bool {
		return n.Column > g.lastInput && g.columns[n.Column-1].window == nil
	}
	if inner := cmp.Or(find(tree, isAggregate), find(tree, isResult)); inner != nil {
		g.fail(tree.Pos, "%s is known only after the rows are grouped, so it cannot be inside an aggregate; compute it in a subquery", inner.Text)
	}
}

func (g *grouping) argument(tree *syntax.Node) aggregate.Arg {
	g.refuseNested(tree)
	arg := aggregate.Arg{Text: expr.Spell(tree), Type: arrow.Null}
	if g.typeOf(tree).IsNull() {
		arg.Constant = array.NewNull(1)
		return arg
	}
	arg.Type = g.storedType(tree)
	if len(g.Reads(tree)) > 0 {
		return arg
	}
	schema, item := g.item(tree)
	item.Name = "constant"
	program, err := expr.Compile(schema, []expr.Item{item}, g.options)
	g.must(tree.Pos, err)
	values, failures, err := program.NewEvaluator().Eval(array.NewRecord(schema, nil, 1), time.Time{})
	if err == nil && len(failures) == 0 && !program.ReadsClock() {
		arg.Constant = values.Column(0)
	}
	return arg
}

// finish follows the last call. own is the window that the SELECT itself calls for, or nil.
func (g *grouping) finish(own *Window) {
	n := g.node
	n.Input, n.Keys = g.from.node, byMeaning(n.Keys)
	slices.SortStableFunc(n.Calls, func(x, y *Call) int { return cmp.Compare(x.Result.Meaning, y.Result.Meaning) })
	at := -1
	if own != nil {
		at = slices.Index(n.Keys, own.Result)
	}
	if at < 0 {
		at = slices.IndexFunc(n.Keys, func(key *Column) bool { return key.window != nil && !key.window.Session })
	}
	if at >= 0 && g.takesOver(n.Keys[at].window) {
		n.Window = n.Keys[at].window
		n.Keys = slices.Delete(n.Keys, at, at+1)
	}
}
