package engine_test

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/sink"
)

// twoSinks is a job that has ten records to write in batches of three.
func twoSinks(t *testing.T) *fixture {
	f := newFixture(t, 1)
	f.Sinks, f.in.MaxOffsetsPerTrigger = append(f.Sinks, f.b), 3
	f.produce(0, 10)
	return f
}

func TestALoggedBatchIsReplayedAsItWasPlanned(t *testing.T) {
	f := twoSinks(t)
	f.crashAt(f.a, 1)
	planned := f.file("offsets/1")
	f.in.MaxOffsetsPerTrigger = 100
	time.Sleep(2 * time.Millisecond)
	f.run()
	f.wantBatches(3, 4)
	f.wantRows(f.a, 0, 10)
	wantEqual(t, "offsets/1", f.file("offsets/1"), planned)
}

func TestABatchIsReplayedOnlyForTheSinksThatLackIt(t *testing.T) {
	for batch := range int64(3) {
		f := twoSinks(t)
		f.crashAt(f.b, batch)
		f.run()
		f.wantRows(f.a, 0, 10)
		f.wantRows(f.b, 0, 10)
		wantEqual(t, "sinks in the replay", len(f.batches[0].Sinks), 1)
	}
}

func TestADeniedBatchHoldsTheCheckpointBack(t *testing.T) {
	f := twoSinks(t)
	f.crashAt(f.a, 0)
	if f.file("commits/0") != "" || f.file("offsets/1") != "" || f.a.commits+f.b.commits > 0 {
		t.Fatal("the job went past a batch that a sink had denied")
	}
}

func TestALostCommitReplyIsReadBackAndNotRetried(t *testing.T) {
	for _, reply := range []error{errors.New("connection reset"), sink.ErrTransient, sink.ErrFenced} {
		f := twoSinks(t)
		f.a.after = func(sink.Batch) error { return reply }
		wantEqual(t, "rows", f.run().Rows, 10)
		f.wantRows(f.a, 0, 10)
		f.wantRows(f.b, 0, 10)
	}
}

func TestATransientFaultIsRetriedAndIsNeverABadRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := twoSinks(t)
		f.in.OnBadRecord = engine.SkipBadRecord
		healed := time.Now().Add(time.Minute)
		f.b.before = func(sink.Batch) error {
			if time.Now().Before(healed) {
				return fmt.Errorf("timeout: %w", sink.ErrTransient)
			}
			return nil
		}
		wantEqual(t, "counts", f.run().Counts, sink.Counts{Written: 10})
		f.wantRows(f.a, 0, 10)
		f.wantRows(f.b, 0, 10)

		healed = time.Now().Add(time.Hour)
		f.produce(0, 1)
		_ = f.fail("still failing after 5m", "timeout")
	})
}

func TestAZombieIsFenced(t *testing.T) {
	for _, folder := range []string{"checkpoint", "another"} {
		f := twoSinks(t)
		zombie := f.query()
		f.a.before = func(b sink.Batch) error {
			if b.BatchID == 1 {
				f.a.before, f.folder, f.in.MaxOffsetsPerTrigger = nil, folder, 5
				f.run()
			}
			return nil
		}
		if _, err := engine.Run(t.Context(), zombie); !errors.Is(err, sink.ErrFenced) {
			t.Fatalf("the zombie ended with %v", err)
		}
		f.folder = "checkpoint"
		f.produce(0, 1)
		f.run()
		f.wantRows(f.a, 0, 11)
		f.wantRows(f.b, 0, 11)
	}
}

func TestOfTwoCopiesOnOneCheckpointOnePlansEachBatch(t *testing.T) {
	f := twoSinks(t)
	loser := f.query()
	loser.OnProgress = func(engine.Progress) { f.crashAt(f.a, 1) }
	_, err := engine.Run(t.Context(), loser)
	if f.wantError(err, "another process has planned batch 1"); !errors.Is(err, sink.ErrFenced) {
		t.Fatalf("%v does not wrap ErrFenced", err)
	}
	f.wantRows(f.a, 0, 3)
}

func TestTheSinksOutrankALostCheckpoint(t *testing.T) {
	f := twoSinks(t)
	f.crashAt(f.b, 2)
	id := f.file("metadata")
	f.folder = "new"
	f.run()
	f.wantRows(f.a, 0, 10)
	f.wantRows(f.b, 0, 10)
	f.wantLog("ahead of the checkpoint")
	wantEqual(t, "query id", f.file("metadata"), id)
	wantEqual(t, "last batch", f.a.receipts["job"].BatchID, 3)
}

func TestAnotherDefinitionDoesNotTakeOverReceipts(t *testing.T) {
	f := twoSinks(t)
	f.run()
	f.produce(0, 1)
	f.folder, f.Definition = "new", "second"
	_ = f.fail("other sources or transforms", "--force")
	f.Force = true
	f.run()
	f.wantRows(f.b, 0, 11)
}

func TestAnEditWhileABatchIsInSomeSinksNeedsForce(t *testing.T) {
	f := twoSinks(t)
	f.crashAt(f.b, 1)
	f.Definition = "second"
	_ = f.fail("batch 1 is in some sinks but not in sink b", "--force")
	f.Force = true
	f.run()
	f.wantRows(f.b, 0, 10)
}

func TestAnEditReplansABatchThatNoSinkHas(t *testing.T) {
	f := twoSinks(t)
	f.crashAt(f.a, 0)
	f.create("u", 1)
	f.produceTo("u", 0, 2)
	f.source.topics, f.Definition = []string{"u"}, "second"
	f.run()
	f.wantRows(f.a, 10, 12)
}

func TestARenamedJobIsToldSo(t *testing.T) {
	f := twoSinks(t)
	f.run()
	f.Name = "renamed"
	_ = f.fail("belongs to job job", "weir adopt")
	f.adopt()
	f.produce(0, 1)
	f.run()
	f.wantRows(f.a, 0, 11)
}
