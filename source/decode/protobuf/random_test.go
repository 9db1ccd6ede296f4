package protobuf

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

var (
	keyTypes    = strings.Fields("bool int32 int64 uint32 uint64 sint32 sint64 fixed32 fixed64 sfixed32 sfixed64 string")
	scalarTypes = append(strings.Fields("float double bytes string E"), keyTypes...)
	googleTypes = strings.Fields("Timestamp Duration Any Empty Struct Value ListValue BoolValue Int32Value Int64Value " +
		"UInt32Value UInt64Value FloatValue DoubleValue StringValue BytesValue")
	defaults = map[string]string{
		"bool": "true", "float": "-1.5", "double": "-inf", "bytes": `"\377a"`, "string": `"é"`, "E": "MINUS",
		"int32": "-7", "sint32": "-7", "sfixed32": "-7", "int64": "-7", "sint64": "-7", "sfixed64": "-7",
		"uint32": "4000000000", "fixed32": "4000000000", "uint64": "18000000000000000000", "fixed64": "18000000000000000000",
	}
)

// A schemaMaker declares the messages M, N and O, which may hold each other.
type schemaMaker struct {
	*rand.Rand
	syntax string
	fields int
}

func randomSchema(r *rand.Rand) string {
	s := &schemaMaker{Rand: r, syntax: pick(r, `syntax = "proto2"`, `syntax = "proto3"`, `edition = "2023"`)}
	text := s.syntax + ";" + imports + "enum E { option allow_alias = true; ZERO = 0; ONE = 1; UNO = 1; MINUS = -3; FAR = 1000; }\n"
	return text + fmt.Sprintf("message M {\n%s}\nmessage N {\n%s}\nmessage O {\n%s}\n", s.body(1+r.IntN(8)), s.body(r.IntN(5)), s.body(r.IntN(4)))
}

func (s *schemaMaker) is(syntax string) bool { return strings.Contains(s.syntax, syntax) }

func (s *schemaMaker) name() (name string, number int) {
	s.fields++
	return fmt.Sprint("f", s.fields), s.fields + pick(s.Rand, 0, 0, 0, 0, 2000, 500_000_000)
}

func (s *schemaMaker) anyType() string {
	return pick(s.Rand, pick(s.Rand, scalarTypes...), pick(s.Rand, scalarTypes...),
		pick(s.Rand, "M", "N", "N", "O"), "google.protobuf."+pick(s.Rand, googleTypes...))
}

func (s *schemaMaker) body(fields int) (text string) {
	for range fields {
		name, number := s.name()
		switch chance := s.IntN(10); {
		case chance == 0:
			text += fmt.Sprintf("map<%s, %s> %s = %d;\n", pick(s.Rand, keyTypes...), s.anyType(), name, number)
		case chance == 1:
			text += fmt.Sprintf("oneof %s { %s%s%s}\n", name, s.field("oneof"), s.field("oneof"), s.field("oneof"))
		case chance == 2 && s.is("proto2"):
			text += fmt.Sprintf("%s group G%s = %d { %s}\n", pick(s.Rand, "optional", "repeated"), name, number, s.body(s.IntN(3)))
		default:
			text += s.field(pick(s.Rand, "repeated", "repeated", "optional", "optional", "implicit", "implicit", "required"))
		}
	}
	return text
}

// field comes as near to the presence asked for as the syntax allows.
func (s *schemaMaker) field(presence string) string {
	name, number := s.name()
	kind, label := s.anyType(), presence
	value, scalar := defaults[kind]
	if presence == "required" && !scalar {
		presence, label = "optional", "optional"
	}
	var options []string
	switch {
	case presence == "repeated":
	case presence == "oneof", s.is("proto3") && presence != "optional":
		label = ""
	case s.is("proto2") && presence == "implicit":
		label = "optional"
	case s.is("2023"):
		if label = ""; presence == "required" {
			options = append(options, "features.field_presence = LEGACY_REQUIRED")
		} else if presence == "implicit" && scalar {
			options = append(options, "features.field_presence = IMPLICIT")
		}
	}
	if s.is("2023") && !scalar && s.IntN(3) == 0 {
		options = append(options, "features.message_encoding = DELIMITED")
	}
	if scalar && !s.is("proto3") && (presence == "optional" || presence == "oneof") && s.IntN(2) == 0 {
		options = append(options, "default = "+value)
	}
	if options == nil {
		return fmt.Sprintf("%s %s %s = %d;\n", label, kind, name, number)
	}
	return fmt.Sprintf("%s %s %s = %d [%s];\n", label, kind, name, number, strings.Join(options, ", "))
}

