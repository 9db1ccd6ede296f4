package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/engine"
	"github.com/weir/weir/engine/transform"
	"github.com/weir/weir/internal/storage/faultfs"
	"github.com/weir/weir/internal/storage/s3test"
	"github.com/weir/weir/lookup"
	"github.com/weir/weir/sink"
)

// A changingTable has other rows at each read: for every k from 1 up, the read's number as v.
type changingTable struct {
	rows, reads int
	// steady gives only the first row another v.
	steady bool
	// fails, if set, is asked after the rows of each read.
	fails func() error
}

func (*changingTable) String() string { return "a changing table" }

func (*changingTable) Schema() *arrow.Schema {
	return arrow.NewSchema([]arrow.Field{{Name: "k", Type: arrow.PrimitiveTypes.Int64}, {Name: "v", Type: arrow.PrimitiveTypes.Int64}}, nil)
}

func (c *changingTable) Read(_ context.Context, columns []int, visit func(arrow.Record) error) error {
	c.reads++
	b := array.NewRecordBuilder(memory.DefaultAllocator, c.Schema())
	for k := 1; k <= max(1, c.rows); k++ {
		v := c.reads
		if c.steady && k > 1 {
			v = 0
		}
		b.Field(0).(*array.Int64Builder).Append(int64(k))
		b.Field(1).(*array.Int64Builder).Append(int64(v))
	}
	if err := visit(lookup.Pick(b.NewRecord(), columns)); err != nil || c.fails == nil {
		return err
	}
	return c.fails()
}

const lookUpV = "SELECT id, v FROM input JOIN versions USING (k)"

// lookingUp gives a job with two sinks that looks v up, in batches of one record.
func lookingUp(t *testing.T, refresh time.Duration, routes ...transform.Route) (*flowing, *changingTable) {
	f, table := newFlowing(t, 1, "e"), &changingTable{}
	f.Sinks, f.in.MaxOffsetsPerTrigger = []sink.Sink{f.out, f.other}, 1
	f.configure(transform.Config{
		Steps: []transform.Step{{Query: lookUpV}}, Routes: routes, Tables: map[string]transform.Table{"versions": {Table: table, Refresh: refresh}},
	})
	return f, table
}

func (f *flowing) events(n int) {
	for range n {
		f.event("e", 0, 1, 0)
	}
}

// copies counts the files of one kind under the checkpoint.
func (f *fixture) copies(kind string) (n int) {
	for name := range f.disk.Files() {
		if strings.Contains(name, "/tables/"+kind) {
			n++
		}
	}
	return n
}

func TestATableIsReadOnceARunOrWhenItIsTooOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for refresh, want := range map[time.Duration]string{0: "0,1 1,1 2,1 3,2", 90 * time.Second: "0,1 1,1 2,2 3,3", 1: "0,1 1,2 2,3 3,4"} {
			f, table := lookingUp(t, refresh)
			f.a.after = func(sink.Batch) error { time.Sleep(time.Minute); return nil }
			f.run()
			wantEqual(t, "reads without a record", table.reads, 0)
			f.events(3)
			f.run()
			f.events(1)
			f.run()
			f.want(f.out, "id,v", want)
		}
	})
}

func TestAFailedReadIsRetriedAndMakesNoRecordBad(t *testing.T) {
	f, table := lookingUp(t, 0)
	f.in.OnBadRecord = engine.SkipBadRecord
	table.fails = func() error {
		return map[int]error{1: fmt.Errorf("%w: cut off", sink.ErrTransient), 3: errors.New("dropped")}[table.reads]
	}
	f.events(1)
	f.run()
	f.events(1)
	_ = f.fail("table versions", "dropped")
	f.run()
	f.want(f.other, "id,v", "0,2 1,4")
}

