package delta_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltascan"
	"github.com/weir/weir/internal/lake/deltavector"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/internal/storage/faultfs"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/delta"
)

// spread gives rows with ids from first on, which take turns among eight partitions.
func spread(t testing.TB, first, rows int) arrow.Record {
	var objects []string
	for id := first; id < first+rows; id++ {
		objects = append(objects, fmt.Sprintf(`{"id":%d,"part":"p:%d é"}`, id, id%8))
	}
	return record(t, "id BIGINT, part STRING", objects...)
}

// deleteRows commits a new vector for a file, as another client would.
func deleteRows(t *testing.T, store storage.Store, f *deltalog.Add, positions ...uint64) {
	t.Helper()
	deleted, err := deltavector.Read(t.Context(), store, f.DeletionVector)
	must(t, err)
	deleted.Or(roaring64.BitmapOf(positions...))
	vectors := deltavector.NewFile()
	v, err := vectors.Add(deleted)
	must(t, errors.Join(err, vectors.Save(t.Context(), store)))
	rows, _ := f.Rows()
	actions, err := deltavector.Replace(f, rows, v, time.Now().UnixMilli())
	must(t, err)
	commitAs(t, store, "DELETE", actions...)
}

func commitAs(t *testing.T, store storage.Store, operation string, actions ...deltalog.Action) {
	t.Helper()
	commitWith(t, store, deltalog.CommitInfo{Operation: operation}, actions...)
}

func commitWith(t *testing.T, store storage.Store, info deltalog.CommitInfo, actions ...deltalog.Action) {
	t.Helper()
	log := deltalog.New(store, slog.Default())
	must(t, log.Transact(t.Context(), &deltalog.Transaction{
		Info: info, Overwrites: true,
		Actions: func() ([]deltalog.Action, error) { return actions, nil },
	}))
	log.Wait()
}

func without(ids []int64, gone ...int64) []int64 {
	return slices.DeleteFunc(ids, func(id int64) bool { return slices.Contains(gone, id) })
}

// manyBatches writes into eight partitions beside the upkeep, while a copy of the
// job is paused just before it creates an entry.
func manyBatches(t *testing.T, batches, mostFiles int, properties string) {
	dir := t.TempDir()
	store := storeAt(t, dir)
	putEntry(t, dir, 0, plainProtocol, metadata(rowFields, properties, "part"))
	s := open(t, delta.Config{Path: dir})
	must(t, write(t, s, "job", spread(t, 0, 8)))

	paused := open(t, delta.Config{Store: once(store, "create", func() {
		end := keepTidy(t, s)
		for batch := 1; batch < batches; batch++ {
			must(t, write(t, s, "job", spread(t, batch*8, 8)))
		}
		end()
		settle(t, s)
		if _, err := os.Stat(entryPath(dir, 2)); errors.Is(err, fs.ErrNotExist) != (properties != "") {
			t.Errorf("the entry whose number the paused writer takes: %v", err)
		}
	})})
	err := write(t, paused, "job", spread(t, -8, 8))
	if !errors.Is(err, sink.ErrFenced) && !errors.Is(err, deltalog.ErrInDoubt) {
		t.Fatalf("the paused writer's commit gave %v", err)
	}
	if _, err := os.Stat(entryPath(dir, 2)); properties != "" && err == nil {
		t.Error("the paused writer's entry is still in the log")
	}
	if r, err := paused.Receipt(t.Context(), "job"); err != nil || r.BatchID != int64(batches-1) {
		t.Fatalf("the paused writer reads the receipt %+v, %v", r, err)
	}
	wantTable(t, store, mostFiles, upTo(batches*8))

	totals := s.Compactions()
	counted, err := s.CountFiles(t.Context(), "job")
	if live := len(liveFiles(t, store)); err != nil || totals.Failures > 0 || counted.Count != int64(live) ||
		counted.Count != int64(batches*8)-totals.Compacted.Count+totals.Written.Count {
		t.Errorf("of %d files, the sink counts %+v after %+v: %v", live, counted, totals, err)
	}
	stored := len(glob(t, dir, "*/*.parquet")) - len(glob(t, dir, "_delta_log/*.parquet"))
	t.Logf("%d live files, %d stored, %d entries, %d compactions", counted.Count, stored, len(glob(t, dir, "_delta_log/*.json")), totals.Commits)
	if properties != "" {
		if stored != int(counted.Count)+8 { // the paused writer's are left to weir maintain
			t.Errorf("the folder has %d files, and the table %d", stored, counted.Count)
		}
		return
	}
	var copied int64
	must(t, newest(t, store).Changes(t.Context(), 0, func(_ int64, actions []deltalog.Action) error {
		for _, a := range actions {
			if a.Add != nil && !a.Add.DataChange {
				rows, _ := a.Add.Rows()
				copied += rows
			}
		}
		return nil
	}))
	times := float64(copied) / float64(batches*8)
	t.Logf("each row was rewritten %.2f times", times)
	if times > float64(len(fmt.Sprint(batches))-1) {
		t.Error("that is more than the logarithm of the batches")
	}
}

