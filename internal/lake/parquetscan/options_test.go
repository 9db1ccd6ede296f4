package parquetscan

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/parquet-go/parquet-go"

	"github.com/weir/weir/internal/lake/fieldid"
	"github.com/weir/weir/internal/lake/parquetfile"
	"github.com/weir/weir/internal/lake/parquetfile/arrowtest"
	"github.com/weir/weir/internal/spark/ddl"
)

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func written(t testing.TB, o parquetfile.Options, records ...arrow.Record) []byte {
	t.Helper()
	var file bytes.Buffer
	w := must(parquetfile.NewWriter(&file, records[0].Schema(), o))(t)
	for _, rec := range records {
		must(0, w.Write(rec))(t)
	}
	must(0, w.Close())(t)
	return file.Bytes()
}

func fromJSON(t *testing.T, schema *arrow.Schema, rows string) []byte {
	t.Helper()
	rec, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(rows))
	return written(t, parquetfile.Options{}, must(rec, err)(t))
}

func TestColumnsAreChosenFilledInAndWidened(t *testing.T) {
	file := fromJSON(t, must(ddl.Parse("i INT, f FLOAT, d DECIMAL(3,1), day DATE, l ARRAY<STRUCT<a: TINYINT, b: STRING>>"))(t),
		`[{"i":300,"f":0.5,"d":"-1.5","day":"2026-01-02","l":[{"a":-1,"b":"x"},null]},{}]`)
	for wanted, want := range map[string]string{
		"I BIGINT, gone MAP<STRING, INT>":      "[map[I:300 gone:<nil>] map[I:<nil> gone:<nil>]]",
		"f DOUBLE, d DECIMAL(30,3), i DOUBLE":  "[map[d:-1.500 f:0.5 i:300] map[d:<nil> f:<nil> i:<nil>]]",
		"day TIMESTAMP_NTZ, i SMALLINT":        "[map[day:2026-01-02 00:00:00 +0000 UTC i:300] map[day:<nil> i:<nil>]]",
		"l ARRAY<STRUCT<A: DECIMAL(4,1)>>":     "[map[l:[map[A:-1.0] <nil>]] map[l:<nil>]]",
		"l ARRAY<STRUCT<gone: ARRAY<STRING>>>": "[map[l:[map[gone:<nil>] <nil>]] map[l:<nil>]]",
		"gone STRUCT<a: INT>":                  "[map[gone:<nil>] map[gone:<nil>]]",
		"i TINYINT":                            "column i: a value is out of its type's range",
		"d DECIMAL(3,2)":                       "column d is DECIMAL(3,1) in the file, and cannot be read as DECIMAL(3,2)",
		"l STRING":                             "column l is ARRAY<STRUCT<a: TINYINT, b: STRING>> in the file, and cannot be read as STRING",
	} {
		rows, err := readWith(file, Options{Schema: must(ddl.Parse(wanted))(t)})
		got := fmt.Sprint(rows)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", wanted, got, want)
		}
	}
}

func TestColumnsAreFoundByID(t *testing.T) {
	schema := func(first, second int32) *arrow.Schema {
		return arrow.NewSchema([]arrow.Field{
			{Name: "a", Type: arrow.PrimitiveTypes.Int32, Nullable: true, Metadata: fieldid.Metadata(first)},
			{Name: "b", Type: arrow.PrimitiveTypes.Int32, Nullable: true, Metadata: fieldid.Metadata(second)},
		}, nil)
	}
	const rows = `[{"a":1,"b":2}]`
	o := Options{Schema: schema(8, 9), ByID: true}
	if got := fmt.Sprint(readWith(fromJSON(t, schema(7, 8), rows), o)); got != "[map[a:2 b:<nil>]] <nil>" {
		t.Errorf("got %s", got)
	}
	if got := fmt.Sprint(readWith(fromJSON(t, must(ddl.Parse("a INT, b INT"))(t), rows), o)); got != "[] its columns have no field ids" {
		t.Errorf("got %s", got)
	}
}

// A meter counts what is read, and fails if it has an error.
type meter struct {
	io.ReaderAt
	bytes int
	err   error
}

func (m *meter) ReadAt(p []byte, at int64) (int, error) {
	if m.err != nil {
		return 0, m.err
	}
	m.bytes += len(p)
	return m.ReaderAt.ReadAt(p, at)
}

