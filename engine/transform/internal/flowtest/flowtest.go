// Package flowtest stands in for the engine and the store in tests of transforms.
package flowtest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// Schema parses Spark DDL.
func Schema(t testing.TB, columns string) *arrow.Schema {
	t.Helper()
	schema, err := ddl.Parse(columns)
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

// Key is that of a source's only partition.
func Key(id string) sink.Key { return sink.Key{Source: id, Partition: source.Partition{Topic: id}} }

// Rows makes a row of each JSON object in a text. Their records' offsets start at first.
func Rows(t testing.TB, id string, schema *arrow.Schema, first int64, objects string) flow.Rows {
	t.Helper()
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(objects), array.WithMultipleDocs())
	if err != nil {
		t.Fatal(err)
	}
	rows := flow.Rows{Record: record, Key: Key(id)}
	for i := range record.NumRows() {
		rows.Index = append(rows.Index, int32(i))
		rows.Records = append(rows.Records, source.Record{Offset: first + i, Value: fmt.Append(nil, "record ", first+i)})
	}
	return rows
}

// A Worker is a flow.Worker that notes what it is given.
type Worker struct {
	// Written has each sink's rows, with commas between the values. A change other
	// than a plain write follows in brackets.
	Written  map[int][]string
	Rejected []Rejection
}

// A Rejection is a fault, and the record that it was found in.
type Rejection struct {
	flow.Fault
	Offset int64
	Value  string
}

// Passed implements flow.Worker.
func (*Worker) Passed(flow.Rows) {}

// Wants implements flow.Worker.
func (*Worker) Wants(int) bool { return true }

// Used implements flow.Worker.
func (*Worker) Used(int, sink.Key, []int64) {}

// Late implements flow.Worker.
func (*Worker) Late(int, sink.Key, []int64) {}

// Settle implements flow.Worker.
func (*Worker) Settle() error { return nil }

// Reject implements flow.Worker.
func (w *Worker) Reject(rows flow.Rows, row int, f flow.Fault) error {
	record := rows.Records[rows.Index[row]]
	w.Rejected = append(w.Rejected, Rejection{f, record.Offset, string(record.Value)})
	return nil
}

// Write implements flow.Worker.
func (w *Worker) Write(to int, rows flow.Rows) error {
	if w.Written == nil {
		w.Written = map[int][]string{}
	}
	for row := range rows.Index {
		var change sink.Change
		if rows.Changes != nil {
			change = rows.Changes[row]
		}
		w.Written[to] = append(w.Written[to], describe(rows.Record, row, change))
	}
	return nil
}

func describe(record arrow.Record, row int, change sink.Change) string {
	var cells []string
	for _, column := range record.Columns() {
		cells = append(cells, strings.Replace(column.ValueStr(row), array.NullValueStr, "null", 1))
	}
	text := strings.Join(cells, ",")
	if change.Delete {
		// Only the key counts, which the tests put first.
		return cells[0] + "[delete]"
	}
	for _, column := range change.Kept {
		cells[column] = "[kept]"
		text = strings.Join(cells, ",")
	}
	if change.IfStored {
		text += "[if-stored]"
	}
	return text
}
