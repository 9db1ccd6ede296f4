package jobtest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/rows/table"
	"github.com/weir/weir/sink"
)

// deleteMark is the member that is true in a row which deletes that of its key.
const deleteMark = "_delete"

// A columnChooser is a sink that may take only some fields, and under other names.
type columnChooser interface {
	EachColumn(schema *arrow.Schema, visit func(column string, path []int, key, sequence bool)) error
}

// A column is one that a sink writes, and the path of its field.
type column struct {
	name          string
	path          []int
	key, sequence bool
}

// in finds the column's values, or the struct above them that is null in that row.
func (c column) in(r arrow.Record, row int) arrow.Array {
	values := r.Column(c.path[0])
	for _, i := range c.path[1:] {
		if values.IsNull(row) {
			break
		}
		values = values.(*array.Struct).Field(i)
	}
	return values
}

// A rowSink keeps rows as the sink that it stands for would take them.
type rowSink struct {
	memorySink[Row]
	test   *Test
	target sink.Sink
	// written are the columns of the last schema, and columns their names.
	written []column
	columns []string
	// mode is empty unless the rows are aggregated.
	mode sink.OutputMode
}

func newRowSink(t *Test, target sink.Sink, name string) *rowSink {
	s := &rowSink{test: t, target: target}
	s.name, s.take = name, s.takeRows
	return s
}

// Deletes implements [sink.Deleter].
func (s *rowSink) Deletes() bool {
	deleter, ok := s.target.(sink.Deleter)
	return ok && deleter.Deletes()
}

// CheckOutputMode implements [sink.AggregateSink].
func (s *rowSink) CheckOutputMode(m sink.OutputMode) error { return sink.CheckAggregates(s.target, m) }

// UpsertKey implements [sink.Upserter].
func (s *rowSink) UpsertKey() []string {
	if upserter, ok := s.target.(sink.Upserter); ok {
		return upserter.UpsertKey()
	}
	return nil
}

// Check implements [sink.Checker].
func (s *rowSink) Check(_ context.Context, _ string, schema *arrow.Schema) error {
	s.written, s.columns = nil, nil
	add := func(name string, path []int, key, sequence bool) {
		s.written = append(s.written, column{name, path, key, sequence})
		s.columns = append(s.columns, name)
	}
	if chooser, ok := s.target.(columnChooser); ok {
		return chooser.EachColumn(schema, add)
	}
	for i, f := range schema.Fields() {
		add(f.Name, []int{i}, false, false)
	}
	return nil
}

func (s *rowSink) Begin(ctx context.Context, b sink.Batch) (sink.Txn, error) {
	s.mode = b.Mode
	return &s.memorySink, s.Check(ctx, b.Job, b.Schema)
}

func (s *rowSink) takeRows(rows sink.Rows, keep func(place, Row)) (refused []sink.Refusal) {
	for i := range int(rows.Record.NumRows()) {
		change := s.change(rows, i)
		if rows.Aggregated && change.Delete {
			continue // a test starts with no row to delete
		}
		if reason := s.refusal(rows.Record, i, change); reason != "" {
			refused = append(refused, sink.Refusal{Row: i, Reason: reason})
			continue
		}
		keep(s.test.placeOf(rows, i), s.row(rows.Record, i, change))
	}
	return refused
}

// refusal says why no upsert would take the row, whatever its table is like.
func (s *rowSink) refusal(r arrow.Record, i int, change sink.Change) string {
	for _, c := range s.written {
		switch {
		case !c.in(r, i).IsNull(i):
		case c.key && s.mode != "": // a group's key may be null
		case c.key:
			return fmt.Sprintf("column %s: an upsert's key cannot be null", c.name)
		case c.sequence && !change.Unsequenced:
			return fmt.Sprintf("column %s: sequenceBy cannot be null", c.name)
		}
	}
	return ""
}

func (s *rowSink) change(rows sink.Rows, i int) sink.Change {
	if rows.Changes != nil && (!rows.Aggregated || rows.Changes[i].Delete) {
		return rows.Changes[i]
	}
	at := rows.Record.Schema().FieldIndices(s.test.DeleteField)
	if len(at) != 1 || !s.Deletes() {
		return sink.Change{}
	}
	deletes, ok := rows.Record.Column(at[0]).(*array.Boolean)
	return sink.Change{Delete: ok && deletes.IsValid(i) && deletes.Value(i)}
}

// row leaves out the columns that the change does not write.
func (s *rowSink) row(r arrow.Record, i int, change sink.Change) (row Row) {
	style := table.Style{Zone: s.test.Zone}
	for _, c := range s.written {
		if change.Delete && !c.key && !c.sequence || slices.Contains(change.Kept, c.path[0]) {
			continue
		}
		values := c.in(r, i)
		row = append(row, cell{c.name, table.AppendJSON(nil, values, i, s.test.Zone), style.Cell(values, i)})
	}
	if change.Delete {
		row = append(row, cell{deleteMark, []byte("true"), "true"})
	}
	return row
}

// newLetterSink returns the sink for the dead letters.
func newLetterSink(t *Test) *memorySink[BadRecord] {
	take := func(rows sink.Rows, keep func(place, BadRecord)) []sink.Refusal {
		named := func(name string) arrow.Array { return rows.Record.Column(rows.Record.Schema().FieldIndices(name)[0]) }
		for i := range int(rows.Record.NumRows()) {
			text := func(name string) string { return strings.Clone(named(name).(*array.String).Value(i)) }
			at := t.placeOf(rows, i)
			bad := BadRecord{Source: text("source"), Line: at.line, Stage: text("stage"), Sink: text("sink"), Field: text("field"), Reason: text("reason")}
			if rows.Aggregated {
				bad.Row = slices.Clone(named("value").(*array.Binary).Value(i))
			} else {
				bad.Reason, bad.file = t.Files[at.input].Reason(bad.Reason), t.Files[at.input].Path
			}
			keep(at, bad)
		}
		return nil
	}
	return &memorySink[BadRecord]{name: "bad records", take: take}
}
