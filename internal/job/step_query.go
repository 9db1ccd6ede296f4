package job

import (
	"errors"
	"slices"
	"strings"

	"github.com/weir/weir/engine/transform"
	"github.com/weir/weir/internal/job/document"
	"github.com/weir/weir/internal/spark/expr/syntax"
	"github.com/weir/weir/internal/spark/query"
)

type queryStep struct {
	Spec string `key:"query,sql" like:"sql,statement,groupBy,aggregate,agg" doc:"One Spark SQL SELECT. input is the step's rows; a source's id or a name in tables works too."`
	loadedQuery
}

type queryFileStep struct {
	Spec string `key:"queryFile" like:"sqlFile,queryPath" doc:"A file that holds the query."`
	loadedQuery
}

// A queryKind is a kind of step whose traits are in its SQL.
type queryKind interface {
	stepKind
	// load reads and parses the SQL, before anything asks for the traits.
	load(r routes)
	report(r *reader, err error, hint string)
}

// A loadedQuery is the SQL of a step. It has no text after a mistake.
type loadedQuery struct {
	field  *string
	text   string
	params []string
	// first is where the text's first line is. It is zero unless the others follow it line by line.
	first document.Position
	found stepTraits
}

// loadQueries readies the steps that are SQL.
func (r routes) loadQueries() {
	for _, s := range r.steps() {
		if k, ok := s.query(r.reader); ok {
			k.load(r)
		}
	}
}

func (s *stepSpec) query(r *reader) (k queryKind, ok bool) {
	kind, _ := s.Kind.Chosen(&r.Decoder)
	k, ok = kind.(queryKind)
	return k, ok
}

func (k *queryStep) load(r routes) {
	k.field = &k.Spec
	if !r.Sound(k.field) {
		return
	}
	node := r.Origin(k.field).Node
	if node.Block == document.Literal {
		k.first = document.Position{File: node.File, Line: node.Line + 1}
	}
	if name := strings.TrimSpace(k.Spec); strings.HasSuffix(strings.ToLower(name), ".sql") && !strings.ContainsAny(name, " \n") {
		r.Errorf(k.field, "this is the name of a file; give it as queryFile")
		return
	}
	q := k.parse(r, k.Spec)
	if q != nil && q.HasLineComment() && (node.Bare || node.Block == document.Folded) {
		r.Errorf(k.field, "YAML joins the lines of this value, so a -- comment would hide the rest of the query; write query: | and the SQL below it")
	}
}

func (k *queryFileStep) load(r routes) {
	k.field = &k.Spec
	if !r.Sound(k.field) {
		return
	}
	path := r.path(k.field)
	if strings.Contains(path, "://") {
		r.Errorf(k.field, "takes the path of a file, not a URL")
		return
	}
	text, err := r.read(path)
	switch {
	case err != nil && strings.Contains(strings.ToUpper(k.Spec), "SELECT "):
		r.Errorf(k.field, "this is SQL, and no file's name; give it as query")
	case err != nil:
		r.Errorf(k.field, "%v", err)
	case strings.TrimSpace(text) == "":
		r.Errorf(k.field, "%s is empty", path)
	default:
		k.first = document.Position{File: path, Line: 1}
		k.parse(r, text)
	}
}

// parse returns nil after a mistake.
func (k *loadedQuery) parse(r routes, text string) *query.Query {
	q, err := query.Parse(text)
	if m := replacement.FindStringSubmatchIndex(text); m != nil {
		err = query.Placed(syntax.ErrorAt(text, m[0], "${…} is not replaced in a query; write :"+text[m[2]:m[3]]+" without quotes, which is bound as a value"))
	}
	if err != nil {
		k.report(r.reader, err, "")
		return nil
	}
	k.text, k.params, k.found = text, q.Params(), r.traitsOf(q.Outline())
	return q
}

// traitsOf tells what a query needs.
func (r routes) traitsOf(o query.Outline) stepTraits {
	// streams leaves out the lookup tables.
	streams := func(names []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return name != query.Input && !slices.ContainsFunc(r.spec.Sources, func(s sourceSpec) bool { return strings.EqualFold(s.ID, name) })
		})
	}
	t := stepTraits{stateful: o.Groups || o.Distinct, aggregates: o.Groups}
	for _, sides := range o.Joins {
		left, right := streams(sides[0]), streams(sides[1])
		if len(left) > 0 && len(right) > 0 {
			t.stateful, t.joins = true, &joinedSources{left[0], right[0]}
		}
	}
	if !slices.Contains(o.Tables, query.Input) {
		t.reads = streams(o.Tables)
	}
	return t
}

// report places a mistake at its own line, where that is known.
func (k *loadedQuery) report(r *reader, err error, hint string) {
	mistake, placed := errors.AsType[*query.Error](err)
	if !placed || k.first.Line == 0 {
		r.Errorf(k.field, "%v%s", err, hint)
		return
	}
	r.ErrorAt(k.field, document.Position{File: k.first.File, Line: k.first.Line + mistake.Line - 1}, "%v%s", mistake, hint)
}

func (k *loadedQuery) traits() stepTraits { return k.found }

func (k *loadedQuery) build(c *stepContext) transform.Step {
	for _, name := range k.params {
		if value, found := c.Expander.Lookup(name); found {
			c.params[name] = value
		}
	}
	return transform.Step{Query: k.text}
}
