package main

import "github.com/weir/weir/benchmarks/internal/workload"

// A trial is a job that reads its whole feed.
type trial struct {
	name       string
	feed       feed
	batches    int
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
		// Both make a gigabyte from a record, and keep one row of it.
		searching = `{derive: {found: "exists(items, i -> contains(upper(body), CAST(i AS STRING)))"}}`
		exploding = `{explode: {column: items, as: item}}, {derive: {copy: "body || item"}}, {filter: "endswith(copy, 'r0')"}`
	)
	million, parquet := events(1_000_000), []output{folder("parquet", "")}
	large := func(codec string, noise int) feed {
		return padded(padding{codec: codec, size: 10e6, noise: noise, perBatch: 1, batches: 48})
	}
	all := []trial{
		{"slow PostgreSQL", million, 1, "", []output{slowTable}},
		{"slow S3", million, 1, "", []output{slowBucket("")}},
		{"10 MB records, random", large("none", 10e6), 1, "", parquet},
		{"10 MB records, zstd", large("zstd", 100e3), 1, "", parquet},
		{"10 MB records, PostgreSQL", large("zstd", 100e3), 1, "", []output{table()}},
		{"10 MB records, dedup", large("zstd", 100e3), 1, "{dedup: {key: event_id, within: 1d}}", parquet},
		{"10 MB records, join", large("zstd", 100e3), 1, "{join: {left: main, right: again, on: [event_id], within: 1d}}", parquet},
		{"10 MB records, 48 folders", large("zstd", 100e3), 1, "{derive: {bucket: event_id}}", []output{folder("parquet", "bucket")}},
	}
	for _, codec := range []string{"zstd", "gzip", "lz4", "snappy"} {
		inflating := padding{codec: codec, size: 10e3, noise: 32, perBatch: 5000, batches: 16, ratio: 100}
		if codec == "snappy" { // its format allows at most 21 to 1
			inflating.ratio = 10
		}
		all = append(all, trial{"50 MB batches, " + codec, padded(inflating), 1, "", parquet})
	}
	return append(all,
		trial{"5,000 folders, Parquet", million, 1, spread, []output{folder("parquet", "bucket")}},
		trial{"5,000 folders, Delta", million, 1, spread, []output{folder("delta", "bucket")}},
		// The eleventh batch starts a checkpoint of the table's log.
		trial{"5,000 folders, Delta, 12 batches", events(96_000), 12, spread, []output{folder("delta", "bucket")}},
		trial{"230 KB records, exists", listed(2, 200_000, 5000), 1, searching, parquet},
		trial{"230 KB records, explode", listed(2, 200_000, 5000), 1, exploding, parquet},
		trial{"10,000 columns, 20 folders", wide(1000, 9997), 1, "", []output{folder("parquet", "bucket")}},
		trial{"10,000 columns, nearly all null", wide(10_000, 1), 1, "", parquet},
		trial{"1 GB lookup table", million, 1, lookingUp, []output{gigabyteOfUsers, folder("parquet", "")}},
		// The second sink makes the job copy the table to its checkpoint.
		trial{"1 GB lookup table, two sinks", million, 2, lookingUp, []output{gigabyteOfUsers, folder("parquet", ""), folder("delta", "")}},
		// Every part that has a share of the limit can fill it.
		trial{"dedup, 100 folders, slow S3", events(3_000_000), 1, dedup + ", {derive: {bucket: user_id % 100}}", []output{slowBucket("bucket")}},
	)
}
