package engine_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/checkpoint/state"
	"github.com/weir/weir/engine"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
	"github.com/weir/weir/source/decode/json"
)

// A flowing is a fixture whose sources hold JSON, and whose sinks keep whole rows.
type flowing struct {
	*fixture
	out, other *letterSink
	// stateFolder is on a real disk.
	stateFolder string
	// aroundCommit, if set, runs before and after each commit of the state, and may fail it.
	aroundCommit func(done bool) error
}

const eventColumns = "id BIGINT, k INT, t BIGINT"

// newFlowing has a source for each topic, with the topic's name as its id.
func newFlowing(t *testing.T, partitions int, topics ...string) *flowing {
	f := &flowing{fixture: newFixture(t, 0), stateFolder: t.TempDir()}
	f.out, f.other = &letterSink{memSink: f.a}, &letterSink{memSink: f.b}
	f.Sinks, f.Inputs, f.Definition = []sink.Sink{f.out}, nil, ""
	for _, topic := range topics {
		f.create(topic, partitions)
		f.Inputs = append(f.Inputs, engine.Input{ID: topic, Source: &memSource{log: f.memLog, topics: []string{topic}}, Format: f.format(eventColumns)})
	}
	f.in = &f.Inputs[0]
	real, err := state.Open(f.stateFolder)
	f.must(err)
	f.State = watchedState{real, f}
	return f
}

func (f *flowing) format(columns string) source.Format {
	format, err := json.New(json.Config{Schema: columns})
	f.must(err)
	return format
}

func (f *flowing) steps(steps ...transform.Step) { f.configure(transform.Config{Steps: steps}) }

func (f *flowing) configure(c transform.Config) {
	f.Helper()
	var err error
	f.Transforms, err = transform.New(c)
	f.must(err)
}

// send adds a record whose timestamp is that many seconds, and returns its offset.
func (f *flowing) send(topic string, index int, seconds int64, value string) (offset int64) {
	f.with(topic, index, func(p *memPartition) {
		p.add([]byte(value))
		offset = int64(len(p.records) - 1)
		r := p.records[offset]
		r.Timestamp, r.Key, r.Headers = seconds*1000, []byte("key"), []source.Header{{Key: []byte("h")}}
	})
	return offset
}

// event sends a record with the next id. A key of 0 is null.
func (f *flowing) event(topic string, index, key int, seconds int64) *event {
	e := &event{id: f.produced, key: key, time: seconds}
	f.produced++
	e.Key = sink.Key{Source: topic, Partition: source.Partition{Topic: topic, Index: int32(index)}}
	e.offset = f.send(topic, index, seconds, strings.Replace(fmt.Sprintf(`{"id":%d,"k":%d,"t":%d}`, e.id, key, seconds), `"k":0`, `"k":null`, 1))
	return e
}

// cells gives some columns of each committed row, sorted.
func (s *letterSink) cells(columns ...string) (rows []string) {
	for _, row := range s.letters() {
		var cells []string
		for _, c := range columns {
			cells = append(cells, fmt.Sprint(row[c]))
		}
		rows = append(rows, strings.Join(cells, ","))
	}
	slices.Sort(rows)
	return rows
}

func (f *flowing) want(s *letterSink, columns, rows string) {
	f.Helper()
	wantEqual(f.T, columns+" in "+s.name, strings.Join(s.cells(strings.Split(columns, ",")...), " "), rows)
}

func (f *flowing) wantTotals(s *memSink, want sink.Counts) {
	f.Helper()
	wantEqual(f.T, "the totals of "+s.name, s.receipts["job"].Totals, want)
}

func window(within, lateness int64) transform.Window {
	return transform.Window{Within: time.Duration(within) * time.Second, Lateness: new(time.Duration(lateness) * time.Second)}
}

func dedupStep(w transform.Window, key ...string) transform.Step {
	return transform.Step{Dedup: &transform.Dedup{Key: key, Window: w}}
}

func leftJoin(w transform.Window) transform.Step {
	return transform.Step{Join: &transform.Join{Left: "left", Right: "right", On: []string{"k"}, Outer: true, Window: w}}
}

type watchedState struct {
	flow.State
	f *flowing
}

type watchedStore struct {
	flow.Store
	f *flowing
}

type watchedChanges struct {
	flow.Changes
	f *flowing
}

func (s watchedState) Open(ctx context.Context, use flow.Use) (flow.Store, error) {
	store, err := s.State.Open(ctx, use)
	return watchedStore{store, s.f}, err
}

func (s watchedStore) Begin() flow.Changes { return watchedChanges{s.Store.Begin(), s.f} }

func (c watchedChanges) Commit(ctx context.Context, stamp []byte) error {
	if c.f.aroundCommit == nil {
		return c.Changes.Commit(ctx, stamp)
	}
	if err := c.f.aroundCommit(false); err != nil {
		return err
	}
	if err := c.Changes.Commit(ctx, stamp); err != nil {
		return err
	}
	return c.f.aroundCommit(true)
}
