package engine

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/sink"
)

type stalledAbort struct{ sink.Txn }

func (stalledAbort) Abort(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

func TestACancelledRunWaitsOnlyBrieflyForSinksInAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		began := time.Now()
		new(job).abort(ctx, []*staging{{txn: stalledAbort{}}, {txn: stalledAbort{}}})
		if took := time.Since(began); took == 0 || took > 10*time.Second {
			t.Errorf("two sinks were given %s", took)
		}
	})
}
