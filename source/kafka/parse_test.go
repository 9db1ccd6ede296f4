package kafka_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/source"
	"github.com/weir/weir/source/kafka"
)

var pastedOffsets = []string{
	`{"a":{"0":23,"1":-2},"b":{"0":-1}}`,
	`{'b': {'0': -1}, 'a': {'1': -2, '0': 23}}`,
	`{“a”:{“0”:23,”1”:-2},‘b’:{‘0’:−1}}`,
	`"""{"a":{"0":23,"1":-2},"b":{"0":-1}}"""`,
	`"{\"a\":{\"0\":23,\"1\":-2},\"b\":{\"0\":-1}}"`,
	`{'a': {0: 23, 1: -2}, 'b': {0: -1}}`,
	"\ufeff{\"a\":\u00a0{\"0\":\"23\",\r\n\"1\":\"Earliest\"},\"b\":{\"0\":\"latest\"}} \r\n",
}

func TestOffsetsParseAsPeoplePasteThem(t *testing.T) {
	for _, text := range pastedOffsets {
		if got := ok(kafka.ParseOffsets(text))(t).String(); got != pastedOffsets[0] {
			t.Errorf("%s gives %s", text, got)
		}
	}
	for text, want := range map[string]string{"Earliest": "earliest", "'LATEST'": "latest", "group": "group", `{"a":{"0":9007199254740993}}`: `{"a":{"0":9007199254740993}}`} {
		if got := ok(kafka.ParseOffsets(text))(t).String(); got != want {
			t.Errorf("%s gives %s", text, got)
		}
	}
}

func TestBadOffsetsSayWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"":                                      "is not earliest, latest, group or JSON",
		"oldest":                                `"oldest" is not earliest`,
		`{}`:                                    "no partition is given",
		`{"a":{"0":1}`:                          "ends too soon",
		`{"a":{"0":1}} x`:                       "more text after",
		`{"a":{"0" 1}}`:                         "near byte",
		`{"a":5}`:                               `found "5" where { belongs`,
		`{"a":{"0":1,"00":2}}`:                  "topic a partition 0 is given twice",
		`{"a":{"x":1}}`:                         `"x" is not a partition number`,
		`{"a":{"0":-3}}`:                        `topic a partition 0: "-3" is not an offset`,
		`{"a":{"0":1.5}}`:                       `"1.5" is not an offset`,
		`{"a":{"0":null}}`:                      "found null",
		`{"a":{"0":9223372036854775808}}`:       "is not an offset",
		`{"a b":{"0":1}}`:                       "not a topic's name",
		`{"a":{"0":` + strings.Repeat("[", 1e6): "found [ where a number belongs",
	} {
		_, err := kafka.ParseOffsets(text)
		wantError(t, err, want)
	}
}

func TestTimestampsTakeISO8601AndMilliseconds(t *testing.T) {
	const want = "2026-01-31T08:00:00.000Z"
	east := time.FixedZone("east", 2*3600)
	for _, text := range []string{
		"1769846400000", "2026-01-31T08:00:00Z", "2026-01-31t08:00z", "2026-01-31T09:00:00.000+01:00", "2026-01-31 03:00:00 -0500",
		"2026-01-31T11:00+03", "2026-01-31 08:00:00 UTC", "20260131T080000Z", "2026-01-31T10:00:00", "'2026-01-31 10:00'", "2026-01-31T07:59:59.9991Z",
	} {
		if got := ok(kafka.ParsePosition(text, east))(t).String(); got != want {
			t.Errorf("%s gives %s", text, got)
		}
	}
	if got := ok(kafka.ParseTimestamp("2026-01-31", nil))(t).String(); got != "2026-01-31T00:00:00.000Z" {
		t.Errorf("a date gives %s", got)
	}
	if got := ok(kafka.ParseOffsetsByTimestamp(`{"a":{"0":"2026-01-31T10:00","1":5}}`, east))(t).String(); got != `timestamps {"a":{"0":1769846400000,"1":5}}` {
		t.Errorf("a list gives %s", got)
	}
	for text, want := range map[string]string{
		"yesterday": "neither a time", "2026-02-30": "neither a time", "31/01/2026": "neither a time",
		"-1": "between the years", "1769846400000000": "counts milliseconds", "1969-12-31": "between the years",
		"1769846400": "add 000 to seconds", "20260131": "is 1970-01-01T05:37:40.131Z",
	} {
		_, err := kafka.ParseTimestamp(text, nil)
		wantError(t, err, want)
	}
}

func TestAssignTakesListsRangesAndSparksJSON(t *testing.T) {
	want := []source.Partition{at("a", 0), at("a", 3), at("a", 4), at("a", 5)}
	for _, list := range []string{"0,3-5", " 5, 4 ,3,0,3, ", "0, 3 – 5"} {
		if got := ok(kafka.ParseAssign(fmt.Sprintf(`{"a":%q}`, list)))(t); !slices.Equal(got, want) {
			t.Errorf("%q gives %v", list, got)
		}
	}
	for _, text := range []string{`{"a":[0,3,4,5],"b":[8]}`, `{‘b’: 8, 'a': '0,3-5'}`, `{"a":[0,"3-5"],"b":"8"}`} {
		if got := ok(kafka.ParseAssign(text))(t); !slices.Equal(got, append(want, at("b", 8))) {
			t.Errorf("%s gives %v", text, got)
		}
	}
	for list, want := range map[string]string{
		`""`: "no partition", "[]": "no partition", `"7-3"`: "write 3-7", "[-1]": "neither a partition number", `"1;2"`: "neither a partition number",
		`"0-2147483647"`: "more than 200000", "2147483648": "neither a partition number", "[[0]]": "found [",
	} {
		_, err := kafka.ParseAssign(fmt.Sprintf(`{"a":%s}`, list))
		wantError(t, err, want)
	}
}

func FuzzPositionsSurvivePrinting(f *testing.F) {
	for _, text := range append(pastedOffsets, "latest", "2026-01-31 08:00+01", "12") {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, err := kafka.ParsePosition(text, nil)
		if err != nil {
			return
		}
		if again := ok(kafka.ParsePosition(first.String(), nil))(t); again.String() != first.String() {
			t.Errorf("%s became %s", first, again)
		}
	})
}

func FuzzAssignGivesAValidConfig(f *testing.F) {
	f.Add(`{"a":[0,"3-5"],'b':8}`)
	f.Fuzz(func(t *testing.T, text string) {
		cfg := valid()
		var err error
		if cfg.Assign, err = kafka.ParseAssign(text); err == nil {
			cfg.Subscribe = nil
			ok(kafka.New(cfg))(t)
		}
	})
}
