package parquet_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/lake/parquetscan"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/internal/storage/faultfs"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/audit"
	"github.com/weir/weir/sink/parquet"
	"github.com/weir/weir/source"
)

// A folder is one in memory, into which each batch puts the next id.
type folder struct {
	*testing.T
	disk *faultfs.Disk
	next int64
}

func newFolder(t *testing.T) *folder { return &folder{T: t, disk: faultfs.New()} }

func (f *folder) store() storage.Store { return storage.NewDisk(f.disk, "/disk") }

func (f *folder) config(store storage.Store) parquet.Config {
	return parquet.Config{Store: store, PartitionBy: []string{"part"}}
}

func (f *folder) open() *parquet.Sink { return open(f, f.config(f.store())) }

func (f *folder) row(id int64) arrow.Record {
	return record(f, "id BIGINT, part INT", fmt.Sprintf(`{"id":%d,"part":%d}`, id, id%2))
}

func (f *folder) fill(s sink.Sink, batches int) {
	f.Helper()
	for range batches {
		must(f, write(f, s, f.row(f.next)))
		f.next++
	}
}

func (f *folder) count(part string) (n int) {
	for name := range f.disk.Files() {
		if strings.Contains(name, part) {
			n++
		}
	}
	return n
}

// ids gives those that a reader sees, sorted.
func (f *folder) ids() (ids []int64) {
	f.Helper()
	for name, content := range f.disk.Files() {
		if !strings.HasSuffix(name, ".parquet") {
			continue
		}
		file, err := parquetscan.Open(bytes.NewReader(content), int64(len(content)))
		must(f, err)
		must(f, file.Records(f.Context(), parquetscan.Options{}, func(rec arrow.Record, _ int64) error {
			ids = append(ids, rec.Column(0).(*array.Int64).Int64Values()...)
			return nil
		}))
	}
	slices.Sort(ids)
	return ids
}

func findings(t *testing.T, s *parquet.Sink) (found audit.Findings, rows int64) {
	t.Helper()
	must(t, s.Audit(t.Context(), audit.Request{Job: "job", Workers: 1, Findings: &found}, func(c audit.Content) error {
		rows = c.Rows
		return nil
	}))
	return found, rows
}

func (f *folder) wantClean() {
	f.Helper()
	if found, rows := findings(f.T, f.open()); found.Faults() > 0 || rows != f.next {
		f.Fatalf("the audit counts %d rows of %d, and finds %+v", rows, f.next, found.List)
	}
}

func (f *folder) wantEachIDOnce() {
	f.Helper()
	ids := f.ids()
	if int64(len(ids)) != f.next || len(slices.Compact(ids)) != int(f.next) || ids[f.next-1] != f.next-1 {
		f.Fatalf("the folder has %v, want the ids below %d", f.ids(), f.next)
	}
	f.wantClean()
}

func maintain(t *testing.T, s *parquet.Sink, apply bool) (sink.Upkeep, error) {
	return s.Maintain(t.Context(), sink.Maintenance{Job: "job", Apply: apply, Memory: 64 << 20})
}

func TestManifestsStayFewAndStillAccountForEveryFile(t *testing.T) {
	f := newFolder(t)
	counter := f.open()
	for range 7 {
		f.fill(f.open(), 93)
		if n := f.count("/_weir/"); n > 205 {
			t.Fatalf("%d files under _weir after %d batches", n, f.next)
		}
		if files, err := counter.CountFiles(t.Context(), "job"); err != nil || files.Count != f.next {
			t.Fatalf("counted %+v (%v) after %d batches", files, err, f.next)
		}
	}
	f.wantEachIDOnce()
}

// A pauser lets others go on just before its store's nth operation on a manifest or the archive.
type pauser struct {
	storage.Store
	countdown int
	meanwhile func()
}

