package aggregate

import (
	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/rows/column"
)

// A folder is an accumulator that also takes encoded values, which are not null.
type folder interface {
	accumulator
	fold(group int32, r *reader)
}

// distinct gives a function each of a group's values once.
type distinct struct {
	sets sets
	// counted has the members that the caller keeps. A result is made in whole.
	counted, whole folder
	reader         reader
	scratch        []byte
}

func (d *distinct) resize(n int) {
	d.sets.resize(n)
	d.counted.resize(n)
}

func (d *distinct) size() int { return d.sets.size() + d.counted.size() }

func (d *distinct) update(groups []int32, args []arrow.Array, turns []Turn) {
	d.sets.update(groups, args, turns)
}

func (d *distinct) take(group int32, visit func(member []byte) error) error {
	members := d.sets.list(group)
	d.sets.remove(group)
	for _, m := range members {
		if err := visit(m); err != nil {
			return err
		}
	}
	return nil
}

func (d *distinct) fold(group int32, member []byte) error {
	return d.foldInto(d.counted, group, member)
}

func (d *distinct) foldInto(f folder, group int32, member []byte) error {
	d.reader = reader{data: member}
	f.fold(group, &d.reader)
	return d.reader.end()
}

// store writes the function's own form for the members that the caller keeps, and then the set.
func (d *distinct) store(to []byte, group int32) []byte {
	return d.sets.store(d.counted.store(to, group), group)
}

func (d *distinct) merge(group int32, r *reader) {
	d.counted.merge(group, r)
	d.sets.merge(group, r)
}

func (d *distinct) result(b *column.Builder, group int32) error {
	members, ok := d.sets.listWithinLimit(group)
	if !ok {
		return d.sets.limit.error()
	}
	if len(members) == 0 {
		return d.counted.result(b, group)
	}
	d.whole.resize(0)
	d.whole.resize(1)
	d.scratch = d.counted.store(d.scratch[:0], group)
	d.reader = reader{data: d.scratch}
	d.whole.merge(0, &d.reader)
	for _, m := range members {
		if err := d.foldInto(d.whole, 0, m); err != nil {
			return err
		}
	}
	return d.whole.result(b, 0)
}
