package admin

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/weir/weir/internal/units"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/audit"
)

// A count holds a sink's rows against a rewind.
//
// A row may go only if it is the job's own and its record can be read again.
// Where neither the sink nor a column says whose a row is, the receipts must
// account for every row that has one of the job's offsets.
type count struct {
	*rewind
	audit.Inventory
	// fields names those of the job's rows that the sink stores.
	fields audit.Columns
	// rows and written are the job's totals, less what has been removed.
	rows, written int64
	// others has the receipts of the other jobs that have rows in the sink.
	others []*sink.Receipt

	tallies map[place]*tally
	// A row that may be the job's is placed if the job has passed its offset,
	// outside if it has not, and unplaced if it has none.
	placed, outside, unplaced int64
	// going counts the rows to remove.
	going int64
}

// A tally is what the rows show of the lanes in one place.
type tally struct {
	// lane is one that goes back, if any does. twin is another that has rows in the same place.
	*lane
	twin *lane
	// The rows of all of them have offsets from low up to high. first is the lowest that has one.
	low, high, first int64
	// offsets has those of the rows to remove, and kept, for a dedup, those of the others.
	offsets, kept offsetSet
	// beyond counts the former past the position, and early the rows before the origin.
	beyond, early int64
}

// vouch returns the removal that the rows allow, or a refusal. Fields has the names in the job's rows.
func (w *rewind) vouch(ctx context.Context, fields audit.Columns, in audit.Inventory) (*sink.Removal, error) {
	switch {
	case in.Receipt == nil || in.Receipt.BatchID != w.held.BatchID:
		return nil, errors.New("the job has committed while the reset looked at its rows; stop it, and run the reset again")
	case in.Fixed != "":
		return nil, refusal{in.Fixed, "otherwise " + byHand}
	}
	in.Content = in.WithReplays()
	sum := in.Receipt
	c := &count{rewind: w, Inventory: in, rows: sum.Rows - sum.Removed, written: sum.Totals.Written - sum.Undone.Written}
	for _, other := range in.Others {
		if other.Rows > other.Removed {
			c.others = append(c.others, other)
		}
	}
	for i := range fields {
		if in.Stored[i] == "" {
			fields[i] = ""
		}
	}
	c.fields = fields
	if w.unplaceable == nil && fields[audit.OffsetColumn] == "" {
		w.unplaceable = refusal{"the rows do not store their offsets (metadata: [topic, partition, offset] on every source)", toOrigins}
	}
	if w.letters && (fields[audit.JobColumn] == "" || w.unplaceable != nil) {
		return nil, refusal{"the dead letters do not store their job and offset", byHand}
	}
	if w.unplaceable != nil {
		return c.whole(w.unplaceable)
	}
	if err := c.scan(ctx); err != nil {
		return nil, err
	}
	if err := c.checkPlaced(); err != nil {
		return c.whole(err)
	}
	if err := errors.Join(c.checkOwn(), c.checkReturn()); err != nil {
		return nil, err
	}
	return c.removal(), nil
}

// own reports whether every row that is counted is the job's.
func (c *count) own() bool { return c.Exclusive || c.Stored[audit.JobColumn] != "" }

func (c *count) scan(ctx context.Context) error {
	c.tallies = map[place]*tally{}
	for _, l := range c.lanes {
		at := placeOf(l.key.Partition, c.Stored)
		switch t := c.tallies[at]; {
		case !l.fed || l.origin >= l.end && !l.goesBack():
		case t == nil:
			c.tallies[at] = &tally{lane: l, low: l.origin, high: l.end, first: math.MaxInt64}
		default:
			t.low, t.high, t.twin = min(t.low, l.origin), max(t.high, l.end), l
			if l.goesBack() {
				t.lane, t.twin = l, t.lane
			}
		}
	}
	return c.Scan(ctx, c.add)
}

func (c *count) add(r *audit.Row) {
	has := func(column int) bool { return c.Stored[column] != "" }
	t := c.tallies[place{r.Topic, r.Partition}]
	switch {
	case has(audit.JobColumn) && r.Job != c.held.Job:
		return
	case r.Offset < 0 || r.Partition == audit.Unknown && has(audit.PartitionColumn) || r.Topic == "" && has(audit.TopicColumn):
		c.unplaced++
		return
	case t == nil || r.Offset >= t.high || r.Offset < min(t.low, t.from):
		c.outside++
		return
	}
	c.placed++
	t.first = min(t.first, r.Offset)
	if r.Offset < t.from || r.Offset >= t.end {
		if t.firsts != nil {
			t.kept.add(r.Offset)
		}
		return
	}
	c.going++
	if t.offsets.add(r.Offset) && r.Offset >= t.position {
		t.beyond++
	}
	if r.Offset < t.origin {
		t.early++
	}
}

