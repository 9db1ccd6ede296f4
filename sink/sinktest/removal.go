package sinktest

import (
	"errors"
	"slices"

	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/audit"
)

// openFilled starts a sink and gives it the offsets up to 3,000 in three batches.
// A row's id is its offset. It skips the case unless the sink removes rows.
func (s *suite) openFilled() sink.Sink {
	s.Helper()
	to := s.open()
	if _, ok := to.(audit.Remover); !ok {
		s.Skip("the sink is no audit.Remover")
	}
	for id := range int64(3) {
		s.must(s.deliver(to, batch(id, id*1000, id*1000+1000)))
	}
	return to
}

// rewind returns the batch that follows those, goes back to an offset, and removes the rows from there on.
func rewind(to int64) sink.Batch {
	b, n := batch(3, 3000, to), 3000-to
	b.Replace.Removal = &sink.Removal{
		Spans: []sink.Span{{Partition: firstKey.Partition, From: to, Until: 3000}}, OffsetField: "id",
		Rows: n, Forgotten: n, Undone: sink.Undone{Offsets: n, Written: n, Records: n},
	}
	return b
}

// wantInventory holds what a new process would show a reset against the ids.
func (s *suite) wantInventory(want []int64) {
	s.Helper()
	var got []int64
	r := audit.Request{Job: job, Schema: Schema(), Columns: audit.Columns{audit.OffsetColumn: "id"}, Findings: &audit.Findings{}}
	s.must(s.open().(audit.Remover).Inventory(s.Context(), r, func(in audit.Inventory) error {
		if in.Fixed != "" {
			return errors.New(in.Fixed)
		}
		if in.Receipt == nil || in.Rows != int64(len(want)) {
			s.Errorf("the inventory has %d rows and the receipt %+v, want %d rows", in.Rows, in.Receipt, len(want))
		}
		return in.Scan(s.Context(), func(row *audit.Row) { got = append(got, row.Offset) })
	}))
	if slices.Sort(got); !slices.Equal(got, want) {
		s.Fatalf("the inventory's scan gives %d offsets, want other ones, %d of them", len(got), len(want))
	}
}

func removalTakesSpans(s *suite) {
	to, b := s.openFilled(), rewind(1500)
	s.wantInventory(span(0, 3000))
	want, err := b.Next(s.receipt(to, job), sink.Outcome{})
	s.must(err)
	txn, err := to.Begin(s.Context(), b)
	s.must(err)
	s.wantIDs(span(0, 3000))
	s.must(txn.Commit(s.Context(), sink.Outcome{}, nil))
	s.wantIDs(span(0, 1500))
	s.wantInventory(span(0, 1500))
	s.wantReceipt(want)

	s.must(s.deliver(s.open(), batch(4, 1500, 3100)))
	s.wantFenced(s.commit(to, b, nil, sink.Outcome{}))
	s.wantIDs(span(0, 3100))
}

func removalSparesOthers(s *suite) {
	to, other := s.openFilled(), batch(0, 5000, 5010)
	other.Job = "other"
	s.must(s.deliver(to, other))
	own := []int64{2999}
	s.must(s.commit(to, rewind(1), own, written(own)))
	s.wantIDs(append([]int64{0, 2999}, span(5000, 5010)...))
}

func removalOfAll(s *suite) {
	to, b := s.openFilled(), rewind(0)
	b.Replace.Removal.Whole, b.Replace.Removal.Spans = true, nil
	s.must(s.commit(to, b, nil, sink.Outcome{}))
	s.wantIDs(nil)
	s.wantInventory(nil)
	s.must(s.deliver(s.open(), batch(4, 0, 10)))
	s.wantIDs(span(0, 10))
}

func removalMiscounted(s *suite) {
	to, b := s.openFilled(), rewind(1500)
	before := s.receipt(to, job)
	b.Replace.Removal.Rows--
	if err := s.commit(to, b, nil, sink.Outcome{}); err == nil {
		s.Fatal("the sink removed more rows than the batch counts")
	}
	s.wantReceipt(before)
	s.wantIDs(span(0, 3000))
	s.must(s.commit(to, rewind(1500), nil, sink.Outcome{}))
	s.wantIDs(span(0, 1500))
}
