package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/conn/sqldb"
	"github.com/weir/weir/internal/conn/sqldb/column"
	"github.com/weir/weir/sink"
)

// maxBuffered is enough to keep a database busy while the next rows are encoded.
const maxBuffered = 512 << 10

// A writer encodes one worker's rows, and holds the shared connection only to
// send them. It keeps no rows between calls.
type writer struct {
	*route
	buffer sqldb.Buffer
	limit  int
	cells  []column.Cell
	// held has each buffered row's place in the call to Write, and firstRow is
	// the weir_row of the first.
	held     []int
	firstRow int64
	refusals []sink.Refusal
	// flags are the last of the cells, if the rows are changes, and raised has
	// those of all the rows so far.
	flags  []column.Cell
	raised []int64
	nulls  nullPatterns
	// borrowed has the kinds of those that borrow.
	borrowed sink.Untraced
	// partition is the weir_partition of the buffered rows.
	partition int
}

func (t *txn) newWriter(worker int) *writer {
	w := &writer{route: t.route, buffer: t.route.newBuffer(), limit: maxBuffered, firstRow: int64(worker) << 40}
	w.nulls.found = map[nullPattern]bool{}
	// The buffer doubles as it grows, and a driver may copy it twice.
	if t.batch.Memory > 0 {
		w.limit = int(min(maxBuffered, t.batch.Memory/4))
	}
	w.cells = make([]column.Cell, len(t.layout.slots), len(t.layout.slots)+len(w.numbers()))
	if w.stage != "" {
		w.cells = w.cells[:cap(w.cells)]
	}
	if w.takesChanges() {
		w.flags = w.cells[len(t.layout.slots)+slices.Index(w.numbers(), timeColumn)+1:]
		w.raised = make([]int64, len(w.flags))
	}
	return w
}

// An input is one slot's values in one record.
type input struct {
	read column.Reader
	// nullable lists the field, and the structs around it, that have nulls.
	nullable []arrow.Array
	// text is set if a value may be [Config.Unchanged].
	text func(row int) string
}

func (w *writer) bind(record arrow.Record) []input {
	inputs := make([]input, len(w.layout.slots))
	for i, s := range w.layout.slots {
		values := record.Column(s.path[0])
		for depth := 1; ; depth++ {
			if values.NullN() > 0 {
				inputs[i].nullable = append(inputs[i].nullable, values)
			}
			if depth == len(s.path) {
				break
			}
			values = values.(*array.Struct).Field(s.path[depth])
		}
		inputs[i].read = s.conversion.Bind(values)
		if w.config.Unchanged != "" && !orders(s) {
			switch values := values.(type) {
			case *array.String:
				inputs[i].text = values.Value
			case *array.Binary:
				inputs[i].text = values.ValueString
			}
		}
	}
	return inputs
}

// Write implements [sink.Writer].
func (w *writer) Write(ctx context.Context, rows sink.Rows) ([]sink.Refusal, error) {
	key := sink.Key{Source: rows.Source, Partition: rows.Partition}
	partition, inBatch := max(0, len(w.partitions)-1), true
	if !rows.Aggregated {
		partition, inBatch = slices.BinarySearchFunc(w.partitions[:partition], key, sink.Key.Compare)
	}
	if w.stage != "" && !inBatch {
		return nil, fmt.Errorf("the batch does not move %s, but has rows of it", key)
	}
	if rows.Changes != nil && w.config.DeleteField == "" && w.batch.Mode != sink.Update {
		return nil, errors.New("the transforms make changes for an upsert, so the sink needs a DeleteField")
	}
	inputs, blamed := w.bind(rows.Record), w.blame.reasons[key]
	changeOf := w.config.upsert().Changes(rows)
	w.refusals, w.partition = nil, partition
	for row := range int(rows.Record.NumRows()) {
		offset := w.offsetOf(rows, row)
		change := changeOf(row)
		if reason, found := blamed[offset]; found && (!rows.Aggregated || !change.Delete) {
			w.refuse(row, reason)
			continue
		}
		if from := w.cells[len(inputs):]; len(from) > 0 {
			from[0].Int, from[1].Int, from[2].Int = int64(partition), offset, w.firstRow+int64(len(w.held))
		}
		if w.config.Mode == Upsert && rows.Timestamp != nil {
			w.cells[len(inputs)+len(provenance)].Int = max(0, rows.Timestamp(row))
		}
		err := w.add(inputs, row, &change)
		w.nulls.endRow()
		if err != nil {
			// A table whose key cannot be null has no row to delete for such a group.
			if !change.Delete || !errors.Is(err, errNullGroup) {
				w.refuse(row, w.db.Redact(err.Error()))
			}
			continue
		}
		if w.held = append(w.held, row); w.buffer.Size() >= w.limit {
			if err := w.send(ctx); err != nil {
				return nil, err
			}
		}
	}
	if err := w.send(ctx); err != nil {
		return nil, err
	}
	slices.SortFunc(w.refusals, func(a, b sink.Refusal) int { return cmp.Compare(a.Row, b.Row) })
	return w.refusals, nil
}

