package delta_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/internal/storage/faultfs"
	"github.com/weir/weir/internal/storage/s3test"
	"github.com/weir/weir/internal/testkit/deltatest"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/delta"
	"github.com/weir/weir/sink/sinktest"
)

func TestTheSinkKeepsTheContract(t *testing.T) {
	for name, configure := range map[string]func(*testing.T) delta.Config{
		"flat": func(t *testing.T) delta.Config { return delta.Config{Path: t.TempDir()} },
		"partitioned": func(t *testing.T) delta.Config {
			return delta.Config{Path: t.TempDir(), PartitionBy: []string{"name"}, NoDeletionVectors: true}
		},
		"S3 with lost replies": func(t *testing.T) delta.Config {
			folder := s3test.New(t)
			folder.DropWriteReplies(5)
			return delta.Config{Path: folder.URL("table")}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sinktest.Run(t, func(t *testing.T) sinktest.Target {
				c := configure(t)
				c.IndexCache = t.TempDir()
				upsert := func(u sink.Upsert) sink.Sink {
					c := c
					c.Upsert = u
					return open(t, c)
				}
				return sinktest.Target{
					OpenUpsert:  func() sink.Sink { return upsert(sink.Upsert{Key: []string{"id"}}) },
					OpenChanges: upsert,
					Rows:        func() []string { return deltatest.Rows(t, c.Path, "id", "n", "name", "doc") },
					Open:        func() sink.Sink { return open(t, c) },
					IDs:         func() []int64 { return deltatest.IDs(t, c.Path) },
				}
			})
		})
	}
}

func TestAFaultAtAnyOperationLosesAndRepeatsNothing(t *testing.T) {
	// The first span creates the table; the second writes a summary and a checkpoint.
	for _, span := range [][2]int{{0, 2}, {10, 12}} {
		for _, fault := range []faultfs.Fault{faultfs.Refused, faultfs.ReplyLost, faultfs.Killed} {
			for n, fired := 0, true; fired; n += faultfs.Stride() {
				disk := faultfs.New()
				start := func() (*delta.Sink, storage.Store) {
					store := storage.NewDisk(disk, "/lake/table")
					return open(t, delta.Config{Store: store, PartitionBy: []string{"part"}}), store
				}
				s, _ := start()
				must(t, fill(t, s, span[0]))
				disk.FailAt(n, fault)
				s, _ = start()
				err := fill(t, s, span[1])
				if fired = disk.Heal(); err != nil && !errors.Is(err, faultfs.ErrInjected) {
					t.Fatalf("%s at %d: %v", fault, n, err)
				}
				if !fired && n < 20 {
					t.Fatalf("only %d operations were seen", n)
				}
				// Whatever has been reported as committed must outlive a power cut.
				s, store := start()
				promised := span[1]
				if err != nil {
					r, err := s.Receipt(t.Context(), "job")
					must(t, errors.Join(err, s.Recover(t.Context(), "job")))
					if promised = 0; r != nil {
						promised = int(r.BatchID) + 1
					}
				}
				disk.Crash()
				wantIDsIn(t, store, promised)
				s, store = start()
				must(t, fill(t, s, span[1]+1))
				wantIDsIn(t, store, span[1]+1)
			}
		}
	}
}

