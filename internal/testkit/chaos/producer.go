//go:build linux

package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	partitions = 3
	// burstEvery is below the jobs' trigger, so that nearly every trigger has work.
	burstEvery = 200 * time.Millisecond
)

// A record is one that the broker has acknowledged.
type record struct {
	position
	id, event, amount int64
	shard             int
	note, value       string
	// bad says that the value does not decode.
	bad, aborted bool
	// sent is a time before the broker had it.
	sent time.Time
}

// A producer writes bursts of records: plainly, in transactions that commit,
// and in transactions that abort.
type producer struct {
	topic      string
	random     *rand.Rand
	plain, txn *kgo.Client
	// written is in the order of offsets within each partition.
	written []record
	// count is the length of written.
	count atomic.Int64
	// varied says that every output has something to hold.
	varied atomic.Bool
}

func newProducer(topic string, seed uint64) *producer {
	return &producer{topic: topic, random: rand.New(rand.NewPCG(seed, 1))}
}

// connect gives the producer new clients, which last until close.
func (p *producer) connect(brokers string) error {
	// It outlasts every outage, so the fate of each record is known.
	opts := []kgo.Opt{
		kgo.SeedBrokers(strings.Split(brokers, ",")...), kgo.DefaultProduceTopic(p.topic), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.RequestRetries(math.MaxInt32), kgo.RetryTimeout(patience), kgo.UnknownTopicRetries(-1),
		kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }),
		kgo.MetadataMinAge(100 * time.Millisecond), kgo.ProducerLinger(0), kgo.DisableClientMetrics(),
	}
	var err error
	if p.plain, err = kgo.NewClient(opts...); err != nil {
		return err
	}
	if p.txn, err = kgo.NewClient(append(opts, kgo.TransactionalID(p.topic), kgo.TransactionTimeout(2*patience))...); err != nil {
		p.plain.Close()
	}
	return err
}

// register gets both clients their producer ids. A broker that is killed during
// that first request would fail them for good.
func (p *producer) register(ctx context.Context) error {
	return await(ctx, "the producer has its ids", func() bool {
		_, _, noPlain := p.plain.ProducerID(ctx)
		_, _, noTxn := p.txn.ProducerID(ctx)
		return noPlain == nil && noTxn == nil
	})
}

func (p *producer) close() {
	p.plain.Close()
	p.txn.Close()
}

// run writes until enough holds, and returns once all of it can be read.
func (p *producer) run(ctx context.Context, enough func() bool) error {
	first := len(p.written)
	for {
		if err := p.burst(ctx); err != nil {
			return fmt.Errorf("the producer: %w", err)
		}
		p.varied.Store(slices.ContainsFunc(p.written, func(r record) bool { return r.bad && !r.aborted }))
		if enough() {
			return await(ctx, "the last transaction's markers are written", func() bool { return p.settled(ctx, p.written[first:]) })
		}
		if err := sleep(ctx, burstEvery); err != nil {
			return err
		}
	}
}

func (p *producer) settled(ctx context.Context, records []record) bool {
	stable, err := kadm.NewClient(p.plain).ListCommittedOffsets(ctx, p.topic)
	for _, r := range records {
		if o, ok := stable.Lookup(p.topic, r.partition); !ok || o.Offset <= r.offset {
			return false
		}
	}
	return err == nil
}

func (p *producer) burst(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	way := p.random.IntN(5)
	if way > 1 {
		return p.send(ctx, p.plain, p.some(), false)
	}
	abort := way == 0
	if err := p.txn.BeginTransaction(); err != nil {
		return err
	}
	// The plain records lie behind an open transaction, and among its records.
	for _, client := range []*kgo.Client{p.txn, p.plain, p.txn} {
		if err := p.send(ctx, client, p.some(), abort && client == p.txn); err != nil {
			return err
		}
	}
	return p.txn.EndTransaction(ctx, kgo.TransactionEndTry(!abort))
}

func (p *producer) some() int { return 1 + p.random.IntN(20) }

func (p *producer) send(ctx context.Context, client *kgo.Client, n int, aborted bool) error {
	first := len(p.written)
	sent := make([]*kgo.Record, n)
	for i := range sent {
		r := p.invent()
		r.aborted, r.sent = aborted, time.Now()
		p.written = append(p.written, r)
		sent[i] = &kgo.Record{Partition: r.partition, Value: []byte(r.value)}
	}
	p.count.Store(int64(len(p.written)))
	err := client.ProduceSync(ctx, sent...).FirstErr()
	for i, r := range sent {
		p.written[first+i].offset = r.Offset
	}
	return err
}

// invent makes the next record. One in four repeats an earlier event, for
// upserts and dedups. An event stays in one partition, so its order is defined.
func (p *producer) invent() record {
	id := int64(len(p.written))
	r := record{id: id, event: id, amount: p.random.Int64N(1 << 40), shard: p.random.IntN(2)}
	if p.random.IntN(4) == 0 {
		r.event -= p.random.Int64N(min(id, 300) + 1)
	}
	if p.random.IntN(100) == 0 {
		r.amount = -1 - r.amount
	}
	r.partition, r.note = int32(r.event%partitions), fmt.Sprintf("é-%x", p.random.Uint64())
	r.value = fmt.Sprintf(`{"id":%d,"event":%d,"amount":%d,"shard":%d,"note":"%s"}`, r.id, r.event, r.amount, r.shard, r.note)
	switch p.random.IntN(60) {
	case 0:
		r.bad, r.value = true, r.value[:len(r.value)/2]
	case 1:
		r.bad, r.value = true, fmt.Sprintf(`{"id":%d,"amount":"much"}`, id)
	}
	return r
}
