package parquetscan

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weir/weir/internal/spark/ddl"
)

// The cases are those of the backward-compatibility rules in LogicalTypes.md.
func TestLegacyListsAndMaps(t *testing.T) {
	leaf := func(how format.FieldRepetitionType, name string) format.SchemaElement {
		return format.SchemaElement{Name: name, RepetitionType: thrift.New(how), Type: thrift.New(format.Int32)}
	}
	group := func(how format.FieldRepetitionType, name string, children int32, mark ...deprecated.ConvertedType) format.SchemaElement {
		e := format.SchemaElement{Name: name, RepetitionType: thrift.New(how), NumChildren: thrift.New(children)}
		for _, m := range mark {
			e.ConvertedType.Set(m)
		}
		return e
	}
	const one, many = format.Optional, format.Repeated
	list, a, b := group(one, "c", 1, deprecated.List), leaf(format.Required, "a"), leaf(one, "b")
	for _, c := range []struct {
		want     string
		elements []format.SchemaElement
	}{
		{"ARRAY<INT>", []format.SchemaElement{leaf(many, "c")}},
		{"ARRAY<INT>", []format.SchemaElement{list, leaf(many, "element")}},
		{"ARRAY<INT>", []format.SchemaElement{list, group(many, "bag", 1), b}},
		{"ARRAY<STRUCT<a: INT, b: INT>>", []format.SchemaElement{list, group(many, "element", 2), a, b}},
		{"ARRAY<STRUCT<a: INT>>", []format.SchemaElement{list, group(many, "array", 1), a}},
		{"ARRAY<STRUCT<a: INT>>", []format.SchemaElement{list, group(many, "c_tuple", 1), a}},
		{"ARRAY<ARRAY<INT>>", []format.SchemaElement{list, group(many, "array", 1, deprecated.List), leaf(many, "array")}},
		{"MAP<INT, INT>", []format.SchemaElement{group(one, "c", 1, deprecated.MapKeyValue), group(many, "map", 2), a, b}},
		{"ARRAY<INT>", []format.SchemaElement{group(one, "c", 1, deprecated.Map), group(many, "key_value", 1), a}},
	} {
		root, _, err := parseSchema(append([]format.SchemaElement{group(one, "root", 1)}, c.elements...))
		if got := ddl.FormatType(must(must(root, err)(t).members[0].arrowType())(t)); got != c.want {
			t.Errorf("%+v is %s, want %s", c.elements, got, c.want)
		}
	}
}

func TestSparksLegacyCalendar(t *testing.T) {
	type row struct {
		Day int32 `parquet:",date"`
		At  deprecated.Int96
	}
	// These are 1582-10-04 and 0001-01-01 in the Julian calendar.
	rows := []row{{-141_428, deprecated.Int96{1000, 0, 1_721_424}}}
	for keys, want := range map[string]string{
		"version=3.5.0": "0000-12-30 00:00:00.000001 +0000 UTC Day:1582-10-14",
		"version=3.5.0 legacyDateTime= legacyINT96= timeZone=UTC": "0001-01-01 00:00:00.000001 +0000 UTC Day:1582-10-04",
		"version=2.4.8": "a time before 1900 is in Spark's legacy calendar",
	} {
		var options []parquet.WriterOption
		for pair := range strings.FieldsSeq(keys) {
			key, value, _ := strings.Cut(pair, "=")
			options = append(options, parquet.KeyValueMetadata("org.apache.spark."+key, value))
		}
		var file bytes.Buffer
		must(0, parquet.Write(&file, rows, options...))(t)
		if got := fmt.Sprint(readRows(file.Bytes())); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", keys, got, want)
		}
	}
}

func TestTypesThatSparkLacks(t *testing.T) {
	type row struct {
		ID [16]byte  `parquet:",uuid"`
		At time.Time `parquet:",timestamp(nanosecond)"`
		N  uint64
	}
	const want = "[map[At:1969-12-31 23:59:59.999999 +0000 UTC ID:ab000000-0000-0000-0000-000000000000 N:9223372036854775808]] <nil>"
	if got := fmt.Sprint(readRows(foreignFile(t, row{[16]byte{0xAB}, time.Unix(0, -1), 1 << 63}))); got != want {
		t.Errorf("got %s", got)
	}
	for bits, want := range map[uint16]float32{0x3C00: 1, 0xC100: -2.5, 0x8001: -1.0 / (1 << 24)} {
		if got := halfFloat(bits); got != want {
			t.Errorf("%x is %v, want %v", bits, got, want)
		}
	}
}
