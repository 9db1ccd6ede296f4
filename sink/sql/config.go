package sql

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/weir/weir/sink"
)

// A Config says which table a sink writes, and how.
type Config struct {
	// Table is NAME or SCHEMA.NAME. Put a part that holds a dot in double
	// quotes. It is never read as SQL.
	Table string
	Mode  Mode
	// These five are the fields of [sink.Upsert], and [Upsert] requires the first.
	// Omit counts only without a Mapping.
	Key         []string
	SequenceBy  string
	DeleteField string
	Unchanged   string
	Omit        []string
	// Mapping lists the only fields to write, and their columns. Without it,
	// each field goes to the column of its name.
	Mapping []Mapping
	// StrictBinary refuses a STRING field for a column of bytes, for rows whose
	// text may be the hex or base64 of those bytes.
	StrictBinary bool
	// RequireTable makes a missing table an error. By default it is created.
	RequireTable bool
	// OnSchemaChange says what to do with a field that has no column.
	OnSchemaChange sink.SchemaChange
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

// A Mode says what a row does to the table.
type Mode int

const (
	// Append adds every row.
	Append Mode = iota
	// Upsert keeps one row for each key.
	Upsert
)

// A Mapping sends one field to one column.
type Mapping struct {
	// Field is a field's name, or a path into structs such as customer.id.
	Field  string
	Column string
}

func (c Config) upsert() sink.Upsert {
	return sink.Upsert{Key: c.Key, SequenceBy: c.SequenceBy, DeleteField: c.DeleteField, Unchanged: c.Unchanged, Omit: c.Omit}
}

// validate reports every mistake that shows without a schema or a connection.
func (c Config) validate() error {
	var errs []error
	mistake := func(format string, args ...any) { errs = append(errs, fmt.Errorf(format, args...)) }
	if c.Mode != Append && c.Mode != Upsert {
		mistake("unknown mode %d", c.Mode)
	} else {
		errs = append(errs, c.upsert().Validate(c.Mode == Upsert))
	}
	columns := map[string]bool{}
	for _, m := range c.Mapping {
		switch {
		case m.Field == "" || m.Column == "":
			mistake("a mapping needs both a field and a column, and has %q and %q", m.Field, m.Column)
		case columns[m.Column]:
			mistake("mapping fills column %q twice", m.Column)
		}
		columns[m.Column] = true
	}
	return errors.Join(errs...)
}
