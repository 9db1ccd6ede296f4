package sql

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/internal/conn/sqldb"
	"github.com/weir/weir/sink"
)

// A txn is one sink's part in its database's transaction. All that it does to
// the database, or to its own fields, happens inside tx.Do.
type txn struct {
	*tableSink
	tx    *sqldb.Tx
	batch sink.Batch
	// fields is empty for a batch without a schema, which only moves positions.
	fields []field

	table  sqldb.Table
	stored stored
	layout layout
	// route is set by the first writer.
	route *route
	// unlocked says that other workers may commit until this one takes the lock.
	unlocked bool
	// removed says that the rows which the batch replaces are gone.
	removed bool
	// jobBefore is the job's own receipt when a replay began.
	jobBefore *sink.Receipt
}

func (t *txn) enlist(ctx context.Context) error {
	if err := t.resolve(ctx, t.tx.Session); err != nil {
		return err
	}
	if err := t.join(ctx); err != nil {
		return err
	}
	for _, m := range t.tx.Members() {
		if other := m.(*txn); other != t && other.table.Name.Schema == t.table.Name.Schema && other.table.Key == t.table.Key {
			return errors.New("two sinks of the job write this table, and would share one receipt; remove one")
		}
	}
	if known := t.table.Exists && t.stored.tableID == t.positions().tableID(); known || !t.table.HasPositions {
		return nil
	}
	if err := t.positions().forgetDropped(ctx); err != nil {
		return err
	}
	return t.Verify(ctx)
}

func (t *txn) positions() positions { return t.tableSink.positions(t.tx.Session, t.table, t.batch.Job) }

func (t *txn) locate(ctx context.Context) (err error) {
	t.table, err = t.dialect.Locate(ctx, t.tx.Session, t.name)
	return err
}

// Verify implements [sqldb.Member].
func (t *txn) Verify(ctx context.Context) (err error) {
	if err := t.locate(ctx); err != nil {
		return err
	}
	if t.stored, err = t.positions().read(ctx); err != nil {
		return err
	}
	if err := t.verifyReplay(ctx); err != nil {
		return err
	}
	if t.stored.receipt == nil && t.stored.head != "" && t.batch.After != sink.NoBatch {
		return fmt.Errorf("the table was dropped after the job wrote it: %w", t.batch.Check(nil))
	}
	return t.batch.Check(t.stored.receipt)
}

// Create implements [sqldb.Member]. It leaves what it cannot create to Shape,
// since a pre-action may still supply it.
func (t *txn) Create(ctx context.Context, except []string) error {
	if !t.table.SchemaExists {
		return nil
	}
	_, err := t.create(ctx, !t.config.RequireTable && !sqldb.Names(except, t.table.Name.Object))
	if err == nil {
		_, err = t.createGraves(ctx)
	}
	return err
}

// create makes weir_positions, and the table if it is wanted, unless they exist.
func (t *txn) create(ctx context.Context, wanted bool) (changed bool, err error) {
	var statements []string
	if !t.table.HasPositions {
		statements = append(statements, t.positions().creation())
	}
	if wanted = wanted && !t.table.Exists && len(t.fields) > 0; wanted {
		creation, err := t.creation(t.table, t.fields)
		if err != nil {
			return false, err
		}
		statements = append(statements, creation...)
		if t.hasGraves() && t.dialect.CheckName(t.graves().Object) == nil {
			// Any are those of a table that was dropped. MySQL asks for the right to drop even none.
			graves, err := t.dialect.Locate(ctx, t.tx.Session, t.graves())
			if err != nil {
				return false, err
			}
			if graves.Exists {
				statements = append(statements, "DROP TABLE IF EXISTS "+t.graves().SQL(t.dialect))
			}
		}
	}
	if len(statements) == 0 {
		return false, nil
	}
	if t.previews() {
		return false, sink.ErrNoPreview
	}
	if err := t.tx.Define(ctx, t.table.Name.Schema, statements...); err != nil {
		return false, fmt.Errorf("create the table and %s: %w", sqldb.PositionsTable, err)
	}
	if wanted {
		t.config.Logger.Info("creating "+t.String(), "batch", t.batch.BatchID)
	}
	return true, t.locate(ctx)
}

// Shape implements [sqldb.Member].
func (t *txn) Shape(ctx context.Context) (changed bool, err error) {
	verified := t.table.ID
	if err := t.locate(ctx); err != nil {
		return false, err
	}
	if t.table.ID != verified {
		if err := t.Verify(ctx); err != nil {
			return false, err
		}
	}
	if !t.table.SchemaExists {
		return false, noSchema(t.table)
	}
	if changed, err := t.create(ctx, true); changed || err != nil || len(t.fields) == 0 {
		return changed, err
	}
	if err := t.dialect.Pin(ctx, t.tx.Session, t.table); err != nil {
		return false, err
	}
	if t.layout, err = t.examine(ctx, t.tx.Session, t.table, t.fields); err != nil {
		return false, err
	}
	if err := t.layout.keepsGroupsApart(); err != nil && t.batch.Aggregated {
		return false, err
	}
	if len(t.layout.additions) == 0 {
		return t.createGraves(ctx)
	}
	if t.previews() {
		return false, sink.ErrNoPreview
	}
	t.config.Logger.Info("adding columns to "+t.String(), "columns", len(t.layout.additions))
	if err := t.forgetID(ctx); err != nil {
		return false, err
	}
	return true, t.tx.Define(ctx, t.table.Name.Schema, t.layout.additions...)
}

// NewWriter implements [sink.Txn].
func (t *txn) NewWriter(ctx context.Context, worker int) (w sink.Writer, err error) {
	err = t.tx.Do(func() error {
		if err := t.tx.Shape(ctx); err != nil {
			return err
		}
		t.tx.Dirty()
		if err := t.removeReplaced(ctx); err != nil {
			return err
		}
		if t.route == nil {
			if t.route, err = t.newRoute(ctx); err != nil {
				return t.tx.Escalate(sqldb.Stepwise, err)
			}
		}
		w = t.newWriter(worker)
		return nil
	})
	return w, err
}

// Flush implements [sqldb.Member].
func (t *txn) Flush(ctx context.Context) error {
	if err := t.removeReplaced(ctx); err != nil {
		return err
	}
	err := t.tx.Settle(ctx)
	if err == nil && t.route != nil {
		err = t.route.finish(ctx)
	}
	return t.tx.Escalate(sqldb.Stepwise, err)
}

// Commit implements [sink.Txn]. Only the database's last sink really commits.
func (t *txn) Commit(ctx context.Context, o sink.Outcome, _ []sink.Staged) error {
	return t.tx.Do(func() error {
		if err := t.tx.Flush(ctx); err != nil {
			return err
		}
		if t.route != nil {
			if err := t.route.close(ctx); err != nil {
				return err
			}
			o.Untraced = t.route.untraced
		}
		// A post-action may have replaced the table.
		if t.db.Actions().Transactional {
			if err := t.locate(ctx); err != nil {
				return err
			}
		}
		if err := t.lock(ctx, t.tx.LockLate); err != nil {
			return err
		}
		next, err := t.batch.Next(t.stored.receipt, o)
		if err != nil {
			return err
		}
		if err := t.identify(ctx); err != nil {
			return err
		}
		if err := t.positions().write(ctx, t.stored, next); err != nil {
			return fmt.Errorf("write %s: %w", t.table.Positions(), err)
		}
		return t.tx.Commit(ctx)
	})
}

// Abort implements [sink.Txn]. It rolls back every sink of the database.
func (t *txn) Abort(context.Context) error {
	t.tx.Rollback()
	return nil
}
