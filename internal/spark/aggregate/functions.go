package aggregate

import (
	"fmt"
	"math"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/spark/expr/decimal"
)

var functions = map[string]function{
	"count": {"*", 0, math.MaxInt, bindCount},
	"sum":   {"x", 1, 1, bindSum},
}

func bindCount(f *Func, c Call) error {
	if len(c.Args) == 0 {
		if c.Distinct {
			return errDistinctStar
		}
		f.spell(c, "1")
	}
	for _, a := range c.Args {
		f.inputs = append(f.inputs, anyType(a))
	}
	f.result, f.notNull = arrow.PrimitiveTypes.Int64, true
	return f.fold(c, "count", func() folder { return &counts{} })
}

func bindSum(f *Func, c Call) error {
	t, err := number(c, c.Args[0])
	if err != nil {
		return err
	}
	f.inputs, f.result = []arrow.DataType{t}, arrow.PrimitiveTypes.Int64
	var scale int32
	if d, ok := t.(*arrow.Decimal128Type); ok {
		scale, f.result = d.Scale, &arrow.Decimal128Type{Precision: min(d.Precision+10, decimal.MaxPrecision), Scale: d.Scale}
	} else if arrow.IsFloating(t.ID()) {
		return fmt.Errorf("%s does not take floats yet", c.Name)
	}
	return f.fold(c, fmt.Sprintf("sum scale %d", scale), func() folder { return &sums{scale: scale, to: f.result} })
}
