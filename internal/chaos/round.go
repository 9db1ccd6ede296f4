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
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/testserver"
)

// A round is a new topic, new outputs, some faults, and an audit.
type round struct {
	*site
	seed  uint64
	tally *tally
	jobs  []*job
	// diary lists the faults.
	diary   *log.Logger
	verbose bool
}

func (r *round) topic() string { return fmt.Sprint("chaos-", r.seed) }

func (r *round) dir() string { return filepath.Join(r.site.dir, fmt.Sprint("round-", r.seed)) }

func (r *round) play(ctx context.Context, faults []fault) error {
	defer func() {
		for _, j := range r.jobs {
			j.destroy()
		}
	}()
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
	p, err := newProducer(ctx, r.hosts[kafka].url, r.topic(), r.seed)
	if err != nil {
		return err
	}
	defer p.close()

	var blows []blow
	group, running := errgroup.WithContext(ctx)
	stop := make(chan struct{})
	group.Go(func() error { return p.run(running, stop) })
	for _, j := range r.jobs {
		group.Go(func() error { return j.supervise(running) })
	}
	group.Go(func() (err error) {
		if blows, err = r.inject(running, faults); err != nil {
			return err
		}
		if err = r.eachJob(running, (*job).awaitCommit); err != nil {
			return err
		}
		if err = await(running, "the producer has written some of everything", p.varied.Load); err != nil {
			return err
		}
		if err = r.eachJob(running, (*job).awaitOverflow); err != nil {
			return err
		}
		close(stop)
		return r.eachJob(running, (*job).leave)
	})
	if err := group.Wait(); err != nil {
		return err
	}
	r.diary.Print("finishing")
	if err := r.eachJob(ctx, (*job).finish); err != nil {
		return err
	}
	for _, b := range blows {
		r.tally.add(b)
	}
	r.diary.Print("reading the outputs")
	if err := r.audit(ctx, p.written); err != nil {
		return err
	}
	return r.eachJob(ctx, (*job).verify)
}

func (r *round) prepare(ctx context.Context) error {
	for _, s := range specs {
		j := &job{spec: s, round: r}
		r.jobs = append(r.jobs, j)
		if err := j.prepare(); err != nil {
			return err
		}
		for i, o := range s.outputs {
			if o.form != checked {
				continue
			}
			if err := testserver.Exec(ctx, r.hosts[o.place].url, fmt.Sprintf(checkedTable, j.target(i))); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *round) eachJob(ctx context.Context, do func(*job, context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, j := range r.jobs {
		group.Go(func() error { return do(j, ctx) })
	}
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
