package replay

import (
	"context"
	"slices"

	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/sink"
)

// A state is where an entry stands in one sink.
type state uint8

const (
	// unconcerned entries are for other sinks.
	unconcerned state = iota
	// unassigned ones are for a source or a sink that the job may once have again.
	unassigned
	// done ones are settled in the sink's receipt, and covered ones will be with its next commit.
	done
	covered
	// lacking ones may be written, and chosen ones are in the batch under way.
	lacking
	chosen
	// maybeReread ones may have had their record written since, and maybePartial ones some of its rows.
	maybeReread
	maybePartial
	// left ones stay open, and have their reason in the report.
	left
)

func (s state) isOpen() bool { return s >= lacking }

// A target is a sink's part in a replay.
type target struct {
	*history.Target
	name string
	// job is the job's own receipt there, and replays that of its replays, or nil.
	job, replays *sink.Receipt
	settled      settled
	// states has one for each entry.
	states  []state
	report  SinkReport
	reasons reasons
}

func (t *target) upserts() bool {
	u, ok := t.Sink.(sink.Upserter)
	return ok && len(u.UpsertKey()) > 0
}

func (t *target) untracedSince(e *entry) sink.Untraced {
	if !t.upserts() {
		return sink.Untraced{}
	}
	return sink.UntracedSince(e.since, t.job, t.replays)
}

// refusal says why the sink can take no replay, or is empty.
func (t *target) refusal() string {
	if _, ordered := t.Sink.(sink.OrderedUpserter); t.upserts() && !ordered {
		return "this kind of upsert cannot tell an old row from a new one; read the records again with weir reset"
	}
	if replayer, ok := t.Sink.(sink.Replayer); ok {
		if err := replayer.CheckReplay(); err != nil {
			return err.Error()
		}
	}
	return ""
}

// leave keeps an entry open.
func (t *target) leave(number int, k sink.Key, offset int64, why *Reason) {
	t.states[number] = left
	t.reasons.add(*why, k, offset)
	if why.Stage == heldStage {
		t.report.Held++
	} else {
		t.report.Failing++
	}
}

func (t *target) has(states ...state) bool {
	return slices.ContainsFunc(t.states, func(s state) bool { return slices.Contains(states, s) })
}

func (t *target) count(s state) (n int64) {
	for _, own := range t.states {
		if own == s {
			n++
		}
	}
	return n
}

func (t *target) change(from, to state) {
	for i, s := range t.states {
		if s == from {
			t.states[i] = to
		}
	}
}

// nextSettled is the list for the commit of the chosen entries.
func (t *target) nextSettled(ctx context.Context, all *letters) (settled, error) {
	next, inRun := settled{}, false
	var last sink.Key
	err := all.each(ctx, func(e *entry) error {
		inRun, last = inRun && e.key == last, e.key
		switch s, runs := t.states[e.number], next[e.key]; {
		case s == unconcerned:
		case s != done && s != covered && s != chosen:
			inRun = false
		case inRun:
			runs[len(runs)-1].last = e.place
		default:
			next[e.key], inRun = append(runs, run{e.place, e.place}), true
		}
		return nil
	})
	next.add(t.settled)
	return next, err
}