func TestRacingJobsCreateOneTableAndAllCommit(t *testing.T) {
	const jobs, batches = 4, 15
	dir := t.TempDir()
	var wg sync.WaitGroup
	for job := range jobs {
		s := open(t, delta.Config{Path: dir, PartitionBy: []string{"part"}})
		wg.Go(func() {
			for batch := range batches {
				if err := write(t, s, fmt.Sprint("job ", job), row(t, job*batches+batch)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	wantIDs(t, dir, jobs*batches)
	for version := range jobs * batches {
		if strings.Contains(entry(t, dir, version), `"metaData"`) != (version == 0) {
			t.Errorf("version %d is\n%s", version, entry(t, dir, version))
		}
	}
}

// A meddler is a store whose creations a test comes between.
type meddler struct {
	storage.Store
	create func(create func() error) error
}

func (m *meddler) Create(ctx context.Context, name string, data []byte) error {
	return m.create(func() error { return m.Store.Create(ctx, name, data) })
}

func meddle(t *testing.T, dir string, create func(func() error) error) *delta.Sink {
	store, err := storage.Open(dir)
	must(t, err)
	return open(t, delta.Config{Store: &meddler{store, create}})
}

func TestACommitThatLosesItsVersionIsCheckedAgainstTheWinner(t *testing.T) {
	for winner, want := range map[string]string{
		`{"commitInfo":{"operation":"OPTIMIZE"}}`:                    "",
		metadata(rowFields+`,{"name":"more","type":"date"}`, ""):     "",
		metadata(rowFields, "", "part"):                              "temporary failure: another writer changed the table's columns",
		metadata(strings.Replace(rowFields, "true", "false", 1), ""): "temporary failure",
		metadata(strings.Replace(rowFields, "long", "date", 1), ""):  "column id is date in the table and BIGINT in the job",
		metadata(rowFields, `"delta.constraints.c":"id > 9"`):        "columns or constraints",
		`{"protocol":{"minReaderVersion":1,"minWriterVersion":8}}`:   "writer version 8",
		`{"txn":{"appId":"job","version":1}}`:                        "another writer owns the job: Spark has already written batch 1",
	} {
		dir := t.TempDir()
		must(t, fill(t, open(t, delta.Config{Path: dir}), 1))
		race := sync.OnceFunc(func() { putEntry(t, dir, 1, winner) })
		err := fill(t, meddle(t, dir, func(create func() error) error { race(); return create() }), 2)
		wantError(t, err, want)
		files := len(glob(t, dir, "*.parquet"))
		if wantIDs(t, dir, files); (files == 2) != (err == nil) {
			t.Errorf("after %s, the commit gave %v and left %d files", winner, err, files)
		}
	}
}

func TestAClashWithItsOwnEntryIsACommit(t *testing.T) {
	dir := t.TempDir()
	must(t, fill(t, meddle(t, dir, func(create func() error) error { return errors.Join(create(), fs.ErrExist) }), 3))
	wantIDs(t, dir, 3)
}

func TestAnEntryThatArrivesAfterItsAbortStillHasItsFiles(t *testing.T) {
	dir := t.TempDir()
	var late func() error
	s := meddle(t, dir, func(create func() error) error { late = create; return faultfs.ErrInjected })
	wantError(t, fill(t, s, 1), "injected")
	must(t, late())
	wantIDs(t, dir, 1)
}

func TestFilesThatVacuumTookAreNotCommitted(t *testing.T) {
	dir := t.TempDir()
	a, err := stage(t, open(t, delta.Config{Path: dir}), "job", row(t, 0))
	must(t, errors.Join(err, os.Remove(glob(t, dir, "*.parquet")[0])))
	if err := a.commit(); !errors.Is(err, sink.ErrTransient) {
		t.Fatal(err)
	}
	wantIDs(t, dir, 0)
}

func TestSparksBatchesAreNeitherRepeatedNorForgotten(t *testing.T) {
	dir, none := t.TempDir(), record(t, "id BIGINT, part STRING")
	putEntry(t, dir, 0, plainProtocol, metadata(rowFields, ""), `{"txn":{"appId":"job","version":1}}`)
	s := open(t, delta.Config{Path: dir})
	for batch := range 2 {
		if err := write(t, s, "job", row(t, 9)); !errors.Is(err, sink.ErrFenced) {
			t.Fatalf("batch %d: %v", batch, err)
		}
		must(t, write(t, s, "job", none)) // as an adoption does
	}
	must(t, write(t, s, "job", row(t, 0)))
	if strings.Contains(entry(t, dir, 1), `"appId":"job"`) || !strings.Contains(entry(t, dir, 3), `"appId":"job","version":2,`) {
		t.Errorf("Spark's txn went back, or not on:\n%s%s", entry(t, dir, 1), entry(t, dir, 3))
	}
	wantIDs(t, dir, 1)
}
