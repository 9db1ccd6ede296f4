// Package delta is a lookup table in a Delta Lake table. Each read is of its latest version.
package delta

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltascan"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/lookup"
	"github.com/weir/weir/lookup/internal/folder"
	"github.com/weir/weir/sink"
)

// A Place says where the table is.
type Place = folder.Place

// Config describes the table.
type Config struct {
	Place
	// TimeZone is that of a partition's timestamp that names none. Nil means UTC.
	TimeZone *time.Location
}

type table struct {
	Config
	store  storage.Store
	schema *arrow.Schema
}

// Open reads the table's log to learn its columns. It leaves out those of types that Weir lacks.
func Open(ctx context.Context, c Config) (lookup.Table, error) {
	store, err := c.Store()
	if err != nil {
		return nil, err
	}
	latest, err := deltascan.Open(ctx, store, deltalog.Latest)
	if errors.Is(err, deltalog.ErrNoTable) {
		return nil, err
	} else if err != nil {
		return nil, folder.Passing(err)
	}
	var fields []arrow.Field
	for _, name := range latest.Names() {
		if one, err := latest.Schema(name); err == nil {
			fields = append(fields, one.Field(0))
		}
	}
	if len(fields) == 0 {
		return nil, errors.New("it has no column of a type that Weir can read")
	}
	return &table{c, store, arrow.NewSchema(fields, nil)}, nil
}

func (t *table) String() string        { return "delta " + t.Place.String() }
func (t *table) Schema() *arrow.Schema { return t.schema }

func (t *table) Read(ctx context.Context, columns []int, visit func(arrow.Record) error) error {
	latest, err := deltascan.Open(ctx, t.store, deltalog.Latest)
	if errors.Is(err, deltalog.ErrNoTable) {
		return fmt.Errorf("%w: %w", sink.ErrTransient, err)
	} else if err != nil {
		return folder.Passing(err)
	}
	var names []string
	var picks []int
	for i, f := range lookup.Narrow(t.schema, columns).Fields() {
		now, err := latest.Schema(f.Name)
		if err != nil {
			return folder.Changed(f.Name, "is gone")
		}
		if was, is := ddl.FormatType(f.Type), ddl.FormatType(now.Field(0).Type); was != is {
			return folder.Changed(f.Name, fmt.Sprintf("was %s, and is now %s", was, is))
		}
		names, picks = append(names, f.Name), append(picks, i)
	}
	if names == nil {
		// A scan of no column would be one of all.
		names = latest.Names()[:1]
	}
	var visitErr error
	err = latest.Scan(ctx, deltascan.Options{Columns: names, TimeZone: t.TimeZone}, func(rows deltascan.Rows) error {
		visitErr = visit(lookup.Pick(rows.Record, picks))
		return visitErr
	})
	if visitErr != nil {
		return visitErr
	}
	return folder.Passing(err)
}
