package aggregate

import (
	"encoding/binary"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/rows/column"
)

// extremes keeps the greatest or the least of values that fit 64 bits. [picks] takes the others.
type extremes struct {
	// flip is all ones for the least, so that the greatest key always wins.
	flip  uint64
	best  []extreme
	keys  []uint64
	nulls nullFilter
}

type extreme struct {
	key uint64
	any bool
}

// fits64 reports whether extremes takes values of a type.
func fits64(t arrow.DataType) bool {
	if d, isDecimal := t.(*arrow.Decimal128Type); isDecimal {
		return d.Precision <= 18
	}
	_, isFixed := t.(arrow.FixedWidthDataType)
	return isFixed
}

func (e *extremes) resize(n int) { e.best = resized(e.best, n) }
func (e *extremes) size() int    { return 16 * len(e.best) }

func (e *extremes) update(groups []int32, args []arrow.Array, _ []Turn) {
	e.keys = resized(e.keys, len(groups))
	fillKeys(e.keys, args[0])
	for row, g := range e.nulls.apply(groups, args[0]) {
		if g >= 0 {
			e.offer(g, e.keys[row])
		}
	}
}

func (e *extremes) offer(group int32, key uint64) {
	e.best[group] = extreme{max(e.best[group].key, key^e.flip), true}
}

// fillKeys gives each row its floatKey or intKey.
func fillKeys(keys []uint64, a arrow.Array) {
	switch a := a.(type) {
	case *array.Boolean:
		for row := range keys {
			keys[row] = intKey(oneIf(a.Value(row)))
		}
	case *array.Int8:
		fillIntKeys(keys, a.Int8Values())
	case *array.Int16:
		fillIntKeys(keys, a.Int16Values())
	case *array.Int32:
		fillIntKeys(keys, a.Int32Values())
	case *array.Int64:
		fillIntKeys(keys, a.Int64Values())
	case *array.Date32:
		fillIntKeys(keys, a.Date32Values())
	case *array.Timestamp:
		fillIntKeys(keys, a.TimestampValues())
	case *array.Decimal128:
		for row := range keys {
			keys[row] = intKey(int64(a.Value(row).LowBits()))
		}
	case *array.Float32:
		for row := range keys {
			keys[row] = floatKey(float64(a.Value(row)))
		}
	case *array.Float64:
		for row := range keys {
			keys[row] = floatKey(a.Value(row))
		}
	}
}

func fillIntKeys[T integer](keys []uint64, values []T) {
	for row := range keys {
		keys[row] = intKey(int64(values[row]))
	}
}

// store writes a 0, or else a 1 and, as a varint, the integer that has the value's key.
func (e *extremes) store(to []byte, group int32) []byte {
	if !e.best[group].any {
		return append(to, null)
	}
	return binary.AppendVarint(append(to, present), int64(e.best[group].key^e.flip^1<<63))
}

func (e *extremes) merge(group int32, r *reader) {
	if r.upTo(present) == present {
		e.offer(group, intKey(r.varint()))
	}
}

func (e *extremes) result(b *column.Builder, group int32) error {
	if e.best[group].any {
		return appendNumber(b, e.best[group].key^e.flip)
	}
	b.AppendNull()
	return nil
}
