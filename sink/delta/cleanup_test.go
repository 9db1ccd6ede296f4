package delta_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltavector"
	"github.com/weir/weir/internal/storage/s3test"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/audit"
	"github.com/weir/weir/sink/delta"
)

func exists(t *testing.T, name string) bool {
	t.Helper()
	_, err := os.Stat(name)
	if !errors.Is(err, fs.ErrNotExist) {
		must(t, err)
	}
	return err == nil
}

// plant makes a file of some age.
func plant(t *testing.T, dir, name string, age time.Duration) string {
	t.Helper()
	name = filepath.Join(dir, name)
	then := time.Now().Add(-age)
	must(t, errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte("PAR1"), 0o600), os.Chtimes(name, then, then)))
	return name
}

// settle does the upkeep until what it replaced has expired, under no retention.
func settle(t *testing.T, s *delta.Sink) {
	t.Helper()
	for range 2 {
		time.Sleep(5 * time.Millisecond) // retentions count in milliseconds
		tidy(t, s)
	}
}

func allFiles(t *testing.T, dir string) (names []string) {
	t.Helper()
	must(t, filepath.WalkDir(dir, func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func TestCleanUpFollowsTheTablesProperties(t *testing.T) {
	const protection = `{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["checkpointProtection"]}}`
	for name, c := range map[string]struct {
		protocol, properties string
		files, firstEntry    int
	}{
		"usual":            {plainProtocol, "", 13, 0},
		"nothing kept":     {plainProtocol, nothingKept, 1, 10},
		"files outlast":    {plainProtocol, noLogKept, 13, 10},
		"the log outlasts": {plainProtocol, noFileKept, 1, 0},
		"turned off":       {plainProtocol, nothingKept + `,"delta.enableExpiredLogCleanup":"FALSE"`, 1, 0},
		"not understood":   {plainProtocol, `"delta.logRetentionDuration":"soon","delta.deletedFileRetentionDuration":"-1 days"`, 13, 0},
		"protected":        {protection, nothingKept + `,"delta.requireCheckpointProtectionBeforeVersion":"11"`, 1, 0},
		"past protection":  {protection, nothingKept + `,"delta.requireCheckpointProtectionBeforeVersion":"10"`, 1, 10},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			putEntry(t, dir, 0, c.protocol, metadata(rowFields, c.properties))
			s := open(t, delta.Config{Path: dir})
			must(t, fill(t, s, 12))
			settle(t, s)
			if files, first := len(glob(t, dir, "*.parquet")), glob(t, dir, "_delta_log/0*.json")[0]; files != c.files || first != entryPath(dir, c.firstEntry) {
				t.Errorf("%d files are left, and the entries from %s on", files, first)
			}
			must(t, os.Remove(filepath.Join(dir, "_delta_log/_weir_summary")))
			wantBatch(t, dir, 11)
			wantTable(t, storeAt(t, dir), 1, upTo(12))
		})
	}
}

func TestReplacedFilesAreRememberedPastTheirEntries(t *testing.T) {
	folder := s3test.New(t)
	store := storeAt(t, folder.URL("table"))
	must(t, store.Put(t.Context(), "_delta_log/00000000000000000000.json", []byte(plainProtocol+"\n"+metadata(rowFields, noLogKept))))
	s := open(t, delta.Config{Store: store})
	stored := func() int {
		names, err := store.List(t.Context(), "")
		must(t, err)
		return len(names) - 1
	}
	must(t, fill(t, s, 12))
	tidy(t, s)
	must(t, fill(t, s, 20))
	settle(t, s)
	if there, err := store.Exists(t.Context(), "_delta_log/00000000000000000013.json"); there || err != nil || stored() != 21 {
		t.Fatalf("the compaction's entry is there: %v, %v; and %d files", there, err, stored())
	}
	m := *newest(t, store).Metadata
	m.Configuration["delta.deletedFileRetentionDuration"] = new("0 days")
	commitAs(t, store, "SET TBLPROPERTIES", deltalog.Action{Metadata: &m})
	settle(t, s)
	if wantTable(t, store, 9, upTo(20)); stored() != 9 {
		t.Errorf("%d files are left", stored())
	}
}

func TestAFileWhoseEntryExpiresBeforeItsTombstoneIsNotForgotten(t *testing.T) {
	dir := t.TempDir()
	store := storeAt(t, dir)
	putEntry(t, dir, 0, plainProtocol, metadata(rowFields, `"delta.deletedFileRetentionDuration":"1 hour"`))
	s := open(t, delta.Config{Path: dir})
	must(t, fill(t, s, 10))
	tidy(t, s)
	then := time.Now().Add(-2 * time.Hour)
	for _, name := range glob(t, dir, "_delta_log/0*") {
		must(t, os.Chtimes(name, then, then))
	}
	tidy(t, s)
	before := len(glob(t, dir, "*.parquet"))
	m := *newest(t, store).Metadata
	m.Configuration["delta.deletedFileRetentionDuration"] = new("0 days")
	commitAs(t, store, "SET TBLPROPERTIES", deltalog.Action{Metadata: &m})
	settle(t, s)
	if after := len(glob(t, dir, "*.parquet")); before != 11 || after != 1 {
		t.Errorf("the folder had %d files, and then %d", before, after)
	}
}

func TestAJobDeletesOnlyWhatWeirReplacedAndNothingNeeds(t *testing.T) {
	outer := t.TempDir()
	dir := filepath.Join(outer, "table")
	store := storeAt(t, dir)
	putEntry(t, dir, 0, vectorProtocol, metadata(rowFields, nothingKept))
	s := open(t, delta.Config{Path: dir})
	for batch := range 5 {
		must(t, write(t, s, "job", spread(t, batch*3, 3)))
	}
	files := liveFiles(t, store)
	deleteRows(t, store, files[0], 0)
	deleteRows(t, store, files[1], 0)
	files = liveFiles(t, store)
	shared, unshared := files[0].DeletionVector, files[1].DeletionVector
	sharing := *files[4]
	sharing.DeletionVector = shared
	commitAs(t, store, "DELETE", deltalog.Action{Remove: files[4].Removal(1, true)}, deltalog.Action{Add: &sharing})

	outside, change := plant(t, outer, "outside.parquet", 0), plant(t, dir, "_change_data/cdc.parquet", 0)
	upsert := []deltalog.Action{{Change: &deltalog.Change{Path: "_change_data/cdc.parquet"}}}
	for _, f := range []*deltalog.Add{files[0], files[1], files[2], {Path: "../outside.parquet"}, {Path: "file://" + outside}} {
		upsert = append(upsert, deltalog.Action{Remove: f.Removal(1, true)})
	}
	commitWith(t, store, deltalog.CommitInfo{Operation: "STREAMING UPDATE", OperationParameters: map[string]string{"outputMode": "Update"}}, upsert...)
	commitAs(t, store, "RESTORE", deltalog.Action{Add: files[2]})
	putEntry(t, dir, int(newest(t, store).Version)+1, `{"commitInfo":{"operation":"OPTIMIZE","engineInfo":"Apache-Spark"}}`,
		fmt.Sprintf(`{"remove":{"path":%q,"deletionTimestamp":1}}`, files[3].Path))
	leftover := plant(t, dir, "part-00009-"+uuid.NewString()+"-0-0.snappy.parquet", 99*time.Hour)

	settle(t, s)
	vector := func(v *deltalog.DeletionVector) string {
		name, err := deltavector.Name(v)
		must(t, err)
		return filepath.Join(dir, name)
	}
	for name, want := range map[string]bool{
		filepath.Join(dir, files[0].Path): false, vector(unshared): false, change: false,
		filepath.Join(dir, files[2].Path): true, filepath.Join(dir, files[3].Path): true, vector(shared): true, outside: true, leftover: true,
	} {
		if exists(t, name) != want {
			t.Errorf("%s is kept: %v", name, !want)
		}
	}
	wantTable(t, store, 2, []int64{6, 7, 8, 13, 14})
}

func TestTheLogIsCleanedOfOtherClientsFilesButNotPastADamagedCheckpoint(t *testing.T) {
	dir := t.TempDir()
	putEntry(t, dir, 0, plainProtocol, metadata(rowFields, nothingKept+`,"delta.checkpointInterval":"3"`))
	s := open(t, delta.Config{Path: dir})
	must(t, fill(t, s, 4))
	in := func(name string, age time.Duration) string { return plant(t, dir, "_delta_log/"+name, age) }
	const week, one = 7 * 24 * time.Hour, "00000000000000000001"
	gone := []string{
		in(one+".crc", 0), in("."+one+".json.crc", 0), in(one+".00000000000000000002.compacted.json", 0),
		in(one+".checkpoint.0000000001.0000000002.parquet", 0), in("_sidecars/old.parquet", week), entryPath(dir, 2),
	}
	kept := []string{in("00000000000000000003.crc", 0), in("_sidecars/new.parquet", 0), in("_sidecars/used.parquet", week), in("notes.txt", week), entryPath(dir, 3)}
	v2 := filepath.Join(dir, "_delta_log/00000000000000000004.checkpoint."+uuid.NewString()+".json")
	must(t, os.WriteFile(v2, []byte(`{"sidecar":{"path":"used.parquet"}}`), 0o600))

	checkpoint := glob(t, dir, "_delta_log/*3.checkpoint.parquet")[0]
	content, err := os.ReadFile(checkpoint)
	must(t, errors.Join(err, os.Truncate(checkpoint, 20)))
	time.Sleep(5 * time.Millisecond)
	if _, err := s.Maintain(t.Context(), sink.Maintenance{Apply: true}); err == nil || !exists(t, entryPath(dir, 0)) {
		t.Fatalf("with a damaged checkpoint, the clean-up gave %v", err)
	}
	must(t, os.WriteFile(checkpoint, content, 0o600))
	settle(t, s)
	for _, name := range slices.Concat(gone, kept) {
		if exists(t, name) != slices.Contains(kept, name) {
			t.Errorf("%s is kept: %v", name, exists(t, name))
		}
	}
}

func TestAJobThatMayNotDeleteGoesOnCompacting(t *testing.T) {
	dir := t.TempDir()
	putEntry(t, dir, 0, longAgo, plainProtocol, metadata(rowFields, nothingKept))
	s := open(t, delta.Config{Store: &hookedStore{storeAt(t, dir), func(operation, name string) error {
		if operation == "delete" && !strings.HasSuffix(name, ".crc") {
			return fs.ErrPermission
		}
		return nil
	}}})
	for _, batches := range []int{12, 24} {
		must(t, fill(t, s, batches))
		keepTidy(t, s)()
	}
	if totals := s.Compactions(); totals.Failures == 0 || totals.Commits != 2 {
		t.Errorf("got %+v", totals)
	}
	wantTable(t, storeAt(t, dir), 2, upTo(24))
}

func TestMaintainDoesWhatItsPreviewSays(t *testing.T) {
	const day = 24 * time.Hour
	dir := t.TempDir()
	store := storeAt(t, dir)
	created := fmt.Sprintf(`"createdTime":%d,"format"`, time.Now().Add(-9*day).UnixMilli())
	putEntry(t, dir, 0, plainProtocol, strings.Replace(metadata(rowFields, nothingKept, "part"), `"format"`, created, 1))
	s := open(t, delta.Config{Path: dir, NoMaintenance: true})
	must(t, fill(t, s, 12))
	last := slices.MaxFunc(liveFiles(t, store), func(a, b *deltalog.Add) int { return strings.Compare(filepath.Base(a.Path), filepath.Base(b.Path)) })
	commitAs(t, store, "DELETE", deltalog.Action{Remove: last.Removal(time.Now().UnixMilli(), true)})
	underWay, err := stage(t, s, "job", row(t, 11))
	must(t, err)
	unique := func(form string) string { return fmt.Sprintf(form, uuid.NewString()) }
	gone := []string{
		filepath.Join(dir, deltalog.Unescape(last.Path)), plant(t, dir, unique("part=x/part-00001-%s-0-0.snappy.parquet"), 2*day),
		plant(t, dir, unique("deletion_vector_%s.bin"), 2*day), plant(t, dir, unique("_change_data/part=x/cdc-00000-%s.parquet"), 2*day),
	}
	kept := []string{
		plant(t, dir, unique("part-00001-backfill1-%s-0-0.snappy.parquet"), 2*day), plant(t, dir, "export.parquet", 2*day),
		plant(t, dir, unique("part-00001-%s-0-0.snappy.parquet"), 20*day), plant(t, dir, unique("_weir_deleted/%s.parquet"), 2*day),
	}
	time.Sleep(5 * time.Millisecond)

	before := allFiles(t, dir)
	m := sink.Maintenance{Job: "job", Memory: upkeepMemory}
	preview, err := s.Maintain(t.Context(), m)
	if must(t, err); !slices.Equal(before, allFiles(t, dir)) {
		t.Error("the preview changed files")
	}
	m.Apply = true
	done, err := s.Maintain(t.Context(), m)
	must(t, err)
	deleted := slices.DeleteFunc(before, func(name string) bool { return exists(t, name) })
	preview.Written.Bytes = done.Written.Bytes
	if !reflect.DeepEqual(preview, done) || done.Deleted != int64(len(deleted)) || done.Before.Count != 11 || done.Written.Count != 2 || len(done.Notes) != 3 {
		t.Errorf("the preview was %+v, and it did %+v and deleted %v", preview, done, deleted)
	}
	for _, name := range slices.Concat(gone, kept) {
		if exists(t, name) != slices.Contains(kept, name) {
			t.Errorf("%s is kept: %v", name, exists(t, name))
		}
	}
	must(t, underWay.commit())
	wantTable(t, store, 3, upTo(12))

	// The replaced files now have the only copy of some rows.
	must(t, os.Remove(filepath.Join(dir, deltalog.Unescape(liveFiles(t, store)[0].Path))))
	if done, err = s.Maintain(t.Context(), m); err != nil || done.Deleted > 0 || !strings.Contains(fmt.Sprint(done.Notes), "nothing is deleted") {
		t.Errorf("with a file missing, got %+v, %v", done, err)
	}
}

// audited returns the ids that an audit sees as offsets, and its findings.
func audited(t *testing.T, s *delta.Sink) (ids []int64, found audit.Findings) {
	t.Helper()
	request := audit.Request{Job: "job", Columns: audit.Columns{audit.OffsetColumn: "id"}, Workers: 1, Findings: &found}
	must(t, s.Audit(t.Context(), request, func(c audit.Content) error {
		err := c.Scan(t.Context(), func(r *audit.Row) { ids = append(ids, r.Offset) })
		if c.Rows != int64(len(ids)) {
			t.Errorf("it counts %d rows, and passes on %d", c.Rows, len(ids))
		}
		return err
	}))
	return slices.Sorted(slices.Values(ids)), found
}

func TestAnAuditSeesEachLiveRowWhileFilesAreReplacedAndDeleted(t *testing.T) {
	dir := t.TempDir()
	store := storeAt(t, dir)
	putEntry(t, dir, 0, vectorProtocol, metadata(rowFields, nothingKept))
	s := open(t, delta.Config{Path: dir})
	for batch := range 11 {
		must(t, write(t, s, "job", spread(t, batch*2, 2)))
	}
	must(t, s.Close())
	deleteRows(t, store, liveFiles(t, store)[1], 1)
	for _, auditor := range []*delta.Sink{s, open(t, delta.Config{Store: once(store, "get data", func() { settle(t, s) })})} {
		if ids, found := audited(t, auditor); !slices.Equal(ids, without(upTo(22), 3)) || found.Faults()+found.Counts[audit.NotChecked] > 0 {
			t.Errorf("it saw %v, and found %+v", ids, found.List)
		}
	}
	if files := glob(t, dir, "*.*"); len(files) != 1 {
		t.Errorf("the upkeep left %v", files)
	}
}

func TestATableOfTheLastReleaseGoesOnWholeUnderCompaction(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("../../cmd/weir/testdata/stored/v1/delta")))
	s := open(t, delta.Config{Path: dir})
	old, err := s.Receipt(t.Context(), "job")
	must(t, err)
	for range 9 {
		must(t, write(t, s, "another", record(t, "n INT", `{"n":9}`)))
	}
	rows := scanned(t, dir)
	tidy(t, s)
	wantRows(t, dir, rows)
	b := sink.Batch{Stamp: old.Stamp, After: old.BatchID, Schema: record(t, "n INT").Schema()}
	b.BatchID++
	txn, err := s.Begin(t.Context(), b)
	must(t, err)
	must(t, txn.Commit(t.Context(), sink.Outcome{}, nil))
	want, err := b.Next(old, sink.Outcome{})
	got, failure := open(t, delta.Config{Path: dir}).Receipt(t.Context(), "job")
	if must(t, errors.Join(err, failure)); !reflect.DeepEqual(got, want) || len(got.Positions) != 2 || len(liveFiles(t, storeAt(t, dir))) != 1 {
		t.Errorf("the receipt %+v became %+v", old, got)
	}
}

