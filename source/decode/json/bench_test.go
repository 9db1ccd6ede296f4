package json

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/source"
)

const (
	eventsSchema = `event_id STRING, user_id BIGINT, event_type STRING, ts TIMESTAMP, country STRING,
		url STRING, user_agent STRING, price DOUBLE, quantity INT, is_mobile BOOLEAN`
	nestedSchema = `order_id STRING, ts TIMESTAMP,
		customer STRUCT<id: BIGINT, email: STRING, address: STRUCT<country: STRING, zip: STRING>>,
		items ARRAY<STRUCT<sku: STRING, quantity: INT, price: DECIMAL(12,2)>>, tags MAP<STRING, STRING>`
)

// The workloads have the shapes of those in the throughput benchmark.
var workloads = []struct {
	name, schema string
	record       func(*rand.Rand) string
}{
	{"events", eventsSchema, func(r *rand.Rand) string { return "{" + strings.Join(eventFields(r), ",") + "}" }},
	{"shuffled", eventsSchema, shuffledEvent},
	{"nested", nestedSchema, order},
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func hexID(r *rand.Rand) string { return fmt.Sprintf("%016x%016x", r.Uint64(), r.Uint64()) }

func isoTime(r *rand.Rand) string {
	return time.UnixMilli(1767225600000 + r.Int64N(1e8)).UTC().Format("2006-01-02T15:04:05.000Z")
}

func eventFields(r *rand.Rand) []string {
	return []string{
		fmt.Sprintf(`"event_id":%q`, hexID(r)),
		fmt.Sprintf(`"user_id":%d`, r.IntN(1e6)),
		fmt.Sprintf(`"event_type":%q`, pick(r, "view", "click", "search", "add_to_cart", "checkout", "purchase", "login", "logout")),
		fmt.Sprintf(`"ts":%q`, isoTime(r)),
		fmt.Sprintf(`"country":%q`, pick(r, "US", "DE", "FR", "JP", "BR")),
		fmt.Sprintf(`"url":"https://shop.example.com/p/%d?ref=%d"`, r.IntN(1e5), r.IntN(50)),
		fmt.Sprintf(`"user_agent":"Mozilla/5.0 (%s) Browser/%d.0"`,
			pick(r, "Windows NT 10.0; Win64; x64", "X11; Ubuntu; Linux x86_64", "Macintosh; Intel Mac OS X 14_2"), 100+r.IntN(33)),
		fmt.Sprintf(`"price":%d.%02d`, r.IntN(1000), r.IntN(100)),
		fmt.Sprintf(`"quantity":%d`, 1+r.IntN(10)),
		fmt.Sprintf(`"is_mobile":%t`, r.IntN(2) == 0),
	}
}

func shuffledEvent(r *rand.Rand) string {
	fields := []string{fmt.Sprintf(`"extra": {"source": "web", "flags": [%d, %d, %d]}`, r.IntN(10), r.IntN(100), r.IntN(10))}
	for i, field := range eventFields(r) {
		key, value, _ := strings.Cut(field, ":")
		switch chance := r.IntN(20); {
		case i > 0 && chance == 0:
			continue
		case i > 0 && chance == 1:
			value = "null"
		case key == `"url"` && chance < 4:
			value = value[:len(value)-1] + `&q=\"caf\u00e9\" größe"`
		}
		fields = append(fields, key+": "+value)
	}
	r.Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })
	return "{" + strings.Join(fields, ", ") + "}"
}

func order(r *rand.Rand) string {
	items := make([]string, 1+r.IntN(5))
	for i := range items {
		items[i] = fmt.Sprintf(`{"sku":"SKU-%05d","quantity":%d,"price":%d.%02d}`, r.IntN(1e5), 1+r.IntN(10), r.IntN(1000), r.IntN(100))
	}
	tags := []string{`"channel":"web"`, `"promo":"spring"`, `"tier":"gold"`}[:r.IntN(4)]
	id := r.IntN(1e6)
	return fmt.Sprintf(`{"order_id":%q,"ts":%q,"customer":{"id":%d,"email":"user%d@example.com",`+
		`"address":{"country":"DE","zip":"%05d"}},"items":[%s],"tags":{%s}}`,
		hexID(r), isoTime(r), id, id, r.IntN(1e5), strings.Join(items, ","), strings.Join(tags, ","))
}

func generate(r *rand.Rand, records int, record func(*rand.Rand) string) *source.Chunk {
	values := make([]string, records)
	for i := range values {
		values[i] = record(r)
	}
	return chunkOf(values...)
}

// BenchmarkDecode cycles through more records than a branch predictor can learn.
func BenchmarkDecode(b *testing.B) {
	const perChunk = 500
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			r := rand.New(rand.NewPCG(1, 2))
			chunks := make([]*source.Chunk, 16)
			for i := range chunks {
				chunks[i] = generate(r, perChunk, w.record)
			}
			d := decoderFor(b, w.schema)
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if _, rejects := decode(b, d, chunks[i%len(chunks)]); len(rejects) > 0 {
					b.Fatal(rejects[0])
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*perChunk), "ns/record")
		})
	}
}

func TestNoAllocationPerRecord(t *testing.T) {
	check := func(schema string, record func(*rand.Rand) string) {
		allocations := func(records int) float64 {
			d, c := decoderFor(t, schema), generate(rand.New(rand.NewPCG(1, 2)), records, record)
			return testing.AllocsPerRun(5, func() {
				if _, rejects := decode(t, d, c); len(rejects) > 0 {
					t.Fatal(rejects[0])
				}
			})
		}
		// A column that has a null costs a chunk one allocation more.
		if few, many := allocations(300), allocations(1200); many > few+5 {
			t.Errorf("%s: %v allocations for 300 records, %v for 1200", schema, few, many)
		}
	}
	for _, w := range workloads {
		check(w.schema, w.record)
	}
	check("a INT, b FLOAT, c DECIMAL(38,9), d BINARY, e DATE, f TIMESTAMP, g TIMESTAMP, h TIMESTAMP_NTZ, i STRING, größe DOUBLE",
		func(*rand.Rand) string {
			return `{"\u0061":"1.2e1","b":1e-20,"c":12345678901234567890.5,"d":"AQI=","e":"2031-5-6","f":"2031-05-06 07:08:09 Europe/Paris",` +
				`"g":"2031-05-06T07:08:09+02:00","h":"2031-05-06T07:08","i":{"x":[1]},"größe":NaN,"a":1,"a key that is long and unknown to the schema":0}`
		})
}
