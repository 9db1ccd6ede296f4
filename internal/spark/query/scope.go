package query

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/spark/aggregate"
	"github.com/weir/weir/internal/spark/expr"
	"github.com/weir/weir/internal/spark/expr/syntax"
	"github.com/weir/weir/internal/suggest"
)

// An attribute is a value that an expression can name.
type attribute struct {
	qualifier, name string
	// value names a column, unless no column can hold its type.
	value *syntax.Node
	// hidden marks the other side's key of a join with USING, which needs its qualifier.
	hidden bool
}

func (at attribute) String() string {
	if at.qualifier == "" {
		return at.name
	}
	return at.qualifier + "." + at.name
}

// A scope resolves the names in the expressions of one clause.
type scope struct {
	*analyzer
	clause     string
	attributes []attribute
	// otherwise, if set, may give the value of a name that no attribute has.
	otherwise func(name *syntax.Node) *syntax.Node
	// window, if set, gives the column for a call of window or session_window.
	window func(call *syntax.Node) *Column
	// aggregates says that the clause may call them.
	aggregates bool
	// params are those of the lambdas around the expression in hand.
	params []string
}

// resolve gives an expression whose names are columns, or else a lambda's parameters and keywords.
func (s scope) resolve(n *syntax.Node) *syntax.Node {
	s.spend(n.Pos, 1)
	if n.Column > 0 || n.Kind == syntax.Computed {
		return n
	}
	if path := pathOf(n); path != nil {
		return s.path(path)
	}
	copied := *n
	switch n.Kind {
	case syntax.Call:
		return s.call(n)
	case syntax.Star:
		s.fail(n.Pos, "a star stands for several columns, and one value is needed here")
	case syntax.Lambda:
		s.params = slices.Concat(s.params, n.Names)
	}
	copied.Args = nil
	for _, arg := range n.Args {
		copied.Args = append(copied.Args, s.resolve(arg))
	}
	return &copied
}

// takesUnit lists the functions whose first of three arguments is a keyword.
var takesUnit = []string{"date_add", "dateadd", "timestampadd", "datediff", "date_diff", "timestampdiff", "timediff"}

func (s scope) call(n *syntax.Node) *syntax.Node {
	s.checkCall(n)
	copied, inner := *n, s
	if isAggregate(n) {
		inner.clause, inner.aggregates = "another aggregate", false
	}
	copied.Args = nil
	for i, arg := range n.Args {
		switch {
		case i == 0 && len(n.Args) == 3 && isCall(n, takesUnit...):
			copied.Args = append(copied.Args, arg)
		case arg.Kind != syntax.Star:
			copied.Args = append(copied.Args, inner.resolve(arg))
		case n.Text == "count" && !n.Distinct && len(n.Args) == 1 && len(arg.Args)+len(arg.Names) == 0:
			copied.Args = append(copied.Args, template(arg.Pos, "1"))
		case n.Text == "count" && !n.Distinct && len(n.Args) == 1:
			s.fail(arg.Pos, "write count(*) to count rows, or name the columns that must not be NULL")
		default:
			copied.Args = append(copied.Args, s.star(arg)...)
		}
	}
	if n.Filter != nil {
		copied.Filter = inner.resolve(n.Filter)
	}
	switch {
	case isWindow(n):
		return s.window(&copied).at(n.Pos)
	case n.Text == "window_time":
		return s.windowTime(&copied)
	}
	return &copied
}

var (
	rankings = strings.Fields("row_number rank dense_rank percent_rank cume_dist ntile lag lead nth_value")
	// otherAggregates gives the nearest thing to each of Spark's that is missing.
	otherAggregates = map[string]string{
		"median": "use percentile_approx(x, 0.5)", "percentile": "use percentile_approx", "mode": "GROUP BY the value, and count",
		"listagg": "use array_join(collect_list(x), ',')", "string_agg": "use array_join(collect_list(x), ',')",
		"grouping": "write a GROUP BY for each level", "grouping_id": "write a GROUP BY for each level",
		"corr": "compute it from sums", "covar_pop": "compute it from sums", "covar_samp": "compute it from sums",
		"skewness": "compute it from sums", "kurtosis": "compute it from sums",
		"countdistinct": "write count(DISTINCT x)", "count_distinct": "write count(DISTINCT x)",
		"sumdistinct": "write sum(DISTINCT x)", "sum_distinct": "write sum(DISTINCT x)",
		"approxcountdistinct": "write approx_count_distinct",
	}
)

