package deltalog

import (
	"crypto/rand"
	"encoding/hex"
	"io"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/internal/storage"
)

func newLogOnDisk(t *testing.T) *Log {
	return New(must(storage.Open(t.TempDir()))(t), slog.New(slog.DiscardHandler))
}

// A heapWatcher notes the most live memory as a file is written to it.
type heapWatcher struct{ written, looked, peak int64 }

func liveHeap() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func (w *heapWatcher) Write(p []byte) (int, error) {
	if w.written += int64(len(p)); w.written-w.looked > 2<<20 {
		w.looked, w.peak = w.written, max(w.peak, liveHeap())
	}
	return len(p), nil
}

func TestACheckpointPassesThroughLittleMemory(t *testing.T) {
	const tombstones, pathBytes = 64_000, 1000
	l, old := newLogOnDisk(t), checkpoint{Version: 0}
	must(0, storage.CreateFrom(t.Context(), l.store, old.partName(1), func(out io.Writer) error {
		w, noise := must(newActionWriter(out, Head{}))(t), make([]byte, pathBytes/2)
		for _, a := range must(parseEntry([]byte(first)))(t) {
			must(0, w.write(a))(t)
		}
		for range tombstones {
			must(rand.Read(noise))(t)
			must(0, w.write(Action{Remove: &Remove{Path: hex.EncodeToString(noise)}}))(t)
		}
		return w.finish()
	}))(t)
	must(0, l.store.Put(t.Context(), entryName(1), []byte(`{"add":{"path":"4"}}`)))(t)
	must(0, l.Refresh(t.Context()))(t)

	before, out := liveHeap(), &heapWatcher{}
	rows := must(l.merge(t.Context(), old, l.Head, out))(t)
	if held := out.peak - before; rows != tombstones+8 || out.written < tombstones*pathBytes*9/10 || held > out.written/2 {
		t.Errorf("it held %d bytes to write %d actions in %d", held, rows, out.written)
	}
	t.Logf("held %d bytes of %d", out.peak-before, out.written)

	strays := must(l.Snapshot().Unlisted(t.Context(), []string{"z", "3", "p=a:b/1", "4", "a"}))(t)
	if !slices.Equal(strays, []string{"z", "a"}) {
		t.Errorf("the log does not list %v", strays)
	}
}

func TestACommitsShareOfCheckpointsDoesNotGrowWithTheTable(t *testing.T) {
	l := newLog()
	l.Metadata = &Metadata{}
	for _, perCommit := range []int64{8, 200} {
		l.builder.commits, l.builder.actions = 3, 3*perCommit
		for l.hint.Size = 100; l.hint.Size <= 100_000_000; l.hint.Size *= 10 {
			interval := l.checkpointInterval()
			if share := l.hint.Size / interval; share > 101*perCommit {
				t.Errorf("a commit of %d actions rewrites %d of %d", perCommit, share, l.hint.Size)
			}
			if interval > 1000 && interval*perCommit > l.hint.Size/100 {
				t.Errorf("readers replay %d commits of %d actions after a checkpoint of %d", interval, perCommit, l.hint.Size)
			}
		}
	}
}

func TestCleanUpTakesWhatAKilledCheckpointLeft(t *testing.T) {
	l := newLogOnDisk(t)
	commit(t, l, first)
	const old, recent = Dir + "/.00000000000000000007.checkpoint.parquet.AB2.tmp", Dir + "/.00000000000000000008.checkpoint.parquet.CD3.tmp"
	for name, age := range map[string]time.Duration{old: 72 * time.Hour, recent: time.Hour} {
		must(0, l.store.Put(t.Context(), name, nil))(t)
		must(0, os.Chtimes(l.store.Path(name), time.Time{}, time.Now().Add(-age)))(t)
	}
	names, _, err := must(l.Snapshot().History(t.Context()))(t).Expired(t.Context(), 0, 10)
	if err != nil || !slices.Equal(names, []string{old}) {
		t.Errorf("it would delete %v (%v)", names, err)
	}
}