// randomMessage writes the wire itself, to get what no serializer does: fields
// in any order and many times over, packed or not, padded varints, and strangers.
// Only the outermost message may lack a required field.
func randomMessage(r *rand.Rand, m protoreflect.MessageDescriptor, depth int) []byte {
	switch m.FullName() {
	case "google.protobuf.Timestamp":
		return append(number(2, pick(r, 0, 999_999_999, r.Int64N(1e9))), number(1, pick(r, 0, firstSecond, lastSecond, r.Int64N(4e9)-2e9))...)
	case "google.protobuf.Duration":
		sign := pick[int64](r, -1, 1)
		return append(number(1, sign*pick(r, 0, longestDuration, r.Int64N(1e4))), number(2, sign*pick(r, 0, 5000, r.Int64N(1e9)))...)
	}
	var parts [][]byte
	for i := range m.Fields().Len() {
		field := m.Fields().Get(i)
		times := pick(r, 0, 0, 1, 1, 1, 2, 3)
		switch {
		case field.Cardinality() == protoreflect.Required && (depth > 0 || r.IntN(10) > 0),
			m.IsMapEntry() && field.Message() != nil && field.Message().RequiredNumbers().Len() > 0:
			times = max(times, 1)
		case field.Message() != nil && r.IntN(5) < depth:
			times = 0
		}
		for range times {
			parts = append(parts, randomField(r, field, depth))
		}
	}
	if r.IntN(8) == 0 {
		parts = append(parts, pick(r, number(999, -1), delimited(999, []byte("?")), group(999, group(1, number(1, 1)))))
	}
	r.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
	return append([]byte{}, slices.Concat(parts...)...)
}

func group(field protowire.Number, body []byte) []byte {
	return protowire.AppendTag(append(protowire.AppendTag(nil, field, protowire.StartGroupType), body...), field, protowire.EndGroupType)
}

func randomField(r *rand.Rand, field protoreflect.FieldDescriptor, depth int) []byte {
	switch field.Kind() {
	case protoreflect.GroupKind:
		return group(field.Number(), randomMessage(r, field.Message(), depth+1))
	case protoreflect.MessageKind:
		return delimited(field.Number(), randomMessage(r, field.Message(), depth+1))
	case protoreflect.StringKind:
		return delimited(field.Number(), []byte(pick(r, "", "a", "b", "größe 日本", "\"\\\n\x01", strings.Repeat("x", 127+r.IntN(2)))))
	case protoreflect.BytesKind:
		return delimited(field.Number(), []byte(pick(r, "", "\xff\x00", "abcd")))
	}
	wire, value := randomNumber(r, field.Kind())
	if !field.IsList() || r.IntN(2) == 0 {
		return append(protowire.AppendTag(nil, field.Number(), wire), value...)
	}
	var packed []byte
	for range r.IntN(4) {
		_, value = randomNumber(r, field.Kind())
		packed = append(packed, value...)
	}
	return delimited(field.Number(), packed)
}

func randomNumber(r *rand.Rand, k protoreflect.Kind) (protowire.Type, []byte) {
	bits := pick(r, 0, 1, 1000, math.MaxUint64, 1<<31, 1<<63, r.Uint64(), r.Uint64()>>r.IntN(64))
	special := pick(r, 0, math.Copysign(0, -1), math.NaN(), math.Inf(1), math.Inf(-1), 1e-6, 1e-7, 1e21, 0.1)
	switch k {
	case protoreflect.FloatKind:
		bits = pick(r, bits, uint64(math.Float32bits(float32(special))))
		fallthrough
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return protowire.Fixed32Type, protowire.AppendFixed32(nil, uint32(bits))
	case protoreflect.DoubleKind:
		bits = pick(r, bits, math.Float64bits(special))
		fallthrough
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return protowire.Fixed64Type, protowire.AppendFixed64(nil, bits)
	case protoreflect.BoolKind:
		bits &= 1
	case protoreflect.Int32Kind, protoreflect.EnumKind:
		bits = uint64(pick(r, int32(bits), int32(bits), -3))
	case protoreflect.Uint32Kind, protoreflect.Sint32Kind:
		bits = uint64(uint32(bits))
	}
	value := protowire.AppendVarint(nil, bits)
	if len(value) < 10 && r.IntN(10) == 0 {
		value[len(value)-1] |= 0x80
		value = append(value, 0)
	}
	return protowire.VarintType, value
}
