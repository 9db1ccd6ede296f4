package state

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/internal/storage/faultfs"
	"github.com/weir/weir/sink"
)

// A bucket is an object store in memory.
type bucket struct {
	storage.Store
	t    *testing.T
	disk *faultfs.Disk
	// before, if set, runs ahead of each call that changes something.
	before atomic.Pointer[func(verb, name string)]
	// sent and fetched count the bytes of parts.
	sent, fetched atomic.Int64
}

func newBucket(t *testing.T) *bucket {
	logger := slog.Default()
	slog.SetDefault(slog.New(slog.DiscardHandler))
	t.Cleanup(func() { slog.SetDefault(logger) })
	disk := faultfs.New()
	return &bucket{Store: storage.NewDisk(disk, "/bucket"), t: t, disk: disk}
}

func (*bucket) Path(name string) string { return "mem://bucket/" + name }

func (b *bucket) announce(verb, name string) {
	if before := b.before.Load(); before != nil {
		(*before)(verb, name)
	}
}

func (b *bucket) Get(ctx context.Context, name string) ([]byte, error) {
	data, err := b.Store.Get(ctx, name)
	if strings.Contains(name, partDir) {
		b.fetched.Add(int64(len(data)))
	}
	return data, err
}

func (b *bucket) Put(ctx context.Context, name string, data []byte) error {
	b.announce("put", name)
	b.sent.Add(int64(len(data)))
	return b.Store.Put(ctx, name, data)
}

func (b *bucket) Create(ctx context.Context, name string, data []byte) error {
	b.announce("create", name)
	return b.Store.Create(ctx, name, data)
}

func (b *bucket) Delete(ctx context.Context, name string) error {
	b.announce("delete", name)
	return b.Store.Delete(ctx, name)
}

func (b *bucket) names(dir string) (names []string) {
	for _, path := range slices.Sorted(maps.Keys(b.disk.Files())) {
		if strings.Contains(path, "/"+dir+"/") {
			names = append(names, strings.TrimPrefix(path, "/bucket/"))
		}
	}
	return names
}

// machine returns the state as a machine with an empty disk sees it.
func (b *bucket) machine() *remote {
	// A cache need not outlast a power cut, and its syncs would take most of the time.
	cache, err := os.MkdirTemp("/dev/shm", "weir-test-")
	if err != nil {
		cache = b.t.TempDir()
	}
	b.t.Cleanup(func() { must(b.t, os.RemoveAll(cache)) })
	return In(b, cache).(*remote)
}

func open(t *testing.T, place flow.State) *replica {
	t.Helper()
	s, err := place.Open(t.Context(), flow.Use{})
	must(t, err)
	return s.(*replica)
}

// A model is what the state should hold, with the stamp under the empty key.
type model map[string]string

// change commits n random puts and deletes, and returns the model after that.
func (m model) change(t *testing.T, s flow.Store, random *rand.Rand, n int) (model, error) {
	next, changes := maps.Clone(m), s.Begin()
	defer changes.Discard()
	run, key := changes.NewRun(), 0
	for range n {
		key += 1 + random.IntN(4000/n)
		var value []byte
		for range 125 {
			value = binary.BigEndian.AppendUint64(value, random.Uint64())
		}
		if k := keyOf(key, 0); m[string(k)] != "" && random.IntN(2) == 0 {
			delete(next, string(k))
			must(t, run.Delete(k))
		} else {
			next[string(k)] = string(value)
			must(t, run.Put(k, value))
		}
	}
	must(t, run.Close())
	next[""] = fmt.Sprint(random.Uint64())
	return next, changes.Commit(t.Context(), []byte(next[""]))
}

func (m model) grow(t *testing.T, s flow.Store, random *rand.Rand, sizes ...int) model {
	t.Helper()
	for _, n := range sizes {
		var err error
		m, err = m.change(t, s, random, n)
		must(t, err)
	}
	return m
}

func read(t *testing.T, s flow.Store) model {
	t.Helper()
	m := model{}
	stamp, err := s.Stamp()
	must(t, err)
	if stamp != nil {
		m[""] = string(stamp)
	}
	c, err := s.NewCursor(space)
	must(t, err)
	for ok := c.From(space[:]); ok; ok = c.Next() {
		m[string(c.Key())] = string(c.Value())
	}
	must(t, c.Close())
	return m
}

// wantOneOf opens a place, which must hold one of the models.
func wantOneOf(t *testing.T, place flow.State, models ...model) {
	t.Helper()
	s := open(t, place)
	got := read(t, s)
	must(t, s.Close())
	if !slices.ContainsFunc(models, func(m model) bool { return maps.Equal(m, got) }) {
		t.Fatalf("the state has %d entries and the stamp %s; want %d and %s", len(got), got[""], len(models[0]), models[0][""])
	}
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 17)) }

