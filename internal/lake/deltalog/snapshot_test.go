package deltalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/lake/parquetscan"
	"github.com/weir/weir/internal/storage"
)

func table(features, configuration string) string {
	const schema = `{"type":"struct","fields":[{"name":"p","type":"date"},{"name":"at","type":"timestamp"},{"name":"l","type":{"type":"array","elementType":"long"}},` +
		`{"name":"s","type":{"type":"struct","fields":[{"name":"d","type":"decimal(30,2)"},{"name":"t","type":"string"}]}}]}`
	return fmt.Sprintf(`{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"writerFeatures":[%s]}}
		{"metaData":{"id":"i","schemaString":%q,"partitionColumns":["p"],"configuration":{%s}}}`, features, schema, configuration)
}

func paths(t *testing.T, s *Snapshot) (all []string) {
	t.Helper()
	must(0, s.Files(t.Context(), func(f *Add) error { all = append(all, f.Path); return nil }))(t)
	slices.Sort(all)
	return all
}

func TestEveryVersionHasTheFilesOfAModel(t *testing.T) {
	r, l := rand.New(rand.NewPCG(1, 2)), newLog()
	commit(t, l, table("", `"delta.checkpointInterval":"7"`))
	live, models := map[string]string{}, [][]string{nil} // live has each file's vector
	for version := range 40 {
		var entry string
		for _, n := range r.Perm(8)[:3] {
			path := fmt.Sprint(n)
			if vector, there := live[path]; there {
				entry += fmt.Sprintf(`{"remove":{"path":%q%s}}`, path, vector)
				delete(live, path)
			}
			if r.IntN(3) > 0 {
				live[path] = fmt.Sprintf(`,"deletionVector":{"pathOrInlineDv":"%d"}`, version)
				entry += fmt.Sprintf(`{"add":{"path":%q%s}}`, path, live[path])
			}
		}
		commit(t, l, entry+`{"commitInfo":{}}`)
		models = append(models, slices.Sorted(maps.Keys(live)))
	}
	for version, want := range models {
		if got := paths(t, must(Open(t.Context(), l.store, int64(version)))(t)); !slices.Equal(got, want) {
			t.Errorf("version %d has %v, want %v", version, got, want)
		}
	}

	must(0, l.store.Delete(t.Context(), entryName(0)))(t)
	must(0, l.store.Delete(t.Context(), entryName(9)))(t)
	for _, version := range []int64{3, 10, 41} {
		if _, err := Open(t.Context(), l.store, version); !errors.Is(err, ErrNoVersion) {
			t.Errorf("version %d: %v", version, err)
		}
	}
	var changed []int64
	note := func(version int64, _ []Action) error { changed = append(changed, version); return nil }
	if err := l.Snapshot().Changes(t.Context(), 6, note); !errors.Is(err, ErrNoVersion) || !slices.Equal(changed, []int64{7, 8}) {
		t.Errorf("got the changes %v and %v", changed, err)
	}
	if _, err := Open(t.Context(), newLog().store, Latest); !errors.Is(err, ErrNoTable) {
		t.Errorf("got %v", err)
	}
}

func TestAV2CheckpointIsReadWithItsSidecars(t *testing.T) {
	l := newLog()
	put := func(name string, data []byte) { must(0, l.store.Put(t.Context(), name, data))(t) }
	for _, name := range []string{"a", "b c"} {
		put(Dir+"/_sidecars/"+name, toCheckpoint(t, []Action{{Add: &Add{Path: name}}}))
	}
	put(checkpoint{Version: 1, unique: "80a083e8.json"}.partName(1),
		[]byte(table("", "")+`{"checkpointMetadata":{"version":1}} {"sidecar":{"path":"a"}} {"sidecar":{"path":"s3://moved/_sidecars/b%20c"}}`))
	commit(t, l, `{"add":{"path":"d"}}`)
	want := []string{"a", "b c", "d"}
	if got := paths(t, l.Snapshot()); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}

	// Without its second sidecar, the entries give the rest, and no file twice.
	must(0, l.store.Delete(t.Context(), Dir+"/_sidecars/b c"))(t)
	if err := l.Snapshot().Files(t.Context(), func(*Add) error { return nil }); err == nil {
		t.Error("a missing sidecar went unnoticed")
	}
	put(entryName(0), []byte(table("", "")))
	put(entryName(1), []byte(`{"add":{"path":"a"}} {"add":{"path":"b c"}}`))
	if got := paths(t, l.Snapshot()); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestCheckpointsHaveTheFormThatTheTableAsksFor(t *testing.T) {
	const stats = `{"maxValues":{"at":"2026-01-02T03:04:05.678Z","s":{"d":1234567890123456789012345678.90}},` +
		`"minValues":{"s":{"t":""}},"nullCount":{"l":1,"s":{"d":0}},"numRecords":3,"tightBounds":false}`
	l := newLog()
	commit(t, l, table(`"v2Checkpoint","deletionVectors"`, `"delta.checkpointInterval":"1","delta.checkpointPolicy":"v2",`+
		`"delta.checkpoint.writeStatsAsStruct":"true","delta.checkpoint.writeStatsAsJson":"false"`))
	commit(t, l, fmt.Sprintf(`{"add":{"path":"a","partitionValues":{"p":"2026-01-02"},"stats":%q}}`, stats))
	commit(t, l, `{"commitInfo":{}}`) // whose checkpoint is made from the first
	data := must(l.store.Get(t.Context(), checkpoint{Version: 2}.partName(1)))(t)
	file := must(parquetscan.Open(bytes.NewReader(data), int64(len(data))))(t)
	got := fmt.Sprint(file.TypeOf("add", "stats"), file.TypeOf("add", partitionsParsed, "p"), file.TypeOf("checkpointMetadata", "version"))
	if got != "<nil> date32 int64" {
		t.Errorf("the types of stats, a parsed partition value and the V2 version are %s", got)
	}
	var restored []string
	must(0, l.Snapshot().Files(t.Context(), func(f *Add) error { restored = append(restored, *f.Stats); return nil }))(t)
	if !slices.Equal(restored, []string{stats}) {
		t.Errorf("got %s", restored)
	}
}

