package sql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/conn/sqldb"
	"github.com/weir/weir/internal/conn/sqldb/column"
	"github.com/weir/weir/internal/conn/sqldb/script"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/sink"
)

// A layout says how the fields go into a table as it is.
type layout struct {
	slots []slot
	// additions are the statements that add the columns which the table lacks.
	additions []string
	// defaulted names the columns whose values owe nothing to the rows.
	defaulted []string
}

// A slot is a field and the column that takes it.
type slot struct {
	field
	to         sqldb.Column
	conversion column.Conversion
}

func (l layout) columns() []string {
	names := make([]string, len(l.slots))
	for i, s := range l.slots {
		names[i] = s.to.Name
	}
	return names
}

// examine holds the fields against a table, and reports every mismatch at once.
func (s *tableSink) examine(ctx context.Context, session *sqldb.Session, table sqldb.Table, fields []field) (layout, error) {
	if table.Unfit != "" {
		return layout{}, unfit(table)
	}
	columns, err := s.dialect.Columns(ctx, session, table)
	if err != nil {
		return layout{}, err
	}
	var l layout
	var errs []error
	filledBy := map[int]string{}
	for _, f := range fields {
		i := find(columns, f.column, func(c sqldb.Column) string { return c.Name })
		switch other, taken := filledBy[i]; {
		case i < 0:
			errs = append(errs, s.placeNew(&l, table, f))
		case taken:
			errs = append(errs, fmt.Errorf("fields %s and %s both go to column %s; use mapping", other, f.name, columns[i].Name))
		case s.config.StrictBinary && f.typ.ID() == arrow.STRING && columns[i].Type.Kind == column.Binary:
			filledBy[i] = f.name
			errs = append(errs, fmt.Errorf("field %s is STRING, and may be the hex or base64 of the bytes for column %s; "+
				"make it BINARY, with Hex or Base64 under encodings if the connector has a binary.handling.mode", f.name, columns[i].Name))
		default:
			filledBy[i] = f.name
			errs = append(errs, l.place(f, columns[i]))
		}
	}
	for i, c := range columns {
		switch _, filled := filledBy[i]; {
		case filled, c.Generated:
		case c.Defaulted:
			l.defaulted = append(l.defaulted, c.Name)
		case c.NotNull:
			errs = append(errs, fmt.Errorf("column %s is NOT NULL and has neither a default nor a field; give it one of them", c.Name))
		}
	}
	switch err := errors.Join(errs...); {
	case err != nil:
		return l, err
	case len(l.slots)+len(l.additions) == 0:
		return l, errors.New("the table has a column for none of the fields; use mapping")
	case s.config.Mode == Upsert:
		return l, s.requireKey(ctx, session, table, l)
	}
	return l, nil
}

func unfit(table sqldb.Table) error { return errors.New("cannot write exactly once: " + table.Unfit) }

func (l *layout) place(f field, to sqldb.Column) error {
	conversion, ok := column.Plan(f.typ, to.Type)
	switch {
	case to.Generated:
		return fmt.Errorf("column %s is generated, so it cannot take field %s; leave the field out with mapping", to.Name, f.name)
	case !ok:
		return fmt.Errorf("field %s is %s, which column %s of type %s does not take; change the type of one of them",
			f.name, ddl.FormatType(f.typ), to.Name, to.Type.Name)
	case f.sequence && conversion.To.Kind == column.Text && isNumber(f.typ):
		return errSortsAsText(f)
	}
	l.slots = append(l.slots, slot{f, to, conversion})
	return nil
}

func isNumber(t arrow.DataType) bool {
	return arrow.IsInteger(t.ID()) || arrow.IsFloating(t.ID()) || arrow.IsDecimal(t.ID())
}

func errSortsAsText(f field) error {
	return fmt.Errorf("sequenceBy names %s, whose numbers the table keeps as text, where 9 comes after 10; use a numeric column", f.column)
}

