//go:build linux

// Command chaos runs jobs of the weir binary against real servers while it
// kills, pauses and restarts both, fills their disks and destroys data. Readers
// that share no code with Weir then hold every output against what the producer wrote.
//
// Twenty jobs read one topic, and each is started again whenever it ends. The
// producer mixes in bad records, repeated keys, and transactions that commit or
// abort. Faults are aimed at open batches, and those of different targets overlap:
//
//   - A job gets SIGKILL, SIGKILL and again during recovery, SIGTERM, a pause, a
//     pause during which a second copy starts, and a full disk if it keeps files there.
//     One with a local cache is also killed and started again without it.
//   - Kafka gets a hard restart, a graceful restart and a pause.
//   - PostgreSQL, MariaDB and SeaweedFS get the same, and a full disk.
//
// Two jobs make several rows of a record. The records alone decide those rows,
// wherever batches end:
//
//   - join pairs the topic with itself, across partitions, where keys are equal and
//     ids at most 1,000 apart. That is about ten seconds of records, so pairs span
//     the faults. Its lateness is never reached, so no state expires. Left joins and
//     match: latest wait for the watermark, and are not covered.
//   - folders writes eight 5 KB copies of each record into 96 partition folders, with
//     two workers and 16 MiB. The writers run short of files and memory, and a large
//     batch spills to the disk that gets filled. A round goes on until one batch has
//     more files than a sink writes at once. Delta and S3 are not covered.
//
// Four jobs run queries:
//
//   - windows appends closed windows to two sinks. A tenth of the records straggle,
//     and where batches end decides which of those are late. So each must be either in
//     its window or a dead letter, and no other may be late. Its last run closes all.
//   - totals has a sink of every row, and two with aggregates of their own: in update
//     mode into an upsert, with a HAVING that deletes, and in complete mode into SQL.
//   - remote keeps an aggregate's state in S3, and replaces two Delta tables with it.
//   - lookup reads a table whose rows are all replaced five times a second. Its two
//     sinks must agree on each answer, which must be from a version that the table
//     had after the record was sent.
//
// Two jobs upsert into Delta tables, with deletes, sequenceBy, and rows that move
// between partitions: vectors on a disk with deletion vectors, and rewrites in S3
// without. The tables keep log entries and replaced files for five seconds, and a round
// goes on until each job has compacted. With -spark, one Spark session reads them too,
// and between the faults runs OPTIMIZE, VACUUM with no retention, and a MERGE that
// rewrites the job's rows and inserts keys ahead of it. Spark can overwrite another
// process's commit, so meanwhile the job is killed or, on a disk, paused in mid-batch.
//
// weir maintain runs again and again beside the jobs parquet, s3 and replayed, and is
// often killed. So is weir replay beside replayed, without the step that fails on a
// tenth of its records. Each of those must become a row once, and keep one letter.
//
// A round ends with the faults that destroy data, on three brokers and a topic of
// their own. totals takes part, but no other job that has state, a lookup, a Delta
// upsert, a replay or many folders.
// Each job that is hit must stop three times in a row without a commit, and only
// then does weir reset accept the fault:
//
//   - One folder or table of each job is deleted: exit 1, accepted with --to sinks.
//   - Unread records expire: exit 3, accepted with --skip-lost.
//   - An unclean election cuts every partition, and the logs grow past their old ends
//     while jobs are running, paused or down: the same, but a job that had not read
//     the lost records must not stop.
//
// The run fails if a row is lost, changed, unexpected or, except on the console,
// repeated; if a job exits in a way that no fault explains, does not recover within
// three minutes, or gets past a stop that nobody has accepted; if weir verify
// disagrees; or if fewer than a third of the faults met a batch in flight.
//
// A seed fixes the records and the faults, but not what a process is doing when one
// comes. A failed round prints the flags that deal it again, and keeps its jobs, logs
// and outputs in $TMPDIR/weir-chaos-failed-*. The disks are tmpfs mounts.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/weir/weir/internal/testkit/testserver"
)

