package engine_test

import (
	"encoding/base64"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform"
	"github.com/weir/weir/sink"
)

// deduping has committed a batch with key 1.
func deduping(t *testing.T) *flowing {
	f := newFlowing(t, 1, "t")
	f.steps(dedupStep(window(10, 10), "k"))
	f.event("t", 0, 1, 100)
	f.run()
	return f
}

func TestANewKeyIsWrittenOnceWhenItsSinkFailsAndTheBatchIsRetried(t *testing.T) {
	f := deduping(t)
	f.event("t", 0, 2, 100)
	f.event("t", 0, 2, 101)
	failures := 2
	f.a.before = func(sink.Batch) error {
		switch failures--; failures {
		case 1:
			return sink.ErrTransient
		case 0:
			return errCrash
		}
		return nil
	}
	_ = f.fail("crash")
	f.run()
	f.want(f.out, "id", "0 1")
	f.wantTotals(f.a, sink.Counts{Written: 2, Filtered: 1})
}

func TestStateThatMissedABatchReadsItAgainAndWritesNothing(t *testing.T) {
	f := deduping(t)
	f.event("t", 0, 2, 100)
	f.aroundCommit = func(bool) error { return errCrash }
	_ = f.fail("crash")
	f.aroundCommit = nil
	f.must(engine.Check(t.Context(), f.query()))

	f.steps(dedupStep(window(20, 10), "k"))
	_ = f.fail("edited while batch 1 is in the sinks but not in its state")
	f.steps(dedupStep(window(10, 10), "k"))
	f.event("t", 0, 2, 101)
	f.run()
	f.want(f.out, "id", "0 1")
	wantEqual(t, "commits", f.a.commits, 3)
}

func TestStateThatIsNotThatOfTheBatchStopsTheJobUntilAReset(t *testing.T) {
	for want, spoil := range map[string]func(f *flowing, backup string){
		"is missing": func(f *flowing, _ string) { f.must(os.RemoveAll(f.stateFolder)) },
		"is that of batch 0": func(f *flowing, backup string) {
			f.must(errors.Join(os.RemoveAll(f.stateFolder), os.CopyFS(f.stateFolder, os.DirFS(backup))))
		},
		"its state in": func(f *flowing, _ string) {
			f.folder = "lost"
			f.must(os.RemoveAll(f.stateFolder))
		},
		"if that cannot be mended": func(f *flowing, _ string) {
			manifests, _ := filepath.Glob(f.stateFolder + "/weir/state/db/MANIFEST-*")
			for _, path := range manifests {
				f.must(os.Remove(path))
			}
		},
	} {
		f, backup := deduping(t), t.TempDir()
		f.must(os.CopyFS(backup, os.DirFS(f.stateFolder)))
		f.event("t", 0, 2, 100)
		f.run()
		spoil(f, backup)
		f.event("t", 0, 1, 100)
		f.Force = true
		_ = f.fail(want, "weir reset --to sinks")
		status, err := engine.Inspect(t.Context(), f.query())
		f.must(err)
		f.wantError(errors.Join(status.Problems...), want)

		change, err := makeMove(t.Context(), true)(engine.PlanReset(t.Context(), f.query(), engine.Target{Sinks: true}))
		f.must(err)
		wantEqual(t, "clears state", change.ClearsState, true)
		f.run()
		f.want(f.out, "id", "0 1 2")
	}
}

func TestStateFromANewerReleaseIsKeptEvenWithForce(t *testing.T) {
	// Each of these replaces a version by another.
	inStamp := func(before string) func(*flowing, string, string) {
		return func(f *flowing, from, to string) {
			store, err := f.query().State.Open(t.Context(), flow.Use{})
			f.must(err)
			stamp, err := store.Stamp()
			f.must(err)
			changes := store.Begin()
			f.must(changes.Commit(t.Context(), []byte(strings.Replace(string(stamp), before+from, before+to, 1))))
			changes.Discard()
			f.must(store.Close())
		}
	}
	inMarker := func(f *flowing, from, to string) {
		markers, _ := filepath.Glob(f.stateFolder + "/weir/state/db/marker.format-version.*")
		f.must(os.Rename(markers[0], strings.TrimSuffix(markers[0], from)+to))
	}
	for _, c := range []struct {
		name, ours, newer string
		replace           func(f *flowing, from, to string)
	}{
		{"stamp", "2", "3", inStamp(`{"version":`)},
		{"memo", "2", "3", inStamp(`"steps":{"version":`)},
		{"database", "18", "19", inMarker},
		{"database that Pebble does not know", "18", "99", inMarker},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := deduping(t)
			c.replace(f, c.ours, c.newer)
			f.event("t", 0, 1, 100)
			f.event("t", 0, 2, 100)
			for _, f.Force = range []bool{true, false} {
				err := f.fail("format version "+c.newer, "a newer Weir wrote it", "upgrade Weir")
				if text := err.Error(); strings.Contains(text, "reset") || strings.Contains(text, "--force") {
					t.Errorf("the advice would lose the state: %v", err)
				}
			}
			f.wantError(engine.Reset(t.Context(), f.query(), engine.Target{Sinks: true}), "upgrade Weir")
			c.replace(f, c.newer, c.ours)
			f.run()
			f.want(f.out, "id", "0 2")
		})
	}
}

