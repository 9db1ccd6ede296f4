package expr

import (
	"cmp"
	"errors"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/spark/expr/syntax"
)

// This file serves those who resolve names themselves, as a query does.

// A Type is that of an expression. Unlike a column's, it may be an interval or that of a bare NULL.
type Type struct{ t *typ }

// TypeOf gives the type of a column.
func TypeOf(a arrow.DataType) Type { return Type{typeOf(a)} }

// Arrow gives nil if no column can hold the type.
func (t Type) Arrow() arrow.DataType {
	if t.t.holds(kNull, kMonths, kMicros, kOpaque) {
		return nil
	}
	return t.t.toArrow()
}

// IsNull reports whether it is the type of a bare NULL.
func (t Type) IsNull() bool { return t.t.kind == kNull }

// Equal reports whether the types are the same.
func (t Type) Equal(other Type) bool { return t.t.equal(other.t) }

// Wider gives the type that holds both, with the fields of structs matched by position.
func (t Type) Wider(other Type) (_ Type, ok bool) {
	both := wider(t.t, other.t, true)
	return Type{both}, both != nil
}

func (t Type) String() string { return t.t.String() }

// Check gives the type of an item that has a Tree. A mistake is a [*syntax.Error].
func Check(input *arrow.Schema, item Item, o Options) (t Type, err error) {
	err = withNode(input, item, o, func(_ *binder, n *node) { t = Type{n.typ} })
	return t, err
}

// Integer gives the value of an item that has a Tree and reads no column. what
// names it in a mistake, which is a [*syntax.Error].
func Integer(item Item, what string, o Options) (value int64, err error) {
	err = withNode(arrow.NewSchema(nil, nil), item, o, func(b *binder, n *node) {
		if n.value == nil || n.value.null[0] || !n.typ.integral() && !n.secret {
			b.fail("%s must be a constant whole number", what)
		}
		value = b.constant(n, tLong, what).ints[0]
	})
	return value, err
}

func withNode(input *arrow.Schema, item Item, o Options, use func(*binder, *node)) (err error) {
	defer func() {
		if r := recover(); r != nil {
			mistake, ok := r.(*syntax.Error)
			if !ok {
				panic(r)
			}
			err = mistake
		}
	}()
	b := newBinder(input, o.withDefaults())
	b.text, b.at = item.Text, item.Tree
	n := b.bind(item.Tree)
	b.refuseDoomed(n)
	use(b, n)
	return nil
}

// ColumnName gives the name that Spark gives the column of an expression without an alias.
func ColumnName(tree *syntax.Node) string {
	return cmp.Or(tree.Alone, columnName(tree))
}

// Spell gives an expression as Spark writes it inside the name of a column.
func Spell(tree *syntax.Node) string {
	w := nameWriter{forColumn: true}
	w.node(tree)
	return w.String()
}

// resolved gives an input column as it is seen in a scope.
func (b *binder) resolved(s *scope, column int) *node {
	if s == nil {
		return b.column(column)
	}
	return s.capture(b.resolved(s.outer, column))
}

// Duration is an operator that no text can name. It gives the microseconds in an
// interval, or in a text such as '5 minutes'.
const Duration = "DURATION"

var errDuration = errors.New("is not a length of time; write one like '90 seconds' or '1 day 2 hours', without months or years")

func init() {
	define(Duration, 1, 1, func(b *binder, args []*node) *node {
		x := args[0]
		if x.typ.kind == kMicros {
			return b.retype(x, tLong)
		}
		if x.typ != tString {
			b.fail("a length of time is a text such as '5 minutes' or an INTERVAL without months or years, and this is %s", x.typ)
		}
		return b.strict(tLong, map1(readDuration), x)
	})
}

// readDuration remembers a few texts, since a column of them seldom has many.
func readDuration(c *call, text string) (int64, error) {
	const mostKnown = 64
	known := stateOf[map[string]int64](c)
	if micros, ok := (*known)[text]; ok {
		return micros, nil
	}
	span, ok := syntax.ParseSpan(text)
	if !ok || span.To <= syntax.Month {
		return 0, errDuration
	}
	if *known == nil || len(*known) == mostKnown {
		*known = map[string]int64{}
	}
	(*known)[strings.Clone(text)] = span.Count
	return span.Count, nil
}
