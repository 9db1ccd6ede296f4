// Package query resolves a Spark SQL SELECT into a plan: a tree of operations on
// typed columns, with Spark's names. It runs nothing. docs/queries.md describes
// the language.
//
// Invariants:
//  1. An expression in a plan names columns only by their ids.
//  2. A column has one value in a row, wherever in the plan that row is.
//  3. No node has two parents, so a common table expression is resolved at each use.
package query

import (
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/spark/expr"
	"github.com/weir/weir/internal/spark/expr/syntax"
)

// Input is the name of the rows that a query is given.
const Input = "input"

const (
	// maxScans bounds the reads of tables, and maxWork the columns and operations,
	// once each use of a common table expression or an alias is spelt out.
	maxScans = 1000
	maxWork  = 5_000_000
)

// A Query is a parsed SELECT.
type Query struct {
	text string
	tree *syntax.Query
}

// An Error is a mistake in a query.
type Error struct {
	// Line and Column count from 1; Column counts characters.
	Line, Column int
	Reason       string
	// Unknown is the name that no column has, if that is the mistake.
	Unknown string
}

func (e *Error) Error() string {
	return fmt.Sprintf("line %d, column %d of the query: %s", e.Line, e.Column, e.Reason)
}

// Placed turns the first mistake in an expression of a query into an [*Error].
func Placed(err error) error {
	if e, ok := errors.AsType[*syntax.Error](err); ok {
		return &Error{e.Line, e.Column, e.Reason, e.Unknown}
	}
	if e, ok := errors.AsType[*expr.Error](err); ok {
		return &Error{e.Line, e.Column, e.Reason, e.Unknown}
	}
	return err
}

// Parse reads a query. A mistake is reported as an [*Error].
func Parse(text string) (*Query, error) {
	text = strings.TrimPrefix(text, "\uFEFF")
	tree, err := syntax.ParseQuery(text)
	if err != nil {
		return nil, Placed(err)
	}
	return &Query{text, tree}, nil
}

// String gives the query's words and symbols with one space between them.
func (q *Query) String() string { return q.tree.Compact }

// ErrorAt places a mistake at a byte offset in the text.
func (q *Query) ErrorAt(pos int, reason string) error {
	return Placed(syntax.ErrorAt(q.text, pos, reason))
}

// Params lists the parameters that the query names.
func (q *Query) Params() []string { return q.tree.Params }

// HasLineComment reports whether the text has a comment that runs to the end of its line.
func (q *Query) HasLineComment() bool { return q.tree.LineComment }

// A Table is something that FROM can name.
type Table struct {
	Name   string
	Schema *arrow.Schema
	// Static marks a table to look rows up in. Any other is a stream.
	Static bool
}

// Resolve checks the query against the tables, of which the first with a name
// counts. A mistake is reported as an [*Error].
func (q *Query) Resolve(tables []Table, o expr.Options) (_ *Plan, err error) {
	defer func() {
		if r := recover(); r != nil {
			mistake, ok := r.(*syntax.Error)
			if !ok {
				panic(r)
			}
			err = Placed(mistake)
		}
	}()
	if o.Param == nil {
		o.Param = func(string) (string, bool) { return "", false }
	}
	a := &analyzer{Plan: &Plan{Query: q, mentioned: map[string]bool{}}, tables: tables, options: o, shapes: map[*syntax.Node]string{}}
	a.joined = map[string]int{}
	r := a.query(q.tree, nil)
	if r.static {
		a.fail(q.tree.Pos, "the query reads no stream; select FROM input, and JOIN the table to it")
	}
	seen := map[string]bool{}
	for _, at := range r.attributes {
		if seen[strings.ToLower(at.name)] {
			a.fail(at.value.Pos, "two columns of the result are called %s; rename one with AS, or leave one out", at.name)
		}
		seen[strings.ToLower(at.name)] = true
		a.Outputs = append(a.Outputs, a.define(r, at.value, at.name))
		a.Names = append(a.Names, at.name)
	}
	a.Root, a.meaningOf = r.node, a.meaning
	return a.Plan, nil
}

// An analyzer builds a plan. It stops at the first mistake, by a panic that Resolve recovers.
type analyzer struct {
	*Plan
	tables  []Table
	options expr.Options
	// shapes remembers what [analyzer.shape] has said.
	shapes map[*syntax.Node]string
	// joined counts, by meaning, the columns that joins have added.
	joined map[string]int
	work   int
}

func (a *analyzer) fail(pos int, format string, args ...any) {
	panic(syntax.ErrorAt(a.text, pos, fmt.Sprintf(format, args...)))
}

// must stops at an error, which is placed at pos unless it has a place.
func (a *analyzer) must(pos int, err error) {
	if e, ok := errors.AsType[*Error](Placed(err)); ok {
		panic(&syntax.Error{Line: e.Line, Column: e.Column, Reason: e.Reason, Unknown: e.Unknown})
	}
	if err != nil {
		a.fail(pos, "%v", err)
	}
}

// spend counts some work against the limit.
func (a *analyzer) spend(pos, work int) {
	if a.work += work; a.work > maxWork {
		a.fail(pos, "the query is too large once its aliases and WITH clauses are spelt out; split it into steps")
	}
}
