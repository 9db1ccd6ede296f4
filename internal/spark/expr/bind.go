package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/spark/expr/syntax"
)

const (
	// maxTypeSize and maxTypeDepth leave room to wrap the largest schema that a source takes.
	maxTypeSize  = 50_000
	maxTypeDepth = 200
	// maxNodes bounds an item once its stars and nested casts are spelt out,
	// counting each operation with the size of its type.
	maxNodes = 1_000_000
	// foldWork is the most bytes that the constants of a program may take at load.
	foldWork = 16 << 20
)

// A binder turns syntax into typed nodes. It stops at the first mistake, by a
// panic that item recovers.
type binder struct {
	Options
	input *arrow.Schema
	names []string
	// columns holds the node of each input column that has been named.
	columns []*node
	aliases []alias

	text string
	// at is the syntax being bound, which new nodes and mistakes are put down to.
	at    *syntax.Node
	scope *scope
	nodes int
	// try marks new nodes as giving null where they would fail.
	try bool
	// hushed says that a message about this operation could quote a parameter.
	hushed bool
	// folder evaluates operations on constants.
	folder *Evaluator
}

func newBinder(input *arrow.Schema, o Options) *binder {
	b := &binder{Options: o, input: input, columns: make([]*node, input.NumFields())}
	b.folder = &Evaluator{zone: newZone(o.TimeZone), budget: budget{min(foldWork, rowBudget.memory), min(foldWork, rowBudget.effort)}}
	for _, f := range input.Fields() {
		b.names = append(b.names, f.Name)
	}
	return b
}

func (b *binder) fail(format string, args ...any) { b.failAt(b.at, format, args...) }

func (b *binder) failAt(at *syntax.Node, format string, args ...any) {
	panic(b.mistakeAt(at, format, args...))
}

func (b *binder) mistakeAt(at *syntax.Node, format string, args ...any) *syntax.Error {
	if b.hushed {
		format, args = "the value of a parameter does not suit %s; to see why, write the value in its place", []any{b.subject()}
	}
	return syntax.ErrorAt(b.text, at.Pos, fmt.Sprintf(format, args...))
}

// subject names the operation being bound.
func (b *binder) subject() string {
	if b.at.Kind == syntax.Call {
		return strings.TrimSuffix(b.at.Text, " OF")
	}
	return "the expression"
}

func (b *binder) wrongType(n *node, want string) {
	what := "a value"
	if n.column != nil {
		what = b.names[*n.column]
	} else if n.source != nil {
		what = excerpt(nameOf(n.source), 80)
	}
	b.fail("%s needs %s, but %s is %s", b.subject(), want, what, n.typ)
}

type output struct {
	node  *node
	field arrow.Field
}

func (b *binder) item(item Item) (outputs []output, err error) {
	tree := item.Tree
	if tree == nil {
		if tree, err = syntax.Parse(item.Text); err != nil {
			return nil, err
		}
	}
	defer func() {
		if r := recover(); r != nil {
			mistake, ok := r.(*syntax.Error)
			if !ok {
				panic(r)
			}
			outputs, err = nil, mistake
			if tree.Kind == syntax.Alias {
				b.aliases = append(b.aliases, alias{name: tree.Text})
			}
		}
	}()
	b.text, b.at, b.scope, b.nodes, b.try = item.Text, tree, nil, 0, false
	if item.Name != "" && (tree.Kind == syntax.Alias || tree.Kind == syntax.Star) {
		b.fail("expected one value here, without a star or an alias")
	}
	nodes, names := b.list([]*syntax.Node{tree})
	for i, n := range nodes {
		name := names[i]
		if item.Name != "" {
			name = item.Name
		} else if name == "" || tree.Kind == syntax.Field && !isPath(tree) || tree.Kind == syntax.Name && !n.shared {
			name = columnName(tree)
		}
		if item.Type != nil {
			b.at = &syntax.Node{Kind: syntax.Cast, Text: typeOf(item.Type).String(), Args: []*syntax.Node{tree}}
			n = b.coerce(n, typeOf(item.Type))
		}
		b.refuseDoomed(n)
		outputs = append(outputs, output{n, b.field(n, name)})
	}
	return outputs, nil
}

func (b *binder) field(n *node, name string) arrow.Field {
	if n.column != nil {
		f := b.input.Field(*n.column)
		f.Name = name
		return f
	}
	b.at = &syntax.Node{}
	b.refuseUnstorable(n.typ)
	return arrow.Field{Name: name, Type: n.typ.toArrow(), Nullable: true}
}

