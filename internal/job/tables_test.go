package job

import (
	"fmt"
	"strings"
)

const tableJob = `{connections: {a: {url: "postgres://h/a"}, b: {url: "postgres://h/b"}, s: {region: r}}, ` + aJob +
	`, transforms: [filter: "true"], tables: {t: %s}}`

var tableJobs = map[string]string{
	"tables":              fmt.Sprintf(tableJob, "{@}"),
	"tables.NAME.sql":     fmt.Sprintf(tableJob, "{sql: {@}}"),
	"tables.NAME.csv":     fmt.Sprintf(tableJob, "{csv: {@}}"),
	"tables.NAME.json":    fmt.Sprintf(tableJob, "{json: {@}}"),
	"tables.NAME.parquet": fmt.Sprintf(tableJob, "{parquet: {@}}"),
	"tables.NAME.delta":   fmt.Sprintf(tableJob, "{delta: {@}}"),
}

func tableCases() []keyCase {
	const csv, sql, aPath = "tables.NAME.csv", "tables.NAME.sql", "path: 's3://lake/a'"
	cases := []keyCase{
		{section: "tables", others: "csv: {path: a}", key: "refresh: 5m", want: "Refresh:5m0s"},
		{section: "tables", others: "csv: {path: a}", key: "refresh: 0s", want: "Refresh:1ns"},
		{section: "tables", others: "csv: {path: a}", replaces: "csv", key: "sql: {connection: a, table: x}", want: "Table:x in postgres"},
		{section: "tables", others: "json: {path: a}", replaces: "json", key: "csv: {path: a}", want: "Table:csv "},
		{section: sql, others: aTable, key: "connection: b", want: "Table:t in postgres://h/b"},
		{section: sql, others: aTable, key: "table: dw.u", want: "Table:dw.u in"},
		{section: sql, others: aTable, replaces: "table", key: "query: SELECT 1", want: "Query:SELECT 1"},
		{section: sql, others: aTable, key: "schema: id INT", want: "Schema:id INT"},
		{section: csv, others: aPath, key: "sep: '^'", want: "Sep:^"},
		{section: csv, others: aPath, key: "quote: ''", want: "NoQuote:true"},
		{section: csv, others: aPath, key: "escape: '^'", want: "Escape:^"},
		{section: csv, others: aPath, key: "nullValue: NA", want: "NullValue:NA"},
		{section: csv, others: aPath, key: "header: true", want: "Header:1"},
		{section: csv, others: aPath, key: "header: false", want: "Header:2"},
		{section: csv, others: aPath, key: "decimalSeparator: ','", want: "DecimalSeparator:,"},
	}
	for _, kind := range []string{"csv", "json", "parquet", "delta"} {
		section := "tables.NAME." + kind
		cases = append(cases,
			keyCase{section: section, others: aPath, key: "path: 's3://lake/b'", want: "Table:" + kind + " s3://lake/b"},
			keyCase{section: section, others: aPath, key: "connection: s", want: "TableRegion:r"})
		if kind != "csv" {
			cases = append(cases, keyCase{section: "tables", others: "csv: {path: a}", replaces: "csv", key: kind + ": {path: a}", want: "Table:" + kind})
		}
		if kind != "delta" {
			cases = append(cases, keyCase{section: section, others: aPath, key: "schema: id INT", want: "Schema:id INT"})
		}
		if others := aPath + ", schema: id INT"; kind == "csv" || kind == "json" {
			cases = append(cases,
				keyCase{section: section, others: others, key: "encoding: latin1", want: "Encoding:latin1"},
				keyCase{section: section, others: others, key: "timestampFormat: epochMillis", want: "TimestampFormat:epochMillis"},
				keyCase{section: section, others: others, key: "dateFormat: dd.MM.yyyy", want: "DateFormat:dd.MM.yyyy"})
		}
	}
	return cases
}

// tableSettings prints what each table is opened with.
func tableSettings(l *loader) string {
	var b strings.Builder
	for i, t := range l.job.tables.all {
		fmt.Fprintf(&b, "Table:%s Refresh:%s\n", t, t.refresh)
		c := &tableContext{l.env, l.connections, &lookupTable{}}
		switch kind, _ := l.spec.Tables[i].Value.Kind.Chosen(&l.Decoder); kind := kind.(type) {
		case *sqlTable:
			fmt.Fprintf(&b, "%+v\n", kind.config(c))
		case *csvTable:
			config := kind.config(c)
			fmt.Fprintf(&b, "TableRegion:%s Encoding:%s %+v\n", config.Storage.S3.Region, config.Encoding, config.Syntax)
		case *jsonTable:
			config := kind.config(c)
			fmt.Fprintf(&b, "TableRegion:%s Encoding:%s Schema:%s TimestampFormat:%s DateFormat:%s\n",
				config.Storage.S3.Region, config.Encoding, config.Schema, config.TimestampFormat, config.DateFormat)
		case *parquetTable:
			fmt.Fprintf(&b, "TableRegion:%s Schema:%s\n", kind.config(c).Storage.S3.Region, kind.config(c).Schema)
		case *deltaTable:
			fmt.Fprintf(&b, "TableRegion:%s\n", kind.config(c).Storage.S3.Region)
		}
	}
	return b.String()
}
