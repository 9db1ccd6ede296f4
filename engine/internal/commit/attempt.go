package commit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/deadletter"
	"github.com/weir/weir/engine/internal/execute"
	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
)

// A Txn is one sink's open transaction in an attempt.
type Txn struct {
	execute.Output
	Target *history.Target
}

// attempt writes the batch to the targets that lack it. With an error from a
// sink's Begin or Commit, it also returns that sink.
func (d *Delivery) attempt(ctx context.Context) (culprit *history.Target, err error) {
	if err := d.loadTables(ctx); err != nil {
		return nil, err
	}
	tasks := d.newTasks()
	var open []*Txn
	defer func() { d.c.Abort(ctx, open) }()
	for _, t := range d.lacking() {
		txn, err := d.Begin(ctx, t)
		if err != nil {
			return t, err
		}
		open = append(open, txn)
	}
	if err := d.stageWithHook(ctx, tasks, open); err != nil {
		return nil, err
	}
	if err := d.keepTables(ctx); err != nil {
		return nil, err
	}
	for open = d.commitOrder(open); len(open) > 0; open = open[1:] {
		txn, t := open[0], open[0].Target
		d.sent[t] = d.OutcomeIn(txn)
		if err := txn.Txn.Commit(ctx, d.sent[t], txn.Staged); err != nil {
			return t, fmt.Errorf("%s: commit batch %d: %w", t, d.To.BatchID, err)
		}
		d.has[t] = true
	}
	return nil, nil
}

// newTasks shares the batch out, which settles how many writers the sinks are told of.
func (d *Delivery) newTasks() *plan.TaskQueue {
	tasks := d.c.Pool.Tasks(d.Batch)
	d.sinkBatch.Writers = tasks.Workers()
	return tasks
}

// Begin opens the batch in a target that lacks it.
func (d *Delivery) Begin(ctx context.Context, t *history.Target) (*Txn, error) {
	b := d.sinkBatch
	b.Schema, b.Memory = d.c.Pipeline.Schema(t.Index()), d.memoryOf(t)
	b = d.withOutputMode(b, t)
	txn, err := t.Begin(ctx, b)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t, err)
	}
	o := execute.Output{Name: t.String(), Index: t.Index(), Txn: txn, Journal: d.newJournal(t), Unjournaled: d.unjournaled(t)}
	o.LeftAlone = (b.Mode == sink.Complete || t.ForLetters()) && !d.mayChangeGroups()
	return &Txn{o, t}, nil
}

// withOutputMode tells a sink of aggregated rows how they come.
func (d *Delivery) withOutputMode(b sink.Batch, t *history.Target) sink.Batch {
	b.Mode = d.c.Pipeline.AggregatedMode(t.Index())
	b.Aggregated = b.Mode != ""
	b.Replace.All = b.Mode == sink.Complete && d.mayChangeGroups()
	return b
}

// mayChangeGroups reports whether the batch reads, or may release rows that wait in
// a join or a window. No other replaces a complete table: a reset, an adoption or the end of a
// run may have no groups to put in its place.
func (d *Delivery) mayChangeGroups() bool {
	return len(d.Ranges) > 0 || d.withState && (d.c.State.Stamp().Waiting > 0 || d.c.State.Releases(d.To.Time))
}

// memoryOf is what each of a sink's writers may buffer. Dead letters are usually
// few, so they take little from the rows.
func (d *Delivery) memoryOf(t *history.Target) int64 {
	weight := func(t *history.Target) int64 {
		if t.ForLetters() {
			return 1
		}
		return 7
	}
	var total int64
	for _, other := range d.lacking() {
		total += weight(other)
	}
	return d.c.WriterMemory / int64(d.sinkBatch.Writers) * weight(t) / total
}

