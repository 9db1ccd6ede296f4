// Command customsink builds a query in Go and runs it into a sink of its own.
// It starts a broker in the process, so it needs no server.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/engine"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source/decode/json"
	"github.com/weir/weir/source/kafka"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) (err error) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, "orders"))
	if err != nil {
		return err
	}
	defer cluster.Close()
	folder, err := os.MkdirTemp("", "customsink-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()

	totals := newTotals()
	for _, orders := range []int{1000, 500, 0} {
		if err := produce(ctx, cluster.ListenAddrs(), orders); err != nil {
			return err
		}
		summary, err := ingest(ctx, cluster.ListenAddrs(), folder, totals)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "read %d new records; totals: %v\n", summary.Records, totals.quantities)
	}
	return nil
}

// ingest reads whatever is new into the sink.
func ingest(ctx context.Context, brokers []string, checkpointFolder string, to sink.Sink) (_ engine.Summary, err error) {
	format, err := json.New(json.Config{Schema: "product STRING, quantity BIGINT"})
	if err != nil {
		return engine.Summary{}, err
	}
	offsets, err := checkpoint.Open(checkpointFolder)
	if err != nil {
		return engine.Summary{}, err
	}
	orders, err := kafka.New(kafka.Config{Brokers: brokers, Subscribe: []string{"orders"}, Start: kafka.Earliest()})
	if err != nil {
		return engine.Summary{}, err
	}
	defer func() { err = errors.Join(err, orders.Close()) }()

	return engine.Run(ctx, engine.Query{
		Name:       "totals",
		Inputs:     []engine.Input{{Source: orders, Format: format, MaxOffsetsPerTrigger: 300}},
		Sinks:      []sink.Sink{to},
		Trigger:    engine.AvailableNow(),
		Checkpoint: offsets,
	})
}

// produce orders one oar and two ropes in turn.
func produce(ctx context.Context, brokers []string, n int) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.DefaultProduceTopic("orders"))
	if err != nil {
		return err
	}
	defer client.Close()
	orders := []string{`{"product":"oar","quantity":1}`, `{"product":"rope","quantity":2}`}
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = kgo.KeyStringRecord(fmt.Sprint(i), orders[i%2])
	}
	return client.ProduceSync(ctx, records...).FirstErr()
}
