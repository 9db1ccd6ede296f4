package csv_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/internal/storage/s3test"
	"github.com/weir/weir/lookup/csv"
	"github.com/weir/weir/lookup/internal/lookuptest"
	syntax "github.com/weir/weir/source/decode/csv"
)

const clean = "id BIGINT, code STRING, price DOUBLE: 1|007|2.5 / 2|a,b|NULL"

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text)) // a buffer takes every write
	_ = w.Close()
	return b.String()
}

var files = []struct {
	text, want string
	syntax     syntax.Config
}{
	{text: "id,code,price\n1,007,2.5\n2,\"a,b\",\n", want: clean},
	{text: "\uFEFFid;code;price\r\n1;007;2,5\r\n;;\r\n\r\n2;a,b;", want: clean},
	{text: "Prices, as of May\n\nid\tcode\tprice\n1\t007\t2.5\n2\ta,b\t\n", want: clean},
	{text: "sep=|\nPrices||\nid|code|price|\n1|007|2.5|\nid|code|price|\n2|a,b||\n", want: clean},
	{text: gzipped("id,code,price\n1,007,2.5\n2,\"a,b\",\n"), want: clean},
	{text: "\xff\xfei\x00d\x00\n\x00\xe9\x00", want: "id STRING: é"},
	{text: "ip\n10.0.0.1\na;b\nc\n", want: "ip STRING: 10.0.0.1 / a;b / c"},
	{text: "id,name\n", want: "id STRING, name STRING: "},
	{text: "a,b\n\"x \\\"y\\\"\",\"l1\nl2\"\n", want: "a STRING, b STRING: x \"y\"|l1\nl2"},
	{text: ",a,A\n0,1,2\n", want: "_c0 BIGINT, a1 BIGINT, A2 BIGINT: 0|1|2"},
	{
		text: "on,day,at,phone,big,list\nTRUE,2026-01-02,2026-01-02T03:04:05Z,+33,99999999999999999999,\"1,2\"\n",
		want: "on BOOLEAN, day DATE, at TIMESTAMP, phone STRING, big STRING, list STRING: true|2026-01-02|2026-01-02 03:04:05|+33|99999999999999999999|1,2",
	},
	{text: "a;b\n1.234;2,5\n", want: "a DOUBLE, b DOUBLE: 1234.0|2.5"},
	{text: "a;b\nx;1.234\n", want: "error: set decimalSeparator"},
	{text: "a,b\n1,2\n3,N/A\n", want: "error: line 3, column b: not a valid BIGINT"},
	{text: "a,b\n1,2\n3,N/A\n", syntax: syntax.Config{NullValue: "N/A"}, want: "a BIGINT, b BIGINT: 1|2 / 3|NULL"},
	{text: "a,b\n1,02.01.2026\n", syntax: syntax.Config{DateFormat: "dd.MM.yyyy"}, want: "a BIGINT, b DATE: 1|2026-01-02"},
	{text: "Other,User ID\nx,007\n", syntax: syntax.Config{Schema: "user_id INT"}, want: "user_id INT: 7"},
	{text: "a,b\n1,2\n", syntax: syntax.Config{Schema: "c INT"}, want: "error: the header lacks the column c"},
	{text: "1,x\n2,y\n", want: "error: set header to false"},
	{text: "1,x\n2,y\n", syntax: syntax.Config{Header: syntax.HeaderNever, Schema: "n INT, s STRING"}, want: "n INT, s STRING: 1|x / 2|y"},
	{text: "a,b\n\"1\n\",2\n3,4\n5", want: "error: line 5: expected 2 fields, found 1"},
	{text: "a,b\n1,2\n3,4\n5,x,\n", want: "error: line 4: expected 2 fields, found 3"},
	{text: "a,b\n1,\"x\n", want: "error: line 2: a quote is never closed"},
	{text: "a,b\n1,caf\xe9\n", want: "error: set encoding"},
	{text: "i\x00d\x00", want: "error: zero byte"},
	{text: "PK\x03\x04", want: "error: Excel"},
	{text: `{"a":1}`, want: "error: looks like JSON"},
	{text: gzipped("a,b\n1,2\n")[:20], want: "error: cut short"},
	{text: "", want: "error: the file is empty"},
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, c := range files {
		t.Run(fmt.Sprintf("%.30q", c.text), func(t *testing.T) {
			config := csv.Config{Place: csv.Place{Path: lookuptest.Write(t, t.TempDir(), "t.csv", c.text)}, Syntax: c.syntax}
			lookuptest.Want(t, lookuptest.Describe(t)(csv.Open(t.Context(), config)), c.want)
		})
	}
}

