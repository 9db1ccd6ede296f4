package protobuf

import (
	"encoding/binary"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// A common is a kind of plain field whose usual values need no conversion and
// cannot be wrong. Its node has a tag of one byte.
type common uint8

const (
	uncommon common = iota
	commonText
	commonBits64
	commonLong
	commonInt
	commonBool
)

func commonKind(m *node) common {
	signed := m.from == protoreflect.Int32Kind || m.from == protoreflect.Int64Kind
	switch {
	case !m.plain:
	case m.op == opText:
		return commonText
	case m.op == opBits64 && m.wire == protowire.Fixed64Type:
		return commonBits64
	case m.op == opBits64:
		return commonLong
	case m.op != opInteger:
	case signed && m.to == kindInt:
		return commonInt
	case m.from == protoreflect.BoolKind && m.to == kindBool:
		return commonBool
	}
	return uncommon
}

// noteCommon lets mergeCommon read the member m, if it can.
func (n *node) noteCommon(m *node, number protowire.Number) {
	if m.common = commonKind(m); m.common != uncommon && int(number) < len(n.commons) {
		n.commons[number], m.tag = m, byte(protowire.EncodeTag(number, m.wire))
	}
}

// mergeCommon reads the fields of b up to the first one that takes more care,
// and gives the rest.
func (n *node) mergeCommon(b []byte) []byte {
	i := 0
	for i+1 < len(b) {
		m, first := n.commons[b[i]>>3&15], b[i+1]
		if m == nil || m.tag != b[i] || m.visit == n.visits {
			break
		}
		switch m.common {
		case commonText:
			if first >= 0x80 || !m.column.AppendASCII(b[i+2:], int(first)) {
				return b[i:]
			}
			i += 2 + int(first)
		case commonBits64:
			if i+9 > len(b) {
				return b[i:]
			}
			m.column.AppendInt64(int64(binary.LittleEndian.Uint64(b[i+1:])))
			i += 9
		case commonBool:
			if first > 1 {
				return b[i:]
			}
			m.column.AppendBool(first == 1)
			i += 2
		default:
			v, size := varint(b[i+1:])
			if size <= 0 || m.common == commonInt && v > math.MaxInt32 {
				return b[i:]
			}
			if i += 1 + size; m.common == commonInt {
				m.column.AppendInt32(int32(v))
			} else {
				m.column.AppendInt64(int64(v))
			}
		}
		m.visit = n.visits
		n.absent--
	}
	return b[i:]
}
