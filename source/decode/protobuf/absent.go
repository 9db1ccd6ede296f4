package protobuf

import (
	"math"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// An absence says what a column gets from a message that lacks its field.
type absence struct {
	fill fill
	// value is the default, as the wire would have it.
	value token
}

type fill uint8

const (
	fillNull fill = iota
	fillDefault
	fillEmptyList
	fillEmptyMessage
	fillRefused
)

// absenceOf is for a field that is not repeated. A map's keys and values and a
// wrapper's scalar are alwaysSet, whatever the syntax.
func absenceOf(field protoreflect.FieldDescriptor, alwaysSet bool) absence {
	switch {
	case field.Cardinality() == protoreflect.Required:
		return absence{fill: fillRefused}
	case field.Message() != nil && alwaysSet:
		return absence{fill: fillEmptyMessage}
	case field.Message() != nil, field.IsList():
		return absence{}
	case alwaysSet, !field.HasPresence(), declaresDefault(field):
		return absence{fill: fillDefault, value: defaultOf(field)}
	}
	return absence{}
}

// declaresDefault leaves out the members of a oneof: filling them in would hide
// which one was set.
func declaresDefault(field protoreflect.FieldDescriptor) bool {
	return field.HasDefault() && field.ContainingOneof() == nil
}

func defaultOf(field protoreflect.FieldDescriptor) (t token) {
	switch v := field.Default().Interface().(type) {
	case bool:
		t.bits = protowire.EncodeBool(v)
	case int32, int64:
		t.bits = uint64(field.Default().Int())
		if k := field.Kind(); k == protoreflect.Sint32Kind || k == protoreflect.Sint64Kind {
			t.bits = protowire.EncodeZigZag(int64(t.bits))
		}
	case uint32, uint64:
		t.bits = field.Default().Uint()
	case protoreflect.EnumNumber:
		t.bits = uint64(v)
	case float32:
		t.bits = uint64(math.Float32bits(v))
	case float64:
		t.bits = math.Float64bits(v)
	case string:
		t.body = []byte(v)
	case []byte:
		t.body = v
	}
	return t
}

func (d *decoder) fillAbsent(m *node) bool {
	switch m.fill {
	case fillDefault:
		return d.spend(1+len(m.value.body)/bytesPerFill) && d.scalar(m, &m.value)
	case fillEmptyList:
		m.endList()
		return d.spend(1)
	case fillEmptyMessage:
		m.begin()
		return d.end(m)
	case fillRefused:
		return d.fail("the field is required, but the record lacks it")
	}
	m.column.AppendNull()
	return d.spend(m.cost)
}
