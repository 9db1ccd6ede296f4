// Package sink holds the contract between the engine and the places it writes.
//
// Delivery is exactly once because of one rule: a sink accepts a batch only if
// the [Receipt] it has stored is the one that the batch expects, and it stores
// the rows and the next receipt in the same atomic step as that comparison.
// [Batch.Next] is the rule; a sink supplies the atomic step.
//
// Package sinktest checks an implementation against this contract.
package sink

import (
	"context"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/source"
)

// A Sink publishes each batch atomically, together with its receipt.
// The engine calls its methods from one goroutine, and has at most one
// transaction open on it.
type Sink interface {
	// String names the target, without credentials.
	String() string

	// Receipt returns what the job's last commit stored, or nil if the job has
	// never committed here. It writes nothing, and sees every finished commit
	// of any process.
	Receipt(ctx context.Context, job string) (*Receipt, error)

	// Begin starts a batch. It may already return [ErrFenced].
	// ctx lasts until the transaction has been committed or aborted.
	Begin(ctx context.Context, b Batch) (Txn, error)

	Close() error
}

// A Txn is one attempt to write a batch. No reader sees its rows before Commit.
type Txn interface {
	// NewWriter returns the writer for one worker. Workers are numbered from 0,
	// and call NewWriter and their writers at the same time.
	// A batch without rows has no writers.
	NewWriter(ctx context.Context, worker int) (Writer, error)

	// Commit publishes what the writers staged and stores the receipt that
	// [Batch.Next] makes from the stored one, all or nothing.
	//
	// After any error the engine calls Abort and then reads the receipt back,
	// so a sink need not know whether a commit without a reply took effect.
	Commit(ctx context.Context, o Outcome, staged []Staged) error

	// Abort discards the attempt, including writers that were never closed.
	// No writer is in use by then. It must not harm a commit that took effect
	// or still may.
	Abort(ctx context.Context) error
}

// A Writer stages one worker's share of a batch.
type Writer interface {
	// Write stages rows, whose memory is valid only during the call.
	// It stages all of them except those it returns as refused.
	Write(ctx context.Context, rows Rows) ([]Refusal, error)

	// Close finishes the writer's share and describes it for Commit.
	Close(ctx context.Context) (Staged, error)
}

// Staged describes what a writer staged, in a form of the sink's choosing that
// can travel between processes. It may be empty.
type Staged []byte

// Rows are rows from one partition, in offset order, unless they are aggregated.
type Rows struct {
	// Record has the batch's schema and at least one row.
	Record arrow.Record
	// Aggregated marks the rows of a batch with [Batch.Aggregated], and the dead
	// letters of such rows. They have no Source, Partition, Offsets or Timestamp.
	// If a query orders them, they all come to one writer, in that order.
	Aggregated bool
	// Source is the id of the input that the rows came from.
	Source    string
	Partition source.Partition
	// Offsets holds the offset that each row came from.
	Offsets []int64
	// Timestamp gives that of a row's record, in milliseconds. It is nil for rows
	// that have none.
	Timestamp func(row int) int64
	// Changes has an entry for each row if the transforms know the sink to be an
	// upsert of change data, and is otherwise nil. Aggregated rows have it if any
	// of them may delete its group's row.
	Changes []Change
}

// A Refusal is a row that the target will never take because of its values.
// The engine treats it as a bad record.
type Refusal struct {
	// Row is the row's place in the call to Write. Refusals are sorted by it.
	Row    int
	Reason string
}

// A Checker is a [Sink] that can tell in advance whether it will take the rows.
type Checker interface {
	// Check tries the connection and holds the schema against the target.
	// It writes nothing. The engine calls it before it reads any record,
	// and again when the schema gains fields.
	Check(ctx context.Context, job string, schema *arrow.Schema) error
}

// A Recoverer is a [Sink] whose commits leave work that a crash can interrupt.
type Recoverer interface {
	// Recover finishes that work. The engine calls it when a run starts, and
	// when it finds that a commit which returned an error took effect.
	Recover(ctx context.Context, job string) error
}

// An Ephemeral is a [Sink] that keeps no receipt, such as a terminal.
// After a crash it may see the last batch twice, or miss it.
type Ephemeral interface {
	Ephemeral()
}

// A CoCommitter is a [Sink] that may share its transactions with another. A job
// with balanced sources needs that to dead-letter the rows that the sink refuses.
type CoCommitter interface {
	// CommitsWith reports whether both sinks' commits of a batch take effect in one atomic step.
	CommitsWith(other Sink) bool
}
