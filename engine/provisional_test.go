package engine_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// lateSchema is like numbers, but cannot read the record at offset 1 until its
// schema is registered.
type lateSchema struct {
	numbers
	registered atomic.Bool
}

func (l *lateSchema) NewDecoder() source.Decoder { return l }

func (l *lateSchema) Decode(ctx context.Context, c *source.Chunk) (arrow.Record, []source.Reject, error) {
	seen := source.Chunk{Records: slices.Clone(c.Records)}
	at := slices.IndexFunc(c.Records, func(r source.Record) bool { return r.Offset == 1 && !l.registered.Load() })
	if at >= 0 {
		seen.Records[at].Value = nil
	}
	rows, rejects, err := l.numbers.Decode(ctx, &seen)
	for i := range rejects {
		if rejects[i].Index == at {
			rejects[i] = source.Reject{Index: at, Reason: "unknown schema id", Provisional: true}
		}
	}
	return rows, rejects, err
}

// withLateSchema has the ids 0 to 3 at those offsets, and a bad record at offset 4.
// The first commit of rows that gets as far as the hook registers the schema, and fails.
func (f *fixture) withLateSchema(hook *func(sink.Batch) error, fault error) {
	f.produce(0, 4)
	f.produceRaw(0, []byte("x"))
	format := &lateSchema{}
	f.in.Format = format
	*hook = func(b sink.Batch) error {
		if !slices.ContainsFunc(b.Moves, func(m sink.Move) bool { return m.To.Offset > m.From.Offset }) {
			return nil
		}
		*hook = nil
		format.registered.Store(true)
		return fault
	}
}

// aroundCommits gives the hooks before and after each sink's commit, in order.
func aroundCommits(sinks ...*memSink) (hooks []*func(sink.Batch) error) {
	for _, s := range sinks {
		hooks = append(hooks, &s.before, &s.after)
	}
	return hooks
}

func TestARecordThatACommitLeftOutStaysBadOnceItsSchemaIsRegistered(t *testing.T) {
	for _, fault := range []error{errCrash, sink.ErrTransient} {
		for step := range 6 {
			f := newFixture(t, 1)
			letters := f.withDeadLetters()
			f.Sinks, f.a.refuses = append(f.Sinks, f.b), among(3)
			f.withLateSchema(aroundCommits(f.a, f.b, letters.memSink)[step], fault)
			if _, err := f.try(); err != nil && !errors.Is(err, errCrash) {
				t.Fatal(err)
			}
			f.run()
			if step == 0 { // no sink has the first attempt
				f.wantRows(f.a, 0, 3)
				f.wantLetters(letters, "3 sink a", "4")
				continue
			}
			f.wantLetters(letters, "1", "3 sink a", "4")
			f.wantRows(f.a, 0, 1, 2, 3)
			f.wantRows(f.b, 0, 1, 2, 4)
			f.wantNoJournals()
			wantEqual(t, "totals", f.b.receipts["job"].Totals, sink.Counts{Written: 3, Rejected: 2})
			wantEqual(t, "the letter is whole", slices.ContainsFunc(letters.letters(), func(l map[string]any) bool {
				return l["reason"] == "unknown schema id" && l["stage"] == "decode" && l["value"] == "MQ=="
			}), true)
		}
	}
}

func TestWorkersLoseNoRecordWhoseSchemaIsRegisteredLate(t *testing.T) {
	for step := range 6 {
		balancing(t, func(f *fixture) {
			letters := f.withDeadLetters()
			f.withLateSchema(aroundCommits(f.a, f.b, letters.memSink)[step], errCrash)
			if err := f.work(0); err != nil && !errors.Is(err, errCrash) {
				f.Fatal(err)
			}
			f.must(f.work(0))
			if slices.Contains(f.a.rows(), 1) && slices.Contains(f.b.rows(), 1) && len(letters.letters()) == 1 {
				f.wantLetters(letters, "4")
			} else {
				f.wantLetters(letters, "1", "4")
			}
		})
	}
}

func TestAOneOffBackfillMakesNoRowOfARecordThatHasItsLetter(t *testing.T) {
	for _, registered := range []bool{false, true} {
		f := newFixture(t, 1)
		letters := f.withDeadLetters()
		f.Trigger, f.folder = engine.Batch(), ""
		if f.withLateSchema(&f.a.before, sink.ErrTransient); registered {
			_ = f.fail("give the backfill a checkpoint")
			f.wantRows(f.a)
		} else {
			f.in.Format = &lateSchema{}
			f.run()
			f.wantRows(f.a, 0, 1, 2, 4)
		}
		f.wantLetters(letters, "1", "4")
	}
}