func TestManyBatchesLeaveFewFilesAndAPausedWriterAddsNothing(t *testing.T) {
	for name, properties := range map[string]string{"usual retention": "", "no retention": nothingKept} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			manyBatches(t, 40, 8*13, properties)
		})
	}
}

func TestACompactionChangesNoDataAndNoReceipt(t *testing.T) {
	dir := t.TempDir()
	s := open(t, delta.Config{Path: dir, PartitionBy: []string{"part"}})
	must(t, fill(t, s, 19))
	tidy(t, s)
	wantIDs(t, dir, 19)
	wantBatch(t, dir, 18)
	text := entry(t, dir, 19)
	if strings.Count(text, `"dataChange":false`) != 11 || strings.Contains(text, `"dataChange":true`) || strings.Contains(text, `"txn"`) ||
		!strings.Contains(text, `\"maxValues\":{\"id\":18},\"minValues\":{\"id\":0}`) || !strings.Contains(text, `"partitionValues":{"part":"p:0 é"}`) {
		t.Errorf("only the partition with ten files was due, and the entry is\n%s", text)
	}
}

func TestACompactionGivesWayToWhatOthersDoMeanwhile(t *testing.T) {
	for _, moment := range []string{"stream", "create"} {
		for name, c := range map[string]struct {
			meanwhile func(*testing.T, storage.Store, []*deltalog.Add)
			files     int
			gone      []int64
		}{
			"deletes": {func(t *testing.T, store storage.Store, files []*deltalog.Add) {
				deleteRows(t, store, files[1], 0, 2)
				deleteRows(t, store, files[9], 1)
			}, 1, []int64{3, 4, 5, 28}},
			"a removal": {func(t *testing.T, store storage.Store, files []*deltalog.Add) {
				commitAs(t, store, "DELETE", deltalog.Action{Remove: files[2].Removal(1, true)})
			}, 9, []int64{4, 6, 7, 8}},
			"a restore": {func(t *testing.T, store storage.Store, files []*deltalog.Add) {
				restored := *files[1]
				restored.DeletionVector = nil
				commitAs(t, store, "RESTORE", deltalog.Action{Remove: files[1].Removal(1, true)}, deltalog.Action{Add: &restored})
			}, 10, nil},
		} {
			t.Run(name+" before "+moment, func(t *testing.T) {
				dir := t.TempDir()
				store := storeAt(t, dir)
				putEntry(t, dir, 0, vectorProtocol, metadata(rowFields, ""))
				s := open(t, delta.Config{Path: dir})
				for batch := range 10 {
					must(t, write(t, s, "job", spread(t, batch*3, 3)))
				}
				deleteRows(t, store, liveFiles(t, store)[1], 1)
				tidy(t, open(t, delta.Config{Store: once(store, moment, func() { c.meanwhile(t, store, liveFiles(t, store)) })}))
				wantTable(t, store, c.files, without(upTo(30), c.gone...))
				if orphans, err := s.Orphans(t.Context(), "job"); err != nil || len(orphans) > 1 || (len(orphans) == 1 && name != "a removal") {
					t.Errorf("it left %v, %v", orphans, err)
				}
			})
		}
	}
}

