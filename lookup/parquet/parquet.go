// Package parquet is a lookup table in a Parquet file, or a folder of them. Of a
// folder that Weir or Spark writes, it reads only the committed files.
package parquet

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/lake/parquetscan"
	"github.com/weir/weir/internal/rows/reshape"
	"github.com/weir/weir/internal/rows/widen"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/lookup"
	"github.com/weir/weir/lookup/internal/folder"
)

// A Place says where the files are.
type Place = folder.Place

// Config describes the table.
type Config struct {
	Place
	// Schema is Spark DDL. Without it, the table has the columns of all its files,
	// and those that a file lacks are null in its rows.
	Schema string
}

// Open reads the files' footers to learn the table's columns.
func Open(ctx context.Context, c Config) (lookup.Table, error) {
	return folder.Open(ctx, folder.Config{Place: c.Place, Kind: "parquet", Schema: c.Schema}, format{})
}

type format struct{}

func placeOf(fields []arrow.Field, name string) int {
	return slices.IndexFunc(fields, func(f arrow.Field) bool { return strings.EqualFold(f.Name, name) })
}

// Survey leaves out the columns of types that Spark lacks.
func (format) Survey(_ context.Context, files folder.Files, declared *arrow.Schema) (*arrow.Schema, error) {
	var fields []arrow.Field
	err := files(func(f folder.File) error {
		file, err := parquetscan.Open(f, f.Size)
		if err != nil || declared != nil {
			return err
		}
		for _, name := range file.Names() {
			own := arrow.Field{Name: name, Type: file.TypeOf(name), Nullable: true}
			switch at := placeOf(fields, name); {
			case own.Type == nil:
			case at < 0:
				fields = append(fields, own)
			default:
				if fields[at].Type, err = merge(name, fields[at].Type, own.Type); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return arrow.NewSchema(fields, nil), err
}

// merge gives the type that holds a column's values in two files.
func merge(name string, before, own arrow.DataType) (arrow.DataType, error) {
	switch {
	case widen.Allowed(before, own):
		return own, nil
	case widen.Allowed(own, before):
		return before, nil
	}
	alone := func(t arrow.DataType) *arrow.Schema {
		return arrow.NewSchema([]arrow.Field{{Name: name, Type: t, Nullable: true}}, nil)
	}
	both, err := reshape.Union(alone(before), alone(own))
	if err != nil {
		return nil, fmt.Errorf("column %s is %s, and %s in the files before; write them again with one type, or leave it out of a schema",
			name, ddl.FormatType(own), ddl.FormatType(before))
	}
	return both.Field(0).Type, nil
}

func (format) Read(ctx context.Context, files folder.Files, columns *arrow.Schema, visit func(arrow.Record) error) error {
	absent := columns.Fields()
	err := files(func(f folder.File) error {
		file, err := parquetscan.Open(f, f.Size)
		if err != nil {
			return err
		}
		for _, name := range file.Names() {
			absent = slices.DeleteFunc(absent, func(f arrow.Field) bool { return strings.EqualFold(f.Name, name) })
		}
		if columns.NumFields() == 0 {
			return visit(array.NewRecord(columns, nil, file.NumRows()))
		}
		return file.Records(ctx, parquetscan.Options{Schema: columns}, func(record arrow.Record, _ int64) error { return visit(record) })
	})
	if err == nil && len(absent) > 0 {
		return folder.Changed(absent[0].Name, "is in none of the files")
	}
	return err
}
