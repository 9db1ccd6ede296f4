package folder

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/rows/gather"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/source"
	"github.com/weir/weir/source/decode/csv"
)

// hiveNull is a folder's word for a null.
const hiveNull = "__HIVE_DEFAULT_PARTITION__"

// partitionOf reads the folders of a file's name. A null is an empty value.
func partitionOf(name string) (columns, values []string) {
	for segment := range strings.SplitSeq(path.Dir(name), "/") {
		column, value, found := strings.Cut(segment, "=")
		if value == hiveNull {
			value = ""
		}
		if found {
			columns, values = append(columns, unescape(column)), append(values, unescape(value))
		}
	}
	return columns, values
}

// unescape leaves a name alone whose % is no escape.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// partitionFields gives the columns of the partition folders.
func (l listing) partitionFields() (fields []arrow.Field, _ error) {
	names, _ := partitionOf(l.names[0])
	values := make([][]string, len(names))
	for _, file := range l.names {
		columns, own := partitionOf(file)
		if !slices.Equal(columns, names) {
			return nil, fmt.Errorf("%s and %s are not partitioned by the same columns; name a folder that holds one table", l.names[0], file)
		}
		for i, value := range own {
			values[i] = append(values[i], value)
		}
	}
	for i, name := range names {
		fields = append(fields, arrow.Field{Name: name, Type: typeOfValues(values[i]), Nullable: true})
	}
	return fields, nil
}

// inferred lists the types that a partition column may be given, narrowest first.
var inferred = []arrow.DataType{arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Int64, arrow.FixedWidthTypes.Date32}

// typeOfValues gives the first type that holds them all just as they are written, so that 007 stays text.
func typeOfValues(values []string) arrow.DataType {
	values = slices.DeleteFunc(values, func(value string) bool { return value == "" })
	for _, t := range inferred {
		if len(values) > 0 && !slices.ContainsFunc(values, func(value string) bool { return !spells(t, value) }) {
			return t
		}
	}
	return arrow.BinaryTypes.String
}

func spells(t arrow.DataType, value string) bool {
	switch t.ID() {
	case arrow.DATE32:
		_, err := time.Parse(time.DateOnly, value)
		return err == nil
	case arrow.INT32, arrow.INT64:
		n, err := strconv.ParseInt(value, 10, t.(arrow.FixedWidthDataType).BitWidth())
		return err == nil && strconv.FormatInt(n, 10) == value
	}
	return true
}

// A constant is a partition's value, as a record of one row.
type constant struct {
	value  arrow.Record
	zeros  []int32
	buffer gather.Buffer
}

// repeat's result is valid until the next call.
func (c *constant) repeat(rows int) arrow.Array {
	c.zeros = slices.Grow(c.zeros[:0], rows)[:rows]
	return c.buffer.Rows(c.value, c.zeros).Column(0)
}

// constantsOf has an entry for each column, which is nil for one that is in the file.
func (t *table) constantsOf(file string, wanted *arrow.Schema) ([]*constant, error) {
	columns, values := partitionOf(file)
	constants := make([]*constant, wanted.NumFields())
	for i, f := range wanted.Fields() {
		at := slices.IndexFunc(columns, func(name string) bool { return strings.EqualFold(name, f.Name) })
		switch {
		case at < 0 && !t.isPartition(f):
			continue
		case at < 0 || !t.isPartition(f):
			return nil, Changed(f.Name, "has moved into or out of the partition folders")
		case t.Config.Schema == "" && values[at] != "" && !spells(f.Type, values[at]):
			return nil, Changed(f.Name, fmt.Sprintf("was %s, and now has the value %q", ddl.FormatType(f.Type), values[at]))
		}
		value, err := t.convert(f, values[at])
		if err != nil {
			return nil, fmt.Errorf("partition column %s: %w", f.Name, err)
		}
		constants[i] = &constant{value: value}
	}
	return constants, nil
}

// convert reads a value as a field of CSV is read.
func (t *table) convert(f arrow.Field, value string) (arrow.Record, error) {
	f.Nullable = true
	format, err := csv.New(csv.Config{Schema: ddl.Format(arrow.NewSchema([]arrow.Field{f}, nil)), OneLine: true, Escape: `"`, TimeZone: t.TimeZone})
	if err != nil {
		return nil, err
	}
	var line []byte
	if value != "" {
		line = []byte(`"` + strings.ReplaceAll(value, `"`, `""`) + `"`)
	}
	record, rejects, err := format.NewDecoder().Decode(context.Background(), &source.Chunk{Records: []source.Record{{Value: line}}})
	if err == nil && len(rejects) > 0 {
		return nil, errors.New(rejects[0].Reason)
	}
	return record, err
}