func TestAConvertedFileThatOthersReplacedIsKnownPastItsEntry(t *testing.T) {
	dir := t.TempDir()
	putEntry(t, dir, 0, plainProtocol, metadata(rowFields, nothingKept))
	converted, reused := plant(t, dir, "a.parquet", time.Hour), plant(t, dir, "b.parquet", time.Hour)
	putEntry(t, dir, 1, `{"commitInfo":{"operation":"OPTIMIZE","engineInfo":"Apache-Spark"}}`,
		`{"remove":{"path":"a.parquet","deletionTimestamp":1}}`, `{"remove":{"path":"b.parquet","deletionTimestamp":1}}`)
	s := open(t, delta.Config{Path: dir})
	must(t, fill(t, s, 12))
	settle(t, s)
	if _, found := audited(t, s); found.Faults() > 0 || exists(t, entryPath(dir, 1)) || !exists(t, converted) {
		t.Fatalf("the folder has %v, and the audit finds %+v", allFiles(t, dir), found.List)
	}
	plant(t, dir, "b.parquet", 0)
	_, err := s.Maintain(t.Context(), sink.Maintenance{Job: "job", Apply: true, Memory: 64 << 20})
	if must(t, err); exists(t, converted) || !exists(t, reused) {
		t.Errorf("the folder has %v", allFiles(t, dir))
	}
}
