package debezium

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/textconv"
)

// A kind is what a number, some bytes or a text stand for.
type kind int

const (
	unknown   kind = iota
	plainText      // a number in digits, or anything else that reads as it is
	days
	wallTime
	instant // as text with a zone
	timeOfDay
	unscaled // the bytes of a decimal
	scaled   // a struct of those and the scale
)

type encoding struct {
	kind  kind
	unit  textconv.EpochUnit
	scale int
}

// encodings has the last part of each name, which Debezium and Kafka Connect
// use alike, in lower case.
var encodings = map[string]encoding{
	"string":               {kind: plainText},
	"date":                 {kind: days},
	"timestamp":            {kind: wallTime, unit: textconv.Millis},
	"microtimestamp":       {kind: wallTime, unit: textconv.Micros},
	"nanotimestamp":        {kind: wallTime, unit: textconv.Nanos},
	"zonedtimestamp":       {kind: instant},
	"isotimestamp":         {kind: instant},
	"time":                 {kind: timeOfDay, unit: textconv.Millis},
	"microtime":            {kind: timeOfDay, unit: textconv.Micros},
	"nanotime":             {kind: timeOfDay, unit: textconv.Nanos},
	"decimal":              {kind: unscaled},
	"variablescaledecimal": {kind: scaled},
}

// named gives the encoding of a Connect schema's name.
func named(name string) encoding {
	if !strings.HasPrefix(name, "io.debezium.") && !strings.HasPrefix(name, "org.apache.kafka.connect.data.") {
		return encoding{}
	}
	return encodings[strings.ToLower(name[strings.LastIndexByte(name, '.')+1:])]
}

var givenEncoding = regexp.MustCompile(`^\s*(?:[\w.]+\.)?(\w+)\s*(?:\(\s*(-?\d{1,4})\s*\))?\s*$`)

// CheckEncoding refuses a text that is no value for [Config.Encodings].
func CheckEncoding(text string) error {
	_, err := parseEncoding(text)
	return err
}

func parseEncoding(text string) (e encoding, _ error) {
	if m := givenEncoding.FindStringSubmatch(text); m != nil {
		e = encodings[strings.ToLower(m[1])]
		if e.scale, _ = strconv.Atoi(m[2]); e.kind != unknown && (e.kind == unscaled) == (m[2] != "") {
			return e, nil
		}
	}
	return e, errors.New("is not an encoding; choose among Timestamp (milliseconds), MicroTimestamp, NanoTimestamp, ZonedTimestamp, Date, " +
		"Time (milliseconds), MicroTime, NanoTime, Decimal(SCALE) with the source column's scale, VariableScaleDecimal and String")
}

var perSecond = [...]int64{textconv.Millis: 1e3, textconv.Micros: 1e6, textconv.Nanos: 1e9}

var errYears = errors.New("is outside the years 1 to 9999")

// appendTime writes a count of days or units as ISO 8601, without a zone.
func (e encoding) appendTime(dst []byte, n int64) ([]byte, error) {
	const day = 24 * 60 * 60
	if e.kind == days {
		if n != int64(int32(n)) {
			return dst, errYears
		}
		return appendInYears(dst, n*day, 0, time.DateOnly)
	}
	per := perSecond[e.unit]
	seconds, nanos := n/per, n%per*(1e9/per)
	if e.kind == wallTime {
		return appendInYears(dst, seconds, nanos, "2006-01-02T15:04:05.999999")
	}
	// MySQL's TIME is a duration: it may be negative, or above 24 hours.
	if n < 0 {
		dst, seconds, nanos = append(dst, '-'), -seconds, -nanos
	}
	if seconds < 10*3600 {
		dst = append(dst, '0')
	}
	dst = strconv.AppendInt(dst, seconds/3600, 10)
	return time.Unix(seconds%3600, nanos).UTC().AppendFormat(dst, ":04:05.999999999"), nil
}

func appendInYears(dst []byte, seconds, nanos int64, layout string) ([]byte, error) {
	t := time.Unix(seconds, nanos).UTC()
	if seconds > 1<<40 || seconds < -1<<40 || t.Year() < 1 || t.Year() > 9999 {
		return dst, errYears
	}
	return t.AppendFormat(dst, layout), nil
}

// The limits on a decimal are above any database's declared precision.
const (
	maxDecimalBytes = 1 << 12
	maxScale        = 1 << 14
)

var zeros = bytes.Repeat([]byte("0"), maxScale)

// A digits holds scratch space for decimals.
type digits struct {
	n     big.Int
	bytes []byte
}

// append writes a big-endian two's complement number with a scale, in plain digits.
func (d *digits) append(dst, value []byte, scale int) ([]byte, error) {
	if len(value) == 0 || len(value) > maxDecimalBytes || scale > maxScale || scale < -maxScale {
		return dst, fmt.Errorf("is a decimal of %d bytes and scale %d; expected 1 to %d bytes and a scale within %d",
			len(value), scale, maxDecimalBytes, maxScale)
	}
	if d.bytes = append(d.bytes[:0], value...); value[0] >= 0x80 {
		dst = append(dst, '-')
		carry := true
		for i, b := range slices.Backward(d.bytes) {
			if d.bytes[i] = ^b; carry {
				d.bytes[i]++
				carry = d.bytes[i] == 0
			}
		}
	}
	start := len(dst)
	if d.n.SetBytes(d.bytes).IsUint64() {
		dst = strconv.AppendUint(dst, d.n.Uint64(), 10)
	} else {
		dst = d.n.Append(dst, 10)
	}
	if scale <= 0 {
		return append(dst, zeros[:-scale*d.n.Sign()]...), nil
	}
	dst = slices.Insert(dst, start, zeros[:max(0, scale+1-(len(dst)-start))]...)
	return slices.Insert(dst, len(dst)-scale, '.'), nil
}