// snapshotNext has the next commit take a snapshot, by a purge that keeps all.
func snapshotNext(t *testing.T, s flow.Store) {
	must(t, s.Purge(t.Context(), flow.Space{9, 9}, nil))
}

func TestAnyMachineGoesOnFromTheLastCommitAndTheFolderStaysBounded(t *testing.T) {
	b, random, m := newBucket(t), seeded(1), model{}
	machines := []*remote{b.machine(), b.machine()}
	s := open(t, machines[0])
	for batch := range 250 {
		n := 1 + random.IntN(5)
		if batch%50 == 7 {
			n = 900
		}
		m = m.grow(t, s, random, n)
		if random.IntN(60) == 0 {
			must(t, s.Close())
			s = open(t, machines[random.IntN(2)])
			if !maps.Equal(read(t, s), m) {
				t.Fatalf("the state differs after batch %d", batch)
			}
		}
	}
	must(t, s.Close())
	b.fetched.Store(0)
	wantOneOf(t, b.machine(), m)
	if fetched, size := b.fetched.Load(), int64(len(m))*1000; fetched > 5*size {
		t.Errorf("a restore of %d bytes fetched %d", size, fetched)
	}
	if manifests, parts := len(b.names(manifestDir)), len(b.names(partDir)); manifests > 2*cleanCommits || parts > 3*snapshotCommits {
		t.Errorf("250 commits left %d manifests and %d parts", manifests, parts)
	}
}

func TestRunsOfOneCommitStillGetASnapshot(t *testing.T) {
	b, random := newBucket(t), seeded(2)
	place := b.machine()
	s := open(t, place)
	m := model{}.grow(t, s, random, 1)
	for range overdueFactor*snapshotCommits + 1 {
		must(t, s.Begin().Commit(t.Context(), []byte(m[""])))
		s.next.abandon() // as Close does
		s.next = nil
	}
	if n := len(s.head.Changes); n > overdueFactor*snapshotCommits {
		t.Errorf("the manifest lists %d changes", n)
	}
	must(t, s.Close())
	wantOneOf(t, b.machine(), m)
}

func TestACommitAndASnapshotUploadOnlyWhatHasChanged(t *testing.T) {
	b, random := newBucket(t), seeded(3)
	place := b.machine()
	s := open(t, place)
	m := model{}.grow(t, s, random, 2000)
	snapshotNext(t, s)
	m = m.grow(t, s, random, 1)
	must(t, s.Close())

	s = open(t, place)
	b.sent.Store(0)
	m = m.grow(t, s, random, 3)
	snapshotNext(t, s)
	m = m.grow(t, s, random, 3)
	must(t, s.Close())
	if sent := b.sent.Load(); sent > 30_000 {
		t.Errorf("six entries of a state of 1.5 MB cost %d bytes", sent)
	}
	wantOneOf(t, b.machine(), m)
}

func TestWhatIsPurgedOrDroppedStaysAwayOnANewMachine(t *testing.T) {
	b, random := newBucket(t), seeded(4)
	s := open(t, b.machine())
	m := model{}.grow(t, s, random, 10, 600)
	keep := func(key []byte) bool { return len(key) == 0 || key[7]%2 == 0 }
	must(t, s.Purge(t.Context(), space, keep))
	maps.DeleteFunc(m, func(key, _ string) bool { return !keep([]byte(key)) })
	m = m.grow(t, s, random, 10)
	wantOneOf(t, b.machine(), m)

	changes := s.Begin()
	changes.Drop(space)
	must(t, errors.Join(changes.Commit(t.Context(), []byte("dropped")), s.Close()))
	wantOneOf(t, b.machine(), model{"": "dropped"})
}

func TestAFaultAtAnyOperationLeavesAWholeCommit(t *testing.T) {
	for _, fault := range []faultfs.Fault{faultfs.Refused, faultfs.ReplyLost, faultfs.Killed} {
		t.Run(fault.String(), func(t *testing.T) {
			for n, fired := 0, true; fired; n += faultfs.Stride() {
				b, random := newBucket(t), seeded(5)
				s := open(t, b.machine())
				before := model{}.grow(t, s, random, 2)
				must(t, s.Close())

				// The operations are those of a restore, a snapshot, a commit and a clean-up.
				b.disk.FailAt(n, fault)
				place, after := b.machine(), before
				store, err := place.Open(t.Context(), flow.Use{})
				if err == nil {
					snapshotNext(t, store)
					after, err = before.change(t, store, random, 2)
					must(t, store.Close())
				}
				fired = b.disk.Heal()
				b.disk.Crash()
				switch {
				case err == nil:
					wantOneOf(t, b.machine(), after)
				case fault != faultfs.Killed || !errors.Is(err, flow.ErrUnreachable):
					t.Fatalf("fault %d: %v", n, err)
				default:
					wantOneOf(t, place, before, after)
				}
			}
		})
	}
}

