package sinktest

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

var cases = []struct {
	name string
	run  func(*suite)
}{
	{"AnEmptyTargetHasNoReceipt", emptyTarget},
	{"RowsAppearOnlyAtCommit", rowsAppearAtCommit},
	{"AbortLeavesNothingAndTheBatchCanBeRedone", abortAndRedo},
	{"ARepeatedBatchAddsNoRows", repeatedBatch},
	{"AStaleWriterIsFenced", staleWriter},
	{"EveryPartOfAPositionFences", positionsFence},
	{"OfRacingWritersOneWinsEachBatch", racingWriters},
	{"TheReceiptSurvivesWhole", receiptSurvives},
	{"ABatchMayMoveNothing", batchMovesNothing},
	{"JobsOnOneTargetStayApart", jobsStayApart},
	{"WorkersWriteAtTheSameTime", concurrentWorkers},
	{"BalancedWorkersAllCommitAndTheTotalsAddUp", balancedWorkers},
	{"ABalancedBatchOutlivesOtherPartitionsCommits", balancedStagingSurvives},
	{"OfTwoOwnersOfAPartitionOneWins", balancedOwnersClash},
	{"ABalancedBatchFencesASoleWriter", balancedAndSoleWriters},
	{"AggregatedRowsAreAppended", aggregatedAppend},
	{"ACompleteBatchReplacesEveryRowAtItsCommit", completeReplaces},
	{"AFailedCompleteBatchRemovesNothing", completeFails},
	{"OnlyAReplacementEmptiesACompleteTable", completeWithoutRows},
	{"AnUpdateWritesAndDeletesGroups", aggregatedUpdate},
	{"ChangesEqualAModel", changesEqualAModel("", false)},
	{"ChangesWithASequenceEqualAModel", changesEqualAModel("n", false)},
	{"ChangesOutOfOrderEqualAModel", changesEqualAModel("n", true)},
	{"AnOlderRowNeverRevivesADeletedKey", deletedKeysStayDeleted},
	{"ChangesThatNoTableCanTakeAreRefused", refusedChanges},
	{"BetweenPartitionsTheLaterRecordWins", laterRecordsWin},
	{"ARemovalTakesItsOffsetsAtItsCommit", removalTakesSpans},
	{"ARemovalSparesOtherRowsAndTheBatchsOwn", removalSparesOthers},
	{"ARemovalMayTakeAllOfTheJobsRows", removalOfAll},
	{"ARemovalThatFindsOtherRowsRemovesNone", removalMiscounted},
}

func emptyTarget(s *suite) {
	s.wantReceipt(nil)
	s.wantIDs(nil)
}

func rowsAppearAtCommit(s *suite) {
	to := s.open()
	s.must(s.deliver(to, batch(0, 0, 3)))
	txn, err := to.Begin(s.Context(), batch(1, 3, 8))
	s.must(err)
	staged, err := s.stage(txn, 1, span(3, 8))
	s.must(err)
	s.wantIDs(span(0, 3))
	s.must(txn.Commit(s.Context(), written(span(3, 8)), staged))
	s.wantIDs(span(0, 8))
}

func abortAndRedo(s *suite) {
	to, b := s.open(), batch(0, 0, 8)
	b.Writers = 2
	txn, err := to.Begin(s.Context(), b)
	s.must(err)
	_, err = s.stage(txn, 1, span(0, 4))
	s.must(err)
	unclosed, err := txn.NewWriter(s.Context(), 1)
	s.must(err)
	s.must(s.write(unclosed, span(4, 8)))
	s.must(txn.Abort(s.Context()))
	s.wantIDs(nil)
	s.wantReceipt(nil)

	s.must(s.deliver(to, b))
	s.wantIDs(span(0, 8))
}

func repeatedBatch(s *suite) {
	to := s.open()
	for _, b := range []sink.Batch{batch(0, 0, 4), batch(1, 4, 8)} {
		s.must(s.deliver(to, b))
		s.wantFenced(s.deliver(to, b))
		s.wantFenced(s.deliver(s.open(), b))
	}
	s.wantIDs(span(0, 8))
}

func staleWriter(s *suite) {
	fresh, stale := s.open(), s.open()
	s.must(s.deliver(stale, batch(0, 0, 0)))
	s.must(s.deliver(fresh, batch(1, 0, 8)))
	want := s.receipt(fresh, job)
	s.wantFenced(s.deliver(stale, batch(1, 0, 3)))
	s.wantIDs(span(0, 8))
	s.wantReceipt(want)
}

func positionsFence(s *suite) {
	to := s.open()
	s.must(s.deliver(to, batch(0, 0, 4)))
	for what, spoil := range map[string]func(*sink.Batch){
		"offset":            func(b *sink.Batch) { b.Moves[0].From.Offset = 3 },
		"topic id":          func(b *sink.Batch) { b.Moves[0].From.TopicID = "t2" },
		"epoch":             func(b *sink.Batch) { b.Moves[0].From.Epoch = 1 },
		"leader epoch":      func(b *sink.Batch) { b.Moves[0].From.LeaderEpoch.Known = true },
		"claim to be new":   func(b *sink.Batch) { b.Moves[0].New = true },
		"unknown partition": func(b *sink.Batch) { b.Moves[0].Key.Partition.Index = 1 },
		"last batch":        func(b *sink.Batch) { b.After, b.BatchID = 1, 2 },
	} {
		b := batch(1, 4, 8)
		spoil(&b)
		if err := s.deliver(to, b); !errors.Is(err, sink.ErrFenced) {
			s.Fatalf("a batch with a wrong %s got error %v, want one that wraps sink.ErrFenced", what, err)
		}
	}
	s.must(s.deliver(to, batch(1, 4, 8)))
	s.wantIDs(span(0, 8))
}

