package keyed

import (
	"errors"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/rows/column"
	"github.com/weir/weir/internal/spark/expr"
	"github.com/weir/weir/source"
)

// A sieve applies a join's condition to one worker's pairs, many at a time. A left
// row cannot be settled before its pairs are judged, so it queues up behind them.
type sieve struct {
	matcher   *matcher
	out       flow.Worker
	evaluator *expr.Evaluator
	table     *column.Table
	decoder   *pairDecoder

	queue []queued
	data  []byte
	// paired says that the left row which is next to be settled has a partner.
	paired bool
}

// A queued entry is a pair and its right row's value, or a left row's key and value.
// They are the sieve's data from from to middle, and from there to end.
type queued struct {
	from, middle, end int
	isLeft, fresh     bool
}

func (j *Join) newSieve(m *matcher, worker int) (_ *sieve, err error) {
	s := &sieve{matcher: m, out: j.Workers[worker], evaluator: j.Condition.NewEvaluator()}
	if s.table, err = column.NewTable(j.Schema); err != nil {
		return nil, err
	}
	s.decoder, err = j.newPairDecoder(s.table)
	return s, err
}

func (s *sieve) addPair(left, right []byte) {
	from := len(s.data)
	s.data = appendPair(s.data, left, right)
	s.enqueue(queued{from: from}, right)
}

func (s *sieve) addLeft(left *sideRow) {
	from := len(s.data)
	s.data = append(s.data, left.key...)
	s.enqueue(queued{from: from, isLeft: true, fresh: left.fresh}, left.value)
}

func (s *sieve) enqueue(q queued, second []byte) {
	q.middle = len(s.data)
	s.data = append(s.data, second...)
	q.end = len(s.data)
	s.queue = append(s.queue, q)
	if len(s.data) >= pieceBytes {
		s.flush()
	}
}

func (s *sieve) flush() {
	if s.matcher.err == nil {
		s.matcher.note(s.judge(s.queue))
	}
	s.queue, s.data = s.queue[:0], s.data[:0]
}

// judge passes on the pairs for which the condition holds, and settles the left
// rows. One for which it fails is bad, and so does not leave with nulls either.
func (s *sieve) judge(queue []queued) error {
	kept, failures, err := s.evaluate(queue)
	if errors.Is(err, expr.ErrTooMany) {
		if err := s.judge(queue[:len(queue)/2]); err != nil {
			return err
		}
		return s.judge(queue[len(queue)/2:])
	}
	m, row := s.matcher, -1
	for i := 0; i < len(queue) && err == nil; i++ {
		q := queue[i]
		first, second := s.data[q.from:q.middle], s.data[q.middle:q.end]
		if q.isLeft {
			m.settleLeft(&sideRow{key: first, value: second, time: readTime(first[len(groupOf(first)):]), fresh: q.fresh}, s.paired)
			s.paired = false
			continue
		}
		row++
		switch {
		case len(kept) > 0 && int(kept[0]) == row:
			kept, s.paired = kept[1:], true
			m.used.add(second)
			m.addPair(first)
		case len(failures) > 0 && failures[0].Row == row:
			err = s.reject(first, failures[0].Reason)
			failures, s.paired = failures[1:], true
		}
	}
	return err
}

func (s *sieve) evaluate(queue []queued) (kept []int32, _ []expr.Failure, _ error) {
	s.table.Reset()
	pairs := 0
	for _, q := range queue {
		if !q.isLeft {
			s.decode(s.data[q.from:q.middle])
			pairs++
		}
	}
	if pairs == 0 {
		return nil, nil, nil
	}
	record, err := s.table.Record()
	if err != nil {
		return nil, nil, err
	}
	return s.evaluator.Filter(record, s.matcher.Time)
}

func (s *sieve) decode(pair []byte) origin {
	o, row := parseValue(pair)
	s.table.EndStruct()
	s.decoder.add(o.form, row)
	return o
}

// reject makes the record of a pair's left row bad.
func (s *sieve) reject(pair []byte, reason string) (err error) {
	s.table.Reset()
	o := s.decode(pair)
	rows := flow.Rows{Index: []int32{0}, Records: []source.Record{{Offset: o.offset, Timestamp: o.timestamp}}}
	if len(o.raw) > 0 {
		parseRaw(o.raw, &rows.Records[0], nil)
	}
	s.matcher.place(&rows, &o)
	if rows.Record, err = s.table.Record(); err != nil {
		return err
	}
	if err := s.out.Reject(rows, 0, flow.Fault{Sink: s.matcher.spec.Sink, Reason: "the join's condition: " + reason}); err != nil {
		return err
	}
	return s.out.Settle()
}
