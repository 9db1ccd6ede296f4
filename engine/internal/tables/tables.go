// Package tables owns the content of a job's lookup tables: when each is read,
// which content a batch sees, and the copies from which a replay sees the same.
//
// Invariants:
//  1. A table's content changes only between batches.
//  2. If anything may take a batch after a crash that something else took before,
//     a copy of what the batch saw is durable before its first commit.
//  3. A copy goes only once its batch is logged as committed.
package tables

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/execute"
)

// Config describes a job's tables.
type Config struct {
	Pipeline *execute.Pipeline
	// Memory is the budget of their indexes, in bytes.
	Memory int64
	// Copies is nil if the job has no place for any.
	Copies *Copies
	// Shared reports whether a table's answers must be the same in a replay.
	Shared func(flow.Table) bool
	Logger *slog.Logger
}

// Tables are those of one job, which may have none. One goroutine uses them at a time.
type Tables struct {
	config Config
	held   map[string]*held
	// loaded is the lookups that were given content last. A newer schema replaces them.
	loaded flow.Lookups
	// pinned is the batch whose copy the shared tables are, if isPinned.
	pinned   int64
	isPinned bool
	// untidy says that the copies may have parts that no table has any more.
	untidy bool
}

// held is the content that a table has now.
type held struct {
	*content
	// read is when its reading began, and zero for a copy's content.
	read time.Time
	// stored says that the copies have it.
	stored bool
}

// New does no I/O.
func New(c Config) *Tables {
	t := &Tables{config: c, held: map[string]*held{}}
	t.untidy = len(t.all()) > 0
	return t
}

// CopyAllTo has every table copied, and to another place.
func (t *Tables) CopyAllTo(c *Copies) {
	t.config.Copies, t.config.Shared = c, func(flow.Table) bool { return true }
}

// Clear deletes all copies of a job that has tables.
func (t *Tables) Clear(ctx context.Context) error {
	if !t.Any() {
		return nil
	}
	return t.config.Copies.Clear(ctx)
}

func (t *Tables) all() []flow.Table { return t.config.Pipeline.Tables() }

func (t *Tables) shared() []flow.Table {
	return slices.DeleteFunc(slices.Clone(t.all()), func(table flow.Table) bool { return !t.config.Shared(table) })
}

// Any reports whether the job looks anything up. t may be nil.
func (t *Tables) Any() bool { return t != nil && len(t.all()) > 0 }

// Refresh reads the tables that the run has yet to read, and those that are too old.
func (t *Tables) Refresh(ctx context.Context) error {
	t.isPinned = false
	for _, table := range t.all() {
		h := t.held[table.Name]
		if h != nil && !h.read.IsZero() && (table.Refresh == 0 || time.Since(h.read) < table.Refresh) {
			continue
		}
		if err := t.read(ctx, table); err != nil {
			return err
		}
	}
	return nil
}

func (t *Tables) read(ctx context.Context, table flow.Table) error {
	began, c := time.Now(), newContent(table)
	if err := c.fill(ctx, table); err != nil {
		c.close()
		return blame(table, err)
	}
	level := slog.LevelDebug
	if t.replace(table.Name, &held{content: c, read: began}) {
		level = slog.LevelInfo
	}
	t.config.Logger.Log(ctx, level, "read a lookup table", "table", table.Name, "rows", c.rows, "took", time.Since(began).Round(time.Millisecond).String())
	return nil
}

// replace reports whether the rows have changed.
func (t *Tables) replace(name string, h *held) (changed bool) {
	old := t.held[name]
	t.held[name] = h
	if old == nil {
		return true
	}
	changed = old.Digest() != h.Digest()
	h.stored = h.stored || old.stored && !changed
	t.untidy = t.untidy || changed
	old.close()
	return changed
}

func blame(table flow.Table, err error) error {
	return fmt.Errorf("table %s (%s): %w", table.Name, table.Table, err)
}

// Load has the lookups answer from the present content, at a batch's time. It
// reads only a table of which it has nothing, or other columns than are needed.
func (t *Tables) Load(ctx context.Context, now time.Time) error {
	lookups := t.config.Pipeline.Plan().Lookups()
	if t.loaded != nil && t.loaded != lookups {
		t.loaded.Close()
	}
	t.loaded = lookups
	for _, table := range t.all() {
		if h := t.held[table.Name]; h == nil || h.columns() != newContent(table).columns() {
			if err := t.read(ctx, table); err != nil {
				return err
			}
		}
		spilled, err := lookups.Load(ctx, table.Name, t.held[table.Name].content, now, t.config.Memory)
		if err != nil {
			return blame(table, err)
		}
		if spilled {
			t.config.Logger.Info("a lookup table outgrows its quarter of memoryLimit, so its rows are found in a temporary file", "table", table.Name)
		}
	}
	return nil
}

