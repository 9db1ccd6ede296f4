package main

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir/engine"
)

// registryGrace tells an outage from a request that is just under way. It is as
// long as the engine gives a source.
const registryGrace = 10 * time.Second

var errSchemasOverdue = errors.New("stopWhen.after has passed, and the Schema Registry, broker or lookup table that has the job's schemas does not answer")

// fetchInTime holds the fetch of a job's schemas, which precedes the engine's
// clock, to w.After, and takes the time that it lasts off that.
func fetchInTime(ctx context.Context, w *engine.StopWhen, fetch func(context.Context) error) error {
	if w.After <= 0 {
		return fetch(ctx)
	}
	deadline := time.Now().Add(w.After)
	ctx, cancel := context.WithTimeoutCause(ctx, max(w.After, registryGrace), errSchemasOverdue)
	defer cancel()
	err := fetch(ctx)
	if err != nil && errors.Is(context.Cause(ctx), errSchemasOverdue) {
		return errSchemasOverdue
	}
	w.After = max(time.Until(deadline), time.Nanosecond) // zero would mean never
	return err
}
