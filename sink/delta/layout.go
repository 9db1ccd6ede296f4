package delta

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/google/uuid"

	"github.com/weir/weir/internal/lake/datafile"
	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltaschema"
	"github.com/weir/weir/internal/lake/hive"
	"github.com/weir/weir/internal/lake/parquetfile"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/sink"
)

// A layout says how the job's rows become files of the table as it is now.
type layout struct {
	// job, protocol and metadata are what the layout was made from.
	job      *arrow.Schema
	protocol *deltalog.Protocol
	metadata *deltalog.Metadata

	// rows turns the job's records into those of the files' layout.
	rows *shape
	datafile.Layout
	statsColumns int
	// changes create the table, or add columns to it.
	changes []deltalog.Action
	// signature is the same for two layouts if files made for one suit the other.
	signature string
}

func (s *tableSink) layoutFor(ctx context.Context, schema *arrow.Schema) (*layout, error) {
	if l := s.layout; l != nil && l.protocol == s.log.Protocol && l.metadata == s.log.Metadata && l.job.Equal(schema) {
		return l, nil
	}
	l, f := &layout{job: schema, protocol: s.log.Protocol, metadata: s.log.Metadata}, &fitter{policy: s.config.OnSchemaChange}
	table, err := &deltaschema.Type{Kind: deltaschema.Struct}, parquetfile.Check(schema)
	switch {
	case err != nil:
	case l.metadata == nil:
		f.policy, err = sink.AddColumns, s.checkVacant(ctx)
	default:
		if table, err = deltaschema.Parse(l.metadata.SchemaString); err != nil {
			return nil, fmt.Errorf("the table's schema is damaged: %w", err)
		}
		err = checkColumns("", table)
	}
	if err == nil {
		l.rows, err = f.fit("", table, arrow.StructOf(schema.Fields()...))
	}
	if err == nil {
		err = l.partition(s.config.PartitionBy)
	}
	if err == nil && len(f.added) > 0 {
		err = l.planChanges(table, f)
	}
	if err != nil {
		return nil, err
	}
	for _, path := range f.ignored {
		s.config.Logger.Warn("leaving out a column that the table lacks", "column", path, "sink", s.String())
	}
	l.statsColumns = statsColumns(l.protocol, l.metadata)
	l.signature = fmt.Sprintf("%s %v %q", ddl.Format(l.Schema), l.PartitionBy, f.required)
	s.layout = l
	return l, nil
}

// checkVacant keeps a new table out of a Parquet sink's folder, whose files
// the table's readers would miss and its VACUUM would delete.
func (s *tableSink) checkVacant(ctx context.Context) error {
	names, err := s.store.List(ctx, "")
	if slices.Contains(names, "_weir") || slices.Contains(names, "_spark_metadata") {
		return errors.New("the folder holds the output of a Parquet sink, and no table; run Spark's CONVERT TO DELTA on it, or write to another folder")
	}
	return err
}

func (l *layout) partition(wanted []string) error {
	if m := l.metadata; m != nil {
		if len(wanted) > 0 && !slices.EqualFunc(wanted, m.PartitionColumns, strings.EqualFold) {
			return fmt.Errorf("the table is partitioned by [%s] and the job by [%s]; remove partitionBy to follow the table",
				strings.Join(m.PartitionColumns, ", "), strings.Join(wanted, ", "))
		}
		wanted = m.PartitionColumns
	}
	schema := arrow.NewSchema(deltaschema.ArrowMembers(l.rows.target), nil)
	columns, err := hive.Columns(schema, wanted)
	if err != nil && l.metadata != nil {
		return fmt.Errorf("the table's %w", err)
	}
	if err == nil {
		l.Layout, err = datafile.NewLayout(schema, columns, schema)
	}
	return err
}

var feedColumn = regexp.MustCompile(`(?i)^_(change_type|commit_version|commit_timestamp)$`)

// planChanges gives a new table the lowest protocol that its columns allow. It
// never raises another's, which would lock that table's older clients out.
func (l *layout) planChanges(table *deltaschema.Type, f *fitter) error {
	m := deltalog.Metadata{ID: uuid.NewString(), Format: deltalog.Format{Provider: "parquet"}, CreatedTime: new(time.Now().UnixMilli())}
	switch {
	case l.metadata == nil:
		p := deltalog.Protocol{MinReaderVersion: 1, MinWriterVersion: 2}
		if features := []string{ntzFeature}; f.addsNTZ {
			p = deltalog.Protocol{MinReaderVersion: featureReader, MinWriterVersion: featureWriter, ReaderFeatures: features, WriterFeatures: features}
		}
		l.changes = []deltalog.Action{{Protocol: &p}}
		for _, c := range l.PartitionBy {
			m.PartitionColumns = append(m.PartitionColumns, l.Schema.Field(c).Name)
		}
	case l.metadata.Enabled("delta.enableChangeDataFeed") && slices.ContainsFunc(f.added, feedColumn.MatchString):
		return errors.New("the table's changeDataFeed reserves the names _change_type, _commit_version and _commit_timestamp; rename the job's column")
	case f.addsNTZ && !slices.Contains(l.protocol.WriterFeatures, ntzFeature):
		return errors.New("a new TIMESTAMP_NTZ column needs the table feature timestampNtz, which older clients lack; " +
			"add it with ALTER TABLE ... SET TBLPROPERTIES ('delta.feature.timestampNtz' = 'supported'), or use TIMESTAMP")
	default:
		m = *l.metadata
	}
	text, err := deltaschema.Format(table)
	m.SchemaString = text
	l.changes = append(l.changes, deltalog.Action{Metadata: &m})
	return err
}
