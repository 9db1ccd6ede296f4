package deltascan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltaschema"
	"github.com/weir/weir/internal/rows/column"
)

// A plan says where each column of a scan comes from.
type plan struct {
	Options
	logical *arrow.Schema
	// stored is what is read from files, and partitions what from the log, both by physical names.
	stored, partitions *arrow.Schema
	// isPartition has an entry for each logical column.
	isPartition []bool
}

// trackingProperties name the hidden columns that hold the ids and the versions of copied rows.
var trackingProperties = []string{
	"delta.rowTracking.materializedRowIdColumnName", "delta.rowTracking.materializedRowCommitVersionColumnName",
}

// TrackingFields are the hidden columns of a file for [Rows.IDs] and [Rows.Versions].
func TrackingFields(m *deltalog.Metadata) (fields []arrow.Field) {
	for _, property := range trackingProperties {
		fields = append(fields, arrow.Field{Name: m.Configuration.Get(property), Type: arrow.PrimitiveTypes.Int64, Nullable: true})
	}
	return fields
}

func (t *Table) plan(o Options) (*plan, error) {
	if len(o.Columns) == 0 {
		o.Columns = t.Names()
	}
	p := &plan{Options: o}
	var logical, stored, partitions []arrow.Field
	for _, name := range o.Columns {
		at := t.schema.Find(name)
		if at < 0 {
			return nil, fmt.Errorf("the table has no column %s", name)
		}
		f := t.schema.Members[at]
		shown, err := f.Arrow(deltaschema.Unmapped)
		if err != nil {
			return nil, fmt.Errorf("the table's column %s %w", f.Name, err)
		}
		physical, _ := f.Arrow(t.Mapping()) // it has the same types
		isPartition := slices.ContainsFunc(t.Metadata.PartitionColumns, func(c string) bool { return strings.EqualFold(c, name) })
		switch {
		case !isPartition:
			stored = append(stored, physical)
		case arrow.IsNested(physical.Type.ID()):
			return nil, fmt.Errorf("the table's partition column %s has the type %s, which no partition can have", f.Name, f.Kind)
		default:
			partitions = append(partitions, physical)
		}
		logical, p.isPartition = append(logical, shown), append(p.isPartition, isPartition)
	}
	if o.RowTracking {
		if !t.Metadata.Enabled("delta.enableRowTracking") {
			return nil, errors.New("the table does not set delta.enableRowTracking, so its rows have no ids")
		}
		stored = append(stored, TrackingFields(t.Metadata)...)
	}
	p.logical, p.stored, p.partitions = arrow.NewSchema(logical, nil), arrow.NewSchema(stored, nil), arrow.NewSchema(partitions, nil)
	return p, nil
}

// partitionRow gives a file's partition values as a record of one row.
func (p *plan) partitionRow(file *deltalog.Add) (arrow.Record, error) {
	row, err := column.NewTable(p.partitions)
	if err != nil {
		return nil, err
	}
	for _, b := range row.Children() {
		text := partitionValue(file, b.Field().Name)
		if text == "" {
			b.AppendNull()
		} else if err := deltaschema.AppendText(b, text, p.TimeZone); err != nil {
			return nil, fmt.Errorf("the value %q of partition column %s %w", text, b.Field().Name, err)
		}
	}
	row.EndStruct()
	return row.Record()
}

func partitionValue(file *deltalog.Add, name string) string {
	if _, exact := file.PartitionValues[name]; !exact {
		for key := range file.PartitionValues {
			if strings.EqualFold(key, name) {
				return file.PartitionValues.Get(key)
			}
		}
	}
	return file.PartitionValues.Get(name)
}

// join puts the columns from a file and from the log into the table's order, under its names.
func (p *plan) join(stored, partitions []arrow.Array, rows int64) arrow.Record {
	columns := make([]arrow.Array, len(p.isPartition))
	for i, isPartition := range p.isPartition {
		if isPartition {
			columns[i], partitions = partitions[0], partitions[1:]
		} else {
			columns[i], stored = deltaschema.Rename(stored[0], p.logical.Field(i).Type), stored[1:]
		}
	}
	return array.NewRecord(p.logical, columns, rows)
}
