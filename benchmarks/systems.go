package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/weir/weir/benchmarks/internal/floor"
	"github.com/weir/weir/benchmarks/internal/measure"
	"github.com/weir/weir/internal/testkit/testserver"
)

// runner writes the files that a system needs, and returns the part to measure.
func (b *bench) runner(s system, j job) (func(context.Context) (result, error), error) {
	switch s {
	case weir, baseline:
		binary := map[system]string{weir: b.weir, baseline: b.baseline}[s]
		file, err := b.writeJobFile(j)
		return func(ctx context.Context) (result, error) { return runWeir(ctx, binary, j, file) }, err
	case weirFloor, franzFloor:
		client := map[system]floor.Client{weirFloor: floor.Weir, franzFloor: floor.Franz}[s]
		command, err := floor.Command(client, b.brokers, j.topics[0], j.records)
		return func(ctx context.Context) (result, error) {
			usage, _, err := measure.Run(ctx, command...)
			return result{Usage: usage}, err
		}, err
	case psql:
		file, err := writeCSV(j)
		return func(ctx context.Context) (result, error) { return b.runPsql(ctx, file) }, err
	case native:
		spec, err := b.peerJob(j)
		return func(ctx context.Context) (result, error) { return b.runNative(ctx, spec) }, err
	default:
		spec, err := b.peerJob(j)
		return func(ctx context.Context) (result, error) { return b.runSpark(ctx, j, spec) }, err
	}
}

// The job names what to do and tunes nothing.
const jobFile = `name: bench
trigger: availableNow
checkpoint: checkpoint
sources:
`

const kafkaSource = `  - id: %s
    brokers: %q
    subscribe: %s
    startingOffsets: earliest
    maxOffsetsPerTrigger: %d
    format: %s
    schema: %q
`

const parquetSink = `sinks:
  - parquet: {path: out}
`

const upsertSink = `sinks:
  - delta: {path: out, mode: upsert, key: [user_id], sequenceBy: ts, indexCache: index}
`

const consoleSink = `sinks:
  - {console: {}, outputMode: update}
`

// sqliteSink writes the file that scripts/digest.py looks for.
const sqliteSink = `connections:
  db: {url: "sqlite:out/rows.db"}
sinks:
  - sql: {connection: db, table: rows, mode: upsert, key: [user_id]}
`

const postgresSink = `connections:
  db: {url: %q}
sinks:
  - sql: {connection: db, table: events, mode: append}
`

func (b *bench) writeJobFile(j job) (string, error) {
	sink := parquetSink
	switch {
	case j.kind == toPostgres:
		sink = fmt.Sprintf(postgresSink, b.postgresURL())
	case j.kind == toDelta:
		sink = upsertSink
	case j.untimed:
		sink = sqliteSink
	case j.updates():
		sink = consoleSink
	}
	text := jobFile
	for i, w := range j.workloads() {
		text += fmt.Sprintf(kafkaSource, []string{"main", "other"}[i], b.brokers, j.topics[i], j.batch/len(j.topics), w.Format, w.Schema)
	}
	if j.work == lookingUp {
		text += fmt.Sprintf("tables:\n  users: {parquet: {path: %q}}\n", b.usersFile())
	}
	if j.work != nil {
		text += "transforms:" + j.work.steps + "\n"
	}
	file := filepath.Join(j.dir, "job.yaml")
	return file, os.WriteFile(file, []byte(text+sink), 0o644)
}

func runWeir(ctx context.Context, binary string, j job, file string) (result, error) {
	if j.kind != smallBatches {
		usage, _, err := measure.Run(ctx, binary, "run", file)
		return result{Usage: usage}, err
	}
	usage, out, err := measure.Run(ctx, binary, "run", file, "--progress", "json")
	if err != nil {
		return result{}, err
	}
	var batches []progress
	for lines := json.NewDecoder(bytes.NewReader(out)); lines.More(); {
		var p progress
		if err := lines.Decode(&p); err != nil {
			return result{}, fmt.Errorf("read the progress: %w", err)
		}
		batches = append(batches, p)
	}
	millis, err := medianBatch(batches)
	return result{Usage: usage, batchMillis: millis}, err
}

