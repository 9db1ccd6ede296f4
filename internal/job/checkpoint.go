package job

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"

	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/checkpoint/state"
	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/storage"
)

func (l *loader) buildCheckpoint() {
	spec := &l.spec
	var at location
	l.onlyWith(&spec.CheckpointConnection, l.Given(&spec.Checkpoint), "a checkpoint")
	l.onlyWith(&spec.StateCache, l.Given(&spec.Checkpoint), "a checkpoint")
	switch {
	case l.testing:
		return
	case l.routes.isBalanced():
		l.checkBalance()
		return
	case !l.Sound(&spec.Checkpoint, &spec.Trigger, &spec.Sinks) || len(spec.Sinks) == 0:
		return
	case l.Given(&spec.Checkpoint):
		at = l.locator.locate(l.checkpointPlace())
		l.job.checkpoint = &at
	case spec.Trigger.Trigger == engine.Batch():
		if l.routes.lastingSinks() > 1 {
			l.Errorf(&spec.Sinks, "without a checkpoint, trigger: batch is one commit to one sink; add a checkpoint to write to several")
		}
		return
	case l.routes.isGlance():
		at.path = filepath.Join(os.TempDir(), "weir-console-"+rand.Text())
		l.closers.add(func() error { return os.RemoveAll(at.path) })
	default:
		l.Errorf(&spec.Checkpoint, "this key is required unless the trigger is batch; name a folder, such as state/%s", l.job.Query.Name)
		return
	}
	store, err := at.open()
	if err != nil {
		l.Errorf(&spec.Checkpoint, "checkpoint: %v", err)
		return
	}
	l.job.Query.Checkpoint = checkpoint.In(store)
	var cache string
	if l.Given(&spec.StateCache) {
		if storage.IsURL(spec.StateCache) {
			l.Errorf(&spec.StateCache, "stateCache must be a plain path on a local disk")
		}
		cache = l.path(&spec.StateCache)
	}
	if len(l.steps.stateful()) > 0 {
		l.job.Query.State = state.In(store, cache)
	}
	l.job.MayAggregate = slices.ContainsFunc(l.steps.stateful(), func(s *stepSpec) bool {
		_, isQuery := s.query(l.steps.reader)
		return isQuery
	})
}

// checkpointPlace lets a checkpoint that names no connection use that of a sink in its bucket.
func (l *loader) checkpointPlace() place {
	own := place{path: &l.spec.Checkpoint, connection: &l.spec.CheckpointConnection}
	if l.Given(own.connection) || !storage.IsS3(*own.path) {
		return own
	}
	for _, p := range l.sinks.places() {
		if l.Given(p.connection) && storage.Bucket(*p.path) == storage.Bucket(*own.path) {
			return place{path: own.path, connection: p.connection}
		}
	}
	return own
}

// checkFolders keeps the files of the sinks, the dead letters and the checkpoint apart.
func (l *loader) checkFolders() {
	places := l.sinks.places()
	if l.job.checkpoint != nil {
		places = append(places, ownedPlace{l.checkpointPlace(), checkpointOwner})
	}
	l.locator.checkApart(places)
}
