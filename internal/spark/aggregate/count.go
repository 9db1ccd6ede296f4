package aggregate

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/rows/column"
)

// counts counts the rows without a null argument, or those whose argument is true.
type counts struct {
	onlyTrue bool
	rows     []int64
	nulls    nullFilter
}

func (c *counts) resize(n int) { c.rows = resized(c.rows, n) }
func (c *counts) size() int    { return 8 * len(c.rows) }

func (c *counts) update(groups []int32, args []arrow.Array, _ []Turn) {
	if c.onlyTrue {
		c.nulls.groups = whereTrue(c.nulls.groups, groups, args[0].(*array.Boolean))
		groups = c.nulls.groups
	} else {
		groups = c.nulls.apply(groups, args...)
	}
	rows := c.rows
	for _, g := range groups {
		if g >= 0 {
			rows[g]++
		}
	}
}

func (c *counts) fold(group int32, r *reader) {
	r.data = nil
	c.rows[group]++
}

// store writes the count.
func (c *counts) store(to []byte, group int32) []byte { return appendCount(to, c.rows[group]) }
func (c *counts) merge(group int32, r *reader)        { r.addCount(&c.rows[group]) }

func (c *counts) result(b *column.Builder, group int32) error {
	b.AppendInt64(c.rows[group])
	return nil
}
