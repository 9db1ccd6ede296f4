package expr

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/column"
)

// ready loads any pending array. A vector that is loaded may share the array's
// memory, so it is never written to in any other way.
func (v *vector) ready() *vector {
	if v.pending != nil {
		v.load(v.pending)
		v.pending = nil
	}
	return v
}

// readyAll leaves nothing pending in v or its parts.
func (v *vector) readyAll() {
	for _, p := range v.ready().parts {
		p.readyAll()
	}
}

func (v *vector) load(a arrow.Array) {
	n := a.Len()
	v.clearNulls()
	v.null = sized(v.null, n)
	if a.NullN() > 0 {
		v.anyNull = true
		unpack(v.null, a.NullBitmapBytes(), a.Data().Offset(), 0)
	}
	switch a := a.(type) {
	case *array.Int64:
		v.ints = a.Int64Values()
	case *array.Timestamp:
		v.ints = arrow.GetData[int64](arrow.GetBytes(a.TimestampValues()))
	case *array.Float64:
		v.floats = a.Float64Values()
	case *array.Decimal128:
		v.decimals = a.Values()
	case *array.Int8:
		v.ints = widen(v.ints, a.Int8Values())
	case *array.Int16:
		v.ints = widen(v.ints, a.Int16Values())
	case *array.Int32:
		v.ints = widen(v.ints, a.Int32Values())
	case *array.Date32:
		v.ints = widen(v.ints, a.Date32Values())
	case *array.Float32:
		v.floats = widen(v.floats, a.Float32Values())
	case *array.Boolean:
		if v.resize(n); n > 0 {
			unpack(v.bools, a.Data().Buffers()[1].Bytes(), a.Data().Offset(), 1)
		}
	case *array.String, *array.Binary:
		v.loadTexts(a.Data())
	case *array.Map:
		v.loadLists(a.Data(), a.Keys(), a.Items())
	case *array.List:
		v.loadLists(a.Data(), a.ListValues())
	case *array.Struct:
		v.resize(n)
		for i := range int32(n) {
			v.spans[i] = span{v, i, i + 1}
		}
		for k, p := range v.parts {
			p.pending = a.Field(k)
		}
	}
}

// unpack marks the bits that equal want.
func unpack(dst []bool, bits []byte, offset int, want byte) {
	for i := range dst {
		at := uint(offset + i)
		dst[i] = bits[at/8]>>(at%8)&1 == want
	}
}

func widen[W int64 | float64, N ~int8 | ~int16 | ~int32 | float32](dst []W, src []N) []W {
	dst = sized(dst, len(src))
	for i, x := range src {
		dst[i] = W(x)
	}
	return dst
}

// endsOf gives where the first row starts, and where each ends.
func endsOf(data arrow.ArrayData) (start int32, ends []int32) {
	if data.Len() == 0 {
		return 0, nil
	}
	offsets := arrow.GetData[int32](data.Buffers()[1].Bytes())[data.Offset():]
	return offsets[0], offsets[1 : data.Len()+1]
}

func (v *vector) loadTexts(data arrow.ArrayData) {
	var all string
	if content := data.Buffers()[2]; content != nil {
		all = view(content.Bytes())
	}
	start, ends := endsOf(data)
	v.resize(len(ends))
	texts := v.texts[:len(ends)]
	for i, end := range ends {
		texts[i], start = all[start:end], end
	}
}

func (v *vector) loadLists(data arrow.ArrayData, parts ...arrow.Array) {
	start, ends := endsOf(data)
	v.resize(len(ends))
	for i, end := range ends {
		v.spans[i], start = span{v, start, end}, end
	}
	for k, p := range parts {
		v.parts[k].pending = p
	}
}

// store appends rows from to to of v to a column.
func (e *Evaluator) store(b *column.Builder, t *typ, v *vector, from, to int32) {
	e.spend(8 * int(to-from))
	for from < to {
		end := to
		if v.anyNull {
			for end = from; end < to && !v.null[end]; {
				end++
			}
		}
		if e.storeValues(b, t, v, from, end); end < to {
			e.spend(8 * t.size)
			b.AppendNull()
		}
		from = end + 1
	}
}

// storeValues is store for rows that are not null.
func (e *Evaluator) storeValues(b *column.Builder, t *typ, v *vector, from, to int32) {
	switch t.kind {
	case kBool:
		for _, x := range v.bools[from:to] {
			b.AppendBool(x)
		}
	case kByte:
		for _, x := range v.ints[from:to] {
			b.AppendInt8(int8(x))
		}
	case kShort:
		for _, x := range v.ints[from:to] {
			b.AppendInt16(int16(x))
		}
	case kInt, kDate:
		for _, x := range v.ints[from:to] {
			b.AppendInt32(int32(x))
		}
	case kLong, kNTZ, kTimestamp:
		for _, x := range v.ints[from:to] {
			b.AppendInt64(x)
		}
	case kFloat:
		for _, x := range v.floats[from:to] {
			b.AppendFloat32(float32(x))
		}
	case kDouble:
		for _, x := range v.floats[from:to] {
			b.AppendFloat64(x)
		}
	case kDecimal:
		for _, x := range v.decimals[from:to] {
			b.AppendDecimal(x)
		}
	case kString, kBinary:
		for _, x := range v.texts[from:to] {
			e.spend(len(x))
			b.AppendString(x)
		}
	default:
		for _, s := range v.spans[from:to] {
			for k, child := range b.Children() {
				e.store(child, t.parts[k], s.part(k), s.from, s.to)
			}
			switch t.kind {
			case kArray:
				b.EndList()
			case kMap:
				b.EndMap()
			default:
				b.EndStruct()
			}
		}
	}
}
