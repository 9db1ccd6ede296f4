// Package flow holds the contracts between the engine, its transforms and the
// store of their state, so that a program links only those that it uses.
//
// They are Weir's own, and may change in any release.
package flow

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// Transforms are a job's steps, before its columns are known.
type Transforms interface {
	// String changes whenever the rows would.
	String() string
	// WithSinks returns the transforms for these sinks.
	WithSinks(sinks []Sink) Transforms
	// Compile checks the steps against the inputs. Its error joins [*Mistake]s.
	Compile(inputs []Input, sinks int, past History) (Plan, error)
	// CheckDeletes is for a [sink.Deleter]. It returns a [*Mistake] if a step
	// could keep a delete from that sink, not knowing that the rows are changes.
	CheckDeletes(sink int) error
}

// A Sink is what the transforms must know of one of the job's sinks.
type Sink struct {
	// Name ties the state of the sink's own steps to it, wherever it is in the list.
	Name string
	// Key names the columns that it upserts by. It is empty if the sink only appends.
	Key []string
}

// A History is what a job's earlier batches have settled about its columns.
type History struct {
	// JoinNames is what [Plan.JoinNames] gave last.
	JoinNames []JoinName
	// Metadata, unless nil, fetches the state's metadata, or nil. A join without
	// JoinNames asks it which columns its sides have had.
	Metadata func() json.RawMessage
}

// A JoinName is what a join calls a column of one side. The checkpoint stores this JSON.
type JoinName struct {
	// Source is the id of that side, and Partner that of the other.
	Source  string `json:"source"`
	Partner string `json:"partner"`
	Column  string `json:"column"`
	Name    string `json:"name"`
	// Sink is the name of the sink among whose own steps the join is, if any.
	Sink string `json:"sink,omitempty"`
}

// An Input is one of the job's sources.
type Input struct {
	ID     string
	Schema *arrow.Schema
	// KeepRaw says that a row must carry its record's key, value and headers
	// for as long as it may still become a dead letter.
	KeepRaw bool
	// KeepLate says that the job has dead letters. A row must then carry the same
	// as far as any aggregate that it may come late for.
	KeepLate bool
	// Ends says that the job reads a fixed range, so that its last batch is [Outlook.Final].
	Ends bool
}

// Shared stands, in place of a sink's index, for what comes before all sinks.
const Shared = -1

// A Mistake is what keeps a step from compiling.
type Mistake struct {
	// Sink is the index of the sink whose route has the mistake, or [Shared].
	Sink int
	// Step is an index among the steps there, or -1 for the route itself.
	Step int
	// Key is as in a job file, such as dedup.eventTime, and Item the index of
	// its entry, or -1.
	Key  string
	Item int
	Err  error
}

func (m *Mistake) Unwrap() error { return m.Err }

func (m *Mistake) Error() string {
	var where string
	if m.Sink != Shared {
		where = fmt.Sprintf("sink %d: ", m.Sink+1)
	}
	if m.Step >= 0 {
		where += fmt.Sprintf("transform %d: ", m.Step+1)
	}
	if m.Key != "" {
		where += m.Key + ": "
	}
	return where + m.Err.Error()
}

// A Plan is compiled transforms. It runs one attempt at a time.
type Plan interface {
	// Schema is that of the rows for a sink.
	Schema(sink int) *arrow.Schema
	// Output says what kind of rows those are.
	Output(sink int) Output
	// Feeds reports whether an input's records can make rows for a sink.
	Feeds(input, sink int) bool
	// Stateful reports whether an input's rows reach a step with state, be it
	// among the job's steps or a sink's own.
	Stateful(input int) bool
	// Passage says what state an input's rows meet on their way to a sink that they feed.
	Passage(input, sink int) Passage
	// Joins reports whether any step is a join, after which rows and records need not correspond.
	Joins() bool
	// HoldsRows reports whether any step is a join in which left rows may wait.
	HoldsRows() bool
	// Lookups gives its joins to tables.
	Lookups() Lookups
	// JoinNames lists those of the plan's [History], and then those that it adds.
	JoinNames() []JoinName
	// DeadLettersLate reports whether any step makes dead letters of late rows.
	DeadLettersLate() bool
	// Fits returns an error if the metadata tells of state that the plan cannot use.
	// An attempt that begins with such metadata gives that state up, unless the
	// error wraps [ErrNewer].
	Fits(metadata json.RawMessage) error
	// Lacks returns an error if an aggregate would not find in that state the
	// totals of the rows that it takes, as after an edit. Failing that, it returns one
	// that wraps [ErrNotStored] if a join would not find a column.
	Lacks(metadata json.RawMessage) error
	// TotalsReadClock reports whether an aggregate's rows depend on their batch's time.
	TotalsReadClock() bool
	// Wake gives the time from which a batch without records would release rows
	// from the state with that metadata. It is zero if none would.
	Wake(metadata json.RawMessage) time.Time
	Begin(b Batch) (Attempt, error)
}

// A Passage is the most that the state decides of some rows. Each includes those before it.
type Passage int

const (
	// Stateless rows depend on their own record alone.
	Stateless Passage = iota
	// Deduplicated rows may be dropped, but are not changed.
	Deduplicated
	// Combined rows are joined or aggregated.
	Combined
)

