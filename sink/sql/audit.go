package sql

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/weir/weir/internal/conn/sqldb"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/audit"
)

// Audit serves weir verify, and writes nothing. It reads the receipt and the
// rows from one snapshot.
func (s *tableSink) Audit(ctx context.Context, r audit.Request, judge func(audit.Content) error) error {
	return s.look(ctx, func(session *sqldb.Session, table sqldb.Table) error {
		if !table.HasPositions {
			return judge(audit.Content{})
		}
		if err := session.Snapshot(ctx); err != nil {
			return err
		}
		p := s.positions(session, table, r.Job)
		stored, err := p.read(ctx)
		c := audit.Content{Receipt: stored.receipt}
		switch {
		case err != nil || c.Receipt == nil:
		case s.config.Mode == Upsert && (r.Mode != sink.Complete || s.Deletes()):
			c.PositionsOnly = "an upsert keeps one row for each key, not for each record"
			if r.Mode != "" {
				c.PositionsOnly = "an upsert keeps one row for each group, however often that is written"
			}
		case s.db.Actions().MayChange(table.Name.Object):
			c.PositionsOnly = "the job's actions change the table, or call code that may"
		case !table.Exists:
			c.PositionsOnly = "the table does not exist"
		default:
			err = p.describeRows(ctx, r, &c)
		}
		if err != nil {
			return err
		}
		return judge(c)
	})
}

func (p positions) describeRows(ctx context.Context, r audit.Request, c *audit.Content) (err error) {
	if c.Others, err = p.otherReceipts(ctx); err != nil {
		return err
	}
	fields, err := p.fields(r.Schema)
	if err != nil {
		return err
	}
	if c.Stored, err = p.storedColumns(ctx, fields, r.Columns); err != nil {
		return err
	}
	selected := slices.Repeat([]string{"NULL"}, len(c.Stored))
	for i, name := range c.Stored {
		if name != "" {
			selected[i] = p.dialect.Quote(name)
		}
	}
	from := " FROM " + p.table.Name.SQL(p.dialect)
	c.Scan = func(ctx context.Context, visit func(*audit.Row)) error {
		var offset, partition sql.NullInt64
		var topic, job, refuser sql.NullString
		var row audit.Row
		into := []any{&offset, &partition, &topic, &job, &refuser}
		return p.session.Query(ctx, func(rows *sql.Rows) error {
			if err := rows.Scan(into...); err != nil {
				return err
			}
			row = audit.Row{Offset: orUnknown(offset), Partition: orUnknown(partition), Topic: topic.String, Job: job.String, Sink: refuser.String}
			visit(&row)
			return nil
		}, "SELECT "+strings.Join(selected, ", ")+from)
	}
	return p.session.Query(ctx, func(rows *sql.Rows) error { return rows.Scan(&c.Rows) }, "SELECT count(*)"+from)
}

// storedColumns gives the table's column for each of the named fields, or "" for none.
func (p positions) storedColumns(ctx context.Context, fields []field, names audit.Columns) (stored audit.Columns, _ error) {
	columns, err := p.dialect.Columns(ctx, p.session, p.table)
	for i, name := range names {
		if f := find(fields, name, func(f field) string { return f.name }); f >= 0 && name != "" {
			if at := find(columns, fields[f].column, func(c sqldb.Column) string { return c.Name }); at >= 0 {
				stored[i] = columns[at].Name
			}
		}
	}
	return stored, err
}

func orUnknown(n sql.NullInt64) int64 {
	if !n.Valid {
		return audit.Unknown
	}
	return n.Int64
}

// otherReceipts returns those of the other jobs that write the table.
func (p positions) otherReceipts(ctx context.Context) (others []*sink.Receipt, err error) {
	var jobs []string
	err = p.session.Query(ctx, func(rows *sql.Rows) error {
		jobs = append(jobs, "")
		return rows.Scan(&jobs[len(jobs)-1])
	}, p.statement("SELECT DISTINCT job FROM POSITIONS WHERE target = ? AND job <> ?"), p.table.Key, p.job)
	for i := 0; i < len(jobs) && err == nil; i++ {
		var found stored
		if found, err = p.tableSink.positions(p.session, p.table, jobs[i]).read(ctx); found.receipt != nil {
			others = append(others, found.receipt)
		}
	}
	return others, err
}
