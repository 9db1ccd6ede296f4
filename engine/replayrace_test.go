package engine_test

import (
	"context"
	"fmt"
	"log/slog"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/audit"
	"github.com/weir/weir/sink/parquet"
)

// withLetters writes the ids 0 to 5, of which 1 and 5 become dead letters, and then mends the job.
func (f *redoing) withLetters() *redoing {
	f.lettered = true
	f.restart()
	f.events(0, 6)
	f.derives("n", "CAST(CASE WHEN id IN (1, 5) THEN 'bad' ELSE '0' END AS BIGINT)")
	f.run()
	f.derives("n", "id")
	return f
}

func (f *redoing) replay() error {
	_, err := engine.Replay(f.Context(), f.query(), true)
	return err
}

// wantEachOnce lets the job and a replay finish.
func (f *redoing) wantEachOnce() {
	f.Helper()
	f.run()
	f.must(f.replay())
	f.wantIDs(ids(0, 6)...)
	f.wantVerified(audit.Offsets)
}

// An overtakenStore calls a function before it creates a manifest.
type overtakenStore struct {
	storage.Store
	before func(chain string)
}

func (s overtakenStore) Create(ctx context.Context, name string, data []byte) error {
	if strings.HasPrefix(name, "_weir/jobs/") {
		s.before(path.Base(path.Dir(name)))
	}
	return s.Store.Create(ctx, name, data)
}

// overtaken gives the job as another process has it, which pauses for a rival
// between its last check and its first manifest in the job's chain or that of its replays.
func (f *redoing) overtaken(inReplays bool, rival func()) engine.Query {
	once := sync.OnceFunc(rival)
	s, err := parquet.New(parquet.Config{Logger: slog.New(slog.DiscardHandler), Store: overtakenStore{f.store("parquet"), func(chain string) {
		if strings.HasSuffix(chain, "-replays") == inReplays && !strings.HasSuffix(chain, "-rewrites") {
			once()
		}
	}}})
	f.must(err)
	q := f.query()
	q.Sinks = []sink.Sink{s}
	f.restart()
	return q
}

// From offset 5 on, the reset finds no row to remove.
func TestAReplayAndAReplacementInAFolderTakeTurns(t *testing.T) {
	for _, to := range []int64{3, 5} {
		t.Run(fmt.Sprint("a reset to ", to, " before the replay's manifest"), func(t *testing.T) {
			f := newRedoing(t, 1, "parquet").withLetters()
			_, err := engine.Replay(t.Context(), f.overtaken(true, func() { f.replace(replacing(to)) }), true)
			f.must(err)
			f.wantEachOnce()
		})
		t.Run(fmt.Sprint("a replay before the manifest of a reset to ", to), func(t *testing.T) {
			f := newRedoing(t, 1, "parquet").withLetters()
			var refusal error
			f.must(engine.Reset(t.Context(), f.overtaken(false, func() { refusal = f.replay() }), replacing(to)))
			f.wantEachOnce()
			f.wantError(refusal, "reset --replace is at work")
		})
	}
}

func TestAReplacementNoticesAReplaySinceItsPreview(t *testing.T) {
	for _, kind := range everyKind {
		t.Run(kind, func(t *testing.T) {
			f := newRedoing(t, 1, kind).withLetters()
			move, err := engine.PlanReset(t.Context(), f.query(), replacing(5))
			f.must(err)
			f.restart()
			f.must(f.replay())
			if move.Apply(t.Context()) != nil {
				f.replace(replacing(5))
			}
			f.wantEachOnce()
		})
	}
}
