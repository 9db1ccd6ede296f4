package job

import (
	"context"

	"github.com/weir/weir/internal/job/keys"
	"github.com/weir/weir/lookup"
	"github.com/weir/weir/lookup/parquet"
)

type parquetTable struct {
	Spec *parquetTableSpec `key:"parquet" heading:"tables.NAME.parquet" doc:"A Parquet file, or a folder of them."`
}

type parquetTableSpec struct {
	Path       string    `key:"path,required" like:"file,dir,folder,location" doc:"A file or a folder, on a disk or in S3."`
	Connection string    `key:"connection" doc:"The name of an object store's connection; by default the usual AWS settings are used."`
	Schema     keys.JSON `key:"schema,typed" like:"mergeSchema" doc:"The columns in Spark's DDL, with any of partition folders; by default those of all the files."`
}

func (k *parquetTable) build(c *tableContext) openTable {
	config := k.config(c)
	return func(ctx context.Context) (lookup.Table, error) { return parquet.Open(ctx, config) }
}

func (k *parquetTable) config(c *tableContext) parquet.Config {
	s := k.Spec
	return parquet.Config{Place: c.files("parquet", place{&s.Path, &s.Connection}), Schema: c.schema(&s.Schema)}
}
