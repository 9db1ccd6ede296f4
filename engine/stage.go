package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// staging is one sink's part in an attempt.
type staging struct {
	target  *target
	txn     sink.Txn
	staged  []sink.Staged
	refused int64
	// journal is nil if the sink's refusals need none.
	journal *journal
}

// stage reads the queue's tasks on its workers and writes them to the sinks.
func (j *job) stage(ctx context.Context, d *delivery, queue *taskQueue, open []*staging) error {
	d.read = tally{}
	d.readSoFar.Store(0)
	open, forLetters := splitOpen(open)
	if len(d.ranges) == 0 && forLetters == nil {
		return nil
	}
	// Only reading is cancelled when a worker fails. A write that is cut short
	// may cost a sink its connection, and hide the first error behind its own.
	group, reading := errgroup.WithContext(ctx)
	var logged atomic.Int64
	badCounts := newBadCounts(j.Inputs, d.step)
	shifts := make([]*shift, queue.workers)
	for i := range shifts {
		s := &shift{
			worker: j.crew.worker(i), job: j, delivery: d, ctx: ctx, number: i, logged: &logged,
			open: open, writers: make([]sink.Writer, len(open)), refused: make([]int64, len(open)),
			parts: make([]journalPart, len(open)), badCounts: badCounts,
		}
		if forLetters != nil {
			s.postbox = &postbox{staging: forLetters, stamp: d.batch.Stamp, worker: i}
		}
		shifts[i] = s
		group.Go(func() error { return s.work(reading, queue) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, s := range shifts {
		d.read.add(s.tally)
		for i, staged := range s.staged {
			open[i].staged = append(open[i].staged, staged)
			open[i].refused += s.refused[i]
		}
		if forLetters != nil {
			forLetters.staged = append(forLetters.staged, s.stagedLetters...)
		}
	}
	j.crew.measure(d.read.bytes, d.size())
	for id, c := range badCounts {
		if err := c.check(d.read.inputs[id].records, "records"); err != nil {
			return err
		}
	}
	return j.checkRefusals(d)
}

// A tally counts what reading found.
type tally struct {
	bytes, rows, filtered, rejected int64
	inputs                          map[string]inputTally
	gaps                            []sink.Gap
	letters                         int64
	// refusals is a fingerprint of the refused rows that get dead letters.
	refusals uint64
}

type inputTally struct{ records, unknownKeys int64 }

func (t *tally) count(input string, n inputTally) {
	if t.inputs == nil {
		t.inputs = map[string]inputTally{}
	}
	sum := t.inputs[input]
	t.inputs[input] = inputTally{sum.records + n.records, sum.unknownKeys + n.unknownKeys}
}

func (t *tally) add(u tally) {
	t.bytes += u.bytes
	t.rows += u.rows
	t.filtered += u.filtered
	t.rejected += u.rejected
	t.letters += u.letters
	t.refusals += u.refusals
	t.gaps = append(t.gaps, u.gaps...)
	for input, n := range u.inputs {
		t.count(input, n)
	}
}

// outcome accounts for each of a step's offsets in a sink that refused some rows.
func (t *tally) outcome(s step, refused int64) sink.Outcome {
	var lost int64
	for _, g := range t.gaps {
		lost += g.Until - g.From
	}
	return sink.Outcome{
		Rows: t.rows - refused,
		Counts: sink.Counts{
			Written:  t.rows - refused,
			Filtered: t.filtered,
			Rejected: t.rejected + refused,
			Lost:     s.lost() + lost,
			Empty:    s.size() - t.rows - t.filtered - t.rejected - lost,
		},
		Gaps: mergeGaps(slices.Concat(s.gaps, t.gaps)),
	}
}

// mergeGaps sorts gaps, and joins the pieces that several tasks found of one.
func mergeGaps(gaps []sink.Gap) []sink.Gap {
	slices.SortStableFunc(gaps, func(a, b sink.Gap) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), a.Partition.Compare(b.Partition),
			cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.From, b.From))
	})
	var merged []sink.Gap
	for _, g := range gaps {
		if n := len(merged) - 1; n >= 0 {
			if last := &merged[n]; last.Source == g.Source && last.Partition == g.Partition &&
				last.Cause == g.Cause && last.Until == g.From {
				last.Until = g.Until
				continue
			}
		}
		merged = append(merged, g)
	}
	return merged
}

// countRecords reads a step only to count its records.
func (j *job) countRecords(ctx context.Context, s step) (int64, error) {
	var c recordCounter
	queue := newTaskQueue(s, j.Inputs, 1, assumedOffsetBytes)
	for t, ok := queue.next(); ok; t, ok = queue.next() {
		_, in := j.input(t.input)
		lane, err := j.crew.worker(0).lane(ctx, in)
		if err == nil {
			err = lane.reader.Read(ctx, t.ranges, &c)
		}
		if err != nil {
			return 0, fmt.Errorf("source %s: %w", in.Source, err)
		}
	}
	return int64(c), nil
}

type recordCounter int64

func (c *recordCounter) Records(chunk *source.Chunk) error {
	*c += recordCounter(len(chunk.Records))
	return nil
}

// Lost leaves the loss to be found again by the batch itself.
func (*recordCounter) Lost(source.Gap) error { return nil }
