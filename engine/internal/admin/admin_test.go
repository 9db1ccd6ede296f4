package admin

import (
	"errors"
	"fmt"
	"log/slog"
	"testing"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/commit"
	"github.com/weir/weir/engine/internal/execute"
	"github.com/weir/weir/engine/internal/fake"
	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/opstate"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

func TestAJumpSaysWhatItRepeatsSkipsAndLoses(t *testing.T) {
	survey := plan.Survey{Bounds: map[string]source.Bounds{"in": {fake.Key.Partition: {Earliest: 30, Latest: 100}}}}
	for _, want := range []ChangedPosition{
		{From: 50, To: 70, Skipped: 20},
		{From: 20, To: 70, Lost: 10, Skipped: 40},
		{From: 50, To: 40, Repeated: 10},
	} {
		want.Key = fake.Key
		fake.Want(t, "moves", describeJump(survey, "", fake.At(1, want.From), fake.At(2, want.To)), []ChangedPosition{want})
	}
	fake.Want(t, "moves to the same place", describeJump(survey, "", fake.At(1, 50), fake.At(2, 50)), nil)

	late := fake.At(1, 50)
	late.Origins[fake.Key] = 45
	fake.Want(t, "repeats of a job that started later", describeJump(survey, "", late, fake.At(2, 30))[0].Repeated, 5)
}

// newJob reads a job over 50 records whose sinks hold the receipts.
func newJob(t *testing.T, receipts ...*sink.Receipt) Job {
	c := history.Config{Name: "job", Inputs: []history.Input{{ID: "in", Source: make(fake.Source, 50)}}}
	for i, r := range receipts {
		c.Sinks = append(c.Sinks, &fake.Sink{Name: fmt.Sprint("sink ", i), Held: r})
	}
	h := history.New(c)
	fake.Must(t, h.Read(t.Context()))
	pipeline, err := execute.Compile([]execute.Input{{ID: "in", Format: fake.Numbers{}}}, nil, len(receipts), flow.History{})
	fake.Must(t, err)
	state := opstate.New(opstate.Config{Pipeline: pipeline})
	return Job{
		History: h, Proposer: &history.Proposer{History: h}, State: state,
		Committer: &commit.Committer{
			History: h, Pipeline: pipeline, Pool: execute.NewPool(pipeline, execute.Config{Workers: 1}),
			State: state, Logger: slog.New(slog.DiscardHandler),
		},
	}
}

func TestAResetWritesOnlyOnceItIsApplied(t *testing.T) {
	j := newJob(t, fake.At(2, 20))
	to := func(offset int64) Target {
		return Target{Offsets: func(int, source.Bounds) (source.Offsets, error) {
			return source.Offsets{fake.Key.Partition: offset}, nil
		}}
	}
	_, err := j.PlanReset(t.Context(), to(51), Job{})
	fake.WantError(t, err, "choose one from 0 to 50")

	stored := j.History.Targets()[0].Sink.(*fake.Sink)
	reset, err := j.PlanReset(t.Context(), to(5), Job{})
	fake.Must(t, err)
	fake.Want(t, "the planned receipt", stored.Held, fake.At(2, 20))
	fake.Must(t, reset.Apply(t.Context()))
	fake.Want(t, "the applied position", stored.Held.Positions[fake.Key], sink.Position{Offset: 5, Epoch: 1})
}

func TestAStatusShowsANewSinkAndAnAdoptionStartsIt(t *testing.T) {
	j := newJob(t, fake.At(2, 20), nil)
	status, err := j.Inspect(t.Context())
	fake.Must(t, err)
	fake.Want(t, "lag", status.Partitions[0].Lag, 30)
	fake.WantError(t, errors.Join(status.Problems...), "sink 1 has no receipt")

	adoption, err := j.PlanAdoption(t.Context())
	fake.Must(t, err)
	fake.Want(t, "moves", adoption.Moves, []ChangedPosition{{Sink: "sink 1", Key: fake.Key, To: 20, Skipped: 20}})
	fake.Must(t, adoption.Apply(t.Context()))
	fake.Must(t, j.History.ReadReceipts(t.Context()))
	fake.Must(t, j.History.Diagnose())
}
