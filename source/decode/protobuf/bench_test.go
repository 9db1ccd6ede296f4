package protobuf

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/weir/weir/source"
	"github.com/weir/weir/source/decode/json"
)

const (
	eventsProto = `string event_id = 1; int64 user_id = 2; string event_type = 3; google.protobuf.Timestamp ts = 4; string country = 5;
		string url = 6; string user_agent = 7; double price = 8; int32 quantity = 9; bool is_mobile = 10;`
	eventsDDL = `event_id STRING, user_id BIGINT, event_type STRING, ts TIMESTAMP, country STRING,
		url STRING, user_agent STRING, price DOUBLE, quantity INT, is_mobile BOOLEAN`
)

// events makes the throughput benchmark's records, as Protobuf and as JSON.
func events(t testing.TB, r *rand.Rand, f *format, n int) (asProtobuf, asJSON *source.Chunk) {
	var messages, objects [][]byte
	for range n {
		at := time.UnixMilli(1767225600000 + r.Int64N(1e8)).UTC()
		values := []any{
			fmt.Sprintf("%016x%016x", r.Uint64(), r.Uint64()), r.IntN(1e6),
			pick(r, "view", "click", "search", "add_to_cart", "checkout", "purchase", "login", "logout"),
			fmt.Sprintf("{seconds: %d nanos: %d}", at.Unix(), at.Nanosecond()), pick(r, "US", "DE", "FR", "JP", "BR"),
			fmt.Sprintf("https://shop.example.com/p/%d?ref=%d", r.IntN(1e5), r.IntN(50)),
			fmt.Sprintf("Mozilla/5.0 (%s) Browser/%d.0", pick(r, "Windows NT 10.0; Win64; x64", "X11; Ubuntu; Linux x86_64"), 100+r.IntN(33)),
			float64(r.IntN(1e5)) / 100, 1 + r.IntN(10), r.IntN(2) == 0,
		}
		messages = append(messages, encode(t, f.message, fmt.Sprintf("event_id: %q user_id: %d event_type: %q ts %s country: %q "+
			"url: %q user_agent: %q price: %.2f quantity: %d is_mobile: %t", values...)))
		values[3] = at.Format("2006-01-02T15:04:05.000Z")
		objects = append(objects, fmt.Appendf(nil, `{"event_id":%q,"user_id":%d,"event_type":%q,"ts":%q,"country":%q,`+
			`"url":%q,"user_agent":%q,"price":%.2f,"quantity":%d,"is_mobile":%t}`, values...))
	}
	return chunkOf(messages...), chunkOf(objects...)
}

// BenchmarkDecode has the two decoders take turns on the same events, and reports
// medians, so that their ratio holds on a busy machine. It cycles through more
// records than a branch predictor can learn.
func BenchmarkDecode(b *testing.B) {
	const perChunk = 500
	f := formatFor(b, proto3(eventsProto))
	peer, err := json.New(json.Config{Schema: eventsDDL})
	if err != nil {
		b.Fatal(err)
	}
	r, decoders := rand.New(rand.NewPCG(1, 2)), [2]source.Decoder{f.NewDecoder(), peer.NewDecoder()}
	var chunks [16][2]*source.Chunk
	for i := range chunks {
		chunks[i][0], chunks[i][1] = events(b, r, f, perChunk)
	}
	var took [2][]time.Duration
	for i := 0; b.Loop(); i++ {
		for j, d := range decoders {
			start := time.Now()
			if _, rejects, err := d.Decode(b.Context(), chunks[i%len(chunks)][j]); err != nil || len(rejects) > 0 {
				b.Fatal(err, rejects)
			}
			took[j] = append(took[j], time.Since(start))
		}
	}
	for j, unit := range []string{"ns/record", "json-ns/record"} {
		slices.Sort(took[j])
		b.ReportMetric(float64(took[j][b.N/2])/perChunk, unit)
	}
}

func TestNoAllocationPerRecord(t *testing.T) {
	if testing.Short() {
		t.Skip("the short run is for the race detector, under which the same code allocates more")
	}
	for _, schema := range fuzzSchemas {
		f := formatFor(t, schema)
		r := rand.New(rand.NewPCG(1, 2))
		var values [][]byte
		for range 100 {
			// Writing it again takes out repeated map keys, which do allocate.
			message := dynamicpb.NewMessage(f.message)
			readErr := proto.Unmarshal(randomMessage(r, f.message, 1), message)
			value, err := proto.Marshal(message)
			if readErr != nil || err != nil {
				t.Fatal(readErr, err)
			}
			values = append(values, value)
		}
		allocations := func(copies int) float64 {
			d, c := f.NewDecoder(), &source.Chunk{}
			for range copies {
				c.Records = append(c.Records, chunkOf(values...).Records...)
			}
			return testing.AllocsPerRun(3, func() {
				if _, rejects, err := d.Decode(t.Context(), c); err != nil || len(rejects) > 0 {
					t.Fatal(err, rejects)
				}
			})
		}
		if few, many := allocations(1), allocations(4); many > few+5 {
			t.Errorf("%v allocations for 100 records, %v for 400, of\n%s", few, many, schema)
		}
	}
}
