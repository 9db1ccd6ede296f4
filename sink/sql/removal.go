package sql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/conn/sqldb"
	"github.com/weir/weir/internal/conn/sqldb/script"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/audit"
)

var _ audit.Remover = (*tableSink)(nil)

// Inventory implements [audit.Remover]. It reads the receipt and the rows from one snapshot.
func (s *tableSink) Inventory(ctx context.Context, r audit.Request, use func(audit.Inventory) error) error {
	return s.look(ctx, func(session *sqldb.Session, table sqldb.Table) error {
		var in audit.Inventory
		if !table.HasPositions {
			return use(in)
		}
		if err := session.Snapshot(ctx); err != nil {
			return err
		}
		p := s.positions(session, table, r.Job)
		stored, err := p.read(ctx)
		in.Receipt = stored.receipt
		switch {
		case err != nil || in.Receipt == nil:
		case s.config.Unchanged != "":
			in.Fixed = "a change may leave out the values that it keeps"
		case s.db.Actions().MayChange(table.Name.Object):
			in.Fixed = "the job's actions change the table, or call code that may, so its rows need not be where the job wrote them; " +
				"if they are, reset with a copy of the job file that has no actions"
		case !table.Exists:
			in.Fixed = "the table does not exist; create it"
		default:
			err = p.describeRows(ctx, r, &in.Content)
		}
		if err == nil && in.Scan != nil && s.config.Mode == Upsert {
			in.Fixed, err = p.keptColumn(ctx, r.Schema)
		}
		if err != nil {
			return err
		}
		return use(in)
	})
}

// keptColumn tells of a column that an upsert leaves as it is, and so could not write again.
func (p positions) keptColumn(ctx context.Context, schema *arrow.Schema) (string, error) {
	fields, err := p.fields(schema)
	if err != nil {
		return "", err
	}
	columns, err := p.dialect.Columns(ctx, p.session, p.table)
	for _, c := range columns {
		if !c.Generated && find(fields, c.Name, func(f field) string { return f.column }) < 0 {
			return "the job does not write column " + c.Name, err
		}
	}
	return "", err
}

// spansPerDelete bounds a statement's size and arguments. Each may read the whole table.
const spansPerDelete = 1000

// removeRewound deletes the rows that a reset goes back over.
func (t *txn) removeRewound(ctx context.Context, r *sink.Removal) error {
	var deletes []*deletion
	if r.Rows > 0 || r.RacesReplays(t.stored.receipt) {
		fields, _ := audit.Selector(r, t.batch.Job)
		columns, err := t.positions().storedColumns(ctx, t.fields, fields)
		if err != nil {
			return err
		}
		for i, field := range fields {
			if field != "" && columns[i] == "" {
				return fmt.Errorf("the table has no column for %s, by which the reset finds its rows", field)
			}
		}
		deletes = t.deletions(r, columns)
	}
	var rows int64
	for _, d := range deletes {
		n, err := t.tx.Count(ctx, d.String(), d.args...)
		if err != nil {
			return fmt.Errorf("delete the rows that the reset replaces: %w", err)
		}
		rows += n
	}
	if err := r.Confirm(rows); err != nil || !r.Whole || !t.hasGraves() {
		return err
	}
	return t.tx.Exec(ctx, "DELETE FROM "+t.graves().SQL(t.dialect))
}

func (t *txn) deletions(r *sink.Removal, columns audit.Columns) (deletes []*deletion) {
	begin := func() *deletion {
		d := &deletion{dialect: t.dialect, columns: columns}
		d.WriteString("DELETE FROM " + t.table.Name.SQL(t.dialect) + " WHERE 1 = 1")
		if r.JobField != "" {
			d.WriteString(" AND " + d.equals(audit.JobColumn, t.batch.Job))
		}
		deletes = append(deletes, d)
		return d
	}
	if r.Whole {
		begin()
	}
	spans := slices.Clone(r.Spans)
	for i := range spans {
		if r.TopicField == "" {
			spans[i].Partition.Topic = ""
		}
	}
	slices.SortFunc(spans, func(a, b sink.Span) int { return a.Partition.Compare(b.Partition) })
	for some := range slices.Chunk(spans, spansPerDelete) {
		begin().within(some)
	}
	return deletes
}

// A deletion is a DELETE statement that is being written.
type deletion struct {
	strings.Builder
	args    []any
	dialect sqldb.Dialect
	columns audit.Columns
}

func (d *deletion) column(place int) string { return d.dialect.Quote(d.columns[place]) }

// equals compares text exactly, which MySQL's usual collations do not.
func (d *deletion) equals(place int, text string) string {
	arg := d.dialect.Placeholder(len(d.args))
	d.args = append(d.args, text)
	if d.dialect.Syntax() == script.MySQL {
		arg = "CAST(" + arg + " AS BINARY)"
	}
	return d.column(place) + " = " + arg
}

// within adds the condition for sorted spans. The first part is for an index on the offsets.
func (d *deletion) within(spans []sink.Span) {
	lowest := slices.MinFunc(spans, func(a, b sink.Span) int { return cmp.Compare(a.From, b.From) })
	fmt.Fprintf(d, " AND %s >= %d AND ", d.column(audit.OffsetColumn), lowest.From)
	if d.columns[audit.TopicColumn] == "" {
		d.bisect(spans)
		return
	}
	d.WriteString("CASE")
	for len(spans) > 0 {
		topic, n := spans[0].Partition.Topic, 1
		for n < len(spans) && spans[n].Partition.Topic == topic {
			n++
		}
		d.WriteString(" WHEN " + d.equals(audit.TopicColumn, topic) + " THEN ")
		d.bisect(spans[:n])
		spans = spans[n:]
	}
	d.WriteString(" END")
}

// bisect finds a row's span among those of one topic in a few comparisons. A list
// of ORs would try them all, and nest deeper than SQLite allows.
func (d *deletion) bisect(spans []sink.Span) {
	if half := len(spans) / 2; half > 0 {
		fmt.Fprintf(d, "CASE WHEN %s < %d THEN ", d.column(audit.PartitionColumn), spans[half].Partition.Index)
		d.bisect(spans[:half])
		d.WriteString(" ELSE ")
		d.bisect(spans[half:])
		d.WriteString(" END")
		return
	}
	s := spans[0]
	fmt.Fprintf(d, "(%s BETWEEN %d AND %d", d.column(audit.OffsetColumn), s.From, s.Until-1)
	if d.columns[audit.PartitionColumn] != "" {
		fmt.Fprintf(d, " AND %s = %d", d.column(audit.PartitionColumn), s.Partition.Index)
	}
	d.WriteString(")")
}
