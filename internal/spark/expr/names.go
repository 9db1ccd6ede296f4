package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/spark/expr/decimal"
	"github.com/weir/weir/internal/spark/expr/syntax"
	"github.com/weir/weir/internal/spark/textconv"
)

// columnName gives the name that Spark gives a column without an alias.
func columnName(tree *syntax.Node) string {
	inner := tree
	for inner.Kind == syntax.Cast || inner.Kind == syntax.TryCast || isCastFunction(inner) {
		inner = inner.Args[0]
	}
	if inner.Kind == syntax.Name {
		tree = inner
	}
	w := nameWriter{forColumn: true}
	w.node(tree)
	return w.String()
}

func isCastFunction(n *syntax.Node) bool {
	return n.Kind == syntax.Call && len(n.Args) == 1 && slices.Contains(castFunctions, n.Text)
}

// nameOf spells an expression for a message, much as in a column's name.
func nameOf(n *syntax.Node) string {
	var w nameWriter
	w.node(n)
	return w.String()
}

type nameWriter struct {
	strings.Builder
	// forColumn leaves out the casts that Spark leaves out.
	forColumn bool
}

// forms spell operators. A digit stands for that argument, and … for those not yet written.
var forms = map[string]string{
	"NOT": "(NOT 0)", "NEGATIVE": "(- 0)", "POSITIVE": "(+ 0)", "positive": "(+ 0)", "~": "~0", "[]": "0[1]",
	"==": "(0 = 1)", "!=": "(NOT (0 = 1))", "<>": "(NOT (0 = 1))", "DIV": "(0 div 1)", "||": "concat(…)",
	"IS NULL": "(0 IS NULL)", "isnull": "(0 IS NULL)", "isnotnull": "(0 IS NOT NULL)",
	"IN": "(0 IN (…))", "BETWEEN": "between(…)", "LIKE": "0 LIKE 1", "like": "0 LIKE 1", "ILIKE": "ilike(…)", "RLIKE": "RLIKE(…)",
	"LIKE ANY": "likeany(0)", "LIKE ALL": "likeall(0)", "ILIKE ANY": "likeany(lower(0))", "ILIKE ALL": "likeall(lower(0))",
	"curdate": "current_date()", "datepart": "datepart(0 FROM 1)", "extract": "extract(0 FROM 1)",
	"if": "(IF(…))", "ROW": "struct(…)", Duration: "0", "from_json": "from_json(0)", "from_csv": "from_csv(0)", "to_json": "to_json(0)",
}

var capitalised = strings.Fields(`acos asin atan atan2 cbrt ceil cos cosh degrees e exp expm1 floor hypot log log10 log1p log2
	pi power radians regexp regexp_like rlike signum sin sinh sqrt tan tanh`)

func (w *nameWriter) node(n *syntax.Node) {
	switch n.Kind {
	case syntax.Number:
		w.numeral(n.Text)
	case syntax.Keyword:
		w.WriteString(strings.Replace(strings.ToLower(n.Text), "null", "NULL", 1))
	case syntax.Typed:
		fmt.Fprintf(w, "%s'%s'", strings.Replace(n.Text+" ", "X ", "X", 1), n.Args[0].Text)
	case syntax.Interval:
		w.Write(appendInterval(nil, intervalOf(n.Span.From, n.Span.To), n.Span.Count))
	case syntax.Param:
		w.WriteString(":" + n.Text)
	case syntax.Field:
		w.form("0.", n.Args)
		w.WriteString(n.Text)
	case syntax.Star:
		w.form("0.*"[2-2*len(n.Args):], n.Args)
	case syntax.Cast, syntax.TryCast:
		if w.forColumn && strings.HasSuffix(n.Text, ">") {
			w.node(n.Args[0])
			break
		}
		w.form("TRY_CAST(0 AS "[4*oneIf(n.Kind == syntax.Cast):], n.Args)
		w.WriteString(strings.ToUpper(n.Text) + ")")
	case syntax.Lambda:
		w.WriteString("(" + strings.Join(n.Names, ", ") + ") -> ")
		w.node(n.Args[0])
	case syntax.Alias:
		w.node(n.Args[0])
		w.WriteString(" AS " + n.Text)
	case syntax.Call:
		w.call(n)
	case syntax.Name:
		if w.WriteString(n.Text); isClock(n.Text) {
			w.WriteString("()")
		}
	default:
		w.WriteString(n.Text)
	}
}

func (w *nameWriter) numeral(text string) {
	switch t, v := readNumeral(text); v := v.(type) {
	case int64:
		fmt.Fprint(w, v)
	case float64:
		w.Write(textconv.AppendFloat(nil, v, t.bits()))
	case decimal.Num:
		w.Write(decimal.AppendScientific(nil, v, t.scale))
	}
}

func (w *nameWriter) call(n *syntax.Node) {
	name, args := n.Text, n.Args
	if f := functions[name]; f != nil {
		args = slices.Concat(args, f.missing(len(args)))
	}
	switch {
	case name == "NOT" && args[0].Kind == syntax.Call && args[0].Text == "IS NULL":
		w.form(forms["isnotnull"], args[0].Args)
	case w.forColumn && isCastFunction(n):
		w.node(args[0])
	case name == "CASE" || name == "CASE OF":
		w.cases(args, name != "CASE")
	case forms[name] != "":
		w.form(forms[name], args)
	case name == strings.ToUpper(name):
		w.form("(0 "+name+" 1)", args)
	default:
		if slices.Contains(capitalised, name) && (len(args) < 2 || name != "ceil" && name != "floor") {
			name = strings.ToUpper(name)
		}
		w.WriteString(name)
		w.form("(…)", args)
	}
}

func (w *nameWriter) form(form string, args []*syntax.Node) {
	next := 0
	for _, r := range form {
		switch {
		case r == '…':
			for i, a := range args[next:] {
				w.WriteString(", "[:2*min(i, 1)])
				w.node(a)
			}
		case (r == '0' || r == '1') && int(r-'0') < len(args):
			next = int(r-'0') + 1
			w.node(args[next-1])
		default:
			w.WriteRune(r)
		}
	}
}

func (w *nameWriter) cases(args []*syntax.Node, hasSubject bool) {
	// A subject is repeated for each branch, so nested ones could grow without bound.
	const longest = 4096
	subject := args[0]
	args = args[oneIf(hasSubject):]
	w.WriteString("CASE")
	for ; len(args) > 1 && w.Len() < longest; args = args[2:] {
		if hasSubject {
			w.form(" WHEN (0 = 1)", []*syntax.Node{subject, args[0]})
		} else {
			w.form(" WHEN 0", args)
		}
		w.form(" THEN 1", args)
	}
	if len(args) == 1 {
		w.form(" ELSE 0", args)
	}
	w.WriteString(" END")
}