// An Output describes the rows for one sink.
type Output struct {
	// Aggregated says that they are [Rows.Aggregated].
	Aggregated bool
	// Mode is never empty.
	Mode sink.OutputMode
	// LookedUp says that they depend on a lookup table, so that reading their
	// records again later may give other rows.
	LookedUp bool
	// Deduplicated says that they may have passed a dedup, and Joined a join of streams.
	Deduplicated, Joined bool
}

// A Batch is all that decides an attempt's rows, besides the records.
type Batch struct {
	ID   int64
	Time time.Time
	// Partitions lists those that the batch reads.
	Partitions []sink.Key
	Outlook

	// Store is nil if the attempt starts without state and leaves none.
	// Metadata is what the last committed attempt said of the store's content.
	Store    Store
	Metadata json.RawMessage
	// Rebuild is nil for a batch that goes on from the steps' state.
	Rebuild *Rebuild
	// SkipDedups is for rows that have passed them once. They go on at once, in Push.
	SkipDedups bool

	// Workers has one entry for each worker.
	Workers []Worker
	// Memory is the budget for buffers, in bytes.
	Memory int64
}

// An Outlook is what the planner knew of the records after a batch.
// It is logged with the batch.
type Outlook struct {
	// Backlog lists the partitions that have more to read.
	Backlog []sink.Key
	// Surveyed says that any other partition has been read to its end.
	Surveyed bool
	// Final says that no record will follow.
	Final bool
	// Version1 says that a sink may have taken the batch under the rules of time
	// that go with version 1 of the state, so that a replay must follow those.
	Version1 bool
}

// An Attempt takes the rows of one batch.
type Attempt interface {
	// Push takes decoded rows, on their worker's goroutine. Rows that reach a
	// step with state go no further until Finish.
	Push(worker, input int, rows Rows) error
	// Finish follows the last Push. It uses every [Worker], on goroutines of its own.
	Finish(ctx context.Context) (Result, error)
	// Commit stores the finished attempt's changes and a stamp in one step.
	Commit(ctx context.Context, stamp []byte) error
	// Close discards whatever has not been committed.
	Close()
}

// A Result describes the state after a batch.
type Result struct {
	Metadata json.RawMessage
	// Watermark is the lowest of the steps', or zero while one has none.
	Watermark time.Time
	// Watermarks has those that steps keep themselves, for [Rebuild.Watermarks].
	Watermarks map[string]int64
	// Late counts the batch's late rows, and Waiting the left rows that are
	// still to be released.
	Late, Waiting int64
	// LateFor names the steps for which rows came late.
	LateFor []string
	// Untimed counts the rows that fell in no window because their time is null.
	Untimed int64
	// Waits has an entry for each join in which rows wait.
	Waits []Wait
	// Rewound says that a watermark went back, having followed a stray time.
	Rewound bool
	// Groups counts those that the aggregates hold. GroupsUpdated counts those
	// that the batch made or changed, and GroupsRemoved those that it forgot.
	Groups, GroupsUpdated, GroupsRemoved int64
	// EventTimes describes those of the batch's rows. It is zero if none had one.
	EventTimes EventTimes
}

// EventTimes are the earliest, the latest and the mean of some rows' event times.
type EventTimes struct{ Min, Max, Avg time.Time }

// A Wait describes the left rows that wait in one join. The state stores this JSON.
type Wait struct {
	Join string `json:"join"`
	Rows int64  `json:"rows"`
	// Watermark is the join's, or zero while it has none.
	// All the rows have left once it passes Until.
	Watermark time.Time `json:"watermark,omitzero"`
	Until     time.Time `json:"until,omitzero"`
}

// Rows are rows that came from one partition, in offset order.
// Their memory is valid only during the call that they are passed to.
type Rows struct {
	Record arrow.Record
	Key    sink.Key
	// Index holds, for each row, the place in Records of the one it came from.
	Index   []int32
	Records []source.Record
	// Earlier says that an earlier batch read and counted the records.
	Earlier bool
	// Aggregated says that the rows come from an aggregate, and so from no record.
	// Key is then zero, and whatever Index points to in Records is blank.
	Aggregated bool
	// Changes is set only on the way into [Worker.Write].
	Changes []sink.Change
}

// A Fault is why a row went no further.
type Fault struct {
	// Sink is the index of the sink whose own steps failed, or [Shared].
	Sink          int
	Field, Reason string
	// Late marks a row that is sound, but came too late. Its record becomes a
	// dead letter if the job has any, and else counts as late.
	Late bool
}

// A Worker is where one worker's rows go. One goroutine uses it at a time.
type Worker interface {
	// Passed is told of the rows that leave the shared steps.
	Passed(rows Rows)
	// Wants reports whether a sink takes rows in this attempt. Its steps with
	// state need their rows in any case, and Write discards what it does not want.
	Wants(sink int) bool
	Write(sink int, rows Rows) error
	// Reject applies the policy of the row's source, or for an aggregated row the
	// strictest among the sink's sources.
	Reject(rows Rows, row int, f Fault) error
	// Used is told of records that an aggregate has folded in, or that a join has
	// paired as right rows or keeps. They count as written. The step is among
	// those of the sink with the index owner, or [Shared].
	Used(owner int, key sink.Key, offsets []int64)
	// Late is told of records whose rows came late for a join, and may find no partner.
	Late(owner int, key sink.Key, offsets []int64)
	// Settle must be called before the memory of rejected records is reused.
	Settle() error
}
