package parquetscan

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

var errLevels = errors.New("it disagrees with the columns beside it about the number of values")

// assemble makes the column's array, of n slots, from what the cursors have taken.
func (c *column) assemble(n int) (arrow.ArrayData, error) {
	if c.node == nil {
		return array.MakeArrayOfNull(memory.DefaultAllocator, c.target, n).Data(), nil
	}
	valid, nulls, err := c.validity(n)
	if err != nil {
		return nil, c.blame(err)
	}
	buffers := []*memory.Buffer{nil}
	if nulls > 0 {
		buffers[0] = memory.NewBufferBytes(valid)
	}
	if c.node.leaf != nil {
		own, err := c.leafBuffers(valid, n, nulls)
		return array.NewData(c.target, n, append(buffers, own...), nil, nulls, 0), c.blame(err)
	}
	inner := n
	if c.node.kind != arrow.STRUCT {
		offsets := c.offsets(n)
		buffers, inner = append(buffers, memory.NewBufferBytes(arrow.GetBytes(offsets))), int(offsets[n])
	}
	children := make([]arrow.ArrayData, len(c.members))
	for i, m := range c.members {
		if children[i], err = m.assemble(inner); err != nil {
			return nil, err
		}
	}
	if t, isMap := c.target.(*arrow.MapType); isMap {
		if children[0].NullN() > 0 {
			return nil, c.blame(errors.New("a map has a null key"))
		}
		children = []arrow.ArrayData{array.NewData(t.Elem(), inner, []*memory.Buffer{nil}, children, 0, 0)}
	}
	return array.NewData(c.target, n, buffers, children, nulls, 0), nil
}

func (c *column) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("column %s: %w", c.node.path, err)
}

// validity returns the bitmap of the slots that are not null, unless all are so.
func (c *column) validity(n int) (valid []byte, nulls int, err error) {
	leaf, def, rep := c.cursor.pages.leaf, c.cursor.def, c.cursor.rep
	present := c.node.def
	if leaf.rep == 0 { // each entry is a row
		if present == 0 || bytes.Count(def, []byte{leaf.def}) == n {
			return nil, 0, nil
		}
		valid = make([]byte, (n+7)/8)
		for i, level := range def {
			var bit byte
			if level >= present {
				bit = 1
			}
			valid[i>>3] |= bit << (i & 7)
			nulls += int(1 - bit)
		}
		return valid, nulls, nil
	}
	valid = make([]byte, (n+7)/8)
	slot := 0
	for i, level := range def {
		switch {
		case !c.node.slots.begins(level, rep[i]):
			continue
		case slot == n:
			return nil, 0, errLevels
		case level >= present:
			valid[slot>>3] |= 1 << (slot & 7)
		default:
			nulls++
		}
		slot++
	}
	if slot != n {
		return nil, 0, errLevels
	}
	return valid, nulls, nil
}

// offsets says where each of n lists or maps begins among its members.
func (c *column) offsets(n int) []int32 {
	offsets, rep := make([]int32, 0, n+1), c.cursor.rep
	own, inner := c.node.slots, c.node.members[0].slots
	var members int32
	for i, level := range c.cursor.def {
		if own.begins(level, rep[i]) {
			offsets = append(offsets, members)
		}
		if inner.begins(level, rep[i]) {
			members++
		}
	}
	return append(offsets, members)
}

func (c *column) leafBuffers(valid []byte, n, nulls int) (_ []*memory.Buffer, err error) {
	v := c.cursor.taken
	if v.count != n-nulls {
		return nil, errLevels
	}
	for _, convert := range c.conversions {
		if convert == nil {
			continue
		}
		if v, err = convert(v); err != nil {
			return nil, err
		}
	}
	_, varies := c.target.(arrow.BinaryDataType)
	if varies {
		v.varying()
	}
	if nulls > 0 {
		v.spread(valid, n)
	}
	switch {
	case varies:
		return []*memory.Buffer{memory.NewBufferBytes(arrow.GetBytes(v.offsets)), memory.NewBufferBytes(v.data)}, nil
	case c.target.ID() == arrow.BOOL:
		v.data = packBits(v.data)
	}
	return []*memory.Buffer{memory.NewBufferBytes(v.data)}, nil
}
