package admin

import (
	"context"
	"slices"

	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/audit"
	"github.com/weir/weir/source"
)

// A rereader takes offsets through the job's decoders and transforms once more,
// to learn which of them make rows. No sink and no state is touched.
type rereader struct {
	job     Job
	looked  bool
	lookErr error
}

// look asks the sources the first time that it is called. The sink's content is
// fixed by then: older bounds would make what a live job has added look lost.
func (r *rereader) look(ctx context.Context) error {
	if !r.looked {
		r.looked, r.lookErr = true, r.job.History.Look(ctx)
	}
	return r.lookErr
}

func (r *rereader) replayFor(t *history.Target, column string) audit.Replay {
	return func(ctx context.Context, k sink.Key, wanted source.Range, begin func() func(int64)) ([]source.Gap, error) {
		if err := r.look(ctx); err != nil {
			return nil, err
		}
		survey, held := r.job.History.Survey(), wanted
		span, exists := survey.Span(k)
		held.From, held.Until = max(held.From, span.Earliest), min(held.Until, span.Latest)
		// From a cut on, the log has other records than those that the sink took.
		if at := t.Held().Positions[k]; survey.Surviving(k, at) < at.Offset {
			held.Until = min(held.Until, survey.Surviving(k, at))
		}
		if !exists || plan.OtherTopic(span.TopicID, wanted.TopicID) || held.Size() <= 0 {
			return []source.Gap{{From: wanted.From, Until: wanted.Until}}, nil
		}
		lost, err := r.job.Committer.Reread(ctx, []plan.Range{{Input: k.Source, Range: held}}, t, func() sink.Txn {
			return offsetTap(column, begin())
		})
		gaps := []source.Gap{{From: wanted.From, Until: held.From}, {From: held.Until, Until: wanted.Until}}
		for _, g := range lost {
			gaps = append(gaps, g.Gap)
		}
		return slices.DeleteFunc(gaps, func(g source.Gap) bool { return g.From == g.Until }), err
	}
}

// offsetTap passes on only each row's offset.
func offsetTap(column string, row func(offset int64)) *tap {
	return &tap{use: func(rows sink.Rows) error {
		for _, i := range rows.Record.Schema().FieldIndices(column) {
			if stored, ok := rows.Record.Column(i).(*array.Int64); ok && (stored.NullN() > 0 || !slices.Equal(stored.Int64Values(), rows.Offsets)) {
				return audit.ErrNotOffsets
			}
		}
		for _, offset := range rows.Offsets {
			row(offset)
		}
		return nil
	}}
}
