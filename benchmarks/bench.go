package main

import (
	"context"
	"embed"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/weir/weir/benchmarks/internal/measure"
	"github.com/weir/weir/benchmarks/internal/workload"
	"github.com/weir/weir/internal/testkit/testserver"
)

//go:embed scripts/*.py
var scripts embed.FS

// A bench holds what the rows share.
type bench struct {
	options
	dir      string
	cleanups []func()
	postgres *testserver.Server
	// first holds the first output seen of each set of rows in each kind of target.
	first map[string]witness
	// stored lists the builds of Weir that have had the untimed run of a row.
	stored []string
}

// A job is one run of a row by one system.
type job struct {
	row
	// topics has one for each of the row's workloads.
	topics []string
	// wantRows is the size of a right output.
	wantRows int
	// dir is empty at the start. Parquet goes into its folder "out".
	dir string
	// untimed marks the run that stores the rows of a job in update mode.
	untimed bool
}

// A result is the figures of one run, or the medians of several.
type result struct {
	measure.Usage
	// batchMillis is the median time of a batch, for small batches only.
	batchMillis float64
	bytes       float64
}

// An outcome is a row with a result for each system that ran it.
type outcome struct {
	row
	results map[system]result
}

// writers lists the systems that ran the row and wrote its output.
func (o outcome) writers() []system {
	return slices.DeleteFunc(slices.Clone(o.systems), func(s system) bool {
		_, ran := o.results[s]
		return !ran || !s.writes()
	})
}

func newBench(opts options) (*bench, error) {
	dir, remove, err := testserver.TempDir("bench")
	if err != nil {
		return nil, err
	}
	b := &bench{options: opts, dir: dir, cleanups: []func(){remove}, first: map[string]witness{}}
	if err = os.CopyFS(dir, scripts); err == nil && b.brokers == "" {
		err = b.startKafka()
	}
	if err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

func (b *bench) startKafka() error {
	log.Print("starting Apache Kafka")
	k, err := testserver.StartKafka(testserver.KafkaConfig{
		JavaOptions: []string{"-Xms1g", "-Xmx1g"},
		Properties:  map[string]string{"log.cleaner.backoff.ms": "15000"},
	})
	if err != nil {
		return err
	}
	b.brokers, b.cleanups = k.Brokers[0], append(b.cleanups, k.Close)
	return nil
}

func (b *bench) close() {
	for _, cleanup := range slices.Backward(b.cleanups) {
		cleanup()
	}
}

func (b *bench) script(name string) string { return filepath.Join(b.dir, "scripts", name) }

// usersFile is the table of the row that looks users up.
func (b *bench) usersFile() string { return filepath.Join(b.dir, "users.parquet") }

func (b *bench) load(ctx context.Context, r row) (job, error) {
	log.Printf("%s: loading %s records", r.title, grouped(float64(r.records)))
	j := job{row: r, wantRows: r.records, dir: filepath.Join(b.dir, fmt.Sprint(r.name, "-", r.records, "-on-", r.partitions))}
	each := r.records / len(r.workloads())
	for _, w := range r.workloads() {
		topic, err := w.LoadOn(ctx, []string{b.brokers}, each, r.partitions)
		if err != nil {
			return j, err
		}
		j.topics = append(j.topics, topic)
	}
	if r.work != nil {
		j.wantRows = r.work.rows(each)
	}
	if r.work == lookingUp {
		return j, workload.WriteUsers(b.usersFile(), workload.KnownUsers, 0)
	}
	return j, nil
}

// runJob runs a job into an empty target, with no earlier writes still on their
// way to the disk, and checks the output. A floor checks itself.
func (b *bench) runJob(ctx context.Context, s system, j job) (result, error) {
	if err := b.prepare(ctx, j); err != nil {
		return result{}, err
	}
	defer func() { _ = os.RemoveAll(j.dir) }()
	command, err := b.runner(s, j)
	if err != nil {
		return result{}, err
	}
	syscall.Sync()
	res, err := command(ctx)
	if err != nil || !s.writes() {
		return res, err
	}
	if j.updates() {
		return res, b.verifyUpdates(ctx, s, j)
	}
	res.bytes, err = b.verify(ctx, s, j)
	return res, err
}

func (b *bench) prepare(ctx context.Context, j job) error {
	if j.kind == toPostgres {
		if err := b.resetPostgres(ctx); err != nil {
			return err
		}
	}
	return os.Mkdir(j.dir, 0o755)
}

// serve keeps the loaded servers running for somebody to profile against.
func (b *bench) serve(ctx context.Context) error {
	for _, r := range b.rows {
		j, err := b.load(ctx, r.scaled(b.scale))
		if err == nil {
			err = b.prepare(ctx, j)
		}
		if err != nil {
			return err
		}
		file, err := b.writeJobFile(j)
		if err != nil {
			return err
		}
		fmt.Printf("%s: %s run %s\n", r.title, b.weir, file)
	}
	fmt.Printf("Delete a job's out and checkpoint folders to run it again, or measure with -brokers %s.\n", b.brokers)
	fmt.Println("Ctrl-C stops the servers and deletes everything.")
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	<-ctx.Done()
	return nil
}
