package expr

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/weir/weir/internal/spark/expr/syntax"
)

// A builder checks the arguments of a function and makes its node.
type builder func(b *binder, args []*node) *node

// A function is a function or an operator. Exactly one of build and special is set.
type function struct {
	least, most int
	build       builder
	// special is for functions whose arguments are not just values.
	special func(b *binder, args []*syntax.Node) *node
	// defaults stand in for the last arguments.
	defaults []*syntax.Node
}

// functions is filled by each file's init, and then never changes. Operators
// are in upper case, so that no call can name them.
var functions = map[string]*function{}

const many = math.MaxInt

// define adds a function under the names, which commas separate.
func define(names string, least, most int, build builder) *function {
	f := &function{least: least, most: most, build: build}
	for name := range strings.SplitSeq(names, ",") {
		if functions[name] != nil {
			panic("expr: two functions are named " + name)
		}
		functions[name] = f
	}
	return f
}

func defineSpecial(names string, least, most int, special func(*binder, []*syntax.Node) *node) {
	define(names, least, most, nil).special = special
}

// defineTyped adds a function whose arguments are cast to fixed types.
func defineTyped(names string, params []*typ, build builder) *function {
	return define(names, len(params), len(params), func(b *binder, args []*node) *node {
		for i, a := range args {
			args[i] = b.coerce(a, params[i])
		}
		return build(b, args)
	})
}

// defineStrict adds a function of fixed types that gives null for any null.
func defineStrict(names string, params []*typ, result *typ, k kernel) *function {
	if result.temporal() {
		k = inYears(k)
	}
	return defineTyped(names, params, func(b *binder, args []*node) *node { return b.strict(result, k, args...) })
}

func takes(params ...*typ) []*typ { return params }

// orElse gives the last arguments defaults: literals, or calls without arguments.
func (f *function) orElse(defaults ...string) {
	f.least = f.most - len(defaults)
	for _, text := range defaults {
		tree, err := syntax.Parse(text)
		if err != nil {
			panic(err)
		}
		f.defaults = append(f.defaults, tree)
	}
}

// defineTry adds a variant of a function that gives null where that would fail.
func defineTry(name, plain string) {
	f := functions[plain]
	define(name, f.least, f.most, func(b *binder, args []*node) *node {
		b.try = true
		return f.build(b, args)
	}).defaults = f.defaults
}

// missing gives the defaults for a call with so many arguments.
func (f *function) missing(given int) []*syntax.Node {
	if f.defaults == nil || given < f.least || given > f.most {
		return nil
	}
	return f.defaults[given-f.least:]
}

// refusals explains the functions of Spark that cannot be had.
var refusals = map[string]string{
	"rand random randn randstr uniform uuid shuffle monotonically_increasing_id spark_partition_id input_file_name": "gives other values " +
		"when a batch is replayed; derive a value from the record, as with xxhash64(kafka_topic, kafka_partition, kafka_offset)",
	"count sum avg mean min max first last collect_list collect_set row_number rank lag lead window": "works across rows, " +
		"and an expression sees one row; use a query step with GROUP BY, or within a row greatest, least, array_max or aggregate",
	"explode explode_outer posexplode inline json_tuple stack": "makes several rows or columns; use the explode step, or from_json",
}

// Knows reports whether an expression may call a function, whose name is in lower case.
func Knows(name string) bool { return functions[name] != nil }

// UnknownFunction says why a function cannot be called. It may suggest one of the caller's others.
func UnknownFunction(name string, others ...string) string {
	for names, why := range refusals {
		if slices.Contains(strings.Fields(names), name) {
			return name + " " + why
		}
	}
	hint := didYouMean(name, slices.Concat(others, functionNames()))
	if hint == "" {
		hint = "; docs/expressions.md lists the functions"
	}
	return fmt.Sprintf("unknown function %.80q%s", name, hint)
}

func (b *binder) function(tree *syntax.Node) *node {
	f := functions[tree.Text]
	if f == nil {
		b.fail("%s", UnknownFunction(tree.Text))
	}
	if f.special != nil {
		b.checkCount(f, len(tree.Args))
		return f.special(b, tree.Args)
	}
	args, _ := b.arguments(tree.Args)
	b.checkCount(f, len(args))
	for _, d := range f.missing(len(args)) {
		if d.Kind == syntax.Call {
			args = append(args, b.apply(d.Text))
		} else {
			args = append(args, b.literal(d))
		}
	}
	return b.noteKept(f.build(b, slices.Clone(args)), tree.Text, args)
}

func (b *binder) arguments(trees []*syntax.Node) ([]*node, []string) {
	args, names := b.list(trees)
	for _, a := range args {
		b.usable(a)
	}
	return args, names
}

func functionNames() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(functions)), func(name string) bool { return name[0] < 'a' || name[0] > 'z' })
}

func (b *binder) checkCount(f *function, given int) {
	if f.least <= given && given <= f.most {
		return
	}
	want := fmt.Sprintf("%d to %d arguments", f.least, f.most)
	switch f.most {
	case many:
		want = fmt.Sprintf("%d or more arguments", f.least)
	case f.least:
		want = fmt.Sprintf("%d argument%s", f.least, "s"[:oneIf(f.least != 1)])
	}
	b.fail("%s takes %s, not %d", b.subject(), want, given)
}

// apply builds a function on arguments that are already bound.
func (b *binder) apply(name string, args ...*node) *node {
	return functions[name].build(b, slices.Clone(args))
}
