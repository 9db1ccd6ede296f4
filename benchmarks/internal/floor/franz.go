package floor

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/source"
)

// poll reads ranges that start at offset 0 with franz-go's own consumer.
func poll(ctx context.Context, brokers string, ranges []source.Range, seen tally) error {
	var left int64
	starts := map[int32]kgo.Offset{}
	for _, r := range ranges {
		starts[r.Partition.Index] = kgo.NewOffset().At(0)
		left += r.Size()
	}
	client, err := kgo.NewClient(
		kgo.SeedBrokers(brokers),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{ranges[0].Partition.Topic: starts}),
		kgo.FetchMaxWait(10*time.Millisecond),
		kgo.WithPools(new(pools)),
	)
	if err != nil {
		return err
	}
	defer client.Close()
	for left > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for records := fetches.RecordIter(); !records.Done(); left-- {
			r := records.Next()
			if err := seen.see(r.Partition, r.Offset, r.Value); err != nil {
				return err
			}
			r.Recycle()
		}
	}
	return nil
}

// pools spares franz-go from allocating for each record batch.
type pools struct{ bytes, records sync.Pool }

func (p *pools) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte {
	if b, ok := p.bytes.Get().(*[]byte); ok {
		return *b
	}
	return make([]byte, 0, 68<<10)
}

func (p *pools) PutDecompressBytes(b []byte) { p.bytes.Put(&b) }

func (p *pools) GetRecords(n int) []kgo.Record {
	if r, ok := p.records.Get().(*[]kgo.Record); ok && cap(*r) >= n {
		return *r
	}
	return make([]kgo.Record, 0, n+n/8)
}

func (p *pools) PutRecords(r []kgo.Record) { p.records.Put(&r) }
