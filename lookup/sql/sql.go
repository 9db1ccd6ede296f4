// Package sql is a lookup table in PostgreSQL, MySQL, MariaDB or SQLite: a table,
// a view or the result of a query.
package sql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/conn/sqldb"
	"github.com/weir/weir/internal/conn/sqldb/script"
	"github.com/weir/weir/internal/rows/column"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/internal/spark/schemaconv"
	"github.com/weir/weir/lookup"
	"github.com/weir/weir/sink/sql"
)

// Config describes the table. It sets either Table or Query.
type Config struct {
	// Table is NAME or SCHEMA.NAME, and is never read as SQL.
	Table string
	// Query is one SELECT in the database's own SQL. Params gives the value of its :NAME.
	Query  string
	Params func(name string) (value string, ok bool)
	// Schema is Spark DDL for the columns to read. Without it, they are all of
	// them, in the types that Spark's JDBC source gives.
	Schema string
}

type table struct {
	db *sqldb.DB
	// name is set for a table, and query with its args for the other kind.
	name  sqldb.Name
	query string
	args  []string

	schema *arrow.Schema
	// declared says that the schema is the user's, so that any type will do whose values fit it.
	declared bool
	// opened says that the table has been found once.
	opened bool
}

// Check reports the mistakes in a config that show without a connection.
func Check(db *sql.Database, c Config) error {
	_, err := newTable(db, c)
	return err
}

