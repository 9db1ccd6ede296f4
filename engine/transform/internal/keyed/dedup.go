package keyed

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"slices"
	"sync/atomic"

	"github.com/weir/weir/internal/rows/rowcodec"
	"github.com/weir/weir/internal/rows/spill"
	"github.com/weir/weir/internal/spark/ddl"
)

// Dedup is the [Operator] that drops a row if one with its key has been passed on
// within the window. It stores the key and the time of each row that it passes on.
// In a [Spec.Timeless] step, the window has no end.
type Dedup struct {
	*execution
	// sorted has the rows' keys. The rows themselves stay in their workers' spools.
	sorted shuffle
	spools []*spill.Spool
	// dropped has a bit for each row of each spool.
	dropped [][]uint64
}

func (*Dedup) buffers() int                       { return 2 }
func (*Dedup) reads(*Spec, *stepMetadata) error   { return nil }
func (*Dedup) delay(within, lateness int64) int64 { return within + lateness }

func (d *Dedup) open(e *execution) {
	*d = Dedup{execution: e, sorted: e.newShuffle(len(e.Workers), e.buffer)}
	if e.spec.Timeless {
		e.within = Unbounded
	}
	for range e.Workers {
		d.spools = append(d.spools, spill.NewSpool(e.scratch, e.buffer))
	}
}

// add spools the rows. Only a row's key is sorted, with its time, where the row
// is, and whether it passes unchecked, as late rows do in a batch of version 1.
func (d *Dedup) add(p *piece) error {
	w, sorter, spool := p.state, d.sorted[p.worker], d.spools[p.worker]
	for p.begin(p.input); p.next(); {
		place := uint64(p.number*int64(len(d.spools))+int64(p.worker)) << 1
		if p.isLate && d.Version1 {
			place |= 1
		}
		if d.spec.Timeless {
			p.time = max(p.time, d.was.Horizon) // the step may have had a window once
		}
		w.key = p.appendTurn(w.key)
		w.scratch = binary.AppendUvarint(appendTime(w.scratch[:0], p.time), place)
		if err := cmp.Or(sorter.Add(w.key, w.scratch), spool.Add(nil, w.value)); err != nil {
			return err
		}
	}
	return p.err
}

func (d *Dedup) finish(ctx context.Context) error {
	for _, w := range d.perWorker {
		d.dropped = append(d.dropped, make([]uint64, w.rows/64+1))
	}
	if err := d.seal(ctx, d.sorted); err != nil {
		return err
	}
	if err := d.each(ctx, d.findRepeats); err != nil {
		return err
	}
	d.sorted.close()
	return d.each(ctx, d.passFirsts)
}

func (d *Dedup) close() {
	d.sorted.close()
	for _, spool := range d.spools {
		spool.Close()
	}
	*d = Dedup{}
}

// findRepeats marks the rows that are within reach of one that was passed on.
func (d *Dedup) findRepeats(ctx context.Context, worker int) (err error) {
	stored, err := d.newView(leftSpace, worker)
	if err != nil {
		return err
	}
	defer stored.close(&err)
	var group []byte
	// passed has the times of a group's rows in order, and added those that are new.
	var passed, added []int64
	rows, t, workers := d.sorted.merge(worker, d.buffer/2), cancelCheck{ctx: ctx}, uint64(len(d.spools))
	for rows.Key != nil && err == nil {
		group, passed, added = append(group[:0], groupOf(rows.Key)...), passed[:0], added[:0]
		for stored.find(group, d.was.Horizon); stored.key != nil; stored.next() {
			passed = append(passed, stored.time())
		}
		for ; bytes.HasPrefix(rows.Key, group); rows.Next() {
			time := readTime(rows.Value)
			place, _ := binary.Uvarint(rows.Value[timeBytes:])
			if near, _ := slices.BinarySearch(passed, time-d.within); place&1 == 0 && near < len(passed) && passed[near] <= time+d.within {
				row := place >> 1 / workers
				atomic.OrUint64(&d.dropped[place>>1%workers][row/64], 1<<(row%64))
			} else if at, found := slices.BinarySearch(passed, time); !found {
				passed, added = slices.Insert(passed, at, time), append(added, time)
			}
		}
		slices.Sort(added)
		size := len(group)
		for _, time := range added {
			if time >= d.now.Horizon && err == nil {
				group = appendTime(group[:size], time)
				err = stored.put(group, nil, time)
			}
		}
		err = t.tick(err)
	}
	return cmp.Or(err, rows.Err)
}

// passFirsts passes on the rows of a worker's spool that are not marked.
func (d *Dedup) passFirsts(ctx context.Context, worker int) error {
	dropped, t := d.dropped[worker], cancelCheck{ctx: ctx}
	emitters, decoders := make([]*emitter, len(d.spec.Inputs)), make([]*rowcodec.Decoder, len(d.spec.Inputs))
	for i, in := range d.spec.Inputs {
		var err error
		if emitters[i], err = d.newEmitter(worker, i, in.Schema); err != nil {
			return err
		}
		if decoders[i], err = rowcodec.NewDecoder(in.Schema.Fields(), ddl.Names(in.Schema), emitters[i].table.Children()); err != nil {
			return err
		}
	}
	row, last := -1, emitters[0]
	err := d.spools[worker].Each(func(_, value []byte) error {
		row++
		if dropped[row/64]>>(row%64)&1 != 0 {
			return nil
		}
		o, encoded := parseValue(value)
		if e := emitters[o.form]; e != last {
			if err := last.flush(); err != nil {
				return err
			}
			last = e
		}
		if err := last.begin(&o, len(value)); err != nil {
			return err
		}
		decoders[o.form].Row(encoded)
		return t.tick(nil)
	})
	if err != nil {
		return err
	}
	return last.flush()
}