// progress is the part of a batch's progress object that both engines print.
type progress struct {
	NumInputRows int64
	DurationMs   struct{ TriggerExecution *float64 }
}

func medianBatch(batches []progress) (float64, error) {
	var millis []float64
	for _, p := range batches {
		if p.NumInputRows > 0 && p.DurationMs.TriggerExecution != nil {
			millis = append(millis, *p.DurationMs.TriggerExecution)
		}
	}
	if len(millis) == 0 {
		return 0, errors.New("no batch reported both numInputRows and durationMs.triggerExecution")
	}
	return median(millis), nil
}

// peerJob returns the argument that the Python peers take.
func (b *bench) peerJob(j job) (string, error) {
	jdbcURL := ""
	if j.kind == toPostgres {
		jdbcURL = "jdbc:postgresql://" + b.postgres.Addr + "/" + database
	}
	last := len(j.topics) - 1
	spec, err := json.Marshal(map[string]any{
		"row": j.name, "right_topic": j.topics[last], "right_schema": j.workloads()[last].Schema,
		"brokers": b.brokers, "topic": j.topics[0], "partitions": j.partitions,
		"format": j.workload.Format, "schema": j.workload.Schema, "batch": j.batch / len(j.topics), "small_batches": j.kind == smallBatches,
		"dir": j.dir, "users": b.usersFile(), "jdbc_url": jdbcURL, "cores": runtime.GOMAXPROCS(0),
	})
	return string(spec), err
}

func (b *bench) runNative(ctx context.Context, spec string) (res result, err error) {
	cmd, err := testserver.PythonCommand(ctx, b.script("native.py"), spec)
	if err == nil {
		err = measure.JSON(cmd, &res.Usage)
	}
	return res, err
}

// stateStores holds Spark's settings for each value of -spark-state.
var stateStores = map[string][]string{
	"heap": nil,
	"rocksdb": {
		"spark.sql.streaming.stateStore.providerClass=org.apache.spark.sql.execution.streaming.state.RocksDBStateStoreProvider",
		"spark.sql.streaming.stateStore.rocksdb.changelogCheckpointing.enabled=true",
		"spark.sql.streaming.stateStore.rocksdb.trackTotalNumberOfRows=false",
	},
}

func (b *bench) runSpark(ctx context.Context, j job, spec string) (result, error) {
	settings := []string{"spark.driver.memory=1g"}
	if j.work == lookingUp {
		settings = []string{"spark.driver.memory=3g"} // it holds the cached table and its broadcasts
	}
	if j.work != nil && j.work.stateful {
		settings = []string{
			"spark.driver.memory=3g",
			fmt.Sprintf("spark.sql.shuffle.partitions=%d", runtime.GOMAXPROCS(0)),
			// Only such a batch writes the windows that the last records close.
			fmt.Sprintf("spark.sql.streaming.noDataMicroBatches.enabled=%t", j.work == windowing),
		}
		settings = append(settings, stateStores[b.sparkState]...)
	}
	if j.kind == toDelta {
		delta, err := testserver.DeltaSettings()
		if err != nil {
			return result{}, err
		}
		settings = append(settings, delta...)
	}
	cmd, err := testserver.SparkCommand(ctx, b.dir, append(settings,
		fmt.Sprintf("spark.master=local[%d]", runtime.GOMAXPROCS(0)),
		"spark.sql.session.timeZone=UTC",
		// This also replaces the options with which tests trade speed for a quick start.
		"spark.driver.extraJavaOptions=-XX:+UseParallelGC",
		"spark.sql.parquet.outputTimestampType=TIMESTAMP_MICROS",
		"spark.sql.streaming.numRecentProgressUpdates=100000",
	), b.script("spark.py"), spec)
	if err != nil {
		return result{}, err
	}
	var warm struct {
		measure.Usage
		Progress []progress
	}
	if err := measure.JSON(cmd, &warm); err != nil {
		return result{}, err
	}
	res := result{Usage: warm.Usage}
	if j.kind == smallBatches {
		res.batchMillis, err = medianBatch(warm.Progress)
	}
	return res, err
}
