package protobuf

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

const unmatched = -1

// match gives, for each field of a writer's message, the index of the member of
// s that takes it. Names decide first, so that a value lands under the name
// that its writer gave it wherever that exists; then numbers, which survive a
// renaming.
func match(s *shape, m protoreflect.MessageDescriptor) []int {
	fields := m.Fields()
	members := slices.Repeat([]int{unmatched}, fields.Len())
	folded := map[string]protoreflect.FieldDescriptor{}
	for i := range fields.Len() {
		folded[strings.ToLower(string(fields.Get(i).Name()))] = fields.Get(i)
	}
	taken := make([]bool, len(s.members))
	for _, find := range []func(*shape) protoreflect.FieldDescriptor{
		func(c *shape) protoreflect.FieldDescriptor { return fields.ByName(c.field.Name()) },
		func(c *shape) protoreflect.FieldDescriptor { return renamed(fields.ByNumber(c.field.Number()), c) },
		func(c *shape) protoreflect.FieldDescriptor { return folded[strings.ToLower(c.name())] },
	} {
		for i, member := range s.members {
			if field := find(member); !taken[i] && field != nil && members[field.Index()] == unmatched {
				members[field.Index()], taken[i] = i, true
			}
		}
	}
	return members
}

// renamed gives nil unless field can be s under another name, rather than a
// new use of its number.
func renamed(field protoreflect.FieldDescriptor, s *shape) protoreflect.FieldDescriptor {
	if field == nil || field.Kind() != s.field.Kind() || !fits(field, s) {
		return nil
	}
	return field
}

// fits reports whether a column can take a field. A number may still turn out
// too large for it, or bytes not to be text.
func fits(field protoreflect.FieldDescriptor, s *shape) bool {
	switch {
	case field.IsMap() != (s.kind == kindMap), field.IsList() && !s.field.IsList():
		return false
	case s.kind == kindMap:
		return fits(field.MapKey(), s.members[0]) && fits(field.MapValue(), s.members[1])
	case s.kind == kindTimestamp:
		return wellKnown(field.Message()) == knownTimestamp
	case s.kind == kindDuration:
		return wellKnown(field.Message()) == knownDuration
	case s.kind == kindJSON, s.kind == kindStruct:
		return field.Message() != nil
	}
	switch from, scalar := scalarKinds[unwrapped(field).Kind()]; {
	case !scalar:
		return false
	case from == kindEnum && s.kind == kindText, from == kindText && s.kind == kindEnum:
		return true
	case from <= kindEnum:
		return s.kind <= kindEnum
	case from == kindText, from == kindBytes:
		return s.kind == kindText || s.kind == kindBytes
	default:
		return from == s.kind || from == kindFloat && s.kind == kindDouble
	}
}

// clash says why a field does not fit.
func clash(field protoreflect.FieldDescriptor, s *shape) string {
	return fmt.Sprintf("%s is written as %s, but the job reads it as %s", field.FullName(), typeName(field), typeName(s.field))
}

func typeName(field protoreflect.FieldDescriptor) string {
	name := field.Kind().String()
	switch {
	case field.IsMap():
		return fmt.Sprintf("map<%s, %s>", typeName(field.MapKey()), typeName(field.MapValue()))
	case field.Message() != nil:
		name = string(field.Message().FullName())
	case field.Enum() != nil:
		name = string(field.Enum().FullName())
	}
	if field.IsList() {
		return "repeated " + name
	}
	return name
}
