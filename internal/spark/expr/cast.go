package expr

import (
	"math"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/weir/weir/internal/spark/expr/decimal"
)

// castFunctions are the types that may be called, as in int(x).
var castFunctions = strings.Fields("boolean tinyint smallint int bigint float double decimal string binary date timestamp")

func init() {
	for _, name := range castFunctions {
		define(name, 1, 1, func(b *binder, args []*node) *node { return b.cast(args[0], b.parseType(name), false) })
	}
}

// cast converts x. With try, a value that does not convert becomes null.
func (b *binder) cast(x *node, to *typ, try bool) *node {
	outer := b.try
	b.try = try
	defer func() { b.try = outer }()
	n := b.convert(x, to)
	if grain, ok := b.castGrain(x.typ, to); ok {
		n.keep(x, grain)
	}
	if x.secret && n.doom != "" {
		// A parameter that does not suit its place is a mistake even in a branch.
		b.refuseDoomed(n)
	}
	return n
}

func (b *binder) convert(x *node, to *typ) *node {
	from := x.typ
	switch {
	case from.equal(to):
		return x
	case from.kind == kNull:
		return b.strict(to, func(*call, []int32) {}, x)
	case from.integral() && to.integral() && from.kind < to.kind, from == tFloat && to == tDouble,
		from == tString && to == tBinary, from.interval() && from.kind == to.kind:
		return b.retype(x, to)
	case from.kind == to.kind && !from.atomic() && len(from.parts) == len(to.parts):
		return b.convertNested(x, to)
	case from.kind == kTimestamp && to.kind == kDecimal:
		return b.convert(b.strict(decimalOf(19, 6), pure1(decimal128.FromI64), x), to)
	case from.kind == kTimestamp && to.floating():
		return b.convert(b.strict(tDouble, pure1(func(t int64) float64 { return float64(t) / microsPerSecond }), x), to)
	case from.kind == kBool && to.numeric():
		return b.convert(b.strict(tByte, pure1(func(v bool) int64 { return int64(oneIf(v)) }), x), to)
	case from.kind == kTimestamp && to.integral():
		return b.convert(b.apply("unix_seconds", x), to)
	case from.interval() && to.integral():
		return b.convert(b.strict(tLong, pure1(func(v int64) int64 { return v / from.to.Size() }), x), to)
	case from.interval() && to.kind == kDecimal:
		return b.convert(b.intervalAsDecimal(x), to)
	}
	k := castKernel(from, to)
	if k == nil {
		hint := ""
		if from.numeric() && to.temporal() || from.temporal() && to.numeric() {
			hint = "; go by way of TIMESTAMP, or use unix_date or date_from_unix_date"
		} else if from == tString && !to.atomic() {
			hint = "; use from_json or split"
		}
		b.fail("cannot cast %s to %s%s", from, to, hint)
	}
	if to.temporal() {
		k = inYears(k)
	}
	return b.strict(to, k, x)
}

// retype gives x another type that has the same values in a vector.
func (b *binder) retype(x *node, to *typ) *node {
	return b.finish(&node{typ: to, args: []*node{x}, eval: func(c *call, rows []int32) *vector { return c.args[0].run(rows) }})
}

func (b *binder) convertNested(x *node, to *typ) *node {
	converting := func(k int) *lambda {
		return b.lambda(x, nil, func(p []*node) *node { return b.convert(p[k], to.parts[k]) })
	}
	switch to.kind {
	case kArray:
		return b.transform(x, converting(0))
	case kMap:
		return b.transformMap(x, converting(0), converting(1))
	}
	return b.let(x, func(x *node) *node {
		fields := make([]*node, len(to.parts))
		for k, t := range to.parts {
			fields[k] = b.convert(b.part(x, k), t)
		}
		return b.apply("if", b.apply("isnotnull", x), b.structure(to.names, fields))
	})
}

