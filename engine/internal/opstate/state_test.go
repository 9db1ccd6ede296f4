package opstate

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/execute"
	"github.com/weir/weir/engine/internal/fake"
	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
)

// A memoryPlace is state that holds only a stamp.
type memoryPlace struct {
	flow.Store
	stamp []byte
}

func (*memoryPlace) String() string                         { return "memory" }
func (p *memoryPlace) Peek(context.Context) ([]byte, error) { return p.stamp, nil }
func (p *memoryPlace) Stamp() ([]byte, error)               { return p.stamp, nil }
func (*memoryPlace) Close() error                           { return nil }

func (p *memoryPlace) Open(_ context.Context, use flow.Use) (flow.Store, error) {
	if use.Fresh {
		p.stamp = nil
	}
	return p, nil
}

// A dedup is a step with state, which suits only the metadata that it would write: none.
type dedup struct{ flow.Plan }

func (dedup) String() string                                               { return "dedup" }
func (d dedup) Compile([]flow.Input, int, flow.History) (flow.Plan, error) { return d, nil }
func (dedup) Schema(int) *arrow.Schema                                     { return nil }
func (dedup) JoinNames() []flow.JoinName                                   { return nil }
func (dedup) Stateful(int) bool                                            { return true }
func (d dedup) WithSinks([]flow.Sink) flow.Transforms                      { return d }
func (dedup) Output(int) flow.Output                                       { return flow.Output{Mode: sink.Append} }
func (dedup) CheckDeletes(int) error                                       { return nil }
func (dedup) Lacks(json.RawMessage) error                                  { return nil }

func (dedup) Fits(metadata json.RawMessage) error {
	if metadata != nil {
		return errors.New("its key has changed")
	}
	return nil
}

// newState returns that of a job which has committed batch 2, at offset 20.
func newState(t *testing.T, stamp []byte, hadState bool) (*State, *history.History) {
	log, err := checkpoint.Open(t.TempDir())
	fake.Must(t, err)
	h := history.New(history.Config{Name: "job", Checkpoint: log, Inputs: []history.Input{{ID: "in", Source: fake.Source{}}}})
	h.Reach(fake.At(2, 20))
	if hadState {
		h.Log().NoteState(2, &plan.Outlook{})
	}
	fake.Must(t, h.LogLeading(t.Context()))
	pipeline, err := execute.Compile([]execute.Input{{ID: "in", Format: fake.Numbers{}}}, dedup{}, 1, flow.History{})
	fake.Must(t, err)
	return New(Config{Place: &memoryPlace{stamp: stamp}, Checkpoint: log, Pipeline: pipeline, Logger: slog.New(slog.DiscardHandler)}), h
}

func TestStateOpensOnlyAtTheJobsPositions(t *testing.T) {
	stamp := func(batchID, offset int64, metadata json.RawMessage) []byte {
		text, err := json.Marshal(stampOf(fake.At(batchID, offset), flow.Result{Metadata: metadata}))
		fake.Must(t, err)
		return text
	}
	for _, c := range []struct {
		stamp    []byte
		hadState bool
		problem  string
	}{
		{stamp(2, 20, nil), true, ""},
		{nil, false, ""},
		{stamp(1, 10, nil), false, ""},
		{nil, true, "is missing"},
		{stamp(1, 10, nil), true, "is that of batch 1"},
		{stamp(2, 21, nil), true, "is that of other offsets"},
		{stamp(2, 20, []byte("1")), true, "does not suit the job: its key has changed"},
		{[]byte("{"), true, "is damaged"},
		{[]byte(`{"version":3}`), false, "upgrade Weir"},
	} {
		s, h := newState(t, c.stamp, c.hadState)
		fake.WantError(t, s.Diagnose(t.Context(), h), c.problem)
		fake.WantError(t, s.Open(t.Context(), h), c.problem)
		fake.Want(t, "at the job's positions", s.IsAt(h.At()), c.problem == "")
		fake.Must(t, s.Close())
	}
}

func TestAStampOfVersion1ShowsItsWaitingRows(t *testing.T) {
	s, _ := newState(t, []byte(`{"version":1,"batchId":2,"waiting":5}`), true)
	fake.Want(t, "waits", s.Peek(t.Context()).Waits, []flow.Wait{{Rows: 5}})
}
