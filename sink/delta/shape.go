package delta

import (
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/rows/widen"
)

// A shape turns one of the job's arrays into the table's. It copies only values that it widens.
type shape struct {
	// target has the table's types and spelling of names, and no member that it lacks.
	target  arrow.DataType
	members []*shape
	// from is the array's place among the members of its parent in the job.
	from   int
	widens bool
}

// holder returns the array whose children are the members: for a map, its entries.
func holder(data arrow.ArrayData) arrow.ArrayData {
	if data.DataType().ID() == arrow.MAP {
		return data.Children()[0]
	}
	return data
}

// columns applies the shape of a whole row.
func (s *shape) columns(rec arrow.Record) ([]arrow.Array, error) {
	columns := make([]arrow.Array, len(s.members))
	for i, m := range s.members {
		data, err := m.apply(rec.Column(m.from).Data())
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", rec.ColumnName(m.from), err)
		}
		columns[i] = array.MakeFromData(data)
	}
	return columns, nil
}

func (s *shape) apply(data arrow.ArrayData) (_ arrow.ArrayData, err error) {
	if s.widens {
		return widen.Data(data, s.target)
	}
	if !arrow.IsNested(s.target.ID()) {
		return data, nil
	}
	retype := func(data arrow.ArrayData, t arrow.DataType, children ...arrow.ArrayData) arrow.ArrayData {
		return array.NewData(t, data.Len(), data.Buffers(), children, data.NullN(), data.Offset())
	}
	children := make([]arrow.ArrayData, len(s.members))
	for i, m := range s.members {
		if children[i], err = m.apply(holder(data).Children()[m.from]); err != nil {
			return nil, err
		}
	}
	if t, ok := s.target.(*arrow.MapType); ok {
		return retype(data, t, retype(holder(data), t.Elem(), children...)), nil
	}
	return retype(data, s.target, children...), nil
}