// castKernel gives nil for a cast that Spark's ANSI mode refuses.
func castKernel(from, to *typ) kernel {
	switch {
	case from.kind == kBinary && to.kind == kString:
		return map1(func(_ *call, s string) (string, error) { return s, failIf(!utf8.ValidString(s), errNotUTF8) })
	case to.kind == kString:
		return each(func(c *call, i int32) error {
			c.out.texts[i] = c.keep(c.e.appendValue(c.text, from, c.in[0], i, len(c.text)+c.e.memory))
			return failIf(from.parts != nil && !utf8.ValidString(c.out.texts[i]), errNotUTF8)
		})
	case from.kind == kString:
		return parsing(to)
	case from.temporal() && to.temporal():
		return convertingTime(from, to)
	case from.integral():
		return fromInteger(to)
	case from.floating():
		return fromFloat(to)
	case from.kind == kDecimal:
		return fromDecimal(from.scale, to)
	}
	return nil
}

func fromInteger(to *typ) kernel {
	most, overflow := to.most(), overflowOf(to)
	switch {
	case to.kind == kBool:
		return pure1(func(v int64) bool { return v != 0 })
	case to.integral():
		return map1(func(_ *call, v int64) (int64, error) { return v, failIf(v > most || v < ^most, overflow) })
	case to.kind == kFloat:
		return pure1(func(v int64) float64 { return float64(float32(v)) })
	case to.kind == kDouble:
		return func(c *call, rows []int32) {
			x, out := c.in[0].ints, c.out.floats
			for _, i := range rows {
				out[i] = float64(x[i])
			}
		}
	case to.kind == kDecimal:
		return map1(func(c *call, v int64) (decimal.Num, error) {
			d := c.e.calc.Rescale(decimal128.FromI64(v), 0, to.scale, decimal.Down)
			return d, failIf(!decimal.Fits(d, to.precision), overflow)
		})
	case to.kind == kTimestamp:
		return map1(func(_ *call, v int64) (int64, error) { return fromSeconds(v) })
	}
	return nil
}

func finite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }

// saturate cuts v to an integer as Java does: NaN is 0, and the ends hold.
func saturate(v float64) int64 {
	switch {
	case math.IsNaN(v):
		return 0
	case v >= math.MaxInt64:
		return math.MaxInt64
	}
	return int64(max(v, math.MinInt64))
}

func fromFloat(to *typ) kernel {
	most, overflow := to.most(), overflowOf(to)
	switch {
	case to.kind == kBool:
		return pure1(func(v float64) bool { return v != 0 })
	case to.integral():
		return map1(func(_ *call, v float64) (int64, error) {
			v = math.Trunc(v)
			return saturate(v), failIf(math.IsNaN(v) || v > float64(most) || v < float64(^most), overflow)
		})
	case to.floating():
		return pure1(to.narrow)
	case to.kind == kDecimal:
		return map1(func(c *call, v float64) (d decimal.Num, _ error) {
			if !finite(v) {
				return d, errNull
			}
			d = c.e.calc.FromFloat(v, to.scale)
			return d, failIf(!decimal.Fits(d, to.precision), overflow)
		})
	case to.kind == kTimestamp:
		return map1(func(_ *call, v float64) (int64, error) {
			return saturate(v * microsPerSecond), failIf(!finite(v), errYears)
		})
	}
	return nil
}

func fromDecimal(scale int32, to *typ) kernel {
	most, overflow := to.most(), overflowOf(to)
	switch {
	case to.kind == kBool:
		return pure1(func(v decimal.Num) bool { return v.Sign() != 0 })
	case to.integral(), to.kind == kTimestamp:
		digits := int32(6 * oneIf(to.kind == kTimestamp))
		return map1(func(c *call, d decimal.Num) (int64, error) {
			v, ok := decimal.Int64(c.e.calc.Rescale(d, scale, digits, decimal.Down))
			return v, failIf(!ok || v > most || v < ^most, overflow)
		})
	case to.floating():
		return map1(func(c *call, d decimal.Num) (float64, error) { return c.e.calc.Float(d, scale, to.bits()), nil })
	case to.kind == kDecimal:
		return map1(func(c *call, d decimal.Num) (decimal.Num, error) {
			d = c.e.calc.Rescale(d, scale, to.scale, decimal.HalfUp)
			return d, failIf(!decimal.Fits(d, to.precision), overflow)
		})
	}
	return nil
}