// Open asks the database for the table's columns.
func Open(ctx context.Context, db *sql.Database, c Config) (lookup.Table, error) {
	t, err := newTable(db, c)
	if err != nil {
		return nil, err
	}
	err = t.inSnapshot(ctx, func(r *reading) error {
		if t.declared {
			_, err := r.find(t.schema)
			return err
		}
		t.schema, err = r.schema(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	t.opened = true
	return t, nil
}

func newTable(db *sql.Database, c Config) (t *table, err error) {
	t = &table{db: (*sqldb.DB)(db), declared: c.Schema != ""}
	if t.declared {
		columns, err := schemaconv.Parse(c.Schema, nil)
		if err != nil {
			return nil, fmt.Errorf("schema: %w", err)
		}
		t.schema = columns.Schema
	}
	switch {
	case (c.Table == "") == (c.Query == ""):
		return nil, errors.New("give either a table or a query")
	case c.Query != "":
		return t, t.setQuery(c)
	case strings.HasPrefix(strings.TrimSpace(c.Table), "("):
		return nil, errors.New("a table's name is never read as SQL; give the SELECT as query")
	}
	t.name, err = t.db.Dialect().ParseName(c.Table)
	return t, err
}

func (t *table) setQuery(c Config) error {
	statements, err := script.Split(t.db.Dialect().Syntax(), c.Query)
	if err != nil {
		return err
	}
	if len(statements) != 1 || !slices.Contains([]string{"SELECT", "WITH", "VALUES", "TABLE", ""}, statements[0].Verb) {
		return errors.New("the query must be one SELECT")
	}
	for _, name := range statements[0].Params {
		value, found := "", false
		if c.Params != nil {
			value, found = c.Params(name)
		}
		if !found {
			return fmt.Errorf("the query's parameter :%s has no value; pass --param %[1]s=VALUE", name)
		}
		t.args = append(t.args, value)
	}
	t.query = statements[0].Text(t.db.Dialect().Placeholder)
	return nil
}

func (t *table) Schema() *arrow.Schema { return t.schema }

// String leaves out a query's text, which may hold a secret.
func (t *table) String() string {
	if t.query != "" {
		return "a query in " + t.db.String()
	}
	return t.name.String() + " in " + t.db.String()
}

// A reading is one look at the table, during which its columns stay as they are.
type reading struct {
	*table
	session *sqldb.Session
	// from is what follows FROM.
	from    string
	columns []sqldb.ResultColumn
	// key has the columns of a unique key, if the table has one.
	key []string
}

func (t *table) inSnapshot(ctx context.Context, use func(*reading) error) error {
	if t.db.Absent() {
		return t.missing(errors.New("the database's file does not exist"))
	}
	session, err := t.db.Connect(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	if err := session.Snapshot(ctx); err != nil {
		return err
	}
	r := &reading{table: t, session: session, from: "(\n" + t.query + "\n) weir_query"}
	if t.query == "" {
		if err := r.locate(ctx); err != nil {
			return err
		}
	}
	if r.columns, err = session.Describe(ctx, "SELECT * FROM "+r.from, t.args); err != nil {
		return err
	}
	return use(r)
}

// missing has a table that was there tried again, since one is often replaced by dropping it first.
func (t *table) missing(err error) error {
	if t.opened {
		return sqldb.Transient(err)
	}
	return err
}

func (r *reading) locate(ctx context.Context) error {
	d := r.db.Dialect()
	name, err := d.Resolve(ctx, r.session, r.name)
	if err != nil {
		return err
	}
	found, err := d.Locate(ctx, r.session, name)
	if err != nil {
		return err
	}
	if !found.Exists {
		return r.missing(fmt.Errorf("there is no table %s that this user can see", name))
	}
	r.from = found.Name.SQL(d)
	keys, err := d.UniqueKeys(ctx, r.session, found)
	if len(keys) > 0 {
		r.key = keys[0].Columns
	}
	return err
}

func (r *reading) schema(ctx context.Context) (*arrow.Schema, error) {
	fields, seen := make([]arrow.Field, len(r.columns)), map[string]bool{}
	for i, c := range r.columns {
		if seen[strings.ToLower(c.Name)] {
			return nil, fmt.Errorf("two columns are called %s; rename one with AS in a query", c.Name)
		}
		seen[strings.ToLower(c.Name)] = true
		fields[i] = arrow.Field{Name: c.Name, Type: typeOf(r.syntax(), c), Nullable: true}
		if fields[i].Type != nil {
			continue
		}
		var held []string
		query := fmt.Sprintf("SELECT DISTINCT typeof(%s) FROM %s", r.db.Dialect().Quote(c.Name), r.from)
		err := r.session.Texts(ctx, query, r.args, func(values [][]byte) error {
			held = append(held, string(values[0]))
			return nil
		})
		if err != nil {
			return nil, err
		}
		fields[i].Type = typeOfValues(held)
	}
	return arrow.NewSchema(fields, nil), nil
}

func (r *reading) syntax() script.Dialect { return r.db.Dialect().Syntax() }

// find gives the database's column for each of some fields.
func (r *reading) find(wanted *arrow.Schema) (found []sqldb.ResultColumn, _ error) {
	const remedy = "undo that, or start the job again to use the table as it is now"
	for _, f := range wanted.Fields() {
		at := slices.IndexFunc(r.columns, func(c sqldb.ResultColumn) bool { return c.Name == f.Name })
		if at < 0 {
			at = slices.IndexFunc(r.columns, func(c sqldb.ResultColumn) bool { return strings.EqualFold(c.Name, f.Name) })
		}
		switch {
		case at < 0 && r.declared:
			return nil, fmt.Errorf("it has no column %s, only %.300s; correct the schema", f.Name,
				sqldb.List(r.columns, ", ", func(c sqldb.ResultColumn) string { return c.Name }))
		case at < 0:
			return nil, fmt.Errorf("column %s is gone; %s", f.Name, remedy)
		}
		c := r.columns[at]
		if now := typeOf(r.syntax(), c); !r.declared && now != nil && !arrow.TypeEqual(now, f.Type) {
			return nil, fmt.Errorf("column %s was %s, and is now %s; %s", f.Name, ddl.FormatType(f.Type), ddl.FormatType(now), remedy)
		}
		found = append(found, c)
	}
	return found, nil
}

// selection reads some columns in an order that depends on the rows alone:
// that of the key, or else that of the values.
func (r *reading) selection(columns []sqldb.ResultColumn) string {
	d := r.db.Dialect()
	var list, order []string
	sortable := true
	for i, c := range columns {
		name := d.Quote(c.Name)
		if r.syntax() == script.SQLite {
			name = "+" + name // the driver would rewrite a text whose column is declared a time
		}
		list = append(list, name)
		if isOrdered(r.syntax(), c) {
			order = append(order, strconv.Itoa(i+1))
		} else if r.syntax() == script.MySQL {
			sortable = false // it fails to sort rows with large values
		}
	}
	query := "SELECT " + strings.Join(append(list, "1"), ", ") + " FROM " + r.from
	switch {
	case r.key != nil:
		return query + " ORDER BY " + sqldb.List(r.key, ", ", d.Quote)
	case order != nil && sortable:
		return query + " ORDER BY " + strings.Join(order, ", ")
	}
	return query
}

const recordBytes = 256 << 10

func (t *table) Read(ctx context.Context, columns []int, visit func(arrow.Record) error) error {
	wanted := lookup.Narrow(t.schema, columns)
	rows, err := column.NewTable(wanted)
	if err != nil {
		return err
	}
	size := 0
	flush := func() error {
		defer rows.Reset()
		record, err := rows.Record()
		if size = 0; err != nil {
			return err
		}
		return visit(record)
	}
	return t.inSnapshot(ctx, func(r *reading) error {
		found, err := r.find(wanted)
		if err != nil {
			return err
		}
		converters := make([]converter, len(found))
		for i, c := range found {
			if converters[i], err = newConverter(r.syntax(), c, rows.Children()[i]); err != nil {
				return fmt.Errorf("column %s: %w", c.Name, err)
			}
		}
		err = r.session.Texts(ctx, r.selection(found), t.args, func(values [][]byte) error {
			for i, convert := range converters {
				if err := convert(values[i]); err != nil {
					return fmt.Errorf("column %s: %.40q is not a valid %s: it %w; mend that row, or give the table a schema in which the column is STRING",
						found[i].Name, t.db.Redact(string(values[i])), ddl.FormatType(wanted.Field(i).Type), err)
				}
				size += len(values[i]) + 8
			}
			rows.EndStruct()
			if size += 8; size < recordBytes {
				return nil
			}
			return flush()
		})
		if err != nil {
			return err
		}
		return flush()
	})
}
