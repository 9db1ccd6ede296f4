package sqldb

import (
	"fmt"
	"slices"
)

// A Temporary is a table of the session that copies the types of some columns.
// It has the BIGINT columns Numbers first, and then the copies under Aliases.
type Temporary struct {
	Name    string
	Numbers []string
	Like    Table
	Columns []Column
	Aliases []string
	// Index, unless empty, lists the numbers and aliases to index.
	Index []string
	// Nullable says that a copy must take nulls where its original does not.
	Nullable bool
}

// selection lists the copied columns under their aliases.
func (t Temporary) selection(d Dialect) string {
	items := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		items[i] = d.Quote(c.Name) + " AS " + t.Aliases[i]
	}
	return List(items, ", ", plain)
}

func plain(s string) string { return s }

// A Merge inserts rows into a table, and updates those whose key is there.
type Merge struct {
	// Table is quoted, and Columns are not.
	Table   string
	Columns []string
	// Rows is a query, or a VALUES list if the table has no other unique key,
	// with at most one row for each key. A query's columns are named Aliases.
	Rows    string
	Aliases []string
	// Key is empty for a plain insert.
	Key []string
	// Null lists the columns of the key that are null in all the rows, and match
	// a stored null. The others are null in none. It needs Rows to be a query.
	Null []string
	// Sequence, unless empty, is a column whose stored value must not be higher.
	Sequence string
}

func (m Merge) insert(d Dialect, alias string) string {
	return fmt.Sprintf("INSERT INTO %s%s (%s)", m.Table, alias, List(m.Columns, ", ", d.Quote))
}

// updated lists the columns outside the key.
func (m Merge) updated() []string {
	return slices.DeleteFunc(slices.Clone(m.Columns), func(c string) bool { return slices.Contains(m.Key, c) })
}

// Valued lists the columns of the key that are not null.
func (m Merge) Valued() []string {
	return slices.DeleteFunc(slices.Clone(m.Key), func(c string) bool { return slices.Contains(m.Null, c) })
}

// incoming is a column of Rows, as weir_new.
func (m Merge) incoming(column string) string {
	return "weir_new." + m.Aliases[slices.Index(m.Columns, column)]
}

// sameKey pairs the row weir_new with the row weir_stored.
func (m Merge) sameKey(d Dialect) string {
	return List(m.Key, " AND ", func(c string) string {
		if slices.Contains(m.Null, c) {
			return "weir_stored." + d.Quote(c) + " IS NULL"
		}
		return "weir_stored." + d.Quote(c) + " = " + m.incoming(c)
	})
}

// missing selects the rows whose key the table lacks.
func (m Merge) missing(d Dialect) string {
	return fmt.Sprintf("SELECT * FROM (%s) weir_new WHERE NOT EXISTS (SELECT 1 FROM %s weir_stored WHERE %s)", m.Rows, m.Table, m.sameKey(d))
}

// updateThenInsert is how PostgreSQL and SQLite take keys with nulls, which never
// conflict. insert is the statement up to its rows.
func (m Merge) updateThenInsert(d Dialect, insert string) []string {
	insert += m.missing(d)
	if len(m.updated()) == 0 {
		return []string{insert}
	}
	update := fmt.Sprintf("UPDATE %s AS weir_stored SET %s FROM (%s) weir_new WHERE %s",
		m.Table, List(m.updated(), ", ", func(c string) string { return d.Quote(c) + " = " + m.incoming(c) }), m.Rows, m.sameKey(d))
	if m.Sequence != "" {
		update += " AND (" + m.notOlder(d, m.incoming(m.Sequence)) + ")"
	}
	return []string{update, insert}
}

// notOlder is the condition under which a row replaces the stored one.
func (m Merge) notOlder(d Dialect, incoming string) string {
	return fmt.Sprintf("weir_stored.%[1]s IS NULL OR weir_stored.%[1]s <= %[2]s", d.Quote(m.Sequence), incoming)
}

// onConflict is the clause that PostgreSQL and SQLite share.
func (m Merge) onConflict(d Dialect) string {
	if len(m.Key) == 0 {
		return ""
	}
	clause := fmt.Sprintf(" ON CONFLICT (%s) DO ", List(m.Key, ", ", d.Quote))
	if len(m.updated()) == 0 {
		return clause + "NOTHING"
	}
	clause += "UPDATE SET " + List(m.updated(), ", ", func(c string) string { return d.Quote(c) + " = excluded." + d.Quote(c) })
	if m.Sequence != "" {
		clause += " WHERE " + m.notOlder(d, "excluded."+d.Quote(m.Sequence))
	}
	return clause
}
