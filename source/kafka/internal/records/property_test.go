package records

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/source"
)

// A randomLog has transactions of three producers, and compaction's holes.
type randomLog struct {
	rng     *rand.Rand
	batches []batch
	next    int64
	// open holds each open transaction's first offset.
	open   map[int64]int64
	aborts []loggedAbort
}

type loggedAbort struct {
	Abort
	marker int64
}

func newRandomLog(rng *rand.Rand) *randomLog {
	l := &randomLog{rng: rng, next: rng.Int64N(1 << 40), open: map[int64]int64{}}
	for range 1 + rng.IntN(20) {
		switch producer := rng.Int64N(4); {
		case producer > 0 && rng.IntN(3) == 0:
			l.endTransaction(producer)
		default:
			l.addBatch(producer)
		}
	}
	for producer := range int64(4) {
		l.endTransaction(producer)
	}
	l.addBatch(0)
	return l
}

func (l *randomLog) endTransaction(producer int64) {
	first, ok := l.open[producer]
	if !ok {
		return
	}
	commit := l.rng.IntN(2) == 0
	if !commit {
		l.aborts = append(l.aborts, loggedAbort{Abort{ProducerID: producer, FirstOffset: first}, l.next})
	}
	l.batches = append(l.batches, marker(l.next, producer, commit))
	l.next++
	delete(l.open, producer)
}

func (l *randomLog) bytes() []byte {
	var size int
	switch roll := l.rng.IntN(1000); {
	case roll < 100:
		return nil
	case roll < 200:
	case roll < 995:
		size = l.rng.IntN(300)
	default:
		size = l.rng.IntN(700_000)
	}
	unit := make([]byte, 1+l.rng.IntN(min(size, 2000)+1))
	for i := range unit {
		unit[i] = byte(l.rng.Uint32())
	}
	return bytes.Repeat(unit, size/len(unit)+1)[:size]
}

// addBatch writes outside any transaction for producer 0.
func (l *randomLog) addBatch(producer int64) {
	rng, span := l.rng, 1+l.rng.Int32N(30)
	var records []kmsg.Record
	for delta := range span {
		if rng.IntN(5) == 0 {
			continue
		}
		r := kmsg.Record{OffsetDelta: delta, TimestampDelta64: rng.Int64N(1<<34) - 1<<33, Key: l.bytes(), Value: l.bytes()}
		for range max(0, rng.IntN(6)-2) {
			r.Headers = append(r.Headers, kmsg.Header{Key: "hh"[:rng.IntN(3)], Value: l.bytes()})
		}
		records = append(records, r)
	}
	p := packings[rng.IntN(len(packings))]
	if len(records) == 0 {
		p = plain
	}
	b := kmsg.RecordBatch{
		FirstOffset: l.next, LastOffsetDelta: span - 1, Attributes: p.codec | int16(rng.IntN(2))*logAppendTimeBit,
		FirstTimestamp: 1 << 40, MaxTimestamp: 1 << 41, ProducerID: producer,
		NumRecords: int32(len(records)), Records: p.pack(encodeRecords(records)),
	}
	if producer > 0 {
		b.Attributes |= transactionalBit
		if _, ok := l.open[producer]; !ok {
			l.open[producer] = l.next
		}
	}
	l.batches = append(l.batches, seal(b))
	l.next += int64(span) + max(0, rng.Int64N(10)-6)
}

// fetch answers as a broker does: from the batch that holds from, cut off at
// limit bytes, with the aborts whose markers are still to come.
func (l *randomLog) fetch(from int64, limit int) (data []byte, aborts []Abort) {
	for _, b := range l.batches {
		if b.end() > from && len(data) < limit {
			if len(data) == 0 {
				limit = max(limit, len(b))
			}
			data = append(data, b...)
		}
	}
	for _, a := range l.aborts {
		if a.marker >= from {
			aborts = append(aborts, a.Abort)
		}
	}
	return data[:min(limit, len(data))], aborts
}

// reference is what franz-go finds in [from, until). It parses from the start,
// because from a later offset franz-go drops a commit that follows an abort.
func reference(data []byte, aborts []Abort, from, until int64) ([]source.Record, error) {
	options := kgo.ProcessFetchPartitionOpts{IsolationLevel: kgo.ReadCommitted()}
	answer := kmsg.FetchResponseTopicPartition{RecordBatches: data, AbortedTransactions: slices.Clone(aborts)}
	fetched, _ := kgo.ProcessFetchPartition(options, &answer, kgo.DefaultDecompressor(), nil)
	var records []source.Record
	for _, r := range fetched.Records {
		record := source.Record{Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(), TimestampType: r.Attrs.TimestampType(), Key: r.Key, Value: r.Value}
		for _, h := range r.Headers {
			record.Headers = append(record.Headers, source.Header{Key: append([]byte{}, h.Key...), Value: h.Value})
		}
		if from <= r.Offset && r.Offset < until {
			records = append(records, record)
		}
	}
	return records, fetched.Err
}

