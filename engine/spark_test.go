package engine_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/internal/storage/faultfs"
	"github.com/weir/weir/internal/storage/s3test"
	"github.com/weir/weir/sink"
)

func onBothFormats(t *testing.T, test func(t *testing.T, start func() *mockSpark)) {
	for _, format := range []string{"parquet", "delta"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			test(t, func() *mockSpark { return newSpark(newFixture(t, 1), format) })
		})
	}
}

func TestAdoptSettlesTheBatchThatSparkStoppedIn(t *testing.T) {
	onBothFormats(t, func(t *testing.T, start func() *mockSpark) {
		for _, before := range []int{0, 1, 9} {
			for step, want := range []*engine.UnfinishedBatch{{BatchID: int64(before)}, {BatchID: int64(before), Written: true}, nil} {
				s, when := start(), fmt.Sprintf("batch %d, step %d", before, step)
				if s.batches(before); before == 0 {
					s.root = "file:///disk/out" // a log without files does not say how Spark spells the folder
				}
				if s.batch(step); before > 0 || step > sparkPlans {
					_ = s.weir().fail("Spark", "run weir adopt")
					err := engine.Reset(t.Context(), s.query(), engine.Target{Sinks: true})
					s.wantError(err, "run weir adopt")
				}
				change := s.weir().adopt()
				wantEqual(t, when, fmt.Sprint(change.Unfinished), fmt.Sprint(want))
				wantEqual(t, when+": an orphan", len(change.Orphans) == 1, step == sparkPlans && (before > 0 || s.format == "parquet"))
				wantEqual(t, when+": moves the second time", len(s.weir().adopt().Moves), 0)
				s.weirBatches(2)
				s.wantEachOnce(when)
				for _, name := range change.Orphans {
					wantEqual(t, name+" is kept", len(s.disk.Files()[name]) > 0, true)
				}
			}
		}
	})
}

// everyFault moves each kind of fault along the operations of a step, and then
// lets the test carry on, with and without a power cut.
func everyFault(t *testing.T, prepare func() *mockSpark, step func(*mockSpark) error, carryOn func(s *mockSpark, when string)) {
	t.Helper()
	for _, c := range []struct {
		fault    faultfs.Fault
		powerCut bool
	}{{faultfs.Killed, false}, {faultfs.Killed, true}, {faultfs.ReplyLost, false}} {
		for n, fired := 0, true; fired; n += faultfs.Stride() {
			s, when := prepare(), fmt.Sprintf("%+v at operation %d", c, n)
			s.disk.FailAt(n, c.fault)
			err := errors.Join(step(s), s.Sinks[0].Close())
			if fired = s.disk.Heal(); err != nil && !errors.Is(err, faultfs.ErrInjected) {
				t.Fatalf("%s was reported as %v", when, err)
			}
			if c.powerCut {
				s.disk.Crash()
			}
			carryOn(s, when)
		}
	}
}

func (s *mockSpark) tryWeir() error {
	_, err := s.weir().try()
	return err
}

func TestAnInterruptedAdoptionCanBeRepeated(t *testing.T) {
	onBothFormats(t, func(t *testing.T, start func() *mockSpark) {
		everyFault(t, func() *mockSpark {
			s := start()
			s.batches(1)
			s.batch(sparkWrites)
			return s
		}, (*mockSpark).tryAdopt, func(s *mockSpark, when string) {
			s.must(s.tryAdopt())
			s.weirBatches(1)
			s.batches(1)
			s.wantEachOnce(when)
		})
	})
}

func TestSparkOrWeirGoesOnFromAnyFaultInWeirsBatch(t *testing.T) {
	for _, next := range []string{"Spark", "Weir"} {
		t.Run(next, func(t *testing.T) {
			t.Parallel()
			onBothFormats(t, func(t *testing.T, start func() *mockSpark) {
				everyFault(t, func() *mockSpark {
					s := start()
					s.batches(1)
					if s.format == "parquet" { // an only compact entry sets the interval, so batch 2 is plain and 3 compact
						s.put(s.out(), "_spark_metadata/1.compact", strings.Join(s.get(s.out(), "_spark_metadata/0"), "\n"))
						s.put(s.log(), "offsets/1", strings.Join(s.get(s.log(), "offsets/0"), "\n"))
						s.put(s.log(), "commits/1", "v1")
					}
					s.must(s.tryAdopt())
					s.produce(0, 2)
					s.in.MaxOffsetsPerTrigger = 1
					return s
				}, (*mockSpark).tryWeir, func(s *mockSpark, when string) {
					if got := s.read(); !slices.Equal(got, ids(0, int64(len(got)))) {
						t.Fatalf("%s: Spark reads %v", when, got)
					}
					orphans := 0
					if next == "Spark" {
						s.batches(2)
						s.wantEachOnce(when)
						change, err := makeMove(t.Context(), true)(engine.PlanAdopt(t.Context(), s.weir().query()))
						s.must(err)
						orphans = len(change.Orphans)
					}
					s.weirBatches(1)
					s.wantEachOnce(when)
					if s.format == "delta" {
						return
					}
					// Each of Weir's files has one row, and Weir publishes none that Spark has replaced.
					if extra := len(s.lakeIDs("out")) - int(s.produced); extra != orphans {
						t.Fatalf("%s: the folder has %d rows too many, and %d orphans", when, extra, orphans)
					}
				})
			})
		})
	}
}

