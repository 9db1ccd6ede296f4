package folder

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/spark/schemaconv"
	"github.com/weir/weir/lookup"
)

// Files calls use for each file of a table, in the order of their names.
type Files func(use func(File) error) error

// A Format reads one kind of file.
type Format interface {
	// Survey is called once, and gives the columns that the files have. declared
	// has those that the user has given, or is nil.
	Survey(ctx context.Context, files Files, declared *arrow.Schema) (*arrow.Schema, error)
	// Read visits the rows of the files, with some of those columns.
	Read(ctx context.Context, files Files, columns *arrow.Schema, visit func(arrow.Record) error) error
}

// Config describes a table in files.
type Config struct {
	Place
	// Kind names the format.
	Kind string
	// Schema is empty, or has all of the table's columns.
	Schema string
	// TimeZone is that of a partition's timestamp.
	TimeZone *time.Location
}

type table struct {
	Config
	format Format
	schema *arrow.Schema
	// partitioned lists the columns that come from the names of folders.
	partitioned []string
	// surveyed has the files as they were when the table was opened.
	surveyed map[string]stamp
}

// Open looks at the files to learn the table's columns.
func Open(ctx context.Context, c Config, f Format) (lookup.Table, error) {
	t := &table{Config: c, format: f, surveyed: map[string]stamp{}}
	l, err := c.list(ctx)
	if err != nil {
		return nil, Passing(err)
	}
	partitions, err := l.partitionFields()
	if err != nil {
		return nil, err
	}
	for _, field := range partitions {
		t.partitioned = append(t.partitioned, field.Name)
	}
	var declared *arrow.Schema
	if c.Schema != "" {
		if t.schema, err = ParseSchema(c.Schema); err != nil {
			return nil, err
		}
		declared = t.inFiles(t.schema)
	}
	found, err := f.Survey(ctx, func(use func(File) error) error {
		for _, name := range l.names {
			var err error
			if t.surveyed[name], err = l.readWhole(ctx, name, c.Finished, use); err != nil {
				return l.blame(name, Passing(err))
			}
		}
		return nil
	}, declared)
	if err != nil {
		return nil, err
	}
	if t.schema == nil {
		t.schema = arrow.NewSchema(append(t.inFiles(found).Fields(), partitions...), nil)
	}
	if t.schema.NumFields() == 0 {
		return nil, errors.New("its files show no column; give the table a schema")
	}
	return t, nil
}

// ParseSchema reads the columns that a user has declared.
func ParseSchema(text string) (*arrow.Schema, error) {
	columns, err := schemaconv.Parse(text, nil)
	if err != nil {
		return nil, fmt.Errorf("schema: %w", err)
	}
	return columns.Schema, nil
}

func (t *table) String() string        { return t.Kind + " " + t.Place.String() }
func (t *table) Schema() *arrow.Schema { return t.schema }

func (t *table) isPartition(f arrow.Field) bool {
	return slices.ContainsFunc(t.partitioned, func(name string) bool { return strings.EqualFold(name, f.Name) })
}

// inFiles leaves out the partition columns.
func (t *table) inFiles(s *arrow.Schema) *arrow.Schema {
	return arrow.NewSchema(slices.DeleteFunc(s.Fields(), t.isPartition), nil)
}

// blame names the file, unless the table's own name does.
func (l listing) blame(name string, err error) error {
	if l.alone {
		return err
	}
	return fmt.Errorf("%s: %w", name, err)
}

func (t *table) Read(ctx context.Context, columns []int, visit func(arrow.Record) error) error {
	l, err := t.list(ctx)
	if errors.Is(err, errNoFiles) {
		return transient(err)
	} else if err != nil {
		return Passing(err)
	}
	wanted := lookup.Narrow(t.schema, columns)
	// constants has the present file's partition values, at the places of their columns.
	var constants []*constant
	// changed says that a file is not the one surveyed. Its writer may yet finish or mend it.
	changed := false
	var visitErr error
	err = t.format.Read(ctx, func(use func(File) error) error {
		for _, name := range l.names {
			var err error
			if constants, err = t.constantsOf(name, wanted); err != nil {
				return l.blame(name, err)
			}
			s, err := l.readWhole(ctx, name, t.Finished, use)
			changed = changed || s != t.surveyed[name]
			if err != nil {
				return l.blame(name, err)
			}
		}
		return nil
	}, t.inFiles(wanted), func(record arrow.Record) error {
		visitErr = visit(withConstants(wanted, record, constants))
		return visitErr
	})
	switch {
	case visitErr != nil:
		return visitErr
	case changed && ctx.Err() == nil:
		return transient(err)
	}
	return Passing(err)
}

func withConstants(schema *arrow.Schema, record arrow.Record, constants []*constant) arrow.Record {
	columns, rest := make([]arrow.Array, len(constants)), record.Columns()
	for i, c := range constants {
		if c != nil {
			columns[i] = c.repeat(int(record.NumRows()))
		} else {
			columns[i], rest = rest[0], rest[1:]
		}
	}
	return array.NewRecord(schema, columns, record.NumRows())
}

// Changed is the error for a column that a table no longer has as the job knows it.
func Changed(column, how string) error {
	return fmt.Errorf("column %s %s; undo that, or start the job again to use the table as it is now", column, how)
}