// stageWithHook stages the batch between the hook's calls, and holds it against the job's limits.
func (d *Delivery) stageWithHook(ctx context.Context, tasks *plan.TaskQueue, open []*Txn) error {
	o := d.c.occasion(d.Batch)
	o.Partial = d.isReplay()
	if d.hook != nil {
		if err := d.hook.Before(ctx, o); err != nil {
			return err
		}
	}
	counters := d.c.Pipeline.NewCounters(d.Batch)
	if err := d.stage(ctx, tasks, open, counters); err != nil {
		return err
	}
	if err := cmp.Or(d.checkBadRecords(counters), d.checkRebuilt()); err != nil || d.hook == nil {
		return err
	}
	o.Rows = d.result.Outcome(d.Batch, flow.Shared).Counts.Written
	if i := slices.IndexFunc(open, func(txn *Txn) bool { return !txn.Target.ForLetters() }); i >= 0 {
		o.Rows = d.result.Outcome(d.Batch, open[i].Index).Rows
	}
	o.RunRows = max(0, d.From.Rows+o.Rows-d.To.RowsBeforeRun)
	return d.hook.Staged(ctx, o)
}

// stage has the pool read the batch into the open transactions.
func (d *Delivery) stage(ctx context.Context, tasks *plan.TaskQueue, open []*Txn, counters map[string]*deadletter.Counter) (err error) {
	d.result.Close()
	d.result, d.verdicts = execute.Result{}, &deadletter.Verdicts{}
	if d.read != nil {
		d.read.Store(0)
	}
	a := &execute.Attempt{
		Batch: d.Batch, Tasks: tasks, Stamp: d.sinkBatch.Stamp, OwedLetters: d.writeOwedLetters, LettersSince: d.lettersSince(),
		Counters: counters, Verdicts: d.verdicts, AcceptLoss: d.acceptLoss, Read: d.read,
	}
	d.rejects = newRejects(d)
	a.Rejects = d.rejects
	for _, txn := range open {
		if txn.Target.ForLetters() {
			a.DeadLetters = &txn.Output
		} else {
			a.Outputs = append(a.Outputs, &txn.Output)
		}
	}
	if len(d.Ranges) == 0 && a.DeadLetters == nil && !d.withState {
		return nil
	}
	if err := d.readVerdicts(ctx); err != nil {
		return err
	}
	if d.withState {
		a.State = d.beginState()
	}
	if d.result, err = d.c.Pool.Stage(ctx, a); err != nil || !d.withState {
		return err
	}
	return d.c.State.SaveJoinNames(ctx)
}

// OutcomeIn is what a sink commits after the last attempt. The dead-letter sink
// counts its letters as rows, and the offsets as a sink would that refuses nothing.
func (d *Delivery) OutcomeIn(txn *Txn) sink.Outcome {
	h, t := d.c.History, txn.Target
	o := d.result.Outcome(d.Batch, t.Index())
	o.State = d.summary()
	if t.ForLetters() {
		o.Rows = d.result.Letters
		if h.Balanced() {
			o.Provisional = d.verdicts.Entries()
		}
		return o
	}
	noteForReplay(&o, h, t, d.rejects)
	if t.Keeps() {
		o.Refused = h.Owed(t.Held().Refused)
	}
	if txn.Journal != nil && txn.Journal.Describe().Rows > 0 {
		o.Refused = append(o.Refused, txn.Journal.Describe())
	}
	return o
}

// maxSchemaChanges bounds those of one batch, in case a decoder keeps asking.
const maxSchemaChanges = 1000