func TestTurnsKeepTheEpochAndCountSparksOffsetsAsPresent(t *testing.T) {
	onBothFormats(t, func(t *testing.T, start func() *mockSpark) {
		s := start()
		s.batches(1)
		s.weir().adopt()
		s.weir().reset(toOffset(2))
		s.weirBatches(1)
		s.batches(2)
		change := s.weir().adopt()
		s.wantMove(change, engine.ChangedPosition{Sink: s.Sinks[0].String(), From: 3, To: 7, Present: 4})
		wantEqual(t, "epoch", change.Epoch, 1)
		s.weirBatches(1)
		s.wantEachOnce("at the end")
	})
}

func TestOtherSinksGetTheBatchThatOnlySparksHas(t *testing.T) {
	s := newSpark(newFixture(t, 1), "parquet")
	s.batches(1)
	s.batch(sparkWrites)
	s.DeadLetter = s.b
	s.weir(s.a).adopt()
	s.produce(0, 1)
	s.weir(s.a).run()
	s.wantRows(s.a, 2, 5)
	s.wantEachOnce("at the end")
}

func TestSparksLogIsKeptOnS3(t *testing.T) {
	s, bucket := newSpark(newFixture(t, 1), "parquet"), s3test.New(t)
	out, err := storage.Open(bucket.URL("out"))
	s.must(err)
	s.config.Store, s.root = out, strings.Replace(bucket.Root, "s3:", "s3a:", 1)+"/out"
	s.batches(7)
	s.batch(sparkPlans)
	_ = s.weir().fail("run weir adopt")
	dropped := bucket.DropWriteReplies(6)
	wantEqual(t, "orphans", len(s.weir().adopt().Orphans), 1)
	s.weirBatches(4)
	bucket.Meddle(nil)
	s.batches(1)
	s.wantEachOnce("at the end")
	wantEqual(t, "replies were lost", dropped() > 0, true)
}

func TestAFolderThatWeirBeganCanBeHandedToSpark(t *testing.T) {
	start := func(batches int) *mockSpark {
		s := newSpark(newFixture(t, 1), "parquet")
		s.root = "file:///disk/out"
		s.weirBatches(batches)
		return s
	}
	for _, batches := range []int{1, 9, 10, 23, 31} {
		s := start(batches)
		s.config.SparkMetadata = true
		s.weir().run()
		s.wantEachOnce(fmt.Sprint("after ", batches))
		s.batches(11)
		s.config.SparkMetadata = false
		wantEqual(t, "orphans", len(s.weir().adopt().Orphans), 0)
		s.weirBatches(11)
		s.wantEachOnce(fmt.Sprint("turns after ", batches))
	}
	everyFault(t, func() *mockSpark {
		s := start(2)
		s.config.SparkMetadata = true
		return s
	}, (*mockSpark).tryWeir, func(s *mockSpark, when string) {
		s.weirBatches(1)
		s.wantEachOnce(when)
	})

	// Without the setting Spark begins a log that it cannot read, which adopt mends.
	s := start(12)
	s.batches(2)
	s.batch(sparkPlans)
	wantEqual(t, "orphans", len(s.weir().adopt().Orphans), 1)
	s.weirBatches(9)
	s.wantEachOnce("after the repair")
}

func TestWhatCannotBeAdoptedIsRefusedAndLeftAlone(t *testing.T) {
	for phrase, spoil := range map[string]func(*mockSpark){
		"state of a Spark aggregation": func(s *mockSpark) { s.put(s.log(), "state/0/0/1.delta", "") },
		"checkpointLocation":           func(s *mockSpark) { s.folder = "another" },
		"subscribe to all that Spark":  func(s *mockSpark) { s.source.topics = []string{"u"} },
		"written for 1 sources":        func(s *mockSpark) { s.addInput("u") },
		"with source t in place 1": func(s *mockSpark) {
			s.must(s.log().Put(s.Context(), "offsets/1", []byte("v1\n{}\n"+`{"t":{"0":4}}`+"\n"+`{"u":{"0":0}}`)))
			s.addInput("u")
			slices.Reverse(s.Inputs)
		},
		"let that program finish": func(s *mockSpark) {
			s.batch(sparkPlans)
			s.config.Store = s.onDisk("elsewhere")
		},
		"id is INT in the folder's files": func(s *mockSpark) {
			s.schema = strings.Replace(sparkSchema, "long", "integer", 1)
			s.batches(1)
		},
		"partitionBy []": func(s *mockSpark) { s.config.PartitionBy = []string{"name"} },
		"_spark_metadata/0 of Spark's log is damaged": func(s *mockSpark) {
			s.must(s.out().Put(s.Context(), "_spark_metadata/0", []byte("v1\n{")))
		},
		"has lost entries": func(s *mockSpark) { s.must(s.out().Delete(s.Context(), "_spark_metadata/0")) },
	} {
		s := newSpark(newFixture(t, 1), "parquet")
		s.batches(2)
		spoil(s)
		files := len(s.disk.Files())
		s.wantError(s.tryAdopt(), phrase)
		wantEqual(t, phrase+": files", len(s.disk.Files()), files)
	}
}

