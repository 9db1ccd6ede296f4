package audit

import (
	"context"
	"errors"
	"slices"

	"github.com/weir/weir/internal/units"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// A Job is what the engine knows of the rows that it gives one sink.
type Job struct {
	Request
	// Definition is the job's [sink.Stamp.Definition] as it is now.
	Definition string
	// Letters says that they are dead letters.
	Letters bool
	// Feeds reports whether a source's records make rows for the sink.
	Feeds func(source string) bool
	// Stateful says that a record's rows depend on other records or on a lookup,
	// and Joins that it may count as written without having any.
	Stateful, Joins bool
	Replay          Replay
}

// A Replay reads offsets again, and returns the parts that the source no longer
// holds. Each of its attempts calls begin, and gives the function that it gets
// the offset of each row which the job would make today.
type Replay func(ctx context.Context, k sink.Key, r source.Range, begin func() (row func(offset int64))) ([]source.Gap, error)

// ErrNotOffsets is Replay's answer if the offset column holds something else.
var ErrNotOffsets = errors.New("the column does not hold the records' offsets")

// Run examines a sink, and completes its report.
func Run(ctx context.Context, a Auditor, job Job, report *SinkReport) error {
	job.Findings = &report.Findings
	return a.Audit(ctx, job.Request, func(c Content) error {
		if c.Receipt == nil {
			return nil
		}
		c = c.WithReplays()
		report.Settle(c.Receipt)
		if c.PositionsOnly != "" {
			report.Addf(NotChecked, "the rows, because %s; only the positions were checked", c.PositionsOnly)
			return nil
		}
		if c.Keyed {
			report.Files, report.Depth = c.Files, Keys
			return nil
		}
		t := trial{Job: job, Content: c.withoutRemoved(job.Mode)}
		report.Files, report.Depth = c.Files, Counts
		switch {
		case c.Scan == nil, job.Mode != "":
		case c.Stored[OffsetColumn] == "":
			t.Addf(NotChecked, "which rows are there, because they do not store their offsets; add metadata: [topic, partition, offset] to every source, and keep those columns")
		default:
			exact, err := t.judgeOffsets(ctx)
			if exact {
				report.Depth = Offsets
			}
			if !errors.Is(err, ErrNotOffsets) {
				return err
			}
			t.Addf(NotChecked, "which rows are there, because column %s does not hold the records' offsets", c.Stored[OffsetColumn])
		}
		t.judgeCount()
		return nil
	})
}

// WithReplays counts the rows that were made from dead letters with their jobs' own.
func (c Content) WithReplays() Content {
	replays := map[string]*sink.Receipt{}
	var jobs []*sink.Receipt
	for _, r := range c.Others {
		if job, isReplay := sink.ReplayedJob(r.Job); isReplay {
			replays[job] = r
		} else {
			jobs = append(jobs, r)
		}
	}
	c.Receipt, c.Others = c.Receipt.WithReplays(replays[c.Receipt.Job]), nil
	for _, r := range jobs {
		c.Others = append(c.Others, r.WithReplays(replays[r.Job]))
	}
	return c
}

// withoutRemoved gives receipts that count only the rows which should be there.
// A complete table has lost those of any other job.
func (c Content) withoutRemoved(mode sink.OutputMode) Content {
	remaining := func(r sink.Receipt) *sink.Receipt {
		r.Rows -= r.Removed
		r.Rewound -= r.Undone.Offsets
		r.Totals.Written -= r.Undone.Written
		return &r
	}
	others := c.Others
	c.Receipt, c.Others = remaining(*c.Receipt), nil
	for i := 0; i < len(others) && mode != sink.Complete; i++ {
		c.Others = append(c.Others, remaining(*others[i]))
	}
	return c
}

// A trial is the judging of one sink's rows.
//
// The receipt's totals alone convict. Reading the source again only says where,
// unless the job has not been edited and it gives the very totals: the sink may
// have refused rows, and the log may have been compacted.
type trial struct {
	Job
	Content
	*lanes
	// whole is the census, if one window holds it all.
	whole *census

	// A row is placed if the job has passed its offset, outside if it has not,
	// and unplaced if it has none. distinct counts the offsets of the first kind.
	placed, outside, unplaced, distinct int64
	repeats                             places
	// aggregated counts the dead letters of aggregated rows, which rightly have no offset.
	aggregated int64
}

func rows(n int64) string { return units.Plural(n, "row", "rows") }

// shortfall is what the sink lacks of the rows that all receipts count.
func (t *trial) shortfall() int64 {
	n := t.Receipt.Rows - t.Rows
	for _, other := range t.Others {
		n += other.Rows
	}
	return n
}

func (t *trial) judgeCount() {
	switch short := t.shortfall(); {
	case short > 0:
		t.Addf(MissingRows, "%s missing: the sink holds %s, and its receipts count %s", rows(short), units.Count(t.Rows), units.Count(t.Rows+short))
	case short < 0 && t.Exclusive:
		t.Addf(RepeatedRows, "%s too many: the job's files hold %s, and its receipt counts %s", rows(-short), units.Count(t.Rows), units.Count(t.Receipt.Rows))
	case short < 0:
		t.Addf(NotChecked, "%s beyond what the receipts count, which may be another writer's or repeats, and may hide missing ones", rows(-short))
	}
}

// eachWindow reads the rows as often as the budget requires.
func (t *trial) eachWindow(ctx context.Context, use func(*census) error) error {
	if t.whole != nil {
		return use(t.whole)
	}
	for from := (pageID{}); from != afterAllPages; {
		c := newCensus(from, t.Memory)
		t.placed, t.outside, t.unplaced, t.aggregated = 0, 0, 0, 0
		if err := t.Scan(ctx, func(r *Row) { t.place(c, r) }); err != nil {
			return err
		}
		if from == (pageID{}) && c.until == afterAllPages {
			t.whole = c
		}
		if err := use(c); err != nil {
			return err
		}
		from = c.until
	}
	return nil
}

func (t *trial) place(c *census, r *Row) {
	if t.Stored[JobColumn] != "" && r.Job != t.Request.Job {
		return
	}
	if t.Letters && r.Offset == Unknown && t.aggregated < t.Receipt.RejectedRows {
		t.aggregated++
		return
	}
	if r.Offset == Unknown || (r.Partition == Unknown && t.Stored[PartitionColumn] != "") || (r.Topic == "" && t.Stored[TopicColumn] != "") {
		t.unplaced++
		return
	}
	i := t.find(r)
	if i < 0 || r.Offset < t.list[i].from || r.Offset >= t.list[i].until {
		t.outside++
		return
	}
	t.placed, t.list[i].first = t.placed+1, min(t.list[i].first, r.Offset)
	c.add(i, r.Offset)
}

func (t *trial) findRepeats(c *census) error {
	for _, id := range c.sorted() {
		p := c.pages[id]
		t.distinct += p.distinct()
		for at := int64(0); at < pageOffsets && len(p.planes) > 1; at++ {
			if n := p.count(at); n > 1 {
				t.repeats.add(&t.list[id.lane], id.number*pageOffsets+at, n-1)
			}
		}
	}
	return nil
}

// blur says why an offset's rows need not be one record's, or returns "".
func (t *trial) blur(rivals bool) string {
	switch {
	case t.Joins || (!t.Letters && t.Receipt.Rows < t.Receipt.Totals.Written):
		return "a join makes any number of rows of a record"
	case t.merged:
		return "the stored columns do not tell all of the job's partitions apart"
	case rivals:
		return "another job has written rows here that have the same offsets"
	}
	return ""
}

// strays counts the job's possible rows among those that are not placed.
func (t *trial) strays(own, single bool) int64 {
	r := t.Receipt
	if own || t.Joins || r.Rewound+r.Replaced > 0 {
		return t.outside + t.unplaced
	}
	// Rows from before the job stored offsets come before those that have them.
	var room int64
	for _, l := range t.list {
		room += max(0, min(l.first, l.until)-l.from)
	}
	if !single && room > 0 {
		room = t.unplaced
	}
	return min(t.unplaced, room, max(0, r.Rows-t.placed))
}

// judgeOffsets reports whether it could hold each offset against its rows.
func (t *trial) judgeOffsets(ctx context.Context) (exact bool, err error) {
	r := t.Receipt
	t.lanes = newLanes(r, t.Stored, t.Feeds)
	if err := t.eachWindow(ctx, t.findRepeats); err != nil {
		return false, err
	}
	r.Rows -= t.aggregated
	t.Rows -= t.aggregated
	own, single := t.Exclusive || t.Stored[JobColumn] != "", t.Letters || r.Rows == r.Totals.Written
	rivals := !own && slices.ContainsFunc(t.Others, t.overlaps)
	blur, strays, twice := t.blur(rivals), t.strays(own, single), r.Rewound+r.Replaced

	missing, surplus := r.Rows-t.placed-strays, t.placed-r.Rows
	if rivals {
		missing, surplus = max(missing, t.shortfall()), 0
	}
	var repeated int64
	if records := r.Totals.Written; blur == "" {
		if single {
			records, repeated = r.Rows, t.repeats.rows-twice
		}
		// Offsets that were passed twice explain the rows outside.
		if twice == 0 {
			records -= strays
		} else {
			records -= twice + t.unplaced
		}
		missing = max(missing, records-t.distinct)
	}
	return t.verdict(ctx, charges{missing, surplus, repeated, strays, blur, single, own})
}
