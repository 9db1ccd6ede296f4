package delta

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltascan"
	"github.com/weir/weir/internal/lake/rowindex"
	"github.com/weir/weir/internal/lake/upsert"
	"github.com/weir/weir/sink"
)

// maxResolves bounds how often one attempt starts again for another writer's sake.
const maxResolves = 10

var errOvertaken = errors.New("another writer changed the rows of the batch's keys")

// An upsertTxn is the part of an attempt that only an upsert has.
//
// The changes meet the table at the commit, in three steps of falling cost, and a
// race that is lost repeats only the steps that the winner has spoilt:
//  1. Resolve finds each key's stored row, and writes the new ones. It is repeated
//     if another writer has added, moved or deleted a row of one of the keys.
//  2. The old rows are marked or left out. That is repeated for each file that has changed.
//  3. The graves are written, and the entry is made and offered.
type upsertTxn struct {
	rewriter
	layout *upsertLayout
	batch  *upsert.Batch
	index  *tableIndex

	// result is that of step 1, whose files added names.
	result *upsert.Result
	added  []deltalog.Action
	// removed has the actions of step 2 by the file that they were made from, and vectors their positions.
	removed map[*deltalog.Add][]deltalog.Action
	vectors map[vectorPlace]*roaring64.Bitmap
	// graves is zero unless the commit changes them.
	graves graves
	// screened has the untraced changes against which step 1 has held a replay.
	screened sink.Untraced
}

var errBalancedUpsert = errors.New("an upsert cannot be balanced, since each worker would have to index the others' rows, " +
	"and to redo its batch whenever they change its keys; use groupMode: mirror, or a sql sink")

func newUpsertTxn(t *txn) *upsertTxn {
	u := t.layout.upsert
	return &upsertTxn{rewriter: rewriter{rewriteLayout: u.rewriteLayout, txn: t}, layout: u, batch: upsert.NewBatch(u.schema, t.batch, &t.sink.blame)}
}

func (u *upsertTxn) newWriter(worker int) sink.Writer {
	t := u.txn
	return &upsertWriter{t.layout.newConformer(t.batch.Time), u.batch.NewWriter(worker), arrow.NewSchema(t.sink.written(t.batch.Schema), nil)}
}

// changesRows is false for an append, and for a batch that is committed as an empty append is.
func (u *upsertTxn) changesRows() bool {
	return u != nil && (u.batch.Size() > 0 || u.txn.batch.Replace.All)
}

// commit returns the data files that it has added.
func (u *upsertTxn) commit(ctx context.Context, o sink.Outcome) (files []stagedFile, _ error) {
	if err := u.tryUntilDone(ctx, func() error { return u.try(ctx, o) }); err != nil {
		return nil, err
	}
	for _, out := range u.outputs.list {
		files = append(files, out.added...)
	}
	u.tidy(ctx)
	return files, nil
}

