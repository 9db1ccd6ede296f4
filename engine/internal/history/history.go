// Package history owns a job's positions. It reads them from the sinks' receipts
// and the checkpoint's logs, says whether the job can go on from them, and is the
// only package that changes them or writes them to the checkpoint.
//
// A history has one of two forms. In a logged job every sink takes every batch
// in turn, so batch ids order the receipts. In a balanced one several workers
// commit, and only the positions do.
package history

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/engine/internal/deadline"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
)

// Config describes the job whose history is wanted.
type Config struct {
	Name string
	// Definition is the hash of the job's sources and transforms.
	Definition string
	Inputs     []Input
	Sinks      []sink.Sink
	// DeadLetter and Checkpoint may be nil.
	DeadLetter sink.Sink
	Checkpoint *checkpoint.Log
	// State is nil unless the checkpoint holds the state of some step.
	State    StateChecker
	Trigger  plan.Trigger
	Deadline deadline.Deadline
	// Balanced says that the job is one of several workers.
	Balanced bool
	// Force goes on where an edit would stop the job.
	Force bool
}

// A StateChecker is the state of a job's steps.
type StateChecker interface {
	// Check fails if the state has been deleted since it was opened.
	Check(ctx context.Context) error
}

// A History is how far one job has come. One goroutine changes it at a time.
type History struct {
	config Config
	// identity is the name that the receipts are kept under.
	identity string
	// writer tells this process's commits from any other's.
	writer string

	log     *Log
	sources *Sources
	// targets are in commit order. deadLetter is one of them, or nil.
	targets    []*Target
	deadLetter *Target
	// at is where the next batch starts.
	at *plan.Positions
}

// New returns a history that knows nothing until it is read. It does no I/O.
func New(c Config) *History {
	h := &History{config: c, identity: c.Name, writer: uuid.NewString(), at: plan.Unstarted()}
	h.sources = newSources(c)
	h.log = newLog(c)
	h.targets, h.deadLetter = newTargets(c.Sinks, c.DeadLetter, h.OneOff())
	return h
}

// Identity is the name that the job's receipts are kept under.
func (h *History) Identity() string { return h.identity }

// Name is the job's own name, which a backfill's identity adds to.
func (h *History) Name() string { return h.config.Name }

// Definition is the hash of the job's sources and transforms as they are now.
func (h *History) Definition() string { return h.config.Definition }

// Writer identifies this process in the receipts that it commits.
func (h *History) Writer() string { return h.writer }

// At gives the leading positions, where the next batch starts.
func (h *History) At() *plan.Positions { return h.at }

// Log gives what the checkpoint says.
func (h *History) Log() *Log { return h.log }

// Sources gives the inputs, and what the last look at them showed.
func (h *History) Sources() *Sources { return h.sources }

// Targets lists the sinks in commit order, the dead-letter sink among them.
func (h *History) Targets() []*Target { return h.targets }

// DeadLetter is nil if the job has no dead-letter sink.
func (h *History) DeadLetter() *Target { return h.deadLetter }

// Keepers lists the targets that keep receipts.
func (h *History) Keepers() []*Target {
	return slices.DeleteFunc(slices.Clone(h.targets), func(t *Target) bool { return !t.Keeps() })
}

// Balanced reports whether this process is one of several workers of the job.
func (h *History) Balanced() bool { return h.config.Balanced }

// Backfill reports whether the job reads between fixed offsets.
func (h *History) Backfill() bool { return h.config.Trigger.Kind == plan.Backfill }

// OneOff reports whether the job is a backfill that leaves no checkpoint.
func (h *History) OneOff() bool { return h.Backfill() && h.config.Checkpoint == nil }

// Survey gives what the job knows of its logs.
func (h *History) Survey() plan.Survey {
	return plan.Survey{Bounds: h.sources.bounds, Cuts: h.log.cuts}
}

// ComparesPositions reports whether balanced workers write the sinks, or were the
// last to, so that batch ids say nothing of which sink leads.
func (h *History) ComparesPositions() bool {
	return h.config.Balanced || slices.ContainsFunc(h.targets, func(t *Target) bool { return t.Keeps() && t.held.Balanced })
}

func (h *History) form() form {
	if h.ComparesPositions() {
		return balanced{h}
	}
	return logged{h}
}

// Lagging groups the sinks that are behind the leading positions by what they lack.
func (h *History) Lagging() [][]*Target { return h.form().lagging() }

// Behind is Lagging for balanced workers, each of whom minds only some partitions.
func (h *History) Behind(wanted func(sink.Key) bool) [][]*Target {
	return balanced{h}.behind(h.at, wanted)
}

// Stranded reports whether a sink lacks batches that no crash can account for.
func (h *History) Stranded(t *Target) bool { return h.form().stranded(t) }

// Outranked reports whether the sinks hold positions that the log knows nothing of.
func (h *History) Outranked() bool {
	return h.config.Checkpoint != nil && !plan.Same(h.at, h.log.committed) && !plan.Same(h.at, h.log.pending)
}

// FollowsLogged reports whether one logged batch of a job with state leads from
// some positions to the leading ones.
func (h *History) FollowsLogged(from *plan.Positions) bool {
	// Planning forgets a pending batch that the sinks have, but not its outlook.
	logged := plan.Same(h.at, h.log.pending) || h.log.pending == nil && h.log.Outlook(h.at.BatchID) != nil
	return logged && from.BatchID+1 == h.at.BatchID && plan.EpochOf(from) == plan.EpochOf(h.at)
}

// Edited reports whether the job's definition has changed since its last batch.
func (h *History) Edited() bool { return plan.Started(h.at) && h.at.Definition != h.config.Definition }

// Owed returns those of a receipt's journals whose dead letters are still to be written.
func (h *History) Owed(journals []sink.RefusedRows) (owed []sink.RefusedRows) {
	if t := h.deadLetter; t.Keeps() {
		for _, r := range journals {
			if r.Due > max(t.held.BatchID, h.log.committed.BatchID) {
				owed = append(owed, r)
			}
		}
	}
	return owed
}

// owesLetters reports whether the next batch has a journal to deliver.
func (h *History) owesLetters() bool {
	return slices.ContainsFunc(h.Keepers(), func(t *Target) bool { return len(h.Owed(t.held.Refused)) > 0 })
}
