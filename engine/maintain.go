package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/weir/weir/sink"
)

// A SinkUpkeep is what [Maintain] did in one sink, or would do.
type SinkUpkeep struct {
	Description string `json:"description"`
	sink.Upkeep
}

// Maintain compacts and cleans those of a query's sinks, and its dead-letter sink,
// that implement [sink.Maintainer]. Without apply it writes nothing. It is safe
// beside a running copy of the query. One sink's failure does not stop the others.
func Maintain(ctx context.Context, q Query, apply bool) ([]SinkUpkeep, error) {
	return withJob(ctx, q, func(j *job) (done []SinkUpkeep, err error) {
		request := sink.Maintenance{Job: j.history.Identity(), Apply: apply, Memory: j.MemoryLimit}
		for _, t := range j.history.Targets() {
			maintainer, ok := t.Sink.(sink.Maintainer)
			if !ok {
				continue
			}
			upkeep, failure := maintainer.Maintain(ctx, request)
			if failure != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", t, failure))
			}
			done = append(done, SinkUpkeep{t.String(), upkeep})
		}
		return done, err
	})
}

// startUpkeep has the sinks that tidy themselves do so beside the run, in a quarter
// of the writers' memory, until waiting ends or stop is called. If the run has come to
// its own end, stop lets them finish what is due, since a short run has no other time for it.
func (r *run) startUpkeep(waiting context.Context) (stop func(finished bool)) {
	var sinks []sink.SelfMaintainer
	for _, t := range r.history.Targets() {
		if s, ok := t.Sink.(sink.SelfMaintainer); ok && s.MaintainsItself() {
			sinks = append(sinks, s)
		}
	}
	if len(sinks) == 0 {
		return func(bool) {}
	}
	memory := r.committer.WriterMemory / 4
	r.committer.WriterMemory -= memory

	ctx, cancel := context.WithCancel(waiting)
	ending := make(chan struct{})
	var running sync.WaitGroup
	for _, s := range sinks {
		running.Go(func() { s.KeepTidy(ctx, memory/int64(len(sinks)), ending) })
	}
	return func(finished bool) {
		defer cancel()
		if !finished {
			cancel()
		}
		if at := r.deadline.Time(); !at.IsZero() {
			defer time.AfterFunc(time.Until(at), cancel).Stop()
		}
		close(ending)
		running.Wait()
	}
}