func (w *writer) refuse(row int, reason string) {
	w.refusals = append(w.refusals, sink.Refusal{Row: row, Reason: reason})
}

var errNull = errors.New("it is NOT NULL, and the value is null")

// add buffers a row, or says why the table will not take it. Of a delete, only
// the key and the sequence count.
func (w *writer) add(inputs []input, row int, change *sink.Change) (err error) {
	clear(w.flags)
	if change.Delete {
		w.raise(deleteFlag)
	} else if change.IfStored {
		w.raise(partialFlag)
		w.raise(optionalFlag)
	}
	if (change.Snapshot || change.Unsequenced) && w.config.SequenceBy != "" {
		w.raise(borrowFlag)
		w.borrowed.Note(change)
	}
	for i := range inputs {
		in, s, c := &inputs[i], &w.layout.slots[i], &w.cells[i]
		c.Null = false
		for _, values := range in.nullable {
			c.Null = c.Null || values.IsNull(row)
		}
		switch {
		case change.Delete && !s.key && !s.sequence && !w.places(s.field), change.Unsequenced && s.sequence:
			c.Null = true
		case slices.Contains(change.Kept, s.path[0]), !c.Null && in.text != nil && in.text(row) == w.config.Unchanged:
			c.Null = true
			w.raise(partialFlag)
			w.raise(keptFlag + i)
		case !c.Null:
			err = in.read(row, c)
		case s.key && w.batch.Aggregated && !s.to.NotNull:
			w.nulls.mark(i, len(inputs))
		case s.key && w.batch.Aggregated:
			err = errNullGroup
		case s.key:
			err = sink.ErrNullKey
		case s.sequence:
			err = sink.ErrNullSequence
		case s.to.NotNull:
			err = errNull
		}
		if err != nil {
			return fmt.Errorf("column %s: %w", s.to.Name, err)
		}
	}
	return w.buffer.Add(w.cells)
}

func (w *writer) raise(flag int) {
	at, bit := flag/flagsPerColumn, int64(1)<<(flag%flagsPerColumn)
	w.flags[at].Int |= bit
	w.raised[at] |= bit
}

// noteFlags tells the route which statements it needs.
func (w *writer) noteFlags() {
	raised := func(flag int) bool { return w.raised[flag/flagsPerColumn]>>(flag%flagsPerColumn)&1 != 0 }
	w.deleted = w.deleted || raised(deleteFlag)
	w.partial = w.partial || raised(partialFlag)
	w.borrows = w.borrows || raised(borrowFlag)
	w.untraced = w.untraced.Or(w.borrowed)
	for i := range w.kept {
		w.kept[i] = w.kept[i] || raised(keptFlag+i)
	}
}

func (w *writer) send(ctx context.Context) error {
	if len(w.held) == 0 {
		return nil
	}
	err := w.tx.Do(func() error {
		w.spread.note(w.partition)
		maps.Copy(w.nullKeys, w.nulls.found)
		if len(w.flags) > 0 {
			w.noteFlags()
		}
		if w.stepwise {
			return w.sift(ctx, 0, len(w.held))
		}
		return w.tx.Escalate(sqldb.Stepwise, w.buffer.Load(ctx, 0, len(w.held)))
	})
	w.firstRow += int64(len(w.held))
	w.held = w.held[:0]
	w.buffer.Reset()
	return err
}

// sift writes some of the buffered rows, and halves them until it has found
// those that the database refuses.
func (w *writer) sift(ctx context.Context, from, to int) error {
	write := func() error {
		if err := w.buffer.Load(ctx, from, to); err != nil {
			return err
		}
		return w.step(ctx, w.firstRow+int64(from), w.firstRow+int64(to))
	}
	failure, err := w.tx.Try(ctx, write)
	if err == nil && failure != nil && to-from == 1 && w.config.Mode == Upsert {
		// Another job may have inserted the key in that very moment.
		failure, err = w.tx.Try(ctx, write)
	}
	switch {
	case err != nil || failure == nil:
		return err
	case !w.blamesRow(failure):
		return failure
	case to-from == 1:
		w.refuse(w.held[from], failure.Error())
		return nil
	}
	middle := (from + to) / 2
	if err := w.sift(ctx, from, middle); err != nil {
		return err
	}
	return w.sift(ctx, middle, to)
}

// Close implements [sink.Writer]. The rows are in the transaction already.
func (w *writer) Close(context.Context) (sink.Staged, error) { return nil, nil }
