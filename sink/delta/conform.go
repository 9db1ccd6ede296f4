package delta

import (
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/weir/weir/internal/lake/deltaschema"
	"github.com/weir/weir/internal/spark/expr"
)

// reasons say, by row, why the table cannot take some rows.
type reasons map[int]string

// add keeps a row's first reason.
func (r reasons) add(row int, reason string) {
	if r[row] == "" {
		r[row] = reason
	}
}

// A conformer turns the job's rows into those of the table's files, for one worker.
type conformer struct {
	*layout
	// now is the batch's logged time, so that a replay computes the same values.
	now                time.Time
	computers, testers []*ruleEvaluator
}

func (l *layout) newConformer(now time.Time) *conformer {
	return &conformer{l, now, newEvaluators(l.computations), newEvaluators(l.conditions)}
}

// conform returns a row of the layout's schema for each of the job's, valid until
// the next call, and says which must not be written. After [expr.ErrTooMany] it needs fewer rows.
func (c *conformer) conform(job arrow.Record) (arrow.Record, reasons, error) {
	refused, rows := reasons{}, job.NumRows()
	columns, err := c.rows.columns(job)
	if err != nil {
		return nil, nil, err
	}
	for _, e := range c.computers {
		computed, err := e.values(c.asRead(e.rows, columns, rows), c.now, refused)
		if err != nil {
			return nil, nil, err
		}
		columns = append(columns, computed...)
	}
	c.screen(columns, refused)
	for _, e := range c.testers {
		if err := e.enforce(c.asRead(e.rows, columns, rows), c.now, refused); err != nil {
			return nil, nil, err
		}
	}
	for i, column := range columns {
		columns[i] = deltaschema.Rename(column, c.Schema.Field(i).Type)
	}
	return array.NewRecord(c.Schema, columns, rows), refused, nil
}

// inParts conforms rows, as many at a time as the table's expressions can take.
func (c *conformer) inParts(job arrow.Record, first int, use func(first int, part arrow.Record, refused reasons) error) error {
	part, refused, err := c.conform(job)
	if half := job.NumRows() / 2; errors.Is(err, expr.ErrTooMany) && half > 0 {
		if err := c.inParts(job.NewSlice(0, half), first, use); err != nil {
			return err
		}
		return c.inParts(job.NewSlice(half, job.NumRows()), first+int(half), use)
	}
	if err != nil {
		return err
	}
	return use(first, part, refused)
}

// asRead gives the rows as the table's readers will see them: with null for an empty partition value.
func (c *conformer) asRead(schema *arrow.Schema, columns []arrow.Array, rows int64) arrow.Record {
	columns = slices.Clone(columns)
	for _, i := range c.PartitionBy {
		if i < len(columns) && columns[i].DataType().ID() == arrow.STRING {
			columns[i] = emptyAsNull(columns[i].(*array.String))
		}
	}
	return array.NewRecord(schema, columns, rows)
}

func emptyAsNull(texts *array.String) arrow.Array {
	data, nulls := texts.Data(), 0
	valid := make([]byte, (data.Offset()+data.Len()+7)/8)
	for row := range texts.Len() {
		if texts.IsValid(row) && texts.ValueLen(row) > 0 {
			bitutil.SetBit(valid, data.Offset()+row)
		} else {
			nulls++
		}
	}
	buffers := append([]*memory.Buffer{memory.NewBufferBytes(valid)}, data.Buffers()[1:]...)
	return array.MakeFromData(array.NewData(data.DataType(), data.Len(), buffers, nil, nulls, data.Offset()))
}

// screen refuses the rows that the table's schema or its partitions cannot hold.
func (c *conformer) screen(columns []arrow.Array, refused reasons) {
	for i, limits := range c.limits.members {
		column := columns[i]
		if limits.mayBreak(column.Data()) {
			for row := range column.Len() {
				if reason := limits.breach(column.Data(), row); reason != "" {
					refused.add(row, reason)
				}
			}
		}
		if slices.Contains(c.PartitionBy, i) {
			for row := range column.Len() {
				if fault := partitionFault(column, row, limits.required); fault != "" && column.IsValid(row) {
					refused.add(row, fmt.Sprintf("partition column %s %s", limits.path, fault))
				}
			}
		}
	}
}

// partitionFault finds a value that would not come back from the log as it went in.
func partitionFault(column arrow.Array, row int, required bool) string {
	inRange := true
	switch c := column.(type) {
	case *array.String:
		if required && c.Value(row) == "" {
			return "is empty, which a table stores as null, and the table has it as NOT NULL"
		}
		if !utf8.ValidString(c.Value(row)) {
			return "is not UTF-8 text"
		}
	case *array.Date32:
		inRange = printable(c.Value(row).ToTime())
	case *array.Timestamp:
		inRange = printable(time.UnixMicro(int64(c.Value(row))))
	}
	if !inRange {
		return "is outside the years 1 to 9999"
	}
	return ""
}
