package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/spark/expr/syntax"
)

// find gives the place of a name, whatever its letter case, or -1.
func (b *binder) find(name string, names []string) int {
	same := func(s string) bool { return strings.EqualFold(s, name) }
	i := slices.IndexFunc(names, same)
	if i >= 0 && slices.ContainsFunc(names[i+1:], same) {
		b.fail("the name %q is ambiguous, as two columns or fields have it", name)
	}
	return i
}

// mustFind is find for a name that has to be there. what is "column" or "field".
func (b *binder) mustFind(what, name string, names []string) int {
	i := b.find(name, names)
	if i >= 0 {
		return i
	}
	const mostListed = 20
	hint := didYouMean(name, names)
	if hint == "" && len(names) > 0 {
		hint = fmt.Sprintf("; the %ss are %s", what, strings.Join(names[:min(len(names), mostListed)], ", "))
		if len(names) > mostListed {
			hint += fmt.Sprintf(" and %d more", len(names)-mostListed)
		}
	}
	mistake := b.mistakeAt(b.at, "unknown %s %.80q%s", what, name, hint)
	if what == "column" {
		mistake.Unknown = name
	}
	panic(mistake)
}

func (b *binder) name(name string) *node {
	if n := b.variable(b.scope, name); n != nil {
		return n
	}
	if isClock(name) {
		return b.apply(strings.ToLower(name))
	}
	known := slices.Clone(b.names)
	for _, a := range b.aliases {
		if !slices.Contains(known, a.name) {
			known = append(known, a.name)
		}
	}
	b.mustFind("column", name, known)
	return nil
}

// isClock knows the functions that may be written without parentheses.
func isClock(name string) bool { return oneOf(name, "current_date", "current_timestamp") }

// variable gives a lambda's parameter, a column or an alias as it is seen in a scope, or nil.
func (b *binder) variable(s *scope, name string) *node {
	if s == nil {
		if i := b.find(name, b.names); i >= 0 {
			return b.column(i)
		}
		if isClock(name) {
			return nil
		}
		return b.lateral(name)
	}
	if i := b.find(name, s.names); i >= 0 {
		return s.params[i]
	}
	return s.capture(b.variable(s.outer, name))
}

func (b *binder) column(i int) *node {
	if b.columns[i] == nil {
		b.columns[i] = &node{typ: typeOf(b.input.Field(i).Type), column: &i, shared: true, eval: loadColumn}
	}
	return b.columns[i]
}

func loadColumn(c *call, _ []int32) *vector {
	if c.round != c.e.round {
		c.round = c.e.round
		c.out.load(c.e.record.Column(*c.column))
	}
	return c.out
}

func (b *binder) star(tree *syntax.Node) (nodes []*node, names []string) {
	outer := b.at
	b.at = tree
	defer func() { b.at = outer }()
	what, all, get := "column", b.names, b.column
	if len(tree.Args) > 0 {
		if !isPath(tree.Args[0]) {
			b.fail("only a column or a field can come before .*; derive the STRUCT in an earlier step")
		}
		of := b.operand(tree.Args[0])
		if of.typ.kind != kStruct {
			b.wrongType(of, "a STRUCT before .*")
		}
		what, all, get = "field", of.typ.names, func(k int) *node { return b.part(of, k) }
	} else if b.scope != nil {
		b.fail("a lambda cannot use *; name the columns")
	}
	left := make([]bool, len(all))
	for _, name := range tree.Names {
		left[b.mustFind(what, name, all)] = true
	}
	for k, name := range all {
		if !left[k] {
			nodes, names = append(nodes, get(k)), append(names, name)
		}
	}
	return nodes, names
}

func isPath(tree *syntax.Node) bool {
	return tree.Kind == syntax.Name || tree.Kind == syntax.Field && isPath(tree.Args[0])
}

// member binds of.name: a struct's field, that field of each element, or a map's value.
func (b *binder) member(of *node, name string) *node {
	switch t := of.typ; {
	case t.kind == kStruct:
		return b.part(of, b.mustFind("field", name, t.names))
	case t.kind == kArray && t.parts[0].kind == kStruct:
		return b.transform(of, b.lambda(of, nil, func(p []*node) *node { return b.member(p[0], name) }))
	case t.kind == kMap:
		return b.lookUp(of, constantOf(b, tString, name))
	}
	hint := ""
	if of.typ.is(kString, kBinary) {
		hint = " (from_json makes one of JSON text)"
	}
	b.wrongType(of, fmt.Sprintf("a STRUCT%s before .%.80s", hint, name))
	return nil
}

// part gives field k of a struct.
func (b *binder) part(of *node, k int) *node {
	copying := skipNulls(1, func(c *call, rows []int32) {
		for _, i := range rows {
			s := c.in[0].spans[i]
			c.out.set(i, s.part(k), s.from)
		}
	})
	// The fields of an input column line up with its rows, so need no copy
	// unless the struct's own nulls must be laid over them.
	direct := of.column != nil
	keeps := []keeping{{of: of, member: true}}
	return b.finish(&node{typ: of.typ.parts[k], args: []*node{of}, keeps: keeps, eval: func(c *call, rows []int32) *vector {
		if direct && !c.args[0].run(rows).anyNull {
			return c.args[0].out.parts[k].ready()
		}
		return copying(c, rows)
	}})
}
