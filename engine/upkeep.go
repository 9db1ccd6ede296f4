package engine

import (
	"context"
	"sync"
	"time"

	"github.com/weir/weir/sink"
)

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
