package tables

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/zeebo/xxh3"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/rows/column"
	"github.com/weir/weir/internal/rows/rowcodec"
	"github.com/weir/weir/internal/rows/spill"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/lookup"
)

// A part ends after a row that its own bytes choose. So a change to a few rows
// of a table changes only their parts, wherever the others move.
const (
	leastPartBytes = 256 << 10
	// usualPartBytes is the mean distance between the rows that may end one.
	usualPartBytes = 512 << 10
	mostPartBytes  = 2 << 20
	// countBytes is the size of a part's count of rows, which its rows follow.
	countBytes = 4
)

// heldBytes is the size up to which a content needs no temporary file.
const heldBytes = 1 << 20

// recordRows is the most rows in a record that a content gives.
const recordRows = 4096

// A content is the rows of a table at one time, in parts that are named by their
// SHA-256. It implements flow.Content.
type content struct {
	schema *arrow.Schema
	// parts has each part under its digest, and index the digests end to end.
	parts *spill.Spool
	index []byte
	rows  int64
}

func newContent(t flow.Table) *content {
	fields := lookup.Narrow(t.Schema(), t.Columns).Fields()
	for i := range fields {
		fields[i].Nullable = true
	}
	return &content{schema: arrow.NewSchema(fields, nil), parts: spill.NewSpool("", heldBytes)}
}

func (c *content) columns() string { return ddl.Format(c.schema) }
func (c *content) close()          { c.parts.Close() }

func (c *content) Digest() string { return nameOf(c.index) + " " + c.columns() }

// nameOf gives the name of a part, or of an index.
func nameOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func (c *content) addPart(part []byte) error {
	sum := sha256.Sum256(part)
	c.index = append(c.index, sum[:]...)
	c.rows += int64(binary.LittleEndian.Uint32(part))
	return fileFault(c.parts.Add(sum[:], part))
}

// eachPart visits the parts in order, with their names.
func (c *content) eachPart(visit func(name string, part []byte) error) error {
	var failed error
	err := c.parts.Each(func(sum, part []byte) error {
		failed = visit(hex.EncodeToString(sum), part)
		return failed
	})
	if failed != nil {
		return failed
	}
	return fileFault(err)
}

func fileFault(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("its rows wait in a temporary file: %w; give TMPDIR room", spill.Cause(err))
}

// fill reads the table.
func (c *content) fill(ctx context.Context, t flow.Table) error {
	var columns []rowcodec.Column
	part, count := make([]byte, countBytes), 0
	endPart := func() error {
		binary.LittleEndian.PutUint32(part, uint32(count))
		err := c.addPart(part)
		part, count = part[:countBytes], 0
		return err
	}
	err := t.Read(ctx, t.Columns, func(record arrow.Record) error {
		if err := c.check(record.Schema()); err != nil {
			return err
		}
		columns = rowcodec.Bind(columns, record.Columns()...)
		for row := range int(record.NumRows()) {
			start := len(part)
			part = rowcodec.AppendRow(part, columns, row)
			count++
			// Counting the rows too ends the parts of a content without columns.
			size := len(part) + count
			if size < leastPartBytes || size < mostPartBytes && xxh3.Hash(part[start:])%usualPartBytes >= uint64(len(part)-start) {
				continue
			}
			if err := endPart(); err != nil {
				return err
			}
		}
		return ctx.Err()
	})
	if err != nil || count == 0 {
		return err
	}
	return endPart()
}

// check holds a table to its contract, since rows of other types would be misread.
func (c *content) check(got *arrow.Schema) error {
	fits := got.NumFields() == c.schema.NumFields()
	for i := 0; fits && i < got.NumFields(); i++ {
		fits = ddl.FormatType(got.Field(i).Type) == ddl.FormatType(c.schema.Field(i).Type)
	}
	if !fits {
		return fmt.Errorf("it gave the columns (%s), and was asked for (%s)", ddl.Format(got), c.columns())
	}
	return nil
}

func (c *content) Each(ctx context.Context, visit func(arrow.Record) error) error {
	table, err := column.NewTable(c.schema)
	if err != nil {
		return err
	}
	var names []string
	for _, f := range c.schema.Fields() {
		names = append(names, f.Name)
	}
	decoder, err := rowcodec.NewDecoder(c.schema.Fields(), names, table.Children())
	if err != nil {
		return err
	}
	return c.eachPart(func(_ string, part []byte) error {
		rest := part[countBytes:]
		for left := int(binary.LittleEndian.Uint32(part)); left > 0; left -= recordRows {
			table.Reset()
			for range min(left, recordRows) {
				rest = decoder.Row(rest)
				table.EndStruct()
			}
			record, err := table.Record()
			if err == nil {
				err = visit(record)
			}
			if err != nil {
				return err
			}
		}
		return ctx.Err()
	})
}
