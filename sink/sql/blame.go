package sql

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/conn/sqldb"
	"github.com/weir/weir/sink"
)

// blame holds the records of a batch that break a deferred foreign key. That
// shows only when all rows are in, so the attempt after can refuse them.
type blame struct {
	batch   sqldb.Batch
	replay  *sink.Replay
	reasons map[sink.Key]map[int64]string
}

// maxBlamed is how many records one attempt blames for one key.
const maxBlamed = 1_000_000

// blameOrphans fails the attempt if a staged row refers to a row that is missing.
// Checking the key at each write would also refuse rows whose parent comes later.
func (r *route) blameOrphans(ctx context.Context) error {
	found := 0
	for _, key := range r.foreignKeys {
		query, ok := r.orphans(key)
		if !ok {
			continue
		}
		reason := fmt.Sprintf("foreign key (%s) refers to a row that table %s lacks", strings.Join(key.Columns, ", "), key.Parent.Object)
		err := r.tx.Query(ctx, func(rows *sql.Rows) error {
			var partition, offset int64
			if err := rows.Scan(&partition, &offset); err != nil {
				return err
			}
			r.blame.add(r.partitions[partition], offset, reason)
			found++
			return nil
		}, query)
		if err != nil {
			return err
		}
	}
	if found > 0 {
		return sqldb.Transient(fmt.Errorf("%d rows break a deferred foreign key, and the next attempt will refuse them", found))
	}
	return nil
}

// orphans returns no query for a key with a column that no field fills.
func (r *route) orphans(key sqldb.ForeignKey) (string, bool) {
	var present, matching []string
	for i, name := range key.Columns {
		at := find(r.layout.columns(), name, func(c string) string { return c })
		if at < 0 {
			return "", false
		}
		present = append(present, "s."+r.aliases[at]+" IS NOT NULL")
		matching = append(matching, "p."+r.dialect.Quote(key.ParentColumns[i])+" = s."+r.aliases[at])
	}
	if r.takesChanges() {
		present = append(present, flag(deleteFlag)+" = 0")
	}
	return fmt.Sprintf("SELECT weir_partition, weir_offset FROM %s s WHERE %s AND NOT EXISTS (SELECT 1 FROM %s p WHERE %s) LIMIT %d",
		r.stage, strings.Join(present, " AND "), key.Parent.SQL(r.dialect), strings.Join(matching, " AND "), maxBlamed), true
}

func (b *blame) add(partition sink.Key, offset int64, reason string) {
	if b.reasons == nil {
		b.reasons = map[sink.Key]map[int64]string{}
	}
	if b.reasons[partition] == nil {
		b.reasons[partition] = map[int64]string{}
	}
	b.reasons[partition][offset] = reason
}

// blamesRow reports whether a failure is due to the row's own values. A clash in
// columns that the database fills, as from a sequence that lags, is not.
func (r *route) blamesRow(failure error) bool {
	fromRow := func(column string) bool { return !slices.Contains(r.layout.defaulted, column) }
	name := sqldb.Constraint(failure)
	return r.db.IsRowFault(failure) && !slices.ContainsFunc(r.uniqueKeys, func(k sqldb.UniqueKey) bool {
		return name != "" && k.Name == name && !slices.ContainsFunc(k.Columns, fromRow)
	})
}