func TestHeavyDeletesArePurged(t *testing.T) {
	dir := t.TempDir()
	store := storeAt(t, dir)
	putEntry(t, dir, 0, vectorProtocol, metadata(rowFields, ""))
	s := open(t, delta.Config{Path: dir})
	must(t, write(t, s, "job", spread(t, 0, 4000)))
	for _, kept := range []uint64{2900, 2800, 0} {
		var positions []uint64
		rows, _ := liveFiles(t, store)[0].Rows()
		for at := kept; at < uint64(rows); at++ {
			positions = append(positions, at)
		}
		deleteRows(t, store, liveFiles(t, store)[0], positions...)
		tidy(t, s)
		wantTable(t, store, min(1, int(kept)), upTo(int(kept)))
		if files := liveFiles(t, store); kept > 0 && (files[0].DeletionVector == nil) != (kept == 2800) {
			t.Errorf("with %d rows left, the file is %+v", kept, files[0])
		}
	}
}

func TestACompactionKeepsRowIDsAndColumnsThatTheJobLacks(t *testing.T) {
	mapped := func(name, kind string, id int) string {
		return fmt.Sprintf(`{"name":%q,"type":%s,"nullable":true,"metadata":{"delta.columnMapping.id":%d,"delta.columnMapping.physicalName":"col-%d"}}`, name, kind, id, id)
	}
	fields := strings.Join([]string{
		mapped("id", `"long"`, 1), mapped("part", `"string"`, 2), mapped("more", `{"type":"struct","fields":[`+mapped("at", `"timestamp"`, 4)+`]}`, 3),
	}, ",")
	for _, mode := range []string{"name", "id"} {
		dir := t.TempDir()
		store := storeAt(t, dir)
		putEntry(t, dir, 0, `{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["columnMapping"],`+
			`"writerFeatures":["columnMapping","rowTracking","domainMetadata"]}}`,
			metadata(fields, `"delta.columnMapping.mode":"`+mode+`","delta.enableRowTracking":"true",`+
				`"delta.rowTracking.materializedRowIdColumnName":"_id","delta.rowTracking.materializedRowCommitVersionColumnName":"_version"`, "part"))
		s := open(t, delta.Config{Path: dir})
		must(t, write(t, s, "other", record(t, "id BIGINT, part STRING, more STRUCT<at: TIMESTAMP>", `{"id":-1,"part":"p:0 é","more":{"at":"1500-01-02T03:04:05.000006Z"}}`)))
		must(t, fill(t, s, 20))
		read := func() map[int64]string {
			all := map[int64]string{}
			must(t, newest(t, store).Scan(t.Context(), deltascan.Options{RowTracking: true}, func(rows deltascan.Rows) error {
				for i, id := range rows.Record.Column(0).(*array.Int64).Int64Values() {
					all[id] = fmt.Sprint(rows.IDs[i], rows.Versions[i], rows.Record.Column(1).ValueStr(i), rows.Record.Column(2).ValueStr(i))
				}
				return nil
			}))
			return all
		}
		before := read()
		tidy(t, s)
		files := liveFiles(t, store)
		if after := read(); !maps.Equal(before, after) || len(files) != 2 || !strings.Contains(before[-1], "1500") {
			t.Errorf("%v became %v, in %d files", before, after, len(files))
		}
		if stats := *files[0].Stats; !strings.Contains(stats, `"col-3":{"col-4"`) || strings.Contains(stats, "_version") ||
			!strings.Contains(entry(t, dir, 22), `"delta.rowTracking.preserved":"true"`) {
			t.Errorf("the entry is\n%s", entry(t, dir, 22))
		}
	}
}

