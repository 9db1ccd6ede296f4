package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/audit"
	"github.com/weir/weir/source"
)

// holdBack keeps a reset that replaces rows from passing over any record that the
// log still has. An interrupted one has removed rows, so its repeat must not end
// later, as a time relative to now would have it.
func (r *Reset) holdBack() {
	h := r.job.History
	for k, to := range r.next.Positions {
		span, exists := h.Survey().Span(k)
		for _, t := range h.Keepers() {
			at, known := t.Held().Positions[k]
			if !exists || !known || h.Stranded(t) || plan.OtherTopic(at.TopicID, span.TopicID) || plan.OtherTopic(to.TopicID, span.TopicID) {
				continue
			}
			if offset := max(h.Survey().Surviving(k, at), span.Earliest); offset < to.Offset {
				to.Offset, to.LeaderEpoch = offset, span.History.Before(offset)
				r.next.Positions[k] = to
			}
		}
	}
}

// A replacer works out which rows a reset removes. It writes nothing.
type replacer struct {
	*Reset
	// reader is the same job, but for passing over bad records in silence.
	reader Job
	// records has, for some ranges, the offsets that still hold one.
	records map[plan.Range]*offsetSet
}

// planRemovals refuses the reset if it would leave an offset's rows in some sink
// twice, or could not write them again.
func (r *Reset) planRemovals(ctx context.Context, reader Job) error {
	p := replacer{Reset: r, reader: reader, records: map[plan.Range]*offsetSet{}}
	r.removals = map[*history.Target]*sink.Removal{}
	var refusals []error
	for _, t := range r.job.History.Keepers() {
		report := RemovedRows{Sink: t.String(), DeadLetter: t.ForLetters()}
		removal, err := p.plan(ctx, t)
		why, refused := errors.AsType[refusal](err)
		switch {
		case errors.Is(err, errComplete):
			report.Kept = "its next batch replaces all of its rows"
		case refused && isUpsert(t):
			report.Kept = "it is an upsert, and " + why.reason +
				". The new rows overwrite those of their keys; a key that the job no longer writes keeps its old row until you delete it"
		case refused:
			refusals = append(refusals, fmt.Errorf("cannot replace the rows in %s: %w", t, err))
		case err != nil:
			return fmt.Errorf("%s: %w", t, err)
		case removal != nil:
			r.removals[t], report.Rows = removal, removal.Rows
		}
		r.Removed = append(r.Removed, report)
	}
	return errors.Join(refusals...)
}

func isUpsert(t *history.Target) bool {
	u, ok := t.Sink.(sink.Upserter)
	return ok && len(u.UpsertKey()) > 0
}

// A refusal says why a sink's rows cannot be replaced, and what to do.
type refusal struct{ reason, remedy string }

func (r refusal) Error() string { return r.reason + "; " + r.remedy }

var errComplete = errors.New("the sink is in complete mode")

const (
	byHand    = "delete the rows yourself and leave out --replace"
	toOrigins = "go back to where the job began in every partition, which redoes the whole output, or " + byHand
)

// plan returns nil for a sink that the reset does not take back.
func (p *replacer) plan(ctx context.Context, t *history.Target) (*sink.Removal, error) {
	output := p.job.Committer.Pipeline.Output(t.Index())
	if output.Mode == sink.Complete {
		return nil, errComplete
	}
	if t.Unwritten() || !plan.Started(t.Held()) {
		return nil, nil
	}
	job := p.job.auditOf(t)
	job.Findings = &audit.Findings{}
	w := p.rewindOf(t, job.Feeds)
	if len(w.ranges()) == 0 {
		return &sink.Removal{Undone: sink.Undone{Offsets: w.distance}}, nil
	}
	remover, ok := t.Sink.(audit.Remover)
	if !ok {
		return nil, refusal{"this kind of sink cannot remove rows", byHand}
	}
	if err := w.checkLogs(p.job.History.Survey()); err != nil {
		return nil, err
	}
	switch {
	case p.to.State == KeepState && (output.Joined || output.Deduplicated):
		return nil, refusal{"the state has seen those records, and with --state keep would not let them through as before", "leave out --state"}
	case output.Aggregated:
		w.unplaceable = refusal{"an aggregate's rows have no offsets", toOrigins}
	case output.Joined:
		w.unplaceable = refusal{"a join's row has its left record's offset, but may be made when a later record is read", toOrigins}
	default:
		if err := p.tryRows(ctx, t, w, job.Columns); err != nil {
			return nil, err
		}
	}
	if err := p.findRecords(ctx, w); err != nil {
		return nil, err
	}
	if output.Deduplicated && !w.afresh && w.unplaceable == nil && p.to.State != EmptyState {
		if err := p.findFirsts(ctx, t, w); err != nil {
			return nil, err
		}
	}
	var removal *sink.Removal
	err := remover.Inventory(ctx, job.Request, func(in audit.Inventory) (err error) {
		removal, err = w.vouch(ctx, job.Columns, in)
		return err
	})
	return removal, err
}

