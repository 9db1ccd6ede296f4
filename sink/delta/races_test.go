package delta_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/delta"
)

// A slowReader lets a test come before each read of the files whose names have a prefix.
type slowReader struct {
	storage.Store
	prefix    string
	mu        sync.Mutex
	meanwhile func()
}

func (s *slowReader) Get(ctx context.Context, name string) ([]byte, error) {
	if strings.HasPrefix(name, s.prefix) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.meanwhile()
	}
	return s.Store.Get(ctx, name)
}

// compacted makes a table whose ten files have been merged, and returns those. They expire at once.
func compacted(t *testing.T, dir string) (replaced []*deltalog.Add) {
	t.Helper()
	store := storeAt(t, dir)
	putEntry(t, dir, 0, longAgo, plainProtocol, metadata(rowFields, ""))
	s := open(t, delta.Config{Path: dir})
	must(t, fill(t, s, 10))
	replaced = liveFiles(t, store)
	tidy(t, s)
	retain(t, store, "0 days")
	time.Sleep(5 * time.Millisecond) // retentions count in milliseconds
	return replaced
}

func retain(t *testing.T, store storage.Store, retention string) {
	t.Helper()
	m := *newest(t, store).Metadata
	m.Configuration["delta.deletedFileRetentionDuration"] = &retention
	commitAs(t, store, "SET TBLPROPERTIES", deltalog.Action{Metadata: &m})
}

func TestReplacedFilesStayWhileTheyHaveTheOnlyCopyOfTheirRows(t *testing.T) {
	for name, harm := range map[string]func(string) error{
		"missing": os.Remove, "cut short": func(file string) error { return os.Truncate(file, 20) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			replaced := compacted(t, dir)
			merged := filepath.Join(dir, liveFiles(t, storeAt(t, dir))[0].Path)
			content, err := os.ReadFile(merged)
			must(t, err)
			must(t, harm(merged))
			s := open(t, delta.Config{Path: dir})
			keepTidy(t, s)()
			u, err := s.Maintain(t.Context(), sink.Maintenance{Apply: true, Memory: upkeepMemory})
			must(t, err)
			if !exists(t, filepath.Join(dir, replaced[0].Path)) || s.Compactions().Failures == 0 || !strings.Contains(fmt.Sprint(u.Notes), "nothing is deleted") {
				t.Fatalf("the upkeep did %+v and %+v, and left %v", s.Compactions(), u, glob(t, dir, "*.parquet"))
			}
			must(t, os.WriteFile(merged, content, 0o600))
			settle(t, s)
			if files := glob(t, dir, "*.parquet"); len(files) != 1 {
				t.Errorf("after the repair, the upkeep left %v", files)
			}
		})
	}
}

func TestACleanUpSparesWhatTheTableHasComeToNeedMeanwhile(t *testing.T) {
	for name, meanwhile := range map[string]func(*testing.T, storage.Store, []*deltalog.Add){
		"a restore": func(t *testing.T, store storage.Store, replaced []*deltalog.Add) {
			commitAs(t, store, "RESTORE", deltalog.Action{Remove: liveFiles(t, store)[0].Removal(time.Now().UnixMilli(), true)}, deltalog.Action{Add: replaced[0]})
		},
		"a longer retention": func(t *testing.T, store storage.Store, _ []*deltalog.Add) { retain(t, store, "1 week") },
	} {
		for _, byHand := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", byHand), func(t *testing.T) {
				t.Parallel()
				dir := t.TempDir()
				store, replaced := storeAt(t, dir), compacted(t, dir)
				s := open(t, delta.Config{Store: &slowReader{
					Store: store, prefix: "_delta_log/_weir_cleanup", meanwhile: sync.OnceFunc(func() { meanwhile(t, store, replaced) }),
				}})
				if byHand {
					_, err := s.Maintain(t.Context(), sink.Maintenance{Apply: true, Memory: upkeepMemory})
					must(t, err)
				} else {
					tidy(t, s)
				}
				if !exists(t, filepath.Join(dir, replaced[0].Path)) {
					t.Error("the file is gone")
				}
			})
		}
	}
}

// Each commit of the other job replaces the file of deleted keys, and deletes the old one.
func TestAnUpsertGetsThroughBesideAJobThatKeepsDeleting(t *testing.T) {
	for name, c := range map[string]struct {
		indexed     bool
		batch, want []string
	}{
		"while it builds its index":  {false, []string{"1 2 b"}, []string{"1 2 b", "2 1 a"}},
		"while it reads stored rows": {true, []string{"1 2 same", "2 2 -"}, []string{"1 2 a"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := upserting(t, t.TempDir())
			other, sequence := open(t, config), 0
			deleteAnother := func() {
				sequence++
				if err := write(t, other, "other", changes(t, fmt.Sprint(9, sequence, " -"))); err != nil {
					t.Error(err)
				}
			}
			slow := &slowReader{Store: storeAt(t, config.Path), prefix: "part-", meanwhile: func() {}}
			config.Store = slow
			s := open(t, config)
			for id := 1; id <= 5; id++ {
				must(t, write(t, s, "job", changes(t, fmt.Sprint(id, 1, " a"))))
			}
			deleteAnother()
			if !c.indexed {
				s = open(t, config)
			}
			slow.meanwhile = deleteAnother
			must(t, write(t, s, "job", changes(t, c.batch...)))
			slow.meanwhile = func() {}
			must(t, write(t, s, "job", changes(t, "9 0 old", "2 0 old")))
			wantChanges(t, config.Path, append(c.want, "3 1 a", "4 1 a", "5 1 a")...)
		})
	}
}

func TestAPreviewOfAnUpsertOutlivesAFileOfDeletedKeys(t *testing.T) {
	config := upserting(t, t.TempDir())
	other := open(t, config)
	must(t, write(t, other, "other", changes(t, "9 1 -")))
	config.Store = &slowReader{Store: storeAt(t, config.Path), prefix: "_weir_deleted/", meanwhile: sync.OnceFunc(func() {
		if err := write(t, other, "other", changes(t, "9 2 -")); err != nil {
			t.Error(err)
		}
	})}
	a, err := stage(t, open(t, config), "job", changes(t, "1 1 a"))
	must(t, err)
	must(t, a.Txn.(sink.Rehearser).Rehearse(t.Context(), nil))
	must(t, a.Abort(t.Context()))
}
