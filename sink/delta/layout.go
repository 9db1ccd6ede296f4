package delta

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/google/uuid"

	"github.com/weir/weir/internal/lake/datafile"
	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltaschema"
	"github.com/weir/weir/internal/lake/fieldid"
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

	// rows turns the job's records into the table's types. The logical schema has
	// those and the computed columns, and the files' layout is the same under the
	// physical names.
	rows    *shape
	logical *arrow.Schema
	datafile.Layout
	// logicalNames takes the physical names of partition columns out of a message.
	logicalNames *strings.Replacer

	computations, conditions []*ruleSet
	limits                   *limits

	statsColumns int
	// changes create the table, or change its columns.
	changes []deltalog.Action
	// signature is the same for two layouts if files made for one suit the other.
	signature string
	// upsert is nil for an append.
	upsert *upsertLayout
}

func (s *tableSink) layoutFor(ctx context.Context, schema *arrow.Schema) (*layout, error) {
	if l := s.layout; l != nil && l.protocol == s.log.Protocol && l.metadata == s.log.Metadata && l.job.Equal(schema) {
		return l, nil
	}
	l := &layout{job: schema, protocol: s.log.Protocol, metadata: s.log.Metadata}
	written := s.written(schema)
	if err := errors.Join(s.CheckFields(schema), parquetfile.Check(arrow.NewSchema(written, nil))); err != nil {
		return nil, err
	}
	table, f, err := s.newFitter(ctx)
	if err == nil {
		l.rows, err = f.fit(place{}, table, arrow.StructOf(written...))
	}
	if err == nil {
		err = l.planRules(table, s.config.TimeZone)
	}
	if err == nil {
		err = l.planFiles(table, f.mapping, s.config.PartitionBy)
	}
	if err == nil && len(f.added)+len(f.widened) > 0 {
		err = l.planChanges(table, f, s.upserts() && !s.config.NoDeletionVectors)
	}
	if err == nil && s.upserts() {
		l.upsert, err = s.planUpsert(l)
	}
	if err != nil {
		return nil, err
	}
	for _, path := range f.ignored {
		s.config.Logger.Warn("leaving out a column that the table lacks", "column", path, "sink", s.String())
	}
	l.statsColumns = statsColumns(l.protocol, l.metadata)
	demands := append(l.limits.describe(), fieldIDs(l.Schema.Fields())...)
	if len(l.PartitionBy) > 0 && l.FileSchema.NumFields() == l.Schema.NumFields() {
		demands = append(demands, "partition columns in files")
	}
	for _, set := range slices.Concat(l.computations, l.conditions) {
		demands = append(demands, set.describe()...)
	}
	l.signature = fmt.Sprintf("%s %v %q", ddl.Format(l.Schema), l.PartitionBy, demands)
	s.layout = l
	return l, nil
}

func fieldIDs(fields []arrow.Field) (ids []string) {
	for _, f := range fields {
		if id, ok := fieldid.Of(f); ok {
			ids = append(ids, fmt.Sprint("#", id))
		}
		ids = append(ids, fieldIDs(deltaschema.ArrowMembers(f.Type))...)
	}
	return ids
}

const maxColumnID = "delta.columnMapping.maxColumnId"

// newFitter also returns the table's schema, which is empty for a new table.
func (s *tableSink) newFitter(ctx context.Context) (*deltaschema.Type, *fitter, error) {
	m := s.log.Metadata
	if m == nil {
		return &deltaschema.Type{Kind: deltaschema.Struct}, &fitter{policy: sink.AddColumns}, s.checkVacant(ctx)
	}
	table, err := s.log.Schema()
	if err != nil {
		return nil, nil, err
	}
	if err := table.ReadLengths(); err != nil {
		return nil, nil, fmt.Errorf("the table's schema is damaged: %w", err)
	}
	f := &fitter{
		policy: s.config.OnSchemaChange, mapping: s.log.Mapping(), tableID: m.ID,
		canWiden: s.log.Protocol.Supports("typeWidening") && m.Enabled("delta.enableTypeWidening"),
	}
	if f.mapping != deltaschema.Unmapped {
		// The property also counts the columns that have been dropped.
		recorded, _ := strconv.ParseInt(m.Configuration.Get(maxColumnID), 10, 32)
		f.lastID, err = table.HighestID()
		f.lastID = max(f.lastID, int32(recorded))
	}
	return table, f, err
}

