package engine_test

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

func TestASecondRunReadsOnlyWhatIsNew(t *testing.T) {
	f := newFixture(t, 2)
	f.in.MaxOffsetsPerTrigger = 4
	f.produce(0, 5)
	f.produce(1, 5)
	wantEqual(t, "rows", f.run().Rows, 10)
	f.wantBatches(4, 4, 2)
	wantEqual(t, "start", f.file("sources/0/0"), "\x00v1\n"+`{"t":{"0":0,"1":0}}`)
	wantEqual(t, "last ends", strings.Split(f.file("offsets/2"), "\n")[2], `{"t":{"0":5,"1":5}}`)

	before := f.disk.Files()
	wantEqual(t, "batches without data", f.run().Batches, 0)
	if !reflect.DeepEqual(before, f.disk.Files()) {
		t.Error("a run without data changed the checkpoint")
	}

	f.produce(1, 3)
	f.run()
	f.wantBatches(3)
	f.wantRows(f.a, 0, 13)
	if want := (source.Offsets{{Topic: "t"}: 5, {Topic: "t", Index: 1}: 8}); !maps.Equal(f.source.mirrored, want) {
		t.Errorf("mirrored %v, want %v", f.source.mirrored, want)
	}
}

func TestAvailableNowDrainsToTheEndItSawAtItsStart(t *testing.T) {
	f := newFixture(t, 1)
	f.in.MaxOffsetsPerTrigger, f.in.MinOffsetsPerTrigger = 4, 4
	f.produce(0, 9)
	f.source.beforeRead = func() { f.produce(0, 10) }
	f.run()
	f.wantBatches(4, 4, 1)
	f.wantRows(f.a, 0, 9)
}

func TestOnceIsOneBatchWhateverTheLimit(t *testing.T) {
	f := newFixture(t, 1)
	f.Trigger, f.in.MaxOffsetsPerTrigger = engine.Once(), 2
	f.produce(0, 9)
	f.run()
	f.wantBatches(9)
}

func TestLatestBecomesANumberAtOnce(t *testing.T) {
	for _, crash := range []bool{false, true} {
		f := newFixture(t, 1)
		f.source.latest = true
		f.produce(0, 3)
		if crash {
			f.crashAt(f.a, 0)
		} else {
			f.run()
			f.folder = "another" // the receipt alone must do
		}
		f.produce(0, 1)
		f.run()
		f.wantRows(f.a, 3, 4)
	}
}

func TestAnEditedStartCountsUntilTheFirstCommit(t *testing.T) {
	f := newFixture(t, 1)
	f.produce(0, 9)
	f.crashAt(f.a, 0)
	f.source.from, f.in.Extent = 4, "4"
	f.run()
	f.wantRows(f.a, 4, 9)

	f.source.from, f.in.Extent = 1, "1"
	f.run()
	f.wantRows(f.a, 4, 9)
}

func TestEveryOffsetIsAccountedFor(t *testing.T) {
	f := newFixture(t, 1)
	f.in.SkipTombstones, f.in.OnBadRecord, f.in.TolerateDataLoss = true, engine.SkipBadRecord, true
	f.in.MaxOffsetsPerTrigger = 3
	f.Sinks = append(f.Sinks, f.b)
	f.b.refuses = func(id int64) bool { return id == 6 }
	f.run()
	f.produce(0, 5)
	f.expire(0, 5)
	f.produce(0, 2)
	f.skip(0, 4)
	f.produceRaw(0, nil)
	f.produceRaw(0, []byte{})
	f.produceRaw(0, []byte("x"))
	f.produce(0, 1)
	f.run()

	wantEqual(t, "sink a", f.a.receipts["job"].Totals, sink.Counts{Written: 3, Filtered: 1, Rejected: 2, Lost: 5, Empty: 4})
	wantEqual(t, "sink b", f.b.receipts["job"].Totals, sink.Counts{Written: 2, Filtered: 1, Rejected: 3, Lost: 5, Empty: 4})
	f.wantRows(f.a, 5, 8)
	f.wantRows(f.b, 5, 6, 7, 8)
	f.wantLog("offset 6: refused by sink b: unlucky")
}

func TestABadRecordStopsTheJobAndIsNamed(t *testing.T) {
	f := newFixture(t, 2)
	f.produce(1, 6)
	f.produceRaw(1, []byte("x"))
	var bad *engine.BadRecordError
	if err := f.fail("topic t partition 1 offset 6: field id: not a number", "onBadRecord"); !errors.As(err, &bad) {
		t.Fatalf("%T is no BadRecordError", err)
	}
	f.wantRows(f.a)

	f.in.OnBadRecord = engine.SkipBadRecord
	f.run()
	f.wantRows(f.a, 0, 6)
}

func TestATopicThatLeavesTheJobAndReturnsIsNotReadTwice(t *testing.T) {
	f := newFixture(t, 1)
	f.create("u", 1)
	f.produce(0, 2)
	f.run()

	f.produceTo("u", 0, 5)
	f.with("u", 0, func(p *memPartition) { p.earliest = 2 })
	f.source.topics, f.Definition = []string{"u"}, "second"
	f.run()
	wantEqual(t, "ends", strings.Split(f.file("offsets/1"), "\n")[2], `{"u":{"0":5}}`)

	f.produce(0, 1)
	f.source.topics, f.Definition = []string{"t", "u"}, "third"
	f.run()
	f.wantRows(f.a, 0, 2, 4, 8)
}

func TestSeveralInputsKeepTheirOwnPositions(t *testing.T) {
	f := newFixture(t, 1)
	f.produce(0, 3)
	f.run()

	second := engine.Input{ID: "second", Source: &memSource{log: f.memLog, topics: []string{"t"}, from: 2}, Format: numbers{}}
	f.Inputs = []engine.Input{second, {ID: "first", Source: f.source, Format: numbers{}}}
	_ = f.fail("source id default", "set id: default")

	f.Inputs[1].ID = engine.DefaultInputID
	f.produce(0, 1)
	f.run()
	f.wantRows(f.a, 0, 4, 2, 4)
}

func TestASinkWithoutReceiptsResumesFromTheCheckpoint(t *testing.T) {
	f := newFixture(t, 1)
	f.Sinks = []sink.Sink{terminal{f.a}}
	f.produce(0, 3)
	f.run()
	f.produce(0, 2)
	f.crashAt(f.a, 1)
	f.run()
	f.wantRows(f.a, 0, 5)

	f.create("t", 1)
	_ = f.fail("recreated")
}

func TestAdvanceRisesToTheTotal(t *testing.T) {
	f := newFixture(t, 1)
	f.in.MaxOffsetsPerTrigger = 4
	f.produce(0, 7)
	f.skip(0, 2)
	var seen []int64
	f.OnAdvance = func(done, total int64) {
		if seen = append(seen, done); total != 9 {
			t.Errorf("the total is %d, want 9", total)
		}
	}
	f.run()
	if !slices.IsSorted(seen) || !slices.Contains(seen, 4) || seen[len(seen)-1] != 9 {
		t.Errorf("advanced through %v", seen)
	}
}

func TestAQueryThatCannotRunSaysAllThatIsWrong(t *testing.T) {
	f := newFixture(t, 1)
	f.Name, f.folder, f.in.MaxOffsetsPerTrigger = "", "", -1
	if err := f.fail("name", "needs a checkpoint", "negative"); !errors.Is(err, engine.ErrInvalidQuery) {
		t.Fatalf("%v does not wrap ErrInvalidQuery", err)
	}
}
