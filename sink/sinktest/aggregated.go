package sinktest

import (
	"slices"

	"github.com/weir/weir/sink"
)

// openFor starts a sink for aggregated rows, and skips the case unless it takes the mode.
func (s *suite) openFor(m sink.OutputMode) sink.Sink {
	s.Helper()
	to := s.open()
	if err := sink.CheckAggregates(to, m); err != nil {
		s.Skip(err)
	}
	s.aggregated = true
	return to
}

// changes is nil unless some ids are to be deleted.
func (s *suite) changes(ids []int64) (changes []sink.Change) {
	for i := 0; i < len(ids) && s.deleted != nil; i++ {
		changes = append(changes, sink.Change{Delete: slices.Contains(s.deleted, ids[i])})
	}
	return changes
}

// aggregatedBatch returns the batch with that id, which reads one offset.
func aggregatedBatch(id int64, m sink.OutputMode) sink.Batch {
	b := batch(id, id, id+1)
	b.Aggregated, b.Mode, b.Replace.All, b.Writers = true, m, m == sink.Complete, 2
	return b
}

// folded is the outcome of a batch whose one record led to those rows.
func folded(ids []int64) sink.Outcome {
	return sink.Outcome{Rows: int64(len(ids)), Counts: sink.Counts{Written: 1}}
}

func (s *suite) deliverGroups(to sink.Sink, b sink.Batch, ids []int64) error {
	return s.commit(to, b, ids, folded(ids))
}

func aggregatedAppend(s *suite) {
	to := s.openFor(sink.Append)
	s.must(s.deliverGroups(to, aggregatedBatch(0, sink.Append), span(0, 2000)))
	s.must(s.deliverGroups(to, aggregatedBatch(1, sink.Append), span(2000, 2003)))
	s.wantFenced(s.deliverGroups(s.open(), aggregatedBatch(1, sink.Append), span(2000, 2003)))
	s.wantIDs(span(0, 2003))
}

func completeReplaces(s *suite) {
	to, other := s.openFor(sink.Complete), aggregatedBatch(0, sink.Complete)
	other.Job = "other"
	s.must(s.deliverGroups(to, other, span(50, 53)))
	first, second := aggregatedBatch(0, sink.Complete), aggregatedBatch(1, sink.Complete)
	s.must(s.deliverGroups(to, first, span(0, 4)))

	ids := span(2, 9)
	txn, err := to.Begin(s.Context(), second)
	s.must(err)
	staged, err := s.stage(txn, 2, ids)
	s.must(err)
	s.wantIDs(span(0, 4))
	o := folded(ids)
	o.RejectedRows = 3
	s.must(txn.Commit(s.Context(), o, staged))
	s.wantIDs(ids)
	if r := s.receipt(s.open(), job); r.Rows != 11 || r.Removed != 4 || r.RejectedRows != 3 {
		s.Fatalf("the receipt is %+v, want 11 rows, 4 removed and 3 rejected", r)
	}

	s.must(s.deliverGroups(s.open(), aggregatedBatch(2, sink.Complete), span(8, 10)))
	s.wantIDs(span(8, 10))
}

func completeFails(s *suite) {
	to, stale := s.openFor(sink.Complete), s.open()
	s.must(s.deliverGroups(stale, aggregatedBatch(0, sink.Complete), span(0, 4)))
	txn, err := to.Begin(s.Context(), aggregatedBatch(1, sink.Complete))
	s.must(err)
	_, err = s.stage(txn, 1, span(0, 2))
	s.must(err)
	s.must(txn.Abort(s.Context()))
	s.wantIDs(span(0, 4))

	s.must(s.deliverGroups(to, aggregatedBatch(1, sink.Complete), span(0, 6)))
	s.wantFenced(s.deliverGroups(stale, aggregatedBatch(1, sink.Complete), span(0, 2)))
	s.wantIDs(span(0, 6))
}

func completeWithoutRows(s *suite) {
	to := s.openFor(sink.Complete)
	s.must(s.deliverGroups(to, aggregatedBatch(0, sink.Complete), span(0, 4)))
	idle := aggregatedBatch(1, sink.Complete)
	idle.Replace = sink.Replacement{}
	s.must(s.deliverGroups(to, idle, nil))
	s.wantIDs(span(0, 4))
	s.must(s.deliverGroups(to, aggregatedBatch(2, sink.Complete), nil))
	s.wantIDs(nil)
	s.must(s.deliverGroups(s.open(), aggregatedBatch(3, sink.Complete), span(0, 1)))
	s.wantIDs(span(0, 1))
}

func aggregatedUpdate(s *suite) {
	if s.OpenUpsert == nil {
		s.Skip("the target has no OpenUpsert")
	}
	s.Open = s.OpenUpsert
	to := s.openFor(sink.Update)
	s.must(s.deliverGroups(to, aggregatedBatch(0, sink.Update), span(0, 5)))
	s.deleted = []int64{0, 1, 99}
	s.must(s.deliverGroups(to, aggregatedBatch(1, sink.Update), []int64{0, 1, 3, 4, 5, 6, 99}))
	s.wantIDs(span(2, 7))
	s.deleted = nil
	s.must(s.deliverGroups(s.open(), aggregatedBatch(2, sink.Update), span(1, 3)))
	s.wantIDs(span(1, 7))
}
