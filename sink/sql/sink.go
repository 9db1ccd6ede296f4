// Package sql writes rows to a table of PostgreSQL, MySQL, MariaDB or SQLite,
// exactly once: each batch's rows and the job's new positions, which are rows
// of the table weir_positions, commit in one transaction.
package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/conn/sqldb"
	"github.com/weir/weir/sink"
)

// A tableSink writes one table.
type tableSink struct {
	db      *sqldb.DB
	dialect sqldb.Dialect
	config  Config
	detach  func()

	// name gets its schema at the first connection and keeps it, whatever an
	// action does to a session's search path.
	name     sqldb.Name
	resolved bool
	// blame outlives the attempt that found it.
	blame blame
	// ignored lists the fields without a column that have had their warning.
	ignored []string
	// warnedOfSpread says that a key in several partitions has had its warning.
	warnedOfSpread bool
}

// New returns a sink for a table of db, which is also a [sink.Checker].
// It makes no connection.
func New(db *Database, c Config) (sink.Sink, error) {
	if db == nil {
		return nil, errors.New("a SQL sink needs a database")
	}
	c.Key, c.Mapping, c.Logger = slices.Clone(c.Key), slices.Clone(c.Mapping), cmp.Or(c.Logger, slog.Default())
	c.Omit = slices.Clone(c.Omit)
	s := &tableSink{db: (*sqldb.DB)(db), config: c}
	s.dialect = s.db.Dialect()
	var err error
	switch s.name, err = s.dialect.ParseName(c.Table); {
	case err != nil:
		err = fmt.Errorf("table: %w", err)
	case strings.EqualFold(s.name.Object, sqldb.PositionsTable):
		err = fmt.Errorf("table: %s is where Weir keeps its positions; choose another name", sqldb.PositionsTable)
	}
	if err := errors.Join(err, c.validate()); err != nil {
		return nil, err
	}
	if c.Mode == Upsert {
		s.db.NeedTemporaryTables()
	}
	s.detach = s.db.Attach()
	return s, nil
}

// String names the table and its database.
func (s *tableSink) String() string { return fmt.Sprintf("table %s in %s", s.config.Table, s.db) }

// Close leaves the database open.
func (s *tableSink) Close() error {
	s.detach()
	return nil
}

func (s *tableSink) resolve(ctx context.Context, session *sqldb.Session) error {
	if s.resolved {
		return nil
	}
	name, err := s.dialect.Resolve(ctx, session, s.name)
	if err == nil {
		s.name, s.resolved = name, true
	}
	return err
}

// look calls f with the table as it is now. The session is nil if the database
// does not exist.
func (s *tableSink) look(ctx context.Context, f func(*sqldb.Session, sqldb.Table) error) error {
	if s.db.Absent() {
		return f(nil, sqldb.Table{Name: s.name, SchemaExists: true})
	}
	session, err := s.db.Connect(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	if err := s.resolve(ctx, session); err != nil {
		return err
	}
	table, err := s.dialect.Locate(ctx, session, s.name)
	if err != nil {
		return err
	}
	return f(session, table)
}

// Receipt returns nil for a table that has been dropped since the job wrote it,
// although weir_positions still has its rows.
func (s *tableSink) Receipt(ctx context.Context, job string) (receipt *sink.Receipt, err error) {
	err = s.look(ctx, func(session *sqldb.Session, table sqldb.Table) error {
		stored, err := s.positions(session, table, job).read(ctx)
		receipt = stored.receipt
		return err
	})
	return receipt, err
}

// Check holds the schema against the table. It leaves a table that a pre-action
// replaces or alters to the first batch, which examines it after that action.
func (s *tableSink) Check(ctx context.Context, job string, schema *arrow.Schema) error {
	fields, err := s.fields(schema)
	if err := errors.Join(err, checkJob(job)); err != nil {
		return err
	}
	actions := s.db.Actions()
	return s.look(ctx, func(session *sqldb.Session, table sqldb.Table) error {
		switch {
		case table.Exists && sqldb.Names(actions.Prepares, table.Name.Object):
			return nil
		case table.Exists:
			_, err := s.examine(ctx, session, table, fields)
			return err
		case sqldb.Names(actions.Creates, table.Name.Object), actions.Supplies && (s.config.RequireTable || !table.SchemaExists):
			return nil
		default:
			_, err := s.creation(table, fields)
			return err
		}
	})
}

// Begin joins the database's transaction for the batch, locks the job's
// positions and checks them.
func (s *tableSink) Begin(ctx context.Context, b sink.Batch) (sink.Txn, error) {
	t := &txn{tableSink: s, batch: b}
	err := checkJob(b.Job)
	if err == nil && b.Schema != nil {
		t.fields, err = s.fields(b.Schema)
	}
	if err != nil {
		return nil, err
	}
	if b.Aggregated {
		allowNullKeys(t.fields, b.Schema)
	}
	id := sqldb.Batch{Job: b.Job, ID: b.BatchID}
	if b.Replay != nil {
		id = sqldb.Batch{Job: b.Replay.Of.Job, ID: sink.NoBatch} // it takes turns with the job, under the job's lock
	}
	if s.blame.batch != id || s.blame.replay != b.Replay {
		s.blame = blame{batch: id, replay: b.Replay}
	}
	if t.tx, err = s.db.Join(ctx, id, s.config.Logger); err != nil {
		return nil, err
	}
	if err := t.tx.Do(func() error { return t.enlist(ctx) }); err != nil {
		t.tx.Rollback()
		return nil, err
	}
	return t, nil
}