// rewindOf describes a sink's way back.
func (p *replacer) rewindOf(t *history.Target, feeds func(source string) bool) *rewind {
	held := t.Held()
	w := &rewind{held: held, letters: t.ForLetters(), upsert: isUpsert(t), afresh: true}
	for _, k := range plan.SortedKeys(held) {
		at, to := held.Positions[k], p.next.Positions[k]
		l := &lane{key: k, topicID: at.TopicID, fed: feeds(k.Source), origin: held.Origins[k], position: at.Offset}
		// A reset that replaced nothing has left rows beyond the position.
		l.end = at.Offset + w.unsettled()
		span, exists := p.job.History.Survey().Span(k)
		if exists {
			l.end = max(at.Offset, min(l.end, span.Latest))
		}
		if l.from = l.end; p.chosen[k] || to.Offset < at.Offset {
			l.from = min(to.Offset, l.end)
		}
		l.recreated = plan.OtherTopic(at.TopicID, to.TopicID)
		if !l.recreated {
			w.distance += max(0, at.Offset-max(to.Offset, l.origin))
		} else if l.origin >= l.end {
			l.from = l.end
		}
		w.afresh = w.afresh && (!l.fed || l.from <= l.origin || l.origin >= l.end)
		w.lanes = append(w.lanes, l)
	}
	return w
}

// tryRows makes the rows that the job will write again, to learn whether the
// columns hold their records' places.
func (p *replacer) tryRows(ctx context.Context, t *history.Target, w *rewind, columns audit.Columns) error {
	if t.ForLetters() || columns[audit.OffsetColumn] == "" && !isUpsert(t) {
		return nil
	}
	var partial bool
	_, err := p.reader.Committer.Reread(ctx, w.ranges(), t, func() sink.Txn {
		return &tap{use: func(rows sink.Rows) error {
			partial = partial || slices.ContainsFunc(rows.Changes, dependsOnStored)
			if name := misplaced(rows, columns); name != "" {
				return refusal{fmt.Sprintf("the transforms give column %s other values than the records have", name), toOrigins}
			}
			return nil
		}}
	})
	if why, refused := errors.AsType[refusal](err); refused {
		w.unplaceable, err = why, nil
	}
	if err == nil && partial {
		return refusal{"some changes bring only part of their row", byHand}
	}
	return err
}

func dependsOnStored(c sink.Change) bool { return len(c.Kept) > 0 || c.IfStored }

// findRecords learns which offsets can be read again. Only reading shows what compaction has taken.
func (p *replacer) findRecords(ctx context.Context, w *rewind) error {
	var unread plan.Batch
	sets := map[sink.Key]*offsetSet{}
	for _, l := range w.lanes {
		part := l.again()
		// The receipt counts the records of every source, so a whole output is held against them all.
		if _, exists := p.job.History.Survey().Span(l.key); part.Size() <= 0 || !exists || l.recreated || !l.fed && !w.afresh {
			l.records = &offsetSet{}
			continue
		}
		if p.records[part] == nil {
			p.records[part] = &offsetSet{}
			sets[l.key], unread.Ranges = p.records[part], append(unread.Ranges, part)
		}
		l.records = p.records[part]
	}
	if len(unread.Ranges) == 0 {
		return nil
	}
	return p.reader.Committer.Pool.EachChunk(ctx, unread, func(input string, c *source.Chunk) {
		set := sets[sink.Key{Source: input, Partition: c.Partition}]
		for i := range c.Records {
			set.add(c.Records[i].Offset)
		}
	})
}

// findFirsts learns which records before the new positions a rebuilt dedup lets through.
func (p *replacer) findFirsts(ctx context.Context, t *history.Target, w *rewind) error {
	lanes := map[sink.Key]*lane{}
	for _, l := range w.lanes {
		lanes[l.key] = l
	}
	past := slices.DeleteFunc(p.job.Committer.Rebuilder().PastOf(p.next).Ranges, func(r plan.Range) bool {
		_, exists := p.job.History.Survey().Span(r.Key())
		return !exists || lanes[r.Key()] == nil || !lanes[r.Key()].fed
	})
	_, err := p.reader.Committer.Reread(ctx, past, t, func() sink.Txn {
		for _, l := range w.lanes {
			l.firsts = &offsetSet{}
		}
		return &tap{use: func(rows sink.Rows) error {
			l := lanes[sink.Key{Source: rows.Source, Partition: rows.Partition}]
			for _, offset := range rows.Offsets {
				if offset >= l.origin {
					l.firsts.add(offset)
				}
			}
			return nil
		}}
	})
	return err
}