func isAggregate(n *syntax.Node) bool { return n.Kind == syntax.Call && aggregate.Is(n.Text) }

func isWindow(n *syntax.Node) bool { return isCall(n, "window", "session_window") }

// checkCall refuses a call that cannot be had in the clause.
func (s scope) checkCall(n *syntax.Node) {
	switch {
	case isAggregate(n) && !s.aggregates:
		s.fail(n.Pos, "the aggregate %s cannot be in %s; use HAVING, or compute it in a subquery", n.Text, s.clause)
	case isAggregate(n):
	case otherAggregates[n.Text] != "":
		s.fail(n.Pos, "the aggregate %s is not supported; %s", n.Text, otherAggregates[n.Text])
	case isCall(n, rankings...):
		s.fail(n.Pos, "%s is a window function, which is not supported; use max_by for a key's newest row, or a dedup step for its first", n.Text)
	case n.Distinct || n.IgnoreNulls || n.Filter != nil:
		s.fail(n.Pos, "only an aggregate takes DISTINCT, FILTER or IGNORE NULLS, and %s is none%s", n.Text, suggest.DidYouMean(n.Text, aggregate.Names()))
	case isGenerator(n):
		s.fail(n.Pos, "%s makes several rows, so it must be a whole item of the select list, and no key; use LATERAL VIEW %[1]s(…) t AS name", n.Text)
	case isWindow(n) && (s.window == nil || len(s.params) > 0):
		s.fail(n.Pos, "%s can be only in GROUP BY or the select list; give it a name in a subquery", n.Text)
	case isCall(n, "tumble", "hop", "session"):
		s.fail(n.Pos, "%s is not a function of Spark SQL; GROUP BY window(time, '1 minute') or session_window(time, '5 minutes')", n.Text)
	case !isWindow(n) && n.Text != "window_time" && !expr.Knows(n.Text):
		// It may be meant as an aggregate, so this comes before any complaint that its arguments are not grouped.
		s.fail(n.Pos, "%s", expr.UnknownFunction(n.Text, append(aggregate.Names(), "window", "session_window", "window_time")...))
	}
}

// path resolves a.b.c. As in Spark, a qualifier comes before a column with that name.
func (s scope) path(path []*syntax.Node) *syntax.Node {
	first := path[0]
	value, used := s.known(path)
	if value == nil {
		s.unknown(path)
	}
	for _, field := range path[used:] {
		copied := *field
		copied.Args = []*syntax.Node{value}
		value = &copied
	}
	if used == 2 && len(path) == 2 {
		value.Pos = first.Pos
	}
	return value
}

// known gives the value of a path's first one or two names, or nil.
func (s scope) known(path []*syntax.Node) (value *syntax.Node, used int) {
	first := path[0]
	if first.Column > 0 || hasName(s.params, first.Text) {
		return first, 1
	}
	if len(path) > 1 {
		if value := s.find(first.Text, path[1]); value != nil {
			return value, 2
		}
	}
	if value := s.find("", first); value != nil {
		return value, 1
	}
	if hasName([]string{"current_date", "current_timestamp"}, first.Text) {
		return call(first.Pos, strings.ToLower(first.Text)), 1
	}
	if s.otherwise != nil {
		return s.otherwise(first), 1
	}
	return nil, 0
}

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// find gives the value of the attribute with a name and, unless it is empty, a qualifier. It may be nil.
func (s scope) find(qualifier string, name *syntax.Node) *syntax.Node {
	s.spend(name.Pos, len(s.attributes)/64)
	var found *attribute
	for i, at := range s.attributes {
		switch {
		case !strings.EqualFold(at.name, name.Text):
		case qualifier == "" && at.hidden, qualifier != "" && !strings.EqualFold(at.qualifier, qualifier):
		case found == nil:
			found = &s.attributes[i]
		case s.shape(found.value) == s.shape(at.value):
		case strings.EqualFold(found.qualifier, at.qualifier):
			s.fail(name.Pos, "the name %q is ambiguous, as two columns have it; give one, or its table, another name with AS", name.Text)
		default:
			s.fail(name.Pos, "the name %q is ambiguous; write %s or %s", name.Text, found, at)
		}
	}
	if found == nil {
		return nil
	}
	s.measure(found.value)
	s.mentioned[strings.ToLower(name.Text)] = true
	return reference(found.value, name.Text, name.Pos)
}