func TestEveryStorageFaultLeavesTheSinksTheSameAnswers(t *testing.T) {
	for _, fault := range []faultfs.Fault{faultfs.Refused, faultfs.ReplyLost, faultfs.Killed} {
		for n, fired := 0, true; fired; n += faultfs.Stride() {
			f, when := newFixture(t, 1), fmt.Sprint(fault, " at ", n)
			f.in.MaxOffsetsPerTrigger = 1
			var err error
			f.Transforms, err = transform.New(transform.Config{
				Steps:  []transform.Step{{Query: "SELECT id, name, v FROM input JOIN versions ON k = 1"}},
				Tables: map[string]transform.Table{"versions": {Table: &changingTable{}, Refresh: 1}},
			})
			f.must(err)
			f.produce(0, 2)
			f.disk.FailAt(n, fault)
			if _, err := f.onLakes().try(); err != nil && !errors.Is(err, faultfs.ErrInjected) {
				t.Fatalf("%s was reported as %v", when, err)
			}
			if fired = f.disk.Heal(); !fired && n < 200 {
				t.Fatalf("only %d operations were failed", n)
			}
			if fault == faultfs.Killed {
				f.disk.Crash()
			}
			f.produce(0, 1)
			if _, err := f.onLakes().try(); err != nil {
				t.Fatalf("restart after %s: %v", when, err)
			}
			f.wantLakesComplete(when)
			wantEqual(t, "the second sink's answers, "+when, fmt.Sprint(f.lakeColumn(lakes[1], "v")), fmt.Sprint(f.lakeColumn(lakes[0], "v")))
			wantEqual(t, "the files left, "+when, [2]int{f.copies("batches"), f.copies("parts")}, [2]int{0, 2})
		}
	}
}

func TestTheStateTakesABatchWithTheAnswersThatTheSinksHad(t *testing.T) {
	total := transform.Route{OutputMode: sink.Update, Steps: []transform.Step{{Query: "SELECT sum(v) AS total FROM input"}}}
	f, _ := lookingUp(t, 1, total)
	f.Sinks = []sink.Sink{totalsSink{f.out}}
	f.events(2)
	f.aroundCommit = func(bool) error { return errCrash }
	_ = f.fail("crash")
	f.aroundCommit = nil
	f.run()
	f.want(f.out, "total", "1 3")
}

type totalsSink struct{ *letterSink }

func (totalsSink) CheckOutputMode(sink.OutputMode) error { return nil }

func TestAReplayFollowsTheCopyOfTheJobThatWonTheFirstSink(t *testing.T) {
	f, _ := lookingUp(t, 0)
	f.events(1)
	// While the first process is about to commit, a second stages the batch with a newer table.
	f.a.before = func(sink.Batch) error {
		f.crashAt(f.a, 0)
		return nil
	}
	f.crashAt(f.b, 0)
	wantEqual(t, "pins", f.copies("batches"), 2)
	f.run()
	f.want(f.other, "id,v", "0,1")
}

func TestABatchThatNoSinkHasSeesTheTableAsItIsNow(t *testing.T) {
	f, _ := lookingUp(t, 0)
	f.events(1)
	f.crashAt(f.a, 0)
	f.run()
	f.want(f.other, "id,v", "0,2")
}

func TestASinkWithoutAReceiptSeesTheSameRowsAgain(t *testing.T) {
	f := newFlowing(t, 1, "e")
	f.Sinks = []sink.Sink{terminal{f.a}}
	f.configure(transform.Config{
		Steps:  []transform.Step{{Query: "SELECT v FROM input JOIN versions USING (k)"}},
		Tables: map[string]transform.Table{"versions": {Table: &changingTable{}}},
	})
	f.events(1)
	f.a.after = func(sink.Batch) error { return errCrash }
	_ = f.fail("crash")
	f.a.after = nil
	f.run()
	wantEqual(t, "the answers", fmt.Sprint(f.a.rows()), "[1 1]")
}

func TestAReplayWithoutItsCopyStopsUntilItIsForced(t *testing.T) {
	for what, spoil := range map[string]func(f *flowing, name string){
		"is missing": func(f *flowing, name string) { f.must(f.disk.Remove(name)) },
		"was damaged": func(f *flowing, name string) {
			f.must(f.onDisk("").Put(f.Context(), name[len("/disk/"):], []byte("x")))
		},
	} {
		f, _ := lookingUp(t, 0)
		f.events(1)
		f.crashAt(f.b, 0)
		for name := range f.disk.Files() {
			if strings.Contains(name, "/tables/parts/") {
				spoil(f, name)
			}
		}
		_ = f.fail("sink b lacks batch 0", what, "--force")
		f.Force = true
		f.run()
		f.wantLog("tables as they are now")
		f.want(f.other, "id,v", "0,2")
	}
}

func TestANewerFormatOfTheCopiesStopsEvenAForcedReplay(t *testing.T) {
	f, _ := lookingUp(t, 0)
	f.events(1)
	f.crashAt(f.b, 0)
	for name := range f.disk.Files() {
		if strings.Contains(name, "/tables/batches/") {
			f.must(f.onDisk("").Put(f.Context(), name[len("/disk/"):], []byte(`{"version":2}`)))
		}
	}
	f.Force = true
	_ = f.fail("upgrade Weir")
}

