package job

import (
	"context"

	"github.com/weir/weir/internal/job/keys"
	"github.com/weir/weir/internal/spark/timeformat"
	"github.com/weir/weir/lookup"
	"github.com/weir/weir/lookup/json"
	"github.com/weir/weir/source/decode/prepare"
)

type jsonTable struct {
	Spec *textTableSpec `key:"json" heading:"tables.NAME.json" like:"jsonl,ndjson" doc:"A file of JSON objects, on lines or in an array, or a folder of such files."`
}

// textTableSpec has the keys of a JSON table, which a CSV table has too.
type textTableSpec struct {
	Path            string    `key:"path,required" like:"file,dir,folder,location" doc:"A file or a folder, on a disk or in S3. Files may be gzipped."`
	Connection      string    `key:"connection" doc:"The name of an object store's connection; by default the usual AWS settings are used."`
	Schema          keys.JSON `key:"schema,typed" like:"inferSchema,columns" doc:"The columns in Spark's DDL, with any of partition folders; by default the files show them."`
	Encoding        string    `key:"encoding" like:"charset" doc:"Such as windows-1252. By default UTF-8, or UTF-16 after a byte order mark."`
	TimestampFormat string    `key:"timestampFormat" doc:"A Java pattern, or a unit such as epochMillis."`
	DateFormat      string    `key:"dateFormat" doc:"A Java pattern."`
}

func (s *textTableSpec) checkSpellings(c *tableContext) {
	if _, err := prepare.EncodingName(s.Encoding); err != nil && s.Encoding != "" {
		c.Errorf(&s.Encoding, "%v", err)
	}
	if _, err := timeformat.Compile(timeformat.Config{Timestamp: s.TimestampFormat}); err != nil {
		c.Errorf(&s.TimestampFormat, "%v", err)
	}
	if _, err := timeformat.Compile(timeformat.Config{Date: s.DateFormat}); err != nil {
		c.Errorf(&s.DateFormat, "%v", err)
	}
}

func (k *jsonTable) build(c *tableContext) openTable {
	s, config := k.Spec, k.config(c)
	s.checkSpellings(c)
	for _, format := range []*string{&s.TimestampFormat, &s.DateFormat} {
		c.onlyWith(format, c.Given(&s.Schema), "a schema that says which columns are times")
	}
	return func(ctx context.Context) (lookup.Table, error) { return json.Open(ctx, config) }
}

func (k *jsonTable) config(c *tableContext) json.Config {
	s := k.Spec
	return json.Config{
		Place: c.files("json", place{&s.Path, &s.Connection}), Schema: c.schema(&s.Schema), Encoding: s.Encoding,
		TimeZone: c.zone, TimestampFormat: s.TimestampFormat, DateFormat: s.DateFormat,
	}
}
