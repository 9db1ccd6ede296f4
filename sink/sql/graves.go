package sql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/conn/sqldb"
	"github.com/weir/weir/sink"
)

// A deleted row takes its sequence with it, and an older row in a later batch
// would bring it back. So a second table, the graves, has each deleted key with
// the highest sequence that deleted it. Its columns are copies of the table's.
//
// The graves have no version of their own. They change only in a transaction
// that writes a head row, so positionsVersion covers them.

func (s *tableSink) hasGraves() bool { return s.config.DeleteField != "" && s.config.SequenceBy != "" }

func (t *txn) graves() sqldb.Name {
	return sqldb.Name{Schema: t.table.Name.Schema, Object: "weir_deleted_" + t.table.Name.Object, Quoted: true}
}

// createGraves leaves a table that lacks the columns for examine to report.
func (t *txn) createGraves(ctx context.Context) (changed bool, err error) {
	if !t.hasGraves() || !t.table.Exists || len(t.fields) == 0 {
		return false, nil
	}
	name := t.graves()
	if err := t.dialect.CheckName(name.Object); err != nil {
		return false, fmt.Errorf("deletes with sequenceBy need a table of deleted keys; shorten the table's name: %w", err)
	}
	if graves, err := t.dialect.Locate(ctx, t.tx.Session, name); err != nil || graves.Exists {
		return false, err
	}
	columns, err := t.dialect.Columns(ctx, t.tx.Session, t.table)
	if err != nil {
		return false, err
	}
	var key []string
	var sequence string
	for _, f := range t.fields {
		switch at := find(columns, f.column, func(c sqldb.Column) string { return c.Name }); {
		case !f.key && !f.sequence:
		case at < 0:
			return false, nil
		case f.key:
			key = append(key, columns[at].Name)
		default:
			sequence = columns[at].Name
		}
	}
	if t.previews() {
		return false, sink.ErrNoPreview
	}
	if err := t.tx.Define(ctx, name.Schema, sqldb.CopyKeyed(t.dialect, name, t.table.Name, key, sequence, t.batch.Aggregated)...); err != nil {
		return false, fmt.Errorf("create %s, the table of deleted keys: %w", name, err)
	}
	return true, nil
}

// bury returns the statements that note the staged rows s that meet a condition.
func (r *route) bury(m sqldb.Merge, from, condition string) []string {
	m.Table, m.Columns = r.graves().SQL(r.dialect), append(slices.Clone(m.Key), m.Sequence)
	m.Aliases = append(r.aliasesOf(isKey), r.aliasesOf(isSequence)...)
	m.Rows = fmt.Sprintf("SELECT %s FROM (SELECT %[1]s, ROW_NUMBER() %s AS weir_rank FROM %s WHERE %s) ranked "+
		"WHERE weir_rank = 1 AND %s IS NOT NULL",
		strings.Join(m.Aliases, ", "), r.highestFirst(), from, condition, r.aliasesOf(isSequence)[0])
	return r.dialect.Merge(m)
}