// Keep stores the shared tables as a batch sees them, for the process with that id.
func (t *Tables) Keep(ctx context.Context, batch int64, writer string) error {
	copies, shared := t.config.Copies, t.shared()
	if copies == nil || len(shared) == 0 {
		return nil
	}
	p := pin{Version: copiesVersion, Tables: map[string]pinnedTable{}}
	for _, table := range shared {
		h := t.held[table.Name]
		p.Tables[table.Name] = pinnedTable{Columns: h.columns(), Index: nameOf(h.index)}
	}
	if err := copies.putPin(ctx, pinName(batch, writer), p); err != nil {
		return fmt.Errorf("record the lookup tables of batch %d: %w", batch, err)
	}
	for _, table := range shared {
		if h := t.held[table.Name]; !h.stored {
			if err := copies.store(ctx, h.content); err != nil {
				return blame(table, fmt.Errorf("keep a copy for a replay: %w", err))
			}
			h.stored = true
		}
	}
	t.pinned, t.isPinned = batch, true
	return nil
}

// Restore gives the shared tables the content that one of some processes kept for
// a batch. If none did, or that is no longer whole, the error wraps [ErrNoCopy].
func (t *Tables) Restore(ctx context.Context, batch int64, writers []string) error {
	var names []string
	for _, writer := range writers {
		names = append(names, pinName(batch, writer))
	}
	return t.restoreFirst(ctx, batch, names)
}

// RestoreAny is [Tables.Restore] for whichever process has kept a copy.
func (t *Tables) RestoreAny(ctx context.Context, batch int64) (err error) {
	var names []string
	if t.config.Copies != nil {
		if names, err = t.config.Copies.pinsOf(ctx, batch); err != nil {
			return err
		}
	}
	return t.restoreFirst(ctx, batch, names)
}

func (t *Tables) restoreFirst(ctx context.Context, batch int64, pins []string) error {
	if len(t.shared()) == 0 || t.isPinned && t.pinned == batch {
		return nil
	}
	if t.config.Copies == nil {
		return fmt.Errorf("%w: the job has no checkpoint", ErrNoCopy)
	}
	failure := ErrNoCopy
	for i, name := range pins {
		err := t.restore(ctx, name)
		if err == nil {
			t.pinned, t.isPinned = batch, true
		}
		if !errors.Is(err, ErrNoCopy) {
			return err
		}
		if i == 0 {
			failure = err
		}
	}
	return failure
}

func (t *Tables) restore(ctx context.Context, name string) error {
	p, err := t.config.Copies.readPin(ctx, name)
	if err != nil {
		return err
	}
	t.isPinned = false
	for _, table := range t.shared() {
		c := newContent(table)
		kept, found := p.Tables[table.Name]
		if !found || kept.Columns != c.columns() {
			return fmt.Errorf("%w: of table %s it has (%s), and the job now reads (%s)", ErrNoCopy, table.Name, kept.Columns, c.columns())
		}
		if err := t.config.Copies.fetch(ctx, c, kept.Index); err != nil {
			c.close()
			return err
		}
		t.replace(table.Name, &held{content: c, stored: true})
		t.config.Logger.Info("replaying a batch with a lookup table as it was then", "table", table.Name, "rows", c.rows)
	}
	return nil
}

// Tidy has the next [Tables.Drop] look for copies, which the job may have made before an edit.
func (t *Tables) Tidy() { t.untidy = true }

// Drop follows the commit of a batch. It leaves only the parts of the present
// content, which the next batch need not store again.
func (t *Tables) Drop(ctx context.Context, upTo int64) (err error) {
	copies, shared := t.config.Copies, t.shared()
	var kept []*content
	for _, table := range shared {
		if h := t.held[table.Name]; h != nil {
			kept = append(kept, h.content)
		}
	}
	switch {
	case copies == nil:
	case t.untidy && len(kept) == len(shared):
		var swept bool
		swept, err = copies.sweep(ctx, upTo, kept)
		t.untidy = !swept
	case len(shared) > 0:
		_, err = copies.dropPins(ctx, upTo)
	}
	if err != nil {
		return fmt.Errorf("checkpoint: remove old copies of lookup tables: %w", err)
	}
	return nil
}

// Close frees the memory and the temporary files.
func (t *Tables) Close() {
	if t.loaded != nil {
		t.loaded.Close()
	}
	for _, h := range t.held {
		h.close()
	}
	clear(t.held)
	t.isPinned = false
}
