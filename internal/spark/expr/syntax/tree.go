// Package syntax parses Spark SQL expressions and queries. It knows nothing of
// columns, types or functions.
package syntax

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

const (
	// MaxLength is the most bytes in an expression or a query.
	MaxLength = 256 << 10
	// MaxDepth is how deep operations may nest. Each link of a chain such as
	// a OR b OR c is one level.
	MaxDepth = 1000
)

// A Kind is a form of expression.
type Kind uint8

// The comments say what a [Node] of each kind holds.
const (
	Number   Kind = iota // Text as written, with any sign and suffix
	String               // Text, unescaped
	Typed                // Text is DATE, TIMESTAMP, X and so on; Args is the string
	Keyword              // Text is NULL, TRUE or FALSE
	Interval             // Span
	Param                // Text
	Name                 // Text
	Field                // Text, of Args[0]
	Star                 // Args is the struct, if any; Names are those after EXCEPT
	Call                 // Text is the function in lower case, or the operator in upper case
	Cast                 // Text is the type
	TryCast              // Text is the type
	Lambda               // Names and, in Args, the body
	Alias                // Text, for Args[0]
	Computed             // Text spells a value, which is in Column or else is Args[0]; Names may have its name as a field
)

// A Node is an expression.
//
// Beside those that are written as such, the operators are "[]", "NEGATIVE",
// "POSITIVE", "IS NULL", "ROW" for (a, b), "CASE" with conditions and values in
// turn and then any ELSE, and "CASE OF", which has its subject first. A negated
// form, such as NOT IN, is a NOT around the plain one.
type Node struct {
	Kind Kind
	// Pos is a byte offset in the text.
	Pos   int
	Text  string
	Args  []*Node
	Names []string
	Span  Span

	// Distinct, IgnoreNulls and Filter are for the call of an aggregate in a query.
	Distinct, IgnoreNulls bool
	Filter                *Node
	// Column is set by whoever resolves a Name. It counts from 1.
	Column int
	// Alone, if set, is the name of a Computed that is a whole item of a select list.
	Alone string

	height int
}

// An Error is a mistake in an expression.
type Error struct {
	// Line and Column count from 1; Column counts characters.
	Line, Column int
	Reason       string
	// Unknown is the name that no column has, if that is the mistake.
	Unknown string
}

func (e *Error) Error() string {
	if e.Line > 1 {
		return fmt.Sprintf("line %d, column %d of the expression: %s", e.Line, e.Column, e.Reason)
	}
	return fmt.Sprintf("column %d of the expression: %s", e.Column, e.Reason)
}

// ErrorAt places a mistake at a byte offset in text.
func ErrorAt(text string, pos int, reason string) *Error {
	before := text[:pos]
	return &Error{
		Line:   1 + strings.Count(before, "\n"),
		Column: 1 + utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]),
		Reason: reason,
	}
}
