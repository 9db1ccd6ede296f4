//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/testkit/testserver"
)

// A round is a new topic, new outputs, some faults, and an audit.
type round struct {
	*site
	seed  uint64
	specs []spec
	// ofStops says that the round's faults destroy data. It runs on three brokers.
	ofStops  bool
	tally    *tally
	jobs     []*job
	producer *producer
	// diary lists the faults.
	diary   *log.Logger
	verbose bool
}

// name tells the round from every other, in the names of topics, folders and tables.
func (r *round) name() string {
	if r.ofStops {
		return fmt.Sprint(r.seed, "_stops")
	}
	return fmt.Sprint(r.seed)
}

func (r *round) topic() string { return "chaos-" + r.name() }

func (r *round) dir() string { return filepath.Join(r.site.dir, "round-"+r.name()) }

func (r *round) brokers() string {
	if r.ofStops {
		return strings.Join(r.cluster.Brokers, ",")
	}
	return r.hosts[kafka].url
}

func (r *round) play(ctx context.Context, faults []fault) error {
	defer func() {
		for _, j := range r.jobs {
			j.destroy()
		}
	}()
	prepareTopic, inject := r.createTopic, r.playOutages
	if r.ofStops {
		prepareTopic, inject = r.createReplicatedTopic, r.playStops
	}
	if err := prepareTopic(ctx); err != nil {
		return err
	}
	if err := r.prepare(ctx); err != nil {
		return err
	}
	diary, err := os.Create(filepath.Join(r.dir(), "faults.log"))
	if err != nil {
		return err
	}
	defer func() { _ = diary.Close() }()
	if r.diary = log.New(diary, "", log.Lmicroseconds); r.verbose {
		r.diary.SetOutput(io.MultiWriter(diary, os.Stdout))
	}
	r.producer = newProducer(r.topic(), r.seed)
	if err := inject(ctx, faults); err != nil {
		return err
	}
	r.diary.Print("finishing")
	if err := each(ctx, r.jobs, (*job).finish); err != nil {
		return err
	}
	if err := each(ctx, r.jobs, (*job).finishReplay); err != nil {
		return err
	}
	r.diary.Print("reading the outputs")
	if err := r.audit(ctx, r.producer.written); err != nil {
		return err
	}
	return each(ctx, r.jobs, (*job).verify)
}

// playOutages injects faults that every job must get over by itself, while records arrive.
func (r *round) playOutages(ctx context.Context, faults []fault) error {
	if err := r.producer.connect(r.brokers()); err != nil {
		return err
	}
	defer r.producer.close()
	if err := r.producer.register(ctx); err != nil {
		return err
	}
	var blows []blow
	var over atomic.Bool
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return r.producer.run(ctx, over.Load) })
	for _, j := range r.jobs {
		if j.prices != nil {
			group.Go(func() error { return j.prices.keepChanging(ctx, over.Load) })
		}
		for _, c := range j.chores {
			group.Go(func() error { return j.keepDoing(ctx, c, over.Load) })
		}
	}
	group.Go(func() error {
		return whileRunning(ctx, r.jobs, func(ctx context.Context) (err error) {
			defer over.Store(true)
			if blows, err = r.inject(ctx, faults); err != nil {
				return err
			}
			if err = each(ctx, r.jobs, (*job).awaitCommit); err != nil {
				return err
			}
			if err = await(ctx, "the producer has written some of everything", r.producer.varied.Load); err != nil {
				return err
			}
			return each(ctx, r.jobs, (*job).awaitCoverage)
		})
	})
	if err := group.Wait(); err != nil {
		return err
	}
	for _, b := range blows {
		r.tally.add(b)
	}
	return nil
}

// awaitCoverage waits until a job has done what it is in the round for.
func (j *job) awaitCoverage(ctx context.Context) error {
	for _, wait := range []func(context.Context) error{j.awaitOverflow, j.awaitLateRow, j.awaitUpkeep} {
		if err := wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *round) createTopic(ctx context.Context) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(r.brokers()), kgo.DisableClientMetrics())
	if err != nil {
		return err
	}
	defer client.Close()
	if _, err := kadm.NewClient(client).CreateTopic(ctx, partitions, 1, nil, r.topic()); err != nil {
		return fmt.Errorf("create topic %s: %w", r.topic(), err)
	}
	return nil
}