func (s *mockSpark) addInput(topic string) {
	s.create(topic, 1)
	s.in.ID = "t"
	s.Inputs = append(s.Inputs, engine.Input{ID: topic, Source: &memSource{log: s.memLog, topics: []string{topic}}, Format: numbers{}})
}

func TestSparksLogHasRoomForOneJob(t *testing.T) {
	s := newSpark(newFixture(t, 1), "parquet")
	s.batches(1)
	s.weir().adopt()
	s.Name, s.folder = "second", "second"
	_ = s.weir().fail("room for one stream", "job job")
	s.Name, s.folder, s.Trigger = "job", "", engine.Batch()
	_ = s.weir().fail("write a backfill to another folder")

	s.Name, s.folder, s.Trigger = "renamed", "checkpoint", engine.AvailableNow()
	_ = s.weir().fail("belongs to job job")
	s.weir().adopt()
	s.weirBatches(2)
	s.wantEachOnce("under the new name")
}

func TestASparkThatIsStillRunningFencesWeir(t *testing.T) {
	onBothFormats(t, func(t *testing.T, start func() *mockSpark) {
		s := start()
		s.batches(1)
		s.weir().adopt()
		s.produce(0, 1)
		s.source.beforeRead = func() { s.batch(sparkCommits) }
		if err := s.tryWeir(); !errors.Is(err, sink.ErrFenced) {
			t.Fatal(err)
		}
		s.wantEachOnce("after the race")
	})
}

func TestDeletedEntriesLeaveNoStaleChecksum(t *testing.T) {
	s := newSpark(newFixture(t, 1), "parquet")
	s.batches(2)
	s.must(errors.Join(s.log().Delete(t.Context(), "offsets/1"), s.log().Delete(t.Context(), "commits/1"),
		s.out().Delete(t.Context(), "_spark_metadata/1")))
	s.weir().adopt()
	s.weir().run()
	s.batches(1)
	s.wantEachOnce("at the end")
}

func TestATableOfAnotherSparkQueryIsNotAdopted(t *testing.T) {
	// The second query has written offsets 0 and 1 to its table, and the first is at 4.
	twoQueries := func() (first, second *mockSpark) {
		f := newFixture(t, 1)
		first, second = newSpark(f, "parquet"), newSpark(f, "delta")
		second.config.Store = f.onDisk("table")
		name, size := second.dataFile(0, 2)
		second.commit("second-query", 1, name, size)
		first.batches(2)
		return first, second
	}
	wantRefused := func(s *mockSpark, q engine.Query) {
		files := len(s.disk.Files())
		s.wantError(engine.Adopt(t.Context(), q), "Spark query second-query", "a job for each checkpoint")
		wantEqual(t, "files", len(s.disk.Files()), files)
	}

	_, second := twoQueries()
	wantRefused(second, second.weir().query())
	_ = second.weir().fail("Spark query second-query")
	second.wantError(engine.Reset(t.Context(), second.query(), engine.Target{Sinks: true}), "Spark query second-query")

	first, second := twoQueries()
	first.weir().adopt()
	table := second.weir().Sinks[0]
	wantRefused(first, first.weir(table).query())

	first.Force = true
	first.adopt()
	first.Force = false
	first.produce(0, 1)
	first.run()
	wantEqual(t, "the shared table's rows", fmt.Sprint(second.read()), "[0 1 4]")
}

func TestATableThatBothQueriesWriteIsAdopted(t *testing.T) {
	s := newSpark(newFixture(t, 1), "delta")
	s.batches(1)
	name, size := s.dataFile(0, 0)
	s.commit("second-query", 7, name, size)
	s.weir().adopt()
	s.weirBatches(1)
	s.wantEachOnce("at the end")
}

func TestATableThatSparksCheckpointHasLeftBehindIsNotAdopted(t *testing.T) {
	s := newSpark(newFixture(t, 1), "delta")
	s.batches(1)
	s.config.Store = s.onDisk("elsewhere")
	s.batches(1)
	s.config.Store = nil
	s.wantError(s.tryAdopt(), "only up to 0", "has committed batch 1")
}
