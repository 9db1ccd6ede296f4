package query

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/spark/expr/syntax"
)

// Describe spells which rows a node makes of those of its inputs, in the manner of
// [Column.Meaning]. It is empty for a node that leaves the rows as they are.
// Stored state goes by these texts, so they must not change.
func (p *Plan) Describe(node Node) string {
	switch n := node.(type) {
	case *Scan:
		return "from " + strings.ToLower(n.Table.Name)
	case *Filter:
		return "where " + p.describeConditions(n.Conditions)
	case *Explode:
		return fmt.Sprint("explode ", n.Of.Meaning, " outer ", n.Outer)
	case *Union:
		return fmt.Sprint("union of ", len(n.Inputs))
	case *Distinct:
		return "distinct " + Meanings(n.Columns...)
	case *Aggregate:
		if n.Window == nil {
			return "group by " + Meanings(n.Keys...)
		}
		return "group by " + n.Window.Result.Meaning + ", " + Meanings(n.Keys...)
	case *Join:
		text := fmt.Sprint("join ", n.Type, " on ", p.describeConditions(n.Conditions))
		for _, k := range n.Keys {
			text += fmt.Sprint("; ", Meanings(k.Left, k.Right), " ", k.NullSafe)
		}
		return text
	case *Sort:
		return fmt.Sprint("limit ", n.Limit, " offset ", n.Offset)
	}
	return ""
}

func (p *Plan) describeConditions(conditions []*syntax.Node) string {
	var texts []string
	for _, c := range conditions {
		texts = append(texts, p.meaningOf(c))
	}
	slices.Sort(texts)
	return strings.Join(texts, " and ")
}

// Meanings lists those of some columns.
func Meanings(columns ...*Column) string {
	var texts []string
	for _, c := range columns {
		texts = append(texts, c.Meaning)
	}
	return strings.Join(texts, ", ")
}
