package execute

import (
	"encoding/json"
	"log/slog"
	"slices"
	"testing"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/deadletter"
	"github.com/weir/weir/engine/internal/fake"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
)

// stage reads all of an input, in tasks of two offsets, for a sink.
func stage(t *testing.T, in Input, to *fake.Sink) (sink.Outcome, *Output, error) {
	in.ID, in.Format, in.Tasks = "in", fake.Numbers{}, plan.TaskLimits{Input: "in", MaxOffsets: 2}
	pipeline, err := Compile([]Input{in}, nil, 1, flow.History{})
	fake.Must(t, err)
	pool := NewPool(pipeline, Config{Workers: 3, Logger: slog.New(slog.DiscardHandler)})
	defer pool.Close()
	txn, err := to.Begin(t.Context(), sink.Batch{})
	fake.Must(t, err)
	b, out := plan.Between(plan.Unstarted(), fake.At(0, int64(len(in.Source.(fake.Source))))), &Output{Name: "out", Txn: txn}
	r, err := pool.Stage(t.Context(), &Attempt{
		Batch: b, Tasks: pool.Tasks(b), Outputs: []*Output{out}, Counters: pipeline.NewCounters(b), Verdicts: &deadletter.Verdicts{},
	})
	return r.Outcome(b, 0), out, err
}

func TestWorkersAccountForEveryOffsetAndCommitNothing(t *testing.T) {
	to := &fake.Sink{Refuses: []int64{4}}
	in := Input{Source: fake.Source{"0", "bad", "", "3", "4", "5", "6"}, SkipTombstones: true, OnBadRecord: deadletter.Skip}
	outcome, out, err := stage(t, in, to)
	fake.Must(t, err)
	fake.Want(t, "counts", outcome.Counts, sink.Counts{Written: 4, Filtered: 1, Rejected: 2})
	var staged []int64
	for _, part := range out.Staged {
		var offsets []int64
		fake.Must(t, json.Unmarshal(part, &offsets))
		staged = append(staged, offsets...)
	}
	slices.Sort(staged)
	fake.Want(t, "staged offsets", staged, []int64{0, 3, 5, 6})
	fake.Want(t, "receipt", to.Held, nil)
}

func TestABadRecordEndsTheAttemptUnlessItsPolicyAllowsIt(t *testing.T) {
	for phrase, in := range map[string]Input{
		"offset 1: not a number":   {Source: fake.Source{"0", "bad"}},
		"offset 2: refused by out": {Source: fake.Source{"0", "1", "2"}},
		"maxBadRecords: 1 allows":  {Source: fake.Source{"0", "bad", "2"}, OnBadRecord: deadletter.Skip, MaxBadRecords: &deadletter.Limit{Count: 1}},
	} {
		_, out, err := stage(t, in, &fake.Sink{Refuses: []int64{2}})
		fake.WantError(t, err, phrase)
		fake.Want(t, "staged", out.Staged, nil)
	}
}

func TestARecordCountsOnceHoweverManyRowsItMakes(t *testing.T) {
	pipeline, err := Compile([]Input{{ID: "in", Format: fake.Numbers{}}}, nil, 2, flow.History{})
	fake.Must(t, err)
	l := newLedger(2)
	l.mark(fake.Key, writtenPlane(0), []int64{1, 1, 2, pageOffsets + 1})
	l.mark(fake.Key, writtenPlane(1), []int64{1})
	l.mark(fake.Key, latePlane(flow.Shared), []int64{2, 3})
	var news [][2]bool
	for _, refuser := range []int{0, 0, 1} {
		here, anywhere := l.reject(bookID{Key: fake.Key}, refuser, 1)
		news = append(news, [2]bool{here, anywhere})
	}
	l.reject(bookID{fake.Key, true}, 0, 9) // an earlier batch has counted it
	var tally Tally
	l.close(pipeline, &tally)
	fake.Want(t, "new here and anywhere", news, [][2]bool{{true, true}, {false, false}, {true, false}})
	fake.Want(t, "first sink", *tally.sink(0), sinkTally{written: 2, late: 1, rejected: 1})
	fake.Want(t, "second sink", *tally.sink(1), sinkTally{late: 2, rejected: 1})
}