func (b *binder) refuseUnstorable(t *typ) {
	switch {
	case t.kind == kNull:
		b.fail("the result is or holds a NULL of no type, which no sink stores; give it one, as in CAST(NULL AS STRING)")
	case t.interval():
		b.fail("the result is or holds an %s, which no sink stores; CAST it to BIGINT or STRING", t)
	case t.kind == kStruct && len(t.parts) == 0:
		b.fail("a STRUCT needs at least one field")
	}
	seen := map[string]bool{}
	for _, name := range t.names {
		if seen[strings.ToLower(name)] {
			b.fail("a STRUCT in the result has two fields named %q; rename one with AS", name)
		}
		seen[strings.ToLower(name)] = true
	}
	for _, p := range t.parts {
		b.refuseUnstorable(p)
	}
}

// refuseDoomed reports an operation on constants that would fail every row.
func (b *binder) refuseDoomed(n *node) {
	if n.doom != "" {
		b.failAt(n.source, "%s", n.doom)
	}
	for i, a := range n.args {
		if !n.shared && (i == 0 || !n.conditional) {
			b.refuseDoomed(a)
		}
	}
}

// list binds expressions and spells out their stars. It gives the name of each
// one that is a column, a field or has an alias.
func (b *binder) list(trees []*syntax.Node) (nodes []*node, names []string) {
	for _, tree := range trees {
		name := ""
		switch tree.Kind {
		case syntax.Star:
			more, their := b.star(tree)
			nodes, names = append(nodes, more...), append(names, their...)
			continue
		case syntax.Alias:
			name, tree = tree.Text, tree.Args[0]
		case syntax.Name, syntax.Field:
			name = tree.Text
		case syntax.Computed:
			name = strings.Join(tree.Names, "")
		}
		nodes, names = append(nodes, b.bind(tree)), append(names, name)
	}
	return nodes, names
}

func (b *binder) bind(tree *syntax.Node) *node {
	outer, try, hushed := b.at, b.try, b.hushed
	b.at, b.try, b.hushed = tree, false, false
	defer func() { b.at, b.try, b.hushed = outer, try, hushed }()
	if tree.Column > 0 {
		return b.resolved(b.scope, tree.Column-1)
	}
	switch tree.Kind {
	case syntax.Name:
		return b.name(tree.Text)
	case syntax.Computed:
		return b.bind(tree.Args[0])
	case syntax.Field:
		return b.member(b.operand(tree.Args[0]), tree.Text)
	case syntax.Cast, syntax.TryCast:
		return b.cast(b.operand(tree.Args[0]), b.parseType(tree.Text), tree.Kind == syntax.TryCast)
	case syntax.Call:
		return b.function(tree)
	case syntax.Star:
		b.fail("a star stands for several columns, and one value is needed here")
	case syntax.Alias:
		b.fail("an alias can only end the expression or a field of struct()")
	case syntax.Lambda:
		b.fail("a lambda can only be the argument of a function such as transform or filter")
	}
	return b.literal(tree)
}

// operand binds a value that will be computed on.
func (b *binder) operand(tree *syntax.Node) *node { return b.usable(b.bind(tree)) }

func (b *binder) usable(n *node) *node {
	if n.shared && n.typ.holds(kOpaque) {
		b.fail("a column of type %s can only be passed on as it is", n.typ)
	}
	return n
}

// finish completes a node, and replaces one on constants by its value.
func (b *binder) finish(n *node) *node {
	n.source, n.try = b.at, b.try
	if b.nodes += 1 + len(n.args) + n.typ.size; b.nodes > maxNodes || n.typ.size > maxTypeSize || n.typ.depth > maxTypeDepth {
		b.fail("the expression or its type is too large; split it into steps")
	}
	n.secret = n.secret || slices.ContainsFunc(n.args, func(a *node) bool { return a.secret })
	if len(n.args) == 0 || slices.ContainsFunc(n.args, func(a *node) bool { return a.value == nil }) ||
		slices.ContainsFunc(n.lambdas, func(l *lambda) bool { return l.varies }) {
		return n
	}
	v, fault, err := b.fold(n)
	if fault != nil {
		n.doom = fault.Reason
	}
	if fault != nil || err != nil {
		return n
	}
	return &node{typ: n.typ, value: v, eval: broadcast, source: b.at, secret: n.secret}
}

func (b *binder) fold(n *node) (_ *vector, _ *Failure, err error) {
	defer guard(&err)
	var one space
	one.reset(1)
	v := b.folder.instantiate(n, &one, map[*node]*call{}).run(one.all)
	return v, one.faults[0], nil
}
