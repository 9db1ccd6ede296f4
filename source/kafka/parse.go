package kafka

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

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
