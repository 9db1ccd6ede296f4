package expr

import "strings"

// An alias is a column that an earlier item of a select list gives, which Spark
// calls a lateral column alias.
type alias struct {
	name string
	// node is nil if that item has a mistake.
	node *node
}

// declare lets later items name a column, and gives the node that they all share.
func (b *binder) declare(name string, n *node) *node {
	switch {
	case n.shared:
	case n.value != nil:
		// A literal has a narrower type in a decimal operation than a column has.
		n = &node{typ: n.typ, value: n.value, eval: broadcast, source: n.source, secret: n.secret}
	default:
		n = &node{typ: n.typ, args: []*node{n}, eval: evalOnce, source: n.source, secret: n.secret, shared: true, keeps: []keeping{{of: n}}}
	}
	b.aliases = append(b.aliases, alias{name, n})
	return n
}

// evalOnce computes all the rows of its argument the first time that any is wanted.
func evalOnce(c *call, _ []int32) *vector {
	if c.round != c.e.round {
		c.out = c.args[0].eval(c.args[0], c.space.all)
		c.round = c.e.round
	}
	return c.out
}

// lateral gives the earlier item with that name, or nil.
func (b *binder) lateral(name string) (found *node) {
	for _, a := range b.aliases {
		switch {
		case !strings.EqualFold(a.name, name):
		case a.node == nil:
			b.fail("%q is an earlier column of this list, which has a mistake", name)
		case found != nil:
			b.fail("the name %q is ambiguous, as two earlier columns of this list have it; rename one with AS", name)
		default:
			found = a.node
		}
	}
	return found
}
