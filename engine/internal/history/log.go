package history

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// A Log is what a job's checkpoint says. That of a job without one starts
// empty, and lasts as long as the process.
type Log struct {
	// checkpoint is nil if the job has none.
	checkpoint       *checkpoint.Log
	name, definition string
	inputs           []Input

	committed, pending *plan.Positions
	queryID            string
	// sparkState says that Spark keeps an operator's state in the checkpoint.
	sparkState bool
	// outlooks has those of the last batches, by id, if the job had state then.
	outlooks map[int64]*plan.Outlook
	cuts     plan.Cuts
	// accepted holds the partitions whose cuts go with the next commit.
	accepted map[sink.Key]bool
}

func newLog(c Config) *Log {
	return &Log{
		checkpoint: c.Checkpoint, name: c.Name, definition: c.Definition, inputs: c.Inputs, committed: plan.Unstarted(),
		outlooks: map[int64]*plan.Outlook{}, cuts: plan.Cuts{}, accepted: map[sink.Key]bool{},
	}
}

// Checkpoint is nil if the job has none.
func (l *Log) Checkpoint() *checkpoint.Log { return l.checkpoint }

// QueryID is empty until the job has claimed one.
func (l *Log) QueryID() string { return l.queryID }

// Committed gives the last positions that every sink is known to have reached.
func (l *Log) Committed() *plan.Positions { return l.committed }

// Pending gives the end of the batch after those, or nil if none was planned.
func (l *Log) Pending() *plan.Positions { return l.pending }

// Last gives the newest entry, committed or not.
func (l *Log) Last() *plan.Positions { return cmp.Or(l.pending, l.committed) }

// Outlook is nil unless the batch is one of the last, and the job had state then.
func (l *Log) Outlook(batchID int64) *plan.Outlook { return l.outlooks[batchID] }

// NoteState makes the next entry of a batch that reads nothing say that the job has state.
func (l *Log) NoteState(batchID int64, o *plan.Outlook) { l.outlooks[batchID] = o }

// settleOutlook gives a batch that no sink has the outlook to log. One that was
// planned before keeps its own, but follows the present rules.
func (l *Log) settleOutlook(to *plan.Positions, o *plan.Outlook) {
	if logged := l.outlooks[to.BatchID]; logged != nil && o != nil && plan.Same(to, l.pending) {
		logged.Version = o.Version
		return
	}
	l.outlooks[to.BatchID] = o
}

func (l *Log) read(ctx context.Context) (err error) {
	if l.checkpoint == nil {
		return nil
	}
	if l.queryID, err = l.checkpoint.QueryID(ctx); err != nil {
		return err
	}
	if err := l.readCuts(ctx); err != nil {
		return err
	}
	ids, err := l.checkpoint.Batches(ctx)
	if err != nil || len(ids) == 0 {
		return err
	}
	last, committed, err := l.Entry(ctx, ids[len(ids)-1])
	if err != nil {
		return err
	}
	if !committed {
		// A batch is planned only once the one before it is in every sink.
		// The one before is missing if the log was catching up with the sinks.
		l.pending, last = last, nil
		if len(ids) > 1 {
			last, _, err = l.Entry(ctx, ids[len(ids)-2])
		}
	}
	l.committed = cmp.Or(last, plan.Unstarted())
	return err
}

func (l *Log) findSparkState(ctx context.Context) (err error) {
	if plan.Foreign(l.committed) || plan.Foreign(l.pending) {
		l.sparkState, err = l.checkpoint.HasSparkState(ctx)
	}
	return err
}

// Entry reads where a logged batch ends. It gives nil if the entry has just been purged.
func (l *Log) Entry(ctx context.Context, id int64) (p *plan.Positions, committed bool, err error) {
	e, err := l.checkpoint.Read(ctx, id)
	if e == nil {
		return nil, false, err
	}
	if e.Detail == nil {
		p, err = l.fromSpark(e)
		return p, e.Committed, err
	}
	p = plan.Unstarted()
	var o *plan.Outlook
	err = json.Unmarshal(e.Detail, p)
	if err == nil && e.Outlook != nil {
		err = json.Unmarshal(e.Outlook, &o)
	}
	if err != nil {
		return nil, false, fmt.Errorf("checkpoint %s, batch %d: %w", l.checkpoint, id, err)
	}
	l.outlooks[id] = o
	return p, e.Committed, nil
}

// fromSpark gives the positions of an entry that has only Spark's offsets.
func (l *Log) fromSpark(e *checkpoint.Entry) (*plan.Positions, error) {
	p := plan.Unstarted()
	if err := l.checkSourceCount(e); err != nil && e.Committed {
		return nil, err
	} else if err != nil {
		p.BatchID, p.Definition = e.BatchID, "other" // planned afresh, as after any edit
		return p, nil
	}
	p.Stamp = sink.Stamp{Job: l.name, QueryID: l.queryID, Definition: l.definition, BatchID: e.BatchID, Time: e.Time}
	for i, ends := range e.Ends {
		for partition, offset := range ends {
			k := sink.Key{Source: l.inputs[i].ID, Partition: partition}
			p.Positions[k], p.Origins[k] = sink.Position{Offset: offset}, offset
		}
	}
	return p, nil
}

func (l *Log) checkSourceCount(e *checkpoint.Entry) error {
	if len(e.Ends) == len(l.inputs) {
		return nil
	}
	return fmt.Errorf("checkpoint %s was written for %d sources, but the job has %d; "+
		"list the same sources in the same order", l.checkpoint, len(e.Ends), len(l.inputs))
}

// CheckSparkSources holds the job's inputs against the last entry, which must be
// Spark's. Its sources have only their places to tell them apart.
func (l *Log) CheckSparkSources(ctx context.Context) error {
	e, err := l.checkpoint.Read(ctx, l.Last().BatchID)
	if e == nil {
		return err
	}
	if err := l.checkSourceCount(e); err != nil {
		return err
	}
	for i, ends := range e.Ends {
		for _, p := range slices.SortedFunc(maps.Keys(ends), source.Partition.Compare) {
			if l.inputs[i].Source.Covers(p) {
				continue
			}
			remedy := "subscribe to all that Spark did, minding that its subscribePattern needs patternMatch: search"
			if other := slices.IndexFunc(l.inputs, func(in Input) bool { return in.Source.Covers(p) }); other >= 0 {
				remedy = fmt.Sprintf("list the sources in Spark's order, with source %s in place %d", l.inputs[other].ID, i+1)
			}
			return fmt.Errorf("source %d of checkpoint %s reads %s, and source %d of the job does not; %s", i+1, l.checkpoint, p, i+1, remedy)
		}
	}
	return nil
}
