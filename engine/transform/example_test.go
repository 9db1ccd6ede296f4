package transform_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/engine/transform"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/console"
	"github.com/weir/weir/source/decode/json"
	"github.com/weir/weir/source/kafka"
)

// One batch needs no state on disk. For a dedup that lasts from batch to batch,
// see package checkpoint/state.
func Example() {
	transforms, err := transform.New(transform.Config{Steps: []transform.Step{
		{Filter: "cents > 0"},
		{Dedup: &transform.Dedup{Key: []string{"id"}, Window: transform.Window{Within: time.Hour}}},
		{Select: []string{"id", "cents / 100 AS amount"}},
	}})
	check(err)

	broker := startBroker(`{"id":1,"cents":250}`, `{"id":2,"cents":0}`, `{"id":1,"cents":250}`, `{"id":3,"cents":75}`)
	defer broker.Close()
	orders, err := kafka.New(kafka.Config{Brokers: broker.ListenAddrs(), Subscribe: []string{"orders"}, Start: kafka.Earliest()})
	check(err)
	format, err := json.New(json.Config{Schema: "id BIGINT, cents INT"})
	check(err)
	_, err = engine.Run(context.Background(), engine.Query{
		Name:       "orders",
		Inputs:     []engine.Input{{Source: orders, Format: format}},
		Transforms: transforms,
		Sinks:      []sink.Sink{console.New(console.Config{})},
		Trigger:    engine.Batch(),
	})
	check(err)
	check(orders.Close())
	// Output:
	// -------------------------------------------
	// Batch: 0
	// -------------------------------------------
	// +---+------+
	// | id|amount|
	// +---+------+
	// |  1|   2.5|
	// |  3|  0.75|
	// +---+------+
}

// New reports all the mistakes that show without the inputs' columns.
func ExampleNew() {
	_, err := transform.New(transform.Config{Steps: []transform.Step{
		{Filter: "cents > 0"},
		{Dedup: &transform.Dedup{EventTime: "ts"}},
	}})
	fmt.Println(err)
	// Output:
	// transform 2: dedup.eventTime: has no meaning without within, since the keys are then kept for ever; remove it, or set within
	// transform 2: dedup.key: needs at least one column
}

// startBroker starts Kafka in the process, with some values in the topic orders.
func startBroker(values ...string) *kfake.Cluster {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"))
	check(err)
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.DefaultProduceTopic("orders"))
	check(err)
	defer client.Close()
	for _, value := range values {
		check(client.ProduceSync(context.Background(), kgo.StringRecord(value)).FirstErr())
	}
	return broker
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
