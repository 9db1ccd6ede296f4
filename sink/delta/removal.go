package delta

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltascan"
	"github.com/weir/weir/internal/lake/deltavector"
	"github.com/weir/weir/internal/lake/fileaudit"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/audit"
)

var _ audit.Remover = (*tableSink)(nil)

// Inventory implements [audit.Remover], for the newest version.
func (s *tableSink) Inventory(ctx context.Context, r audit.Request, use func(audit.Inventory) error) (err error) {
	var in audit.Inventory
	if in.Receipt, err = s.Receipt(ctx, r.Job); err != nil {
		return err
	}
	switch {
	case in.Receipt == nil:
	case s.log.Metadata.Enabled("delta.appendOnly"):
		in.Fixed = "the table sets delta.appendOnly; unset that property"
	case s.config.Upsert.Unchanged != "":
		in.Fixed = "a change may leave out the values that it keeps"
	default:
		err = s.describeRows(ctx, r, &in)
	}
	if err != nil {
		return err
	}
	return use(in)
}

func (s *tableSink) describeRows(ctx context.Context, r audit.Request, c *audit.Inventory) error {
	table, err := deltascan.New(s.log.Snapshot())
	if err != nil {
		return err
	}
	c.Others = s.otherReceipts(r)
	schema, err := table.Snapshot.Schema()
	if err != nil {
		return err
	}
	for i, name := range r.Columns {
		if name != "" && schema.Find(name) >= 0 && !s.config.Upsert.Omits(name) {
			c.Stored[i] = name
		}
	}
	// An upsert leaves such a column as it is, and so could not write it again.
	for _, f := range schema.Members {
		written := func(field arrow.Field) bool { return strings.EqualFold(field.Name, f.Name) }
		if s.upserts() && f.Metadata[generationKey] == nil && !slices.ContainsFunc(s.written(r.Schema), written) {
			c.Fixed = "the job does not write column " + f.Name
		}
	}
	c.Scan = func(ctx context.Context, visit func(*audit.Row)) error {
		return table.Files(ctx, func(f *deltalog.Add) error {
			return scanPlaces(ctx, table, f, c.Stored, func(_ int64, row *audit.Row) { visit(row) })
		})
	}
	return table.Files(ctx, func(f *deltalog.Add) error {
		rows, err := liveRows(ctx, table, f)
		c.Rows += rows
		return err
	})
}

// scanPlaces passes on each live row of a file, with its position there.
func scanPlaces(ctx context.Context, table *deltascan.Table, f *deltalog.Add, columns audit.Columns, visit func(int64, *audit.Row)) error {
	names := slices.DeleteFunc(slices.Clone(columns[:]), func(name string) bool { return name == "" })
	if len(names) == 0 {
		names = table.Names()[:1] // none would mean all
	}
	return table.ScanFile(ctx, f, deltascan.Options{Columns: names}, func(rows deltascan.Rows) error {
		fileaudit.VisitRows(rows.Record, columns, func(row *audit.Row) {
			visit(rows.Positions[0], row)
			rows.Positions = rows.Positions[1:]
		})
		return nil
	})
}

// liveRows reads a file only if its statistics do not count its rows.
func liveRows(ctx context.Context, table *deltascan.Table, f *deltalog.Add) (rows int64, _ error) {
	rows, known := f.Rows()
	if !known {
		err := scanPlaces(ctx, table, f, audit.Columns{}, func(int64, *audit.Row) { rows++ })
		return rows, err
	}
	if f.DeletionVector != nil {
		rows -= f.DeletionVector.Cardinality
	}
	return rows, nil
}

// A rewind is the part of an attempt that removes the rows which a reset goes back over.
//
// It works from one version. If another commit, a compaction's too, takes or marks
// one of its files before its own, the attempt fails as transient. Rows that other writers
// add meanwhile are not the job's, and stay.
type rewind struct {
	*sink.Removal
	txn   *txn
	table *deltascan.Table
	// emptied lists the files that lose all their rows, and thinned those that keep some.
	emptied []*deltalog.Add
	thinned []removal
	// rewriter is nil unless any do.
	rewriter *rewriter
}

// removesRows reports whether the batch is a reset's that takes rows away.
func (t *txn) removesRows() bool {
	r := t.batch.Replace.Removal
	if r == nil {
		return false
	}
	job, _ := decodeReceipt(t.sink.log.Txns, t.batch.Job) // the commit reports a damaged one
	return r.Rows > 0 || r.Whole || r.RacesReplays(job)
}

// addRewind makes a transaction remove those rows too. Files are the batch's own.
func (t *txn) addRewind(ctx context.Context, files []stagedFile) error {
	s := t.sink
	stored, err := s.Receipt(ctx, t.batch.Job)
	if err == nil {
		err = t.batch.Check(stored)
	}
	if err != nil {
		return err
	}
	t.rewind = &rewind{Removal: t.batch.Replace.Removal, txn: t}
	if t.rewind.table, err = deltascan.New(s.log.Snapshot()); err != nil {
		return err
	}
	removals, err := t.rewind.actions(ctx, files)
	if errors.Is(err, fs.ErrNotExist) && s.refresh(ctx) == nil && s.log.Version != t.rewind.table.Version {
		return fmt.Errorf("%w: a newer version may do without the file: %w", sink.ErrTransient, err)
	}
	if err != nil {
		return err
	}
	own := t.commit.Actions
	t.commit.Actions = func() ([]deltalog.Action, error) {
		actions, err := own()
		return append(actions, removals...), err
	}
	t.commit.Read, t.commit.KeepsRowIDs = t.rewind.table.Snapshot, true
	t.commit.Check = t.rewind.checkReplay
	t.commit.Info.Operation = "DELETE"
	t.commit.Info.OperationMetrics["numDeletedRows"] = strconv.FormatInt(t.rewind.Rows, 10)
	delete(t.commit.Info.OperationParameters, "outputMode")
	return nil
}