func FuzzFile(f *testing.F) {
	for _, c := range files {
		f.Add(c.text)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		table, err := csv.Open(t.Context(), csv.Config{Place: csv.Place{Path: lookuptest.Write(t, dir, "t.csv", text)}})
		if err != nil {
			return
		}
		if _, err := lookuptest.Rows(t, table); err != nil && strings.Contains(err.Error(), "start the job again") {
			t.Errorf("a file does not fit its own types: %v", err)
		}
	})
}

func TestTheLastRowOfALargeFileCountsForItsTypes(t *testing.T) {
	text := "id,note\r\n" + strings.Repeat("12,\"two\r\nlines\"\r\n", 50_000) + "007," + strings.Repeat("x", 600_000)
	table, err := csv.Open(t.Context(), csv.Config{Place: csv.Place{Path: lookuptest.Write(t, t.TempDir(), "t.csv", text)}})
	if err != nil {
		t.Fatal(err)
	}
	if rows, err := lookuptest.Rows(t, table, 0); rows != strings.Repeat("12 / ", 50_000)+"007" || lookuptest.Count(t, table) != 50_001 {
		t.Errorf("got %d bytes of rows, and %v", len(rows), err)
	}
}

func TestAFileThatChangesNeverGivesWrongRows(t *testing.T) {
	dir := t.TempDir()
	path := lookuptest.Write(t, dir, "t.csv", "id,name\n1,a\n")
	table, err := csv.Open(t.Context(), csv.Config{Place: csv.Place{Path: path}})
	lookuptest.Write(t, dir, "t.csv", "new;name;id\nx;b;2\n")
	lookuptest.Want(t, lookuptest.Describe(t)(table, err), "id BIGINT, name STRING: 2|b")
	for text, phrase := range map[string]string{"id,name\n007,a\n": "was BIGINT", "id,title\n1,a\n": "lacks the column name", "": "is empty", "id,name\n1,a\n2": "expected 2"} {
		lookuptest.Write(t, dir, "t.csv", text)
		lookuptest.WantFailure(t, table, phrase, true)
	}

	lookuptest.Write(t, dir, "t.csv", "id,name\n1,a\n")
	writer, err := os.OpenFile(path, os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	if runtime.GOOS == "linux" {
		lookuptest.WantFailure(t, table, "is being written", true)
	}
	// A writer that closes the file between its rows shows only by their times.
	add := func() {
		if more, err := os.OpenFile(path, os.O_APPEND|os.O_WRONLY, 0); err == nil {
			_, _ = more.WriteString("2,b\n")
			_ = more.Close()
		}
	}
	_ = writer.Close()
	add()
	defer time.AfterFunc(400*time.Millisecond, add).Stop()
	lookuptest.WantFailure(t, table, "is being written", true)

	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	lookuptest.WantFailure(t, table, "no such file", true)
}

func TestAFolderOnADiskOrInS3(t *testing.T) {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	bucket, dir := s3test.New(t), t.TempDir()
	for _, at := range []func(string) string{bucket.URL, func(name string) string { return dir + "/" + name }} {
		store, err := storage.Open(at("t"))
		if err != nil {
			t.Fatal(err)
		}
		put := func(names ...string) {
			for _, name := range names {
				if err := store.Put(t.Context(), name, []byte("id\n"+name[len(name)-5:len(name)-4])); err != nil {
					t.Fatal(err)
				}
			}
		}
		want := func(name, schema, want string) {
			t.Helper()
			c := csv.Config{Place: csv.Place{Path: at(name), Finished: true}, Syntax: syntax.Config{Schema: schema}}
			lookuptest.Want(t, lookuptest.Describe(t)(csv.Open(t.Context(), c)), want)
		}
		want("t", "", "error: no such file")
		put("y=2026/c=007/1.csv", "y=2026/c=a%2F\"b/2.csv", "y=__HIVE_DEFAULT_PARTITION__/c=1.5/3.csv", "y=2026/c=007/.4.csv", "_5.csv")
		want("t", "", `id BIGINT, y INT, c STRING: 1|2026|007 / 2|2026|a/"b / 3|NULL|1.5`)
		want("t", "Y STRING, id INT", "Y STRING, id INT: 2026|1 / 2026|2 / NULL|3")
		want("t/y=2026/c=007/1.csv", "", "id BIGINT: 1")
		put("_temporary/0/6.csv")
		want("t", "", "error: a Spark job is writing")
		put("_SUCCESS", "7.csv")
		want("t", "", "error: not partitioned by the same columns")
		put("old/8.csv")
		want("t", "", "error: no partition folder")
		put("_delta_log/0.json")
		want("t", "", "error: read it as delta")
	}
}
