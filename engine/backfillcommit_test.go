package engine_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/storage/faultfs"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/delta"
	"github.com/weir/weir/sink/parquet"
)

// inSteps runs a backfill's steps on the fixture's disk, each as a new process would.
func (f *fixture) inSteps(kind string) error {
	step := func(run func(steps engine.BackfillSteps) error) error {
		var s sink.Sink
		s, err := parquet.New(parquet.Config{Store: f.onDisk("out"), Logger: f.Logger})
		if kind == "delta" {
			s, err = delta.New(delta.Config{Store: f.onDisk("out"), Logger: f.Logger})
		}
		f.must(err)
		q := f.Query
		q.Trigger, q.Sinks, q.Workers = engine.Batch(), []sink.Sink{s}, 1
		return errors.Join(run(engine.BackfillSteps{Query: q, Folder: f.onDisk("plan")}), s.Close())
	}
	err := step(func(steps engine.BackfillSteps) error {
		_, err := steps.Plan(f.Context(), 2)
		return err
	})
	for task := 0; task < 2 && err == nil; task++ {
		err = step(func(steps engine.BackfillSteps) error {
			_, err := steps.RunTask(f.Context(), task)
			return err
		})
	}
	if err != nil {
		return err
	}
	return step(func(steps engine.BackfillSteps) error {
		_, err := steps.Commit(f.Context())
		return err
	})
}

func TestABackfillInStepsSurvivesAFaultAtEveryFileOperation(t *testing.T) {
	for _, kind := range []string{"parquet", "delta"} {
		for _, fault := range []faultfs.Fault{faultfs.Refused, faultfs.ReplyLost, faultfs.Killed} {
			n := 0
			for stepsSurviveFault(t, kind, n, fault) {
				n += faultfs.Stride()
			}
			if n < 50 {
				t.Errorf("%s: only %d operations were failed", kind, n)
			}
		}
	}
}

// stepsSurviveFault follows a kill with a power cut.
func stepsSurviveFault(t *testing.T, kind string, n int, fault faultfs.Fault) (fired bool) {
	f, when := newFixture(t, 2), fmt.Sprintf("%s, fault %d (%s)", kind, n, fault)
	f.produce(0, 4)
	f.produce(1, 3)
	f.disk.FailAt(n, fault)
	err := f.inSteps(kind)
	if fired = f.disk.Heal(); err != nil && !errors.Is(err, faultfs.ErrInjected) {
		t.Fatalf("%s was reported as %v", when, err)
	}
	if fault == faultfs.Killed {
		f.disk.Crash()
	}
	if err != nil {
		if err := f.inSteps(kind); err != nil {
			t.Fatalf("after %s: %v", when, err)
		}
	}
	if got := f.lakeIDs("out"); !slices.Equal(got, ids(0, 7)) {
		t.Fatalf("after %s the files hold %v", when, got)
	}
	for name := range f.disk.Files() {
		if strings.Contains(name, "/staging/") {
			t.Fatalf("after %s, %s is still staged", when, name)
		}
	}
	return fired
}