func TestAResetClearsStateOnlyOnceItIsApplied(t *testing.T) {
	f := deduping(t)
	for _, apply := range []bool{false, true} {
		_, err := makeMove(t.Context(), apply)(engine.PlanReset(t.Context(), f.query(), engine.Target{Sinks: true}))
		f.must(err)
		f.event("t", 0, 1, 100)
		f.run()
	}
	f.want(f.out, "id", "0 2")
}

func TestASecondCopyAndAResetAreRefusedWhileTheStateIsOpen(t *testing.T) {
	f := deduping(t)
	f.event("t", 0, 2, 100)
	var copyErr, resetErr, checkErr error
	f.a.before = func(sink.Batch) error {
		_, copyErr = engine.Run(t.Context(), f.query())
		resetErr = engine.Reset(t.Context(), f.query(), engine.Target{Sinks: true})
		checkErr = engine.Check(t.Context(), f.query())
		return nil
	}
	f.run()
	wantEqual(t, "fenced", errors.Is(copyErr, sink.ErrFenced) && errors.Is(resetErr, sink.ErrFenced), true)
	f.must(checkErr)
	f.want(f.out, "id", "0 1")
}

func TestEditsKeepTheStateThatStillFits(t *testing.T) {
	f := deduping(t)
	repeat := func(want string) {
		t.Helper()
		f.event("t", 0, 1, 100)
		f.run()
		f.want(f.out, "id", want)
	}
	f.steps(transform.Step{Filter: "true"}, dedupStep(window(30, 5), " K"), dedupStep(window(10, 10), "id"))
	repeat("0")
	f.steps(dedupStep(window(10, 10), "k", "t"))
	_ = f.fail("it is that of a dedup by k (integer), which the job no longer has", "--force")
	f.Force = true
	repeat("0 2")
	f.Force = false
	repeat("0 2")

	// State that has missed batches is not used again.
	f.Transforms = nil
	repeat("0 2 4")
	f.steps(dedupStep(window(10, 10), "k", "t"))
	repeat("0 2 4 5")
	f.wantLog("has had no state so far")
}

func TestANewSinkIsAdoptedWithTheStateOrCaughtUpFromNone(t *testing.T) {
	for want, mend := range map[string]func(*flowing) (engine.Change, error){
		"": func(f *flowing) (engine.Change, error) {
			return makeMove(t.Context(), true)(engine.PlanAdopt(t.Context(), f.query()))
		},
		"0 2": func(f *flowing) (engine.Change, error) {
			return makeMove(t.Context(), true)(engine.PlanReset(t.Context(), f.query(), engine.Target{Sinks: true}))
		},
	} {
		f := deduping(t)
		f.event("t", 0, 1, 100)
		f.run()
		f.Sinks = append(f.Sinks, f.other)
		_, err := mend(f)
		f.must(err)
		f.event("t", 0, 1, 100)
		f.run()
		f.want(f.other, "id", want)
	}
}

func TestARowThatFailsLongAfterItsBatchHasItsRecordInTheLetter(t *testing.T) {
	f := newFlowing(t, 1, "left", "right")
	letters := f.withDeadLetters()
	f.steps(leftJoin(window(5, 0)), derive("y", "1 / (left_t - 100)"))
	f.event("left", 0, 1, 100)
	f.event("left", 0, 2, 101)
	wantEqual(t, "waiting", f.run().Waiting, 2)
	f.with("left", 0, func(p *memPartition) { p.earliest = 2 })
	f.event("right", 0, 3, 200)
	wantEqual(t, "waiting", f.run().Waiting, 0)
	f.want(f.out, "left_id,right_id", "1,<nil>")
	f.want(letters, "source,offset,key,value", "left,0,a2V5,"+base64.StdEncoding.EncodeToString([]byte(`{"id":0,"k":1,"t":100}`)))
	f.wantTotals(f.a, sink.Counts{Written: 3})
}

