package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/conn/sqldb"
	"github.com/weir/weir/internal/rows/table"
	"github.com/weir/weir/sink"
)

var _ interface {
	sink.AggregateSink
	sink.GroupChecker
	sink.Upserter
} = (*tableSink)(nil)

// UpsertKey implements [sink.Upserter]. It names the fields that fill the key's columns.
func (s *tableSink) UpsertKey() []string {
	fields := slices.Clone(s.config.Key)
	for i, name := range fields {
		if at := find(s.config.Mapping, name, func(m Mapping) string { return m.Column }); at >= 0 {
			fields[i] = s.config.Mapping[at].Field
		}
	}
	return fields
}

// CheckOutputMode implements [sink.AggregateSink].
func (s *tableSink) CheckOutputMode(m sink.OutputMode) error {
	return s.config.upsert().CheckOutputMode(m)
}

// CheckGroups implements [sink.GroupChecker]. A table that Weir creates compares exactly.
func (s *tableSink) CheckGroups(ctx context.Context, schema *arrow.Schema) error {
	fields, err := s.fields(schema)
	if err != nil || s.config.Mode != Upsert {
		return err
	}
	return s.look(ctx, func(session *sqldb.Session, table sqldb.Table) error {
		if !table.Exists || sqldb.Names(s.db.Actions().Prepares, table.Name.Object) {
			return nil
		}
		l, err := s.examine(ctx, session, table, fields)
		return cmp.Or(err, l.keepsGroupsApart())
	})
}

// keepsGroupsApart refuses a key under which groups such as 'a' and 'A' would share a row.
func (l layout) keepsGroupsApart() error {
	for _, s := range l.slots {
		_, nested := s.typ.(arrow.NestedType)
		if rule := s.to.Equates(); s.key && rule != "" && (nested || s.typ.ID() == arrow.STRING) {
			return fmt.Errorf("column %s of the key compares by %s, so groups that differ only in letter case, accents or trailing spaces "+
				"could overwrite each other; give it the collation utf8mb4_0900_bin in MySQL, utf8mb4_nopad_bin in MariaDB or BINARY "+
				"in SQLite, or make it plain text in PostgreSQL", s.to.Name, rule)
		}
	}
	return nil
}

// takesChanges reports whether the batch's rows may do more than be written.
func (t *txn) takesChanges() bool { return t.config.hasChanges() || t.batch.Mode == sink.Update }

// removeReplaced deletes the rows that the batch replaces, once, before it writes
// any. TRUNCATE would commit in MySQL, and keep PostgreSQL's readers out.
func (t *txn) removeReplaced(ctx context.Context) error {
	if t.batch.Replace == (sink.Replacement{}) || t.removed {
		return nil
	}
	// Another sink's rows may be on their way, and are not this statement's fault.
	if err := t.tx.Settle(ctx); err != nil {
		return t.tx.Escalate(sqldb.Stepwise, err)
	}
	t.removed = true
	if r := t.batch.Replace.Removal; r != nil {
		return t.removeRewound(ctx, r)
	}
	if err := t.tx.Exec(ctx, "DELETE FROM "+t.table.Name.SQL(t.dialect)); err != nil {
		return fmt.Errorf("delete the rows that outputMode: complete replaces: %w", err)
	}
	return nil
}

var errNullGroup = errors.New("the group's key is null, which this table's key cannot be; group by a value in its place, " +
	"as with coalesce, leave such rows out with WHERE, or let the column be NULL under a unique index")

var rowSeed = maphash.MakeSeed()

// offsetOf gives a row's weir_offset. An aggregated row has one only where it may
// be blamed, and the next attempt must know it on any worker: a hash of its values.
func (w *writer) offsetOf(rows sink.Rows, row int) int64 {
	switch {
	case !rows.Aggregated:
		return rows.Offsets[row]
	case len(w.foreignKeys) == 0:
		return 0
	}
	return int64(maphash.Bytes(rowSeed, table.RowJSON(rows.Record, row)) >> 1)
}
