package replay

import (
	"context"
	"slices"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/deadletter"
	"github.com/weir/weir/engine/internal/execute"
	"github.com/weir/weir/sink"
)

// The reasons for which a letter is held before it is tried.
const (
	readAgain = "read it again with weir reset, or produce the record again"

	notReached = "the sink has yet to read this offset, or to read it again; run the job"
	combined   = "its rows would go through a join or an aggregate, whose state a replay cannot change; " + readAgain
	notDeduped = "its rows would go through a dedup, whose state a replay cannot consult; produce the record again, " +
		"or, if its key cannot have been written, replay with the dedup taken out of the job"
	cutOff      = "its log has been truncated or recreated since, so its offset no longer orders it in an upsert; produce the record again"
	unsequenced = "it is from before the upsert had a sequence, so the table may not show that its key has changed since; " + readAgain
)

// A judge finds where each entry stands in a sink, from the letters and the receipts alone.
type judge struct {
	*target
	pipeline *execute.Pipeline
	// names has those of the job's sinks.
	names   []string
	refused string
	// rereads has the spans of each partition, oldest first.
	rereads map[sink.Key][]reread
	// rejects sums, for each of the receipt's rereads, the hashes of the letters for all sinks in it.
	rejects []uint64
}

type reread struct {
	sink.Interval
	*sink.Reread
	// number is its place in the receipt.
	number int
}

func (r reread) holds(e *entry) bool {
	return e.batch < r.Before && e.offset >= r.From && (e.offset < r.Until || r.Kind == sink.Cut)
}

func newJudge(t *target, p *execute.Pipeline, names []string) *judge {
	list := t.job.Rereads.List
	j := &judge{target: t, pipeline: p, names: names, refused: t.refusal(), rereads: map[sink.Key][]reread{}, rejects: make([]uint64, len(list))}
	for i := range list {
		for _, s := range list[i].Spans {
			j.rereads[s.Key] = append(j.rereads[s.Key], reread{s, &list[i], i})
		}
	}
	return j
}

// judgeAll gives the target its states.
func (j *judge) judgeAll(ctx context.Context, all *letters) error {
	if err := j.sumRejects(ctx, all); err != nil {
		return err
	}
	j.states = make([]state, all.entries)
	err := all.each(ctx, func(e *entry) error {
		s, why := j.judge(e)
		if j.states[e.number] = s; why != "" {
			j.leave(e.number, e.key, e.offset, held(why))
		}
		return nil
	})
	// More letters than the sink has rejected records show a reading that its receipt does not list.
	if !j.upserts() && j.count(lacking) > j.job.WithReplays(j.replays).Totals.Rejected {
		j.change(lacking, maybeReread)
	}
	return err
}

func (j *judge) sumRejects(ctx context.Context, all *letters) error {
	if !slices.ContainsFunc(j.job.Rereads.List, func(r sink.Reread) bool { return r.Rejects != 0 }) {
		return nil
	}
	return all.each(ctx, func(e *entry) error {
		for _, r := range j.rereads[e.key] {
			if r.holds(e) && !e.superseded && e.letterFor("") != nil {
				j.rejects[r.number] += deadletter.HashPlace(e.key, e.offset)
			}
		}
		return nil
	})
}

// judge gives the reason for an entry that is left.
func (j *judge) judge(e *entry) (_ state, why string) {
	l, input := e.letterFor(j.name), j.pipeline.Index(e.key.Source)
	switch {
	case l == nil && !slices.ContainsFunc(e.letters, func(l letter) bool { return !slices.Contains(j.names, l.sink) }):
		return unconcerned, ""
	case j.settled.has(e.key, e.place):
		return done, ""
	case l == nil || input < 0:
		return unassigned, ""
	case !j.pipeline.Feeds(input, j.Index()):
		return unconcerned, ""
	}
	s, cut := j.follow(e)
	if s == left {
		return left, notReached
	}
	if s == covered {
		return covered, ""
	}
	if why := j.obstacle(e, l, input, cut); why != "" {
		return left, why
	}
	switch {
	case j.upserts(): // it takes no row twice
		return lacking, ""
	case s == lacking && j.mayHaveUnlistedRows(e, l):
		return maybePartial, ""
	}
	return s, ""
}

// follow finds what the sink has done with an entry's record since, and whether the log has lost it.
func (j *judge) follow(e *entry) (s state, cut bool) {
	at, started := j.job.Positions[e.key]
	if !started {
		return left, false
	}
	s = lacking
	if e.batch < j.job.Rereads.Forgotten {
		s = maybeReread
	}
	rereads := j.rereads[e.key]
	for i := 0; i < len(rereads) && !cut && !e.superseded; i++ {
		switch r := rereads[i]; {
		case !r.holds(e):
		case r.Kind == sink.Cut:
			cut = true
		case r.Kind == sink.Rewind && e.offset >= at.Offset && !slices.ContainsFunc(rereads[i+1:], endsRewind):
			return left, false
		case r.Kind != sink.UnlistedCatchUp || e.letterFor("") == nil:
			return covered, false
		case r.Rejects == 0 || r.Rejects != j.rejects[r.number]:
			s = maybeReread
		}
	}
	switch {
	case e.superseded:
		return covered, false
	case cut:
		return s, true
	case e.offset >= at.Offset:
		return left, false
	case e.offset < j.job.Origins[e.key] || j.job.Totals.Rejected == 0:
		return covered, false
	}
	return s, false
}

func endsRewind(r reread) bool { return r.Kind == sink.Rewind || r.Kind == sink.Cut }

// obstacle says why a record that the sink may lack cannot be written to it, or is empty.
func (j *judge) obstacle(e *entry, l *letter, input int, cut bool) string {
	passage, past := j.pipeline.Passage(input, j.Index()), j.job.Rereads
	ordered, _ := j.Sink.(sink.OrderedUpserter)
	switch {
	case passage == flow.Combined || j.pipeline.Output(j.Index()).Aggregated:
		return combined
	case passage == flow.Deduplicated && (l.stage != deadletter.SinkStage || l.note.Partial() || e.letterFor("") != nil):
		return notDeduped // a row that the sink has refused was the first of its key
	case j.refused != "" || !j.upserts():
		return j.refused
	case cut:
		return cutOff
	case ordered.Sequenced() && (past.Unsequenced || e.since < past.SequencedFrom):
		return unsequenced
	}
	return ""
}

// mayHaveUnlistedRows reports whether the sink may hold rows of the record that its letter does not tell.
func (j *judge) mayHaveUnlistedRows(e *entry, l *letter) bool {
	if l.stage == deadletter.DecodeStage || j.job.Rows == j.job.Totals.Written {
		return false
	}
	// A sink that the job does not have may be this one, under an earlier name.
	for name := range l.note.Written {
		if !slices.Contains(j.names, name) {
			return true
		}
	}
	renamed := slices.ContainsFunc(e.letters, func(other letter) bool { return other.sink != "" && !slices.Contains(j.names, other.sink) })
	return renamed || l.note.Untold || e.batch < j.job.Rereads.Unmarked
}