// evolve gives an input its newer format, between two attempts at a batch.
//
// Nothing about it is stored: a restart begins with whatever format the input
// is given then, and meets the same records. A sink that has the batch already
// is not asked now, and decides when it begins the next.
func (d *Delivery) evolve(ctx context.Context, change execute.NewerSchema) error {
	c := d.c
	d.schemaChanges++
	if change.Format == nil || d.schemaChanges > maxSchemaChanges {
		return fmt.Errorf("source %s: %s, but its decoder offers no format that reads batch %d within %d changes",
			change.Input, change.Error(), d.To.BatchID, maxSchemaChanges)
	}
	what := "changes a type"
	if len(change.Added) > 0 {
		what = "adds " + strings.Join(change.Added, ", ")
	}
	err := c.Pool.Evolve(change)
	if err == nil && d.withState && d.rebuilding == nil {
		err = c.State.CheckNewSchema()
	}
	if err == nil {
		forRows := slices.DeleteFunc(d.lacking(), (*history.Target).ForLetters)
		err = c.Retry(ctx, func() error { return c.checkTargets(ctx, forRows) })
	}
	if err != nil {
		return fmt.Errorf("source %s has records with a newer schema, which %s: %w", change.Input, what, err)
	}
	c.Logger.Warn("a newer schema "+what+", so the batch is read again", "source", change.Input, "batch", d.To.BatchID)
	return nil
}

// beginState gives what the steps with state start an attempt with.
func (d *Delivery) beginState() execute.State {
	r := d.rebuilding
	if r == nil {
		return d.c.State.Begin(d.c.History.Log().Outlook(d.To.BatchID))
	}
	start := d.c.State.Begin(nil)
	start.Outlook.Final, start.Rebuild = r.Final, &flow.Rebuild{Resume: r.resume, Keep: r.Keep}
	start.Rebuild.InPlace = d.c.State.IsAt(r.To)
	if r.Want != nil {
		start.Rebuild.Watermarks = r.Want.Watermarks
	}
	// Where no watermark is known, the slowest partition with more to read holds it.
	for _, k := range plan.SortedKeys(r.To) {
		if span, exists := d.c.History.Survey().Span(k); exists && r.To.Positions[k].Offset < span.Latest {
			start.Outlook.Backlog = append(start.Outlook.Backlog, k)
		}
	}
	return start
}

// summary describes the state after the last attempt. It is nil unless the job has totals,
// or rows that wait for a watermark, which a rebuild must not release again.
func (d *Delivery) summary() *sink.StateSummary {
	switch {
	case !d.c.State.HasTotals() && !d.c.State.HoldsRows():
		return nil
	case !d.withState || d.result.State == nil:
		return d.To.State
	case !d.c.State.HasTotals():
		return &sink.StateSummary{Watermarks: d.result.State.Watermarks}
	}
	s := &sink.StateSummary{Records: d.recordsTaken(), Watermarks: d.result.State.Watermarks}
	// The steps that keep their own state have taken what they had.
	if r, own := d.rebuilding, d.c.State.Stamp().Summary; r != nil && own != nil && r.Keep != flow.KeepNone && r.Keep != flow.KeepAll {
		for id, n := range own.Records {
			s.Records[id] = max(s.Records[id], n)
		}
	}
	return s
}

// recordsTaken counts, by source, those in the state after the last attempt.
func (d *Delivery) recordsTaken() map[string]int64 {
	before, records := d.c.State.Stamp().Summary, map[string]int64{}
	if d.rebuilding != nil {
		before = d.rebuilding.before
	}
	if before != nil {
		maps.Copy(records, before.Records)
	}
	for id, in := range d.result.Inputs {
		if d.c.Rebuilder().feedsState(id) && in.Records > 0 {
			records[id] += in.Records
		}
	}
	return records
}

// checkRebuilt refuses an attempt at records that the job has read before, if it
// found fewer. The sinks' totals hold them all, and later ones would not.
func (d *Delivery) checkRebuilt() error {
	switch {
	case !d.withState || d.acceptPartial:
	case d.rebuilding != nil:
		if err := d.c.Rebuilder().refuseGaps(d.result.Gaps); err != nil {
			return err
		}
		return d.c.Rebuilder().CheckCounts(d.recordsTaken(), d.rebuilding.Want)
	case d.c.State.HasTotals() && (d.partial || len(d.targets) == 0):
		return d.c.Rebuilder().CheckCounts(d.recordsTaken(), d.To.State)
	}
	return nil
}
