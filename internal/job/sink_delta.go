package job

import (
	"github.com/weir/weir/internal/job/keys"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/delta"
)

type deltaSink struct {
	Spec *deltaSpec `key:"delta" like:"deltaLake" doc:"A Delta Lake table, to append to."`
}

type deltaSpec struct {
	Path           string    `key:"path,required" like:"dir,folder,location,table" doc:"The table's folder: a path, s3://BUCKET/FOLDER or s3a://BUCKET/FOLDER. A missing table is created."`
	Connection     string    `key:"connection" doc:"The name of an object store's connection; by default the usual AWS settings are used."`
	PartitionBy    []string  `key:"partitionBy" doc:"The partition columns; by default those of the table, if it exists."`
	Compression    string    `key:"compression" enum:"snappy,zstd,gzip,lz4,none,uncompressed" default:"snappy" like:"codec" doc:"The codec of the data files' pages."`
	TargetFileSize keys.Size `key:"targetFileSize,positive" default:"128MiB" doc:"The size at which a file is closed and the next begun."`
	OnSchemaChange string    `key:"onSchemaChange" enum:"fail,addColumns,ignore" default:"fail" like:"mergeSchema" doc:"What happens when the job has columns that the table lacks, or has in a narrower type."`
	Maintenance    string    `key:"maintenance" enum:"auto,off" default:"auto" like:"autoCompact,autoOptimize,compaction,optimize,vacuum" doc:"Whether the job compacts small files, and deletes the log entries and its own replaced files that are past the table's retention."`
}

func (k *deltaSink) traits() sinkTraits {
	s := k.Spec
	return sinkTraits{folder: &place{&s.Path, &s.Connection}, partitionBy: &s.PartitionBy, addsColumns: s.OnSchemaChange == "addColumns"}
}

func (k *deltaSink) build(c *sinkContext) sink.Sink {
	if !c.Sound(keys.Fields(k.Spec)...) {
		return nil
	}
	config := k.config(c)
	config.Store = c.openFolder(*k.traits().folder)
	if config.Store == nil {
		return nil
	}
	return c.checked(delta.New(config))
}

func (k *deltaSink) config(c *sinkContext) delta.Config {
	s := k.Spec
	return delta.Config{
		PartitionBy: s.PartitionBy, Compression: s.Compression, TimeZone: c.zone,
		TargetFileSize: int64(s.TargetFileSize), OnSchemaChange: schemaChanges[s.OnSchemaChange], Logger: c.Logger,
		NoMaintenance: s.Maintenance == "off",
	}
}
