package protobuf

import (
	"encoding/binary"
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// maxGroupDepth is lower than maxDepth because finding the end of a group takes
// a pass over it, at every level.
const maxGroupDepth = 100

// A token is one field as the wire has it.
type token struct {
	number int32
	wire   protowire.Type
	// bits holds a number, and body anything else. For text, bits is the length.
	bits uint64
	body []byte
}

// varint gives a size of 0 if b ends too soon, and less if the value overflows.
func varint(b []byte) (bits uint64, size int) {
	for i, c := range b {
		bits |= uint64(c&0x7F) << (7 * uint(i) & 63)
		if i == 9 && c > 1 {
			return 0, -1
		}
		if c < 0x80 {
			return bits, i + 1
		}
	}
	return 0, 0
}

// next reads the field at the start of b, which is inside depth groups. Like
// all that return the rest of their input, it gives nil once the fault is set.
func (d *decoder) next(t *token, b []byte, depth int) []byte {
	if b = d.tag(t, b); b == nil {
		return nil
	}
	return d.value(t, b, depth)
}

func (d *decoder) tag(t *token, b []byte) []byte {
	tag, size := varint(b)
	switch {
	case size <= 0:
		d.badVarint(size)
		return nil
	case tag>>3 == 0 || tag>>3 > uint64(protowire.MaxValidNumber):
		d.malformed(fmt.Sprintf("a field has the number %d", tag>>3))
		return nil
	}
	t.number, t.wire = int32(tag>>3), protowire.Type(tag&7)
	return b[size:]
}

// value reads what follows t's tag.
func (d *decoder) value(t *token, b []byte, depth int) []byte {
	switch t.wire {
	case protowire.VarintType, protowire.BytesType:
		bits, size := varint(b)
		if size <= 0 {
			d.badVarint(size)
			return nil
		}
		if t.bits, b = bits, b[size:]; t.wire == protowire.VarintType {
			return b
		}
		if bits <= uint64(len(b)) {
			t.body = b[:bits]
			return b[bits:]
		}
		d.malformed(fmt.Sprintf("field %d claims %d bytes, but %d are left", t.number, bits, len(b)))
	case protowire.Fixed32Type:
		if len(b) >= 4 {
			t.bits = uint64(binary.LittleEndian.Uint32(b))
			return b[4:]
		}
		d.badVarint(0)
	case protowire.Fixed64Type:
		if len(b) >= 8 {
			t.bits = binary.LittleEndian.Uint64(b)
			return b[8:]
		}
		d.badVarint(0)
	case protowire.StartGroupType:
		return d.group(t, b, depth+1)
	case protowire.EndGroupType:
		d.malformed(fmt.Sprintf("group %d ends without having begun", t.number))
	default:
		d.malformed(fmt.Sprintf("field %d has the wire type %d, which does not exist", t.number, t.wire))
	}
	return nil
}

func (d *decoder) group(t *token, b []byte, depth int) []byte {
	if depth > maxGroupDepth {
		d.fail(fmt.Sprintf("groups nest more than %d deep", maxGroupDepth))
		return nil
	}
	var inner token
	for rest := b; rest != nil; rest = d.value(&inner, rest, depth) {
		if t.body = b[:len(b)-len(rest)]; len(rest) == 0 {
			d.malformed(fmt.Sprintf("group %d never ends", t.number))
			break
		}
		if rest = d.tag(&inner, rest); rest == nil || inner.wire == protowire.EndGroupType && inner.number == t.number {
			return rest
		}
	}
	return nil
}

func wireType(k protoreflect.Kind) protowire.Type {
	switch k {
	case protoreflect.FloatKind, protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return protowire.Fixed32Type
	case protoreflect.DoubleKind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return protowire.Fixed64Type
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	}
	return protowire.VarintType
}

// packable reports whether a repeated field of this wire type may come packed.
func packable(wire protowire.Type) bool {
	return wire != protowire.BytesType && wire != protowire.StartGroupType
}

func unsigned64(k protoreflect.Kind) bool {
	return k == protoreflect.Uint64Kind || k == protoreflect.Fixed64Kind
}

// integer gives the whole number that a field's bits stand for; that of an
// unsigned64 kind may have wrapped. Protobuf's own readers cut a number that is
// too wide for its type, which would change it without a word.
func (d *decoder) integer(k protoreflect.Kind, bits uint64) (v int64, ok bool) {
	v, ok = int64(bits), true
	switch k {
	case protoreflect.BoolKind:
		ok = bits <= 1
	case protoreflect.Int32Kind, protoreflect.EnumKind:
		ok = v == int64(int32(v))
	case protoreflect.Uint32Kind:
		ok = bits <= math.MaxUint32
	case protoreflect.Sint32Kind:
		v, ok = protowire.DecodeZigZag(bits), bits <= math.MaxUint32
	case protoreflect.Sint64Kind:
		v = protowire.DecodeZigZag(bits)
	case protoreflect.Sfixed32Kind:
		v = int64(int32(v))
	}
	return v, ok || d.fail(fmt.Sprintf("%d is out of range for %s; the record may have been written with a wider type", v, k))
}
