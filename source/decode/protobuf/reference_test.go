package protobuf

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

// A reference applies the documented mapping to what dynamicpb reads. It shares
// no code with the decoder.
type reference struct {
	open []protoreflect.FullName
	// unfit is set by a message that is valid Protobuf but makes no row.
	unfit bool
}

// referenceRow gives what show should. The error is dynamicpb's.
func referenceRow(m protoreflect.MessageDescriptor, value []byte) (row string, fit bool, err error) {
	message := dynamicpb.NewMessage(m)
	if err := (proto.UnmarshalOptions{AllowPartial: true}).Unmarshal(value, message); err != nil {
		return "", false, err
	}
	var r reference
	row = r.members(message)
	return row, !r.unfit, nil
}

func (r *reference) members(m protoreflect.Message) string {
	r.open = append(r.open, m.Descriptor().FullName())
	defer func() { r.open = r.open[:len(r.open)-1] }()
	var parts []string
	for i := range m.Descriptor().Fields().Len() {
		parts = append(parts, r.member(m, m.Descriptor().Fields().Get(i)))
	}
	return "{" + strings.Join(parts, " ") + "}"
}

func (r *reference) member(m protoreflect.Message, field protoreflect.FieldDescriptor) string {
	var parts []string
	switch v := m.Get(field); {
	case field.IsMap():
		for key, value := range v.Map().Range {
			parts = append(parts, r.value(field.MapKey(), key.Value())+":"+r.value(field.MapValue(), value))
		}
		slices.Sort(parts)
		return "<" + strings.Join(parts, " ") + ">"
	case field.IsList():
		for i := range v.List().Len() {
			parts = append(parts, r.value(field, v.List().Get(i)))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case !m.Has(field) && field.Cardinality() == protoreflect.Required:
		r.unfit = true
	case m.Has(field), !field.HasPresence(), field.HasDefault() && field.ContainingOneof() == nil:
		return r.value(field, v)
	}
	return "null"
}

func googleName(m protoreflect.Message) string {
	if m.Descriptor().FullName().Parent() != "google.protobuf" {
		return ""
	}
	return string(m.Descriptor().Name())
}

func (r *reference) value(field protoreflect.FieldDescriptor, v protoreflect.Value) string {
	switch v := v.Interface().(type) {
	case string:
		r.unfit = r.unfit || !utf8.ValidString(v)
		return showText(v)
	case []byte:
		return fmt.Sprintf("0x%x", v)
	case protoreflect.EnumNumber:
		return showText(enumName(field.Enum(), v))
	case protoreflect.Message:
		return r.message(v)
	default:
		return fmt.Sprint(v)
	}
}

func enumName(e protoreflect.EnumDescriptor, n protoreflect.EnumNumber) string {
	if v := e.Values().ByNumber(n); v != nil {
		return string(v.Name())
	}
	return fmt.Sprintf("UNKNOWN_ENUM_VALUE_%s_%d", e.Name(), n)
}

func (r *reference) message(m protoreflect.Message) string {
	fields := m.Descriptor().Fields()
	switch name := googleName(m); {
	case name == "Timestamp":
		_, seconds, nanos := r.span(m)
		return time.Unix(seconds, nanos).UTC().Truncate(time.Microsecond).Format(time.RFC3339Nano)
	case name == "Duration":
		_, seconds, nanos := r.span(m)
		return fmt.Sprint(seconds*1e6 + time.Duration(nanos).Microseconds())
	case name == "Struct", name == "Value", name == "ListValue", fields.Len() == 0, slices.Contains(r.open, m.Descriptor().FullName()):
		text, _ := json.Marshal(r.jsonMessage(m))
		return showText(string(text))
	case strings.HasSuffix(name, "Value"):
		return r.value(fields.Get(0), m.Get(fields.Get(0)))
	}
	return r.members(m)
}

// span has protojson judge and write a Timestamp or a Duration, and takes off
// the zeros with which that pads a fraction.
func (r *reference) span(m protoreflect.Message) (text string, seconds, nanos int64) {
	quoted, err := protojson.Marshal(m.Interface())
	if text = strings.Trim(string(quoted), `"`); strings.Contains(text, ".") {
		text = strings.TrimRight(text[:len(text)-1], "0") + text[len(text)-1:]
	}
	r.unfit = r.unfit || err != nil
	fields := m.Descriptor().Fields()
	return text, m.Get(fields.Get(0)).Int(), m.Get(fields.Get(1)).Int()
}

func (r *reference) jsonMessage(m protoreflect.Message) any {
	fields := m.Descriptor().Fields()
	switch name := googleName(m); {
	case name == "Timestamp", name == "Duration":
		text, _, _ := r.span(m)
		return text
	case name == "Value":
		if set := m.WhichOneof(m.Descriptor().Oneofs().Get(0)); set != nil && set.Enum() == nil {
			return r.jsonField(set, m.Get(set))
		}
		return nil
	case name == "Struct", strings.HasSuffix(name, "Value"):
		return r.jsonField(fields.Get(0), m.Get(fields.Get(0)))
	}
	object := map[string]any{}
	for field, v := range m.Range {
		object[string(field.Name())] = r.jsonField(field, v)
	}
	return object
}

func (r *reference) jsonField(field protoreflect.FieldDescriptor, v protoreflect.Value) any {
	switch {
	case field.IsMap():
		object := map[string]any{}
		for key, value := range v.Map().Range {
			r.unfit = r.unfit || !utf8.ValidString(key.String())
			object[key.String()] = r.jsonValue(field.MapValue(), value)
		}
		return object
	case field.IsList():
		list := []any{}
		for i := range v.List().Len() {
			list = append(list, r.jsonValue(field, v.List().Get(i)))
		}
		return list
	}
	return r.jsonValue(field, v)
}

func (r *reference) jsonValue(field protoreflect.FieldDescriptor, value protoreflect.Value) any {
	switch v := value.Interface().(type) {
	case protoreflect.Message:
		return r.jsonMessage(v)
	case protoreflect.EnumNumber:
		return enumName(field.Enum(), v)
	case string:
		r.unfit = r.unfit || !utf8.ValidString(v)
	case []byte:
		return append([]byte{}, v...)
	case float32, float64:
		if f := value.Float(); math.IsNaN(f) || math.IsInf(f, 0) {
			return strings.NewReplacer("+Inf", "Infinity", "Inf", "Infinity").Replace(fmt.Sprint(f))
		}
	}
	return value.Interface()
}
