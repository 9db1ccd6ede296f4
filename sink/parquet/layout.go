package parquet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/lake/datafile"
	"github.com/weir/weir/internal/lake/hive"
	"github.com/weir/weir/internal/rows/reshape"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/internal/storage"
)

const (
	tableName    = "_weir/table.json"
	tableVersion = 1
)

// A table is what all jobs that write to the folder must agree on.
type table struct {
	Version int `json:"version"`
	// Schema is Spark DDL, and includes the partition columns.
	Schema      string   `json:"schema"`
	PartitionBy []string `json:"partitionBy"`
}

// A layout says how rows of one schema become folders and files.
type layout struct {
	datafile.Layout
	// unsaved is the folder's description, until the folder has it.
	unsaved *table
}

func (s *folderSink) layoutFor(ctx context.Context, schema *arrow.Schema) (*layout, error) {
	if s.layout != nil && s.layout.Schema.Equal(schema) {
		return s.layout, nil
	}
	l, want := &layout{}, table{Version: tableVersion, PartitionBy: []string{}}
	partitionBy, err := hive.Columns(schema, s.config.PartitionBy)
	if err != nil {
		return nil, err
	}
	for _, i := range partitionBy {
		want.PartitionBy = append(want.PartitionBy, schema.Field(i).Name)
	}
	merged, changed, err := s.mergeWithFolder(ctx, schema, want.PartitionBy)
	if err != nil {
		return nil, err
	}
	if want.Schema = ddl.Format(merged); changed {
		l.unsaved = &want
	}
	if l.Layout, err = datafile.NewLayout(schema, partitionBy, merged); err != nil {
		return nil, err
	}
	s.layout = l
	return l, nil
}

// mergeWithFolder returns the folder's schema once it has these rows.
func (s *folderSink) mergeWithFolder(ctx context.Context, schema *arrow.Schema, partitionBy []string) (merged *arrow.Schema, changed bool, err error) {
	if err := s.refuseDelta(ctx); err != nil {
		return nil, false, err
	}
	var have table
	var stored *arrow.Schema
	err = readVersioned(ctx, s.store, tableName, tableVersion, &have, func() (err error) {
		stored, err = ddl.Parse(have.Schema)
		return err
	})
	if changed = errors.Is(err, fs.ErrNotExist); changed {
		stored, have.PartitionBy, err = s.sparkTable(ctx, schema)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return schema, true, nil
	case err != nil:
		return nil, false, err
	case !slices.Equal(have.PartitionBy, partitionBy):
		return nil, false, fmt.Errorf("the folder has partitionBy [%s] and the job [%s], and readers cannot mix the two; "+
			"restore partitionBy, or write to another folder", strings.Join(have.PartitionBy, ", "), strings.Join(partitionBy, ", "))
	}
	if merged, err = mergeSchemas(stored, schema, s.config.OnSchemaChange); err != nil {
		return nil, false, err
	}
	for _, path := range reshape.Missing(schema.Fields(), merged.Fields()) {
		s.config.Logger.Warn("leaving out a column that the folder lacks", "column", path, "sink", s.String())
	}
	return merged, changed || ddl.Format(merged) != ddl.Format(stored), nil
}

// refuseDelta keeps files out of a table whose readers would never see them, and
// a compaction from deleting those that its log lists.
func (s *folderSink) refuseDelta(ctx context.Context) error {
	entries, err := s.store.List(ctx, "_delta_log")
	if err == nil && len(entries) > 0 {
		err = errors.New("the folder has _delta_log, so it is a Delta table: its readers would not see plain Parquet files, " +
			"and VACUUM would delete them; use a delta sink, or write to another folder")
	}
	return err
}

// save comes before the first commit of files in this layout.
func (l *layout) save(ctx context.Context, store storage.Store) error {
	if l.unsaved == nil {
		return nil
	}
	data, err := json.Marshal(l.unsaved)
	if err == nil {
		err = store.Put(ctx, tableName, append(data, '\n'))
	}
	if err == nil {
		l.unsaved = nil
	}
	return err
}
