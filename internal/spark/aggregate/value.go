package aggregate

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/weir/weir/internal/rows/column"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/internal/spark/expr/decimal"
)

// Values are kept as bytes that sort as Spark sorts the values, and of which
// none is the start of another. A null is a 0. The others are:
//
//	integer, decimal, date, time, boolean  a byte for sign and length, then the bytes that matter
//	float           a 1 and the eight bytes of floatKey
//	string, binary  a 1, the bytes with a 255 after each 0, and then 0, 0
//	array, map      a 1, a 1 before each element or entry, and then a 0
//	struct          a 1 and the members
const (
	null, present = 0, 1
	// zero starts the integer 0. Each byte of a larger one adds 1 to it.
	zero = 0x80
)

// An encoder adds the value of one row.
type encoder func(to []byte, row int) []byte

// encoderOf reads an array. With oneZero it writes -0.0 as 0.0, as comparing needs.
func encoderOf(a arrow.Array, oneZero bool) encoder {
	encode := contentEncoder(a, oneZero)
	if a.NullN() == 0 {
		return encode
	}
	return func(to []byte, row int) []byte {
		if a.IsNull(row) {
			return append(to, null)
		}
		return encode(to, row)
	}
}

func contentEncoder(a arrow.Array, oneZero bool) encoder {
	switch a := a.(type) {
	case *array.Boolean:
		return func(to []byte, row int) []byte { return appendInt(to, oneIf(a.Value(row))) }
	case *array.Int8:
		return intEncoder(a.Int8Values())
	case *array.Int16:
		return intEncoder(a.Int16Values())
	case *array.Int32:
		return intEncoder(a.Int32Values())
	case *array.Int64:
		return intEncoder(a.Int64Values())
	case *array.Date32:
		return intEncoder(a.Date32Values())
	case *array.Timestamp:
		return intEncoder(a.TimestampValues())
	case *array.Decimal128:
		return func(to []byte, row int) []byte { return appendDecimal(to, a.Value(row)) }
	case *array.Float32:
		return floatEncoder(a.Float32Values(), oneZero)
	case *array.Float64:
		return floatEncoder(a.Float64Values(), oneZero)
	case *array.String:
		return func(to []byte, row int) []byte {
			return endText(append(append(to, present), a.Value(row)...), len(to)+1)
		}
	case *array.Binary:
		return func(to []byte, row int) []byte {
			return endText(append(append(to, present), a.Value(row)...), len(to)+1)
		}
	case *array.Map:
		return listEncoder(a, rowEncoder([]arrow.Array{a.Keys(), a.Items()}, oneZero))
	case *array.List:
		return listEncoder(a, encoderOf(a.ListValues(), oneZero))
	}
	s := a.(*array.Struct)
	members := make([]arrow.Array, s.NumField())
	for i := range members {
		members[i] = s.Field(i)
	}
	encode := rowEncoder(members, oneZero)
	return func(to []byte, row int) []byte { return encode(append(to, present), row) }
}

// rowEncoder writes the values of several arrays, one after another.
func rowEncoder(arrays []arrow.Array, oneZero bool) encoder {
	if len(arrays) == 1 {
		return encoderOf(arrays[0], oneZero)
	}
	encoders := make([]encoder, len(arrays))
	for i, a := range arrays {
		encoders[i] = encoderOf(a, oneZero)
	}
	return func(to []byte, row int) []byte {
		for _, encode := range encoders {
			to = encode(to, row)
		}
		return to
	}
}

func listEncoder(a array.ListLike, element encoder) encoder {
	return func(to []byte, row int) []byte {
		to = append(to, present)
		for at, end := a.ValueOffsets(row); at < end; at++ {
			to = element(append(to, present), int(at))
		}
		return append(to, 0)
	}
}

type integer interface {
	~int8 | ~int16 | ~int32 | ~int64
}

func intEncoder[T integer](values []T) encoder {
	return func(to []byte, row int) []byte { return appendInt(to, int64(values[row])) }
}

func floatEncoder[T float32 | float64](values []T, oneZero bool) encoder {
	return func(to []byte, row int) []byte {
		v := float64(values[row])
		if oneZero && v == 0 {
			v = 0
		}
		return binary.BigEndian.AppendUint64(append(to, present), floatKey(v))
	}
}

