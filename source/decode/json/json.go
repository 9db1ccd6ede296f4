// Package json decodes records that each hold one JSON object, straight into
// the columns of a schema.
//
// A value is converted exactly, or rounded as Spark rounds it; anything else
// rejects its record. docs/formats.md lists the conversions and the limits.
package json

import (
	"context"
	"fmt"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/column"
	"github.com/weir/weir/internal/ddl"
	"github.com/weir/weir/internal/textconv"
	"github.com/weir/weir/source"
)

// Config describes the records.
type Config struct {
	// Schema is Spark DDL, such as "id BIGINT, tags ARRAY<STRING>".
	Schema string
	// TimeZone is the zone of timestamps that name none. Nil means UTC.
	TimeZone *time.Location
}

// New returns the JSON format for a schema.
//
// Its decoders also have the method UnknownKeys() int64, which counts the keys
// that the schema lacks in the rows of the last Decode.
func New(c Config) (source.Format, error) {
	schema, err := ddl.Parse(c.Schema)
	if err != nil {
		return nil, err
	}
	f := &format{schema: schema, zone: c.TimeZone}
	if d := f.newDecoder(); d.err != nil {
		return nil, d.err
	}
	return f, nil
}

type format struct {
	schema *arrow.Schema
	zone   *time.Location
}

func (f *format) Schema() *arrow.Schema      { return f.schema }
func (f *format) NewDecoder() source.Decoder { return f.newDecoder() }

func (f *format) newDecoder() *decoder {
	d := &decoder{zone: textconv.NewZone(f.zone)}
	if d.table, d.err = column.NewTable(f.schema); d.err == nil {
		d.root, d.err = compile(d.table.Builder, "")
	}
	return d
}

const (
	maxRecordBytes = 1 << 30
	// maxDepth bounds the nesting of a value that the schema does not describe.
	maxDepth = 1000

	// A record may cause baseFill nulls and fillPerByte more for each of its
	// bytes, up to maxFill. Without a bound, [{},{},...] would grow by the
	// width of the element's struct for every three bytes.
	baseFill    = 1 << 14
	fillPerByte = 64
	maxFill     = 1 << 24

	// Scratch space above keptBytes is freed after a chunk that did not need it.
	keptBytes = 64 << 10
)

type decoder struct {
	table *column.Table
	root  *node
	zone  *textconv.Zone
	err   error

	// padded is the current record, of size bytes, and then the padding.
	padded []byte
	size   int
	// fill is how many more nulls the current record may cause.
	fill  int
	fault fault

	unescaped, decoded []byte // scratch space for one string
	unknownKeys        int64
	rejects            []source.Reject
}

func (d *decoder) Decode(_ context.Context, c *source.Chunk) (arrow.Record, []source.Reject, error) {
	if d.err != nil {
		return nil, nil, d.err
	}
	d.table.Reset()
	d.rejects, d.unknownKeys = d.rejects[:0], 0
	longest := 0
	for i := range c.Records {
		value, unknownKeys := c.Records[i].Value, d.unknownKeys
		longest = max(longest, len(value))
		if d.record(value) == failed {
			d.table.Truncate(i - len(d.rejects))
			d.unknownKeys = unknownKeys
			d.rejects = append(d.rejects, d.fault.reject(i))
		}
	}
	if cap(d.padded) > max(keptBytes, 4*longest) {
		d.padded, d.unescaped, d.decoded = nil, nil, nil
	}
	rows, err := d.table.Record()
	return rows, d.rejects, err
}

// UnknownKeys counts the keys that the last Decode left out of its rows.
func (d *decoder) UnknownKeys() int64 { return d.unknownKeys }

func (d *decoder) record(value []byte) int {
	if len(value) > maxRecordBytes {
		return d.fail(fmt.Sprintf("the value has %d bytes, and the limit is 1 GiB", len(value)))
	}
	d.fill = min(baseFill+fillPerByte*len(value), maxFill)
	if value == nil {
		return d.tombstone()
	}
	t := d.load(value)
	i := 0
	if t.word(0)&0xFFFFFF == byteOrderMark {
		i = 3
	}
	if i = t.space(i); t.at(i) != '{' {
		return d.notAnObject(t, i)
	}
	if i = readStruct(d, d.root, t, i); i == failed {
		return failed
	}
	if i = t.space(i); i != d.size {
		return d.syntax(i, "the end of the record after the object")
	}
	return i
}

const byteOrderMark = 0xBFBBEF

func (d *decoder) tombstone() int {
	for _, n := range d.root.children {
		if n.required {
			d.fail("the record is a tombstone, but the field is NOT NULL")
			return d.inField(n.name)
		}
		n.column.AppendNull()
	}
	d.table.EndStruct()
	return 0
}

func (d *decoder) notAnObject(t text, i int) int {
	switch {
	case i == d.size:
		return d.fail("the value is empty; expected a JSON object")
	case t.at(0) == 0:
		return d.fail("the value starts with a zero byte, as Schema Registry framing does; expected plain JSON")
	}
	return d.fail("expected a JSON object, found " + excerpt(d.padded[i:d.size]))
}