type options struct {
	seed    uint64
	faults  int
	jobs    string
	only    string
	weir    string
	spark   bool
	verbose bool
}

func main() {
	var o options
	flag.Uint64Var(&o.seed, "seed", rand.Uint64N(1e9), "the first round's seed; each later round adds one")
	flag.IntVar(&o.faults, "faults", 0, "how many faults to inject (default: one short round)")
	flag.StringVar(&o.jobs, "jobs", "", "run only the jobs with these `names`, between commas")
	flag.StringVar(&o.only, "only", "", "inject only the faults whose \"TARGET: KIND\" matches this regular `expression`")
	flag.StringVar(&o.weir, "weir", "", "the `binary` to test (default: build it)")
	flag.BoolVar(&o.spark, "spark", false, "let Spark optimize, merge into, vacuum and read the upserted Delta tables")
	flag.BoolVar(&o.verbose, "v", false, "print each fault")
	flag.Parse()
	if flag.NArg() > 0 || o.faults < 0 {
		flag.Usage()
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if hasOwnMounts() {
		err = run(ctx, o)
	} else if err = rerunWithOwnMounts(ctx); errors.As(err, new(*exec.ExitError)) {
		os.Exit(1) // it has said why
	}
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

// again returns the flags that repeat one round.
func (o options) again(seed uint64, faults int) string {
	flags := fmt.Sprint("-seed ", seed)
	if o.faults > 0 {
		flags += fmt.Sprint(" -faults ", faults)
	}
	if o.jobs != "" {
		flags += fmt.Sprintf(" -jobs %q", o.jobs)
	}
	if o.only != "" {
		flags += fmt.Sprintf(" -only %q", o.only)
	}
	if o.spark {
		flags += " -spark"
	}
	return flags
}

func run(ctx context.Context, o options) error {
	began := time.Now()
	jobs, err := specsNamed(o.jobs)
	if err != nil {
		return err
	}
	all, err := everyFault(jobs, o.only, o.faults > 0, o.spark)
	if err != nil {
		return err
	}
	if o.weir == "" {
		if o.weir, err = testserver.BuildWeir(); err != nil {
			return err
		}
	}
	s, err := startSite(ctx, o.weir)
	if err != nil {
		return err
	}
	defer s.close()
	if o.spark {
		if s.spark, err = s.startSpark(ctx); err != nil {
			return err
		}
	}

	total := newTally()
	for seed := o.seed; seed == o.seed || total.all.injected < o.faults; seed++ {
		faults := deal(all, seed)
		if o.faults > 0 {
			faults = faults[:min(len(faults), o.faults-total.all.injected)]
		}
		before, start := total.all, time.Now()
		for _, ofStops := range []bool{false, true} {
			own := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return f.destroys() != ofStops })
			if len(own) == 0 {
				continue
			}
			r := &round{site: s, seed: seed, specs: jobs, ofStops: ofStops, tally: total, verbose: o.verbose}
			if err := r.play(ctx, own); err != nil {
				return fmt.Errorf("the round with seed %d failed: %w\n%s\nTo deal its faults again: make chaos ARGS='%s'",
					seed, err, r.keep(), o.again(seed, len(faults)))
			}
			if err := r.discard(); err != nil {
				return err
			}
		}
		if total.all.injected == before.injected {
			return fmt.Errorf("the round with seed %d could inject none of its faults", seed)
		}
		fmt.Printf("seed %d: %d faults, %d in flight, every output right, in %s\n", seed,
			total.all.injected-before.injected, total.all.inFlight-before.inFlight, time.Since(start).Round(time.Second))
	}
	total.print(os.Stdout)
	if err := total.enough(); err != nil {
		return err
	}
	fmt.Printf("Passed in %s, from seed %d.\n", time.Since(began).Round(time.Second), o.seed)
	return nil
}