func TestAJoinInOneBatchCountsTheRecordsThatMadeRows(t *testing.T) {
	f := newFlowing(t, 1, "left", "right", "third")
	f.Trigger, f.folder, f.State = engine.Batch(), "", nil
	inner := leftJoin(window(5, 0))
	inner.Join.Outer = false
	f.steps(inner, transform.Step{Join: &transform.Join{Left: "right", Right: "third", On: []string{"k"}, Outer: true, Window: window(5, 0)}})
	for i, topic := range []string{"left", "right", "right", "third", "left", "right", "third"} {
		f.event(topic, 0, max(1, i-2), 100)
	}
	wantEqual(t, "counts", f.run().Counts, sink.Counts{Written: 4, Filtered: 3})
	f.want(f.out, "left_id,right_id,id", "0,1,3 0,2,3")
}

func TestStateOnDiskShrinksAsTimePasses(t *testing.T) {
	for name, step := range map[string]transform.Step{"dedup": dedupStep(window(60, 60), "k", "pad"), "join": leftJoin(window(60, 60))} {
		f := newFlowing(t, 1, "left", "right")
		f.MemoryLimit = 16 << 20
		f.steps(derive("pad", "repeat(md5(CAST(k AS STRING)), 20)"), step, transform.Step{Select: []string{"k"}})
		size := func() (bytes int64) {
			f.run()
			f.must(filepath.WalkDir(f.stateFolder, func(path string, e fs.DirEntry, err error) error {
				if info, statErr := os.Stat(path); statErr == nil && !e.IsDir() {
					bytes += info.Size()
				}
				return err
			}))
			return bytes
		}
		for key := range 4000 {
			f.event("left", 0, 1+key, 1000+int64(key/3000*100))
		}
		f.event("right", 0, 0, 1000)
		sizes := []int64{size()}
		for _, now := range []int64{1150, 1300} {
			// The space is larger than a batch's slice, so its sweep takes two.
			f.event("left", 0, 9999, now)
			if half := size(); now == 1150 && half < sizes[0]/2 {
				t.Errorf("%s: one small batch swept %d bytes down to %d", name, sizes[0], half)
			}
			f.event("left", 0, 9999, now)
			sizes = append(sizes, size())
		}
		if sizes[0] < 2<<20 || sizes[1] > sizes[0]/3 || sizes[1] < sizes[0]/5 || sizes[2] > sizes[0]/20 {
			t.Errorf("%s: with all, a quarter and none of its rows, the state takes %v bytes", name, sizes)
		}
		if rows := len(f.out.rows()); rows <= 4000 {
			t.Errorf("%s: %d rows", name, rows)
		}
	}
}

func TestRowsThatWaitAreNotReadAsAnotherType(t *testing.T) {
	f := newFlowing(t, 1, "left", "right")
	f.steps(leftJoin(window(5, 0)))
	f.event("left", 0, 1, 100)
	f.run()
	f.in.Format = f.format("id BIGINT, k BIGINT, t DOUBLE")
	f.event("left", 0, 1, 100)
	f.event("right", 0, 1, 100)
	_ = f.fail("holds rows of the left join of left by k", "column k was INT and is now BIGINT", "--force")
	f.Force = true
	wantEqual(t, "waiting", f.run().Waiting, 0)
	f.want(f.out, "left_id,right_id", "1,2")
}

func TestRemovingTheOnlyJoinGivesUpItsWaitingRowsOnlyWithForce(t *testing.T) {
	f := newFlowing(t, 1, "left", "right")
	f.steps(leftJoin(window(5, 0)))
	f.event("left", 0, 1, 100)
	f.run()
	f.Transforms, f.State = nil, nil
	f.event("left", 0, 2, 100)
	for range 2 {
		_ = f.fail("rows may still wait", "--force")
	}
	f.wantError(engine.Check(t.Context(), f.query()), "rows may still wait")
	for _, f.Force = range []bool{true, false} {
		f.run()
	}
	f.want(f.out, "id", "1")
}