// checkReplay loses to a replay of the job's dead letters, whose rows may have to go too.
func (w *rewind) checkReplay(_ int64, actions []deltalog.Action) error {
	prefix := jobPrefix(sink.ReplayJob(w.txn.batch.Job))
	if slices.ContainsFunc(actions, func(a deltalog.Action) bool { return a.Txn != nil && strings.HasPrefix(a.Txn.AppID, prefix) }) {
		return fmt.Errorf("%w: weir replay has added rows", deltalog.ErrConflict)
	}
	return nil
}

func (w *rewind) actions(ctx context.Context, own []stagedFile) (actions []deltalog.Action, err error) {
	if err := w.find(ctx); err != nil {
		return nil, err
	}
	now := time.Now().UnixMilli()
	for _, f := range w.emptied {
		actions = append(actions, deltalog.Action{Remove: f.Removal(now, true)})
	}
	if u := w.txn.layout.upsert; u != nil && w.Whole {
		present, err := readGraves(w.table.Txns, u.scope)
		if err != nil {
			return nil, err
		}
		if len(present.ids) > 0 {
			actions = append(actions, present.next(0, false).actions()...)
		}
	}
	// Readers take the change feed from whole files that are removed.
	if len(w.thinned) == 0 {
		return actions, nil
	}
	l, err := newRewriteLayout(w.table.Head, w.txn.sink.config.TimeZone, nil)
	if err != nil {
		return nil, err
	}
	w.rewriter = &rewriter{rewriteLayout: l, txn: w.txn, version: w.table}
	// The batch's own writers have the numbers from 0.
	w.rewriter.outputs.made = w.txn.batch.Writers
	each, err := w.rewriter.remove(ctx, w.thinned)
	if actions = append(actions, slices.Concat(each...)...); err != nil || !l.hasFeed {
		return actions, err
	}
	changes, err := w.feed(ctx, own)
	return append(actions, changes...), err
}

// find reads the files that statistics do not rule out.
func (w *rewind) find(ctx context.Context) error {
	columns, takes := audit.Selector(w.Removal, w.txn.batch.Job)
	physical, err := w.txn.sink.physicalColumns(columns)
	if err != nil {
		return err
	}
	var rows int64
	err = w.table.Files(ctx, func(f *deltalog.Add) error {
		if w.Whole && w.JobField == "" {
			live, err := liveRows(ctx, w.table, f)
			rows, w.emptied = rows+live, append(w.emptied, f)
			return err
		}
		if !w.Whole && rulesOut(f, physical, w.Spans) {
			return nil
		}
		r := removal{file: f, positions: roaring64.New()}
		err := scanPlaces(ctx, w.table, f, columns, func(position int64, row *audit.Row) {
			if r.rows++; takes(row) {
				r.positions.Add(uint64(position))
			}
		})
		taken := int64(r.positions.GetCardinality())
		switch rows += taken; {
		case err != nil || taken == 0:
		case taken == r.rows:
			w.emptied = append(w.emptied, f)
		default:
			if r.deleted, err = deltavector.Read(ctx, w.table.Store(), f.DeletionVector); err == nil {
				r.rows += int64(r.deleted.GetCardinality())
				w.thinned = append(w.thinned, r)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	return w.Confirm(rows)
}

// rulesOut reports whether a file's statistics show that it has no row in any of the spans.
func rulesOut(f *deltalog.Add, physical audit.Columns, spans []sink.Span) bool {
	var stats struct{ MinValues, MaxValues map[string]json.RawMessage }
	if f.Stats == nil || json.Unmarshal([]byte(*f.Stats), &stats) != nil {
		return false
	}
	bounds := func(place int) (low, high int64) {
		low, lowErr := strconv.ParseInt(string(stats.MinValues[physical[place]]), 10, 64)
		high, highErr := strconv.ParseInt(string(stats.MaxValues[physical[place]]), 10, 64)
		if lowErr != nil || highErr != nil {
			return 0, math.MaxInt64
		}
		return low, high
	}
	first, last := bounds(audit.OffsetColumn)
	low, high := bounds(audit.PartitionColumn)
	return !slices.ContainsFunc(spans, func(s sink.Span) bool {
		return s.From <= last && first < s.Until && low <= int64(s.Partition.Index) && int64(s.Partition.Index) <= high
	})
}

// feed writes the change files. A commit that has any must have all of its changes in them.
func (w *rewind) feed(ctx context.Context, own []stagedFile) ([]deltalog.Action, error) {
	out := w.rewriter.newOutput(1, w.txn.batch.Memory)
	var err error
	record := func(f *deltalog.Add, only *roaring64.Bitmap, changeType string) {
		o := deltascan.Options{Columns: ddl.Names(w.rewriter.logical), TimeZone: w.txn.sink.config.TimeZone, Only: only}
		if err == nil {
			err = w.table.ScanFile(ctx, f, o, func(rows deltascan.Rows) error { return out.record(ctx, out.physical(rows.Record), changeType) })
		}
	}
	for _, f := range w.emptied {
		record(f, nil, "delete")
	}
	for _, r := range w.thinned {
		record(r.file, r.positions, "delete")
	}
	for i := range own {
		record(&own[i].Add, nil, "insert")
	}
	if err == nil {
		err = out.Close(ctx)
	}
	return out.actions, err
}

// discard is for a nil rewind too.
func (w *rewind) discard(ctx context.Context, offered bool) error {
	if w == nil || w.rewriter == nil {
		return nil
	}
	return w.rewriter.discard(ctx, offered)
}
