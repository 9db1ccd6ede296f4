package query

import (
	"strings"

	"github.com/weir/weir/internal/spark/expr/syntax"
)

// An Outline is what a query's text tells without any columns. A common table
// expression that nothing uses has no part in it.
type Outline struct {
	// Tables lists those that it reads, in lower case.
	Tables []string
	// Groups says that it aggregates, and Distinct that it drops repeats.
	Groups, Distinct bool
	// Joins has, for each join, the tables under the side whose rows lead, and under the other.
	Joins [][2][]string
}

// Outline describes the query.
func (q *Query) Outline() Outline { return outlineQuery(q.tree, nil) }

// An outlined is a common table expression, and those before it.
type outlined struct {
	Outline
	name  string
	outer *outlined
}

func outlineQuery(q *syntax.Query, with *outlined) (o Outline) {
	for _, t := range q.With {
		with = &outlined{outlineQuery(t.Query, with), t.Alias, with}
	}
	o.Distinct = q.Distinct
	for _, part := range q.Parts {
		o.add(outlineQuery(part, with))
	}
	if s := q.Select; s != nil {
		o.Distinct, o.Groups = s.Distinct, isGrouped(s, q.OrderBy)
		o.add(outlineTable(s.From, with))
	}
	return o
}

func outlineTable(t *syntax.Table, with *outlined) (o Outline) {
	switch {
	case t.Query != nil:
		return outlineQuery(t.Query, with)
	case t.View != nil:
		return outlineTable(t.View.Of, with)
	case t.Join != nil:
		left, right := outlineTable(t.Join.Left, with), outlineTable(t.Join.Right, with)
		if t.Join.Type == syntax.Right {
			left, right = right, left
		}
		o.add(left)
		o.add(right)
		o.Joins = append(o.Joins, [2][]string{left.Tables, right.Tables})
		return o
	}
	for ; with != nil; with = with.outer {
		if strings.EqualFold(with.name, t.Name) {
			return with.Outline
		}
	}
	return Outline{Tables: []string{strings.ToLower(t.Name)}}
}

// add takes in a part. The lists stop growing at a size that [Query.Resolve] refuses.
func (o *Outline) add(part Outline) {
	o.Groups, o.Distinct = o.Groups || part.Groups, o.Distinct || part.Distinct
	if len(o.Joins) <= maxScans {
		o.Joins = append(o.Joins, part.Joins...)
	}
	if len(o.Tables) <= maxScans {
		o.Tables = append(o.Tables, part.Tables...)
	}
}
