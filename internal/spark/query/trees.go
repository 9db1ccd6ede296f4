package query

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/internal/spark/expr"
	"github.com/weir/weir/internal/spark/expr/syntax"
)

// This file builds, walks and compares expressions, which never change once made.

// walk visits a node, and those below it if the visit returns true.
func walk(n *syntax.Node, visit func(*syntax.Node) bool) {
	if n == nil || !visit(n) {
		return
	}
	for _, arg := range n.Args {
		walk(arg, visit)
	}
	walk(n.Filter, visit)
}

// find gives the first node for which something holds, or nil.
func find(tree *syntax.Node, holds func(*syntax.Node) bool) (found *syntax.Node) {
	walk(tree, func(n *syntax.Node) bool {
		if found == nil && holds(n) {
			found = n
		}
		return found == nil
	})
	return found
}

// rewrite copies a tree. Where replace gives a node, that stands for the one that it was given.
func rewrite(n *syntax.Node, replace func(*syntax.Node) *syntax.Node) *syntax.Node {
	if other := replace(n); other != nil {
		return other
	}
	if len(n.Args) == 0 {
		return n
	}
	copied := *n
	copied.Args = make([]*syntax.Node, len(n.Args))
	for i, arg := range n.Args {
		copied.Args[i] = rewrite(arg, replace)
	}
	return &copied
}

// template parses an expression in which :0, :1 and so on stand for the arguments.
func template(pos int, text string, args ...*syntax.Node) *syntax.Node {
	tree, err := syntax.Parse(strings.ReplaceAll(text, ":", ":_"))
	if err != nil {
		panic(fmt.Sprintf("query: the template %s: %v", text, err))
	}
	return rewrite(tree, func(n *syntax.Node) *syntax.Node {
		if n.Kind == syntax.Param {
			return args[n.Text[1]-'0']
		}
		n.Pos = pos
		return nil
	})
}

func call(pos int, name string, args ...*syntax.Node) *syntax.Node {
	return &syntax.Node{Kind: syntax.Call, Pos: pos, Text: name, Args: args}
}

func number(pos int, n int64) *syntax.Node {
	return &syntax.Node{Kind: syntax.Number, Pos: pos, Text: strconv.FormatInt(n, 10) + "L"}
}

func member(of *syntax.Node, name string) *syntax.Node {
	return &syntax.Node{Kind: syntax.Field, Pos: of.Pos, Text: name, Args: []*syntax.Node{of}}
}

func (c *Column) at(pos int) *syntax.Node {
	return &syntax.Node{Kind: syntax.Name, Pos: pos, Text: c.Name, Column: c.id}
}

func isCall(n *syntax.Node, names ...string) bool {
	return n.Kind == syntax.Call && slices.Contains(names, n.Text)
}

// pathOf gives the nodes of a.b.c in that order, or nil for any other expression.
func pathOf(n *syntax.Node) (path []*syntax.Node) {
	for ; n.Kind == syntax.Field; n = n.Args[0] {
		path = append(path, n)
	}
	if n.Kind != syntax.Name {
		return nil
	}
	path = append(path, n)
	slices.Reverse(path)
	return path
}

// conjuncts lists the parts that AND joins.
func conjuncts(n *syntax.Node) []*syntax.Node {
	if isCall(n, "AND") {
		return append(conjuncts(n.Args[0]), conjuncts(n.Args[1])...)
	}
	return []*syntax.Node{n}
}

// And joins at least one condition, in their order.
func And(conditions []*syntax.Node) *syntax.Node {
	all := conditions[0]
	for _, c := range conditions[1:] {
		all = call(c.Pos, "AND", all, c)
	}
	return all
}

// item readies an expression for rows that have just the columns that it reads.
func (a *analyzer) item(tree *syntax.Node) (*arrow.Schema, expr.Item) {
	const costOfChecking = 10
	before := a.work
	a.measure(tree)
	a.spend(tree.Pos, costOfChecking*(a.work-before))
	columns := a.Reads(tree)
	fields := make([]arrow.Field, len(columns))
	for i, c := range columns {
		fields[i] = arrow.Field{Name: c.Name, Type: c.Type, Nullable: true}
	}
	return arrow.NewSchema(fields, nil), a.Item(tree, Places(columns))
}

// measure counts an expression, which may hold one part many times, against the limit.
func (a *analyzer) measure(tree *syntax.Node) {
	walk(tree, func(*syntax.Node) bool {
		a.spend(tree.Pos, 1)
		return true
	})
}

// typeOf checks an expression.
func (a *analyzer) typeOf(tree *syntax.Node) expr.Type {
	if c := a.Named(tree); c != nil {
		return expr.TypeOf(c.Type)
	}
	schema, item := a.item(tree)
	t, err := expr.Check(schema, item, a.options)
	a.must(tree.Pos, err)
	return t
}

// storedType is typeOf for a value that a column must hold.
func (a *analyzer) storedType(tree *syntax.Node) arrow.DataType {
	if c := a.Named(tree); c != nil {
		return c.Type
	}
	t := a.typeOf(tree)
	switch {
	case t.Arrow() != nil:
	case strings.Contains(t.String(), "INTERVAL"):
		a.fail(tree.Pos, "this is %s, which no column can hold; CAST it to BIGINT or STRING", t)
	default:
		a.fail(tree.Pos, "this is or holds a NULL of no type, which no column can hold; give it one, as in CAST(NULL AS STRING)")
	}
	return t.Arrow()
}

// cast leaves an expression that has the type as it is.
func (a *analyzer) cast(tree *syntax.Node, to arrow.DataType) *syntax.Node {
	if a.typeOf(tree).Equal(expr.TypeOf(to)) {
		return tree
	}
	return &syntax.Node{Kind: syntax.Cast, Pos: tree.Pos, Text: ddl.FormatType(to), Args: []*syntax.Node{tree}}
}