func TestOnlyWhatIsNeededIsRead(t *testing.T) {
	type row struct {
		ID   int64
		Text string
	}
	rows := make([]row, 5000)
	for i := range rows {
		rows[i] = row{int64(i), fmt.Sprint(strings.Repeat("x", 100), i)}
	}
	file := foreignFile(t, rows...)
	m := &meter{ReaderAt: bytes.NewReader(file)}
	f := must(Open(m, int64(len(file))))(t)
	o := Options{Schema: must(f.Schema("ID"))(t), Needs: func(first, end int64) bool { return first <= 3500 && 3500 < end }}
	var got []int64
	note := func(rec arrow.Record, first int64) error {
		got = append(got, first, rec.NumRows(), rec.Column(0).(*array.Int64).Value(0))
		return nil
	}
	m.bytes = 0
	must(0, f.Records(t.Context(), o, note))(t)
	if !slices.Equal(got, []int64{3000, 1000, 3000}) || m.bytes > 9000 {
		t.Errorf("got position, rows and first id %v from %d bytes", got, m.bytes)
	}
	m.err = errors.New("the store is down")
	err := f.Records(t.Context(), o, note)
	if _, blamed := errors.AsType[*FormatError](err); blamed || !errors.Is(err, m.err) {
		t.Errorf("got %#v", err)
	}
}

func TestADictionaryOfLongValuesMakesShortRecords(t *testing.T) {
	type row struct {
		Text string   `parquet:",dict"`
		List []string `parquet:",dict"`
	}
	long := strings.Repeat("x", 100<<10)
	rows := append(make([]row, 500), slices.Repeat([]row{{long, []string{long}}}, 200)...)
	file := foreignFile(t, rows...)
	var total int64
	must(0, must(Open(bytes.NewReader(file), int64(len(file))))(t).Records(t.Context(), Options{}, func(rec arrow.Record, _ int64) error {
		total += rec.NumRows()
		if size := len(rec.Column(0).(*array.String).ValueBytes()); size > recordBytes {
			t.Errorf("a column of a record has %d bytes", size)
		}
		return nil
	}))(t)
	if total != int64(len(rows)) {
		t.Errorf("got %d rows", total)
	}
}

// samples have checksums if they are Weir's, and the delta encodings if they are parquet-go's.
func samples(t testing.TB) [][]byte {
	type row struct {
		N    int64    `parquet:",delta"`
		Text []string `parquet:",snappy"`
		Flag *bool
		Word string `parquet:",dict"`
	}
	var foreign bytes.Buffer
	must(0, parquet.Write(&foreign, []row{{1, []string{"ab", "ac"}, new(true), "w"}, {N: -7}}))(t)
	r := arrowtest.New(3)
	schema := must(ddl.Parse("m MAP<STRING, ARRAY<DECIMAL(30,2)>>, s STRUCT<a: TINYINT, b: BOOLEAN>"))(t)
	return [][]byte{foreign.Bytes(), written(t, parquetfile.Options{Codec: parquetfile.Uncompressed}, r.Record(schema, 8))}
}

// wantRowsOrAnError also reads every value, which a malformed array would not survive.
func wantRowsOrAnError(t *testing.T, file []byte) (refused bool) {
	f, err := Open(bytes.NewReader(file), int64(len(file)))
	if err == nil && f.NumRows() < 1<<16 {
		_, err = readWith(file, Options{})
	}
	if _, blamed := errors.AsType[*FormatError](err); err != nil && !blamed {
		t.Fatalf("got %#v", err)
	}
	return err != nil
}

func TestDamageAnywhereIsAnErrorAndNoPanic(t *testing.T) {
	for _, file := range samples(t) {
		refused := 0
		for at := range file {
			harmed := bytes.Clone(file)
			harmed[at] ^= 1 << (at % 8)
			if wantRowsOrAnError(t, harmed) {
				refused++
			}
			if !wantRowsOrAnError(t, file[:at]) {
				t.Errorf("the first %d bytes were read", at)
			}
		}
		if refused < len(file)/4 {
			t.Errorf("only %d of %d flipped bits were noticed", refused, len(file))
		}
	}
}

func FuzzFile(f *testing.F) {
	for _, file := range samples(f) {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file []byte) { wantRowsOrAnError(t, file) })
}

// BenchmarkFlat compares the reader with parquet-go's own, which gives rows of values.
func BenchmarkFlat(b *testing.B) {
	const rows = 200_000
	schema := must(ddl.Parse("id BIGINT, n INT, amount DOUBLE, at TIMESTAMP, name STRING, flag BOOLEAN"))(b)
	file := written(b, parquetfile.Options{}, arrowtest.New(1).Record(schema, rows))
	run := func(name string, read func() error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(0, read())(b)
			}
			b.ReportMetric(float64(b.N)*rows/b.Elapsed().Seconds(), "rows/s")
		})
	}
	run("weir", func() error {
		return must(Open(bytes.NewReader(file), int64(len(file))))(b).Records(b.Context(), Options{}, func(arrow.Record, int64) error { return nil })
	})
	run("parquet-go", func() (err error) {
		reader, batch := parquet.NewReader(bytes.NewReader(file)), make([]parquet.Row, 1024)
		for err == nil {
			_, err = reader.ReadRows(batch)
		}
		if errors.Is(err, io.EOF) {
			return reader.Close()
		}
		return err
	})
}