func racingWriters(s *suite) {
	racers := []sink.Sink{s.open(), s.open(), s.open()}
	var reached int64
	for id := range int64(4) {
		errs := make([]error, len(racers))
		var wg sync.WaitGroup
		for i, racer := range racers {
			b := batch(id, reached, reached+int64(i)+1)
			b.Writer = fmt.Sprint("racer ", i)
			wg.Go(func() {
				errs[i] = sink.ErrTransient
				for tries := 0; tries < 10 && errors.Is(errs[i], sink.ErrTransient); tries++ {
					errs[i] = s.deliver(racer, b)
				}
			})
		}
		wg.Wait()
		winner := slices.Index(errs, nil)
		for i, err := range errs {
			if i != winner {
				s.wantFenced(err)
			}
		}
		if r := s.receipt(racers[0], job); winner < 0 || r.Writer != fmt.Sprint("racer ", winner) {
			s.Fatalf("racer %d won batch %d, but the receipt is %+v", winner, id, r)
		}
		reached += int64(winner) + 1
		s.wantIDs(span(0, reached))
	}
}

func receiptSurvives(s *suite) {
	odd := sink.Key{Source: `it's "é"`, Partition: source.Partition{Topic: "Orders", Index: 1<<31 - 1}}
	twin := sink.Key{Source: firstKey.Source, Partition: source.Partition{Topic: "ORDERS"}}
	far := sink.Position{Offset: 1<<63 - 2, LeaderEpoch: source.LeaderEpoch{Known: true, Number: 1<<31 - 1, Start: 1<<63 - 3}, Epoch: 3}
	first := batch(0, 5, 9)
	first.BatchID = 41 // as for a sink that is adopted
	first.Run, first.RowsBeforeRun, first.RecordsBeforeRun = 2, 11, 12
	first.Moves = append(first.Moves,
		sink.Move{Key: odd, New: true, From: far, To: far},
		sink.Move{Key: twin, New: true, From: sink.Position{Offset: 2}, To: sink.Position{Offset: 7}})

	second := batch(42, 9, 2)
	second.Run, second.RunEnded, second.Writer, second.Definition = 2, true, "another", "edited"
	second.Moves[0].To.TopicID, second.Moves[0].To.LeaderEpoch = "t2", source.LeaderEpoch{Known: true}
	second.Moves = append(second.Moves,
		sink.Move{Key: twin, From: sink.Position{Offset: 7}, To: sink.Position{Offset: 7, Deleted: true}})
	lossy := sink.Outcome{
		Rows: 2, Counts: sink.Counts{Written: 2, Filtered: 3, Rejected: 4, Lost: 5, Empty: 6, Late: 7},
		Gaps: []sink.Gap{{Source: firstKey.Source, Gap: source.Gap{Partition: firstKey.Partition, From: 9, Until: 14, Cause: source.Recreated}}},

		Refused: []sink.RefusedRows{{ID: "list", Parts: 1, Rows: 4, Due: 42}},

		Provisional: []sink.ProvisionalRejects{{Key: firstKey, Prefix: "\x00\x00\x00\x00\xff", InKey: true, From: 0, Until: 2, Count: 1}},
	}
	third := batch(43, 2, 2)
	third.Moves = nil

	to := s.open()
	var want *sink.Receipt
	for _, next := range []struct {
		sink.Batch
		ids []int64
		sink.Outcome
	}{{first, span(5, 9), written(span(5, 9))}, {second, span(0, 2), lossy}, {Batch: third}} {
		s.must(s.commit(to, next.Batch, next.ids, next.Outcome))
		var err error
		want, err = next.Next(want, next.Outcome)
		s.must(err)
		s.wantReceipt(want)
	}
}

func batchMovesNothing(s *suite) {
	to := s.open()
	for id := range int64(2) {
		b := batch(id, 0, 0)
		b.Moves = nil
		s.must(s.commit(to, b, nil, sink.Outcome{}))
		s.wantFenced(s.commit(s.open(), b, nil, sink.Outcome{}))
		if r := s.receipt(s.open(), job); r == nil || r.BatchID != id {
			s.Fatalf("after batch %d the receipt is %+v", id, r)
		}
	}
	s.wantIDs(nil)
}

func jobsStayApart(s *suite) {
	to := s.open()
	names := []string{job, "Orders", "orders ", "orders@0123abcd", `../it's a "job"; é=%`}
	for i, name := range names {
		b := batch(0, int64(2*i), int64(2*i+2))
		b.Job = name
		s.must(s.deliver(to, b))
	}
	for i, name := range names {
		if r := s.receipt(to, name); r == nil || r.Job != name || r.Positions[firstKey].Offset != int64(2*i+2) {
			s.Fatalf("job %q has the receipt %+v", name, r)
		}
	}
	s.wantIDs(span(0, int64(2*len(names))))
}

func concurrentWorkers(s *suite) {
	b := batch(0, 0, 20_000)
	b.Writers = 4
	s.must(s.deliver(s.open(), b))
	s.wantIDs(span(0, 20_000))
}