func TestAStaleCopyDamagesNothingWhereverItWasPaused(t *testing.T) {
	for pauseAt, paused := int64(1), true; paused; pauseAt++ {
		b, random := newBucket(t), seeded(6)
		stale := open(t, b.machine())
		m := model{}.grow(t, stale, random, 2)
		<-stale.cleaned

		// The new copy goes on past a snapshot and a clean-up, while the old one's call waits.
		var calls atomic.Int64
		var overtaken atomic.Bool
		var live model
		b.before.Store(new(func(string, string) {
			if calls.Add(1) != pauseAt {
				return
			}
			s := open(t, b.machine())
			live = read(t, s).grow(t, s, seeded(7), 2, 2)
			<-s.cleaned
			snapshotNext(t, s)
			live = live.grow(t, s, seeded(8), 2)
			must(t, s.Close())
			overtaken.Store(true)
		}))
		snapshotNext(t, stale)
		m, err := m.change(t, stale, random, 2)
		<-stale.cleaned
		b.before.Store(nil)
		if paused = overtaken.Load(); paused {
			if err == nil {
				_, err = m.change(t, stale, random, 2)
			}
			if !errors.Is(err, sink.ErrFenced) || !errors.Is(stale.Check(t.Context()), sink.ErrFenced) {
				t.Fatalf("after a pause at call %d, a commit gave %v", pauseAt, err)
			}
			wantOneOf(t, b.machine(), live)
		} else if pauseAt < 6 {
			t.Fatalf("a commit made only %d calls", calls.Load())
		}
		must(t, stale.Close())
	}
}

func TestAFreshStartGivesUpOnlyWhatItHasSeen(t *testing.T) {
	b, random := newBucket(t), seeded(9)
	stale, live := b.machine(), b.machine()
	wantOneOf(t, stale, model{})
	s := open(t, live)
	m := model{}.grow(t, s, random, 2, 2)
	must(t, s.Close())
	if _, err := stale.Open(t.Context(), flow.Use{Fresh: true}); !errors.Is(err, sink.ErrFenced) {
		t.Fatalf("a stale fresh start gave %v", err)
	}
	wantOneOf(t, stale, m)

	fresh, err := live.Open(t.Context(), flow.Use{Fresh: true})
	must(t, err)
	m = model{}.grow(t, fresh, random, 2)
	must(t, fresh.Close())
	wantOneOf(t, stale, m)
	if parts := b.names(partDir); len(parts) != 1 {
		t.Errorf("the old state has left %v", parts)
	}
}

func TestStateThatIsDeletedStopsItsWriter(t *testing.T) {
	b, random := newBucket(t), seeded(10)
	s := open(t, b.machine())
	m := model{}.grow(t, s, random, 2, 2)
	<-s.cleaned
	for _, name := range b.names(manifestDir) {
		must(t, b.Delete(t.Context(), name))
	}
	_, err := m.change(t, s, random, 2)
	if !errors.Is(err, errDeleted) || !errors.Is(s.Check(t.Context()), errDeleted) || len(b.names(manifestDir)) > 0 {
		t.Errorf("a commit gave %v, and left %v", err, b.names(manifestDir))
	}
	must(t, s.Close())
}

func TestAMissingOrDamagedFileIsNamedUntilTheStateIsGivenUp(t *testing.T) {
	ctx, b, random := t.Context(), newBucket(t), seeded(11)
	cached := b.machine()
	s := open(t, cached)
	m := model{}.grow(t, s, random, 600, 2)
	<-s.cleaned
	snapshotNext(t, s)
	m = m.grow(t, s, random, 2)
	must(t, s.Close())
	wantRefusal := func(place flow.State, name, why string) {
		t.Helper()
		_, err := place.Open(ctx, flow.Use{})
		if text := fmt.Sprint(err); !strings.Contains(text, name) || !strings.Contains(text, why) || errors.Is(err, flow.ErrUnreachable) {
			t.Fatalf("a file that %s gave: %v", why, err)
		}
	}
	for _, name := range slices.Concat(b.names(partDir), b.names(manifestDir)) {
		data, err := b.Get(ctx, name)
		must(t, err)
		damaged := slices.Clone(data)
		damaged[len(data)-len(data)/8-1] ^= 1
		must(t, b.Put(ctx, name, damaged))
		wantRefusal(b.machine(), name, "is damaged")
		if strings.Contains(name, partDir) {
			must(t, b.Delete(ctx, name))
			wantRefusal(cached, name, "is missing")
			if stamp, err := cached.Peek(ctx); string(stamp) != m[""] {
				t.Fatalf("a look gave %q, %v", stamp, err)
			}
		}
		must(t, b.Put(ctx, name, data))
	}
	wantOneOf(t, b.machine(), m)

	head := b.names(manifestDir)[0]
	must(t, b.Put(ctx, head, []byte(`{"version":2}`)))
	if _, err := cached.Peek(ctx); !errors.Is(err, flow.ErrNewer) {
		t.Errorf("a newer manifest gave %v", err)
	}
	must(t, b.Put(ctx, head, nil))
	wantRefusal(cached, head, "is damaged")
	fresh, err := cached.Open(ctx, flow.Use{Fresh: true})
	must(t, err)
	m = model{}.grow(t, fresh, random, 2)
	must(t, fresh.Close())
	wantOneOf(t, b.machine(), m)
}