// each visits the tallies of the lanes that go back, in order, until one gives an error.
func (c *count) each(visit func(*tally) error) error {
	for _, l := range c.lanes {
		if t := c.tallies[placeOf(l.key.Partition, c.Stored)]; l.goesBack() && t.lane == l {
			if err := visit(t); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkPlaced refuses columns that do not show all of the rows to remove, and only those.
func (c *count) checkPlaced() error {
	// Rows from before the job stored its offsets come before those that have them.
	strays := min(c.unplaced+c.outside, c.rows-c.placed)
	return c.each(func(t *tally) error {
		switch {
		case t.twin != nil && (t.first < math.MaxInt64 || !c.letters):
			return refusal{fmt.Sprintf("the stored columns do not tell %s from %s", t.key, t.twin.key), toOrigins}
		case strays > 0 && !c.letters && t.first > t.from && t.origin < t.end:
			return refusal{fmt.Sprintf("the job has written %s without their offsets, which may be among those to go",
				units.Plural(strays, "row", "rows")), toOrigins}
		}
		return nil
	})
}

// othersRows counts those of the other jobs that meet a condition.
func (c *count) othersRows(meets func(*sink.Receipt) bool) (n int64) {
	for _, other := range c.others {
		if meets(other) {
			n += other.Rows - other.Removed
		}
	}
	return n
}

// overlaps reports whether another job may have rows among the offsets that a function gives for a tally.
func (c *count) overlaps(other *sink.Receipt, offsets func(*tally) (from, until int64)) bool {
	for k, p := range other.Positions {
		t := c.tallies[placeOf(k.Partition, c.Stored)]
		if t == nil {
			continue
		}
		low, high := other.Origins[k], max(p.Offset+other.Rewound-other.Undone.Offsets, other.StaleBelow, other.Replaced)
		if from, until := offsets(t); max(from, low) < min(until, high) {
			return true
		}
	}
	return false
}

// checkOwn refuses rows that may be another writer's.
func (c *count) checkOwn() error {
	unknown := c.Rows - c.rows - c.othersRows(func(*sink.Receipt) bool { return true })
	err := c.each(func(t *tally) error {
		if t.early > 0 && !c.own() || t.from < t.origin && !c.letters && (c.Unlisted > 0 || unknown > 0 && c.unplaced > 0) {
			return earlierRows(t.lane)
		}
		return nil
	})
	if err != nil || c.own() || c.going == 0 {
		return err
	}
	for _, other := range c.others {
		if c.overlaps(other, func(t *tally) (int64, int64) { return t.from, t.end }) {
			return refusal{fmt.Sprintf("job %s has written rows there that may have the same offsets", other.Job), byHand}
		}
	}
	alike := c.othersRows(func(other *sink.Receipt) bool {
		return c.overlaps(other, func(t *tally) (int64, int64) { return t.low, t.high })
	})
	if surplus := c.placed - c.rows - alike; surplus > 0 {
		return refusal{fmt.Sprintf("it has %s more with the job's offsets than the job has written, as from Spark or another writer",
			units.Plural(surplus, "row", "rows")), byHand}
	}
	return nil
}

func earlierRows(l *lane) error {
	return refusal{fmt.Sprintf("the job began there at offset %d of %s, and cannot vouch for the rows that another writer may have made of earlier ones",
		l.origin, l.key.Partition), "go back no further than that, or " + byHand}
}

// checkReturn refuses rows that the job would not write again.
func (c *count) checkReturn() error {
	err := c.each(func(t *tally) error {
		if gone, last := t.offsets.without(t.records); gone > 0 {
			return refusal{fmt.Sprintf("Kafka no longer holds the records of %s with rows in %s, as after compaction", units.Plural(gone, "offset", "offsets"), t.key.Partition),
				fmt.Sprintf("go back no further than offset %d there, or leave out --replace", last+1)}
		}
		return nil
	})
	for _, l := range c.lanes {
		t := c.tallies[placeOf(l.key.Partition, c.Stored)]
		if err != nil || c.going == 0 || l.firsts == nil || t == nil {
			continue
		}
		if n, last := l.firsts.without(&t.kept); n > 0 {
			return refusal{fmt.Sprintf("a rebuilt dedup would take offset %d of %s, which has no row, for the first of its key, and so might drop a row that was removed",
				last, l.key.Partition), "go back to that offset too, or pass --state empty, with which duplicates of earlier records get through"}
		}
	}
	return err
}

// removal takes the rows by their offsets.
func (c *count) removal() *sink.Removal {
	fields := c.fields
	r := &sink.Removal{
		OffsetField: fields[audit.OffsetColumn], PartitionField: fields[audit.PartitionColumn], TopicField: fields[audit.TopicColumn],
		JobField: fields[audit.JobColumn], Rows: c.going, Forgotten: c.going,
	}
	var distinct, beyond, records int64
	_ = c.each(func(t *tally) error {
		// A replay may yet give rows to a span that has none, which the sink must notice.
		if t.offsets.size > 0 || !c.letters && c.held.Totals.Rejected > 0 {
			r.Spans = append(r.Spans, sink.Span{Partition: t.key.Partition, From: t.from, Until: t.end})
		}
		distinct, beyond = distinct+t.offsets.size, beyond+t.beyond
		// Offsets that the job has not passed once, and only once, have counted for no record or for several.
		records += max(0, t.records.size-(t.end-t.position)-max(0, t.origin-t.from))
		return nil
	})
	if c.afresh {
		// The letters of aggregated rows have no offsets, and will be written again too.
		if c.letters {
			r.Rows = c.going + c.unplaced
		}
		if r.Whole = c.placed == c.going && c.outside == 0 && (c.letters || c.unplaced == 0); r.Whole {
			r.Spans = nil
		} else {
			r.Rows = c.going
		}
		return c.settled(r)
	}
	r.Undone = sink.Undone{Offsets: beyond, Written: distinct, Records: records}
	if c.letters {
		r.Undone.Written = 0
	} else if c.rows == c.written {
		// Each record has made one row, so each further row of an offset shows one rewind.
		r.Undone.Offsets, r.Undone.Written = c.going-distinct+beyond, c.going+c.lacking()
		r.Forgotten = r.Undone.Written
	}
	r.Undone.Offsets = c.distance + min(r.Undone.Offsets, c.unsettled())
	return r
}

// lacking counts the missing rows that must have been among those to remove, where
// each record has made one row: the offsets before have no room for them.
func (c *count) lacking() int64 {
	if c.unsettled() > 0 || c.held.Replaced > 0 || c.unplaced+c.outside > 0 {
		return 0
	}
	var room int64
	for _, l := range c.lanes {
		if l.fed {
			room += max(0, min(l.from, l.position)-l.origin)
		}
	}
	return max(0, c.rows-c.going-max(room, c.placed-c.going))
}

// settled completes a removal after which the job has no row in the sink.
func (c *count) settled(r *sink.Removal) *sink.Removal {
	r.Forgotten = c.rows
	r.Undone = sink.Undone{Offsets: c.distance + c.unsettled(), Written: c.written, Records: c.recordsPassed()}
	return r
}

// recordsPassed is at least the number of records that the job has passed and not gone back over.
func (c *count) recordsPassed() int64 {
	return c.held.Totals.Records() + c.held.Skipped - c.held.Undone.Records
}

// whole takes all of the job's rows without their offsets, or returns why those were needed.
func (c *count) whole(why error) (*sink.Removal, error) {
	r := &sink.Removal{Whole: true, Rows: c.Rows}
	cause, _ := errors.AsType[refusal](why)
	switch {
	case c.Rows == 0:
		if c.afresh && c.Unlisted == 0 {
			return c.settled(r), nil
		}
	case !c.afresh:
	case c.letters:
		r.JobField, r.Rows = c.fields[audit.JobColumn], c.placed+c.outside+c.unplaced
	case c.upsert:
		// Its receipts count changes, whose number may match rows that include another writer's.
		return nil, refusal{cause.reason + ", so some may be another writer's", byHand}
	case !c.Exclusive && (c.Rows != c.rows || len(c.others) > 0):
		return nil, refusal{fmt.Sprintf("%s, and not all are known to be this job's: it has written %s, and there are %s",
			cause.reason, units.Count(c.rows), units.Count(c.Rows)), byHand}
	}
	if !c.afresh {
		return nil, why
	}
	if i := slices.IndexFunc(c.lanes, func(l *lane) bool { return l.goesBack() && l.from < l.origin }); i >= 0 && c.Unlisted > 0 {
		return nil, earlierRows(c.lanes[i])
	}
	var found, holes int64
	for _, l := range c.lanes {
		found += max(0, l.records.size-max(0, l.origin-l.from))
		if l.goesBack() {
			holes += l.end - l.from - l.records.size
		}
	}
	if holes > 0 && found < c.recordsPassed() && r.Rows > 0 {
		return nil, refusal{fmt.Sprintf("Kafka holds only %s of the %s that the job has passed, as after compaction, so some rows might not be written again",
			units.Count(found), units.Plural(c.recordsPassed(), "record", "records")), byHand}
	}
	return c.settled(r), nil
}
