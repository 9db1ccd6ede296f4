package sqldb

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/internal/conn/sqldb/column"
)

// PositionsTable holds the receipts of the tables in its schema.
const PositionsTable = "weir_positions"

// A Name is that of a table or a routine.
type Name struct {
	// Schema is empty for the session's own.
	Schema, Object string
	// Quoted says that the user asked for exactly this letter case.
	Quoted bool
}

func (n Name) String() string { return strings.TrimPrefix(n.Schema+"."+n.Object, ".") }

// SQL quotes the name.
func (n Name) SQL(d Dialect) string {
	if n.Schema == "" {
		return d.Quote(n.Object)
	}
	return d.Quote(n.Schema) + "." + d.Quote(n.Object)
}

// parseName reads NAME or SCHEMA.NAME, and DATABASE.SCHEMA.NAME for the given
// database. Any other text, such as a topic's name with many dots, is one name.
func parseName(d Dialect, text, database string) (Name, error) {
	parts, quoted := splitName(text)
	if len(parts) == 3 && parts[0] == database && database != "" {
		parts = parts[1:]
	}
	switch {
	case len(parts) == 1:
		return Name{Object: parts[0], Quoted: quoted}, d.CheckName(parts[0])
	case len(parts) != 2:
		return Name{Object: text}, d.CheckName(text)
	}
	if err := d.CheckName(parts[0]); err != nil {
		return Name{}, err
	}
	return Name{parts[0], parts[1], quoted}, d.CheckName(parts[1])
}

// splitName splits at the dots outside quotes.
func splitName(text string) (parts []string, quoted bool) {
	for {
		part, rest, inQuotes := cutQuoted(text)
		if !inQuotes {
			part, _, _ = strings.Cut(text, ".")
			rest = text[len(part):]
		}
		parts, quoted = append(parts, part), quoted || inQuotes
		if rest == "" {
			return parts, quoted
		}
		text = rest[1:]
	}
}

// cutQuoted reads a first part that is wholly in quotes.
func cutQuoted(text string) (part, rest string, ok bool) {
	if text == "" || text[0] != '"' && text[0] != '`' {
		return "", "", false
	}
	quote := text[:1]
	for i := 1; i < len(text); i++ {
		switch rest := text[i+1:]; {
		case text[i] != text[0]:
		case strings.HasPrefix(rest, quote):
			i++
		default:
			return strings.ReplaceAll(text[1:i], quote+quote, quote), rest, rest == "" || rest[0] == '.'
		}
	}
	return "", "", false
}

func checkName(name string, size, limit int, unit string) error {
	switch {
	case name == "" || strings.ContainsRune(name, 0) || !utf8.ValidString(name):
		return fmt.Errorf("%q cannot be a name in SQL", name)
	case size > limit:
		return fmt.Errorf("the name %.80q is longer than the %d %s that the database keeps; choose a shorter one", name, limit, unit)
	}
	return nil
}

// A Table is what the catalog says of a name.
type Table struct {
	Name Name
	// Key is the same for every spelling of the name.
	Key                                string
	Exists, SchemaExists, HasPositions bool

	// ID changes when the table is dropped and created again. IDs can be compared
	// only within one Lineage, the ID of the positions: a restored dump has the
	// same rows under other IDs. See [Session.Dropped].
	ID, Lineage string
	// Indirect says that the table takes INSERT but no bulk load.
	Indirect bool
	// Unfit, unless empty, says why rows cannot be written exactly once.
	Unfit string
	// KeyRule, unless empty, is the setting by which the server creates no table
	// without a primary key.
	KeyRule string

	pinnable, markable bool
}

// Positions names the table that holds this one's receipts.
func (t Table) Positions() Name { return Name{Schema: t.Name.Schema, Object: PositionsTable} }

// A Column is one column of a table.
type Column struct {
	Name string
	Type column.Type
	// NotNull says that a null is refused, or replaced without a word.
	NotNull bool
	// Defaulted says that an insert may leave the column out, and Generated
	// that it must.
	Defaulted, Generated bool
	// Collation is that of an upsert's key, where a copy would not inherit it.
	Collation string
	// Loose, unless empty, names the collation or type by which the column takes
	// texts that differ for equal. In SQLite that is the key's matter: see [Column.Equates].
	Loose string

	affinity string
}

// Equates names the rule by which a key on the column takes different texts for one, or is empty.
func (c Column) Equates() string {
	if c.Collation != "" && !strings.EqualFold(c.Collation, "BINARY") {
		return c.Collation
	}
	return c.Loose
}

// A UniqueKey is a unique index on whole columns and every row.
type UniqueKey struct {
	Name    string
	Columns []string
	// Collations is parallel to Columns. See [Column.Collation].
	Collations []string
}

// A ForeignKey refers from Columns to the ParentColumns of Parent.
type ForeignKey struct {
	Name                   string
	Parent                 Name
	Columns, ParentColumns []string
}

// uniqueKeys groups the rows of a query for index name, column and collation.
func uniqueKeys(rows [][]string) []UniqueKey {
	var keys []UniqueKey
	for _, row := range rows {
		if len(keys) == 0 || keys[len(keys)-1].Name != row[0] {
			keys = append(keys, UniqueKey{Name: row[0]})
		}
		k := &keys[len(keys)-1]
		k.Columns, k.Collations = append(k.Columns, row[1]), append(k.Collations, row[2])
	}
	return keys
}

// foreignKeys groups the rows of a query for constraint name, parent schema,
// parent table, column and parent column.
func foreignKeys(rows [][]string) []ForeignKey {
	var keys []ForeignKey
	for _, row := range rows {
		if len(keys) == 0 || keys[len(keys)-1].Name != row[0] {
			keys = append(keys, ForeignKey{Name: row[0], Parent: Name{Schema: row[1], Object: row[2]}})
		}
		k := &keys[len(keys)-1]
		k.Columns, k.ParentColumns = append(k.Columns, row[3]), append(k.ParentColumns, row[4])
	}
	return keys
}