func TestACacheIsReusedOnlyIfItIsSoundAndOfThisState(t *testing.T) {
	spoil := func(pattern string) func(*bucket, string) {
		return func(_ *bucket, db string) {
			paths, _ := filepath.Glob(filepath.Join(db, pattern))
			for _, path := range paths {
				must(t, writeAt(path, []byte("damaged"), 8))
			}
		}
	}
	for name, c := range map[string]struct {
		harm   func(b *bucket, db string)
		reused bool
	}{
		"current":          {func(*bucket, string) {}, true},
		"damaged table":    {spoil("*.sst"), false},
		"damaged manifest": {spoil("MANIFEST-*"), false},
		"half restored":    {func(_ *bucket, db string) { must(t, writeAt(filepath.Join(db, "..", restoringName), nil, 0)) }, false},
		"behind": {func(b *bucket, _ string) {
			s := open(t, b.machine())
			read(t, s).grow(t, s, seeded(13), 2)
			must(t, s.Close())
		}, true},
		"foreign": {func(b *bucket, _ string) {
			for _, name := range b.names(manifestDir) {
				must(t, b.Delete(t.Context(), name))
			}
			s := open(t, b.machine())
			model{}.grow(t, s, seeded(14), 600, 2)
			must(t, s.Close())
		}, false},
	} {
		b := newBucket(t)
		place := b.machine()
		s := open(t, place)
		model{}.grow(t, s, seeded(12), 600, 2)
		must(t, s.Close())
		c.harm(b, s.join(dbName))
		s = open(t, b.machine())
		want := read(t, s)
		must(t, s.Close())
		b.fetched.Store(0)
		wantOneOf(t, place, want)
		if reused := b.fetched.Load() < 100_000; reused != c.reused {
			t.Errorf("%s: fetched %d bytes", name, b.fetched.Load())
		}
	}
}

func TestCopiesOnOneMachineHavePrivateCachesOfTheirOwn(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", "")
	t.Setenv("HOME", os.DevNull)
	t.Setenv("TMPDIR", t.TempDir())
	b := newBucket(t)
	first, second := open(t, In(b, "")), open(t, In(b, ""))
	info, err := os.Stat(filepath.Dir(first.path))
	must(t, err)
	if first.path == second.path || info.Mode().Perm() != 0o700 || !strings.HasPrefix(first.path, os.TempDir()) {
		t.Errorf("the caches are %s and %s, in a folder with the mode %v", first.path, second.path, info.Mode())
	}
	must(t, errors.Join(first.Close(), second.Close(), open(t, In(b, "")).Close()))
	if _, err := os.Stat(second.join(dbName)); err == nil {
		t.Error("the second copy's cache has stayed")
	}
	if _, err := In(b, os.DevNull).Open(t.Context(), flow.Use{}); !errors.Is(err, flow.ErrUnreachable) || !strings.Contains(err.Error(), "set stateCache") {
		t.Errorf("a cache that cannot be written gave %v", err)
	}
}

func TestASeekPassesDeletedKeysOnlyOnce(t *testing.T) {
	s := open(t, newBucket(t).machine())
	write := func(from, to int, change func(flow.Run, []byte) error) {
		changes := s.Begin()
		run := changes.NewRun()
		for n := from; n < to; n++ {
			must(t, change(run, keyOf(n, 0)))
		}
		must(t, errors.Join(run.Close(), changes.Commit(t.Context(), nil)))
	}
	put := func(r flow.Run, key []byte) error { return r.Put(key, nil) }
	first := func(want int) (steps uint64) {
		c, err := s.NewCursor(space)
		must(t, err)
		if !c.From(space[:]) || !slices.Equal(c.Key(), keyOf(want, 0)) {
			t.Fatalf("the first key is not number %d", want)
		}
		steps = c.(*cursor).it.Stats().InternalStats.PointCount
		must(t, c.Close())
		return steps
	}
	write(0, 1001, put)
	write(0, 1000, flow.Run.Delete)
	if once, again := first(1000), first(1000); once < 1000 || again > 10 {
		t.Errorf("two seeks took %d and %d steps", once, again)
	}
	write(5, 6, put)
	first(5)
	must(t, s.Close())
}