func TestWhatCannotBeRewrittenFaithfullyIsLeftAlone(t *testing.T) {
	mark := func(change func(*deltalog.Add)) func(*testing.T, string, *deltalog.Add) {
		return func(t *testing.T, dir string, f *deltalog.Add) {
			change(f)
			commitAs(t, storeAt(t, dir), "OPTIMIZE", deltalog.Action{Add: f})
		}
	}
	for name, c := range map[string]struct {
		harm  func(t *testing.T, dir string, f *deltalog.Add)
		files int
	}{
		"clustered":  {mark(func(f *deltalog.Add) { f.ClusteringProvider = new("liquid") }), 2},
		"Z-ordered":  {mark(func(f *deltalog.Add) { f.Tags = deltalog.Texts{"ZCUBE_ID": new("1")} }), 2},
		"miscounted": {mark(func(f *deltalog.Add) { f.Stats = new(`{"numRecords":2}`) }), 2},
		"damaged": {func(t *testing.T, dir string, f *deltalog.Add) {
			must(t, os.WriteFile(filepath.Join(dir, f.Path), make([]byte, f.Size), 0o600))
		}, 2},
		"missing": {func(t *testing.T, dir string, f *deltalog.Add) { must(t, os.Remove(filepath.Join(dir, f.Path))) }, 2},
		"variant": {func(t *testing.T, dir string, _ *deltalog.Add) {
			putEntry(t, dir, 11, metadata(rowFields+`,{"name":"v","type":"variant","nullable":true,"metadata":{}}`, ""))
		}, 11},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s := open(t, delta.Config{Path: dir})
			must(t, fill(t, s, 11))
			odd := liveFiles(t, storeAt(t, dir))[4]
			c.harm(t, dir, odd)
			tidy(t, s)
			files := liveFiles(t, storeAt(t, dir))
			if len(files) != c.files || !slices.ContainsFunc(files, func(f *deltalog.Add) bool { return f.Path == odd.Path }) {
				t.Errorf("the table has %d files, want %d with %s", len(files), c.files, odd.Path)
			}
		})
	}
}

