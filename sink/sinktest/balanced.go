package sinktest

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/sink"
)

// share returns a balanced batch for one partition, from a worker that has
// seen no other's commit. Partition p starts at offset 100p.
func share(partition int32, from, until int64) sink.Batch {
	first := 100 * int64(partition)
	b := batch(0, first+from, first+until)
	b.Balanced, b.Writer = true, fmt.Sprint("worker ", partition)
	b.Moves[0].Key.Partition.Index, b.Moves[0].New = partition, from == 0
	return b
}

func balancedWorkers(s *suite) {
	const batches, size = 5, 4
	workers := []sink.Sink{s.open(), s.open(), s.open()}
	errs := make([]error, len(workers))
	var want []int64
	var wg sync.WaitGroup
	for i, to := range workers {
		want = append(want, span(100*int64(i), 100*int64(i)+batches*size)...)
		wg.Go(func() {
			for n := int64(0); n < batches && errs[i] == nil; n++ {
				errs[i] = s.deliver(to, share(int32(i), n*size, (n+1)*size))
			}
		})
	}
	wg.Wait()
	s.must(errors.Join(errs...))
	s.wantIDs(want)
	r, rows := s.receipt(s.open(), job), int64(len(want))
	if !r.Balanced || r.Rows != rows || r.Totals.Written != rows || r.BatchID != 3*batches-1 || len(r.Positions) != len(workers) {
		s.Fatalf("after %d balanced batches with %d rows, the receipt is %+v", 3*batches, rows, r)
	}
}

// overtake stages a batch, lets another worker commit one, and commits the
// first. A sink that has one writer at a time may make the other wait instead.
func (s *suite) overtake(slow, fast sink.Batch) (slowErr, fastErr error) {
	to, other := s.open(), s.open()
	txn, err := to.Begin(s.Context(), slow)
	s.must(err)
	ids := span(slow.Moves[0].From.Offset, slow.Moves[0].To.Offset)
	staged, err := s.stage(txn, 1, ids)
	s.must(err)
	done := make(chan struct{})
	go func() {
		defer close(done)
		fastErr = s.deliver(other, fast)
	}()
	select {
	case <-done:
		s.open() // a worker that starts clears up
	case <-time.After(500 * time.Millisecond):
	}
	if slowErr = txn.Commit(s.Context(), written(ids), staged); slowErr != nil {
		s.must(txn.Abort(s.Context()))
	}
	<-done
	return slowErr, fastErr
}

func balancedStagingSurvives(s *suite) {
	s.must(s.deliver(s.open(), share(0, 0, 2)))
	s.must(errors.Join(s.overtake(share(0, 2, 6), share(1, 0, 3))))
	s.wantIDs(slices.Concat(span(0, 6), span(100, 103)))
}

func balancedOwnersClash(s *suite) {
	s.must(s.deliver(s.open(), share(0, 0, 2)))
	loser, winner := s.overtake(share(0, 2, 6), share(0, 2, 4))
	reached := int64(4)
	if loser == nil {
		loser, winner, reached = winner, loser, 6
	}
	s.must(winner)
	s.wantFenced(loser)
	s.wantFenced(s.deliver(s.open(), share(0, 0, 8)))
	s.wantIDs(span(0, reached))
}

func balancedAndSoleWriters(s *suite) {
	to := s.open()
	s.must(s.deliver(to, batch(0, 0, 2)))
	s.must(s.deliver(s.open(), share(1, 0, 1)))
	s.wantFenced(s.deliver(to, batch(1, 2, 4)))
	s.must(s.deliver(to, batch(2, 2, 4)))
	if r := s.receipt(s.open(), job); r.Balanced || len(r.Positions) != 2 {
		s.Fatalf("after a batch that is not balanced, the receipt is %+v", r)
	}
	s.wantIDs(append(span(0, 4), 100))
}
