package jobtest

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/weir/weir/internal/rows/table"
	"github.com/weir/weir/internal/spark/ddl"
)

func TestEveryTypeIsWrittenExactly(t *testing.T) {
	schema, err := ddl.Parse(`n BIGINT, f DOUBLE, nan DOUBLE, inf FLOAT, g FLOAT, d DECIMAL(38,3), b BINARY, day DATE, ts TIMESTAMP,
		local TIMESTAMP_NTZ, l ARRAY<INT>, m MAP<INT, BOOLEAN>, s STRUCT<x: STRING, y: INT>`)
	if err != nil {
		t.Fatal(err)
	}
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(`[{"l": [9]},
		{"n": -7, "f": 1e300, "nan": "NaN", "inf": "Inf", "g": 0.1, "d": "-0.005", "b": "a/8=", "day": "2026-01-31", "ts": "2026-01-31T08:00:00.120Z",
		 "local": "2026-01-31T08:00:00", "l": [1, null], "m": [{"key": 4, "value": true}], "s": {"x": "<1>", "y": null}}]`))
	if err != nil {
		t.Fatal(err)
	}
	var row Row
	for i, values := range record.NewSlice(1, 2).Columns() {
		row = append(row, cell{column: schema.Field(i).Name, json: table.AppendJSON(nil, values, 0, time.FixedZone("", 7200))})
	}
	const want = `{"n":-7,"f":1E+300,"nan":"NaN","inf":"Infinity","g":0.1,"d":-0.005,"b":"a/8=","day":"2026-01-31","ts":"2026-01-31T10:00:00.12+02:00",` +
		`"local":"2026-01-31T08:00:00","l":[1,null],"m":{"4":true},"s":{"x":"<1>","y":null}}`
	if got := string(row.json()); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestRowsAreEqualOnlyInValue(t *testing.T) {
	for _, c := range []struct {
		a, b  string
		equal bool
	}{
		{`{"a":1.50,"b":"é"}`, `{ "b": "\u00e9", "a": 15e-1 }`, true},
		{`{"a":9007199254740993}`, `{"a":9007199254740992}`, false},
		{`{"a":0.99999999999999999999999999999999999999}`, `{"a":0.99999999999999999999999999999999999998}`, false},
		{`{"a":1}`, `{"a":"1"}`, false},
		{`{"a":null}`, `{}`, false},
		{`{"a":[1,2]}`, `{"a":[2,1]}`, false},
	} {
		if equal := canonical(json.RawMessage(c.a)) == canonical(json.RawMessage(c.b)); equal != c.equal {
			t.Errorf("%s and %s: equal is %t", c.a, c.b, equal)
		}
	}
}

func TestDifferencesCountRepeatsAndSinks(t *testing.T) {
	row := Row{{column: "a", json: []byte("1")}}
	result := Result{
		Sinks:      []SinkResult{{Description: "console", Rows: []Row{row, row}}},
		BadRecords: []BadRecord{{Line: 2, Field: "a", Reason: "why", file: "in"}},
	}
	for text, want := range map[string]string{
		`{"sinks":[{"rows":[{"a":1},{"a":1}]}],"badRecords":[{"line":2,"reason":"other words"}]}`: "",
		`{"sinks":[{"rows":[{"a":1}]}],"badRecords":[{"line":2}]}`:                                `sink console:|  + {"a":1}`,
		`{"sinks":[]}`: "the job has 1 sink, and the file 0|bad records:|  + in:2: field a: why",
		`{"sinks":[{"rows":[{"a":1},{"a":1}]}],"badRecords":[{"line":2,"field":"b"}]}`: "bad records:|  - line 2: field b|  + in:2: field a: why",
	} {
		expected, err := parseExpected("want", []byte(text))
		if got := strings.Join(expected.Differences(result), "|"); err != nil || got != want {
			t.Errorf("%s: got %q, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{"": "empty", "{}": "sinks is missing", "{\n,": "want:2: ", `{"sinks":[]}{}`: "more follows"} {
		if _, err := parseExpected("want", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
