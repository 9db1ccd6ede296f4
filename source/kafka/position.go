package kafka

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/source"
)

// The offsets that stand for a log's ends, in Spark's JSON and in Kafka's protocol.
const (
	latestOffset   = -1
	earliestOffset = -2
)

type positionKind int

const (
	unset positionKind = iota
	atEarliest
	atLatest
	atGroup
	atOffsets
	atTime
	atTimes
)

// A Position says where reading starts or ends. The zero Position is unset.
type Position struct {
	kind   positionKind
	millis int64
	// each holds an offset, or for atTimes a time, for every partition.
	each map[source.Partition]int64
}

// Earliest is the oldest offset that each partition holds.
func Earliest() Position { return Position{kind: atEarliest} }

// Latest follows the newest offset that each partition holds.
func Latest() Position { return Position{kind: atLatest} }

// Group is where the source's consumer group has committed.
func Group() Position { return Position{kind: atGroup} }

// AtOffsets gives each partition an offset; -2 is earliest and -1 is latest.
func AtOffsets(offsets source.Offsets) Position {
	return Position{kind: atOffsets, each: maps.Clone(offsets)}
}

// AtTime is each partition's first record whose timestamp is not before t.
func AtTime(t time.Time) Position { return Position{kind: atTime, millis: ceilMillis(t)} }

// ceilMillis rounds up, so that no record before t counts as being at t.
func ceilMillis(t time.Time) int64 { return t.Add(time.Millisecond - 1).UnixMilli() }

// IsZero reports whether p is unset.
func (p Position) IsZero() bool { return p.kind == unset }

// String gives a form that is the same for equal positions.
func (p Position) String() string {
	switch p.kind {
	case atEarliest:
		return "earliest"
	case atLatest:
		return "latest"
	case atGroup:
		return "group"
	case atOffsets:
		return formatEach(p.each)
	case atTime:
		return formatMillis(p.millis)
	case atTimes:
		return "timestamps " + formatEach(p.each)
	}
	return ""
}

// key names the job file's key for p; side is "starting" or "ending".
func (p Position) key(side string) string {
	switch p.kind {
	case atTime:
		return side + "Timestamp"
	case atTimes:
		return side + "OffsetsByTimestamp"
	}
	return side + "Offsets"
}

func formatMillis(ms int64) string {
	return time.UnixMilli(ms).UTC().Format("2006-01-02T15:04:05.000Z")
}

func formatEach(each map[source.Partition]int64) string {
	var b strings.Builder
	topic := ""
	for i, p := range sortedPartitions(each) {
		switch {
		case i == 0:
			fmt.Fprintf(&b, "%q:{", p.Topic)
		case p.Topic != topic:
			fmt.Fprintf(&b, "},%q:{", p.Topic)
		default:
			b.WriteByte(',')
		}
		topic = p.Topic
		fmt.Fprintf(&b, `"%d":%d`, p.Index, each[p])
	}
	if len(each) > 0 {
		b.WriteByte('}')
	}
	return "{" + b.String() + "}"
}

func sortedPartitions[V any](m map[source.Partition]V) []source.Partition {
	return slices.SortedFunc(maps.Keys(m), source.Partition.Compare)
}
