package aggregate

import (
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/weir/weir/internal/rows/column"
	"github.com/weir/weir/internal/rows/table"
	"github.com/weir/weir/internal/spark/expr"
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

// numbered gives n rows whose column i counts from 0.
func numbered(n int) arrow.Record {
	b := array.NewInt64Builder(memory.DefaultAllocator)
	for i := range int64(n) {
		b.Append(i)
	}
	return array.NewRecord(arrow.NewSchema([]arrow.Field{{Name: "i", Type: b.Type()}}, nil), []arrow.Array{b.NewArray()}, int64(n))
}

func evaluate(t testing.TB, n int, item expr.Item) (values arrow.Array, constant bool) {
	t.Helper()
	rows := numbered(n)
	p := must(expr.Compile(rows.Schema(), []expr.Item{item}, expr.Options{}))(t)
	var pieces []arrow.Array
	for from := 0; from < n; from += 8192 {
		out, failures, err := p.NewEvaluator().Eval(rows.NewSlice(int64(from), int64(min(from+8192, n))), time.Time{})
		if err != nil || len(failures) > 0 {
			t.Fatalf("%s: %v %v", item.Text, err, failures)
		}
		pieces = append(pieces, out.Column(0))
	}
	return must(array.Concatenate(pieces, memory.DefaultAllocator))(t), len(p.Inputs()) == 0
}

// callOf takes a name, with any " DISTINCT" after it, and then expressions over i.
func callOf(t testing.TB, words []string) Call {
	t.Helper()
	var c Call
	c.Name, c.Distinct = strings.CutSuffix(words[0], " DISTINCT")
	for _, text := range words[1:] {
		values, constant := evaluate(t, 1, expr.Item{Text: text})
		arg := Arg{Text: text, Type: values.DataType()}
		if constant {
			arg.Constant = values
		}
		c.Args = append(c.Args, arg)
	}
	return c
}

// A fixture is one call, and its arguments for some rows, whose turns rise.
type fixture struct {
	testing.TB
	column Column
	rows   arrow.Record
	turns  []Turn
}

func newFixture(t testing.TB, n int, words ...string) *fixture {
	t.Helper()
	f := &fixture{TB: t, column: Column{Func: must(Bind(callOf(t, words)))(t), Filter: NoFilter}}
	var fields []arrow.Field
	var columns []arrow.Array
	for i, to := range f.column.Func.Inputs() {
		values, _ := evaluate(t, n, expr.Item{Text: words[1+i], Type: to})
		fields, columns = append(fields, arrow.Field{Type: values.DataType()}), append(columns, values)
		f.column.Args = append(f.column.Args, i)
	}
	f.rows = array.NewRecord(arrow.NewSchema(fields, nil), columns, int64(n))
	for i := range int64(n) {
		f.turns = append(f.turns, Turn{Batch: i / 1200, Partition: i / 300 % 4, Offset: i / 3 % 100, Row: i % 3})
	}
	return f
}

func (f *fixture) table(groups int) *Table {
	t := NewTable([]Column{f.column})
	t.Grow(groups)
	return t
}

// whole gives a table with every row in its one group.
func (f *fixture) whole() *Table {
	t := f.table(1)
	t.Update(f.rows, make([]int32, len(f.turns)), f.turns)
	return t
}

func (f *fixture) results(t *Table, group int32) (arrow.Record, error) {
	f.Helper()
	var fields []arrow.Field
	for _, c := range t.columns {
		fields = append(fields, c.Func.Field())
	}
	out := must(column.NewTable(arrow.NewSchema(fields, nil)))(f)
	if err := t.AppendResults(out.Children(), group); err != nil {
		for _, b := range out.Children() {
			if b.Len() > 0 {
				f.Errorf("%s has a value after the error %v", b.Field().Name, err)
			}
		}
		return nil, err
	}
	out.EndStruct()
	return out.Record()
}

// text spells a group's result, or its error.
func (f *fixture) text(t *Table, group int32) string {
	f.Helper()
	rec, err := f.results(t, group)
	if err != nil {
		return err.Error()
	}
	return table.Style{}.Cell(rec.Column(0), 0)
}

func (f *fixture) merge(into *Table, group int32, stored []byte) {
	f.Helper()
	if err := into.Merge(group, stored); err != nil {
		f.Fatalf("%s: %v", f.column.Func, err)
	}
}

// samples has an expression of each type, with nulls, repeats and extremes.
var samples = map[string]string{
	"boolean":   "nullif(i % 3, 2) = 1",
	"tinyint":   "CAST(nullif(hash(i) % 128, 0) AS TINYINT)",
	"smallint":  "CAST(hash(i) % 32768 AS SMALLINT)",
	"int":       "IF(i % 7 = 0, NULL, hash(i % 90))",
	"bigint":    "shiftright(xxhash64(i), CAST(i % 64 AS INT))",
	"decimal":   "CAST(nullif(hash(i) % 50, 3) / 8 AS DECIMAL(12,2))",
	"wide":      "CAST(shiftright(xxhash64(i), CAST(i % 64 AS INT)) AS DECIMAL(19,0)) * CAST(hash(i) / 7 AS DECIMAL(13,3))",
	"float":     "CAST(hash(i) / 1000 AS FLOAT)",
	"double":    "IF(i % 11 = 0, NULL, hash(i) * pow(10, hash(i, 1) % 120))",
	"odd":       "CAST(element_at(array('0', '-0.0', 'NaN', 'Infinity', '-Infinity', '1.5', '-5e-324'), CAST(i % 7 + 1 AS INT)) AS DOUBLE)",
	"string":    "nullif(translate(substr(bin(hash(i)), 1, CAST(i % 6 AS INT)), '0', chr(0)), '11')",
	"binary":    "unhex(repeat(element_at(array('00', 'ff', '00ff', '01'), CAST(i % 4 + 1 AS INT)), CAST(i % 3 AS INT)))",
	"date":      "date_add(DATE '1970-01-01', hash(i) % 900)",
	"timestamp": "timestamp_micros(1700000000000000 + hash(i))",
	"array":     "slice(array(nullif(i % 3, 1), hash(i) % 2, -i), 1, CAST(i % 4 AS INT))",
	"struct":    "IF(i % 9 = 0, NULL, named_struct('a', nullif(i % 3, 0) * -0.0D * (i % 2 - 0.5D), 'b', string(i % 5)))",
	"map":       "IF(i % 9 = 0, NULL, map('k', i % 4, string(i), NULL))",
}

// everyCall lists each function with each sample that it takes.
func everyCall(t testing.TB, types ...string) (calls [][]string) {
	t.Helper()
	for _, name := range Names() {
		before := len(calls)
		for _, typ := range types {
			words := []string{name, samples[typ]}
			switch functions[name].usage {
			case "x, ordering":
				words = append(words, samples["array"])
			case takesPercentage:
				words = append(words, "array(0, 0.3, 1)")
			}
			for _, suffix := range []string{"", " DISTINCT"} {
				words := append([]string{name + suffix}, words[1:]...)
				// The sample of text spells no number.
				f, err := Bind(callOf(t, words))
				if err == nil && (typ != "string" || f.inputs[0].ID() == arrow.STRING) && (suffix == "" || f.distinct) {
					calls = append(calls, words)
				}
			}
		}
		if len(calls) == before {
			t.Fatalf("%s takes none of %v", name, types)
		}
	}
	return calls
}
