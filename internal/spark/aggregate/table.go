package aggregate

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/rows/column"
)

// An accumulator holds one function's partial results, one for each group.
type accumulator interface {
	// resize drops the groups from n on, or adds empty ones up to n.
	// Only a size of 0 is ever less than the one before.
	resize(n int)
	// update passes over the rows whose group is negative.
	update(groups []int32, args []arrow.Array, turns []Turn)
	store(to []byte, group int32) []byte
	merge(group int32, r *reader)
	// result returns an [*Error] with only its Reason, or [ErrDamaged].
	result(b *column.Builder, group int32) error
	// size is the bytes in use.
	size() int
}

// A Table holds partial results for groups that are numbered from 0.
// One goroutine uses it at a time.
type Table struct {
	columns      []Column
	accumulators []accumulator
	groups       int

	args     []arrow.Array
	filtered []int32
	reader   reader
}

// NewTable returns a table without groups. It may have no columns.
func NewTable(columns []Column) *Table {
	t := &Table{columns: columns}
	for _, c := range columns {
		t.accumulators = append(t.accumulators, c.Func.start())
	}
	return t
}

// Ordered reports whether [Table.Update] needs the rows' turns.
func (t *Table) Ordered() bool {
	return slices.ContainsFunc(t.columns, func(c Column) bool { return c.Func.ordered })
}

// Grow adds empty groups until there are n.
func (t *Table) Grow(n int) {
	if n > t.groups {
		t.resize(n)
	}
}

// Reset drops every group, and keeps the memory for the next ones.
func (t *Table) Reset() { t.resize(0) }

func (t *Table) resize(n int) {
	t.groups = n
	for _, a := range t.accumulators {
		a.resize(n)
	}
}

// Size gives the bytes that the groups take. Up to as many again are spare room.
func (t *Table) Size() (bytes int) {
	for _, a := range t.accumulators {
		bytes += a.size()
	}
	return bytes
}

// Update folds each row of rec into its group, and passes over those whose group
// is negative. turns is read only if the table is ordered. Nothing of rec is kept.
func (t *Table) Update(rec arrow.Record, groups []int32, turns []Turn) {
	for i, c := range t.columns {
		t.args = t.args[:0]
		for _, at := range c.Args {
			t.args = append(t.args, rec.Column(at))
		}
		taken := groups
		if c.Filter != NoFilter {
			t.filtered = whereTrue(t.filtered, groups, rec.Column(c.Filter).(*array.Boolean))
			taken = t.filtered
		}
		t.accumulators[i].update(taken, t.args, turns)
		clear(t.args)
	}
}

// AppendStored adds the stored form of a group's partial results.
func (t *Table) AppendStored(to []byte, group int32) []byte {
	to = append(to, storedVersion)
	for _, a := range t.accumulators {
		to = a.store(to, group)
	}
	return to
}

// Merge folds a stored form into a group, and keeps none of its memory. The form
// comes from a table whose functions have the same [Func.Form]s. After an
// error, which wraps [ErrDamaged] or [ErrNewer], the table must be reset.
func (t *Table) Merge(group int32, stored []byte) error {
	r := &t.reader
	*r = reader{data: stored}
	switch version := r.byte(); {
	case version > storedVersion:
		return fmt.Errorf("%w: version %d", ErrNewer, version)
	case version != storedVersion:
		return ErrDamaged
	}
	for _, a := range t.accumulators {
		a.merge(group, r)
	}
	return r.end()
}

// AppendResults adds a group's results, one to each builder, or else none. An
// [*Error] is about this group alone, which stays as it is; any other is [ErrDamaged].
func (t *Table) AppendResults(into []*column.Builder, group int32) error {
	for i, a := range t.accumulators {
		rows := into[i].Len()
		if err := a.result(into[i], group); err != nil {
			into[i].Truncate(rows)
			for _, b := range into[:i] {
				b.Truncate(b.Len() - 1)
			}
			if e := (*Error)(nil); errors.As(err, &e) {
				e.Column, e.Call = i, t.columns[i].Func.text
			}
			return err
		}
	}
	return nil
}

// TakeMembers empties a group's set in a [Func.Distinct] column, and visits its
// members in rising order, as bytes. No member is the start of another.
//
// A set is otherwise part of the stored form, and so is written whole each time.
// A caller that stores the members one by one avoids that, and any limit on
// their number: it takes them all before each [Table.AppendStored], and gives
// [Table.CountMember] those that the group has never had.
func (t *Table) TakeMembers(column int, group int32, visit func(member []byte) error) error {
	return t.accumulators[column].(*distinct).take(group, visit)
}

// CountMember folds in a member that [Table.TakeMembers] gave, and does not keep it.
func (t *Table) CountMember(column int, group int32, member []byte) error {
	return t.accumulators[column].(*distinct).fold(group, member)
}

// whereTrue gives the groups, with -1 for the rows whose condition is false or null.
func whereTrue(reuse, groups []int32, condition *array.Boolean) []int32 {
	reuse = append(reuse[:0], groups...)
	hasNulls := condition.NullN() > 0
	for row := range reuse {
		if !condition.Value(row) || hasNulls && condition.IsNull(row) {
			reuse[row] = -1
		}
	}
	return reuse
}

// A nullFilter takes rows with a null out of their groups, so that the loops
// over values need not look for any.
type nullFilter struct{ groups []int32 }

// apply gives the groups, with -1 for the rows that have a null in any of the arrays.
func (f *nullFilter) apply(groups []int32, arrays ...arrow.Array) []int32 {
	for _, a := range arrays {
		if a.NullN() == 0 {
			continue
		}
		f.groups = append(f.groups[:0], groups...)
		groups = f.groups
		valid, offset := a.NullBitmapBytes(), a.Data().Offset()
		for row := range groups {
			at := uint(offset + row)
			groups[row] |= int32(valid[at/8]>>(at%8)&1) - 1
		}
	}
	return groups
}

// resized gives s with n elements, of which the new ones are zero.
func resized[T any](s []T, n int) []T {
	if n <= len(s) {
		return s[:n]
	}
	return append(s, make([]T, n-len(s))...)
}
