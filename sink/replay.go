package sink

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
)

const replaySuffix = "@replay"

// ReplayJob names the second receipt that a sink keeps for a job: that of the rows
// made from its dead letters. A running copy of the job thus loses no commit to them.
func ReplayJob(job string) string { return job + replaySuffix }

// ReplayedJob undoes [ReplayJob], and reports whether the name was one of its.
func ReplayedJob(name string) (job string, isReplay bool) {
	return strings.CutSuffix(name, replaySuffix)
}

// A Replay marks a batch whose rows are made from dead letters. Its receipt has no
// positions: its moves only say between which offsets the rows lie.
// All attempts at the batch have the same pointer.
type Replay struct {
	// Of is the receipt of the job itself, from which the letters were chosen.
	Of *Receipt
	// Place names the field that holds a row's offset, and then those that must
	// be equal for two rows' offsets to compare. It is empty if the rows have none.
	Place []string
	// Oldest and Newest bound the batches in which the sink may have met their records. See [UntracedSince].
	Oldest, Newest int64
	// Preview says that the batch will be aborted, and must leave nothing changed.
	// A sink that would first have to change its target returns [ErrNoPreview].
	Preview bool
}

// ErrNoPreview is wrapped by the error of a sink that cannot try rows without a lasting change.
var ErrNoPreview = errors.New("the sink cannot try the rows without changing its target")

// Check returns an error wrapping [ErrFenced] if the job's receipt, as it is now,
// shows that the job may write the letters' records itself.
func (r *Replay) Check(job *Receipt) error {
	if job == nil || job.BatchID < r.Of.BatchID || job.epoch() != r.Of.epoch() || job.Rereads.newest() != r.Of.Rereads.newest() {
		return fmt.Errorf("%w: job %s was reset, or this sink restored or caught up, during the replay", ErrFenced, r.Of.Job)
	}
	return nil
}

func (r *Receipt) epoch() (highest int64) {
	for _, p := range r.Positions {
		highest = max(highest, p.Epoch)
	}
	return highest
}

// Replayed is what a [ReplayJob]'s receipt says of the job's dead letters.
type Replayed struct {
	// Settled lists, in a form of the engine's, the letters that the sink no longer
	// lacks. It grows with the letters that are still open, not with the settled ones.
	Settled []byte `json:"settled,omitempty"`
	// File is for a sink that keeps Settled apart from the receipt.
	File string `json:"file,omitempty"`

	// Open counts the letters that some sink of the job still lacked, when the
	// dead-letter sink had taken Letters, and its origins added up to Origins.
	Open    int64 `json:"open"`
	Letters int64 `json:"letters"`
	Origins int64 `json:"origins"`
	// Number is highest in the sink whose count is the latest.
	Number int64 `json:"number"`
}

// WithReplays returns a copy of a job's receipt that also counts what the receipt of
// its [ReplayJob], which may be nil, does. Those offsets are no longer rejected.
func (r *Receipt) WithReplays(replays *Receipt) *Receipt {
	sum := *r
	if replays != nil {
		sum.Rows += replays.Rows
		sum.Edited = r.Edited || replays.Edited || replays.Rows > 0 && replays.Definition != r.Definition
		sum.Totals = sum.Totals.Add(replays.Totals)
		sum.Totals.Rejected -= replays.Totals.Records()
	}
	return &sum
}

// A Replayer is a [Sink] that knows [Batch.Replay]. It applies [Replay.Check] as it
// commits, and honours [Replay.Preview]. Any other sink that only appends takes
// a replay as it would another job's batch, and is left out of a preview.
type Replayer interface {
	// CheckReplay says why the sink, as it is set up, can take no replay. It does no I/O.
	CheckReplay() error
}

// A Rehearser is a [Txn] that may find fault with rows after its writers have taken them.
type Rehearser interface {
	// Rehearse takes the place of Commit in a preview. It fails as Commit would, and publishes nothing.
	Rehearse(ctx context.Context, staged []Staged) error
}

// An OrderedUpserter is an [Upserter] that knows the rows of a replay to be old.
// It applies one only if that is surely newer than all that its key has had, passes
// over one that is surely older, and refuses any other with one of the reasons
// below. A higher sequence is no proof where [UntracedSince] finds changes.
// No other upsert is given a replay.
type OrderedUpserter interface {
	Upserter
	// Sequenced reports whether a column orders each key's rows.
	Sequenced() bool
}

// The reasons for which an [OrderedUpserter] refuses a row of a replay.
const (
	UnorderedRow    = "its key has a row, and nothing shows which of the two is newer; " + sendAgain
	UnorderedDelete = "its key may have been deleted since, and nothing shows whether it was; " + sendAgain
	UntracedChange  = "a snapshot or a delete without a sequence, or an edit of the upsert, has come since, " +
		"and nothing shows whether its key has changed; " + sendAgain

	sendAgain = "have the producer send the key's present state, or read the records again from this one on with weir reset"
)

// A RowReader is a [Sink] that can give back what a job has written to it, as a
// dead-letter sink must for a replay.
type RowReader interface {
	// ReadRows passes on the rows of every commit that came before the call, and none that
	// is uncommitted. It may add other jobs' rows, and pass a row twice. The records have
	// the schema's columns, perhaps in the target's own types, and are valid only during the visit.
	// A column that the target lacks is an error.
	// After one that wraps [ErrTransient], the engine starts again.
	ReadRows(ctx context.Context, job string, schema *arrow.Schema, visit func(arrow.Record) error) error
}