func (r *round) prepare(ctx context.Context) error {
	for _, s := range r.specs {
		if r.ofStops && !s.survivesReset() {
			continue
		}
		j := &job{spec: s, round: r, missed: map[int64]bool{}}
		r.jobs = append(r.jobs, j)
		if err := j.prepare(ctx); err != nil {
			return err
		}
		for i, o := range s.outputs {
			var err error
			switch {
			case o.form == checked:
				err = testserver.Exec(ctx, r.hosts[o.place].url, fmt.Sprintf(checkedTable, j.target(i)))
			case o.view == latestRows:
				err = j.createMerged(ctx, i)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func each(ctx context.Context, jobs []*job, do func(*job, context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, j := range jobs {
		group.Go(func() error { return do(j, ctx) })
	}
	return group.Wait()
}

// whileRunning keeps jobs running until do returns, and then stops them in order.
func whileRunning(ctx context.Context, jobs []*job, do func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, j := range jobs {
		j.leaving, j.current = false, nil
		group.Go(func() error { return j.supervise(ctx) })
	}
	group.Go(func() error {
		if err := do(ctx); err != nil {
			return err
		}
		return each(ctx, jobs, (*job).leave)
	})
	return group.Wait()
}

// inject gives each target its faults in order. Targets do not wait for each
// other, so faults overlap.
func (r *round) inject(ctx context.Context, faults []fault) (blows []blow, err error) {
	queues := map[string][]fault{}
	for _, f := range faults {
		queues[f.target] = append(queues[f.target], f)
	}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	for target, queue := range queues {
		strike := r.strikeServer
		if i := slices.IndexFunc(r.jobs, func(j *job) bool { return j.name == target }); i >= 0 {
			strike = r.jobs[i].strike
		}
		group.Go(func() error {
			for _, f := range queue {
				r.diary.Printf("%s: aiming", f)
				b, err := strike(ctx, f)
				if err == nil && b.at.IsZero() {
					// Another fault may have kept the target from writing.
					b, err = strike(ctx, f)
				}
				if err != nil {
					return fmt.Errorf("%s: %w", f, err)
				}
				if b.at.IsZero() {
					r.diary.Printf("%s: missed", f)
					continue
				}
				r.diary.Printf("%s: came at %s, and is over", b.fault, b.at.Format("15:04:05.000000"))
				mu.Lock()
				blows = append(blows, b)
				mu.Unlock()
				if err := sleep(ctx, f.length); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err = group.Wait()
	return blows, err
}

// keep copies the round's files and the servers' logs out of the mount
// namespace, and says where they are.
func (r *round) keep() string {
	dir, err := os.MkdirTemp("", fmt.Sprintf("weir-chaos-failed-%d-", r.seed))
	if err == nil {
		_, err = capture(exec.Command("cp", "-a", r.dir()+"/.", dir), nil)
		for node := 0; r.ofStops && r.cluster != nil && node < len(r.cluster.Brokers); node++ {
			_, logErr := capture(exec.Command("cp", r.cluster.Log(node), dir), nil)
			err = errors.Join(err, logErr)
		}
		if r.spark != nil {
			_, logErr := capture(exec.Command("cp", r.spark.log, dir), nil)
			err = errors.Join(err, logErr)
		}
		for name, h := range r.hosts {
			h.Kill()
			_, logErr := capture(exec.Command("cp", h.Log(), filepath.Join(dir, name+".server.log")), nil)
			if err = errors.Join(err, logErr); h.disk != "" {
				_, dataErr := capture(exec.Command("cp", "-a", string(h.disk), filepath.Join(dir, name+".server")), nil)
				err = errors.Join(err, dataErr)
			}
		}
	}
	if err != nil {
		return fmt.Sprintf("Not all of its files could be kept in %s: %v", dir, err)
	}
	return "Its jobs, logs and outputs are in " + dir
}

func (r *round) discard() error {
	for _, j := range r.jobs {
		if err := j.disk.unmount(); err != nil {
			return err
		}
	}
	return os.RemoveAll(r.dir())
}
