package parquetfile

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/endian"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weir/weir/internal/lake/fieldid"
)

// maxDepth bounds nesting. A list adds two definition levels, and every level
// must stay below the byte that marks a live slot.
const maxDepth = 120

// Check reports why a schema cannot be written, naming the column.
func Check(schema *arrow.Schema) error {
	_, err := newLayout(schema, Options{})
	return err
}

// A layout maps an Arrow schema onto Parquet's columns.
type layout struct {
	options  Options
	fields   []*node
	columns  []*column // the leaves, in file order
	elements []format.SchemaElement
}

// A node stands for one Arrow array: a struct, a list or a leaf. A map is a
// list of key-value structs.
type node struct {
	path     []string
	nullable bool
	def      uint8 // the definition level of a value that is present
	rep      uint8 // the number of lists around it
	list     bool
	children []*node
	column   *column
}

func (n *node) errorf(format string, args ...any) error {
	return fmt.Errorf("column %q: %w", strings.Join(n.path, "."), fmt.Errorf(format, args...))
}

func (n *node) child(name string, nullable bool) *node {
	c := &node{path: append(slices.Clip(n.path), name), nullable: nullable, def: n.def, rep: n.rep}
	if nullable {
		c.def++
	}
	return c
}

func newLayout(schema *arrow.Schema, o Options) (*layout, error) {
	if endian.IsBigEndian {
		return nil, errors.New("writing Parquet needs a little-endian machine")
	}
	if schema == nil || schema.NumFields() == 0 {
		return nil, errors.New("a Parquet file needs at least one column")
	}
	l := &layout{options: o}
	l.elements = []format.SchemaElement{{Name: "schema", NumChildren: thrift.New(int32(schema.NumFields()))}}
	root := new(node)
	if err := l.addFields(root, schema.Fields(), 0); err != nil {
		return nil, err
	}
	l.fields = root.children
	return l, nil
}

func (l *layout) addFields(parent *node, fields []arrow.Field, depth int) error {
	seen := make(map[string]bool, len(fields))
	for _, f := range fields {
		n := parent.child(f.Name, f.Nullable)
		switch {
		case f.Name == "" || !utf8.ValidString(f.Name):
			return n.errorf("a name must be UTF-8 text and not empty; rename it")
		case seen[f.Name]:
			return n.errorf("the name is used twice; rename one of them")
		case depth > maxDepth:
			return fmt.Errorf("column %q: types nest more than %d deep; flatten it", n.path[0], maxDepth)
		}
		seen[f.Name] = true
		parent.children = append(parent.children, n)
		if err := l.addNode(n, f, depth); err != nil {
			return err
		}
	}
	return nil
}

func (l *layout) addNode(n *node, f arrow.Field, depth int) error {
	e := format.SchemaElement{Name: n.path[len(n.path)-1], RepetitionType: thrift.New(format.Required)}
	if n.nullable {
		e.RepetitionType.Set(format.Optional)
	}
	e.FieldID, _ = fieldid.Of(f)
	t := f.Type
	switch t := t.(type) {
	case *arrow.StructType:
		if t.NumFields() == 0 {
			return n.errorf("Parquet cannot store a struct without fields; drop it or give it a field")
		}
		l.addGroup(e, t.NumFields())
		return l.addFields(n, t.Fields(), depth+1)
	case *arrow.ListType:
		annotate(&e, &format.ListType{}, deprecated.List)
		entry := l.addRepeated(n, e, "list", 1)
		err := l.addFields(entry, []arrow.Field{{Name: "element", Type: t.Elem(), Nullable: t.ElemField().Nullable}}, depth+1)
		n.children = entry.children // Arrow has no array for the middle level
		return err
	case *arrow.MapType:
		annotate(&e, &format.MapType{}, deprecated.Map)
		entry := l.addRepeated(n, e, "key_value", 2)
		n.children = []*node{entry}
		return l.addFields(entry, []arrow.Field{
			{Name: "key", Type: t.KeyType()},
			{Name: "value", Type: t.ItemType(), Nullable: t.ItemField().Nullable},
		}, depth+1)
	}
	if !describeLeaf(&e, t) {
		return n.errorf("type %v cannot be written to Parquet; cast it to a Spark SQL type such as STRING", t)
	}
	n.column = newColumn(n, t, e, l.options)
	l.elements = append(l.elements, e)
	l.columns = append(l.columns, n.column)
	return nil
}

func (l *layout) addGroup(e format.SchemaElement, children int) {
	e.NumChildren.Set(int32(children))
	l.elements = append(l.elements, e)
}

// addRepeated adds the two outer levels of a list or map and returns the inner.
func (l *layout) addRepeated(n *node, outer format.SchemaElement, name string, children int) *node {
	l.addGroup(outer, 1)
	l.addGroup(format.SchemaElement{Name: name, RepetitionType: thrift.New(format.Repeated)}, children)
	n.list = true
	entry := n.child(name, false)
	entry.def++
	entry.rep++
	return entry
}

func annotate(e *format.SchemaElement, logical format.LogicalTypeValue, converted deprecated.ConvertedType) {
	e.LogicalType.Value = logical
	e.ConvertedType.Set(converted)
}

// describeLeaf gives e the types that Spark gives t, if t is supported.
func describeLeaf(e *format.SchemaElement, t arrow.DataType) bool {
	switch t := t.(type) {
	case *arrow.BooleanType:
		e.Type.Set(format.Boolean)
	case *arrow.Int8Type:
		e.Type.Set(format.Int32)
		annotate(e, &format.IntType{BitWidth: 8, IsSigned: true}, deprecated.Int8)
	case *arrow.Int16Type:
		e.Type.Set(format.Int32)
		annotate(e, &format.IntType{BitWidth: 16, IsSigned: true}, deprecated.Int16)
	case *arrow.Int32Type:
		e.Type.Set(format.Int32)
	case *arrow.Int64Type:
		e.Type.Set(format.Int64)
	case *arrow.Float32Type:
		e.Type.Set(format.Float)
	case *arrow.Float64Type:
		e.Type.Set(format.Double)
	case *arrow.StringType:
		e.Type.Set(format.ByteArray)
		annotate(e, &format.StringType{}, deprecated.UTF8)
	case *arrow.BinaryType:
		e.Type.Set(format.ByteArray)
	case *arrow.Date32Type:
		e.Type.Set(format.Int32)
		annotate(e, &format.DateType{}, deprecated.Date)
	case *arrow.TimestampType:
		e.Type.Set(format.Int64)
		unit := format.TimeUnit{Value: &format.MicroSeconds{}}
		annotate(e, &format.TimestampType{IsAdjustedToUTC: t.TimeZone != "", Unit: unit}, deprecated.TimestampMicros)
		return t.Unit == arrow.Microsecond
	case *arrow.Decimal128Type:
		describeDecimal(e, t)
		return t.Precision >= 1 && t.Precision <= 38 && t.Scale >= 0 && t.Scale <= t.Precision
	default:
		return false
	}
	return true
}

func describeDecimal(e *format.SchemaElement, t *arrow.Decimal128Type) {
	annotate(e, &format.DecimalType{Precision: t.Precision, Scale: t.Scale}, deprecated.Decimal)
	e.Precision.Set(t.Precision)
	e.Scale.Set(t.Scale)
	switch {
	case t.Precision <= 9:
		e.Type.Set(format.Int32)
	case t.Precision <= 18:
		e.Type.Set(format.Int64)
	default:
		e.Type.Set(format.FixedLenByteArray)
		e.TypeLength.Set(int32(math.Ceil((float64(t.Precision)*math.Log2(10) + 1) / 8)))
	}
}
