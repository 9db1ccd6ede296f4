package main

import "github.com/weir/weir/benchmarks/internal/workload"

// A trial is a job that reads its whole feed as one batch.
type trial struct {
	name       string
	feed       feed
	transforms string
	outputs    []output
}

func (t trial) String() string { return t.name }

// slowTable sleeps for 20 ms at one row in 2,000.
var slowTable = table(
	"CREATE TABLE events ("+workload.EventColumns+")",
	"CREATE FUNCTION nap() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.02); RETURN NEW; END'",
	"CREATE TRIGGER nap BEFORE INSERT ON events FOR EACH ROW WHEN (NEW.user_id % 2000 = 0) EXECUTE FUNCTION nap()")

func trials() []trial {
	const (
		spread = "{derive: {bucket: user_id % 5000}}"
		dedup  = "{dedup: {key: event_id, within: 365d, eventTime: ts}}"
	)
	million, parquet := events(1_000_000), []output{folder("parquet", "")}
	large := func(codec string, noise int) feed {
		return padded(padding{codec: codec, size: 10e6, noise: noise, perBatch: 1, batches: 48})
	}
	all := []trial{
		{"slow PostgreSQL", million, "", []output{slowTable}},
		{"slow S3", million, "", []output{slowBucket(8e6)}},
		{"10 MB records, random", large("none", 10e6), "", parquet},
		{"10 MB records, zstd", large("zstd", 100e3), "", parquet},
		{"10 MB records, PostgreSQL", large("zstd", 100e3), "", []output{table()}},
		{"10 MB records, dedup", large("zstd", 100e3), "{dedup: {key: event_id, within: 1d}}", parquet},
		{"10 MB records, 48 folders", large("zstd", 100e3), "{derive: {bucket: event_id}}", []output{folder("parquet", "bucket")}},
	}
	for _, codec := range []string{"zstd", "gzip", "lz4", "snappy"} {
		inflating := padded(padding{codec: codec, size: 10e3, noise: 32, perBatch: 5000, batches: 16})
		all = append(all, trial{"50 MB batches, " + codec, inflating, "", parquet})
	}
	return append(all,
		trial{"5,000 folders, Parquet", million, spread, []output{folder("parquet", "bucket")}},
		trial{"5,000 folders, Delta", million, spread, []output{folder("delta", "bucket")}},
		trial{"5,000 folders, dedup", million, dedup + ", " + spread, []output{folder("parquet", "bucket")}},
	)
}
