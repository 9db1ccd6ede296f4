//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/testkit/testserver"
)

// survivesReset reports whether a job has a place in a round of stops. A reset
// clears the state of a dedup or a join, so the records alone do not decide their
// rows. It keeps an aggregate's, and one job shows that.
func (s spec) survivesReset() bool {
	return !s.dedup && !s.join && !s.has(scattered) && !s.does(replay) && (s.outputs[0].view == nil || s.holds(updatedBlocks))
}

func (r *round) createReplicatedTopic(context.Context) (err error) {
	if r.cluster == nil {
		if r.cluster, err = testserver.StartUncleanKafka(); err != nil {
			return err
		}
	}
	return r.cluster.CreateTopic(r.topic(), partitions)
}

// playStops injects faults that destroy data, one at a time. Between them every job runs.
func (r *round) playStops(ctx context.Context, faults []fault) error {
	// A deleted output can be read from Kafka again only while Kafka has lost nothing.
	deletions := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return f.kind != deletion })
	losses := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return f.kind == deletion })
	inject := map[kind]func(context.Context, fault) error{deletion: r.deleteOutputs, expiry: r.expireRecords, election: r.electUncleanly}
	for _, f := range append(deletions, losses...) {
		if err := r.flow(ctx); err != nil {
			return err
		}
		r.diary.Printf("%s: begins", f)
		if err := inject[f.kind](ctx, f); err != nil {
			return fmt.Errorf("%s: %w", f, err)
		}
		r.diary.Printf("%s: is accepted", f)
		r.tally.addDestructive(f)
	}
	return r.flow(ctx)
}

// flow produces records, and has every job read up to the end.
func (r *round) flow(ctx context.Context) error {
	if _, err := r.produce(ctx, nil); err != nil {
		return err
	}
	return each(ctx, r.jobs, (*job).finish)
}

// produce writes until every partition has a new record that jobs will see, at a
// higher offset than any of those in past. It returns the new records.
func (r *round) produce(ctx context.Context, past []record) ([]record, error) {
	// An election takes the sequence numbers of the earlier clients with it.
	p := r.producer
	if err := p.connect(r.brokers()); err != nil {
		return nil, err
	}
	defer p.close()
	var floor [partitions]int64
	for _, old := range past {
		floor[old.partition] = old.offset + 1 // a transaction's marker may follow it
	}
	first := len(p.written)
	err := p.run(ctx, func() bool {
		var passed [partitions]bool
		for _, fresh := range p.written[first:] {
			if !fresh.aborted && fresh.offset > floor[fresh.partition] {
				passed[fresh.partition] = true
			}
		}
		return !slices.Contains(passed[:], false) && p.varied.Load()
	})
	return p.written[first:], err
}

// deleteOutputs deletes one folder or table of each job that has such an output.
func (r *round) deleteOutputs(ctx context.Context, _ fault) error {
	var hurt []*job
	for _, j := range r.jobs {
		// A table with a constraint is not one that Weir could create again.
		i := slices.IndexFunc(j.outputs, func(o output) bool {
			return slices.Contains([]string{local, postgres, mariadb}, o.place) && o.form != checked && !o.letters
		})
		if i < 0 {
			continue
		}
		if err := j.deleteOutput(ctx, i); err != nil {
			return err
		}
		hurt = append(hurt, j)
	}
	owe(hurt, sinkStop())
	if _, err := r.produce(ctx, nil); err != nil {
		return err
	}
	return restartThenAccept(ctx, hurt)
}

func (j *job) deleteOutput(ctx context.Context, i int) error {
	if place := j.outputs[i].place; place != local {
		return testserver.Exec(ctx, j.round.hosts[place].url, "DROP TABLE "+j.target(i))
	}
	return os.RemoveAll(filepath.Join(string(j.disk), j.target(i)))
}

// expireRecords deletes records that no job has read, as retention would.
func (r *round) expireRecords(ctx context.Context, _ fault) error {
	lost, err := r.produce(ctx, nil)
	if err != nil {
		return err
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(r.cluster.Brokers...), kgo.DisableClientMetrics())
	if err != nil {
		return err
	}
	defer client.Close()
	var starts kadm.Offsets
	for _, record := range lost {
		starts.AddOffset(r.topic(), record.partition, record.offset+1, -1)
	}
	deleted, err := kadm.NewClient(client).DeleteRecords(ctx, starts)
	if err := errors.Join(err, deleted.Error()); err != nil {
		return err
	}
	miss(r.jobs, lost)
	owe(r.jobs, lossStop())
	if _, err := r.produce(ctx, nil); err != nil {
		return err
	}
	return restartThenAccept(ctx, r.jobs)
}

// electUncleanly cuts records off every partition, and grows the logs past their
// old ends. Jobs take turns to be running, paused or down meanwhile. A fourth
// group has not read what is cut off, and so has no reason to stop.
func (r *round) electUncleanly(ctx context.Context, f fault) error {
	var groups [4][]*job
	for i, j := range r.jobs {
		turn := (i + f.dice) % len(groups)
		groups[turn] = append(groups[turn], j)
	}
	running, paused, down, behind := groups[0], groups[1], groups[2], groups[3]
	ahead := slices.Concat(running, paused, down)

	if err := r.cluster.StopFollower(); err != nil {
		return err
	}
	lost, err := r.produce(ctx, nil)
	if err != nil {
		return err
	}
	miss(behind, lost)
	if err := each(ctx, ahead, (*job).finish); err != nil {
		return err
	}
	awake := slices.Concat(running, paused)
	err = whileRunning(ctx, awake, func(ctx context.Context) error {
		last, err := r.feedOne(ctx, awake)
		if err != nil {
			return err
		}
		miss(slices.Concat(down, behind), last)
		owe(ahead, lossStop())
		return r.elect(ctx, running, paused, slices.Concat(lost, last))
	})
	if err != nil {
		return err
	}
	if err := restartThenAccept(ctx, ahead); err != nil {
		return err
	}
	return r.cluster.Rejoin()
}

// feedOne produces one record, and waits until jobs that had read all others have it too.
func (r *round) feedOne(ctx context.Context, jobs []*job) ([]record, error) {
	p, began := r.producer, time.Now()
	if err := p.connect(r.brokers()); err != nil {
		return nil, err
	}
	defer p.close()
	if err := p.send(ctx, p.plain, 1, false); err != nil {
		return nil, err
	}
	return p.written[len(p.written)-1:], each(ctx, jobs, func(j *job, ctx context.Context) error {
		return await(ctx, "job "+j.name+" commits a batch", func() bool { return j.committedSince(began) })
	})
}

// elect cuts the logs, grows them past the lost records, and waits until the jobs stop there.
func (r *round) elect(ctx context.Context, running, paused []*job, lost []record) error {
	stopsOnce := func(j *job, ctx context.Context) error { return j.awaitStops(ctx, 1) }
	for _, j := range paused {
		j.running().signal(syscall.SIGSTOP)
	}
	if err := r.cluster.ElectFollower(); err != nil {
		return fmt.Errorf("the fault is the server's, not Weir's: %w", err)
	}
	if err := each(ctx, running, stopsOnce); err != nil {
		return err
	}
	if _, err := r.produce(ctx, lost); err != nil {
		return err
	}
	for _, j := range paused {
		j.running().signal(syscall.SIGCONT)
	}
	return each(ctx, slices.Concat(running, paused), stopsOnce)
}
