package rowcodec

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/rows/column"
)

// A KeyDecoder adds to a builder what [Column.AppendKey] made of a value of its
// type, or of a narrower one. A zero comes back without its sign.
type KeyDecoder struct {
	id       arrow.Type
	width    int
	into     *column.Builder
	children []KeyDecoder
}

// NewKeyDecoders returns one for each builder. None may hold a map.
func NewKeyDecoders(into []*column.Builder) []KeyDecoder {
	decoders := make([]KeyDecoder, len(into))
	for i, b := range into {
		t := b.Field().Type
		decoders[i] = KeyDecoder{id: t.ID(), width: widthOf(t), into: b, children: NewKeyDecoders(b.Children())}
	}
	return decoders
}

// Decode adds the value that data starts with, and returns what follows it.
func (d *KeyDecoder) Decode(data []byte) []byte {
	b, null := d.into, data[0] == 0
	data = data[1:]
	switch {
	case null:
		b.AppendNull()
		return data
	case arrow.IsSignedInteger(d.id):
		n, used := binary.Varint(data)
		var wide [8]byte
		binary.LittleEndian.PutUint64(wide[:], uint64(n))
		appendFixed(b, wide[:d.width])
		return data[used:]
	case d.id == arrow.FLOAT32:
		b.AppendFloat32(float32(math.Float64frombits(binary.LittleEndian.Uint64(data))))
		return data[8:]
	case d.width > 0:
		appendFixed(b, data[:d.width])
		return data[d.width:]
	case d.id == arrow.STRUCT:
		for i := range d.children {
			data = d.children[i].Decode(data)
		}
		b.EndStruct()
		return data
	}
	n, used := binary.Uvarint(data)
	data = data[used:]
	if d.id != arrow.LIST {
		b.AppendBytes(data[:n])
		return data[n:]
	}
	for range n {
		data = d.children[0].Decode(data)
	}
	b.EndList()
	return data
}
