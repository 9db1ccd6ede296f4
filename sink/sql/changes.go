package sql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/sqldb"
	"github.com/weir/weir/sink"
)

// A staged change has flags, in columns after its provenance. The first says
// that it is a delete, and flag 1+i that slot i keeps its value.
const (
	deleteFlag     = 0
	flagsPerColumn = 62
)

// hasChanges reports whether a row may depend on those before it.
func (c Config) hasChanges() bool { return c.DeleteField != "" || c.Unchanged != "" }

// numbers lists the stage's columns after the fields.
func (r *route) numbers() []string {
	numbers := slices.Clone(provenance)
	for i := 0; r.config.hasChanges() && i*flagsPerColumn <= len(r.layout.slots); i++ {
		numbers = append(numbers, fmt.Sprint("weir_flags", i))
	}
	return numbers
}

// flag is zero in a staged row s that lacks it.
func flag(n int) string {
	return fmt.Sprintf("(s.weir_flags%d & %d)", n/flagsPerColumn, int64(1)<<(n%flagsPerColumn))
}

// sameKey pairs the staged row s with a row of the table, or of its graves.
// SQLite takes the collation of the left operand.
func (r *route) sameKey(other string) string {
	var terms []string
	for i, s := range r.layout.slots {
		if s.key {
			terms = append(terms, fmt.Sprintf("s.%s = %s.%s", r.aliases[i], other, r.dialect.Quote(s.to.Name)))
		}
	}
	return strings.Join(terms, " AND ")
}

// notOlder holds unless the other row's sequence is above that of s.
func (r *route) notOlder(other string, m sqldb.Merge) string {
	if m.Sequence == "" {
		return "TRUE"
	}
	return fmt.Sprintf("(%[1]s.%[2]s IS NULL OR %[1]s.%[2]s <= s.%[3]s)", other, r.dialect.Quote(m.Sequence), r.aliasesOf(isSequence)[0])
}

// highestFirst is the order within a key of the staged rows s.
func (r *route) highestFirst(before ...string) string {
	staged := func(c string) string { return "s." + c }
	return fmt.Sprintf("OVER (PARTITION BY %s ORDER BY %s DESC)", sqldb.List(r.aliasesOf(isKey), ", ", staged),
		strings.Join(append(before, sqldb.List(r.order(), " DESC, ", staged)), ", "))
}

// applyChanges gives the table what the staged rows s that meet a condition
// would, one after another. Every delete runs first, even one that a later row
// undoes: that resets the columns which the job does not write, and frees
// unique values for other keys.
func (r *route) applyChanges(ctx context.Context, condition string) error {
	m := r.newMerge()
	deletes := condition + " AND " + flag(deleteFlag) + " <> 0"
	var statements []string
	if r.deleted {
		statements = append(statements, sqldb.Remove(r.dialect, m.Table, m.Key, r.stage,
			r.sameKey("weir_stored")+" AND "+r.notOlder("weir_stored", m)+" AND "+deletes))
	}
	from := r.stage + " s"
	if r.hasGraves() {
		if r.deleted {
			statements = append(statements, r.bury(m, deletes)...)
		}
		from += fmt.Sprintf(" LEFT JOIN %s weir_grave ON %s", r.graves().SQL(r.dialect), r.sameKey("weir_grave"))
		condition += " AND " + r.notOlder("weir_grave", m)
	}
	if slices.Contains(r.kept, true) {
		from += fmt.Sprintf(" LEFT JOIN %s weir_old ON %s", m.Table, r.sameKey("weir_old"))
		condition += " AND " + r.notOlder("weir_old", m)
	}
	values := make([]string, len(r.aliases))
	for i, alias := range r.aliases {
		if values[i] = "s." + alias; r.kept[i] {
			// The last value that a row gave, or else the stored one.
			values[i] = fmt.Sprintf("FIRST_VALUE(CASE WHEN %s = 0 THEN s.%s ELSE weir_old.%s END) %s",
				flag(1+i), alias, r.dialect.Quote(m.Columns[i]), r.highestFirst(flag(1+i)))
		}
		values[i] += " AS " + alias
	}
	m.Rows = fmt.Sprintf("SELECT %s FROM (SELECT %s, %s AS weir_gone, ROW_NUMBER() %s AS weir_rank FROM %s WHERE %s) ranked "+
		"WHERE weir_rank = 1 AND weir_gone = 0",
		strings.Join(r.aliases, ", "), strings.Join(values, ", "), flag(deleteFlag), r.highestFirst(), from, condition)
	return r.tx.ExecAll(ctx, append(statements, r.dialect.Merge(m)...)...)
}

// applyInOrder finds the changes that the database refuses. Since a change
// depends on those before it, none can be tried as it arrives; they are tried
// at the end, in order, and the next attempt refuses those that failed.
func (r *route) applyInOrder(ctx context.Context) error {
	found := 0
	moves := slices.SortedFunc(slices.Values(r.batch.Moves), func(a, b sink.Move) int { return a.Key.Compare(b.Key) })
	for partition, m := range moves {
		// The halves depend only on the batch, so the next attempt finds nothing new.
		var apply func(from, to int64) error
		apply = func(from, to int64) error {
			condition := fmt.Sprintf("s.weir_partition = %d", partition)
			if from > m.From.Offset {
				condition += fmt.Sprint(" AND s.weir_offset >= ", from)
			}
			if to < m.To.Offset {
				condition += fmt.Sprint(" AND s.weir_offset < ", to)
			}
			failure, err := r.tx.Try(ctx, func() error { return r.applyChanges(ctx, condition) })
			_, blamed := r.blame.reasons[m.Key][from]
			switch {
			case err != nil || failure == nil:
				return err
			case !r.blamesRow(failure), to-from <= 1 && blamed:
				return failure
			case to-from <= 1:
				r.blame.add(m.Key, from, failure.Error())
				found++
				return nil
			}
			middle := from + (to-from)/2
			if err := apply(from, middle); err != nil {
				return err
			}
			return apply(middle, to)
		}
		if err := apply(m.From.Offset, m.To.Offset); err != nil {
			return err
		}
	}
	if found > 0 {
		return sqldb.Transient(fmt.Errorf("the database refused %d changes, which the next attempt will leave out", found))
	}
	return nil
}
