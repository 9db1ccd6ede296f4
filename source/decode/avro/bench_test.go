package avro

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weir/weir/source"
	weirjson "github.com/weir/weir/source/decode/json"
)

// An event has the shape of the throughput benchmark's.
type event struct {
	ID       string    `json:"event_id"`
	User     int       `json:"user_id"`
	Type     string    `json:"event_type"`
	Time     time.Time `json:"ts"`
	Country  string    `json:"country"`
	URL      string    `json:"url"`
	Agent    string    `json:"user_agent"`
	Price    float64   `json:"price"`
	Quantity int       `json:"quantity"`
	Mobile   bool      `json:"is_mobile"`
}

var eventSchema = record(`event_id "string"`, `user_id "long"`, `event_type "string"`, `ts `+logicalType("long", "timestamp-millis"),
	`country "string"`, `url "string"`, `user_agent "string"`, `price "double"`, `quantity "int"`, `is_mobile "boolean"`)

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func newEvent(r *rand.Rand) event {
	return event{
		fmt.Sprintf("%016x%016x", r.Uint64(), r.Uint64()), r.IntN(1e6),
		pick(r, "view", "click", "search", "add_to_cart", "checkout", "purchase", "login", "logout"),
		time.UnixMilli(1767225600000 + r.Int64N(1e8)).UTC(), pick(r, "US", "DE", "FR", "JP", "BR"),
		fmt.Sprintf("https://shop.example.com/p/%d?ref=%d", r.IntN(1e5), r.IntN(50)),
		fmt.Sprintf("Mozilla/5.0 (%s) Browser/%d.0", pick(r, "Windows NT 10.0; Win64; x64", "X11; Ubuntu; Linux x86_64"), 100+r.IntN(33)),
		float64(r.IntN(1e5)) / 100, 1 + r.IntN(10), r.IntN(2) == 0,
	}
}

func (e event) avro() []byte {
	return wire(e.ID, e.User, e.Type, int(e.Time.UnixMilli()), e.Country, e.URL, e.Agent, e.Price, e.Quantity, e.Mobile)
}

// BenchmarkDecode decodes the same events from Avro and, to compare, from JSON.
func BenchmarkDecode(b *testing.B) {
	asJSON, err := weirjson.New(weirjson.Config{Schema: `event_id STRING, user_id BIGINT, event_type STRING, ts TIMESTAMP,
		country STRING, url STRING, user_agent STRING, price DOUBLE, quantity INT, is_mobile BOOLEAN`})
	if err != nil {
		b.Fatal(err)
	}
	for _, w := range []struct {
		name   string
		format source.Format
		encode func(event) []byte
	}{
		{"plain", formatOf(b, Config{Schema: eventSchema}), event.avro},
		{"framed", newRegistry(b, eventSchema).format(b, Config{}), func(e event) []byte { return framed(1, e.avro()) }},
		{"json", asJSON, func(e event) []byte { text, _ := json.Marshal(e); return text }},
	} {
		b.Run(w.name, func(b *testing.B) {
			const perChunk = 500
			r, d := rand.New(rand.NewPCG(1, 2)), w.format.NewDecoder()
			var chunks [16]source.Chunk
			for i := range perChunk * len(chunks) {
				c := &chunks[i/perChunk]
				c.Records = append(c.Records, source.Record{Value: w.encode(newEvent(r))})
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if _, rejects, err := d.Decode(b.Context(), &chunks[i%len(chunks)]); err != nil || len(rejects) > 0 {
					b.Fatal(rejects, err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*perChunk), "ns/record")
		})
	}
}

func TestNoAllocationPerRecord(t *testing.T) {
	fields := []string{"e " + eventSchema, "d " + decimalType(20, 2), `m {"type": "map", "values": ["int", "string"]}`, "l " + list,
		`u {"type": "fixed", "name": "U", "size": 16, "logicalType": "uuid"}`}
	r := newRegistry(t, named("All", append(fields, `gone `+arrayOf(`"string"`))...), named("All", append(fields, `n "string", "default": "x"`)...))
	body := wire(newEvent(rand.New(rand.NewPCG(1, 2))).avro(), "\xff\x01", 1, "k", 1, "v", 0, 1, 1, 2, 0, make([]byte, 16))
	allocations := func(pairs int) float64 {
		d, c := r.format(t, Config{}).NewDecoder(), &source.Chunk{}
		for range pairs {
			c.Records = append(c.Records, chunkOf(framed(1, body, 1, "s", 0), framed(2, body, "y")).Records...)
		}
		return testing.AllocsPerRun(5, func() {
			if _, rejects, err := d.Decode(t.Context(), c); err != nil || len(rejects) > 0 {
				t.Fatal(rejects, err)
			}
		})
	}
	if few, many := allocations(150), allocations(600); many > few+5 {
		t.Errorf("%v allocations for 300 records, %v for 1200", few, many)
	}
}
