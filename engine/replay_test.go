package engine_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/storage/faultfs"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/delta"
	"github.com/weir/weir/sink/parquet"
	"github.com/weir/weir/sink/sinktest"
	"github.com/weir/weir/source"
)

// forgiving is numbers after a fix: it passes over those letters before a number.
type forgiving string

func (forgiving) Schema() *arrow.Schema        { return sinktest.Schema() }
func (f forgiving) NewDecoder() source.Decoder { return f }

func (f forgiving) Decode(ctx context.Context, c *source.Chunk) (arrow.Record, []source.Reject, error) {
	trimmed := source.Chunk{Partition: c.Partition, Records: slices.Clone(c.Records)}
	for i, r := range trimmed.Records {
		trimmed.Records[i].Value = bytes.TrimLeft(r.Value, string(f))
	}
	return numbers{}.Decode(ctx, &trimmed)
}

// A repair is a job with a Parquet folder, a Delta table and dead letters, on the fixture's disk.
type repair struct {
	*fixture
	// folders names the sinks, of which those that start with "delta" are tables.
	folders []string
	letters string
	// needs has, for each record's number, the letter that a fix must forgive, or "".
	needs []string
}

func newRepair(t *testing.T, letters string) *repair {
	r := &repair{fixture: newFixture(t, 2), folders: []string{"flat", "delta"}, letters: letters}
	r.in.OnBadRecord, r.OnProgress = engine.DeadLetterBadRecord, nil
	r.Logger = slog.New(slog.DiscardHandler)
	return r
}

// send produces a record for each character: a good one for a dot, and else one that starts with it.
func (r *repair) send(partition int, pattern string) {
	for _, c := range pattern {
		need := strings.Trim(string(c), ".")
		r.produceRaw(partition, fmt.Append(nil, need, len(r.needs)))
		r.needs = append(r.needs, need)
	}
}

func (r *repair) fix(letters string) { r.in.Format, r.Definition = forgiving(letters), letters }

func (r *repair) open(folder string) (s sink.Sink) {
	var err error
	if strings.HasPrefix(folder, "delta") {
		s, err = delta.New(delta.Config{Store: r.onDisk(folder), NoMaintenance: true, Logger: r.Logger})
	} else {
		c := parquet.Config{Store: r.onDisk(folder), Logger: r.Logger}
		if folder == "split letters" {
			c.PartitionBy = []string{"topic", "partition", "batch_id", "sink"}
		}
		s, err = parquet.New(c)
	}
	r.must(err)
	r.Cleanup(func() { r.must(s.Close()) })
	return s
}

// process returns the job as a new process would build it.
func (r *repair) process() engine.Query {
	q := r.query()
	q.Inputs, q.Sinks, q.DeadLetter = slices.Clone(q.Inputs), nil, r.open(r.letters)
	for _, folder := range r.folders {
		q.Sinks = append(q.Sinks, r.open(folder))
	}
	return q
}

func (r *repair) runJob() {
	r.Helper()
	_, err := engine.Run(r.Context(), r.process())
	r.must(err)
}

// An absentSource may not be asked anything.
type absentSource struct{ source.Source }

func (absentSource) String() string               { return "Subscribe[t]" }
func (absentSource) Covers(source.Partition) bool { return true }

func (r *repair) withoutSource() engine.Query {
	q := r.process()
	q.Inputs[0].Source = absentSource{}
	return q
}

func (r *repair) replay(apply bool) engine.ReplayReport {
	r.Helper()
	report, err := engine.Replay(r.Context(), r.withoutSource(), apply)
	r.must(err)
	return report
}

func (r *repair) resetTo(offset int64) {
	r.Helper()
	r.must(engine.Reset(r.Context(), r.process(), engine.Target{Offsets: func(int, source.Bounds) (source.Offsets, error) {
		return source.Offsets{{Topic: "t"}: offset}, nil
	}}))
}

// stored lists the numbers that a reader finds in a sink.
func (r *repair) stored(folder string) (found []int64) {
	r.Helper()
	if !strings.HasPrefix(folder, "delta") {
		return r.lakeIDs(folder)
	}
	r.must(r.open(folder).(sink.RowReader).ReadRows(r.Context(), "job", sinktest.Schema(), func(rows arrow.Record) error {
		found = append(found, rows.Column(0).(*array.Int64).Int64Values()...)
		return nil
	}))
	slices.Sort(found)
	return found
}

// wantRepaired checks that each sink has, once, every record that those letters leave good.
func (r *repair) wantRepaired(when, letters string) {
	r.Helper()
	var want []int64
	for id, need := range r.needs {
		if strings.Contains(letters, need) {
			want = append(want, int64(id))
		}
	}
	for _, folder := range r.folders {
		if got := r.stored(folder); !slices.Equal(got, want) {
			r.Fatalf("%s: %s has %v, want %v", when, folder, got[:min(len(got), 50)], want[:min(len(want), 50)])
		}
	}
	r.wantOpen(when, int64(len(r.needs)-len(want)))
}

