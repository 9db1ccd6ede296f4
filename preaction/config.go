package preaction

import (
	"log/slog"
	"time"

	"github.com/weir/weir/sink/sql"
)

// A Config lists a job's actions.
type Config struct {
	// Pre run before the rows are written and Post after, each list in order.
	Pre, Post []Action
	// Params, if set, gives the value that :NAME is bound to.
	Params func(name string) (value string, found bool)
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

// An Action is SQL to run. Exactly one of SQL, File and Call is set.
type Action struct {
	Database *sql.Database

	// SQL holds one or more statements. :batchId, :job, :batchTime, the job's
	// parameters and, in a post-action, :rows are bound as values.
	SQL string
	// File is the path of a script like SQL, which [New] reads.
	File string
	// Call names a stored procedure or function, as NAME or SCHEMA.NAME.
	Call string
	// Args are the arguments of Call: nil, booleans, numbers, times and strings.
	// A string of the form ":NAME" is bound as in SQL, and "::NAME" is the
	// text ":NAME".
	Args []any

	When When
	// IgnoreError logs a failure, undoes the action and goes on.
	// A lost connection or a deadlock is still retried.
	IgnoreError bool
	// Disabled leaves the action out.
	Disabled bool
	// NoTransaction lets each statement commit by itself, outside the batch's
	// transaction. The action then runs at least once, not exactly once.
	NoTransaction bool
	// Timeout, unless zero, fails the action after that long.
	Timeout time.Duration
}

// When says which batches an action belongs to.
type When int

const (
	// EachRun is the first batch of each run, or for a post-action the last.
	EachRun When = iota
	// Once is like EachRun, but in the job's first run only.
	Once
	// EachBatch is every batch.
	EachBatch
)
