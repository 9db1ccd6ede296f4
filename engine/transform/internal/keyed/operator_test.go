package keyed

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform/internal/flowtest"
)

// An event is a row of one of a step's inputs. Its time is in microseconds.
type event struct {
	input, key int
	time       int64
}

func (e event) String() string { return fmt.Sprintf("%d,%d", e.key, e.time) }

const within = 10

// A fixture runs one step, whose inputs have a partition each.
type fixture struct {
	*testing.T
	spec    *Spec
	store   *flowtest.Store
	workers []*flowtest.Worker
	result  flow.Result
	offset  int64
}

func newFixture(t *testing.T, operator Operator, inputs, workers int, lateness time.Duration) *fixture {
	t.Helper()
	f := &fixture{T: t, store: flowtest.NewStore(t.TempDir())}
	f.spec = &Spec{ID: "step", Sink: flow.Shared, Operator: operator, Within: within * time.Microsecond, Lateness: lateness}
	next := func(worker int, rows flow.Rows) error { return f.workers[worker].Write(0, rows) }
	for input := range inputs {
		f.spec.Inputs = append(f.spec.Inputs, Input{Schema: flowtest.Schema(t, "k INT, t INT"), Next: next})
		f.spec.Sources = append(f.spec.Sources, fmt.Sprint(input))
	}
	for range workers {
		f.workers = append(f.workers, &flowtest.Worker{})
	}
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// begin adds the events, which the workers take in turn. It gives them the least memory.
func (f *fixture) begin(events []event, final bool) *Attempt {
	f.Helper()
	b := flow.Batch{ID: f.offset, Time: time.Unix(1e9, 0), Store: f.store, Metadata: f.result.Metadata, Outlook: flow.Outlook{Final: final}}
	for _, id := range f.spec.Sources {
		b.Partitions = append(b.Partitions, flowtest.Key(id))
	}
	for _, w := range f.workers {
		b.Workers = append(b.Workers, w)
	}
	a, err := Begin(b, []*Spec{f.spec})
	f.must(err)
	for i, e := range events {
		rows := flowtest.Rows(f.T, f.spec.Sources[e.input], f.spec.Inputs[e.input].Schema, f.offset, fmt.Sprintf(`{"k":%d,"t":%d}`, e.key, e.time))
		f.must(a.Add(f.spec, i%len(f.workers), e.input, rows, rows.Record.Columns()[:1], []int64{e.time}))
		f.offset++
	}
	return a
}

func (f *fixture) run(events []event, final bool) {
	f.Helper()
	a := f.begin(events, final)
	defer a.Close()
	result, err := a.Finish(f.Context())
	f.must(err)
	f.must(a.Commit(f.Context(), nil))
	f.result = result
}

// want takes the rows of all batches so far, in any order.
func (f *fixture) want(rows []string) {
	f.Helper()
	var got []string
	for _, w := range f.workers {
		got = append(got, w.Written[0]...)
	}
	slices.Sort(got)
	slices.Sort(rows)
	if !slices.Equal(got, rows) {
		f.Errorf("got %v, want %v", got, rows)
	}
}

// disorder is how far behind the newest a random event may be.
const disorder = 15

// runRandom sends events in batches of some size, and returns them. None is late.
func runRandom(t *testing.T, seed uint64, operator Operator, inputs int) (*fixture, []event) {
	t.Helper()
	random := rand.New(rand.NewPCG(seed, 0))
	events := make([]event, 200)
	for i := range events {
		events[i] = event{random.IntN(inputs), random.IntN(6), int64(1000 + i - random.IntN(disorder))}
	}
	f := newFixture(t, operator, inputs, 1+random.IntN(3), disorder*time.Microsecond)
	for batch := range slices.Chunk(events, 1+random.IntN(len(events))>>random.IntN(5)) {
		f.run(batch, false)
	}
	f.run(nil, true)
	return f, events
}

func near(a, b event) bool { return a.key == b.key && max(a.time-b.time, b.time-a.time) <= within }

func TestADedupEqualsItsModelWhateverTheBatchesAndWorkers(t *testing.T) {
	for seed := range uint64(10) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f, events := runRandom(t, seed, &Dedup{}, 1)
			var passed []event
			var want []string
			for _, e := range events {
				if !slices.ContainsFunc(passed, func(other event) bool { return near(e, other) }) {
					passed, want = append(passed, e), append(want, e.String())
				}
			}
			f.want(want)
		})
	}
}

// pairs gives the rows that a join makes of a left event.
func pairs(j *Join, left event, events []event) (rows []string) {
	partners := slices.DeleteFunc(slices.Clone(events), func(e event) bool {
		return e.input == 0 || !near(left, e) || j.Latest && e.time > left.time
	})
	if j.Latest && len(partners) > 0 {
		partners = []event{slices.MaxFunc(partners, func(a, b event) int { return cmp.Compare(a.time, b.time) })}
	}
	for _, right := range partners {
		rows = append(rows, fmt.Sprintf("%v,%d", left, right.time))
	}
	if rows == nil && j.Outer {
		return []string{left.String() + ",null"}
	}
	return rows
}