func (r *repair) wantOpen(when string, open int64) {
	r.Helper()
	status, err := engine.Inspect(r.Context(), r.process())
	r.must(err)
	wantEqual(r.T, when+": open letters", status.OpenLetters, open)
}

func (r *repair) wantVerified() {
	r.Helper()
	report, err := engine.Verify(r.Context(), r.process())
	r.must(err)
	for _, s := range report.Sinks {
		if s.Faults() > 0 || !s.DeadLetter && s.Account.Rows != s.Account.Written {
			r.Fatalf("%s: %+v with the account %+v", s.Description, s.List, s.Account)
		}
	}
}

func TestAReplayWritesWhatEachFixRepairsOnce(t *testing.T) {
	for _, letters := range []string{"letters", "split letters", "delta letters"} {
		r := newRepair(t, letters)
		r.in.MaxOffsetsPerTrigger = 4
		r.send(0, ".x.yx")
		r.send(1, "y.xz")
		r.runJob()
		other := r.process()
		other.Name, other.Checkpoint, other.Sinks = "other", checkpoint.In(r.onDisk("other")), []sink.Sink{r.a}
		_, err := engine.Run(t.Context(), other)
		r.must(err)
		r.wantRepaired("at first", "")

		r.fix("x")
		before := r.disk.Files()
		preview := r.replay(false)
		if !maps.EqualFunc(before, r.disk.Files(), bytes.Equal) {
			t.Fatal("the preview has changed some file")
		}
		done := r.replay(true)
		wantEqual(t, "the preview", fmt.Sprint(preview), fmt.Sprint(done))
		wantEqual(t, "letters", [3]int64{done.Letters, done.Open, done.StillOpen}, [3]int64{6, 6, 3})
		s := done.Sinks[1]
		wantEqual(t, "the table", fmt.Sprintln(s.Rows, s.Failing, s.Reasons[0].Letters, s.Reasons[0].Reason), "3 3 3 not a number\n")
		wantEqual(t, "rows of a second replay", r.replay(true).Sinks[0].Rows, 0)
		r.wantRepaired("after one fix", "x")

		r.send(0, "xy.")
		r.runJob()
		r.wantRepaired("after more records", "x")
		_, err = engine.Maintain(t.Context(), r.process(), true)
		r.must(err)
		r.folder = "a new checkpoint"
		r.fix("xy")
		r.replay(true)
		r.wantRepaired("after the next fix", "xy")
		r.wantVerified()
	}
}

func TestEveryStorageFaultInAReplayLeavesEachLetterOnce(t *testing.T) {
	for i, fault := range []faultfs.Fault{faultfs.Refused, faultfs.ReplyLost, faultfs.Killed} {
		t.Run(fault.String(), func(t *testing.T) {
			t.Parallel()
			first := newRepair(t, []string{"letters", "delta letters"}[i%2])
			first.send(0, ".xyx")
			first.runJob()
			n := 0
			for replaySurvives(first, n, fault) {
				n += faultfs.Stride()
			}
			if n < 100 {
				t.Errorf("the faults ended at operation %d", n)
			}
		})
	}
}

// replaySurvives works on a copy of what a job has stored.
func replaySurvives(first *repair, n int, fault faultfs.Fault) (fired bool) {
	t := first.T
	r, when := newRepair(t, first.letters), fmt.Sprint("fault ", n)
	r.send(0, ".xyx")
	for name, data := range first.disk.Files() {
		r.must(r.onDisk("").Put(t.Context(), strings.TrimPrefix(name, "/disk/"), data))
	}
	r.fix("x")
	q := r.withoutSource()
	r.disk.FailAt(n, fault)
	_, err := engine.Replay(t.Context(), q, true)
	fired = r.disk.Heal()
	if err != nil && !errors.Is(err, faultfs.ErrInjected) {
		t.Fatalf("%s was reported as %v", when, err)
	}
	if fault != faultfs.Refused || n%2 == 0 {
		r.disk.Crash()
	}
	if err == nil {
		r.wantRepaired(when+" was not reported", "x")
	}
	r.fix("xy")
	r.replay(true)
	r.disk.Crash()
	r.wantRepaired("after "+when, "xy")
	return fired
}

func TestReplaysRaceEachOtherAndTheJob(t *testing.T) {
	for seed := range uint64(2) {
		random := rand.New(rand.NewPCG(seed, 18))
		r := newRepair(t, []string{"letters", "delta letters"}[seed%2])
		r.in.MaxOffsetsPerTrigger = 3
		r.send(0, "x.")
		r.runJob()
		for range 4 {
			for range 6 {
				r.send(random.IntN(2), string(".xy"[random.IntN(3)]))
			}
			r.fix("")
			job := r.process()
			var wg sync.WaitGroup
			ended := func(err error) {
				if err != nil && !errors.Is(err, faultfs.ErrInjected) {
					t.Errorf("seed %d: %v", seed, err)
				}
			}
			r.disk.FailAt(random.IntN(1500), faultfs.Fault(random.IntN(3)))
			for _, fix := range []string{"x", "x", "y"} {
				r.fix(fix)
				q := r.withoutSource()
				wg.Go(func() {
					_, err := engine.Replay(t.Context(), q, true)
					ended(err)
				})
			}
			_, err := engine.Run(t.Context(), job)
			ended(err)
			wg.Wait()
			r.disk.Heal()
		}
		r.fix("")
		r.runJob()
		r.fix("xy")
		r.replay(true)
		r.wantRepaired(fmt.Sprint("seed ", seed), "xy")
		r.wantVerified()
	}
}

