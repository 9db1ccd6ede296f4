package engine_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/engine/transform"
	"github.com/weir/weir/sink"
)

// A groupSink lets a sink take aggregated rows. It only ever adds them.
type groupSink struct {
	sink.Sink
	// replacing lists the batches that were to replace its rows.
	replacing []int64
}

func (*groupSink) CheckOutputMode(sink.OutputMode) error { return nil }

func (s *groupSink) Begin(ctx context.Context, b sink.Batch) (sink.Txn, error) {
	if b.Replace.All {
		s.replacing = append(s.replacing, b.BatchID)
	}
	return s.Sink.Begin(ctx, b)
}

// The groups' first column is ten times their key plus their count. It fails for key 3.
const countByKey = "SELECT CAST(k AS BIGINT) * 10 + count(*) + 0 DIV (k - 3) AS id FROM input GROUP BY k"

// aggregating has the query among the job's steps, or among those of sink a.
func aggregating(t *testing.T, shared bool, m sink.OutputMode, topics ...string) (*flowing, *groupSink) {
	f := newFlowing(t, 2, topics...)
	groups, steps := &groupSink{Sink: f.a}, []transform.Step{{Query: countByKey}}
	c := transform.Config{Routes: []transform.Route{{OutputMode: m, Steps: steps}}}
	if shared {
		c.Steps, c.Routes[0].Steps = steps, nil
	}
	f.Sinks = []sink.Sink{groups}
	f.configure(c)
	return f, groups
}

func (f *flowing) withGroupLetters() *letterSink {
	letters := f.withDeadLetters()
	f.DeadLetter = &groupSink{Sink: letters}
	return letters
}

func TestTheLetterOfAnAggregatedRowIsWrittenOnceThroughACrash(t *testing.T) {
	for _, shared := range []bool{false, true} {
		for _, mode := range []sink.OutputMode{sink.Update, sink.Complete} {
			for _, crash := range []string{"rows", "letters", "state"} {
				t.Run(fmt.Sprint(shared, mode, crash), func(t *testing.T) {
					f, _ := aggregating(t, shared, mode, "e")
					letters := f.withGroupLetters()
					f.run()
					for i, key := range []int{1, 2, 2, 3} {
						f.event("e", i%2, key, 0)
					}
					f.a.refuses = among(22)
					switch crash {
					case "rows":
						f.crashAt(f.a, 1)
					case "letters":
						f.crashAt(letters.memSink, 1)
					default:
						f.aroundCommit = func(bool) error { return errCrash }
						_ = f.fail("crash")
						f.aroundCommit = nil
					}
					f.run()
					f.wantRows(f.a, 11, 12)
					r := f.a.receipts["job"]
					wantEqual(t, "offsets", r.Totals, sink.Counts{Written: 4})
					wantEqual(t, "rejected rows", r.RejectedRows, 2)
					var stages []string
					for _, l := range letters.letters() {
						stages = append(stages, l["stage"].(string))
						row, err := base64.StdEncoding.DecodeString(l["value"].(string))
						f.must(err)
						if l["offset"] != nil || l["topic"] != nil || l["stage"] == "sink" && string(row) != `{"id":22}` {
							t.Errorf("the letter is %v, with the row %s", l, row)
						}
					}
					slices.Sort(stages)
					wantEqual(t, "stages", fmt.Sprint(stages), "[sink transform]")
					f.wantNoJournals()
				})
			}
		}
	}
}

func TestABadAggregatedRowFollowsTheStrictestSource(t *testing.T) {
	f, _ := aggregating(t, false, sink.Update, "e", "f")
	f.event("e", 0, 2, 0)
	f.a.refuses = among(21)
	f.Inputs[0].OnBadRecord = engine.SkipBadRecord
	bad, _ := errors.AsType[*engine.BadRecordError](f.fail("refused by sink a: unlucky"))
	wantEqual(t, "row", bad.Row, `{"id":21}`)

	f.Inputs[1].OnBadRecord, f.Inputs[1].MaxBadRecords = engine.SkipBadRecord, &engine.BadRecordLimit{}
	_ = f.fail("source f has more bad records", `aggregated row {"id":21}`)

	f.Inputs[1].MaxBadRecords = nil
	letters := f.withGroupLetters()
	f.run()
	wantEqual(t, "letters", len(letters.letters()), 1)
	f.wantLog("lacks the current totals")
}

func TestASinkThatDoesNotSaySoGetsNoAggregatedRows(t *testing.T) {
	f, groups := aggregating(t, false, sink.Update, "e")
	f.Sinks = []sink.Sink{f.a}
	if err := f.fail("sink a cannot take an aggregate", "sink.AggregateSink"); !errors.Is(err, engine.ErrInvalidQuery) {
		t.Errorf("%v is not an invalid query", err)
	}
	f.Sinks = []sink.Sink{groups}
	f.withDeadLetters()
	_ = f.fail("letters cannot take the dead letters of this aggregate")
}

func TestOnlyABatchThatReadsReplacesACompleteTable(t *testing.T) {
	f, groups := aggregating(t, false, sink.Complete, "e")
	f.run()
	f.event("e", 0, 1, 0)
	f.run()
	added := &groupSink{Sink: f.b}
	f.Sinks = append(f.Sinks, added)
	own := transform.Route{OutputMode: sink.Complete, Steps: []transform.Step{{Query: countByKey}}}
	f.configure(transform.Config{Routes: []transform.Route{own, own}})
	f.must(engine.Adopt(f.Context(), f.query()))
	wantEqual(t, "batches that replace", fmt.Sprint(groups.replacing, added.replacing), "[1] []")
	f.wantRows(f.a, 11, 12)
	f.wantRows(f.b)
}

func TestALateRowOfOneSinksAggregateIsSetAsideOnceThroughACrash(t *testing.T) {
	for _, withLetters := range []bool{false, true} {
		f := newFlowing(t, 1, "e")
		f.Sinks = []sink.Sink{&groupSink{Sink: f.a}, f.b}
		f.configure(transform.Config{Routes: []transform.Route{{Steps: []transform.Step{
			{Derive: []transform.Column{{Name: "ts", Expr: "timestamp_seconds(t)"}}},
			{Watermark: &transform.Watermark{Column: "ts"}},
			{Query: "SELECT count(*) AS id FROM input GROUP BY window(ts, '1 minute')"},
		}}}})
		letters, want := &letterSink{memSink: newMemSink("letters")}, sink.Counts{Written: 2, Late: 1}
		if withLetters {
			f.DeadLetter, want = letters, sink.Counts{Written: 2, Rejected: 1}
		}
		f.event("e", 0, 1, 10)
		f.event("e", 0, 1, 200)
		f.run()
		f.event("e", 0, 1, 20)
		f.crashAt(f.b, f.a.receipts["job"].BatchID+1)
		f.run()
		f.wantRows(f.a, 1, 2)
		wantEqual(t, "the aggregate's offsets", f.a.receipts["job"].Totals, want)
		wantEqual(t, "the other sink's offsets", f.b.receipts["job"].Totals, sink.Counts{Written: 3})
		if withLetters {
			f.wantLetters(letters, "2 sink a")
		}
	}
}