// condition checks the expression of a clause such as WHERE.
func (a *analyzer) condition(clause string, tree *syntax.Node) *syntax.Node {
	boolean := arrow.FixedWidthTypes.Boolean
	if t := a.typeOf(tree); !t.Equal(expr.TypeOf(boolean)) && !t.IsNull() && tree.Kind != syntax.Param {
		a.fail(tree.Pos, "%s needs a BOOLEAN, and this is %s; compare it with something", clause, t)
	}
	return a.cast(tree, boolean)
}

// integer gives the value of a constant.
func (a *analyzer) integer(tree *syntax.Node, what string) int64 {
	if len(a.Reads(tree)) > 0 {
		a.fail(tree.Pos, "%s must be a constant", what)
	}
	value, err := expr.Integer(a.Item(tree, nil), what, a.options)
	a.must(tree.Pos, err)
	return value
}

// shape gives a text that is equal for expressions that are sure to have equal values.
func (a *analyzer) shape(tree *syntax.Node) string {
	return speller{a, a.shapes, func(c *Column) string { return "#" + strconv.Itoa(c.id) }}.spell(tree)
}

// meaning gives the [Column.Meaning] of an expression.
func (a *analyzer) meaning(tree *syntax.Node) string {
	return speller{a, map[*syntax.Node]string{}, func(c *Column) string { return c.Meaning }}.spell(tree)
}

// A speller writes expressions in one way. Ids of stored state hold its texts, so they must not change.
type speller struct {
	*analyzer
	known  map[*syntax.Node]string
	column func(*Column) string
}

func (s speller) spell(n *syntax.Node) string {
	text, known := s.known[n]
	if !known {
		text = bounded(s.form(n))
		s.known[n] = text
	}
	return text
}

// bounded puts a hash in place of the end of a long text.
func bounded(text string) string {
	const longest, kept = 200, 120
	if len(text) <= longest {
		return text
	}
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%s...%x", strings.ToValidUTF8(text[:kept], ""), sum[:16])
}

var synonyms = map[string]string{"==": "=", "!=": "<>", "||": "concat", "substr": "substring", "lcase": "lower", "ucase": "upper", "ROW": "struct"}

func (s speller) form(n *syntax.Node) string {
	if n.Column > 0 {
		return s.column(s.columns[n.Column-1])
	}
	args := make([]string, len(n.Args))
	for i, arg := range n.Args {
		args[i] = s.spell(arg)
	}
	switch n.Kind {
	case syntax.Computed:
		return args[0]
	case syntax.String:
		return strconv.Quote(n.Text)
	case syntax.Typed:
		return strings.ToLower(n.Text) + " " + args[0]
	case syntax.Interval:
		return fmt.Sprintf("interval(%d, %s, %s)", n.Span.Count, n.Span.From, n.Span.To)
	case syntax.Param:
		return s.param(n.Text)
	case syntax.Field:
		if _, isStruct := s.pathType(n.Args[0]).(*arrow.StructType); isStruct {
			return args[0] + "." + strings.ToLower(n.Text)
		}
		return args[0] + "." + n.Text // it may be a map's key
	case syntax.Cast:
		return "cast(" + args[0] + " as " + typeForm(n.Text) + ")"
	case syntax.TryCast:
		return "try_cast(" + args[0] + " as " + typeForm(n.Text) + ")"
	case syntax.Lambda:
		return strings.ToLower(strings.Join(n.Names, ", ")) + " -> " + args[0]
	case syntax.Alias:
		return args[0] + " as " + strings.ToLower(n.Text)
	case syntax.Call:
		return s.call(n, args)
	}
	return strings.ToLower(n.Text)
}

func (s speller) call(n *syntax.Node, args []string) string {
	name := strings.ToLower(cmp.Or(synonyms[n.Text], n.Text))
	if slices.Contains([]string{"+", "*", "=", "<>", "<=>"}, name) {
		slices.Sort(args)
	}
	if len(args) == 2 && strings.ContainsAny(name, "+-*/%=<>") {
		return "(" + args[0] + " " + name + " " + args[1] + ")"
	}
	text := strings.Join(args, ", ")
	if n.Distinct {
		text = "distinct " + text
	}
	text = name + "(" + text + ")"
	if n.IgnoreNulls {
		text += " ignore nulls"
	}
	if n.Filter != nil {
		text += " filter " + s.spell(n.Filter)
	}
	return text
}

// param shows enough of a hash to notice another value, and too little to find a secret one.
func (s speller) param(name string) string {
	value, _ := s.options.Param(name)
	sum := sha256.Sum256([]byte(value))
	return fmt.Sprintf(":%s#%x", name, sum[:2])
}

// typeForm spells the type of a cast.
func typeForm(text string) string {
	if schema, err := ddl.Parse("value " + text); err == nil {
		text = ddl.FormatType(schema.Field(0).Type)
	}
	return strings.ToLower(strings.Join(strings.Fields(text), ""))
}

// pathType gives the type of a column or of a field within its structs, and nil for anything else.
func (a *analyzer) pathType(n *syntax.Node) arrow.DataType {
	if c := a.Named(n); c != nil {
		return c.Type
	}
	if n.Kind != syntax.Field {
		return nil
	}
	if of, isStruct := a.pathType(n.Args[0]).(*arrow.StructType); isStruct {
		for i := range of.NumFields() {
			if strings.EqualFold(of.Field(i).Name, n.Text) {
				return of.Field(i).Type
			}
		}
	}
	return nil
}
