package delta

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
)

// A shape turns one of the job's arrays into the table's, without copying values.
type shape struct {
	path string
	// target has the table's spelling of names, and no member that it lacks.
	target  arrow.DataType
	members []*shape
	// from is the array's place among the members of its parent in the job.
	from     int
	required bool
}

// holder returns the array whose children are the members: for a map, its entries.
func holder(data arrow.ArrayData) arrow.ArrayData {
	if data.DataType().ID() == arrow.MAP {
		return data.Children()[0]
	}
	return data
}

func (s *shape) apply(data arrow.ArrayData) arrow.ArrayData {
	if len(s.members) == 0 {
		return data
	}
	retype := func(data arrow.ArrayData, t arrow.DataType, children ...arrow.ArrayData) arrow.ArrayData {
		return array.NewData(t, data.Len(), data.Buffers(), children, data.NullN(), data.Offset())
	}
	children := make([]arrow.ArrayData, len(s.members))
	for i, m := range s.members {
		children[i] = m.apply(holder(data).Children()[m.from])
	}
	if t, ok := s.target.(*arrow.MapType); ok {
		return retype(data, t, retype(holder(data), t.Elem(), children...))
	}
	return retype(data, s.target, children...)
}

// mayLack reports whether any row could have a null that the table forbids.
func (s *shape) mayLack(data arrow.ArrayData) bool {
	for _, m := range s.members {
		if m.mayLack(holder(data).Children()[m.from]) {
			return true
		}
	}
	return s.required && data.NullN() != 0
}

// lacks returns the path of a forbidden null in one row, or "".
func (s *shape) lacks(data arrow.ArrayData, row int) string {
	row += data.Offset()
	if valid := data.Buffers()[0]; valid != nil && valid.Len() > 0 && bitutil.BitIsNotSet(valid.Bytes(), row) {
		if s.required {
			return s.path
		}
		return ""
	}
	from, until := row, row+1
	if id := s.target.ID(); id == arrow.LIST || id == arrow.MAP {
		offsets := arrow.GetData[int32](data.Buffers()[1].Bytes())
		if from, until = int(offsets[row]), int(offsets[row+1]); id == arrow.MAP {
			from, until = from+holder(data).Offset(), until+holder(data).Offset()
		}
	}
	for _, m := range s.members {
		for at := from; at < until; at++ {
			if path := m.lacks(holder(data).Children()[m.from], at); path != "" {
				return path
			}
		}
	}
	return ""
}
