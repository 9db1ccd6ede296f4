package avro

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
)

// The limits on a reader schema are those on DDL.
const (
	maxColumns     = 10_000
	maxSchemaDepth = 100
)

// A shape is a type of the reader's as a column holds it. Shapes make a tree:
// every use of a named type has its own, and recursion ends in JSON text.
type shape struct {
	// The schema is a union only if several branches are left besides null.
	*schema
	nullable bool
	asText   bool
	// members are a record's fields or a union's branches.
	members []member
	element *shape
}

type member struct {
	*shape
	label string
	// field is nil for a branch.
	field *field
	// removed marks a field that the newest version of the subject lacks.
	removed bool
}

func shapeOf(s *schema) (*shape, error) { return new(shaper).shape(s, "", 0) }

type shaper struct {
	open    []*schema // the records around the current type
	columns int
}

func (p *shaper) shape(s *schema, path string, depth int) (_ *shape, err error) {
	if depth > maxSchemaDepth {
		return nil, fmt.Errorf("field %s: the Avro schema nests more than %d deep; give a schema without this field", path, maxSchemaDepth)
	}
	out := &shape{schema: s, nullable: s.kind == nullKind}
	switch s.kind {
	case unionKind:
		return p.union(s, path, depth)
	case arrayKind, mapKind:
		out.element, err = p.shape(s.items, path, depth+1)
	case recordKind:
		// Parquet has no empty struct.
		if out.asText = len(s.fields) == 0 || slices.Contains(p.open, s); !out.asText {
			err = p.record(out, path, depth)
		}
	}
	return out, err
}

func (p *shaper) record(out *shape, path string, depth int) error {
	p.open = append(p.open, out.schema)
	for _, f := range out.fields {
		if err := p.add(out, member{label: f.name, field: f}, f.schema, path, depth); err != nil {
			return err
		}
	}
	p.open = p.open[:len(p.open)-1]
	return distinct(out.members, path)
}

func (p *shaper) add(to *shape, m member, s *schema, path string, depth int) (err error) {
	if p.columns++; p.columns > maxColumns {
		return fmt.Errorf("the Avro schema makes more than %d columns, nested ones included; give a schema with fewer fields", maxColumns)
	}
	m.shape, err = p.shape(s, join(path, m.label), depth+1)
	to.members = append(to.members, m)
	return err
}

func distinct(members []member, path string) error {
	seen := map[string]string{}
	for _, m := range members {
		if first, ok := seen[strings.ToLower(m.label)]; ok {
			return fmt.Errorf("the fields %s and %s differ only in letter case, which columns cannot; "+
				"give a schema that renames one and has its old name in aliases", join(path, first), join(path, m.label))
		}
		seen[strings.ToLower(m.label)] = m.label
	}
	return nil
}

// union maps a union as Spark's from_avro does.
func (p *shaper) union(s *schema, path string, depth int) (out *shape, err error) {
	branches := slices.DeleteFunc(slices.Clone(s.branches), func(b *schema) bool { return b.kind == nullKind })
	nullable := len(branches) < len(s.branches)
	switch wide := wider(branches); {
	case len(branches) == 0:
		out = &shape{schema: &schema{kind: nullKind}}
	case wide != nil:
		out, err = p.shape(wide, path, depth)
	default:
		out = &shape{schema: s}
		for i := 0; i < len(branches) && err == nil; i++ {
			err = p.add(out, member{label: branchLabel(i)}, branches[i], path, depth)
		}
	}
	if err != nil {
		return nil, err
	}
	out.nullable = nullable
	return out, nil
}

func branchLabel(i int) string { return "member" + strconv.Itoa(i) }

// wider gives the one branch that stands for them all, if there is one.
func wider(branches []*schema) *schema {
	if len(branches) == 1 {
		return branches[0]
	}
	if len(branches) == 2 && branches[0].logical == plain && branches[1].logical == plain {
		for i, b := range branches {
			if other := branches[1-i].kind; b.kind == longKind && other == intKind || b.kind == doubleKind && other == floatKind {
				return b
			}
		}
	}
	return nil
}

func join(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}

// isRow reports whether a top-level shape's members are the columns.
// Any other shape makes the one column "value".
func (s *shape) isRow() bool { return s.kind == recordKind && !s.asText }

const valueColumn = "value"

func (s *shape) columns() []arrow.Field {
	if s.isRow() {
		return s.arrowFields()
	}
	return []arrow.Field{{Name: valueColumn, Type: s.arrowType(), Nullable: true}}
}

// arrowFields are all nullable: tombstones and other versions leave gaps.
func (s *shape) arrowFields() []arrow.Field {
	fields := make([]arrow.Field, len(s.members))
	for i, m := range s.members {
		fields[i] = arrow.Field{Name: m.label, Type: m.arrowType(), Nullable: true, Metadata: m.metadata()}
	}
	return fields
}

var (
	kindTypes = map[kind]arrow.DataType{
		booleanKind: arrow.FixedWidthTypes.Boolean,
		intKind:     arrow.PrimitiveTypes.Int32,
		longKind:    arrow.PrimitiveTypes.Int64,
		floatKind:   arrow.PrimitiveTypes.Float32,
		doubleKind:  arrow.PrimitiveTypes.Float64,
		bytesKind:   arrow.BinaryTypes.Binary,
		fixedKind:   arrow.BinaryTypes.Binary,
		stringKind:  arrow.BinaryTypes.String,
		enumKind:    arrow.BinaryTypes.String,
		nullKind:    arrow.BinaryTypes.String,
	}
	logicalTypes = map[logical]arrow.DataType{
		date:           arrow.FixedWidthTypes.Date32,
		timestamp:      &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"},
		localTimestamp: &arrow.TimestampType{Unit: arrow.Microsecond},
		decimal:        arrow.BinaryTypes.String, // one too wide for DECIMAL
		bigDecimal:     arrow.BinaryTypes.String,
		uuid:           arrow.BinaryTypes.String,
		duration: arrow.StructOf(
			arrow.Field{Name: "months", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
			arrow.Field{Name: "days", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
			arrow.Field{Name: "milliseconds", Type: arrow.PrimitiveTypes.Int64, Nullable: true}),
	}
)

func (s *shape) arrowType() arrow.DataType {
	switch {
	case s.asText:
		return arrow.BinaryTypes.String
	case s.members != nil:
		return arrow.StructOf(s.arrowFields()...)
	case s.kind == arrayKind:
		return arrow.ListOf(s.element.arrowType())
	case s.kind == mapKind:
		return arrow.MapOf(arrow.BinaryTypes.String, s.element.arrowType())
	case s.logical == decimal && s.precision <= maxPrecision:
		return &arrow.Decimal128Type{Precision: int32(s.precision), Scale: int32(s.scale)}
	case logicalTypes[s.logical] != nil:
		return logicalTypes[s.logical]
	}
	return kindTypes[s.kind]
}
