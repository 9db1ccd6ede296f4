package aggregate

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/spark/expr/decimal"
)

const (
	takesIgnoreNulls = "x[, ignoreNulls]"
	takesPercentage  = "x, percentage[, accuracy]"
)

var functions = map[string]function{
	"count":                 {"*", 0, math.MaxInt, bindCount},
	"count_if":              {"condition", 1, 1, bindCountIf},
	"sum":                   {"x", 1, 1, bindStatistic(sum)},
	"try_sum":               {"x", 1, 1, bindStatistic(sum)},
	"avg":                   {"x", 1, 1, bindStatistic(mean)},
	"mean":                  {"x", 1, 1, bindStatistic(mean)},
	"try_avg":               {"x", 1, 1, bindStatistic(mean)},
	"variance":              {"x", 1, 1, bindStatistic(varSamp)},
	"var_samp":              {"x", 1, 1, bindStatistic(varSamp)},
	"var_pop":               {"x", 1, 1, bindStatistic(varPop)},
	"std":                   {"x", 1, 1, bindStatistic(stddevSamp)},
	"stddev":                {"x", 1, 1, bindStatistic(stddevSamp)},
	"stddev_samp":           {"x", 1, 1, bindStatistic(stddevSamp)},
	"stddev_pop":            {"x", 1, 1, bindStatistic(stddevPop)},
	"min":                   {"x", 1, 1, bindExtreme(least)},
	"max":                   {"x", 1, 1, bindExtreme(greatest)},
	"min_by":                {"x, ordering", 2, 2, bindExtremeBy(least)},
	"max_by":                {"x, ordering", 2, 2, bindExtremeBy(greatest)},
	"bool_and":              {"condition", 1, 1, bindLogical(least)},
	"every":                 {"condition", 1, 1, bindLogical(least)},
	"bool_or":               {"condition", 1, 1, bindLogical(greatest)},
	"any":                   {"condition", 1, 1, bindLogical(greatest)},
	"some":                  {"condition", 1, 1, bindLogical(greatest)},
	"first":                 {takesIgnoreNulls, 1, 2, bindByTurn(least)},
	"first_value":           {takesIgnoreNulls, 1, 2, bindByTurn(least)},
	"any_value":             {takesIgnoreNulls, 1, 2, bindByTurn(least)},
	"last":                  {takesIgnoreNulls, 1, 2, bindByTurn(greatest)},
	"last_value":            {takesIgnoreNulls, 1, 2, bindByTurn(greatest)},
	"collect_list":          {"x", 1, 1, bindCollect},
	"array_agg":             {"x", 1, 1, bindCollect},
	"collect_set":           {"x", 1, 1, bindCollect},
	"approx_count_distinct": {"x[, relativeSD]", 1, 2, bindApproxCount},
	"percentile_approx":     {takesPercentage, 2, 3, bindPercentile},
	"approx_percentile":     {takesPercentage, 2, 3, bindPercentile},
}

// An end is the end of an order that a function looks for.
type end string

const (
	least    end = "min"
	greatest end = "max"
)

func bindCount(f *Func, c Call) error {
	if len(c.Args) == 0 {
		if c.Distinct {
			return errors.New("count(DISTINCT) needs the columns to compare; write count(DISTINCT a, b)")
		}
		f.spell(c, "1")
	}
	for _, a := range c.Args {
		f.inputs = append(f.inputs, anyType(a))
	}
	f.result, f.notNull = arrow.PrimitiveTypes.Int64, true
	return f.fold(c, "count", func() folder { return &counts{} })
}

func bindCountIf(f *Func, c Call) error {
	f.inputs = []arrow.DataType{arrow.FixedWidthTypes.Boolean}
	f.result, f.notNull = arrow.PrimitiveTypes.Int64, true
	f.form, f.start = "count of true", func() accumulator { return &counts{onlyTrue: true} }
	return errors.Join(condition(c), noDistinct(c))
}

func bindStatistic(s statistic) binder {
	return func(f *Func, c Call) error {
		t, err := number(c, c.Args[0])
		switch {
		case err != nil:
			return err
		case s <= mean && !arrow.IsFloating(t.ID()):
			return bindTotal(f, c, t, s == mean)
		}
		f.inputs, f.result = []arrow.DataType{arrow.PrimitiveTypes.Float64}, arrow.PrimitiveTypes.Float64
		form := "float sum"
		if s > mean {
			form = "float sum and squares"
		}
		return f.fold(c, form, func() folder { return &moments{statistic: s} })
	}
}

// bindTotal is for the sum or the mean of integers or decimals.
func bindTotal(f *Func, c Call, t arrow.DataType, isMean bool) error {
	f.inputs = []arrow.DataType{t}
	var scale int32
	switch d, isDecimal := t.(*arrow.Decimal128Type); {
	case isDecimal && isMean:
		scale, f.result = d.Scale, boundedDecimal(d.Precision+4, d.Scale+4)
	case isDecimal:
		scale, f.result = d.Scale, boundedDecimal(d.Precision+10, d.Scale)
	case isMean:
		f.result = arrow.PrimitiveTypes.Float64
	default:
		f.result = arrow.PrimitiveTypes.Int64
	}
	return f.fold(c, fmt.Sprint("sum of scale ", scale), func() folder {
		return &sums{mean: isMean, try: strings.HasPrefix(c.Name, "try_"), scale: scale, to: f.result}
	})
}

