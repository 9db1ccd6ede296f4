package kafka

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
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

// ParseOffsets reads startingOffsets, endingOffsets or fallbackOffsets:
// earliest, latest, group, or JSON such as {"orders":{"0":23,"1":-2}}.
// The JSON may have single or curly quotes.
func ParseOffsets(text string) (Position, error) {
	text = tidy(text)
	switch strings.ToLower(text) {
	case "earliest":
		return Earliest(), nil
	case "latest":
		return Latest(), nil
	case "group":
		return Group(), nil
	}
	const example = `{"orders":{"0":23,"1":-2}}`
	if !strings.HasPrefix(text, "{") {
		return Position{}, fmt.Errorf("%s is not earliest, latest, group or JSON such as %s", quote(text), example)
	}
	each, err := parseEach(text, parseOffset)
	if err != nil {
		return Position{}, fmt.Errorf("%w; write JSON such as %s", err, example)
	}
	return Position{kind: atOffsets, each: each}, nil
}

func parseOffset(text string) (int64, error) {
	switch strings.ToLower(text) {
	case "earliest":
		return earliestOffset, nil
	case "latest":
		return latestOffset, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < earliestOffset {
		return 0, fmt.Errorf("%s is not an offset, -2 (earliest) or -1 (latest)", quote(text))
	}
	return n, nil
}

// ParseTimestamp reads startingTimestamp or endingTimestamp: ISO 8601 or
// milliseconds since the Unix epoch. A time that names no zone is in zone,
// or in UTC if zone is nil.
func ParseTimestamp(text string, zone *time.Location) (Position, error) {
	ms, err := parseMillis(tidy(text), zone)
	if err != nil {
		return Position{}, err
	}
	return Position{kind: atTime, millis: ms}, nil
}

// ParseOffsetsByTimestamp reads startingOffsetsByTimestamp or
// endingOffsetsByTimestamp: JSON that gives each partition a time as
// [ParseTimestamp] takes it.
func ParseOffsetsByTimestamp(text string, zone *time.Location) (Position, error) {
	each, err := parseEach(tidy(text), func(s string) (int64, error) { return parseMillis(s, zone) })
	if err != nil {
		return Position{}, fmt.Errorf(`%w; write JSON such as {"orders":{"0":1767225600000}}`, err)
	}
	return Position{kind: atTimes, each: each}, nil
}

// ParsePosition reads whatever [ParseOffsets] or [ParseTimestamp] takes.
func ParsePosition(text string, zone *time.Location) (Position, error) {
	text = tidy(text)
	if text != "" && text[0] >= '0' && text[0] <= '9' {
		return ParseTimestamp(text, zone)
	}
	p, err := ParseOffsets(text)
	if err != nil && !strings.HasPrefix(text, "{") {
		err = fmt.Errorf("%w, nor a time such as 2026-01-31T08:00:00Z", err)
	}
	return p, err
}

// lastMillis is the end of the year 9999. Microseconds of today lie beyond it.
const lastMillis = 253402300799999

func parseMillis(text string, zone *time.Location) (int64, error) {
	ms, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		t, err := parseISO(text, zone)
		if err != nil {
			return 0, fmt.Errorf("%s is neither a time such as 2026-01-31T08:00:00Z nor milliseconds since 1970", quote(text))
		}
		ms = ceilMillis(t)
	} else if ms >= 1e7 && ms < 1e10 {
		// Today's seconds, or a date without hyphens, would select the whole log.
		return 0, fmt.Errorf("%s is %s, since a number counts milliseconds; add 000 to seconds, or write a time such as 2026-01-31T08:00:00Z",
			quote(text), formatMillis(ms))
	}
	if ms < 0 || ms > lastMillis {
		return 0, fmt.Errorf("%s is not between the years 1970 and 9999 (a number counts milliseconds)", quote(text))
	}
	return ms, nil
}

func parseISO(text string, zone *time.Location) (time.Time, error) {
	if zone == nil {
		zone = time.UTC
	}
	text = strings.ReplaceAll(strings.Replace(strings.ToUpper(text), " ", "T", 1), " ", "")
	for _, clock := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04", "20060102T150405", "2006-01-02"} {
		for _, offset := range []string{"", "Z07:00", "Z0700", "Z07", "UTC"} {
			in := zone
			if offset == "UTC" {
				in = time.UTC
			}
			if t, err := time.ParseInLocation(clock+offset, text, in); err == nil {
				return t, nil
			}
		}
	}
	return time.Time{}, errors.New("not ISO 8601")
}