func (p *pauser) step(name string) {
	if strings.HasPrefix(name, "_weir/jobs") || strings.HasPrefix(name, "_weir/archive") {
		if p.countdown--; p.countdown == 0 {
			p.meanwhile()
		}
	}
}

func (p *pauser) Exists(ctx context.Context, name string) (bool, error) {
	p.step(name)
	return p.Store.Exists(ctx, name)
}

func (p *pauser) List(ctx context.Context, dir string) ([]string, error) {
	p.step(dir)
	return p.Store.List(ctx, dir)
}

func (p *pauser) Create(ctx context.Context, name string, data []byte) error {
	p.step(name)
	return p.Store.Create(ctx, name, data)
}

func TestAWriterPausedAtAnyPointAddsNothingWhenItWakes(t *testing.T) {
	for n, paused := 1, true; paused; n++ {
		f := newFolder(t)
		f.fill(f.open(), 3)
		p := &pauser{Store: f.store()}
		stale, err := stage(t, open(t, f.config(p)), "job", 1<<20, f.row(3))
		must(t, err)
		paused, p.countdown = false, n
		p.meanwhile = func() {
			live := f.open()
			r, err := live.Receipt(t.Context(), "job")
			must(t, err)
			paused, f.next = true, r.BatchID+1
			f.fill(live, 210)
			_, err = maintain(t, live, true)
			must(t, err)
		}
		if err := stale.commit(t); !paused {
			must(t, err)
			break
		} else if !errors.Is(err, sink.ErrFenced) {
			t.Fatalf("paused at operation %d, the writer got %v", n, err)
		}
		must(t, stale.Abort(t.Context()))
		f.wantEachIDOnce()
		must(t, f.open().Recover(t.Context(), "job"))
	}
}

func TestTheManifestOfAStaleWriterThatDiedCountsForNothing(t *testing.T) {
	f := newFolder(t)
	f.fill(f.open(), 3)
	p := &pauser{Store: f.store()}
	stale, err := stage(t, open(t, f.config(p)), "job", 1<<20, f.row(-1))
	must(t, err)
	left := f.disk.Files()
	must(t, stale.commit(t))
	for name, content := range f.disk.Files() {
		if left[name] == nil && !strings.Contains(name, "_weir/") {
			must(t, f.disk.Remove(name))
		} else if left[name] == nil {
			left[name] = content
			must(t, f.disk.Remove(name))
		}
	}
	f.fill(f.open(), 210)
	for name, content := range left {
		if strings.HasSuffix(name, ".tmp") || strings.HasSuffix(name, "03.json") {
			must(t, f.store().Put(t.Context(), strings.TrimPrefix(name, "/disk/"), content))
		}
	}
	must(t, f.open().Recover(t.Context(), "job"))
	f.wantEachIDOnce()
	f.fill(f.open(), 100)
	if f.count(".tmp") > 0 || f.count("0003.json") > 0 {
		t.Fatal("the stale writer's files are still there")
	}
}

func TestASlowBalancedWorkerCommitsAfterTheArchiveHasPassedItsSlot(t *testing.T) {
	f := newFolder(t)
	c := parquet.Config{Store: f.store()}
	must(t, stageMoveIn(t, c, 0, 0, 1, 0).commit(t))
	slow, overtaken := stageMoveIn(t, c, 1, 0, 1, 1), stageMoveIn(t, c, 0, 1, 2, -1)
	for f.next = 2; f.next < 230; f.next++ {
		must(t, stageMoveIn(t, c, 0, f.next-1, f.next, f.next).commit(t))
	}
	if err := overtaken.commit(t); !errors.Is(err, sink.ErrFenced) {
		t.Fatalf("the overtaken worker got %v", err)
	}
	must(t, overtaken.Abort(t.Context()))
	must(t, slow.commit(t))
	f.wantEachIDOnce()
}

