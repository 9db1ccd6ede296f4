package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/benchmarks/internal/workload"
)

const (
	shortestSoak = time.Minute
	// The producer sends perTick records at each tick: 2,000 a second.
	tick    = 100 * time.Millisecond
	perTick = 200
	// soakLimit is small so that the state's caches are full after the warm-up.
	soakLimit = 32
	// Event time runs 20 times as fast as the clock, so a key expires within a minute.
	expiringDedup = "{dedup: {key: event_id, within: 5m, eventTime: ts}}"
)

// soak streams into three sinks, and fails if a gauge grows or a row is wrong.
func (r *rig) soak(ctx context.Context, out io.Writer) error {
	s, err := newSite(ctx, []output{folder("parquet", "is_mobile"), folder("delta", ""), table()})
	if err != nil {
		return err
	}
	defer s.close()
	topic, records := filepath.Base(s.dir), int(r.duration/tick)*perTick
	producer, err := newTopic(ctx, r.brokers, topic)
	if err != nil {
		return err
	}
	defer producer.Close()
	file, err := r.writeJob(s, job{trigger: "500ms", topic: topic, schema: workload.Repeats.Schema, transforms: expiringDedup, limit: soakLimit})
	if err != nil {
		return err
	}
	stream, address, err := r.startStream(ctx, file)
	if err != nil {
		return err
	}

	var samples []sample
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return produceSteadily(running, producer, records) })
	group.Go(func() (err error) {
		samples, err = watch(running, address, records, time.Now().Add(r.duration+time.Minute))
		return err
	})
	if err := errors.Join(group.Wait(), stream.Process.Signal(syscall.SIGTERM), stream.Wait()); err != nil {
		return err
	}
	growth := judge(out, samples)
	files, err := s.check(ctx, workload.Distinct(records))
	if err == nil {
		fmt.Fprintf(out, "\n%d records in %.0f batches. Each sink has the %d distinct ones; there are %d files.\n",
			records, samples[len(samples)-1][batchesMetric], workload.Distinct(records), files)
	}
	return errors.Join(growth, err)
}

var servedAt = regexp.MustCompile(`http://127\.0\.0\.1:\d+`)

// startStream returns the running job and the URL that it serves. Its log is passed on.
func (r *rig) startStream(ctx context.Context, file string) (*exec.Cmd, string, error) {
	cmd := exec.CommandContext(ctx, r.weir, "run", file, "--listen", "0", "--progress", "none")
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, "", err
	}
	lines := bufio.NewReader(io.TeeReader(stderr, os.Stderr))
	for {
		line, err := lines.ReadString('\n')
		if address := servedAt.FindString(line); address != "" {
			go func() { _, _ = io.Copy(io.Discard, lines) }()
			return cmd, address, nil
		} else if err != nil {
			return nil, "", errors.Join(errors.New("the job ended before it listened"), cmd.Wait())
		}
	}
}

func produceSteadily(ctx context.Context, client *kgo.Client, records int) error {
	start := time.Now()
	var due []*kgo.Record
	for i, value := range workload.Repeats.Records(records) {
		if due = append(due, &kgo.Record{Partition: int32(i % partitions), Value: bytes.Clone(value)}); len(due) < perTick {
			continue
		}
		time.Sleep(time.Until(start.Add(time.Duration(i/perTick) * tick)))
		if err := send(ctx, client, due); err != nil {
			return err
		}
		due = due[:0]
	}
	return nil
}

// watch samples the job each second until it has read that many records.
func watch(ctx context.Context, address string, records int, deadline time.Time) (samples []sample, err error) {
	for time.Now().Before(deadline) {
		time.Sleep(time.Second)
		s, err := scrape(ctx, address+"/metrics")
		if err != nil {
			return nil, err
		}
		if samples = append(samples, s); len(samples)%60 == 0 {
			log.Print(describe(samples[len(samples)-60:]))
		}
		if s[recordsMetric] >= float64(records) {
			return samples, nil
		}
	}
	return nil, errors.New("the job has not kept up with the producer")
}
