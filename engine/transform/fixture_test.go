package transform_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform"
	"github.com/weir/weir/engine/transform/internal/flowtest"
)

// ids names a fixture's inputs.
var ids = []string{"a", "b"}

var batchTime = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

// A fixture runs a plan as the engine would, on one worker.
type fixture struct {
	*testing.T
	plan     flow.Plan
	inputs   []flow.Input
	store    *flowtest.Store
	metadata json.RawMessage
	batch    int64
	// next has each input's next offset.
	next [2]int64
	// adjust, unless nil, changes each batch before it begins.
	adjust func(*flow.Batch)

	// worker and result are those of the last attempt.
	worker *flowtest.Worker
	result flow.Result
}

func inputsOf(t *testing.T, columns []string) (inputs []flow.Input) {
	t.Helper()
	for i, text := range columns {
		inputs = append(inputs, flow.Input{ID: ids[i], Schema: flowtest.Schema(t, text), KeepRaw: true})
	}
	return inputs
}

// compile makes a plan with a sink for each route, or else one.
func compile(c transform.Config, inputs []flow.Input, past flow.History) (flow.Plan, error) {
	transforms, err := transform.New(c)
	if err != nil {
		return nil, err
	}
	return transforms.Compile(inputs, max(1, len(c.Routes)), past)
}

// newFixture takes the DDL of each input.
func newFixture(t *testing.T, c transform.Config, columns ...string) *fixture {
	t.Helper()
	f := &fixture{T: t, store: flowtest.NewStore(t.TempDir())}
	f.restart(c, columns...)
	return f
}

// restart compiles anew, and keeps what a checkpoint would.
func (f *fixture) restart(c transform.Config, columns ...string) {
	f.Helper()
	var past flow.History
	if f.plan != nil {
		past.JoinNames = f.plan.JoinNames()
	}
	f.inputs = inputsOf(f.T, columns)
	plan, err := compile(c, f.inputs, past)
	f.must(err)
	f.plan = plan
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// run commits a batch that has some JSON objects from each input.
func (f *fixture) run(objects ...string) {
	f.Helper()
	f.attempt(true, objects...)
}

func (f *fixture) attempt(commit bool, objects ...string) {
	f.Helper()
	f.worker = &flowtest.Worker{}
	b := flow.Batch{ID: f.batch, Time: batchTime, Store: f.store, Metadata: f.metadata, Workers: []flow.Worker{f.worker}, Memory: 1 << 20}
	for _, in := range f.inputs {
		b.Partitions = append(b.Partitions, flowtest.Key(in.ID))
	}
	if f.adjust != nil {
		f.adjust(&b)
	}
	a, err := f.plan.Begin(b)
	f.must(err)
	defer a.Close()
	next := f.next
	for i, text := range objects {
		if text != "" {
			rows := flowtest.Rows(f.T, ids[i], f.inputs[i].Schema, next[i], text)
			next[i] += rows.Record.NumRows()
			f.must(a.Push(0, i, rows))
		}
	}
	f.result, err = a.Finish(f.Context())
	f.must(err)
	if commit {
		f.must(a.Commit(f.Context(), []byte("stamp")))
		f.metadata, f.next = f.result.Metadata, next
		f.batch++
	}
}

// want takes a sink's rows of the last attempt, with spaces between them.
func (f *fixture) want(sink int, rows string) {
	f.Helper()
	if got := strings.Join(f.worker.Written[sink], " "); got != rows {
		f.Errorf("sink %d got %q, want %q", sink, got, rows)
	}
}

func (f *fixture) wantColumns(sink int, names string) {
	f.Helper()
	var got []string
	for _, field := range f.plan.Schema(sink).Fields() {
		got = append(got, field.Name)
	}
	if strings.Join(got, ",") != names {
		f.Errorf("sink %d has the columns %v, want %s", sink, got, names)
	}
}

// wantRejected takes the last attempt's rejections. A reason need only be a part of the real one.
func (f *fixture) wantRejected(want ...flowtest.Rejection) {
	f.Helper()
	same := func(got, want flowtest.Rejection) bool {
		has := strings.Contains(got.Reason, want.Reason)
		got.Reason = want.Reason
		return has && got == want
	}
	if !slices.EqualFunc(f.worker.Rejected, want, same) {
		f.Errorf("rejected %+v, want %+v", f.worker.Rejected, want)
	}
}

func steps(list ...transform.Step) transform.Config { return transform.Config{Steps: list} }

func derive(name, text string) transform.Step {
	return transform.Step{Derive: []transform.Column{{Name: name, Expr: text}}}
}