func TestAManifestStoresOnlyThePositionsThatChanged(t *testing.T) {
	f, random := newFolder(t), rand.New(rand.NewPCG(1, 2))
	s, want := f.open(), map[sink.Key]sink.Position{}
	key := func(n int) sink.Key { return sink.Key{Partition: source.Partition{Topic: fmt.Sprint("topic-", n)}} }
	for id := range int64(215) {
		b := sink.Batch{Stamp: sink.Stamp{Job: "job", BatchID: id}, After: id - 1, Schema: f.row(0).Schema()}
		topics := []int{random.IntN(320)}
		if id == 0 {
			topics = random.Perm(300)
		}
		for _, n := range topics {
			from, known := want[key(n)]
			want[key(n)] = sink.Position{Offset: from.Offset + 1}
			b.Moves = append(b.Moves, sink.Move{Key: key(n), New: !known, From: from, To: want[key(n)]})
		}
		txn, err := s.Begin(t.Context(), b)
		must(t, err)
		must(t, txn.Commit(t.Context(), sink.Outcome{}, nil))
		if id%25 > 1 {
			continue
		}
		s = f.open()
		if r, err := s.Receipt(t.Context(), "job"); err != nil || !reflect.DeepEqual(r.Positions, want) {
			t.Fatalf("after batch %d, a new process reads other positions (%v)", id, err)
		}
	}
	for name, content := range f.disk.Files() {
		if strings.Contains(name, "/jobs/") && !strings.HasSuffix(name, "00.json") && len(content) > 600 {
			t.Fatalf("%s has %d bytes", name, len(content))
		}
	}
}

func TestTheSlotThatTheFirstReleaseWouldTakeNextIsNeverFreed(t *testing.T) {
	f := newFolder(t)
	f.fill(f.open(), 5)
	for name, content := range f.disk.Files() {
		if strings.Contains(name, "/jobs/") {
			must(t, f.store().Put(t.Context(), strings.TrimPrefix(name, "/disk/"), bytes.Replace(content, []byte(`"version":2`), []byte(`"version":1`), 1)))
		}
	}
	f.fill(f.open(), 400)
	if f.count("0005.json") != 1 || f.count("0004.json")+f.count("0006.json") != 0 {
		t.Fatal("another manifest than the first of version 2 has been kept")
	}
	f.wantEachIDOnce()
}

func TestALossOfManifestsBesideTheArchiveIsNamed(t *testing.T) {
	f := newFolder(t)
	f.fill(f.open(), 200)
	for name := range f.disk.Files() {
		if strings.Contains(name, "/jobs/") {
			must(t, f.disk.Remove(name))
		}
	}
	_, err := f.open().Receipt(t.Context(), "job")
	wantError(t, err, "has lost the job's manifests from number 100 on")
}

func TestAFaultAtAnyPointOfPruningLosesNothing(t *testing.T) {
	start := newFolder(t)
	start.fill(start.open(), 299)
	for n, fired := 0, true; fired; n += 1 + n/12 {
		f := &folder{T: t, disk: faultfs.New(), next: start.next}
		for name, content := range start.disk.Files() {
			must(t, f.store().Put(t.Context(), strings.TrimPrefix(name, "/disk/"), content))
		}
		a, err := stage(t, f.open(), "job", 1<<20, f.row(f.next))
		must(t, err)
		f.disk.FailAt(n, faultfs.Killed)
		_ = a.commit(t)
		fired = f.disk.Heal()
		f.disk.Crash()
		s := f.open()
		r, err := s.Receipt(t.Context(), "job")
		must(t, errors.Join(err, s.Recover(t.Context(), "job")))
		f.next = r.BatchID + 1
		f.fill(s, 1)
		f.wantEachIDOnce()
	}
}

