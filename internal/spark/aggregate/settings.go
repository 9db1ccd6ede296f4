package aggregate

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/spark/expr/decimal"
)

// A setting is an argument that must be constant. Text counts as the value that
// it spells, since a job's parameters are text.
type setting struct {
	call Call
	arg  Arg
	// name and want are for the message.
	name, want string
}

func (s setting) mistake() error {
	return fmt.Errorf("the %s of %s must be a constant: %s", s.name, s.call.Name, s.want)
}

// numbers gives a number, or the elements of an array, if all lie within the bounds.
func (s setting) numbers(least, most float64) ([]float64, error) {
	a := s.arg.Constant
	if list, isList := a.(*array.List); isList && list.IsValid(0) {
		from, to := list.ValueOffsets(0)
		a = array.NewSlice(list.ListValues(), from, to)
	}
	if a == nil || a.NullN() > 0 || holds(a.DataType(), arrow.DATE32, arrow.TIMESTAMP) {
		return nil, s.mistake()
	}
	values := appendFloats(nil, a, new(decimal.Calc))
	if texts, isText := a.(*array.String); isText {
		for i := range texts.Len() {
			if v, err := strconv.ParseFloat(strings.TrimSpace(texts.Value(i)), 64); err == nil {
				values = append(values, v)
			}
		}
	}
	within := 0
	for _, v := range values {
		within += int(oneIf(least <= v && v <= most))
	}
	if within < a.Len() {
		return nil, s.mistake()
	}
	return values, nil
}

func (s setting) number(least, most float64) (float64, error) {
	if s.arg.Type.ID() == arrow.LIST {
		return 0, s.mistake()
	}
	values, err := s.numbers(least, most)
	if err != nil {
		return 0, err
	}
	return values[0], nil
}

func (s setting) boolean() (bool, error) {
	switch a := s.arg.Constant.(type) {
	case *array.Boolean:
		if a.IsValid(0) {
			return a.Value(0), nil
		}
	case *array.String:
		if v, err := strconv.ParseBool(a.Value(0)); err == nil && a.IsValid(0) {
			return v, nil
		}
	}
	return false, s.mistake()
}
