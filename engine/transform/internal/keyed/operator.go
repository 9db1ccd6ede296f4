// Package keyed runs the steps that keep state by key, and owns that state: its
// entries, its watermarks and its expiry. Each kind of step is an [Operator].
//
// None looks a row up as it arrives. The workers first sort a batch's rows
// by the hash of their keys, on disk if need be. Each then takes a range of
// hashes and merges its rows with the store, in one pass that also yields the
// new entries in order. So the result does not depend on which worker read
// what, no worker waits for another, and the store takes whole tables.
//
// Invariants:
//  1. An attempt only reads the store. Commit is its one write.
//  2. An entry before the horizon is never seen, so sweeps change no result.
//     Such entries are removed before a horizon falls.
//  3. Rows of one record leave in their order: by worker, then within each.
package keyed

import (
	"context"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine/flow"
)

// An Operator is the logic of one kind of step, such as [Dedup] or [Join].
// It serves one [Spec], in one attempt at a time: open, add for each piece of
// rows, finish, close. It keeps nothing from one attempt to the next but what it
// stores. No method is called for each row.
//
// The watermark, late rows, expiry and the commit are the [execution]'s work. An
// operator brings each key's rows together with a [shuffle], reads and writes its
// entries through a [stateView], and passes rows on through an [emitter].
type Operator interface {
	// buffers is how many shares of the memory each worker needs.
	buffers() int
	// delay is how far the watermark must be past a timer for it to be due.
	// Like all times here, it is in microseconds.
	delay(within, lateness int64) int64
	// reads returns an error if the step cannot use the stored state that m
	// describes. These three need no attempt.
	reads(spec *Spec, m *stepMetadata) error

	open(e *execution)
	// add takes rows on their worker's goroutine, while other workers add theirs.
	add(p *piece) error
	// finish merges the batch with the state and passes rows on. By then the
	// execution has the bounds after the batch.
	finish(ctx context.Context) error
	// close frees the attempt's buffers and files. It may be called again.
	close()
}

// A Spec is a step with state, as compiled.
type Spec struct {
	// ID and Owner tie the step to its stored state.
	ID    string
	Owner Owner
	// Title names the step in messages, where its ID would not do.
	Title string
	// Recipe changes with any edit that may change the rows which reach the step.
	Recipe string
	// Query changes with any edit of the query whose join the step is. Other steps have none.
	Query string
	// Sink is the index of the sink among whose own steps it is, or flow.Shared.
	Sink             int
	Operator         Operator
	Within, Lateness time.Duration
	// DeadLetterLate and DropLate both keep late rows out. The first needs dead letters.
	DeadLetterLate, DropLate bool

	// Follows, unless empty, gives the step its watermark: the lowest of these.
	// Otherwise it has a clock for each partition, which its own rows move.
	Follows []Clock
	// Timeless says that the step has no watermark: no row is late, and nothing expires.
	Timeless bool
	// NeverRewinds keeps the watermark from going back after a stray time.
	NeverRewinds bool
	// IdleTimeout, unless zero, moves the watermark on once Sources have been quiet for that long.
	IdleTimeout time.Duration
	// Holds says that rows wait for each of the step's timers, though it counts none as waiting.
	Holds bool

	// Inputs are a dedup's streams, or a join's left and right.
	Inputs []Input
	// Sources are those whose partitions the step's rows come from.
	Sources []string
	// After lists the earlier steps that may pass a row on in a later batch than its own.
	After []*Spec
}

// A Clock is the watermark of an earlier step, less some microseconds.
type Clock struct {
	Step *Spec
	Lag  int64
}

// An Input is one stream into a step.
type Input struct {
	Schema *arrow.Schema
	// KeepRaw stores each record's key, value and headers, for a later dead letter.
	KeepRaw bool
	// Aggregated says that the rows come from no partition.
	Aggregated bool
	// NeverLate says that the step's watermark is not about this input's times.
	NeverLate bool
	// Next takes the rows that leave the step. A join's go to that of its left.
	Next func(worker int, rows flow.Rows) error
}