func boundedDecimal(precision, scale int32) arrow.DataType {
	return &arrow.Decimal128Type{Precision: min(precision, decimal.MaxPrecision), Scale: min(scale, decimal.MaxPrecision)}
}

func bindExtreme(e end) binder {
	return func(f *Func, c Call) error {
		f.seek(e, anyType(c.Args[0]))
		return canCompare(c, f.result)
	}
}

func bindLogical(e end) binder {
	return func(f *Func, c Call) error {
		f.seek(e, arrow.FixedWidthTypes.Boolean)
		return condition(c)
	}
}

// seek makes f the least or the greatest of values of a type.
func (f *Func) seek(e end, t arrow.DataType) {
	f.inputs, f.result, f.form = []arrow.DataType{t}, t, string(e)+" "+formOf(t)
	f.start = func() accumulator {
		if fits64(t) {
			return &extremes{flip: uint64(-oneIf(e == least))}
		}
		hasFloats := holds(t, arrow.FLOAT32, arrow.FLOAT64)
		return &picks{ranking: ranking{greatest: e == greatest, byValue: true, skipNulls: true, rankIsValue: !hasFloats}}
	}
}

func bindExtremeBy(e end) binder {
	return func(f *Func, c Call) error {
		f.inputs = []arrow.DataType{anyType(c.Args[0]), anyType(c.Args[1])}
		f.pick(c.Name, ranking{greatest: e == greatest, byValue: true, byTurn: true, skipNulls: true})
		return errors.Join(canCompare(c, f.inputs[1]), noDistinct(c))
	}
}

func bindByTurn(e end) binder {
	return func(f *Func, c Call) (err error) {
		ignoreNulls := false
		if len(c.Args) > 1 {
			ignoreNulls, err = setting{c, c.Args[1], "second argument", "true to ignore nulls, or false"}.boolean()
		}
		ignoreNulls = ignoreNulls || c.IgnoreNulls
		f.inputs = []arrow.DataType{anyType(c.Args[0])}
		f.pick(fmt.Sprintf("%s turn, ignoring nulls %t", e, ignoreNulls), ranking{greatest: e == greatest, byTurn: true, skipNulls: ignoreNulls})
		f.spell(c, c.Args[0].Text)
		return errors.Join(err, noDistinct(c))
	}
}

// pick makes f the first argument of the best row.
func (f *Func) pick(form string, r ranking) {
	f.result, f.ordered, f.form = f.inputs[0], true, form+" "+formOf(f.inputs...)
	f.start = func() accumulator { return &picks{ranking: r} }
}

func bindCollect(f *Func, c Call) error {
	t := anyType(c.Args[0])
	f.inputs, f.result, f.notNull = []arrow.DataType{t}, arrow.ListOf(t), true
	if c.Name == "array_agg" {
		f.name = "collect_list"
	}
	if c.Name == "collect_set" || c.Distinct {
		f.form, f.start = "set "+formOf(t), func() accumulator { return &collected{sets: sets{limit: collectLimit}} }
		return canCompare(c, t)
	}
	f.form, f.start = "list "+formOf(t), func() accumulator { return &listed{limit: collectLimit} }
	f.ordered = true
	return nil
}

func bindApproxCount(f *Func, c Call) (err error) {
	deviation := 0.05
	if len(c.Args) > 1 {
		deviation, err = setting{c, c.Args[1], "relative deviation", "a number from 0.001 to 0.39"}.number(0.001, 0.39)
		if err != nil {
			return err
		}
	}
	// Spark has as many registers.
	precision := int(math.Ceil(2 * math.Log2(1.106/deviation)))
	f.inputs = []arrow.DataType{anyType(c.Args[0])}
	f.result, f.notNull = arrow.PrimitiveTypes.Int64, true
	f.form = fmt.Sprintf("hyperloglog %d %s", precision, formOf(f.inputs...))
	f.start = func() accumulator { return &hyperLogLog{precision: precision} }
	f.spell(c, c.Args[0].Text)
	return nil
}

func bindPercentile(f *Func, c Call) (err error) {
	t := c.Args[0].Type
	if t.ID() != arrow.DATE32 && t.ID() != arrow.TIMESTAMP {
		if t, err = number(c, c.Args[0]); err != nil {
			return wrongType(c, c.Args[0], "a number, a date or a timestamp")
		}
	}
	percentages, err := setting{c, c.Args[1], "percentage", "a number from 0 to 1, or an array of them"}.numbers(0, 1)
	if err != nil {
		return err
	}
	accuracy := 10000.0
	if len(c.Args) > 2 {
		s := setting{c, c.Args[2], "accuracy", "a whole number from 1 to 2147483647"}
		if accuracy, err = s.number(1, math.MaxInt32); err != nil || accuracy != math.Trunc(accuracy) {
			return s.mistake()
		}
	} else {
		f.spell(c, append(textsOf(c.Args), "10000")...)
	}
	f.inputs, f.result = []arrow.DataType{t}, t
	if c.Args[1].Type.ID() == arrow.LIST {
		f.result = arrow.ListOf(t)
	}
	limit := min(max(int(accuracy), minBuckets), maxBuckets)
	f.form = fmt.Sprintf("histogram %d %s", limit, formOf(t))
	f.start = func() accumulator {
		return &percentiles{percentages: percentages, accuracy: int(accuracy), limit: limit}
	}
	return noDistinct(c)
}
