package sqldb

import (
	"fmt"

	"github.com/weir/weir/internal/conn/sqldb/script"
)

// Remove returns the statement that deletes the rows of a merge's table, called
// weir_stored, that join a row of another, called s.
func Remove(d Dialect, m Merge, other, on string) string {
	switch d.Syntax() {
	case script.MySQL:
		return fmt.Sprintf("DELETE weir_stored FROM %s s STRAIGHT_JOIN %s weir_stored ON %s", other, m.Table, on)
	case script.Postgres:
		return fmt.Sprintf("DELETE FROM %s weir_stored USING %s s WHERE %s", m.Table, other, on)
	}
	joined := fmt.Sprintf("%s s JOIN %s weir_stored ON %s", other, m.Table, on)
	found := "EXISTS (SELECT 1 FROM " + joined + ")"
	if key := m.Valued(); len(key) > 0 {
		found = fmt.Sprintf("(%s) IN (SELECT %s FROM %s)",
			List(key, ", ", d.Quote), List(key, ", ", func(c string) string { return "weir_stored." + d.Quote(c) }), joined)
	}
	for _, c := range m.Null {
		found += " AND " + d.Quote(c) + " IS NULL"
	}
	return fmt.Sprintf("DELETE FROM %s WHERE %s", m.Table, found)
}

// CreateUnique returns the statements that make a table whose key, which is quoted,
// may have nulls and so cannot be the primary one.
func CreateUnique(d Dialect, t Table, definitions, key []string) []string {
	name, all := t.Name.SQL(d), List(definitions, ", ", plain)+", UNIQUE ("+List(key, ", ", plain)+")"
	if t.KeyRule != "" {
		all += ", weir_id BIGINT INVISIBLE AUTO_INCREMENT PRIMARY KEY"
	}
	statements := []string{d.CreateTable(name, all)}
	if d.Syntax() == script.Postgres {
		// A publication of all tables would otherwise forbid every update.
		statements = append(statements, "ALTER TABLE "+name+" REPLICA IDENTITY FULL")
	}
	return statements
}

// CopyKeyed returns the statements that make an empty table with the types of
// another's key and one more of its columns, and a unique index on the key.
// With nullable, the key takes the nulls that the other's does.
func CopyKeyed(d Dialect, name, like Name, key []string, more string, nullable bool) []string {
	table, keys := name.SQL(d), List(key, ", ", d.Quote)
	selection := fmt.Sprintf("SELECT %s, %s FROM %s LIMIT 0", keys, d.Quote(more), like.SQL(d))
	create := fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s AS %s", table, selection)
	switch d.Syntax() {
	case script.MySQL:
		index := "PRIMARY KEY"
		if nullable {
			index = "weir_id BIGINT AUTO_INCREMENT PRIMARY KEY, UNIQUE"
		}
		return []string{fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s (%s)) ENGINE=InnoDB %s", table, index, keys, selection)}
	case script.Postgres:
		return []string{create, fmt.Sprintf("CREATE UNIQUE INDEX ON %s (%s)", table, keys)}
	}
	index := Name{Schema: name.Schema, Object: name.Object + "_key"}
	return []string{create, fmt.Sprintf("CREATE UNIQUE INDEX %s ON %s (%s)", index.SQL(d), d.Quote(name.Object), keys)}
}
