package engine_test

import (
	"errors"
	"testing"

	"github.com/weir/weir/engine"
)

func TestABackfillWithoutACheckpointIsOneCommitAndWritesAgain(t *testing.T) {
	f := twoSinks(t)
	f.Trigger, f.folder, f.source.from, f.source.until = engine.Batch(), "", 2, 9
	if err := f.fail("one commit to one sink"); !errors.Is(err, engine.ErrInvalidQuery) {
		t.Fatalf("%v does not wrap ErrInvalidQuery", err)
	}
	f.Sinks = f.Sinks[:1]
	f.run()
	f.wantBatches(7)
	f.run()
	f.wantRows(f.a, 2, 9, 2, 9)
}

func TestABackfillWithACheckpointResumesAndThenDoesNothing(t *testing.T) {
	f := twoSinks(t)
	f.Trigger = engine.Batch()
	f.crashAt(f.b, 1)
	f.produce(0, 5)
	f.run()
	f.expire(0, 12)
	wantEqual(t, "batches once complete", f.run().Batches, 0)
	f.wantLog("the backfill is complete")
	f.wantRows(f.a, 0, 10)
	f.wantRows(f.b, 0, 10)

	f.source.until, f.in.Extent = 14, "14"
	_ = f.fail("a backfill with other topics or offsets")
}

func TestABackfillIsKnownByItsNameAndBounds(t *testing.T) {
	f := twoSinks(t)
	f.Trigger, f.source.until = engine.Batch(), 8
	f.crashAt(f.a, 2)
	f.folder = "new"
	f.run()
	f.wantRows(f.a, 0, 8)

	f.folder, f.source.from, f.source.until = "third", 8, 10
	f.run()
	f.wantRows(f.b, 0, 10)
}

func TestABackfillRunsBesideAStream(t *testing.T) {
	f := twoSinks(t)
	f.source.from = 6
	f.run()

	f.Trigger, f.source.from, f.source.until = engine.Batch(), 0, 6
	_ = f.fail("belongs to a stream")
	f.folder = "backfill"
	f.run()

	f.Trigger, f.source.until = engine.AvailableNow(), 0
	_ = f.fail("belongs to a backfill")
	f.folder = "checkpoint"
	f.produce(0, 1)
	f.run()
	f.wantRows(f.a, 0, 11)
}