func TestAReplayLeavesOutWhatAResetHasReadAgain(t *testing.T) {
	r := newRepair(t, "letters")
	r.send(0, "xxyxx")
	r.runJob()
	r.fix("x")
	r.resetTo(1)
	if s := r.replay(true).Sinks[0]; s.Rows != 1 || s.Held != 4 || !strings.Contains(s.Reasons[0].Reason, "run the job") {
		t.Fatalf("before the job has read them again: %+v", s)
	}
	// The job reads two of them again, of which one gets a second letter, and passes over the next.
	r.StopWhen.Records = 2
	r.runJob()
	r.StopWhen.Records = 0
	r.resetTo(4)
	r.runJob()
	r.fix("xy")
	s := r.replay(true).Sinks[0]
	wantEqual(t, "replayed and covered", [2]int64{s.Replayed, s.Covered}, [2]int64{2, 3})
	r.wantRepaired("in the end", "xy")
	r.wantVerified()
}

func TestAReplayThatAResetOvertakesStartsAgain(t *testing.T) {
	for _, folder := range []string{"flat", "delta"} {
		r := newRepair(t, "letters")
		r.folders = []string{folder}
		r.send(0, "xx")
		r.runJob()
		r.fix("x")
		q := r.withoutSource()
		q.Inputs[0].Format = interrupted{"x", sync.OnceFunc(func() {
			r.resetTo(1)
			r.runJob()
		})}
		_, err := engine.Replay(t.Context(), q, true)
		r.must(err)
		r.wantRepaired(folder, "x")
	}
}

// interrupted calls a function before it decodes.
type interrupted struct {
	forgiving
	first func()
}

func (i interrupted) NewDecoder() source.Decoder { return i }

func (i interrupted) Decode(ctx context.Context, c *source.Chunk) (arrow.Record, []source.Reject, error) {
	i.first()
	return i.forgiving.Decode(ctx, c)
}

func TestASinkThatWasCaughtUpGetsOnlyWhatItStillLacks(t *testing.T) {
	for _, c := range []struct {
		pattern, fix string
		held         bool
	}{
		{pattern: ".xyx", fix: "x"},
		{pattern: strings.Repeat("xy", 300), fix: ""},
		{pattern: strings.Repeat("xy", 300), fix: "xy"},
		{pattern: strings.Repeat("xy", 300), fix: "x", held: true},
	} {
		r := newRepair(t, "letters")
		r.send(0, c.pattern)
		r.runJob()
		r.fix(c.fix)
		r.folders = append(r.folders, "delta that is new")
		r.must(engine.Reset(t.Context(), r.process(), engine.Target{Sinks: true}))
		r.fix("xy")
		s := r.replay(true).Sinks[2]
		if !c.held {
			r.wantRepaired("caught up with the fix "+c.fix, "xy")
		} else if s.Rows != 0 || s.Held != 600 || !strings.Contains(s.Reasons[0].Reason, "may have written it since") {
			t.Fatalf("a sink without offsets, of whose rejects the receipt lists none: %+v", s)
		}
		r.wantVerified()
	}
}

func TestLettersOfARecreatedTopicAreReplayedBesideThoseAtTheSameOffsets(t *testing.T) {
	r := newRepair(t, "letters")
	r.in.TolerateDataLoss = true
	r.send(0, "x.xx")
	r.runJob()
	r.drop("t")
	r.create("t", 2)
	r.send(0, "x.")
	r.runJob()
	r.fix("x")
	r.replay(true)
	r.wantRepaired("in the end", "x")
}

func TestLettersThatOutgrowTheMemoryAreSortedOnDisk(t *testing.T) {
	r := newRepair(t, "letters")
	r.send(0, strings.Repeat("xy.", 2000))
	r.send(1, strings.Repeat("x", 2000))
	r.runJob()
	r.MemoryLimit = 1 << 20
	size := func() int {
		receipt, err := r.open("delta").Receipt(t.Context(), sink.ReplayJob("job"))
		r.must(err)
		return len(receipt.Replayed.Settled)
	}
	for _, fix := range []string{"x", "xy"} {
		r.fix(fix)
		r.replay(true)
		r.wantRepaired("after the fix "+fix, fix)
	}
	if size() > 100 {
		t.Errorf("the list of settled letters has %d bytes with none open", size())
	}
}

func TestAReplayRefusesDeadLettersThatCannotBeReadBack(t *testing.T) {
	f := newFixture(t, 1)
	_, err := engine.Replay(t.Context(), f.query(), true)
	f.wantError(err, "no deadLetter sink")
	f.DeadLetter = f.b
	_, err = engine.Replay(t.Context(), f.query(), true)
	f.wantError(err, "cannot be read back from sink b")
}
