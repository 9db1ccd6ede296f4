package engine

import (
	"context"
	"errors"
	"fmt"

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