func TestAJoinEqualsItsModelWhateverTheBatchesAndWorkers(t *testing.T) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			j := &Join{Outer: seed&1 != 0, Latest: seed&2 != 0, Schema: flowtest.Schema(t, "k INT, l INT, r INT"), Columns: [2][]string{{"k", "t"}, {"t"}}}
			f, events := runRandom(t, seed, j, 2)
			var want []string
			for _, e := range events {
				if e.input == 0 {
					want = append(want, pairs(j, e, events)...)
				}
			}
			f.want(want)
			if f.result.Waiting != 0 {
				t.Errorf("%d rows wait after the final batch", f.result.Waiting)
			}
		})
	}
}

func TestAnAttemptThatIsGivenUpLeavesNothing(t *testing.T) {
	f := newFixture(t, &Dedup{}, 1, 1, 0)
	events := make([]event, 2000)
	for i := range events {
		events[i] = event{key: i}
	}
	a := f.begin(events, false)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := a.Finish(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	a.Close()
	files, err := os.ReadDir(f.store.Scratch())
	if err != nil || len(files)+len(f.store.Entries) > 0 {
		t.Errorf("%d files and %d entries are left (%v)", len(files), len(f.store.Entries), err)
	}
	f.run(events[:1], false)
	f.want([]string{"0,0"})
}

func TestTheStateOfAStepThatIsGoneIsSwept(t *testing.T) {
	f := newFixture(t, &Dedup{}, 1, 1, 0)
	f.run([]event{{0, 1, 100}, {0, 2, 100}}, false)
	f.spec.ID = "another"
	f.run([]event{{0, 1, 100}}, false)
	f.want([]string{"1,100", "2,100", "1,100"})
	if len(f.store.Entries) != 1 || strings.Contains(string(f.result.Metadata), `"step"`) {
		t.Errorf("%d entries are left, described by %s", len(f.store.Entries), f.result.Metadata)
	}
}

// A counter is the least of an aggregate: it passes on each key's number of rows
// so far. It shows that an operator needs nothing of Dedup or Join.
type counter struct {
	*execution
	sorted shuffle
}

func (*counter) buffers() int                     { return 1 }
func (*counter) reads(*Spec, *stepMetadata) error { return nil }
func (*counter) delay(_, _ int64) int64           { return 0 }
func (c *counter) close()                         { c.sorted.close() }

func (c *counter) open(e *execution) {
	*c = counter{e, e.newShuffle(len(e.Workers), e.buffer)}
}

func (c *counter) add(p *piece) error {
	for p.begin(0); p.next(); {
		if err := c.sorted[p.worker].Add(p.state.key, []byte(p.keys[0].ValueStr(p.row))); err != nil {
			return err
		}
	}
	return p.err
}

func (c *counter) finish(ctx context.Context) error {
	return cmp.Or(c.seal(ctx, c.sorted), c.each(ctx, c.count))
}

func (c *counter) count(_ context.Context, worker int) (err error) {
	stored, err := c.newView(leftSpace, worker)
	if err != nil {
		return err
	}
	defer stored.close(&err)
	out, err := c.newEmitter(worker, 0, c.spec.Inputs[0].Schema)
	rows := c.sorted.merge(worker, c.buffer)
	for rows.Key != nil && err == nil {
		group := slices.Clone(rows.Key)
		var key, total int32
		err = json.Unmarshal(rows.Value, &key)
		if stored.find(group, c.was.Horizon); stored.key != nil {
			total = int32(stored.cursor.Value()[0])
		}
		for ; bytes.Equal(rows.Key, group); rows.Next() {
			total++
		}
		err = cmp.Or(err, stored.put(appendTime(group, forever), []byte{byte(total)}, c.now.Horizon), out.begin(&origin{}, 0))
		out.table.Children()[0].AppendInt32(key)
		out.table.Children()[1].AppendInt32(total)
	}
	return cmp.Or(err, rows.Err, out.flush())
}

func TestAThirdOperatorGetsStateAndAWatermark(t *testing.T) {
	f := newFixture(t, &counter{}, 1, 2, 0)
	f.run([]event{{0, 7, 100}, {0, 8, 101}, {0, 7, 102}}, false)
	f.run([]event{{0, 7, 50}}, false)
	f.want([]string{"7,2", "8,1", "7,3"})
	if f.result.Late != 1 || f.result.Watermark.UnixMicro() != 102 {
		t.Errorf("got %+v", f.result)
	}
}
