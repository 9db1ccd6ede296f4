package keyed

import (
	"bytes"
	"cmp"
	"context"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/spark/expr"
)

// Join is the [Operator] that pairs the rows of two inputs that have equal keys,
// within the window. It stores the rows of both, and a timer for each that waits.
type Join struct {
	// Outer passes on a left row that finds no partner.
	Outer bool
	// Latest pairs a left row only with the newest right row that is not after it.
	Latest bool
	// Range, unless nil, takes the place of the step's Within. It does not go with Latest.
	Range *Range
	// Condition, unless nil, must hold for a pair too. It reads the columns of Schema.
	Condition *expr.Program
	// Schema has columns of the left and then of the right. Columns holds what
	// each side calls them.
	Schema  *arrow.Schema
	Columns [2][]string

	joinState
}

// Unbounded is further than any two rows' times are apart.
const Unbounded = 1 << 61

// A Range says which rows of a join are near enough in time.
type Range struct {
	// Lower and Upper are the least and the most that the right's time may be after the left's.
	Lower, Upper int64
	// Watched says of each side that the watermark tells how far its times have come.
	Watched [2]bool
}

// Holds gives how far the watermark must pass a side's row before that can find
// no more partners. It may be negative, or Unbounded.
func (r *Range) Holds(side int) int64 {
	switch {
	case !r.Watched[1-side]:
		return Unbounded
	case side == leftSpace:
		return r.Upper
	}
	return -r.Lower
}

// Longest is how far the horizon is behind the watermark.
func (r *Range) Longest() int64 { return max(r.Holds(leftSpace), r.Holds(rightSpace), 0) }

// A joinState is what a join has between open and close.
type joinState struct {
	*execution
	reach Range
	// forms has the id of each side's present schema, and sorted its rows.
	forms  [2]int
	sorted [2]shuffle
	// timers and pairs have the new timers and the result.
	timers, pairs shuffle
}

func (*Join) buffers() int { return 3 }

func (j *Join) delay(within, lateness int64) int64 {
	switch {
	case j.Latest:
		return lateness
	case j.Range != nil:
		return j.Range.Holds(leftSpace) + lateness
	}
	return within + lateness
}

func (j *Join) open(e *execution) {
	j.joinState = joinState{execution: e, timers: e.newShuffle(1, e.buffer/2), pairs: e.newShuffle(1, e.buffer/2)}
	j.reach = Range{Lower: -e.within, Upper: e.within, Watched: [2]bool{true, true}}
	if j.Range != nil {
		j.reach = *j.Range
		e.within = j.reach.Longest()
	}
	for side := range j.sorted {
		j.sorted[side] = e.newShuffle(len(e.Workers), e.buffer)
	}
	j.chooseForms()
}

// add sorts the rows. One with a null in its key has no partner, so only the
// left of an outer join keeps it.
func (j *Join) add(p *piece) error {
	w, sorter := p.state, j.sorted[p.input][p.worker]
	keepsUnkeyed := p.input == leftSpace && j.Outer
	for p.begin(j.forms[p.input]); p.next(); {
		if p.origin.flags&unkeyed != 0 && !keepsUnkeyed {
			continue
		}
		w.key = p.appendTurn(appendOrdered(appendTime(w.key, p.time), j.ID))
		if err := sorter.Add(w.key, w.value); err != nil {
			return err
		}
	}
	return p.err
}

func (j *Join) close() {
	for _, sorters := range []shuffle{j.sorted[leftSpace], j.sorted[rightSpace], j.timers, j.pairs} {
		sorters.close()
	}
	j.joinState = joinState{}
}

func (j *Join) finish(ctx context.Context) (err error) {
	timers, err := j.newView(timerSpace, 0)
	if err != nil {
		return err
	}
	defer timers.close(&err)
	if j.rewound && j.Range != nil {
		// Left rows that have been released may be newer than the horizon.
		j.purges = append(j.purges, j.newSweep(leftSpace, j.was.Released))
	}
	if err := j.fire(ctx, timers); err != nil {
		return err
	}
	if err := j.seal(ctx, j.sorted[:]...); err != nil {
		return err
	}
	if err := j.each(ctx, j.findPairs); err != nil {
		return err
	}
	j.sorted[leftSpace].close()
	j.sorted[rightSpace].close()
	err = j.each(ctx, func(ctx context.Context, worker int) error {
		if worker == 0 {
			if err := j.storeTimers(ctx, timers); err != nil {
				return err
			}
		}
		return j.passPairs(ctx, worker)
	})
	j.retireForms()
	return err
}

// fire sorts the timers that are due among the left rows. A timer is a waiting
// row itself, or else just a group, in which stored rows may have to be released.
func (j *Join) fire(ctx context.Context, timers *stateView) (err error) {
	t := cancelCheck{ctx: ctx}
	for timers.from(j.was.Released); err == nil && timers.key != nil && timers.time() < j.now.Released; timers.next() {
		err = t.tick(j.sorted[leftSpace][0].Add(timers.key[timeBytes:], timers.cursor.Value()))
	}
	return err
}

func (j *Join) storeTimers(ctx context.Context, timers *stateView) (err error) {
	var last []byte
	all, t := j.timers.merge(0, j.buffer/2), cancelCheck{ctx: ctx}
	for ; all.Key != nil && err == nil; all.Next() {
		if !bytes.Equal(all.Key, last) {
			last, err = append(last[:0], all.Key...), t.tick(timers.put(all.Key, all.Value, readTime(all.Key)))
		}
	}
	return cmp.Or(err, all.Err)
}

// passPairs passes on a worker's pairs, in the order of their left rows' records.
func (j *Join) passPairs(ctx context.Context, worker int) error {
	e, err := j.newEmitter(worker, leftSpace, j.Schema)
	if err != nil {
		return err
	}
	decoder, err := j.newPairDecoder(e.table)
	if err != nil {
		return err
	}
	pairs, t := j.pairs[worker:worker+1].merge(0, j.buffer/2), cancelCheck{ctx: ctx}
	for ; pairs.Key != nil; pairs.Next() {
		o, left := parseValue(pairs.Value)
		if err := t.tick(e.begin(&o, len(pairs.Value))); err != nil {
			return err
		}
		decoder.add(o.form, left)
	}
	if pairs.Err != nil {
		return pairs.Err
	}
	return e.flush()
}
