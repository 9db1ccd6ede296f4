package sqldb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// folded is what PostgreSQL makes of a name that SQL has without quotes.
// A name is looked up as written first, and then folded.
func (n Name) folded() Name {
	if n.Quoted {
		return n
	}
	return Name{Schema: lowerASCII(n.Schema), Object: lowerASCII(n.Object)}
}

func lowerASCII(s string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'A' && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}, s)
}

func (postgres) Resolve(ctx context.Context, s *Session, n Name) (Name, error) {
	if n.Schema != "" {
		row, err := s.row(ctx, `SELECT coalesce((SELECT nspname::text FROM pg_namespace WHERE nspname = $1::text), $2::text)`,
			n.Schema, n.folded().Schema)
		if err == nil {
			n.Schema = row[0]
		}
		return n, err
	}
	row, err := s.row(ctx, `SELECT coalesce((
		SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE relname IN ($1, $2) AND pg_table_is_visible(c.oid) ORDER BY relname = $1 DESC LIMIT 1), current_schema())`,
		n.Object, n.folded().Object)
	if err != nil {
		return n, err
	}
	if n.Schema = row[0]; n.Schema == "" {
		return n, errors.New("the search path has no schema that this user may use; write the table as SCHEMA.NAME")
	}
	return n, nil
}

func (postgres) Locate(ctx context.Context, s *Session, n Name) (Table, error) {
	rows, err := s.texts(ctx, `SELECT c.relname, c.oid::text, c.relkind::text, c.relpersistence::text,
			(c.relrowsecurity OR c.relhasrules)::text, has_any_column_privilege(c.oid, 'INSERT')::text,
			has_table_privilege(c.oid, 'INSERT')::text, p.oid::text
		FROM pg_namespace n
		LEFT JOIN pg_class c ON c.relnamespace = n.oid AND c.relname IN ($2, $3)
		LEFT JOIN pg_class p ON p.relnamespace = n.oid AND p.relname = '`+PositionsTable+`'
		WHERE n.nspname = $1 ORDER BY c.relname = $2 DESC`, n.Schema, n.Object, n.folded().Object)
	t := Table{Name: n, Key: n.Object, SchemaExists: len(rows) > 0}
	if actions := s.db.Actions(); Names(actions.Replaces, n.Object) || Names(actions.Creates, n.Object) {
		t.Key = n.folded().Object
	}
	if err != nil || !t.SchemaExists {
		return t, err
	}
	row := rows[0]
	t.Lineage, t.HasPositions = row[7], row[7] != ""
	if t.Exists = row[0] != ""; !t.Exists {
		return t, nil
	}
	t.Name.Object, t.Key, t.ID = row[0], row[0], row[1]
	t.Indirect, t.pinnable = row[4] == "true", row[6] == "true"
	switch {
	case row[2] != "r" && row[2] != "p" && row[2] != "v":
		t.Unfit = "it is not a table of this database, so it cannot commit together with the job's positions"
	case row[3] != "p":
		t.Unfit = "it is unlogged, so a crash would empty it and keep the job's positions; run ALTER TABLE … SET LOGGED"
	case row[5] != "true":
		t.Unfit = "this user may not insert into it; grant INSERT"
	}
	return t, nil
}

// Pin matters because binary COPY carries no types: after a column's change,
// it would read the same bytes as another value.
func (p postgres) Pin(ctx context.Context, s *Session, t Table) error {
	if !t.pinnable {
		return nil
	}
	return s.Exec(ctx, "LOCK TABLE ONLY "+t.Name.SQL(p)+" IN ROW EXCLUSIVE MODE")
}

