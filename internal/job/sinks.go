package job

import (
	"strings"

	"github.com/weir/weir/internal/job/keys"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/console"
	"github.com/weir/weir/sink/delta"
	"github.com/weir/weir/sink/parquet"
	"github.com/weir/weir/sink/sql"
)

var schemaChanges = map[string]sink.SchemaChange{
	"fail": sink.FailOnSchemaChange, "addColumns": sink.AddColumns, "ignore": sink.IgnoreSchemaChange,
}

func (l *loader) buildSinks() {
	if len(l.spec.Sinks) == 0 {
		l.Errorf(&l.spec.Sinks, "the list is empty; a job needs a sink")
	}
	lines := map[string]int{}
	for i := range l.spec.Sinks {
		s := &l.spec.Sinks[i]
		built := l.sink(s)
		if built == nil {
			continue
		}
		l.closeLater(built)
		if line, taken := lines[built.String()]; taken {
			l.Errorf(s, "the sink of line %d writes to %s too; keep one", line, built)
		}
		lines[built.String()] = l.Origin(s).Line
		l.job.Query.Sinks = append(l.job.Query.Sinks, built)
	}
	l.job.Query.DeadLetter = l.deadLetter()
}

// sink returns nil after a mistake.
func (l *loader) sink(s *sinkSpec) sink.Sink {
	switch {
	case !l.exactlyOne(s, "parquet, delta, sql or console", &s.Parquet, &s.Delta, &s.SQL, &s.Console):
	case s.Console != nil:
		return console.New(l.consoleConfig(s.Console))
	case s.Parquet != nil && l.Sound(keys.Fields(s.Parquet)...):
		built, err := parquet.New(l.parquetConfig(s.Parquet))
		if err == nil {
			return built
		}
		l.reportAll(s.Parquet, err)
	case s.Delta != nil && l.Sound(keys.Fields(s.Delta)...):
		built, err := delta.New(l.deltaConfig(s.Delta))
		if err == nil {
			return built
		}
		l.reportAll(s.Delta, err)
	case s.SQL != nil:
		l.onlyWith(&s.SQL.DeleteWhen, l.deletes(s), "mode: upsert, in one of the job's sinks")
		c, config := l.connection(&s.SQL.Connection, databaseConnection), l.sqlConfig(s)
		if c == nil || !l.Sound(keys.Fields(s.SQL)...) {
			return nil
		}
		built, err := sql.New(c.database, config)
		if err == nil {
			return built
		}
		l.reportAll(s.SQL, err)
	}
	return nil
}

func (l *loader) consoleConfig(s *consoleSpec) console.Config {
	return console.Config{Out: l.Console, NumRows: s.NumRows, WholeValues: !s.Truncate, TimeZone: l.job.TimeZone}
}

func (l *loader) parquetConfig(s *parquetSpec) parquet.Config {
	return parquet.Config{
		Path: l.sinkFolder(place{&s.Path, &s.Connection}), PartitionBy: s.PartitionBy, TimeZone: l.job.TimeZone,
		Compression:    strings.Replace(s.Compression, "uncompressed", "none", 1),
		TargetFileSize: int64(s.TargetFileSize), OnSchemaChange: schemaChanges[s.OnSchemaChange], Logger: l.Logger,
		SparkMetadata: s.SparkMetadata,
	}
}

func (l *loader) deltaConfig(s *deltaSpec) delta.Config {
	return delta.Config{
		Path: l.sinkFolder(place{&s.Path, &s.Connection}), PartitionBy: s.PartitionBy, Compression: s.Compression,
		TargetFileSize: int64(s.TargetFileSize), OnSchemaChange: schemaChanges[s.OnSchemaChange], Logger: l.Logger,
	}
}

func (l *loader) sqlConfig(entry *sinkSpec) sql.Config {
	s := entry.SQL
	c := sql.Config{
		Table: s.Table, Key: s.Key, SequenceBy: s.SequenceBy, RequireTable: !s.CreateTable,
		OnSchemaChange: schemaChanges[s.OnSchemaChange], Logger: l.Logger,
	}
	if s.Mode == "upsert" {
		c.Mode = sql.Upsert
	}
	l.followChanges(entry, &c)
	for _, entry := range s.Mapping {
		c.Mapping = append(c.Mapping, sql.Mapping{Field: entry.Name, Column: entry.Value})
	}
	return c
}