func TestAFaultAtAnyPointOfACompactionLosesAndRepeatsNothing(t *testing.T) {
	for _, fault := range []faultfs.Fault{faultfs.Refused, faultfs.ReplyLost, faultfs.Killed} {
		for n, fired := 0, true; fired; n += faultfs.Stride() {
			f := newFolder(t)
			f.fill(f.open(), 5)
			f.disk.FailAt(n, fault)
			_, err := maintain(t, f.open(), true)
			if fired = f.disk.Heal(); !fired {
				must(t, err)
			}
			if fault == faultfs.Killed {
				f.disk.Crash()
			}
			if ids := f.ids(); len(slices.Compact(slices.Clone(ids))) != len(ids) {
				t.Fatalf("after operation %d was %s, readers see %v", n, fault, ids)
			}
			f.wantClean()
			must(t, f.open().Recover(t.Context(), "job"))
			f.wantEachIDOnce()
			_, err = maintain(t, f.open(), true)
			if must(t, err); f.count(".parquet") != 2 {
				t.Fatalf("after operation %d was %s, %d files are left", n, fault, f.count(".parquet"))
			}
		}
	}
}

func TestCompactionKeepsValuesAndColumnsAndSparesDamage(t *testing.T) {
	dir := t.TempDir()
	s := open(t, parquet.Config{Path: dir, OnSchemaChange: sink.AddColumns})
	const narrow = "id BIGINT NOT NULL, t TINYINT, d DECIMAL(30,2), at TIMESTAMP, local TIMESTAMP_NTZ, day DATE, f FLOAT, b BINARY, " +
		"m MAP<STRING, ARRAY<STRUCT<x: INT>>>"
	const values = `"t":-3,"d":1.25,"at":"1500-01-01T00:00:00.000001Z","local":"2026-01-01T00:00:00","day":"0001-01-01","f":0.1,"b":"AAE=","m":{"k":[{"x":1},null]}`
	for id := range 7 {
		schema, more := narrow, ""
		if id%2 == 1 {
			schema, more = narrow+", extra STRING", `,"extra":"e"`
		}
		must(t, write(t, s, record(t, schema, fmt.Sprintf(`{"id":%d,%s%s}`, id, values, more), fmt.Sprintf(`{"id":%d}`, id+10))))
	}
	byID := func() map[any]any {
		rows := map[any]any{}
		for _, row := range read(t, dir)["."] {
			rows[row["id"]] = row
		}
		return rows
	}
	before, first := byID(), filepath.Join(dir, files(t, dir, ".parquet")[0])
	content, err := os.ReadFile(first)
	must(t, errors.Join(err, os.WriteFile(first, append([]byte("X"), content[1:]...), 0o600)))

	if u, err := maintain(t, s, false); err != nil || u.Compacted.Count != 7 || len(files(t, dir, ".parquet")) != 7 {
		t.Fatalf("the preview gives %+v (%v)", u, err)
	}
	u, err := maintain(t, s, true)
	if err != nil || u.Compacted.Count != 6 || u.Written.Count != 2 || !strings.Contains(strings.Join(u.Notes, ""), first+" is damaged") {
		t.Fatalf("got %+v (%v)", u, err)
	}
	must(t, os.WriteFile(first, content, 0o600))
	if after := byID(); !reflect.DeepEqual(after, before) {
		t.Fatalf("the rows were %v, and are %v", before, after)
	}
	if counted, err := s.CountFiles(t.Context(), "job"); err != nil || counted.Count != 3 {
		t.Fatalf("counted %+v (%v)", counted, err)
	}
}

func TestAnAuditNeverDisownsWhatMayBeTheOnlyCopy(t *testing.T) {
	dir := t.TempDir()
	s := open(t, parquet.Config{Path: dir})
	must(t, write(t, s, record(t, "id BIGINT", `{"id":1}`)))
	must(t, os.Rename(filepath.Join(dir, files(t, dir, ".parquet")[0]), filepath.Join(dir, "compacted.parquet")))
	found, _ := findings(t, s)
	if last := found.List[len(found.List)-1]; last.Kind != audit.ForeignFile || !strings.Contains(last.Message, "keep it") {
		t.Fatalf("the audit finds %+v", found.List)
	}
}