// Columns leaves nulls to the database where a trigger may fill them.
func (p postgres) Columns(ctx context.Context, s *Session, t Table) ([]Column, error) {
	rows, err := s.texts(ctx, `SELECT attname, format_type(atttypid, atttypmod), atttypid::text, atttypmod::text,
			(attnotnull AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = attrelid AND tgtype & 7 = 7))::text,
			(atthasdef OR attidentity <> '' OR typdefault IS NOT NULL)::text, (attgenerated <> '')::text,
			coalesce((SELECT collname FROM pg_collation c WHERE c.oid = attcollation AND NOT collisdeterministic),
				(SELECT b.typname FROM pg_type b WHERE b.oid IN (atttypid, pg_type.typbasetype) AND b.typname = 'citext'))::text
		FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
		WHERE attrelid = $1::text::oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, t.ID)
	columns := make([]Column, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		row := rows[i]
		columns[i] = Column{Name: row[0], NotNull: row[4] == "true", Defaulted: row[5] == "true", Generated: row[6] == "true", Loose: row[7]}
		columns[i].Type, err = p.lookUpType(ctx, s, row[1], uint32(number(row[2])), int(number(row[3])))
	}
	return columns, err
}

// number reads a number from a catalog, where a null is zero.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func (postgres) UniqueKeys(ctx context.Context, s *Session, t Table) ([]UniqueKey, error) {
	rows, err := s.texts(ctx, `SELECT relname, attname, '' FROM pg_index
		JOIN pg_class ON pg_class.oid = indexrelid
		JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])
		WHERE indrelid = $1::text::oid AND indisunique AND indimmediate AND indisvalid AND indpred IS NULL AND indexprs IS NULL
		ORDER BY relname`, t.ID)
	return uniqueKeys(rows), err
}

func (p postgres) Undefer(ctx context.Context, s *Session, t Table) ([]ForeignKey, error) {
	others, err := s.texts(ctx, `SELECT conname FROM pg_constraint
		WHERE conrelid = $1::text::oid AND condeferred AND contype <> 'f'`, t.ID)
	for i := 0; i < len(others) && err == nil; i++ {
		err = s.Exec(ctx, "SET CONSTRAINTS "+Name{Schema: t.Name.Schema, Object: others[i][0]}.SQL(p)+" IMMEDIATE")
	}
	if err != nil {
		return nil, err
	}
	rows, err := s.texts(ctx, `SELECT conname, nspname, relname, child.attname, parent.attname FROM pg_constraint
		JOIN pg_class ON pg_class.oid = confrelid JOIN pg_namespace ON pg_namespace.oid = relnamespace
		CROSS JOIN unnest(conkey, confkey) pair (child, parent)
		JOIN pg_attribute child ON child.attrelid = conrelid AND child.attnum = pair.child
		JOIN pg_attribute parent ON parent.attrelid = confrelid AND parent.attnum = pair.parent
		WHERE conrelid = $1::text::oid AND condeferrable AND contype = 'f' AND NOT relispartition ORDER BY conname`, t.ID)
	return foreignKeys(rows), err
}

// Call tells a procedure from a function, which is selected from.
func (p postgres) Call(ctx context.Context, s *Session, n Name, args int) (string, error) {
	rows, err := s.texts(ctx, `SELECT nspname, proname, prokind::text FROM pg_proc JOIN pg_namespace n ON n.oid = pronamespace
		WHERE proname IN ($1, $2) AND (nspname IN ($3, $4) OR $3 = '' AND pg_function_is_visible(pg_proc.oid))
		ORDER BY proname = $1 DESC, nspname = $3 DESC, pronargs = $5 DESC LIMIT 1`,
		n.Object, n.folded().Object, n.Schema, n.folded().Schema, args)
	if err != nil || len(rows) == 0 {
		return "", cmp.Or(err, noRoutine(n))
	}
	verb := "SELECT"
	if rows[0][2] == "p" {
		verb = "CALL"
	}
	return fmt.Sprintf("%s %s(%s)", verb, Name{Schema: rows[0][0], Object: rows[0][1]}.SQL(p), Placeholders(p, 0, args)), nil
}

// ErrNoRoutine is wrapped by the error for a call to a name that does not exist.
var ErrNoRoutine = errors.New("the database has no procedure or function")

func noRoutine(n Name) error {
	return fmt.Errorf("%w named %s; create it, or correct the name, which takes no parentheses: arguments go in args", ErrNoRoutine, n)
}
