package deadletter

import (
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// ReadSchema has the columns of [Schema] that a replay needs.
var ReadSchema, _ = ddl.Parse("source STRING, topic STRING, partition INT, offset BIGINT, timestamp TIMESTAMP, " +
	"key BINARY, value BINARY, headers ARRAY<STRUCT<key: STRING, value: BINARY>>, stage STRING, sink STRING, job STRING, batch_id BIGINT")

// The places of those columns.
const (
	sourceAt = iota
	topicAt
	partitionAt
	offsetAt
	timestampAt
	keyAt
	valueAt
	headersAt
	stageAt
	sinkAt
	jobAt
	batchAt
)

// Read passes on a job's letters among rows of [ReadSchema], each with the id of its
// batch. They have no field and no reason, and share the rows' memory.
func Read(rows arrow.Record, job string, visit func(l *Letter, batch int64) error) error {
	for i, f := range ReadSchema.Fields() {
		if stored := rows.Column(i).DataType(); !reads(f.Type, stored) {
			return fmt.Errorf("column %s is %s, and a dead letter's is %s", f.Name, ddl.FormatType(stored), ddl.FormatType(f.Type))
		}
	}
	c, job := rows.Columns(), storable(shortened(job))
	var headers []source.Header
	for row := range int(rows.NumRows()) {
		if textAt(c[jobAt], row) != job {
			continue
		}
		headers = appendStoredHeaders(headers[:0], c[headersAt].(*array.List), row)
		l := Letter{
			Key:        sink.Key{Source: textAt(c[sourceAt], row), Partition: source.Partition{Topic: textAt(c[topicAt], row), Index: int32(numberAt(c[partitionAt], row))}},
			Record:     source.Record{Offset: numberAt(c[offsetAt], row), Key: bytesAt(c[keyAt], row), Value: bytesAt(c[valueAt], row), Headers: headers},
			Aggregated: c[offsetAt].IsNull(row), Stage: textAt(c[stageAt], row), Sink: textAt(c[sinkAt], row),
		}
		l.Record.Timestamp = numberAt(c[timestampAt], row) / 1000
		if c[timestampAt].IsNull(row) {
			l.Record.Timestamp, l.Record.TimestampType = -1, -1
		}
		if err := visit(&l, numberAt(c[batchAt], row)); err != nil {
			return err
		}
	}
	return nil
}

// reads reports whether a stored type holds the values of one in [ReadSchema].
func reads(wanted, stored arrow.DataType) bool {
	if list, ok := stored.(*arrow.ListType); ok {
		entry, ok := list.Elem().(*arrow.StructType)
		return ok && wanted.ID() == arrow.LIST && entry.NumFields() == 2 &&
			entry.Field(0).Type.ID() == arrow.STRING && entry.Field(1).Type.ID() == arrow.BINARY
	}
	return wanted.ID() == stored.ID() || wanted.ID() == arrow.INT32 && stored.ID() == arrow.INT64
}

func textAt(c arrow.Array, row int) string {
	if c.IsNull(row) {
		return ""
	}
	return c.(*array.String).Value(row)
}

// bytesAt is nil only for a null.
func bytesAt(c arrow.Array, row int) []byte {
	if c.IsNull(row) {
		return nil
	}
	if value := c.(*array.Binary).Value(row); value != nil {
		return value
	}
	return []byte{}
}

func numberAt(c arrow.Array, row int) int64 {
	if c.IsNull(row) {
		return 0
	}
	switch c := c.(type) {
	case *array.Int32:
		return int64(c.Value(row))
	case *array.Timestamp:
		return int64(c.Value(row))
	default:
		return c.(*array.Int64).Value(row)
	}
}

func appendStoredHeaders(headers []source.Header, c *array.List, row int) []source.Header {
	if c.IsNull(row) {
		return headers
	}
	entries := c.ListValues().(*array.Struct)
	from, until := c.ValueOffsets(row)
	for i := int(from); i < int(until); i++ {
		headers = append(headers, source.Header{Key: []byte(textAt(entries.Field(0), i)), Value: bytesAt(entries.Field(1), i)})
	}
	return headers
}
