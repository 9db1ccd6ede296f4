package aggregate

import (
	"math"
	"math/big"
	"math/bits"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/rows/column"
)

// A statistic is what [moments] makes of its sums.
type statistic uint8

const (
	sum statistic = iota
	mean
	// The others need the squares.
	varSamp
	varPop
	stddevSamp
	stddevPop
)

// The values that no exact sum holds.
const (
	sawPlusInf = 1 << iota
	sawMinusInf
	sawNaN = sawPlusInf | sawMinusInf // their sum
)

// moments gives statistics of DOUBLEs from their exact sum and that of their squares.
type moments struct {
	statistic     statistic
	rows          []int64
	saw           []uint8
	sums, squares exactSums
	nulls         nullFilter
	x, y, z, n    big.Int
}

func (m *moments) needsSquares() bool { return m.statistic > mean }

func (m *moments) resize(n int) {
	m.rows, m.saw = resized(m.rows, n), resized(m.saw, n)
	m.sums.resize(n)
	if m.needsSquares() {
		m.squares.resize(n)
	}
}

func (m *moments) size() int { return 9*len(m.rows) + m.sums.size() + m.squares.size() }

func (m *moments) update(groups []int32, args []arrow.Array, _ []Turn) {
	values := args[0].(*array.Float64).Float64Values()
	for row, g := range m.nulls.apply(groups, args[0]) {
		if g >= 0 {
			m.add(g, values[row])
		}
	}
}

func (m *moments) fold(group int32, r *reader) {
	r.byte()
	m.add(group, keyFloat(r.uint64()))
}

func (m *moments) add(group int32, v float64) {
	m.rows[group]++
	switch {
	case v == 0:
	case math.Abs(v) <= math.MaxFloat64:
		mantissa, shift := split(v)
		by := shift % 64
		m.sums.add(group, []uint64{mantissa << by, mantissa >> (64 - by)}, int(shift/64), v < 0)
		if m.needsSquares() {
			high, low := bits.Mul64(mantissa, mantissa)
			by = 2 * shift % 64
			m.squares.add(group, []uint64{low << by, high<<by | low>>(64-by), high >> (64 - by)}, int(2*shift/64), false)
		}
	case v > 0:
		m.saw[group] |= sawPlusInf
	case v < 0:
		m.saw[group] |= sawMinusInf
	default:
		m.saw[group] |= sawNaN
	}
}

// store writes the rows, a byte for the values that are not finite, the sum and any squares.
func (m *moments) store(to []byte, group int32) []byte {
	to = m.sums.store(append(appendCount(to, m.rows[group]), m.saw[group]), group)
	if m.needsSquares() {
		to = m.squares.store(to, group)
	}
	return to
}

func (m *moments) merge(group int32, r *reader) {
	r.addCount(&m.rows[group])
	m.saw[group] |= uint8(r.upTo(sawNaN))
	m.sums.merge(group, r)
	if m.needsSquares() {
		m.squares.merge(group, r)
	}
}

func (m *moments) result(b *column.Builder, group int32) error {
	rows := m.rows[group]
	divisor := rows
	if m.statistic == varSamp || m.statistic == stddevSamp {
		divisor--
	}
	switch {
	case divisor <= 0:
		b.AppendNull()
	case m.statistic == sum:
		b.AppendFloat64(m.sum(group))
	case m.statistic == mean:
		b.AppendFloat64(m.sum(group) / float64(rows))
	case m.statistic == varSamp, m.statistic == varPop:
		b.AppendFloat64(m.variance(group, divisor))
	default:
		b.AppendFloat64(math.Sqrt(m.variance(group, divisor)))
	}
	return nil
}

func (m *moments) sum(group int32) float64 {
	switch m.saw[group] {
	case sawPlusInf:
		return math.Inf(1)
	case sawMinusInf:
		return math.Inf(-1)
	case sawNaN:
		return math.NaN()
	}
	shift := m.sums.load(&m.x, group)
	v, power := round(&m.x)
	return math.Ldexp(v, power+shift+floatUnit)
}

// variance gives (n Σx² - (Σx)²) / (n divisor). The difference is exact, so a
// large mean takes no digits from it.
func (m *moments) variance(group int32, divisor int64) float64 {
	if m.saw[group] != 0 {
		return math.NaN()
	}
	rows := m.rows[group]
	yShift := 2 * m.sums.load(&m.x, group)
	m.y.Mul(&m.x, &m.x)
	zShift := m.squares.load(&m.x, group)
	m.z.Mul(&m.x, m.n.SetInt64(rows))
	shift := min(yShift, zShift)
	m.y.Lsh(&m.y, uint(yShift-shift))
	m.z.Lsh(&m.z, uint(zShift-shift))
	v, power := round(m.x.Sub(&m.z, &m.y))
	return math.Ldexp(v/(float64(rows)*float64(divisor)), power+shift+2*floatUnit)
}
