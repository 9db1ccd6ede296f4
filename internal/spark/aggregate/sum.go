package aggregate

import (
	"encoding/binary"
	"fmt"
	"math/big"
	"math/bits"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/weir/weir/internal/rows/column"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/internal/spark/expr/decimal"
)

// A total is a sum of integers or of decimals without their point. Its 192 bits
// hold that of as many as can be counted.
type total struct {
	low, middle, high uint64
	rows              int64
}

func (t *total) add(low, middle, high uint64) {
	var carry uint64
	t.low, carry = bits.Add64(t.low, low, 0)
	t.middle, carry = bits.Add64(t.middle, middle, carry)
	t.high, _ = bits.Add64(t.high, high, carry)
}

func (t *total) addDecimal(v decimal.Num) {
	t.add(v.LowBits(), uint64(v.HighBits()), signOf(uint64(v.HighBits())))
	t.rows++
}

// signOf gives the word that extends a signed one.
func signOf(word uint64) uint64 { return uint64(int64(word) >> 63) }

func (t *total) decimal() (v decimal.Num, fits bool) {
	return decimal128.New(int64(t.middle), t.low), t.high == signOf(t.middle)
}

func (t *total) int64() (v int64, fits bool) {
	return int64(t.low), t.middle == signOf(t.low) && t.high == t.middle
}

func (t *total) big() *big.Int {
	z := big.NewInt(int64(t.high))
	for _, word := range []uint64{t.middle, t.low} {
		z.Lsh(z, 64).Add(z, new(big.Int).SetUint64(word))
	}
	return z
}

// sums gives the sum or the mean of integers or decimals.
type sums struct {
	mean bool
	// try makes a result that overflows null.
	try bool
	// scale is that of the values, and to the type of the result.
	scale  int32
	to     arrow.DataType
	totals []total
	nulls  nullFilter
	calc   decimal.Calc
}

func (s *sums) resize(n int) { s.totals = resized(s.totals, n) }
func (s *sums) size() int    { return 32 * len(s.totals) }

func (s *sums) update(groups []int32, args []arrow.Array, _ []Turn) {
	groups = s.nulls.apply(groups, args[0])
	switch a := args[0].(type) {
	case *array.Int8:
		addIntegers(s.totals, groups, a.Int8Values())
	case *array.Int16:
		addIntegers(s.totals, groups, a.Int16Values())
	case *array.Int32:
		addIntegers(s.totals, groups, a.Int32Values())
	case *array.Int64:
		addIntegers(s.totals, groups, a.Int64Values())
	default:
		totals, values := s.totals, a.(*array.Decimal128).Values()
		for row, g := range groups {
			if g >= 0 {
				t, high := &totals[g], uint64(values[row].HighBits())
				t.add(values[row].LowBits(), high, signOf(high))
				t.rows++
			}
		}
	}
}

func addIntegers[T int8 | int16 | int32 | int64](totals []total, groups []int32, values []T) {
	for row, g := range groups {
		if g >= 0 {
			t, v := &totals[g], uint64(values[row])
			t.add(v, signOf(v), signOf(v))
			t.rows++
		}
	}
}

func (s *sums) fold(group int32, r *reader) { s.totals[group].addDecimal(r.integer(r.byte())) }

// store writes twice the rows, and if there are any, the sum as a varint. For a
// sum beyond 64 bits the first number is odd, and each word is a varint.
func (s *sums) store(to []byte, group int32) []byte {
	t := &s.totals[group]
	if t.rows == 0 {
		return append(to, 0)
	}
	if v, fits := t.int64(); fits {
		return binary.AppendVarint(binary.AppendUvarint(to, uint64(t.rows)<<1), v)
	}
	to = binary.AppendVarint(binary.AppendUvarint(to, uint64(t.rows)<<1|1), int64(t.low))
	return binary.AppendVarint(binary.AppendVarint(to, int64(t.middle)), int64(t.high))
}

func (s *sums) merge(group int32, r *reader) {
	head := r.uvarint()
	if head == 0 {
		return
	}
	t, low := &s.totals[group], uint64(r.varint())
	middle, high := signOf(low), signOf(low)
	if head&1 == 1 {
		middle = uint64(r.varint())
		high = uint64(r.varint())
	}
	t.add(low, middle, high)
	t.rows += int64(head >> 1)
	if t.rows <= 0 {
		r.fail()
	}
}

func (s *sums) result(b *column.Builder, group int32) error {
	t := &s.totals[group]
	to, isDecimal := s.to.(*arrow.Decimal128Type)
	small, isSmall := t.int64()
	switch {
	case t.rows == 0:
		b.AppendNull()
	case isDecimal:
		v, fits := t.decimal()
		if s.mean {
			v, fits = s.divide(t, to.Scale)
		}
		if !fits || !fitsDigits(v, to.Precision) {
			return s.overflow(b, to.Precision < decimal.MaxPrecision)
		}
		b.AppendDecimal(v)
	case s.mean && isSmall:
		b.AppendFloat64(float64(small) / float64(t.rows))
	case s.mean:
		sum, _ := t.big().Float64()
		b.AppendFloat64(sum / float64(t.rows))
	case isSmall:
		b.AppendInt64(small)
	default:
		return s.overflow(b, true)
	}
	return nil
}

// fitsDigits is [decimal.Fits] for any 128 bits: the least of them has no opposite.
func fitsDigits(v decimal.Num, precision int32) bool {
	return v.Abs().Sign() >= 0 && decimal.Fits(v, precision)
}

// divide gives the mean, rounded half up to the scale.
func (s *sums) divide(t *total, scale int32) (v decimal.Num, fits bool) {
	if sum, fits := t.decimal(); fits && fitsDigits(sum, decimal.MaxPrecision) {
		return s.calc.Divide(sum, s.scale, decimal128.FromI64(t.rows), 0, scale, decimal.HalfUp), true
	}
	sum, rows := t.big(), big.NewInt(t.rows)
	sum.Mul(sum, decimal128.GetScaleMultiplier(int(scale-s.scale)).BigInt())
	half := big.NewInt(t.rows / 2 * int64(sum.Sign()))
	sum.Quo(sum.Add(sum, half), rows)
	if sum.BitLen() > 127 {
		return v, false
	}
	return decimal128.FromBigInt(sum), true
}

func (s *sums) overflow(b *column.Builder, canWiden bool) error {
	if s.try {
		b.AppendNull()
		return nil
	}
	remedy := "CAST the argument to DOUBLE or to a DECIMAL with a smaller scale"
	if canWiden {
		remedy = fmt.Sprintf("CAST the argument to DECIMAL(38,%d) or DOUBLE", s.scale)
	}
	try := "try_sum"
	if s.mean {
		try = "try_avg"
	}
	return &Error{Reason: fmt.Sprintf("overflows %s; use %s to get NULL instead, or %s", ddl.FormatType(s.to), try, remedy)}
}