// reference stands for a value under a name.
func reference(value *syntax.Node, name string, pos int) *syntax.Node {
	if value.Column > 0 {
		return &syntax.Node{Kind: syntax.Name, Pos: pos, Text: name, Column: value.Column}
	}
	return &syntax.Node{Kind: syntax.Computed, Pos: pos, Text: name, Names: []string{name}, Args: []*syntax.Node{value}}
}

func (s scope) unknown(path []*syntax.Node) {
	name, written := path[0], path[0].Text
	var names, qualifiers []string
	qualified := len(path) > 1 && len(s.qualified(name.Text)) > 0
	if qualified {
		s.attributes, name, written = s.qualified(name.Text), path[1], written+"."+path[1].Text
	}
	for _, at := range s.attributes {
		names = append(names, at.name)
		if at.qualifier != "" && !slices.Contains(qualifiers, at.qualifier) {
			qualifiers = append(qualifiers, at.qualifier)
		}
	}
	hint := choices("columns", name.Text, names)
	switch {
	case qualified:
	case hasName([]string{"window"}, name.Text):
		hint = "; GROUP BY window(time, '1 minute') gives it to the select list and HAVING, and a session's is called session_window"
	case hasName([]string{"session_window"}, name.Text):
		hint = "; GROUP BY session_window(time, '1 minute') gives it to the select list and HAVING"
	case hasName([]string{"window_start", "window_end"}, name.Text):
		hint += "; after GROUP BY window(time, '1 minute'), write window.start and window.end"
	case len(path) > 1 && len(qualifiers) > 0:
		hint += "; the tables here are " + strings.Join(qualifiers[:min(len(qualifiers), mostListed)], ", ")
	}
	mistake := syntax.ErrorAt(s.text, path[0].Pos, fmt.Sprintf("unknown column %.80q%s", written, hint))
	mistake.Unknown = name.Text
	panic(mistake)
}

const mostListed = 20

// choices ends the message about a name that is not among some.
func choices(what, name string, names []string) string {
	if meant := suggest.Within(name, names, min((len(name)+1)/3, 3)); meant != "" {
		return suggest.Hint(meant)
	}
	hint := fmt.Sprintf("; the %s are %s", what, strings.Join(names[:min(len(names), mostListed)], ", "))
	if len(names) > mostListed {
		hint += fmt.Sprintf(" and %d more", len(names)-mostListed)
	}
	return hint
}

// qualified lists the attributes of one table.
func (s scope) qualified(qualifier string) []attribute {
	return slices.DeleteFunc(slices.Clone(s.attributes), func(at attribute) bool { return !strings.EqualFold(at.qualifier, qualifier) })
}

// star gives the columns or fields that it stands for.
func (s scope) star(n *syntax.Node) (values []*syntax.Node) {
	var attributes []attribute
	if len(n.Args) == 0 {
		attributes = visible(s.attributes)
	} else if n.Args[0].Kind == syntax.Name {
		attributes = s.qualified(n.Args[0].Text)
	}
	for _, at := range attributes {
		values = append(values, reference(at.value, at.name, n.Pos))
	}
	if values == nil {
		of := s.resolve(n.Args[0])
		fields, isStruct := s.storedType(of).(*arrow.StructType)
		if !isStruct {
			s.fail(of.Pos, "only a table or a STRUCT can come before .*, and this is %s; from_json makes a STRUCT of JSON text", s.typeOf(of))
		}
		for _, f := range fields.Fields() {
			values = append(values, member(of, f.Name))
		}
	}
	s.spend(n.Pos, len(values))
	var names []string
	for _, value := range values {
		names = append(names, value.Text)
	}
	for _, name := range n.Names {
		if !hasName(names, name) {
			s.fail(n.Pos, "unknown column %.80q after EXCEPT%s", name, choices("columns", name, names))
		}
	}
	return slices.DeleteFunc(values, func(value *syntax.Node) bool { return hasName(n.Names, value.Text) })
}

func visible(attributes []attribute) []attribute {
	return slices.DeleteFunc(slices.Clone(attributes), func(at attribute) bool { return at.hidden })
}
