// Package raw gives records undecoded, in the columns of Spark's Kafka source:
// key, value, topic, partition, offset, timestamp and timestampType.
package raw

import (
	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/source"
	"github.com/weir/weir/source/decode/internal/recordcols"
)

// Binary returns the format in which key and value are BINARY.
func Binary() source.Format { return format(arrow.BinaryTypes.Binary) }

// String returns the format in which key and value are STRING. It rejects a
// record in which either is not valid UTF-8.
func String() source.Format { return format(arrow.BinaryTypes.String) }

func format(payload arrow.DataType) source.Format {
	return recordcols.Format(nil,
		recordcols.Key("key", payload),
		recordcols.Value("value", payload),
		recordcols.Topic("topic"),
		recordcols.Partition("partition"),
		recordcols.Offset("offset"),
		recordcols.Timestamp("timestamp"),
		recordcols.TimestampType("timestampType"),
	)
}
