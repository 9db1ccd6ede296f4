package aggregate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/rows/column"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/internal/suggest"
)

// A function is one name's rule.
type function struct {
	// usage shows the arguments, of which there are from least to most.
	usage       string
	least, most int
	bind        binder
}

// A binder completes a Func from its call.
type binder func(f *Func, c Call) error

// Is reports whether a name, in any letter case, is that of an aggregate function.
func Is(name string) bool {
	_, found := functions[strings.ToLower(name)]
	return found
}

// Names lists the functions.
func Names() []string { return slices.Sorted(maps.Keys(functions)) }

// Bind checks a call. Its error says what to write instead, but not where.
func Bind(c Call) (*Func, error) {
	c.Name = strings.ToLower(c.Name)
	rule, found := functions[c.Name]
	switch {
	case !found:
		return nil, fmt.Errorf("there is no aggregate function %s%s", c.Name, suggest.DidYouMean(c.Name, Names()))
	case len(c.Args) < rule.least || len(c.Args) > rule.most:
		return nil, fmt.Errorf("%s cannot take %d arguments; write %s(%s)", c.Name, len(c.Args), c.Name, rule.usage)
	case c.IgnoreNulls && rule.usage != takesIgnoreNulls:
		return nil, fmt.Errorf("%s takes no IGNORE NULLS; only first, last and any_value do", c.Name)
	}
	f := &Func{name: c.Name}
	if err := rule.bind(f, c); err != nil {
		return nil, err
	}
	for _, t := range f.inputs {
		if _, err := column.NewTable(arrow.NewSchema([]arrow.Field{{Type: t}}, nil)); err != nil {
			return nil, fmt.Errorf("%s cannot take the Arrow type %s, which Spark lacks", c.Name, t)
		}
	}
	if f.text == "" {
		f.spell(c, textsOf(c.Args)...)
	}
	return f, nil
}

func textsOf(args []Arg) (texts []string) {
	for _, a := range args {
		texts = append(texts, a.Text)
	}
	return texts
}

// spell names the call.
func (f *Func) spell(c Call, args ...string) {
	distinct := ""
	if c.Distinct {
		distinct = "DISTINCT "
	}
	f.text = f.name + "(" + distinct + strings.Join(args, ", ") + ")"
}

// fold sets the accumulator of a function that DISTINCT changes.
func (f *Func) fold(c Call, form string, start func() folder) error {
	if !c.Distinct {
		f.form, f.start = form, func() accumulator { return start() }
		return nil
	}
	f.form, f.distinct = form+" distinct "+formOf(f.inputs...), true
	f.start = func() accumulator {
		return &distinct{sets: sets{limit: collectLimit}, counted: start(), whole: start()}
	}
	return canCompare(c, f.inputs...)
}

// formOf names the types of encoded values. An integer's bytes do not depend on its width.
func formOf(types ...arrow.DataType) string {
	forms := make([]string, len(types))
	for i, t := range types {
		switch t := t.(type) {
		case *arrow.Int8Type, *arrow.Int16Type, *arrow.Int32Type, *arrow.Int64Type:
			forms[i] = "integer"
		case *arrow.StructType:
			for _, f := range t.Fields() {
				forms[i] += fmt.Sprintf("%q:%s;", f.Name, formOf(f.Type))
			}
			forms[i] = "struct<" + forms[i] + ">"
		case *arrow.MapType:
			forms[i] = "map<" + formOf(t.KeyType(), t.ItemType()) + ">"
		case *arrow.ListType:
			forms[i] = "array<" + formOf(t.Elem()) + ">"
		default:
			forms[i] = ddl.FormatType(t)
		}
	}
	return strings.Join(forms, ",")
}

// anyType gives the type of an argument that may have any. A bare NULL is a STRING.
func anyType(a Arg) arrow.DataType {
	if a.Type.ID() == arrow.NULL {
		return arrow.BinaryTypes.String
	}
	return a.Type
}

// number gives the type of a numeric argument. Text and NULL are read as DOUBLE.
func number(c Call, a Arg) (arrow.DataType, error) {
	switch id := a.Type.ID(); {
	case id == arrow.NULL, id == arrow.STRING:
		return arrow.PrimitiveTypes.Float64, nil
	case arrow.IsSignedInteger(id), arrow.IsFloating(id), id == arrow.DECIMAL128:
		return a.Type, nil
	}
	return nil, wrongType(c, a, "a number")
}

// condition refuses an argument that is not read as a BOOLEAN.
func condition(c Call) error {
	if id := c.Args[0].Type.ID(); id != arrow.BOOL && id != arrow.STRING && id != arrow.NULL {
		return wrongType(c, c.Args[0], "a BOOLEAN")
	}
	return nil
}

func wrongType(c Call, a Arg, want string) error {
	return fmt.Errorf("%s needs %s, but %s is %s; CAST it", c.Name, want, a.Text, ddl.FormatType(anyType(a)))
}

// holds reports whether t, or a type inside it, is one of the ids.
func holds(t arrow.DataType, ids ...arrow.Type) bool {
	nested, isNested := t.(arrow.NestedType)
	return slices.Contains(ids, t.ID()) ||
		isNested && slices.ContainsFunc(nested.Fields(), func(f arrow.Field) bool { return holds(f.Type, ids...) })
}

// canCompare refuses types whose values have no order.
func canCompare(c Call, types ...arrow.DataType) error {
	for _, t := range types {
		if holds(t, arrow.MAP) {
			return fmt.Errorf("%s cannot compare values of type %s; compare their map_entries or to_json", c.Name, ddl.FormatType(t))
		}
	}
	return nil
}

func noDistinct(c Call) error {
	if c.Distinct {
		return fmt.Errorf("%s takes no DISTINCT; remove it", c.Name)
	}
	return nil
}