func TestWritersOfOneTableDoNotRewriteTheSameFiles(t *testing.T) {
	const jobs, batches = 3, 30
	dir := t.TempDir()
	putEntry(t, dir, 0, plainProtocol, metadata(rowFields, ""))
	var writers sync.WaitGroup
	var sinks []*delta.Sink
	var mu sync.Mutex
	rewrites := map[int]int64{}
	for job := range jobs {
		s := open(t, delta.Config{Store: &hookedStore{storeAt(t, dir), func(operation, name string) error {
			mu.Lock()
			defer mu.Unlock()
			if operation == "stream" && strings.Count(name, "-") == 6 { // a batch's has its worker and number too
				rewrites[job]++
			}
			return nil
		}}})
		sinks = append(sinks, s)
	}
	var ends []func()
	for _, s := range sinks {
		ends = append(ends, keepTidy(t, s))
	}
	for job, s := range sinks {
		writers.Go(func() {
			for batch := range batches {
				if err := write(t, s, fmt.Sprint("job ", job), row(t, job*batches+batch)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	for job, s := range sinks {
		ends[job]()
		if committed := s.Compactions().Written.Count; committed != rewrites[job] {
			t.Errorf("job %d rewrote %d groups, and committed %d", job, rewrites[job], committed)
		}
	}
	wantTable(t, storeAt(t, dir), jobs*batches-9, upTo(jobs*batches))
}

func TestAStopEndsACompactionAndLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	must(t, fill(t, open(t, delta.Config{Path: dir, PartitionBy: []string{"part"}}), 20))
	ctx, stop := context.WithCancel(t.Context())
	s := open(t, delta.Config{Store: once(storeAt(t, dir), "stream", stop)})
	s.KeepTidy(ctx, upkeepMemory, nil)
	if files := glob(t, dir, "part=*/*"); len(files) != 20 || s.Compactions() != (sink.Compactions{}) {
		t.Errorf("it left %d files, after %+v", len(files), s.Compactions())
	}
}

func TestAFaultInTheUpkeepLosesAndRepeatsNothing(t *testing.T) {
	for _, fault := range []faultfs.Fault{faultfs.ReplyLost, faultfs.Killed} {
		for n, fired := int(fault), true; fired; n += 7 {
			disk := faultfs.New()
			store := storage.NewDisk(disk, "/lake/table")
			must(t, store.Put(t.Context(), "_delta_log/00000000000000000000.json", []byte(longAgo+plainProtocol+metadata(rowFields, nothingKept))))
			must(t, fill(t, open(t, delta.Config{Store: store}), 10))
			disk.FailAt(n, fault)
			s := open(t, delta.Config{Store: store})
			keepTidy(t, s)()
			time.Sleep(2 * time.Millisecond)
			keepTidy(t, s)()
			if fired = disk.Heal(); !fired {
				if names, _ := store.List(t.Context(), ""); len(names) != 2 {
					t.Fatalf("without a fault, the upkeep left %v", names)
				}
			}
			disk.Crash()
			s = open(t, delta.Config{Store: storage.NewDisk(disk, "/lake/table")})
			must(t, fill(t, s, 11))
			tidy(t, s)
			wantTable(t, store, 2, upTo(11))
		}
	}
}

func TestUpsertsAndTheirCompactionBothGoOn(t *testing.T) {
	eachWayToRemove(t, func(t *testing.T, c delta.Config) {
		protocol, properties := changeProtocol, nothingKept+`,"delta.enableChangeDataFeed":"true"`
		if !c.NoDeletionVectors {
			properties += "," + withVectors
		}
		putEntry(t, c.Path, 0, protocol, metadata(changeFields, properties))
		s, model := open(t, c), map[int]string{}
		random := rand.New(rand.NewPCG(1, 2))
		end := keepTidy(t, s)
		n := 0
		for ; n < 500 && s.Compactions().Commits < 2; n++ {
			// Three batches in four also change or delete a row of an earlier file.
			batch := map[int]string{2 * n: "a", 2*n + 1: "a"}
			if n%4 > 0 {
				batch[random.IntN(2*n)] = []string{"b", "-"}[n%2]
			}
			var each []string
			for id, part := range batch {
				model[id] = fmt.Sprint(id, " ", n, " ", part)
				each = append(each, model[id])
			}
			must(t, write(t, s, "job", changes(t, each...)))
			if n%2 == 0 { // a file of its own, which the next upsert does not take along
				model[-n-1] = fmt.Sprint(-n-1, " ", n, " c")
				must(t, write(t, s, "job", changes(t, model[-n-1])))
			}
		}
		end()
		settle(t, s)
		if totals := s.Compactions(); n == 500 || totals.Failures > 0 {
			t.Errorf("after %d batches, got %+v", n, totals)
		}
		rows := slices.DeleteFunc(slices.Sorted(maps.Values(model)), func(row string) bool { return strings.HasSuffix(row, "-") })
		wantChanges(t, c.Path, rows...)
		live := liveFiles(t, storeAt(t, c.Path))
		if stored := slices.Concat(glob(t, c.Path, "*.parquet"), glob(t, c.Path, "_change_data/*")); len(stored) != len(live) || len(glob(t, c.Path, "*.bin")) > len(live) {
			t.Errorf("the table has %d files, and its folder %v", len(live), allFiles(t, c.Path))
		}
	})
}