// placeNew applies onSchemaChange to a field that has no column.
func (s *tableSink) placeNew(l *layout, table sqldb.Table, f field) error {
	switch policy := s.config.OnSchemaChange; {
	case f.key, f.sequence && policy != sink.AddColumns:
		return fmt.Errorf("the table has no column %s, which the upsert needs; add it", f.column)
	case policy == sink.IgnoreSchemaChange:
		if !slices.Contains(s.ignored, f.name) {
			s.ignored = append(s.ignored, f.name)
			s.config.Logger.Warn("leaving out a column that the table lacks", "column", f.column, "sink", s.String())
		}
		return nil
	case policy != sink.AddColumns:
		return fmt.Errorf("the table has no column %s; add it, or set onSchemaChange to addColumns or ignore", f.column)
	}
	definition, err := s.definition(f)
	if s.dialect.Syntax() == script.Postgres {
		definition = "IF NOT EXISTS " + definition
	}
	l.additions = append(l.additions, fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s", table.Name.SQL(s.dialect), definition))
	return err
}

// requireKey looks for the index that the upsert relies on, and notes how it compares.
func (s *tableSink) requireKey(ctx context.Context, session *sqldb.Session, table sqldb.Table, l layout) error {
	indexes, err := s.dialect.UniqueKeys(ctx, session, table)
	if err != nil {
		return err
	}
	var key []string
	for _, slot := range l.slots {
		if slot.key {
			key = append(key, slot.to.Name)
		}
	}
	for _, index := range indexes {
		if !slices.Equal(slices.Sorted(slices.Values(index.Columns)), slices.Sorted(slices.Values(key))) {
			continue
		}
		for i := range l.slots {
			if at := slices.Index(index.Columns, l.slots[i].to.Name); at >= 0 {
				l.slots[i].to.Collation = index.Collations[at]
			}
		}
		return nil
	}
	return fmt.Errorf("an upsert needs a primary key or a unique index on exactly (%s), neither partial nor deferrable; create one",
		strings.Join(key, ", "))
}

// creation returns the statements that create a missing table.
func (s *tableSink) creation(table sqldb.Table, fields []field) ([]string, error) {
	switch {
	case !table.SchemaExists:
		return nil, noSchema(table)
	case s.config.RequireTable:
		return nil, errors.New("the table does not exist; create it, or set createTable: true")
	case table.Unfit != "":
		return nil, unfit(table)
	}
	var definitions, key []string
	var errs []error
	seen := map[string]string{}
	for _, f := range fields {
		name := f.column
		if s.dialect.Syntax() != script.Postgres {
			name = strings.ToLower(name)
		}
		if other, taken := seen[name]; taken {
			errs = append(errs, fmt.Errorf("fields %s and %s both go to column %s; use mapping", other, f.name, f.column))
		}
		seen[name] = f.name
		definition, err := s.definition(f)
		definitions, errs = append(definitions, definition), append(errs, err)
		if f.key {
			key = append(key, s.dialect.Quote(f.column))
		}
	}
	switch {
	case slices.ContainsFunc(fields, func(f field) bool { return f.mayBeNull }):
		return sqldb.CreateUnique(s.dialect, table, definitions, key), errors.Join(errs...)
	case len(key) > 0:
		definitions = append(definitions, "PRIMARY KEY ("+strings.Join(key, ", ")+")")
	case table.KeyRule != "":
		errs = append(errs, fmt.Errorf("the server has %s on, and the table would have no key; create it yourself, "+
			"with a column such as row_id BIGINT AUTO_INCREMENT PRIMARY KEY, or set mode: upsert and a key", table.KeyRule))
	}
	return []string{s.dialect.CreateTable(table.Name.SQL(s.dialect), strings.Join(definitions, ", "))}, errors.Join(errs...)
}

func noSchema(table sqldb.Table) error {
	return fmt.Errorf(`the schema %s does not exist; create it, or if the dot is part of the table's name, write '"%s"'`,
		table.Name.Schema, table.Name)
}

// definition leaves a column nullable unless it is in the key, since a later
// schema may lack its field.
func (s *tableSink) definition(f field) (string, error) {
	keys, constraint := 0, ""
	if f.key {
		keys = len(s.config.Key)
	}
	if f.key && !f.mayBeNull {
		constraint = " NOT NULL"
	}
	typ, ok := s.dialect.ColumnType(f.typ, keys)
	switch {
	case !ok:
		return "", fmt.Errorf("field %s is %s, for which there is no column type", f.name, f.typ)
	case f.sequence && typ == "TEXT" && isNumber(f.typ):
		return "", errSortsAsText(f)
	}
	return s.dialect.Quote(f.column) + " " + typ + constraint, s.dialect.CheckName(f.column)
}
