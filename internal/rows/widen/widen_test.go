package widen

import (
	"errors"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/weir/weir/internal/spark/ddl"
)

func TestValuesStayTheSame(t *testing.T) {
	for _, c := range []struct{ from, to, value, want string }{
		{"TINYINT", "SMALLINT", "-128", "-128"},
		{"SMALLINT", "INT", "-32768", "-32768"},
		{"INT", "DOUBLE", "2147483647", "2147483647"},
		{"INT", "DECIMAL(38,28)", "-2147483648", `"-2147483648"`},
		{"BIGINT", "DECIMAL(20,1)", "-5000000000", `"-5000000000"`},
		{"DECIMAL(3,1)", "DECIMAL(30,20)", `"-1.5"`, `"-1.5"`},
		{"DATE", "TIMESTAMP_NTZ", `"1969-12-31"`, `"1969-12-31 00:00:00"`},
		{from: "BIGINT", to: "DOUBLE"},
		{from: "INT", to: "FLOAT"},
		{from: "INT", to: "INT"},
		{from: "INT", to: "DECIMAL(10,1)"},
		{from: "DECIMAL(3,1)", to: "DECIMAL(3,2)"},
		{from: "DATE", to: "TIMESTAMP"},
	} {
		schema, err := ddl.Parse("a " + c.from + ", b " + c.to)
		if err != nil {
			t.Fatal(err)
		}
		from, to := schema.Field(0).Type, schema.Field(1).Type
		if Allowed(from, to) != (c.want != "") {
			t.Errorf("%+v: Allowed is wrong", c)
		}
		if c.want == "" {
			continue
		}
		values, _, noValues := array.FromJSON(memory.DefaultAllocator, from, strings.NewReader("[null,"+c.value+",null]"))
		want, _, noWant := array.FromJSON(memory.DefaultAllocator, to, strings.NewReader("["+c.want+",null]"))
		if err := errors.Join(noValues, noWant); err != nil {
			t.Fatal(err)
		}
		got, err := Data(array.NewSlice(values, 1, 3).Data(), to)
		if err != nil || !array.Equal(array.MakeFromData(got), want) {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
}
