package engine_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine/transform"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

func TestWritersLeaveADedupItsShareOfTheMemory(t *testing.T) {
	for want, steps := range map[int64][]transform.Step{
		32 << 20: nil,
		16 << 20: {dedupStep(transform.Window{Within: time.Hour}, "k")},
	} {
		f := newFlowing(t, 1, "t")
		f.MemoryLimit = 64 << 20
		f.steps(steps...)
		f.event("t", 0, 1, 1)
		var got int64
		f.a.before = func(b sink.Batch) error {
			got = b.Memory * int64(b.Writers)
			return nil
		}
		if f.run(); got != want {
			t.Errorf("with %d steps the writers have %d bytes, want %d", len(steps), got, want)
		}
	}
}

type countedFormat struct {
	source.Format
	decoders *int
}

func (c countedFormat) NewDecoder() source.Decoder {
	*c.decoders++
	return c.Format.NewDecoder()
}

func TestOnlyADecoderThatMetAHugeRecordIsReplaced(t *testing.T) {
	for want, padding := range map[int]int{1: 1000, 2: 2 << 20} {
		f, decoders := newFlowing(t, 1, "t"), 0
		f.in.Format, f.in.MaxOffsetsPerTrigger = countedFormat{f.in.Format, &decoders}, 1
		f.send("t", 0, 1, `{"id":1}`+strings.Repeat(" ", padding))
		f.send("t", 0, 2, `{"id":2}`)
		if s := f.run(); decoders != want || s.Rows != 2 {
			t.Errorf("a record of %d bytes: %d decoders made %d rows, want %d and 2", padding, decoders, s.Rows, want)
		}
	}
}
