package parquetscan

import (
	"errors"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
)

// maxDepth keeps every level within a byte.
const maxDepth = 254

// An element is a node of the schema as the footer has it.
type element struct {
	*format.SchemaElement
	path     string
	children []*element
	// def and rep are its levels where it is present, and column is a leaf's number.
	def, rep uint8
	column   int
}

func (e *element) repeated() bool { return e.RepetitionType.V == format.Repeated }

func (e *element) leaf() bool { return e.Type.Valid && len(e.children) == 0 }

func (e *element) converted(t deprecated.ConvertedType) bool {
	return e.ConvertedType.Valid && e.ConvertedType.V == t
}

type schemaParser struct {
	rest    []format.SchemaElement
	columns int
}

func parseSchema(elements []format.SchemaElement) (root *node, columns int, err error) {
	p := schemaParser{rest: elements}
	top, err := p.parse(new(element), 0)
	if err != nil {
		return nil, 0, err
	}
	if len(p.rest) > 0 {
		return nil, 0, errors.New("its schema has columns outside the root")
	}
	return structOf(top, levels{}), p.columns, nil
}

func (p *schemaParser) parse(parent *element, depth int) (*element, error) {
	if len(p.rest) == 0 {
		return nil, errors.New("its schema is cut short")
	}
	if depth > maxDepth {
		return nil, fmt.Errorf("its columns nest more than %d deep", maxDepth)
	}
	e := &element{SchemaElement: &p.rest[0], def: parent.def, rep: parent.rep, column: p.columns}
	p.rest = p.rest[1:]
	if depth > 0 {
		e.path = e.Name
		if e.RepetitionType.V != format.Required {
			e.def++
		}
		if e.repeated() {
			e.rep++
		}
	}
	if depth > 1 {
		e.path = parent.path + "." + e.Name
	}
	for range e.NumChildren.V {
		child, err := p.parse(e, depth+1)
		if err != nil {
			return nil, err
		}
		e.children = append(e.children, child)
	}
	if depth > 0 && e.leaf() {
		p.columns++
	}
	return e, nil
}

// levels pick, among the entries of any leaf below, those that begin a value of
// a node: the ones that repeat no deeper than rep and are defined as far as def.
type levels struct{ def, rep uint8 }

func (l levels) begins(def, rep uint8) bool { return def >= l.def && rep <= l.rep }

// A node is a column as Arrow sees it, whichever layout its writer chose.
type node struct {
	name, path string
	id         int32
	// kind is STRUCT, LIST or MAP, or NULL for a leaf.
	kind arrow.Type
	// members are a struct's fields, a list's element, or a map's key and value.
	members []*node
	leaf    *element
	slots   levels
	// def is the definition level of a value that is not null.
	def uint8
}

func newNode(e *element, kind arrow.Type, slots levels, members ...*node) *node {
	return &node{name: e.Name, path: e.path, id: e.FieldID, kind: kind, members: members, slots: slots, def: e.def}
}

// fieldOf takes a repeated element that nothing marks as a list for one all the same.
func fieldOf(e *element, slots levels) *node {
	if !e.repeated() {
		return valueOf(e, slots)
	}
	list := newNode(e, arrow.LIST, slots, valueOf(e, levels{e.def, e.rep}))
	list.def--
	return list
}

// valueOf returns the node for one occurrence of e. It follows the
// backward-compatibility rules of Parquet's LogicalTypes.md.
func valueOf(e *element, slots levels) *node {
	if e.leaf() {
		n := newNode(e, arrow.NULL, slots)
		n.leaf = e
		return n
	}
	if len(e.children) != 1 || !e.children[0].repeated() {
		return structOf(e, slots)
	}
	entry := e.children[0]
	inner := levels{entry.def, entry.rep}
	_, isList := e.LogicalType.Value.(*format.ListType)
	_, isMap := e.LogicalType.Value.(*format.MapType)
	isList = isList || e.converted(deprecated.List)
	isMap = isMap || e.converted(deprecated.Map) || e.converted(deprecated.MapKeyValue)
	switch {
	case isMap && len(entry.children) == 2:
		return newNode(e, arrow.MAP, slots, fieldOf(entry.children[0], inner), fieldOf(entry.children[1], inner))
	case !isList && !isMap:
		return structOf(e, slots)
	case len(entry.children) != 1 || entry.children[0].repeated() || entry.Name == "array" || entry.Name == e.Name+"_tuple":
		return newNode(e, arrow.LIST, slots, valueOf(entry, inner))
	}
	return newNode(e, arrow.LIST, slots, fieldOf(entry.children[0], inner))
}

func structOf(e *element, slots levels) *node {
	n := newNode(e, arrow.STRUCT, slots)
	for _, child := range e.children {
		n.members = append(n.members, fieldOf(child, slots))
	}
	return n
}

// firstLeaf is nil for a struct without columns.
func (n *node) firstLeaf() *element {
	for _, m := range n.members {
		if leaf := m.firstLeaf(); leaf != nil {
			return leaf
		}
	}
	return n.leaf
}

func (n *node) arrowType() (arrow.DataType, error) {
	if n.leaf != nil {
		t, _, err := leafType(n.leaf, calendar{})
		return t, err
	}
	fields, err := fieldsOf(n.members)
	switch {
	case err != nil:
		return nil, err
	case n.kind == arrow.LIST:
		return arrow.ListOf(fields[0].Type), nil
	case n.kind == arrow.MAP:
		return arrow.MapOf(fields[0].Type, fields[1].Type), nil
	}
	return arrow.StructOf(fields...), nil
}

func fieldsOf(members []*node) ([]arrow.Field, error) {
	fields := make([]arrow.Field, len(members))
	for i, m := range members {
		t, err := m.arrowType()
		if err != nil {
			return nil, err
		}
		fields[i] = arrow.Field{Name: m.name, Type: t, Nullable: true}
	}
	return fields, nil
}
