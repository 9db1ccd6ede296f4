package sql

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/conn/sqldb"
	"github.com/weir/weir/sink"
)

// A staged change has flags, in its last columns.
const (
	deleteFlag = iota
	// partialFlag marks a row that is nothing without a stored one, and
	// optionalFlag such a row that may be left out then.
	partialFlag
	optionalFlag
	// borrowFlag marks a row that leaves its key's sequence as it was.
	borrowFlag
	// keptFlag + i says that slot i keeps its value.
	keptFlag

	flagsPerColumn = 62
)

// hasChanges reports whether a row may depend on those before it.
func (c Config) hasChanges() bool { return c.DeleteField != "" || c.Unchanged != "" }

// Deletes implements sink.Deleter.
func (s *tableSink) Deletes() bool { return s.config.DeleteField != "" }

// numbers lists the stage's columns after the fields.
func (r *route) numbers() []string {
	numbers := slices.Clone(provenance)
	if r.config.Mode == Upsert {
		numbers = append(numbers, timeColumn)
	}
	for i := 0; r.takesChanges() && i*flagsPerColumn < keptFlag+len(r.layout.slots); i++ {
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
		if r.turn.has(i) {
			terms = append(terms, fmt.Sprintf("%s.%s IS NULL", other, r.dialect.Quote(s.to.Name)))
		} else if s.key {
			terms = append(terms, fmt.Sprintf("s.%s = %s.%s", r.aliases[i], other, r.dialect.Quote(s.to.Name)))
		}
	}
	return strings.Join(terms, " AND ")
}

// notStored holds if the staged row s has found no row weir_old in the table.
func (r *route) notStored(m sqldb.Merge) string {
	if valued := m.Valued(); len(valued) > 0 {
		return fmt.Sprintf("weir_old.%s IS NULL", r.dialect.Quote(valued[0]))
	}
	return fmt.Sprintf("NOT EXISTS (SELECT 1 FROM %s weir_any WHERE %s)", m.Table, r.sameKey("weir_any"))
}

// notOlder holds unless the other row's sequence is above that of s.
func (r *route) notOlder(other string, m sqldb.Merge) string {
	if m.Sequence == "" {
		return "TRUE"
	}
	return fmt.Sprintf("(%[1]s.%[2]s IS NULL OR %[1]s.%[2]s <= s.%[3]s)", other, r.dialect.Quote(m.Sequence), r.aliasesOf(isSequence)[0])
}

// applyChanges gives the table what the staged rows s that meet a condition
// would, one after another. Every delete runs first, even one that a later row
// undoes: that resets the columns which the job does not write, and frees
// unique values for other keys.
func (r *route) applyChanges(ctx context.Context, condition string) error {
	m := r.newMerge()
	from := r.sequenced(m, condition)
	if r.deleted {
		if err := r.applyDeletes(ctx, m, from, condition); err != nil {
			return err
		}
	}
	if r.hasGraves() {
		from += r.lookUp(r.graves().SQL(r.dialect), "weir_grave")
		condition += " AND " + r.notOlder("weir_grave", m)
	}
	gone := flag(deleteFlag)
	if r.partial {
		from += r.lookUp(m.Table, "weir_old")
		condition += " AND " + r.notOlder("weir_old", m)
		// The last whole row says whether the key has a row, or else the table does.
		gone = fmt.Sprintf("FIRST_VALUE(CASE WHEN %s = 0 THEN %s WHEN %s THEN 1 ELSE 0 END) %s",
			flag(partialFlag), gone, r.notStored(m), r.highestFirst(flag(partialFlag)))
		if err := r.blameBaseless(ctx, gone, from+" WHERE "+condition); err != nil {
			return err
		}
	}
	values := make([]string, len(r.aliases))
	for i, alias := range r.aliases {
		values[i] = staged(alias)
		if r.kept[i] {
			// The last value that a row gave, or else the stored one.
			values[i] = fmt.Sprintf("FIRST_VALUE(CASE WHEN %s = 0 THEN s.%s ELSE weir_old.%s END) %s",
				flag(keptFlag+i), alias, r.dialect.Quote(m.Columns[i]), r.highestFirst(flag(keptFlag+i)))
		}
		values[i] += " AS " + alias
	}
	m.Rows = fmt.Sprintf("SELECT %s FROM (SELECT %s, %s AS weir_gone, ROW_NUMBER() %s AS weir_rank FROM %s WHERE %s) ranked "+
		"WHERE weir_rank = 1 AND weir_gone = 0",
		strings.Join(r.aliases, ", "), strings.Join(values, ", "), gone, r.highestFirst(), from, condition)
	return r.tx.ExecAll(ctx, r.dialect.Merge(m)...)
}

// applyDeletes buries first, since a delete may borrow the sequence of the row that it removes.
func (r *route) applyDeletes(ctx context.Context, m sqldb.Merge, from, condition string) error {
	deletes := condition + " AND " + flag(deleteFlag) + " <> 0"
	var statements []string
	if r.hasGraves() {
		statements = r.bury(m, from, deletes)
	}
	on := r.sameKey("weir_stored") + " AND " + r.notOlder("weir_stored", m) + " AND " + deletes
	return r.tx.ExecAll(ctx, append(statements, sqldb.Remove(r.dialect, m, strings.TrimSuffix(from, " s"), on))...)
}

// blameBaseless finds the rows s that would keep the values of a row that is
// gone, and that no whole row follows.
func (r *route) blameBaseless(ctx context.Context, gone, rows string) error {
	query := fmt.Sprintf("SELECT weir_partition, weir_offset FROM (SELECT s.weir_partition, s.weir_offset, "+
		"%s AS weir_gone, %s AS weir_optional, MIN(%s) %s AS weir_partial FROM %s) ranked "+
		"WHERE weir_gone <> 0 AND weir_optional = 0 AND weir_partial <> 0 LIMIT %d",
		gone, flag(optionalFlag), flag(partialFlag), r.highestFirst(), rows, maxBlamed)
	return r.tx.Query(ctx, func(rows *sql.Rows) error {
		var partition, offset int64
		if err := rows.Scan(&partition, &offset); err != nil {
			return err
		}
		r.blame.add(r.partitions[partition], offset, sink.ErrNothingKept.Error())
		r.blamed++
		return nil
	}, query)
}
