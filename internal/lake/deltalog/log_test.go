package deltalog

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/lake/parquetscan"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/internal/storage/faultfs"
)

const (
	vector = `"deletionVector":{"storageType":"u","pathOrInlineDv":"x","offset":1,"sizeInBytes":2,"cardinality":3}`
	first  = `{"commitInfo":7}
{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":[],"writerFeatures":["a","b"]}}
{"metaData":{"id":"i","name":"","format":{"provider":"parquet"},"partitionColumns":["p"],"configuration":{"a":null,"delta.checkpointInterval":"1"}}}
{"txn":{"appId":"app","version":9,"lastUpdated":1}}
{"domainMetadata":{"domain":"d","configuration":"{}"}}
{"add":{"path":"p=a%3Ab/1","partitionValues":{"p":null},"size":1,"stats":"{}","tags":{}}}
{"add":{"path":"2","stats":"{}",` + vector + `}}
{"remove":{"path":"3","extendedFileMetadata":false}}
{"cdc":{"path":"ignored"}}`
)

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func toCheckpoint(t testing.TB, actions []Action) []byte {
	var file bytes.Buffer
	w := must(newActionWriter(&file, Head{}))(t)
	for _, a := range actions {
		must(0, w.write(a))(t)
	}
	must(0, w.finish())(t)
	return file.Bytes()
}

func fromCheckpoint(data []byte, use func(Action) error) error {
	file, err := parquetscan.Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return err
	}
	return readActions(context.Background(), file, everything, use)
}

func collect(into *[]Action) func(Action) error {
	return func(a Action) error { *into = append(*into, a); return nil }
}

func newLog() *Log {
	return New(storage.NewDisk(faultfs.New(), "/lake/table"), slog.New(slog.DiscardHandler))
}

func commit(t *testing.T, l *Log, entry string) {
	t.Helper()
	must(0, l.Refresh(t.Context()))(t)
	must(0, l.Commit(t.Context(), must(parseEntry([]byte(entry)))(t)))(t)
	l.Wait()
}

// FuzzEntry checks that whatever parses comes back from an entry and from a checkpoint.
func FuzzEntry(f *testing.F) {
	f.Add([]byte(first))
	f.Add([]byte("\uFEFF" + strings.ReplaceAll(first, "\n", "\r\n\r\n")))
	f.Fuzz(func(t *testing.T, data []byte) {
		actions, err := parseEntry(data)
		if err != nil {
			return
		}
		head := emptyHead()
		head.applyEntry(0, data, actions)
		for i := range actions {
			actions[i].CommitInfo = nil
		}
		if got := must(parseEntry(must(formatEntry(actions))(t)))(t); !reflect.DeepEqual(got, actions) {
			t.Fatalf("an entry gave back %s", must(formatEntry(got))(t))
		}
		for i := range actions {
			actions[i].Change, actions[i].Checkpoint, actions[i].Sidecar = nil, nil, nil
		}
		got := []Action{}
		must(0, fromCheckpoint(toCheckpoint(t, actions), collect(&got)))(t)
		if !reflect.DeepEqual(got, slices.DeleteFunc(actions, func(a Action) bool { return a.subject() == "" })) {
			t.Fatalf("a checkpoint gave back %s", must(formatEntry(got))(t))
		}
	})
}

func TestACheckpointKeepsTheNewestActionOnEachSubject(t *testing.T) {
	l := newLog()
	commit(t, l, first)
	commit(t, l, `{"add":{"path":"4"}}`)
	commit(t, l, fmt.Sprintf(`{"txn":{"appId":"app","version":2}} {"domainMetadata":{"domain":"d","removed":true}}
		{"remove":{"path":"p=a:b/1","deletionTimestamp":%d}} {"remove":{"path":"2"}} {"add":{"path":"3"}}
		{"remove":{"path":"4","deletionTimestamp":1}}`, time.Now().UnixMilli()))
	hint := must(l.readHint(t.Context()))(t)
	var actions []Action
	must(0, l.readCheckpoint(t.Context(), hint, everything, collect(&actions)))(t)
	var got []string
	for _, a := range actions {
		switch {
		case a.Txn != nil:
			got = append(got, fmt.Sprint("txn ", a.Txn.Version))
		case a.Remove != nil:
			got = append(got, "gone "+a.Remove.Path)
		default:
			got = append(got, a.subject()[2:])
		}
	}
	want := []string{"2\x00ux@1", "3", "gone 2", "gone p=a:b/1", "metaData", "protocol", "txn 2"}
	if slices.Sort(got); !slices.Equal(got, want) || hint != (checkpoint{Version: 2, Size: 7}) {
		t.Errorf("checkpoint %+v holds %q, want %q", hint, got, want)
	}
}

// A stalledStore never answers a write of a checkpoint.
type stalledStore struct{ storage.Store }

func (s stalledStore) Create(ctx context.Context, name string, data []byte) error {
	if strings.HasSuffix(name, ".parquet") {
		<-ctx.Done()
		return ctx.Err()
	}
	return s.Store.Create(ctx, name, data)
}

func TestAnAbandonedJobDoesNotWaitForAStalledCheckpoint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLog()
		commit(t, l, first)
		l.store = stalledStore{l.store}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		began := time.Now()
		must(0, l.Commit(ctx, must(parseEntry([]byte(`{"add":{"path":"4"}}`)))(t)))(t)
		if l.Wait(); time.Since(began) != time.Minute {
			t.Errorf("it waited %s, want until the context ended", time.Since(began))
		}
	})
}

func TestOnlyACompleteMultiPartCheckpointIsRead(t *testing.T) {
	l, actions := newLog(), must(parseEntry([]byte(first)))(t)
	whole, torn := checkpoint{Version: 5, Parts: 2}, checkpoint{Version: 6, Parts: 2}
	for name, data := range map[string][]byte{
		whole.partName(1): toCheckpoint(t, actions[:3]), whole.partName(2): toCheckpoint(t, actions[3:]),
		torn.partName(1): toCheckpoint(t, actions[:3]), entryName(6): []byte(`{"commitInfo":{}}`),
	} {
		must(0, l.store.Put(t.Context(), name, data))(t)
	}
	commit(t, l, `{"add":{"path":"4"}}`)
	if hint := must(l.readHint(t.Context()))(t); l.Txns["app"] != 9 || hint != (checkpoint{Version: 7, Size: 8}) {
		t.Errorf("the head is %+v, and the checkpoint %+v", l.Head, hint)
	}
}

func TestADamagedCheckpointIsAnErrorAndNoPanic(t *testing.T) {
	file, refused := toCheckpoint(t, must(parseEntry([]byte(first)))(t)), 0
	for at := 0; at < len(file); at += 13 {
		harmed := bytes.Clone(file)
		harmed[at] ^= 1 << (at % 7)
		if fromCheckpoint(harmed, func(Action) error { return nil }) != nil {
			refused++
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

func TestTombstonesExpireOnlyUnderARetentionThatIsUnderstood(t *testing.T) {
	for text, hours := range map[string]int64{"1 week": 168, "INTERVAL 1 Day 2 hours": 26, "0 seconds": 0, "2 weeks": 336} {
		if age := time.Since(expiry(text)); age.Round(time.Hour) != time.Duration(hours)*time.Hour {
			t.Errorf("%q is read as %s", text, age)
		}
	}
	for _, text := range []string{"interval", "1 month", "-1 day", "1", "2147483647 weeks"} {
		if !expiry(text).IsZero() {
			t.Errorf("under %q, tombstones expire", text)
		}
	}
}
