// Package workload generates the benchmark's records and loads them into Kafka.
// The same workload always gives the same records, and a smaller count gives a
// prefix of a larger one.
package workload

import (
	"encoding/binary"
	"encoding/hex"
	"iter"
	"math/rand/v2"
	"strconv"
	"time"
)

// A Workload is an endless sequence of records.
type Workload struct {
	Name string
	// Values names the workload whose rows these records make, in whatever format.
	Values string
	// Format is a job file's name for it.
	Format string
	// Schema is in the format's own language, or for JSON and CSV in Spark's DDL.
	Schema string

	record func(dst []byte, r *rand.Rand, i int) []byte
}

// The workloads.
var (
	// Events are flat and compact, with their keys in the schema's order.
	Events = Workload{"events", "events", "json", eventSchema, appendEvent}
	// AvroEvents and ProtobufEvents are Events as plain bodies, without a registry's framing.
	AvroEvents     = Workload{"avro", "events", "avro", eventAvroSchema, appendAvroEvent}
	ProtobufEvents = Workload{"protobuf", "events", "protobuf", eventProtobufSchema, appendProtobufEvent}
	// CSVEvents are Events as lines without a header.
	CSVEvents = Workload{"csv", "events", "csv", eventSchema, appendCSVEvent}
	// Shuffled are events as an untidy producer writes them.
	Shuffled = Workload{"shuffled", "shuffled", "json", eventSchema, appendShuffled}
	// Nested are orders with structs, an array and a map.
	Nested = Workload{"nested", "nested", "json", orderSchema, appendOrder}
	// Repeats are events of which every tenth is a copy of a recent one.
	Repeats = Workload{"repeats", "repeats", "json", eventSchema, appendRepeat}
	// Logins have the users and the times of Events.
	Logins = Workload{"logins", "logins", "json", "user_id BIGINT, device STRING, login_ts TIMESTAMP", appendLogin}
	// Keys are only the id and the time of an event.
	Keys = Workload{"keys", "keys", "json", "event_id STRING, ts TIMESTAMP", appendKey}
)

// Records yields the first n records. Each is valid until the next.
func (w Workload) Records(n int) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		r := newRand()
		var record []byte
		for i := range n {
			if record = w.record(record[:0], r, i); !yield(i, record) {
				return
			}
		}
	}
}

func newRand() *rand.Rand { return rand.New(rand.NewPCG(2026, 1)) }

var countries = []string{
	"US", "GB", "DE", "FR", "ES", "IT", "NL", "SE", "PL", "BR",
	"MX", "CA", "IN", "JP", "KR", "AU", "ZA", "NG", "TR", "ID",
}

func pick(r *rand.Rand, words []string) string { return words[r.IntN(len(words))] }

func randomID(r *rand.Rand) string {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:], r.Uint64())
	binary.BigEndian.PutUint64(id[8:], r.Uint64())
	return hex.EncodeToString(id[:])
}

// Interval is the mean time from one record to the next.
const Interval = 10 * time.Millisecond

var firstTime = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// timestamp is the time of record i: an [Interval] a record, plus up to a second.
func timestamp(r *rand.Rand, i int) string {
	after := time.Duration(i)*Interval + time.Duration(r.IntN(1000))*time.Millisecond
	return firstTime.Add(after).Format("2006-01-02T15:04:05.000Z")
}

// price lies between 0.00 and 999.99.
func price(r *rand.Rand) string {
	cents := r.IntN(100_000)
	return strconv.Itoa(cents/100) + "." + strconv.Itoa(100 + cents%100)[1:]
}
