package job

import (
	"context"

	"github.com/weir/weir/lookup"
	"github.com/weir/weir/lookup/delta"
)

type deltaTable struct {
	Spec *deltaTableSpec `key:"delta" heading:"tables.NAME.delta" like:"deltaLake" doc:"The latest version of a Delta Lake table."`
}

type deltaTableSpec struct {
	Path       string `key:"path,required" like:"dir,folder,location,table" doc:"The table's folder, on a disk or in S3."`
	Connection string `key:"connection" doc:"The name of an object store's connection; by default the usual AWS settings are used."`
}

func (k *deltaTable) build(c *tableContext) openTable {
	config := k.config(c)
	return func(ctx context.Context) (lookup.Table, error) { return delta.Open(ctx, config) }
}

func (k *deltaTable) config(c *tableContext) delta.Config {
	return delta.Config{Place: c.files("delta", place{&k.Spec.Path, &k.Spec.Connection}), TimeZone: c.zone}
}
