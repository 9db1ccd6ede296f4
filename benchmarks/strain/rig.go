package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/benchmarks/internal/measure"
	"github.com/weir/weir/internal/testkit/testserver"
)

// A rig runs jobs against the servers of [testserver.Shared].
type rig struct {
	options
	brokers []string
}

func newRig(opts options) (*rig, error) {
	if _, err := exec.LookPath(opts.weir); err != nil {
		return nil, fmt.Errorf("%w; run make build, or name the binary with -weir", err)
	}
	brokers, err := testserver.Shared[testserver.KafkaVariable]()
	return &rig{opts, strings.Split(brokers, ",")}, err
}

// A site is one job's folder, and what else its outputs have set up.
type site struct {
	dir string
	// connections, tables and sinks are the entries of those keys in the job file.
	connections, tables, sinks []string
	// counters read each sink back.
	counters []func(context.Context) (census, error)
	cleanups []func()
}

// An output adds a sink to a site, or a lookup table.
type output func(context.Context, *site) error

// A census is what a reader other than Weir finds in a sink.
// Versions is the sum of an upserted table's.
type census struct{ Rows, IDs, Files, Versions int }

func newSite(ctx context.Context, outputs []output) (*site, error) {
	dir, remove, err := testserver.TempDir("strain")
	if err != nil {
		return nil, err
	}
	s := &site{dir: dir, cleanups: []func(){remove}}
	for _, add := range outputs {
		if err := add(ctx, s); err != nil {
			s.close()
			return nil, err
		}
	}
	return s, nil
}

func (s *site) close() {
	for _, cleanup := range s.cleanups {
		cleanup()
	}
}

// A job is the part of a job file that a site does not give. A join may
// name the source "again", which has the topic's ids.
type job struct {
	trigger, topic, schema, transforms string
	// limit is in MiB, and perBatch is 0 for a stream.
	limit, perBatch int
}

const jobFile = `name: %s
trigger: %s
checkpoint: checkpoint
memoryLimit: %dMiB
workers: %d
connections: {%s}
sources: [%s]
tables: {%s}
transforms: [%s]
sinks: [%s]
`

func (r *rig) writeJob(s *site, j job) (string, error) {
	source := fmt.Sprintf("brokers: [%q], subscribe: %s, startingOffsets: earliest, format: json", r.brokers[0], j.topic)
	if j.perBatch > 0 {
		// Without minPartitions, a first batch of few records gets one worker, however large they are.
		source += fmt.Sprintf(", maxOffsetsPerTrigger: %d, minPartitions: %d", j.perBatch, r.workers)
	}
	sources := fmt.Sprintf("{id: main, %s, schema: %q}", source, j.schema)
	if strings.Contains(j.transforms, "right: again") {
		sources += fmt.Sprintf(", {id: again, %s, schema: event_id STRING}", source)
	}
	file := filepath.Join(s.dir, "job.yaml")
	text := fmt.Appendf(nil, jobFile, filepath.Base(s.dir), j.trigger, j.limit, r.workers, strings.Join(s.connections, ", "),
		sources, strings.Join(s.tables, ", "), j.transforms, strings.Join(s.sinks, ", "))
	return file, os.WriteFile(file, text, 0o644)
}

// check returns the number of data files, if every sink has that many rows, each once.
func (s *site) check(ctx context.Context, rows int) (files int, err error) {
	for i, count := range s.counters {
		c, err := count(ctx)
		if err != nil {
			return 0, fmt.Errorf("read %s: %w", s.sinks[i], err)
		}
		if c.Rows != rows || c.IDs != rows {
			return 0, fmt.Errorf("%s has %d rows with %d ids, but should have %d", s.sinks[i], c.Rows, c.IDs, rows)
		}
		files += c.Files
	}
	return files, nil
}

//go:embed census.py
var censusScript string

func countFiles(args ...string) func(context.Context) (census, error) {
	return func(ctx context.Context) (c census, err error) {
		cmd, err := testserver.DeltaRSCommand(ctx, censusScript, args...)
		if err == nil {
			err = measure.JSON(cmd, &c)
		}
		return c, err
	}
}

// folder is a sink of the kind "parquet" or "delta" on the disk.
func folder(kind, partitionBy string) output {
	return func(_ context.Context, s *site) error {
		s.sinks = append(s.sinks, fmt.Sprintf("{%s: {path: %[1]s, partitionBy: [%s]}}", kind, partitionBy))
		s.counters = append(s.counters, countFiles(kind, filepath.Join(s.dir, kind)))
		return nil
	}
}

// table is the table "events" in a new PostgreSQL database, once the statements have run there.
func table(statements ...string) output {
	return func(ctx context.Context, s *site) error {
		server, err := testserver.Shared[testserver.PostgresVariable]()
		if err != nil {
			return err
		}
		name := pgx.Identifier{filepath.Base(s.dir)}.Sanitize()
		if err := testserver.Exec(ctx, server, "CREATE DATABASE "+name); err != nil {
			return err
		}
		s.cleanups = append(s.cleanups, func() { _ = testserver.Exec(ctx, server, "DROP DATABASE "+name) })
		address, err := url.Parse(server)
		if err != nil {
			return err
		}
		address.Path = filepath.Base(s.dir)
		s.connections = append(s.connections, fmt.Sprintf("db: {url: %q}", address))
		s.sinks = append(s.sinks, "{sql: {connection: db, table: events}}")
		s.counters = append(s.counters, func(ctx context.Context) (c census, err error) {
			conn, err := pgx.Connect(ctx, address.String())
			if err != nil {
				return c, err
			}
			err = conn.QueryRow(ctx, `SELECT count(*), count(DISTINCT event_id COLLATE "C") FROM events`).Scan(&c.Rows, &c.IDs)
			return c, errors.Join(err, conn.Close(ctx))
		})
		return testserver.Exec(ctx, address.String(), statements...)
	}
}
