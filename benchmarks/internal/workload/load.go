package workload

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// Partitions is the number of partitions that a topic usually has.
const Partitions = 8

// flushEvery keeps record batches full: only a flush sends a partial one. The
// flushes of many partitions do not fall where the jobs' batches end, which
// would spare the jobs from reading any record batch twice.
func flushEvery(partitions int) int { return max(200_000, 2_100*partitions) }

// Load is [Workload.LoadOn] the usual number of partitions.
func (w Workload) Load(ctx context.Context, brokers []string, n int) (string, error) {
	return w.LoadOn(ctx, brokers, n, Partitions)
}

// LoadOn returns the name of a topic that holds the first n records, and fills it
// unless an earlier call has. Records go to the partitions in turn, without
// keys, in lz4 batches of 64 KiB before compression.
func (w Workload) LoadOn(ctx context.Context, brokers []string, n, partitions int) (string, error) {
	topic := fmt.Sprintf("%s-%d-on-%d", w.Name, n, partitions)
	client, err := kgo.NewClient(
		kgo.SeedBrokers(brokers...),
		kgo.MetadataMinAge(100*time.Millisecond),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.Lz4Compression()),
		kgo.ProducerBatchMaxBytes(64<<10),
		kgo.ManualFlushing(),
		kgo.MaxBufferedRecords(2*flushEvery(partitions)),
	)
	if err != nil {
		return "", err
	}
	defer client.Close()

	admin := kadm.NewClient(client)
	_, err = admin.CreateTopic(ctx, int32(partitions), 1, nil, topic)
	switch {
	case errors.Is(err, kerr.TopicAlreadyExists):
		err = checkFull(ctx, admin, topic, n)
	case err == nil:
		err = w.produce(ctx, client, topic, n, partitions)
	}
	if err != nil {
		return "", fmt.Errorf("load topic %s: %w", topic, err)
	}
	return topic, nil
}

// produce generates the records for one flush while those of the last are sent.
func (w Workload) produce(ctx context.Context, client *kgo.Client, topic string, n, partitions int) error {
	var sending errgroup.Group
	var records []kgo.Record
	var values []byte
	for i, value := range w.Records(n) {
		if records == nil {
			records = make([]kgo.Record, 0, min(flushEvery(partitions), n-i))
		}
		if cap(values)-len(values) < len(value) {
			values = make([]byte, 0, 1<<20)
		}
		values = append(values, value...)
		records = append(records, kgo.Record{Topic: topic, Partition: int32(i % partitions), Value: values[len(values)-len(value):]})
		if len(records) < cap(records) {
			continue
		}
		if err := sending.Wait(); err != nil {
			return err
		}
		full := records
		sending.Go(func() error { return flush(ctx, client, full) })
		records = nil
	}
	return sending.Wait()
}

func flush(ctx context.Context, client *kgo.Client, records []kgo.Record) error {
	var first kgo.FirstErrPromise
	for i := range records {
		client.Produce(ctx, &records[i], first.Promise())
	}
	if err := client.Flush(ctx); err != nil {
		return err
	}
	return first.Err()
}

func checkFull(ctx context.Context, admin *kadm.Client, topic string, n int) error {
	ends, err := admin.ListEndOffsets(ctx, topic)
	if err := errors.Join(err, ends.Error()); err != nil {
		return err
	}
	var held int64
	ends.Each(func(end kadm.ListedOffset) { held += end.Offset })
	if held != int64(n) {
		return fmt.Errorf("it exists with %d records instead of %d; delete it or use a fresh broker", held, n)
	}
	return nil
}
