package engine_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/storage/faultfs"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/parquet"
)

func TestMaxBadRecordsStopsABatchWithNothingCommitted(t *testing.T) {
	for _, c := range []struct {
		limit   engine.BadRecordLimit
		markers int
		want    string
	}{
		{limit: engine.BadRecordLimit{Count: 29}},
		{limit: engine.BadRecordLimit{Percent: 29}},
		{limit: engine.BadRecordLimit{Count: 28}, want: "maxBadRecords: 28 allows, at least 29"},
		{limit: engine.BadRecordLimit{}, want: "maxBadRecords: 0 allows"},
		{limit: engine.BadRecordLimit{Percent: 28.9}, want: "28.9% allows, at least 29 among the batch's 100 offsets, such as topic t"},
		{limit: engine.BadRecordLimit{Percent: 28.9}, markers: 100, want: "at least 29 among the batch's 100 records"},
		{limit: engine.BadRecordLimit{Count: 99, Column: "NAME"}, want: "maxBadRecords: 99 allows"},
	} {
		f := newFixture(t, 2)
		letters := f.withDeadLetters()
		f.Sinks, f.in.MaxBadRecords, f.in.MinPartitions = append(f.Sinks, f.b), &c.limit, 4
		f.produce(0, 73)
		f.skip(0, c.markers)
		for range 27 {
			f.produceRaw(1, []byte("x"))
		}
		f.a.refuses, f.b.refuses = among(5, 6), among(6)
		if c.want == "" {
			wantEqual(t, "letters", f.run().DeadLetters, 30)
			continue
		}
		_ = f.fail(c.want, "raise maxBadRecords")
		wantEqual(t, "commits", f.a.commits+f.b.commits+letters.commits, 0)
		f.in.MaxBadRecords = nil
		wantEqual(t, "letters without the limit", f.run().DeadLetters, 30)
	}
}

func TestMaxBadRecordsStopsBeforeTheBatchIsRead(t *testing.T) {
	for _, limit := range []engine.BadRecordLimit{{Count: 10}, {Percent: 1}} {
		f := newFixture(t, 1)
		f.in.OnBadRecord, f.in.MaxBadRecords = engine.SkipBadRecord, &limit
		for range 1000 {
			f.produceRaw(0, []byte("x"))
		}
		_ = f.fail("at least 12 among the batch's 1000 offsets")
	}
}

func TestMaxBadRecordsCountsEachBatchAlsoInACatchUp(t *testing.T) {
	f := newFixture(t, 1)
	f.in.OnBadRecord, f.in.MaxBadRecords, f.in.MaxOffsetsPerTrigger = engine.SkipBadRecord, &engine.BadRecordLimit{Count: 1}, 2
	for range 3 {
		f.produce(0, 1)
		f.produceRaw(0, []byte("x"))
	}
	f.run()
	f.Sinks = append(f.Sinks, f.b)
	err := engine.Reset(t.Context(), f.query(), engine.Target{Sinks: true})
	f.must(err)
	f.wantRows(f.b, 0, 3)
}

// The checkpoint, its journals and the Parquet dead letters share the faulty disk.
func TestEveryStorageFaultLeavesEachOffsetARowOrALetter(t *testing.T) {
	for _, fault := range []faultfs.Fault{faultfs.Refused, faultfs.ReplyLost, faultfs.Killed} {
		t.Run(fault.String(), func(t *testing.T) {
			t.Parallel()
			n := 0
			for lettersSurviveFault(t, n, fault) {
				n += faultfs.Stride()
			}
			if n < 150 {
				t.Errorf("only %d operations were failed", n)
			}
		})
	}
}

func lettersSurviveFault(t *testing.T, n int, fault faultfs.Fault) (fired bool) {
	f := newFixture(t, 1)
	f.in.OnBadRecord, f.in.MaxOffsetsPerTrigger = engine.DeadLetterBadRecord, 4
	for offset := range 8 {
		f.produceRaw(0, []byte(map[bool]string{true: "x", false: fmt.Sprint(offset)}[offset%4 == 3]))
	}
	start := func(refused ...int64) error {
		var err error
		f.DeadLetter, err = parquet.New(parquet.Config{Store: f.onDisk("letters"), Logger: f.Logger})
		f.must(err)
		f.a.refuses = among(refused...)
		_, err = f.try()
		return err
	}
	f.disk.FailAt(n, fault)
	if err := start(0, 4); err != nil && !errors.Is(err, faultfs.ErrInjected) {
		t.Fatalf("fault %d was reported as %v", n, err)
	}
	fired = f.disk.Heal()
	f.disk.Crash()
	if err := start(1, 5, 6); err != nil {
		t.Fatalf("restart after fault %d: %v", n, err)
	}
	lettered := f.lakeColumn("letters", "offset")
	both := &memSink{name: fmt.Sprint("after fault ", n, ", the sink with the letters"), ids: append(f.a.rows(), lettered...)}
	f.wantRows(both, 0, 8)
	f.wantNoJournals()
	wantEqual(t, "counts", f.a.receipts["job"].Totals, sink.Counts{Written: int64(8 - len(lettered)), Rejected: int64(len(lettered))})
	return fired
}
