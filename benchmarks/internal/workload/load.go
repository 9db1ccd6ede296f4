package workload

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Partitions is the number of partitions in every topic.
const Partitions = 8

// flushEvery keeps record batches full: only a flush sends a partial one.
const flushEvery = 200_000

// Load returns the name of a topic that holds the first n records, and fills it
// unless an earlier call has. Records go to the partitions in turn, without
// keys, in lz4 batches of 64 KiB before compression.
func (w Workload) Load(ctx context.Context, brokers []string, n int) (string, error) {
	topic := fmt.Sprintf("%s-%d", w.Name, n)
	client, err := kgo.NewClient(
		kgo.SeedBrokers(brokers...),
		kgo.MetadataMinAge(100*time.Millisecond),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.Lz4Compression()),
		kgo.ProducerBatchMaxBytes(64<<10),
		kgo.ManualFlushing(),
		kgo.MaxBufferedRecords(2*flushEvery),
	)
	if err != nil {
		return "", err
	}
	defer client.Close()

	admin := kadm.NewClient(client)
	_, err = admin.CreateTopic(ctx, Partitions, 1, nil, topic)
	switch {
	case errors.Is(err, kerr.TopicAlreadyExists):
		err = checkFull(ctx, admin, topic, n)
	case err == nil:
		err = w.produce(ctx, client, topic, n)
	}
	if err != nil {
		return "", fmt.Errorf("load topic %s: %w", topic, err)
	}
	return topic, nil
}

func (w Workload) produce(ctx context.Context, client *kgo.Client, topic string, n int) error {
	var first kgo.FirstErrPromise
	for i, value := range w.Records(n) {
		record := &kgo.Record{Topic: topic, Partition: int32(i % Partitions), Value: bytes.Clone(value)}
		client.Produce(ctx, record, first.Promise())
		if (i+1)%flushEvery != 0 && i+1 != n {
			continue
		}
		if err := client.Flush(ctx); err != nil {
			return err
		}
		if err := first.Err(); err != nil {
			return err
		}
	}
	return nil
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
