package admin

import (
	"fmt"
	"math"

	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/audit"
	"github.com/weir/weir/source"
)

// A rewind is one sink's way back in a reset that replaces rows.
type rewind struct {
	held *sink.Receipt
	// letters says that the sink holds dead letters, and upsert that it keeps one row for each key.
	letters, upsert bool
	lanes           []*lane
	// distance is what the reset adds to the receipt's Rewound.
	distance int64
	// afresh says that every offset which may have made a row is read again.
	afresh bool
	// unplaceable, unless nil, says why the rows cannot be told apart by their offsets.
	unplaceable error
}

// A lane is one partition's part in a rewind.
type lane struct {
	key     sink.Key
	topicID string
	// fed says that its records make rows for the sink, and recreated that the reset enters a newer topic.
	fed, recreated bool
	// The job's rows have offsets from origin up to end, which is past position only
	// if it has gone back before. Those from from on are to go.
	origin, from, position, end int64
	// records has the offsets from there on that still hold one. firsts, unless nil,
	// has those before which a rebuilt dedup takes to have made a row.
	records, firsts *offsetSet
}

// again gives the offsets whose rows are to go.
func (l *lane) again() plan.Range {
	return plan.Range{Input: l.key.Source, Range: source.Range{Partition: l.key.Partition, TopicID: l.topicID, From: l.from, Until: l.end}}
}

func (l *lane) goesBack() bool { return l.fed && l.from < l.end }

func (w *rewind) ranges() (ranges []plan.Range) {
	for _, l := range w.lanes {
		if l.goesBack() {
			ranges = append(ranges, l.again())
		}
	}
	return ranges
}

// unsettled counts the offsets that earlier resets have gone back over without removing their rows.
func (w *rewind) unsettled() int64 { return w.held.Rewound - w.held.Undone.Offsets }

// checkLogs refuses offsets at which the sink may hold rows of another log than today's.
func (w *rewind) checkLogs(survey plan.Survey) error {
	stale := w.held.StaleBelow
	// Earlier releases did not note how far those rows reach.
	if stale == 0 && (w.held.Replaced > 0 || w.unsettled() > 0 && plan.EpochOf(w.held) == 0) {
		stale = math.MaxInt64
	}
	for _, l := range w.lanes {
		at := w.held.Positions[l.key]
		switch {
		case !l.goesBack():
		case l.recreated:
			return refusal{fmt.Sprintf("topic %s has been recreated, so its earlier rows cannot be written again", l.key.Partition.Topic),
				"leave out --replace to keep them beside the new topic's"}
		case survey.Surviving(l.key, at) < at.Offset:
			return refusal{fmt.Sprintf("the log of %s has been truncated at offset %d, so the rows from there on cannot be written again",
				l.key.Partition, survey.Surviving(l.key, at)), "leave out --replace to keep them"}
		case stale == math.MaxInt64:
			return refusal{staleRows, byHand}
		case l.from < stale:
			return refusal{staleRows, fmt.Sprintf("go back no further than offset %d, or %s", stale, byHand)}
		}
	}
	w.afresh = w.afresh && stale == 0
	return nil
}

const staleRows = "a topic has been recreated or truncated behind the job, so some rows at those offsets may be of records that are gone"

// A place is as much of a partition as a sink's columns tell.
type place struct {
	topic     string
	partition int64
}

func placeOf(p source.Partition, stored audit.Columns) place {
	at := place{partition: audit.Unknown}
	if stored[audit.TopicColumn] != "" {
		at.topic = p.Topic
	}
	if stored[audit.PartitionColumn] != "" {
		at.partition = int64(p.Index)
	}
	return at
}
