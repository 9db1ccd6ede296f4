package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/sink"
)

var space = flow.Space{1, 0}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func keyOf(n, batch int) []byte {
	return append(binary.BigEndian.AppendUint64(space[:], uint64(n)<<16), byte(batch))
}

// commitKeys stores n keys for a batch, in two runs.
func commitKeys(t *testing.T, s flow.Store, batch, n int) error {
	changes := s.Begin()
	defer changes.Discard()
	for half := range 2 {
		run := changes.NewRun()
		for i := half * n / 2; i < (half+1)*n/2; i++ {
			if err := run.Put(keyOf(i, batch), make([]byte, 1000)); err != nil {
				return err
			}
		}
		if err := run.Close(); err != nil {
			return err
		}
	}
	return changes.Commit(t.Context(), fmt.Append(nil, batch))
}

// summary gives the stamp, and the number of keys of each batch.
func summary(t *testing.T, s flow.Store) string {
	stamp, err := s.Stamp()
	must(t, err)
	c, err := s.NewCursor(space)
	must(t, err)
	counts := map[byte]int{}
	for ok := c.From(space[:]); ok; ok = c.Next() {
		counts[c.Key()[len(c.Key())-1]]++
	}
	must(t, c.Close())
	return fmt.Sprint(string(stamp), " ", counts)
}

// Few keys go through Pebble's log, and many become tables.
var sizes = []int{10, 600}

func TestAPowerCutAtAnyWriteLeavesWholeBatches(t *testing.T) {
	for _, n := range sizes {
		disk := vfs.NewCrashableMem()
		// A cut is the disk at some write, and how many batches had been committed by then.
		type cut struct {
			disk      *vfs.MemFS
			committed int64
		}
		cuts := make(chan cut, 10_000)
		var committed atomic.Int64
		watched := errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && op.Kind != errorfs.OpFileWrite {
				promised := committed.Load()
				cuts <- cut{disk.CrashClone(vfs.CrashCloneCfg{}), promised}
			}
			return nil
		}))
		s, err := folder{"/cp/weir/state", watched}.Open(t.Context(), flow.Use{})
		must(t, err)
		for batch := 1; batch <= 2; batch++ {
			must(t, commitKeys(t, s, batch, n))
			committed.Add(1)
		}
		must(t, s.Sweep(t.Context(), space[:], space.End(), func(key []byte) bool { return key[len(key)-1] == 2 }))
		committed.Add(1)
		must(t, s.Close())
		close(cuts)

		stages := []string{" map[]", fmt.Sprintf("1 map[1:%d]", n), fmt.Sprintf("2 map[1:%d 2:%[1]d]", n), fmt.Sprintf("2 map[2:%d]", n), ""}
		seen := map[string]bool{}
		for c := range cuts {
			s, err := folder{"/cp/weir/state", c.disk}.Open(t.Context(), flow.Use{})
			must(t, err)
			got := summary(t, s)
			if seen[got] = true; got != stages[c.committed] && got != stages[c.committed+1] {
				t.Fatalf("after %d commits of %d keys, a power cut leaves %q", c.committed, n, got)
			}
			must(t, s.Close())
		}
		if len(seen) != 4 {
			t.Errorf("the cuts left only %v", seen)
		}
	}
}

func TestAFullDiskIsAnErrorAndLeavesAWholeBatch(t *testing.T) {
	for _, n := range sizes {
		for failAt, fired := int64(1), true; fired; failAt++ {
			disk := vfs.NewCrashableMem()
			var left atomic.Int64
			faulty := errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
				if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && left.Add(-1) == 0 {
					return syscall.ENOSPC
				}
				return nil
			}))
			s, err := folder{"/cp/weir/state", faulty}.Open(t.Context(), flow.Use{})
			must(t, err)
			must(t, commitKeys(t, s, 1, 2))
			left.Store(failAt)
			err = commitKeys(t, s, 2, n)
			fired = left.Swap(0) <= 0
			after := disk.CrashClone(vfs.CrashCloneCfg{})
			_ = s.Close() // it may repeat the failure

			s, openErr := folder{"/cp/weir/state", after}.Open(t.Context(), flow.Use{})
			must(t, openErr)
			if got := summary(t, s); got != fmt.Sprintf("2 map[1:2 2:%d]", n) && (err == nil || got != "1 map[1:2]") {
				t.Fatalf("write %d of %d keys failed; the commit gave %v and left %q", failAt, n, err, got)
			}
			must(t, s.Close())
		}
	}
}

func TestOneProcessHoldsTheStateAndOthersMayLook(t *testing.T) {
	checkpoint := filepath.Join(t.TempDir(), "new")
	place, err := Open(checkpoint)
	must(t, err)
	if stamp, err := place.Peek(t.Context()); stamp != nil || err != nil {
		t.Fatalf("a new state has %q, %v", stamp, err)
	}
	if _, err := os.Stat(checkpoint); err == nil {
		t.Fatal("looking created the checkpoint")
	}
	s, err := place.Open(t.Context(), flow.Use{})
	must(t, err)
	must(t, commitKeys(t, s, 7, 2))
	if _, err := place.Open(t.Context(), flow.Use{Fresh: true}); !errors.Is(err, sink.ErrFenced) {
		t.Fatalf("a second Open gave %v", err)
	}
	if stamp, err := place.Peek(t.Context()); string(stamp) != "7" || err != nil {
		t.Fatalf("a look gave %q, %v", stamp, err)
	}
	must(t, s.Close())
}

func TestDamagedStateIsAnErrorUntilItIsGivenUp(t *testing.T) {
	for _, damaged := range []string{"MANIFEST-*", "*.sst"} {
		place, err := Open(t.TempDir())
		must(t, err)
		s, err := place.Open(t.Context(), flow.Use{})
		must(t, err)
		must(t, errors.Join(commitKeys(t, s, 1, sizes[1]), s.Close()))
		paths, _ := filepath.Glob(filepath.Join(place.String(), dbName, damaged))
		for _, path := range paths {
			data, err := os.ReadFile(path)
			must(t, err)
			copy(data[8:], "damaged")
			must(t, os.WriteFile(path, data, 0o600))
		}
		if s, err = place.Open(t.Context(), flow.Use{}); err == nil {
			var stamp []byte
			if stamp, err = s.Stamp(); err == nil && stamp == nil {
				err = fmt.Errorf("%s has no stamp, which the engine refuses", place)
			}
			must(t, s.Close())
		}
		if err == nil || !strings.Contains(err.Error(), place.String()) {
			t.Errorf("damage to %s gave %v", damaged, err)
		}
		s, err = place.Open(t.Context(), flow.Use{Fresh: true})
		must(t, err)
		if got := summary(t, s); got != " map[]" {
			t.Errorf("fresh state holds %q", got)
		}
		must(t, s.Close())
	}
}
