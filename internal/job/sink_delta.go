package job

import (
	"github.com/weir/weir/internal/job/keys"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/delta"
)

type deltaSink struct {
	Spec *deltaSpec `key:"delta" like:"deltaLake" doc:"A Delta Lake table, to append to or to upsert into."`
}

type deltaSpec struct {
	Path            string    `key:"path,required" like:"dir,folder,location,table" doc:"The table's folder: a path, s3://BUCKET/FOLDER or s3a://BUCKET/FOLDER. A missing table is created."`
	Connection      string    `key:"connection" doc:"The name of an object store's connection; by default the usual AWS settings are used."`
	Mode            string    `key:"mode" enum:"append,upsert" default:"append" doc:"Whether every row is added, or one is kept for each key."`
	Key             []string  `key:"key" like:"primaryKey,mergeKey" doc:"The columns that identify a row. Required for upsert."`
	SequenceBy      string    `key:"sequenceBy" doc:"The column whose highest value wins an upsert; by default the last offset wins."`
	DeleteWhen      string    `key:"deleteWhen,sql" like:"deleteIf,applyAsDeletes" doc:"For upsert: a row for which this is true deletes the row of its key. For [change data](change-data.md), by default _op = 'd'."`
	DeletionVectors bool      `key:"deletionVectors" default:"true" like:"enableDeletionVectors" doc:"For upsert: whether a table that Weir creates marks replaced rows. Without that, each batch rewrites their files."`
	IndexCache      string    `key:"indexCache" doc:"For upsert: the local folder that caches the index of keys; by default ~/.cache/weir/index."`
	PartitionBy     []string  `key:"partitionBy" doc:"The partition columns; by default those of the table, if it exists."`
	Compression     string    `key:"compression" enum:"snappy,zstd,gzip,lz4,none,uncompressed" default:"snappy" like:"codec" doc:"The codec of the data files' pages."`
	TargetFileSize  keys.Size `key:"targetFileSize,positive" default:"128MiB" doc:"The size at which a file is closed and the next begun."`
	OnSchemaChange  string    `key:"onSchemaChange" enum:"fail,addColumns,ignore" default:"fail" like:"mergeSchema" doc:"What happens when the job has columns that the table lacks, or has in a narrower type."`
	Maintenance     string    `key:"maintenance" enum:"auto,off" default:"auto" like:"autoCompact,autoOptimize,compaction,optimize,vacuum" doc:"Whether the job compacts small files, and deletes the log entries and its own replaced files that are past the table's retention."`
}

func (k *deltaSink) traits() sinkTraits {
	s := k.Spec
	t := sinkTraits{
		folder: &place{&s.Path, &s.Connection}, partitionBy: &s.PartitionBy, addsColumns: s.OnSchemaChange == "addColumns",
		upsert: &upsertKeys{mode: &s.Mode, deleteWhen: &s.DeleteWhen, key: s.Key, sequenceBy: s.SequenceBy},
	}
	if t.upsert.isOn() {
		t.unbalanced = &refusal{&s.Mode, "with groupMode: balance each worker would have to index the others' rows, " +
			"and to redo its batch whenever they change its keys; use groupMode: mirror, or a sql sink"}
	}
	return t
}

func (k *deltaSink) build(c *sinkContext) sink.Sink {
	if !c.Sound(keys.Fields(k.Spec)...) {
		return nil
	}
	config, upserts := k.config(c), k.Spec.Mode == "upsert"
	c.onlyWith(&k.Spec.DeletionVectors, upserts, "mode: upsert")
	c.onlyWith(&k.Spec.IndexCache, upserts, "mode: upsert")
	if storage.IsURL(k.Spec.IndexCache) {
		c.Errorf(&k.Spec.IndexCache, "indexCache must be a plain path on a local disk")
	}
	if err := config.Upsert.Validate(upserts); err != nil {
		return c.checked(nil, err)
	}
	config.Store = c.openFolder(*k.traits().folder)
	if config.Store == nil {
		return nil
	}
	return c.checked(delta.New(config))
}

func (k *deltaSink) config(c *sinkContext) delta.Config {
	s, cache := k.Spec, ""
	if c.Given(&s.IndexCache) {
		cache = c.path(&s.IndexCache)
	}
	return delta.Config{
		Upsert:            sink.Upsert{Key: s.Key, SequenceBy: s.SequenceBy, DeleteField: c.changes.deleteField, Omit: c.changes.omit},
		NoDeletionVectors: !s.DeletionVectors, IndexCache: cache,
		PartitionBy: s.PartitionBy, Compression: s.Compression, TimeZone: c.zone,
		TargetFileSize: int64(s.TargetFileSize), OnSchemaChange: schemaChanges[s.OnSchemaChange], Logger: c.Logger,
		NoMaintenance: s.Maintenance == "off",
	}
}
