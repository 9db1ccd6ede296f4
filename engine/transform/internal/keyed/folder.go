package keyed

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/rows/rowcodec"
	"github.com/weir/weir/internal/spark/aggregate"
)

// maxFolded bounds a folder's bytes, so that the numbers of its groups fit 32 bits.
const maxFolded = 1 << 30

// A folder aggregates one worker's rows by column. Whenever its groups outgrow
// their memory, it drains them into the worker's sorter and starts anew.
type folder struct {
	step   *Aggregate
	worker int
	groups groupTable
	totals *aggregate.Table
	// The windows that end by closed take no rows, nor do those that end in ahead,
	// which is empty unless the watermark has gone back.
	closed int64
	ahead  stretches
	// sessions has one for each group. A key finds only its newest.
	sessions []period
	// drained counts the groups that have left.
	drained int64
	// last has, for each input, the turn of its last row.
	last []aggregate.Turn

	// These are for the rows in hand. A row's key is in keys, between two bounds.
	periods []period
	keys    []byte
	bounds  []int
	hashes  []uint64
	numbers []int32
	turns   []aggregate.Turn
	offsets []int64
	columns []rowcodec.Column

	key, value []byte
}

func newFolder(g *Aggregate, worker int) *folder {
	f := &folder{step: g, worker: worker, totals: aggregate.NewTable(g.Calls), closed: g.kept.Closed}
	if g.Windows.Kind == TimeKey && g.followsAggregate() {
		// A window that ends just after the watermark has its window_time at it.
		f.closed--
	}
	f.ahead = g.kept.Forgotten.after(f.closed)
	for range g.spec.Inputs {
		f.last = append(f.last, aggregate.Turn{Offset: -1})
	}
	return f
}

func (f *folder) add(p *piece) error {
	windows := &f.step.Windows
	f.periods = windows.periods(f.periods, p.rows.Record)
	if windows.Kind == Fixed || windows.Kind == Session {
		p.state.untimed += int64(p.rows.Record.Column(windows.Column).NullN())
	}
	if err := f.admit(p); err != nil {
		return err
	}
	f.encodeKeys(p)
	if f.totals.Ordered() {
		f.takeTurns(p)
	}
	for i := range windows.perRow() {
		f.hash(i * windows.Slide)
		f.assign()
		f.totals.Grow(f.groups.len())
		f.totals.Update(p.rows.Record, f.numbers, f.turns)
		if f.groups.size()+f.totals.Size()+16*len(f.sessions) < min(f.step.buffer, maxFolded) {
			continue
		}
		if err := f.drain(); err != nil {
			return err
		}
	}
	return nil
}

// admit rejects the rows whose windows are all closed, and counts the records of
// the others as written.
func (f *folder) admit(p *piece) error {
	out, owner := f.step.Workers[f.worker], f.step.spec.Sink
	f.offsets = f.offsets[:0]
	for row, s := range f.periods {
		if s.end > f.closed && (len(f.ahead) == 0 || f.findsOpen(s)) {
			f.offsets = append(f.offsets, p.rows.Records[p.rows.Index[row]].Offset)
			continue
		}
		if s.end == noWindow {
			continue
		}
		fault := flow.Fault{Sink: owner, Reason: "the row's time, or its session's gap, is beyond 73,000 years; it may be in the wrong unit"}
		if s.end != outOfRange {
			fault.Late, fault.Reason = true, lateReason(s.end)
			p.state.late++
		}
		if err := out.Reject(p.rows, row, fault); err != nil {
			return err
		}
	}
	if !p.rows.Aggregated && !p.rows.Earlier && len(f.offsets) > 0 {
		out.Used(owner, p.rows.Key, f.offsets)
	}
	return nil
}

// findsOpen reports whether any of a row's windows is.
func (f *folder) findsOpen(row period) bool {
	for i := range f.step.Windows.perRow() {
		if end := row.end - i*f.step.Windows.Slide; end > max(f.closed, row.start) && !f.ahead.has(end) {
			return true
		}
	}
	return false
}

func lateReason(end int64) string {
	if end == forever {
		return "the aggregate wrote its groups for good at the end of a run with trigger: batch"
	}
	return fmt.Sprintf("its window, which ends at %s, is closed", time.UnixMicro(end).UTC().Format(time.RFC3339Nano))
}

// encodeKeys leaves room for an end at the start of each key that needs one.
func (f *folder) encodeKeys(p *piece) {
	f.columns = rowcodec.Bind(f.columns, p.keys...)
	keys, bounds, hasEnd := f.keys[:0], f.bounds[:0], f.step.Windows.inKey()
	bounds = append(bounds, 0)
	for row := range f.periods {
		if hasEnd {
			keys = appendTime(keys, 0)
		}
		for i := range f.columns {
			keys = f.columns[i].AppendKey(keys, row)
		}
		bounds = append(bounds, len(keys))
	}
	f.keys, f.bounds = keys, bounds
}