func TestAnyRangeInAnyFetchesEqualsFranzGoOnTheWholeLog(t *testing.T) {
	var s Splitter
	compared := 0
	for seed := range uint64(250) {
		rng := rand.New(rand.NewPCG(seed, 1))
		l := newRandomLog(rng)
		start, end := l.batches[0].base(), l.batches[len(l.batches)-1].end()
		from := start + rng.Int64N(end-start)*rng.Int64N(2)
		until := end - rng.Int64N(end-from)*rng.Int64N(2)
		whole, aborts := l.fetch(start, math.MaxInt)
		want := must(reference(whole, aborts, from, until))

		var got []source.Record
		for from < until {
			data, aborts := l.fetch(from, 1<<rng.IntN(22))
			extent := must(Measure(data, from, until))
			records, _, err := splitAll(&s, Piece{From: from, Until: until, Batches: data, Aborts: aborts})
			if err != nil || extent.Next <= from {
				t.Fatalf("seed %d: a fetch at %d reached %d: %v", seed, from, extent.Next, err)
			}
			got, from = append(got, records...), extent.Next
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: got %d records, which differ from franz-go's %d", seed, len(got), len(want))
		}
		compared += len(got)
	}
	if compared < 10_000 {
		t.Errorf("only %d records were compared", compared)
	}
}

// FuzzBatch seals the fuzzer's bytes with a true checksum, as a broken producer
// would. If repack is set they are the records before compression.
func FuzzBatch(f *testing.F) {
	records := encodeRecords([]kmsg.Record{
		{Key: []byte("k"), Value: bytes.Repeat([]byte("value"), 9)},
		{OffsetDelta: 2, TimestampDelta64: -5, Headers: []kmsg.Header{{Key: "h", Value: []byte{}}}},
	})
	for i, p := range packings {
		f.Add(p.pack(records), uint8(i), false, int32(2))
		f.Add(records, uint8(i), true, int32(2))
	}
	var s Splitter
	f.Fuzz(func(t *testing.T, body []byte, choice uint8, repack bool, count int32) {
		p := packings[int(choice)%len(packings)]
		if repack {
			body = p.pack(body)
		}
		data := seal(kmsg.RecordBatch{FirstOffset: 7, LastOffsetDelta: 1000, Attributes: p.codec, NumRecords: count, Records: body})
		got, _, err := splitAll(&s, Piece{Until: math.MaxInt64, Batches: data})
		if err != nil {
			if !errors.Is(err, ErrCorrupt) && !errors.Is(err, ErrLimit) {
				t.Fatalf("an error of no known kind: %v", err)
			}
			return
		}
		// Franz-go also checks a codec's own sums, and takes no number over 5 bytes.
		want, err := reference(data, nil, 0, math.MaxInt64)
		if err != nil || len(want) < len(got) {
			return
		}
		for i := range min(len(got), len(want)) {
			got[i].Timestamp, want[i].Timestamp = 0, 0 // it counts nanoseconds, which overflow
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, but franz-go %v", got, want)
		}
	})
}

func FuzzResponse(f *testing.F) {
	f.Add(slices.Concat(batchOf(0, plain, []byte("a")), marker(1, 1, false), batchOf(2, javaLZ4, []byte("b"), nil)), int64(0))
	var s Splitter
	f.Fuzz(func(t *testing.T, data []byte, from int64) {
		for rest := data; ; {
			b, _ := cut(rest)
			if b == nil {
				break
			}
			rest = rest[len(resum(b)):]
		}
		from = max(from, 0)
		extent, measureErr := Measure(data, from, math.MaxInt64)
		got, _, err := splitAll(&s, Piece{From: from, Until: math.MaxInt64, Batches: data, Aborts: []Abort{{ProducerID: 1}}})
		if measureErr != nil && err == nil {
			t.Fatalf("only Measure failed: %v", measureErr)
		}
		for _, r := range got {
			if r.Offset < from || r.Offset >= extent.Next {
				t.Fatalf("offset %d is outside [%d,%d)", r.Offset, from, extent.Next)
			}
			from = r.Offset + 1
		}
	})
}