func TestATransactionIsHeldAgainstWhatOthersDidMeanwhile(t *testing.T) {
	for other, want := range map[string]string{
		`{"add":{"path":"c"}}`:    "",
		`{"remove":{"path":"b"}}`: "",
		`{"remove":{"path":"a"}} {"add":{"path":"a",` + vector + `}}`: "it removed a, or rows of it",
		table("", `"x":"y"`):          "its protocol, columns or properties",
		`{"add":{"path":"objected"}}`: "objected",
	} {
		l := newLog()
		commit(t, l, table("", "")+`{"add":{"path":"a"}} {"add":{"path":"b"}}`)
		var checked []int64
		raced := false
		tx := &Transaction{
			Read: l.Snapshot(),
			Check: func(version int64, actions []Action) error {
				checked = append(checked, version)
				if a := actions[0].Add; a != nil && a.Path == "objected" {
					return fmt.Errorf("%w: objected", ErrConflict)
				}
				return nil
			},
			Actions: func() ([]Action, error) {
				if !raced {
					raced = true
					commit(t, New(l.store, l.logger), other)
				}
				return []Action{{Remove: (&Add{Path: "a"}).Removal(1, true)}, {Change: &Change{Path: "feed"}}}, nil
			},
		}
		commit(t, l, `{"commitInfo":{}}`)
		switch err := l.Transact(t.Context(), tx); {
		case want != "":
			if !errors.Is(err, ErrConflict) || !strings.Contains(err.Error(), want) || tx.Offered() {
				t.Errorf("after %s: got %v, want %q", other, err, want)
			}
		case err != nil || !slices.Equal(checked, []int64{1, 2}) || slices.Contains(paths(t, l.Snapshot()), "a"):
			t.Errorf("after %s: got %v, having checked %v", other, err, checked)
		default:
			_, actions, err := l.readEntry(t.Context(), 3)
			var info struct{ IsBlindAppend *bool }
			if err != nil || json.Unmarshal(actions[0].CommitInfo, &info) != nil || *info.IsBlindAppend || actions[2].Change == nil {
				t.Errorf("the entry is %s: %v", must(formatEntry(actions))(t), err)
			}
		}
	}
}

// BenchmarkAMillionFiles reports the most memory that listing a checkpoint's files holds.
func BenchmarkAMillionFiles(b *testing.B) {
	const files = 1_000_000
	l, c := New(must(storage.Open(b.TempDir()))(b), slog.Default()), checkpoint{Version: 1}
	out := must(l.store.Stream(b.Context(), c.partName(1)))(b)
	w := must(newActionWriter(out, Head{}))(b)
	for _, a := range must(parseEntry([]byte(table("", ""))))(b) {
		must(0, w.write(a))(b)
	}
	for i := range files {
		stats := fmt.Sprintf(`{"numRecords":%d,"minValues":{"id":%d},"maxValues":{"id":%d},"nullCount":{"id":0}}`, i%999, i*7, i*9)
		must(0, w.write(Action{Add: &Add{Path: fmt.Sprintf("part-%032x.parquet", rand.Uint64()), PartitionValues: Texts{"p": new("2026-01-02")}, Stats: &stats}}))(b)
	}
	must(0, errors.Join(w.finish(), out.Close(), l.advanceHint(b.Context(), c)))(b)
	var most uint64
	for b.Loop() {
		n := 0
		must(0, must(Open(b.Context(), l.store, Latest))(b).Files(b.Context(), func(*Add) error {
			n++
			if n%(files/10) == 0 {
				var m runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&m)
				most = max(most, m.HeapAlloc)
			}
			return nil
		}))(b)
	}
	b.ReportMetric(float64(most)/(1<<20), "MiB")
}
