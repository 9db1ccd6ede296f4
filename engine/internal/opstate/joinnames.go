package opstate

import (
	"context"
	"encoding/json"

	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/engine/flow"
)

// ReadColumns reads what a job's joins have called their columns so far. The names
// are in the checkpoint and not in the state, so that they outlast a reset.
// Either argument may be nil.
func ReadColumns(ctx context.Context, place flow.State, log *checkpoint.Log) (past flow.History, err error) {
	if place == nil || log == nil {
		return past, nil
	}
	past.Metadata = func() json.RawMessage {
		// State that cannot be read is reported when it is opened.
		var s Stamp
		if text, err := place.Peek(ctx); err != nil || json.Unmarshal(text, &s) != nil {
			return nil
		}
		return s.Steps
	}
	err = log.JoinNames(ctx, &past.JoinNames)
	return past, err
}
