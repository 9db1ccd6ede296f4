package engine

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// A BadRecordLimit is the most bad records of one input that a batch may hold.
// A batch with more stops the job, and nothing of it is committed.
// A record counts once, however many sinks refuse it.
type BadRecordLimit struct {
	// Count applies unless Percent is set.
	Count int64
	// Percent is a share of the input's records in the batch, up to 100.
	Percent float64
	// Column, if set, names a column in which the input's format keeps bad
	// records as rows. Those rows count too.
	Column string
}

// String gives the limit as a job file spells it.
func (l BadRecordLimit) String() string {
	if l.Percent > 0 {
		return strconv.FormatFloat(l.Percent, 'f', -1, 64) + "%"
	}
	return strconv.FormatInt(l.Count, 10)
}

// maxLoggedRejects is how many of a batch's bad records are logged.
const maxLoggedRejects = 5

// A badCount holds one input's bad records in one attempt against its limit.
type badCount struct {
	input *Input
	// offsets is the most records that the attempt can find, and batches how
	// many batches they are from: several, for a sink that is being caught up.
	offsets, batches int64

	bad     atomic.Int64
	example atomic.Pointer[BadRecordError]
}

// newBadCounts has an entry for each input with a limit.
func newBadCounts(inputs []Input, s step) map[string]*badCount {
	counts := map[string]*badCount{}
	for i, in := range inputs {
		if in.MaxBadRecords != nil {
			counts[in.ID] = &badCount{input: &inputs[i], batches: max(1, s.to.BatchID-s.from.BatchID)}
		}
	}
	for _, r := range s.ranges {
		if c := counts[r.input]; c != nil {
			c.offsets += r.Size()
		}
	}
	return counts
}

// add fails as soon as no record that is still to come could save the batch.
func (c *badCount) add(n int64) error {
	c.bad.Add(n)
	return c.check(c.offsets, "offsets")
}

func (c *badCount) check(among int64, unit string) error {
	bad, limit := c.bad.Load(), c.input.MaxBadRecords
	over := float64(bad) > float64(limit.Count)*float64(c.batches)
	if limit.Percent > 0 {
		over = bad > 0 && 100*float64(bad)/float64(among) > limit.Percent
	}
	if !over {
		return nil
	}
	example := ""
	if e := c.example.Load(); e != nil {
		example = ", such as " + e.describe()
	}
	return fmt.Errorf("source %s has more bad records than maxBadRecords: %s allows, at least %d among the batch's %d %s%s; "+
		"correct the job, or raise maxBadRecords", c.input.ID, limit, bad, among, unit, example)
}

// reject applies the input's policy to a bad record.
// refuser is its place in s.open, or -1 if no sink is to blame.
func (s *shift) reject(l letter, refuser int) error {
	_, in := s.job.input(l.key.Source)
	if in == nil || in.OnBadRecord == FailOnBadRecord {
		return l.asError()
	}
	if c := s.badCounts[in.ID]; c != nil && c.example.Load() == nil {
		c.example.Store(l.asError())
	}
	if s.logged.Load() < maxLoggedRejects && s.logged.Add(1) <= maxLoggedRejects {
		doing := map[BadRecordPolicy]string{SkipBadRecord: "skipping", DeadLetterBadRecord: "dead-lettering"}[in.OnBadRecord]
		s.job.Logger.Warn(doing+" a bad record at "+l.asError().describe(), "batch", s.delivery.to.BatchID)
		if s.job.OnReject != nil {
			s.job.OnReject(l.asError())
		}
	}
	if in.OnBadRecord != DeadLetterBadRecord {
		return nil
	}
	if err := s.checkRefuser(l, refuser); err != nil {
		return err
	}
	if s.postbox != nil {
		s.letters = append(s.letters, l)
	}
	if refuser < 0 {
		return nil
	}
	s.tally.fingerprint(l)
	if n := s.open[refuser].journal; n != nil {
		return n.add(s.ctx, &s.parts[refuser], &l)
	}
	return nil
}

// refuse deals with the rows that the sink at that place in s.open refused.
func (s *shift) refuse(c *source.Chunk, rows sink.Rows, refuser int, refusals []sink.Refusal) error {
	name := s.open[refuser].target.String()
	for _, r := range refusals {
		at, _ := slices.BinarySearchFunc(c.Records, rows.Offsets[r.Row], func(r source.Record, offset int64) int {
			return cmp.Compare(r.Offset, offset)
		})
		l := letter{key: sink.Key{Source: rows.Source, Partition: c.Partition}, record: c.Records[at], stage: sinkStage, sink: name, reason: r.Reason}
		if err := s.reject(l, refuser); err != nil {
			return err
		}
		s.bad = append(s.bad, l.record.Offset)
	}
	return nil
}

// settle counts and posts the bad records of a chunk, before its memory goes.
// rows is nil if there are none.
func (s *shift) settle(rows arrow.Record) error {
	if c := s.badCounts[s.current.input.ID]; c != nil {
		slices.Sort(s.bad)
		n := int64(len(slices.Compact(s.bad)))
		if name := c.input.MaxBadRecords.Column; name != "" && rows != nil {
			for i, kept := range rows.Columns() {
				if strings.EqualFold(rows.ColumnName(i), name) {
					n += int64(kept.Len() - kept.NullN())
				}
			}
		}
		if n > 0 {
			if err := c.add(n); err != nil {
				return err
			}
		}
	}
	s.bad = s.bad[:0]
	return s.postLetters()
}

func (s *shift) postLetters() error {
	if len(s.letters) == 0 {
		return nil
	}
	err := s.postbox.post(s.ctx, s.letters)
	clear(s.letters)
	s.letters = s.letters[:0]
	return err
}

// A sum of the hashes of refusalIDs tells two attempts' refusals apart.
type refusalID struct {
	key    sink.Key
	offset int64
	sink   string
}

var refusalSeed = maphash.MakeSeed()

func (t *tally) fingerprint(l letter) {
	t.refusals += maphash.Comparable(refusalSeed, refusalID{l.key, l.record.Offset, l.sink})
}

// checkRefusals keeps a one-off backfill, whose dead letters commit first, from
// committing an attempt in which other records were bad than they name.
func (j *job) checkRefusals(d *delivery) error {
	switch {
	case !j.oneOff() || j.deadLetter == nil:
	case !d.has[j.deadLetter]:
		d.lettered = d.read.refusals
	case d.lettered != d.read.refusals:
		return fmt.Errorf("the batch had to be written again after its dead letters were committed to %s, and other rows were "+
			"refused this time, so no row has been committed; give the backfill a checkpoint, and run it again", j.deadLetter)
	}
	return nil
}
