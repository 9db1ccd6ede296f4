package protobuf

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// A kind says what a column holds. Those up to kindEnum are whole numbers.
type kind uint8

const (
	kindBool kind = iota
	kindInt
	kindLong
	kindUnsigned
	kindEnum
	kindFloat
	kindDouble
	kindText
	kindBytes
	kindTimestamp
	kindDuration
	kindJSON
	kindStruct
	kindMap
)

var arrowTypes = [...]arrow.DataType{
	kindBool:      arrow.FixedWidthTypes.Boolean,
	kindInt:       arrow.PrimitiveTypes.Int32,
	kindLong:      arrow.PrimitiveTypes.Int64,
	kindUnsigned:  &arrow.Decimal128Type{Precision: 20},
	kindEnum:      arrow.BinaryTypes.String,
	kindFloat:     arrow.PrimitiveTypes.Float32,
	kindDouble:    arrow.PrimitiveTypes.Float64,
	kindText:      arrow.BinaryTypes.String,
	kindBytes:     arrow.BinaryTypes.Binary,
	kindTimestamp: &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"},
	kindDuration:  arrow.PrimitiveTypes.Int64,
	kindJSON:      arrow.BinaryTypes.String,
}

var scalarKinds = map[protoreflect.Kind]kind{
	protoreflect.BoolKind:  kindBool,
	protoreflect.Int32Kind: kindInt, protoreflect.Sint32Kind: kindInt, protoreflect.Sfixed32Kind: kindInt,
	protoreflect.Int64Kind: kindLong, protoreflect.Sint64Kind: kindLong, protoreflect.Sfixed64Kind: kindLong,
	protoreflect.Uint32Kind: kindLong, protoreflect.Fixed32Kind: kindLong,
	protoreflect.Uint64Kind: kindUnsigned, protoreflect.Fixed64Kind: kindUnsigned,
	protoreflect.EnumKind:  kindEnum,
	protoreflect.FloatKind: kindFloat, protoreflect.DoubleKind: kindDouble,
	protoreflect.StringKind: kindText, protoreflect.BytesKind: kindBytes,
}

// A shape is a column, or a member of one. It never changes once made.
type shape struct {
	// field is the declaration that brought the column. The root has none.
	field protoreflect.FieldDescriptor
	kind  kind
	// members are those of a struct, or a map's key and value.
	members []*shape
}

func (s *shape) name() string { return string(s.field.Name()) }

// fields describes the members. All take nulls, even required ones: a
// tombstone has none, and nor may another version of the schema.
func (s *shape) fields() []arrow.Field {
	fields := make([]arrow.Field, len(s.members))
	for i, m := range s.members {
		fields[i] = arrow.Field{Name: m.name(), Type: m.dataType(), Nullable: true}
	}
	return fields
}

func (s *shape) dataType() (t arrow.DataType) {
	switch s.kind {
	case kindMap:
		return arrow.MapOf(s.members[0].dataType(), s.members[1].dataType())
	case kindStruct:
		t = arrow.StructOf(s.fields()...)
	default:
		t = arrowTypes[s.kind]
	}
	if s.field.IsList() {
		return arrow.ListOf(t)
	}
	return t
}

// These are the limits of a schema in DDL.
const (
	maxColumns     = 10_000
	maxColumnDepth = 100
)

// grow returns s with members for the fields of m that it lacks, at any depth.
func grow(s *shape, m protoreflect.MessageDescriptor) (*shape, error) {
	g := grower{columns: s.count() - 1}
	return g.message(s, m, 0)
}

func (s *shape) count() int {
	n := 1
	for _, m := range s.members {
		n += m.count()
	}
	return n
}

type grower struct {
	columns int
	// open holds the messages around the current field.
	open []protoreflect.FullName
}

func (g *grower) message(s *shape, m protoreflect.MessageDescriptor, depth int) (_ *shape, err error) {
	g.open = append(g.open, m.FullName())
	defer func() { g.open = g.open[:len(g.open)-1] }()
	grown := &shape{field: s.field, kind: s.kind, members: slices.Clone(s.members)}
	for i, member := range match(s, m) {
		field := m.Fields().Get(i)
		if member == unmatched {
			member = len(grown.members)
			grown.members = append(grown.members, &shape{field: field, kind: g.kindOf(field)})
			if g.columns++; g.columns > maxColumns {
				return nil, fmt.Errorf("it makes more than %d columns and members, counting a message at each use; "+
					"give a schema that leaves out the fields you do not need", maxColumns)
			}
		} else if !fits(field, grown.members[member]) {
			return nil, fmt.Errorf("%s; a running job cannot change a column's type", clash(field, grown.members[member]))
		}
		if grown.members[member], err = g.field(grown.members[member], field, depth); err != nil {
			return nil, err
		}
	}
	return grown, distinctNames(grown, m)
}

func (g *grower) field(s *shape, field protoreflect.FieldDescriptor, depth int) (*shape, error) {
	if s.field.IsList() {
		depth++
	}
	if s.kind >= kindStruct {
		depth++
	}
	switch {
	case depth > maxColumnDepth:
		return nil, fmt.Errorf("its columns nest more than %d deep at %s; give a schema that leaves this field out",
			maxColumnDepth, field.FullName())
	case s.kind >= kindStruct:
		return g.message(s, field.Message(), depth)
	}
	return s, nil
}

func (g *grower) kindOf(field protoreflect.FieldDescriptor) kind {
	m := unwrapped(field).Message()
	if m == nil {
		return scalarKinds[unwrapped(field).Kind()]
	}
	switch known := wellKnown(m); {
	case field.IsMap():
		return kindMap
	case known == knownTimestamp:
		return kindTimestamp
	case known == knownDuration:
		return kindDuration
	case known != notKnown, m.Fields().Len() == 0, slices.Contains(g.open, m.FullName()):
		return kindJSON
	}
	return kindStruct
}

func distinctNames(s *shape, m protoreflect.MessageDescriptor) error {
	seen := make(map[string]string, len(s.members))
	for _, member := range s.members {
		folded := strings.ToLower(member.name())
		if first, ok := seen[folded]; ok {
			return fmt.Errorf("the fields %q and %q of %s differ only in letter case, which Spark and most databases "+
				"cannot tell apart; give a schema that renames one", first, member.name(), m.FullName())
		}
		seen[folded] = member.name()
	}
	return nil
}