// tryUntilDone calls try on the newest version, and again while another writer spoils its work.
func (u *upsertTxn) tryUntilDone(ctx context.Context, try func() error) (err error) {
	s := u.txn.sink
	for range maxResolves {
		if err := s.refresh(ctx); err != nil {
			return err
		}
		version := s.log.Version
		if err = try(); err == nil {
			return nil
		}
		// A newer version may do without a file that is gone.
		outdated := errors.Is(err, fs.ErrNotExist) && !u.txn.offered() && s.refresh(ctx) == nil && s.log.Version != version
		if !outdated && !errors.Is(err, errOvertaken) && !errors.Is(err, rowindex.ErrDamaged) {
			return err
		}
		s.config.Logger.Info("looking the batch's keys up again", "sink", s.String(), "batch", u.txn.batch.BatchID, "reason", err.Error())
		if err := u.undo(ctx); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: %w", sink.ErrTransient, err)
}

func (u *upsertTxn) try(ctx context.Context, o sink.Outcome) error {
	t := u.txn
	if err := u.follow(ctx); err != nil {
		return err
	}
	if err := u.resolve(ctx); err != nil {
		return err
	}
	// Step 2 may take long, so it comes before the race for a version too.
	if err := u.removeRows(ctx); err != nil {
		return err
	}
	t.commit = &deltalog.Transaction{Info: u.describe(o), Overwrites: true, KeepsRowIDs: !t.batch.Replace.All}
	t.commit.Actions = func() ([]deltalog.Action, error) { return u.entry(ctx, o) }
	return transact(ctx, t.sink.log, t.commit)
}

// follow brings the index to the log's head, if the batch can still be committed there.
func (u *upsertTxn) follow(ctx context.Context) (err error) {
	t, log := u.txn, u.txn.sink.log
	stored, err := decodeReceipt(log.Txns, t.batch.Job)
	if err == nil {
		err = t.batch.Check(stored)
	}
	if err != nil {
		return err
	}
	if !reflect.DeepEqual(log.Protocol, t.layout.protocol) || !reflect.DeepEqual(log.Metadata, t.layout.metadata) {
		return fmt.Errorf("%w: another writer changed the table's columns or properties while batch %d was written", sink.ErrTransient, t.batch.BatchID)
	}
	if u.version, err = u.layout.tableAt(log.Snapshot()); err != nil || t.batch.Replace.All {
		return err
	}
	u.index = t.sink.indexFor(u.layout)
	return u.index.follow(ctx, u.layout, u.version, nil, u.indexMemory())
}

func (u *upsertTxn) indexMemory() int64 {
	return int64(max(1, u.txn.batch.Writers)) * u.txn.batch.Memory / 2
}

// resolve goes on until no record proves bad, so that one more attempt refuses them all.
func (u *upsertTxn) resolve(ctx context.Context) (err error) {
	target := upsert.Target{Feed: u.hasFeed, IDs: u.tracksRows, Read: u.read, NewOutput: func(workers int, memory int64) upsert.Output {
		o := u.newOutput(workers, memory)
		o.nonEmpty = u.layout.nonEmpty
		if u.txn.batch.Replace.All {
			o.changes = nil // readers take the feed from the files that are added and removed
		}
		return o
	}}
	if u.index != nil {
		target.Index = u.index.Index
	}
	if u.screened, err = u.txn.untraced(); err != nil {
		return err
	}
	blamed, err := u.batch.Screen(ctx, target, u.screened)
	if err != nil {
		return err
	}
	for {
		if u.result, err = u.batch.Resolve(ctx, target); err != nil {
			return err
		}
		if u.result.Blamed == 0 {
			break
		}
		blamed += u.result.Blamed
		if err := u.undo(ctx); err != nil {
			return err
		}
	}
	if blamed > 0 {
		return fmt.Errorf("%w: the table cannot take %d changes, which the next attempt will leave out", sink.ErrTransient, blamed)
	}
	for _, o := range u.outputs.list {
		u.added = append(u.added, o.actions...)
	}
	u.removed, u.vectors = map[*deltalog.Add][]deltalog.Action{}, map[vectorPlace]*roaring64.Bitmap{}
	u.warnOfSpread()
	return nil
}

func (u *upsertTxn) warnOfSpread() {
	if s := u.txn.sink; u.result.Spread && s.config.Upsert.SequenceBy == "" && !s.warnedOfSpread {
		s.warnedOfSpread = true
		s.config.Logger.Warn("a key is in several partitions, which have no order from one batch to the next; "+
			"such keys need sequenceBy", "sink", s.String(), "batch", u.txn.batch.BatchID)
	}
}

// read is [upsert.Target.Read].
func (u *upsertTxn) read(ctx context.Context, f *rowindex.File, positions *roaring64.Bitmap, columns []int, use func(upsert.Stored) error) error {
	pass := func(rows deltascan.Rows) error {
		return use(upsert.Stored{Record: rows.Record, Positions: rows.Positions, IDs: rows.IDs})
	}
	if u.hasFeed {
		return u.scan(ctx, u.index.add(f), positions, pass)
	}
	o := deltascan.Options{TimeZone: u.index.zone, Only: positions, RowTracking: u.tracksRows}
	for _, i := range columns {
		o.Columns = append(o.Columns, u.job.Field(i).Name)
	}
	return u.version.ScanFile(ctx, u.index.add(f), o, pass)
}

// touched lists the files that lose rows.
func (u *upsertTxn) touched() []*rowindex.File {
	return slices.SortedFunc(maps.Keys(u.result.Removed), func(a, b *rowindex.File) int { return cmp.Compare(a.Number, b.Number) })
}

// removeRows is step 2, for the files that lack it.
func (u *upsertTxn) removeRows(ctx context.Context) error {
	var removals []removal
	for _, f := range u.touched() {
		if add := u.index.add(f); u.removed[add] == nil {
			removals = append(removals, removal{add, f.Deleted, u.result.Removed[f], f.Rows})
		}
	}
	actions, err := u.remove(ctx, removals)
	if err != nil {
		return err
	}
	for i, r := range removals {
		u.removed[r.file] = actions[i]
		if add := actions[i][len(actions[i])-1].Add; add != nil && add.DeletionVector != nil {
			u.vectors[placeOf(add.DeletionVector)] = roaring64.Or(r.deleted, r.positions)
		}
	}
	return nil
}

// bury makes the next list of graves, unless it has one that follows the table's.
// It needs the newest version, since each list's commit deletes files of the one before.
func (u *upsertTxn) bury(ctx context.Context) error {
	present, err := readGraves(u.version.Txns, u.layout.scope)
	forgets := u.txn.batch.Replace.All && len(present.ids) > 0
	if err != nil || u.result.Graves == 0 && !forgets || u.graves.generation == present.generation+1 {
		return err
	}
	var files []*rowindex.File
	var scan rowindex.Scan
	if !u.txn.batch.Replace.All {
		scan = u.index.scan
		for _, name := range present.names() {
			files = append(files, u.index.File(name))
		}
	}
	kept := u.result.KeptGraves(files)
	u.graves = present.next(kept, u.result.Graves > 0)
	if u.result.Graves == 0 {
		return nil
	}
	name := u.graves.name(u.graves.ids[kept])
	u.others = append(u.others, name)
	return u.txn.writeGraves(ctx, name, u.layout.graves, func(write func(arrow.Record) error) error {
		return u.result.MergeGraves(ctx, files[kept:], scan, u.layout.graves, write)
	})
}

// entry returns the actions that apply the batch to the table's newest version.
func (u *upsertTxn) entry(ctx context.Context, o sink.Outcome) ([]deltalog.Action, error) {
	if log := u.txn.sink.log; log.Version != u.version.Version || log.Digest != u.version.Digest {
		if err := u.follow(ctx); err != nil {
			return nil, err
		}
		if holds, err := u.result.Holds(); !holds {
			return nil, cmp.Or(err, errOvertaken)
		}
		if err := u.removeRows(ctx); err != nil {
			return nil, err
		}
	}
	if err := u.bury(ctx); err != nil {
		return nil, err
	}
	// A delete of a key without a row changes nothing but the receipt.
	if now, err := u.txn.untraced(); err != nil || now != u.screened {
		return nil, cmp.Or(err, errOvertaken)
	}
	o.Untraced = u.batch.Untraced()
	actions, err := u.txn.entry(ctx, o, nil)
	if err != nil {
		return nil, err
	}
	if u.graves.generation > 0 {
		actions = append(actions, u.graves.actions()...)
	}
	for _, f := range u.touched() {
		actions = append(actions, u.removed[u.index.add(f)]...)
	}
	return append(actions, u.added...), nil
}

// describe adds the terms of Spark's MERGE.
func (u *upsertTxn) describe(o sink.Outcome) deltalog.CommitInfo {
	info := u.txn.describe(o, nil)
	if !u.txn.batch.Replace.All {
		info.OperationParameters["outputMode"] = "Update"
	}
	delete(info.OperationMetrics, "numAddedFiles")
	for name, rows := range map[string]int64{
		"numSourceRows": o.Rows, "numOutputRows": u.result.Inserted + u.result.Updated,
		"numTargetRowsInserted": u.result.Inserted, "numTargetRowsUpdated": u.result.Updated, "numTargetRowsDeleted": u.result.Deleted,
	} {
		info.OperationMetrics[name] = strconv.FormatInt(rows, 10)
	}
	return info
}

// tidy follows a commit, so that each batch pays for indexing its own rows. The
// next does whatever fails here, and reports it if it fails again.
func (u *upsertTxn) tidy(ctx context.Context) {
	s := u.txn.sink
	s.blame = upsert.Blame{}
	u.close()
	var err error
	if u.graves.generation > 0 {
		err = u.graves.sweep(ctx, s.store)
	}
	if err == nil && u.index != nil {
		u.version, err = u.layout.tableAt(s.log.Snapshot())
		if err == nil {
			err = u.index.follow(ctx, u.layout, u.version, u.vectors, u.indexMemory())
		}
		if err == nil {
			err = u.index.Merge(ctx)
		}
	}
	if err != nil && ctx.Err() == nil {
		s.config.Logger.Warn("could not tidy up after an upsert, so the next may take longer", "sink", s.String(), "error", err.Error())
	}
}

// undo forgets all that was made of the changes.
func (u *upsertTxn) undo(ctx context.Context) error {
	if u.result != nil {
		u.result.Close()
	}
	u.result, u.added, u.graves = nil, nil, graves{}
	return u.discard(ctx, u.txn.offered())
}

// close frees the changes.
func (u *upsertTxn) close() {
	if u.result != nil {
		u.result.Close()
	}
	u.batch.Close()
}
