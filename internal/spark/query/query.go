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
	"slices"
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
	a := &analyzer{Plan: &Plan{Query: q, mentioned: map[string]bool{}}, tables: tables, options: o, shapes: map[*syntax.Node]string{}}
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
	a.Root = r.node
	return a.Plan, nil
}

// An analyzer builds a plan. It stops at the first mistake, by a panic that Resolve recovers.
type analyzer struct {
	*Plan
	tables  []Table
	options expr.Options
	// shapes remembers what [analyzer.shape] has said.
	shapes map[*syntax.Node]string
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

// An Outline is what a query's text tells without any columns.
type Outline struct {
	// Tables lists what it reads, other than its own common table expressions.
	Tables []string
	// Groups says that it aggregates, and Distinct that it drops repeats.
	Groups, Distinct bool
	// Joins has, for each join, the tables under its left and its right.
	Joins [][2][]string
}

// Outline describes the query.
func (q *Query) Outline() Outline {
	var o Outline
	o.Tables = o.query(q.tree, nil)
	return o
}

// An outlined is a common table expression and the tables that it reads.
type outlined struct {
	name   string
	tables []string
}

func (o *Outline) query(q *syntax.Query, with []outlined) (tables []string) {
	with = slices.Clip(with)
	for _, t := range q.With {
		with = append(with, outlined{t.Alias, o.query(t.Query, with)})
	}
	for _, part := range q.Parts {
		tables = addNew(tables, o.query(part, with))
	}
	o.Distinct = o.Distinct || q.Distinct
	if s := q.Select; s != nil {
		o.Distinct, o.Groups = o.Distinct || s.Distinct, o.Groups || isGrouped(s, q.OrderBy)
		return o.table(s.From, with)
	}
	return tables
}

func (o *Outline) table(t *syntax.Table, with []outlined) []string {
	switch {
	case t.Query != nil:
		return o.query(t.Query, with)
	case t.View != nil:
		return o.table(t.View.Of, with)
	case t.Join != nil:
		left, right := o.table(t.Join.Left, with), o.table(t.Join.Right, with)
		if t.Join.Type == syntax.Right {
			left, right = right, left
		}
		o.Joins = append(o.Joins, [2][]string{left, right})
		return addNew(slices.Clone(left), right)
	}
	for _, w := range slices.Backward(with) {
		if strings.EqualFold(w.name, t.Name) {
			return w.tables
		}
	}
	return []string{strings.ToLower(t.Name)}
}

// addNew appends those that the list lacks, as far as a query can read them.
func addNew(list, more []string) []string {
	for _, name := range more {
		if len(list) < maxScans && !slices.Contains(list, name) {
			list = append(list, name)
		}
	}
	return list
}