func oneIf(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

func appendInt(to []byte, v int64) []byte {
	sign := signOf(uint64(v))
	n := (bits.Len64(uint64(v)^sign) + 7) / 8
	to = append(to, byte(zero+n)^byte(sign))
	return binary.BigEndian.AppendUint64(to, uint64(v)<<(64-8*n))[:len(to)+n]
}

func appendDecimal(to []byte, v decimal.Num) []byte {
	if small, fits := decimal.Int64(v); fits {
		return appendInt(to, small)
	}
	high := uint64(v.HighBits())
	n := (bits.Len64(high^signOf(high)) + 7) / 8
	to = append(to, byte(zero+8+n)^byte(signOf(high)))
	to = binary.BigEndian.AppendUint64(to, high<<(64-8*n))[:len(to)+n]
	return binary.BigEndian.AppendUint64(to, v.LowBits())
}

// integer reads what appendInt or appendDecimal wrote, after its first byte.
func (r *reader) integer(head byte) decimal.Num {
	var sign uint64
	if head < zero {
		sign, head = math.MaxUint64, ^head
	}
	if head > zero+16 {
		r.fail()
	}
	high, low := sign, sign
	for _, b := range r.take(int(head - zero)) {
		high, low = high<<8|low>>56, low<<8|uint64(b)
	}
	return decimal128.New(int64(high), low)
}

// floatKey gives bits that sort as Spark sorts floats, with every NaN alike and
// last, except that -0.0 is before 0.0.
func floatKey(v float64) uint64 {
	b := math.Float64bits(v)
	if math.IsNaN(v) {
		b = 0x7ff8 << 48
	}
	return b ^ (signOf(b) | 1<<63)
}

func keyFloat(key uint64) float64 { return math.Float64frombits(key ^ (signOf(^key) | 1<<63)) }

// endText escapes the text that starts at from, and ends it.
func endText(to []byte, from int) []byte {
	zeros := bytes.Count(to[from:], []byte{0})
	end := len(to)
	to = append(to, make([]byte, zeros+2)...)
	for at := end - 1; zeros > 0; at-- {
		if to[at] == 0 {
			to[at+zeros] = 255
			zeros--
		}
		to[at+zeros] = to[at]
	}
	return to
}

// A decoder adds encoded values to builders.
type decoder struct {
	reader
	unescaped []byte
	// unfit is the error of a number that its builder cannot hold.
	unfit error
}

// decode adds the one value that data holds.
func (d *decoder) decode(b *column.Builder, data []byte) error {
	d.reader, d.unfit = reader{data: data}, nil
	d.value(b)
	return cmp.Or(d.end(), d.unfit)
}

func (d *decoder) value(b *column.Builder) {
	head := d.byte()
	if head == null {
		b.AppendNull()
		return
	}
	switch id := b.Field().Type.ID(); id {
	case arrow.DECIMAL128:
		b.AppendDecimal(d.integer(head))
	case arrow.FLOAT32, arrow.FLOAT64:
		d.unfit = cmp.Or(d.unfit, appendNumber(b, d.uint64()))
	case arrow.STRING, arrow.BINARY:
		b.AppendBytes(d.text())
	case arrow.STRUCT:
		d.members(b)
		b.EndStruct()
	case arrow.LIST, arrow.MAP:
		for d.byte() == present {
			d.members(b)
		}
		if id == arrow.MAP {
			b.EndMap()
		} else {
			b.EndList()
		}
	default:
		d.unfit = cmp.Or(d.unfit, appendNumber(b, intKey(int64(d.integer(head).LowBits()))))
	}
}

func (d *decoder) members(b *column.Builder) {
	for _, member := range b.Children() {
		d.value(member)
	}
}

func (d *decoder) text() []byte {
	d.unescaped = d.unescaped[:0]
	for {
		end := bytes.IndexByte(d.data, 0)
		if end < 0 {
			d.fail()
			return nil
		}
		d.unescaped = append(d.unescaped, d.take(end+1)...)
		if d.byte() == 0 {
			return d.unescaped[:len(d.unescaped)-1]
		}
	}
}

// intKey gives bits that sort as the integers do.
func intKey(v int64) uint64 { return uint64(v) ^ 1<<63 }

// appendNumber adds a value of at most 64 bits, given as its floatKey or intKey.
// It returns an [*Error] for an integer that was stored when its column was wider.
func appendNumber(b *column.Builder, key uint64) error {
	t, v := b.Field().Type, int64(key^1<<63)
	added := v
	switch t.ID() {
	case arrow.FLOAT32:
		b.AppendFloat32(float32(keyFloat(key)))
	case arrow.FLOAT64:
		b.AppendFloat64(keyFloat(key))
	case arrow.BOOL:
		b.AppendBool(v != 0)
	case arrow.INT8:
		b.AppendInt8(int8(v))
		added = int64(int8(v))
	case arrow.INT16:
		b.AppendInt16(int16(v))
		added = int64(int16(v))
	case arrow.INT32, arrow.DATE32:
		b.AppendInt32(int32(v))
		added = int64(int32(v))
	case arrow.DECIMAL128:
		b.AppendDecimal(decimal128.FromI64(v))
	default:
		b.AppendInt64(v)
	}
	if added != v {
		return &Error{Reason: fmt.Sprintf("has an earlier value that overflows %s; CAST the argument to BIGINT", ddl.FormatType(t))}
	}
	return nil
}
