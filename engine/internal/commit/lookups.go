package commit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/tables"
)

// needsTables reports whether any row can reach a lookup.
func (d *Delivery) needsTables() bool { return d.c.Tables.Any() && (len(d.Ranges) > 0 || d.withState) }

// isOneBatch is false for a catch-up across several, and wherever balanced workers count the batches.
func (d *Delivery) isOneBatch() bool {
	return d.From.BatchID+1 == d.To.BatchID && !d.To.Balanced
}

// isRepeat reports whether some sink took the batch before the delivery began.
func (d *Delivery) isRepeat() bool { return d.partial || len(d.targets) == 0 }

// loadTables comes before each attempt, while no transaction is open. All attempts see the same content.
func (d *Delivery) loadTables(ctx context.Context) error {
	if !d.needsTables() {
		return nil
	}
	if !d.tablesChosen {
		if err := d.chooseTables(ctx); err != nil {
			return err
		}
		d.tablesChosen = true
	}
	return d.c.Tables.Load(ctx, d.To.Time)
}

// chooseTables takes the tables as they are, unless a sink has seen the batch with others.
func (d *Delivery) chooseTables(ctx context.Context) error {
	c, id := d.c, d.To.BatchID
	switch {
	case c.History.Balanced() || d.rebuilding != nil && len(d.Ranges) == 0:
	case d.isRepeat() && d.isOneBatch():
		err := c.Tables.Restore(ctx, id, d.writers())
		if !errors.Is(err, tables.ErrNoCopy) {
			return err
		}
		if !c.Force && !d.forReset {
			return fmt.Errorf("%s lacks batch %d, and %w; restore the checkpoint, or pass --force to look the batch up in the tables as they are now", d, id, err)
		}
		fallthrough
	case d.isRepeat():
		c.Logger.Warn("the catch-up sees the lookup tables as they are now, so its rows may differ from those of the other sinks", "sink", d.String())
	case d.mayHaveBeenShown() && !c.Force:
		if err := c.Tables.RestoreAny(ctx, id); !errors.Is(err, tables.ErrNoCopy) {
			return err
		}
	}
	return c.Tables.Refresh(ctx)
}

// writers lists the processes that have committed the batch to a sink.
func (d *Delivery) writers() (writers []string) {
	for _, t := range d.c.History.Keepers() {
		if held := t.Held(); held.BatchID == d.To.BatchID && !slices.Contains(writers, held.Writer) {
			writers = append(writers, held.Writer)
		}
	}
	return writers
}

// mayHaveBeenShown reports whether an earlier run may have given the batch to a sink that keeps no receipt.
func (d *Delivery) mayHaveBeenShown() bool {
	pending := d.c.History.Log().Pending()
	return pending != nil && pending.BatchID == d.To.BatchID && slices.ContainsFunc(d.targets, func(t *history.Target) bool { return !t.Keeps() })
}

// keepTables comes between staging and the first commit. Any earlier, a table
// that makes the batch fail would do so again after it has been mended.
func (d *Delivery) keepTables(ctx context.Context) error {
	if d.tablesKept || !d.needsTables() || !d.isOneBatch() || len(d.targets) == 0 {
		return nil
	}
	err := d.c.Tables.Keep(ctx, d.To.BatchID, d.sinkBatch.Writer)
	d.tablesKept = err == nil
	return err
}
