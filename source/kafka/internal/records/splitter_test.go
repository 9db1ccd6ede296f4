package records

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/source"
)

var orders = source.Partition{Topic: "orders", Index: 3}

func whole(batches ...[]byte) Piece {
	return Piece{Partition: orders, Until: math.MaxInt64, Batches: slices.Concat(batches...)}
}

func values(n, size int) [][]byte {
	return slices.Repeat([][]byte{bytes.Repeat([]byte("weir"), size/4)}, n)
}

func discard(*source.Chunk) error { return nil }

func TestChunksGatherSmallBatchesAndCutLargeOnes(t *testing.T) {
	for _, p := range packings {
		var small [][]byte
		for i := range int64(100) {
			small = append(small, batchOf(i*100, p, values(100, 300)...))
		}
		for shape, piece := range map[string]Piece{"small": whole(small...), "large": whole(batchOf(0, p, values(10_000, 300)...))} {
			records, chunks, err := splitAll(new(Splitter), piece)
			if err != nil || len(records) != 10_000 {
				t.Fatalf("%s, %s: %d records, %v", p.name, shape, len(records), err)
			}
			if full := chunks[:len(chunks)-1]; slices.Min(full) < 200<<10 || slices.Max(chunks) > 512<<10 {
				t.Errorf("%s, %s batches: chunks of %v bytes", p.name, shape, chunks)
			}
		}
	}
}

func TestChunksOfEmptyRecordsAreBoundedToo(t *testing.T) {
	most := 0
	err := new(Splitter).Split(t.Context(), whole(batchOf(0, zstdPack, make([][]byte, 200_000)...)), func(c *source.Chunk) error {
		most = max(most, len(c.Records))
		return nil
	})
	if err != nil || most == 0 || most > 10_000 {
		t.Errorf("the largest chunk has %d records: %v", most, err)
	}
}

func TestSplittingAllocatesNothingOnceWarm(t *testing.T) {
	headed := encodeRecords([]kmsg.Record{{Headers: []kmsg.Header{{Key: "h"}}}})
	for _, p := range []packing{plain, javaLZ4, packings[4], packings[5], packings[6]} {
		piece := whole(batchOf(0, p, values(200, 300)...), batchOf(200, p, values(5000, 300)...),
			seal(kmsg.RecordBatch{FirstOffset: 5200, Attributes: p.codec, NumRecords: 1, Records: p.pack(headed)}))
		var s Splitter
		if n := testing.AllocsPerRun(5, func() { must(0, s.Split(t.Context(), piece, discard)) }); n > 0 {
			t.Errorf("%s: %v allocations", p.name, n)
		}
	}
}

func TestHundredfoldBatchIsNeverHeldWhole(t *testing.T) {
	for _, p := range packings {
		if p.name == "none" || p.name == "bare snappy" {
			continue
		}
		var s Splitter
		count := 0
		must(0, s.Split(t.Context(), whole(batchOf(0, p, values(40_000, 1000)...)), func(c *source.Chunk) error {
			count += len(c.Records)
			return nil
		}))
		if count != 40_000 || cap(s.window) > 6<<20 {
			t.Errorf("%s: %d records of 40 MB went through a window of %d bytes", p.name, count, cap(s.window))
		}
	}
}

func TestLargeRecordsAreHeldOneAtATimeAndThenReleased(t *testing.T) {
	const size = 10 << 20
	var s Splitter
	records, chunks, err := splitAll(&s, whole(batchOf(0, javaLZ4, values(4, size)...)))
	if err != nil || len(chunks) != 4 || !bytes.Equal(records[3].Value, values(1, size)[0]) {
		t.Fatalf("chunks of %v bytes: %v", chunks, err)
	}
	if cap(s.window) > size*3/2 {
		t.Errorf("the window grew to %d bytes", cap(s.window))
	}
	if s.Rest(1 << 20); cap(s.window) > 1<<20 {
		t.Errorf("a window of %d bytes was kept", cap(s.window))
	}
}

func TestBadBatchesAreRefusedWithTheirPlace(t *testing.T) {
	good := func() []byte { return batchOf(5, plain, []byte("a"), []byte("b")) }
	edited := func(at int, to byte) []byte { b := good(); b[at] = to; return b }
	holding := func(p packing, count int32, body []byte) []byte {
		return seal(kmsg.RecordBatch{FirstOffset: 5, LastOffsetDelta: count, Attributes: p.codec, NumRecords: count, Records: p.pack(body)})
	}
	legacy := kmsg.MessageV1{Offset: 5, Magic: 1, MessageSize: 23, Value: []byte("a")}
	for want, data := range map[string][]byte{
		"checksum is wrong":             edited(headerSize+6, 'x'),
		"message format 1, from before": legacy.AppendTo(nil),
		"message format is 9":           edited(atMagic, 9),
		"shorter than its header":       edited(atLength+3, 20),
		"no compression codec 6":        resum(edited(atAttributes+1, 6)),
		"ends before its last record":   resum(edited(atCount+3, 3)),
		"goes on after its last record": resum(edited(atCount+3, 1)),
		"out of order":                  holding(plain, 2, encodeRecords(make([]kmsg.Record, 2))),
		"do not fill its length":        resum(edited(headerSize+5, 8)),
		"not an LZ4 frame":              holding(packing{codec: codecLZ4, pack: plain.pack}, 1, []byte("some other bytes")[5:]),
		"a record is larger than 128":   holding(zstdPack, 1, binary.AppendVarint(nil, MaxRecord+1)),
		"more than 65536 headers":       holding(zstdPack, 1, encodeRecords([]kmsg.Record{{Headers: make([]kmsg.Header, MaxHeaders+1)}})),
	} {
		_, _, err := splitAll(new(Splitter), whole(batchOf(4, plain, nil), data))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "topic orders partition 3: offset 5: ") {
			t.Errorf("want an error about %q, got %v", want, err)
		}
	}
}

func TestBatchPastTheLimitIsRefused(t *testing.T) {
	// Zstandard frames may follow one another, so only each record's start differs.
	const size = 4 << 20
	zeros := zstdPack.pack(make([]byte, size+1))
	var packed []byte
	count := int32(MaxBatch/size + 1)
	for i := range count {
		start := binary.AppendVarint(append(binary.AppendVarint([]byte{0, 0}, int64(i)), 1), size)
		start = append(binary.AppendVarint(nil, int64(len(start)+size+1)), start...)
		packed = append(append(packed, zstdPack.pack(start)...), zeros...)
	}
	data := seal(kmsg.RecordBatch{LastOffsetDelta: count, Attributes: codecZstd, NumRecords: count, Records: packed})
	err := new(Splitter).Split(t.Context(), whole(data), discard)
	if !errors.Is(err, ErrLimit) || !strings.Contains(err.Error(), "batch is larger than 1024 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestConsumersErrorAndCancellationComeBackUnchanged(t *testing.T) {
	piece := whole(batchOf(0, javaLZ4, values(10_000, 300)...))
	var s Splitter
	full := errors.New("disk full")
	if err := s.Split(t.Context(), piece, func(*source.Chunk) error { return full }); !errors.Is(full, err) {
		t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	calls := 0
	if err := s.Split(ctx, piece, func(*source.Chunk) error { calls++; cancel(); return nil }); !errors.Is(err, context.Canceled) || calls != 1 {
		t.Errorf("got %v after %d chunks", err, calls)
	}
	if records, _, err := splitAll(&s, piece); err != nil || len(records) != 10_000 {
		t.Errorf("afterwards got %d records: %v", len(records), err)
	}
}