// planRules finds what the table computes and demands.
func (l *layout) planRules(table *deltaschema.Type, zone *time.Location) error {
	if err := checkVoid("", table); err != nil {
		return err
	}
	given := arrow.NewSchema(deltaschema.ArrowMembers(l.rows.target), nil)
	l.logical = given
	for _, computed := range computedKeys {
		rules, err := computations(table, l.logical, computed.key, computed.label)
		if err != nil {
			return err
		}
		sets, err := compileRules(rules, table, l.logical, zone)
		if err != nil {
			return err
		}
		for _, set := range sets {
			l.computations = append(l.computations, set)
			l.logical = arrow.NewSchema(append(l.logical.Fields(), set.program.Schema().Fields()...), nil)
		}
	}
	rules, err := conditions(l.metadata, table, given)
	if err == nil {
		l.conditions, err = compileRules(rules, table, l.logical, zone)
	}
	if err == nil {
		l.limits, err = newLimits("", table, arrow.StructOf(l.logical.Fields()...))
	}
	return err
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

// planFiles takes the partition columns that the job wants.
func (l *layout) planFiles(table *deltaschema.Type, mapping deltaschema.Mapping, wanted []string) error {
	if m := l.metadata; m != nil {
		if len(wanted) > 0 && !slices.EqualFunc(wanted, m.PartitionColumns, strings.EqualFold) {
			return fmt.Errorf("the table is partitioned by [%s] and the job by [%s]; remove partitionBy to follow the table",
				strings.Join(m.PartitionColumns, ", "), strings.Join(wanted, ", "))
		}
		wanted = m.PartitionColumns
	}
	columns, err := hive.Columns(l.logical, wanted)
	if err != nil && l.metadata != nil {
		return fmt.Errorf("the table's %w", err)
	}
	if err != nil {
		return err
	}
	schema := arrow.NewSchema(table.Physical(l.logical.Fields(), mapping), nil)
	var names []string
	for _, c := range columns {
		names = append(names, schema.Field(c).Name, l.logical.Field(c).Name)
	}
	l.logicalNames = strings.NewReplacer(names...)
	leftOut := columns
	if storesPartitions(l.protocol, l.metadata) {
		leftOut = nil
	}
	l.Layout, err = datafile.NewLayout(schema, leftOut, schema)
	l.PartitionBy = columns
	return err
}

// storesPartitions reports whether a table wants its partition columns in its files too.
func storesPartitions(p *deltalog.Protocol, m *deltalog.Metadata) bool {
	return p.Supports("materializePartitionColumns") || m.Enabled("delta.writePartitionColumnsToParquet")
}

var feedColumn = regexp.MustCompile(`(?i)^_(change_type|commit_version|commit_timestamp)$`)

// planChanges gives a new table the lowest protocol that its columns and any deletion
// vectors allow. It never raises another's, which would lock that table's older clients out.
func (l *layout) planChanges(table *deltaschema.Type, f *fitter, vectors bool) error {
	m := deltalog.Metadata{ID: uuid.NewString(), Format: deltalog.Format{Provider: "parquet"}, CreatedTime: new(time.Now().UnixMilli())}
	switch {
	case l.metadata == nil:
		p := deltalog.Protocol{MinReaderVersion: 1, MinWriterVersion: 2}
		var features []string
		if f.addsNTZ {
			features = append(features, ntzFeature)
		}
		if vectors {
			features, m.Configuration = append(features, vectorsFeature), deltalog.Texts{vectorsProperty: new("true")}
		}
		if len(features) > 0 {
			p = deltalog.Protocol{MinReaderVersion: featureReader, MinWriterVersion: featureWriter, ReaderFeatures: features, WriterFeatures: features}
		}
		l.changes = []deltalog.Action{{Protocol: &p}}
		for _, c := range l.PartitionBy {
			m.PartitionColumns = append(m.PartitionColumns, l.Schema.Field(c).Name)
		}
	case l.metadata.Enabled(feedProperty) && slices.ContainsFunc(f.added, feedColumn.MatchString):
		return errors.New("the table's changeDataFeed reserves the names _change_type, _commit_version and _commit_timestamp; rename the job's column")
	case f.addsNTZ && !slices.Contains(l.protocol.WriterFeatures, ntzFeature):
		return errors.New("a new TIMESTAMP_NTZ column needs the table feature timestampNtz, which older clients lack; " +
			"add it with ALTER TABLE ... SET TBLPROPERTIES ('delta.feature.timestampNtz' = 'supported'), or use TIMESTAMP")
	default:
		m = *l.metadata
	}
	for _, set := range slices.Concat(l.computations, l.conditions) {
		for _, path := range f.widened {
			if rule := set.reader(path); rule != "" {
				return fmt.Errorf("column %s cannot be widened, since that could change the meaning of %s; give it the table's type", path, rule)
			}
		}
	}
	if f.mapping != deltaschema.Unmapped {
		m.Configuration = maps.Clone(m.Configuration)
		m.Configuration[maxColumnID] = new(strconv.Itoa(int(f.lastID)))
	}
	table.WriteLengths()
	text, err := deltaschema.Format(table)
	m.SchemaString = text
	l.changes = append(l.changes, deltalog.Action{Metadata: &m})
	return err
}
