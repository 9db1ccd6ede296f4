package sink

import (
	"context"

	"github.com/apache/arrow/go/v17/arrow"
)

// A Stager is a [Sink] in which several processes can stage parts of one batch,
// each in a transaction that it never commits. Another process begins the same
// batch, and commits what they staged. Such a batch has a [Batch.Tag].
type Stager interface {
	// Layout describes how the last call of Begin or Check would store rows of
	// the schema. What is staged under one layout must not be committed under another.
	Layout(ctx context.Context, schema *arrow.Schema) (string, error)

	// Keep makes staged rows outlast this process and its machine.
	// The error wraps fs.ErrNotExist if some of them are gone.
	Keep(ctx context.Context, staged []Staged) error

	// Clear deletes whatever any process staged for a batch that has been
	// committed without it. The batch's Schema is not set.
	Clear(ctx context.Context, b Batch) error
}
