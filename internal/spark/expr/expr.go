// Package expr evaluates Spark SQL expressions on Arrow records, a column at a
// time, with Spark's ANSI rules. docs/expressions.md describes the language.
//
// [Compile] parses and type-checks once, when a job loads. Workers share the
// [Program], and each has its own [Evaluator].
package expr

import (
	"errors"
	"slices"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/spark/expr/syntax"
)

// Options are the parts of a job that its expressions see.
type Options struct {
	// TimeZone is Spark's session time zone. Nil means UTC.
	TimeZone *time.Location
	// Param gives the text that :name stands for. Nil means that there is none.
	// No message shows a parameter's value.
	Param func(name string) (value string, ok bool)
	// Dir is where the relative path of a file starts. Empty means the working directory.
	Dir string
}

func (o Options) withDefaults() Options {
	if o.TimeZone == nil {
		o.TimeZone = time.UTC
	}
	return o
}

// An Item is one expression to compile.
type Item struct {
	Text string
	// Tree, if set, is compiled in place of Text, in which its positions count.
	// Its names that have a Column stand for that column of the input.
	Tree *syntax.Node
	// Name, if set, names the column. Text is then one value, without an alias.
	Name string
	// Type, if set, is the type that the caller needs. The value is cast to it
	// as a function's argument would be, or else the item is refused.
	Type arrow.DataType
}

// An Error is a mistake in an item.
type Error struct {
	// Item is the item's index.
	Item int
	// Line and Column count from 1 within its text; Column counts characters.
	Line, Column int
	Reason       string
	// Unknown is the name that no column has, if that is the mistake.
	Unknown string
}

func (e *Error) Error() string {
	return (&syntax.Error{Line: e.Line, Column: e.Column, Reason: e.Reason}).Error()
}

// A Program computes columns from the rows of one schema. It never changes, so
// goroutines may share it.
type Program struct {
	input, output *arrow.Schema
	columns       []*node
	// used lists the input columns that are read, and measured those of a type that can be computed on.
	used, measured []int
	zone           *time.Location
}

// Compile checks the items against the input. Each gives one column, except
// that a star gives all those it stands for. Names may repeat. The columns of
// items without a Name can be named by later items, unless the input has that name.
//
// The error joins one [*Error] for each item that has a mistake.
func Compile(input *arrow.Schema, items []Item, o Options) (*Program, error) {
	o = o.withDefaults()
	b := newBinder(input, o)
	p := &Program{input: input, zone: o.TimeZone}
	var fields []arrow.Field
	var mistakes []error
	for i, item := range items {
		columns, err := b.item(item)
		if mistake := (*syntax.Error)(nil); errors.As(err, &mistake) {
			mistakes = append(mistakes, &Error{Item: i, Line: mistake.Line, Column: mistake.Column, Reason: mistake.Reason, Unknown: mistake.Unknown})
		}
		for _, c := range columns {
			if item.Name == "" {
				c.node = b.declare(c.field.Name, c.node)
			}
			p.columns, fields = append(p.columns, c.node), append(fields, c.field)
		}
	}
	if mistakes != nil {
		return nil, errors.Join(mistakes...)
	}
	for i, n := range b.columns {
		if n != nil {
			p.used = append(p.used, i)
		}
		if n != nil && !n.typ.holds(kOpaque) {
			p.measured = append(p.measured, i)
		}
	}
	p.output = arrow.NewSchema(fields, nil)
	return p, nil
}

// Schema describes the columns that the program gives.
func (p *Program) Schema() *arrow.Schema { return p.output }

// Inputs lists, in order, the input columns that the program reads.
func (p *Program) Inputs() []int { return slices.Clone(p.used) }
