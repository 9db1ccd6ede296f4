package query

import (
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/spark/expr/syntax"
)

func isGenerator(n *syntax.Node) bool {
	return isCall(n, "explode", "explode_outer", "posexplode", "posexplode_outer", "inline", "inline_outer")
}

// view applies a LATERAL VIEW.
func (a *analyzer) view(t *syntax.Table, r *relation) *relation {
	g := t.View.Generator
	if !isGenerator(g) {
		a.fail(g.Pos, "a LATERAL VIEW takes explode, posexplode or inline, and not %s; from_json reads JSON, and explode(array(…)) makes rows", g.Text)
	}
	made := a.generate(r, g, scope{analyzer: a, clause: "a LATERAL VIEW", attributes: r.attributes}.resolve, t.View.Outer)
	a.rename(made, t.Pos, t.Alias, t.Columns)
	r.attributes = slices.Concat(r.attributes, made)
	return r
}

// generate applies a generator to the rows, and gives its columns under Spark's names.
func (a *analyzer) generate(r *relation, g *syntax.Node, resolve func(*syntax.Node) *syntax.Node, outer bool) (made []attribute) {
	if len(g.Args) != 1 {
		a.fail(g.Pos, "%s takes one array or map", g.Text)
	}
	kind, suffixed := strings.CutSuffix(g.Text, "_outer")
	value := resolve(g.Args[0])
	names := []string{"col"}
	switch t := a.storedType(value); {
	case kind == "inline":
		names = a.inlined(value, t)
	case t.ID() == arrow.MAP:
		names = []string{"key", "value"}
	case t.ID() != arrow.LIST:
		a.fail(value.Pos, "%s needs an array or a map, and this is %s; split or from_json can make one", g.Text, a.typeOf(value))
	}
	if kind == "posexplode" {
		form := "transform(:0, (x, i) -> struct(i AS pos, x AS col))"
		if len(names) == 2 {
			form = "transform(map_entries(:0), (x, i) -> struct(i AS pos, x.key, x.value))"
		}
		value, names = template(g.Pos, form, value), append([]string{"pos"}, names...)
	}
	parts := a.explode(r, g.Pos, a.define(r, value, g.Text), outer || suffixed)
	for i, name := range names {
		if kind == "explode" {
			parts[i].Name = name
			made = append(made, attribute{name: name, value: parts[i].at(g.Pos)})
		} else {
			made = append(made, a.attribute(r, member(parts[0].at(g.Pos), name), name))
		}
	}
	return made
}

// inlined names the fields of an array's structs.
func (a *analyzer) inlined(value *syntax.Node, t arrow.DataType) (names []string) {
	if list, isList := t.(*arrow.ListType); isList {
		if element, isStruct := list.Elem().(*arrow.StructType); isStruct {
			for _, f := range element.Fields() {
				names = append(names, f.Name)
			}
			return names
		}
	}
	a.fail(value.Pos, "inline needs an array of structs, and this is %s; use explode", a.typeOf(value))
	return nil
}

// explode gives the columns of an array's element, or of a map's key and value.
func (a *analyzer) explode(r *relation, pos int, of *Column, outer bool) []*Column {
	e := &Explode{Pos: pos, Input: r.node, Of: of, Outer: outer}
	add := func(part string, t arrow.DataType) {
		e.Parts = append(e.Parts, a.newColumn(pos, of.Name, t, part+" of "+of.Meaning))
	}
	switch t := of.Type.(type) {
	case *arrow.MapType:
		add("key", t.KeyType())
		add("value", t.ItemType())
	case *arrow.ListType:
		add("element", t.Elem())
	}
	r.node = e
	return e.Parts
}
