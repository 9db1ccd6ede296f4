package admin

import (
	"context"
	"slices"
	"strconv"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/audit"
)

// A tap stands in for a sink, and shows its rows to one caller at a time.
type tap struct {
	mu  sync.Mutex
	use func(sink.Rows) error
}

func (t *tap) NewWriter(context.Context, int) (sink.Writer, error)       { return t, nil }
func (t *tap) Close(context.Context) (sink.Staged, error)                { return nil, nil }
func (t *tap) Commit(context.Context, sink.Outcome, []sink.Staged) error { return nil }
func (t *tap) Abort(context.Context) error                               { return nil }

func (t *tap) Write(_ context.Context, rows sink.Rows) ([]sink.Refusal, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return nil, t.use(rows)
}

// misplaced names the first of the columns that does not hold the topic, the
// partition or the offset of the rows' records, or returns "".
func misplaced(rows sink.Rows, columns audit.Columns) string {
	partition := int64(rows.Partition.Index)
	for place, name := range columns[:audit.JobColumn] {
		for _, i := range rows.Record.Schema().FieldIndices(name) {
			column := rows.Record.Column(i)
			if offsets, ok := column.(*array.Int64); ok && place == audit.OffsetColumn && column.NullN() == 0 && slices.Equal(offsets.Int64Values(), rows.Offsets) {
				continue
			}
			for row := range column.Len() {
				var right bool
				switch {
				case rows.Changes != nil && rows.Changes[row].Delete: // it leaves no row
					right = true
				case column.IsNull(row):
				case place == audit.TopicColumn:
					right = column.DataType().ID() == arrow.STRING && column.ValueStr(row) == rows.Partition.Topic
				case place == audit.PartitionColumn:
					right = holdsNumber(column, row, partition)
				default:
					right = holdsNumber(column, row, rows.Offsets[row])
				}
				if !right {
					return name
				}
			}
		}
	}
	return ""
}

func holdsNumber(column arrow.Array, row int, n int64) bool {
	if numbers, ok := column.(*array.Int32); ok {
		return int64(numbers.Value(row)) == n
	}
	return arrow.IsInteger(column.DataType().ID()) && column.ValueStr(row) == strconv.FormatInt(n, 10)
}