// takeTurns orders the rows in a way that no number of workers changes. After a
// join or an aggregate, the rows of one record are in order by worker.
func (f *folder) takeTurns(p *piece) {
	g, last := f.step, &f.last[p.input]
	var rank int64
	if !p.rows.Aggregated {
		rank = g.ranks[p.origin.partition]
	}
	first := int64(p.input) << 48
	if len(g.spec.After) > 0 || p.rows.Aggregated {
		first |= int64(f.worker) << 36
	}
	f.turns = f.turns[:0]
	for _, at := range p.rows.Index {
		turn := aggregate.Turn{Batch: g.kept.Batches, Partition: rank, Offset: p.rows.Records[at].Offset, Row: first}
		if turn.Partition == last.Partition && turn.Offset == last.Offset {
			turn.Row = last.Row + 1
		}
		*last, f.turns = turn, append(f.turns, turn)
	}
}

// hash completes each row's key for the window that ends so long before its last.
// It gives the number -1 to the rows that are not in that window, or find it closed.
func (f *folder) hash(before int64) {
	f.numbers = slices.Grow(f.numbers[:0], len(f.periods))[:len(f.periods)]
	f.hashes = slices.Grow(f.hashes[:0], len(f.periods))[:len(f.periods)]
	hasEnd := f.step.Windows.inKey()
	for row, s := range f.periods {
		if end := s.end - before; s.end <= f.closed || end <= max(f.closed, s.start) || len(f.ahead) > 0 && f.ahead.has(end) {
			f.numbers[row] = -1
			continue
		}
		key := f.keys[f.bounds[row]:f.bounds[row+1]]
		if hasEnd {
			appendTime(key[:0], s.end-before)
		}
		f.numbers[row], f.hashes[row] = 0, xxh3.Hash(key)
	}
}

// assign gives the rows the numbers of their groups.
func (f *folder) assign() {
	inSessions := f.step.Windows.Kind == Session
	for row, skipped := range f.numbers {
		if skipped < 0 {
			continue
		}
		key := f.keys[f.bounds[row]:f.bounds[row+1]]
		number := f.groups.number(key, f.hashes[row])
		if inSessions {
			number = f.joinSession(number, key, row)
		}
		f.numbers[row] = number
	}
}

// joinSession extends the key's newest session if the row touches it, and else
// starts another. Those that overlap in the end are the merger's to join.
func (f *folder) joinSession(number int32, key []byte, row int) int32 {
	own := f.periods[row]
	if int(number) < len(f.sessions) {
		if s := &f.sessions[number]; own.start <= s.end && s.start <= own.end {
			*s = period{min(s.start, own.start), max(s.end, own.end)}
			return number
		}
		number = f.groups.renumber(key, f.hashes[row])
	}
	f.sessions = append(f.sessions, own)
	return number
}

// addEmpty makes sure of the one group of an aggregate without keys.
func (f *folder) addEmpty() {
	f.groups.number(nil, xxh3.Hash(nil))
	f.totals.Grow(f.groups.len())
}

// drain sorts the groups as the entries that they would be in the store.
func (f *folder) drain() error {
	sorter := f.step.partials[f.worker]
	for number := range int32(f.groups.len()) {
		f.key, f.value = appendHashed(f.key[:0], f.groups.key(number)), f.value[:0]
		f.step.Windows.cluster(f.key)
		if f.step.Windows.Kind == Session {
			f.key, f.value = appendTime(f.key, f.sessions[number].start), appendTime(f.value, f.sessions[number].end)
		} else if err := f.drainMembers(number); err != nil {
			return err
		}
		f.value = f.totals.AppendStored(f.value, number)
		if err := sorter.Add(f.key, f.value); err != nil {
			return err
		}
	}
	f.drained += int64(f.groups.len())
	f.groups.reset()
	f.totals.Reset()
	f.sessions = f.sessions[:0]
	return nil
}

// drainMembers makes an entry of each value that a group's DISTINCT calls have seen,
// so that a large set is neither in memory nor written whole.
func (f *folder) drainMembers(number int32) error {
	size := len(f.key)
	for i, call := range f.step.Calls {
		if !call.Func.Distinct() {
			continue
		}
		err := f.totals.TakeMembers(i, number, func(member []byte) error {
			f.key = append(binary.AppendUvarint(f.key[:size], uint64(i)), member...)
			return f.step.partials[f.worker].Add(f.key, nil)
		})
		if err != nil {
			return err
		}
	}
	f.key = f.key[:size]
	return nil
}