func TestOnlyWhatHasChangedIsCopiedAgainAndOnlyIfAReplayNeedsIt(t *testing.T) {
	f, table := lookingUp(t, 0)
	table.rows, table.steady, f.MemoryLimit = 200_000, true, 4<<20
	f.events(1)
	f.run()
	f.wantLog("outgrows its quarter")
	parts := f.copies("parts")
	f.events(1)
	f.crashAt(f.b, f.a.receipts["job"].BatchID+1)
	if added := f.copies("parts") - parts; parts < 4 || added != 2 {
		t.Errorf("a change to one row added %d files to %d, want a part and an index", added, parts)
	}
	f.run()
	f.want(f.other, "id,v", "0,1 1,2")

	f.Sinks, table.rows = f.Sinks[:1], 1
	f.events(1)
	f.run()
	wantEqual(t, "the copies of a job with one sink", f.copies(""), 0)
}

func TestTheCopiesGoWithTheLastLookup(t *testing.T) {
	f, _ := lookingUp(t, 0)
	f.events(1)
	f.run()
	f.steps(transform.Step{Select: []string{"id", "CAST(0 AS BIGINT) AS v"}})
	f.run()
	wantEqual(t, "the copies", f.copies(""), 0)
}

func TestABalancedJobMayLookUpForOneSink(t *testing.T) {
	balancing(t, func(f *fixture) {
		f.folder = ""
		c := transform.Config{
			Steps:  []transform.Step{{Query: "SELECT id FROM input JOIN versions ON k = 1"}},
			Tables: map[string]transform.Table{"versions": {Table: &changingTable{}}},
		}
		f.Transforms, _ = transform.New(c)
		f.wantError(f.work(0, 1, 2), "table versions", "transforms of one sink")
		c.Steps, c.Routes = nil, []transform.Route{{}, {Steps: c.Steps}}
		f.Transforms, _ = transform.New(c)
		f.produceEach(2)
		f.dieAt(f.b, 0, 1, 2)
		f.must(f.work(0, 1, 2))
		f.wantAllRows()
	})
}

func TestTheTasksOfABackfillShareOneReadOfATable(t *testing.T) {
	f, table := newFixture(t, 1), &changingTable{}
	f.Trigger, f.folder = engine.Batch(), ""
	f.Transforms, _ = transform.New(transform.Config{
		Steps:  []transform.Step{{Query: "SELECT id, v FROM input JOIN versions ON k = 1"}},
		Tables: map[string]transform.Table{"versions": {Table: table, Refresh: 1}},
	})
	f.produce(0, 2)
	step := func() engine.BackfillSteps {
		q := f.onLakes().query()
		q.Sinks = q.Sinks[:1]
		return engine.BackfillSteps{Query: q, Folder: f.onDisk("plan")}
	}
	_, err := step().Plan(f.Context(), 2)
	f.must(err)
	for task := range 2 {
		_, err = step().RunTask(f.Context(), task)
		f.must(err)
	}
	_, err = step().Commit(f.Context())
	f.must(err)
	wantEqual(t, "the answers", fmt.Sprint(f.lakeColumn(lakes[0], "v")), "[1 1]")
	wantEqual(t, "reads and copies", [2]int{table.reads, f.copies("")}, [2]int{1, 0})
}

func TestALookupAfterAnAggregateGivesEachUpdateTheTableAsItIsThen(t *testing.T) {
	f := newFlowing(t, 1, "t")
	f.Sinks = []sink.Sink{&groupSink{Sink: f.out}}
	f.configure(transform.Config{
		Steps:  []transform.Step{{Query: "SELECT k, n, v FROM (SELECT k, count(*) AS n FROM input GROUP BY k) LEFT JOIN versions USING (k)"}},
		Routes: []transform.Route{{OutputMode: sink.Update}}, Tables: map[string]transform.Table{"versions": {Table: &changingTable{}}},
	})
	f.count(1, 1, 2)
	f.count(1)
	f.want(f.out, "k,n,v", "1,2,1 1,3,2 2,1,<nil>")
}

func TestAReplayFindsItsCopyOfATableInS3(t *testing.T) {
	f, table := lookingUp(t, 0)
	place := s3test.New(t).URL("checkpoint")
	restart := func() {
		var err error
		f.folder = ""
		f.Checkpoint, err = checkpoint.Open(place)
		f.must(err)
	}
	f.events(1)
	restart()
	f.crashAt(f.b, 0)
	f.events(1)
	restart()
	f.run()
	wantEqual(t, "reads", table.reads, 2)
	f.want(f.out, "id,v", "0,1 1,2")
	f.want(f.other, "id,v", "0,1 1,2")
}
