package json_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/lookup/internal/lookuptest"
	"github.com/weir/weir/lookup/json"
)

const clean = "id BIGINT, code STRING, price DOUBLE: 1|007|2.0 / 2|a}\"|2.5"

var files = []struct{ text, schema, want string }{
	{text: `{"id":1,"code":"007","price":2}` + "\n" + `{"id":2,"code":"a}\"","price":2.5}`, want: clean},
	{text: "\uFEFF[\r\n {\r\n  \"id\": 1, \"code\": \"007\",\r\n  \"price\": 2\r\n },\r\n" + `{"ID":2,"c\u006fde":"a}\"","price":25e-1}]`, want: clean},
	{text: `{"a":{"b":[1]},"c":null,"d":1,"e":{}} {"a":{"x":true},"d":"x"}`,
		want: "a STRUCT<b: ARRAY<BIGINT>, x: BOOLEAN>, c STRING, d STRING, e STRING: {[1], NULL}|NULL|1|{} / {NULL, true}|NULL|x|NULL"},
	{text: `{"a":99999999999999999999,"b":9007199254740993,"c":NaN} {"b":0.5}`,
		want: "a DECIMAL(38,0), b STRING, c DOUBLE: 99999999999999999999|9007199254740993|NaN / NULL|0.5|NULL"},
	{text: `{"day":"2026-01-02","other":[{"x":1}]} {"more":1}`, schema: "day DATE", want: "day DATE: 2026-01-02 / NULL"},
	{text: `[]`, schema: "id INT", want: "id INT: "},
	{text: `[]`, want: "error: give the table a schema"},
	{text: `{"a":1}`, schema: "id INT", want: "error: no object has any"},
	{text: "{\"id\":1}\n{\"id\":\"x\"}", schema: "id INT", want: "error: line 2: id: "},
	{text: "{\"a\":1}\n{\"a\":", want: "error: line 2: the object is never closed"},
	{text: "[{\"a\":1},\n", want: "error: the array is never closed"},
	{text: "{\"a\":1}\n{'a':1}", want: "error: line 2: not valid JSON"},
	{text: "id,name\n", want: "error: line 1: expected a JSON object"},
	{text: `{"a":` + strings.Repeat("[", 5000) + strings.Repeat("]", 5000) + "}", want: "error: nested too deeply"},
	{text: "", want: "error: the file is empty"},
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, c := range files {
		t.Run(fmt.Sprintf("%.30q", c.text), func(t *testing.T) {
			config := json.Config{Place: json.Place{Path: lookuptest.Write(t, t.TempDir(), "t.json", c.text)}, Schema: c.schema}
			lookuptest.Want(t, lookuptest.Describe(t)(json.Open(t.Context(), config)), c.want)
		})
	}
}

func FuzzFile(f *testing.F) {
	for _, c := range files {
		f.Add(c.text)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		table, err := json.Open(t.Context(), json.Config{Place: json.Place{Path: lookuptest.Write(t, dir, "t.json", text)}})
		if err != nil {
			return
		}
		if _, err := lookuptest.Rows(t, table); err != nil && strings.Contains(err.Error(), "start the job again") {
			t.Errorf("a file does not fit its own types: %v", err)
		}
	})
}

func TestTheLastObjectOfALargeFileCountsForItsTypes(t *testing.T) {
	text := strings.Repeat(`{"id":12,"note":"a \" and a \\"}`+"\n", 20_000) + `{"id":"007"}`
	table, err := json.Open(t.Context(), json.Config{Place: json.Place{Path: lookuptest.Write(t, t.TempDir(), "t.json", text)}})
	if err != nil {
		t.Fatal(err)
	}
	if rows, err := lookuptest.Rows(t, table, 0); rows != strings.Repeat("12 / ", 20_000)+"007" || lookuptest.Count(t, table) != 20_001 {
		t.Errorf("got %d bytes of rows, and %v", len(rows), err)
	}
}

func TestAFileThatChangesNeverGivesWrongRows(t *testing.T) {
	dir := t.TempDir()
	table, err := json.Open(t.Context(), json.Config{Place: json.Place{Path: lookuptest.Write(t, dir, "t.json", `{"id":1,"name":"a"} {"id":2,"name":"b","note":"x"}`)}})
	lookuptest.Write(t, dir, "t.json", `{"id":3,"name":4,"new":5}`)
	lookuptest.Want(t, lookuptest.Describe(t)(table, err), "id BIGINT, name STRING, note STRING: 3|4|NULL")
	for text, phrase := range map[string]string{`{"id":"007","name":"a"}`: "was BIGINT, and is now STRING", `{"id":1,"title":"a"}`: "is now in none"} {
		lookuptest.Write(t, dir, "t.json", text)
		lookuptest.WantFailure(t, table, phrase, true)
	}
}
