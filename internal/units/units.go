// Package units reads and prints durations, sizes and counts as people write them.
package units

import (
	"errors"
	"math/big"
	"regexp"
	"strings"
	"time"
)

// The errors leave the text out, since it may have come from a secret.
var (
	errDuration = errors.New("is not a duration; write it like 500ms, 10s, 7d or 10 seconds")
	errSize     = errors.New("is not a size; write it like 64MiB, 500MB or 1g")
	errTooLarge = errors.New("is too large")
)

var durationUnits = table(map[string]int64{
	"ns nanosecond nanoseconds":          int64(time.Nanosecond),
	"us µs microsecond microseconds":     int64(time.Microsecond),
	"ms millis millisecond milliseconds": int64(time.Millisecond),
	"s sec secs second seconds":          int64(time.Second),
	"m min mins minute minutes":          int64(time.Minute),
	"h hr hrs hour hours":                int64(time.Hour),
	"d day days":                         int64(24 * time.Hour),
	"w week weeks":                       int64(7 * 24 * time.Hour),
})

// A single letter is a power of 1024, as in Spark and Java.
var sizeUnits = table(map[string]int64{
	"b byte bytes": 1,
	"k ki kib":     1 << 10, "kb": 1e3,
	"m mi mib": 1 << 20, "mb": 1e6,
	"g gi gib": 1 << 30, "gb": 1e9,
	"t ti tib": 1 << 40, "tb": 1e12,
})

func table(spellings map[string]int64) map[string]int64 {
	units := map[string]int64{}
	for names, factor := range spellings {
		for name := range strings.FieldsSeq(names) {
			units[name] = factor
		}
	}
	return units
}

var (
	whole = regexp.MustCompile(`^\d{1,30}$`)
	term  = regexp.MustCompile(`^(\d{1,30}(?:\.\d{1,30})?)\s*([a-zµ]+)\s*`)
)

// ParseDuration reads "500ms", "1h30m", "7d" or "10 seconds". A bare whole
// number is milliseconds. An error reads on from the name of the value.
func ParseDuration(text string) (time.Duration, error) {
	n, err := parse(text, "ms", durationUnits, len(durationUnits), errDuration)
	return time.Duration(n), err
}

// ParseSize reads "64MiB", "500 MB" or "1g". A bare whole number is bytes.
// An error reads on from the name of the value.
func ParseSize(text string) (int64, error) {
	return parse(text, "b", sizeUnits, 1, errSize)
}

// parse adds up numbers with units, exactly, and drops any fraction of the sum.
func parse(text, bareUnit string, units map[string]int64, maxTerms int, malformed error) (int64, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if whole.MatchString(text) {
		text += bareUnit
	}
	sum := new(big.Rat)
	for terms := 0; terms == 0 || text != ""; terms++ {
		m := term.FindStringSubmatch(text)
		if m == nil || units[m[2]] == 0 || terms == maxTerms {
			return 0, malformed
		}
		amount, _ := new(big.Rat).SetString(m[1])
		sum.Add(sum, amount.Mul(amount, big.NewRat(units[m[2]], 1)))
		text = text[len(m[0]):]
	}
	n := new(big.Int).Quo(sum.Num(), sum.Denom())
	if !n.IsInt64() {
		return 0, errTooLarge
	}
	return n.Int64(), nil
}
